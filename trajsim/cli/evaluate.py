from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Report, refuse_unused
from trajsim.cli.declaring import FORCE_FLAG, PATH, flags
from trajsim.cli.shell import check_output, command
from trajsim.evaluation.options import EvaluateOptions
from trajsim.evaluation.tables import as_text
from trajsim.matching.options import RealDataOptions
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions


@command(show=as_text)
@click.argument("source", type=PATH)
@click.option("--real", type=PATH, required=True, help="Real trips, days or GPS that the model has not learned from.")
@click.option("--train", type=PATH, help="What it did learn from; it gives a truer floor and baselines.")
@click.option("--second", type=PATH, help="A second --like draw, for the energy score of finished trips.")
@click.option("--html", type=PATH, help="Also write a page with pictures.")
@FORCE_FLAG
@flags(
    options=EvaluateOptions,
    city=CityOptions,
    gps=RealDataOptions,
    without=["like", "close", "router", "scheduler", "unit"],
)
def evaluate(
    source: Path,
    real: Path,
    train: Path | None,
    second: Path | None,
    html: Path | None,
    force: bool,
    options: EvaluateOptions,
    city: CityOptions,
    gps: RealDataOptions,
) -> Report:
    """Score a model, trips or days against real ones."""
    from trajsim.cli import sources

    if html:
        check_output(html, "page", source, real, train, second, city.net, force=force)
    elif force:
        refuse_unused({"force": force}, (), "a run without `html`")
    scored = (
        trajsim.load_for_city(source, city) if trajsim.kind_of(source) == "model" else sources.finished(source, city)
    )
    paths = [real, train] if train else [real]
    data: list[Any]
    evaluation: trajsim.Evaluation[Any]
    if isinstance(scored, trajsim.CSGAN | trajsim.Days):
        refuse_unused(options.changed() | ({"second": second} if second else {}), DrawOptions.names(), "whole days")
        data = sources.real_days(paths, city, gps, scored.frame)
        evaluation = trajsim.evaluate_days(scored, data[0], options, train=data[1] if train else None)
    else:
        data = sources.real_trips(paths, city, gps, scored.network)
        again = trajsim.read_trips(second, scored.network, routes_checked=False) if second else None
        evaluation = trajsim.evaluate(scored, data[0], options, train=data[1] if train else None, second=again)
    if html:
        trajsim.write_report(evaluation, html, title=f"{source.name} against real data", force=force)
    reports = [each.report for each in list[Any](data)]
    inputs = dict(zip(("real", "train"), reports, strict=False))
    return evaluation.to_dict().adding({"input": inputs})

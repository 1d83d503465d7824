from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Report, TrajsimError, refuse_unused
from trajsim.cli.declaring import FORCE_FLAG, GRID, PATH, flags
from trajsim.cli.junctions import CSV_FLAG, check_outputs
from trajsim.cli.shell import command
from trajsim.cli.tables import per_file_flag
from trajsim.cli.wording import Result, saying
from trajsim.evaluation.options import USUAL_SEEDS, EvaluateOptions, ValidateOptions
from trajsim.evaluation.tables import as_text
from trajsim.matching.options import RealDataOptions
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions


def _validation(result: Result) -> str:
    from trajsim.evaluation.validation.text import validation_text  # it loads NumPy, which `--help` does without

    return validation_text(result)


_SHOW = saying(
    lambda result: _validation(result) if "all_sites" in result else as_text(result),
    "{unit:if}\n--json and --html have all the scores, and how they were found.",
)


@command(_SHOW)
@click.argument("source", type=PATH)
@click.option("--real", type=PATH, help="Real trips, days or GPS that the model has not learned from.")
@click.option(
    "--counts", type=PATH, multiple=True, help="Validate against these counts. --real then gives journey times."
)
@click.option("--train", type=PATH, help="What it did learn from; it gives a truer floor and baselines.")
@click.option("--second", type=PATH, help="A second --like draw, for the energy score of finished trips.")
@click.option("--html", type=PATH, help="Also write a page with pictures.")
@CSV_FLAG
@FORCE_FLAG
@flags(
    validating=ValidateOptions,
    options=EvaluateOptions,
    city=CityOptions,
    gps=RealDataOptions,
    without=["under_way", "tours", "like", "close", "through", "router", "scheduler", "unit", *GRID],
)
@per_file_flag("validating")
def evaluate(
    source: Path,
    real: Path | None,
    counts: tuple[Path, ...],
    train: Path | None,
    second: Path | None,
    html: Path | None,
    csv: Path | None,
    force: bool,
    validating: ValidateOptions,
    options: EvaluateOptions,
    city: CityOptions,
    gps: RealDataOptions,
) -> Report:
    """Score a model, trips or days against real ones, or against traffic counts."""
    from trajsim.cli import sources

    inputs = source, real, *counts, validating.sites, train, second, city.net
    check_outputs(html, csv, validating, *inputs, force=force)
    if csv and (not counts or validating.simulate is False):
        refuse_unused({"csv": csv}, (), "a score on paper" if counts else "a run without `counts`")
    validating = replace(validating, seeds=validating.seeds or USUAL_SEEDS) if csv else validating
    city = sources.in_scenario(city, validating.sumocfg)
    scored, frame = sources.to_be_judged(source, city)
    if counts:
        others = {name: path for name, path in (("train", train), ("second", second)) if path}
        refuse_unused(options.changed() | others, ValidateOptions.names(), "a validation against counts")
        validation = _validated(scored, counts, real, validating, city, gps)
        if html:
            trajsim.write_report(
                validation,
                html,
                title=f"{source.name} against {', '.join(each.name for each in counts[:3])}",
                force=force,
            )
        files = validation.junctions.save(csv, force=force) if csv and validation.junctions else []
        return validation.report.adding({"files": [*map(str, files)]} if files else {})
    if not real:
        raise TrajsimError("There is nothing to score against; add `real` or `counts`.")
    validating.refuse_unused([*options.names(), *gps.names()], "a run without `counts`")
    paths = [real, train] if train else [real]
    data: list[Any]
    evaluation: trajsim.Evaluation[Any]
    if frame:
        options = replace(options, utility=None) if options.utility else options  # days are always tested so
        refuse_unused(options.changed() | ({"second": second} if second else {}), DrawOptions.names(), "whole days")
        data = sources.real_days(paths, city, gps, frame)
        evaluation = trajsim.evaluate_days(scored, data[0], options, train=data[1] if train else None)
    else:
        data = sources.real_trips(paths, city, gps, scored.network)
        again = trajsim.read_trips(second, scored.network, routes_checked=False) if second else None
        evaluation = trajsim.evaluate(scored, data[0], options, train=data[1] if train else None, second=again)
    if html:
        trajsim.write_report(evaluation, html, title=f"{source.name} against real data", force=force)
    reports = [each.report for each in list[Any](data)]
    return evaluation.to_dict().adding({"input": dict(zip(("real", "train"), reports, strict=False))})


def _validated(
    scored: Any,
    counts: tuple[Path, ...],
    real: Path | None,
    options: ValidateOptions,
    city: CityOptions,
    gps: RealDataOptions,
) -> "trajsim.Validation":
    """The options that counts and GPS have in common are those of the counts, but for the zone of the GPS's clock."""
    from trajsim.cli import sources

    if isinstance(scored, trajsim.Days):
        raise TrajsimError("Days of cells pass no roads; export them onto a network, and validate those trips.")
    shared = set(gps.names()) & set(options.names()) - ({"clock_zone"} if real else set())
    gps = replace(gps, **{name: getattr(RealDataOptions(), name) for name in shared})
    options = replace(options, clock_zone=None) if real else options
    if not real:
        gps.refuse_unused((), "a run without `real`")
    trips = sources.real_trips([real], city, gps, scored.network)[0] if real else None
    return trajsim.validate(scored, counts, options, real=trips)

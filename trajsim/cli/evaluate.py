from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import Gps, Slots, gps_options, slot_options
from trajsim.cli.options import PATH, City, Drawing, city_options, drawing_options, given
from trajsim.cli.shell import Result, check_output, command
from trajsim.errors import TrajsimError
from trajsim.evaluation.tables import as_text


@command(show=as_text)
@click.argument("source", type=PATH)
@click.option("--real", type=PATH, required=True, help="Real trips, days or GPS that the model has not learned from.")
@click.option("--train", type=PATH, help="What it did learn from; it gives a truer floor and baselines.")
@click.option("--second", type=PATH, help="A second --like draw, for the energy score of finished trips.")
@click.option("--html", type=PATH, help="Also write a page with pictures.")
@click.option("--utility/--no-utility", default=True, help="Train next-road predictors on the trips.")
@drawing_options
@city_options
@slot_options
@gps_options
def evaluate(
    source: Path,
    real: Path,
    train: Path | None,
    second: Path | None,
    html: Path | None,
    utility: bool,
    drawing: Drawing,
    city: City,
    slots: Slots,
    gps: Gps,
) -> Result:
    """Score a model, trips or days against real ones."""
    from trajsim.sources.drawn import drawing_for, scored_source
    from trajsim.sources.kinds import kind_of

    if html:
        check_output(html, source, real, train, second, city.net)
    scored = city.model(source) if kind_of(source) == "model" else scored_source(source, city.network)
    options = drawing_for(scored, given(drawing)) if isinstance(scored, trajsim.Model) else given(drawing)
    paths = {name: path for name, path in (("real", real), ("train", train)) if path}
    by_days = isinstance(scored, trajsim.CSGAN | trajsim.Days)
    for name in options.keys() & ({"begin", "end", "router", "like"} if by_days else {"like"}):
        raise TrajsimError(f"--{name} does not apply to this evaluation; drop it.")
    data: dict[str, Any]
    evaluation: trajsim.Evaluation[Any]
    if isinstance(scored, trajsim.CSGAN | trajsim.Days):
        frame = scored.frame if isinstance(scored, trajsim.Days) else scored.parts.frame
        data = {name: gps.days(path, city.timezone, slots, frame) for name, path in paths.items()}
        evaluation = trajsim.evaluate_days(scored, **data, **options)
    else:
        data = {name: gps.trips(path, city, scored.network) for name, path in paths.items()}
        again = trajsim.read_trips(second, scored.network, routes_checked=False) if second else None
        evaluation = trajsim.evaluate(scored, **data, second=again, utility=utility, **options)
    if html:
        trajsim.write_report(evaluation, html, title=f"{source.name} against real data")
    return {**evaluation.to_dict(), "input": {name: each.report for name, each in data.items()}}

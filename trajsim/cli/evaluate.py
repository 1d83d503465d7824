from pathlib import Path

import click

import trajsim
from trajsim.cli.options import PATH, City, Drawing, Gps, city_options, drawing_options, gps_options
from trajsim.cli.shell import Result, check_output, command
from trajsim.errors import TrajsimError
from trajsim.evaluation.tables import as_text


@command(show=as_text)
@click.argument("source", type=PATH)
@click.option("--real", type=PATH, required=True, help="Real trips or GPS that the model has not learned from.")
@click.option("--train", type=PATH, help="What it did learn from; it gives a truer floor and baselines.")
@click.option("--second", type=PATH, help="A second --like draw, for the energy score of finished trips.")
@click.option("--html", type=PATH, help="Also write a page with pictures.")
@click.option("--utility/--no-utility", default=True, help="Train next-road predictors on the trips.")
@drawing_options
@city_options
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
    gps: Gps,
) -> Result:
    """Score a model, or trips, against real trips."""
    from trajsim.sources import kind_of

    if drawing.like:
        raise TrajsimError("evaluate makes its own trips like the --real ones; drop --like.")
    if html:
        check_output(html, source, real, train, second, city.net)
    is_model = kind_of(source) == "model"
    scored = city.model(source) if is_model else trajsim.read_trips(source, city.network(), routes_checked=False)
    data = {name: gps.trips(path, city, scored.network) for name, path in (("real", real), ("train", train)) if path}
    again = trajsim.read_trips(second, scored.network, routes_checked=False) if second else None
    evaluation = trajsim.evaluate(
        scored, data["real"], train=data.get("train"), second=again, utility=utility, **drawing.given()
    )
    if html:
        trajsim.write_report(evaluation, html, title=f"{source.name} against real trips")
    return {**evaluation.to_dict(), "input": {name: trips.report for name, trips in data.items()}}

from pathlib import Path

import click

import trajsim
from trajsim.cli.options import (
    PATH,
    City,
    Drawing,
    city_options,
    close_option,
    days_option,
    drawing_options,
    observed_speeds_option,
    output_option,
    with_progress,
)
from trajsim.cli.shell import Result, command


@command()
@click.argument("source", type=PATH)
@output_option("folder")
@click.option("--sumo", is_flag=True, help="A scenario that `sumo -c scenario.sumocfg` runs.")
@click.option("--geojson", is_flag=True, help="One line on the map for each trip.")
@click.option("--csv", is_flag=True, help="A table.")
@click.option("--csv-rows", type=click.Choice(["trip", "road"]), help="One row for each trip (default) or road passed.")
@observed_speeds_option
@click.option(
    "--format", "others", multiple=True, metavar="NAME", help="libcity, or a format that another package adds."
)
@days_option
@drawing_options
@close_option
@city_options
def export(
    source: Path,
    output: Path,
    csv_rows: str | None,
    others: tuple[str, ...],
    observed_speeds: bool,
    days: bool,
    drawing: Drawing,
    close: list[str],
    city: City,
    **flags: bool,
) -> Result:
    """Export trips or days, or generate them from a model and export those."""
    from trajsim.sources import drawn_days, gives_days, kind_of

    formats = [name for name, chosen in flags.items() if chosen] + list(others)
    options: dict[str, object] = {"csv_rows": csv_rows} if csv_rows else {}
    if kind_of(source) == "model":
        model = city.model(source)
        drawn = drawing.for_(model, by_departure=True, close=close)
        if days or gives_days(model, drawn):
            return trajsim.export(drawn_days(model, drawn), formats, output, **options)
        stream = model.stream(**drawn)
        options |= {"observed_speeds": drawn.get("router", model)} if observed_speeds else {}
        written = trajsim.export(with_progress("Generating and exporting", stream), formats, output, **options)
        return {**stream.report, **written}
    of_days = kind_of(source) == "days"
    routed = of_days and not days and bool(city.net or drawing.router)
    flagged = {
        "close": close,
        "days": days and not of_days,
        "observed-speeds": observed_speeds and of_days and not drawing.router,
    }
    drawing.refuse_for_finished(source, *(name for name, on in flagged.items() if on), but=("router", "seed") * routed)
    if routed:
        router = city.model(drawing.router) if drawing.router else None
        network = router.network if router else city.network()
        trips = trajsim.trips_of_days(trajsim.read_days(source), network, router=router, seed=drawing.seed or 0)
        options |= {"observed_speeds": router} if observed_speeds else {}
        return {**trips.report, **trajsim.export(trips, formats, output, **options)}
    if of_days:
        return trajsim.export(trajsim.read_days(source), formats, output, **options)
    if observed_speeds:
        trips = trajsim.read_trips(source, city.network(), vclass=city.vclass)
        return trajsim.export(trips, formats, output, observed_speeds=trips, **options)
    batches = trajsim.stream_trips(source, city.network(), vclass=city.vclass, by_departure=True)
    return trajsim.export(batches, formats, output, **options)

from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.options import (
    PATH,
    City,
    Drawing,
    city_options,
    close_option,
    days_option,
    device_option,
    drawing_options,
    observed_speeds_option,
    output_option,
    scheduler_option,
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
@scheduler_option
@device_option
def export(
    source: Path,
    output: Path,
    csv_rows: str | None,
    others: tuple[str, ...],
    observed_speeds: bool,
    days: bool,
    drawing: Drawing,
    city: City,
    **more: Any,
) -> Result:
    """Export trips or days, or generate them from a model and export those."""
    from trajsim.sources.drawn import to_export

    formats = [name for name in ("sumo", "geojson", "csv") if more.pop(name)] + list(others)
    content, speeds = to_export(source, drawing.with_(**more), days=days, with_speeds=observed_speeds, **vars(city))
    options = {"csv_rows": csv_rows, "observed_speeds": speeds if observed_speeds else None}
    shown = with_progress("Generating and exporting", content) if isinstance(content, trajsim.TripStream) else content
    written = trajsim.export(shown, formats, output, **{name: each for name, each in options.items() if each})
    return {**getattr(content, "report", {}), **written}

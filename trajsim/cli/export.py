from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Options, Report, refuse_unused
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import command
from trajsim.cli.wording import saying
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions


def _exporter_options() -> dict[str, type[Options]]:
    from trajsim.data import EXPORTERS

    return {name: kind.options_type for name, kind in EXPORTERS.working.items()}


_SHOW = saying(
    "Exported {trips} {origin} trips.",
    "Exported {days} {origin} days.",
    "They are those of {people} people.",
    "Vehicles: {fleet}.",
)


@command(_SHOW, plugins=_exporter_options)
@click.argument("source", type=PATH)
@output_flag("folder")
@click.option("--sumo", is_flag=True, help="A scenario that `sumo -c scenario.sumocfg` runs.")
@click.option("--geojson", is_flag=True, help="One line on the map for each trip.")
@click.option("--csv", is_flag=True, help="A table.")
@click.option(
    "--format",
    "others",
    multiple=True,
    metavar="NAME",
    help="od, flows, libcity, or a format that another package adds.",
)
@click.option("--days", is_flag=True, help="CSGAN: write whole days of cells, not trips.")
@flags(drawing=DrawOptions, city=CityOptions)
def export(
    source: Path,
    output: Path,
    force: bool,
    others: tuple[str, ...],
    days: bool,
    drawing: DrawOptions,
    city: CityOptions,
    plugin_options: dict[str, Any],
    **chosen: bool,
) -> Report:
    """Export trips or days, or generate them from a model and export those."""
    from trajsim.cli import sources

    formats = [name for name in ("sumo", "geojson", "csv") if chosen[name]] + list(others)
    with_speeds = "observed_speeds" in plugin_options
    sumocfg = plugin_options.get("sumocfg")
    refuse_unused({"sumocfg": sumocfg} if days and sumocfg else {}, (), "days of cells")
    if sumocfg and city.net:
        plugin_options["replace_network"] = True
    city = sources.in_scenario(city, sumocfg)
    if trajsim.kind_of(source) == "model" and not days:
        drawing = sources.within_scenario(drawing, sumocfg, plugin_options.get("zero_at"))
    content, speeds = sources.exportable(source, drawing, city, days=days, with_speeds=with_speeds)
    if with_speeds and not isinstance(content, trajsim.Days):
        plugin_options["observed_speeds"] = speeds
    shown = (
        sources.with_progress("Generating and exporting", content)
        if isinstance(content, trajsim.TripStream)
        else content
    )
    written = trajsim.export(shown, formats, output, force=force, **plugin_options)
    drawn: Report = getattr(content, "report", None) or Report()
    return drawn.adding(written)

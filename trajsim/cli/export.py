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
    "They are the legs of {vehicles} vehicles.",
    "Vehicles: {fleet}.",
    "{under_way?} of them set out earlier and are under way at the beginning, so that the first interval is whole.",
    "{speed_signs_by_default?:if}The map lacks what slows the traffic, so speed signs give SUMO the observed times.",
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
    with_speeds = plugin_options.get("observed_speeds")
    if with_speeds is False and "sumo" in formats:
        del plugin_options["observed_speeds"]
    sumocfg = plugin_options.get("sumocfg")
    refuse_unused({"sumocfg": sumocfg} if days and sumocfg else {}, (), "days of cells")
    if sumocfg and city.net:
        plugin_options["replace_network"] = True
    city = sources.in_scenario(city, sumocfg)
    if trajsim.kind_of(source) == "model" and not days:
        drawing = sources.within_scenario(drawing, sumocfg, plugin_options.get("zero_at"))
    is_of_flows = set(formats) <= {"sumo", "flows"} and "zero_at" not in plugin_options
    content, speeds = sources.exportable(
        source,
        drawing,
        city,
        days=days,
        with_speeds=bool(with_speeds),
        from_s=sources.begin_of(sumocfg) if is_of_flows else None,
    )
    is_needed = with_speeds is None and "sumo" in formats and getattr(speeds, "needs_observed_speeds", False)
    with_speeds = with_speeds or is_needed
    if with_speeds and not isinstance(content, trajsim.Days):
        plugin_options["observed_speeds"] = speeds
    shown = (
        sources.with_progress("Generating and exporting", content)
        if isinstance(content, trajsim.TripStream)
        else content
    )
    written = trajsim.export(shown, formats, output, force=force, **plugin_options)
    drawn: Report = getattr(content, "report", None) or Report()
    return drawn.adding(written).adding({"speed_signs_by_default": True} if is_needed else {})

from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.tables import DayOptions, per_file_flag
from trajsim.cli.wording import saying
from trajsim.network import CityOptions
from trajsim.readers.options import CountOptions

_OF_COUNTS_ALONE = ("sites", "detectors", "directions", "speed_unit", "screening", "crs", "vclass")


@command(saying("Trips read: {trips}. Cells: {cells}."))
@click.argument("files", type=PATH, nargs=-1, required=True)
@click.option("--zones", type=PATH, required=True, help="The matrix's zones: a TAZ file, or polygons.")
@click.option("--zone-column", metavar="NAME", help="The column that names the zones' polygons.")
@output_flag("tidy table (.csv)")
@flags(city=CityOptions, options=CountOptions, days=DayOptions, without=_OF_COUNTS_ALONE)
@per_file_flag("options")
def matrix(
    files: tuple[Path, ...],
    zones: Path,
    zone_column: str | None,
    output: Path,
    force: bool,
    city: CityOptions,
    options: CountOptions,
    days: DayOptions,
) -> Report:
    """Read OD matrices, and write them as one tidy table. With --net, the zones are checked against the roads."""
    from trajsim.data.tidy import matrix_table, write_tidy
    from trajsim.readers.counts.moments import Calendar
    from trajsim.readers.counts.sources import Sources
    from trajsim.readers.matrices.opening import entries_in
    from trajsim.readers.matrices.zones import zone_names

    check_output(output, "matrix", *files, zones, city.net, force=force)
    placed = trajsim.read_zones(zones, trajsim.read_city(city), column=zone_column) if city.net else None
    names = placed.names if placed else zone_names(zones, zone_column)
    calendar = Calendar(placed.network.timezone if placed else city.timezone, days.days_off())
    sources = Sources(options, len(files))
    with sources.reading():
        read = entries_in(sources, files, names, calendar)
    days.refuse_without_days(read.report)
    if "dates" not in read.report["days_by"]:
        city.refuse_unused(["net"], "files without dates")
    write_tidy(matrix_table(names, read.columns), read.provenance, output, "matrix", force=force)
    return read.report.adding(placed.report if placed else {}).adding({"output": str(output)})

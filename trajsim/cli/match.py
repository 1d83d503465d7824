from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.matching.options import RealTripsOptions
from trajsim.network import CityOptions

_SHOW = saying(
    "There are {trips} trips.",
    "They drive {km} km in {hours} hours, and were matched from {rows_matched} of {rows} rows.",
    "The fixes leave {km_in_doubt?} km in doubt.",
    "They are from {routes} routes.",
    "Their classes: {classes}.",
)


@command(_SHOW)
@click.argument("source", metavar="GPS", type=PATH)
@output_flag("trips file (.parquet)")
@flags(city=CityOptions, gps=RealTripsOptions)
def match(source: Path, output: Path, force: bool, city: CityOptions, gps: RealTripsOptions) -> Report:
    """Match GPS to continuous, timed routes."""
    check_output(output, "trips file", source, city.net, force=force)
    trajsim.kind_of(source)  # a wrong path is named before the network is read
    return trajsim.match_file(source, trajsim.read_city(city), output, gps, force=force).adding({"output": str(output)})

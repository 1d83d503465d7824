from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_table_output, command
from trajsim.matching.options import RealTripsOptions
from trajsim.network import CityOptions


@command()
@click.argument("source", metavar="GPS", type=PATH)
@output_flag("trips file (.parquet)")
@flags(city=CityOptions, gps=RealTripsOptions)
def match(source: Path, output: Path, city: CityOptions, gps: RealTripsOptions) -> Report:
    """Match GPS to continuous, timed routes."""
    check_table_output(output, source, city.net)
    trajsim.kind_of(source)  # a wrong path is named before the network is read
    return trajsim.match_file(source, trajsim.read_city(city), output, gps).adding({"output": str(output)})

from pathlib import Path

import click

from trajsim.cli.inputs import Gps, gps_options
from trajsim.cli.options import PATH, City, city_options, output_option
from trajsim.cli.shell import Result, check_table_output, command


@command()
@click.argument("source", metavar="GPS", type=PATH)
@output_option("trips file (.parquet)")
@city_options
@gps_options
def match(source: Path, output: Path, city: City, gps: Gps) -> Result:
    """Match GPS to continuous, timed routes."""
    check_table_output(output, source, city.net)
    trips = gps.trips(source, city)
    trips.save(output)
    return {**trips.report, "output": str(output)}

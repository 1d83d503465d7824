from pathlib import Path

import click

import trajsim
from trajsim.cli.inputs import Gps, gps_options
from trajsim.cli.options import PATH, City, city_options, output_option, scheduler_option
from trajsim.cli.shell import Result, check_table_output, command


@command()
@click.argument("source", metavar="GPS", type=PATH)
@output_option("trips file (.parquet)")
@city_options
@gps_options
@scheduler_option
def match(source: Path, output: Path, city: City, gps: Gps, scheduler: str | None) -> Result:
    """Match GPS to continuous, timed routes."""
    from trajsim.sources.kinds import kind_of

    check_table_output(output, source, city.net)
    kind_of(source)  # a wrong path is named before the network is read
    options = gps.matching(city)
    return {**trajsim.match_file(source, city.network(), output, scheduler=scheduler, **options), "output": str(output)}

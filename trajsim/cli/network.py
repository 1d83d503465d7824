from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import pairs_in
from trajsim.cli.options import output_option
from trajsim.cli.shell import Result, check_output, command


@command()
@click.argument("source")
@click.argument("netconvert_options", metavar="[-- NETCONVERT OPTIONS]", nargs=-1)
@output_option("SUMO network (.net.xml or .net.xml.gz)")
@click.option(
    "--columns", metavar="ROLE=NAME,...", help="For id, from, to, oneway, reverse_cost, speed, lanes, type, geometry."
)
@click.option("--crs", metavar="CRS", help="The coordinates' system, if the source does not record it.")
@click.option("--sidewalks", is_flag=True, help="Guess sidewalks and crossings, so that people can walk.")
@click.option("--overpass-url", metavar="URL", help="Another Overpass server, for a place or a box.")
@click.option("--nominatim-url", metavar="URL", help="Another Nominatim server, for a place.")
def network(source: str, output: Path, columns: str | None, **options: Any) -> Result:
    """Build a SUMO network from a map file, a place name, or a box WEST,SOUTH,EAST,NORTH."""
    check_output(output, Path(source[:250]))
    built = trajsim.build_network(source, columns=pairs_in(columns, "id=ROAD_NO,speed=KMH"), **options)
    built.save(output)
    return {**built.describe(), **built.report, "output": str(output)}


network.context_settings["ignore_unknown_options"] = True  # a box west of Greenwich begins with a minus

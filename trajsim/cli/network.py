from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.readers.options import BuildOptions

_SHOW = saying(
    "The network has {roads} roads and {turns} turns for {vclass}, and is {length_km} km long.",
    "{share_connected:.1%} of its roads are joined to each other. Its time zone is {timezone}.",
    "Overpasses, where lines share a point but not a level and were kept apart: {overpasses?}.",
    "Columns that were not taken as levels: {levels_not_used:all}.",
)


@command(_SHOW)
@click.argument("source")
@click.argument("netconvert_options", metavar="[-- NETCONVERT OPTIONS]", nargs=-1)
@output_flag("SUMO network (.net.xml or .net.xml.gz)")
@flags(options=BuildOptions)
def network(
    source: str, netconvert_options: tuple[str, ...], output: Path, force: bool, options: BuildOptions
) -> Report:
    """Build a SUMO network from a map file, a place name, or a box WEST,SOUTH,EAST,NORTH."""
    check_output(output, "network", source[:250], force=force)
    built = trajsim.build_network(source, options, netconvert_options=netconvert_options)
    built.save(output, force=force)
    return Report(built.describe()).adding(built.report).adding({"output": str(output)})


network.context_settings["ignore_unknown_options"] = True  # a box west of Greenwich begins with a minus

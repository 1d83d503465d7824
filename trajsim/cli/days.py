from pathlib import Path

import click

from trajsim.cli.inputs import Gps, Slots, gps_options, slot_options
from trajsim.cli.options import PATH, output_option
from trajsim.cli.shell import Result, check_table_output, command


@command()
@click.argument("source", metavar="GPS", type=PATH)
@output_option("days file (.parquet)")
@click.option("--timezone", metavar="ZONE", help="The city's time zone.  [default: from its location]")
@slot_options
@gps_options
def days(source: Path, output: Path, timezone: str | None, slots: Slots, gps: Gps) -> Result:
    """Turn GPS into whole days of one grid cell per time slot, for CSGAN."""
    check_table_output(output, source)
    made = gps.days(source, timezone, slots)
    made.save(output)
    return {**made.report, "output": str(output)}

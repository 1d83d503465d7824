from pathlib import Path

import click

from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.matching.options import RealDaysOptions
from trajsim.network import CityOptions

_SHOW = saying(
    "There are {days} whole days.",
    "Of their slots, {share_of_slots.observed:.0%} were observed and {share_of_slots.guessed:.0%} guessed.",
)


@command(_SHOW)
@click.argument("source", metavar="GPS", type=PATH)
@output_flag("days file (.parquet)")
@flags(city=CityOptions, gps=RealDaysOptions, without=["net", "vclass", "classes"])
def days(source: Path, output: Path, force: bool, city: CityOptions, gps: RealDaysOptions) -> Report:
    """Turn GPS into whole days of one grid cell per time slot, for CSGAN."""
    from trajsim.cli import sources

    check_output(output, "days file", source, force=force)
    (made,) = sources.real_days([source], city, gps)
    made.save(output, force=force)
    return made.report.adding({"output": str(output)})

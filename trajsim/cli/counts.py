from pathlib import Path

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.tables import DayOptions, per_file_flag
from trajsim.cli.wording import saying
from trajsim.network import CityOptions
from trajsim.readers.options import CountOptions


@command(saying("Counts read: {counts}. Sites: {sites}."))
@click.argument("files", type=PATH, nargs=-1, required=True)
@output_flag("tidy table (.csv)")
@click.option("--html", type=PATH, help="Also write a page with a map of the sites, and each site's day.")
@flags(city=CityOptions, options=CountOptions, days=DayOptions)
@per_file_flag("options")
def counts(
    files: tuple[Path, ...],
    output: Path,
    force: bool,
    html: Path | None,
    city: CityOptions,
    options: CountOptions,
    days: DayOptions,
) -> Report:
    """Read, place and screen traffic counts, and write them as one tidy table."""
    inputs = (*files, city.net, options.sites, options.detectors)
    check_output(output, "table of counts", *inputs, force=force)
    if html:
        check_output(html, "page", *inputs, force=force)
    if not city.net:
        raise TrajsimError("Counts are placed on a network; name it with `net`.")
    read = trajsim.read_counts(files, trajsim.read_city(city), options, days_off=days.days_off())
    days.refuse_without_days(read.report)
    read.save(output, force=force)
    if html:
        trajsim.write_report(read, html, title=f"Counts in {', '.join(each.name for each in files[:3])}", force=force)
    return read.report.adding({"output": str(output)})

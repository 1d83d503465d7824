"""What the commands share that write junctions' figures as CSV."""

from pathlib import Path

import click

from trajsim._support import refuse_unused
from trajsim.cli.declaring import PATH, Decorator
from trajsim.cli.shell import check_output
from trajsim.evaluation.options import JunctionOptions, routes_file

CSV_FLAG: Decorator = click.option(
    "--csv", type=PATH, help="Also write all junctions' flows, saturation, delays and queues, and any routes beside it."
)


def check_outputs(html: Path | None, csv: Path | None, options: JunctionOptions, *inputs: object, force: bool) -> None:
    """Refuse an `html` or a `csv` file, by some `options`, that would replace the `inputs` or that needs `force`."""
    if html:
        check_output(html, "page", *inputs, force=force)
    for path in [csv, *[routes_file(csv)] * bool(options.routes)] if csv else []:
        check_output(path, "table of results", *inputs, force=force)
    if force and not (html or csv):
        refuse_unused({"force": force}, (), "a run without `html` or `csv`")

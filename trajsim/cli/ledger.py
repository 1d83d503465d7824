from pathlib import Path

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import FORCE_FLAG, PATH
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import LEDGER, saying

_SHOW = saying(
    "{folder} is the release for {recipient} of {time}. Its {files_checked} files are as they were released.",
    "It has epsilon {epsilon} and delta {delta} by {unit}. All releases together have spent {spent_in_all}.",
    *LEDGER,
)


@command(_SHOW)
@click.argument("file", type=PATH)
@click.option("--raise-to", type=float, metavar="EPSILON", help="Allow a larger total.")
@click.option("--reason", default="", help="Why; it is logged with the new budget.")
@click.option("--check", type=PATH, help="Check that this folder is one of its releases, and unchanged.")
@click.option("--html", type=PATH, help="With --check: also write the page for the privacy officer.")
@FORCE_FLAG
def ledger(
    file: Path, raise_to: float | None, reason: str, check: Path | None, html: Path | None, force: bool
) -> Report:
    """Show a privacy ledger, raise its budget, or check a partner's folder against it."""
    for given, flag, needed, other in (
        (reason, "--reason", raise_to is not None, "--raise-to"),
        (html, "--html", check, "--check"),
        (force, "--force", html, "--html"),
    ):
        if given and not needed:
            raise TrajsimError(f"{flag} has no effect without {other}; add that, or drop it.")
    if check and raise_to is not None:
        raise TrajsimError("--check and --raise-to are two jobs; do one at a time.")
    if html:
        check_output(html, "page", file, force=force)
    if check:
        return trajsim.check_release(check, file, html=html, force=force)
    if raise_to is not None:
        trajsim.Ledger(file).raise_budget(raise_to, reason)
    return trajsim.Ledger(file).describe()

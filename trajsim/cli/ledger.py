from pathlib import Path

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import PATH
from trajsim.cli.shell import command
from trajsim.cli.wording import LEDGER, saying

_SHOW = saying(*LEDGER)


@command(_SHOW)
@click.argument("file", type=PATH)
@click.option("--raise-to", type=float, metavar="EPSILON", help="Allow a larger total.")
@click.option("--reason", default="", help="Why; it is logged with the new budget.")
def ledger(file: Path, raise_to: float | None, reason: str) -> Report:
    """Show a privacy ledger, or raise its budget."""
    if raise_to is not None:
        trajsim.Ledger(file).raise_budget(raise_to, reason)
    elif reason:
        raise TrajsimError("--reason has no effect without --raise-to; add that, or drop it.")
    return trajsim.Ledger(file).describe()

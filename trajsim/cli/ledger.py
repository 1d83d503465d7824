from pathlib import Path

import click

import trajsim
from trajsim.cli.options import PATH
from trajsim.cli.shell import Result, command


@command()
@click.argument("file", type=PATH)
@click.option("--raise-to", type=float, metavar="EPSILON", help="Allow a larger total.")
@click.option("--reason", default="", help="Why; it is logged with the new budget.")
def ledger(file: Path, raise_to: float | None, reason: str) -> Result:
    """Show a privacy ledger, or raise its budget."""
    if raise_to is not None:
        trajsim.Ledger(file).raise_budget(raise_to, reason)
    return trajsim.Ledger(file).describe()

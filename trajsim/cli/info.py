from pathlib import Path

import click

import trajsim
from trajsim.cli.options import PATH
from trajsim.cli.shell import Result, command


@command()
@click.argument("file", type=PATH)
def info(file: Path) -> Result:
    """Describe a model, a trips or days file, a SUMO network or a ledger."""
    return trajsim.info(file)

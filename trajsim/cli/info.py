from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH
from trajsim.cli.shell import command


@command()
@click.argument("file", type=PATH)
def info(file: Path) -> Report:
    """Describe a model, a trips or days file, a SUMO network or a ledger."""
    return trajsim.info(file)

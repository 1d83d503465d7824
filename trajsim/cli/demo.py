from pathlib import Path

import click

from trajsim.cli.options import PATH
from trajsim.cli.shell import Result, command


@command()
@click.option("-o", "--output", type=PATH, default="trajsim-demo", show_default=True, help="The folder to write.")
@click.option("--seed", default=0, show_default=True)
def demo(output: Path, seed: int) -> Result:
    """Run the whole chain offline, on simulated drivers in Berlin."""
    from trajsim.demo import run_demo

    return run_demo(output, seed=seed)

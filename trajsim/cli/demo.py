from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import FORCE_FLAG, PATH, flags
from trajsim.cli.shell import command
from trajsim.models.options import FitOptions


@command()
@click.option("-o", "--output", type=PATH, default="trajsim-demo", show_default=True, help="The folder to write.")
@FORCE_FLAG
@flags(options=FitOptions, without=set(FitOptions.names()) - {"seed", "device"})
def demo(output: Path, force: bool, options: FitOptions) -> Report:
    """Run the whole chain offline, on simulated drivers in Berlin."""
    return trajsim.demo.run_demo(output, seed=options.seed, device=options.device, force=force)

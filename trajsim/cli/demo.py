from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import FORCE_FLAG, PATH, flags
from trajsim.cli.shell import command
from trajsim.cli.wording import saying
from trajsim.models.options import FitOptions

_SHOW = saying(
    "The drivers are simulated. Their {gps_fixes} GPS fixes gave {trips_matched} trips.",
    "{trips_generated} new trips load the roads with an R² of {road_flow_r2.generated}; "
    "fastest paths score {road_flow_r2.fastest_paths}.",
    "In SUMO, {sumo.arrived} of {sumo.loaded} arrived, with {sumo.teleported} teleports.",
    "Calibrated, the model meets {counts_with_geh_under_5.left_out:.0%} of the counts that it was not fitted to.",
    lambda result: "\n".join(result.get("scheme", {}).get("answer", [])),
    "Open {map}, {validation} and {before_and_after}.",
    "Drive it with: sumo -c {scenario}",
    findings=False,
)


@command(_SHOW)
@click.option("-o", "--output", type=PATH, default="trajsim-demo", show_default=True, help="The folder to write.")
@FORCE_FLAG
@flags(options=FitOptions, without=set(FitOptions.names()) - {"seed", "device"})
def demo(output: Path, force: bool, options: FitOptions) -> Report:
    """Run the whole chain offline, on simulated drivers in Berlin."""
    return trajsim.demo.run_demo(output, seed=options.seed, device=options.device, force=force)

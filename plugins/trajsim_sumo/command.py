import click

import trajsim_sumo
from trajsim import Report, cli
from trajsim_sumo.options import SimulateOptions


@cli.command(passed=lambda result: result["verdict"] != "gridlocked")
@click.argument("source", type=click.Path())
@click.argument("sumo_options", metavar="[-- SUMO OPTIONS]", nargs=-1)
@cli.flags(options=SimulateOptions, without=["close", "scheduler"])
def simulate(source: str, sumo_options: tuple[str, ...], options: SimulateOptions) -> Report:
    """Inject a model's trips, or finished ones, into a running SUMO. A gridlock gives the exit code 3."""
    return trajsim_sumo.simulate(source, options, sumo_options=sumo_options)

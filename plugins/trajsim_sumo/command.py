import click

import trajsim_sumo
from trajsim import Report, cli
from trajsim_sumo.options import SimulateOptions

_EVENTS = (
    "driving", "walking", "waiting", "removed", "rerouted", "due_after_the_end", "skipped_before_the_start",
    "skipped_with_a_stray_date",
)  # fmt: skip
_SHOW = cli.saying(
    "The traffic {verdict}: {why}.",
    "Of {generated} trips, {arrived} arrived by second {end_s}.",
    lambda result: " ".join(
        f"{name.replace('_', ' ').capitalize()}: {result[name]:,}." for name in _EVENTS if result.get(name)
    ),
    "The trouble began at {stopped_at}.",
    "It was worst at junction {junctions.first.junction}.",
    "{advice}",
    "SUMO's messages are in {log}.",
)


@cli.command(_SHOW, passed=lambda result: result["verdict"] != "gridlocked")
@click.argument("source", type=click.Path())
@click.argument("sumo_options", metavar="[-- SUMO OPTIONS]", nargs=-1)
@cli.flags(options=SimulateOptions, without=["under_way", "close", "scheduler"])
def simulate(source: str, sumo_options: tuple[str, ...], options: SimulateOptions) -> Report:
    """Inject a model's trips, or finished ones, into a running SUMO. A gridlock gives the exit code 3."""
    return trajsim_sumo.simulate(source, options, sumo_options=sumo_options)

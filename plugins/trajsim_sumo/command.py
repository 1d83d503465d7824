from collections.abc import Mapping
from typing import Any

import click

import trajsim_sumo
from trajsim import CountOptions, Report, cli
from trajsim_sumo.options import SimulateOptions

_EVENTS = (
    "driving", "walking", "waiting", "removed", "rerouted", "due_after_the_end", "skipped_before_the_start",
    "skipped_with_a_stray_date",
)  # fmt: skip
_NAMED = 3  # of the broken rows
_COUNT_FLAGS = ("sites", "detectors", "columns", "begin", "end")  # --per-file gives the others
_WITHOUT = ["under_way", "close", "scheduler", *(name for name in CountOptions.names() if name not in _COUNT_FLAGS)]


def _of_following(figures: Mapping[str, Any]) -> str:
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in figures["counts_left_out"].items())
    said = "Counts followed: {counts_used:,}. The last estimate was {over_usual:.2f} times the usual trips."
    said += " The day was taken to be {date}." * ("date" in figures)
    broken = [
        f"The row {each['row']!r} was left out. With it, {each['why']}" for each in figures.get("broken_rows", [])
    ]
    return "\n".join([said.format(**figures) + f" Counts left out: {left_out}." * bool(left_out), *broken[:_NAMED]])


_SHOW = cli.saying(
    "The traffic {verdict}: {why}.",
    "{arrived} of {generated} arrived by second {end_s}.",
    lambda result: " ".join(
        f"{name.replace('_', ' ').capitalize()}: {result[name]:,}." for name in _EVENTS if result.get(name)
    ),
    lambda result: _of_following(result["following"]) if "following" in result else "",
    "The trouble began at {stopped_at}.",
    "It was worst at junction {junctions.first.junction}.",
    "{advice}",
    "SUMO's messages are in {log}.",
)


@cli.command(_SHOW, passed=lambda result: result["verdict"] != "gridlocked")
@click.argument("source", type=click.Path())
@click.argument("sumo_options", metavar="[-- SUMO OPTIONS]", nargs=-1)
@cli.flags(options=SimulateOptions, without=_WITHOUT)
@cli.per_file_flag("options")
def simulate(source: str, sumo_options: tuple[str, ...], options: SimulateOptions) -> Report:
    """Inject a model's trips, or finished ones, into a running SUMO. A gridlock gives the exit code 3."""
    return trajsim_sumo.simulate(source, options, sumo_options=sumo_options)

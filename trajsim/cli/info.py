from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH
from trajsim.cli.shell import command
from trajsim.cli.wording import LEDGER, MODEL, filled, saying

_SHOW = saying(
    "A model of the kind {model}.",
    "It is for {network.vclass} on {network.roads} roads, in the time zone {network.timezone}.",
    "It learned from {data.trips} trips.",
    "It has {data.trips_per_day} trips on an average day.",
    lambda result: "\n".join(
        filled("It has a segment of {vclass} with the key {key}.", each)
        for each in result.get("settings", {}).get("segments", ())
        if each["key"]
    ),
    "It was calibrated to {calibration.fitted.counts} counts.",
    "It was adapted to {adapted.as}.",
    "A file of {trips} trips.",
    "{trips?:if}They depart from {first_depart} to {last_depart}.",
    "Their classes: {classes}.",
    "{days} whole days of {frame.slots} slots, from {first_start} to {last_start}.",
    "A network of {roads} roads and {turns} turns for {vclass}, {length_km} km long, in the time zone {timezone}.",
    "A route file of {vehicles} vehicles: {types}.",
    lambda result: "Origin: synthetic." * (result["kind"] == "model" and "origin" not in result),
    *MODEL,
    "Its holidays: {calendar.holidays:all}.",
    "Dates from a wrong clock: {calendar.stray_dates}.",
    *LEDGER,
    findings=False,
)


@command(_SHOW)
@click.argument("file", type=PATH)
def info(file: Path) -> Report:
    """Describe a model, a trips or days file, a SUMO network or a ledger."""
    return trajsim.info(file)

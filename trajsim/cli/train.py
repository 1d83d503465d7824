import time
from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import Gps, Slots, gps_options, slot_options
from trajsim.cli.options import DEVICES, PATH, City, city_options, given, output_option
from trajsim.cli.shell import Result, check_output, command
from trajsim.errors import TrajsimError


@command()
@click.argument("data", type=PATH)
@output_option("model (.trajsim)")
@city_options
@click.option("--model", "kind", type=click.Choice(["ts-trajgen", "csgan"]), default="ts-trajgen", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--device", type=DEVICES, default="auto", show_default=True)
@click.option("--epochs", type=float, help="Passes over the data, unless it stops early.  [default: 2; CSGAN 40]")
@click.option("--adversarial-rounds", type=int, help="[default: 8; CSGAN 6]")
@click.option(
    "--cluster",
    type=click.Choice(["S", "M", "E"], case_sensitive=False),
    metavar="S|M|E",
    help="CSGAN: by speed; by speed, distance and visits (default); or by mode labels.",
)
@click.option("-k", type=int, help="CSGAN: the number of modalities.  [default: by the elbow method]")
@slot_options
@gps_options
def train(
    data: Path, output: Path, city: City, gps: Gps, slots: Slots, kind: str, seed: int, device: str, **options: Any
) -> Result:
    """Train a model on trips or days, or on GPS that is turned into them on the way.

    If TS-TrajGen's training is interrupted, the same command resumes it.
    """
    from trajsim.models.journal import discard_journals

    started, settings = time.monotonic(), {name: value for name, value in options.items() if value is not None}
    check_output(output, data, city.net)
    if kind == "csgan":
        by_days, network = trajsim.CSGAN(**settings), city.network() if city.net else None
        days = gps.days(data, city.timezone, slots)
        by_days.fit(days, seed=seed, device=device, network=network).save(output)
        result = {"input": days.report, **by_days.parts.summary}
    else:
        if given(slots) or settings.keys() & {"cluster", "k"}:
            raise TrajsimError("--cluster, -k and the options for days belong to CSGAN; add --model csgan.")
        by_trips = trajsim.TSTrajGen(**settings)
        trips, journal = gps.trips(data, city), output.with_name(f"{output.name}.training")
        by_trips.fit(trips, seed=seed, device=device, journal=journal).save(output)
        discard_journals(journal)
        result = {"input": trips.report, **by_trips.parts.summary}
    return {"model": kind, **result, "seconds": round(time.monotonic() - started), "output": str(output)}

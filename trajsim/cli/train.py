import time
from pathlib import Path

import click

import trajsim
from trajsim.cli.options import PATH, City, Gps, city_options, gps_options, output_option
from trajsim.cli.shell import Result, check_output, command


@command()
@click.argument("data", type=PATH)
@output_option("model (.trajsim)")
@city_options
@click.option("--model", "kind", type=click.Choice(["ts-trajgen"]), default="ts-trajgen", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
@click.option("--epochs", type=float, help="Passes over the trips, unless training stops early.  [default: 2]")
@click.option("--adversarial-rounds", type=int, help="[default: 8]")
@gps_options
def train(
    data: Path, output: Path, city: City, gps: Gps, kind: str, seed: int, device: str, **settings: float
) -> Result:
    """Train a model on trips, or on GPS matched on the way.

    If training is interrupted, the same command resumes it.
    """
    from trajsim.models.journal import discard_journals

    started = time.monotonic()
    check_output(output, data, city.net)
    model = trajsim.TSTrajGen(**{name: value for name, value in settings.items() if value is not None})
    trips, journal = gps.trips(data, city), output.with_name(f"{output.name}.training")
    model.fit(trips, seed=seed, device=device, journal=journal).save(output)
    discard_journals(journal)
    seconds = round(time.monotonic() - started)
    return {"model": kind, "input": trips.report, **model.parts.summary, "seconds": seconds, "output": str(output)}

from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import Gps, Slots, gps_options, slot_options
from trajsim.cli.options import PATH, UNITS, City, city_options
from trajsim.cli.shell import Result, command


@command()
@click.argument("synthetic", type=PATH)
@click.option("--train", type=PATH, required=True, help="The real data that it was made from.")
@click.option("--holdout", type=PATH, required=True, help="Units kept out of that at random, by `trajsim split`.")
@click.option("--unit", type=UNITS, help="By what they were split.  [default: person, if the two share none]")
@click.option("--seed", type=click.IntRange(0), default=0)
@city_options
@slot_options
@gps_options
def audit(synthetic: Path, train: Path, holdout: Path, city: City, slots: Slots, gps: Gps, **options: Any) -> Result:
    """Measure what synthetic trips or days leak of the data behind them."""
    from trajsim.sources.drawn import scored_source

    made: Any = scored_source(synthetic, city.network)
    real: list[Any] = [
        gps.days(path, city.timezone, slots, made.frame)
        if isinstance(made, trajsim.Days)
        else gps.trips(path, city, made.network)
        for path in (train, holdout)
    ]
    return trajsim.audit(made, *real, **options)

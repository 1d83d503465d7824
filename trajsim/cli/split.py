from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import Gps, Slots, gps_options, slot_options
from trajsim.cli.options import PATH, City, city_options, output_option, unit_option
from trajsim.cli.shell import Result, check_output, command


@command()
@click.argument("data", type=PATH)
@output_option("folder for train.parquet and holdout.parquet")
@unit_option
@click.option("--share", default=0.2, show_default=True, help="Of the units, to hold out.")
@click.option("--seed", type=click.IntRange(0), help="[default: another split each time]")
@city_options
@slot_options
@gps_options
def split(data: Path, output: Path, city: City, slots: Slots, gps: Gps, **options: Any) -> Result:
    """Split data at random by privacy unit: into trips with --net, and into days without."""
    from trajsim.files import writing_folder
    from trajsim.sources.kinds import kind_of

    for name in ("train", "holdout"):
        check_output(output / f"{name}.parquet", data)
    whole: Any = gps.trips(data, city) if city.net or kind_of(data) == "trips" else gps.days(data, city.timezone, slots)
    parts = dict(zip(("train", "holdout"), trajsim.split(whole, **options), strict=True))
    with writing_folder(output) as draft:
        for name, part in parts.items():
            part.save(draft / f"{name}.parquet")
    sizes = {name: len(part) for name, part in parts.items()}
    return {"input": whole.report, **sizes, "without_a_person": len(whole) - sum(sizes.values()), "output": str(output)}

from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Balance, OutputFolder, Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.matching.options import RealDataOptions
from trajsim.network import CityOptions
from trajsim.privacy.options import SplitOptions

_SHOW = saying(
    "Split into {train} records to train on and {holdout} held out.", "Left out: {without_a_person?} without a person."
)


@command(_SHOW)
@click.argument("data", type=PATH)
@output_flag("folder for train.parquet and holdout.parquet")
@flags(options=SplitOptions, city=CityOptions, gps=RealDataOptions, without=["scheduler"])
def split(
    data: Path, output: Path, force: bool, options: SplitOptions, city: CityOptions, gps: RealDataOptions
) -> Report:
    """Split data at random by privacy unit: into trips with --net, and into days without."""
    from trajsim.cli import sources

    names = ("train", "holdout")
    folder = OutputFolder(output, "split", force=force)
    for name in names:
        check_output(output / f"{name}.parquet", "trips file", data, force=True)  # the folder judges all but inputs
    folder.check(f"{name}.parquet" for name in names)
    unit = "trips" if city.net or trajsim.kind_of(data) == "trips" else "days"
    whole: Any = (sources.real_trips if unit == "trips" else sources.real_days)([data], city, gps)[0]
    parts = dict(zip(names, trajsim.split(whole, options), strict=True))
    with folder.writing(whole.provenance) as draft:
        for name, part in parts.items():
            part.save(draft / f"{name}.parquet")
    sizes = {name: len(part) for name, part in parts.items()}
    unnamed = len(whole) - sum(sizes.values())
    figures = {"input": whole.report, **sizes, "without_a_person": unnamed, "output": str(output)}
    return Report(figures, **{unit: Balance(len(whole), sum(sizes.values()), {"without a person": unnamed})})

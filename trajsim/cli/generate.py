from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.options import (
    PATH,
    City,
    Drawing,
    city_options,
    close_option,
    days_option,
    device_option,
    drawing_options,
    output_option,
    scheduler_option,
    with_progress,
)
from trajsim.cli.shell import Result, check_table_output, command


@command()
@click.argument("model", type=PATH)
@output_option("trips file (.parquet)")
@days_option
@drawing_options
@close_option
@city_options
@scheduler_option
@device_option
def generate(model: Path, output: Path, days: bool, drawing: Drawing, city: City, **more: Any) -> Result:
    """Generate trips from a model; or days, from a CSGAN model without a network."""
    from trajsim.sources.drawn import drawing_for, drawn

    check_table_output(output, model, drawing.like, drawing.router, city.net)
    source = city.model(model)
    made = drawn(source, drawing_for(source, drawing.with_(**more)), days=days)
    if isinstance(made, trajsim.Days):
        made.save(output)
        return {"days": len(made), "output": str(output)}
    trajsim.write_trips(with_progress("Generating", made), output)
    return {**made.report, "output": str(output)}

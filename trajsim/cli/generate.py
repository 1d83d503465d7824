from pathlib import Path

import click

import trajsim
from trajsim.cli.options import (
    PATH,
    City,
    Drawing,
    city_options,
    close_option,
    days_option,
    drawing_options,
    output_option,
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
def generate(model: Path, output: Path, days: bool, drawing: Drawing, close: list[str], city: City) -> Result:
    """Generate trips from a model; or days, from a CSGAN model without a network."""
    from trajsim.sources import drawn_days, gives_days

    check_table_output(output, model, drawing.like, drawing.router, city.net)
    source = city.model(model)
    options = drawing.for_(source, close=close)
    if days or gives_days(source, options):
        (made := drawn_days(source, options)).save(output)
        return {"days": len(made), "output": str(output)}
    stream = source.stream(**options)
    trajsim.write_trips(with_progress("Generating", stream), output)
    return {**stream.report, "output": str(output)}

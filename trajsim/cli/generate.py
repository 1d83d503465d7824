from pathlib import Path

import click

import trajsim
from trajsim.cli.options import (
    PATH,
    City,
    Drawing,
    city_options,
    close_option,
    drawing_options,
    output_option,
    with_progress,
)
from trajsim.cli.shell import Result, check_output, command


@command()
@click.argument("model", type=PATH)
@output_option("trips file (.parquet)")
@drawing_options
@close_option
@city_options
def generate(model: Path, output: Path, drawing: Drawing, close: list[str], city: City) -> Result:
    """Generate trips from a model."""
    check_output(output, model, drawing.like, city.net)
    stream = drawing.stream(city.model(model), close=close)
    trajsim.write_trips(with_progress("Generating", stream), output)
    return {**stream.report, "output": str(output)}

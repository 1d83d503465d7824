from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_table_output, command
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions


@command()
@click.argument("model", type=PATH)
@output_flag("trips file (.parquet)")
@click.option("--days", is_flag=True, help="CSGAN: write whole days of cells, not trips.")
@flags(drawing=DrawOptions, city=CityOptions)
def generate(model: Path, output: Path, days: bool, drawing: DrawOptions, city: CityOptions) -> Report:
    """Generate trips from a model; or days, from a CSGAN model without a network."""
    from trajsim.cli import sources

    check_table_output(output, model, drawing.like, drawing.router, city.net)
    made = sources.draw(sources.open_model(model, city), drawing, city, days=days)
    if isinstance(made, trajsim.Days):
        made.save(output)
        return Report({"days": len(made), "output": str(output)})
    trajsim.write_trips(sources.with_progress("Generating", made), output)
    return made.report.adding({"output": str(output)})

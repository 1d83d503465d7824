from pathlib import Path

import click

import trajsim
from trajsim._support import FileKind, Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions

_SHOW = saying(
    "Generated {trips} {origin} trips.",
    "They are those of {people} people.",
    "They are the legs of {vehicles} vehicles.",
    "Generated {days} {origin} days.",
)


@command(_SHOW)
@click.argument("model", type=PATH)
@output_flag("trips file (.parquet)")
@click.option("--days", is_flag=True, help="CSGAN: write whole days of cells, not trips.")
@flags(drawing=DrawOptions, city=CityOptions)
def generate(model: Path, output: Path, force: bool, days: bool, drawing: DrawOptions, city: CityOptions) -> Report:
    """Generate trips from a model; or days, from a CSGAN model without a network."""
    from trajsim.cli import sources

    opened = trajsim.load_for_city(model, city)
    kind: FileKind = "days file" if sources.makes_days(opened, drawing, days=days) else "trips file"
    check_output(output, kind, drawing.like, drawing.router, force=force)
    made = sources.draw(opened, drawing, city, days=days)
    if isinstance(made, trajsim.Days):
        made.save(output, force=force)
        return Report({"days": len(made), "origin": made.provenance, "output": str(output)})
    trajsim.write_trips(sources.with_progress("Generating", made), output, force=force)
    return made.report.adding({"origin": made.provenance, "output": str(output)})

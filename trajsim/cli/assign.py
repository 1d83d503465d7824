from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import filled, saying
from trajsim.network import CityOptions
from trajsim.planning.options import AssignOptions

_SHOW = saying(
    "Assigned {trips} trips, of which {trips_rerouted} took another route.",
    "By {engine}, vehicle-hours went from {vehicle_hours.before} to {vehicle_hours.after}.",
    "Vehicle-km went from {vehicle_km.before} to {vehicle_km.after}.",
    lambda result: filled(
        f"It {'converged' if result.get('converged') else 'did not converge'}: the gap is {{gap:.2%}}.", result
    ),
    "In SUMO the traffic {sumo.verdict}: {sumo.why}.",
    "In the queue model the traffic {queue_model.verdict}: {queue_model.why}.",
)


@command(_SHOW)
@click.argument("source", type=PATH)
@output_flag("trips file (.parquet)")
@flags(options=AssignOptions, city=CityOptions, without=["under_way", "tours", "through", "scheduler"])
def assign(source: Path, output: Path, force: bool, options: AssignOptions, city: CityOptions) -> Report:
    """Spread the routes of a model or of trips until they agree with the congestion that they cause."""
    from trajsim.cli import sources

    check_output(
        output,
        "trips file",
        source,
        city.net,
        options.like,
        options.router,
        options.sumocfg,
        options.base_sumocfg,
        force=force,
    )
    city = sources.in_scenario(city, options.sumocfg)
    opened = sources.model_or_trips(source, city)
    if trajsim.kind_of(source) == "model":
        options = sources.within_scenario(options, options.sumocfg)
    assigned = trajsim.assign(opened, sources.with_router(options, city))
    assigned.save(output, force=force)
    return assigned.report.adding({"output": str(output)})

from pathlib import Path
from typing import Any

import click

import trajsim_sumo
from trajsim.cli.options import PATH, City, Drawing, city_options, drawing_options, given, observed_speeds_option
from trajsim.cli.shell import Result, command
from trajsim_sumo.plan import Closure


@command()
@click.argument("source", type=PATH)
@click.argument("sumo_options", metavar="[-- SUMO OPTIONS]", nargs=-1)
@click.option("--sumocfg", type=PATH, help="Your own scenario, into which the trips are injected.")
@click.option("--gui", is_flag=True, help="Watch it in sumo-gui. This opens a TraCI port.")
@click.option("--port", type=click.IntRange(1, 65535), help="Join the SUMO that is waiting on this port.")
@click.option("--order", type=int, help="Our place among that SUMO's clients.")
@click.option(
    "--close", multiple=True, metavar="EDGE,...@HH:MM[-HH:MM]", help="Close roads, or a GeoJSON area, for a time."
)
@click.option("--endless", is_flag=True, help="Let day follow day, until SUMO's --end or Ctrl-C.")
@observed_speeds_option
@drawing_options
@city_options
def simulate(
    source: Path,
    sumo_options: tuple[str, ...],
    sumocfg: Path | None,
    gui: bool,
    port: int | None,
    order: int | None,
    close: tuple[str, ...],
    drawing: Drawing,
    city: City,
    **flags: Any,
) -> Result:
    """Inject a model's trips, or finished ones, into a running SUMO."""
    options = vars(city) | given(drawing) | {name: chosen for name, chosen in flags.items() if chosen}
    return trajsim_sumo.simulate(
        source,
        sumocfg=sumocfg,
        gui=gui,
        port=port,
        order=order,
        closures=[Closure.parse(text) for text in close],
        sumo_options=sumo_options,
        **options,
    )

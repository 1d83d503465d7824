from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.network import CityOptions
from trajsim.planning.options import AdaptOptions

_SHOW = saying(
    "The new network is taken as {adapted.as}. Its roads: {adapted.roads:words}.",
    "Closed: {adapted.for_example.closed}.",
    "Removed: {adapted.for_example.removed}.",
    "Carried {trips} trips: {km} km, from {km_before} km.",
    "The model has {data.trips_per_day} trips a day.",
    "{adapted.share_of_trip_ends_moved?:.2%} of the trips' ends move to another road.",
)


@command(_SHOW)
@click.argument("source", type=PATH)
@output_flag("model or trips file")
@click.option("--from-net", type=PATH, help="The network that trips were made on. A model has its own.")
@click.option("--html", type=PATH, help="Also write a page with a map of what changed.")
@flags(options=AdaptOptions, city=CityOptions)
def adapt(
    source: Path,
    output: Path,
    force: bool,
    from_net: Path | None,
    html: Path | None,
    options: AdaptOptions,
    city: CityOptions,
) -> Report:
    """Carry a model or trips onto the edited, rebuilt or cut-out network that --net names."""
    from trajsim.planning.adapting import adapted_with_changes

    is_model = trajsim.kind_of(source) == "model"
    check_output(output, "model" if is_model else "trips file", source, city.net, from_net, force=force)
    if html:
        check_output(html, "page", source, city.net, from_net, force=force)
    if not city.net:
        raise TrajsimError("`net` is required; name the network to carry it onto.")
    opened: Any
    if is_model:
        opened = trajsim.load_for_city(source, replace(city, net=from_net))
    elif from_net:
        opened = trajsim.read_trips(source, trajsim.read_city(replace(city, net=from_net)), vclass=city.vclass)
    else:
        raise TrajsimError("Trips don't hold their network; name the one that they were made on with `from_net`.")
    adapted, changes = adapted_with_changes(
        opened, trajsim.read_network(city.net, vclass=opened.network.vclass), options
    )
    report = Report(adapted.summary) if is_model else adapted.report
    adapted.save(output, force=force)
    if html:
        from trajsim.evaluation.change_page import write_change_page

        write_change_page(changes, report["adapted"], html, force=force)
    shown = (
        Report({name: report[name] for name in ("adapted", "data", "origin") if name in report}) if is_model else report
    )
    return shown.adding({"output": str(output)})

"""Real trips and days from files: from GPS, or from files that hold them already.

A command may have several inputs and one set of options. An option is refused if it has an effect on none of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, Report, TrajsimError, protecting_inputs
from trajsim.data import Days, Traces, Trips, kind_of, read_days, read_trips, write_trips
from trajsim.matching.named_layout import as_named
from trajsim.matching.options import DayOptions, RealDaysOptions, RealTripsOptions
from trajsim.matching.pipeline import match_in_memory, matching, used_match_options
from trajsim.matching.slotting import to_days
from trajsim.network import RoadNetwork
from trajsim.readers.contract import GpsReader, RouteReader, reader_for
from trajsim.readers.gps.source import GpsSource
from trajsim.readers.routes.opening import heavy_loss


def real_trips(path: PathLike, network: RoadNetwork, options: RealTripsOptions | None = None, **keywords: Any) -> Trips:
    """Get the trips of any source, matching them on the way if it holds GPS.

    Args:
        path: A trips file, a file of routes, or GPS in a file, a folder or a glob.
        network: The network that the trips drive on.
        options: How to read and match the source.
        **keywords: The same options, one by one: those of `read_traces` and `match`, and `vclass`.

    Returns:
        The trips, with a `report` of what was left out.
    """
    return all_real_trips([path], network, RealTripsOptions.of(options, **keywords))[0]


def all_real_trips(paths: Sequence[PathLike], network: RoadNetwork, options: RealTripsOptions) -> list[Trips]:
    """`real_trips` for each of several paths."""
    used = {"vclass", "timezone", "unit"}  # a release or a split acts on the unit, whatever the source
    inputs: list[Trips | Traces] = []
    for path in paths:
        if (routed := _read_routes(path, network, options, used)) is not None:
            inputs.append(routed)
            continue
        gps = GpsSource(path, options)
        traces = gps.read()
        used |= gps.used_options | used_match_options(traces.as_stream(), options)
        inputs.append(traces)
    options.refuse_unused(used, " or ".join(map(str, paths)))
    view = network.view(options.vclass) if any(isinstance(each, Traces) for each in inputs) else network
    return [each if isinstance(each, Trips) else match_in_memory(each, view, options) for each in inputs]


@protecting_inputs()
def match_file(
    path: PathLike,
    network: RoadNetwork,
    output: PathLike,
    options: RealTripsOptions | None = None,
    *,
    force: bool = False,
    **keywords: Any,
) -> Report:
    """Write the trips of `real_trips` to a trips file, without holding them all.

    Args:
        path: As in `real_trips`. The GPS may be larger than memory, and in any order.
        network: The network that the trips drive on.
        output: The trips file to write. Large GPS is sorted in a temporary folder beside it.
        options: How to read and match the source.
        force: Whether to replace a file that is not an unedited one of ours, of the same kind.
        **keywords: The same options, one by one.

    Returns:
        The report of the trips.
    """
    options = RealTripsOptions.of(options, **keywords)
    used = {"vclass", "timezone"}
    if (routed := _read_routes(path, network, options, used)) is not None:
        options.refuse_unused(used, f"{path}, which holds routes already")
        routed.save(output, force=force)
        return routed.report
    with matching(network.view(options.vclass), options) as run:
        gps = GpsSource(path, options)
        traces = gps.stream(scratch=Path(output).resolve().parent)
        used |= gps.used_options | used_match_options(traces, options)
        options.refuse_unused(used, str(path))
        write_trips(run.batches(traces), output, force=force)
    return run.report


def all_real_days(paths: Sequence[PathLike], options: RealDaysOptions) -> list[Days]:
    """The days of each path: those of a days file, or those made from GPS."""
    used = {"timezone", "frame", "unit"}
    inputs = []
    for path in paths:
        kind = kind_of(path)
        if kind == "days":
            days = read_days(path)
            days.frame.require_timezone(options.timezone)
            inputs.append(replace(days, report=Report({"days": len(days)})))
        elif kind == "other":
            gps = GpsSource(path, options)
            inputs.append(to_days(gps.read(), DayOptions.among(vars(options))))
            used |= (gps.used_options - {"classes"}) | set(DayOptions.names())
        else:
            raise TrajsimError(f"{path} looks like a {kind} file; whole days need raw GPS, or a days file.")
    options.refuse_unused(used, f"the days of {' or '.join(map(str, paths))}")
    return inputs


def _read_routes(path: PathLike, network: RoadNetwork, options: RealTripsOptions, used: set[str]) -> Trips | None:
    """The trips of a file that needs no matching, or None for GPS. The options that applied are added to `used`."""
    kind = kind_of(path)
    if kind == "trips":
        stored = read_trips(path, network, vclass=options.vclass)
        return replace(as_named(stored, options, used), report=Report({"trips": len(stored)}))
    file = Path(path)
    reader = reader_for(file, RouteReader, GpsReader) if file.is_file() else None
    # Another package's layout may be a zip file, as a model is. Our own readers take no such file for GPS.
    if kind != "other" and not (reader and reader.priority >= 0):
        raise TrajsimError(f"{path} looks like a {kind} file; give GPS or trips here.")
    if not isinstance(reader, RouteReader):
        return None
    used.update([*reader.options, "keep_poor"])
    trips = reader.read(file, network.view(options.vclass), reader.own_options(options))
    if isinstance(trips, Traces):
        used.update(used_match_options(trips.as_stream(), options))
        return match_in_memory(trips, network.view(options.vclass), options)
    if not options.keep_poor and (loss := heavy_loss(trips, path)):
        raise TrajsimError(f"{loss} `keep_poor=True` keeps the rest all the same.")
    return replace(trips.checked(str(path)), report=Report({"trips": len(trips)}).adding(trips.report))

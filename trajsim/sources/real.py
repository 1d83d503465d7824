"""Real trips and days, from GPS or from files that hold them already."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim import trip_files
from trajsim.days import Days, read_days
from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.network import RoadNetwork
from trajsim.progress import log
from trajsim.sources.kinds import kind_of
from trajsim.traces.matching import Matching, match
from trajsim.traces.reading import read_traces, reading_of, stream_traces
from trajsim.traces.route_files import read_route_file
from trajsim.traces.slotting import to_days
from trajsim.trips import Trips

_OF_MATCH = ("radius_m", "stop_s", "fares_only", "scheduler")


def real_trips(path: PathLike, network: RoadNetwork, *, vclass: str | None = None, **options: Any) -> Trips:
    """The trips in a file of routes, or those matched from GPS. `options` are those of `read_traces` and `match`."""
    if (routed := _routes_in(path, network, vclass, options.get("timezone"))) is not None:
        return routed
    matching = {name: options.pop(name) for name in _OF_MATCH if name in options}
    return match(read_traces(path, **options), network.view(vclass), **matching)


def match_file(
    path: PathLike, network: RoadNetwork, output: PathLike, *, vclass: str | None = None, **options: Any
) -> dict[str, Any]:
    """Write the trips of `real_trips` to a trips file, and give their report.

    The GPS may be larger than memory, and in any order: it is then sorted in nameless files beside `output`.
    """
    if (routed := _routes_in(path, network, vclass, options.get("timezone"))) is not None:
        log.info("%s holds routes already, so nothing is matched.", path)
        routed.save(output)
        return routed.report
    matching = Matching(network.view(vclass), **{name: options.pop(name) for name in _OF_MATCH if name in options})
    reading = replace(reading_of(**options), scratch=Path(output).resolve().parent)
    trip_files.write_trips(matching.batches(lambda: stream_traces(path, reading)), output)
    return matching.report


def _routes_in(path: PathLike, network: RoadNetwork, vclass: str | None, timezone: str | None) -> Trips | None:
    """None if `path` can only be GPS."""
    kind = kind_of(path)
    if kind == "trips":
        trips = trip_files.read_trips(path, network, vclass=vclass)
        return replace(trips, report={"trips": len(trips)})
    if kind != "other":
        raise TrajsimError(f"{path} looks like a {kind} file; give GPS or trips here.")
    return read_route_file(Path(path), network.view(vclass), timezone=timezone)


def real_days(path: PathLike, *, slotting: dict[str, Any], **reading: Any) -> Days:
    """The days in a days file, or those made from GPS."""
    kind = kind_of(path)
    if kind == "other":
        return to_days(read_traces(path, **reading), **slotting)
    if kind != "days":
        raise TrajsimError(f"{path} looks like a {kind} file; whole days need raw GPS, or a days file.")
    for name in slotting.keys() & {"cell_m", "slot_minutes", "hours", "most_guessed", "fewest_cells"}:
        raise TrajsimError(f"{path} holds finished days, so {name} can't be set; drop the option.")
    stored = read_days(path)
    return replace(stored, report={"days": len(stored)})

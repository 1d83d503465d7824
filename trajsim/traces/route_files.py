"""Trips that are on roads already: SUMO's route, vehroute and FCD files, and LibCity's trip tables."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.network import RoadNetwork
from trajsim.ragged import offsets_of, row_cumsums, row_of, row_sums
from trajsim.traces import values
from trajsim.traces.columns import find_columns
from trajsim.traces.fixes import instants
from trajsim.traces.naming import distinct_ids
from trajsim.traces.sheets import read_csv
from trajsim.traces.sumo_routes import Found, PositionReader, RouteReader
from trajsim.traces.table import listed
from trajsim.trips import NOMINAL_DEPARTURE, Trips
from trajsim.xml_files import root_tag, scan_xml

_LIBCITY = {"trip": "trajid", "roads": "ridlist", "times": "timelist", "person": "usrid userid"}


def read_route_file(path: Path, network: RoadNetwork, *, timezone: str | None = None) -> Trips | None:
    """The trips in `path`, or None if it is not such a file. Those that the class may not drive are counted."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        root, found = root_tag(file), Found()
        if root in ("routes", "additional"):
            reader = RouteReader(found)
            scan_xml(file, str(path), reader.start, reader.end)
        elif root == "fcd-export":
            reader_of_positions = PositionReader()
            scan_xml(file, str(path), reader_of_positions.start)
            reader_of_positions.finish(found, network)
        elif root in (None, "gpx"):
            return _libcity(path, network, timezone) if root is None and _mentions_rid_list(path) else None
        else:
            raise TrajsimError(f"{path} holds <{root}>, which is neither routes nor GPS; check the path.")
    midnight = clock.from_local(
        NOMINAL_DEPARTURE.astype("datetime64[D]").astype("datetime64[ms]").astype(np.int64)[None], network.timezone
    )
    depart_ms = midnight + np.rint(1000 * np.array(found.depart_s)).astype(np.int64)
    edges, exits = pa.array(found.edges, pa.list_(pa.string())), np.array([t for each in found.exits for t in each])
    return _drivable(network, pa.array(found.ids, pa.string()), depart_ms, edges, exits, found.left_out, str(path))


def _drivable(
    network: RoadNetwork,
    ids: pa.Array,
    depart_ms: Ints,
    routes: pa.Array,
    exit_s: Floats,
    left_out: Counter[str],
    name: str,
) -> Trips:
    offsets, numbers = (
        offsets_of(np.array(pc.list_value_length(routes))),
        pc.index_in(routes.flatten(), network.edge_ids),
    )
    edges, rows = np.array(numbers.fill_null(0)), len(ids) + left_out.total()
    # Where exit times are missing, the roads since the last known one share the time by their free-flow times.
    free_flow, known = row_cumsums(network.free_flow_s[edges], offsets), np.isfinite(exit_s)
    for row in np.unique(row_of(offsets)[~known]):
        part = slice(offsets[row], offsets[row + 1])
        at, times = np.append(0, free_flow[part][known[part]]), np.append(0, exit_s[part][known[part]])
        exit_s[part] = np.interp(free_flow[part], at, times) + np.maximum(free_flow[part] - at[-1], 0)
    trips = Trips(network, distinct_ids(ids), depart_ms, edges, offsets, exit_s.astype(np.float32))
    kept = np.ones(len(trips), np.bool_)
    for cause, faulty in (
        ("on a road that the network lacks", np.array(numbers.is_null())),
        (
            f"not drivable by {network.vclass}",
            ~network.allowed[edges] | (network.graph.arcs_along(edges, offsets) == -2),
        ),
        ("with times that run backward", trips.exit_s < trips.enter_s),
    ):
        hit = row_sums(faulty, offsets) > 0
        left_out[cause] += int(np.count_nonzero(kept & hit))
        kept &= ~hit
    if not kept.any():
        raise TrajsimError(f"{name} has no usable route ({listed(+left_out)}); check --net and --vclass.")
    return replace(trips[kept], report={"routes": rows, "trips": int(kept.sum()), "left_out": dict(+left_out)})


def _mentions_rid_list(path: Path) -> bool:
    with pa.input_stream(path) as stream:
        return b"rid_list" in stream.read(4096).lower()


def _libcity(path: Path, network: RoadNetwork, timezone: str | None) -> Trips:
    def pick(names: list[str]) -> dict[str, int]:
        if not (found := find_columns(names, {}, _LIBCITY)).keys() >= {"trip", "roads", "times"}:
            raise TrajsimError(
                f"{path} needs the columns traj_id, rid_list and time_list; add the one that is missing."
            )
        return found

    sheet = read_csv(
        path, lambda names: len(find_columns(names, {}, _LIBCITY)), lambda names: pick(list(names)), "utf-8-sig"
    )
    roads, times = (
        pc.split_pattern(
            pc.replace_substring_regex(sheet.table[role].combine_chunks(), r"[\[\]']|\s*(,)\s*", r"\1"), ","
        )
        for role in ("roads", "times")
    )
    entered = values.times(pa.chunked_array([times.flatten()]), None, None, str(path))
    sizes, entered_ms = np.array(pc.list_value_length(times)), instants(entered, timezone, str(path))[0]
    timed = (sizes == np.array(pc.list_value_length(roads))) & (row_sums(np.isnan(entered.ms), offsets_of(sizes)) == 0)
    left_out = Counter(sheet.dropped | {"without a readable time for each road": int((~timed).sum())})
    entered_ms, offsets = entered_ms[np.repeat(timed, sizes)], offsets_of(sizes[timed])
    exit_s = (np.roll(entered_ms, -1) - np.repeat(entered_ms[offsets[:-1]], sizes[timed])) / 1000
    exit_s[offsets[1:] - 1] = np.nan
    table = sheet.table.filter(timed).combine_chunks()
    ids = distinct_ids(table["trip"].combine_chunks())
    trips = _drivable(network, ids, entered_ms[offsets[:-1]], roads.filter(timed), exit_s, left_out, str(path))
    if "person" in table.column_names:
        trips.extras["person_id"] = table["person"].combine_chunks().take(pc.index_in(trips.trip_id, ids))
    return trips

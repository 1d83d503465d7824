"""Trips that are on roads already: SUMO's route, vehroute and FCD files, and LibCity's trip tables."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.network import RoadNetwork
from trajsim.network.dissection import priced_by_time
from trajsim.network.routing import least_paths
from trajsim.ragged import offsets_of, row_cumsums, row_of, row_sums
from trajsim.traces import values
from trajsim.traces.columns import find_columns
from trajsim.traces.fixes import instants
from trajsim.traces.naming import distinct_ids
from trajsim.traces.sheets import read_csv
from trajsim.traces.table import listed
from trajsim.trips import NOMINAL_DEPARTURE, Trips
from trajsim.xml_files import root_tag, scan_xml

MOST_VEHICLES = 10_000_000  # that flows may expand to
_LIBCITY = {"trip": "trajid", "roads": "ridlist", "times": "timelist", "person": "usrid userid"}


@dataclass
class _Routes:
    """Routes as they are found. An exit time is seconds after departure, or NaN where the file has none."""

    ids: list[str] = field(default_factory=list)
    depart_s: list[float] = field(default_factory=list)
    edges: list[list[str]] = field(default_factory=list)
    exits: list[list[float]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, name: str, depart_s: float, edges: list[str], exits: list[float]) -> None:
        self.ids.append(name)
        self.depart_s.append(depart_s)
        self.edges.append(edges)
        self.exits.append(exits)


def read_route_file(path: Path, network: RoadNetwork, *, timezone: str | None = None) -> Trips | None:
    """The trips in `path`, or None if it is not such a file. Those that the class may not drive are counted."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        root, found = root_tag(file), _Routes()
        if root in ("routes", "additional"):
            reader = _RouteReader(found)
            scan_xml(file, str(path), reader.start, reader.end)
        elif root == "fcd-export":
            reader_of_positions = _PositionReader()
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


def _seconds(text: str) -> float:
    """SUMO writes times as seconds, or as [D:]H:M:S."""
    return sum(float(part) * unit for part, unit in zip(text.split(":")[::-1], (1, 60, 3600, 86_400), strict=False))


class _RouteReader:
    """A vehicle's routes are options with weights. In a vehroute file the last is the one that was driven."""

    def __init__(self, found: _Routes) -> None:
        self.found, self.rng = found, np.random.default_rng(0)
        self.named: dict[str, list[dict[str, str]]] = {}
        self.options: list[dict[str, str]] | None = None  # of the open vehicle, flow or distribution
        self.vehicle: dict[str, str] | None = None
        self.interval: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("vehicle", "flow", "trip"):
            self.vehicle, self.options = (
                self.interval | attributes,
                list(self.named.get(attributes.get("route", ""), ())),
            )
        elif tag == "routeDistribution" and self.vehicle is None:
            self.options = self.named[attributes["id"]] = [
                self.named[n][0] for n in attributes.get("routes", "").split()
            ]
        elif tag == "route" and "replacedAtTime" not in attributes:
            route = self.named[attributes["refId"]][0] | attributes if "refId" in attributes else attributes
            if "id" in attributes:
                self.named[attributes["id"]] = [route]
            if self.options is not None:
                self.options.append(route)
        elif tag == "interval":
            self.interval = {name: attributes[name] for name in ("begin", "end")}
        elif tag in ("person", "personFlow", "container"):
            self.found.left_out["a person or container"] += 1

    def end(self, tag: str) -> None:
        if tag in ("vehicle", "flow", "trip") and self.vehicle is not None:
            self.add(self.vehicle, self.options or [], is_flow=tag == "flow")
            self.vehicle = None
        if self.vehicle is None and tag in ("vehicle", "flow", "trip", "routeDistribution"):
            self.options = None

    def add(self, vehicle: dict[str, str], options: list[dict[str, str]], *, is_flow: bool) -> None:
        if not (options := [route for route in options if route["edges"].strip()]):
            self.found.left_out["without a route, which duarouter would add"] += 1
        elif not is_flow and not vehicle["depart"][:1].isdigit():
            self.found.left_out["without a departure time"] += 1
        else:
            departures = self.departures(vehicle) if is_flow else [_seconds(vehicle["depart"])]
            weights = np.cumsum([float(route.get("probability", 1)) for route in options])
            edges = [route["edges"].split() for route in options]
            for number, depart in enumerate(departures):
                chosen = int(np.searchsorted(weights, self.rng.random() * weights[-1])) if len(options) > 1 else 0
                exits = [
                    t if (t := _seconds(text) - depart) >= 0 else math.nan
                    for text in options[chosen].get("exitTimes", "").split()
                ]
                if len(exits) != len(edges[chosen]):
                    last = _seconds(vehicle["arrival"]) - depart if "arrival" in vehicle else math.nan
                    exits = [math.nan] * (len(edges[chosen]) - 1) + [last]
                roads = [at for at, edge in enumerate(edges[chosen]) if not edge.startswith(":")]
                name = f"{vehicle['id']}.{number}" if is_flow else vehicle["id"]
                self.found.add(name, depart, [edges[chosen][at] for at in roads], [exits[at] for at in roads])

    def departures(self, flow: dict[str, str]) -> list[float]:
        """Evenly spaced, also where SUMO would draw them at random."""
        begin, end = _seconds(flow.get("begin", "0")), _seconds(flow["end"]) if "end" in flow else None
        period = flow.get("period", "")
        per_second = float(flow.get("vehsPerHour", flow.get("perHour", 0))) / 3600 + float(flow.get("probability", 0))
        per_second += (
            float(period[4:-1]) if period.startswith("exp(") else 1 / max(_seconds(period), 1e-9) if period else 0
        )
        span = 86_400.0 if end is None else end - begin
        count = int(flow["number"]) if "number" in flow else math.ceil(span * per_second - 1e-9)
        if len(self.found.ids) + count > MOST_VEHICLES:
            raise TrajsimError(f"The flows come to over {MOST_VEHICLES:,} vehicles; shorten them.")
        return [begin + number / (per_second or count / span) for number in range(count)]


class _PositionReader:
    def __init__(self) -> None:
        self.now = 0.0
        self.seen: dict[str, tuple[float, list[str], list[float]]] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "timestep":
            self.now = _seconds(attributes["time"])
        elif tag == "vehicle" and not (
            edge := attributes.get("edge") or attributes["lane"].rpartition("_")[0]
        ).startswith(":"):
            depart, edges, exits = self.seen.setdefault(attributes["id"], (self.now, [], []))
            if edges[-1:] != [edge]:
                edges.append(edge)
                exits.append(0)
            exits[-1] = self.now - depart

    def finish(self, found: _Routes, network: RoadNetwork) -> None:
        """A road that was crossed between two samples is filled in by the fastest way."""
        ids, graph = network.tables.edge_ids, network.graph
        joined, roads = {(ids[a], ids[b]) for a, b in zip(graph.tail, graph.head, strict=True)}, set(ids)
        gaps = sorted(
            {step for _, edges, _ in self.seen.values() for step in pairwise(edges) if roads.issuperset(step)} - joined
        )
        priced = priced_by_time(network)
        paths = least_paths(priced, *(network.index_of(gap[end] for gap in gaps) for end in (0, 1)))
        between = {
            gap: [ids[road] for road in paths.nodes[a:b][1:-1]]
            for gap, (a, b) in zip(gaps, pairwise(paths.offsets), strict=True)
        }
        for name, (depart, edges, exits) in self.seen.items():
            route, times = edges[:1], exits[:1]
            for step, time in zip(pairwise(edges), exits[1:], strict=True):
                route += [*between.get(step, ()), step[1]]
                times += [math.nan] * len(between.get(step, ())) + [time]
            found.add(name, depart, route, times)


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

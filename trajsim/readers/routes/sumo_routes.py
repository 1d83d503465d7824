"""SUMO's route, vehroute and FCD files."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import lazy_loader
import numpy as np
import pyarrow as pa

from trajsim._support import TrajsimError, clock, log, root_tag, scan_xml
from trajsim.data import NOMINAL_DEPARTURE, Trips
from trajsim.network import RoadNetwork
from trajsim.readers.contract import RouteReader
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.drivable import NO_VEHICLE, drivable_trips
from trajsim.readers.routes.sumo_types import VehicleTypes
from trajsim.routing import fastest_path_cch, least_paths

sumolib = lazy_loader.load("sumolib")  # every reader is loaded for every input, and few inputs need this

_MOST_VEHICLES = 10_000_000  # that flows may expand to


class SumoRouteReader(RouteReader):
    """SUMO's second 0 is a nominal Monday's midnight."""

    options = ("classes",)
    priority = -1

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return root_tag(file) in ("routes", "additional", "fcd-export")

    def read(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips:
        found = _Routes()
        with path.open("rb") as file:
            if root_tag(file) == "fcd-export":
                positions = _PositionElements()
                scan_xml(file, str(path), positions.start)
                positions.finish(found, network)
            else:
                elements = _RouteElements(found)
                scan_xml(file, str(path), elements.start, elements.end)
        monday = NOMINAL_DEPARTURE.astype(np.int64) // clock.DAY_MS * clock.DAY_MS
        midnight_ms = clock.from_local(np.array([monday]), network.timezone)
        depart_ms = midnight_ms + np.rint(1000 * np.array(found.depart_s)).astype(np.int64)
        ids = pa.array(found.ids, pa.string())
        edges = pa.array(found.edges, pa.list_(pa.string()))
        exit_s = np.array([time for exits in found.exits for time in exits])
        classes = found.definitions.classes_of(found.types, path, network.vclass, options.classes)
        trips = drivable_trips(network, ids, depart_ms, edges, exit_s, found.left_out, str(path), classes)
        undefined = found.definitions.undefined(set(found.types)) - options.classes.keys()
        if undefined:
            log.warning("No file defines the vehicle type %r, so it is taken as %s.", min(undefined), network.vclass)
            counts = Counter(found.types)
            trips.report[f"undefined_types_taken_as_{network.vclass}"] = {
                name: counts[name] for name in sorted(undefined)
            }
        return trips


@dataclass
class _Routes:
    """Routes as they are found. An exit time is seconds after departure, or NaN where the file has none."""

    ids: list[str] = field(default_factory=list)
    depart_s: list[float] = field(default_factory=list)
    edges: list[list[str]] = field(default_factory=list)
    exits: list[list[float]] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    definitions: VehicleTypes = field(default_factory=VehicleTypes)
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, name: str, vtype: str, depart_s: float, edges: list[str], exits: list[float]) -> None:
        self.ids.append(name)
        self.types.append(vtype)
        self.depart_s.append(depart_s)
        self.edges.append(edges)
        self.exits.append(exits)


def _seconds(text: str) -> float:
    """SUMO writes times as seconds, or as [D:]H:M:S."""
    seconds: float | None = sumolib.miscutils.parseTime(text)
    if seconds is None:
        raise ValueError(f"{text!r} is not a time")
    return seconds


class _RouteElements:
    """A vehicle's routes are options with weights. In a vehroute file the last is the one that was driven."""

    def __init__(self, found: _Routes) -> None:
        self.found = found
        self.rng = np.random.default_rng(0)
        self.named: dict[str, list[dict[str, str]]] = {}
        self.options: list[dict[str, str]] | None = None  # of the open vehicle, flow or distribution
        self.vehicle: dict[str, str] | None = None
        self.interval: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.found.definitions.start(tag, attributes)
        if tag in ("vehicle", "flow", "trip"):
            self.vehicle = self.interval | attributes
            self.options = list(self.named.get(attributes.get("route", ""), ()))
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
            self.found.left_out[NO_VEHICLE] += 1

    def end(self, tag: str) -> None:
        self.found.definitions.end(tag)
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
                driven = [edges[chosen][at] for at in roads]
                self.found.add(
                    name, vehicle.get("type", "").partition("@")[0], depart, driven, [exits[at] for at in roads]
                )

    def departures(self, flow: dict[str, str]) -> list[float]:
        """Evenly spaced, also where SUMO would draw them at random."""
        begin = _seconds(flow.get("begin", "0"))
        end = _seconds(flow["end"]) if "end" in flow else None
        period = flow.get("period", "")
        per_second = float(flow.get("vehsPerHour", flow.get("perHour", 0))) / 3600 + float(flow.get("probability", 0))
        per_second += (
            float(period[4:-1]) if period.startswith("exp(") else 1 / max(_seconds(period), 1e-9) if period else 0
        )
        span = 86_400.0 if end is None else end - begin
        count = int(flow["number"]) if "number" in flow else math.ceil(span * per_second - 1e-9)
        if len(self.found.ids) + count > _MOST_VEHICLES:
            raise TrajsimError(f"The flows come to over {_MOST_VEHICLES:,} vehicles; shorten them.")
        return [begin + number / (per_second or count / span) for number in range(count)]


class _PositionElements:
    def __init__(self) -> None:
        self.now = 0.0
        self.seen: dict[str, tuple[float, list[str], list[float]]] = {}
        self.types: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "timestep":
            self.now = _seconds(attributes["time"])
        elif tag == "vehicle" and not (
            edge := attributes.get("edge") or attributes["lane"].rpartition("_")[0]
        ).startswith(":"):
            depart, edges, exits = self.seen.setdefault(attributes["id"], (self.now, [], []))
            self.types[attributes["id"]] = attributes.get("type", "").partition("@")[0]
            if edges[-1:] != [edge]:
                edges.append(edge)
                exits.append(0)
            exits[-1] = self.now - depart

    def finish(self, found: _Routes, network: RoadNetwork) -> None:
        """A road that was crossed between two samples is filled in by the fastest way."""
        ids = network.tables.edge_ids
        graph = network.graph
        joined = {(ids[a], ids[b]) for a, b in zip(graph.tail, graph.head, strict=True)}
        roads = set(ids)
        gaps = sorted(
            {step for _, edges, _ in self.seen.values() for step in pairwise(edges) if roads.issuperset(step)} - joined
        )
        cch = fastest_path_cch(network)
        paths = least_paths(cch, *(network.index_of(gap[end] for gap in gaps) for end in (0, 1)))
        between = {
            gap: [ids[road] for road in paths.nodes[a:b][1:-1]]
            for gap, (a, b) in zip(gaps, pairwise(paths.offsets), strict=True)
        }
        for name, (depart, edges, exits) in self.seen.items():
            route = edges[:1]
            times = exits[:1]
            for step, time in zip(pairwise(edges), exits[1:], strict=True):
                route += [*between.get(step, ()), step[1]]
                times += [math.nan] * len(between.get(step, ())) + [time]
            found.add(name, self.types[name], depart, route, times)

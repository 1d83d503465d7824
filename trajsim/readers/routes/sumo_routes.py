"""SUMO's route and vehroute files."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import TrajsimError, existing_file, root_tag, scan_xml
from trajsim.data import Trips
from trajsim.network import RoadNetwork
from trajsim.readers.contract import RouteReader
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.drivable import NO_VEHICLE
from trajsim.readers.routes.sumo_vehicles import Vehicle, Vehicles, refuse_too_many, seconds

_Attributes = dict[str, str]
_VEHICLES = ("vehicle", "flow", "trip")
_MOST_ROADS = 1_000_000  # of a route that is repeated
_SHORTEST_S = 0.1  # on a road with a stop


class SumoRouteReader(RouteReader):
    """SUMO's second 0 is a nominal Monday's midnight."""

    options = ("classes",)
    priority = -1

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return root_tag(file) in ("routes", "additional", "trips", "flows")

    def read(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips:
        return _Elements(path, ends_only=False).vehicles.trips(path, network, options.classes)

    def read_ends(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips:
        return self.vehicles_in(path).trips(path, network, options.classes, ends_only=True)

    @staticmethod
    def vehicles_in(path: Path) -> Vehicles:
        """Give the vehicles that the file at `path` names, also those that have only their ends."""
        return _Elements(path, ends_only=True).vehicles

    @staticmethod
    def describe(path: Path) -> dict[str, Any]:
        """Count the vehicles that the file at `path` names, which needs no network."""
        vehicles = SumoRouteReader.vehicles_in(path)
        types = Counter(each.vtype or "DEFAULT_VEHTYPE" for each in vehicles.found)
        return {"vehicles": types.total(), "types": dict(types), "origin": vehicles.types.provenance(types)[0]}


@dataclass(frozen=True)
class _Route:
    """A route, as one of a vehicle's options."""

    edges: list[str]
    exit_times: list[str]
    weight: float
    stops: list[_Attributes] = field(default_factory=list)


class _Elements:
    """Reads a file and those that it includes. In a vehroute file a vehicle's last route is the one that was driven."""

    def __init__(self, path: Path, *, ends_only: bool) -> None:
        self.vehicles = Vehicles()
        self._ends_only = ends_only
        self._rng = np.random.default_rng(0)
        self._named: dict[str, list[_Route]] = {}  # routes, and distributions of routes
        self._options: list[_Route] | None = None  # of the open vehicle, flow or distribution
        self._vehicle: _Attributes | None = None
        self._stops: list[_Attributes] = []  # of the open vehicle or route
        self._interval: _Attributes = {}
        self._files: list[Path] = []
        self._read(path)

    def _read(self, path: Path) -> None:
        if path.resolve() in self._files:
            raise TrajsimError(f"{path} includes itself; remove that line.")
        self._files.append(path.resolve())
        with existing_file(path).open("rb") as file:
            scan_xml(file, str(path), self._start, self._end)
        self._files.pop()

    def _start(self, tag: str, attributes: _Attributes) -> None:
        self.vehicles.types.start(tag, attributes)
        if tag in _VEHICLES:
            self._vehicle = self._interval | attributes
            self._options = list(self._named.get(attributes.get("route", ""), ()))
            self._stops = []
        elif tag == "routeDistribution" and self._vehicle is None:
            members = [self._named[name][0] for name in attributes.get("routes", "").split()]
            weights = [*map(float, attributes.get("probabilities", "").split()), *[1.0] * len(members)]
            self._options = [replace(route, weight=weight) for route, weight in zip(members, weights, strict=False)]
            self._named[attributes["id"]] = self._options
        elif tag == "route" and "replacedAtTime" not in attributes:
            self._add_route(attributes)
        elif tag == "stop":
            self._stops.append(attributes)
        elif tag == "interval":
            self._interval = {name: attributes[name] for name in ("begin", "end")}
        elif tag == "include":
            self._read(self._files[-1].parent / attributes["href"])
        elif tag in ("person", "personFlow", "container", "containerFlow"):
            self._stops = []
            self.vehicles.left_out[NO_VEHICLE] += 1

    def _add_route(self, attributes: _Attributes) -> None:
        weight = float(attributes.get("probability", 1))
        if "refId" in attributes:
            route = replace(self._named[attributes["refId"]][0], weight=weight)
        else:
            edges = attributes["edges"].split()
            rounds = 1 + int(attributes.get("repeat", 0))
            if rounds * len(edges) > _MOST_ROADS:
                raise ValueError(f"a route is repeated to over {_MOST_ROADS:,} edges")
            route = _Route(edges * rounds, attributes.get("exitTimes", "").split(), weight)
            if self._vehicle is None:
                self._stops = route.stops
        if "id" in attributes:
            self._named[attributes["id"]] = [route]
        if self._options is not None:
            self._options.append(route)

    def _end(self, tag: str) -> None:
        self.vehicles.types.end(tag)
        if tag in _VEHICLES and self._vehicle is not None:
            self._add(self._vehicle, self._options or [], is_flow=tag == "flow")
            self._vehicle = None
        if self._vehicle is None and tag in (*_VEHICLES, "routeDistribution"):
            self._options = None
        if tag == "interval":
            self._interval = {}

    def _add(self, vehicle: _Attributes, options: list[_Route], *, is_flow: bool) -> None:
        left_out = self.vehicles.left_out
        options = [route for route in options if route.edges]
        if not options and self._ends_only and {"from", "to"} <= vehicle.keys():
            options = [_Route([vehicle["from"], vehicle["to"]], [], 1.0)]
        depart = vehicle.get("depart", "").replace("begin", "0")
        if not is_flow and not depart[:1].isdigit():
            left_out["without a departure time"] += 1
            return
        departures = _departures(vehicle, len(self.vehicles.found)) if is_flow else [seconds(depart)]
        if not options:
            left_out["without a route, which duarouter would add"] += len(departures)
            return
        weights = np.cumsum([route.weight for route in options])
        for number, depart_s in enumerate(departures):
            chosen = int(np.searchsorted(weights, self._rng.random() * weights[-1])) if len(options) > 1 else 0
            edges, exit_s = self._driven(vehicle, options[chosen], depart_s)
            name = f"{vehicle['id']}.{number}" if is_flow else vehicle["id"]
            stops = options[chosen].stops + self._stops
            self.vehicles.found.append(Vehicle(name, vehicle.get("type", ""), depart_s, edges, exit_s, stops))

    def _driven(self, vehicle: _Attributes, route: _Route, depart_s: float) -> tuple[list[str], list[float]]:
        """Give the part of a route that a vehicle drives, and when it leaves each road, without its time at stops."""
        size = len(route.edges)
        first, last = (self._index(vehicle.get(name), size) for name in ("departEdge", "arrivalEdge"))
        first = first or 0
        last = size - 1 if last is None or last < first else last
        edges = route.edges[first : last + 1]
        times = route.exit_times[first : last + 1] if len(route.exit_times) == size else route.exit_times
        exit_s = [time if (time := seconds(text) - depart_s) >= 0 else math.nan for text in times]
        if len(exit_s) != len(edges):
            arrival_s = seconds(vehicle["arrival"]) - depart_s if "arrival" in vehicle else math.nan
            exit_s = [math.nan] * (len(edges) - 1) + [arrival_s]
        if stops := route.stops + self._stops:
            exit_s = _without_stops(edges, exit_s, stops, depart_s)
        roads = [at for at, edge in enumerate(edges) if not edge.startswith(":")]
        return [edges[at] for at in roads], [exit_s[at] for at in roads]

    def _index(self, text: str | None, size: int) -> int | None:
        """Read a departEdge or an arrivalEdge. SUMO ignores one beyond the route."""
        if text == "random":
            return int(self._rng.integers(size))
        return int(text) if text and 0 <= int(text) < size else None


def _without_stops(edges: list[str], exit_s: list[float], stops: list[_Attributes], depart_s: float) -> list[float]:
    """Take the time at stops out of the exit times. If a stop's is unknown, so are they."""
    known = np.flatnonzero(np.isfinite(exit_s))
    exits = np.array(exit_s)[known]
    spent = np.diff(exits, prepend=0)
    for stop in stops if len(known) else ():
        started, ended = (seconds(stop.get(name, "-1")) for name in ("started", "ended"))
        edge = stop.get("edge") or stop.get("lane", "").rpartition("_")[0]
        if min(started, ended) >= 0:
            stood_s = ended - started
            at = min(int(np.searchsorted(exits, ended - depart_s)), len(known) - 1)
        elif "duration" in stop and "until" not in stop:
            stood_s = seconds(stop["duration"])
            at = int(np.argmax(spent + 1e9 * np.array([edges[place] == edge for place in known])))
        elif float(stop.get("speed", 0)):  # a waypoint, which is passed without stopping
            continue
        else:
            return [math.nan] * len(edges)
        spent[at] = max(spent[at] - stood_s, _SHORTEST_S)
    moving = np.full(len(edges), math.nan)
    moving[known] = np.cumsum(spent)
    return list(moving.tolist())


def _departures(flow: _Attributes, so_far: int) -> list[float]:
    """Evenly spaced, also where SUMO would draw them at random."""
    begin = seconds(flow.get("begin", "0"))
    span = max(seconds(flow["end"]) - begin, 0) if "end" in flow else 86_400.0
    period = flow.get("period", "")
    per_second = float(flow.get("vehsPerHour", flow.get("perHour", 0))) / 3600 + float(flow.get("probability", 0))
    if period:
        per_second += float(period[4:-1]) if period.startswith("exp(") else 1 / max(seconds(period), 1e-9)
    count = float(flow["number"]) if "number" in flow else span * per_second - 1e-9
    refuse_too_many(so_far + count)
    count = math.ceil(count)
    headway = 1 / per_second if per_second else span / max(count, 1)
    return [begin + number * headway for number in range(count)]

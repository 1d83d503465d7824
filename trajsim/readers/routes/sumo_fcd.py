"""SUMO's floating car data (FCD), as XML, CSV or Parquet."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from trajsim._support import TrajsimError, open_parquet, parquet_columns, root_tag, scan_xml
from trajsim.data import Layout, Reading, Traces, Trips, is_on_earth, without_parking
from trajsim.network import RoadNetwork
from trajsim.readers.contract import RouteReader
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.sumo_vehicles import Vehicle, Vehicles, instants, seconds
from trajsim.readers.sheets import HeaderRules, cell_text, stream_csv
from trajsim.routing import fastest_path_cch, least_paths

_TIME = "timestep_time"
_HEADER_BYTES = 1000
_FIELDS = ("id", "type", "lane", "edge", "x", "y")

_Sighting = Callable[[float, dict[str, str]], None]


class SumoFcdReader(RouteReader):
    """Positions with their lanes or edges become trips. Positions alone are matched, as GPS is."""

    options = ("classes",)
    priority = -1

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            if root_tag(file) == "fcd-export" or _TIME in parquet_columns(path):
                return True
        with pa.input_stream(path) as stream:
            return _TIME.encode() in stream.read(_HEADER_BYTES)

    def read(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips | Traces:
        vehicles = Vehicles()
        on_roads: dict[str, Vehicle] = {}
        positions = defaultdict[str, list[str | float]](list)

        def sighting(now_s: float, cells: dict[str, str]) -> None:
            edge = cells.get("edge") or cells.get("lane", "").rpartition("_")[0]
            if not edge:
                for name, value in (("time", now_s), ("x", float(cells["x"])), ("y", float(cells["y"]))):
                    positions[name].append(value)
                positions["id"].append(cells["id"])
                positions["type"].append(cells.get("type", "").partition("@")[0])
            elif not edge.startswith(":"):
                vehicle = on_roads.setdefault(cells["id"], Vehicle(cells["id"], cells.get("type", ""), now_s, [], []))
                if vehicle.edges[-1:] != [edge]:
                    vehicle.edges.append(edge)
                    vehicle.exit_s.append(0)
                vehicle.exit_s[-1] = now_s - vehicle.depart_s

        _scan(path, sighting)
        if positions and not on_roads:
            return _traces(positions, vehicles, path, network, options)
        vehicles.found = _with_gaps_filled(list(on_roads.values()), network)
        return without_parking(vehicles.trips(path, network, options.classes))


def _scan(path: Path, sighting: _Sighting) -> None:
    """Call `sighting` with the time and the attributes of each vehicle in each step."""
    now_s = 0.0

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal now_s
        if tag == "timestep":
            now_s = seconds(attributes["time"])
        elif tag == "vehicle":
            sighting(now_s, attributes)

    def pick(names: Sequence[str]) -> dict[str, int]:
        columns = {"time": _TIME} | {field: f"vehicle_{field}" for field in _FIELDS}
        return {field: names.index(name) for field, name in columns.items() if name in names}

    def rows(table: pa.Table) -> None:
        for row in table.to_pylist():
            if row.get("id"):  # a step without vehicles has a row too
                sighting(seconds(cell_text(row["time"])), {field: cell_text(cell) for field, cell in row.items()})

    with path.open("rb") as file:
        if root_tag(file):
            scan_xml(file, str(path), element)
            return
    try:
        if header := parquet_columns(path):
            places = pick(header)
            with open_parquet(path) as file:
                for batch in file.iter_batches(columns=[header[place] for place in places.values()]):
                    rows(pa.table({field: batch[header[place]] for field, place in places.items()}))
        else:
            for sheet in stream_csv(path, HeaderRules(lambda names: len(pick(names)), pick), None):
                rows(sheet.table)
    except (KeyError, ValueError) as error:
        raise TrajsimError(f"{path} has a missing or bad value ({error}); have SUMO write it again.") from None


def _traces(
    positions: dict[str, list[str | float]], vehicles: Vehicles, path: Path, network: RoadNetwork, options: ReadOptions
) -> Traces:
    """Make traces of positions, which are degrees with --fcd-output.geo and otherwise the network's metres."""
    xy = np.column_stack([positions["x"], positions["y"]])
    as_degrees = np.median(network.to_xy(*xy.T), axis=0) if is_on_earth(*xy.T).all() else np.full(2, np.inf)
    centre = np.median(network.centre_xy, axis=0)
    are_degrees = np.linalg.norm(as_degrees - centre) < np.linalg.norm(np.ptp(network.centre_xy, axis=0))
    lon, lat = (xy if are_degrees else network.to_lonlat(xy)).T
    vtypes = vehicles.types.resolved(list(map(str, positions["type"])), path, options.classes)
    class_of = {name: vehicles.types.class_of(name, options.classes) for name in set(vtypes)}
    vclass = pa.array([class_of[name] for name in vtypes], pa.string()) if any(class_of.values()) else None
    time_ms = instants(np.array(positions["time"]), network.timezone)
    traces = Traces.from_fixes(lon, lat, time_ms, trip_id=pa.array(positions["id"], pa.string()), vclass=vclass)
    return replace(traces, layout=Layout(reading=Reading(is_simulated=True)))


def _with_gaps_filled(vehicles: list[Vehicle], network: RoadNetwork) -> list[Vehicle]:
    """Fill in the roads that were crossed between two samples, by the fastest way."""
    ids = network.tables.edge_ids
    joined = {(ids[a], ids[b]) for a, b in zip(network.tables.turn_from, network.tables.turn_to, strict=True)}
    roads = set(ids)
    gaps = sorted({step for each in vehicles for step in pairwise(each.edges) if roads.issuperset(step)} - joined)
    paths = least_paths(fastest_path_cch(network), *(network.index_of(gap[end] for gap in gaps) for end in (0, 1)))
    between = {
        gap: [ids[road] for road in paths.nodes[a:b][1:-1]]
        for gap, (a, b) in zip(gaps, pairwise(paths.offsets), strict=True)
    }
    filled = []
    for vehicle in vehicles:
        edges = vehicle.edges[:1]
        exit_s = vehicle.exit_s[:1]
        for step, time in zip(pairwise(vehicle.edges), vehicle.exit_s[1:], strict=True):
            edges += [*between.get(step, ()), step[1]]
            exit_s += [math.nan] * len(between.get(step, ())) + [time]
        filled.append(vehicle._replace(edges=edges, exit_s=exit_s))
    return filled

"""The capacity model over time: each road lets vehicles out no faster than it can, and the others queue at its end."""

import heapq
import io
from functools import lru_cache

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, as_int64, kernel, scan_xml
from trajsim.network import CAR_UNITS, Capacity, RoadNetwork
from trajsim.routing import Paths

SLICE_S = 600
_USABLE = 0.94  # of the capacity; SUMO's traffic breaks down before a road is quite full
_GAP_S = 3.5  # that each vehicle with the right of way takes from those who give way
_LEAST_SHARE = 0.12  # of its capacity is left to a road that gives way
_GIVING_WAY = {"m": 1.0, "s": 1.0, "=": 0.5, "w": 0.5}  # by the state of a connection, the share of others it waits for


@lru_cache(4)
def _junction_rules(network: RoadNetwork) -> tuple[Capacity, Floats]:
    """Give the capacities of a `network`, and for each road the share of the crossing traffic that it gives way to."""
    rules: dict[str, tuple[bool, float]] = {}

    def element(tag: str, given: dict[str, str]) -> None:
        if tag == "connection" and given.get("dir") != "t" and not given["from"].startswith(":"):
            rule = given.get("dir") != "s", _GIVING_WAY.get(given.get("state", "M"), 0.0)
            rules[given["from"]] = min(rules.get(given["from"], rule), rule)  # that of going straight on, if one can

    scan_xml(io.BytesIO(network.compressed), "The network", element)
    return Capacity.of(network), np.array([rules.get(edge, (False, 0.0))[1] for edge in network.tables.edge_ids])


def car_units(vclasses: Array) -> Floats:
    """Give how many cars each vehicle of some `vclasses` stands for."""
    units = np.ones(len(vclasses))
    for vclass, each in CAR_UNITS.items():
        units[vclasses == vclass] = each
    return units


def waits_of(network: RoadNetwork, paths: Paths, depart_s: Floats, usual_s: Floats, units: Floats) -> Floats:
    """Let vehicles through a network.

    Args:
        network: The roads.
        paths: The vehicles' routes.
        depart_s: Their departures, from 0.
        usual_s: For each road of each route, the seconds that it takes without this traffic.
        units: How many cars each vehicle stands for.

    Returns:
        For each road of each route, the seconds that queues add. Delay that the usual time holds is not added again.
    """
    capacity, gives_way = _junction_rules(network)
    junction = network.tables.to_junction
    free_s = np.minimum(network.free_flow_s[paths.nodes], usual_s)
    waits = np.empty(len(paths.nodes))
    headway_s = 3600 / (_USABLE * capacity.most)
    _queue(
        paths.nodes,
        paths.offsets,
        depart_s,
        free_s,
        usual_s,
        units,
        headway_s,
        gives_way,
        junction,
        1 / network.lanes.clip(1),
        waits,
    )
    return waits


@kernel
def _queue(
    roads: Ints, offsets: Ints, depart_s: Floats, free_s: Floats, usual_s: Floats, units: Floats, headway_s: Floats,
    gives_way: Floats, junction: Ints, lane_share: Floats, waits: Floats,
) -> None:  # fmt: skip
    """Serve vehicles in the order in which they reach the ends of their roads, and write their `waits`.

    A junction's crossing flow is a running mean of what has passed it, so that a road which gives way slows with it.
    """
    open_at = np.full(len(headway_s), -np.inf)
    flow = np.zeros(
        len(headway_s) + junction.max() + 1
    )  # vehicles a second: on each road, then with priority at each junction
    flow_at = np.zeros(len(flow))
    place = offsets[:-1].copy()
    due = [(depart_s[row] + free_s[offsets[row]], row) for row in range(len(depart_s))]
    heapq.heapify(due)
    while due:
        now_s, row = heapq.heappop(due)
        at = place[row]
        road = as_int64(roads[at])
        headway = headway_s[road] * units[row]
        crossing = len(headway_s) + junction[road]
        for each in (road, crossing):
            flow[each] *= np.exp((flow_at[each] - now_s) / SLICE_S * 2)
            flow_at[each] = now_s
        goes_on = at + 1 < offsets[row + 1]
        if goes_on and gives_way[road]:
            headway /= max(np.exp(-_GAP_S * gives_way[road] * max(flow[crossing] - flow[road], 0)), _LEAST_SHARE)
        if goes_on and gives_way[road] < 1:
            flow[road] += units[row] * lane_share[road] ** 0.5 * 2 / SLICE_S
            flow[crossing] += units[row] * lane_share[road] ** 0.5 * 2 / SLICE_S
        served_s = max(now_s, open_at[road])
        open_at[road] = served_s + headway
        waits[at] = max(served_s - now_s - (usual_s[at] - free_s[at]), 0)
        if goes_on:
            place[row] += 1
            heapq.heappush(due, (now_s - free_s[at] + usual_s[at] + waits[at] + free_s[at + 1], row))


def delays_by_slice(roads: int, paths: Paths, depart_s: Floats, enter_s: Floats, waits: Floats, slices: int) -> Floats:
    """Give the mean wait on each road for the trips that depart in each slice, as (slices, roads).

    Args:
        roads: The number of roads.
        paths: The routes.
        depart_s: Their departures, from 0.
        enter_s: For each road of each route, the seconds from the departure until it is entered.
        waits: Likewise, the wait on it.
        slices: How many there are.

    Returns:
        The waits. A road that no trip of a slice takes has the wait of those who enter it about then.
    """
    departed_s = np.repeat(depart_s, paths.sizes)

    def means(time_s: Floats) -> tuple[Floats, Bools]:
        cell = (time_s // SLICE_S).clip(0, slices - 1).astype(np.int64) * roads + paths.nodes
        vehicles = np.bincount(cell, minlength=slices * roads)
        return (np.bincount(cell, waits, slices * roads) / vehicles.clip(1)).astype(np.float32), vehicles > 0

    own, is_taken = means(departed_s)
    others, _ = means(departed_s + enter_s - np.median(enter_s))
    return np.where(is_taken, own, others).reshape(slices, roads)

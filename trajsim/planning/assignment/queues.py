"""The capacity model over time: each road lets vehicles out no faster than it can, and the others queue at its end."""

import heapq
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, as_int64, inline_kernel, kernel
from trajsim.network import CAR_UNITS, SPACING_M, Capacity, RightsOfWay, RoadNetwork
from trajsim.routing import Paths

SLICE_S = 600
_USABLE = 0.94  # of the capacity; SUMO's traffic breaks down before a road is quite full
_GAP_S = 6.5  # the gap that a driver who gives way waits for; it is fitted to what SUMO lets across a main road
_LEAST_SHARE = 0.06  # of its capacity is left to a turn that gives way
_MEMORY_S = 300.0  # of a turn's running flow
_WARM_UP_S = 30.0  # so that the first few vehicles do not stand for a heavy flow
_FEWEST_BLOCKING = 5  # cars; fewer beyond a road's length come and go


class _Roads(NamedTuple):
    """What the roads let through."""

    lane_headway_s: Floats  # between cars that leave one lane
    lanes: Floats
    rights: RightsOfWay


@lru_cache(4)
def _roads_of(network: RoadNetwork) -> _Roads:
    lanes = network.lanes.clip(1).astype(float)
    return _Roads(3600 * lanes / (_USABLE * Capacity.of(network).most), lanes, RightsOfWay.of(network))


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
    roads = _roads_of(network)
    free_s = np.minimum(network.free_flow_s[paths.nodes], usual_s)
    waits = np.empty(len(paths.nodes))
    _queue(roads, paths, roads.rights.turns.arcs_along(*paths), depart_s, free_s, usual_s, units, waits)
    return waits


@kernel
def _queue(
    roads: _Roads, paths: Paths, turn_into: Ints, depart_s: Floats, free_s: Floats, usual_s: Floats, units: Floats,
    waits: Floats,
) -> None:  # fmt: skip
    """Serve vehicles in the order in which they reach the ends of their roads, and write their `waits`.

    A vehicle queues for its road's lanes, and for those from which its turn is made. One that gives way holds its
    lane until it finds a gap in the turns that have the right of way.
    """
    first, majors = roads.rights.gives_way_to
    road_open_s = np.full(len(roads.lanes), -np.inf)
    turn_open_s = np.full(len(roads.rights.lanes), -np.inf)
    flow = np.zeros(len(turn_open_s))  # cars a second, as a running mean
    flow_at_s = np.zeros(len(flow))
    place = paths.offsets[:-1].copy()
    due = [(depart_s[row] + free_s[place[row]], row) for row in range(len(depart_s))]
    heapq.heapify(due)
    start_s = due[0][0] if due else 0.0
    while due:
        now_s, row = heapq.heappop(due)
        at = place[row]
        road = as_int64(paths.nodes[at])
        goes_on = at + 1 < paths.offsets[row + 1]
        turn = as_int64(turn_into[at + 1]) if goes_on else -1
        headway_s = free_headway_s = roads.lane_headway_s[road]
        served_s = turn_served_s = max(now_s, road_open_s[road])
        if turn >= 0:
            crossing = 0.0
            for major in majors[first[turn] : first[turn + 1]]:
                crossing += flow[major] * np.exp((flow_at_s[major] - now_s) / _MEMORY_S)
            remembered = -np.expm1(-(now_s - start_s + _WARM_UP_S) / _MEMORY_S)  # the means began at 0
            headway_s = _headway_across(crossing / remembered, free_headway_s)
            flow[turn] = flow[turn] * np.exp((flow_at_s[turn] - now_s) / _MEMORY_S) + units[row] / _MEMORY_S
            flow_at_s[turn] = now_s
            turn_served_s = max(served_s, turn_open_s[turn])
            turn_open_s[turn] = turn_served_s + units[row] * headway_s / roads.rights.lanes[turn]
        road_open_s[road] = served_s + units[row] * headway_s / roads.lanes[road]
        waits[at] = max(turn_served_s + headway_s - free_headway_s - now_s - (usual_s[at] - free_s[at]), 0)
        if goes_on:
            place[row] += 1
            heapq.heappush(due, (now_s - free_s[at] + usual_s[at] + waits[at] + free_s[at + 1], row))


@inline_kernel
def _headway_across(crossing: float, free_headway_s: float) -> float:
    """Give the mean seconds between cars that give way to `crossing` cars a second, by Harders' formula."""
    if crossing == 0:
        return free_headway_s
    headway_s: float = np.exp(crossing * _GAP_S) * -np.expm1(-crossing * free_headway_s) / crossing
    return min(max(headway_s, free_headway_s), free_headway_s / _LEAST_SHARE)


def delays_by_slice(roads: int, paths: Paths, depart_s: Floats, enter_s: Floats, waits: Floats, slices: int) -> Floats:
    """Give the mean wait on each road for the trips that depart in each slice, as (slices, roads).

    Args:
        roads: The number of roads.
        paths: The routes.
        depart_s: Their departures, from 0.
        enter_s: For each road of each route, the seconds from the departure until it is entered.
        waits: For each road of each route, the wait on it.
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


def overflowing_roads(network: RoadNetwork, paths: Paths, slice_of: Ints, delays: Floats) -> Ints:
    """Find the roads whose queue is longer than they are. The model's queues do not block the junction behind.

    Args:
        network: The roads.
        paths: The routes.
        slice_of: The slice of each.
        delays: The mean waits, as (slices, roads).

    Returns:
        The roads, with the worst first. Those who wait on their first road are taken to wait beside it.
    """
    cell = np.repeat(slice_of, paths.sizes) * len(network) + paths.nodes
    vehicles = np.bincount(np.delete(cell, paths.offsets[:-1]), minlength=delays.size).reshape(delays.shape)
    queued = (vehicles * delays).max(axis=0) / SLICE_S  # by Little's law
    beyond = queued - network.lanes.clip(1) * network.length_m / SPACING_M
    return np.argsort(-beyond, kind="stable")[: np.count_nonzero(beyond >= _FEWEST_BLOCKING)]

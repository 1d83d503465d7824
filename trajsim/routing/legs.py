"""Split round trips into legs, each of which heads for its own end.

A route choice sends a trip towards its destination. A route that turns back must be learned as several trips, or most
of its kilometres would be lost.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, ranges, row_of, row_sums
from trajsim.network import RoadNetwork
from trajsim.routing.paths import Paths

# A route turns back if it costs so many times the fastest one, and a little more. Ordinary drivers stay below the
# first. The parts of a route that has turned back are a tour's, and are held to the second. A model that would lose
# kilometres tries the others.
DETOURS = (3.0, 2.0, 1.4, 1.2, 1.05)
# Each of these three is allowed once for each time that the fastest route's cost is allowed on top.
_DETOUR_S = 60.0
_LOOP_SHARE = 0.2  # of a route's length; smaller loops, as in a search for parking, stay
_WINDING_M = 300.0
_LOOP_M = 300.0
_WINDING = 0.75  # of the detour; a route that is straighter than this is not compared with the fastest

LeastCosts = Callable[[Ints, Ints], Floats]


class Legs(NamedTuple):
    """Legs in the order of their routes. Two legs of one route share the road on which it turns back."""

    route: Ints  # per leg, the row of the route that it is part of
    start_s: Floats  # per leg, after the departure of that route
    paths: Paths
    exit_s: Floats


def split_into_legs(
    network: RoadNetwork, least_costs: LeastCosts, paths: Paths, exit_s: Floats, detour: float = DETOURS[0]
) -> Legs:
    """Split each route that turns back where it is farthest out of its way, and do the same to the parts.

    Args:
        network: The roads.
        least_costs: It gives the cost of the fastest path for pairs of roads.
        paths: The routes.
        exit_s: For each of their roads, the seconds after departure at which it is left.
        detour: How many times the cost of the fastest route a leg may have.

    Returns:
        The legs. A route that does not turn back is one leg.
    """
    first = paths.offsets[:-1]
    last = paths.offsets[1:] - 1
    done: list[Ints] = []
    while True:
        place, offsets = ranges(first, last - first + 1)
        parts = Paths(paths.nodes[place], offsets)
        turns_back = _turns_back(network, least_costs, parts, min(detour, DETOURS[1]) if done else detour)
        done.append(np.stack([first, last])[:, ~turns_back])
        if not turns_back.any():
            break
        turn = first[turns_back] + _farthest(network, parts.take(np.flatnonzero(turns_back)))
        first = np.concatenate([first[turns_back], turn])
        last = np.concatenate([turn, last[turns_back]])
    if len(done) == 1:
        return Legs(np.arange(paths.rows), np.zeros(paths.rows), paths, exit_s)
    first, last = np.sort(np.concatenate(done, axis=1), axis=1)
    route = np.searchsorted(paths.offsets, first, side="right") - 1
    start_s = np.where(first == paths.offsets[route], 0, (exit_s[first - 1] + exit_s[first]) / 2)
    end_s = np.where(last == paths.offsets[route + 1] - 1, exit_s[last], (exit_s[last - 1] + exit_s[last]) / 2)
    place, offsets = ranges(first, last - first + 1)
    leg_exit_s = exit_s[place]
    leg_exit_s[offsets[1:] - 1] = end_s
    leg_exit_s -= np.repeat(start_s, np.diff(offsets))
    return Legs(route, start_s, Paths(paths.nodes[place], offsets), leg_exit_s)


def _turns_back(network: RoadNetwork, least_costs: LeastCosts, paths: Paths, detour: float) -> Bools:
    """For each route, tell whether much of it is loops, or whether it costs far more than the fastest one."""
    xy = network.centre_xy
    length_m = _lengths_m(network, paths)
    loops_m = length_m - _lengths_m(network, paths.without_loops())
    turns_back = loops_m > np.maximum(_LOOP_M, _LOOP_SHARE * (detour - 1) * length_m)
    straight_m = norms(xy[paths.origins] - xy[paths.destinations])
    rows = np.flatnonzero(~turns_back & (length_m > _WINDING * detour * straight_m + _WINDING_M * (detour - 1)))
    winding = paths.take(rows)
    turns = network.graph.arcs_along(*winding)
    cost_s = row_sums(np.append(network.fastest_costs, [0, 0])[turns], winding.offsets)  # no turn leads to the first
    turns_back[rows] = cost_s > detour * least_costs(winding.origins, winding.destinations) + _DETOUR_S * (detour - 1)
    return np.asarray(turns_back & (paths.sizes > 2))


def _lengths_m(network: RoadNetwork, paths: Paths) -> Floats:
    return row_sums(network.shape_length_m[paths.nodes], paths.offsets)


def _farthest(network: RoadNetwork, paths: Paths) -> Ints:
    """For each route, give the place of the inner road that is farthest from its two ends together."""
    xy = network.centre_xy
    row = row_of(paths.offsets)
    out_m = sum(norms(xy[paths.nodes] - xy[end][row]) for end in (paths.origins, paths.destinations))
    out_m = np.round(out_m, 3)
    out_m[paths.offsets[:-1]] = -1
    out_m[paths.offsets[1:] - 1] = -1
    return np.asarray(np.lexsort((-out_m, row))[paths.offsets[:-1]] - paths.offsets[:-1])

"""The choice that a driver faces at the end of a road, described alike for training and generation."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, has_next, in_parallel, inline_kernel, offsets_of, ranges, row_sums
from trajsim.routing import CustomisedHierarchy, Paths, Search, cost_to_go, fast_min, list_turns, set_destination

_REGRET_UNIT_S = 30.0
_MOST_REGRET_S = 600.0


class Feature(IntEnum):
    """The columns of what h knows about an option. Stored weights depend on their order."""

    REGRET = 0  # how much dearer the option makes the trip, in units of _REGRET_UNIT_S
    REGRET_FINE = 1  # the same, squashed so that it tells a few seconds apart
    REGRET_COARSE = 2  # the same, for tens of seconds
    REGRET_RELATIVE = 3  # the same, against a tenth of the cost to go
    COST_TO_GO = 4  # the least cost to the destination after the option, squashed
    DISTANCE_TO_GO = 5  # the straight-line distance to the destination after the option, squashed
    NEARNESS = 6  # the same, so that it tells the last few hundred metres apart
    HEADING_COS = 7  # of the angle between the option and the bearing to the destination
    HEADING_SIN = 8  # of the same angle
    BEARING_EAST = 9  # of the unit vector towards the destination
    BEARING_NORTH = 10  # of the same vector
    REGRET_SO_FAR = 11  # summed over the turns since the origin, squashed


# Those that come from the learned costs. The ablation `cost_to_go=False` hides them from h.
COST_TO_GO_FEATURES = [feature for feature in Feature if feature.name.startswith(("REGRET", "COST"))]


class RoutingContext(NamedTuple):
    """The graph with its costs, ready for least-cost queries, and the point at which each node ends."""

    cch: CustomisedHierarchy
    end_xy: Floats


class Choices(NamedTuple):
    """Every real choice along some paths. Steps with one way on are left out: they teach nothing."""

    at: Ints  # per option, the flat position in the paths of the node that it would leave
    arc: Ints  # per option
    features: Floats  # per option
    taken: Ints  # per choice, the option that the path took
    choice: Ints  # per option, the choice that it belongs to


@inline_kernel
def describe_option(
    context: RoutingContext,
    search: Search,
    node: int,
    arc: int,
    destination: int,
    regret: float,
    regret_so_far: float,
    features: Floats,
) -> None:
    """Write what h knows about one option, besides the roads' own representations.

    Args:
        context: The graph and its costs.
        search: A search that is set to `destination`.
        node: Where the driver is.
        arc: The option, which leaves `node`.
        destination: The trip's last node.
        regret: The option's regret, in seconds.
        regret_so_far: The sum of the regrets of the trip's earlier turns.
        features: It receives one value for each `Feature`.
    """
    xy = context.end_xy
    after = as_int64(context.cch.graph.head[arc])
    to_go = cost_to_go(context.cch, search, after)
    east = xy[destination, 0] - xy[node, 0]
    north = xy[destination, 1] - xy[node, 1]
    step_east = xy[after, 0] - xy[node, 0]
    step_north = xy[after, 1] - xy[node, 1]
    distance = np.sqrt(east * east + north * north) + 1
    step = np.sqrt(step_east * step_east + step_north * step_north) + 1
    distance_after = np.sqrt((east - step_east) ** 2 + (north - step_north) ** 2)
    regret = fast_min(regret, _MOST_REGRET_S)
    features[Feature.REGRET.value] = regret / _REGRET_UNIT_S
    features[Feature.REGRET_FINE.value] = regret / (regret + 3)
    features[Feature.REGRET_COARSE.value] = regret / (regret + 20)
    features[Feature.REGRET_RELATIVE.value] = regret / (regret + to_go / 10 + 3)
    features[Feature.COST_TO_GO.value] = 2 * to_go / (to_go + 200) - 1
    features[Feature.DISTANCE_TO_GO.value] = 2 * distance_after / (distance_after + 2000) - 1
    features[Feature.NEARNESS.value] = 200 / (distance_after + 200)
    features[Feature.HEADING_COS.value] = (east * step_east + north * step_north) / (distance * step)
    features[Feature.HEADING_SIN.value] = (north * step_east - east * step_north) / (distance * step)
    features[Feature.BEARING_EAST.value] = east / distance
    features[Feature.BEARING_NORTH.value] = north / distance
    features[Feature.REGRET_SO_FAR.value] = regret_so_far / (regret_so_far + 30)


def choices_along(context: RoutingContext, paths: Paths) -> Choices:
    """List the choices made in `context` along the loop-free `paths`, each bound for its own last node."""
    graph = context.cch.graph
    # Each path gets room for every arc that leaves its nodes; what stays unused is cut out afterwards.
    bounds = offsets_of(row_sums(np.diff(graph.first)[paths.nodes] * has_next(paths.offsets), paths.offsets))
    at = np.empty(bounds[-1], np.int64)
    arc = np.empty(bounds[-1], np.int64)
    features = np.empty((bounds[-1], len(Feature)), np.float32)
    destinations = paths.destinations.astype(np.int64)

    def work(start: int, stop: int) -> tuple[int, int]:
        search = Search.on(context.cch)
        visited = np.full(graph.nodes, -1)
        regrets = np.empty(max_out_degree(context), np.float32)
        part = slice(bounds[start], bounds[stop])
        used = _write_choices(
            context, search, visited, regrets, paths, destinations, start, stop, at[part], arc[part], features[part]
        )
        return bounds[start], used

    starts, sizes = np.array(in_parallel(work, paths.rows, least=24)).T
    written, _ = ranges(starts, sizes)
    at = at[written]
    arc = arc[written]
    choice = np.cumsum(np.diff(at, prepend=-1) != 0) - 1
    taken = np.flatnonzero(graph.head[arc] == paths.nodes[at + 1])
    return Choices(at, arc, features[written], taken, choice)


def max_out_degree(context: RoutingContext) -> int:
    """Give the most arcs that leave any node of `context`."""
    return int(np.diff(context.cch.graph.first).max())


@inline_kernel
def _write_choices(
    context: RoutingContext,
    search: Search,
    visited: Ints,
    regrets: Floats,
    paths: Paths,
    destinations: Ints,
    start: int,
    stop: int,
    at: Ints,
    arcs: Ints,
    features: Floats,
) -> int:
    """Follow the paths from `start` to `stop`, write the options at each choice, and give their number."""
    used = 0
    for row in range(start, stop):
        destination = destinations[row]
        regret_so_far = 0.0
        set_destination(context.cch, search, destinations[row:stop])
        for place in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            node = as_int64(paths.nodes[place])
            regret_taken = 0.0
            visited[node] = row
            count = list_turns(context.cch, search, visited, row, node, arcs[used:], regrets)
            for option in range(count):
                arc = arcs[used + option]
                regret = regrets[option]
                describe_option(context, search, node, arc, destination, regret, regret_so_far, features[used + option])
                at[used + option] = place
                if context.cch.graph.head[arc] == paths.nodes[place + 1]:
                    regret_taken = regret
            regret_so_far += regret_taken
            if count > 1:  # a lone option is no choice, and is overwritten
                used += count
    return used

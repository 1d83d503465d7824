"""The choice that a driver faces at the end of a road, described alike for training and generation."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, has_next, in_parallel, inline_kernel, offsets_of, ranges, row_sums
from trajsim.routing import CustomisedHierarchy, Paths, Search, cost_to_go, fast_min, list_options, set_destination

FEATURES = 12
REGRET = 0  # the column that holds regret, in units of REGRET_UNIT_S
REGRET_UNIT_S = 30.0
COST_TO_GO_FEATURES = (0, 1, 2, 3, 4, 11)
MOST_REGRET_S = 600.0


class RoutingContext(NamedTuple):
    """The priced graph, and where its nodes end."""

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
    """Write what h knows about one option, besides the roads' own representations."""
    xy = context.end_xy
    after = as_int64(context.cch.graph.head[arc])
    to_go = cost_to_go(context.cch, search, after)
    east = xy[destination, 0] - xy[node, 0]
    north = xy[destination, 1] - xy[node, 1]
    step_east = xy[after, 0] - xy[node, 0]
    step_north = xy[after, 1] - xy[node, 1]
    before = np.sqrt(east * east + north * north) + 1
    step = np.sqrt(step_east * step_east + step_north * step_north) + 1
    left = np.sqrt((east - step_east) ** 2 + (north - step_north) ** 2)
    regret = fast_min(regret, MOST_REGRET_S)
    features[REGRET] = regret / REGRET_UNIT_S
    features[1] = regret / (regret + 3)
    features[2] = regret / (regret + 20)
    features[3] = regret / (regret + to_go / 10 + 3)
    features[4] = 2 * to_go / (to_go + 200) - 1
    features[5] = 2 * left / (left + 2000) - 1
    features[6] = 200 / (left + 200)
    features[7] = (east * step_east + north * step_north) / (before * step)  # bearing to the destination
    features[8] = (north * step_east - east * step_north) / (before * step)
    features[9] = east / before
    features[10] = north / before
    features[11] = regret_so_far / (regret_so_far + 30)


def choices_along(context: RoutingContext, paths: Paths) -> Choices:
    """The choices made along loop-free paths, each bound for its own last node."""
    graph = context.cch.graph
    room = offsets_of(row_sums(np.diff(graph.first)[paths.nodes] * has_next(paths.offsets), paths.offsets))
    at = np.empty(room[-1], np.int64)
    arc = np.empty(room[-1], np.int64)
    features = np.empty((room[-1], FEATURES), np.float32)

    def work(start: int, stop: int) -> tuple[int, int]:
        visited = np.full(graph.nodes, -1)
        regrets = np.empty(widest(context), np.float32)
        search = Search.on(context.cch)
        part = slice(room[start], room[stop])
        outputs = at[part], arc[part], features[part]
        return room[start], _write_choices(context, search, visited, regrets, paths, start, stop, *outputs)

    written, _ = ranges(*np.array(in_parallel(work, len(room) - 1, least=24)).T)
    at = at[written]
    arc = arc[written]
    choice = np.cumsum(np.diff(at, prepend=-1) != 0) - 1
    return Choices(at, arc, features[written], np.flatnonzero(graph.head[arc] == paths.nodes[at + 1]), choice)


def widest(context: RoutingContext) -> int:
    """The most arcs that leave any node."""
    return int(np.diff(context.cch.graph.first).max())


@inline_kernel
def _write_choices(
    context: RoutingContext,
    search: Search,
    visited: Ints,
    regrets: Floats,
    paths: Paths,
    start: int,
    stop: int,
    at: Ints,
    arcs: Ints,
    features: Floats,
) -> int:
    used = 0
    for row in range(start, stop):
        destination = as_int64(paths.nodes[paths.offsets[row + 1] - 1])
        so_far = 0.0
        set_destination(context.cch, search, destination)
        for place in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            node = as_int64(paths.nodes[place])
            paid = 0.0
            visited[node] = row
            count = list_options(context.cch, search, visited, row, node, arcs[used:], regrets)
            for option in range(count):
                arc = arcs[used + option]
                regret = regrets[option]
                describe_option(context, search, node, arc, destination, regret, so_far, features[used + option])
                at[used + option] = place
                if context.cch.graph.head[arc] == paths.nodes[place + 1]:
                    paid = regret
            so_far += paid
            if count > 1:
                used += count
    return used

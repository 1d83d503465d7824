"""The choice that a driver faces at the end of a road, described alike for training and generation."""

from typing import NamedTuple

import numpy as np

from trajsim.arrays import Floats, Ints
from trajsim.compiled import hot, in_parallel, wide
from trajsim.network.hierarchy import Priced, lesser
from trajsim.network.paths import Paths
from trajsim.network.routing import Search, aim, cost_to_go
from trajsim.ragged import has_next, offsets_of, ranges, row_sums

FEATURES = 12
REGRET = 0  # the column that holds regret, in units of REGRET_UNIT_S
REGRET_UNIT_S = 30.0
COST_TO_GO_FEATURES = (0, 1, 2, 3, 4, 11)
MOST_REGRET_S = 600.0


class Terrain(NamedTuple):
    """The priced graph, and where its nodes end."""

    priced: Priced
    end_xy: Floats


class Choices(NamedTuple):
    """Every real choice along some paths. Steps with one way on are left out: they teach nothing."""

    at: Ints  # per option, the flat position in the paths of the node that it would leave
    arc: Ints  # per option
    features: Floats  # per option
    taken: Ints  # per choice, the option that the path took
    choice: Ints  # per option, the choice that it belongs to


@hot
def list_options(
    terrain: Terrain, search: Search, visited: Ints, mark: int, node: int, arcs: Ints, regrets: Floats
) -> int:
    """Write the arcs on from `node` that can still arrive without a loop, and give their number.

    An arc's regret is how much dearer the trip becomes by taking it: its cost, plus the cost to go after
    it, less the cost to go now. Nodes passed so far have `visited[node] == mark`.
    """
    priced, count = terrain.priced, 0
    now = cost_to_go(priced, search, node)
    for arc in range(priced.graph.first[node], priced.graph.first[node + 1]):
        after = wide(priced.graph.head[arc])
        if visited[after] != mark:
            total = priced.cost[arc] + cost_to_go(priced, search, after)
            if total < np.inf:
                arcs[count], regrets[count] = arc, max(total - now, 0.0)
                count += 1
    return count


@hot
def describe_option(
    terrain: Terrain,
    search: Search,
    node: int,
    arc: int,
    destination: int,
    regret: float,
    regret_so_far: float,
    features: Floats,
) -> None:
    """Write what h knows about one option, besides the roads' own representations."""
    xy, after = terrain.end_xy, wide(terrain.priced.graph.head[arc])
    to_go = cost_to_go(terrain.priced, search, after)
    east, north = xy[destination, 0] - xy[node, 0], xy[destination, 1] - xy[node, 1]
    step_east, step_north = xy[after, 0] - xy[node, 0], xy[after, 1] - xy[node, 1]
    before = np.sqrt(east * east + north * north) + 1
    step = np.sqrt(step_east * step_east + step_north * step_north) + 1
    left = np.sqrt((east - step_east) ** 2 + (north - step_north) ** 2)
    regret = lesser(regret, MOST_REGRET_S)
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


def choices_along(terrain: Terrain, paths: Paths) -> Choices:
    """The choices made along loop-free paths, each bound for its own last node."""
    graph = terrain.priced.graph
    room = offsets_of(row_sums(np.diff(graph.first)[paths.nodes] * has_next(paths.offsets), paths.offsets))
    at, arc = np.empty(room[-1], np.int64), np.empty(room[-1], np.int64)
    features = np.empty((room[-1], FEATURES), np.float32)

    def work(start: int, stop: int) -> tuple[int, int]:
        visited, regrets = np.full(graph.nodes, -1), np.empty(widest(terrain), np.float32)
        search, part = Search.on(terrain.priced), slice(room[start], room[stop])
        outputs = at[part], arc[part], features[part]
        return room[start], _write_choices(terrain, search, visited, regrets, paths, start, stop, *outputs)

    written, _ = ranges(*np.array(in_parallel(work, len(room) - 1, least=24)).T)
    at, arc = at[written], arc[written]
    choice = np.cumsum(np.diff(at, prepend=-1) != 0) - 1
    return Choices(at, arc, features[written], np.flatnonzero(graph.head[arc] == paths.nodes[at + 1]), choice)


def widest(terrain: Terrain) -> int:
    """The most arcs that leave any node."""
    return int(np.diff(terrain.priced.graph.first).max())


@hot
def _write_choices(
    terrain: Terrain,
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
        destination, so_far = wide(paths.nodes[paths.offsets[row + 1] - 1]), 0.0
        aim(terrain.priced, search, destination)
        for place in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            node, paid = wide(paths.nodes[place]), 0.0
            visited[node] = row
            count = list_options(terrain, search, visited, row, node, arcs[used:], regrets)
            for option in range(count):
                arc, regret = arcs[used + option], regrets[option]
                describe_option(terrain, search, node, arc, destination, regret, so_far, features[used + option])
                at[used + option] = place
                if terrain.priced.graph.head[arc] == paths.nodes[place + 1]:
                    paid = regret
            so_far += paid
            if count > 1:
                used += count
    return used

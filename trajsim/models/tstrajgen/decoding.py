"""Turn the policy into whole routes: by sampling, or by A* search for the likeliest."""

from typing import NamedTuple

import numpy as np

from trajsim.arrays import Floats, Ints
from trajsim.compiled import hot, keyed_uniform, wide
from trajsim.models.tstrajgen.choices import Terrain, list_options
from trajsim.models.tstrajgen.policy import Memory, Policy, enter, weigh_options
from trajsim.network.paths import Paths
from trajsim.network.routing import PathWriter, Search, aim, collect_paths, cost_to_go

ATTEMPTS = 8


class _Tasks(NamedTuple):
    beginnings: Paths
    destination: Ints
    period: Ints
    key: Ints


class _Frontier(NamedTuple):
    """A binary heap of the options that the search has seen and not yet followed."""

    order: Ints
    cost: Floats  # per option: minus the log probability of the path through it
    parent: Ints
    node: Ints
    regret: Floats
    closed: Ints  # per node, 1 + the row whose search has followed it


class Router(NamedTuple):
    """A policy on a terrain. Its routes never pass a node twice, and are empty if there is no way."""

    policy: Policy
    terrain: Terrain

    def sample(self, origins: Ints, destinations: Ints, period: Ints, key: Ints) -> Paths:
        """Draw a route for each pair; `key` alone decides its random numbers."""
        paths = self.continue_(_single(origins), destinations, period, key)
        stuck = np.flatnonzero(paths.sizes == 0)
        if not len(stuck):
            return paths
        return paths.with_rows(stuck, self.best(origins[stuck], destinations[stuck], period[stuck]))

    def continue_(self, beginnings: Paths, destinations: Ints, period: Ints, key: Ints) -> Paths:
        """Draw the rest of each route; empty where every attempt walled itself in."""
        tasks = _Tasks(beginnings, *(column.astype(np.int64) for column in (destinations, period, key)))

        def new_writer() -> PathWriter:
            scratch = Search.on(self.terrain.priced), Memory.for_(*self)
            return lambda *piece: _write_samples(self.policy, self.terrain, *scratch, tasks, *piece)

        return collect_paths(new_writer, len(key), self.terrain.priced.graph.nodes)

    def best(self, origins: Ints, destinations: Ints, period: Ints) -> Paths:
        """The likeliest route for each pair."""
        tasks = _Tasks(_single(origins), *(column.astype(np.int64) for column in (destinations, period, period)))
        graph = self.terrain.priced.graph

        def new_writer() -> PathWriter:
            order, parent, node = np.empty((3, len(graph.head) + 1), np.int64)
            cost, regret = np.empty((2, len(order)))
            frontier = _Frontier(order, cost, parent, node, regret, np.zeros(graph.nodes, np.int64))
            scratch = Search.on(self.terrain.priced), Memory.for_(*self), frontier
            return lambda *piece: _write_best(self.policy, self.terrain, *scratch, tasks, *piece)

        return collect_paths(new_writer, len(origins), graph.nodes)


def _single(nodes: Ints) -> Paths:
    return Paths(nodes.astype(np.int32), np.arange(len(nodes) + 1))


@hot
def _write_samples(
    policy: Policy,
    terrain: Terrain,
    search: Search,
    memory: Memory,
    tasks: _Tasks,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    used, beginnings = 0, tasks.beginnings
    for row in range(start, stop):
        if used + len(memory.node) > len(nodes):
            return row
        beginning = beginnings.nodes[beginnings.offsets[row] : beginnings.offsets[row + 1]]
        aim(terrain.priced, search, tasks.destination[row])
        for attempt in range(ATTEMPTS):
            sizes[row] = _walk(policy, terrain, search, memory, tasks, row, beginning, attempt)
            if sizes[row]:
                break
        for label in range(sizes[row]):
            nodes[used + label] = memory.node[label]
        used += sizes[row]
    return stop


@hot
def _walk(
    policy: Policy,
    terrain: Terrain,
    search: Search,
    memory: Memory,
    tasks: _Tasks,
    row: int,
    beginning: Ints,
    attempt: int,
) -> int:
    """Follow `beginning` and then draw each step. Gives the number of labels, or 0 in a dead end."""
    destination, period, head = tasks.destination[row], tasks.period[row], terrain.priced.graph.head
    memory.mark[0] += 1
    label, node, regret = wide(0), wide(beginning[0]), 0.0
    while True:
        enter(policy, memory, label, label - 1, node, regret, period)
        if node == destination:
            return label + 1
        memory.visited[node] = memory.mark[0]
        count = list_options(terrain, search, memory.visited, memory.mark[0], node, memory.arcs, memory.regrets)
        if count == 0:
            return 0
        option = 0
        if label + 1 < len(beginning):
            while option < count - 1 and head[memory.arcs[option]] != beginning[label + 1]:
                option += 1
        elif count > 1:
            weigh_options(policy, terrain, search, memory, label, count, destination, period)
            chance = keyed_uniform(tasks.key[row], label * ATTEMPTS + attempt) - np.exp(memory.log_odds[0])
            while option < count - 1 and chance >= 0:
                option += 1
                chance -= np.exp(memory.log_odds[option])
        label, node, regret = (label + 1, wide(head[memory.arcs[option]]), np.float64(memory.regrets[option]))


@hot
def _write_best(
    policy: Policy,
    terrain: Terrain,
    search: Search,
    memory: Memory,
    frontier: _Frontier,
    tasks: _Tasks,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    used = 0
    for row in range(start, stop):
        if used + len(memory.node) > len(nodes):
            return row
        label, size = _search(policy, terrain, search, memory, frontier, tasks, row), 0
        while label >= 0:
            nodes[used + size] = memory.node[label]
            label, size = memory.parent[label], size + 1
        for step in range(size // 2):
            low, high = used + step, used + size - 1 - step
            nodes[low], nodes[high] = nodes[high], nodes[low]
        sizes[row] = size
        used += size
    return stop


@hot
def _search(
    policy: Policy, terrain: Terrain, search: Search, memory: Memory, frontier: _Frontier, tasks: _Tasks, row: int
) -> int:
    """Always extend the likeliest partial path, each node once. Gives the label that arrives, or -1.

    Every node that can reach the destination is followed in the end, so the search never gives up.
    """
    destination, period = tasks.destination[row], tasks.period[row]
    origin = wide(tasks.beginnings.nodes[row])
    aim(terrain.priced, search, destination)
    if cost_to_go(terrain.priced, search, origin) == np.inf:
        return -1
    frontier.order[0], frontier.cost[0], frontier.regret[0] = 0, 0, 0
    frontier.parent[0], frontier.node[0] = -1, origin
    waiting, seen, label = wide(1), wide(1), wide(-1)
    while waiting:
        entry = _pop(frontier, waiting)
        node, waiting = frontier.node[entry], waiting - 1
        if frontier.closed[node] == row + 1:
            continue
        frontier.closed[node], label = row + 1, label + 1
        enter(policy, memory, label, frontier.parent[entry], node, frontier.regret[entry], period)
        if node == destination:
            return label
        memory.mark[0] += 1
        earlier = label
        while earlier >= 0:
            memory.visited[memory.node[earlier]], earlier = memory.mark[0], memory.parent[earlier]
        count = list_options(terrain, search, memory.visited, memory.mark[0], node, memory.arcs, memory.regrets)
        weigh_options(policy, terrain, search, memory, label, count, destination, period)
        for option in range(count):
            frontier.cost[seen] = frontier.cost[entry] - memory.log_odds[option]
            frontier.parent[seen], frontier.regret[seen] = label, memory.regrets[option]
            frontier.node[seen] = terrain.priced.graph.head[memory.arcs[option]]
            _push(frontier, waiting, seen)
            waiting, seen = waiting + 1, seen + 1
    return -1


@hot
def _push(frontier: _Frontier, size: int, entry: int) -> None:
    order, place = frontier.order, size
    while place and frontier.cost[order[(place - 1) // 2]] > frontier.cost[entry]:
        order[place], place = order[(place - 1) // 2], (place - 1) // 2
    order[place] = entry


@hot
def _pop(frontier: _Frontier, size: int) -> int:
    order, cost = frontier.order, frontier.cost
    first, last, place = order[0], order[size - 1], 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        if child + 1 < size - 1 and cost[order[child + 1]] < cost[order[child]]:
            child += 1
        if cost[order[child]] >= cost[last]:
            break
        order[place], place = order[child], child
    order[place] = last
    return first  # type: ignore[no-any-return]

"""Turn the policy into whole routes: by sampling, or by A* search for the likeliest."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, inline_kernel, keyed_uniform
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.models.ts_trajgen.policy import Memory, Policy, enter, weigh_options
from trajsim.routing import Paths, PathWriter, Search, collect_paths, cost_to_go, list_options, set_destination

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


class Decoder(NamedTuple):
    """A policy on a terrain. Its routes never pass a node twice, and are empty if there is no way."""

    policy: Policy
    context: RoutingContext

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
            scratch = Search.on(self.context.cch), Memory.for_(*self)
            return lambda *piece: _write_samples(self.policy, self.context, *scratch, tasks, *piece)

        return collect_paths(new_writer, len(key), self.context.cch.graph.nodes)

    def best(self, origins: Ints, destinations: Ints, period: Ints) -> Paths:
        """The likeliest route for each pair."""
        tasks = _Tasks(_single(origins), *(column.astype(np.int64) for column in (destinations, period, period)))
        graph = self.context.cch.graph

        def new_writer() -> PathWriter:
            order, parent, node = np.empty((3, len(graph.head) + 1), np.int64)
            cost, regret = np.empty((2, len(order)))
            frontier = _Frontier(order, cost, parent, node, regret, np.zeros(graph.nodes, np.int64))
            scratch = Search.on(self.context.cch), Memory.for_(*self), frontier
            return lambda *piece: _write_best(self.policy, self.context, *scratch, tasks, *piece)

        return collect_paths(new_writer, len(origins), graph.nodes)


def _single(nodes: Ints) -> Paths:
    return Paths(nodes.astype(np.int32), np.arange(len(nodes) + 1))


@inline_kernel
def _write_samples(
    policy: Policy,
    context: RoutingContext,
    search: Search,
    memory: Memory,
    tasks: _Tasks,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    used = 0
    beginnings = tasks.beginnings
    for row in range(start, stop):
        if used + len(memory.node) > len(nodes):
            return row
        beginning = beginnings.nodes[beginnings.offsets[row] : beginnings.offsets[row + 1]]
        set_destination(context.cch, search, tasks.destination[row])
        for attempt in range(ATTEMPTS):
            sizes[row] = _walk(policy, context, search, memory, tasks, row, beginning, attempt)
            if sizes[row]:
                break
        for label in range(sizes[row]):
            nodes[used + label] = memory.node[label]
        used += sizes[row]
    return stop


@inline_kernel
def _walk(
    policy: Policy,
    context: RoutingContext,
    search: Search,
    memory: Memory,
    tasks: _Tasks,
    row: int,
    beginning: Ints,
    attempt: int,
) -> int:
    """Follow `beginning` and then draw each step. Gives the number of labels, or 0 in a dead end."""
    destination = tasks.destination[row]
    period = tasks.period[row]
    head = context.cch.graph.head
    memory.mark[0] += 1
    label = as_int64(0)
    node = as_int64(beginning[0])
    regret = 0.0
    while True:
        enter(policy, memory, label, label - 1, node, regret, period)
        if node == destination:
            return label + 1
        memory.visited[node] = memory.mark[0]
        count = list_options(context.cch, search, memory.visited, memory.mark[0], node, memory.arcs, memory.regrets)
        if count == 0:
            return 0
        option = 0
        if label + 1 < len(beginning):
            while option < count - 1 and head[memory.arcs[option]] != beginning[label + 1]:
                option += 1
        elif count > 1:
            weigh_options(policy, context, search, memory, label, count, destination, period)
            chance = keyed_uniform(tasks.key[row], label * ATTEMPTS + attempt) - np.exp(memory.log_odds[0])
            while option < count - 1 and chance >= 0:
                option += 1
                chance -= np.exp(memory.log_odds[option])
        label = label + 1
        node = as_int64(head[memory.arcs[option]])
        regret = np.float64(memory.regrets[option])


@inline_kernel
def _write_best(
    policy: Policy,
    context: RoutingContext,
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
        label = _search(policy, context, search, memory, frontier, tasks, row)
        size = 0
        while label >= 0:
            nodes[used + size] = memory.node[label]
            label = memory.parent[label]
            size = size + 1
        for step in range(size // 2):
            low = used + step
            high = used + size - 1 - step
            nodes[low], nodes[high] = nodes[high], nodes[low]
        sizes[row] = size
        used += size
    return stop


@inline_kernel
def _search(
    policy: Policy,
    context: RoutingContext,
    search: Search,
    memory: Memory,
    frontier: _Frontier,
    tasks: _Tasks,
    row: int,
) -> int:
    """Always extend the likeliest partial path, each node once. Gives the label that arrives, or -1.

    Every node that can reach the destination is followed in the end, so the search never gives up.
    """
    destination = tasks.destination[row]
    period = tasks.period[row]
    origin = as_int64(tasks.beginnings.nodes[row])
    set_destination(context.cch, search, destination)
    if cost_to_go(context.cch, search, origin) == np.inf:
        return -1
    frontier.order[0] = 0
    frontier.cost[0] = 0
    frontier.regret[0] = 0
    frontier.parent[0] = -1
    frontier.node[0] = origin
    waiting = as_int64(1)
    seen = as_int64(1)
    label = as_int64(-1)
    while waiting:
        entry = _pop(frontier, waiting)
        node = frontier.node[entry]
        waiting = waiting - 1
        if frontier.closed[node] == row + 1:
            continue
        frontier.closed[node] = row + 1
        label = label + 1
        enter(policy, memory, label, frontier.parent[entry], node, frontier.regret[entry], period)
        if node == destination:
            return label
        memory.mark[0] += 1
        earlier = label
        while earlier >= 0:
            memory.visited[memory.node[earlier]] = memory.mark[0]
            earlier = memory.parent[earlier]
        count = list_options(context.cch, search, memory.visited, memory.mark[0], node, memory.arcs, memory.regrets)
        weigh_options(policy, context, search, memory, label, count, destination, period)
        for option in range(count):
            frontier.cost[seen] = frontier.cost[entry] - memory.log_odds[option]
            frontier.parent[seen] = label
            frontier.regret[seen] = memory.regrets[option]
            frontier.node[seen] = context.cch.graph.head[memory.arcs[option]]
            _push(frontier, waiting, seen)
            waiting = waiting + 1
            seen = seen + 1
    return -1


@inline_kernel
def _push(frontier: _Frontier, size: int, entry: int) -> None:
    order = frontier.order
    place = size
    while place and frontier.cost[order[(place - 1) // 2]] > frontier.cost[entry]:
        order[place] = order[(place - 1) // 2]
        place = (place - 1) // 2
    order[place] = entry


@inline_kernel
def _pop(frontier: _Frontier, size: int) -> int:
    order = frontier.order
    cost = frontier.cost
    first = order[0]
    last = order[size - 1]
    place = 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        if child + 1 < size - 1 and cost[order[child + 1]] < cost[order[child]]:
            child += 1
        if cost[order[child]] >= cost[last]:
            break
        order[place] = order[child]
        place = child
    order[place] = last
    return first  # type: ignore[no-any-return]

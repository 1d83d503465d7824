"""Turn the policy into whole routes: by sampling, or by A* search for the likeliest."""

from functools import partial
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, inline_kernel, keyed_uniform
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.models.ts_trajgen.policy import Policy, Workspace, extend_path, fetch_ahead, score_options
from trajsim.routing import Paths, PathWriter, collect_paths, cost_to_go, list_turns, set_destination, sharing_searches

_ATTEMPTS = 8


class _Requests(NamedTuple):
    """The routes to find, one to a row."""

    prefixes: Paths  # how each begins
    destination: Ints
    period: Ints


class _Frontier(NamedTuple):
    """A binary heap of the options that the search has seen and not yet followed."""

    order: Ints  # the heap of options, the cheapest first
    cost: Floats  # per option: minus the log probability of the path through it
    parent: Ints  # per option, the label that it leaves
    node: Ints  # per option
    regret: Floats  # per option
    closed: Ints  # per node, 1 + the row whose search has followed it


class Decoder(NamedTuple):
    """A policy on a graph with costs. Its routes never pass a node twice, and are empty if there is no way."""

    policy: Policy
    context: RoutingContext

    def sample(self, origins: Ints, destinations: Ints, period: Ints, key: Ints) -> Paths:
        """Draw a route for each row, whose `key` alone decides its random draws.

        Where every attempt ends in a dead end, take the likeliest route.
        """

        def find(rows: Ints) -> Paths:
            return self.complete(_single(origins[rows]), destinations[rows], period[rows], key[rows])

        paths = sharing_searches(self.context.cch, origins, destinations, find)
        stuck = np.flatnonzero(paths.sizes == 0)
        if not len(stuck):
            return paths
        return paths.with_rows(stuck, self.best(origins[stuck], destinations[stuck], period[stuck]))

    def complete(self, prefixes: Paths, destinations: Ints, period: Ints, key: Ints) -> Paths:
        """Draw the rest of routes that begin with `prefixes`. Each one's `key` alone decides its random draws.

        A route is empty if every attempt ended in a dead end.
        """
        requests = _Requests(prefixes, destinations.astype(np.int64), period.astype(np.int64))
        key = key.astype(np.int64)

        def new_writer() -> PathWriter:
            work = Workspace.for_(self.policy, self.context)
            return partial(_write_samples, self, work, requests, key)

        return collect_paths(new_writer, len(key), self.context.cch.graph.nodes)

    def best(self, origins: Ints, destinations: Ints, period: Ints) -> Paths:
        """Search for the likeliest route for each row, whose `period` is the hour and day type of its departure."""
        requests = _Requests(_single(origins), destinations.astype(np.int64), period.astype(np.int64))
        graph = self.context.cch.graph

        def new_writer() -> PathWriter:
            work = Workspace.for_(self.policy, self.context)
            order, parent, node = np.empty((3, len(graph.head) + 1), np.int64)
            cost, regret = np.empty((2, len(order)))
            frontier = _Frontier(order, cost, parent, node, regret, closed=np.zeros(graph.nodes, np.int64))
            return partial(_write_best, self, work, frontier, requests)

        return collect_paths(new_writer, len(origins), graph.nodes)


def _single(nodes: Ints) -> Paths:
    """Make a path of each of `nodes`."""
    return Paths(nodes.astype(np.int32), np.arange(len(nodes) + 1))


@inline_kernel
def _write_samples(
    decoder: Decoder, work: Workspace, requests: _Requests, keys: Ints, start: int, stop: int, nodes: Ints, sizes: Ints
) -> int:
    """Be the `PathWriter` of drawn routes. A walk that ends in a dead end is begun again."""
    used = 0
    for row in range(start, stop):
        if used + len(work.node) > len(nodes):
            return row
        set_destination(decoder.context.cch, work.search, requests.destination[row:stop])
        for attempt in range(_ATTEMPTS):
            sizes[row] = _walk(decoder, work, requests, row, keys[row], attempt)
            if sizes[row]:
                break
        for label in range(sizes[row]):
            nodes[used + label] = work.node[label]
        used += sizes[row]
    return stop


@inline_kernel
def _walk(decoder: Decoder, work: Workspace, requests: _Requests, row: int, key: int, attempt: int) -> int:
    """Follow the row's prefix and then draw each step. Give the number of labels, or 0 in a dead end."""
    policy, context = decoder
    destination = requests.destination[row]
    period = requests.period[row]
    prefix = requests.prefixes.nodes[requests.prefixes.offsets[row] : requests.prefixes.offsets[row + 1]]
    head = context.cch.graph.head
    work.mark[0] += 1
    label = as_int64(0)
    node = as_int64(prefix[0])
    regret = 0.0
    while True:
        if node == destination:
            work.node[label] = node
            return label + 1
        fetch_ahead(policy, context, node)
        work.visited[node] = work.mark[0]
        count = list_turns(context.cch, work.search, work.visited, work.mark[0], node, work.arcs, work.regrets)
        if count == 0:
            return 0
        extend_path(policy, work, label, label - 1, node, regret, period)
        option = 0
        if label + 1 < len(prefix):
            while option < count - 1 and head[work.arcs[option]] != prefix[label + 1]:
                option += 1
        elif count > 1:  # draw by the inverse of the distribution function
            score_options(policy, context, work, label, count, destination, period)
            remainder = keyed_uniform(key, label * _ATTEMPTS + attempt) - work.chances[0]
            while option < count - 1 and remainder >= 0:
                option += 1
                remainder -= work.chances[option]
        label += 1
        node = as_int64(head[work.arcs[option]])
        regret = np.float64(work.regrets[option])


@inline_kernel
def _write_best(
    decoder: Decoder,
    work: Workspace,
    frontier: _Frontier,
    requests: _Requests,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    """Be the `PathWriter` of the likeliest routes. Each is read back from its last label, and reversed."""
    used = 0
    for row in range(start, stop):
        if used + len(work.node) > len(nodes):
            return row
        label = _search(decoder, work, frontier, requests, row)
        size = 0
        while label >= 0:
            nodes[used + size] = work.node[label]
            label = work.parent[label]
            size += 1
        for step in range(size // 2):
            low = used + step
            high = used + size - 1 - step
            nodes[low], nodes[high] = nodes[high], nodes[low]
        sizes[row] = size
        used += size
    return stop


@inline_kernel
def _search(decoder: Decoder, work: Workspace, frontier: _Frontier, requests: _Requests, row: int) -> int:
    """Always extend the likeliest partial path, each node once. Gives the label that arrives, or -1.

    Every node that can reach the destination is followed in the end, so the search never gives up.
    """
    policy, context = decoder
    destination = requests.destination[row]
    period = requests.period[row]
    origin = as_int64(requests.prefixes.nodes[row])
    set_destination(context.cch, work.search, requests.destination[row:])
    if cost_to_go(context.cch, work.search, origin) == np.inf:
        return -1
    frontier.order[0] = 0
    frontier.cost[0] = 0
    frontier.regret[0] = 0
    frontier.parent[0] = -1
    frontier.node[0] = origin
    heap_size = as_int64(1)
    seen = as_int64(1)
    label = as_int64(-1)
    while heap_size:
        entry = _pop(frontier, heap_size)
        node = frontier.node[entry]
        heap_size -= 1
        if frontier.closed[node] == row + 1:
            continue
        frontier.closed[node] = row + 1
        label += 1
        extend_path(policy, work, label, frontier.parent[entry], node, frontier.regret[entry], period)
        if node == destination:
            return label
        work.mark[0] += 1  # only this label's own path counts as visited
        earlier = label
        while earlier >= 0:
            work.visited[work.node[earlier]] = work.mark[0]
            earlier = work.parent[earlier]
        count = list_turns(context.cch, work.search, work.visited, work.mark[0], node, work.arcs, work.regrets)
        score_options(policy, context, work, label, count, destination, period)
        for option in range(count):
            frontier.cost[seen] = frontier.cost[entry] - np.log(work.chances[option])
            frontier.parent[seen] = label
            frontier.regret[seen] = work.regrets[option]
            frontier.node[seen] = context.cch.graph.head[work.arcs[option]]
            _push(frontier, heap_size, seen)
            heap_size += 1
            seen += 1
    return -1


@inline_kernel
def _push(frontier: _Frontier, size: int, entry: int) -> None:
    """Add `entry` to a heap of `size` entries, and sift it up."""
    order = frontier.order
    place = size
    while place and frontier.cost[order[(place - 1) // 2]] > frontier.cost[entry]:
        order[place] = order[(place - 1) // 2]
        place = (place - 1) // 2
    order[place] = entry


@inline_kernel
def _pop(frontier: _Frontier, size: int) -> int:
    """Remove the cheapest of a heap's `size` entries and give it. The last entry sifts down from the top."""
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

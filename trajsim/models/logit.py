"""`LogitRouteChoice`: a plain logit over costs. It has no neural network, and needs no torch."""

import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, as_int64, inline_kernel, keyed_uniform
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.options import Decode
from trajsim.models.route_choice import LEAST_COST_S, checked_costs
from trajsim.network import Changes, RoadNetwork
from trajsim.routing import (
    CustomisedHierarchy,
    Hierarchy,
    LeastCosts,
    Paths,
    PathWriter,
    Search,
    collect_paths,
    dissect,
    least_paths,
    list_turns,
    set_destination,
    sharing_searches,
    write_least_path,
)

_ATTEMPTS = 8


class LogitRouteChoice:
    """At each junction, a turn's chance falls by a factor e for each `scale_s` seconds that it adds to the trip's cost.

    It is a `RouteChoice`, which says what its members do. Its `best` route is the one of least cost.

    Args:
        network: The network, as the vehicle class sees it.
        costs: Seconds for each turn of `network.graph`. By default, the free-flow time with penalties for turning.
        scale_s: How widely routes spread. With 0, every driver takes the route of least cost.
        rank: The roads' order in the contraction hierarchy, if it is known already.
    """

    decodes = ("sample", "best")
    keeps_habits = False  # whether it shows single people's; a model that has such a part is like-real

    def __init__(
        self, network: RoadNetwork, costs: Floats | None = None, *, scale_s: float = 3.0, rank: Ints | None = None
    ) -> None:
        if not 0 <= scale_s < np.inf:
            raise TrajsimError(f"`scale_s` is {scale_s}; make it 0 or more.")
        self.network = network
        self.scale_s = float(scale_s)
        self.hierarchy = Hierarchy(network.graph, dissect(network) if rank is None else rank)
        self._set_costs(self.free_flow_costs(network) if costs is None else costs)

    @staticmethod
    def free_flow_costs(network: RoadNetwork) -> Floats:
        """Give the default costs of the turns of `network`."""
        return np.maximum(network.fastest_costs, LEAST_COST_S)

    def _set_costs(self, costs: Floats) -> None:
        self.costs = checked_costs(self.network, costs)
        self._cch = self.hierarchy.customise(self.costs)
        self._least_costs = LeastCosts(self._cch)

    def with_costs(self, costs: Floats) -> Self:
        changed = copy.copy(self)
        changed._set_costs(costs)
        return changed

    def least_costs(self, origins: Ints, destinations: Ints) -> Floats:
        return self._least_costs(origins, destinations)

    def routes(self, origins: Ints, destinations: Ints, periods: Ints, keys: Ints, decode: Decode = "sample") -> Paths:
        cch = self._cch
        if decode == "best" or not self.scale_s:
            return least_paths(cch, origins, destinations)
        most_turns = np.diff(cch.graph.first).max()

        def new_writer(trips: _Trips) -> PathWriter:
            visited = np.full(len(self.network), -1)
            work = _Work(visited, np.empty(most_turns, np.int64), np.empty(most_turns, np.float32))
            return partial(_write_routes, cch, Search.on(cch), work, self.scale_s, trips)

        def find(rows: Ints) -> Paths:
            trips = _Trips(*(each[rows].astype(np.int64) for each in (origins, destinations, keys)))
            return collect_paths(partial(new_writer, trips), len(rows), len(self.network))

        return sharing_searches(cch, origins, destinations, find)

    def carried(self, changes: Changes, costs: Floats) -> Self:
        return type(self)(changes.new, costs, scale_s=self.scale_s)

    def to_checkpoint(self) -> Checkpoint:
        arrays = {"costs": self.costs, "rank": self.hierarchy.rank}
        return Checkpoint("logit", {"scale_s": self.scale_s}, {}, arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        arrays = checkpoint.arrays
        return cls(
            checkpoint.require_network(), arrays["costs"], scale_s=checkpoint.settings["scale_s"], rank=arrays["rank"]
        )


class _Trips(NamedTuple):
    origin: Ints
    destination: Ints
    key: Ints


class _Work(NamedTuple):
    """One thread's working memory."""

    visited: Ints  # per road, the mark of the last walk that passed it
    arcs: Ints  # per option at the current junction
    odds: Floats  # per option: first its regret, and then its odds


@inline_kernel
def _write_routes(
    cch: CustomisedHierarchy,
    search: Search,
    work: _Work,
    scale_s: float,
    trips: _Trips,
    start: int,
    stop: int,
    nodes: Ints,
    sizes: Ints,
) -> int:
    """A `PathWriter`. A trip whose every walk walls itself in takes the route of least cost."""
    used = 0
    for row in range(start, stop):
        if used + len(work.visited) > len(nodes):
            return row
        set_destination(cch, search, trips.destination[row:stop])
        for attempt in range(_ATTEMPTS):
            sizes[row] = _walk(cch, search, work, scale_s, trips, row, attempt, nodes[used:])
            if sizes[row]:
                break
        if not sizes[row]:
            sizes[row] = write_least_path(cch, search, trips.origin[row], nodes[used:])
        used += sizes[row]
    return stop


@inline_kernel
def _walk(
    cch: CustomisedHierarchy,
    search: Search,
    work: _Work,
    scale_s: float,
    trips: _Trips,
    row: int,
    attempt: int,
    path: Ints,
) -> int:
    """Draw one turn after another into `path`, and give its number of roads, or 0 in a dead end."""
    mark = row * _ATTEMPTS + attempt
    road = trips.origin[row]
    path[0] = road
    size = 1
    while road != trips.destination[row]:
        work.visited[road] = mark
        count = list_turns(cch, search, work.visited, mark, road, work.arcs, work.odds)
        if count == 0:
            return 0
        least_regret = np.inf
        for option in range(count):
            least_regret = min(least_regret, work.odds[option])
        total = 0.0
        for option in range(count):
            work.odds[option] = np.exp((least_regret - work.odds[option]) / scale_s)
            total += work.odds[option]
        chance = keyed_uniform(trips.key[row], size * _ATTEMPTS + attempt) * total
        option = 0
        while option < count - 1 and chance >= work.odds[option]:
            chance -= work.odds[option]
            option += 1
        road = as_int64(cch.graph.head[work.arcs[option]])
        path[size] = road
        size += 1
    return size

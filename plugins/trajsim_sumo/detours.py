"""New routes round closed roads: from the model if there is one, and otherwise the fastest."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trajsim.arrays import Bools, Ints
from trajsim.models.tstrajgen.routes import RouteChoice
from trajsim.network import RoadNetwork
from trajsim.network.dissection import hierarchy_of
from trajsim.network.hierarchy import Hierarchy
from trajsim.network.paths import Paths
from trajsim.network.routing import least_paths

Route = Callable[[Ints, Ints, Ints, Ints], Paths]  # from origins, destinations, periods and keys


class Request(NamedTuple):
    vehicle: str
    origin: str
    destination: str
    vclass: str


class Detours:
    def __init__(self, network: RoadNetwork, choice: RouteChoice | None) -> None:
        self.network, self.choice = network, choice
        self._hierarchies: dict[str, tuple[RoadNetwork, Hierarchy]] = {}
        self._closed: frozenset[str] = frozenset()
        self._routers: dict[str, Route] = {}

    def routes(self, requests: Sequence[Request], closed: frozenset[str], period: int) -> list[list[str]]:
        """A route for each request that enters no closed road; empty if there is none."""
        if closed != self._closed:
            self._closed, self._routers = closed, {}
        network, found = self.network, dict[Request, Ints]()
        for vclass in {request.vclass for request in requests}:
            some = [request for request in requests if request.vclass == vclass]
            if vclass not in self._routers:
                self._routers[vclass] = self._router(vclass, np.isin(np.arange(len(network)), network.index_of(closed)))
            ends = network.index_of(each.origin for each in some), network.index_of(each.destination for each in some)
            keys = np.array([zlib.crc32(each.vehicle.encode()) for each in some])
            paths = self._routers[vclass](*ends, np.full(len(some), period), keys)
            found |= dict(zip(some, np.split(paths.nodes, paths.offsets[1:-1]), strict=True))
        return [[network.tables.edge_ids[road] for road in found[request]] for request in requests]

    def _router(self, vclass: str, closed: Bools) -> Route:
        if self.choice and self.choice.network.vclass == vclass:
            return self.choice.avoiding(closed).sample
        if vclass not in self._hierarchies:
            view = self.network.view(vclass)
            self._hierarchies[vclass] = view, hierarchy_of(view)
        view, hierarchy = self._hierarchies[vclass]
        priced = hierarchy.priced(np.where(closed[view.graph.head], np.inf, view.fastest_costs))
        return lambda origins, destinations, _period, _keys: least_paths(priced, origins, destinations)

"""New routes round closed roads: by the model's route choice if there is one, and otherwise the fastest."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trajsim import Ints, LogitRouteChoice, RoadNetwork, RouteChoice, avoiding, lane_by_lane


class Request(NamedTuple):
    vehicle: str
    origin: str
    destination: str
    vclass: str


class Detours:
    def __init__(self, network: RoadNetwork, route_choices: Mapping[str, RouteChoice]) -> None:
        self.network = network
        self._on_open_roads = dict(route_choices)
        self._closed: frozenset[str] = frozenset()
        self._round_closures: dict[str, RouteChoice] = {}

    def routes(self, requests: Sequence[Request], closed: frozenset[str], period: int) -> list[list[str]]:
        """A route for each request that enters no closed road; empty if there is none."""
        network = self.network
        found = dict[Request, Ints]()
        for vclass in {request.vclass for request in requests}:
            some = [request for request in requests if request.vclass == vclass]
            origins = network.index_of(each.origin for each in some)
            destinations = network.index_of(each.destination for each in some)
            keys = np.array([zlib.crc32(each.vehicle.encode()) for each in some])
            paths = lane_by_lane(
                self._route_choice(vclass, closed), origins, destinations, np.full(len(some), period), keys
            )
            found |= dict(zip(some, np.split(paths.nodes, paths.offsets[1:-1]), strict=True))
        return [[network.tables.edge_ids[road] for road in found[request]] for request in requests]

    def _route_choice(self, vclass: str, closed: frozenset[str]) -> RouteChoice:
        if closed != self._closed:
            self._closed = closed
            self._round_closures = {}
        if vclass not in self._on_open_roads:
            self._on_open_roads[vclass] = LogitRouteChoice(self.network.view(vclass), scale_s=0)
        if vclass not in self._round_closures:
            is_closed = np.isin(np.arange(len(self.network)), self.network.index_of(closed))
            self._round_closures[vclass] = avoiding(self._on_open_roads[vclass], is_closed)
        return self._round_closures[vclass]

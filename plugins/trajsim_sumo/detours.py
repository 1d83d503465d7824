"""New routes round closed roads: by the model's route choice if there is one, and otherwise the fastest."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from trajsim import Ints, LogitRouteChoice, Model, RoadNetwork, RouteChoice, avoiding, lane_by_lane


class Request(NamedTuple):
    vehicle: str
    origin: str
    destination: str
    vclass: str


class Detours:
    def __init__(self, network: RoadNetwork, router: Model | None) -> None:
        self.network = network
        self._router = router
        self._fastest: dict[str, RouteChoice] = {}  # by class
        self._closed: frozenset[str] = frozenset()
        self._round_closures: dict[int, RouteChoice] = {}  # by the identity of the one on open roads

    def routes(self, requests: Sequence[Request], closed: frozenset[str], period: int) -> list[list[str]]:
        """A route for each request that enters no closed road; empty if there is none."""
        network = self.network
        vehicles, _, _, classes = zip(*requests, strict=True)
        learned = self._router.route_choices(pa.array(vehicles), np.array(classes, object)) if self._router else []
        choices = [
            self._route_choice(learned[at] if learned else None, each, closed) for at, each in enumerate(classes)
        ]
        found = dict[Request, Ints]()
        for route_choice in {id(each): each for each in choices}.values():
            some = [request for request, own in zip(requests, choices, strict=True) if own is route_choice]
            origins = network.index_of(each.origin for each in some)
            destinations = network.index_of(each.destination for each in some)
            keys = np.array([zlib.crc32(each.vehicle.encode()) for each in some])
            paths = lane_by_lane(route_choice, origins, destinations, np.full(len(some), period), keys)
            found |= dict(zip(some, np.split(paths.nodes, paths.offsets[1:-1]), strict=True))
        return [[network.tables.edge_ids[road] for road in found[request]] for request in requests]

    def _route_choice(self, learned: RouteChoice | None, vclass: str, closed: frozenset[str]) -> RouteChoice:
        """Give a `learned` route choice, or else the fastest way for a `vclass`, round some `closed` roads."""
        if closed != self._closed:
            self._closed = closed
            self._round_closures = {}
        if not learned and vclass not in self._fastest:
            self._fastest[vclass] = LogitRouteChoice(self.network.view(vclass), scale_s=0)
        on_open_roads = learned or self._fastest[vclass]
        if id(on_open_roads) not in self._round_closures:
            is_closed = np.isin(np.arange(len(self.network)), self.network.index_of(closed))
            self._round_closures[id(on_open_roads)] = avoiding(on_open_roads, is_closed)
        return self._round_closures[id(on_open_roads)]

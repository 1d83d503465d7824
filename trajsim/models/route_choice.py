"""`RouteChoice`: the part of a trip model that says which way a trip goes."""

from collections.abc import Collection
from typing import Protocol, Self, runtime_checkable

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.options import Decode
from trajsim.network import Changes, RoadNetwork, passes_any
from trajsim.routing import Paths

LEAST_COST_S = 0.2  # of a turn; it keeps each step's cost above float32's rounding of a long trip's cost


@runtime_checkable
class RouteChoice(Protocol):
    """Draws routes between given roads, for one vehicle class. It must be picklable, so as to reach a cluster."""

    @property
    def decodes(self) -> Collection[str]:
        """The values of `decode` that it offers."""

    @property
    def network(self) -> RoadNetwork:
        """The network, as the vehicle class sees it."""

    @property
    def costs(self) -> Floats:
        """For each turn of `network.graph`, the seconds that drivers feel it and the road after it to take."""

    def with_costs(self, costs: Floats) -> Self:
        """The same drivers facing other `costs`, which are positive. An infinite cost closes a turn."""

    def least_costs(self, origins: Ints, destinations: Ints) -> Floats:
        """The least cost from each of the roads `origins` to the same row of `destinations`; infinite with no way."""

    def routes(self, origins: Ints, destinations: Ints, periods: Ints, keys: Ints, decode: Decode = "sample") -> Paths:
        """Choose a route for each row.

        Args:
            origins: The first road of each.
            destinations: The last road of each.
            periods: The local hour of each departure, plus 24 on a weekend.
            keys: A number for each, which alone decides its random draws.
            decode: One of `decodes`.

        Returns:
            Legal routes that pass no road twice. A route is empty if there is no way.
        """

    def carried(self, changes: Changes, costs: Floats) -> "RouteChoice":
        """The same drivers on the new network of some `changes`, whose turns have these `costs`.

        It may be left out. The trips that a scheme concerns then choose by a logit over the costs.
        """

    def to_checkpoint(self) -> Checkpoint:
        """Its settings and arrays, under the kind of the registered model whose `route_choice_type` it is."""

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """The route choice that `to_checkpoint` gave this `checkpoint` for."""


def avoiding(route_choice: RouteChoice, closed: Bools) -> RouteChoice:
    """The same `route_choice`, entering none of the roads for which `closed` is true. Leaving one stays possible."""
    closed = np.asarray(closed)
    if closed.dtype != np.bool_ or closed.shape != (len(route_choice.network),):
        raise TrajsimError("`closed` must be True or False for each road; `trajsim.roads_at` makes such a mask.")
    if not closed.any():
        return route_choice
    return route_choice.with_costs(np.where(closed[route_choice.network.graph.head], np.inf, route_choice.costs))


def lane_by_lane(
    route_choice: RouteChoice, origins: Ints, destinations: Ints, periods: Ints, keys: Ints, decode: Decode = "sample"
) -> Paths:
    """Choose routes by a `route_choice` that need no lane change which the network forbids.

    Each leads from one of `origins` to the same row of `destinations`, in its one of `periods`. Its one of `keys`
    decides its random draws, and `decode` says how it is chosen.

    One that needs such a change is drawn again without the turns that such changes lead to, and else without those
    that they follow. It is empty if there is still no way.
    """
    network = route_choice.network
    paths = route_choice.routes(origins, destinations, periods, keys, decode)
    runs = network.impossible_runs
    if not runs:
        return paths
    rows = np.flatnonzero(passes_any(runs, *paths))
    for turn in (slice(-2, None), slice(2)):
        if len(rows):
            turns = network.graph.arcs_along(
                np.array([run[turn] for run in runs]).ravel(), 2 * np.arange(len(runs) + 1)
            )
            costs = route_choice.costs.copy()
            costs[turns[turns >= 0]] = np.inf
            again = route_choice.with_costs(costs).routes(
                origins[rows], destinations[rows], periods[rows], keys[rows], decode
            )
            paths = paths.with_rows(rows, again)
            rows = rows[again.sizes == 0]
    return paths


def checked_costs(network: RoadNetwork, costs: Floats) -> Floats:
    """Costs that compiled code can trust."""
    turns = len(network.graph.head)
    if np.shape(costs) != (turns,) or not (np.asarray(costs) > 0).all():
        raise TrajsimError(f"The costs must be {turns:,} positive numbers, one for each turn; correct them.")
    return np.asarray(costs, np.float32)

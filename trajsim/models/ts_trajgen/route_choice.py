"""TS-TrajGen's route choice: the two trained generators, and the three ways to decode."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.options import Decode
from trajsim.models.route_choice import checked_costs
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.level import Level, road_level
from trajsim.models.ts_trajgen.policy import Policy, pack_policy
from trajsim.models.ts_trajgen.two_stage import Regions, two_stage
from trajsim.models.weights import Arrays, unprefixed
from trajsim.network import RoadNetwork
from trajsim.routing import LeastCosts, Paths


@dataclass(frozen=True, eq=False)
class TSTrajGenRouteChoice:
    """TS-TrajGen's trained generators, as a `RouteChoice`.

    `arrays` holds `rank`, `region` and `turn_visits`, and each generator's weights and learned costs under `roads/`
    and `regions/`. It holds `costs` too if drivers face others than the learned ones.
    """

    network: RoadNetwork
    arrays: Arrays
    attention: bool
    decodes = ("sample", "best", "two-stage")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out all that can be worked out again."""
        return type(self), (self.network, self.arrays, self.attention)

    @property
    def costs(self) -> Floats:
        """The seconds that drivers feel each turn to take."""
        return self.arrays.get("costs", self.arrays["roads/cost"])

    def with_costs(self, costs: Floats) -> Self:
        """Give the same drivers facing other `costs`, one for each turn.

        They change each turn's regret. What the weights learned about each road stays.
        """
        changed = replace(self, arrays=self.arrays | {"costs": checked_costs(self.network, costs)})
        vars(changed).update(level=self.level, _policy=self._policy)  # slow to build, and the same for any costs
        return changed

    def least_costs(self, origins: Ints, destinations: Ints) -> Floats:
        """Give the least cost from each of `origins` to the same row of `destinations`; infinite with no way."""
        return self._least_costs(origins, destinations)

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
        if decode == "sample":
            return self.decoder.sample(origins, destinations, periods, keys)
        if decode == "best" or "regions/cost" not in self.arrays:  # in a single region, two stages are one
            return self.decoder.best(origins, destinations, periods)
        rows = np.flatnonzero(np.isfinite(self.least_costs(origins, destinations)))
        between_regions, regions = self._regional
        paths = two_stage(
            self.decoder, between_regions, regions, origins[rows], destinations[rows], periods[rows], keys[rows]
        )
        return Paths.empty(len(keys)).with_rows(rows, paths)

    def to_checkpoint(self) -> Checkpoint:
        """Give its settings and arrays, as a model file holds them."""
        return Checkpoint("ts-trajgen", {"attention": self.attention}, {}, self.arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """Open the route choice that `to_checkpoint` gave this `checkpoint` for."""
        route_choice = cls(checkpoint.require_network(), checkpoint.arrays, checkpoint.settings["attention"])
        checked_costs(route_choice.network, route_choice.costs)
        _ = route_choice.decoder  # so that weights which do not fit are reported now
        return route_choice

    @cached_property
    def level(self) -> Level:
        """The graph of roads and turns, with the attributes that the generator sees."""
        return road_level(self.network, self.arrays["rank"])

    @cached_property
    def decoder(self) -> Decoder:
        """The road-level generator, compiled."""
        return Decoder(self._policy, self.level.context(self.costs))

    @cached_property
    def _least_costs(self) -> LeastCosts:
        return LeastCosts(self.decoder.context.cch)

    @cached_property
    def _policy(self) -> Policy:
        weights = unprefixed("roads", self.arrays)
        return pack_policy(weights, self.level, weights["cost"], attention=self.attention)

    @cached_property
    def _regional(self) -> tuple[Decoder, Regions]:
        regions = Regions.of(self.network, self.arrays["region"], self.arrays["turn_visits"])
        weights = unprefixed("regions", self.arrays)
        policy = pack_policy(weights, regions.level, weights["cost"], attention=self.attention)
        return Decoder(policy, regions.level.context(weights["cost"])), regions

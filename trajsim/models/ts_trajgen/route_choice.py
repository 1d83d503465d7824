"""TS-TrajGen's route choice: the two trained generators, and the three ways to decode."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.options import Decode
from trajsim.models.route_choice import checked_costs
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.level import Level, road_level
from trajsim.models.ts_trajgen.policy import Policy, fold
from trajsim.models.ts_trajgen.two_stage import Regions, two_stage
from trajsim.models.weights import Arrays, unprefixed
from trajsim.network import RoadNetwork
from trajsim.routing import Paths, least_costs


@dataclass(frozen=True, eq=False)
class TSTrajGenRouteChoice:
    """A `RouteChoice`, which says what its members do.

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
        return self.arrays.get("costs", self.arrays["roads/cost"])

    def with_costs(self, costs: Floats) -> Self:
        """Other costs change each turn's regret. What the weights learned about each road stays."""
        changed = replace(self, arrays=self.arrays | {"costs": checked_costs(self.network, costs)})
        vars(changed).update(level=self.level, _policy=self._policy)  # slow to build, and the same for any costs
        return changed

    def least_costs(self, origins: Ints, destinations: Ints) -> Floats:
        return least_costs(self.decoder.context.cch, origins, destinations)

    def routes(self, origins: Ints, destinations: Ints, periods: Ints, keys: Ints, decode: Decode = "sample") -> Paths:
        if decode == "sample":
            return self.decoder.sample(origins, destinations, periods, keys)
        if decode == "best" or "regions/cost" not in self.arrays:  # in a single region, two stages are one
            return self.decoder.best(origins, destinations, periods)
        rows = np.flatnonzero(np.isfinite(self.least_costs(origins, destinations)))
        od = np.stack([origins[rows], destinations[rows]])
        return Paths.empty(len(keys)).with_rows(
            rows, two_stage(self.decoder, *self._regional, od, periods[rows], keys[rows])
        )

    def to_checkpoint(self) -> Checkpoint:
        return Checkpoint("ts-trajgen", {"attention": self.attention}, {}, self.arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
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
        return Decoder(self._policy, RoutingContext(self.level.hierarchy.customise(self.costs), self.level.end_xy))

    @cached_property
    def _policy(self) -> Policy:
        weights = unprefixed("roads", self.arrays)
        return fold(weights, self.level, weights["cost"], attention=self.attention)

    @cached_property
    def _regional(self) -> tuple[Decoder, Regions]:
        regions = Regions.of(self.network, self.arrays["region"], self.arrays["turn_visits"])
        level = regions.level
        weights = unprefixed("regions", self.arrays)
        policy = fold(weights, level, weights["cost"], attention=self.attention)
        return Decoder(policy, RoutingContext(level.hierarchy.customise(weights["cost"]), level.end_xy)), regions

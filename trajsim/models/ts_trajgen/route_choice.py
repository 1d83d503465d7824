"""TS-TrajGen's route choice: the two trained generators, and the three ways to decode."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from trajsim._support import Floats, Ints, meanwhile
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import Decode
from trajsim.models.route_choice import checked_costs
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.level import Level, road_level
from trajsim.models.ts_trajgen.policy import Policy, pack_policy
from trajsim.models.ts_trajgen.two_stage import Regions, two_stage
from trajsim.models.weights import Arrays, unprefixed
from trajsim.network import Changes, RoadNetwork
from trajsim.routing import LeastCosts, Paths, dissect

_NODE_TABLES = ("g.encoder.node_table", "g.output_table", "h.output_table")


@dataclass(frozen=True, eq=False)
class TSTrajGenRouteChoice:
    """TS-TrajGen's trained generators, as a `RouteChoice`, which says what its members do.

    `arrays` holds `rank`, `region` and `turn_visits`, and each generator's weights and learned costs under `roads/`
    and `regions/`. It holds `costs` too if drivers face others than the learned ones.
    """

    network: RoadNetwork
    arrays: Arrays
    attention: bool
    keeps_habits: bool = False  # whether it shows single people's; a model that has such a part is like-real
    decodes = ("sample", "best", "two-stage")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out all that can be worked out again."""
        return type(self), (self.network, self.arrays, self.attention, self.keeps_habits)

    @property
    def costs(self) -> Floats:
        return self.arrays.get("costs", self.arrays["roads/cost"])

    def with_costs(self, costs: Floats) -> Self:
        """Give the same drivers facing other `costs`, one for each turn.

        They change each turn's regret. What the weights learned about each road stays.
        """
        changed = replace(self, arrays=self.arrays | {"costs": checked_costs(self.network, costs)})
        vars(changed).update(level=self.level, _policy=self._policy)  # slow to build, and the same for any costs
        # Now, since a cached property would let only one thread at a time prepare its costs.
        vars(changed).update(decoder=Decoder(self._policy, self.level.context(changed.costs)))
        return changed

    def least_costs(self, origins: Ints, destinations: Ints) -> Floats:
        return self._least_costs(origins, destinations)

    def routes(self, origins: Ints, destinations: Ints, periods: Ints, keys: Ints, decode: Decode = "sample") -> Paths:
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

    def carried(self, changes: Changes, costs: Floats) -> Self:
        # What was learned about a road that has changed no longer holds. The regions' generator is left behind.
        old = self.arrays
        new = changes.new
        is_as_before = changes.is_known & ~changes.is_changed
        arrays = {name: each for name, each in old.items() if name.startswith("roads/")}
        for name in _NODE_TABLES:
            arrays[f"roads/{name}"] = old[f"roads/{name}"][changes.nearest_old] * is_as_before[:, None]
        arrays["roads/h.representation"] = old["roads/h.representation"][changes.nearest_old]
        turn_table = np.append(old["roads/g.arc_table"], np.zeros((1, 1), np.float32), axis=0)
        arrays["roads/g.arc_table"] = turn_table[changes.old_turn] * is_as_before[new.graph.head, None]
        arrays["roads/cost"] = np.where(np.isfinite(costs), costs, LogitRouteChoice.free_flow_costs(new))
        if not np.isfinite(costs).all():
            arrays["costs"] = costs
        return replace(self, network=new, arrays=arrays | {"rank": dissect(new)})

    def to_checkpoint(self) -> Checkpoint:
        return Checkpoint("ts-trajgen", {"attention": self.attention}, {}, self.arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        route_choice = cls(checkpoint.require_network(), checkpoint.arrays, checkpoint.settings["attention"])
        checked_costs(route_choice.network, route_choice.costs)
        level = route_choice.level
        with meanwhile(lambda: level.hierarchy) as hierarchy:
            _ = route_choice._policy, hierarchy()  # so that weights and ranks which do not fit are reported now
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

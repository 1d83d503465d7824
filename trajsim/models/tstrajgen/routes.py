"""TS-TrajGen's answer to "which way": the two trained generators, and the three ways to decode."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np

from trajsim.arrays import Bools, Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.models.tstrajgen.choices import REGRET_UNIT_S, Terrain
from trajsim.models.tstrajgen.config import TSTrajGenConfig
from trajsim.models.tstrajgen.decoding import Router
from trajsim.models.tstrajgen.level import Level, road_level
from trajsim.models.tstrajgen.policy import fold
from trajsim.models.tstrajgen.two_stage import Regions, two_stage
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import RoadNetwork
from trajsim.network.dissection import dissect
from trajsim.network.paths import Paths
from trajsim.network.routing import least_costs
from trajsim.ragged import row_sums

Decode = Literal["sample", "best", "two-stage"]


def checked_decode(decode: Any) -> None:
    if decode not in get_args(Decode):
        raise TrajsimError(f"{decode!r} is no way to decode; use {', '.join(get_args(Decode))}.")


@dataclass(frozen=True, eq=False)
class RouteChoice:
    """`arrays` holds `rank`, `region` and `turn_visits`, and weights under `roads/` and `regions/`."""

    network: RoadNetwork
    arrays: Arrays
    attention: bool

    @classmethod
    def by_regret(cls, network: RoadNetwork, regret_s: float) -> "RouteChoice":
        """An untrained generator: a turn's chance falls by e for each `regret_s` that it adds to the trip's cost."""
        import torch

        from trajsim.models.torch_tools import seeded, weights_of
        from trajsim.models.tstrajgen.generator import Generator

        level = road_level(network, dissect(network))
        with seeded(0, torch.device("cpu")):
            weights = {
                name: 0 * value
                for name, value in weights_of(Generator(level, level.base_cost, TSTrajGenConfig())).items()
            }
        weights["h.seen"] = np.ones_like(weights["h.seen"])
        weights |= {"h.regret_weight": np.array(-REGRET_UNIT_S / regret_s, np.float32), "cost": level.base_cost}
        return cls(network, {"rank": level.rank, **prefixed(roads=weights)}, attention=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out all that can be worked out again."""
        return RouteChoice, (self.network, self.arrays, self.attention)

    def costing(self, cost: Floats) -> "RouteChoice":
        """The same weights, with other costs."""
        changed = replace(self, arrays=self.arrays | {"roads/cost": cost.astype(np.float32)})
        vars(changed)["level"] = self.level  # its hierarchy takes a while to build, and does not depend on costs
        return changed

    @cached_property
    def level(self) -> Level:
        return road_level(self.network, self.arrays["rank"])

    @cached_property
    def router(self) -> Router:
        """The road-level generator, with every road open."""
        return self._router_on(self.level, unprefixed("roads", self.arrays))

    @cached_property
    def _regional(self) -> tuple[Router, Regions]:
        regions = Regions.of(self.network, self.arrays["region"], self.arrays["turn_visits"])
        return self._router_on(regions.level, unprefixed("regions", self.arrays)), regions

    def _router_on(self, level: Level, weights: Arrays) -> Router:
        policy = fold(weights, level, weights["cost"], attention=self.attention)
        return Router(policy, Terrain(level.hierarchy.priced(weights["cost"]), level.end_xy))

    def avoiding(self, closed: Bools) -> Router:
        """The same policy, with a cost to go that enters no closed road. Leaving one stays possible."""
        if not closed.any():
            return self.router
        cost = np.where(closed[self.level.graph.head], np.inf, self.router.terrain.priced.cost)
        return Router(self.router.policy, Terrain(self.level.hierarchy.priced(cost), self.level.end_xy))

    def sampled_metres(self, ends: Ints, period: Ints) -> Floats:
        """The length of one sampled route for each pair in `ends`."""
        paths = self.router.sample(ends[0], ends[1], period, np.random.default_rng(0).integers(2**63, size=len(period)))
        return row_sums(self.network.length_m[paths.nodes], paths.offsets)

    def routes(self, router: Router, decode: Decode, ends: Ints, period: Ints, key: Ints) -> Paths:
        """A route for each pair in `ends`, a (2, trips) array; empty where there is no way."""
        if decode == "sample":
            return router.sample(ends[0], ends[1], period, key)
        if decode == "best" or "regions/cost" not in self.arrays:  # a network can be too small for regions
            return router.best(ends[0], ends[1], period)
        rows = np.flatnonzero(np.isfinite(least_costs(router.terrain.priced, ends[0], ends[1])))
        found = two_stage(router, *self._regional, ends[:, rows], period[rows], key[rows])
        return Paths.empty(len(key)).with_rows(rows, found)

    def finder(self, decode: Decode, closed: Bools, device: str) -> Callable[[Ints, Ints, Ints], Paths]:
        """`routes` as a function of the ends, periods and keys alone. Only sampling runs on a GPU."""
        router = self.avoiding(closed)
        if device == "cpu" or decode != "sample":
            return partial(self.routes, router, decode)
        from trajsim.models.torch_tools import choose_device
        from trajsim.models.tstrajgen.lockstep import Lockstep

        lockstep = Lockstep(router, choose_device(device))
        return lambda ends, period, key: lockstep.sample(ends[0], ends[1], period, key)

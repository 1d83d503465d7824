"""`WeightedDemand`: the trips of another demand, more or less often by their zones. A growth by zone adds such."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.models.demand.contract import Demand, Proposal
from trajsim.models.demand.pair_weights import PairWeights
from trajsim.models.route_choice import RouteChoice
from trajsim.network import Changes
from trajsim.routing import Paths

_FEWEST_CANDIDATES = 500
_MOST_CANDIDATES = 100_000  # in one period


@dataclass(frozen=True, eq=False)
class WeightedDemand(Demand):
    """Draws candidates from a `base`, and chooses among them by their `weights`."""

    base: Demand
    weights: PairWeights

    kind: ClassVar[str] = "weighted"

    @cached_property
    def end_weight(self) -> Floats:  # type: ignore[override]
        """Each road's weight as an origin and as a destination, as (2, roads)."""
        zone, table = self.weights
        origins, destinations = (
            np.bincount(*each, len(table)) for each in zip(zone, self.base.end_weight, strict=True)
        )
        of_zones = np.stack([table @ destinations / destinations.sum(), origins @ table / origins.sum()])
        return np.asarray(self.base.end_weight * of_zones[[[0], [1]], zone].clip(1e-9))

    def propose(
        self, route_choice: RouteChoice, periods: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> Proposal:
        order = np.argsort(periods, kind="stable")
        parts = [
            self._chosen(route_choice, *each, rng) for each in zip(*np.unique(periods, return_counts=True), strict=True)
        ]
        back = np.argsort(order)
        ends, paths, keys = zip(*parts, strict=True)
        return Proposal(np.hstack(ends)[:, back], Paths.concat(paths).take(back), np.concatenate(keys)[back])

    def _chosen(self, route_choice: RouteChoice, period: int, count: int, rng: np.random.Generator) -> Proposal:
        """Choose a `count` of trips for one `period`, by `rng`, among so many candidates that few come twice."""
        size = max(count, _FEWEST_CANDIDATES)
        while True:
            ends, paths, keys = self.base.propose(route_choice, np.full(size, period), None, rng)
            weight = self.weights.of(ends).astype(float)
            if weight.sum() >= count * self.weights.table.max() / 2 or size >= _MOST_CANDIDATES:
                break
            size = min(4 * size, _MOST_CANDIDATES)
        running = np.cumsum(weight if weight.any() else np.ones(size))
        spaced = (rng.permutation(count) + rng.random()) / count
        rows = np.searchsorted(running, spaced * running[-1], side="right").clip(0, size - 1)
        return Proposal(ends[:, rows], paths.take(rows), keys[rows])

    def draw(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        return self.propose(route_choice, periods, None, rng).ends

    def confined(self, end: int, roads: Bools) -> "WeightedDemand":
        return replace(self, base=self.base.confined(end, roads))

    def carried(self, changes: Changes) -> "WeightedDemand":
        return WeightedDemand(self.base.carried(changes), self.weights.carried(changes))

    def check(self) -> None:
        self.base.check()

"""The work of generation on one shard of departures: ends, routes and times. It is a job for `workers`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajsim.arrays import Bools, Floats, Ints
from trajsim.models.demand import Demand
from trajsim.models.travel_time import TravelTimes
from trajsim.models.tstrajgen.routes import Decode, RouteChoice
from trajsim.network.paths import Paths
from trajsim.ragged import offsets_of

_ENDS_STREAM, _ROUTE_STREAM = 2, 3  # `Timetable.shards` uses 0 and 1


class Wishes(NamedTuple):
    shard: int
    period: Ints
    ends: Ints | None = None  # (2, trips); without them, they are drawn


class Drawn(NamedTuple):
    left_out: dict[str, Ints]  # rows, by cause
    kept: Ints  # the other rows
    paths: Paths
    exit_s: Floats


class Drawer:
    def __init__(
        self,
        demand: Demand,
        routes: RouteChoice,
        travel_times: TravelTimes,
        *,
        seed: int,
        decode: Decode,
        closed: Bools,
        device: str,
    ) -> None:
        self.demand, self.routes, self.travel_times, self.seed, self.closed = demand, routes, travel_times, seed, closed
        self.paths_between = routes.finder(decode, closed, device)

    def __call__(self, shards: Sequence[Wishes]) -> list[Drawn]:
        """The shards are routed together, as a GPU needs many trips at once. Each has its own random numbers."""
        ends = [self._ends(wishes) for wishes in shards]
        rngs = [np.random.default_rng([self.seed, _ROUTE_STREAM, wishes.shard]) for wishes in shards]
        periods = [wishes.period for wishes in shards]
        keys = [rng.integers(2**63, size=len(period)) for rng, period in zip(rngs, periods, strict=True)]
        paths = self.paths_between(np.hstack(ends), np.concatenate(periods), np.concatenate(keys))
        firsts = offsets_of(np.array([len(period) for period in periods]))[:-1]
        return [self._timed(paths, *shard) for shard in zip(firsts, ends, periods, rngs, strict=True)]

    def _ends(self, wishes: Wishes) -> Ints:
        if wishes.ends is not None:
            return wishes.ends
        rng = np.random.default_rng([self.seed, _ENDS_STREAM, wishes.shard])
        return self.demand.draw(self.routes.network, self.routes.router.terrain.priced, wishes.period, rng)

    def _timed(self, paths: Paths, first: int, ends: Ints, period: Ints, rng: np.random.Generator) -> Drawn:
        network, luck = self.routes.network, rng.random(len(period))
        whole, left_out = np.ones(len(period), np.bool_), dict[str, Ints]()
        for cause, hit in (
            (f"begins or ends on a road that {network.vclass} may not use", ~network.allowed[ends].all(axis=0)),
            ("begins on a closed road", self.closed[ends[0]]),
            ("ends on a closed road", self.closed[ends[1]]),
            ("cut off from its destination", paths.sizes[first : first + len(period)] == 0),
        ):
            left_out[cause] = np.flatnonzero(whole & hit)
            whole &= ~hit
        kept = np.flatnonzero(whole)
        paths = paths.take(first + kept)
        return Drawn(left_out, kept, paths, self.travel_times.draw(network, paths, period[kept], luck[kept], rng))

"""`RouteDemand`: the demand of a calibrated model, as a pool of routes with the number of trips that take each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError
from trajsim.data import Trips
from trajsim.models.checkpoint import arrays_of
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.contract import Demand, DistrictTraffic, Proposal
from trajsim.models.demand.departures import DepartureIntervals
from trajsim.models.demand.ranges import FlowRanges
from trajsim.models.route_choice import RouteChoice
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import Changes
from trajsim.routing import Paths

if TYPE_CHECKING:
    from trajsim.models.carrying.cordon import Cordon

_MOST_AT_ONCE = 2_000_000  # trips
_SLOTS_AN_HOUR = 3_600_000 // SLOT_MS


@dataclass(frozen=True, eq=False)
class RouteDemand(Demand):
    """A pool of routes. A pattern says how many trips take each, and the mix says when a pattern's trips depart.

    Attributes:
        ends: The first and the last road of each route, as (2, routes).
        paths: The routes. Where one is empty, the route choice draws it anew for each trip.
        keys: The random key with which each was drawn, so that a scheme changes only what it concerns. With
            -1, each trip has its own.
        weights: Trips, as (patterns, routes).
        mix: The share of each pattern that departs in each quarter of an hour of a working day, and then of a day
            off, as (2 * SLOTS, patterns).
        roads: The number of roads in the network.
        ranges: How well the counts pin down each road's flow, if there were counts.
        keeps_habits: Whether it shows single people's habits. A model that has such a part is like-real.
    """

    ends: Ints
    paths: Paths
    keys: Ints
    weights: Floats
    mix: Floats
    roads: int
    ranges: FlowRanges | None = None
    keeps_habits: bool = False

    kind: ClassVar[str] = "routes"

    @property
    def rate(self) -> Floats:
        """The trips in each quarter of an hour, as (2, SLOTS): on a working day, and on a day off."""
        return np.asarray(self.mix @ self.weights.sum(axis=1, dtype=float)).reshape(2, SLOTS)

    @cached_property
    def end_weight(self) -> Floats:  # type: ignore[override]
        """Each road's weight as an origin and as a destination, as (2, roads)."""
        weight = self._weight_of(self.mix.sum(axis=0))
        return np.stack([np.bincount(roads, weight, self.roads) for roads in self.ends])

    def _weight_of(self, mix: Floats) -> Floats:
        """Give each route's trips under one `mix`. In a time without trips, that of the whole day serves."""
        mix = mix if mix.any() else self.mix.sum(axis=0)
        return np.asarray(sum(mix[each] * self.weights[each].astype(float) for each in np.flatnonzero(mix)))

    def pick(self, periods: Ints, rng: np.random.Generator) -> Ints:
        """Draw a route by `rng` for each of the `periods` in which some trips depart."""
        picks = np.empty(len(periods), np.int64)
        for period in np.unique(periods):
            running = np.cumsum(self._weight_of(self.mix.reshape(-1, _SLOTS_AN_HOUR, len(self.weights))[period].sum(0)))
            rows = np.flatnonzero(periods == period)
            picks[rows] = np.searchsorted(running, rng.random(len(rows)) * running[-1], side="right")
        return picks

    def draw(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        return np.asarray(self.ends[:, self.pick(periods, rng)])

    def propose(
        self, route_choice: RouteChoice, periods: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> Proposal:
        picks = self.pick(periods, rng) if picks is None else picks
        return Proposal(self.ends[:, picks], self.paths.take(picks), self.keys[picks])

    def departing(self, intervals: DepartureIntervals, count: int, *seed: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Draw trips so that each interval and each route gets its share of them, to within one trip."""
        rng = np.random.default_rng([*seed, 5])
        expected = intervals.trips.sum(axis=1)
        is_off = intervals.trips.argmax(axis=1)
        mixes = self.mix[is_off * SLOTS + intervals.slot]
        shares = np.round(mixes / mixes.sum(axis=1, keepdims=True).clip(1e-30), 6)
        before = np.append(0, np.cumsum(expected)) * count / expected.sum()
        for _, group in groupby(range(len(expected)), key=lambda at: shares[at].tobytes()):
            first, *_, last = 2 * list(group)
            start, stop = np.rint(before[[first, last + 1]]).astype(np.int64).tolist()
            running = np.cumsum(self._weight_of(mixes[first]))
            for at in range(start, stop, _MOST_AT_ONCE):
                size = min(stop - at, _MOST_AT_ONCE)
                spaced = (np.arange(size) + rng.uniform(0.01, 0.99)) / size
                picks = rng.permutation(np.searchsorted(running, spaced * running[-1], side="right"))
                share = (at - start + np.arange(size) + rng.random(size)) / (stop - start)
                place = before[first] + share * (before[last + 1] - before[first])
                interval = (np.searchsorted(before, place, side="right") - 1).clip(first, last)
                within = ((place - before[interval]) / np.diff(before)[interval]).clip(0, 1 - 1e-9)
                depart_ms = intervals.start_ms[interval] + (within * intervals.length_ms[interval]).astype(np.int64)
                yield depart_ms, intervals.hour[interval] + 24 * is_off[interval], picks

    def without_routes(self, ends: Ints | None = None) -> "RouteDemand":
        """Give this demand with its routes left to the route choice, and perhaps with other `ends`."""
        return replace(self, ends=self.ends if ends is None else ends, paths=Paths.empty(len(self.keys)))

    def confined(self, end: int, roads: Bools) -> "RouteDemand":
        """Give this demand with its origins (`end` 0) or its destinations (1) moved onto some `roads`."""
        ends = self.ends.copy()
        ends[end] = np.random.default_rng(0).choice(np.flatnonzero(roads), len(self.keys))
        return self.without_routes(ends)

    def carried(self, changes: Changes) -> "RouteDemand":
        moved = self.without_routes(changes.serving[[[0], [1]], self.ends])  # the routes stay with the baseline
        return replace(moved, roads=len(changes.new), ranges=self.ranges and self.ranges.carried(changes))

    def in_district(self, cordon: "Cordon") -> DistrictTraffic | None:
        """Clip each route at a `cordon`. Its trips enter as much later as they would."""
        picks = np.arange(len(self.keys))
        period = np.full(len(picks), self.rate.argmax() // _SLOTS_AN_HOUR)
        trips = Trips.concat(list(cordon.clipped(0 * picks, period, picks)))
        if not len(trips):
            return None
        route = np.array(trips.extras["row"])
        later = np.minimum(trips.depart_ms / SLOT_MS, cordon.LATEST_ENTRY)
        weights = [
            self.weights[:, route] * (1 - np.abs(later - shift)).clip(0) for shift in range(int(later.max()) + 2)
        ]
        by_day = self.mix.reshape(2, SLOTS, -1)
        mix = np.hstack([np.roll(by_day, shift, axis=1).reshape(2 * SLOTS, -1) for shift in range(len(weights))])
        clipped = replace(
            self.carried(cordon.changes),
            ends=np.stack([trips.first_edge, trips.last_edge]),
            paths=trips.paths,
            keys=self.keys[route],
            weights=np.vstack(weights).astype(np.float32),
            mix=mix,
        )
        departing = np.where(self.mix.any(axis=1, keepdims=True), self.mix, self.mix.sum(axis=0))
        entering = departing @ np.sum(weights, axis=2).T
        return DistrictTraffic(
            clipped, entering / (departing @ self.weights.sum(axis=1, dtype=float)).clip(1e-300)[:, None]
        )

    def check(self) -> None:
        """Raise a `TrajsimError` unless the arrays fit together. Compiled code trusts their indices."""
        routes = len(self.keys)
        offsets = self.paths.offsets
        if not (
            (self.ends.shape, offsets.shape, self.weights.shape[1:]) == ((2, routes), (routes + 1,), (routes,))
            and self.mix.shape == (2 * SLOTS, len(self.weights))
            and (offsets[0], offsets[-1]) == (0, len(self.paths.nodes))
            and all(
                each.min(initial=0) >= 0 for each in (self.ends, *self.paths, self.paths.sizes, self.weights, self.mix)
            )
            and max(self.ends.max(), self.paths.nodes.max(initial=0)) < self.roads
            and 0 < self.rate.sum() < np.inf
        ):
            raise TrajsimError("The routes of the model's demand do not fit together; calibrate it again.")

    def to_arrays(self) -> Arrays:
        arrays = arrays_of(self) | self.paths._asdict() | {"roads": np.array([self.roads])}
        return arrays | (prefixed(ranges=arrays_of(self.ranges)) if self.ranges else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "RouteDemand":
        ranges = unprefixed("ranges", arrays)
        return cls(
            arrays["ends"], Paths(arrays["nodes"], arrays["offsets"]), arrays["keys"], arrays["weights"], arrays["mix"],
            int(arrays["roads"][0]), FlowRanges(**ranges) if ranges else None,
        )  # fmt: skip

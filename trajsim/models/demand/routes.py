"""`RouteDemand`: the demand of a calibrated model, as a pool of routes with the number of trips that take each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError
from trajsim.models.checkpoint import arrays_of
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.departures import DepartureIntervals
from trajsim.models.demand.ranges import FlowRanges
from trajsim.models.route_choice import RouteChoice
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.routing import Paths

_MOST_AT_ONCE = 2_000_000  # trips
_SLOTS_AN_HOUR = 3_600_000 // SLOT_MS


@dataclass(frozen=True, eq=False)
class RouteDemand:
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
    """

    ends: Ints
    paths: Paths
    keys: Ints
    weights: Floats
    mix: Floats
    roads: int
    ranges: FlowRanges | None = None

    @property
    def rate(self) -> Floats:
        """The trips in each quarter of an hour, as (2, SLOTS): on a working day, and on a day off."""
        return np.asarray(self.mix @ self.weights.sum(axis=1, dtype=float)).reshape(2, SLOTS)

    @cached_property
    def end_weight(self) -> Floats:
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
        """Draw the ends of trips, as `ODDemand.draw` does with a `route_choice`, some `periods` and `rng`."""
        return np.asarray(self.ends[:, self.pick(periods, rng)])

    def departing(self, intervals: DepartureIntervals, count: int, *seed: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Draw trips so that each interval and each route gets its share of them, to within one trip.

        Args:
            intervals: When they depart.
            count: How many there are.
            *seed: It fixes them.

        Yields:
            Some trips' departures, periods and routes, in order of departure.
        """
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
        """Give its arrays, under the names that a model file has for them."""
        arrays = arrays_of(self) | self.paths._asdict() | {"roads": np.array([self.roads])}
        return arrays | (prefixed(ranges=arrays_of(self.ranges)) if self.ranges else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "RouteDemand":
        """Open the demand that `to_arrays` gave these `arrays` for."""
        ranges = unprefixed("ranges", arrays)
        return cls(
            arrays["ends"], Paths(arrays["nodes"], arrays["offsets"]), arrays["keys"], arrays["weights"], arrays["mix"],
            int(arrays["roads"][0]), FlowRanges(**ranges) if ranges else None,
        )  # fmt: skip

"""`TimedDemand`: a pool of trips that each have their own time of day, such as those of a development."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, clock
from trajsim.models.checkpoint import arrays_of
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.contract import Demand, Proposal
from trajsim.models.demand.departures import DepartureIntervals
from trajsim.models.route_choice import RouteChoice
from trajsim.models.weights import Arrays
from trajsim.network import Changes
from trajsim.routing import Paths


@dataclass(frozen=True, eq=False)
class TimedDemand(Demand):
    """Trips in order of their departure. Their routes are left to the route choice.

    Attributes:
        ends: The first and the last road of each, as (2, trips).
        depart_ms: Its time since midnight, and a day more on a day off.
        weight: How many real trips it stands for.
        roads: The number of roads in the network.
    """

    ends: Ints
    depart_ms: Ints
    weight: Floats
    roads: int

    kind: ClassVar[str] = "timed"

    @property
    def by_slot(self) -> Floats:
        """The trips in each quarter of an hour, as (2, SLOTS): on a working day, and on a day off."""
        return np.bincount(self.depart_ms // SLOT_MS, self.weight, 2 * SLOTS).reshape(2, SLOTS).astype(float)

    @cached_property
    def end_weight(self) -> Floats:  # type: ignore[override]
        """Each road's weight as an origin and as a destination, as (2, roads)."""
        return np.stack([np.bincount(roads, self.weight, self.roads) for roads in self.ends])

    def _pick(self, begin_ms: Ints, length_ms: Ints | int, share: Floats) -> Ints:
        """Find the trip at some `share` of those in each span from `begin_ms`, or of all if that has none."""
        before = np.append(0, np.cumsum(self.weight, dtype=float))
        low, high = before[np.searchsorted(self.depart_ms, [begin_ms, begin_ms + length_ms])]
        place = np.where(high > low, low + share * (high - low), share * before[-1])
        return np.asarray((np.searchsorted(before, place, side="right") - 1).clip(0, len(self.weight) - 1))

    def departing(self, intervals: DepartureIntervals, count: int, *seed: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Draw trips so that each interval gets its share of them, and each keeps its own time."""
        rng = np.random.default_rng([*seed, 5])
        expected = intervals.trips.ravel()
        running = np.cumsum(expected)
        place = (np.arange(count) + rng.uniform(1e-6, 1 - 1e-6, count)) / count * running[-1]
        cell = np.searchsorted(running, place)
        share = (1 - (running[cell] - place) / expected[cell]).clip(0, 1 - 1e-9)
        interval, is_off = np.divmod(cell, 2)
        start_ms, length_ms = intervals.start_ms[interval], intervals.length_ms[interval]
        begin_ms = is_off * clock.DAY_MS + intervals.slot[interval] * SLOT_MS + start_ms % SLOT_MS
        picks = self._pick(begin_ms, length_ms, share)
        own_ms = self.depart_ms[picks] - begin_ms
        depart_ms = start_ms + np.where((own_ms >= 0) & (own_ms < length_ms), own_ms, share * length_ms).astype(
            np.int64
        )
        order = np.argsort(depart_ms, kind="stable")
        yield depart_ms[order], (intervals.hour[interval] + 24 * is_off)[order], picks[order]

    def draw(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        begin_ms = periods.astype(np.int64) * clock.HOUR_MS
        return np.asarray(self.ends[:, self._pick(begin_ms, clock.HOUR_MS, rng.random(len(periods)))])

    def propose(
        self, route_choice: RouteChoice, periods: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> Proposal:
        ends = self.draw(route_choice, periods, rng) if picks is None else self.ends[:, picks]
        return Proposal(ends, Paths.empty(len(periods)), np.full(len(periods), -1))

    def confined(self, end: int, roads: Bools) -> "TimedDemand":
        ends = self.ends.copy()
        ends[end] = np.random.default_rng(0).choice(np.flatnonzero(roads), len(self.weight))
        return replace(self, ends=ends)

    def carried(self, changes: Changes) -> "TimedDemand":
        return replace(self, ends=changes.serving[[[0], [1]], self.ends], roads=len(changes.new))

    def check(self) -> None:
        """Raise a `TrajsimError` unless the arrays fit together. Compiled code trusts their indices."""
        if not (
            self.ends.shape == (2, len(self.weight)) == (2, len(self.depart_ms))
            and self.weight.any()
            and min(self.ends.min(), self.weight.min(), np.diff(self.depart_ms, prepend=0).min()) >= 0
            and self.ends.max() < self.roads
        ):
            raise TrajsimError("The trips of the model's demand do not fit together; make the forecast again.")

    def to_arrays(self) -> Arrays:
        return arrays_of(self) | {"roads": np.array([self.roads])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TimedDemand":
        return cls(arrays["ends"], arrays["depart_ms"], arrays["weight"], int(arrays["roads"][0]))

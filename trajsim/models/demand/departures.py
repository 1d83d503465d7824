"""When trips begin: a rate for each quarter of an hour, on weekdays and at weekends."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock, log

SLOT_MS = clock.HOUR_MS // 4
SLOTS = clock.DAY_MS // SLOT_MS
SHARD = 4096  # trips; random numbers are keyed by the shard, so this is part of what a seed means


class NoDepartures(TrajsimError):
    """The model saw no trip begin in the time that was asked for."""


@dataclass(frozen=True)
class DepartureIntervals:
    """The stretches of time in which a request's trips depart, in order."""

    start_ms: Ints
    length_ms: Ints
    trips: Floats  # (stretches, day types): how many are expected
    hour: Ints

    def shards(self, count: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
        """`count` departures in order, a shard at a time, each with its period.

        Sorted uniform numbers are running sums of exponential ones. Each shard's sum is drawn first, so
        that any shard can be made without holding the others.
        """
        sizes = np.diff(np.append(np.arange(0, count, SHARD), count))
        sums = np.cumsum(np.random.default_rng([seed, 0]).standard_gamma(np.append(sizes, 1)))
        bounds = np.append(0, sums / sums[-1])
        for shard, size in enumerate(sizes):
            rng = np.random.default_rng([seed, 1, shard])
            shares = np.append(np.sort(rng.uniform(bounds[shard], bounds[shard + 1], size - 1)), bounds[shard + 1])
            yield self._at(shares, rng)

    def _at(self, shares: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
        expected = self.trips.sum(axis=1)
        before = np.cumsum(expected) - expected
        position = shares * expected.sum()
        stretch = np.searchsorted(before, position, side="right") - 1
        within = np.minimum((position - before[stretch]) / expected[stretch], 1 - 1e-9)
        weekend = rng.random(len(shares)) * expected[stretch] >= self.trips[stretch, 0]
        depart_ms = self.start_ms[stretch] + (within * self.length_ms[stretch]).astype(np.int64)
        return depart_ms, self.hour[stretch] + 24 * weekend


@dataclass(frozen=True)
class Departures:
    """How many trips depart in each quarter of an hour, on weekdays and at weekends."""

    rate: Floats  # (day types, SLOTS): trips per day
    days: Ints  # how many days of each type the data has
    span_ms: Ints  # the earliest time of day at which a trip began, and just after the latest
    nominal_day: Ints  # one number, in days since 1970: the date that an average day is given

    @classmethod
    def fit(cls, depart_ms: Ints, timezone: str) -> "Departures":
        """Learn the rates from real departures `depart_ms`, in milliseconds since 1970, in a city in `timezone`."""
        local = clock.to_local(depart_ms, timezone)
        day, time = np.divmod(local, clock.DAY_MS)
        dates, per_date = np.unique(day, return_counts=True)
        # A stray date, such as a receiver's 1980, is no day of observation.
        typical = np.median(np.repeat(per_date, per_date))
        dates = dates[(per_date >= typical / 100) | (dates == dates[0]) | (dates == dates[-1])]
        slot = dates[:, None] * SLOTS + np.arange(SLOTS)
        watched = (slot >= local.min() // SLOT_MS) & (slot <= local.max() // SLOT_MS)
        kind = clock.day_type(dates)
        exposure = np.array([watched[kind == each].sum(axis=0) for each in (0, 1)])
        counts = np.bincount(clock.day_type(day) * SLOTS + time // SLOT_MS, minlength=2 * SLOTS).reshape(2, SLOTS)
        # A slot that was never watched on one type of day takes the other type's rate.
        rate = counts / np.maximum(exposure, 1)
        rate = np.where((exposure == 0) & (counts == 0), rate[::-1], rate)
        lengths = np.diff(clock.from_local(np.add.outer(dates, [0, 1]).ravel() * clock.DAY_MS, timezone))[::2]
        ordinary = dates[lengths == clock.DAY_MS] if (lengths == clock.DAY_MS).any() else dates + 1
        nominal = ordinary[np.argmin(np.abs(ordinary - np.median(day)))]
        return cls(rate, np.bincount(kind, minlength=2), np.array([time.min(), time.max() + 1]), np.array([nominal]))

    @property
    def trips_per_day(self) -> float:
        """The trips of an average day."""
        return float(self.rate.sum(axis=1) @ self.days / self.days.sum())

    def intervals(self, date: dt.date | None, begin_ms: int, end_ms: int, timezone: str) -> DepartureIntervals:
        """From `begin_ms` on `date` to the next `end_ms`; without a date, on an average day of the data."""
        day = int(self.nominal_day[0]) if date is None else clock.day_number(date)
        begin_ms %= clock.DAY_MS
        until = end_ms if end_ms > begin_ms else end_ms + clock.DAY_MS
        later, slot = np.divmod(np.arange(2 * SLOTS), SLOTS)
        start, stop = (np.clip(edge * SLOT_MS, *self.span_ms) + later * clock.DAY_MS for edge in (slot, slot + 1))
        first = np.clip(start, begin_ms, until)
        last = np.clip(stop, begin_ms, until)
        mix = self.days / self.days.sum() if date is None else np.eye(2)[clock.day_type(day + later)]
        trips = self.rate.T[slot] * mix * ((last - first) / np.maximum(stop - start, 1))[:, None]
        local = day * clock.DAY_MS + first
        start_ms = clock.from_local(local, timezone)
        kept = (trips.sum(axis=1) > 0) & (clock.to_local(start_ms, timezone) == local)
        if not kept.any():
            window, seen = (" and ".join(map(clock.format_time, span)) for span in ((begin_ms, end_ms), self.span_ms))
            raise NoDepartures(
                f"The model saw no departure between {window} on such a day (all lie between {seen}); "
                "change `begin`, `end` or `date`."
            )
        if date is not None and not self.days[kind := int(clock.day_type(np.array(day)))]:
            log.info("The data has no %s, so %s is drawn like its other days.", clock.DAY_TYPES[kind], date)
        return DepartureIntervals(
            start_ms[kept], (last - first)[kept], trips[kept], slot[kept] * SLOT_MS // clock.HOUR_MS
        )

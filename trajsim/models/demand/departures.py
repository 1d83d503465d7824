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
    """The intervals of time in which a request's trips depart, in order."""

    start_ms: Ints
    length_ms: Ints
    trips: Floats  # (intervals, day types): how many are expected
    hour: Ints

    def shards(self, count: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield `count` departures in order, a shard at a time, with their periods. `seed` fixes them.

        Sorted uniform numbers are running sums of exponential ones. Each shard's sum is drawn first, so that any
        shard can be made without holding the others.
        """
        sizes = np.diff(np.append(np.arange(0, count, SHARD), count))
        sums = np.cumsum(np.random.default_rng([seed, 0]).standard_gamma(np.append(sizes, 1)))
        bounds = np.append(0, sums / sums[-1])
        for shard, size in enumerate(sizes):
            rng = np.random.default_rng([seed, 1, shard])
            shares = np.append(np.sort(rng.uniform(bounds[shard], bounds[shard + 1], size - 1)), bounds[shard + 1])
            yield self._at(shares, rng)

    def _at(self, shares: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Give the times by which these `shares` of the trips have departed, and draw their periods."""
        expected = self.trips.sum(axis=1)
        before = np.cumsum(expected) - expected
        position = shares * expected.sum()
        interval = np.searchsorted(before, position, side="right") - 1
        within = np.minimum((position - before[interval]) / expected[interval], 1 - 1e-9)
        weekend = rng.random(len(shares)) * expected[interval] >= self.trips[interval, 0]
        depart_ms = self.start_ms[interval] + (within * self.length_ms[interval]).astype(np.int64)
        return depart_ms, self.hour[interval] + 24 * weekend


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
        observed = (slot >= local.min() // SLOT_MS) & (slot <= local.max() // SLOT_MS)
        day_type = clock.day_type(dates)
        exposure = np.array([observed[day_type == each].sum(axis=0) for each in (0, 1)])
        counts = np.bincount(clock.day_type(day) * SLOTS + time // SLOT_MS, minlength=2 * SLOTS).reshape(2, SLOTS)
        # A slot that was never observed on one type of day takes the other type's rate.
        rate = counts / np.maximum(exposure, 1)
        rate = np.where((exposure == 0) & (counts == 0), rate[::-1], rate)
        lengths = np.diff(clock.from_local(np.add.outer(dates, [0, 1]).ravel() * clock.DAY_MS, timezone))[::2]
        ordinary = dates[lengths == clock.DAY_MS] if (lengths == clock.DAY_MS).any() else dates + 1
        nominal = ordinary[np.argmin(np.abs(ordinary - np.median(day)))]
        return cls(
            rate=rate,
            days=np.bincount(day_type, minlength=2),
            span_ms=np.array([time.min(), time.max() + 1]),
            nominal_day=np.array([nominal]),
        )

    @property
    def trips_per_day(self) -> float:
        """The trips of an average day."""
        return float(self.rate.sum(axis=1) @ self.days / self.days.sum())

    def intervals(self, date: dt.date | None, begin_ms: int, end_ms: int, timezone: str) -> DepartureIntervals:
        """Say how many trips to expect in each part of a window of time.

        Args:
            date: The day on which the window begins. With None it is an average day of the data.
            begin_ms: The local time of day at which it begins.
            end_ms: The local time of day at which it ends, on the next day unless that is after `begin_ms`.
            timezone: The city's.

        Returns:
            The intervals in which any trip is expected. If there is none, `NoDepartures` is raised.
        """
        day = int(self.nominal_day[0]) if date is None else clock.day_number(date)
        begin_ms %= clock.DAY_MS
        until = end_ms if end_ms > begin_ms else end_ms + clock.DAY_MS
        days_later, slot = np.divmod(np.arange(2 * SLOTS), SLOTS)
        edges = np.stack([slot, slot + 1]) * SLOT_MS
        within_span = np.clip(edges, *self.span_ms)
        # A rate that was put outside the span fills its whole slot.
        start, stop = np.where(within_span[1] > within_span[0], within_span, edges) + days_later * clock.DAY_MS
        first = np.clip(start, begin_ms, until)
        last = np.clip(stop, begin_ms, until)
        mix = self.days / self.days.sum() if date is None else np.eye(2)[clock.day_type(day + days_later)]
        trips = self.rate.T[slot] * mix * ((last - first) / np.maximum(stop - start, 1))[:, None]
        local = day * clock.DAY_MS + first
        start_ms = clock.from_local(local, timezone)
        kept = (trips.sum(axis=1) > 0) & (clock.to_local(start_ms, timezone) == local)
        if not kept.any():
            window = " and ".join(map(clock.format_time, (begin_ms, end_ms)))
            seen = " and ".join(map(clock.format_time, self.span_ms))
            raise NoDepartures(
                f"The model saw no departure between {window} on such a day (all lie between {seen}); "
                "change `begin`, `end` or `date`."
            )
        day_type = int(clock.day_type(np.array(day)))
        if date is not None and not self.days[day_type]:
            log.info("The data has no %s, so %s is drawn like its other days.", clock.DAY_TYPES[day_type], date)
        return DepartureIntervals(
            start_ms=start_ms[kept],
            length_ms=(last - first)[kept],
            trips=trips[kept],
            hour=slot[kept] * SLOT_MS // clock.HOUR_MS,
        )

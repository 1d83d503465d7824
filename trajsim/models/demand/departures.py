"""When trips begin: a rate for each quarter of an hour, on each type of day."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, clock, log
from trajsim.data import DaysOff
from trajsim.models.demand.calendar import SLOT_MS, SLOTS, Calendar
from trajsim.models.totals import rounded

SHARD = 4096  # trips; random numbers are keyed by the shard, so this is part of what a seed means


class NoDepartures(TrajsimError):
    """The model saw no trip begin in the time that was asked for."""


@dataclass(frozen=True)
class DepartureIntervals:
    """The intervals of time in which a request's trips depart, in order."""

    start_ms: Ints
    length_ms: Ints
    trips: Floats  # (intervals, 2): how many are expected, as on a working day and as on a day off
    slot: Ints  # of the day

    @property
    def hour(self) -> Ints:
        """The local hour of each interval."""
        return self.slot * SLOT_MS // clock.HOUR_MS

    def shards(self, count: int, *seed: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield `count` departures in order, a shard at a time, with their periods. `seed` fixes them.

        Sorted uniform numbers are running sums of exponential ones. Each shard's sum is drawn first, so that any
        shard can be made without holding the others.
        """
        sizes = np.diff(np.append(np.arange(0, count, SHARD), count))
        sums = np.cumsum(np.random.default_rng([*seed, 0]).standard_gamma(np.append(sizes, 1)))
        bounds = np.append(0, sums / sums[-1])
        for shard, size in enumerate(sizes):
            rng = np.random.default_rng([*seed, 1, shard])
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
    """How many trips depart in each quarter of an hour, on each type of day.

    By default there are two types: Monday to Friday, and the weekend. Each holiday of the data is a type of its own.
    """

    rate: Floats  # (day types, SLOTS): trips per day
    days: Ints  # how much each type weighs in an average day
    span_ms: Ints  # the earliest time of day at which a trip began, and just after the latest
    nominal_day: Ints  # one number, in days since 1970: the date that an average day is given
    weekday_type: Ints = field(default_factory=lambda: np.array([0, 0, 0, 0, 0, 1, 1]))  # from Monday
    weekday_seen: Bools = field(default_factory=lambda: np.ones(7, np.bool_))  # if not, its type is that of others
    weekend: Ints = field(default_factory=lambda: np.array([5, 6]))
    holidays: Ints = field(
        default_factory=lambda: np.empty(0, np.int64)
    )  # in days since 1970; they have the last types
    keeps_habits: bool = False  # whether it shows single people's; a model that has such a part is like-real

    @classmethod
    def fit(cls, depart_ms: Ints, timezone: str, calendar: Calendar | None = None) -> "Departures":
        """Learn the rates of real departures.

        Args:
            depart_ms: The departures, in milliseconds since 1970.
            timezone: The city's.
            calendar: Their calendar. By default it is found from them alone.

        Returns:
            The departures.
        """
        calendar = calendar or Calendar.of(depart_ms, timezone)
        days_off = calendar.days_off
        dates = calendar.dates
        weekday = clock.weekday(dates)
        rows = [np.isin(weekday, group) & calendar.is_ordinary for group in calendar.alike]
        rate = np.stack([_rate(calendar, some) for some in rows])
        weekday_type = _weekday_types(calendar, np.array([some.sum() for some in rows]) * (1 + rate.sum(axis=1)))
        # A holiday that was not logged is like those that were, or else like the quietest day of the week.
        is_holiday = np.isin(dates, days_off.holidays) & calendar.logged.any(axis=1)
        usual = _rate(calendar, is_holiday) if is_holiday.any() else rate[rate.sum(axis=1).argmin()]
        holidays = [_rate(calendar, dates == day) if day in dates[is_holiday] else usual for day in days_off.holidays]
        # An average day is that of a whole week, if the data has one.
        seen = np.isin(np.arange(7), weekday[calendar.is_ordinary])
        averaged = np.arange(7) if seen.all() else weekday[calendar.is_ordinary]

        day, time = np.divmod(clock.to_local(depart_ms[calendar.is_counted], timezone), clock.DAY_MS)
        busy = dates[calendar.is_ordinary & calendar.counts.any(axis=1)]
        busy = busy if days_off.include(busy).all() else busy[~days_off.include(busy)]
        lengths = np.diff(clock.from_local(np.add.outer(busy, [0, 1]).ravel() * clock.DAY_MS, timezone))[::2]
        ordinary = busy[lengths == clock.DAY_MS] if (lengths == clock.DAY_MS).any() else busy + 1
        return cls(
            rate=np.vstack([rate, *holidays]),
            days=np.bincount(weekday_type[averaged], minlength=len(rate) + len(holidays)),
            span_ms=np.array([time.min(), time.max() + 1]),
            nominal_day=np.array([ordinary[np.argmin(np.abs(ordinary - np.median(day)))]]),
            weekday_type=weekday_type,
            weekday_seen=seen,
            weekend=np.array(days_off.weekend, np.int64),
            holidays=np.array(days_off.holidays, np.int64),
        )

    @property
    def days_off(self) -> DaysOff:
        """The weekend and the holidays."""
        return DaysOff(tuple(self.weekend.tolist()), tuple(self.holidays.tolist()))

    @property
    def is_off(self) -> Ints:
        """For each type of day, 1 if it is a holiday or mostly of the weekend, and otherwise 0."""
        types = len(self.rate)
        off = np.bincount(self.weekday_type, np.isin(np.arange(7), self.weekend), types)
        return np.asarray(2 * off >= np.bincount(self.weekday_type, minlength=types), np.int64)

    def has_calendar_of(self, other: "Departures") -> bool:
        """Tell whether some `other` departures have the same types of day and the same average day."""
        calendar = ("days", "nominal_day", "weekday_type", "weekday_seen", "weekend", "holidays")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in calendar)

    def type_of(self, day: Ints) -> Ints:
        """Give the type of each `day`, counted from 1970."""
        holiday_type = len(self.rate) - len(self.holidays) + np.searchsorted(self.holidays, day)
        return np.where(np.isin(day, self.holidays), holiday_type, self.weekday_type[clock.weekday(day)])

    def cell_of(self, depart_ms: Ints, timezone: str) -> Ints:
        """Give the place in the flattened `rate` of each of `depart_ms`, in a city in `timezone`."""
        day, time = np.divmod(clock.to_local(depart_ms, timezone), clock.DAY_MS)
        return np.asarray(self.type_of(day) * SLOTS + time // SLOT_MS)

    def why_at_rest(self, date: dt.date) -> str | None:
        """Say why no trip at all departs on a `date`, or give None if some do."""
        day = clock.day_number(date)
        if self.rate[self.type_of(np.array(day))].any():
            return None
        reason = "that date is a holiday" if day in self.holidays else f"it does on {clock.WEEKDAYS[date.weekday()]}s"
        return f"There are no trips on {date}: the fleet rests, as {reason} in the data."

    def describe(self) -> dict[str, Any]:
        """Give the trips of a day on each group of weekdays that are alike, and the weekdays that the data lacks."""
        names = np.array(clock.WEEKDAYS)
        groups = [self.weekday_seen & (self.weekday_type == each) for each in range(len(self.rate))]
        totals = map(rounded, self.rate.sum(axis=1).tolist())
        by_group = {", ".join(names[group]): trips for group, trips in zip(groups, totals, strict=True) if group.any()}
        return {"trips_on": by_group, "weekdays_never_logged": names[~self.weekday_seen].tolist()}

    @property
    def trips_per_day(self) -> float:
        """The trips of an average day."""
        return float(self.rate.sum(axis=1) @ self.days / self.days.sum())

    def intervals(self, date: dt.date | None, begin_ms: int, end_ms: int, timezone: str) -> DepartureIntervals:
        """Give what `within` does for a `date` from `begin_ms` to `end_ms` in a `timezone`.

        If no trip is expected in that time, `NoDepartures` is raised.
        """
        intervals = self.within(date, begin_ms, end_ms, timezone)
        if not len(intervals.slot):
            window = " and ".join(map(clock.format_time, (begin_ms % clock.DAY_MS, end_ms)))
            seen = " and ".join(map(clock.format_time, self.span_ms))
            raise NoDepartures(
                f"The model saw no departure between {window} on such a day (all lie between {seen}); "
                "change `begin`, `end` or `date`."
            )
        if date is not None and clock.day_number(date) not in self.holidays:
            weekday = date.weekday()
            own = self.weekday_type[weekday]
            is_borrowed = not self.days[own] and (self.rate == self.rate[own]).all(axis=1).sum() > 1
            if is_borrowed or not self.weekday_seen[weekday]:
                log.info(
                    "The data has no %s, so the trips of %s are estimated from its other days.",
                    clock.WEEKDAYS[weekday],
                    date,
                )
        return intervals

    def within(self, date: dt.date | None, begin_ms: int, end_ms: int, timezone: str) -> DepartureIntervals:
        """Say how many trips to expect in each part of a window of time.

        Args:
            date: The day on which the window begins. With None it is an average day of the data.
            begin_ms: The local time of day at which it begins.
            end_ms: The local time of day at which it ends, on the next day unless that is after `begin_ms`.
            timezone: The city's.

        Returns:
            The intervals in which any trip is expected.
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
        if date is None:
            expected = self._average_day()[slot]
        else:
            is_off = self.days_off.include(day + days_later)
            expected = self.rate[self.type_of(day + days_later), slot][:, None] * np.eye(2)[is_off.astype(int)]
        trips = expected * ((last - first) / np.maximum(stop - start, 1))[:, None]
        local = day * clock.DAY_MS + first
        start_ms = clock.from_local(local, timezone)
        kept = (trips.sum(axis=1) > 0) & (clock.to_local(start_ms, timezone) == local)
        return DepartureIntervals(
            start_ms=start_ms[kept], length_ms=(last - first)[kept], trips=trips[kept], slot=slot[kept]
        )

    def _average_day(self) -> Floats:
        """Give the trips in each slot of an average day, as (SLOTS, 2): those of working days, and of days off."""
        types = self.weekday_type[self.weekday_seen]
        is_off = np.isin(np.flatnonzero(self.weekday_seen), self.weekend)
        off_share = np.bincount(types, is_off, len(self.rate)) / np.maximum(np.bincount(types, None, len(self.rate)), 1)
        weighted = self.rate.T * (self.days / self.days.sum())
        return np.column_stack([(weighted * share).sum(axis=1) for share in (1 - off_share, off_share)])


def _rate(calendar: Calendar, rows: Bools) -> Floats:
    """Give the mean departures in each slot of the dates at `rows`.

    A slot that was never logged on them takes the rate of the other dates, scaled to how busy they are in the rest.
    """
    counts = calendar.counts
    logged = calendar.logged
    times = logged[rows].sum(axis=0)
    others = counts[calendar.is_ordinary].sum(axis=0) / np.maximum(logged[calendar.is_ordinary].sum(axis=0), 1)
    expected = others @ times
    level = counts[rows].sum() / expected if expected else 1.0
    return np.asarray(np.where(times > 0, counts[rows].sum(axis=0) / np.maximum(times, 1), level * others))


def _weekday_types(calendar: Calendar, evidence: Floats) -> Ints:
    """Give each weekday its group. One that was never logged joins the best known of its kind, or else of all."""
    weekend = calendar.days_off.weekend
    types = np.empty(7, np.int64)
    for weekday in range(7):
        is_own = [weekday in group for group in calendar.alike]
        is_of_its_kind = [(group[0] in weekend) == (weekday in weekend) for group in calendar.alike]
        types[weekday] = np.lexsort(np.array([evidence, is_of_its_kind, is_own]))[-1]
    return types

"""`Calendar`: what the dates of some real trips say about when the fleet was logged, and when it works."""

import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Bools, Ints, TrajsimError, clock
from trajsim.data import DaysOff, stray_days
from trajsim.models.demand.day_types import DayComparison
from trajsim.models.demand.logged import logged_slots
from trajsim.models.options import CalendarOptions

SLOT_MS: int = clock.HOUR_MS // 4
SLOTS: int = clock.DAY_MS // SLOT_MS
_BUNCH_MS = 3 * clock.HOUR_MS  # one person's trips within so long are no independent evidence


@dataclass(frozen=True)
class Calendar:
    """The dates from the first that was logged to the last, a quarter of an hour at a time."""

    first_day: int  # in days since 1970
    counts: Ints  # (dates, SLOTS): the departures in the slots that were logged
    logged: Bools  # (dates, SLOTS)
    alike: list[list[int]]  # groups of weekdays, from 0 for Monday. A weekday that was never logged is in none
    days_off: DaysOff
    strays: Ints  # dates from a wrong clock
    is_counted: Bools  # per trip, whether it departs in a slot that was logged

    @classmethod
    def of(
        cls, depart_ms: Ints, timezone: str, person_id: pa.Array | None = None, options: CalendarOptions | None = None
    ) -> "Calendar":
        """Find the calendar of some real trips, from their departures and from their people or vehicles if known.

        The `options` hold what the user knows better.
        """
        options = options or CalendarOptions()
        slot = clock.to_local(depart_ms, timezone) // SLOT_MS
        spans = [_parse_span(text) for text in _items(options.logged)]
        strays = stray_days(slot // SLOTS)[: 0 if spans else None]
        is_counted = ~np.isin(slot // SLOTS, strays)
        if spans:
            is_counted = np.any([(slot >= start) & (slot < stop) for start, stop in spans], axis=0)
            if not is_counted.any():
                raise TrajsimError("No trip departs within `logged`; correct its dates.")
        ends = np.array(spans) - [0, 1] if spans else slot[is_counted]
        first_day = int(ends.min() // SLOTS)
        dates = np.arange(first_day, ends.max() // SLOTS + 1)
        counts = np.bincount(slot[is_counted] - first_day * SLOTS, minlength=len(dates) * SLOTS).reshape(-1, SLOTS)
        bunching = _bunching(depart_ms, person_id)
        logged = np.zeros(counts.shape, np.bool_) if spans else logged_slots(counts, first_day, bunching)
        for start, stop in spans:
            logged.flat[start - first_day * SLOTS : stop - first_day * SLOTS] = True

        comparison = DayComparison(counts, logged, clock.weekday(dates), bunching)
        weekend = comparison.weekend() if options.weekend is None else parse_weekend(options.weekend)
        if options.holidays is None:
            holidays = dates[comparison.holidays(weekend)].tolist()
        else:
            holidays = list(parse_holidays(options.holidays))
        is_ordinary = ~np.isin(dates, holidays) & logged.any(axis=1)
        if not counts[is_ordinary].any():
            raise TrajsimError("Every date with trips is among `holidays`, which leaves no ordinary day; name fewer.")
        if options.day_types is None:
            working = [weekday for weekday in range(7) if weekday not in weekend]
            alike = comparison.alike(working, is_ordinary) + comparison.alike(list(weekend), is_ordinary)
        else:
            alike = _parse_groups(_items(options.day_types), set(clock.weekday(dates[is_ordinary]).tolist()))
        return cls(first_day, counts, logged, alike, DaysOff(weekend, tuple(sorted({*holidays}))), strays, is_counted)

    @property
    def dates(self) -> Ints:
        """Each row's date, in days since 1970."""
        return self.first_day + np.arange(len(self.counts))

    @property
    def is_ordinary(self) -> Bools:
        """For each date, whether some of it was logged and it is no holiday."""
        return np.asarray(self.logged.any(axis=1) & ~np.isin(self.dates, self.days_off.holidays))

    def describe(self) -> dict[str, Any]:
        """Give what was logged, the weekend, the holidays and the strays, as plain values."""
        changes = np.flatnonzero(np.diff(self.logged.ravel(), prepend=False, append=False)) + self.first_day * SLOTS
        return {
            "logged": [_span_text(start, stop) for start, stop in changes.reshape(-1, 2).tolist()],
            "days_logged": round(float(self.logged.sum() / SLOTS), 2),
            "weekend": [clock.WEEKDAYS[weekday] for weekday in self.days_off.weekend],
            "holidays": [clock.date_of(day).isoformat() for day in self.days_off.holidays],
            "stray_dates": [clock.date_of(day).isoformat() for day in self.strays.tolist()],
            "trips_not_counted": int(np.sum(~self.is_counted)),
        }


def _bunching(depart_ms: Ints, person_id: pa.Array | None) -> float:
    """Give the mean number of trips that one person makes within a few hours."""
    if person_id is None or person_id.null_count == len(person_id):
        return 1.0
    person = np.array(pc.dictionary_encode(person_id).indices.fill_null(-1), np.int64)
    named = person >= 0
    return float(named.sum() / len(np.unique((person << 32)[named] + depart_ms[named] // _BUNCH_MS)))


def _items(given: str | Iterable[dt.date | str] | None) -> list[str]:
    """The items of an option that is a list, or text with commas. The word none is an empty list."""
    items = [str(item).strip() for item in (given.split(",") if isinstance(given, str) else given or ())]
    return [item for item in items if item.lower() not in ("", "none")]


def parse_weekend(given: str | Iterable[str]) -> tuple[int, ...]:
    """Give the weekdays, from 0 for Monday, that the option `weekend` is `given` as."""
    return _parse_weekdays(_items(given), "weekend")


def parse_holidays(given: str | Iterable[dt.date | str]) -> tuple[int, ...]:
    """Give the days, counted from 1970, that the option `holidays` is `given` as."""
    return tuple(clock.day_number(clock.parse_date(date)) for date in _items(given))


def _parse_weekdays(names: Iterable[str], keyword: str) -> tuple[int, ...]:
    """Parse names such as fri, and ranges such as sun-thu."""
    found = set[int]()
    for name in names:
        ends = [
            [number for number, weekday in enumerate(clock.WEEKDAYS) if weekday.lower().startswith(end.strip().lower())]
            for end in name.split("-")
        ]
        if len(ends) > 2 or any(len(end) != 1 for end in ends):
            raise TrajsimError(f"{name!r} in `{keyword}` is no day of the week; write it as fri, or as sun-thu.")
        found.update((ends[0][0] + later) % 7 for later in range((ends[-1][0] - ends[0][0]) % 7 + 1))
    return tuple(sorted(found))


def _parse_groups(texts: list[str], seen: set[int]) -> list[list[int]]:
    groups = [list(_parse_weekdays(text.split("+"), "day_types")) for text in texts]
    if sorted(weekday for group in groups for weekday in group) != list(range(7)):
        raise TrajsimError("`day_types` must name each day of the week once; write it as mon-thu,fri,sat+sun.")
    return [group for group in groups if seen.intersection(group)]


def _parse_span(text: str) -> tuple[int, int]:
    """Parse FROM..TO into its first slot and the one after its last. A date without a time is included whole."""
    slots = []
    for end, default in zip((text.split("..")[0], text.split("..")[-1]), ("00:00", "24:00"), strict=True):
        date, time, *_ = [*re.split("[T ]", end.strip(), maxsplit=1), default]
        local_ms = clock.day_number(clock.parse_date(date)) * clock.DAY_MS + clock.parse_time(time)
        slots.append(local_ms / SLOT_MS)
    if slots[1] <= slots[0]:
        raise TrajsimError(f"{text!r} in `logged` ends before it begins; write it as 2024-05-06T12:00..2024-05-08.")
    return int(slots[0]), int(np.ceil(slots[1]))


def _span_text(start: int, stop: int) -> str:
    """Write some slots as `_parse_span` reads them."""
    first = clock.date_of(start // SLOTS).isoformat()
    last = clock.date_of((stop - 1) // SLOTS).isoformat()
    first += f"T{clock.format_time(start % SLOTS * SLOT_MS)}" if start % SLOTS else ""
    last += f"T{clock.format_time(stop % SLOTS * SLOT_MS)}" if stop % SLOTS else ""
    return f"{first}..{last}"

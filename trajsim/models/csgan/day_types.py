"""Working days and rest days. The generator is told both the modality and the kind of day."""

from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.data import Days
from trajsim.models.demand.calendar import Calendar
from trajsim.models.options import CalendarOptions
from trajsim.models.weights import Arrays

_FEWEST_DAYS = 5  # of one modality on each kind of day; with fewer, the two kinds share their days


class DayTypes(NamedTuple):
    """A group is the days of one modality on working days, on rest days, or on both. The first are the modalities."""

    group_of: Ints  # (2, modalities): on a working day, and on a rest day
    people: Floats  # (2, modalities): how many there are on a working day, and on a rest day
    weekend: Ints
    holidays: Ints  # in days since 1970
    dates: Floats  # how many working days were logged, and how many rest days

    @classmethod
    def fit(cls, data: Days, modality: Ints, options: CalendarOptions) -> tuple["DayTypes", Ints, dict[str, Any]]:
        """Find the calendar of some real days, each of some `modality`, from their moves and the user's `options`.

        Give the kinds of day, the group of each real day, and the calendar in plain values.
        """
        timezone = data.frame.timezone
        day, slot = np.nonzero(np.column_stack([~data.step_m.any(axis=1), data.step_m]))
        people = (data.day_id if data.person_id is None else data.person_id).take(day)
        calendar = Calendar.of(data.start_ms[day] + slot * data.frame.slot_ms, timezone, people, options)
        days_off = calendar.days_off
        date = clock.local_day(data.start_ms, timezone)
        is_off = days_off.include(date).astype(np.int64)
        is_logged = calendar.logged.sum(axis=1) > 0
        logged = np.union1d(
            date[~np.isin(date, calendar.strays)], calendar.dates[is_logged & days_off.include(calendar.dates)]
        )
        dates = np.bincount(days_off.include(logged), minlength=2).astype(float)
        sizes = np.zeros((2, modality.max() + 1))
        np.add.at(sizes, (is_off, modality), 1)
        is_split = sizes.min(axis=0) >= _FEWEST_DAYS
        own = np.arange(len(is_split))
        group_of = np.stack([own, np.where(is_split, len(own) + np.cumsum(is_split) - 1, own)])
        on_a_day = np.where(dates[:, None] > 0, sizes / dates.clip(1)[:, None], sizes.sum(axis=0) / dates.sum())
        types = cls(
            group_of, on_a_day, np.array(days_off.weekend, np.int64), np.array(days_off.holidays, np.int64), dates
        )
        described = {name: each for name, each in calendar.describe().items() if name in ("weekend", "holidays")}
        people_on = dict(
            zip(("a working day", "a rest day"), on_a_day.sum(axis=1).round().astype(int).tolist(), strict=True)
        )
        return types, group_of[is_off, modality], described | {"people_on": people_on}

    @classmethod
    def of(cls, arrays: Arrays, people_per_day: float) -> "DayTypes":
        """Open the kinds of day among a model's `arrays`. One of format 1 has so many `people_per_day` on any day."""
        if "day_types/group_of" in arrays:
            return cls(*(arrays[f"day_types/{name}"] for name in cls._fields))
        shares = arrays["share"]
        return cls(
            np.tile(np.arange(len(shares)), (2, 1)),
            np.tile(people_per_day * shares, (2, 1)),
            np.array([5, 6]),
            np.empty(0, np.int64),
            np.array([1.0, 0.0]),
        )

    @property
    def modality_of(self) -> Ints:
        """The modality of each group."""
        modality = np.empty(self.group_of.max() + 1, np.int64)
        modality[self.group_of] = np.arange(self.group_of.shape[1])
        return modality

    def people_of_groups(self, is_off: bool | None) -> Floats:
        """Give the people of each group on a day that `is_off` or not, or with None on an average day."""
        weight = self.dates / self.dates.sum() if is_off is None else np.eye(2)[int(is_off)]
        return np.bincount(self.group_of.ravel(), (self.people * weight[:, None]).ravel()).astype(float)

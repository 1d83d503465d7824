"""People's fixes, read as days: the position and the mode label of each time slot.

A slot with fixes takes the place of its last, and the mode label under which it covers the most distance.
An empty slot is filled by one of three rules:

- a *stay*, if the fixes before and after it are at most a day apart and within 1 km of each other;
- *interpolated* in a straight line, if they are at most an hour apart;
- otherwise *guessed*: the day's last known place is carried forward, or its first one back.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.data import day_labels, day_noise
from trajsim.data.days import Days, Frame

FILLS = ("observed", "stay", "interpolated", "guessed")
_OBSERVED, _STAY, _INTERPOLATED, GUESSED = range(4)
_SAME_PLACE_M = 1000.0
_TIME_BITS = 42


class PersonDates(NamedTuple):
    """Some days, each as its person and its local date."""

    person: Ints
    date: Ints

    def bounds(self, frame: Frame) -> Ints:
        """Give the bounds of each day's slots in a `frame`, on the clock of `DayFixes`."""
        dates, which = np.unique(self.date, return_inverse=True)
        local_ms = dates[:, None] * clock.DAY_MS + frame.begin_ms + np.arange(frame.slots + 1) * frame.slot_ms
        time_ms = clock.from_local(local_ms.ravel(), frame.timezone).reshape(local_ms.shape)
        return np.asarray((self.person[:, None] << _TIME_BITS) + np.maximum.accumulate(time_ms, axis=1)[which])

    def start_ms(self, frame: Frame) -> Ints:
        """Give the time since 1970 at which each day's first slot in a `frame` begins."""
        return self.bounds(frame)[:, 0] - (self.person << _TIME_BITS)


class DayFixes(NamedTuple):
    """Fixes in order of person and time, on one clock that runs through each person's time in turn."""

    person: Ints
    clock_ms: Ints  # since 1970, plus the person's number above `_TIME_BITS`
    xy: Floats
    mode: Ints | None
    noise_m: Floats  # per person

    @classmethod
    def of(cls, person: Ints, time_ms: Ints, xy: Floats, mode: Ints | None) -> "DayFixes":
        """Put fixes on one clock. Each has a `person`, a `time_ms` since 1970, a place `xy`, and perhaps a `mode`."""
        clock_ms = (person << _TIME_BITS) + time_ms
        return cls(person, clock_ms, xy, mode, day_noise.noise_of(person, clock_ms, xy))

    def days_in(self, frame: Frame) -> tuple[PersonDates, int]:
        """Give the days that have fixes in the hours of a `frame`, and count those fixes."""
        time_ms = self.clock_ms - (self.person << _TIME_BITS)
        date, time = np.divmod(clock.to_local(time_ms, frame.timezone), clock.DAY_MS)
        within = (time >= frame.begin_ms) & (time < frame.begin_ms + frame.slots * frame.slot_ms)
        pairs = np.unique((self.person << 20 | date + 1)[within])  # each as one number
        person, date = np.divmod(pairs, 1 << 20)
        return PersonDates(person, date - 1), int(within.sum())

    def positions(self, bounds: Ints) -> tuple[Floats, Ints]:
        """Give each day's position in each slot between its `bounds`, and by which of `FILLS` that is known."""
        time_ms, xy = self.clock_ms, self.xy
        after = np.searchsorted(time_ms, bounds)
        earlier = np.maximum(after[:, 1:] - 1, 0)
        later = np.minimum(after[:, 1:], len(xy) - 1)
        # Another person's fixes are years away, so they enclose no slot closely.
        enclosed = (time_ms[earlier] < bounds[:, 1:]) & (bounds[:, 1:] <= time_ms[later])
        gap_ms = time_ms[later] - time_ms[earlier]
        apart_m = np.linalg.norm(xy[later] - xy[earlier], axis=2)
        rules = [
            after[:, 1:] > after[:, :-1],
            enclosed & (gap_ms <= clock.DAY_MS) & (apart_m <= _SAME_PLACE_M),
            enclosed & (gap_ms <= clock.HOUR_MS),
        ]
        fill = np.select(rules, [_OBSERVED, _STAY, _INTERPOLATED], GUESSED)
        known = xy[np.maximum(earlier, after[:, :1])]  # the day's last fix so far, or else its first
        share = (bounds[:, 1:] - time_ms[earlier]) / np.maximum(gap_ms, 1)
        between = xy[earlier] + share[:, :, None] * (xy[later] - xy[earlier])
        return np.where((fill == _INTERPOLATED)[:, :, None], between, known), fill

    def labelled(self, days: Days, bounds: Ints) -> Days:
        """Give `days` with the mode labels of their slots between `bounds`. Other moves are labelled by their speed."""
        person, time_ms, xy, mode, noise_m = self
        slot_ms = days.frame.slot_ms
        is_open = np.diff(days.cells, axis=1, prepend=days.cells[:, :1]) != 0
        if mode is not None and mode.any():
            days = replace(days, modes=day_labels.main_labels(mode, time_ms, xy, bounds, slot_ms))
            is_open &= days.modes == 0
        guess = day_labels.labels_by_speed(time_ms, xy, noise_m[person], bounds, slot_ms) * is_open
        if 2 * np.count_nonzero(guess) <= is_open.sum():  # the few moves that sparse GPS shows are not like the others
            return days
        modes = np.where(guess > 0, len(days.mode_names) - 1 + guess, 0 if days.modes is None else days.modes)
        return replace(days, modes=modes, mode_names=days.mode_names + day_labels.LABELS_BY_SPEED)

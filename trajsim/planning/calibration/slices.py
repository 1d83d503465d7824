"""The slices of the day whose demand is fitted, and the daily profile that the other hours follow."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, clock
from trajsim.data import DAY_S, Counts
from trajsim.models.demand.calendar import SLOT_MS, SLOTS

SLOT_S = SLOT_MS // 1000
SLOTS_AN_HOUR = SLOTS // 24
# The percentage of a day's trips that depart in each hour from midnight. These are round figures for urban streets.
WORKING_DAY = (
    0.8, 0.5, 0.4, 0.4, 0.7, 1.9, 4.3, 6.8, 7.2, 5.5, 4.9, 5.1, 5.5, 5.6, 6.1, 7, 7.7, 8, 6.4, 4.7, 3.6, 3, 2.3, 1.6,
)  # fmt: skip
DAY_OFF = (
    1.8, 1.2, 0.9, 0.6, 0.6, 0.9, 1.6, 2.5, 3.7, 5.2, 6.4, 7.1, 7.6, 7.6, 7.5, 7.4, 7.2, 6.9, 6.1, 5, 4, 3.4, 2.8, 2,
)  # fmt: skip
PROFILE = np.repeat(np.array([WORKING_DAY, DAY_OFF]).ravel(), SLOTS_AN_HOUR) / (100 * SLOTS_AN_HOUR)
_TIDE = (4, 7, 8.5, 12, 16, 18, 24), (0, 1, 1, 0, -0.7, -0.7, 0)  # by the hour of a working day
# A term's variance has a part that lasts all day, one that passes in some hours, and one that is each slice's own.
_LASTING = 0.75
_MEMORY_H = 3.0
_FLEETING = 0.02


def counted_slots(counts: Counts) -> Bools:
    """Tell which quarters of an hour have any of the `counts`, as two rows: on a working day, and on a day off."""
    intervals = np.unique(np.column_stack([counts.begin_s, counts.end_s, counts.is_off]), axis=0)
    return np.asarray(coverage(*intervals.T).any(axis=1).reshape(2, SLOTS))


def coverage(begin_s: Ints, end_s: Ints, is_off: Bools | Ints) -> Floats:
    """Give the share of each slot of both kinds of day that each interval covers, as (2 * SLOTS, intervals).

    An interval runs from `begin_s` to `end_s`, on a day that `is_off` or not. Past midnight it wraps round.
    """
    edges = np.arange(2 * SLOTS + 1)[:, None] * SLOT_S
    covered = np.diff(np.clip(edges, begin_s, end_s), axis=0).reshape(2, SLOTS, -1).sum(axis=0) / SLOT_S
    return np.concatenate([covered * (is_off == 0), covered * (is_off != 0)])


class Slices(NamedTuple):
    """Each slice has its own demand. A slot outside all of them blends the slice before it and the one after."""

    own: Ints  # per slot of both kinds of day: its slice, or -1
    mix: Floats  # (2 * SLOTS, slices): the trips that depart in each slot, for each trip in a slice

    @classmethod
    def of(cls, covered: Floats, counts: Counts, most: int) -> "Slices":
        """Cut the day wherever an interval begins or ends.

        Args:
            covered: The `coverage` of the distinct intervals.
            counts: Those that are shorter than an hour shape the departures within a slice.
            most: Where there would be more slices, they are joined into whole hours, or into longer spans.

        Returns:
            The slices.
        """
        is_covered = covered.sum(axis=1) > 0
        slot = np.arange(2 * SLOTS)
        is_cut = ((covered > 0) != np.roll(covered > 0, 1, axis=0)).any(axis=1)
        is_first = is_covered & (~np.roll(is_covered, 1) | (slot % SLOTS == 0))
        for hours in (0.25, 1, 2, 3, 6, 12, 24):
            begins = is_first | (is_covered & is_cut & (slot % int(hours * SLOTS_AN_HOUR) == 0))
            if begins.sum() <= most:
                break
        own = np.where(is_covered, np.cumsum(begins) - 1, -1)
        is_own = np.equal.outer(own, np.arange(begins.sum()))
        shape = _shape(counts, is_own)
        mix = is_own * shape[:, None] / (shape @ is_own)
        for day in np.split(slot, 2):
            inside = day[is_covered[day]]
            for each in day[~is_covered[day]] if len(inside) else ():
                apart = np.stack([(each - inside) % SLOTS, (inside - each) % SLOTS])
                nearness = apart.min(axis=1) ** -2.0
                for near, weight in zip(inside[apart.argmin(axis=1)], nearness / nearness.sum(), strict=True):
                    mix[each, own[near]] += weight * PROFILE[each] / (PROFILE @ is_own[:, own[near]])
        return cls(own, mix)

    @property
    def is_own(self) -> Bools:
        """Whether each slot is in each slice, as (2 * SLOTS, slices)."""
        return np.asarray(self.own[:, None] == np.arange(self.mix.shape[1]))

    @property
    def share(self) -> Floats:
        """Each slice's share of a day's trips, by the daily profile."""
        return np.asarray(PROFILE @ self.is_own)

    def shares_of(self, mix: Floats) -> Floats:
        """Give the share of each pattern of a `mix` in each slice. Outside its hours, it follows the daily profile."""
        share = mix.T @ self.is_own
        is_outside = ~share.any(axis=0)
        share[:, is_outside] = self.share[is_outside] / PROFILE[mix.any(axis=1)].sum()
        return np.asarray(share)

    @property
    def tide(self) -> Floats:
        """For each slice, from 1 where trips go from home to work, to -1 where they go back."""
        hour = np.arange(2 * SLOTS) / SLOTS_AN_HOUR
        return np.asarray((PROFILE * np.interp(hour, *_TIDE)) @ self.is_own / self.share)

    @property
    def correlation(self) -> Floats:
        """How alike two slices are in the ways that their trips depart from the prior, as (slices, slices)."""
        hour = np.arange(2 * SLOTS) @ self.is_own / self.is_own.sum(axis=0) / SLOTS_AN_HOUR
        passing = np.exp(-np.abs(hour[:, None] - hour) / _MEMORY_H)
        return np.asarray(_LASTING + (1 - _LASTING - _FLEETING) * passing + _FLEETING * np.eye(len(hour)))

    @property
    def peak(self) -> Floats:
        """For each slice, the vehicles an hour at its busiest, for each of its trips."""
        return np.asarray((self.mix * self.is_own).max(axis=0) * SLOTS_AN_HOUR)

    @property
    def periods(self) -> Ints:
        """The period in which each slice is busiest."""
        return np.asarray((self.mix * self.is_own).argmax(axis=0) // SLOTS_AN_HOUR)

    def passing(self, intervals: Ints, lags_s: Floats) -> Floats:
        """Give the share of each slice's trips that pass a place in each interval, as (intervals, lags, slices).

        Each row of `intervals` has a beginning, an end and whether the day is off. Trips take `lags_s` to get there.
        """
        running = np.cumsum(np.pad(self.mix.reshape(2, SLOTS, -1), ((0, 0), (1, 0), (0, 0))), axis=1)
        is_off = intervals[:, 2:]

        def departed_by(time_s: Floats) -> Floats:
            days, within_s = np.divmod(time_s, DAY_S)
            slot = (within_s // SLOT_S).astype(np.int64)
            part = (within_s / SLOT_S - slot)[..., None] * self.mix[is_off * SLOTS + slot]
            return np.asarray(days[..., None] * running[is_off, SLOTS] + running[is_off, slot] + part)

        return departed_by(intervals[:, 1:2] - lags_s) - departed_by(intervals[:, :1] - lags_s)


def _shape(counts: Counts, is_own: Bools) -> Floats:
    """Give each slot's relative departures: by short counts in a slice that has them throughout, or the profile."""
    short = counts[counts.hours < 1]
    usual = (np.bincount(short.site, short.per_hour) / np.bincount(short.site).clip(1))[short.site]
    slot = short.is_off * SLOTS + short.begin_s // SLOT_S
    seen, expected = (np.bincount(slot, each, 2 * SLOTS) for each in (short.per_hour, usual))
    is_seen = np.all((expected > 0)[:, None] | ~is_own, axis=0)
    return np.where(is_own @ is_seen, (seen + 1) / (expected + 1), PROFILE)


def spans(is_chosen: Bools) -> list[str]:
    """Write the slots of one day that are chosen by `is_chosen` as spans of time."""
    changes = np.flatnonzero(np.diff(is_chosen, prepend=False, append=False)).reshape(-1, 2) * SLOT_MS
    return ["-".join(map(clock.format_time, span)) for span in changes.tolist()]

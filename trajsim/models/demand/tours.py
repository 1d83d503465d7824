"""`Tours`: how the vehicles of a fleet chain their legs in a day."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, has_next, offsets_of, row_cumsums, row_of, row_sums
from trajsim.data import DAY_S
from trajsim.models.demand.gates import Gates

# The traits of a day: its first departure, its legs, its longest stop, the share of the stops before that, and its last
# departure.
START, LEGS, LONGEST, BEFORE_IT, END = range(5)
_LEAST_LEFT = 0.25  # of a longest stop that is shortened


class Timetable(NamedTuple):
    """The legs of some vehicles, each one's in turn."""

    offsets: Ints
    depart_s: Floats  # since midnight, if every leg takes its usual time
    period: Ints  # of that departure
    parked_s: Floats  # after each leg; 0 after a vehicle's last
    returns: Bools  # per vehicle, whether its last leg leads back to where it set out
    group: Ints  # per vehicle


@dataclass(frozen=True)
class Tours:
    """Groups of days that are alike, each of several vehicles. No real day is kept."""

    is_off: Ints  # per group, 1 if its days are days off
    weight: Floats  # its real days
    mean: Floats  # (groups, traits)
    spread: Floats  # (groups, traits, traits): it turns independent normal numbers into a day's differences from that
    returns: Floats  # the share of its days that end where they began
    leg_s: Floats  # a leg's mean duration, with its share of the time that is spent off the map
    dwell_s: Floats  # (groups, strata): the mean of each equal share of its stops, but for each day's longest
    keeps_time: Floats  # one number: the share of a delay that a day makes up in its breaks, as in a fixed shift
    deterrence: Floats  # how much less likely one of its legs is for each mean length that it has
    bases: Floats  # per road, the share of the days that begin there
    onward: Floats  # per zone, its weight as a destination, beside that in the demand, unless a leg leads back
    leg_m: Floats  # one number: a leg's mean straight length
    gates: Gates

    @property
    def closing_s(self) -> int:
        """The second by which vehicles mean to be done. That is midnight, unless some work through it."""
        return DAY_S * (1 + bool((self.mean[:, END] >= DAY_S).any()))

    def _shares(self, is_off: int) -> Floats:
        weight = self.weight * (self.is_off == is_off)
        weight = weight if weight.any() else self.weight
        return np.asarray(weight / weight.sum())

    def legs_of_a_day(self, is_off: int) -> float:
        """Give a vehicle's mean legs on a day that `is_off` or not."""
        return float(self._shares(is_off) @ self.mean[:, LEGS])

    def ends_at_bases(self) -> Floats:
        """Give the share of all legs that begin a day on each road, and of those that end one there by returning."""
        returns = self.weight @ self.returns * self.gates.by_way_out(self.bases)
        return np.asarray(np.stack([self.weight.sum() * self.bases, returns]) / (self.weight @ self.mean[:, LEGS]))

    def timetable(self, count: int, is_off: int, rng: np.random.Generator) -> Timetable:
        """Draw the days of `count` vehicles by `rng`, on a day that `is_off` or not."""
        running = np.cumsum(self._shares(is_off))
        group = np.searchsorted(running, (rng.permutation(count) + rng.random(count)) / count * running[-1])
        traits = self.mean[group] + np.einsum("vij,vj->vi", self.spread[group], rng.normal(size=(count, END + 1)))
        start_s = traits[:, START].clip(0, self.closing_s - 1)
        legs = np.rint(traits[:, LEGS]).clip(1).astype(np.int64)
        offsets = offsets_of(legs)
        vehicle = row_of(offsets)
        number = np.arange(len(vehicle)) - offsets[vehicle]
        has_a_stop = has_next(offsets)
        is_longest = has_a_stop & (number == (traits[:, BEFORE_IT].clip(0, 0.999) * (legs - 1)).astype(int)[vehicle])
        is_other = has_a_stop & ~is_longest
        # Each vehicle gets its share of every stratum, so that its day is about as long as a real one.
        rank = np.empty(len(vehicle))
        rank[np.lexsort((rng.random(len(vehicle)), ~is_other, vehicle))] = number
        level = ((rank + rng.random(len(vehicle))) / (legs - 2).clip(1)[vehicle]).clip(0, 0.999)
        other_s = is_other * self.dwell_s[group[vehicle], (level * self.dwell_s.shape[1]).astype(int)]
        # Only its longest stop gives way to its end and to closing time. Otherwise all stops would be too short.
        leg_s = self.leg_s[group]
        others_s = row_sums(other_s, offsets)
        busy_until_s = start_s + (legs - 1) * leg_s + others_s
        longest_s = np.abs(traits[:, LONGEST])
        early_s = traits[:, END] - busy_until_s - longest_s
        longest_s = (longest_s + self.keeps_time * early_s).clip(*self._range_of_the_longest(group, longest_s))
        longest_s = np.minimum(longest_s, self.closing_s - 1 - busy_until_s).clip(others_s / (legs - 2).clip(1))
        parked_s = other_s + is_longest * longest_s[vehicle]
        step_s = parked_s + leg_s[vehicle]
        depart_s = start_s[vehicle] + row_cumsums(step_s, offsets) - step_s
        period = (depart_s // 3600 % 24).astype(np.int64) + 24 * is_off
        returns = (rng.random(count) < self.returns[group]) & (legs > 1)
        return Timetable(offsets, depart_s, period, parked_s, returns, group)

    def _range_of_the_longest(self, group: Ints, seconds: Floats) -> tuple[Floats, Floats]:
        """Give the least and the most that longest stops of some `seconds` may become, on days of each `group`."""
        deviation_s = np.linalg.norm(self.spread[group, LONGEST], axis=1)
        low_s, high_s = self.mean[group, LONGEST] + np.outer([-2, 2], deviation_s)
        return low_s.clip(_LEAST_LEFT * seconds, seconds), np.maximum(high_s, seconds)

    def with_absences(self, timetable: Timetable, ends: Ints, rng: np.random.Generator) -> Floats:
        """Give the seconds after each leg of a `timetable`. `rng` draws them where its `ends` lead off the map.

        They come as (3, legs), with the least and the most that each may become. Only a break has such a range, which
        is that of the real ones. A break is an absence, or a day's longest stop.
        """
        vehicle = row_of(timetable.offsets)
        has_a_stop = has_next(timetable.offsets)
        is_away = has_a_stop & np.isin(ends[1], self.gates.exits)
        away = np.flatnonzero(is_away)
        seconds = np.tile(timetable.parked_s, (3, 1))
        longest = np.lexsort((timetable.parked_s, vehicle))[timetable.offsets[1:] - 1]
        least_s, most_s = self._range_of_the_longest(timetable.group, seconds[0, longest])
        seconds[1:, longest] = least_s, most_s * has_a_stop[longest]
        # A longest stop that an absence replaces is taken at a stop on the map.
        for lost in longest[is_away[longest]]:
            own = np.arange(*timetable.offsets[vehicle[lost] :][:2])
            if len(others := own[has_a_stop[own] & ~is_away[own]]):
                seconds[:, others[np.abs(others - lost).argmin()]] = seconds[:, lost]
        seconds[:, away] = self.gates.absences_s(np.stack([ends[1, away], ends[0, away + 1]]), rng)
        return seconds

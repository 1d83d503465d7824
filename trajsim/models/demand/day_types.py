"""Which days are the weekend, which dates are holidays, and which weekdays are alike."""

from itertools import combinations
from typing import Literal

import numpy as np

from trajsim._support import Bools, Floats, Ints

_MONDAY, _WEDNESDAY, _THURSDAY, _FRIDAY, _SATURDAY, _SUNDAY = 0, 2, 3, 4, 5, 6
_QUIET = 0.75  # of a working day's trips
_HOLIDAY = 0.7  # of the trips of its weekday
_ENOUGH_LOGGED = 0.25  # of a day, by its usual trips; the minutes in which a log ends say nothing of their date
_SURE = 4.0  # standard deviations
_MOST_HOLIDAYS = 0.2  # of the dates; more are the fleet's ordinary ups and downs
_PARTS_OF_A_DAY = 8
_NEGLIGIBLE = 0.08  # of the volume, or of the trips that would have to change their part of the day
_VOLUME_TEST = 7.0  # chi-squared with one degree of freedom, at 1%
_PROFILE_TEST = 24.0  # with seven, at 0.1%


class DayComparison:
    """Compares dates by their trips, with allowance for the hours that were logged.

    Args:
        counts: The departures in each slot, as (dates, slots of a day).
        logged: Whether each slot was logged.
        weekday: Each date's, from 0 for Monday.
        bunching: How many trips come together, as those of one tour do.
    """

    def __init__(self, counts: Ints, logged: Bools, weekday: Ints, bunching: float) -> None:
        usual = logged * (counts.sum(axis=0) / np.maximum(logged.sum(axis=0), 1))
        self._trips, self._usual = (
            each.reshape(len(each), _PARTS_OF_A_DAY, -1).sum(axis=2) for each in (counts, usual)
        )
        self._weekday = weekday
        self._bunching = bunching
        self._is_seen = self._usual.sum(axis=1) > 0
        self._level = self._trips.sum(axis=1) / np.maximum(self._usual.sum(axis=1), 1e-9)

    def _dates_of(self, weekdays: list[int]) -> Ints:
        return np.flatnonzero(np.isin(self._weekday, weekdays) & self._is_seen)

    def _falls_short(self, dates: Ints, level: float, share: float) -> bool:
        """Tell whether some dates surely have less than a share of the trips that they would have at a level."""
        expected = level * self._usual[dates].sum()
        seen = self._trips[dates].sum()
        return bool(seen < share * expected and expected - seen > _SURE * np.sqrt(self._bunching * expected))

    def weekend(self) -> tuple[int, ...]:
        """Give Saturday and Sunday, unless Friday is quiet and Sunday is a working day."""
        working = self._dates_of(list(range(_MONDAY, _WEDNESDAY + 1)))
        if not len(working) or not len(self._dates_of([_SUNDAY])):
            return _SATURDAY, _SUNDAY
        level = float(np.median(self._level[working]))

        def is_quiet(weekday: int) -> bool:
            dates = self._dates_of([weekday])
            return self._falls_short(dates, level, _QUIET) and bool(np.median(self._level[dates]) < _QUIET * level)

        if not is_quiet(_FRIDAY) or is_quiet(_SUNDAY):
            return _SATURDAY, _SUNDAY
        return tuple(weekday for weekday in (_THURSDAY, _FRIDAY, _SATURDAY) if is_quiet(weekday))

    def holidays(self, weekend: tuple[int, ...]) -> Ints:
        """Give the rows of the dates that have far fewer trips than their weekday has, outside the `weekend` or in it.

        A working day that the data has only once is compared with the other working days.
        """
        working = self._dates_of([weekday for weekday in range(7) if weekday not in weekend])
        expected = np.zeros(len(self._level))
        for weekday in range(7):
            dates = self._dates_of([weekday])
            peers = dates if len(dates) > 1 or weekday in weekend or len(working) < 3 else working
            for date in dates if len(peers) > 1 else ():
                middle: Literal["lower", "higher"] = (
                    "lower" if peers is dates else "higher"
                )  # a weekday may rest as a rule; most working days don't
                expected[date] = np.quantile(self._level[peers[peers != date]], 0.5, method=middle)
        logged = self._usual.sum(axis=1)
        judged = np.flatnonzero((expected > 0) & (logged >= _ENOUGH_LOGGED * logged.max()))
        if not len(judged):
            return judged
        shortfall = 1 - self._level[judged] / expected[judged]
        is_unusual = (shortfall > _SURE * np.quantile(np.abs(shortfall), 0.5, method="lower")) | (shortfall == 1)
        found = [date for date in judged[is_unusual] if self._falls_short(np.array([date]), expected[date], _HOLIDAY)]
        return np.array(found if len(found) <= max(2, _MOST_HOLIDAYS * self._is_seen.sum()) else [], np.int64)

    def alike(self, weekdays: list[int], is_ordinary: Bools) -> list[list[int]]:
        """Group those of some `weekdays` that the data has, by the dates for which `is_ordinary` is true."""
        dates = {weekday: self._dates_of([weekday]) for weekday in range(7)}
        dates = {weekday: rows[is_ordinary[rows]] for weekday, rows in dates.items()}
        dispersion = self._dispersion(list(dates.values()))
        groups = [[weekday] for weekday in weekdays if len(dates[weekday])]
        while len(groups) > 1:
            rows = [np.concatenate([dates[weekday] for weekday in group]) for group in groups]
            pairs = list(combinations(range(len(groups)), 2))
            differences = [self._difference(rows[a], rows[b], dispersion) for a, b in pairs]
            if min(differences) > 1:
                break
            a, b = pairs[np.argmin(differences)]
            groups[a] = sorted(groups[a] + groups.pop(b))
        return groups

    def _dispersion(self, by_weekday: list[Ints]) -> float:
        """Give how much more a weekday's trips vary from week to week than independent trips would."""
        squares = 0.0
        freedom = 0
        for dates in by_weekday:
            trips = self._trips[dates].sum(axis=1)
            if len(dates) > 1 and trips.any():
                expected = self._usual[dates].sum(axis=1) * trips.sum() / self._usual[dates].sum()
                squares += ((trips - expected) ** 2 / expected).sum()
                freedom += len(dates) - 1
        return max(1.0, squares / freedom) if freedom >= 3 else self._bunching

    def _difference(self, first: Ints, second: Ints, dispersion: float) -> float:
        """Measure how two sets of dates differ in volume or in their hours. Above 1, it is both sure and sizeable."""
        trips, usual = (
            np.stack([each[first].sum(axis=0), each[second].sum(axis=0)]) for each in (self._trips, self._usual)
        )
        shared = (usual > 0).all(axis=0)
        trips = trips[:, shared]
        usual = usual[:, shared]
        if not trips.any():
            return 0.0
        level = trips.sum(axis=1) / usual.sum(axis=1)
        sure = _chi_squared(trips.sum(axis=1, keepdims=True), usual.sum(axis=1, keepdims=True)) / dispersion
        volume = min(sure / _VOLUME_TEST, np.ptp(level) / level.max() / _NEGLIGIBLE)
        if not level.all():
            return float(volume)
        profiles = trips / usual / level[:, None] * usual.sum(axis=0) / usual.sum()
        moved = np.abs(profiles[0] - profiles[1]).sum() / 2
        sure = _chi_squared(trips, usual * level[:, None]) / max(dispersion, self._bunching)
        return float(max(volume, min(sure / _PROFILE_TEST, moved / _NEGLIGIBLE)))


def _chi_squared(trips: Floats, weights: Floats) -> float:
    """Test whether each column's `trips` are shared among the rows in proportion to their `weights`."""
    expected = trips.sum(axis=0) * weights / weights.sum(axis=0)
    return float(((trips - expected) ** 2 / np.maximum(expected, 1e-9)).sum())

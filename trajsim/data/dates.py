"""What dates mean to trips: which are days off, and which come from a wrong clock."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from trajsim._support import Bools, Ints, clock

_APART_DAYS = 5  # dates that are more than this apart belong to different bouts of logging
_TRICKLE = 0.1  # of a typical day's trips
_FAR_DAYS = 730
_FEW = 0.2  # of all the trips
_ROLLOVER_DAYS = 7 * 1024  # GPS counts its weeks anew so often, and old receivers miss that
_FIRST_GPS_DAY = clock.day_number(dt.date(1995, 1, 1))  # an unset clock shows 1970 or 1980


@dataclass(frozen=True)
class DaysOff:
    """The days whose traffic is that of a weekend."""

    weekend: tuple[int, ...] = (5, 6)  # Monday is 0
    holidays: tuple[int, ...] = ()  # in days since 1970

    def include(self, day: Ints) -> Bools:
        """Tell whether each `day`, counted from 1970, is a day off."""
        return np.isin(clock.weekday(day), self.weekend) | np.isin(day, self.holidays)

    def periods(self, instant_ms: Ints, timezone: str) -> Ints:
        """Give the period of each of `instant_ms`: its local hour in `timezone`, plus 24 on a day off."""
        day, time = np.divmod(clock.to_local(instant_ms, timezone), clock.DAY_MS)
        return np.asarray(24 * self.include(day) + time // clock.HOUR_MS, np.int32)


def stray_days(day: Ints) -> Ints:
    """Give in order the dates that come from a wrong clock, from each trip's local `day`, counted from 1970.

    Such a date lies well apart from the others, and holds only a trickle of trips, or lies years away.
    """
    dates, counts = np.unique(day, return_counts=True)
    if len(dates) < 2:
        return dates[:0]
    bout = np.cumsum(np.diff(dates, prepend=dates[0]) > _APART_DAYS)
    trips = np.bincount(bout, counts)[bout]
    is_possible = (dates >= _FIRST_GPS_DAY) | (dates[-1] < _FIRST_GPS_DAY)
    main = np.argmax(trips * is_possible)
    typical = np.quantile(counts[is_possible], 0.5, weights=counts[is_possible], method="inverted_cdf")
    era = np.cumsum(np.diff(dates, prepend=dates[0]) > _FAR_DAYS)
    is_far = (era != era[main]) & (np.bincount(era, counts)[era] < _FEW * len(day))
    own = dates[era == era[main]]
    is_rolled_over = (era != era[main]) & (
        (dates - own[0] + _APART_DAYS) % _ROLLOVER_DAYS <= np.ptp(own) + 2 * _APART_DAYS
    )
    is_alone = np.zeros(len(dates), np.bool_)  # the first or the last date, with two empty ones beside it
    is_alone[[0, -1]] = np.diff(dates)[[0, -1]] > 2
    is_trickle = np.where(is_alone, counts, trips) < _TRICKLE * typical
    return np.asarray(dates[~is_possible | is_far | is_rolled_over | is_trickle])

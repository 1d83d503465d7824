"""`Period`: the departures that some figures are about."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, clock
from trajsim.data import DAY_S, UNDER_WAY, Trips

_STEP_S = 300
_QUARTER_S = 900


class Period(NamedTuple):
    """A span of departures, in seconds since the midnight before the first trip."""

    begin_s: int
    end_s: int

    def __str__(self) -> str:
        end_s = (self.end_s - 1) % DAY_S + 1
        return "-".join(clock.format_time(1000 * each) for each in (self.begin_s % DAY_S, end_s))

    @property
    def hours(self) -> float:
        """Its length."""
        return (self.end_s - self.begin_s) / 3600

    @property
    def middle_s(self) -> float:
        """The time of day at its middle."""
        return (self.begin_s + self.end_s) / 2 % DAY_S

    @classmethod
    def around(cls, trips: Trips) -> "Period":
        """Give the round span in which some `trips` depart, without those that were only under way as it began."""
        is_early = np.array(pc.starts_with(trips.trip_id, UNDER_WAY))
        depart_s = _depart_s(trips)[~is_early | is_early.all()]
        return cls(int(depart_s.min() // _STEP_S * _STEP_S), int(depart_s.max() // _STEP_S + 1) * _STEP_S)

    def holds(self, trips: Trips) -> Bools:
        """Tell which of some `trips` depart in it."""
        depart_s = _depart_s(trips)
        return (depart_s >= self.begin_s) & (depart_s < self.end_s)

    def busiest_hour(self, trips: Trips) -> "Period":
        """Give the hour within it in which most of some `trips` depart, or itself if it is no longer."""
        begins = np.arange(-(-self.begin_s // _QUARTER_S) * _QUARTER_S, self.end_s - 3599, _QUARTER_S)
        if not len(begins):
            return self
        before, after = np.searchsorted(np.sort(_depart_s(trips)), [begins, begins + 3600])
        begin_s = int(begins[np.argmax(after - before)])
        return Period(begin_s, begin_s + 3600)


def _depart_s(trips: Trips) -> Floats:
    local_ms = clock.to_local(trips.depart_ms, trips.timezone)
    return np.asarray((local_ms - local_ms.min() // clock.DAY_MS * clock.DAY_MS) / 1000)

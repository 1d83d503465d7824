"""Which legs make up one day of a vehicle, where its shifts run through midnight."""

import numpy as np

from trajsim._support import Ints, clock, ranges, row_of
from trajsim.data import in_turn

_REST_MS = 4 * clock.HOUR_MS  # from one departure to the next; a shift goes on through anything shorter
_MOSTLY = 0.8


def working_days(vehicle: Ints, local_ms: Ints) -> tuple[Ints, Ints]:
    """Give the date of the day that each leg belongs to, and the milliseconds from that date's start to its departure.

    Each leg has a `vehicle`, and departs at `local_ms`. A day begins at midnight. A vehicle that works through midnight
    begins its days at the first hour in which it always rests. Fleets that mostly work round the clock keep midnight.
    """
    order = in_turn(vehicle, local_ms)[0]
    goes_on = np.flatnonzero((np.diff(vehicle[order]) == 0) & (np.diff(local_ms[order]) < _REST_MS))
    before, after = order[goes_on], order[goes_on + 1]
    hour = local_ms // clock.HOUR_MS
    passed, offsets = ranges(hour[before] + 1, hour[after] - hour[before])
    at_work = np.zeros((vehicle.max(initial=0) + 1, 24), np.int64)  # the shifts that go on at the start of each hour
    np.add.at(at_work, (vehicle[before][row_of(offsets)], passed % 24), 1)
    first_hour = (at_work == 0).argmax(axis=1)
    is_of_use = at_work[first_hour > 0, 0].sum() >= _MOSTLY * at_work[:, 0].sum()
    date = (hour - is_of_use * first_hour[vehicle]) // 24
    return date, local_ms - date * clock.DAY_MS

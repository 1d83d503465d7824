"""Which hours were logged at all, judged by the departures alone.

A silence is a stretch without a departure. It says nothing about the logger if few trips were to be expected, as at
night, or if the fleet is silent at that time every week. Otherwise nothing was logged.
"""

from collections.abc import Iterator

import numpy as np

from trajsim._support import Bools, Ints, clock

_SHORTEST_OUTAGE_HOURS = 3
_LONG_OUTAGE_HOURS = 20  # a shorter one must be shown up by two other days
_LONGEST_REST_DAYS = 3  # a longer silence is a break between two samples, unless it comes every week
_WEEKS = 3
_SAMPLE_HOURS = 30  # weekly bouts that are no longer are samples, unless they are at weekends
_MOST_HOLIDAYS = 2  # in one silence
_SURPRISE = 6.0  # the trips that a silence must miss, beyond the logarithm of the number of silences
_SURPRISE_AT_A_BREAK = 3.0  # a sample may begin and end at any hour, so less evidence will do there
_FEW_BUNCHES = 30  # a day
_UNLIKELY = 0.05
_CONTINUOUS_WEEKDAYS = 4  # with trips on so many, an empty day between them was logged too


def logged_slots(counts: Ints, first_day: int, bunching: float) -> Bools:
    """Tell which slots of time were logged.

    Args:
        counts: The departures in each slot, as (dates, slots of a day). The first and the last date have some.
        first_day: The first date, in days since 1970.
        bunching: How many trips come together, as those of one tour do. It is 1 if they are independent.

    Returns:
        Whether each slot was logged.
    """
    slots = counts.shape[1]
    weekday = clock.weekday(first_day + np.arange(len(counts)))
    has_trips = counts.sum(axis=1) > 0
    busy = np.flatnonzero(counts)
    start = np.append(0, busy + 1)
    stop = np.append(busy, counts.size)
    is_edge = np.isin(np.arange(len(start)), [0, len(busy)])
    is_silence = (stop - start) * 24 >= _SHORTEST_OUTAGE_HOURS * slots
    start, stop, is_edge = (each[is_silence | is_edge] for each in (start, stop, is_edge))
    empty_days = [np.arange(-(-a // slots), b // slots) for a, b in zip(start, stop, strict=True)]

    # Dates with trips overstate a thin fleet's day, as each has at least one bunch.
    trips_a_day = max(counts.sum() / has_trips.sum() - bunching, 0)
    surprising = bunching * (np.log(len(busy)) + _SURPRISE)
    sizes = np.array([len(days) for days in empty_days])
    never_busy = np.bincount(weekday, has_trips, 7) == 0
    # A few drivers also stay at home now and then, which the short silences show.
    idle_days = sum(np.sum(~never_busy[weekday[days]]) for days in empty_days if len(days) <= _LONGEST_REST_DAYS)
    idle_share = idle_days / (idle_days + has_trips.sum()) * (trips_a_day < _FEW_BUNCHES * bunching)
    is_surprising = (sizes * trips_a_day > surprising) & (idle_share**sizes * len(counts) < _UNLIKELY)
    is_weekly = (sizes > 0) & (sizes < 7) & [never_busy[weekday[days]].all() for days in empty_days]
    is_continuous = (~never_busy).sum() >= _CONTINUOUS_WEEKDAYS
    is_long = is_surprising & (sizes > _LONGEST_REST_DAYS)
    bouts = start[is_long | is_edge][1:] - stop[is_long | is_edge][:-1]
    are_samples = np.median(bouts) * 24 <= _SAMPLE_HOURS * slots and not never_busy[:5].all()
    rests_weekly = is_weekly & ((is_weekly & is_long).sum() >= _WEEKS - 1) & (not are_samples)
    missed = np.array([np.sum(~never_busy[weekday[days]]) for days in empty_days])
    is_long_weekend = is_continuous & (missed <= _MOST_HOLIDAYS) & (sizes < 7) & (not are_samples)
    is_break = is_edge | (is_long & ~rests_weekly & ~is_long_weekend)

    known = np.repeat(has_trips[:, None], slots, axis=1)
    for a, b in zip(start[is_break], stop[is_break], strict=True):
        known.flat[a:b] = False
    logged = np.ones(counts.shape, np.bool_)
    for at_breaks in (False, True):  # an outage is no evidence that the fleet is silent where a sample ends
        peers = _Peers(counts, known & logged, weekday)
        for silence in np.flatnonzero(is_break == at_breaks):
            days = empty_days[silence]
            is_lost = at_breaks
            lasts = (stop[silence] - start[silence]) * 24 >= _LONG_OUTAGE_HOURS * slots
            for date, part in _parts_of_days(int(start[silence]), int(stop[silence]), slots):
                expected = peers.expected(date, part, fewest=0 if at_breaks else 1 if lasts else 2)
                is_out = expected > (bunching * _SURPRISE_AT_A_BREAK if at_breaks else surprising)
                logged[date, part] = not is_out
                is_lost |= is_out
            recurs = is_weekly[silence] and np.bincount(weekday, minlength=7)[weekday[days]].min() > 1
            logged[days] = not is_lost and (is_continuous or recurs or not is_surprising[silence])
    return logged


def _parts_of_days(start: int, stop: int, slots: int) -> Iterator[tuple[int, slice]]:
    """Yield the dates that a silence covers only in part, each with its silent slots."""
    for date in sorted({start // slots, (stop - 1) // slots}) if stop > start else ():
        part = slice(max(start - date * slots, 0), min(stop - date * slots, slots))
        if part != slice(0, slots):
            yield date, part


class _Peers:
    """What other dates saw in the same slots. `known` marks the slots of the `counts` that are of use for that."""

    def __init__(self, counts: Ints, known: Bools, weekday: Ints) -> None:
        self._own = np.stack([counts, known], axis=1)  # (dates, 2, slots)
        self._weekday = weekday
        self._by_weekday = np.stack([self._own[weekday == each].sum(axis=0) for each in range(7)])

    def expected(self, date: int, part: slice, fewest: int) -> float:
        """Give the trips to expect in a `part` of a `date`.

        The same weekday says it best, then the `fewest` or more dates of the same kind of day. With 0 for that, any
        other date will do.
        """
        weekday = self._weekday[date]
        same_kind = slice(0, 5) if weekday < 5 else slice(5, 7)
        groups = [(same_kind, max(fewest, 1)), (slice(weekday, weekday + 1), 1)]  # the later overrides the earlier
        own_trips, is_known = self._own[date]
        rate = np.zeros(len(own_trips))
        for weekdays, needed in ([] if fewest else [(slice(0, 7), 1)]) + groups:
            trips, dates = self._by_weekday[weekdays].sum(axis=0) - self._own[date]
            rate = np.where(dates >= needed, trips / np.maximum(dates, 1), rate)
        elsewhere = rate @ is_known - rate[part] @ is_known[part]
        level = min(1.0, own_trips.sum() / max(elsewhere, 1e-9))  # a quiet day expects less
        return float(level * rate[part].sum())

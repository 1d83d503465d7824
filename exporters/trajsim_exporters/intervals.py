"""The intervals by which matrices and flows are written."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from trajsim import Export, Floats, Ints, Options, Trips, clock, option


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(Options):
    """The option of formats that add trips up."""

    interval: int = option(60, "The length of an interval, in minutes.", low=1, high=1440, metavar="MINUTES")


class Intervals:
    """Numbers the intervals of an `export` from its second 0."""

    def __init__(self, export: Export) -> None:
        self.timezone = export.network.timezone
        self.zero_ms = export.zero_ms
        self.length_ms: int = 60_000 * export.options.interval
        self.last_departure_ms = export.zero_ms

    def note(self, trips: Trips) -> None:
        """Take note of when the last of some `trips` departs."""
        self.last_departure_ms = int(trips.depart_ms.max(initial=self.last_departure_ms))

    def of(self, instant_ms: Ints | Floats) -> Ints:
        """Give the interval of each of `instant_ms`."""
        return ((instant_ms - self.zero_ms) // self.length_ms).astype(np.int64)

    def local_ms(self, interval: int) -> int:
        """Give what the city's clocks show when an `interval` begins, in milliseconds since they showed 1970."""
        return int(clock.to_local(np.array([self.zero_ms + interval * self.length_ms]), self.timezone)[0])

    def as_cells(self, interval: int) -> tuple[str, str]:
        """Write an `interval` for CSV: its two ends as HH:MM, and its date.

        The last date with departures runs on past 24:00, as in a timetable, until its trips have arrived.
        """
        begin_ms = self.local_ms(interval)
        day = min(begin_ms // clock.DAY_MS, int(clock.local_day(np.array([self.last_departure_ms]), self.timezone)[0]))
        begin_ms -= day * clock.DAY_MS
        ends = clock.format_time(begin_ms), clock.format_time(begin_ms + self.length_ms)
        return ",".join(ends), clock.date_of(day).isoformat()

    def by_time_of_day(self, used: Collection[int]) -> dict[int, list[int]]:
        """For each interval from the first to the last of those `used`, give those that begin at its time of day."""
        alike = defaultdict[int, list[int]](list)
        for interval in range(min(used, default=0), max(used, default=-1) + 1):
            alike[self.local_ms(interval) % clock.DAY_MS].append(interval)
        return dict(sorted((interval, group) for group in alike.values() for interval in group))

    def as_attributes(self, interval: int) -> str:
        """Write the ends of an `interval` as SUMO's attributes."""
        return f'begin="{interval * self.length_ms // 1000}" end="{(interval + 1) * self.length_ms // 1000}"'

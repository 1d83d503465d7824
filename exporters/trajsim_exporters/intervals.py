"""SUMO's second 0, and the intervals from it by which matrices and flows are written."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from trajsim import Export, Floats, Ints, Options, TrajsimError, Trips, clock, option


def zero_of(midnight_ms: int, zero_s: float, timezone: str) -> int:
    """Give the instant at which the clocks of `timezone` show `zero_s` seconds after `midnight_ms`."""
    if not zero_s:
        return midnight_ms
    return int(clock.from_local(clock.to_local(np.array([midnight_ms]), timezone) + int(1000 * zero_s), timezone)[0])


def second_zero(export: Export) -> tuple[int, str]:
    """Give the instant from which an `export` counts SUMO's seconds, and the remark at the top of its SUMO files."""
    timezone = export.network.timezone
    zero_ms = zero_of(export.zero_ms, clock.parse_time(export.options.zero_at or "00:00") / 1000, timezone)
    return zero_ms, f"Written by trajsim. Origin: {export.provenance}. Second 0 is {clock.iso_time(zero_ms, timezone)}."


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(Options):
    """The options of formats that add trips up."""

    interval: int = option(60, "The length of an interval, in minutes.", low=1, high=1440, metavar="MINUTES")
    zero_at: str | None = option(None, "The local time that is SUMO's second 0.  [default: 00:00]", metavar="HH:MM")


class Intervals:
    """Numbers the intervals of an `export` from its second 0."""

    def __init__(self, export: Export) -> None:
        self.timezone = export.network.timezone
        self.zero_ms, self.remark = second_zero(export)
        self.length_ms: int = 60_000 * export.options.interval
        self.last_departure_ms = self.zero_ms
        self.early = 0
        self.kept = 0

    def admit(self, trips: Trips) -> Trips:
        """Give those of some `trips` that depart from second 0 on, and take note of when the last one does."""
        is_early = trips.depart_ms < self.zero_ms
        self.early += int(is_early.sum())
        self.kept += int((~is_early).sum())
        self.last_departure_ms = int(trips.depart_ms.max(initial=self.last_departure_ms))
        return trips[~is_early] if is_early.any() else trips

    def left_out(self) -> dict[str, int]:
        """Count the trips that were not admitted, and refuse an export of which that leaves nothing."""
        if self.early and not self.kept:
            raise TrajsimError("Every trip departs before second 0; name an earlier time with `zero_at`.")
        return {"before second 0": self.early} if self.early else {}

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

"""The intervals by which matrices and flows are written."""

from dataclasses import dataclass

import numpy as np

from trajsim import Export, Floats, Ints, Options, clock, option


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

    def of(self, instant_ms: Ints | Floats) -> Ints:
        """Give the interval of each of `instant_ms`."""
        return ((instant_ms - self.zero_ms) // self.length_ms).astype(np.int64)

    def as_cells(self, interval: int, last: int) -> str:
        """Write the ends of an `interval` as two CSV cells: as HH:MM, unless the `last` one is on a later day."""
        ends_ms = self.length_ms * np.array([interval, interval + 1])
        if (last + 1) * self.length_ms > clock.DAY_MS:
            return ",".join(clock.iso_time(each, self.timezone) for each in (self.zero_ms + ends_ms).tolist())
        local_ms = clock.to_local(self.zero_ms + np.append(0, ends_ms), self.timezone)
        return ",".join(map(clock.format_time, (local_ms[1:] - local_ms[0]).tolist()))

    def as_attributes(self, interval: int) -> str:
        """Write the ends of an `interval` as SUMO's attributes."""
        return f'begin="{interval * self.length_ms // 1000}" end="{(interval + 1) * self.length_ms // 1000}"'

"""Which of a model's trips a simulation gets, day after day."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trajsim import clock
from trajsim.errors import TrajsimError
from trajsim.exporting import in_order_of_departure
from trajsim.models.contract import Model, Time
from trajsim.models.departures import NoDepartures
from trajsim_sumo.feeds import Batch, Feed

_DAY_S = clock.DAY_MS // 1000
_EMPTY_DAYS = 8  # after more than a week without a trip, none will come


def derived_seed(seed: int, *key: int) -> int:
    """Another seed, fixed by `seed` and `key`."""
    return int(np.random.default_rng([seed, *key]).integers(2**40))


@dataclass(frozen=True)
class Schedule:
    """Which of a model's trips to feed. Times are simulation seconds; second 0 is midnight of `date`."""

    model: Model
    start_s: float
    stop_s: float  # infinite for no end
    n: int | None = None
    seed: int = 0
    date: dt.date | None = None
    scale: float = 1.0
    options: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def span(
        now_s: float, begin: Time | None, end: Time | None, *, endless: bool, counted: bool
    ) -> tuple[float, float]:
        """From `begin` today, or now if that is later, to the `end` after `begin`."""
        if endless and (counted or end is not None):
            raise TrajsimError("Endless demand has no number of trips and no end; drop -n and --end, or --endless.")
        midnight = now_s // _DAY_S * _DAY_S
        begin_s = now_s if begin is None else midnight + clock.parse_time(begin) / 1000
        end_s = midnight + clock.parse_time(end or "24:00") / 1000
        stop_s = math.inf if endless else end_s if end_s > begin_s else end_s + _DAY_S
        if stop_s <= now_s:
            raise TrajsimError("The simulation is already past --end; begin it earlier, or end the demand later.")
        return max(begin_s, now_s), stop_s

    def feed(self) -> Feed:
        return Feed(self._batches(), self._midnight_ms())

    def _midnight_ms(self) -> int:
        day = clock.day_number(self.date or self.model.nominal_date)
        return int(clock.from_local(np.array([day * clock.DAY_MS]), self.model.network.timezone)[0])

    def rate(self) -> float:
        """How many times the data's own volume this schedule is."""
        if self.n is None:
            return self.scale
        window = self._window(self.start_s, self.stop_s)
        asked, usual = (self.model.stream(n, **window).requested for n in (self.n, None))
        return self.scale * asked / max(usual, 1)

    def _window(self, start_s: float, stop_s: float) -> dict[str, Any]:
        begin, end = (str(dt.timedelta(seconds=math.ceil(time) % _DAY_S)) for time in (start_s, stop_s))
        date = self.date and self.date + dt.timedelta(days=start_s // _DAY_S)
        return {"date": date, "begin": begin, "end": end, **self.options}

    def _batches(self) -> Iterator[Batch]:
        """A day at a time. The first has the seed itself, so that it is what an export with that seed holds."""
        start_s, empty, zero_ms = math.ceil(self.start_s), 0, self._midnight_ms()
        for number in itertools.count():
            day = start_s // _DAY_S
            stop_s = (day + 1) * _DAY_S if self.stop_s == math.inf else self.stop_s
            if start_s >= stop_s or empty > _EMPTY_DAYS:
                return
            seed = derived_seed(self.seed, number) if number else self.seed
            empty += 1
            try:
                stream = self.model.stream(self.n, seed=seed, scale=self.scale, **self._window(start_s, stop_s))
            except NoDepartures:
                if self.n is not None:
                    raise
            else:
                # A date's days follow the calendar. Average days all have one nominal date, and are laid end to end.
                for trips in in_order_of_departure(stream):
                    empty = 0
                    yield trips, zero_ms - (0 if self.date else day * clock.DAY_MS)
            start_s = int(stop_s)

"""Which of a model's trips a simulation gets, day after day."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from trajsim import DrawOptions, Floats, Model, NoDepartures, TrajsimError, Trips, clock, fleet_mix
from trajsim_sumo.feeds import Batch, Feed, in_batches

DAY_S = clock.DAY_MS // 1000
_SAMPLE = 3  # the key of a derived seed
_SAMPLED = 3  # times the usual trips, within the sizes below
_SAMPLE_SIZES = (4000, 20_000)
_FINER = 1000  # so that a fraction of a trip counts
_EMPTY_DAYS = 8  # after more than a week without a trip, none will come


def derived_seed(seed: int, *key: int) -> int:
    """Return another seed, fixed by `seed` and `key`."""
    return int(np.random.default_rng([seed, *key]).integers(2**40))


@dataclass(frozen=True)
class Schedule:
    """Which of a model's trips to feed. Times are seconds since midnight of the drawing's date."""

    model: Model
    start_s: float
    stop_s: float  # infinite for no end
    drawing: DrawOptions  # each day sets its own begin, end and date
    zero_s: float  # the simulation's second 0

    @classmethod
    def from_now(cls, model: Model, drawing: DrawOptions, now_s: float, zero_s: float, *, endless: bool) -> "Schedule":
        """Make the schedule of a simulation that is already running.

        Args:
            model: The model that draws the trips.
            drawing: What it draws. Trips run from its `begin` today, or from now if that is later, to the next `end`.
            now_s: The simulation's time.
            zero_s: The seconds since local midnight at its second 0.
            endless: Whether day follows day, with no end.

        Returns:
            The schedule.
        """
        if endless and (drawing.n is not None or drawing.end is not None):
            raise TrajsimError("Endless demand has no number of trips and no end; drop `n` and `end`, or `endless`.")
        now_s += zero_s
        midnight_s = now_s // DAY_S * DAY_S
        begin_ms, end_ms = drawing.window_ms()
        begin_s = now_s if drawing.begin is None else midnight_s + begin_ms / 1000
        end_s = midnight_s + end_ms / 1000
        if end_s <= begin_s:
            end_s += DAY_S
        if end_s <= now_s:
            raise TrajsimError("The simulation is already past `end`; begin it earlier, or end the demand later.")
        return cls(model, max(begin_s, now_s), math.inf if endless else end_s, drawing, zero_s)

    @property
    def date(self) -> dt.date | None:
        """The drawing's date, or None for average days."""
        return None if self.drawing.date is None else clock.parse_date(self.drawing.date)

    def feed(self, mix: fleet_mix.FleetMix) -> Feed:
        """Return a feed of the scheduled trips, which are drawn as they are needed, with vehicles from a `mix`."""
        return Feed(self._batches(mix), self._zero_ms())

    def _zero_ms(self) -> int:
        day = clock.day_number(self.date or self.model.nominal_date)
        local_ms = day * clock.DAY_MS + int(1000 * self.zero_s)
        return int(clock.from_local(np.array([local_ms]), self.model.network.timezone)[0])

    def rate(self) -> float:
        """Return how many times the data's own volume this schedule is."""
        if self.drawing.n is None:
            return self.drawing.scale
        window = replace(self._window(self.start_s, self.stop_s), scale=1)
        asked = self.model.stream(options=window).requested
        usual = self.model.stream(options=replace(window, n=None)).requested
        return self.drawing.scale * asked / max(usual, 1)

    def sample(self, rate: float, begin_s: int, end_s: int) -> tuple[Trips, Floats, float]:
        """Draw trips that stand for those from `begin_s` to `end_s` at some `rate`, even outside the schedule.

        Give them, their departures, and the number of trips that each stands for.
        """
        network = self.model.network
        seed = derived_seed(self.drawing.seed, _SAMPLE, begin_s % 2**32)
        window = replace(self._window(begin_s, end_s), n=None, seed=seed)
        try:
            usual = self.model.stream(options=window, scale=_FINER).requested / _FINER
        except NoDepartures:
            usual = 0
        if not usual:
            return Trips.from_routes(network, []), np.empty(0), 0
        count = int(np.clip(_SAMPLED * rate * usual, *_SAMPLE_SIZES))
        trips = self.model.generate(count, window, scale=1)
        since_ms = (clock.to_local(trips.depart_ms, trips.timezone) - 1000 * begin_s) % clock.DAY_MS
        return trips, begin_s + since_ms / 1000, rate * usual / count

    def _window(self, start_s: float, stop_s: float) -> DrawOptions:
        """Return the drawing for at most one day.

        Midnight is left unsaid, so that a model without hours can be drawn from.
        """
        begin, end = (math.ceil(time_s) % DAY_S for time_s in (start_s, stop_s))
        return replace(
            self.drawing,
            date=self.date and self.date + dt.timedelta(days=start_s // DAY_S),
            begin=str(dt.timedelta(seconds=begin)) if begin else None,
            end=str(dt.timedelta(seconds=end)) if end else None,
        )

    def _batches(self, mix: fleet_mix.FleetMix) -> Iterator[Batch]:
        """Draw a day at a time. The first has the seed itself, so it is what an export with that seed holds."""
        start_s = math.ceil(self.start_s)
        empty_days = 0
        zero_ms = self._zero_ms()
        for number in itertools.count():
            day = start_s // DAY_S
            stop_s = (day + 1) * DAY_S if self.stop_s == math.inf else self.stop_s
            if start_s >= stop_s or empty_days > _EMPTY_DAYS:
                return
            seed = derived_seed(self.drawing.seed, number) if number else self.drawing.seed
            empty_days += 1
            try:
                stream = self.model.stream(options=self._window(start_s, stop_s), seed=seed)
            except NoDepartures:
                if self.drawing.n is not None:
                    raise
            else:
                # A date's days follow the calendar. Average days all have one nominal date, and are laid end to end.
                for trips in in_batches(stream, mix):
                    empty_days = 0
                    yield trips, zero_ms - (0 if self.date else day * clock.DAY_MS)
            start_s = int(stop_s)

"""All the trips that an injector has to add: its source's, and those of a higher scale, of counts and of surges."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from trajsim import Counts, DrawOptions, Floats, Follower, Model, Places, Trips, fleet_mix
from trajsim_sumo.feeds import Departure, Feed
from trajsim_sumo.schedule import Schedule, derived_seed

# The keys of derived seeds.
_EXTRA = 1
_SURGE = 2
_FOLLOWED = 4
_SHORT_IDS = 1_000_000  # the seed of followed trips is part of their ids


class Supply:
    """Departures in order of time.

    Args:
        source: A model, or finished trips without stray dates.
        drawing: What a model draws. Of finished trips, only its seed and scale count.
        mix: It gives each trip its vehicle.
        now_s: The simulation's time.
        zero_s: The seconds since local midnight at the simulation's second 0.
        endless: Whether day follows day.
    """

    def __init__(
        self,
        source: Model | Trips,
        drawing: DrawOptions,
        mix: fleet_mix.FleetMix,
        now_s: float,
        zero_s: float,
        *,
        endless: bool,
    ) -> None:
        self.seed = drawing.seed
        self.mix = mix
        self.schedule: Schedule | None = None
        self.scale = 1.0
        self._source = source
        self._zero_s = zero_s
        self._copies = 1.0  # of each finished trip, at first
        if isinstance(source, Trips):
            self.feed = Feed.of_trips(source, mix, zero_s=zero_s)
            self._copies = drawing.scale
        else:
            self.schedule = Schedule.from_now(source, drawing, now_s, zero_s, endless=endless)
            self.feed = self.schedule.feed(mix)
        self.extra = Feed([])
        self.surges = list[Feed]()
        self.followed = Feed([])  # until `_followed_until_s`, its trips take the place of the source's
        self._followed_until_s = -math.inf
        self._span_s = now_s, math.inf  # of the source's departures
        if self.schedule:
            self._span_s = self.schedule.start_s - zero_s, self.schedule.stop_s - zero_s
        self.update_s = math.inf  # when the follower next has news
        self.has_followed = False  # whether any count has come while there were trips to change
        self.horizon_s = now_s  # how far trips have been handed out
        self.skipped = sum(1 for _ in self.feed.before(now_s))
        self.history: list[tuple[float, float, Callable[[Supply], None]]] = []  # each change's time and horizon
        self._credit = 0.0  # the fraction of a trip that scaling has left over

    @property
    def next_s(self) -> float:
        """When the next trip departs; infinite if none is left."""
        return min(feed.next_s for feed in (self.feed, self.extra, self.followed, *self.surges))

    @property
    def first_s(self) -> float:
        """When the source's departures may begin."""
        return self._span_s[0]

    @property
    def last_s(self) -> float:
        """When the source's departures end; infinite if they don't."""
        if isinstance(self._source, Trips):
            return float(self._source.depart_ms.max(initial=0) - self.feed.zero_ms) / 1000
        return self._span_s[1]

    def before(self, horizon_s: float) -> Iterator[Departure]:
        """Take the trips that depart before `horizon_s`."""
        self.horizon_s = max(self.horizon_s, horizon_s)
        if self.next_s < horizon_s:
            usual = self._scaled(self.feed.before(horizon_s)), self.extra.before(horizon_s)
            feeds = [(each for each in feed if each.time_s >= self._followed_until_s) for feed in usual]
            others = [feed.before(horizon_s) for feed in (self.followed, *self.surges)]
            yield from heapq.merge(*feeds, *others, key=lambda each: each[:2])
            self.surges = [surge for surge in self.surges if surge.next_s < math.inf]

    def _scaled(self, departures: Iterable[Departure]) -> Iterator[Departure]:
        """Below a scale of 1, trips are left out evenly.

        Above 1 finished trips are repeated, while a model draws more.
        """
        for departure in departures:
            self._credit += self._copies * self.scale if self.schedule is None else min(self.scale, 1)
            copies, self._credit = divmod(self._credit + 1e-9, 1)
            for copy in range(int(copies)):
                yield (
                    departure._replace(vehicle_id=f"{departure.vehicle_id}.{copy + 1}", person=None)
                    if copy
                    else departure
                )

    def change(self, now_s: float, change: "Callable[[Supply], None]") -> None:
        """Make a `change` at `now_s`, and note it, so that it can be made again after a saved state is loaded."""
        self.history.append((now_s, self.horizon_s, change))
        change(self)

    def set_scale(self, scale: float) -> None:
        """From the horizon on, hand out `scale` times the first demand."""
        self.scale = scale
        if schedule := self.schedule:
            start_s = max(self.horizon_s + schedule.zero_s, schedule.start_s)
            seed = derived_seed(self.seed, _EXTRA, len(self.history))
            more = replace(schedule.drawing, n=None, seed=seed, scale=schedule.rate() * max(scale - 1, 0))
            self.extra = replace(schedule, start_s=start_s, drawing=more).feed(self.mix) if scale > 1 else Feed([])
        if self._followed_until_s > self.horizon_s:
            self._draw_followed()

    @cached_property
    def follower(self) -> Follower:
        """It estimates the demand from counts."""
        source = self._source
        if isinstance(source, Trips):
            sampler = partial(_of_finished_trips, source, self.feed.zero_ms - int(1000 * self._zero_s), self._copies)
        else:
            assert self.schedule
            sampler = partial(self.schedule.sample, self.schedule.rate())
        return Follower(source.network, sampler, self._span_s[0] + self._zero_s)

    def observe(self, counts: Counts, now_s: float) -> None:
        """Take in some `counts` at `now_s`, whose times are those since the first midnight."""
        self.follower.add(counts, now_s + self._zero_s)
        self.update_s = self.follower.next_s - self._zero_s

    def update(self, now_s: float) -> None:
        """From the horizon on, hand out the demand that the counts up to `now_s` show."""
        if self.follower.update(now_s + self._zero_s):
            self._followed_until_s = self.follower.until_s - self._zero_s
            self._draw_followed()
            self.has_followed |= min(self.feed.next_s, self.followed.next_s) < math.inf
        self.update_s = self.follower.next_s - self._zero_s

    def _draw_followed(self) -> None:
        begin_s, end_s = max(self._span_s[0], self.horizon_s) + self._zero_s, self._span_s[1] + self._zero_s
        seed = derived_seed(self.seed, _FOLLOWED, len(self.history)) % _SHORT_IDS
        zero_ms = self.feed.zero_ms
        batches = (
            replace(trips, depart_ms=zero_ms + np.ceil(1000 * (depart_s - self._zero_s)).astype(np.int64))
            for trips, depart_s in self.follower.coming(begin_s, end_s, self.scale, seed)
        )
        self.followed = Feed.of_trips(batches, self.mix, zero_ms=zero_ms)

    def add_surge(self, model: Model, n: int, span_s: tuple[float, float], origin: Places, destination: Places) -> None:
        """Add `n` trips of a `model` that depart within `span_s`, from an `origin` or to a `destination`."""
        seed = derived_seed(self.seed, _SURGE, len(self.history))
        seconds = span_s[0] + np.sort(np.random.default_rng(seed).uniform(0, span_s[1] - span_s[0], n))
        depart_ms = self.feed.zero_ms + np.ceil(1000 * seconds).astype(np.int64)
        trips = model.surge(depart_ms, origin=origin, destination=destination, seed=seed)
        self.surges.append(Feed.of_trips(trips, self.mix, zero_ms=self.feed.zero_ms))

    def stop(self) -> int:
        """Hand out no more. Give the number that were still to come, or 0 for endless demand."""
        endless = self.schedule is not None and self.schedule.stop_s == math.inf
        horizon_s = self.horizon_s
        left = 0 if endless else sum(1 for _ in self.before(math.inf))
        self.horizon_s = horizon_s
        self._span_s = self._span_s[0], horizon_s
        self.followed = Feed([])
        self.feed = Feed([], self.feed.zero_ms)
        self.extra = Feed([])
        self.surges = []
        return left

    def replayed(self, earlier: "Supply", now_s: float) -> Iterator[Departure]:
        """Take the trips before `now_s`, making the changes that an `earlier` supply had had before then."""
        for time_s, horizon_s, change in earlier.history:
            if time_s < now_s:
                yield from self.before(horizon_s)
                self.change(time_s, change)
        yield from self.before(now_s)


def _of_finished_trips(
    trips: Trips, midnight_ms: int, scale: float, begin_s: int, end_s: int
) -> tuple[Trips, Floats, float]:
    """Give the `trips` that depart from `begin_s` to `end_s` after `midnight_ms`, their seconds, and the `scale`."""
    depart_s = (trips.depart_ms - midnight_ms) / 1000
    is_due = (depart_s >= begin_s) & (depart_s < end_s)
    return trips[is_due], depart_s[is_due], scale

"""How fast trips go: a mean time for each road and hour, and how much trips and roads stray from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from trajsim._support import PERIODS, Floats, Ints, row_cumsums, row_of, row_sums
from trajsim.data import Trips, in_batches
from trajsim.models.blur.evidence import has_enough_people
from trajsim.models.blur.people import may_keep_habits, people_of
from trajsim.network import RoadNetwork, Zones
from trajsim.routing import Paths

LEVELS = np.concatenate([[0.001], np.linspace(0.005, 0.995, 100), [0.999]])
_PLAIN_PACE = 0.9 + 0.2 * LEVELS[None]
_MEASURED_PACE = 0.8 + 0.4 * LEVELS[None]
_MOST_CLASSES = 10
_SPREAD_PASSES = 10_000_000  # of roads by trips; more say nothing new about the spread
_SLOWEST = 20.0  # times free flow, plus a minute; any more is parking, which says nothing about the road
_FASTEST = 0.8  # of the free-flow time; what a road takes beyond that is delay, which varies


@dataclass(frozen=True)
class TravelTimes:
    """The mean time on each road in each period, and how much trips stray from it."""

    seconds: Floats  # (PERIODS, roads)
    end_share: Floats  # how much of that the first road and the last road take, being driven in part
    class_bounds: Floats  # of a trip's expected duration
    pace: Floats  # per class, quantiles of real over expected duration
    delay_spread: Floats  # one number: the coefficient of variation of the delay on a road
    keeps_habits: bool = False  # whether it shows single people's; a model that has such a part is like-real

    @classmethod
    def fit(
        cls, trips: Trips, zones: Zones, *, prior_s: Floats | None = None, keep_habits: bool = False
    ) -> "TravelTimes":
        """Scale free-flow times to the city, and then to ever smaller groups of roads, each as far as its data goes.

        A group with fewer than three people's trips keeps the times of the larger ones.

        Args:
            trips: The real trips.
            zones: A road with few trips leans on its zone.
            prior_s: Times to start from in place of the free-flow times, as (periods, roads).
            keep_habits: Whether a group of any size gets its own times.

        Returns:
            The travel times.
        """
        network = trips.network
        roads = len(network)
        passes, total, end_passes, end_s = _tallies(trips)
        seconds = np.tile(network.free_flow_s, PERIODS) if prior_s is None else prior_s.astype(float).ravel()
        person = people_of(trips, keep_habits)
        cells = (
            trips.edges
            if person is None
            else np.repeat(trips.period.astype(np.int32) * roads, trips.sizes) + trips.edges
        )
        for group, prior_passes in _groups(network, zones):
            trust = np.asarray(np.bincount(group, passes), float)
            trust /= np.maximum(trust + prior_passes, 1e-9)
            if person is not None and prior_passes:
                trust *= has_enough_people(cells, trips.offsets, person, group)
            slowness = np.bincount(group, total) / np.maximum(np.bincount(group, passes * seconds), 1e-9)
            seconds *= (1 + trust * (slowness - 1))[group]
        del passes, total, cells, trust, slowness
        table = np.clip(seconds, 0.01, 60_000).astype(np.float16)
        share = (end_s / (end_passes * table).sum(axis=1, dtype=float)).clip(0.01)
        times = cls(
            seconds=table.reshape(PERIODS, roads),
            end_share=share,
            class_bounds=np.empty(0),
            pace=np.ones((1, len(LEVELS))),
            delay_spread=np.ones(1),
            keeps_habits=may_keep_habits(trips, keep_habits),
        )
        return times._with_spread(trips[:: trips.offsets[-1] // _SPREAD_PASSES + 1])

    @classmethod
    def plain(cls, network: RoadNetwork) -> "TravelTimes":
        """Give the times of a `network` without GPS: a little over free flow, and a wait at each signal."""
        seconds = 1.15 * network.free_flow_s + 12 * network.tables.ends_at_signal
        table = np.tile(seconds.clip(0.01, 60_000).astype(np.float16), (PERIODS, 1))
        return cls(table, np.ones(2), np.empty(0), _PLAIN_PACE, np.array([0.5]))

    @property
    def is_plain(self) -> bool:
        """Whether nobody observed these times, as with those of `plain`."""
        return self.pace.shape == _PLAIN_PACE.shape and np.allclose(self.pace, _PLAIN_PACE, atol=1e-3)

    def _with_spread(self, trips: Trips) -> "TravelTimes":
        """Learn how far the pace of `trips`, and the delay on their roads, stray from the means."""
        expected = self.expected(trips.paths, trips.period)
        spent = _spent(trips)
        duration = row_sums(expected, trips.offsets)
        classes = np.array_split(np.argsort(duration), int(np.clip(len(trips) // 500, 1, _MOST_CLASSES)))
        pace = trips.duration_s / duration
        some = slice(None, None, max(1, len(spent) // 500_000))
        paced = (expected * np.repeat(pace, trips.sizes))[some]
        delay = np.maximum(paced - _FASTEST * trips.network.free_flow_s[trips.edges[some]], 0)
        spread = 1.25 * np.abs(spent[some] - paced).sum() / max(delay.sum(), 1e-9)  # a robust deviation
        return replace(
            self,
            class_bounds=np.round([duration[group[0]] for group in classes[1:]]),
            pace=np.stack([np.quantile(pace[group], LEVELS) for group in classes]),
            delay_spread=np.array([np.clip(spread, 0.01, 1.5)]),
        )

    def as_measured(self, roads: Ints, seconds: Floats) -> "TravelTimes":
        """Give times in which some `roads` take these `seconds`, and the others are as much slower as most of those."""
        table = self.seconds.astype(np.float32)
        table *= np.median(seconds / table[:, roads].mean(axis=0))
        table[:, roads] = seconds
        return replace(self, seconds=table.clip(0.01, 60_000).astype(np.float16), pace=_MEASURED_PACE)

    def slowed(self, factor: float) -> "TravelTimes":
        """Give times that are longer by some `factor` on every road."""
        seconds = np.clip(factor * self.seconds.astype(np.float32), 0.01, 60_000).astype(np.float16)
        return replace(self, seconds=seconds, class_bounds=factor * self.class_bounds)

    def expected(self, paths: Paths, period: Ints) -> Floats:
        """Give the mean seconds on each road of `paths`, for trips that depart in `period`, which has one for each."""
        seconds = self.seconds[np.repeat(period, paths.sizes), paths.nodes].astype(np.float32)
        seconds[paths.offsets[:-1]] *= self.end_share[0]
        seconds[paths.offsets[1:][paths.sizes > 1] - 1] *= self.end_share[1]
        return seconds

    def draw(
        self, network: RoadNetwork, paths: Paths, period: Ints, quantile: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw the times of trips. Each has a pace, and its delay then falls unevenly on its roads.

        Args:
            network: The roads.
            paths: The trips' routes.
            period: The local hour of each departure, plus 24 on a weekend.
            quantile: Of each trip's pace, from 0 for the fastest to 1 for the slowest.
            rng: The source of random numbers.

        Returns:
            For each road of each path, the seconds from the departure until it is left.
        """
        expected = self.expected(paths, period)
        row = row_of(paths.offsets)
        duration_class = np.searchsorted(self.class_bounds, row_sums(expected, paths.offsets), side="right")
        level = np.interp(quantile, LEVELS, np.arange(len(LEVELS)))
        pace = np.interp(duration_class * len(LEVELS) + level, np.arange(self.pace.size), self.pace.ravel())
        paced = expected * pace[row]
        delay = np.maximum(paced - _FASTEST * network.free_flow_s[paths.nodes], 0)
        uneven = delay * rng.standard_gamma(self.delay_spread[0] ** -2, len(delay))
        scale = row_sums(delay, paths.offsets) / np.maximum(row_sums(uneven, paths.offsets), 1e-9)
        spent = np.maximum(np.round(paced - delay + uneven * scale[row], 2), 0.01)
        return np.round(row_cumsums(spent, paths.offsets), 2).astype(np.float32)


def _groups(network: RoadNetwork, zones: Zones) -> Iterator[tuple[Ints, float]]:
    """Yield ever smaller groups of the cells of periods and roads, each with the passes that its prior is worth."""
    roads = len(network)
    period, road = np.divmod(np.arange(PERIODS * roads, dtype=np.int32), roads)
    yield 0 * road, 0.0
    yield period % 24, 200.0
    yield period, 200.0
    yield np.digitize(network.speed, [9, 12, 15, 20, 25])[road], 50.0
    yield zones.of_road[road], 30.0
    yield road, 3.0
    yield period * len(zones.centre_xy) + zones.of_road[road], 60.0
    yield period * roads + road, 15.0


def _spent(trips: Trips) -> Floats:
    """Give the seconds on each road of `trips`, without what must be parking."""
    return np.minimum(trips.exit_s - trips.enter_s, (_SLOWEST * trips.network.free_flow_s + 60)[trips.edges])


def _tallies(trips: Trips) -> tuple[Floats, Floats, Floats, Floats]:
    """By period and road, the passes and their seconds. Then the same for first and last roads, the seconds in all."""
    cells = PERIODS * len(trips.network)
    has_inner = (trips.sizes > 2).any()
    passes = np.zeros(cells)
    total = np.zeros(cells)
    end_passes = np.zeros((2, cells), np.float32)
    end_s = np.zeros(2)
    for some in in_batches([trips]):
        cell = np.repeat(some.period, some.sizes).astype(np.int64) * len(some.network) + some.edges
        spent = _spent(some)
        inner = np.ones(len(cell), np.bool_)
        for end, places in enumerate((some.offsets[:-1], some.offsets[1:] - 1)):
            inner[places] = not has_inner
            np.add.at(end_passes[end], cell[places], 1)
            end_s[end] += spent[places].sum()
        passes += np.bincount(cell[inner], minlength=cells)
        total += np.bincount(cell[inner], spent[inner], cells)
    return passes, total, end_passes, end_s

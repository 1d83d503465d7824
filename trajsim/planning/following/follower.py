"""`Follower`: estimate today's demand from the latest counts, and draw the coming trips from that.

It is calibration on a moving window, whose routes are a sample of the usual day's.
Its terms are the level, the squares in which trips begin and end, and the counted sites.
Each count is set against the trips that left early enough to be in it.
The coming trips also make up for what the simulation has too much or too little of on its way to the sites.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from trajsim._support import Floats, Ints, Report, nonzero
from trajsim.data import Counts, Trips, is_in_a_total
from trajsim.network import RoadNetwork
from trajsim.planning.calibration.observations import Passes, of_counts
from trajsim.planning.calibration.solver import KNEE, Observations, Terms, solve
from trajsim.planning.following.news import News
from trajsim.planning.following.usual import Sample, Sampler, UsualDay

_SLICES = 8
_LONGEST_TRIP_S = 900  # that is allowed for before the first count; few are longer
_ALIKE_S = 9000.0  # the time after which today's departure from the usual has lost all but 1/e of its correlation
_OF_THE_LEVEL = 0.5  # the deviations of the terms that are no squares
_OF_SITES = 0.4  # of all those that a trip passes
_STEPS = 40
_AHEAD_S = 900.0  # in which the vehicles on their way are made up for; an estimate holds at least so long
_FADING_S = 1200.0  # after that, it loses all but 1/e in this time
_FADED = 4.0  # times that
_BATCH_S = 300
_EVERY_S = 60.0  # at most
_GOLDEN = (5**0.5 - 1) / 2


class _Outlook(NamedTuple):
    """What one update has found."""

    made_s: float
    holds_until_s: float
    values: Floats  # of the terms
    making_up: Floats  # the same, for the vehicles that are on their way

    @property
    def gone_s(self) -> float:
        return self.holds_until_s + _FADED * _FADING_S

    def factors(self, matrix: csr_array, time_s: float) -> Floats:
        """Give the trips over the usual ones at `time_s`, on the routes that have a `matrix` of terms."""
        left = np.exp(-max(time_s - self.holds_until_s, 0) / _FADING_S)
        values = left * self.values + (time_s < self.made_s + _AHEAD_S) * self.making_up
        return np.asarray(np.exp(matrix[:, : len(values)] @ values))


class Follower:
    """Keeps a running simulation's demand near counts as they arrive. Times are seconds since its first midnight.

    Args:
        network: The roads.
        sampler: Given two times, it draws trips of the usual day that depart between those. It gives them, their
            departures, and the number of usual trips that each stands for.
        start_s: When the simulation's demand began.
    """

    def __init__(self, network: RoadNetwork, sampler: Sampler, start_s: float) -> None:
        self._news = News(network)
        self._usual = UsualDay(sampler)
        self._start_s = start_s
        self._outlooks = deque[_Outlook]()
        self._asked_s = -np.inf
        self._updates = 0
        self._over_usual = 1.0

    def add(self, counts: Counts, now_s: float) -> None:
        """Take in some `counts` at `now_s`. Each is used by the first `update` after its end."""
        self._news.add(counts, now_s)

    @property
    def next_s(self) -> float:
        """When the next update is due; infinite if no count is waiting."""
        return max(self._news.next_s, self._asked_s + _EVERY_S)

    @property
    def until_s(self) -> float:
        """When the demand is the usual day's again, unless more counts come."""
        return self._outlooks[-1].gone_s if self._outlooks else -np.inf

    @property
    def report(self) -> Report:
        """The counts that were used and left out so far, and the latest estimate of the trips over the usual ones."""
        left_out = nonzero({cause: count for cause, count in self._news.tally.items() if cause != "used"})
        figures = {"counts_used": self._news.tally["used"], "counts_left_out": left_out, "updates": self._updates}
        return Report(figures | {"over_usual": round(self._over_usual, 3)})

    def update(self, now_s: float) -> bool:
        """Estimate the demand anew from the counts that have ended by `now_s`, and tell whether there was any news."""
        self._asked_s = now_s
        if (counts := self._news.current(now_s)) is None:
            return False
        bounds_s = np.append(np.linspace(counts.begin_s.min() - _LONGEST_TRIP_S, now_s, _SLICES + 1), now_s + _AHEAD_S)
        self._usual.forget_before(bounds_s[0])
        sample = self._usual.around(bounds_s[0], bounds_s[-1])
        prior = sample.prior(bounds_s)
        passes = self._passes(sample)
        seen = of_counts(passes, counts, partial(_passing, bounds_s))
        usual = seen.sums(prior)
        is_sound, is_new = self._news.believed(now_s, usual)
        if not (is_sound & is_new).any():
            return False
        # A vehicle that passes several sites is in all their counts, so their chance errors are not independent.
        sites = np.bincount(passes.route, np.isin(passes.site, counts.site[is_sound]), passes.routes)
        repeats = max(np.average(sites, weights=sites * sample.weight + 1e-12), 1)
        terms = self._terms(sample, passes, bounds_s, repeats)
        deviation = np.where(is_sound, np.sqrt(repeats) * seen.deviation, np.inf)
        count = counts.count + usual / (4 * usual + 2)  # by its root, a Poisson count is a quarter of a vehicle low
        found = solve(prior, terms, seen._replace(low=count, high=count, deviation=deviation), _STEPS)
        sound = counts[is_sound]
        # Each site's row for the coming time.
        coming = sound[np.unique(sound.site, return_index=True)[1]]
        coming = replace(coming, begin_s=0 * coming.site + int(now_s), end_s=0 * coming.site + int(bounds_s[-1]))
        ahead = of_counts(passes, coming, partial(_passing, bounds_s))
        making_up = self._making_up(prior, found.weights, terms, ahead, bounds_s)
        holds_until_s = sound.end_s.max() + max(_AHEAD_S, 1.5 * 3600 * sound.hours.max())
        self._outlooks.append(_Outlook(now_s, holds_until_s, found.uncentred[:, -1], making_up))
        while len(self._outlooks) > 1 and self._outlooks[1].made_s < bounds_s[0]:
            self._outlooks.popleft()
        self._updates += 1
        self._over_usual = float(found.weights[:, -1].sum() / prior[:, -1].sum()) if prior[:, -1].any() else 1.0
        return True

    def _passes(self, sample: Sample) -> Passes:
        """Find where the trips of a `sample` pass the sites that count their class."""
        trips = sample.trips
        route, site, lag_s = self._news.counts.passes(trips.paths, trips.exit_s)
        classes, vclass = np.unique(trips.vclasses, return_inverse=True)
        counted = np.array(self._news.classes, object)[:, None]
        is_counted = np.where(counted == "", is_in_a_total(classes, trips.network), counted == classes)
        kept = is_counted[site, vclass[route]]
        return Passes(len(trips), route[kept], site[kept], lag_s[kept])

    def _matrix(self, sample: Sample, passes: Passes) -> csr_array:
        """Tell which terms each trip of a `sample` has, by its `passes`. Later sites come last."""
        shape = passes.routes, len(self._news.classes)
        at_sites = csr_array((np.ones(len(passes.route)), (passes.route, passes.site)), shape)
        return csr_array(hstack([np.ones((passes.routes, 1)), sample.squares[0], at_sites]), dtype=np.float32)

    def _terms(self, sample: Sample, passes: Passes, bounds_s: Floats, repeats: float) -> Terms:
        """Give the terms of a `sample` with its `passes`, in the slices between `bounds_s`.

        A counted trip passes so many sites as `repeats` says, whose terms add up.
        """
        of_squares = sample.squares[1]
        sites = len(self._news.classes)
        deviation = np.concatenate([[_OF_THE_LEVEL], of_squares, np.full(sites, _OF_SITES / np.sqrt(repeats))])
        knee = np.where(np.arange(len(deviation)) > len(of_squares), KNEE, 100)
        times_s = np.minimum(bounds_s[:-1], bounds_s[-3:][0] + 1)  # the coming slice is taken to be like the last
        between = np.exp(-np.abs(times_s[:, None] - times_s) / _ALIKE_S)
        return Terms(self._matrix(sample, passes), deviation, knee, between, _OF_THE_LEVEL)

    def _making_up(self, prior: Floats, real: Floats, terms: Terms, ahead: Observations, bounds_s: Floats) -> Floats:
        """Find the values of some `terms` with which the sites will see the real traffic in the coming time.

        `prior` and `real` are the usual and the estimated trips in the slices between `bounds_s`, of which the last is
        to come. `ahead` observes the sites in that one.
        """
        injected = np.zeros_like(prior)
        for number, time_s in enumerate((bounds_s[:-2] + bounds_s[1:-1]) / 2):
            earlier = [each for each in self._outlooks if each.made_s <= time_s]
            begun = np.clip((bounds_s[number + 1] - self._start_s) / (bounds_s[1] - bounds_s[0]), 0, 1)
            factors = earlier[-1].factors(terms.of_routes, time_s) if earlier else 1
            injected[:, number] = begun * factors * prior[:, number]
        if not real[:, -1].any():
            return np.zeros(len(terms.deviation))
        wanted = (ahead.sums(real) - ahead.sums(injected)).clip(0)
        slices = prior.shape[1]
        of_the_last = ahead._replace(reading=ahead.reading[:, slices - 1 :: slices], low=wanted, high=wanted)
        slight = terms._replace(deviation=terms.deviation / 2, between_slices=np.ones((1, 1)))
        return np.asarray(solve(real[:, -1:], slight, of_the_last, _STEPS).uncentred[:, 0])

    def coming(self, begin_s: float, end_s: float, scale: float, seed: int) -> Iterator[tuple[Trips, Floats]]:
        """Draw the trips of the latest estimate.

        Args:
            begin_s: When the first may depart.
            end_s: When the last may.
            scale: So many times the estimate are drawn.
            seed: The same seed gives the same trips.

        Yields:
            The trips of some minutes at a time, and their departures in order.
        """
        outlook = self._outlooks[-1]
        rng = np.random.default_rng([seed, self._updates])
        drawn = 0
        sample = None
        for start_s in np.arange(begin_s, min(end_s, outlook.gone_s), _BATCH_S):
            bounds_s = np.array([start_s, min(start_s + _BATCH_S, end_s, outlook.gone_s)])
            if (around := self._usual.around(*bounds_s)) is not sample:  # one sample serves several batches
                sample = around
                matrix = self._matrix(sample, self._passes(sample))
            expected = scale * sample.prior(bounds_s)[:, 0] * outlook.factors(matrix, bounds_s.mean())
            # Trips are taken evenly from a list by their ends, and neighbours in it depart far apart.
            order = np.lexsort((sample.trips.last_edge, sample.trips.first_edge))
            running = np.cumsum(expected[order])
            rows = order[np.searchsorted(running, np.arange(rng.random(), running.max(initial=0)))]
            depart_s = bounds_s[0] + np.ptp(bounds_s) * ((rng.random() + _GOLDEN * np.arange(len(rows))) % 1)
            numbers = pa.array(drawn + np.arange(len(rows))).cast(pa.string())
            ids = pc.binary_join_element_wise(f"f{seed}", str(self._updates), numbers, "-")
            drawn += len(rows)
            if len(rows):
                yield replace(sample.trips[rows[np.argsort(depart_s)]], trip_id=ids), np.sort(depart_s)


def _passing(bounds_s: Floats, intervals: Ints, lags_s: Floats) -> Floats:
    """Do what `Slices.passing` does with `intervals` and `lags_s`, for the slices between `bounds_s`."""
    begin, end = ((intervals[:, at, None, None] - lags_s[:, None] - bounds_s[:-1]) / np.diff(bounds_s) for at in (0, 1))
    return np.asarray(end.clip(0, 1) - begin.clip(0, 1))

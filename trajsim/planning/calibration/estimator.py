"""`Estimator`: one pool and one set of counts, ready to be fitted again and again."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from trajsim._support import Bools, Floats, Ints
from trajsim.data import Counts
from trajsim.network.road_classes import RAMP
from trajsim.planning.calibration.observations import Passes, of_capacities, of_counts, of_peers
from trajsim.planning.calibration.peers import FEWEST_SITES, Peers
from trajsim.planning.calibration.pool import FLEET, Pool
from trajsim.planning.calibration.slices import Slices
from trajsim.planning.calibration.solver import Observations, Solution, root, solve
from trajsim.planning.calibration.terms import terms_of

_FLEET_SHARES = (0.05, 0.25, 0.5, 0.75, 0.9)
_UNTESTED_FLEET_SHARE = 0.5  # where the counts are too few to tell
_PEAK_HOUR = 0.075  # of a day's trips
_PRIOR_SITES = 5  # the usual level of traffic counts as so many
_FULL = 0.8  # of a road's capacity
_FULL_AMID_OTHERS = 0.5  # where it meets other roads with no signal; the capacity is that when nothing crosses
_ALL_OF_ITS_TRAFFIC = 0.9


class Belief(NamedTuple):
    """What some counts say before any route is fitted."""

    fleet_share: float  # of the prior's kilometres
    prior: Floats  # at the level of the counts
    of_other_roads: list[Observations]
    deviation: Floats  # of each count; infinite if it is left out


class Estimator:
    """The prior, the terms and the counts of one vehicle class.

    Args:
        pool: The routes.
        exit_s: For each road of each route, the seconds until it is left.
        counts: The counts.
        slices: The slices of the pool's prior.
        capacity: The most vehicles of this class that each road can carry in an hour, as far as can be guessed.
        zone: Each road's zone, if the demand was given.
        has_level: Whether the prior says how many trips there are, and not only where they go.
    """

    def __init__(
        self, pool: Pool, exit_s: Floats, counts: Counts, slices: Slices, capacity: Floats, zone: Ints, has_level: bool
    ) -> None:
        self.pool = pool
        self.counts = counts
        self.slices = slices
        self.capacity = capacity
        self.has_level = has_level
        route, site, lag_s = counts.passes(pool.paths, exit_s)
        self.counted = of_counts(Passes(pool.paths.rows, route, site, lag_s), counts, slices.passing)
        self.sites = csr_array((np.ones(len(route), np.float32), (route, site)), (pool.paths.rows, len(counts.sites)))
        self.terms = terms_of(pool, self.sites, zone, slices, has_level)
        self._peers = Peers(pool.network)
        self._overlaps = self.overlaps(pool.weighted(_UNTESTED_FLEET_SHARE).sum(axis=1))

    def overlaps(self, trips: Floats) -> csr_array:
        """Give the trips that pass both a road and a site, as (roads, sites), for some `trips` on each route."""
        return csr_array((self.sites.T @ diags_array(trips) @ self.pool.roads).T)

    def belief(self, is_fitted: Bools) -> Belief:
        """Learn what the counts for which `is_fitted` is true say of the level, of the fleet and of the other roads."""
        pool = self.pool
        has_fleet = bool((pool.kind == FLEET).any())
        fleet_share = _UNTESTED_FLEET_SHARE * has_fleet
        of_other_roads = []
        roads, vehicles = self._on_roads(is_fitted)
        if pool.ends and len(roads) >= FEWEST_SITES and vehicles.any():
            priors = [self._levelled(pool.weighted(share), is_fitted) for share in range(1 + has_fleet)]
            flows = np.array([pool.roads.T @ each.sum(axis=1) for each in priors])

            def error_with(share: float) -> float:
                return self._peers.learned(np.array([[1 - share, share]]) @ flows, np.ones(1), roads, vehicles)[1]

            fleet_share = min(_FLEET_SHARES, key=error_with) if has_fleet else 0.0
            powers = np.array([1 - fleet_share, fleet_share][: len(flows)])
            expected, error = self._peers.learned(flows, powers, roads, vehicles)
            expected = self._peers.of_all_roads(expected, roads, vehicles, fleet_share)
            of_other_roads.append(of_peers(pool, expected, error, vehicles.mean()))
        prior = pool.weighted(fleet_share)
        if not self.has_level:
            prior = self._levelled(prior, is_fitted)
        if pool.ends:  # counts are taken on busy roads, so a few of them don't make the whole town as busy
            usual = pool.ends.weight.sum() / 2 / _PEAK_HOUR * self.slices.share.sum() / prior.sum()
            sites = len(np.unique(self.counts.site[is_fitted]))
            prior = prior * np.float32(min(usual, 1) ** (_PRIOR_SITES / (_PRIOR_SITES + sites)))
        of_other_roads.append(of_capacities(pool, prior, self.slices, self._most(is_fitted)))
        return Belief(fleet_share, prior, of_other_roads, np.where(is_fitted, self.counted.deviation, np.inf))

    def fit(
        self,
        belief: Belief,
        steps: int,
        start: Floats | None = None,
        counted: Observations | None = None,
        more: Sequence[Observations] = (),
    ) -> Solution:
        """Find the likeliest trips.

        Args:
            belief: That of the counts which are used.
            steps: The most that the solver takes.
            start: The terms' values to begin with.
            counted: The observations of the counts, if a loading has corrected them.
            more: Further observations.

        Returns:
            The solution.
        """
        kinds = [(counted or self.counted)._replace(deviation=belief.deviation), *belief.of_other_roads, *more]
        return solve(belief.prior, self.terms, Observations.together(kinds), steps, start)

    def _levelled(self, prior: Floats, is_fitted: Bools) -> Floats:
        """Bring a `prior` to the level of the counts for which `is_fitted` is true."""
        expected = 2 * np.sqrt(self.counted.sums(prior)[is_fitted]).sum()
        level = (root(self.counts.count[is_fitted]).sum() / max(expected, 1e-9)) ** 2
        return np.asarray(prior * np.float32(min(level, 1e9)))

    @cached_property
    def _share_of_all(self) -> Floats:
        """For each count, the usual share of its road's vehicles in all slices that it sees."""
        intervals = np.column_stack([self.counts.begin_s, self.counts.end_s, self.counts.is_off])
        intervals, interval = np.unique(intervals, axis=0, return_inverse=True)
        of_slices = self.slices.passing(intervals, np.zeros(1))[:, 0]
        return np.asarray((of_slices @ self.slices.share / self.slices.share.sum())[interval.ravel()])

    def _on_roads(self, is_fitted: Bools) -> tuple[Ints, Floats]:
        """Give the single roads with a count for which `is_fitted` is true, and their vehicles in all slices."""
        sites = self.counts.sites
        count, share = (
            np.bincount(self.counts.site, each * is_fitted, len(sites))
            for each in (self.counts.count, self._share_of_all)
        )
        is_used = (share > 0) & np.array([len(site.roads) == 1 for site in sites])
        return np.array([site.roads[0] for site in sites])[is_used], count[is_used] / share[is_used]

    def _most(self, is_fitted: Bools) -> Floats:
        """Give each road's limit an hour. A count for which `is_fitted` is true raises all that its traffic passes."""
        counts = self.counts
        busiest = (self.slices.peak * self.slices.share).max() / self.slices.share.sum()
        per_hour = np.where(counts.hours > 1, counts.count / self._share_of_all * busiest, counts.per_hour)
        shown = np.zeros(len(counts.sites))
        np.maximum.at(shown, counts.site[is_fitted], per_hour[is_fitted])
        passing = csr_array(self._overlaps @ diags_array(1 / self._overlaps.max(axis=0).toarray().ravel().clip(1e-30)))
        passing.data = np.where(passing.data > _ALL_OF_ITS_TRAFFIC, 1.1, passing.data)
        implied = (passing @ diags_array(shown)).max(axis=1).toarray().ravel()
        network = self.pool.network
        is_free = network.tables.ends_at_signal | (self._peers.road_class >= RAMP)
        return np.asarray(np.maximum(np.where(is_free, _FULL, _FULL_AMID_OTHERS) * self.capacity, implied))

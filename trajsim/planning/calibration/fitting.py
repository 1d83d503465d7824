"""Weigh a pool's routes so that they meet the counts, keep within capacity, and stay near their prior.

A route's log weight changes by a sum of terms: for its kind, its zones, its length, the classes of road that it uses,
each counted site that it passes, and each busy road. Every term has a normal prior, and is partly shared among the
slices. Errors are measured in the square root of the flow, which is close to GEH, and large ones count only linearly.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array, hstack

from trajsim._support import Bools, Floats, Ints
from trajsim.data import Counts, geh
from trajsim.loading.capacity import Capacity
from trajsim.planning.calibration.pool import KINDS, REACH_M, Pool
from trajsim.planning.calibration.road_features import Correction
from trajsim.planning.calibration.slices import PROFILE, Slices

# The standard deviation of each kind of term.
_LEVEL = 1.0
_KIND = 0.7
_ZONES = (0.1, 0.2)
_MATRIX_ZONE = 0.25
_LENGTH = 0.4
_ROAD_CLASS = 0.05  # for each kilometre
_SITE = 0.1
_EMPTY_SITE = 4.0  # where nobody was counted; that is no matter of degree
_BUSY_ROAD = 0.06
_SHARED = 0.5  # the correlation of a term between slices
_COUNT_ERROR = 2.0  # in GEH
_KNEE = 5.0  # in GEH
_CROWDING = 0.4  # the weight of an excess over the practical capacity, beside that of a count's error
_JAMMING = 4.0  # the same over the capacity itself
_EXPECTATION = 1.0  # the same of the distance from what a road's features suggest
_SAMPLED = 0.2  # of the roads are drawn towards that
_MOST_LOAD = 0.92
_LAGS = 12
_SPEED_BOUNDS = (9, 12, 15, 21)  # m/s
_LARGEST_TERM = 12.0
_CLOSE_GEH = (1.0, 4.0)  # a larger miss widens the prior of its site; in between, the others' misses decide
_LOOSENING = 3.0
_LOOSENINGS = 2


class Settings(NamedTuple):
    """What validation chooses."""

    fleet_share: float = 0.0
    reach_m: float = REACH_M
    freedom: float = 1.0  # it multiplies the deviations of the terms, so that less of it shrinks more
    crowding: float = 1.0  # it multiplies the weight of the practical capacity


class Problem:
    """One pool and one set of counts, ready to be fitted again and again.

    Args:
        pool: The routes.
        exit_s: For each road of each route, the seconds until it is left.
        counts: The counts.
        slices: The slices of the pool's prior.
        capacity: What the roads can carry of this vehicle class.
    """

    def __init__(self, pool: Pool, exit_s: Floats, counts: Counts, slices: Slices, capacity: Capacity) -> None:
        self.pool = pool
        self.counts = counts
        self.slices = slices
        self.capacity = capacity
        route, site, lag_s = counts.passes(pool.paths, exit_s)
        ones = np.ones(len(route), np.float32)
        self.sites = csr_array((ones, (route, site)), (pool.paths.rows, len(counts.sites)))
        # The time from a departure to a site falls into one of a few bins, each of which stands for its mean.
        lag = np.digitize(lag_s, np.linspace(0, np.quantile(lag_s, 0.99) if len(lag_s) else 1, _LAGS)[1:])
        lags_s = np.bincount(lag, lag_s, _LAGS) / np.bincount(lag, minlength=_LAGS).clip(1)
        self._arrivals = csr_array((ones, (route, site * _LAGS + lag)), (pool.paths.rows, _LAGS * len(counts.sites)))
        times = np.column_stack([counts.begin_s, counts.end_s, counts.is_off])
        intervals, interval = np.unique(times, axis=0, return_inverse=True)
        self._interval = interval.ravel()
        self._passing = slices.passing(intervals, lags_s).reshape(len(intervals), -1).astype(np.float32)
        self._emphasis = np.where(counts.hours < 1, counts.hours, np.sqrt(counts.hours)) / _COUNT_ERROR**2
        self._fixed, self._deviation = _fixed_terms(pool)
        usual = self.prior(Settings(0.1), np.ones(len(counts), np.bool_))
        self._together = self.overlaps(usual.sum(axis=1))
        self._likeness = self.likeness(usual.sum(axis=1))
        self.busy = np.empty(0, np.int64)
        self.watch(usual, 0.5)
        self._sampled = np.flatnonzero(
            (np.random.default_rng(0).random(len(pool.network)) < _SAMPLED) & pool.network.allowed
        )
        self._sample = csr_array(pool.roads[:, self._sampled])

    def overlaps(self, weight: Floats) -> csr_array:
        """Give the trips that pass both a road and a site, as (roads, sites), for some `weight` of each route."""
        return csr_array((self.sites.T @ diags_array(weight) @ self.pool.roads).T)

    def likeness(self, weight: Floats) -> csr_array:
        """Give the squared correlation of each road's traffic with each site's, for some `weight` of each route."""
        by_road, by_site = (diags_array(1 / (each.T @ weight).clip(1e-12)) for each in (self.pool.roads, self.sites))
        return csr_array(by_road @ self.overlaps(weight).power(2) @ by_site)

    def watch(self, weights: Floats, load: float) -> bool:
        """Hold to their capacity the roads that some `weights` fill beyond a `load`. Tell whether any is new."""
        is_busy = self.peak_flows(weights).max(axis=1) > load * self.capacity.practical
        fresh = np.setdiff1d(np.flatnonzero(is_busy), self.busy)
        if len(fresh) or not len(self.busy):
            self.busy = np.append(self.busy, fresh)
            self._busy = csr_array(self.pool.roads[:, self.busy])
            self._terms = csr_array(hstack([self._fixed, self.sites, self._busy]), dtype=np.float32)
        return bool(len(fresh))

    def peak_flows(self, weights: Floats) -> Floats:
        """Give the vehicles an hour on each road in each slice, under some `weights`."""
        return np.asarray((self.pool.roads.T @ weights) * self.slices.peak)

    def flows(self, weights: Floats) -> Floats:
        """Give the vehicles an hour at each count, under some `weights`."""
        arriving = (self._arrivals.T @ weights).reshape(len(self.counts.sites), -1)
        return np.asarray((arriving @ self._passing.T)[self.counts.site, self._interval] / self.counts.hours)

    def prior(self, settings: Settings, is_fitted: Bools) -> Floats:
        """Give the pool's prior under some `settings`, at the level of the counts for which `is_fitted` is true."""
        prior = self.pool.weighted(settings.fleet_share, settings.reach_m)
        if self.pool.is_of_a_matrix:
            return prior
        flow = self.flows(prior)[is_fitted]
        level = (np.sqrt(self.counts.per_hour[is_fitted] + 1).sum() / max(np.sqrt(flow).sum(), 1e-9)) ** 2
        return np.asarray(prior * min(level, 1e9), np.float32)

    def _limits(self, is_fitted: Bools) -> Floats:
        """Give the busy roads' practical capacities. A count shows that its road and those in line carry that much."""
        counts = self.counts
        shown = np.zeros(len(counts.sites))
        np.maximum.at(
            shown,
            counts.site[is_fitted],
            (counts.per_hour * np.where(counts.hours > 12, 24 * 4 * PROFILE.max(), 1))[is_fitted],
        )
        through = self._together.max(axis=0).toarray().ravel() * np.array([len(site.links) for site in counts.sites])
        implied = (self._together[self.busy] @ diags_array(shown / through.clip(1e-30))).max(axis=1).toarray().ravel()
        return np.asarray(np.maximum(self.capacity.practical[self.busy], 1.05 * implied))

    def fit(
        self,
        settings: Settings,
        is_fitted: Bools,
        steps: int,
        start: Floats | None = None,
        *,
        closely: bool = False,
        correction: Correction | None = None,
    ) -> tuple[Floats, Floats]:
        """Find the likeliest weights.

        Args:
            settings: The prior's.
            is_fitted: Which counts are used.
            steps: Of L-BFGS.
            start: Terms to begin with.
            closely: Whether the term of a site that is missed then gets a wider prior, a few times over.
            correction: With this, the later rounds of a close fit also draw roads towards their corrected flows.

        Returns:
            The trips on each route in each slice, and the terms.
        """
        prior = self.prior(settings, is_fitted)
        of_sites = np.full(len(self.counts.sites), _SITE * settings.freedom)
        site = self.counts.site[is_fitted]
        empty = np.setdiff1d(site, site[self.counts.count[is_fitted] > 0])
        of_sites[empty] = _EMPTY_SITE
        fixed = self._deviation * np.where(self._deviation < _KIND, settings.freedom, 1)
        terms = np.zeros((self._terms.shape[1], prior.shape[1]))
        if start is not None:
            terms[: len(start)] = start
        limits = self._limits(is_fitted)
        expected = None
        for _ in range(1 + closely * _LOOSENINGS):
            deviation = np.concatenate([fixed, of_sites, np.full(len(self.busy), _BUSY_ROAD)])
            weights, terms = self._solve(prior, deviation, settings.crowding, is_fitted, limits, expected, terms, steps)
            if correction and expected is None:
                flows = (self._sample.T @ weights * self.slices.peak).T
                expected = np.column_stack([correction.corrected(self._sampled, each) for each in flows])
            misses = geh(self.flows(weights), self.counts.per_hour)
            is_missed = is_fitted & (misses > np.clip(2 * np.median(misses[is_fitted]), *_CLOSE_GEH))
            if not is_missed.any() and not correction:
                break
            of_sites[np.unique(self.counts.site[is_missed])] *= _LOOSENING
        return weights, terms

    def _solve(
        self,
        prior: Floats,
        deviation: Floats,
        crowding: float,
        is_fitted: Bools,
        limits: Floats,
        expected: Floats | None,
        start: Floats,
        steps: int,
    ) -> tuple[Floats, Floats]:
        counts = self.counts
        matrix = self._terms
        slices = prior.shape[1]
        peak = self.slices.peak.astype(np.float32)
        emphasis = self._emphasis * is_fitted
        one = 1 / counts.hours.clip(1)  # vehicle
        root_count = np.sqrt(counts.per_hour + one)
        root_limits = np.sqrt([limits, _MOST_LOAD * self.capacity.most[self.busy]])[..., None]
        firmness = np.array([crowding * _CROWDING, _JAMMING])[:, None, None] / _COUNT_ERROR**2
        # What is expected of a road gives way to the counts that its traffic passes.
        is_known = 1.0 * (np.bincount(counts.site, is_fitted, len(counts.sites)) > 0)
        known = (self._likeness[self._sampled] @ diags_array(is_known)).max(axis=1).toarray().reshape(-1, 1)
        trust = _EXPECTATION / _COUNT_ERROR**2 * (1 - known.clip(0, 1) ** 0.5) ** 2
        # The terms are centred, so that only the first moves the level.
        centre = matrix.T @ (prior.sum(axis=1) / prior.sum())
        centre[0] = 0

        def weights_of(terms: Floats) -> Floats:
            terms = terms.astype(np.float32)
            return np.asarray(prior * np.exp(np.minimum(matrix @ terms - centre @ terms, _LARGEST_TERM)))

        # Each term is scaled by the loss's curvature along it.
        hourly = weights_of(start) @ peak / slices
        through = self.sites.T @ diags_array(hourly) @ matrix
        of_sites = np.bincount(counts.site, emphasis, len(counts.sites)) / slices / (self.sites.T @ hourly + 1)
        curvature = through.power(2).T @ of_sites
        curvature[len(curvature) - len(self.busy) :] += firmness[0, 0, 0] * (self._busy.T @ hourly)
        scale = (deviation**-2 + curvature)[:, None] ** -0.5

        def loss(scaled: Floats) -> tuple[float, Floats]:
            terms = scaled.reshape(-1, slices) * scale
            weights = weights_of(terms)
            root = np.sqrt(self.flows(weights) + one)
            error = 2 * (root - root_count)
            soft = np.sqrt(1 + (error / _KNEE) ** 2)
            by_count = np.zeros((len(counts.sites), len(self._passing)), np.float32)
            np.add.at(by_count, (counts.site, self._interval), emphasis * error / soft / root / counts.hours)
            by_weight = self._arrivals @ (by_count @ self._passing).reshape(-1, slices)
            root_flow = np.sqrt((self._busy.T @ weights) * peak + 1e-6)
            excess = 2 * np.maximum(root_flow - root_limits, 0)
            by_weight += self._busy @ ((firmness * excess).sum(axis=0) / root_flow * peak).astype(np.float32)
            apart = np.zeros(1)
            if expected is not None:
                root_flow = np.sqrt((self._sample.T @ weights) * peak + 1)
                apart = 2 * (root_flow - np.sqrt(expected + 1))
                by_weight += self._sample @ (trust * apart / root_flow * peak).astype(np.float32)
            by_weight *= weights
            shared = terms.sum(axis=1, keepdims=True) * _SHARED / (1 - _SHARED + slices * _SHARED)
            pull = (terms - shared) / (1 - _SHARED) / deviation[:, None] ** 2
            value = _KNEE**2 * emphasis @ (soft - 1) + np.sum(firmness * excess**2) / 2 + np.sum(pull * terms) / 2
            value += np.sum(trust * apart**2) / 2
            gradient = matrix.T @ by_weight - np.outer(centre, by_weight.sum(axis=0)) + pull
            return float(value), (gradient * scale).ravel()

        found = minimize(
            loss, (start / scale).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-5}
        )
        terms = found.x.reshape(-1, slices) * scale
        return weights_of(terms), terms


def _one_of(labels: Ints, count: int | None = None) -> csr_array:
    ones = np.ones(len(labels), np.float32)
    return csr_array((ones, labels, np.arange(len(labels) + 1)), (len(labels), count or labels.max() + 1))


def _fixed_terms(pool: Pool) -> tuple[csr_array, Floats]:
    """Give the terms that need no counts, as (routes, terms), and their deviations."""
    network = pool.network
    blocks = [(_one_of(0 * pool.kind), _LEVEL), (_one_of(pool.kind, len(KINDS)), _KIND)]
    for zones, deviation in zip(pool.zones, [_MATRIX_ZONE] if pool.is_of_a_matrix else _ZONES, strict=True):
        blocks += [(_one_of(each), deviation) for each in zones]
    if not pool.is_of_a_matrix:
        road_class = 3 * np.digitize(network.speed, _SPEED_BOUNDS) + network.lanes.clip(1, 3) - 1
        blocks.append((_one_of(np.digitize(pool.km, np.quantile(pool.km, np.arange(1, 6) / 6))), _LENGTH))
        blocks.append((pool.roads @ (diags_array(network.length_m / 1000) @ _one_of(road_class)), _ROAD_CLASS))
    deviations = np.concatenate([np.full(block.shape[1], deviation) for block, deviation in blocks])
    return csr_array(hstack([block for block, _ in blocks]), dtype=np.float32), deviations

"""Validation that leaves out whole streets. Neighbouring blocks carry the same vehicles, so less would flatter."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from trajsim._support import Floats, Ints, in_parallel, stage
from trajsim.data import GOOD_GEH, Counts, geh
from trajsim.models.demand.ranges import FlowRanges
from trajsim.network import streets_of
from trajsim.planning.calibration.estimator import Estimator

FOLDS = 5
_FEWEST_STREETS = 3
_STEPS = 40


def folds_of(counts: Counts, rng: np.random.Generator) -> Ints | None:
    """Deal the streets of some `counts` into folds by `rng`. Give each site's fold, or None if streets are too few."""
    of_road = streets_of(counts.network, both_ways=True)
    names = [site.street.casefold() or f"@{of_road[site.roads[0]]}" for site in counts.sites]
    street = np.unique(names, return_inverse=True)[1]
    used = np.unique(street[counts.site])
    fold = np.full(street.max() + 1, -1)
    fold[rng.permutation(used)] = np.arange(len(used)) % FOLDS
    return fold[street] if len(used) >= _FEWEST_STREETS else None


def left_out_vehicles(estimator: Estimator, fold: Ints) -> Floats:
    """Predict each count of an `estimator` from a fit to the sites of another `fold` than its own."""
    of_row = fold[estimator.counts.site]
    with stage("Predicting the counts of streets that are left out in turn", fold.max() + 1) as advance:

        def predicted(left_out: int) -> Floats:
            solution = estimator.fit(estimator.belief(of_row != left_out), _STEPS)
            advance(1)
            return estimator.counted.sums(solution.weights)

        parts = in_parallel(lambda start, stop: list(map(predicted, range(start, stop))), int(fold.max()) + 1, least=1)
    return np.array([each for part in parts for each in part])[of_row, np.arange(len(of_row))]


def ranges_of(estimator: Estimator, weights: Floats, fold: Ints | None, left_out: Floats) -> FlowRanges:
    """Learn how far each road's flow may be off.

    A road is in doubt as far as its traffic has little in common with that at any site whose count is met.

    Args:
        estimator: The routes and the counts.
        weights: The fitted ones.
        fold: Each site's fold, if there are folds.
        left_out: The vehicles that were then predicted at each count.

    Returns:
        The ranges.
    """
    counts = estimator.counts
    sites = counts.sites
    hourly, (vehicles,) = counts.by_hour(estimator.counted.sums(weights))
    is_met = geh(vehicles / hourly.hours, hourly.per_hour) < GOOD_GEH
    is_used = np.bincount(hourly.site, np.where(is_met, 1, -1), len(sites)) > 0
    trips = weights.sum(axis=1)
    by_road, by_site = (1 / (each.T @ trips).clip(1e-12) for each in (estimator.pool.roads, estimator.sites))
    alike = csr_array(diags_array(by_road) @ estimator.overlaps(trips).power(2) @ diags_array(by_site * is_used))

    def doubt(matrix: csr_array) -> Floats:
        return np.asarray(np.sqrt(1 - matrix.max(axis=1).toarray().ravel().clip(0, 1)))

    of_sites = np.ones(len(sites))
    first_road = np.array([site.roads[0] for site in sites])
    for each in range(0 if fold is None else fold.max() + 1):
        of_sites[fold == each] = doubt(alike[first_road[fold == each]] @ diags_array(1.0 * (fold != each)))
    is_counted = np.isin(
        np.arange(len(by_road)), [road for site in np.unique(counts.site) for road in sites[site].roads]
    )
    predicted = np.empty(0) if fold is None else counts.by_hour(left_out)[1][0] / hourly.hours
    return FlowRanges.fit(predicted, hourly.per_hour, of_sites[hourly.site], doubt(alike), is_counted)

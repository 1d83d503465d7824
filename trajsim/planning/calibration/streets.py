"""Validation that leaves out whole streets. Neighbouring blocks carry the same vehicles, so less would flatter."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array

from trajsim._support import Bools, Floats, Ints, in_parallel
from trajsim.data import GOOD_GEH, Counts, geh
from trajsim.network import streets_of
from trajsim.planning.calibration.fitting import Problem, Settings
from trajsim.planning.calibration.pool import FLEET, REACH_M

FOLDS = 5
_FEWEST_STREETS = 3
_TRIAL_STEPS = 25
_WORTHWHILE = 0.985  # of the error; a smaller gain may be chance
_FLEET_SHARES = (0.03, 0.5, 0.97)
_REACHES_M = (REACH_M / 2, 2 * REACH_M)
_FREEDOMS = (0.5, 2.0)
_LITTLE_CROWDING = 0.02
_CLEARLY_BETTER = 0.92  # of the error; only then may roads be fuller than is practical
TRIALS = 2 + len(_FLEET_SHARES) + len(_REACHES_M) + len(_FREEDOMS)


def folds_of(counts: Counts, rng: np.random.Generator) -> Ints | None:
    """Deal the streets of some `counts` into folds by `rng`. Give each site's fold, or None if streets are too few."""
    of_road = streets_of(counts.network, both_ways=True)
    names = [site.street.casefold() or f"@{of_road[site.roads[0]]}" for site in counts.sites]
    street = np.unique(names, return_inverse=True)[1]
    used = np.unique(street[counts.site])
    fold = np.full(street.max() + 1, -1)
    fold[rng.permutation(used)] = np.arange(len(used)) % FOLDS
    return fold[street] if len(used) >= _FEWEST_STREETS else None


def left_out_flows(
    problem: Problem, fold: Ints, fit: Callable[[int, Bools], tuple[Floats, Floats]], *, and_all: bool = False
) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    """Predict each count from a fit to the other folds.

    Args:
        problem: The routes and the counts.
        fold: Each site's fold.
        fit: From the number of the fold that is left out and the counts that are not, it gives weights and terms.
        and_all: Whether one more fit follows, which leaves out nothing.

    Returns:
        The vehicles an hour at each count, and the fits.
    """
    of_row = fold[problem.counts.site]

    def some(start: int, stop: int) -> list[tuple[Floats, Floats]]:
        return [fit(left_out, of_row != left_out) for left_out in range(start, stop)]

    fits = [each for part in in_parallel(some, int(fold.max()) + 1 + and_all, least=1) for each in part]
    flows = np.array([problem.flows(weights) for weights, _ in fits])
    return flows[of_row, np.arange(len(of_row))], fits


def chosen_settings(problem: Problem, fold: Ints, advance: Callable[[float], None]) -> tuple[Settings, Floats]:
    """Try one setting after another on a `problem` with each site's `fold`, and `advance` after each trial.

    Returns:
        The best settings, and the vehicles an hour that they predict at each count while it is left out.
    """
    has_fleet = bool((problem.pool.kind == FLEET).any())
    best = Settings(_FLEET_SHARES[0] * has_fleet)
    trials = [{"fleet_share": each} for each in _FLEET_SHARES[1:] if has_fleet]
    trials += [{"crowding": _LITTLE_CROWDING}]
    trials += [{"crowding": _LITTLE_CROWDING, "fleet_share": _FLEET_SHARES[-1]}] * has_fleet
    trials += [{"reach_m": each} for each in _REACHES_M if not problem.pool.is_of_a_matrix]
    trials += [{"freedom": each} for each in _FREEDOMS]

    def tried(settings: Settings) -> tuple[float, Floats]:
        flows = left_out_flows(problem, fold, lambda _, is_fitted: problem.fit(settings, is_fitted, _TRIAL_STEPS))[0]
        advance(1)
        return float(np.average(geh(flows, problem.counts.per_hour), weights=problem.counts.hours.clip(0, 1))), flows

    least, predicted = tried(best)
    for change in trials:
        error, flows = tried(best._replace(**change))
        if error < (_CLEARLY_BETTER if change.get("crowding", best.crowding) < best.crowding else _WORTHWHILE) * least:
            best = best._replace(**change)
            least = error
            predicted = flows
    return best, predicted


def doubts(problem: Problem, weights: Floats, fold: Ints | None) -> tuple[Floats, Floats]:
    """Say how little each road's traffic has in common with that at any site whose count is met, from 0 to 1.

    Args:
        problem: The routes and the counts.
        weights: The fitted ones.
        fold: Each site's fold, if there are folds.

    Returns:
        The doubt of each road. Then that of each site, given only the sites of other folds.
    """
    sites = problem.counts.sites
    is_met = geh(problem.flows(weights), problem.counts.per_hour) < GOOD_GEH
    is_used = np.bincount(problem.counts.site, is_met, len(sites)) > np.bincount(
        problem.counts.site, ~is_met, len(sites)
    )
    alike = csr_array(problem.likeness(weights.sum(axis=1)) @ diags_array(1.0 * is_used))

    def doubt(matrix: csr_array) -> Floats:
        return np.asarray(np.sqrt(1 - matrix.max(axis=1).toarray().ravel().clip(0, 1)))

    of_sites = np.ones(len(sites))
    first_road = np.array([site.roads[0] for site in sites])
    for each in range(0 if fold is None else fold.max() + 1):
        of_sites[fold == each] = doubt(alike[first_road[fold == each]] @ diags_array(1.0 * (fold != each)))
    return doubt(alike), of_sites

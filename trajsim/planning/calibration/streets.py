"""Validation that leaves out whole streets. Neighbouring blocks carry the same vehicles, so less would flatter."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.sparse import csgraph, csr_array, diags_array

from trajsim._support import Floats, Ints, in_parallel
from trajsim.data import Counts, geh
from trajsim.network import RoadNetwork
from trajsim.planning.calibration.fitting import Problem, Settings
from trajsim.planning.calibration.pool import FLEET, REACH_M

Result = TypeVar("Result")
FOLDS = 6
_FEWEST_STREETS = 3
_STRAIGHT = 0.5  # radians
_FIRST_STEPS = 30
_LATER_STEPS = 15
_WORTHWHILE = 0.99  # of the error; a smaller gain may be chance
_FLEET_SHARES = (0.03, 0.5, 0.97)
_REACHES_M = (REACH_M / 2, 2 * REACH_M)
_FREEDOMS = (0.5, 2.0)
TRIALS = len(_FLEET_SHARES) + len(_REACHES_M) + len(_FREEDOMS)


def folds_of(counts: Counts, rng: np.random.Generator) -> Ints | None:
    """Deal the streets of some `counts` into folds by `rng`. Give each site's fold, or None if streets are too few."""
    of_road = _streets(counts.network)
    names = [site.street.casefold() or f"@{of_road[site.roads[0]]}" for site in counts.sites]
    street = np.unique(names, return_inverse=True)[1]
    used = np.unique(street[counts.site])
    fold = np.full(street.max() + 1, -1)
    fold[rng.permutation(used)] = np.arange(len(used)) % FOLDS
    return fold[street] if len(used) >= _FEWEST_STREETS else None


def _streets(network: RoadNetwork) -> Ints:
    """Number the streets: runs of roads that lead straight on into each other, in both directions."""
    graph = network.graph
    bend = np.abs(network.turn_angle)
    is_straight = bend < _STRAIGHT
    for roads in (graph.tail, graph.head):
        least = np.full(len(network), np.inf)
        np.minimum.at(least, roads, bend)
        is_straight &= bend == least[roads]
    junctions = np.sort([network.tables.from_junction, network.tables.to_junction], axis=0)
    _, first, block = np.unique(junctions, axis=1, return_index=True, return_inverse=True)
    tail = np.append(graph.tail[is_straight], np.arange(len(network)))
    head = np.append(graph.head[is_straight], first[block.ravel()])
    return np.asarray(
        csgraph.connected_components(csr_array((np.ones(len(tail)), (tail, head)), (len(network),) * 2))[1]
    )


def _each_fold(fold: Ints, work: Callable[[int], Result]) -> list[Result]:
    parts = in_parallel(lambda start, stop: [work(each) for each in range(start, stop)], int(fold.max()) + 1, least=1)
    return [result for part in parts for result in part]


def left_out_flows(
    problem: Problem,
    fold: Ints,
    settings: Settings,
    steps: int,
    starts: list[Floats] | None = None,
    *,
    closely: bool = False,
) -> tuple[Floats, list[Floats]]:
    """Predict each count from a fit to the other folds.

    Args:
        problem: The routes and the counts.
        fold: Each site's fold.
        settings: As in `Problem.fit`.
        steps: Likewise.
        starts: For each fold, terms to begin with.
        closely: As in `Problem.fit`.

    Returns:
        The vehicles an hour at each count, and each fold's terms.
    """
    of_row = fold[problem.counts.site]

    def without(left_out: int) -> tuple[Floats, Floats]:
        weights, terms = problem.fit(
            settings, of_row != left_out, steps, starts[left_out] if starts else None, closely=closely
        )
        return problem.flows(weights), terms

    flows, terms = zip(*_each_fold(fold, without), strict=True)
    return np.array(flows)[of_row, np.arange(len(of_row))], list(terms)


def chosen_settings(problem: Problem, fold: Ints | None, advance: Callable[[float], None]) -> Settings:
    """Try one setting after another on a `problem` with each site's `fold`, and `advance` after each trial."""
    has_fleet = bool((problem.pool.kind == FLEET).any())
    if fold is None:
        return Settings(0.5 * has_fleet)
    best = Settings(_FLEET_SHARES[0] * has_fleet)
    trials: list[dict[str, float]] = [{}]
    trials += [{"fleet_share": each} for each in _FLEET_SHARES[1:] if has_fleet]
    trials += [{"reach_m": each} for each in _REACHES_M if not problem.pool.is_of_a_matrix]
    trials += [{"freedom": each} for each in _FREEDOMS]
    least = np.inf
    starts = None
    for change in trials:
        settings = best._replace(**change)
        is_near = starts is not None and "fleet_share" not in change
        flows, terms = left_out_flows(
            problem, fold, settings, _LATER_STEPS if is_near else _FIRST_STEPS, starts if is_near else None
        )
        error = np.average(geh(flows, problem.counts.per_hour), weights=problem.counts.hours.clip(0, 1))
        if error < _WORTHWHILE * least:
            best, least, starts = settings, error, terms
        advance(1)
    return best


def doubts(problem: Problem, weights: Floats, fold: Ints | None) -> tuple[Floats, Floats]:
    """Say how little each road's traffic has in common with that at any counted site, from 0 to 1.

    Args:
        problem: The routes and the counts.
        weights: The fitted ones.
        fold: Each site's fold, if there are folds.

    Returns:
        The doubt of each road. Then that of each site, given only the sites of other folds.
    """
    weight = weights.sum(axis=1)
    sites = problem.counts.sites
    is_used = np.bincount(problem.counts.site, minlength=len(sites)) > 0
    by_road = diags_array(1 / (problem.pool.roads.T @ weight).clip(1e-9))
    by_site = diags_array(is_used / (problem.sites.T @ weight).clip(1e-9))
    alike = csr_array(by_road @ problem.overlaps(weight).power(2) @ by_site)  # the squared correlation

    def doubt(matrix: csr_array) -> Floats:
        return np.asarray(np.sqrt(1 - matrix.max(axis=1).toarray().ravel().clip(0, 1)))

    of_sites = np.ones(len(sites))
    first_road = np.array([site.roads[0] for site in sites])
    for each in range(0 if fold is None else fold.max() + 1):
        of_sites[fold == each] = doubt(alike[first_road[fold == each]] @ diags_array(1.0 * (fold != each)))
    return doubt(alike), of_sites

"""The demand of one vehicle class that meets its counts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, stage
from trajsim.data import Counts
from trajsim.loading.capacity import Capacity
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.ranges import FlowRanges
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.planning.calibration import streets
from trajsim.planning.calibration.criteria import judged, misses
from trajsim.planning.calibration.fitting import Problem, Settings
from trajsim.planning.calibration.pool import (
    CROSSING,
    ENTERING,
    FLEET,
    LEAVING,
    matrix_pool,
    open_pool,
    with_routes_via,
)
from trajsim.planning.calibration.road_features import corrections
from trajsim.planning.calibration.screening import named
from trajsim.planning.calibration.slices import PROFILE, SLOTS_AN_HOUR, Slices, coverage, spans

_MOST_WEIGHTS = 2_500_000  # routes times slices
_SEARCH_WEIGHTS = 150_000
_FEWEST_SEARCH_ROUTES = 10_000
_STEPS = 25
_WATCHED_LOAD = 0.7  # of the practical capacity
_CROWDED = 1.15
_REFITS = 3
_UNTESTED_FLEET_SHARE = 0.5  # where streets are too few to leave any out
_NEGLIGIBLE = 1e-4  # trips a day


class Drivers(NamedTuple):
    """What is known of a vehicle class before the counts."""

    route_choice: RouteChoice
    travel_times: TravelTimes
    fleet: Demand | None  # the demand of its GPS


class CountFit(NamedTuple):
    demand: RouteDemand
    figures: dict[str, Any]


def fit_to_counts(
    drivers: Drivers,
    counts: Counts,
    matrix: tuple[RouteDemand, Ints] | None,
    capacity: Capacity,
    size: int,
    rng: np.random.Generator,
) -> CountFit:
    """Calibrate one vehicle class.

    Args:
        drivers: Their route choice, times and GPS.
        counts: Those of this class.
        matrix: The demand to start from and each road's zone, if the user has a matrix.
        capacity: What the roads can carry of this class.
        size: About so many routes are drawn.
        rng: The source of random numbers.

    Returns:
        The demand, and the figures of its fit.
    """
    covered = coverage(*np.unique(np.column_stack([counts.begin_s, counts.end_s, counts.is_off]), axis=0).T)
    slices = Slices.of(
        np.hstack([covered, matrix[0].mix]) if matrix else covered, counts, max(_MOST_WEIGHTS // size, 24)
    )
    periods = slices.periods
    share = PROFILE @ slices.is_own
    with stage("Drawing routes for the counts to choose among"):
        if matrix:
            pool = matrix_pool(drivers.route_choice, *matrix, _prior_of(matrix[0], slices), periods)
        else:
            pool = open_pool(drivers.route_choice, drivers.fleet, periods, share, size, rng)
        pool = with_routes_via(pool, counts, drivers.route_choice, int(periods[0]), rng)
    exit_s = pool.exit_s(drivers.travel_times, periods)
    is_passed = np.bincount(counts.passes(pool.paths, exit_s)[1], minlength=len(counts.sites))[counts.site] > 0
    why = "no route between the zones passes it" if matrix else f"no route for {pool.network.vclass} passes it"
    on_no_route = [named(counts, row, why) for row in np.flatnonzero(~is_passed & (counts.count > 0)).tolist()]
    if not counts.count[is_passed].any():
        raise TrajsimError(f"No count above 0 lies on a route for {pool.network.vclass}; check the counts' edges.")
    counts = counts[is_passed | (counts.count == 0)]

    fold = streets.folds_of(counts, rng)
    problem = Problem(pool, exit_s, counts, slices, capacity)
    settings, weights, predicted = _fitted(problem, fold, _smaller(problem, drivers, covered, rng))
    hourly, (flow,) = counts.by_hour(problem.flows(weights) * counts.hours)
    flow /= hourly.hours
    figures: dict[str, Any] = {"fitted": judged(hourly, flow)}
    doubt, of_sites = streets.doubts(problem, weights, fold)
    left_out = np.empty(0)
    if fold is not None:
        left_out = counts.by_hour(predicted * counts.hours)[1][0] / hourly.hours
        figures["left_out_streets"] = judged(hourly, left_out)
    is_counted = np.isin(
        np.arange(len(doubt)), [road for site in np.unique(counts.site) for road in counts.sites[site].roads]
    )
    ranges = FlowRanges.fit(left_out, hourly.per_hour, of_sites[hourly.site], doubt, is_counted)

    mix, is_held = _within_capacity(problem, weights)
    trips = weights @ mix.sum(axis=0)
    is_missed = misses(hourly, flow) >= 1
    is_counted_slot = covered.sum(axis=1) > 0
    figures |= {
        "chosen": {"freedom_of_the_fit": settings.freedom, "by_left_out_streets": fold is not None},
        "mean_trip_km": round(float(trips @ pool.km / trips.sum()), 2),
        "hours": _hours(is_counted_slot, slices.own >= 0, is_held),
        "on_no_route": on_no_route,
        "not_met": [
            named(hourly, row, f"the model has {flow[row] * hourly.hours[row]:.0f}")
            for row in np.flatnonzero(is_missed).tolist()
        ],
    }
    if not matrix:
        figures["chosen"] |= {"reach_km": settings.reach_m / 1000}
        for name, kinds in (
            ("share_like_the_fleet", [FLEET]),
            ("share_across_the_edge", [ENTERING, LEAVING, CROSSING]),
        ):
            figures[name] = round(float(trips[np.isin(pool.kind, kinds)].sum() / trips.sum()), 3)
    kept = np.flatnonzero(trips > _NEGLIGIBLE)
    paths = pool.paths.take(kept)
    ends = np.stack([paths.origins, paths.destinations])
    return CountFit(RouteDemand(ends, paths, pool.keys[kept], weights[kept].T.copy(), mix, len(doubt), ranges), figures)


def _fitted(problem: Problem, fold: Ints | None, smaller: Problem) -> tuple[Settings, Floats, Floats]:
    """Choose the settings on a `smaller` problem, and fit. Give those, the weights, and the left-out predictions."""
    every = np.ones(len(problem.counts), np.bool_)
    settings = Settings(_UNTESTED_FLEET_SHARE * (problem.pool.kind == FLEET).any())
    learned = None
    if fold is not None:
        with stage("Choosing by left-out streets", streets.TRIALS) as advance:
            settings, predicted = streets.chosen_settings(smaller, fold, advance)
        learned = None if problem.pool.is_of_a_matrix else corrections(problem.counts, predicted, fold)
    problem.watch(problem.prior(settings, every), _WATCHED_LOAD)

    def fit(left_out: int, is_fitted: Bools, start: Floats | None = None) -> tuple[Floats, Floats]:
        correction = learned[left_out] if learned else None
        return problem.fit(settings, is_fitted, _STEPS, start, closely=True, correction=correction)

    with stage("Fitting the counts, and validating on left-out streets"):
        if fold is None:
            predicted, fits = np.empty(0), [fit(-1, every)]
        else:
            predicted, fits = streets.left_out_flows(problem, fold, fit, and_all=True)
        weights, terms = fits[-1]
        for _ in range(_REFITS):  # the fit may have crowded roads that were not watched
            is_crowded = problem.peak_flows(weights).max(axis=1) > _CROWDED * problem.capacity.practical
            if np.isin(np.flatnonzero(is_crowded), problem.busy).all():
                break
            problem.watch(weights, _WATCHED_LOAD)
            weights, terms = fit(-1, every, terms)
    return settings, weights, predicted


def _prior_of(matrix: RouteDemand, slices: Slices) -> Floats:
    """Give the trips of a `matrix` in some `slices`. A slice outside its hours has its mean, by the daily profile."""
    share = matrix.mix.T @ slices.is_own
    is_outside = ~share.any(axis=0)
    share[:, is_outside] = (PROFILE @ slices.is_own)[is_outside] / PROFILE[matrix.mix.any(axis=1)].sum()
    return np.asarray(matrix.weights.T @ share, np.float32)


def _smaller(problem: Problem, drivers: Drivers, covered: Floats, rng: np.random.Generator) -> Problem:
    """Give a `problem` with fewer routes and slices, on which settings are tried quickly."""
    pool = problem.pool
    slices = Slices.of(np.hstack([covered, problem.slices.own[:, None] >= 0]), problem.counts, 4)
    joining = problem.slices.is_own.T @ (slices.is_own * 1.0)
    size = max(_SEARCH_WEIGHTS // joining.shape[1], _FEWEST_SEARCH_ROUTES)
    if size >= pool.paths.rows and joining.shape[0] == joining.shape[1]:
        return problem
    some = pool.take(np.sort(rng.permutation(pool.paths.rows)[:size]))
    prior = some.prior @ (joining / joining.sum(axis=1, keepdims=True)) * pool.paths.rows / some.paths.rows
    some = replace(some, prior=prior.astype(np.float32))
    return Problem(some, some.exit_s(drivers.travel_times, slices.periods), problem.counts, slices, problem.capacity)


def _within_capacity(problem: Problem, weights: Floats) -> tuple[Floats, Bools]:
    """Give the mix, lowered in the slots without counts in which the profile would overload roads, and those slots."""
    slices = problem.slices
    flows = problem.pool.roads.T @ weights
    allowed = np.maximum(problem.capacity.practical, (flows * slices.peak).max(axis=1))
    factor = np.ones(len(slices.mix))
    for slot in np.flatnonzero((slices.own < 0) & slices.mix.any(axis=1)):
        flow = (flows @ slices.mix[slot] * SLOTS_AN_HOUR).clip(1e-9)
        factor[slot] = min(1, 1.05 * (allowed / flow).min(), (np.maximum(problem.capacity.most, allowed) / flow).min())
    return slices.mix * factor[:, None], factor < 0.99


def _hours(is_counted: Bools, is_fitted: Bools, is_held: Bools) -> dict[str, Any]:
    """Say which slots were counted, which come from a matrix or from the daily profile, and which are held down."""
    kinds = {
        "counted": is_counted,
        "from_the_matrix": is_fitted & ~is_counted,
        "from_the_daily_profile": ~is_fitted,
        "held_below_the_profile_by_capacity": is_held,
    }
    return {
        name: {kind: spans(np.split(slots, 2)[day]) for kind, slots in kinds.items()}
        for day, name in enumerate(("working_day", "day_off"))
        if np.split(is_fitted, 2)[day].any()
    }

"""Fit a logit route choice to real trips."""

import numpy as np

from trajsim._support import Ints, stage
from trajsim.data import Trips
from trajsim.models.costs import TurnGroups, learn_costs
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import FitOptions
from trajsim.routing import energy_score

_SCALES_S = (1.0, 2.0, 3.0, 5.0, 7.0, 9.0, 13.0, 20.0)
_TRIPS_FOR_SCALE = 4000
_HELD_OUT = 0.1
_LONGEST = 1.03  # times the real routes' length


def fit_logit(start: LogitRouteChoice, trips: Trips, cost_rounds: int, options: FitOptions) -> LogitRouteChoice:
    """Learn the costs, and then take the scale under which routes are most like the real ones.

    Args:
        start: The route choice whose costs the learning starts from.
        trips: The real trips.
        cost_rounds: Rounds of learning each turn's cost.
        options: The seed of this run, and whether habits are kept.

    Returns:
        The fitted route choice.
    """
    rng = np.random.default_rng(options.seed)
    real = trips.paths.without_loops()
    # Costs flatter the trips that they were learned from, so others choose the scale.
    held_out, others = np.split(rng.permutation(len(trips)), [min(int(_HELD_OUT * len(trips)), _TRIPS_FOR_SCALE)])
    groups = TurnGroups.of(trips, options.keep_habits)
    with stage("Learning the costs of roads", cost_rounds) as advance:
        costs = learn_costs(start.hierarchy, start.costs, real.take(others), cost_rounds, rng, advance, groups)
    learned = start.with_costs(costs)
    rows = rng.choice(held_out if len(held_out) else others, _TRIPS_FOR_SCALE)
    sample = real.take(rows)
    keys = rng.integers(2**63, size=(2, len(rows)))
    checked = rng.choice(len(trips), _TRIPS_FOR_SCALE)
    energies: dict[float, float] = {}
    for scale_s in _SCALES_S:
        learned.scale_s = scale_s
        # The energy of a few held-out trips is no guard against routes that stray for kilometres.
        if energies and _length_ratio(learned, trips, checked, keys[0]) > _LONGEST:
            break
        first, second = (learned.routes(sample.origins, sample.destinations, trips.period[rows], key) for key in keys)
        energies[scale_s] = energy_score(sample, first, second, trips.network.length_m)
    learned.scale_s = min(energies, key=energies.__getitem__)
    return learned


def _length_ratio(choice: LogitRouteChoice, trips: Trips, rows: Ints, keys: Ints) -> float:
    """Give the length of routes that `choice` draws between the ends of some `trips`, over that of the real ones."""
    real = trips.paths.take(rows)
    drawn = choice.routes(real.origins, real.destinations, trips.period[rows], keys)
    length_m = trips.network.length_m
    return float(length_m[drawn.nodes].sum() / length_m[real.nodes].sum())

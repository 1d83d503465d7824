"""Noise and accounting, both from OpenDP. Budgets are in zCDP (rho), which adds up across measurements."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from opendp import combinators, domains, measurements, metrics, mod  # its prelude would import scikit-learn too

from trajsim._support import Floats, Ints, TrajsimError

TICKS = 1 << 30  # tables are whole numbers of these to a trip, so no floating-point rounding meets the noise

# No advice goes beyond this epsilon. At it, a release can already make an even chance 99.97% sure.
DEFENSIBLE = 8.0

mod.enable_features("contrib")


def _gaussian(scale: float) -> Any:
    tables = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(tables, metrics.l2_distance(T=float), scale=scale)


@lru_cache(maxsize=4096)  # OpenDP searches for it, and a release asks for the same ones again and again
def epsilon_of(rho: float, delta: float) -> float:
    """Return the epsilon at `delta` that a total of `rho` guarantees."""
    if rho <= 0:
        return 0.0
    return float(combinators.make_zCDP_to_approxDP(_gaussian(1.0)).map(math.sqrt(2 * rho)).epsilon(delta))


def rho_of(epsilon: float, delta: float) -> float:
    """Return the largest rho that stays within `epsilon` and `delta`, found by bisection."""
    if not (1e-3 <= epsilon <= 100 and 1e-30 <= delta <= 1e-3):
        raise TrajsimError("Epsilon must be from 0.001 to 100, and delta above 0 and at most 0.001; correct them.")
    low = 0.0
    high = float(epsilon)
    for _ in range(45):
        middle = (low + high) / 2
        if epsilon_of(middle, delta) <= epsilon:
            low = middle
        else:
            high = middle
    return low


def deviation(sensitivity: float, rho: float) -> float:
    """Return the standard deviation of the noise that a table of this L2 `sensitivity` needs to cost `rho`."""
    return sensitivity / math.sqrt(2 * rho) * (1 + 1e-9)


def with_noise(ticks: Ints, sensitivity: float, rho: float) -> Floats:
    """Add discrete Gaussian noise to every cell of a table. The noise is OpenDP's own and takes no seed.

    Args:
        ticks: The exact table, in ticks.
        sensitivity: Its L2 sensitivity, in trips.
        rho: What the measurement may cost.

    Returns:
        The noisy table, in trips.
    """
    measurement = _gaussian(TICKS * deviation(sensitivity, rho))
    if measurement.map(TICKS * sensitivity) > rho:
        raise AssertionError("the noise is too small for the budget")
    return np.asarray(np.array(measurement(ticks.tolist()), float) / TICKS)

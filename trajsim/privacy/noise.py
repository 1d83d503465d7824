"""Noise and accounting, both from OpenDP. Budgets are in zCDP (rho), which adds up across measurements."""

import math
from typing import Any

import numpy as np
import opendp.prelude as dp

from trajsim._support import Floats, Ints, TrajsimError

TICKS = 1 << 16  # tables are whole numbers of these to a trip, so no floating-point rounding meets the noise

dp.enable_features("contrib")


def _gaussian(scale: float) -> Any:
    return dp.m.make_gaussian(dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T=float), scale=scale)


def epsilon_of(rho: float, delta: float) -> float:
    """The epsilon at `delta` that a total of `rho` guarantees."""
    if rho <= 0:
        return 0.0
    return float(dp.c.make_zCDP_to_approxDP(_gaussian(1.0)).map(math.sqrt(2 * rho)).epsilon(delta))


def rho_of(epsilon: float, delta: float) -> float:
    """The largest rho that stays within (epsilon, delta)."""
    if not (1e-3 <= epsilon <= 100 and 1e-30 <= delta <= 1e-3):
        raise TrajsimError("Epsilon must be from 0.001 to 100, and delta above 0 and at most 0.001; correct them.")
    low = 0.0
    high = float(epsilon)
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if epsilon_of(middle, delta) <= epsilon else (low, middle)
    return low


def deviation(sensitivity: float, rho: float) -> float:
    """The standard deviation of the noise that a table of this L2 sensitivity needs to cost `rho`."""
    return sensitivity / math.sqrt(2 * rho) * (1 + 1e-9)


def with_noise(ticks: Ints, sensitivity: float, rho: float) -> Floats:
    """A table with discrete Gaussian noise on every cell, in trips. The noise is OpenDP's own and takes no seed."""
    measurement = _gaussian(TICKS * deviation(sensitivity, rho))
    if measurement.map(TICKS * sensitivity) > rho:
        raise AssertionError("the noise is too small for the budget")
    return np.asarray(np.array(measurement(ticks.tolist()), float) / TICKS)

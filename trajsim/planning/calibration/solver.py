"""The one solver of calibration: it finds the likeliest trips on each route, given a prior and some observations.

A route's trips are its prior times exp of a sum of terms. Each term has a normal prior with heavy tails, so it stays
near 0 unless the evidence is strong. Each observation is a sum of trips that should lie in a range. Its error is
measured in the square root of that sum, where chance is alike for small and large counts, and a large error counts only
linearly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from trajsim._support import Floats

KNEE = 2.5  # standard deviations, beyond which an error or a term counts linearly
_LARGEST_TERM = 12.0
_CONVERGED = 5e-4  # of the loss, which each of the last steps gained
_LAST_STEPS = 5


class Terms(NamedTuple):
    """The ways in which the trips may depart from their prior."""

    of_routes: csr_array  # (routes, terms); the first is the level of all
    deviation: Floats  # of each term's prior
    knee: Floats  # in deviations; beyond it, a term counts linearly
    between_slices: Floats  # (slices, slices): the correlation of a term's values
    level_deviation: float  # of what the first term has in common in all slices


class Observations(NamedTuple):
    """Sums of trips, and the range in which each should lie."""

    passes: csr_array  # (routes, places): whether a route passes a place
    reading: csr_array  # (observations, places * slices): the share of a slice's trips at a place that is in a sum
    low: Floats  # vehicles
    high: Floats
    deviation: Floats  # of `root`, which is 1 for a Poisson count; an infinite one leaves the observation out
    knee: Floats  # in deviations; its pull is at most this over the deviation

    @classmethod
    def together(cls, kinds: Sequence["Observations"]) -> "Observations":
        """Join several `kinds` of observation."""
        passes, readings, *columns = zip(*kinds, strict=True)
        return cls(csr_array(hstack(passes)), csr_array(block_diag(readings)), *map(np.concatenate, columns))

    def sums(self, weights: Floats) -> Floats:
        """Give each sum, if the routes have these `weights`, which are (routes, slices)."""
        return np.asarray(self.reading @ (self.passes.T @ weights).ravel())


class Solution(NamedTuple):
    weights: Floats  # (routes, slices): trips
    values: Floats  # (terms, slices), from which another fit can start
    has_converged: bool
    uncentred: Floats  # the same, such that any route's trips are its prior times exp of the sum of its terms


def root(vehicles: Floats, floor: Floats | float = 0.0) -> Floats:
    """Give the scale on which errors in `vehicles` are measured. For hourly flows, a difference is close to GEH.

    A count with noise added to it varies as one that is larger by some `floor`.
    """
    return np.asarray(2 * np.sqrt(vehicles + floor + 0.375))


def solve(
    prior: Floats,
    terms: Terms,
    seen: Observations,
    steps: int,
    start: Floats | None = None,
    floor: Floats | float = 0.0,
) -> Solution:
    """Find the likeliest trips by L-BFGS.

    Args:
        prior: The trips on each route in each slice, before anything is observed.
        terms: How they may change.
        seen: The observations.
        steps: The most that are taken.
        start: The terms' values to begin with.
        floor: That of each observation, as in `root`.

    Returns:
        The solution.
    """
    from scipy.optimize import minimize

    matrix = terms.of_routes
    slices = prior.shape[1]
    low, high = root(seen.low, floor), root(seen.high, floor)
    # The terms are centred, so that only the first moves the level.
    centre = matrix.T @ (prior.sum(axis=1) / prior.sum())
    centre[0] = 0
    # The unknowns are each term's parts along the principal directions of its course through time.
    variances, directions = np.linalg.eigh(terms.between_slices)
    spread = terms.deviation[:, None] * np.sqrt(variances)
    spread[0, -1] = terms.level_deviation * np.sqrt(variances[-1])

    def weights_of(values: Floats) -> Floats:
        values = values.astype(np.float32)
        return np.asarray(prior * np.exp(np.minimum(matrix @ values - centre @ values, _LARGEST_TERM)))

    start = np.zeros((matrix.shape[1], slices)) if start is None else start
    step = (spread**-2 + _curvature(matrix, seen, weights_of(start), floor)[:, None]) ** -0.5

    def loss(unknowns: Floats) -> tuple[float, Floats]:
        parts = unknowns.reshape(-1, slices) * step
        weights = weights_of(parts @ directions.T)
        rooted = root(seen.sums(weights), floor)
        error = (rooted - rooted.clip(low, high)) / seen.deviation
        softness = np.sqrt(1 + (error / seen.knee) ** 2)
        by_sum = error / softness / seen.deviation * 2 / rooted
        by_weight = seen.passes @ (seen.reading.T @ by_sum).reshape(-1, slices).astype(np.float32)
        by_weight *= weights
        by_value = matrix.T @ by_weight - np.outer(centre, by_weight.sum(axis=0))
        surprise = parts / spread
        own_softness = np.sqrt(1 + np.sum(surprise**2, axis=1) / terms.knee**2)
        value = seen.knee**2 @ (softness - 1) + terms.knee**2 @ (own_softness - 1)
        gradient = by_value @ directions + surprise / spread / own_softness[:, None]
        return float(value), (gradient * step).ravel()

    losses: list[float] = []

    def has_converged() -> bool:
        return (
            len(losses) > _LAST_STEPS and losses[-1 - _LAST_STEPS] - losses[-1] < _LAST_STEPS * _CONVERGED * losses[-1]
        )

    def watch(intermediate_result: dict[str, float]) -> None:
        losses.append(intermediate_result["fun"] + 1)
        if has_converged():
            raise StopIteration

    first = (start @ directions / step).ravel()
    found = minimize(loss, first, jac=True, method="L-BFGS-B", callback=watch, options={"maxiter": steps, "maxcor": 6})
    values = (found.x.reshape(-1, slices) * step) @ directions.T
    uncentred = np.vstack([values[0] - centre @ values, values[1:]])
    return Solution(weights_of(values), values, has_converged() or found.nit < steps, uncentred)


def _curvature(matrix: csr_array, seen: Observations, weights: Floats, floor: Floats | float) -> Floats:
    """Estimate the loss's curvature along each term of a `matrix`, by what is `seen` of `weights` above a `floor`."""
    slices = weights.shape[1]
    trips = weights.mean(axis=1)
    clarity = 1 - floor / (floor + seen.sums(weights) + 1e-9)
    firmness = seen.reading.T @ np.where(seen.low + floor > 0, clarity * seen.deviation**-2.0, 0)
    firmness = firmness.reshape(-1, slices).mean(axis=1)
    places = np.flatnonzero(firmness)  # most others have only an upper limit, and there are thousands of those
    passing = csr_array(seen.passes[:, places].T)
    with_trips = csr_array((passing.data * trips[passing.indices], passing.indices, passing.indptr), passing.shape)
    through = with_trips @ matrix
    through.data **= 2  # `power` would first sort each row
    return np.asarray(through.T @ (firmness[places] / (passing @ trips + 0.1)))

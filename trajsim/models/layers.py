"""Pieces of neural networks that need no torch: compiled arithmetic, and input codes."""

import numpy as np

from trajsim._support import Floats, inline_kernel
from trajsim._support.vectors import Vector, filled, load

_WAVES = (1, 2, 4, 8)


@inline_kernel
def tanh(values: Vector) -> Vector:
    """Give the tanh of some `values` by Lambert's continued fraction, good to 1e-4."""
    values = max(min(values, 4.97), -4.97)
    square = values * values
    numerator = 135135 + square * (17325 + square * (378 + square))
    denominator = 135135 + square * (62370 + square * (3150 + 28 * square))
    return values * numerator / denominator


@inline_kernel
def sigmoid(values: Vector) -> Vector:
    """Give the logistic function of some `values`, by way of `tanh`."""
    return 0.5 + 0.5 * tanh(0.5 * values)


@inline_kernel
def exp(values: Vector) -> Vector:
    """Give the exponential of some `values` within ±24, good to 1e-5."""
    x = values * (1 / 32)
    even = 1680 + x * x * (180 + x * x)
    odd = x * (840 + 20 * x * x)
    power = (even + odd) / (even - odd)  # Padé's approximation
    for _ in range(5):
        power *= power
    return power


@inline_kernel
def product(inputs: Floats, matrix: Floats, rows: int, column: int) -> Vector:
    """Give the vector of `inputs @ matrix` that begins at a `column`. The matrix has so many `rows`."""
    # Two sums, so that one addition need not wait for the last.
    even = odd = filled(0)
    for pair in range(rows // 2):
        even += inputs[2 * pair] * load(matrix, (2 * pair, column))
        odd += inputs[2 * pair + 1] * load(matrix, (2 * pair + 1, column))
    if rows % 2:
        even += inputs[rows - 1] * load(matrix, (rows - 1, column))
    return even + odd


def standardised(values: Floats, reference: Floats) -> Floats:
    """Give each column of `values` in standard deviations from the mean of `reference`, with outliers clipped."""
    scores: Floats = np.clip((values - reference.mean(axis=0)) / (reference.std(axis=0) + 1e-3), -4, 4)
    return scores


def position_code(xy: Floats) -> Floats:
    """Give the positions `xy` with their sines and cosines, from which a small network can tell districts apart."""
    place = standardised(xy, xy)
    waves = np.hstack([place * frequency for frequency in _WAVES])
    return np.hstack([place, np.sin(waves), np.cos(waves)])

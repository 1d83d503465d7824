"""Pieces of neural networks that need no torch: compiled arithmetic, and input codes."""

import numpy as np

from trajsim._support import Floats, inline_kernel

_WAVES = (1, 2, 4, 8)


@inline_kernel
def tanh(value: np.float32) -> np.float32:
    """Give the tanh of `value` by Lambert's continued fraction, good to 1e-4. Unlike the library's, it vectorises."""
    limit = np.float32(4.97)
    if value > limit:
        value = limit
    elif value < -limit:
        value = -limit
    square = value * value
    numerator = np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    denominator = np.float32(135135) + square * (
        np.float32(62370) + square * (np.float32(3150) + np.float32(28) * square)
    )
    return value * numerator / denominator


@inline_kernel
def exp(value: np.float32) -> np.float32:
    """Give the exponential of a `value` within ±24, good to 1e-5. Unlike the library's, it vectorises."""
    x = value * np.float32(1 / 32)
    even = np.float32(1680) + x * x * (np.float32(180) + x * x)
    odd = x * (np.float32(840) + np.float32(20) * x * x)
    power = (even + odd) / (even - odd)  # Padé's approximation
    for _ in range(5):
        power *= power
    return power


@inline_kernel
def add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    """Add `vector @ matrix` to `total`, four rows at a time so that `total` is read and written less.

    Any rows of `matrix` beyond the length of `vector` are ignored.
    """
    whole = len(vector) // 4 * 4
    for row in range(0, whole, 4):
        a = vector[row]
        b = vector[row + 1]
        c = vector[row + 2]
        d = vector[row + 3]
        first = matrix[row]
        second = matrix[row + 1]
        third = matrix[row + 2]
        fourth = matrix[row + 3]
        for at in range(len(total)):
            total[at] += a * first[at] + b * second[at] + c * third[at] + d * fourth[at]
    for row in range(whole, len(vector)):
        for at in range(len(total)):
            total[at] += vector[row] * matrix[row, at]


@inline_kernel
def sigmoid(value: np.float32) -> np.float32:
    """Give the logistic function of `value`, by way of `tanh`."""
    return np.float32(0.5) + np.float32(0.5) * tanh(np.float32(0.5) * value)


def aligned(values: Floats) -> Floats:
    """Give a float32 copy of `values` that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 16, np.float32)
    copy = room[-room.ctypes.data % 64 // 4 :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


def standardised(values: Floats, reference: Floats) -> Floats:
    """Give each column of `values` in standard deviations from the mean of `reference`, with outliers clipped."""
    scores: Floats = np.clip((values - reference.mean(axis=0)) / (reference.std(axis=0) + 1e-3), -4, 4)
    return scores


def position_code(xy: Floats) -> Floats:
    """Give the positions `xy` with their sines and cosines, from which a small network can tell districts apart."""
    place = standardised(xy, xy)
    waves = np.hstack([place * frequency for frequency in _WAVES])
    return np.hstack([place, np.sin(waves), np.cos(waves)])

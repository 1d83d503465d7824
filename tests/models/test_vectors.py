"""The kernels' vectors, against NumPy."""

import numba
import numpy as np
import pytest

from trajsim._support.vectors import LANES, lane_sum, load, padded, store
from trajsim.models.layers import exp, product, sigmoid, tanh


@numba.njit
def layer(inputs, matrix, results):
    total = 0.0
    for at in range(0, matrix.shape[1], LANES):
        summed = product(inputs, matrix, len(matrix), at)
        store(results, (0, at), tanh(summed))
        store(results, (1, at), sigmoid(summed))
        store(results, (2, at), exp(summed))
        store(results, (3, at), (1 - max(summed, 0)) / 4)
        total += lane_sum(load(results, (0, at)))
    return total


@pytest.mark.parametrize(("rows", "width"), [(1, 16), (7, 21), (12, 48)])
def test_a_layer_of_any_size_is_numpys(rows, width):
    rng = np.random.default_rng(rows)
    inputs, matrix = rng.normal(size=rows).astype(np.float32), rng.normal(size=(rows, width))
    results = padded(np.ones((4, width)))
    total = layer(inputs, padded(matrix), results)
    summed = inputs @ matrix
    expected = [np.tanh(summed), 1 / (1 + np.exp(-summed)), np.exp(summed), (1 - summed.clip(0)) / 4]
    np.testing.assert_allclose(results[:, :width], expected, rtol=1e-4, atol=1e-4)
    assert total == pytest.approx(np.tanh(summed).sum(), abs=1e-2)

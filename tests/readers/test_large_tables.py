"""Tables of several pieces, whose roles are judged from a sample."""

import numpy as np
import pyarrow as pa
import pytest

from trajsim.readers.gps.roles import corrected_roles


@pytest.mark.parametrize("share", [1, 0.2, 0.02])
@pytest.mark.parametrize(("fixes", "corrected"), [(1, {"trip": None}), (4, {}), (10, {})])
def test_trip_ids_are_told_from_row_numbers_in_a_sample_of_shuffled_rows(share, fixes, corrected):
    row = np.random.default_rng(0).permutation(200_000)[: int(200_000 * share)]
    labels = {"trip": pa.array((1000 + row // fixes).astype(str)), "person": pa.array((row // 20_000).astype(str))}
    assert corrected_roles(labels, row * 1e-6, row * 1e-6, row * 6e4, (), share) == corrected

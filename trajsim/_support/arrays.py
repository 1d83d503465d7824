"""Short names for the NumPy array types used in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def norms(vectors: Floats) -> Floats:
    """Give the length of each row of the plane `vectors`. It is several times as fast as NumPy's own functions."""
    return np.asarray(np.sqrt(vectors[:, 0] ** 2 + vectors[:, 1] ** 2))

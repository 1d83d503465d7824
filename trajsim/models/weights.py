"""Sets of named arrays, as models and journals store them."""

import numpy as np

from trajsim._support import Array

Arrays = dict[str, Array]


def prefixed(**groups: Arrays) -> Arrays:
    """Join the sets of arrays `groups` into one, with each set's name before its keys."""
    return {f"{prefix}/{key}": value for prefix, group in groups.items() for key, value in group.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Give the set called `prefix` among the `arrays` that `prefixed` joined."""
    return {key.removeprefix(f"{prefix}/"): value for key, value in arrays.items() if key.startswith(f"{prefix}/")}


def contiguous(arrays: Arrays) -> Arrays:
    """Give `arrays` in C order, as safetensors needs them."""
    return {key: np.require(value, requirements="C") for key, value in arrays.items()}

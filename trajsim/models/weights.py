"""Sets of named arrays, as models and journals store them."""

import numpy as np

from trajsim._support import Array

Arrays = dict[str, Array]


def prefixed(**groups: Arrays) -> Arrays:
    """Several sets of arrays as one, with each set's name before its keys."""
    return {f"{prefix}/{key}": value for prefix, group in groups.items() for key, value in group.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    """One of the sets that `prefixed` joined."""
    return {key.removeprefix(f"{prefix}/"): value for key, value in arrays.items() if key.startswith(f"{prefix}/")}


def contiguous(arrays: Arrays) -> Arrays:
    """As safetensors needs them."""
    return {key: np.require(value, requirements="C") for key, value in arrays.items()}

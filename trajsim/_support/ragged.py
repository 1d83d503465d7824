"""Lists of lists, held as one flat array and offsets: row `i` is `flat[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from trajsim._support.arrays import Array, Bools, Floats, Ints

_ROWS_AT_ONCE = 16_384


def offsets_of(sizes: Array) -> Ints:
    """Give the offsets of rows with these `sizes`."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def row_of(offsets: Ints) -> Ints:
    """For each item of the flat array that `offsets` divides, give the row that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Give the ranges that begin at `starts` and have these `sizes`, end to end, and their offsets."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1]), offsets


def take_rows(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Give the flat positions of the items in some `rows` of `offsets`, and the offsets of that selection."""
    return ranges(offsets[rows], offsets[rows + 1] - offsets[rows])


def gather_rows(values: Array, offsets: Ints, rows: Ints) -> Array:
    """Give `values[take_rows(offsets, rows)[0]]`, without holding all those positions at once."""
    taken = np.empty(np.sum(offsets[rows + 1] - offsets[rows]), values.dtype)
    done = 0
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        places = take_rows(offsets, rows[start : start + _ROWS_AT_ONCE])[0]
        taken[done : done + len(places)] = values[places]
        done += len(places)
    return taken


def row_sums(values: Array, offsets: Ints) -> Floats:
    """Give the sum of `values` in each row of `offsets`; 0 for an empty one."""
    return np.diff(np.append(0.0, np.cumsum(values, dtype=np.float64))[offsets])


def row_cumsums(values: Array, offsets: Ints) -> Floats:
    """Give running sums of `values` that start again in each row of `offsets`."""
    running = np.append(0.0, np.cumsum(values, dtype=np.float64))
    sums: Floats = running[1:] - np.repeat(running[offsets[:-1]], np.diff(offsets))
    return sums


def has_next(offsets: Ints) -> Bools:
    """For each item of the flat array that `offsets` divides, tell whether another follows it in its row."""
    follows = np.ones(offsets[-1], np.bool_)
    follows[offsets[1:][np.diff(offsets) > 0] - 1] = False
    return follows

"""Group rows by columns of whole numbers, quickly and in little memory."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Array, Bools, Floats, Ints

_ROWS_AT_ONCE = 2_000_000
_DENSE = 8  # possible keys for each row, up to which a table of all keys is quicker than sorting


class Groups(NamedTuple):
    """Rows that are alike. The groups are numbered in the order of their columns' values."""

    of: Ints  # per row, its group
    first: Ints  # per group, its first row

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.first)

    @property
    def has_repeats(self) -> bool:
        """Whether any group has several rows."""
        return len(self.first) < len(self.of)

    @property
    def is_later(self) -> Bools:
        """For each row, whether an earlier one is in its group."""
        return np.asarray(self.first[self.of] != np.arange(len(self.of)))

    def sums(self, values: Array | pd.Series | None = None) -> Floats:
        """Add up the `values` of each group's rows, or count its rows."""
        return np.bincount(self.of, None if values is None else np.asarray(values, float), self.size).astype(float)

    def most(self, values: Array | pd.Series) -> Floats:
        """Give the largest of each group's `values`. NaN counts only in a group that has nothing else."""
        largest = np.full(self.size, np.nan)
        np.fmax.at(largest, self.of, np.asarray(values, float))
        return largest

    def medians(self, values: Array) -> Floats:
        """Give the median of each group's `values`, without those that are NaN."""
        labels = pd.Categorical.from_codes(self.of, pd.RangeIndex(self.size), validate=False)
        return np.asarray(pd.Series(values).groupby(labels, observed=False).median(), float)


def grouped(*columns: Array | pd.Series) -> Groups:
    """Group the rows of some `columns`. One of text or categories is ordered by its codes, and not by its values."""
    codes = [_codes(column) for column in columns]
    rows = len(codes[0])
    if rows <= _ROWS_AT_ONCE:
        return _grouped(codes)
    of = np.empty(rows, np.int32)
    firsts = []
    found = 0
    for start in range(0, rows, _ROWS_AT_ONCE):
        piece = _grouped([each[start : start + _ROWS_AT_ONCE] for each in codes])
        of[start : start + _ROWS_AT_ONCE] = piece.of + found
        firsts.append(piece.first + start)
        found += piece.size
    first = np.concatenate(firsts)
    whole = _grouped([each[first] for each in codes])
    for start in range(0, rows, _ROWS_AT_ONCE):
        of[start : start + _ROWS_AT_ONCE] = whole.of[of[start : start + _ROWS_AT_ONCE]]
    return Groups(of, first[whole.first])


def _codes(column: Array | pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(pd.Series(column, copy=False).array.codes)
    values = np.asarray(column)
    return values if values.dtype.kind in "biu" else np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def _grouped(columns: list[Array]) -> Groups:
    rows = len(columns[0])
    key = np.zeros(rows, np.int64)
    keys = 1
    for column in columns if rows else ():
        low, high = int(column.min()), int(column.max())
        if low == high:
            continue
        if keys * (high - low + 1) >= 1 << 62:
            distinct, key = np.unique(key, return_inverse=True)
            keys = len(distinct)
        key *= high - low + 1
        key += column
        key -= low
        keys *= high - low + 1
    steps = np.diff(key, prepend=-1)
    if (steps >= 0).all():  # in order already
        return Groups(np.cumsum(steps > 0) - 1, np.flatnonzero(steps))
    if keys <= _DENSE * rows:
        is_there = np.zeros(keys, np.bool_)
        is_there[key] = True
        number = np.cumsum(is_there, dtype=np.int32)
        of = number[key].astype(np.int64) - 1
    else:
        of = pd.factorize(key, sort=True)[0]
    first = np.empty(of.max(initial=-1) + 1, np.int64)
    first[of[::-1]] = np.arange(rows - 1, -1, -1)
    return Groups(of, first)

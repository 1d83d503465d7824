"""The cells that a generator knows, and the kinds of move between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.data import Grid

STAY, HOME, BACK, FIRST_RING = range(4)  # HOME is the day's first cell, and BACK any other that it has been in
RING_BOUNDS = np.array([1.2, 1.6, 2.3, 3.3, 4.7, 6.6, 9.3, 13, 18, 26, 37, 52, 80], np.float32) ** 2  # in cells
ACTIONS = FIRST_RING + len(RING_BOUNDS) + 1
MOST_VISITS = 40
EMBEDDING = 32
HIDDEN = 64  # the paper's sizes
AIM = 16  # the width with which a state points at new cells
LEANINGS = 5  # three weights for earlier slots, and two for new cells


@dataclass(frozen=True)
class Places:
    grid: Grid
    cells: Ints  # sorted

    @cached_property
    def xy(self) -> Floats:
        """In cells, as whole numbers, so that distances are the same in torch and in compiled code."""
        row, column = np.divmod(self.cells, self.grid.columns)
        return np.column_stack([column - column.min(), row - row.min()]).astype(np.float32)

    def index_of(self, cells: Ints) -> Ints:
        """Each cell's number here, or that of the nearest known cell."""
        from scipy.spatial import KDTree

        distinct, which = np.unique(cells, return_inverse=True)
        nearest = KDTree(self.grid.centre_xy(self.cells)).query(self.grid.centre_xy(distinct))[1]
        return np.asarray(nearest[which].reshape(cells.shape), np.int64)

    def actions(self, days: Ints) -> tuple[Ints, Ints]:
        """For each slot of (days, slots) of places: the kind of move that led to it, and the distinct cells so far."""
        same = days[:, :, None] == days[:, None, :]
        seen_before = np.tril(same, -1).any(axis=2)
        before = np.concatenate([days[:, :1], days[:, :-1]], axis=1)
        ring = np.searchsorted(RING_BOUNDS, ((self.xy[days] - self.xy[before]) ** 2).sum(axis=2))
        action = np.select([days == before, days == days[:, :1], seen_before], [STAY, HOME, BACK], FIRST_RING + ring)
        return action, np.cumsum(~seen_before, axis=1)

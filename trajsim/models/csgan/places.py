"""The cells that a generator knows, and the kinds of move between them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.data import LENGTH_BOUNDS, Grid

STAY, HOME, BACK, FIRST_RING = range(4)  # HOME is the day's first cell, and BACK any other that it has been in
RING_BOUNDS = LENGTH_BOUNDS.astype(np.float32) ** 2
RINGS = len(RING_BOUNDS) + 1
ACTIONS: int = FIRST_RING + RINGS
# Three distances weigh a return: to home, to the nearest earlier place, and to each earlier place.
TO_HOME, TO_NEAREST, TO_EARLIER = REACHES = range(3)
MOST_VISITS = 40
EMBEDDING = 32  # this and HIDDEN are the paper's sizes
HIDDEN = 64


class Head(IntEnum):
    """The columns of the generator's output that follow the logits of the `ACTIONS`.

    The first seven are coefficients: each multiplies one feature of a place in that place's logit.
    """

    BACK_DISTANCE = ACTIONS  # going back: log(1 + squared distance from here)
    BACK_AGE = ACTIONS + 1  # going back: the log of the slots since it was visited
    BACK_ARRIVAL = ACTIONS + 2  # going back: whether that slot was the first of its visit
    BACK_HEADING = ACTIONS + 3  # going back: the cosine of the angle from the last step, or 0 after a stay
    NEW_DISTANCE = ACTIONS + 4  # a new place: log(1 + squared distance from here)
    NEW_HOME_DISTANCE = ACTIONS + 5  # a new place: log(1 + squared distance from home)
    NEW_HEADING = ACTIONS + 6  # a new place: that same cosine
    QUERY = ACTIONS + 7  # the first column of a vector that is multiplied with each new place's own


QUERY_WIDTH = 16
HEAD_WIDTH = Head.QUERY + QUERY_WIDTH


@dataclass(frozen=True)
class Places:
    """The cells that occur in the data. A place is a cell's number among them."""

    grid: Grid
    cells: Ints  # sorted

    @cached_property
    def xy(self) -> Floats:
        """Each place's position in whole cells, so that distances are the same in torch and in compiled code."""
        row, column = np.divmod(self.cells, self.grid.columns)
        return np.column_stack([column - column.min(), row - row.min()]).astype(np.float32)

    def index_of(self, cells: Ints) -> Ints:
        """Give the place of each of `cells`, or that of the nearest known cell."""
        from scipy.spatial import KDTree

        distinct, which = np.unique(cells, return_inverse=True)
        nearest = KDTree(self.grid.centre_xy(self.cells)).query(self.grid.centre_xy(distinct))[1]
        return np.asarray(nearest[which].reshape(cells.shape), np.int64)

    def rings_of_returns(self, days: Ints) -> Ints:
        """Give, for each slot of `days`, the ring of home and that of the nearest other earlier place.

        `days` holds places, as (days, slots). The result is (days, slots, 2).
        """
        east, north = np.moveaxis(self.xy[days], 2, 0)
        squared = (east[:, :, None] - east[:, None]) ** 2 + (north[:, :, None] - north[:, None]) ** 2
        is_earlier = np.tri(days.shape[1], dtype=np.bool_) & (squared > 0) & (days != days[:, :1])[:, None]
        nearest = np.where(is_earlier, squared, np.float32(np.inf)).min(axis=2)
        return np.searchsorted(RING_BOUNDS, np.stack([squared[:, :, 0], nearest], axis=2))

    def actions(self, days: Ints) -> tuple[Ints, Ints]:
        """Give, for each slot of `days`, the kind of move that led to it and the number of distinct places so far.

        `days` holds places. It and both results are (days, slots).
        """
        same = days[:, :, None] == days[:, None, :]
        seen_before = np.tril(same, -1).any(axis=2)
        before = np.concatenate([days[:, :1], days[:, :-1]], axis=1)
        ring = np.searchsorted(RING_BOUNDS, ((self.xy[days] - self.xy[before]) ** 2).sum(axis=2))
        action = np.select([days == before, days == days[:, :1], seen_before], [STAY, HOME, BACK], FIRST_RING + ring)
        return action, np.cumsum(~seen_before, axis=1)

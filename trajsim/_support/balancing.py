"""Iterative proportional fitting (IPF)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trajsim._support.arrays import Floats, Ints


class Margin(NamedTuple):
    """Some groups of a table's cells, and the total that each should have."""

    group: Ints  # of each cell; it is broadcast to the table's shape
    totals: Floats
    prior: float = 0.0  # it is added to what a group has and to what it should have, so a small one moves less
    floor: Floats | float = 0.0  # a smaller total counts as this one, so that noise moves nothing

    @classmethod
    def of(cls, table: Floats, group: Ints, prior: float = 0.0) -> "Margin":
        """Give the totals that a `table` has in each `group`, with this `prior`."""
        return cls(group, np.bincount(np.broadcast_to(group, table.shape).ravel(), table.ravel()).astype(float), prior)


def fitted_to(table: Floats, margins: Iterable[Margin]) -> Floats:
    """Scale the cells of a `table` to each of some `margins` in turn. Repeat the margins for more rounds."""
    for margin in margins:
        wanted, present = (
            np.maximum(each.totals + margin.prior, margin.floor) for each in (margin, Margin.of(table, margin.group))
        )
        table = table * (wanted / np.maximum(present, 1e-12))[margin.group]
    return table

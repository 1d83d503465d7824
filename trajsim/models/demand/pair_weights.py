"""`PairWeights`: a number for each trip, by the zones of its two ends."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.network import Changes


class PairWeights(NamedTuple):
    """A weight for each pair of zones."""

    zone: Ints  # (2, roads): of each road, as an origin and as a destination
    table: Floats  # (zones, zones)

    def of(self, ends: Ints) -> Floats:
        """Give the weight of trips with these `ends`, which are (2, trips)."""
        return np.asarray(self.table[self.zone[0, ends[0]], self.zone[1, ends[1]]])

    def carried(self, changes: Changes) -> "PairWeights":
        """Give the same weights on the new network of some `changes`."""
        return self._replace(zone=self.zone[:, changes.nearest_old])

    def before(self, changes: Changes) -> "PairWeights":
        """Give the same weights on the old network of some `changes`."""
        return self._replace(zone=self.zone[[[0], [1]], changes.serving])

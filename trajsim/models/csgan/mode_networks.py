"""The modes of travel that a network offers, and the roads on which the stays of days are put."""

from dataclasses import dataclass

import numpy as np

from trajsim._support import Ints, offsets_of
from trajsim.data import BIKE, DRIVE, MODE_CLASSES, WALK, Days
from trajsim.network import RoadNetwork

_SNAP_CELLS = 1.5


@dataclass(frozen=True)
class ModeNetworks:
    """The modes that a network offers, and the roads on which stays are placed."""

    network: RoadNetwork
    views: dict[str, RoadNetwork]
    anchors: Ints  # open to every mode offered, and each within reach of all the others

    @classmethod
    def of(cls, network: RoadNetwork) -> "ModeNetworks":
        """Find the modes of `network`. If no lane is set aside for walking or cycling, it is for cars alone."""
        views = {DRIVE: network}
        usable = network.main_part
        if network.has_lanes_only_for(MODE_CLASSES[WALK]) or network.has_lanes_only_for(MODE_CLASSES[BIKE]):
            for mode in (WALK, BIKE):
                view = network.view(MODE_CLASSES[mode]) if network.permits(MODE_CLASSES[mode]) else None
                if view is not None and (usable & view.main_part).sum() >= network.main_part.sum() / 5:
                    views[mode] = view
                    usable = usable & view.main_part
        return cls(network, views, np.flatnonzero(usable))

    def roads_for(self, days: Days, seed: int) -> Ints:
        """Draw by `seed` a road in or near the cell of each slot of `days`, or -1 off the map.

        The result is (days, slots). The road is the same whenever that person is in that cell.
        """
        from scipy.spatial import KDTree

        if not len(days):
            return np.zeros(days.cells.shape, np.int64)
        grid = days.frame.grid
        xy = grid.to_xy(*self.network.to_lonlat(self.network.centre_xy[self.anchors]).T)
        cells, which = np.unique(days.cells, return_inverse=True)
        tree = KDTree(xy)
        centres = grid.centre_xy(cells)
        distance, nearest = tree.query(centres)
        inside = tree.query_ball_point(centres, grid.cell_m / 2, p=np.inf, return_sorted=True)
        choices = [found or [near] for found, near in zip(inside, nearest, strict=True)]
        sizes = np.array([len(each) for each in choices])
        rng = np.random.default_rng([seed, 0])
        quantile = (rng.random(len(days))[:, None] * (1 + 1000 * rng.random(len(cells)))[which]) % 1
        roads = self.anchors[np.concatenate(choices)[offsets_of(sizes)[which] + (quantile * sizes[which]).astype(int)]]
        return np.where(distance[which] <= _SNAP_CELLS * grid.cell_m, roads, -1)

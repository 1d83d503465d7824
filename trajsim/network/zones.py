"""Zones: groups of roads between which demand is counted."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trajsim._support import Array, Floats, Ints, TrajsimError
from trajsim.network.roads import RoadNetwork

_MOST_ZONES = 500


@dataclass(frozen=True, eq=False)
class Zones:
    """A division of a network's roads into zones, which are numbered from 0."""

    of_road: Ints
    centre_xy: Floats  # per zone

    @classmethod
    def from_labels(cls, network: RoadNetwork, labels: Sequence[object] | Array) -> "Zones":
        """Make zones of your own.

        Args:
            network: The network to divide.
            labels: The name or number of each road's zone, in the order of `network.edge_ids`.

        Returns:
            One zone for each distinct label, numbered in the labels' sorted order.
        """
        if len(labels) != len(network):
            raise TrajsimError(f"There are {len(labels):,} labels for {len(network):,} roads; give each road one.")
        zone = np.unique(np.asarray(labels), return_inverse=True)[1].astype(np.int32)
        sums = np.column_stack([np.bincount(zone, axis) for axis in network.centre_xy.T])
        return cls(zone, sums / np.bincount(zone)[:, None])

    @classmethod
    def from_trip_ends(cls, network: RoadNetwork, origins: Ints, destinations: Ints, seed: int = 0) -> "Zones":
        """Make zones that are small where many trips begin and end.

        Args:
            network: The network to divide.
            origins: The first road of each trip.
            destinations: The last road of each trip.
            seed: It starts the clustering.

        Returns:
            As many zones as the square root of the number of trips, up to 500.
        """
        trip_ends = np.bincount(np.concatenate([origins, destinations]), minlength=len(network))
        count = min(_MOST_ZONES, round(len(origins) ** 0.5))
        return cls(*cluster(network.centre_xy, trip_ends.astype(float), count, seed))


def cluster(xy: Floats, weight: Floats, count: int, seed: int) -> tuple[Ints, Floats]:
    """Each point's nearest among the weighted k-means centres, and those centres."""
    from scipy.spatial import KDTree

    centres = k_means(xy[weight > 0], weight[weight > 0], count, seed)
    return KDTree(centres).query(xy)[1].astype(np.int32), centres


def k_means(points: Floats, weight: Floats, count: int, seed: int, restarts: int = 1) -> Floats:
    """At most `count` centres."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    count = max(1, min(count, len(np.unique(points, axis=0))))
    means = KMeans(count, n_init=restarts, max_iter=25, random_state=seed % 2**32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # threads would reorder its sums
        return np.asarray(means.fit(points, sample_weight=weight).cluster_centers_)

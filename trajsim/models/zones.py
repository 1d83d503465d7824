"""Zones: groups of nearby roads, small where many trips begin and end."""

import warnings

import numpy as np

from trajsim.arrays import Floats, Ints
from trajsim.trips import Trips

_MOST_ZONES = 500


def zones_of(trips: Trips, seed: int) -> tuple[Ints, Floats]:
    """Each road's zone, and the zones' centres. There are as many zones as the square root of the trips."""
    ends = np.bincount(np.concatenate([trips.first_edge, trips.last_edge]), minlength=len(trips.network))
    return cluster(trips.network.centre_xy, ends.astype(float), min(_MOST_ZONES, round(len(trips) ** 0.5)), seed)


def cluster(xy: Floats, weight: Floats, count: int, seed: int) -> tuple[Ints, Floats]:
    """At most `count` weighted k-means centres, and each point's nearest."""
    from scipy.spatial import KDTree
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    used = np.flatnonzero(weight > 0)
    count = max(1, min(count, len(np.unique(xy[used], axis=0))))
    means = KMeans(count, n_init=1, max_iter=25, random_state=seed % 2**32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # threads would reorder its sums
        centres = means.fit(xy[used], sample_weight=weight[used]).cluster_centers_
    return KDTree(centres).query(xy)[1].astype(np.int32), centres


def neighbour_shares(centres: Floats, weight: Floats, neighbours: int = 6) -> Floats:
    """A (zones, zones) matrix whose rows share one unit among a zone and its nearest, by their weight."""
    distance = np.linalg.norm(centres[:, None] - centres, axis=2)
    near = distance <= np.sort(distance, axis=1)[:, [min(neighbours, len(centres)) - 1]]
    shares: Floats = near * weight / np.maximum(near @ weight, 1e-9)[:, None]
    return shares

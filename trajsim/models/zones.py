"""Zones: groups of nearby roads, small where many trips begin and end."""

import warnings

import numpy as np

from trajsim.arrays import Array, Floats, Ints
from trajsim.trips import Trips

_MOST_ZONES = 500
_DISTANCE_CLASSES = 20


def zones_of(trips: Trips, seed: int) -> tuple[Ints, Floats]:
    """Each road's zone, and the zones' centres. There are as many zones as the square root of the trips."""
    ends = np.bincount(np.concatenate([trips.first_edge, trips.last_edge]), minlength=len(trips.network))
    return cluster(trips.network.centre_xy, ends.astype(float), min(_MOST_ZONES, round(len(trips) ** 0.5)), seed)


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


def distance_classes(centres: Floats, pairs: Array) -> Ints:
    """For each pair of zones, its class of distance. The classes hold about equally many of the trips in `pairs`."""
    distance = np.linalg.norm(centres[:, None] - centres, axis=2)
    levels = np.linspace(0, 1, int(np.clip(pairs.sum() // 100, 2, _DISTANCE_CLASSES)) + 1)[1:-1]
    bounds = np.quantile(distance, [*levels, 0.99], weights=pairs, method="inverted_cdf")
    return np.asarray(np.searchsorted(np.unique([0, *bounds]), distance))


def smoothed_pairs(pairs: Array, centres: Floats, district: Ints) -> Floats:
    """The trips to expect between each pair of zones, given that `pairs` were seen.

    A gravity model gives each pair a prior mean. The counts are trusted beyond it only as far as they stray from it
    more than chance explains (a gamma-Poisson model), so a pair seen once is not simply drawn again.
    """
    from scipy.special import gammaln

    zones, mean = np.arange(len(pairs)), np.ones(pairs.shape)
    between_districts = district[:, None] * len(zones) + district
    groups = [(distance_classes(centres, pairs), 0.0), (between_districts, 2.0), (zones[:, None], 0.0), (zones, 0.0)]
    for group, prior in groups[2:] + groups * 3:
        cell = np.broadcast_to(group, pairs.shape).ravel()
        seen, expected = (np.bincount(cell, table.ravel()) for table in (pairs, mean))
        mean *= ((seen + prior) / np.maximum(expected + prior, 1e-12))[cell].reshape(pairs.shape)

    def likelihood(shape: float) -> float:
        return float(
            (
                gammaln(pairs + shape) - gammaln(shape) + shape * np.log(shape) - (pairs + shape) * np.log(mean + shape)
            ).sum()
        )

    shape = max(np.geomspace(0.01, 1000, 21), key=likelihood)
    return np.asarray(mean * (pairs + shape) / (mean + shape))

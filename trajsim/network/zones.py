"""Zones: groups of roads between which demand is counted."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trajsim._support import Array, Floats, Ints, Report, TrajsimError, sums_in_order
from trajsim.network.roads import RoadNetwork

_MOST_ZONES = 500


@dataclass(frozen=True, eq=False)
class Zones:
    """Named groups of roads, on which trips begin and end. Zones may share roads, and leave some out."""

    network: RoadNetwork
    names: list[str]
    zone: Ints  # per pair of a zone and a road, sorted by zone
    road: Ints
    weight: Floats  # (2, pairs): as a source, and as a sink
    report: Report = field(default_factory=Report)
    centres: Floats | None = None  # per zone, if they are not the means of its roads
    activity: dict[str, Floats] = field(default_factory=dict)  # any of population, households and jobs, per zone

    @cached_property
    def holding(self) -> Ints:
        """For each road, the zone in which it weighs most, or -1 if it lies in none."""
        zone = np.full(len(self.network), -1, np.int32)
        by_weight = np.argsort(self.weight.sum(axis=0), kind="stable")
        zone[self.road[by_weight]] = self.zone[by_weight]
        return zone

    @cached_property
    def of_road(self) -> Ints:
        """One zone for each road. A road that lies in none has that of the nearest road that does."""
        from scipy.spatial import KDTree

        zone = self.holding.copy()
        xy = self.network.centre_xy
        if (is_outside := zone < 0).any():
            zone[is_outside] = zone[~is_outside][KDTree(xy[~is_outside]).query(xy[is_outside])[1]]
        return zone

    @cached_property
    def centre_xy(self) -> Floats:
        """The position of each zone. One without a road lies in the middle of the network."""
        if self.centres is not None:
            return self.centres
        xy = self.network.centre_xy
        roads = np.bincount(self.zone, minlength=len(self.names))[:, None]
        sums = np.column_stack([np.bincount(self.zone, axis, len(self.names)) for axis in xy[self.road].T])
        return np.asarray(np.where(roads > 0, sums / roads.clip(1), xy.mean(axis=0)))

    @classmethod
    def _dividing(cls, network: RoadNetwork, names: Iterable[object], zone: Ints, centres: Floats | None) -> "Zones":
        """Make zones with these `names`, in which each road has one `zone` and is weighted by its length."""
        road = np.argsort(zone, kind="stable")
        return cls(
            network, list(map(str, names)), zone[road], road, np.tile(network.length_m[road], (2, 1)), centres=centres
        )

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
        return cls._dividing(network, *np.unique(np.asarray(labels), return_inverse=True), None)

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
        zone, centres = cluster(network.centre_xy, trip_ends.astype(float), count, seed)
        return cls._dividing(network, range(len(centres)), zone, centres)


def cluster(xy: Floats, weight: Floats, count: int, seed: int) -> tuple[Ints, Floats]:
    """Each point's nearest among the weighted k-means centres, and those centres."""
    from scipy.spatial import KDTree

    centres = k_means(xy[weight > 0], weight[weight > 0], count, seed)
    return KDTree(centres).query(xy)[1].astype(np.int32), centres


def k_means(points: Floats, weight: Floats, count: int, seed: int, restarts: int = 1) -> Floats:
    """At most `count` centres."""
    from sklearn.cluster import KMeans

    count = max(1, min(count, len(np.unique(points, axis=0))))
    means = KMeans(count, n_init=restarts, max_iter=25, random_state=seed % 2**32)
    with sums_in_order(), warnings.catch_warnings(action="ignore"):
        return np.asarray(means.fit(points, sample_weight=weight).cluster_centers_)

"""Modalities: clusters of days that travel alike, numbered from the slowest."""

from dataclasses import dataclass, replace

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError
from trajsim.data import Days
from trajsim.models.csgan.config import Cluster
from trajsim.network import k_means

_MOST_K = 10
_MOST_MEDOID_CANDIDATES = 1500
_RESTARTS = 5


@dataclass(frozen=True)
class Modalities:
    """The centres of the clusters, and the way in which a day's distance from them is measured."""

    method: Cluster
    mode_names: tuple[str, ...]
    centres: Floats  # (k, features), in the features' own units
    scale: Floats  # per feature; M's differ in unit, so each counts in standard deviations

    @classmethod
    def fit(cls, days: Days, method: Cluster, k: int | None, seed: int) -> "Modalities":
        """Cluster real `days` by their `features`, and keep the modalities that have any day, from the slowest.

        There are `k` clusters, or with None as many as the elbow method chooses.
        """
        if method == "E" and (days.modes is None or not days.modes.any()):
            raise TrajsimError("`cluster='E'` needs mode labels, and the data has none; use `cluster='S'` or M.")
        blank = cls(method, days.mode_names, np.empty((0, 0)), np.ones(1))
        features = blank.features(days)
        blank = replace(blank, scale=features.std(axis=0) + 1e-6 if method == "M" else np.ones(features.shape[1]))
        distinct = len(np.unique(features, axis=0))
        if k is not None and k > distinct:
            raise TrajsimError(f"The days are of only {distinct} kinds, too few for {k} modalities; lower `k`.")
        sizes = [k] if k else range(1, min(_MOST_K, distinct) + 1)
        fits = [replace(blank, centres=blank.centres_of(features, size, seed)) for size in sizes]
        power = 1 if method == "E" else 2
        chosen = fits[elbow(np.array([(fit.distances(features).min(axis=1) ** power).sum() for fit in fits]))]
        label = chosen.assign(days)
        used = np.unique(label)
        speed = [days.speed_kmh[label == each].mean() for each in used]
        return replace(chosen, centres=chosen.centres[used[np.argsort(speed)]])

    def __len__(self) -> int:
        return len(self.centres)

    def features(self, days: Days) -> Floats:
        """Give a row of features for each of `days`.

        For S it is speed; for M speed, distance and distinct cells; and for E how many slots have each mode label.
        """
        if self.method != "E":
            return np.column_stack([days.speed_kmh, days.distance_km, days.visits][: 1 if self.method == "S" else 3])
        counts = np.zeros((len(days), len(self.mode_names) - 1))
        for code, name in enumerate(days.mode_names):
            if name and name in self.mode_names and days.modes is not None:
                counts[:, self.mode_names.index(name) - 1] = np.count_nonzero(days.modes == code, axis=1)
        return counts

    def distances(self, features: Floats, centres: Floats | None = None) -> Floats:
        """Give the distance from each row of `features` to each of `centres`, which by default are its own.

        It is Euclidean, or for E the Jaccard distance of the multisets of labels.
        """
        rows = features[:, None]
        others = self.centres if centres is None else centres
        if self.method != "E":
            return np.asarray(np.linalg.norm((rows - others) / self.scale, axis=2))
        union = np.maximum(rows, others).sum(axis=2)
        return np.asarray((union - np.minimum(rows, others).sum(axis=2)) / np.maximum(union, 1))

    def assign(self, days: Days) -> Ints:
        """Give the nearest modality of each of `days`."""
        return np.asarray(self.distances(self.features(days)).argmin(axis=1))

    def centres_of(self, features: Floats, k: int, seed: int) -> Floats:
        """Find `k` centres of the rows of `features` by k-means; or for E by k-medoids, as Jaccard has no mean."""
        if self.method != "E":
            return k_means(features / self.scale, np.ones(len(features)), k, seed, _RESTARTS) * self.scale
        rows, weight = np.unique(features, axis=0, return_counts=True)
        common = np.argsort(-weight, kind="stable")[:_MOST_MEDOID_CANDIDATES]
        cost = weight[common, None] * self.distances(rows[common], rows[common])
        medoids: list[int] = []
        for turn in range(4 * k):  # add the best one at a time, then let each be replaced in turn
            others = medoids if turn < k else medoids[1:]
            nearest = cost[:, others].min(axis=1, initial=np.inf)
            medoids = [*others, int(np.minimum(nearest[:, None], cost).sum(axis=0).argmin())]
        return np.asarray(rows[common[medoids]])


def elbow(costs: Floats) -> int:
    """Give the index of the one of `costs` that lies farthest below the straight line from the first to the last."""
    if len(costs) < 3:
        return len(costs) - 1
    return int(np.argmax(np.linspace(costs[0], costs[-1], len(costs)) - costs))

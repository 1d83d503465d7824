"""What a road's features say of its flow, beyond what the routes do.

A fleet's routes overrate some kinds of road and underrate others. The errors at left-out counts show which, and the
correction then draws the flows of all roads of that kind.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.data import Counts, geh
from trajsim.network import RoadNetwork

_FEWEST_SITES = 60
_RIDGE = 10.0  # counts
_WORTHWHILE = 0.99  # of the error


class Correction(NamedTuple):
    """A linear model of the change in the square root of a road's flow."""

    network: RoadNetwork
    bounds: Floats  # (2, features): those that the counts span, beyond which nothing is known
    coefficients: Floats

    def corrected(self, roads: Ints, flow: Floats) -> Floats:
        """Give the flows to expect on some `roads`, where the routes give them this hourly `flow`."""
        change = _features(self.network, roads, flow).clip(*self.bounds) @ self.coefficients
        return np.asarray((np.sqrt(flow) + np.minimum(change, np.sqrt(flow))).clip(0) ** 2)


def corrections(counts: Counts, flow: Floats, fold: Ints) -> list[Correction] | None:
    """Learn the correction.

    Args:
        counts: The counts.
        flow: The vehicles an hour at each, from a fit that left its street out.
        fold: Each site's fold.

    Returns:
        The correction without each fold, and last that of all counts. None if it does not help on left-out streets.
    """
    rows = np.flatnonzero(np.array([site.links == ((site.roads[0], -1),) for site in counts.sites])[counts.site])
    if len(np.unique(counts.site[rows])) < _FEWEST_SITES:
        return None
    roads = np.array([site.roads[0] for site in counts.sites])[counts.site[rows]]
    flow = flow[rows]
    count = counts.per_hour[rows]
    features = _features(counts.network, roads, flow)
    of_row = fold[counts.site[rows]]
    weight = 1 / np.bincount(counts.site)[counts.site[rows]] / (1 + (geh(flow, count) / 10) ** 2) ** 0.5
    learned = []
    corrected = flow.copy()
    for left_out in range(fold.max() + 2):
        is_used = of_row != left_out
        design = features[is_used] * weight[is_used, None]
        penalty = np.diag(_RIDGE * features.var(axis=0) / 10 + 1e-6)
        error = (np.sqrt(count) - np.sqrt(flow))[is_used]
        coefficients = np.linalg.solve(design.T @ features[is_used] + penalty, design.T @ error)
        learned.append(Correction(counts.network, np.quantile(features[is_used], [0, 1], axis=0), coefficients))
        corrected[~is_used] = learned[-1].corrected(roads[~is_used], flow[~is_used])
    return learned if np.abs(corrected - count).sum() < _WORTHWHILE * np.abs(flow - count).sum() else None


def _features(network: RoadNetwork, roads: Ints, flow: Floats) -> Floats:
    root = np.sqrt(flow)
    lanes = network.lanes[roads]
    speed = network.speed[roads]
    return np.column_stack([np.ones(len(roads)), root, np.log(flow + 5), lanes, speed, lanes * root, speed * root])

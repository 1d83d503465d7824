"""What each road should carry, by the counted roads that are like it.

Routes alone put too much on some streets and too little on their neighbours. A regression learns from the counts how
far the prior's flows and the fleet's can be believed, and what a road's class, lanes and speed add. Its errors say how
firmly the other roads are drawn towards it. So a fleet counts as a sample of the traffic as far as the counts bear out.
"""

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.network import RoadNetwork, streets_of
from trajsim.network.road_classes import COLLECTOR, ROAD_CLASSES, has_way_back, road_classes
from trajsim.planning.calibration.solver import root

FEWEST_SITES = 8
_QUIET = 0.03  # of the usual count; it is added to a flow before its logarithm is taken
_FLOW_DEVIATION = 0.3  # of the power of a flow
_FEATURE_DEVIATION = 0.25  # of the log flow, for each unit of a feature
_RESIDUAL = 0.5  # of the log flow
_ROUNDS = 12
_FAIRLY_COUNTED = 0.5  # of the usual rate; where fewer of a class's roads have a count, those are its busy ones
_BELOW_THE_COUNTS = 0.4  # of the quietest counts


class Peers:
    """The regression on the roads of a `network`."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self.road_class = road_classes(network)
        street = streets_of(network, both_ways=True)
        priority = np.unique(network.tables.priority, return_inverse=True)[1]
        self.features = np.column_stack([
            np.eye(len(ROAD_CLASSES))[self.road_class], np.eye(priority.max() + 1)[priority] / 2,
            2 * np.log(network.lanes.clip(1)), np.log(network.speed), has_way_back(network),
            np.log(np.bincount(street, network.length_m)[street]) / 3,
        ])  # fmt: skip

    def learned(self, flows: Floats, powers: Floats, roads: Ints, vehicles: Floats) -> tuple[Floats, float]:
        """Learn what roads carry.

        Args:
            flows: What each prior puts on each road, as (priors, roads), at the level of the counts.
            powers: That of each prior's flow, before the counts are seen. They add up to 1.
            roads: The counted ones.
            vehicles: What they carry.

        Returns:
            Each road's vehicles, if it is like the counted ones. Then the share by which those stray from that.
        """
        quiet = _QUIET * vehicles.mean() + 1e-9
        logs = np.log(flows + quiet).T
        design = np.column_stack([logs, self.features])
        design = design.clip(design[roads].min(axis=0), design[roads].max(axis=0))  # nothing is known beyond the counts
        design = np.column_stack([design - design[roads].mean(axis=0), np.ones(len(design))])
        first = np.exp(logs @ powers)
        deviations = [*[_FLOW_DEVIATION] * len(flows), *[_FEATURE_DEVIATION] * self.features.shape[1], 1]
        precision = np.array(deviations) ** -2.0
        own = design[roads]
        seen = vehicles + quiet
        coefficients = np.zeros(len(precision))
        for _ in range(_ROUNDS):  # Fisher scoring, for a variance that grows with the flow to the power of 1.5
            expected = first[roads] * np.exp(own @ coefficients)
            weight = np.sqrt(expected / seen.mean()) / _RESIDUAL**2
            curvature = own.T @ (own * weight[:, None]) + np.diag(precision)
            change = np.linalg.solve(curvature, own.T @ (weight * (seen / expected - 1)) - precision * coefficients)
            coefficients += change / max(np.abs(own @ change).max(), 1)
        leverage = weight * np.sum(own * np.linalg.solve(curvature, own.T).T, axis=1)
        errors = (root(seen) - root(expected)) / (1 - leverage)  # as if each count were left out
        return (first - quiet).clip(0) * np.exp(design @ coefficients), float(np.sqrt(errors @ errors / expected.sum()))

    def of_all_roads(self, expected: Floats, roads: Ints, vehicles: Floats, fleet_share: float) -> Floats:
        """Allow for the choice of the counted `roads`, which carry these `vehicles`, in what is `expected`.

        Minor roads are counted where they are busy. If few of a class are counted, the rest are quieter than any count,
        unless a fleet with a large `fleet_share` has seen them. A higher class without any count gets NaN.
        """
        of_class = np.bincount(self.road_class, self.network.allowed, len(ROAD_CLASSES))
        rate = np.bincount(self.road_class[roads], minlength=len(ROAD_CLASSES)) / of_class.clip(1)
        alike = (rate / (_FAIRLY_COUNTED * rate[self.road_class[roads]].mean())).clip(fleet_share, 1)[self.road_class]
        quiet = np.minimum(expected, _BELOW_THE_COUNTS * np.quantile(vehicles, 0.05))
        of_others = np.where(rate[self.road_class] > 0, expected, np.nan)
        is_minor = self.road_class < min(COLLECTOR, self.road_class[roads].max())
        return np.where(is_minor, alike * expected + (1 - alike) * quiet, of_others)

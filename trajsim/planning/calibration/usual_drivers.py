"""The route choice of drivers of whom there is no GPS. `benchmarks/usual_drivers.py` learned its coefficients."""

import numpy as np

from trajsim._support import Bools, Floats
from trajsim.models.logit import LogitRouteChoice
from trajsim.network import RoadNetwork
from trajsim.network.road_classes import ARTERIAL, COLLECTOR, LOCAL, MOTORWAY, road_classes

COEFFICIENTS = {  # for each second at the speed limit on a class of road, each kilometre, or each time
    "local": 0.15,
    "collector": 0.12,
    "arterial": 0.04,
    "motorway": 0.02,
    "kilometres": 16.2,
    "turn": 8.78,
    "u_turn": 50.23,
    "giving_way": 0.96,
    "signal": 1.24,
}
_SECONDS = 72 / (COEFFICIENTS["kilometres"] + 72 * COEFFICIENTS["arterial"])  # so an arterial at 50 km/h costs its time
_LEARNED_SHARE = 0.35  # they are those of taxis, which are paid by the kilometre; the rest is the time at the limits
_SCALE_S = 10.0
_CYCLING_SPEED = 6.0  # m/s
_TURN_ANGLE = np.radians(40)


def usual_drivers(network: RoadNetwork) -> LogitRouteChoice:
    """Give the route choice of the class of a `network`. Cyclists keep to the quickest way, whatever its class."""
    if network.speed[network.allowed].max() < _CYCLING_SPEED:
        return LogitRouteChoice(network)
    learned = _SECONDS * features_of(network, network.tables.junction_signal) @ list(COEFFICIENTS.values())
    costs = _LEARNED_SHARE * learned + (1 - _LEARNED_SHARE) * LogitRouteChoice.free_flow_costs(network)
    return LogitRouteChoice(network, costs, scale_s=_SCALE_S)


def features_of(network: RoadNetwork, has_signal: Bools) -> Floats:
    """Give what each turn of a `network` has of each coefficient, if these junctions have a signal (`has_signal`)."""
    tail, head = network.graph.tail, network.graph.head
    road_class = road_classes(network)
    junction = network.tables.to_junction
    highest = np.zeros(len(has_signal), np.int64)
    np.maximum.at(highest, junction[network.allowed], road_class[network.allowed])
    group = np.digitize(road_class, [LOCAL + 1, COLLECTOR + 1, MOTORWAY])
    seconds = np.eye(4)[group[head]] * network.free_flow_s[head, None]
    gives_way = (road_class < np.minimum(highest[junction], ARTERIAL)) & ~has_signal[junction]
    is_turn = (np.abs(network.turn_angle) > _TURN_ANGLE) & ~network.is_u_turn
    others = network.length_m[head] / 1000, is_turn, network.is_u_turn, gives_way[tail], has_signal[junction[tail]]
    return np.column_stack([seconds, *others])

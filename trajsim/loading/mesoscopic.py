"""How SUMO's mesoscopic model is set up."""

import numpy as np

from trajsim.network import RoadNetwork, class_bit

_WITHOUT_A_QUEUE = class_bit("pedestrian") | class_bit("bicycle")


def mesoscopic_settings(network: RoadNetwork, *, has_lane_queues: bool = False) -> dict[str, str]:
    """Give SUMO's settings for a mesoscopic run on a `network`, with junction control and no cars in bus lanes.

    A road's lanes share one queue, whose room and capacity include those of a bus lane. Such a network therefore needs
    a queue for each lane. SUMO 1.28 then crashes where a way through a junction has more lanes than the road before
    it, so those ways are left out. The same goes for a run that `has_lane_queues` by the user's choice.
    """
    classes = network.tables.lane_classes
    first = network.tables.lane_offsets[:-1]
    is_for_cars = classes & class_bit("passenger") != 0
    is_reserved = ~is_for_cars & (classes & ~_WITHOUT_A_QUEUE != 0)
    settings = {"mesosim": "true", "meso-junction-control": "true"}
    is_mixed = np.logical_or.reduceat(is_for_cars, first) & np.logical_or.reduceat(is_reserved, first)
    if has_lane_queues or is_mixed.any():
        settings |= {"meso-lane-queue": "true", "no-internal-links": "true"}
    return settings

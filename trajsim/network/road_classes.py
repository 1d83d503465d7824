"""The class of each road, from a service road up to a motorway."""

import numpy as np

from trajsim._support import Bools, Ints
from trajsim.network.roads import RoadNetwork

SERVICE, LOCAL, COLLECTOR, ARTERIAL, MAIN, RAMP, MOTORWAY = ROAD_CLASSES = range(7)
_BY_OSM_TYPE = {
    **dict.fromkeys(("service", "living_street", "track", "path", "pedestrian", "footway", "cycleway"), SERVICE),
    **dict.fromkeys(("residential", "unclassified"), LOCAL),
    **dict.fromkeys(("tertiary", "tertiary_link", "secondary_link"), COLLECTOR),
    **dict.fromkeys(("secondary", "primary_link", "trunk_link"), ARTERIAL),
    **dict.fromkeys(("primary", "trunk"), MAIN),
    "motorway_link": RAMP,
    "motorway": MOTORWAY,
}
_LOCAL_SPEED = 12.5  # m/s
_MOTORWAY_SPEED = 21.0


def road_classes(network: RoadNetwork) -> Ints:
    """Give each road of a `network` its class: by its OSM type, or else by its lanes, speed and priority."""
    tables = network.tables
    limit = np.maximum.reduceat(tables.lane_speed, tables.lane_offsets[:-1])
    is_more_than_local = (limit > _LOCAL_SPEED) | (tables.priority > np.median(tables.priority[network.allowed]))
    guessed = np.select(
        [(limit > _MOTORWAY_SPEED) & (network.lanes > 1), network.lanes > 2, network.lanes > 1, is_more_than_local],
        [MOTORWAY, MAIN, ARTERIAL, COLLECTOR],
        LOCAL,
    )
    names = [name.partition("|")[0].removeprefix("highway.") for name in tables.road_types]
    typed = np.array([_BY_OSM_TYPE.get(name, -1) for name in names])[tables.road_type]
    return np.where(typed >= 0, typed, guessed)


def has_way_back(network: RoadNetwork) -> Bools:
    """Tell for each road of a `network` whether an open road leads from its end straight back to its start."""
    tables = network.tables
    start, end = (each.astype(np.int64) for each in (tables.from_junction, tables.to_junction))
    junctions = len(tables.junction_xy)
    return np.isin(end * junctions + start, (start * junctions + end)[network.allowed])

"""How many vehicles an hour a road can carry, from its lanes, its speed and its signal. SUMO's cars are the measure."""

import io
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, scan_xml
from trajsim.network.roads import RoadNetwork

# These four are fitted to what SUMO lets through one lane, at limits from 2 to 14 m/s.
_HEADWAY_S = 1.5
_SLOWEST_DRIVER = 0.87  # of the limit; that driver sets the pace of a queue
_DAWDLING = 0.65  # m/s
SPACING_M = 7.5  # a car and its gap in a queue
_DISCHARGE_SPEED = 12.0  # m/s; a queue leaves a signal no faster
_FREEWAY_SPEED = 21.0  # m/s
_PRACTICAL = 0.63  # of the capacity; turning and crossing traffic, and lanes that fill unevenly, take the rest
_PRACTICAL_ON_FREEWAYS = 0.88
_PRACTICAL_AT_SIGNALS = 0.5  # above this, turning vehicles lock one another inside large junctions
_PRACTICAL_GIVING_WAY = 0.35
_GREEN_GIVING_WAY = 0.65  # what a lane makes of a green in which some of its vehicles wait for gaps
_USUAL_GREEN = 0.45  # at a signal whose plan the network lacks
CAR_UNITS = {"truck": 2.0, "trailer": 2.5, "bus": 2.0, "coach": 2.0, "motorcycle": 0.5, "moped": 0.5, "bicycle": 0.2}


class Capacity(NamedTuple):
    """Cars an hour on each road."""

    most: Floats  # beyond this a queue grows without end
    practical: Floats  # up to this, traffic flows
    green: Floats  # the share of the time in which the road may be left

    @classmethod
    def of(cls, network: RoadNetwork) -> "Capacity":
        """Work out the capacities of the lanes that are open to the class of a `network`."""
        tables = network.tables
        green = np.where(tables.ends_at_signal, _USUAL_GREEN, 1.0)
        for road, share in _green_shares(network).items() if tables.ends_at_signal.any() else ():
            green[road] = share
        speed = np.where(green < 1, np.minimum(network.speed, _DISCHARGE_SPEED), network.speed)
        most = (
            network.lanes.clip(1)
            * green
            * 3600
            / (_HEADWAY_S + SPACING_M / (_SLOWEST_DRIVER * speed - _DAWDLING).clip(0.2))
        )
        is_freeway = (green == 1) & (network.speed >= _FREEWAY_SPEED)
        highest = np.full(len(tables.junction_xy), np.iinfo(np.int32).min)
        np.maximum.at(highest, tables.to_junction[network.allowed], tables.priority[network.allowed])
        gives_way = (green == 1) & (tables.priority < highest[tables.to_junction])
        practical = np.select(
            [is_freeway, green < 1, gives_way],
            [_PRACTICAL_ON_FREEWAYS, _PRACTICAL_AT_SIGNALS, _PRACTICAL_GIVING_WAY],
            _PRACTICAL,
        )
        return cls(most, most * practical, green)


def _green_shares(network: RoadNetwork) -> dict[int, float]:
    """Give each road that ends at a signal the mean, over its lanes, of the share of the cycle that is green."""
    phases = defaultdict[str, list[tuple[float, str]]](list)
    links = defaultdict[tuple[str, str], list[tuple[str, int]]](list)  # by edge and lane
    signal = ""

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal signal
        if tag == "tlLogic":
            signal = attributes["id"]
            phases[signal] = []  # of several programs, SUMO runs the last
        elif tag == "phase":
            phases[signal].append((float(attributes["duration"]), attributes["state"]))
        elif tag == "connection" and "tl" in attributes and not attributes["from"].startswith(":"):
            links[attributes["from"], attributes["fromLane"]].append((attributes["tl"], int(attributes["linkIndex"])))

    scan_xml(io.BytesIO(network.compressed), "The network", element)
    of_lanes = defaultdict[int, list[float]](list)
    for (edge, lane), own in links.items():
        road = int(network.index_of([edge])[0])
        plan = phases[own[0][0]]
        if plan and f"{edge}_{lane}" in network.lane_ids(road):
            green_s = 0.0
            for seconds, state in plan:
                shown = {state[link] for _, link in own}
                green_s += seconds * (_GREEN_GIVING_WAY if shown & set("gos") else bool(shown & set("GO")))
            of_lanes[road].append(green_s / max(sum(seconds for seconds, _ in plan), 1))
    return {road: max(float(np.mean(shares)), 0.02) for road, shares in of_lanes.items()}

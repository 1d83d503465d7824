"""What each lane can carry and what it costs a lone car, from the queue model's own headways and signal plans."""

from typing import Any

import numpy as np

from trajsim._support import Floats
from trajsim.loading.queue_engine import manner_of
from trajsim.loading.queues.lanes import ALL_WAY_STOP, FREE, STOP, Layout
from trajsim.loading.queues.signals import Plans
from trajsim.loading.vehicle_kinds import Driving
from trajsim.network import RoadNetwork

_CAR = manner_of(Driving(), 1.0)
_SLOWEST_DRIVER = 0.87  # of the limit; that driver sets the pace of a queue
_FULL = 0.8  # of its capacity, a road carries without a lasting queue
CAR_UNITS = {"truck": 2.0, "trailer": 2.5, "bus": 2.0, "coach": 2.0, "motorcycle": 0.5, "moped": 0.5, "bicycle": 0.2}


def following_s(manner: Any, limit: Floats) -> Floats:
    """Give the headway of vehicles with a `manner`, as `manner_of` has it, in a queue that moves under some `limit`."""
    return np.asarray(
        manner["reaction_s"] + manner["room_m"] / (_SLOWEST_DRIVER * limit - manner["dawdling"]).clip(0.2)
    )


def stopping_s(manner: Any) -> Floats:
    """Give the headway of vehicles with a `manner` that each stop at a line."""
    return np.asarray(manner["reaction_s"] + np.sqrt(2 * manner["room_m"] / manner["accel"]) + manner["stop_s"])


def slowest_limits(network: RoadNetwork, flow: Floats) -> Floats:
    """Give the lowest speed limit under which each road of a `network` carries its hourly `flow`, or else its own."""
    spare_s = 3600 * _FULL * network.lanes / flow.clip(1e-9) - _CAR["reaction_s"]
    return np.asarray(np.minimum(_CAR["room_m"] / spare_s.clip(1e-9) / _SLOWEST_DRIVER, network.speed))


def capacity_of(network: RoadNetwork) -> Floats:
    """Give the cars an hour that each road of a `network` can carry when nothing crosses, on its class's lanes."""
    layout = Layout.of(network)
    lanes = len(network.tables.lane_speed)
    road = layout.lanes["road"][:lanes]
    of_lane = 3600 / following_s(_CAR, network.speed[road])
    links = layout.links[layout.links["lane"] < lanes]
    stopping = 3600 / stopping_s(_CAR)
    of_link = np.where(np.isin(links["rule"], (STOP, ALL_WAY_STOP)), stopping, of_lane[links["lane"]])
    best = np.zeros(lanes)
    np.maximum.at(best, links["lane"], layout.plans.greens(layout.signal_ids, links, 0.0).most * of_link)
    counts = network.is_open_lane | ~network.allowed[road]  # a closed road has the capacity of all its lanes
    return np.bincount(road, np.where(best > 0, best, of_lane) * counts).clip(1)


def lone_delay_s(layout: Layout, plans: Plans, time_s: float) -> Floats:
    """Give the mean seconds that a lone car loses at each link of a `layout`, by the `plans` at `time_s`."""
    links = layout.links
    _, green, red_wait_s = plans.greens(layout.signal_ids, links, time_s)
    speed = layout.lanes["speed"][links["lane"]]
    stop_s = speed / (2 * _CAR["decel"]) + speed / (2 * _CAR["accel"])
    is_stop = np.isin(links["rule"], (STOP, ALL_WAY_STOP))
    slows_to = np.minimum(links["speed"], np.where((links["rule"] == FREE) | (links["signal"] >= 0), speed, speed / 2))
    slowing_s = stop_s * (1 - slows_to / speed).clip(0) ** 2
    delay_s: Floats = red_wait_s + (1 - green) * stop_s + green * slowing_s
    return np.where(is_stop, stop_s + _CAR["stop_s"], delay_s).astype(float)

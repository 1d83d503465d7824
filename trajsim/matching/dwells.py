"""How likely a vehicle is to dwell for some time at some place, in each of the states that make it stand still.

Each likelihood is that of a dwell for each metre of road, and for each unit of the logarithm of its seconds.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats
from trajsim.matching.candidates import SECONDS_PER_NAT
from trajsim.matching.map_edge import OnTheMap
from trajsim.matching.waypoints import HALT
from trajsim.network import RoadNetwork


class Dwell(NamedTuple):
    """One cause of standing still."""

    chance: float  # that it makes a vehicle stand
    reach_m: float  # how far before its cause that is, on average
    median_s: float
    sharpness: float  # of its log-logistic durations; the larger, the rarer are long ones

    def lasting(self, seconds: Floats) -> Floats:
        """Give the density of the logarithm of some `seconds`."""
        odds = (seconds.clip(1) / self.median_s) ** self.sharpness
        return np.asarray(self.sharpness * odds / (1 + odds) ** 2)

    def at(self, before_m: Floats | float, seconds: Floats) -> Floats:
        """Give the likelihood of a dwell of some `seconds`, so many metres `before_m` its cause."""
        return np.asarray(self.chance / self.reach_m * np.exp(-before_m / self.reach_m) * self.lasting(seconds))


AT_A_SIGNAL = Dwell(0.4, 60, 40, 2.5)
AT_A_JUNCTION = Dwell(0.1, 20, 30, 2.2)  # its signal may be missing from the map
IN_A_QUEUE = Dwell(0.4, 45, 60, 1.8)  # its cause is the vehicle's wait before or after, in the same queue
MID_BLOCK = Dwell(1, 10_000, 25, 2.2)
PARKED = Dwell(1, 30_000, 240, 1.6)
_SLOW_TRAFFIC = 2.0  # time is lost without a standstill as often as with one
IN_THE_JUNCTION_M = 15.0  # a dwell so far past the end of a road may still be a wait for that junction


def waiting(to_signal_m: Floats, to_junction_m: Floats, seconds: Floats) -> Floats:
    """Give the likelihood of a wait in traffic of some `seconds`, `to_signal_m` and `to_junction_m` before those."""
    return AT_A_SIGNAL.at(to_signal_m, seconds) + AT_A_JUNCTION.at(to_junction_m, seconds) + MID_BLOCK.at(0, seconds)


def anywhere(length_m: Floats, waits: Floats, free_flow_s: Floats, seconds: Floats) -> Floats:
    """Give the likelihood of losing some `seconds` on a stretch of `length_m` and `free_flow_s`, with usual `waits`."""
    lasting = AT_A_JUNCTION.lasting(seconds / (1 + free_flow_s / AT_A_JUNCTION.median_s))
    return np.asarray((np.minimum(_SLOW_TRAFFIC * waits, 1) / length_m + 1 / MID_BLOCK.reach_m) * lasting)


def split_by_noise(noise_m: Floats, apart_m: Floats, seconds: Floats) -> Floats:
    """Give the likelihood that a receiver with `noise_m` shows `seconds` of one stop so far `apart_m` from the rest."""
    spread_m = 2 * noise_m
    return np.asarray(np.exp(-((apart_m / spread_m) ** 2) / 2) / spread_m * IN_A_QUEUE.lasting(seconds))


def add_dwell_costs(network: RoadNetwork, mapped: OnTheMap) -> None:
    """Let each state of a halt among the `mapped` waypoints on a `network` be standing or parked, and pay for that.

    So a vehicle that waits beside a junction is taken to be on its way into that, and not out of it.
    """
    points, states = mapped.points, mapped.states
    rows = np.flatnonzero(points.kind == HALT)
    road = states.road[rows]
    seconds = (points.leave_s - points.arrive_s)[rows, None]
    ahead_m = (1 - states.share[rows]) * network.shape_length_m[road]
    to_signal_m = np.where(network.tables.ends_at_signal[road], ahead_m, np.inf)
    cost = -SECONDS_PER_NAT * np.log(waiting(to_signal_m, ahead_m, seconds) + PARKED.at(0, seconds))
    states.cost[rows] += cost - np.where(np.arange(road.shape[1]) < states.size[rows, None], cost, np.inf).min(
        axis=1, keepdims=True
    )

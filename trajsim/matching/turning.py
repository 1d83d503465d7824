"""Where a track goes back the way that it came, so that its driver may have turned on the spot.

A network knows only the turns at its junctions. A driver also turns in a driveway, a yard or a terminal. The matcher
is offered that at each such waypoint, through a copy of it: one route may end at the waypoint, and the next begin at
the copy.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, norms
from trajsim.matching.map_edge import OnTheMap
from trajsim.matching.waypoints import HIDDEN_S, Waypoints
from trajsim.network.roads import U_TURN_PENALTY_S

_TURNS_BACK = np.cos(np.radians(135))
_TURNS_BACK_AT_REST = np.cos(np.radians(90))  # the next fix may already lie round a corner
_KEEPS_ON = np.cos(np.radians(100))
_GOES_BACK = np.cos(np.radians(100))
_SLACK_S = 4.0
_SHORTEST_ARM_M = 60.0  # noise goes to and fro by less


class Turns(NamedTuple):
    """Waypoints with a copy after each one at which the track turns back."""

    mapped: OnTheMap
    is_copy: Bools  # per point
    near_a_turn: Bools  # per point, whether the step from it is one of the two before or after a turn

    @classmethod
    def of(cls, mapped: OnTheMap) -> "Turns":
        """Find the turns among the `mapped` waypoints."""
        turns_back = _turns_back(mapped.points)
        rows = np.repeat(np.arange(len(turns_back)), 1 + turns_back)
        is_copy = np.diff(rows, prepend=-1) == 0
        doubled = mapped.take(rows)
        points = doubled.points
        points.first[is_copy] = points.last[is_copy]
        points.arrive_s[is_copy] = points.leave_s[is_copy]
        doubled.row[is_copy] = -1
        doubled.after_a_gap[is_copy] = False
        return cls(doubled, is_copy, np.convolve(np.append(0, is_copy), np.ones(5))[4:-1] > 0)

    @property
    def is_turn(self) -> Bools:
        """For each point, whether it has a copy or is one."""
        return np.asarray(self.is_copy | np.append(self.is_copy[1:], False))

    def costs(self, spare_s: Floats) -> Floats:
        """Give the cost in seconds of each turn on the spot, given each step's `spare_s` beyond its straight line.

        It is a little more than that of any legal way round that there was time for.
        """
        copy = np.flatnonzero(self.is_copy)
        time_s = np.maximum(spare_s[copy - 2], spare_s[copy])
        stands = self.mapped.points.stands[copy]  # it then stood for half of that time, on average
        return np.asarray(U_TURN_PENALTY_S + np.where(stands, np.maximum(time_s / 2, HIDDEN_S), time_s) + _SLACK_S)


def _turns_back(points: Waypoints) -> Bools:
    """For each waypoint, tell whether the track comes to it and leaves it along one line.

    A wild fix looks alike. So a moving vehicle must keep its direction for two steps on each side, and the outer two
    must lead against each other.
    """
    count = len(points.kind)
    steps = np.zeros((count + 3, 2))  # the step from point `i` is at `i + 2`
    steps[2 : count + 1] = np.diff(points.xy, axis=0) * ~points.begins[1:, None]
    length_m = norms(steps)
    cosine: Floats = np.vecdot(steps[:-1], steps[1:]) / (length_m[:-1] * length_m[1:]).clip(1)
    stands = points.stands
    turns_back: Bools = cosine[1:-1] < np.where(stands, _TURNS_BACK_AT_REST, _TURNS_BACK)
    at = np.flatnonzero(turns_back)
    for near, far, corner in ((at + 1, at, at), (at + 2, at + 3, at + 2)):
        keeps_on = (cosine[corner] > _KEEPS_ON) & (length_m[far] > 0)
        arm_m = norms(steps[near] + steps[far] * keeps_on[:, None])
        turns_back[at] &= (arm_m >= _SHORTEST_ARM_M) & (keeps_on | stands[at])
    goes_back = (steps[at] * steps[at + 3]).sum(axis=1) < _GOES_BACK * length_m[at] * length_m[at + 3]
    turns_back[at] &= goes_back | stands[at]
    return turns_back

"""The steps of matched routes, from each waypoint to the next, and which of them can't have been driven."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.matching.map_edge import OnTheMap
from trajsim.matching.viterbi import Matched
from trajsim.matching.waypoints import HIDDEN_S, Waypoints
from trajsim.network import RoadNetwork

_DETOUR = 1.5  # times the straight line; a corner of a grid is 1.41
_NOISE_M = 60.0
_SPEEDING = 1.5  # times the speed limit
_SLACK_S = 3.0
_PAST_SKIPPED = 1.3  # times the line through the fixes that a step skips


class Steps(NamedTuple):
    """Waypoints on their routes. Step `i` leads from point `i` to point `i + 1`."""

    points: Waypoints
    roads: Ints  # of all the routes, end to end
    place: Ints  # per point, into `roads`
    share: Floats  # per point, how far along its road it lies
    off_m: Floats  # per point, how far from its road it lies
    along_m: Floats  # per point, from the start of the first route
    along_s: Floats  # the same in free-flow time
    crosses: Bools  # per point, whether the track leaves the map after it, or has just come onto it
    driven: Bools  # per step, whether the route between its two points stands

    @property
    def route_m(self) -> Floats:
        """The length of each step along its route."""
        return np.diff(self.along_m)

    @property
    def free_flow_s(self) -> Floats:
        """The free-flow time of each step."""
        return np.diff(self.along_s)

    @property
    def is_cut(self) -> Bools:
        """For each step, whether the vehicle drove it by a way that the network lacks."""
        return ~self.driven & ~self.points.begins[1:]

    @property
    def detour_m(self) -> Floats:
        """By how much each step's route is longer than streets and noise explain."""
        return np.maximum(self.route_m - _DETOUR * self.points.step_m - _NOISE_M, 0)


def driven_steps(network: RoadNetwork, mapped: OnTheMap, matched: Matched) -> Steps:
    """Measure the steps of the `matched` routes through the `mapped` waypoints, and strike out the invented ones.

    Where the `network` lacks a road or a turn, the matcher finds a way round. Such a detour gives itself away: there
    was no time to drive it, or it misses the fixes that were taken on the way.
    """
    rows = np.flatnonzero(matched.place >= 0)
    points = mapped.points.take(rows)
    place = matched.place[rows]
    # Points stay strictly inside their road, so that no route runs into the next one.
    share = mapped.states.share[rows, matched.state[rows]].clip(0.001, 0.999)

    def along(per_road: Floats) -> Floats:
        passed = per_road[matched.roads].astype(float)
        return np.maximum.accumulate(np.cumsum(passed)[place] - (1 - share) * passed[place])

    joined = ~matched.starts[rows[1:]]
    steps = Steps(
        points,
        matched.roads,
        place,
        share,
        mapped.states.distance_m[rows, matched.state[rows]],
        along(network.shape_length_m),
        along(network.free_flow_s),
        mapped.crosses[rows],
        joined,
    )
    stands = points.stands
    is_too_fast = steps.free_flow_s > _SPEEDING * points.step_s + _SLACK_S + HIDDEN_S * (stands[:-1] | stands[1:])
    skips = (np.diff(rows) > 1) | mapped.after_a_gap[rows[1:]]
    misses_fixes = skips & (steps.route_m > _PAST_SKIPPED * np.diff(mapped.travelled_m[rows]) + _NOISE_M)
    return steps._replace(driven=joined & ~((steps.detour_m > 0) & (is_too_fast | misses_fixes)))

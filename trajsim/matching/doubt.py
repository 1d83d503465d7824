"""The metres of a shard's trips that their fixes do not bear out. A whole run is judged by their sum."""

from collections import Counter

import numpy as np

from trajsim._support import Floats, Ints, ranges
from trajsim.matching.pieces import Pieces
from trajsim.matching.steps import Steps
from trajsim.matching.taut_line import taut_line
from trajsim.matching.waypoints import Waypoints
from trajsim.network import RoadNetwork

LOST, BEYOND, ROUND, SPARSE = "lost", "beyond", "round", "sparse"
SPARSE_S = 200  # between two fixes; the route and the stops there are guesses
_LONGEST_GAP_S = 3600  # a longer one says nothing about how often a receiver reports
_CUT_CORNERS = 1.25  # a drive is longer than the taut line through its fixes, and so is its loss
_OVERSHOOT = 4.0  # metres beyond the fixes at a turn, for each second between them
_LONGEST_OVERSHOOT_M = 200.0
_OVERSHOOTS_AT_REST = 0.25  # a vehicle that stands at its turn has mostly gone no farther
_BLIND_S = 36.0  # denser fixes of a moving vehicle partly bear out a way round that there was time for
_BENDS_PER_M = 0.0003  # a longer step has more room for the bends of streets


def doubts(steps: Steps, pieces: Pieces) -> Counter[str]:
    """Give the metres that are in doubt along some `steps`, of which the `pieces` are trips, by their cause.

    No drive is shorter than the taut line through its fixes, so what the trips lack of that is lost. Where a track
    turns back, the fixes show neither how far the vehicle went, nor that it took the matcher's way round.
    """
    step_s = steps.points.step_s
    in_a_trip = np.zeros(len(step_s), np.bool_)
    in_a_trip[ranges(pieces.first, pieces.last - pieces.first)[0]] = True
    run = np.cumsum(steps.points.begins) - 1
    line_m, sharpness, at_rest, spur_m = taut_line(steps.points, run, steps.off_m)
    route_m = steps.route_m * in_a_trip
    turns = in_a_trip & (sharpness > 0)
    is_inside = (np.bincount(run, steps.crosses) == 0)[run[1:]]  # what the map's edge cuts short is no fault
    # On the way noise evens out, and at a turn the route may also stop short of the fix.
    short_m = pieces.sum_of_steps((line_m - route_m) * ~turns).clip(0).sum()
    short_m += np.maximum(line_m - route_m, spur_m)[turns].sum()
    lost_m = _CUT_CORNERS * (short_m + line_m[is_inside & ~in_a_trip].sum())
    speed = np.minimum(_OVERSHOOT, route_m / steps.free_flow_s.clip(0.01))  # a walker gets less far
    overshoot_m = (speed * step_s).clip(max=_LONGEST_OVERSHOOT_M) - (route_m - line_m).clip(0)
    beyond_m = (overshoot_m.clip(0) * np.where(at_rest, _OVERSHOOTS_AT_REST, 1))[turns].sum()
    blind = np.where(at_rest | (steps.free_flow_s > step_s), 1, np.minimum(step_s / _BLIND_S, 1))
    way_round_m = (route_m - line_m * (1 + _BENDS_PER_M * line_m)) * blind * sharpness
    round_m = np.maximum(steps.detour_m * in_a_trip, way_round_m).sum()
    return Counter({LOST: round(lost_m), BEYOND: round(beyond_m), ROUND: round(round_m)})


def true_and_outer_m(network: RoadNetwork, steps: Steps, pieces: Pieces) -> Floats:
    """Give the metres of the `pieces` from first fix to last, and those beyond the middles of their runs' end roads.

    No trip counts the latter, and that is no fault: traffic drives all of a long road by which it enters the map.
    """
    road_m = network.length_m[steps.roads].astype(float)
    own_m = road_m[steps.place]
    along_m = np.cumsum(road_m)[steps.place] - (1 - steps.share) * own_m
    first = pieces.first[steps.points.begins[pieces.first]]
    last = pieces.last[np.append(steps.points.begins[1:], True)[pieces.last]]
    outer_m = (0.5 - steps.share[first]).clip(0) @ own_m[first] + (steps.share[last] - 0.5).clip(0) @ own_m[last]
    return np.array([np.sum(along_m[pieces.last] - along_m[pieces.first]), outer_m])


def unseen(points: Waypoints, track: Ints) -> Counter[str]:
    """Give the metres of the long steps between `points` that follow another of their `track`. One alone is a gap."""
    is_long = (np.diff(track) == 0) & (points.step_s >= SPARSE_S) & (points.step_s <= _LONGEST_GAP_S)
    return Counter({SPARSE: round(points.step_m[1:][is_long[:-1] & is_long[1:]].sum())})

"""The metres of a shard's trips that their fixes do not bear out. A whole run is judged by their sum."""

from collections import Counter

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, ranges
from trajsim.matching.pieces import Pieces
from trajsim.matching.steps import Steps
from trajsim.matching.turning import TURNS_BACK
from trajsim.matching.waypoints import Waypoints
from trajsim.network import RoadNetwork

LOST, BEYOND, ROUND, SPARSE = "lost", "beyond", "round", "sparse"
SPARSE_S = 200  # between two fixes; the route and the stops there are guesses
_LONGEST_GAP_S = 3600  # a longer one says nothing about how often a receiver reports
_BY_NOISE = 12  # times its variance, which noise adds to the square of a step between waypoints
_OVERSHOOT = 1.5  # metres beyond the fixes at a turn on the move, for each second between them
_LONGEST_OVERSHOOT_M = 150.0
_BLIND_S = 24.0  # denser fixes partly bear out a way round that there was time for
_BENDS_PER_M = 0.0005  # a longer step has more room for the bends of streets


def doubts(steps: Steps, pieces: Pieces) -> Counter[str]:
    """Give the metres that are in doubt along some `steps`, of which the `pieces` are trips, by their cause.

    No route is shorter than the line through its fixes, so what a trip lacks of that is lost. Where a track turns back,
    the fixes show neither how far the vehicle went, nor that it took the matcher's way round.
    """
    points = steps.points
    in_a_trip = np.zeros(len(steps.driven), np.bool_)
    in_a_trip[ranges(pieces.first, pieces.last - pieces.first)[0]] = True
    run = np.cumsum(points.begins) - 1
    variance = (np.bincount(run, steps.off_m**2) / np.bincount(run).clip(1))[run[1:]]
    way = np.diff(points.xy, axis=0) * ~points.begins[1:, None]
    step_m = norms(way)
    beyond_noise_m = np.sqrt((step_m**2 - _BY_NOISE * variance).clip(0))
    # Fixes that keep beside their route look noisy. Yet noise does not go straight on for three steps.
    east_m, north_m, three_m = (np.convolve(np.append(0, each), np.ones(3))[2:-1] for each in (*way.T, step_m))
    line_m = np.maximum(beyond_noise_m, step_m * np.sqrt(east_m**2 + north_m**2) / three_m.clip(1))
    route_m = steps.route_m * in_a_trip
    is_inside = (np.bincount(run, steps.crosses) == 0)[run[1:]]  # what the map's edge cuts short is no fault
    lost_m = line_m[~in_a_trip & is_inside].sum() + pieces.sum_of_steps(line_m - route_m).clip(0).sum()
    at_a_turn, at_a_moving_turn = _beside_turns(points, way, np.flatnonzero(beyond_noise_m))
    beyond_m = (_OVERSHOOT * points.step_s[at_a_moving_turn]).clip(max=_LONGEST_OVERSHOOT_M).sum()
    blind = np.where(steps.free_flow_s > points.step_s, 1, np.minimum(points.step_s / _BLIND_S, 1))
    way_round_m = (route_m - step_m * (1 + _BENDS_PER_M * step_m)) * blind * at_a_turn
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


def _beside_turns(points: Waypoints, way: Floats, moves: Ints) -> tuple[Bools, Bools]:
    """Tell which steps between `points` lead to or from a turning back, and which to or from one made on the move.

    Each step leads along its `way`, and only those among `moves` count.
    """
    way = way.take(moves, axis=0)
    goes_back = np.vecdot(way[:-1], way[1:]) < TURNS_BACK * norms(way[:-1]) * norms(way[1:])
    goes_back &= np.diff(np.cumsum(points.begins)[moves]) == 0
    pairs = np.column_stack([moves[:-1], moves[1:]])[goes_back]
    at_a_turn, at_a_moving_turn = np.zeros((2, len(points.step_s)), np.bool_)
    at_a_turn[pairs] = True
    at_a_moving_turn[pairs[~points.stands[pairs[:, 0] + 1]]] = True
    return at_a_turn, at_a_moving_turn

"""Tell stops from waits in traffic, and take parked time out of driving time.

Idle time is what a waypoint's standstill and the steps beside it took beyond the track's usual pace. A long idle time
is a stop wherever it is. A short one is a stop if the route turns back there, since nobody goes out of their way to
wait at a light. Each track is judged by its own fixes alone.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.matching.options import STOP_S
from trajsim.matching.steps import Steps
from trajsim.matching.waypoints import HALT, STAYPOINT
from trajsim.network import RoadNetwork
from trajsim.routing import CustomisedHierarchy, least_costs

_SHORT_STOP_S = 40.0
_UNSEEN_STOP_S = 60.0  # where no fix shows a standstill, slow traffic explains more
_USUAL_PACE = 1.5  # times the free-flow time, for a track that shows none of its own
_PACE_PRIOR_S = 20.0
_PACE_ROUNDS = 5
_NEAR_M = 500.0  # along the route, before and after a halt
_OUT_OF_THE_WAY = 1.5  # times the straight line
_NOISE_M = 30.0
_DETOUR = 1.3  # times the least cost
_DETOUR_S = 20.0
_TOUR_STOPS = 2  # a track with so many short stops, and with this share of stops among its halts, is a tour
_TOUR_SHARE = 0.15
_SIGNAL_S = 160.0
_JUNCTION_S = 130.0
_BEFORE_JUNCTION_M = 25.0
_BEFORE_SIGNAL_M = 60.0
_AFTER_JUNCTION_M = 10.0


class Timing(NamedTuple):
    """Where the vehicle stopped, and how long it drove."""

    is_stop: Bools  # per point
    wait_s: Floats  # per point, the time that it stood in traffic
    drive_s: Floats  # per step


def find_stops(network: RoadNetwork, cch: CustomisedHierarchy, steps: Steps, track: Ints, stop_s: float) -> Timing:
    """Find the stops along some matched routes, given each point's `track` and a `cch` for the fastest paths.

    An idle time of `stop_s` is a stop wherever it is. If that is above the default, no shorter one is.
    """
    points = steps.points
    stands = points.stands
    usual_s = _pace(steps, track, stop_s)[track[1:]] * steps.free_flow_s
    slack_s = np.where(steps.driven, np.maximum(points.step_s - usual_s, 0), 0)
    # A step's slack belongs to the standstill beside it, or else to the point that it leaves.
    to_next = np.where(stands[1:], np.where(stands[:-1], 0.5, 1.0), 0.0)
    standing_s = points.leave_s - points.arrive_s
    idle_s = standing_s + np.append((1 - to_next) * slack_s, 0) + np.append(0, to_next * slack_s)

    is_inner = np.append(False, steps.driven) & np.append(steps.driven, False)
    is_idle = idle_s >= np.where(stands, _SHORT_STOP_S, _UNSEEN_STOP_S)
    is_stop = (points.kind == STAYPOINT) | (idle_s >= stop_s)
    if stop_s <= STOP_S:
        is_stop |= is_idle & stands & ~is_inner  # standing before a trip sets off, or after it has arrived
        is_stop |= stands & steps.at_a_turn
        doubtful = np.flatnonzero(is_idle & is_inner & ~is_stop)
        is_stop[doubtful] = _turns_back(cch, steps, doubtful, np.flatnonzero(is_idle | is_stop | ~is_inner))
        halts = doubtful[points.kind[doubtful] == HALT]
        stops, all_halts = (np.bincount(track[halts], weights)[track[halts]] for weights in (is_stop[halts], None))
        is_tour = (stops >= _TOUR_STOPS) & (stops >= _TOUR_SHARE * all_halts)
        is_stop[halts] |= is_tour & (idle_s[halts] > _longest_wait_s(network, steps, halts))
    parked_s = slack_s * ((1 - to_next) * is_stop[:-1] + to_next * is_stop[1:])
    return Timing(is_stop, np.where(is_stop, 0, standing_s), np.where(steps.driven, points.step_s - parked_s, 0))


def _pace(steps: Steps, track: Ints, stop_s: float) -> Floats:
    """For each track, give its time while moving over the free-flow time.

    A vehicle arrives at a standstill at some moment between two fixes, so it drives for half of that step on average.
    """
    points = steps.points
    stands = points.stands
    moving_share = 1 - stands[:-1] / 2 - stands[1:] / 2
    counted = steps.driven & (points.step_s < stop_s)
    tracks = track.max(initial=0) + 1

    def per_track(seconds: Floats) -> Floats:
        return np.bincount(track[1:], counted * seconds, tracks).astype(float)

    moving_s = per_track(moving_share * points.step_s) + _USUAL_PACE * _PACE_PRIOR_S
    longest_s = np.where(moving_share < 1, points.step_s, np.inf)  # whatever the pace, such a step takes no longer
    pace = np.ones(tracks)
    for _ in range(_PACE_ROUNDS):
        pace *= moving_s / (
            per_track(np.minimum(pace[track[1:]] * steps.free_flow_s, longest_s)) + pace * _PACE_PRIOR_S
        )
    return pace


def _turns_back(cch: CustomisedHierarchy, steps: Steps, asked: Ints, marks: Ints) -> Bools:
    """Tell whether the route goes out of its way to pass each of the points `asked`.

    It is judged twice: close around the point, and between its neighbours among `marks`, which include the asked.
    """
    xy = steps.points.xy
    along_m = steps.along_m
    at = np.searchsorted(marks, asked)
    previous = marks[at - 1]
    following = marks[at + 1]
    near_before = np.searchsorted(along_m, along_m[asked] - _NEAR_M, side="right") - 1
    near_after = np.searchsorted(along_m, along_m[asked] + _NEAR_M)
    point = np.tile(asked, 2)
    before = np.concatenate([np.maximum(previous, near_before), previous])
    after = np.concatenate([np.minimum(following, near_after), following])
    through_m = norms(xy[point] - xy[before]) + norms(xy[after] - xy[point])
    turns_back = through_m > _OUT_OF_THE_WAY * norms(xy[after] - xy[before]) + _NOISE_M
    # The streets themselves may lead back, as round a bay. Only a dearer way than the fastest is a detour.
    rows = np.flatnonzero(turns_back)
    start, middle, end = (steps.roads[steps.place[each[rows]]] for each in (before, point, after))
    through_s = least_costs(cch, start, middle) + least_costs(cch, middle, end)
    turns_back[rows] = through_s > _DETOUR * least_costs(cch, start, end) + _DETOUR_S
    return np.asarray(turns_back.reshape(2, -1).any(axis=0))


def _longest_wait_s(network: RoadNetwork, steps: Steps, asked: Ints) -> Floats:
    """Give how long traffic may have to wait at each of the points `asked`. A signal may be unmapped."""
    road = steps.roads[steps.place[asked]]
    passed_m = steps.share[asked] * network.shape_length_m[road]
    has_signal = network.tables.ends_at_signal[road]
    is_before = network.shape_length_m[road] - passed_m < np.where(has_signal, _BEFORE_SIGNAL_M, _BEFORE_JUNCTION_M)
    return np.where(is_before | (passed_m < _AFTER_JUNCTION_M), np.where(has_signal, _SIGNAL_S, _JUNCTION_S), 0.0)

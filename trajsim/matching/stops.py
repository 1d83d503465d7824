"""Decide at each standstill whether the vehicle stood in traffic or parked, and take parked time out of driving time.

Idle time is what a waypoint's standstill and the steps beside it took beyond the track's usual pace. Its likelihood in
each state depends on where it is, and on whether the route goes out of its way to pass there, as nobody does to wait at
a light. How often a vehicle parks and how often it waits are learned with the states, from its own track alone.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.matching import dwells
from trajsim.matching.options import STOP_S
from trajsim.matching.steps import Steps
from trajsim.matching.waypoints import STAYPOINT
from trajsim.network import RoadNetwork
from trajsim.routing import CustomisedHierarchy, least_costs

_LEAST_IDLE_S = 20.0
_ROUNDS = 12
_PRIOR_STOPS, _PRIOR_WAITS = 0.15, 3.0  # a track's own rates are weighed against the usual ones as if by so many
_OUT_OF_ITS_WAY = (0.5, 0.015)  # the chance of that at a stop, and at a wait
_USUAL_PACE = 1.5  # times the free-flow time, for a track that shows none of its own
_PACE_PRIOR_S = 20.0
_OUT_OF_THE_WAY = 1.5  # times the straight line
_NOISE_M = 30.0
_DETOUR = 1.3  # times the least cost
_DETOUR_S = 20.0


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
    # A standstill that lasts for `stop_s` and is no staypoint has crept on, so it may be a queue's.
    is_stop = (points.kind == STAYPOINT) | (idle_s - standing_s * (stop_s <= STOP_S) >= stop_s)
    if stop_s <= STOP_S:
        is_idle = idle_s >= min(_LEAST_IDLE_S, stop_s)
        # Traffic holds up no trip before it sets off or after it has arrived.
        is_stop |= stands & ~is_inner & (idle_s >= 2 * _LEAST_IDLE_S)
        asked = np.flatnonzero(is_idle & is_inner & ~is_stop)
        turns_back = _turns_back(cch, steps, asked, np.flatnonzero(is_idle | is_stop | ~is_inner))
        is_stop[asked] = _chance_parked(network, steps, track, asked, idle_s[asked], turns_back, stop_s) > 0.5
    parked_s = slack_s * ((1 - to_next) * is_stop[:-1] + to_next * is_stop[1:])
    return Timing(is_stop, np.where(is_stop, 0, standing_s), np.where(steps.driven, points.step_s - parked_s, 0))


def _chance_parked(
    network: RoadNetwork, steps: Steps, track: Ints, asked: Ints, idle_s: Floats, turns_back: Bools, stop_s: float
) -> Floats:
    """Give the chance that the vehicle parked at each of the points `asked`, by expectation-maximisation.

    Args:
        network: The roads.
        steps: The routes.
        track: That of each point.
        asked: The points, in order.
        idle_s: The idle time of each.
        turns_back: Whether the route goes out of its way to pass each.
        stop_s: Only a queue makes a vehicle wait for so long.

    Returns:
        The chances.
    """
    if not len(asked):
        return np.empty(0)
    ends_m = np.cumsum(network.shape_length_m[steps.roads], dtype=float)
    has_signal = network.tables.ends_at_signal[steps.roads]
    along_m = steps.along_m[asked]
    owner = track[asked]
    route = np.cumsum(np.append(True, ~steps.driven))
    last_place = np.maximum.reduceat(steps.place, np.flatnonzero(np.diff(route, prepend=0)))[route[asked] - 1]

    def distance_m(places: Ints) -> Floats:
        """From each asked point to the end of the next road of its route that is at one of these `places`."""
        place = np.append(places, len(ends_m))[np.searchsorted(ends_m[places], along_m - dwells.IN_THE_JUNCTION_M)]
        return np.where(place <= last_place, (ends_m.take(place, mode="clip") - along_m).clip(0), np.inf)

    def of_each_track(per_step: Floats) -> Floats:
        return np.bincount(track[1:], steps.driven * per_step, track.max() + 1).astype(float)[owner]

    def seen(chance: Floats) -> Floats:
        return np.bincount(owner, chance).astype(float)[owner]

    waits = np.where(has_signal, dwells.AT_A_SIGNAL.chance, dwells.AT_A_JUNCTION.chance)
    on_step = np.diff(np.cumsum(waits)[steps.place])
    usual_waits = of_each_track(on_step)
    usual_stops = of_each_track(steps.route_m) / dwells.PARKED.reach_m
    alone = dwells.waiting(distance_m(np.flatnonzero(has_signal)), distance_m(np.arange(len(ends_m))), idle_s)
    # Where no fix shows a standstill, it lay anywhere on the step, and may be the sum of several waits.
    along_it = dwells.anywhere(steps.route_m[asked] + _NOISE_M, on_step[asked], steps.free_flow_s[asked], idle_s)
    alone = np.where(steps.points.stands[asked], alone, along_it) * (idle_s < stop_s)
    to_next_m = np.where(np.diff(route[asked], append=-1) == 0, np.diff(along_m, append=0), np.inf)
    apart_m = np.stack([to_next_m, np.roll(to_next_m, 1)])  # from the dwell after it, and from the one before
    in_one_queue = dwells.IN_A_QUEUE.at(apart_m, idle_s)
    noise_m = np.sqrt(np.bincount(track, steps.off_m**2) / np.bincount(track).clip(1))[owner]
    in_one_stop = dwells.split_by_noise(noise_m.clip(1), apart_m, idle_s)
    if_parked, if_waiting = (np.where(turns_back, each, 1 - each) for each in _OUT_OF_ITS_WAY)
    usually_parked = dwells.PARKED.at(0, idle_s)
    chance = np.full(len(asked), 0.5)
    parks = waits = np.ones(len(asked))  # how much more often than usual
    for _ in range(_ROUNDS):
        beside = np.stack([np.roll(chance, -1), np.roll(chance, 1)])
        parked = if_parked * (parks * usually_parked + (in_one_stop * beside).sum(axis=0))
        standing = if_waiting * (waits * alone + (in_one_queue * (1 - beside)).sum(axis=0))
        chance = parked / (parked + standing)
        # A dwell is no evidence for its own track's rates.
        parks = (_PRIOR_STOPS + seen(chance) - chance) / (_PRIOR_STOPS + usual_stops)
        waits = (_PRIOR_WAITS + seen(1 - chance) - (1 - chance)) / (_PRIOR_WAITS + usual_waits)
    return chance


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
    longest_s = np.where(moving_share < 1, points.step_s, np.inf)  # such a step takes no longer, even at free flow
    return moving_s / (per_track(np.minimum(steps.free_flow_s, longest_s)) + _PACE_PRIOR_S)


def _turns_back(cch: CustomisedHierarchy, steps: Steps, asked: Ints, marks: Ints) -> Bools:
    """Tell whether the route goes out of its way to pass each of the points `asked`.

    Each is judged between its neighbours among `marks`, which include the asked.
    """
    xy = steps.points.xy
    at = np.searchsorted(marks, asked)
    before = marks[at - 1]
    after = marks[at + 1]
    through_m = norms(xy[asked] - xy[before]) + norms(xy[after] - xy[asked])
    turns_back: Bools = through_m > _OUT_OF_THE_WAY * norms(xy[after] - xy[before]) + _NOISE_M
    # The streets themselves may lead back, as round a bay. Only a dearer way than the fastest is a detour.
    rows = np.flatnonzero(turns_back)
    start, middle, end = (steps.roads[steps.place[each[rows]]] for each in (before, asked, after))
    through_s = least_costs(cch, start, middle) + least_costs(cch, middle, end)
    turns_back[rows] = through_s > _DETOUR * least_costs(cch, start, end) + _DETOUR_S
    return turns_back

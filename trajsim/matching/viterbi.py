"""The hidden Markov model of map matching, with every cost in seconds.

A state is a place on a road near a fix. It costs more the farther it is from the fix, and moving between
states costs the driving time plus turn penalties. One search prices the moves from all of a fix's states to all
of the next one's: through hub labels, or through the whole contraction hierarchy where the fixes are far apart.
The pass runs from the last fix to the first, so that the route can then be read off forwards by following the
cost to go.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, as_int64, inline_kernel
from trajsim.matching.candidates import MOST, Candidates
from trajsim.matching.cutting import apart
from trajsim.network import RoadNetwork
from trajsim.routing import (
    CustomisedHierarchy,
    Hubs,
    Marks,
    Search,
    add_destination,
    best_step,
    best_step_nearby,
    climb,
    cost_nearby,
    fastest_path_cch,
    forget,
    mark,
    unmark,
)

_SQUARE_M_PER_S = 50.0  # 10 m from the fix costs 2 s, and 40 m costs 32 s
_OUTLIER_S = 90.0  # the price of passing a fix by
_LOOK_AHEAD = 2  # fixes; so no two in a row can be passed by
_SPEEDING = 1.6  # a move may need this many times the time that passed, plus the slack
_SLACK_S = 75.0
_REACH_S = 240.0  # of the hub labels
_ROUNDING_S = 1.0  # more than float32 loses in any move
_MARGIN_S = 60.0  # a state that is this much worse than its fix's best may be priced too high
_FIRST_LOOK_S = 30.0
_FIRST_LOOK_SPEED = 10.0  # a guess at a move's cost, from its straight line in m/s


class Roads(NamedTuple):
    cch: CustomisedHierarchy
    hubs: Hubs
    free_flow_s: Floats
    length_m: Floats

    @classmethod
    def of(cls, network: RoadNetwork) -> "Roads":
        cch = fastest_path_cch(network)
        return cls(cch, Hubs.of(cch, _REACH_S), network.free_flow_s, network.length_m)


class Lattice(NamedTuple):
    """The fixes to match. A route ends at each fix with `ends` set; the backward pass sets more of them."""

    time_s: Floats
    xy: Floats
    ends: Bools
    states: Candidates
    value: Floats  # per state, the least cost from it to the end of its route


class Searches(NamedTuple):
    """One thread's working memory."""

    near: Marks
    far: Search


class Matched(NamedTuple):
    """Routes end to end, and where on them the fixes lie."""

    roads: Ints
    place: Ints  # per fix, its position in `roads`; -1 if it was passed by
    state: Ints  # per fix
    starts: Bools  # per fix, whether a route starts there


def best_routes(roads: Roads, time_s: Floats, xy: Floats, ends: Bools, states: Candidates) -> Matched:
    """The likeliest routes through fixes that all have a state. A route ends at least wherever `ends` is set."""
    fixes = len(ends)
    searches = Searches(Marks.on(roads.hubs, _LOOK_AHEAD * MOST), Search.on(roads.cch))
    lattice = Lattice(time_s, xy, ends, states, np.empty(states.road.shape))
    _weigh_states(roads, searches, lattice)
    room = 16 * fixes
    while room <= max(1 << 28, 16 * fixes):
        place, state = np.full((2, fixes), -1)
        matched = Matched(np.empty(room, np.int32), place, state, np.zeros(fixes, np.bool_))
        if (used := _read_routes(roads, searches, lattice, matched)) >= 0:
            return matched._replace(roads=matched.roads[:used])
        room *= 4
    raise TrajsimError("The matched routes do not end; check the network for roads with absurd speeds.")


@inline_kernel
def _weigh_states(roads: Roads, searches: Searches, lattice: Lattice) -> None:
    """Fill in every state's value. Where two fixes in a row lead nowhere, a route ends at the later one."""
    states = lattice.states
    value = lattice.value
    fix = len(lattice.ends) - 1
    lost = 0
    while fix >= 0:
        lost += 1
        if lattice.ends[fix]:
            value[fix] = 0
        else:
            _price_moves(roads, searches, lattice, fix)
        for state in range(states.size[fix]):
            lost *= value[fix, state] == np.inf
            value[fix, state] += _misfit(states, fix, state)
        if lost == _LOOK_AHEAD or (lost and (fix == 0 or lattice.ends[fix - 1])):
            fix += lost - 1
            lattice.ends[fix] = True
            lost = 0
        else:
            fix -= 1


@inline_kernel
def _misfit(states: Candidates, fix: int, state: int) -> float:
    return float(states.distance_m[fix, state] ** 2 / _SQUARE_M_PER_S)


@inline_kernel
def _price_moves(roads: Roads, searches: Searches, lattice: Lattice, fix: int) -> None:
    """Write each state's least cost onward as its value. The search widens until it is sure of the best ones."""
    states = lattice.states
    floor = _floor(roads, lattice, fix)
    plausible = _plausible(lattice, fix)
    limit = min(_REACH_S, _MARGIN_S + _FIRST_LOOK_S + apart(lattice.xy, fix, fix + 1) / _FIRST_LOOK_SPEED)
    while True:
        best = np.inf
        _aim_ahead(roads, searches, lattice, fix, floor, limit)
        for state in range(states.size[fix]):
            onward = _onward(roads, searches, lattice, fix, state, floor, limit)
            lattice.value[fix, state] = onward if onward <= plausible else np.inf
            best = min(best, onward - _rest_of_road(roads, states, fix, state) + _misfit(states, fix, state))
        wanted = min(best + _MARGIN_S, plausible) - floor
        if wanted <= limit or limit > _REACH_S:
            return
        limit = wanted if limit == _REACH_S else min(wanted, _REACH_S)


@inline_kernel
def _last_ahead(lattice: Lattice, fix: int) -> int:
    """The farthest fix that a move from `fix` may lead to."""
    last = fix + 1
    while last < fix + _LOOK_AHEAD and not lattice.ends[last]:
        last += 1
    return last


@inline_kernel
def _rest_of_road(roads: Roads, states: Candidates, fix: int, state: int) -> float:
    return float((1 - states.share[fix, state]) * roads.free_flow_s[states.road[fix, state]])


@inline_kernel
def _toll(roads: Roads, lattice: Lattice, fix: int, later: int, state: int) -> float:
    """The value of a later state, as of the end of its road, which is where the hierarchy measures to."""
    passed_by = _OUTLIER_S * (later - fix - 1)
    return float(lattice.value[later, state] + passed_by - _rest_of_road(roads, lattice.states, later, state))


@inline_kernel
def _floor(roads: Roads, lattice: Lattice, fix: int) -> float:
    """The least toll of the states that may follow `fix`. Searches measure from it."""
    floor = np.inf
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        for state in range(lattice.states.size[later]):
            floor = min(floor, _toll(roads, lattice, fix, later, state))
    return floor


@inline_kernel
def _plausible(lattice: Lattice, fix: int) -> float:
    """The highest cost onward from `fix` that the time until the next fixes allows."""
    plausible = -np.inf
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        best_there = np.inf
        for state in range(lattice.states.size[later]):
            best_there = min(best_there, lattice.value[later, state])
        if best_there < np.inf:
            allowed = _SPEEDING * (lattice.time_s[later] - lattice.time_s[fix]) + _SLACK_S
            plausible = max(plausible, best_there + _OUTLIER_S * (later - fix - 1) + allowed)
    return plausible


@inline_kernel
def _aim_ahead(roads: Roads, searches: Searches, lattice: Lattice, fix: int, floor: float, limit: float) -> None:
    """Aim the search at the states that may follow `fix`. It need find only costs up to `limit` above `floor`."""
    unmark(searches.near)
    forget(searches.far)
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        for state in range(lattice.states.size[later]):
            road = as_int64(lattice.states.road[later, state])
            toll = _toll(roads, lattice, fix, later, state)
            if toll < np.inf and limit > _REACH_S:
                add_destination(roads.cch, searches.far, road, toll - floor)
            elif toll < np.inf:
                mark(roads.cch, roads.hubs, searches.near, road, toll - floor, limit)
    climb(roads.cch, searches.far)


@inline_kernel
def _best_step(roads: Roads, searches: Searches, road: int, limit: float, left: float) -> tuple[float, int]:
    """A step by the search that `limit` chose, with at most `left` to go."""
    if limit > _REACH_S:
        return best_step(roads.cch, searches.far, road)
    return best_step_nearby(roads.cch, roads.hubs, searches.near, road, left)


@inline_kernel
def _staying(roads: Roads, lattice: Lattice, fix: int, state: int) -> tuple[float, int, int]:
    """The least cost onward from a state if it stays on its road, and the next fix and state; or infinity, -1, -1."""
    states = lattice.states
    road = lattice.states.road[fix, state]
    share = lattice.states.share[fix, state]
    staying = np.inf
    to_fix = -1
    to_state = -1
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        for other in range(states.size[later]):
            if states.road[later, other] == road:
                ahead = states.share[later, other] - share
                # A step back along the road is the receiver's noise, and is priced as such.
                backward = (min(ahead, 0.0) * roads.length_m[road]) ** 2 / (2 * _SQUARE_M_PER_S)
                cost = lattice.value[later, other] + abs(ahead) * roads.free_flow_s[road] + backward
                cost += _OUTLIER_S * (later - fix - 1)
                if cost < staying:
                    staying = cost
                    to_fix = later
                    to_state = other
    return staying, to_fix, to_state


@inline_kernel
def _onward(
    roads: Roads, searches: Searches, lattice: Lattice, fix: int, state: int, floor: float, limit: float
) -> float:
    """The least cost onward from a state, whether it stays on its road or leaves it."""
    road = as_int64(lattice.states.road[fix, state])
    staying = _staying(roads, lattice, fix, state)[0]
    if staying == np.inf and limit <= _REACH_S:  # the road is no destination, so its own cost to go involves a step
        leaving = cost_nearby(roads.cch, roads.hubs, searches.near, road, limit)
    else:
        leaving = _best_step(roads, searches, road, limit, limit)[0]
    return min(staying, floor + leaving + _rest_of_road(roads, lattice.states, fix, state))


@inline_kernel
def _read_routes(roads: Roads, searches: Searches, lattice: Lattice, matched: Matched) -> int:
    """Follow the values forwards. Gives how much of `matched.roads` is used, or -1 if it is too small."""
    states = lattice.states
    used = 0
    fix = as_int64(0)
    while fix < len(lattice.ends):
        state = as_int64(0)
        for other in range(states.size[fix]):
            if lattice.value[fix, other] < lattice.value[fix, state]:
                state = other
        if used == len(matched.roads):
            return -1
        matched.roads[used] = states.road[fix, state]
        matched.starts[fix] = True
        used += 1
        while True:
            matched.place[fix] = used - 1
            matched.state[fix] = state
            if lattice.ends[fix]:
                break
            floor = _floor(roads, lattice, fix)
            road = as_int64(matched.roads[used - 1])
            known = lattice.value[fix, state] - _misfit(states, fix, state) - _rest_of_road(roads, states, fix, state)
            limit = known - floor + _ROUNDING_S
            _aim_ahead(roads, searches, lattice, fix, floor, limit)
            staying, to_fix, to_state = _staying(roads, lattice, fix, state)
            onward, after = _best_step(roads, searches, road, limit, limit)
            if staying > floor + onward + _rest_of_road(roads, states, fix, state):
                to_fix = -1
            while to_fix < 0:
                if used == len(matched.roads):
                    return -1
                road = matched.roads[used] = after
                used += 1
                onward, after = _best_step(roads, searches, road, limit, onward + _ROUNDING_S)
                to_fix, to_state = _arrival(roads, lattice, fix, road, floor + onward)
            fix = to_fix
            state = to_state
        fix += 1
    return used


@inline_kernel
def _arrival(roads: Roads, lattice: Lattice, fix: int, road: int, onward: float) -> tuple[int, int]:
    """The later state on `road` at which stopping costs less than driving on, or -1, -1."""
    to_fix = -1
    to_state = -1
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        for state in range(lattice.states.size[later]):
            if lattice.states.road[later, state] == road:
                toll = _toll(roads, lattice, fix, later, state)
                if toll < onward:
                    onward = toll
                    to_fix = later
                    to_state = state
    return to_fix, to_state

"""The hidden Markov model of map matching, with every cost in seconds.

A state is a place on a road near a fix. It costs more the farther it is from the fix, and moving between
states costs the driving time plus turn penalties. One sweep of the contraction hierarchy prices the moves
from all of a fix's states to all of the next one's. The pass runs from the last fix to the first, so that
the route can then be read off forwards by following the cost to go.
"""

from typing import NamedTuple

import numpy as np

from trajsim.arrays import Bools, Floats, Ints
from trajsim.compiled import hot, wide
from trajsim.network.hierarchy import Priced
from trajsim.network.routing import Search, add_destination, best_step, climb, forget
from trajsim.traces.candidates import Candidates

_SQUARE_M_PER_S = 50.0  # 10 m from the fix costs 2 s, and 40 m costs 32 s
_OUTLIER_S = 90.0  # the price of passing a fix by
_LOOK_AHEAD = 2  # fixes; so no two in a row can be passed by
_SPEEDING = 1.6  # a move may need this many times the time that passed, plus the slack
_SLACK_S = 75.0


class Roads(NamedTuple):
    priced: Priced
    free_flow_s: Floats
    length_m: Floats


class Lattice(NamedTuple):
    """The fixes to match. A route ends at each fix with `ends` set; the backward pass sets more of them."""

    time_s: Floats
    ends: Bools
    states: Candidates
    value: Floats  # per state, the least cost from it to the end of its route


class Matched(NamedTuple):
    """Routes end to end, and where on them the fixes lie."""

    roads: Ints
    place: Ints  # per fix, its position in `roads`; -1 if it was passed by
    state: Ints  # per fix
    starts: Bools  # per fix, whether a route starts there


@hot
def weigh_states(roads: Roads, search: Search, lattice: Lattice) -> None:
    """Fill in every state's value. Where two fixes in a row lead nowhere, a route ends at the later one."""
    states, value = lattice.states, lattice.value
    fix, lost = len(lattice.ends) - 1, 0
    while fix >= 0:
        lost += 1
        floor = 0.0 if lattice.ends[fix] else _aim_ahead(roads, search, lattice, fix)
        for state in range(states.size[fix]):
            onward = 0.0 if lattice.ends[fix] else _best_move(roads, search, lattice, fix, state, floor)[0]
            value[fix, state] = onward + states.distance_m[fix, state] ** 2 / _SQUARE_M_PER_S
            if onward < np.inf:
                lost = 0
        if lost == _LOOK_AHEAD or (lost and (fix == 0 or lattice.ends[fix - 1])):
            fix += lost - 1
            lattice.ends[fix], lost = True, 0
        else:
            fix -= 1


@hot
def _last_ahead(lattice: Lattice, fix: int) -> int:
    """The farthest fix that a move from `fix` may lead to."""
    last = fix + 1
    while last < fix + _LOOK_AHEAD and not lattice.ends[last]:
        last += 1
    return last


@hot
def _toll(roads: Roads, lattice: Lattice, fix: int, later: int, state: int) -> float:
    """The value of a later state, as of the end of its road, which is where the hierarchy measures to."""
    road, share = lattice.states.road[later, state], lattice.states.share[later, state]
    toll = lattice.value[later, state] + _OUTLIER_S * (later - fix - 1) - (1 - share) * roads.free_flow_s[road]
    return toll  # type: ignore[no-any-return]


@hot
def _aim_ahead(roads: Roads, search: Search, lattice: Lattice, fix: int) -> float:
    """Aim the search at the states that may follow `fix`; its costs are relative to the floor given back."""
    floor, last = np.inf, _last_ahead(lattice, fix)
    for later in range(fix + 1, last + 1):
        for state in range(lattice.states.size[later]):
            floor = min(floor, _toll(roads, lattice, fix, later, state))
    forget(search)
    for later in range(fix + 1, last + 1):
        for state in range(lattice.states.size[later]):
            toll = _toll(roads, lattice, fix, later, state)
            if toll < np.inf:
                add_destination(roads.priced, search, wide(lattice.states.road[later, state]), toll - floor)
    climb(roads.priced, search)
    return floor


@hot
def _best_move(
    roads: Roads, search: Search, lattice: Lattice, fix: int, state: int, floor: float
) -> tuple[float, int, int]:
    """The least cost onward from a state; and the next fix and state if it stays on its road, or -1, -1."""
    states, road, share = lattice.states, lattice.states.road[fix, state], lattice.states.share[fix, state]
    least = floor + best_step(roads.priced, search, wide(road))[0] + (1 - share) * roads.free_flow_s[road]
    to_fix, to_state, plausible = -1, -1, -np.inf
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        passed_by, best_there = _OUTLIER_S * (later - fix - 1), np.inf
        for other in range(states.size[later]):
            best_there = min(best_there, lattice.value[later, other])
            if states.road[later, other] == road:
                ahead = states.share[later, other] - share
                # A step back along the road is the receiver's noise, and is priced as such.
                backward = (min(ahead, 0.0) * roads.length_m[road]) ** 2 / (2 * _SQUARE_M_PER_S)
                cost = lattice.value[later, other] + passed_by + abs(ahead) * roads.free_flow_s[road] + backward
                if cost <= least:
                    least, to_fix, to_state = cost, later, other
        if best_there < np.inf:
            allowed = _SPEEDING * (lattice.time_s[later] - lattice.time_s[fix]) + _SLACK_S
            plausible = max(plausible, best_there + passed_by + allowed)
    return (least if least <= plausible else np.inf), to_fix, to_state


@hot
def read_routes(roads: Roads, search: Search, lattice: Lattice, matched: Matched) -> int:
    """Follow the values forwards. Gives how much of `matched.roads` is used, or -1 if it is too small."""
    states, used, fix = lattice.states, 0, 0
    while fix < len(lattice.ends):
        state = 0
        for other in range(states.size[fix]):
            if lattice.value[fix, other] < lattice.value[fix, state]:
                state = other
        if used == len(matched.roads):
            return -1
        matched.roads[used], matched.starts[fix] = states.road[fix, state], True
        used += 1
        while True:
            matched.place[fix], matched.state[fix] = used - 1, state
            if lattice.ends[fix]:
                break
            floor = _aim_ahead(roads, search, lattice, fix)
            _, to_fix, state = _best_move(roads, search, lattice, fix, state, floor)
            while to_fix < 0:
                if used == len(matched.roads):
                    return -1
                road = matched.roads[used] = best_step(roads.priced, search, wide(matched.roads[used - 1]))[1]
                used += 1
                onward = floor + best_step(roads.priced, search, road)[0]
                to_fix, state = _arrival(roads, lattice, fix, road, onward)
            fix = to_fix
        fix += 1
    return used


@hot
def _arrival(roads: Roads, lattice: Lattice, fix: int, road: int, onward: float) -> tuple[int, int]:
    """The later state on `road` at which stopping costs less than driving on, or -1, -1."""
    to_fix, to_state = -1, -1
    for later in range(fix + 1, _last_ahead(lattice, fix) + 1):
        for state in range(lattice.states.size[later]):
            if lattice.states.road[later, state] == road:
                toll = _toll(roads, lattice, fix, later, state)
                if toll < onward:
                    onward, to_fix, to_state = toll, later, state
    return to_fix, to_state

"""The hidden Markov model of map matching, solved by the Viterbi algorithm with every cost in seconds.

A state is a place on a road near a fix. Its emission cost grows with its distance from the fix, and the transition cost
between two states is the driving time plus turn penalties. One search finds the transition costs from all of a fix's
states to all of the next one's: through hub labels, or through the whole contraction hierarchy where the fixes are far
apart. The pass runs from the last fix to the first, so that the route can then be read off forwards by following the
cost to go.

A route may also break off, and begin again at the next fix. That costs a little more than any way that could have been
driven in the time, so no long detour is ever taken where the map lacks a road.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, as_int64, inline_kernel
from trajsim.matching.candidates import MAX_CANDIDATES, SQUARE_M_PER_S, Candidates
from trajsim.matching.map_edge import OnTheMap
from trajsim.matching.turning import Turns
from trajsim.network import RoadNetwork
from trajsim.network.roads import U_TURN_PENALTY_S
from trajsim.routing import (
    CustomisedHierarchy,
    HubLabels,
    HubSearch,
    Search,
    add_destination,
    add_nearby_destination,
    backward_search,
    clear_destinations,
    clear_nearby_destinations,
    cost_nearby,
    cost_to_go,
    fastest_path_cch,
)

_OUTLIER_S = 90.0  # the least cost of skipping a fix as an outlier
_OUTLIER_SHARE = 0.75  # of the time from the fix before it to the one after
_SPEEDING = 1.6  # a break costs this many times the time that passed, plus its penalty
_BREAK_S = 60.0
_BACK_NEAR_A_TURN = 4.0  # times the usual cost; such a step back is steady driving, and not noise
_LASTING_ERROR_M = 150.0
_MOST_BREAKS = 5.0  # times its penalty, between very close fixes
_LONGEST_STEP_S = 1800.0
_REACH_S = 240.0  # of the hub labels
_ROUNDING_S = 1.0  # more than float32 loses in any transition
_TIE_S = 0.005  # less than any turn costs
# A state that is worse than its fix's best by a margin may get too high a value. Among close fixes, the best may yet be
# a U-turn away from the true one, and the margin is wider by as much.
_MARGIN_S = 20.0
_FIRST_LOOK_S = 15.0
_FIRST_LOOK_SPEED = 10.0  # a guess at a transition's cost, from its straight line in m/s


class Roads(NamedTuple):
    """What the kernels need of a network."""

    cch: CustomisedHierarchy
    hubs: HubLabels
    free_flow_s: Floats
    length_m: Floats

    @classmethod
    def of(cls, network: RoadNetwork) -> "Roads":
        """Prepare the searches for the fastest paths on `network`, along the shapes that GPS can see."""
        seconds = network.shape_length_m / network.speed
        cch = fastest_path_cch(network, seconds)
        return cls(cch, HubLabels.of(cch, _REACH_S), seconds, network.shape_length_m)


class Lattice(NamedTuple):
    """The fixes to match. A route must end at each fix with `ends` set."""

    break_cost: Floats  # per fix, of ending a route there and beginning another at the next
    skip_cost: Floats  # per fix, of passing it by
    backward_cost: Floats  # per fix, of stepping back along its road, for each square metre
    step_m: Floats  # per fix, straight to the next
    ends: Bools
    states: Candidates
    value: Floats  # per state, the least cost from it to the end of its route


class Searches(NamedTuple):
    """One thread's working memory."""

    near: HubSearch  # for costs up to _REACH_S
    far: Search


class Matched(NamedTuple):
    """Routes end to end, and where on them the fixes lie."""

    roads: Ints
    place: Ints  # per fix, its position in `roads`; -1 if it was skipped
    state: Ints  # per fix
    starts: Bools  # per fix, whether a route starts there


def best_routes(roads: Roads, turns: Turns) -> tuple[OnTheMap, Matched]:
    """Find the likeliest routes through the waypoints of `turns`, each of which has a candidate or more.

    No route leads from one run into the next. Give the waypoints, with only those copies at which the vehicle did turn
    on the spot, and the routes through them.
    """
    route, place, state, starts = _solve(roads, _lattice(roads, turns))
    kept = np.flatnonzero(~turns.is_copy | starts)
    return turns.mapped.take(kept), Matched(route, place[kept], state[kept], starts[kept])


def _lattice(roads: Roads, turns: Turns) -> Lattice:
    points, states = turns.mapped.points, turns.mapped.states
    fixes = len(states.size)
    # Where a map's speed limits are too low, a step takes longer at free flow than it really did.
    nearest = states.road[:, 0]
    pace = roads.free_flow_s[nearest] / roads.length_m[nearest]
    direct_s = points.step_m * np.minimum(pace[:-1], pace[1:])
    step_s = np.maximum(points.step_s.clip(0, _LONGEST_STEP_S), direct_s)
    ends = np.append(points.begins[1:], True)[:fixes]
    # A receiver's error lasts for a while. It must not add up, over many close fixes, to a hop onto a parallel road.
    break_cost = _BREAK_S * np.clip(_LASTING_ERROR_M / points.step_m.clip(1), 1, _MOST_BREAKS) + _SPEEDING * step_s
    break_cost[turns.is_copy[1:]] = turns.costs(step_s - direct_s)
    # A standstill is no outlier. Nor is a fix that there was time to drive to.
    around_s = np.convolve(step_s, [1, 1])[:fixes] if len(step_s) else np.zeros(fixes)
    is_sure = (points.last > points.first) | turns.is_turn
    skip_cost = np.where(is_sure, np.inf, np.maximum(_OUTLIER_S, _OUTLIER_SHARE * around_s))
    backward_cost = np.where(turns.near_a_turn, _BACK_NEAR_A_TURN, 1) / (2 * SQUARE_M_PER_S)
    return Lattice(break_cost, skip_cost, backward_cost, points.step_m, ends, states, np.empty(states.road.shape))


def _solve(roads: Roads, lattice: Lattice) -> Matched:
    fixes = len(lattice.ends)
    searches = Searches(HubSearch.on(roads.hubs, 2 * MAX_CANDIDATES), Search.on(roads.cch))
    _backward_pass(roads, searches, lattice)
    room = 16 * fixes
    while room <= max(1 << 28, 16 * fixes):
        place, state = np.full((2, fixes), -1)
        matched = Matched(np.empty(room, np.int32), place, state, np.zeros(fixes, np.bool_))
        used = _forward_pass(roads, searches, lattice, matched)
        if used >= 0:
            return matched._replace(roads=matched.roads[:used])
        room *= 4
    raise TrajsimError("The matched routes do not end; check the network for roads with absurd speeds.")


@inline_kernel
def _backward_pass(roads: Roads, searches: Searches, lattice: Lattice) -> None:
    """Fill in every state's value."""
    for fix in range(len(lattice.ends) - 1, -1, -1):
        if lattice.ends[fix]:
            lattice.value[fix] = 0
        else:
            _weigh_transitions(roads, searches, lattice, fix)
        for state in range(lattice.states.size[fix]):
            lattice.value[fix, state] += lattice.states.cost[fix, state]


@inline_kernel
def _weigh_transitions(roads: Roads, searches: Searches, lattice: Lattice, fix: int) -> None:
    """Write each state's least cost onward as its value. The search widens until it is sure of the best ones."""
    states = lattice.states
    floor = _least_end_cost(roads, lattice, fix)
    breaking = _cost_of_breaking(lattice, fix)
    margin = _MARGIN_S + U_TURN_PENALTY_S * (lattice.step_m[fix] < _LASTING_ERROR_M)
    limit = min(_REACH_S, margin + _FIRST_LOOK_S + lattice.step_m[fix] / _FIRST_LOOK_SPEED)
    while True:
        best = np.inf
        _set_destinations(roads, searches, lattice, fix, floor, limit)
        for state in range(states.size[fix]):
            road = as_int64(states.road[fix, state])
            rest = _rest_of_road(roads, states, fix, state)
            staying = _cost_of_staying(roads, lattice, fix, road, float(states.share[fix, state]))[0]
            left = min(limit - states.cost[fix, state], staying - rest - floor)
            if staying == np.inf:  # the road is no destination, so its own cost to go involves a step
                leaving = _cost_to_go(roads, searches, road, limit, left)
            else:
                leaving = _best_step(roads, searches, road, limit, left, 0.0)[0]
            onward = min(staying, floor + leaving + rest)
            lattice.value[fix, state] = min(onward, breaking)
            best = min(best, onward - rest + states.cost[fix, state])
        wanted = min(best + margin, breaking) - floor
        if wanted <= limit or limit > _REACH_S:
            return
        limit = wanted if limit == _REACH_S else min(wanted, _REACH_S)


@inline_kernel
def _fixes_ahead(lattice: Lattice, fix: int) -> range:
    """Give the fixes that a transition from `fix` may lead to. No two in a row can be skipped."""
    return range(fix + 1, fix + 2 if lattice.ends[fix + 1] else fix + 3)


@inline_kernel
def _rest_of_road(roads: Roads, states: Candidates, fix: int, state: int) -> float:
    """Give the free-flow time from a state to the end of its road."""
    return float((1 - states.share[fix, state]) * roads.free_flow_s[states.road[fix, state]])


@inline_kernel
def _value_from(lattice: Lattice, fix: int, later: int, state: int) -> float:
    """Give the value of a later state, with the cost of the fix that is skipped on the way there from `fix`."""
    return float(lattice.value[later, state] + (lattice.skip_cost[fix + 1] if later > fix + 1 else 0.0))


@inline_kernel
def _end_cost(roads: Roads, lattice: Lattice, fix: int, later: int, state: int) -> float:
    """Give the value of a later state as of the end of its road, which is where the hierarchy measures to."""
    return float(_value_from(lattice, fix, later, state) - _rest_of_road(roads, lattice.states, later, state))


@inline_kernel
def _least_end_cost(roads: Roads, lattice: Lattice, fix: int) -> float:
    """Give the least end cost of the states that may follow `fix`. It is the `floor` that searches measure from."""
    floor = np.inf
    for later in _fixes_ahead(lattice, fix):
        for state in range(lattice.states.size[later]):
            floor = min(floor, _end_cost(roads, lattice, fix, later, state))
    return floor


@inline_kernel
def _best_state(lattice: Lattice, fix: int) -> int:
    """Give the state of `fix` that has the least value."""
    best = 0
    for state in range(lattice.states.size[fix]):
        if lattice.value[fix, state] < lattice.value[fix, best]:
            best = state
    return best


@inline_kernel
def _cost_of_breaking(lattice: Lattice, fix: int) -> float:
    """Give the cost onward from `fix` if its route ends there, and another begins at the best state of the next."""
    return float(lattice.value[fix + 1, _best_state(lattice, fix + 1)] + lattice.break_cost[fix])


@inline_kernel
def _set_destinations(roads: Roads, searches: Searches, lattice: Lattice, fix: int, floor: float, limit: float) -> None:
    """Make the states that may follow `fix` the destinations, for costs up to `limit` above `floor`."""
    clear_nearby_destinations(searches.near)
    clear_destinations(searches.far)
    for later in _fixes_ahead(lattice, fix):
        for state in range(lattice.states.size[later]):
            road = as_int64(lattice.states.road[later, state])
            end_cost = _end_cost(roads, lattice, fix, later, state)
            if end_cost - floor > limit:
                continue
            if limit > _REACH_S:
                add_destination(roads.cch, searches.far, road, end_cost - floor)
            else:
                add_nearby_destination(roads.cch, roads.hubs, searches.near, road, end_cost - floor, limit)
    backward_search(roads.cch, searches.far)


@inline_kernel
def _cost_to_go(roads: Roads, searches: Searches, road: int, limit: float, left: float) -> float:
    """Give the cost from a road to a destination, by the search that `limit` chose. It is exact up to `left`."""
    if limit > _REACH_S:
        return cost_to_go(roads.cch, searches.far, road)
    return cost_nearby(roads.cch, roads.hubs, searches.near, road, left)


@inline_kernel
def _best_step(
    roads: Roads, searches: Searches, road: int, limit: float, left: float, enough: float
) -> tuple[float, int]:
    """Give the cost to go if one moves on from a road, and the turn to take. Any that is cheap `enough` will do."""
    cch = roads.cch
    least = np.inf
    best = 0
    for turn in range(cch.graph.first[road], cch.graph.first[road + 1]):
        after = as_int64(cch.graph.head[turn])
        total = cch.cost[turn] + _cost_to_go(roads, searches, after, limit, min(left, least) - cch.cost[turn])
        if total < least:
            least = total
            best = turn
        if least <= enough:
            break
    return least, best


@inline_kernel
def _cost_of_staying(roads: Roads, lattice: Lattice, fix: int, road: int, share: float) -> tuple[float, int, int]:
    """Give the least cost onward from a `share` of a `road` without leaving that, and the next fix and state there."""
    states = lattice.states
    staying = np.inf
    to_fix = -1
    to_state = -1
    for later in _fixes_ahead(lattice, fix):
        for other in range(states.size[later]):
            if states.road[later, other] == road:
                ahead = states.share[later, other] - share
                # A step back along the road is the receiver's noise, and costs as such.
                backward = (min(ahead, 0.0) * roads.length_m[road]) ** 2 * lattice.backward_cost[fix]
                cost = _value_from(lattice, fix, later, other) + abs(ahead) * roads.free_flow_s[road] + backward
                if cost < staying:
                    staying = cost
                    to_fix = later
                    to_state = other
    return staying, to_fix, to_state


@inline_kernel
def _forward_pass(roads: Roads, searches: Searches, lattice: Lattice, matched: Matched) -> int:
    """Follow the values forwards, and give how much of `matched.roads` is used, or -1 if it is too small."""
    states = lattice.states
    used = 0
    fix = as_int64(0)
    while fix < len(lattice.ends):
        state = _best_state(lattice, fix)
        if used == len(matched.roads):
            return -1
        matched.roads[used] = states.road[fix, state]
        matched.starts[fix] = True
        used += 1
        while True:
            matched.place[fix] = used - 1
            matched.state[fix] = state
            known = lattice.value[fix, state] - states.cost[fix, state]
            if lattice.ends[fix] or known > _cost_of_breaking(lattice, fix) - 1e-3:
                break
            road = as_int64(states.road[fix, state])
            staying, to_fix, to_state = _cost_of_staying(roads, lattice, fix, road, float(states.share[fix, state]))
            if staying > known + _TIE_S:
                floor = _least_end_cost(roads, lattice, fix)
                to_go = known - _rest_of_road(roads, states, fix, state) - floor
                limit = to_go + _ROUNDING_S
                _set_destinations(roads, searches, lattice, fix, floor, limit)
            while staying > known + _TIE_S:
                to_go, turn = _best_step(roads, searches, road, limit, to_go + _ROUNDING_S, to_go + _TIE_S)
                if used == len(matched.roads) or to_go == np.inf:
                    return -1
                to_go -= roads.cch.cost[turn]
                road = as_int64(roads.cch.graph.head[turn])
                matched.roads[used] = road
                used += 1
                known = floor + to_go + roads.free_flow_s[road]  # from the start of the road
                staying, to_fix, to_state = _cost_of_staying(roads, lattice, fix, road, 0.0)
            fix = to_fix
            state = to_state
        fix += 1
    return used

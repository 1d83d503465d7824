"""Learn what each road and turn costs drivers, from the turns that they take.

A turn's regret is how much dearer it makes the trip than the best turn would. Drivers are taken to choose a turn with
a chance that falls with its regret, and the costs are moved to make the real choices likelier. A regret is the
difference between two least-cost paths, so its gradient is +1 along one and -1 along the other, until they meet.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, in_parallel, inline_kernel
from trajsim.routing import CustomisedHierarchy, Hierarchy, Paths, Search, cost_to_go, set_destination

# The chance of a turn goes with (1 + regret / _KNEE_S) ** -_POWER * exp(-regret / _TAIL_S). It falls slowly in the
# end, so that the odd errand does not bend the costs.
_POWER = 2.5
_KNEE_S = 10.0
_TAIL_S = 60.0
_STEPS_PER_ROUND = 250_000
_SHARES = 16  # of a round's trips; their gradients are summed in order, whatever the number of threads
_NEGLIGIBLE = 2e-4  # per second of regret
_RATE = 0.07  # of the log cost
_TURN_RATE = 0.5  # a turn's own step, beside that of the road it enters
_DAMPING = 3.0  # so that a road with little evidence moves little
_MEMORY_ROUNDS = 10
_LIMIT = 2.5  # of the log cost's change; costs must stay within float32's reach of one another


class _Work(NamedTuple):
    gradient: Floats  # per arc
    best_arc: Ints  # per node, towards the destination of the trip `best_for`
    best_for: Ints
    regret: Floats  # per option
    odds: Floats


def learn_costs(
    hierarchy: Hierarchy,
    base_cost: Floats,
    real: Paths,
    rounds: int,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """A cost for each arc under which the loop-free paths `real` are likely: the mean of the later rounds."""
    head = hierarchy.graph.head
    trips = int(np.clip(_STEPS_PER_ROUND // real.sizes.mean(), 1, real.rows))
    change = np.zeros(len(head))
    mean_change = np.zeros(len(head))
    squares = np.zeros((2, len(head)))
    for done in range(rounds):
        cost = base_cost * np.exp(change)
        by_turn = cost * gradient_of(hierarchy.customise(cost), real.take(rng.choice(real.rows, trips, replace=False)))
        gradients = np.stack([np.bincount(head, by_turn)[head], by_turn])
        squares += (gradients**2 - squares) / min(done + 1, _MEMORY_ROUNDS)
        road_step, turn_step = gradients / (np.sqrt(squares) + _DAMPING)
        rate = _RATE * (1 - 0.8 * done / rounds)
        change = np.clip(change - rate * (road_step + _TURN_RATE * turn_step), -_LIMIT, _LIMIT)
        if done >= rounds // 2:
            mean_change += change / (rounds - rounds // 2)
        advance(1)
    return (base_cost * np.exp(mean_change)).astype(np.float32)


def gradient_of(cch: CustomisedHierarchy, paths: Paths) -> Floats:
    """For each arc, how fast the negative log likelihood of the paths' turns grows with its cost."""
    graph = cch.graph
    bounds = np.linspace(0, paths.rows, _SHARES + 1).astype(np.int64)
    gradients = np.zeros((_SHARES, len(graph.head)), np.float32)

    def work(start: int, stop: int) -> None:
        search = Search.on(cch)
        (best_arc, best_for) = np.full((2, graph.nodes), -1)
        regret, odds = np.empty((2, np.diff(graph.first).max()))
        for share in range(start, stop):
            scratch = _Work(gradients[share], best_arc, best_for, regret, odds)
            _add_trips(cch, search, scratch, paths, bounds[share], bounds[share + 1])

    in_parallel(work, _SHARES, least=1)
    return np.asarray(gradients.sum(axis=0, dtype=float))


@inline_kernel
def _add_trips(cch: CustomisedHierarchy, search: Search, work: _Work, paths: Paths, start: int, stop: int) -> None:
    for row in range(start, stop):
        set_destination(cch, search, as_int64(paths.nodes[paths.offsets[row + 1] - 1]))
        for at in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            _add_choice(cch, search, work, row, as_int64(paths.nodes[at]), as_int64(paths.nodes[at + 1]))


@inline_kernel
def _add_choice(cch: CustomisedHierarchy, search: Search, work: _Work, row: int, node: int, taken: int) -> None:
    graph = cch.graph
    best = _best_arc(cch, search, work, row, node)
    total = 0.0
    first = graph.first[node]
    count = graph.first[node + 1] - graph.first[node]
    least = _cost_through(cch, search, best)
    for option in range(count):
        regret = work.regret[option] = _cost_through(cch, search, first + option) - least
        work.odds[option] = np.exp(-_POWER * np.log1p(regret / _KNEE_S) - regret / _TAIL_S)
        total += work.odds[option]
    for option in range(count):
        surprise = (graph.head[first + option] == taken) - work.odds[option] / total
        weight = surprise * (_POWER / (_KNEE_S + work.regret[option]) + 1 / _TAIL_S)
        if abs(weight) > _NEGLIGIBLE:
            _add_difference(cch, search, work, row, first + option, best, weight)


@inline_kernel
def _add_difference(
    cch: CustomisedHierarchy, search: Search, work: _Work, row: int, arc: int, best: int, weight: float
) -> None:
    """Add `weight` along the best way on by `arc`, and take it off along that by `best`. The farther steps first."""
    head = cch.graph.head
    work.gradient[arc] += weight
    work.gradient[best] -= weight
    for _ in range(2 * len(cch.rank)):  # a bound, in case rounding leads in a circle
        if head[arc] == head[best]:
            return
        if cost_to_go(cch, search, as_int64(head[arc])) < cost_to_go(cch, search, as_int64(head[best])):
            arc, best, weight = best, arc, -weight
        arc = _best_arc(cch, search, work, row, as_int64(head[arc]))
        work.gradient[arc] += weight


@inline_kernel
def _cost_through(cch: CustomisedHierarchy, search: Search, arc: int) -> float:
    return float(cch.cost[arc] + cost_to_go(cch, search, as_int64(cch.graph.head[arc])))


@inline_kernel
def _best_arc(cch: CustomisedHierarchy, search: Search, work: _Work, row: int, node: int) -> int:
    if work.best_for[node] != row:
        work.best_for[node] = row
        least = np.inf
        for arc in range(cch.graph.first[node], cch.graph.first[node + 1]):
            total = _cost_through(cch, search, arc)
            if total < least:
                work.best_arc[node] = arc
                least = total
    return as_int64(work.best_arc[node])

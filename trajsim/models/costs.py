"""Learn what each road and turn costs drivers, from the turns that they take.

A turn's regret is how much dearer it makes the trip than the best turn would. Drivers are taken to choose a turn with
a chance that falls with its regret, and the costs are moved to make the real choices likelier. A regret is the
difference between two least-cost paths, so its gradient is +1 along one and -1 along the other, until they meet.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim.arrays import Floats, Ints
from trajsim.compiled import hot, in_parallel, wide
from trajsim.network.hierarchy import Hierarchy, Priced
from trajsim.network.paths import Paths
from trajsim.network.routing import Search, aim, cost_to_go

# The chance of a turn goes with (1 + regret / _KNEE_S) ** -_POWER * exp(-regret / _TAIL_S). It falls slowly in the
# end, so that the odd errand does not bend the costs.
_POWER, _KNEE_S, _TAIL_S = 2.5, 10.0, 60.0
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
    head, trips = hierarchy.graph.head, int(np.clip(_STEPS_PER_ROUND // real.sizes.mean(), 1, real.rows))
    change, mean_change, squares = np.zeros(len(head)), np.zeros(len(head)), np.zeros((2, len(head)))
    for done in range(rounds):
        cost = base_cost * np.exp(change)
        by_turn = cost * gradient_of(hierarchy.priced(cost), real.take(rng.choice(real.rows, trips, replace=False)))
        gradients = np.stack([np.bincount(head, by_turn)[head], by_turn])
        squares += (gradients**2 - squares) / min(done + 1, _MEMORY_ROUNDS)
        road_step, turn_step = gradients / (np.sqrt(squares) + _DAMPING)
        rate = _RATE * (1 - 0.8 * done / rounds)
        change = np.clip(change - rate * (road_step + _TURN_RATE * turn_step), -_LIMIT, _LIMIT)
        if done >= rounds // 2:
            mean_change += change / (rounds - rounds // 2)
        advance(1)
    return (base_cost * np.exp(mean_change)).astype(np.float32)


def gradient_of(priced: Priced, paths: Paths) -> Floats:
    """For each arc, how fast the negative log likelihood of the paths' turns grows with its cost."""
    graph, bounds = priced.graph, np.linspace(0, paths.rows, _SHARES + 1).astype(np.int64)
    gradients = np.zeros((_SHARES, len(graph.head)), np.float32)

    def work(start: int, stop: int) -> None:
        search, (best_arc, best_for) = Search.on(priced), np.full((2, graph.nodes), -1)
        regret, odds = np.empty((2, np.diff(graph.first).max()))
        for share in range(start, stop):
            scratch = _Work(gradients[share], best_arc, best_for, regret, odds)
            _add_trips(priced, search, scratch, paths, bounds[share], bounds[share + 1])

    in_parallel(work, _SHARES, least=1)
    return np.asarray(gradients.sum(axis=0, dtype=float))


@hot
def _add_trips(priced: Priced, search: Search, work: _Work, paths: Paths, start: int, stop: int) -> None:
    for row in range(start, stop):
        aim(priced, search, wide(paths.nodes[paths.offsets[row + 1] - 1]))
        for at in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            _add_choice(priced, search, work, row, wide(paths.nodes[at]), wide(paths.nodes[at + 1]))


@hot
def _add_choice(priced: Priced, search: Search, work: _Work, row: int, node: int, taken: int) -> None:
    graph, best, total = priced.graph, _best_arc(priced, search, work, row, node), 0.0
    first, count = graph.first[node], graph.first[node + 1] - graph.first[node]
    least = _cost_through(priced, search, best)
    for option in range(count):
        regret = work.regret[option] = _cost_through(priced, search, first + option) - least
        work.odds[option] = np.exp(-_POWER * np.log1p(regret / _KNEE_S) - regret / _TAIL_S)
        total += work.odds[option]
    for option in range(count):
        surprise = (graph.head[first + option] == taken) - work.odds[option] / total
        weight = surprise * (_POWER / (_KNEE_S + work.regret[option]) + 1 / _TAIL_S)
        if abs(weight) > _NEGLIGIBLE:
            _add_difference(priced, search, work, row, first + option, best, weight)


@hot
def _add_difference(priced: Priced, search: Search, work: _Work, row: int, arc: int, best: int, weight: float) -> None:
    """Add `weight` along the best way on by `arc`, and take it off along that by `best`. The farther steps first."""
    head = priced.graph.head
    work.gradient[arc] += weight
    work.gradient[best] -= weight
    for _ in range(2 * len(priced.rank)):  # a bound, in case rounding leads in a circle
        if head[arc] == head[best]:
            return
        if cost_to_go(priced, search, wide(head[arc])) < cost_to_go(priced, search, wide(head[best])):
            arc, best, weight = best, arc, -weight
        arc = _best_arc(priced, search, work, row, wide(head[arc]))
        work.gradient[arc] += weight


@hot
def _cost_through(priced: Priced, search: Search, arc: int) -> float:
    return float(priced.cost[arc] + cost_to_go(priced, search, wide(priced.graph.head[arc])))


@hot
def _best_arc(priced: Priced, search: Search, work: _Work, row: int, node: int) -> int:
    if work.best_for[node] != row:
        work.best_for[node], least = row, np.inf
        for arc in range(priced.graph.first[node], priced.graph.first[node + 1]):
            total = _cost_through(priced, search, arc)
            if total < least:
                work.best_arc[node], least = arc, total
    return wide(work.best_arc[node])

"""Learn what each road and turn costs drivers, from the turns that they take.

A turn's regret is how much dearer it makes the trip than the best turn would. Drivers are taken to choose a turn with
a chance that falls with its regret, and the costs are moved to make the real choices likelier. A regret is the
difference between two least-cost paths, so its gradient is +1 along one and -1 along the other, until they meet.

A turn's log cost changes by a sum of terms: for its kind, for the street and the stretch of street that it enters, for
that road, and its own. All but the first shrink towards 0, so a road with few trips is costed like its kind and its
street. Nothing gets a term of its own unless enough people drive it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, as_int64, in_parallel, inline_kernel
from trajsim.data import Trips
from trajsim.models.blur.routes import shared_turns
from trajsim.network import streets_of
from trajsim.routing import CustomisedHierarchy, Hierarchy, Paths, Search, cost_to_go, set_destination

# The chance of a turn goes with (1 + regret / _KNEE_S) ** -_POWER * exp(-regret / _TAIL_S). It falls slowly in the
# end, so that the odd errand does not bend the costs.
_POWER = 2.5
_KNEE_S = 10.0
_TAIL_S = 60.0
_STEPS_PER_ROUND = 250_000
_CHUNKS = 16  # of a round's trips; their gradients are summed in order, whatever the number of threads
_NEGLIGIBLE = 2e-4  # per second of regret
_RATE = 0.11  # of the log cost
_TURN_RATE = 0.5  # a turn's own step, beside that of the road it enters
_KIND_RATE = 0.5
_STREET_RATE = 0.5
_STRETCH_M = 800.0
_SHRINK = 30.0  # the precision of a road's term before any trip is seen; one with half the rate has four times that
_DAMPING = 3.0  # so that a road with little evidence moves little
_SPEED_BOUNDS = (6, 9, 12, 15, 20, 25)  # m/s
_STRAIGHT = 0.5  # radians
_MEMORY_ROUNDS = 10
_LIMIT = 2.5  # of the log cost's change; costs must stay within float32's reach of one another


class TurnGroups(NamedTuple):
    """What the learning of costs knows of each turn."""

    kind: Ints  # by its direction, and by the speed and lanes of the road that it enters
    is_shared: Bools  # whether enough people take it
    wider: tuple[Ints, ...] = ()  # the street that it enters, in one direction and in both, and the stretch of that

    @classmethod
    def of(cls, trips: Trips, keep_habits: bool) -> "TurnGroups":
        """Group the turns of the network of some real `trips`, and blur them unless told to `keep_habits`."""
        network = trips.network
        of_road = np.digitize(network.speed, _SPEED_BOUNDS) * 3 + np.clip(network.lanes, 1, 3).astype(np.int64) - 1
        direction = np.where(network.is_u_turn, 3, np.digitize(network.turn_angle, (-_STRAIGHT, _STRAIGHT)))
        street = streets_of(network)
        cell = np.unique((network.centre_xy // _STRETCH_M).astype(np.int64) @ [1, 2**20], return_inverse=True)[1]
        stretch = np.unique(street * np.int64(len(network)) + cell, return_inverse=True)[1]
        wider = tuple(each[network.graph.head] for each in (street, streets_of(network, both_ways=True), stretch))
        return cls(4 * of_road[network.graph.head] + direction, shared_turns(trips, keep_habits), wider)


class _Scratch(NamedTuple):
    """One thread's working memory."""

    gradient: Floats  # per arc: first of the choices of shared turns, and then of the others
    is_shared: Bools  # per arc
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
    groups: TurnGroups | None = None,
) -> Floats:
    """Learn a cost for each arc under which the real paths are likely, by stochastic gradient descent.

    Args:
        hierarchy: The contraction hierarchy of the turns.
        base_cost: The cost of each arc to start from.
        real: The paths that were driven, without loops.
        rounds: The number of gradient steps.
        rng: Draws each round's batch of paths.
        advance: Is called with 1 after each round.
        groups: The kind of each arc, and which are shared. By default all are of one kind, and shared.

    Returns:
        Each arc's cost, from the mean of its log cost over the later half of the rounds.
    """
    head = hierarchy.graph.head
    batch_size = int(np.clip(_STEPS_PER_ROUND // real.sizes.mean(), 1, real.rows))
    change: Floats = np.zeros(len(head))  # of each arc's log cost
    mean_change = np.zeros(len(head))
    kind, is_shared, wider = groups or TurnGroups(np.zeros(len(head), np.int64), np.ones(len(head), np.bool_))
    labels = [kind, head, np.arange(len(head)), *wider]
    rates = [_KIND_RATE, 1.0, _TURN_RATE, *[_STREET_RATE] * len(wider)]
    # A rare turn tells of its kind, and of a street that enough people drive.
    hears_all = [True, False, False, *((np.bincount(each, is_shared) > 0)[each] for each in wider)]
    shrinks = [0, *(_SHRINK * batch_size / real.rows / rate**2 for rate in rates[1:])]
    terms = [np.zeros(each.max() + 1) for each in labels]
    squares = [np.zeros(len(each)) for each in terms]  # the running mean square of each gradient, as in RMSProp
    for done in range(rounds):
        cost = base_cost * np.exp(change)
        batch = real.take(rng.choice(real.rows, batch_size, replace=False))
        by_turn, of_others = cost * gradient_of(hierarchy.customise(cost), batch, is_shared)
        pace = _RATE * (1 - 0.8 * done / rounds)
        for label, term, square, rate, hears, shrink in zip(
            labels, terms, squares, rates, hears_all, shrinks, strict=True
        ):
            gradient = np.bincount(label, by_turn + hears * of_others) + shrink * term
            square += (gradient**2 - square) / min(done + 1, _MEMORY_ROUNDS)
            term -= pace * rate * gradient / (np.sqrt(square) + _DAMPING)
        change = np.clip(
            np.sum([term[label] for term, label in zip(terms, labels, strict=True)], axis=0), -_LIMIT, _LIMIT
        )
        if done >= rounds // 2:
            mean_change += change / (rounds - rounds // 2)
        advance(1)
    return (base_cost * np.exp(mean_change)).astype(np.float32)


def gradient_of(cch: CustomisedHierarchy, paths: Paths, is_shared: Bools) -> Floats:
    """For each arc of `cch`, give the derivative by its cost of the negative log likelihood of the turns in `paths`.

    The first row is of the choices that took an arc which `is_shared`, and the second of the others.
    """
    graph = cch.graph
    bounds = np.linspace(0, paths.rows, _CHUNKS + 1).astype(np.int64)
    paths = paths.take(np.argsort(cch.rank[paths.destinations], kind="stable"))  # they then share their costs to go
    destinations = paths.destinations.astype(np.int64)
    gradients = np.zeros((_CHUNKS, 2 * len(graph.head)), np.float32)

    def work(start: int, stop: int) -> None:
        search = Search.on(cch)
        best_arc, best_for = np.full((2, graph.nodes), -1)
        regret, odds = np.empty((2, np.diff(graph.first).max()))
        for chunk in range(start, stop):
            scratch = _Scratch(gradients[chunk], is_shared, best_arc, best_for, regret, odds)
            _add_trip_gradients(cch, search, scratch, paths, destinations, bounds[chunk], bounds[chunk + 1])

    in_parallel(work, _CHUNKS, least=1)
    return np.asarray(gradients.sum(axis=0, dtype=float)).reshape(2, -1)


@inline_kernel
def _add_trip_gradients(
    cch: CustomisedHierarchy, search: Search, scratch: _Scratch, paths: Paths, destinations: Ints, start: int, stop: int
) -> None:
    """Add the gradient of every turn that the paths in rows `start` to `stop` take."""
    for row in range(start, stop):
        set_destination(cch, search, destinations[row:stop])
        for at in range(paths.offsets[row], paths.offsets[row + 1] - 1):
            _add_turn_gradient(cch, search, scratch, row, as_int64(paths.nodes[at]), as_int64(paths.nodes[at + 1]))


@inline_kernel
def _add_turn_gradient(
    cch: CustomisedHierarchy, search: Search, scratch: _Scratch, row: int, node: int, taken: int
) -> None:
    """Add the gradient of the choice to go from `node` to `taken`.

    Each option's regret is weighted by how far its probability is from the outcome, 1 or 0.
    """
    graph = cch.graph
    best = _best_arc(cch, search, scratch, row, node)
    first = graph.first[node]
    count = graph.first[node + 1] - first
    least = _cost_through(cch, search, best)
    total = 0.0
    start = as_int64(0)  # of this choice's row in the gradient
    for option in range(count):
        if graph.head[first + option] == taken and not scratch.is_shared[first + option]:
            start = len(graph.head)
        regret = _cost_through(cch, search, first + option) - least
        scratch.regret[option] = regret
        scratch.odds[option] = np.exp(-_POWER * np.log1p(regret / _KNEE_S) - regret / _TAIL_S)
        total += scratch.odds[option]
    for option in range(count):
        residual = (graph.head[first + option] == taken) - scratch.odds[option] / total
        weight = residual * (_POWER / (_KNEE_S + scratch.regret[option]) + 1 / _TAIL_S)
        if abs(weight) > _NEGLIGIBLE:
            _add_regret_gradient(cch, search, scratch, row, first + option, best, weight, start)


@inline_kernel
def _add_regret_gradient(
    cch: CustomisedHierarchy,
    search: Search,
    scratch: _Scratch,
    row: int,
    arc: int,
    best: int,
    weight: float,
    start: int,
) -> None:
    """Add `weight` along the best path on by `arc`, and take it off along that by `best`, until they meet.

    The path that is farther from the destination steps first.
    """
    head = cch.graph.head
    scratch.gradient[start + arc] += weight
    scratch.gradient[start + best] -= weight
    for _ in range(2 * len(cch.rank)):  # a bound, in case rounding leads in a circle
        if head[arc] == head[best]:
            return
        if cost_to_go(cch, search, as_int64(head[arc])) < cost_to_go(cch, search, as_int64(head[best])):
            arc, best, weight = best, arc, -weight
        arc = _best_arc(cch, search, scratch, row, as_int64(head[arc]))
        scratch.gradient[start + arc] += weight


@inline_kernel
def _cost_through(cch: CustomisedHierarchy, search: Search, arc: int) -> float:
    """Give the least cost to go by way of `arc`."""
    return float(cch.cost[arc] + cost_to_go(cch, search, as_int64(cch.graph.head[arc])))


@inline_kernel
def _best_arc(cch: CustomisedHierarchy, search: Search, scratch: _Scratch, row: int, node: int) -> int:
    """Give the first arc of the least-cost path from `node`. It is remembered for the trip in `row`."""
    if scratch.best_for[node] != row:
        scratch.best_for[node] = row
        least = np.inf
        for arc in range(cch.graph.first[node], cch.graph.first[node + 1]):
            total = _cost_through(cch, search, arc)
            if total < least:
                scratch.best_arc[node] = arc
                least = total
    return as_int64(scratch.best_arc[node])

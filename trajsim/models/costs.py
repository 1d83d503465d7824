"""Learn what each road and turn costs drivers, from where they go instead of the fastest way."""

from collections.abc import Callable

import numpy as np

from trajsim.arrays import Floats
from trajsim.network.hierarchy import Hierarchy
from trajsim.network.paths import Paths
from trajsim.network.routing import least_paths
from trajsim.ragged import take_rows

_TRIPS_PER_ROUND = 4000
_NOISE = 0.15  # of the log cost; it makes near-ties share their flow
_RATE = 0.3
_DAMPING = 5.0  # in trips, so that a road seen once or twice moves little
_LIMIT = 2.5  # of the log cost's change; costs must stay within float32's reach of one another


def learn_costs(
    hierarchy: Hierarchy,
    base_cost: Floats,
    real: Paths,
    rounds: int,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """A cost for each arc under which least-cost paths follow `real` as well as they can.

    Each round routes the ends of some real trips, makes dearer what those paths use more than the real
    ones do, and makes cheaper what they use less. The result is the mean of the later rounds.
    """
    graph = hierarchy.graph
    arcs = len(graph.head)
    real_arcs = graph.arcs_along(*real)
    origins, destinations = real.origins, real.destinations
    change, mean_change = np.zeros(arcs), np.zeros(arcs)
    for done in range(rounds):
        rows = rng.choice(len(origins), min(_TRIPS_PER_ROUND, len(origins)), replace=False)
        noise = _NOISE * rng.standard_normal(graph.nodes)[graph.head]
        priced = hierarchy.priced(base_cost * np.exp(change + noise))
        made_arcs = graph.arcs_along(*least_paths(priced, origins[rows], destinations[rows]))
        wanted, made = (
            np.bincount(used[used >= 0], minlength=arcs)
            for used in (real_arcs[take_rows(real.offsets, rows)[0]], made_arcs)
        )
        excess, traffic = made - wanted, made + wanted
        node_excess, node_traffic = (np.bincount(graph.head, count)[graph.head] for count in (excess, traffic))
        step = node_excess / (node_traffic + _DAMPING) + excess / (traffic + _DAMPING) / 2
        change = np.clip(change + _RATE * (1 - 0.8 * done / rounds) * step, -_LIMIT, _LIMIT)
        if done >= rounds // 2:
            mean_change += change / (rounds - rounds // 2)
        advance(1)
    return (base_cost * np.exp(mean_change)).astype(np.float32)

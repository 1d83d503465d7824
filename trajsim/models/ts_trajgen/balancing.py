"""Bring the flows of drawn routes to those of the real ones.

Likelihood judges one turn at a time, from a real past. With few trips its small errors add up over a drawn route, and
main roads lose traffic to the side streets.
"""

import numpy as np

from trajsim._support import Floats
from trajsim.models.ts_trajgen.pretraining import TrainingTask
from trajsim.models.weights import Arrays
from trajsim.routing import Paths

_ROUNDS = 10
_DRAWN = 4000  # routes in each round, at least
_RATE = 0.7
_PRIOR_TRIPS = 40.0


def balanced(weights: Arrays, task: TrainingTask) -> Arrays:
    """Give the `weights` of a generator with each shared turn's bias moved, towards the flows of a `task`'s trips."""
    graph = task.level.graph
    real = task.everything
    copies = -(-_DRAWN // real.paths.rows)
    trips = real.take(np.tile(np.arange(real.paths.rows), copies))
    is_free = np.ones(len(graph.head)) if task.groups is None else task.groups.is_shared

    def flows(paths: Paths) -> Floats:
        return np.bincount(paths.nodes, minlength=graph.nodes)[graph.head].astype(float)

    wanted = flows(real.paths)
    for round_ in range(_ROUNDS):
        keys = task.rng(20, round_).integers(2**63, size=trips.paths.rows)
        drawn = (
            flows(task.decoder(weights).sample(trips.paths.origins, trips.paths.destinations, trips.period, keys))
            / copies
        )
        step = _RATE * is_free * (wanted - drawn) / ((wanted + drawn) / 2 + _PRIOR_TRIPS)
        weights = weights | {"g.arc_table": weights["g.arc_table"] + step[:, None].astype(np.float32)}
    return weights

import networkx as nx
import numpy as np
import pytest

from support import turn_graph
from trajsim.models import costs
from trajsim.routing.dissection import hierarchy_of
from trajsim.routing.search import least_paths
from trajsim.routing.similarity import overlaps


def negative_log_likelihood(graph, cost, paths):
    turns, total = turn_graph(graph, cost), 0.0
    for path in np.split(paths.nodes, paths.offsets[1:-1]):
        to_go = nx.single_source_dijkstra_path_length(turns.reverse(copy=False), path[-1])
        for node, taken in nx.utils.pairwise(path):
            regrets = {after: arc["weight"] + to_go[after] - to_go[node] for after, arc in turns[node].items()}
            odds = {
                after: (1 + regret / costs._KNEE_S) ** -costs._POWER * np.exp(-regret / costs._TAIL_S)
                for after, regret in regrets.items()
            }
            total -= np.log(odds[taken] / sum(odds.values()))
    return total


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_that_of_the_likelihood(town, driven, seed):
    rng, paths = np.random.default_rng(seed), driven[seed::100].paths
    cost = town.fastest_costs * rng.lognormal(0, 0.3, len(town.graph.head))
    gradient = costs.gradient_of(hierarchy_of(town).customise(cost), paths, np.ones(len(cost), bool))[0]
    for step in rng.normal(0, 1e-6, (3, len(cost))):
        up, down = (negative_log_likelihood(town.graph, cost + sign * step, paths) for sign in (1, -1))
        assert gradient @ step == pytest.approx((up - down) / 2, abs=0.01 * np.linalg.norm(gradient) * 1e-6)


def test_learned_costs_find_the_routes_of_hidden_ones(town):
    rng, hierarchy = np.random.default_rng(0), hierarchy_of(town)
    hidden = town.fastest_costs * rng.lognormal(0, 0.5, len(town))[town.graph.head]
    known, unseen = rng.choice(np.flatnonzero(town.main_part), (2, 2, 1500))
    real = least_paths(hierarchy.customise(hidden), *known)
    learned = costs.learn_costs(hierarchy, town.fastest_costs, real, 60, rng, lambda _: None)
    truth, before, after = (
        least_paths(hierarchy.customise(each), *unseen) for each in (hidden, town.fastest_costs, learned)
    )
    assert overlaps(truth, before, town.length_m).mean() < 0.8
    assert overlaps(truth, after, town.length_m).mean() > 0.9

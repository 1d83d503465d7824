import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

from support import turn_graph
from trajsim._support.ragged import offsets_of
from trajsim.network.graph import Graph
from trajsim.routing.cost_table import _FEWEST_PAIRS, LeastCosts
from trajsim.routing.dissection import dissect
from trajsim.routing.hierarchy import Hierarchy
from trajsim.routing.hubs import HubLabels, HubSearch, add_nearby_destination, clear_nearby_destinations, cost_nearby
from trajsim.routing.paths import Paths
from trajsim.routing.search import least_costs, least_paths
from trajsim.routing.similarity import dtw_distances, hausdorff_and_edr, overlaps


def paths_of(*rows):
    return Paths(np.array([node for row in rows for node in row], np.int32), offsets_of([len(row) for row in rows]))


def random_graph(rng, nodes, density):
    arcs = np.nonzero((rng.random((nodes, nodes)) < density) & ~np.eye(nodes, dtype=bool))
    return Graph.from_sorted_arcs(*arcs, nodes), rng.choice([1, 2, 3, 7.5, np.inf], len(arcs[0]))  # ties, closed arcs


def assert_agrees_with_networkx(graph, rank, cost, origins, destinations):
    cch, reference = Hierarchy(graph, rank).customise(cost), turn_graph(graph, cost)
    costs, paths = least_costs(cch, origins, destinations), least_paths(cch, origins, destinations)
    from_the_table = LeastCosts(cch)(*(np.resize(ends, _FEWEST_PAIRS) for ends in (origins, destinations)))
    np.testing.assert_allclose(from_the_table, np.resize(costs, _FEWEST_PAIRS), rtol=1e-5)
    lengths = {origin: nx.single_source_dijkstra_path_length(reference, origin) for origin in set(origins)}
    for row, path in enumerate(np.split(paths.nodes, paths.offsets[1:-1])):
        expected = lengths[origins[row]].get(destinations[row], np.inf)
        assert costs[row] == pytest.approx(expected, rel=1e-4)
        assert (nx.path_weight(reference, path, "weight") if len(path) else np.inf) == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 10**6), st.integers(2, 25), st.floats(0.03, 0.4))
def test_any_graph_in_any_order_gives_least_costs(seed, nodes, density):
    rng = np.random.default_rng(seed)
    graph, cost = random_graph(rng, nodes, density)
    assert_agrees_with_networkx(graph, rng.permutation(nodes), cost, *np.divmod(np.arange(nodes**2), nodes))


@given(st.integers(0, 10**6), st.integers(2, 25), st.floats(0.03, 0.4), st.sampled_from([2.0, 6.0, 100.0]))
def test_hubs_give_least_costs_within_their_reach_and_never_less(seed, nodes, density, reach):
    rng = np.random.default_rng(seed)
    graph, cost = random_graph(rng, nodes, density)
    cch = Hierarchy(graph, rng.permutation(nodes)).customise(cost)
    hubs, back = HubLabels.of(cch, reach), turn_graph(graph, cost).reverse()
    search = HubSearch.on(hubs, 2)
    for first, second in rng.integers(nodes, size=(5, 2)).tolist():
        clear_nearby_destinations(search)
        add_nearby_destination(cch, hubs, search, first, 0.0, reach)
        add_nearby_destination(cch, hubs, search, second, 1.0, reach)
        lengths = [nx.single_source_dijkstra_path_length(back, each) for each in (first, second)]
        for origin in range(nodes):
            least = min(lengths[0].get(origin, np.inf), lengths[1].get(origin, np.inf) + 1)
            found = cost_nearby(cch, hubs, search, origin, reach)
            assert found == least if least <= reach else found >= least


def test_a_real_network_gives_least_costs(berlin):
    ends = np.random.default_rng(0).choice(np.flatnonzero(berlin.allowed), (2, 300))
    assert_agrees_with_networkx(berlin.graph, dissect(berlin), berlin.fastest_costs, *ends)


def test_dissection_needs_far_fewer_shortcuts_than_a_random_order(berlin):
    def shortcuts(rank):
        return len(Hierarchy(berlin.graph, rank).customise(berlin.fastest_costs).up.cost)

    assert shortcuts(dissect(berlin)) < 0.7 * shortcuts(np.random.default_rng(0).permutation(len(berlin)))


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=15), min_size=1, max_size=4))
def test_cutting_loops_keeps_the_ends_and_invents_no_step(rows):
    cut = paths_of(*rows).without_loops()
    for row, kept in zip(rows, np.split(cut.nodes, cut.offsets[1:-1]), strict=True):
        assert (kept[0], kept[-1], len(set(kept))) == (row[0], row[-1], len(kept))
        assert set(nx.utils.pairwise(kept)) <= set(nx.utils.pairwise(row))


def test_similarity_of_two_short_routes():
    xy = np.array([[0.0, 0], [300, 0], [600, 0], [300, 400]])
    straight, bent, row = paths_of([0, 1, 2]), paths_of([0, 3, 2]), np.array([0])
    assert overlaps(straight, bent, np.array([1.0, 2, 1, 4])) == pytest.approx([0.4])
    assert dtw_distances(straight, row, bent, row, xy) == pytest.approx([400])
    assert np.concatenate(hausdorff_and_edr(straight, bent, xy)) == pytest.approx([400, 1 / 3])

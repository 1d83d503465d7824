"""A district keeps the traffic that the whole town sends through it."""

import numpy as np
import pytest

import trajsim
from schemes import converted, flow_on, r2, scheme
from support import along, routes


@pytest.fixture(scope="module")
def district_file(town, town_file, tmp_path_factory):
    inside = [
        edge for edge in town.tables.edge_ids if all(end[0] in "cdef" and end[1:] in "2345" for end in edge.split("-"))
    ]
    return converted(town_file, tmp_path_factory.mktemp("district"), "--keep-edges.explicit", ",".join(inside))


@pytest.fixture(scope="module")
def district(district_file):
    return trajsim.read_network(district_file)


@pytest.fixture(scope="module")
def district_model(model, district):
    return trajsim.adapt(model, district)


def test_trips_are_clipped_and_enter_when_they_would_have(town, district):
    wanted = [along("a3 b3 c3 d3 e3 f3 g3"), along("a0 b0"), along("c2 d2 d1 e1 e2 e3")]
    trips = trajsim.Trips.from_routes(town, wanted, trip_ids=["through", "outside", "twice"])
    clipped = trajsim.adapt(trips, district)
    assert routes(clipped) == [along("c3 d3 e3 f3"), ["c2-d2"], ["e2-e3"]]
    assert clipped.trip_id.to_pylist() == ["through", "twice", "twice#2"]
    assert (clipped.depart_ms - trips.depart_ms[0]) / 1000 == pytest.approx([20, 0, 80], abs=0.3)
    assert clipped.duration_s == pytest.approx([30, 20, 20], abs=0.2)
    assert clipped.report["left_out"] == {"never enters the network": 1}
    rerouted = trajsim.adapt(trips, district, cut_out=False)
    assert (len(rerouted), rerouted.depart_ms.tolist()) == (3, trips.depart_ms.tolist())


def test_the_districts_model_has_the_towns_flows_and_entry_times(model, district, district_model):
    whole, own = (each.generate(scale=30, seed=1) for each in (model, district_model))
    true = whole.flows()[whole.network.index_of(district.tables.edge_ids)]
    assert r2(true, own.flows()) > 0.97
    assert own.flows().sum() == pytest.approx(true.sum(), rel=0.03)
    clipped = trajsim.adapt(whole, district)
    assert own.depart_ms.mean() == pytest.approx(clipped.depart_ms.mean(), abs=60_000)
    assert own.duration_s.sum() == pytest.approx(clipped.duration_s.sum(), rel=0.05)


@pytest.mark.usefixtures("sumo_in_this_process")
def test_it_stands_alone_runs_live_and_takes_a_scheme(cli, model_file, district_model, district_file, tmp_path):
    district_model.save(path := tmp_path / "district.trajsim")
    assert trajsim.load(path).segments[0].baseline is None
    assert cli("simulate", path, "-n", 60, "--begin", "07:00", "--end", "07:10")["arrived"] == 60
    slowed = trajsim.adapt(trajsim.load(path), scheme(district_file, tmp_path, edge='<edge id="d3-e3" speed="1.4"/>'))
    before, after = (each.generate(2000) for each in (district_model, slowed))
    assert np.array_equal(before.depart_ms, after.depart_ms)
    assert flow_on(after, "d3-e3") < flow_on(before, "d3-e3") / 2

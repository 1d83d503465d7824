"""The four parts of a trip model can each be replaced, and the plain logit does what its formula says."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import trajsim
from support import along, in_a_process, same_trips
from trajsim import LogitRouteChoice, TrajsimError, TripModel, Trips
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.metrics import flow_r2
from trajsim.network import NO_ARC


def between(route_choice, origin, destination, count, decode="sample"):
    origins, destinations = (np.full(count, road) for road in route_choice.network.index_of([origin, destination]))
    keys = np.random.default_rng(0).integers(2**63, size=count)
    return route_choice.routes(origins, destinations, np.zeros(count, int), keys, decode)


@pytest.mark.parametrize(("dearer_s", "scale_s"), [(0, 3), (3, 3), (8, 4), (1, 0)])
def test_two_ways_split_by_the_logit_formula(town, dearer_s, scale_s):
    ways = Trips.from_routes(town, [along("c4 d4 e4 e5 f5"), along("c4 d4 d5 e5 f5")])
    turns = town.graph.arcs_along(*ways.paths).reshape(2, 4)[:, 1:]
    costs = np.full(len(town.graph.head), np.inf)
    costs[turns] = 10
    costs[turns[1, 2]] += dearer_s
    paths = between(LogitRouteChoice(town, costs, scale_s=scale_s), "c4-d4", "e5-f5", 20_000)
    share = np.mean(paths.nodes.reshape(-1, 4)[:, 1] == ways.edges[1])
    assert share == pytest.approx(1 / (1 + np.exp(-dearer_s / scale_s)) if scale_s else 1, abs=0.012)


@given(st.integers(0, 10**6), st.sampled_from([0.01, 3, 1e6]), st.integers(0, 60))
def test_the_logit_arrives_without_a_loop_wherever_there_is_a_way(logit_model, town, seed, scale_s, closures):
    rng = np.random.default_rng(seed)
    closed = rng.permutation(len(town)) < closures
    route_choice = trajsim.avoiding(LogitRouteChoice(town, logit_model.route_choice.costs, scale_s=scale_s), closed)
    origins, destinations, keys = rng.integers(len(town), size=(3, 50))
    paths = route_choice.routes(origins, destinations, keys % 48, keys)
    joined = np.flatnonzero(np.isfinite(route_choice.least_costs(origins, destinations)))
    np.testing.assert_array_equal(np.flatnonzero(paths.sizes), joined)
    paths = paths.take(joined)
    np.testing.assert_array_equal([paths.origins, paths.destinations], [origins[joined], destinations[joined]])
    np.testing.assert_array_equal(paths.without_loops().sizes, paths.sizes)
    assert not (town.graph.arcs_along(*paths) == NO_ARC).any()
    assert not np.delete(closed[paths.nodes], paths.offsets[:-1]).any()


def test_the_logit_model_learns_habits_and_keeps_the_totals(logit_model, driven, held_out, town):
    like = logit_model.generate(like=held_out)
    assert flow_r2(held_out, like) > 0.95 > flow_r2(held_out, Baselines(town).fastest(held_out))
    days = logit_model.generate(scale=3)
    assert len(days) == pytest.approx(len(driven), rel=0.02)
    assert days.distance_m.sum() == pytest.approx(driven.distance_m.sum(), rel=0.05)
    assert days.duration_s.sum() == pytest.approx(driven.duration_s.sum(), rel=0.05)
    with pytest.raises(TrajsimError, match="use sample or best"):
        logit_model.generate(decode="two-stage")


def test_a_logit_model_and_a_private_release_need_no_torch(trips_file, town_file, tmp_path):
    program = """
import sys, trajsim
from trajsim.privacy import flow_fitting
flow_fitting._TRIPS_PER_ROUND = 200
trips = trajsim.read_trips(sys.argv[1], trajsim.read_network(sys.argv[2]))
trajsim.release(trips, "out", epsilon=20, unit="trip", ledger="ledger")
for model in (trajsim.load("out/model.trajsim"), trajsim.LogitModel(cost_rounds=2).fit(trips)):
    print(model.kind, type(model.route_choice).__name__, model.generate(5).provenance)
print("torch" in sys.modules)
"""
    assert in_a_process("-c", program, trips_file, town_file, cwd=tmp_path).splitlines() == [
        "trip-model LogitRouteChoice private",
        "logit LogitRouteChoice synthetic",
        "False",
    ]


def test_each_part_changes_what_it_is_for_and_nothing_else(model, town):
    before = model.generate(seed=1)
    busier = model.replace(departures=replace(model.departures, rate=2 * model.departures.rate)).generate(seed=1)
    assert len(busier) == pytest.approx(2 * len(before), abs=1)

    slower = model.replace(travel_times=replace(model.travel_times, pace=2 * model.travel_times.pace))
    np.testing.assert_array_equal(slower.generate(seed=1).edges, before.edges)
    assert slower.generate(seed=1).duration_s.sum() == pytest.approx(2 * before.duration_s.sum(), rel=0.001)

    weights = np.zeros((2, len(town)))
    weights[[0, 1], town.index_of(["a0-b0", "f6-g6"])] = 1
    one_pair = model.replace(demand=trajsim.ODDemand.all_day(np.zeros(len(town), int), np.ones((1, 1)), weights))
    trips = one_pair.generate(seed=1)
    assert {(trips.route(row)[0], trips.route(row)[-1]) for row in range(len(trips))} == {("a0-b0", "f6-g6")}
    np.testing.assert_array_equal(trips.depart_ms, before.depart_ms)

    fastest = model.replace(route_choice=LogitRouteChoice(town, scale_s=0)).generate(like=before)
    np.testing.assert_array_equal(fastest.edges, Baselines(town).fastest(before).edges)
    assert same_trips(model.generate(seed=1), before)


@pytest.mark.parametrize("fitted", ["model", "logit_model"])
def test_other_costs_move_the_traffic(request, fitted, held_out, town):
    model = request.getfixturevalue(fitted)
    assert isinstance(model.route_choice, trajsim.RouteChoice)
    busiest = held_out.flows().argmax()
    through = held_out[(held_out.first_edge != busiest) & (held_out.last_edge != busiest)]
    tolled = model.route_choice.with_costs(model.route_choice.costs + 900 * (town.graph.head == busiest))
    before, after = (
        each.generate(like=through).flows()[busiest] for each in (model, model.replace(route_choice=tolled))
    )
    assert after < before / 20
    with pytest.raises(TrajsimError, match="positive numbers, one for each turn"):
        model.route_choice.with_costs(np.ones(3))


def test_the_users_own_zones_hold_the_real_matrix(driven, town):
    east = town.centre_xy[:, 0] > np.median(town.centre_xy[:, 0])
    zones = trajsim.Zones.from_labels(town, np.where(town.allowed, np.where(east, "east", "west"), "unused"))
    model = trajsim.LogitModel(cost_rounds=10).fit(driven, zones=zones)
    assert model.demand.pairs.shape == (3, 3)
    real, made = (
        np.bincount(2 * east[trips.first_edge] + east[trips.last_edge]) / len(trips)
        for trips in (driven, model.generate(5000))
    )
    np.testing.assert_allclose(made, real, atol=0.025)


def test_zones_from_a_file_may_overlap_leave_roads_out_and_be_empty(driven, town, tmp_path, caplog):
    west, east = ([edge for edge in town.tables.edge_ids if edge[0] in side] for side in ("abc", "cdef"))
    tazs = {"west": west, "lake": [], "east": east}
    text = "".join(f'<taz id="{name}" edges="{" ".join(edges)}"/>' for name, edges in tazs.items())
    (tmp_path / "zones.xml").write_text(f"<tazs>{text}</tazs>")
    zones = trajsim.read_zones(tmp_path / "zones.xml", town)
    assert set(zones.of_road[town.index_of(["g0-g1", "g6-g5"])]) == {2}
    model = trajsim.LogitModel(cost_rounds=4).fit(driven, zones=zones)
    assert "lie in no zone" in caplog.text
    real, made = (
        np.bincount(3 * zones.of_road[trips.first_edge] + zones.of_road[trips.last_edge], minlength=9) / len(trips)
        for trips in (driven, model.generate(5000))
    )
    np.testing.assert_allclose(made, real, atol=0.025)


def test_zones_from_labels_serve_a_matrix(logit_model, town, tmp_path):
    is_east = town.centre_xy[:, 0] > np.median(town.centre_xy[:, 0])
    zones = trajsim.Zones.from_labels(town, np.where(is_east, "east", "west"))
    (tmp_path / "od.csv").write_text("origin,destination,count\nwest,east,70\n")
    trajsim.export(
        trajsim.calibrate(logit_model, od=tmp_path / "od.csv", zones=zones).generate(),
        "od",
        tmp_path / "out",
        zones=zones,
        interval=1440,
    )
    rows = (tmp_path / "out" / "od.csv").read_text().splitlines()[1:]
    assert [row.rpartition(",")[0] for row in rows] == ["west,east,00:00,24:00,70,synthetic"]


def test_a_route_choice_keeps_to_its_vehicle_class(town):
    cars, buses = (
        between(LogitRouteChoice(town.view(vclass)), "a1-b1", "c1-d1", 1, "best") for vclass in ("passenger", "bus")
    )
    assert town.edge_ids.take(buses.nodes).to_pylist() == along("a1 b1 c1 d1")
    assert town.index_of(["b1-c1"]) not in cars.nodes


def test_a_model_made_from_parts_learns_the_rest_and_keeps_its_route_choice(model, held_out):
    refitted = model.replace().fit(held_out)
    assert refitted.route_choice is model.route_choice
    assert refitted.departures.trips_per_day == pytest.approx(len(held_out) / 3, rel=0.03)


def test_a_private_model_with_a_new_part_is_not_called_private(model):
    private = model.replace(provenance="private")
    assert private.generate(1).provenance == "private"
    assert private.replace(demand=model.demand).generate(1).provenance == "synthetic"


def test_parts_that_cannot_go_together_or_be_stored_are_refused(model, other_town_file, tmp_path):
    with pytest.raises(TrajsimError, match="different networks"):
        model.replace(route_choice=LogitRouteChoice(trajsim.read_network(other_town_file)))

    class Unregistered(LogitRouteChoice):
        pass

    with pytest.raises(TrajsimError, match="would open again as a LogitRouteChoice"):
        model.replace(route_choice=Unregistered(model.network)).save(tmp_path / "m.trajsim")
    with pytest.raises(TrajsimError, match="no route choice"):
        TripModel().fit(model.generate(20))


def test_a_rate_outside_the_hours_of_the_data_is_drawn(logit_model):
    departures = logit_model.departures
    rate = np.zeros_like(departures.rate)
    rate[:, [1, 40]] = 50
    changed = logit_model.replace(departures=replace(departures, rate=rate, span_ms=np.array([8, 20]) * 3_600_000))
    assert len(changed.generate()) == changed.summary["data"]["trips_per_day"] == 100


@pytest.mark.parametrize(("part", "field"), [("departures", "rate"), ("demand", "pairs"), ("travel_times", "seconds")])
@pytest.mark.parametrize("spoil", [lambda a: a * np.nan, lambda a: -a, lambda a: 0 * a, lambda a: a[:0]])
def test_a_part_that_would_give_nonsense_is_refused(logit_model, part, field, spoil):
    whole = getattr(logit_model, part)
    with pytest.raises(trajsim.TrajsimError, match=f"{part}.{field}"):
        logit_model.replace(**{part: replace(whole, **{field: spoil(getattr(whole, field))})})


def test_wrong_kinds_of_argument_are_refused(logit_model):
    for wrong in ({"demand": logit_model.departures}, {"provenance": "real"}, {"routes": None}):
        with pytest.raises(trajsim.TrajsimError, match=next(iter(wrong))):
            logit_model.replace(**wrong)
    with pytest.raises(trajsim.TrajsimError, match="for each road"):
        trajsim.avoiding(logit_model.route_choice, np.array([3, 4]))

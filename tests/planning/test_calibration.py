"""Calibration on simulated towns, whose true demand is known."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trajsim
from schemes import flow_on, r2, scheme
from studies import counts_file, line_network, passing, quarters_file, written
from support import drive, routes, same_trips
from trajsim import TrajsimError, sumo_programs
from trajsim.data import geh
from trajsim.loading.capacity import capacity_of
from trajsim.planning.calibration.slices import PROFILE

HOUR = {"begin": "08:00", "end": "09:00"}
WARM = {"begin": "07:00", "end": "09:00"}


@pytest.fixture(scope="module")
def truth(logit_model):
    """Ten times the fleet, and as many trips again from anywhere to anywhere."""
    town = logit_model.network
    anywhere = trajsim.ODDemand.all_day(np.zeros(len(town), int), np.ones((1, 1)), np.tile(town.main_part, (2, 1)))
    parts = [each.generate(5000, seed=9, **WARM) for each in (logit_model, logit_model.replace(demand=anywhere))]
    return trajsim.Trips.concat(parts)


@pytest.fixture(scope="module")
def counted(town):
    return np.random.default_rng(0).permutation(np.flatnonzero(town.main_part))[:55]


@pytest.fixture(scope="module")
def calibrated(logit_model, truth, counted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    counts = counts_file(folder / "counts.csv", truth.network, passing(truth, 8, 9), counted)
    trajsim.calibrate(logit_model, counts=counts, simulate=False).save(folder / "model.trajsim")
    return trajsim.load(folder / "model.trajsim")


def test_a_known_demand_is_recovered_on_roads_without_counts(calibrated, logit_model, truth, counted, town):
    true = passing(truth, 8, 9)
    trips = calibrated.generate(**WARM).checked()
    found = passing(trips, 8, 9)
    others = np.setdiff1d(np.flatnonzero(town.main_part), counted)
    fleet = passing(logit_model.generate(10_000, **WARM), 8, 9)
    assert geh(found, true)[counted].max() < 5
    assert r2(true[others], found[others]) > max(0.9, r2(true[others], fleet[others]))
    assert found @ town.length_m == pytest.approx(true @ town.length_m, rel=0.05)
    assert np.sum(trips.period == 8) == pytest.approx(np.sum(truth.period == 8), rel=0.15)
    assert 0.2 < calibrated.summary["calibration"]["share_like_the_fleet"] < 0.8


def test_the_ranges_hold_most_left_out_counts(calibrated, truth, town, tmp_path):
    every = counts_file(tmp_path / "all.csv", town, passing(truth, 8, 9), np.flatnonzero(town.main_part))
    report = trajsim.validate(calibrated, every, simulate=False).report
    assert (report["fitted_sites"]["counts"], report["left_out_sites"]["counts"]) == (55, town.main_part.sum() - 55)
    assert 0.65 < report["left_out_sites"]["within_the_80_percent_range"] < 0.97


def test_other_hours_follow_the_stated_profile(calibrated):
    hours = calibrated.summary["calibration"]["hours"]["working_day"]
    assert (hours["counted"], hours["from_the_daily_profile"]) == (["08:00-09:00"], ["00:00-08:00", "09:00-24:00"])
    night, peak = (len(calibrated.generate(begin=f"{hour}:00", end=f"{hour + 1}:00")) for hour in (3, 8))
    assert night / peak == pytest.approx(PROFILE[12] / PROFILE[32], rel=0.02)
    assert calibrated.nominal_date.weekday() < 5


def test_another_segment_takes_the_pools_routes_only_where_it_may_drive(calibrated, town):
    (cars,) = calibrated.segments
    banned = trajsim.avoiding(cars.route_choice, trajsim.roads_at(town, ["c3-d3"]))
    segment = trajsim.Segment("", cars.departures, cars.demand, banned, cars.travel_times)
    before, after = (each.generate(**HOUR) for each in (calibrated, calibrated.replace(segments=[segment])))
    passing = after[after.first_edge != town.index_of(["c3-d3"])]
    assert flow_on(passing, "c3-d3") == 0 < flow_on(before, "c3-d3")
    assert {tuple(each) for each in routes(before) if "c3-d3" not in each} <= set(map(tuple, routes(after)))


def test_it_is_a_model_like_any_other(calibrated, town_file, tmp_path):
    base = calibrated.generate(**HOUR)
    assert same_trips(base, calibrated.generate(**HOUR))
    assert routes(base) != routes(calibrated.generate(**HOUR, seed=1))
    assert len(calibrated.generate(77)) == 77
    closed = calibrated.generate(**HOUR, close="c3-d3").checked()
    assert flow_on(base, "c3-d3") > 0 == flow_on(closed, "c3-d3")
    assert len(closed) + sum(closed.report["left_out"].values()) == len(base)
    slowed = trajsim.adapt(calibrated, scheme(town_file, tmp_path, edge='<edge id="c3-d3" speed="1"/>'))
    slowed.save(tmp_path / "slowed.trajsim")
    after = trajsim.load(tmp_path / "slowed.trajsim").generate(**HOUR).checked()
    assert flow_on(after, "c3-d3") < flow_on(base, "c3-d3") / 4
    assert all(a == b for a, b in zip(routes(base), routes(after), strict=True) if "c3-d3" not in a)
    assert {route[0] for route in routes(calibrated.surge(base.depart_ms[:9], origin="a0-b0").collect())} == {"a0-b0"}


def test_a_district_keeps_the_calibrated_flows(calibrated, town, town_file, tmp_path):
    kept = [edge for edge in town.tables.edge_ids if set(edge) <= set("cdefg23456-")]
    district = trajsim.adapt(calibrated, scheme(town_file, tmp_path, "--keep-edges.explicit", ",".join(kept)))
    whole = passing(calibrated.generate(**WARM), 8, 9)[town.index_of(district.network.tables.edge_ids)]
    own = passing(district.generate(**WARM).checked(), 8, 9)
    assert geh(own, whole).max() < 4
    assert own.sum() == pytest.approx(whole.sum(), rel=0.02)


def test_a_private_model_stays_private(logit_model, tmp_path):
    counts = written(tmp_path / "counts.csv", "edge,aadt", [("c3-d3", 5000), ("a0-b0", 0)])
    model = trajsim.calibrate(logit_model.replace(provenance="private"), counts=counts, simulate=False)
    day = model.generate()
    assert day.provenance == "private"
    assert flow_on(day, "c3-d3") == pytest.approx(5000, rel=0.05)
    assert flow_on(day, "a0-b0") < 30


def test_counts_alone_by_turn_class_and_both_directions(cli, town_file, tmp_path):
    rows = [
        ("c3-d3", "", "", "", "all", 600), ("c3-d3", "", "", "", "truck", 100), ("b5-c5", "both", "", "", "all", 300),
        ("", "", "e1-e2", "e2-f2", "all", 150), ("c3-d3", "", "", "", "car", 400),
    ]  # fmt: skip
    counts = written(tmp_path / "counts.csv", "edge,direction,from,to,class,count", rows)
    cli(
        "calibrate",
        "--net",
        town_file,
        "--counts",
        counts,
        "--no-simulate",
        "--begin",
        "08:00",
        "--end",
        "09:00",
        "-o",
        tmp_path / "m.trajsim",
    )
    trips = trajsim.load(tmp_path / "m.trajsim").generate(**HOUR).checked()
    found = [
        flow_on(trips, "c3-d3"), flow_on(trips[trips.vclasses == "truck"], "c3-d3"), flow_on(trips, "b5-c5", "c5-b5"),
        sum("e1-e2 e2-f2" in " ".join(route) for route in routes(trips)),
    ]  # fmt: skip
    assert geh(np.array(found), np.array([600, 100, 300, 150])).max() < 2.5


def zones_of(folder, **zones):
    (folder / "zones.xml").write_text(
        "<tazs>" + "".join(f'<taz id="{n}" edges="{e}"/>' for n, e in zones.items()) + "</tazs>"
    )
    return folder / "zones.xml"


def test_a_count_is_of_those_who_pass_whenever_they_set_out(tmp_path):
    """The counted road lies a quarter of an hour from the only origin."""
    network = line_network(
        tmp_path, ("far", (0, 0), (7800, 0), 'speed="10"'), ("here", (7800, 0), (7900, 0), 'speed="10"')
    )
    quarters = [("07:45", "08:00", 100), ("08:00", "08:15", 250), ("08:15", "08:30", 40), ("08:30", "08:45", 100)]
    model = trajsim.calibrate(
        network,
        counts=written(tmp_path / "c.csv", "edge,begin,end,count", [("here", *each) for each in quarters]),
        od=written(tmp_path / "od.csv", "origin,destination,begin,end,count", [("A", "B", "07:00", "09:00", 800)]),
        zones=zones_of(tmp_path, A="far", B="here"),
        simulate=False,
    )
    trips = model.generate(**WARM)
    found = [passing(trips, hour, hour + 0.25)[1] for hour in (8, 8.25, 8.5)]
    assert found == pytest.approx([250, 40, 100], abs=25)


def test_counts_move_a_matrix_onto_the_slower_of_two_roads(tmp_path):
    network = line_network(
        tmp_path,
        ("in", (-200, 0), (0, 0), 'numLanes="2"'),
        ("direct", (0, 0), (1000, 0), ""),
        ("up", (0, 0), (500, 500), ""),
        ("down", (500, 500), (1000, 0), ""),
        ("out", (1000, 0), (1200, 0), 'numLanes="2"'),
    )
    model = trajsim.calibrate(
        network, counts=written(tmp_path / "c.csv", "edge,count", [("direct", 600), ("up", 400)]),
        od=written(tmp_path / "od.csv", "origin,destination,count", [("A", "B", 800)]),
        zones=zones_of(tmp_path, A="in", B="out"), simulate=False, **HOUR,
    )  # fmt: skip
    trips = model.generate(**HOUR)
    assert [flow_on(trips, edge) for edge in ("direct", "up", "in", "out")] == pytest.approx(
        [600, 400, 1000, 1000], rel=0.08
    )


def test_an_option_reaches_whichever_of_the_two_files_needs_it(tmp_path):
    network = line_network(tmp_path, ("in", (-200, 0), (0, 0), ""), ("out", (0, 0), (500, 0), ""))
    rows = [("A", "B", "03/06/2024", "car", 250), ("A", "B", "03/06/2024", "K9", 40)]
    files = {
        "counts": written(tmp_path / "c.csv", "edge,class,count", [("in", "car", 300)]),
        "od": written(tmp_path / "od.csv", "origin,destination,date,class,count", rows),
        "zones": zones_of(tmp_path, A="in", B="out"),
    }
    options = {"classes": {"K9": "truck"}, "date_order": "day-first", "simulate": False, **HOUR}
    trips = trajsim.calibrate(network, **files, **options).generate(**HOUR)
    assert (trips.vclasses == "truck").sum() == pytest.approx(40, abs=2)
    assert (trips.vclasses == "passenger").sum() == pytest.approx(300, rel=0.08)
    with pytest.raises(TrajsimError, match=r"`crs` has no effect on .*c\.csv or .*od\.csv"):
        trajsim.calibrate(network, **files, **options, crs="EPSG:3857")


def test_impossible_counts_are_named_and_not_forced(town, tmp_path):
    rows = [
        ("c3-d3", "", "", 400),
        ("d1-d2", "", "", 9000),
        ("x-y", "", "", 50),
        ("b1-c1", "", "", 60),
        ("", "a2-b2", "b2-b3", 70),
        ("", "c3-d3", "d3-e3", 900),
        ("a1-a0", "", "", 500),
        ("a0-b0", "", "", 20),
    ]
    model = trajsim.calibrate(
        town, counts=written(tmp_path / "c.csv", "edge,from,to,count", rows), simulate=False, **HOUR
    )
    named = {
        kind: {each["edge"] for each in model.summary["calibration"][kind]}
        for kind in ("over_capacity", "on_no_route", "contradictory")
    }
    assert named == {
        "over_capacity": {"d1-d2"},
        "on_no_route": {"b1-c1"},
        "contradictory": {"c3-d3 > d3-e3", "a1-a0", "a0-b0"},
    }
    assert model.summary["calibration"]["counts"]["not_on_the_network"] == ["a2-b2 b2-b3"]  # the turn is banned
    flows = model.generate(**HOUR).flows()
    assert (flows < capacity_of(town)).all()
    assert flows[town.index_of(["c3-d3", "x-y"])] == pytest.approx([400, 50], rel=0.2)  # the second is an island


def test_through_traffic_enters_at_the_edge_and_the_default_export_flows(berlin, tmp_path):
    """The map has signals, and the counts are of its widest roads."""
    roads = np.argsort(-berlin.lanes * berlin.length_m * berlin.main_part)[:8]
    counts = counts_file(tmp_path / "c.csv", berlin, np.full(len(berlin), 300), roads)
    model = trajsim.calibrate(berlin, counts=counts, simulate=False)
    assert model.summary["calibration"]["share_across_the_edge"] > 0.3
    validation = trajsim.validate(model, tmp_path / "c.csv")
    report = validation.report
    assert report["sumo"][0]["verdict"] == "flowed"
    assert report["passes"]
    high = validation.road_ranges(8)[1]
    assert high[berlin.main_part].all()
    assert not high[~berlin.allowed].any()


def test_capacity_is_what_sumo_discharges(tmp_path):
    network = line_network(
        tmp_path,
        ("a", (0, 0), (500, 0), 'speed="14"'),
        ("b", (500, 0), (900, 0), 'speed="14"'),
        ("c", (500, 300), (500, 0), ""),
    )
    signalled = scheme(tmp_path / "lines.net.xml", tmp_path, "--tls.set", "n500_0")
    for each in (network, signalled):
        trips = trajsim.Trips.from_routes(each, [["a", "b"]] * 1500)
        trajsim.export(trips, "sumo", tmp_path / "run")
        arrivals = drive("-c", tmp_path / "run" / "scenario.sumocfg", "--end", 30_700, folder=tmp_path)[1]
        assert 2 * len(arrivals) == pytest.approx(capacity_of(each)[0], rel=0.2)


def test_a_matrix_alone_comes_back_as_it_is(cli, town, town_file, tmp_path):
    zones = quarters_file(tmp_path / "zones.xml", town)
    cells = [
        ("SW", "NE", "07:00", "08:00", 300), ("NE", "NE", "07:00", "08:00", 41), ("NW", "SE", "07:00", "08:00", 1),
        ("NE", "SW", "17:00", "18:00", 123),
    ]  # fmt: skip
    od = written(tmp_path / "od.csv", "origin,destination,begin,end,count", cells)
    assert (
        cli("calibrate", "--net", town_file, "--od", od, "--zones", zones, "-o", tmp_path / "m.trajsim")[
            "overloaded_roads"
        ]
        == []
    )
    for seed in (0, 1):
        cli(
            "export", tmp_path / "m.trajsim", "--format", "od", "--zones", zones, "--seed", seed, "-o", tmp_path / "out"
        )
        assert set(pd.read_csv(tmp_path / "out" / "od.csv").drop(columns="date").itertuples(index=False)) == {
            (*each, "synthetic") for each in cells
        }
    sumo_programs.run("od2trips", "-n", zones, "-z", tmp_path / "out" / "od.xml", "-o", tmp_path / "trips.xml")
    assert (tmp_path / "trips.xml").read_text().count("<trip ") == 465


def test_sources_and_sinks_keep_their_weights_and_overloads_are_named(town, tmp_path):
    (tmp_path / "zones.xml").write_text(
        '<additional><taz id="A"><tazSource id="a3-b3" weight="3"/><tazSource id="a0-b0" weight="1"/>'
        '<tazSink id="b3-a3" weight="1"/></taz><taz id="B"><tazSource id="g3-f3" weight="1"/>'
        '<tazSink id="f3-g3" weight="1"/><tazSink id="f6-g6" weight="0"/></taz><taz id="C" edges="x-y"/></additional>'
    )
    od = written(tmp_path / "od.csv", "origin,destination,count", [("A", "B", 4000), ("A", "C", 5)])
    model = trajsim.calibrate(town, od=od, zones=tmp_path / "zones.xml", **HOUR)
    ends = Counter((route[0], route[-1]) for route in routes(model.generate()))
    assert ends == pytest.approx({("a3-b3", "f3-g3"): 3000, ("a0-b0", "f3-g3"): 1000}, abs=40)
    figures = model.summary["calibration"]
    assert {"edge": "f3-g3", "cars_per_hour": 4000, "capacity": 1982} in figures["overloaded_roads"]
    assert figures["matrix_trips"]["not_joined"] == ["A to C"]
    with pytest.raises(TrajsimError, match="have no route"):
        trajsim.calibrate(
            town, od=written(od, "origin,destination,count", [("A", "C", 5)]), zones=tmp_path / "zones.xml"
        )


def test_counts_of_both_kinds_of_day_are_drawn_on_their_dates(town, tmp_path):
    counts = written(
        tmp_path / "c.csv", "edge,date,hour,count", [("c3-d3", "2024-05-10", 8, 500), ("c3-d3", "2024-05-11", 8, 100)]
    )
    model = trajsim.calibrate(town, counts=counts, simulate=False)
    flows = [flow_on(model.generate(date=date, **HOUR), "c3-d3") for date in (None, "2025-03-03", "2025-03-02")]
    assert flows == pytest.approx([500, 500, 100], abs=35)


def test_a_damaged_pool_is_refused(calibrated):
    demand = replace(calibrated.demand, ends=calibrated.demand.ends + 10**6)
    with pytest.raises(TrajsimError, match="do not fit"):
        calibrated.replace(demand=demand)

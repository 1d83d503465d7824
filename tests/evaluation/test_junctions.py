"""Junction tables and journey times, against what SUMO itself measures and what a designer would work out."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import trajsim
from schemes import converted, scheme
from studies import crossroads, line_network, turning, written
from support import drive
from trajsim import TrajsimError
from trajsim.network import Names


def rows_of(tables):
    return tables.to_dataframe().set_index(["edge", "movement"])


def test_a_signals_figures_are_those_that_sumo_measures(tmp_path):
    network = crossroads(tmp_path)
    base, busier = (turning(network, we=flow, sn=200, ne=60) for flow in (400, 1100))
    comparison = trajsim.compare(base, busier, seeds=2, routes={"across": ["wc", "ce"]})
    rows = rows_of(comparison.junctions)
    main, left = rows.loc["wc", "through"], rows.loc["nc", "left"]
    assert (main["flow_veh_h_before"], main["flow_veh_h_after"], main["flow_veh_h_change"]) == (400, 1100, 700)
    assert (main["name"], main["period"]) == ("Main Street and <First> Road", "08:00-08:30")
    assert main["street"] == "Main Street, eastbound, to <First> Road"
    # 42 s of green in 90 s let about 840 vehicles an hour through.
    assert (main["saturation_before"], main["saturation_after"]) == pytest.approx((400 / 840, 1100 / 840), rel=0.07)
    assert main["delay_s_change_low"] < main["delay_s_change"] < main["delay_s_change_high"]
    assert main["queue_veh_after"] == pytest.approx((1100 - 840) / 2, rel=0.2)  # with those who wait to enter the map

    trajsim.export(base, "sumo", tmp_path / "out")
    (tmp_path / "e2.xml").write_text(
        '<additional><e2Detector id="q" lane="wc_0" pos="0" endPos="-0.1" period="99999" file="q.xml"/></additional>'
    )
    drive("-c", tmp_path / "out" / "scenario.sumocfg", "-a", tmp_path / "e2.xml", "--seed", 0, folder=tmp_path)
    trips = pd.DataFrame([each.attrib for each in ElementTree.parse(tmp_path / "tripinfo.xml").iter("tripinfo")])
    means = trips[["waitingTime", "timeLoss", "duration"]].astype(float).groupby(trips["departLane"]).mean()
    for row, lane in ((main, "wc_0"), (left, "nc_0")):  # the left turn waits within the junction too
        assert means["waitingTime"][lane] < row["delay_s_before"] < means["timeLoss"][lane] + 2
    longest = max(
        int(each.get("maxJamLengthInVehicles")) for each in ElementTree.parse(tmp_path / "q.xml").iter("interval")
    )
    assert main["queue_veh_before"] == pytest.approx(longest, abs=2.5)
    (route,) = comparison.report["junctions"]["routes"]
    assert route["time_s_before"] == pytest.approx(means["duration"]["wc_0"], rel=0.04)
    assert route["time_s_change"] == pytest.approx(main["delay_s_change"], rel=0.03)
    assert (route["km_before"], route["share_driven_before"]) == (0.8, 1)


def test_giving_way_lowers_the_capacity_and_a_shared_lane_has_one_degree(tmp_path):
    network = crossroads(tmp_path, "priority")
    quiet, busy = (turning(network, sn=200, se=100, we=flow, ew=flow) for flow in (10, 400))
    rows = rows_of(trajsim.compare(quiet, busy, simulate=False).junctions)
    assert rows["saturation_before"]["sc"].tolist() == pytest.approx([300 / 1350] * 3, rel=0.15)
    assert 0.5 < rows["saturation_after"]["sc", "all"] < 0.8  # SUMO lets about 490 an hour cross 800
    assert rows["flow_veh_h_after"]["sc"].to_dict() == {"all": 300, "through": 200, "right": 100}


def test_a_queue_counts_for_its_junction_however_the_approach_is_cut(tmp_path):
    network = crossroads(tmp_path)
    cut = scheme(
        tmp_path / "x.net.xml", tmp_path, edge='<edge id="wc"><split pos="-12" idBefore="far" idAfter="wc"/></edge>'
    )
    trips = turning(network, we=700)
    routes = {"by the old id": ["wc", "ce"], "by a new one": ["far", "ce"]}
    tables = trajsim.compare(trips, trajsim.adapt(trips, cut), simulate=False, routes=routes).junctions
    assert tables.journey_times()["km_change"].tolist() == [0, 0]
    row = rows_of(tables).loc["wc", "all"]
    assert row["delay_s_after"] == pytest.approx(row["delay_s_before"], rel=0.2)
    assert row["queue_veh_after"] == pytest.approx(row["queue_veh_before"], rel=0.2)


def test_a_roundabout_is_one_junction_with_the_movements_that_it_replaces(tmp_path):
    network = crossroads(tmp_path)
    ring = {"S": (0, -20), "E": (20, 0), "N": (0, 20), "W": (-20, 0)}
    edges = [(a + b, ring[a], ring[b], 'speed="8" priority="3"') for a, b in ("SE", "EN", "NW", "WS")]
    for name, (x, y) in ring.items():
        edges += [
            (f"{name.lower()}c", (20 * x, 20 * y), (x, y), ""),
            (f"c{name.lower()}", (x, y), (20 * x, 20 * y), ""),
        ]
    trips = turning(network, wn=120, we=240)
    line_network(tmp_path, *edges)
    roundabout = scheme(tmp_path / "lines.net.xml", tmp_path, edge='<roundabout edges="SE EN NW WS"/>')
    comparison = trajsim.compare(trips, trajsim.adapt(trips, roundabout), simulate=False)
    rows = rows_of(comparison.junctions)
    assert rows["junction"].nunique() == 1
    assert comparison.report["diverted"]["trips"] == 0
    assert "builds a roundabout (junction" in comparison.report["answer"][0]
    assert "removes a signal (" in comparison.report["answer"][0]
    for side in ("before", "after"):
        assert rows[f"flow_veh_h_{side}"]["wc"].to_dict() == {"all": 360, "left": 120, "through": 240}


def test_evaluate_writes_the_tables_of_the_counted_hour_with_their_intervals(cli, tmp_path):
    turning(crossroads(tmp_path), 60, we=300, sn=120).save(tmp_path / "t.parquet")
    counts = written(tmp_path / "c.csv", "edge,begin,end,count", [("wc", "08:00", "09:00", 600)])
    command = "evaluate", tmp_path / "t.parquet", "--net", tmp_path / "x.net.xml", "--counts", counts
    for _ in range(2):  # the second run replaces the files of the first
        more = "--csv", tmp_path / "j.csv", "--route", "=cmd=wc,ce", "--junction", "main & <first>", "--seeds", 2
        report = cli(*command, *more)
    table = pd.read_csv(tmp_path / "j.csv").set_index(["edge", "movement"])
    assert table["flow_veh_h"].to_dict() == {
        ("sc", "all"): 120,
        ("sc", "through"): 120,
        ("wc", "all"): 300,
        ("wc", "through"): 300,
    }
    assert (table["delay_s_low"] < table["delay_s_high"]).all()
    assert pd.read_csv(tmp_path / "j-routes.csv")["route"].tolist() == ["'=cmd"]
    level = report["all_sites"]["flow_over_count"]
    assert level == pytest.approx(0.5, abs=0.02)
    assert report["failures"] == [
        "1 of the 1 hourly counts are missed; fewer than 15% may be.",
        f"At those counts the model has {level:.2f} times the counted traffic as a whole.",
    ]
    assert report["worst_sites"][0]["street"] == "Main Street, eastbound, to <First> Road"
    assert "--csv has no effect on a score on paper" in cli.refusal(
        *command, "--no-simulate", "--csv", tmp_path / "k.csv"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"junctions": ["Main & Second"]}, "no junction 'Main & Second'"),
        ({"junctions": ["w"]}, "No traffic can pass the junction 'w'"),
        ({"routes": {"back": ["ce", "wc"]}}, "has no way from ce to wc"),
        ({"routes": {"far": ["wc", "mars"]}}, "'mars'"),
    ],
)
def test_what_is_not_on_the_network_is_refused(options, message, tmp_path):
    trips = turning(crossroads(tmp_path), we=10)
    with pytest.raises(TrajsimError, match=message):
        trajsim.compare(trips, trips, **options)


def test_a_scheme_is_told_by_its_edits_and_a_rebuilt_network_has_none(tmp_path):
    network = crossroads(tmp_path)
    trips = turning(network, we=60)
    net = tmp_path / "x.net.xml"
    schemes = {
        "has the same roads, signal plans and demand as the base": scheme(net, tmp_path, "--prefix", "new"),
        "retimes a signal (Main Street and <First> Road)": crossroads(
            tmp_path / "b", "traffic_light", "--tls.cycle.time", 60
        ),
        "removes a signal (Main Street and <First> Road)": crossroads(tmp_path / "c", "priority"),
        "changes who may use a road (Main Street)": scheme(net, tmp_path, edge='<edge id="cw" disallow="truck"/>'),
    }
    for words, edited in schemes.items():
        report = trajsim.compare(trips, trajsim.adapt(trips, edited), simulate=False).report
        assert report["answer"][:2] == [
            f"The scheme {words}.",
            "The figures are of departures on a working day, 08:00-08:30, by the queue model.",
        ]
    banned = trajsim.read_network(converted(net, tmp_path, connection='<delete from="sc" to="cw"/>'))
    assert (
        trajsim.compare(trips, trajsim.adapt(trips, banned), simulate=False)
        .report["edits"][0]
        .endswith("(edge cw) is banned.")
    )


def test_sides_of_other_hours_and_a_route_that_one_side_lacks(tmp_path):
    trips = turning(crossroads(tmp_path), we=60)
    later = replace(trips, depart_ms=trips.depart_ms + 12 * 3_600_000)
    assert trajsim.compare(trips, later, simulate=False).report["notes"][0] == (
        "The two sides are of different hours: 08:00-08:30 before, and 20:00-20:30 after."
    )
    without = trajsim.adapt(trips, scheme(tmp_path / "x.net.xml", tmp_path, "--remove-edges.explicit", "cn"))
    (route,) = trajsim.compare(trips, without, simulate=False, routes={"north": ["sc", "cn"]}).report["junctions"][
        "routes"
    ]
    assert (route["km_before"], "km_after" in route) == (0.8, False)


def test_roads_are_named_by_their_street_and_its_crossings_from_any_map(tmp_path):
    lines = {"Main Street": "0 0, 1 0, 2 0, 3 0", "First": "1 -1, 1 0, 1 1", "Second": "2 0, 2 1", "": "3 0, 3 1"}
    points = {
        name: [[13 + int(each) / 500 for each in point.split()] for point in line.split(", ")]
        for name, line in lines.items()
    }
    rows = [(name, '"LINESTRING (' + ", ".join(f"{x} {y}" for x, y in each) + ')"') for name, each in points.items()]
    nodes = {tuple(point): 0 for each in points.values() for point in each}
    nodes = {point: 1 + number for number, point in enumerate(nodes)}
    osm = [f'<node id="{number}" lon="{x}" lat="{y}"/>' for (x, y), number in nodes.items()]
    for number, (name, each) in enumerate(points.items(), 1):
        tags = '<tag k="highway" v="residential"/>' + f'<tag k="name" v="{name}"/>' * bool(name)
        osm.append(f'<way id="{number}">' + "".join(f'<nd ref="{nodes[tuple(at)]}"/>' for at in each) + f"{tags}</way>")
    (tmp_path / "m.osm").write_text(f"<osm>{''.join(osm)}</osm>")
    for source in (tmp_path / "m.osm", written(tmp_path / "m.csv", "name,geometry", rows)):
        network = trajsim.build_network(source)
        described = set(map(Names(network).road, np.flatnonzero(network.allowed)))
        assert {
            "Main Street, eastbound, from First to Second",
            "Main Street, westbound, from Second to First",
            "Second, southbound, to Main Street",
        } < described

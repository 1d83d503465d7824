"""Validation against counts, and the exports of flows."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trajsim
from studies import click_road, counts_file, opened_in_a_browser, passing, written
from support import NOON_MS, along, routes
from trajsim import TrajsimError
from trajsim.data import Counts, Site, geh, is_in_flow_band
from trajsim.evaluation.validation.screenlines import screenline_checks
from trajsim.evaluation.validation.text import validation_text
from trajsim.planning.calibration.criteria import judged, misses

on_paper = partial(trajsim.validate, simulate=False)


@pytest.fixture(scope="module")
def steady(town):
    """From 11:00 to 13:00, 600 vehicles an hour go east and 120 north."""
    east = NOON_MS + 6000 * np.arange(-600, 600)
    ways = [along("a3 b3 c3 d3 e3")] * 1200 + [along("b4 b5 b6 c6")] * 240
    return trajsim.Trips.from_routes(town, ways, depart_ms=np.append(east, east[::5]))


def test_geh_and_the_flow_bands_are_those_of_the_guidance():
    assert geh(np.array([1100.0, 0]), np.array([1000.0, 0])) == pytest.approx([3.086, 0], abs=1e-3)
    flow, count = np.array([[700, 701, 1150, 1151, 3400, 3401], [600, 600, 1000, 1000, 3000, 3000]])
    assert is_in_flow_band(flow, count).tolist() == [True, False] * 3


def test_known_flows_get_their_scores_reasons_and_screenlines(steady, tmp_path):
    rows = [
        ("b3-c3", "river", "12:00", "13:00", 590),
        ("b6-c6", "river", "12:00", "13:00", 125),
        ("c3-d3", "rail", "12:00", "12:30", 200),
        ("a0-b0", "", "12:00", "13:00", 80),
        ("c3-b3", "", "12:00", "13:00", 600),
        ("b3-c3", "", "17:00", "18:00", 5),
    ]
    report = on_paper(steady, written(tmp_path / "c.csv", "edge,screenline,begin,end,count", rows)).report
    assert {each["edge"]: each["flow"] for each in report["sites"]} == {
        "b3-c3": 600,
        "b6-c6": 120,
        "c3-d3": 600,
        "a0-b0": 0,
        "c3-b3": 0,
    }
    assert (report["all_sites"]["geh_under_5"], report["all_sites"]["in_flow_band"], report["passes"]) == (
        0.4,
        0.6,
        False,
    )
    assert {line["screenline"]: line["passes"] for line in report["screenlines"]["lines"]} == {
        "river": True,
        "rail": False,
    }
    reasons = {each["edge"]: each["likely_reason"] for each in report["worst_sites"]}
    assert "opposite direction" in reasons["c3-b3"]
    assert "no trip passes" in reasons["a0-b0"]
    assert report["not_scored"] == {"outside the hours of the trips": 1}


def counted(town, *rows, screenline=""):
    """Counts from rows of edges, a first and a last hour, a count and perhaps a class."""
    names = list(dict.fromkeys(row[0] for row in rows))
    sites = [
        Site(name, tuple((road, -1) for road in town.index_of(name.split()).tolist()), screenline=screenline)
        for name in names
    ]
    site, begin, end, count = np.array([(names.index(row[0]), *row[1:4]) for row in rows], float).T
    vclass = np.array(["".join(row[4:]) for row in rows], object)
    seconds = (3600 * np.stack([begin, end])).astype(np.int64)
    return Counts(town, sites, site.astype(np.int64), *seconds, count, vclass, np.zeros(len(rows), bool))


def test_each_link_may_pass_by_either_criterion(town):
    counts = counted(town, ("a0-b0", 8, 9, 20), ("b0-c0", 8, 9, 8000))
    scores = judged(counts, np.array([110.0, 8420]))
    assert (scores["geh_under_5"], scores["in_flow_band"], scores["accepted"], scores["passes"]) == (0.5, 0.5, 1, True)


@pytest.mark.parametrize(("good", "of", "passes"), [(17, 20, False), (18, 20, True), (2551, 3001, True)])
def test_more_than_85_percent_must_pass(town, good, of, passes):
    counts = counted(town, *[("a0-b0", 8, 9, 500)] * of)
    assert judged(counts, 500.0 * (np.arange(of) < good))["passes"] is passes


@pytest.mark.parametrize("hours", [(0, 24), (7, 19), (7, 10)])
@pytest.mark.parametrize("total", [60, 300, 2000, 40_000])
def test_a_total_is_not_met_by_a_sliver_of_its_traffic(town, hours, total):
    counts = counted(town, ("a0-b0", *hours, total), ("b0-c0", *hours, total))
    for share, passes in ((0.02, False), (0.95, True), (1.5, False)):
        scores = judged(counts, share * counts.per_hour)
        assert (scores["passes"], scores["geh_under_5"], scores["in_flow_band"]) == (passes, None, None)
    assert misses(counts, 0.02 * counts.per_hour).min() > 1 > misses(counts, 0.95 * counts.per_hour).max()


@pytest.mark.parametrize(("hours", "total"), [((0, 24), 13_000), ((7, 9), 0.14 * 13_000)])
@pytest.mark.parametrize(("error", "passes"), [(0.3, True), (0.32, False)])
def test_a_road_of_13000_a_day_may_be_off_by_31_percent_in_any_period(town, hours, total, error, passes):
    counts = counted(town, ("a0-b0", *hours, total), ("b0-c0", *hours, total))
    (only,) = judged(counts, counts.per_hour * [1 - error, 1 + error])["totals"]["ranges"]
    assert (only["vehicles_a_day"], only["rmse_over_mean"], only["passes"]) == ("12,500 to 14,999", error, passes)


@pytest.mark.parametrize(("hour", "day", "passes"), [(600, 240, True), (600, 2400, False), (900, 240, False)])
def test_a_mix_must_pass_both_rules_each_in_its_own_unit(steady, town, hour, day, passes, tmp_path):
    validation = trajsim.validate(steady, counted(town, ("b3-c3", 12, 13, hour), ("b5-b6", 0, 24, day)))
    report = validation.report
    assert report["passes"] is passes
    assert [(each["count"], each["flow"], each["unit"], each["geh"] is None) for each in report["sites"]] == [
        (hour, pytest.approx(600, abs=3), "vehicles an hour", False),
        (day, 240, "vehicles", True),
    ]
    assert "by TAG unit M3.1 and Ohio's standard for totals." in validation_text(json.loads(json.dumps(report)))
    trajsim.write_report(validation, tmp_path / "v.html")
    assert "Totals by their range of traffic" in (tmp_path / "v.html").read_text("utf-8")


def test_a_total_on_the_wrong_side_is_explained(steady, town):
    counts = counted(town, ("b6-b5", 0, 24, 240), ("c3-d3", 0, 24, 1200))
    (worst,) = on_paper(steady, counts).report["worst_sites"]
    assert worst["likely_reason"] == "the count fits the opposite direction"


def test_a_lone_quarter_of_an_hour_is_scaled_up_and_that_is_said(steady, town):
    report = on_paper(steady, counted(town, ("b3-c3", 12, 12.25, 100))).report
    assert (report["sites"][0]["count"], report["sites"][0]["flow"], report["passes"]) == (400, 600, False)
    assert "less than an hour" in report["notes"][0]


@pytest.mark.parametrize("main", [(1000, "passenger"), (1035, "")])
def test_small_classes_do_not_outvote_their_link(steady, town, main):
    small = ("delivery", "truck", "trailer", "bus", "coach", "motorcycle", "moped", "bicycle")
    rows = [("b3-c3", begin, begin + 0.5, 2.5, name) for name in small for begin in (12, 12.5)]
    halves = [("b3-c3", begin, begin + 0.5, main[0] / 2, main[1]) for begin in (12, 12.5)]
    report = on_paper(steady, counted(town, *rows, *(halves if main[1] else [("b3-c3", 12, 13, *main)]))).report
    assert [(each["count"], each["flow"]) for each in report["sites"]] == [(1035, 600)]
    assert not report["passes"]
    assert (report["classes"]["bicycle"]["counted"], report["classes"]["truck"]["modelled"]) == (5, 0)
    assert list(report["not_scored"].values()) == [2]


def test_bicycles_are_no_part_of_a_count_without_a_class_unless_the_network_is_theirs(steady, town):
    mixed = replace(steady, extras={"vclass": pa.array(["bicycle", "truck"] * (len(steady) // 2))})
    for network, vclass, flow in ((town, "", 300), (town, "bicycle", 300), (town.view("bicycle"), "", 600)):
        assert on_paper(mixed, counted(network, ("b3-c3", 12, 13, 600, vclass))).flow.tolist() == [flow]


def test_calibration_takes_no_bicycles_from_a_daily_total_and_gives_it_no_geh(town):
    counts = counted(town, ("b3-c3", 0, 24, 3000), ("b3-c3", 0, 24, 1500, "bicycle"))
    model = trajsim.calibrate(town, counts=counts, simulate=False)
    assert model.summary["calibration"]["fitted"]["geh_under_5"] is None
    assert on_paper(model, counts).report["sites"][0]["flow"] == pytest.approx(3000, rel=0.1)


@pytest.mark.parametrize(
    "ways",
    [
        {"to the east": "b1-c1 b3-c3 c5-d5", "to the west": "c1-b1 d3-c3"},
        {"to the north": "b2-b3", "to the south": "b4-b3"},
        {"inbound": "a3-b3 e3-d3 c1-c2 c5-c4 a2-b2", "outbound": "b3-a3 d3-e3 c2-c1 c4-c5"},
        {"to the north-east": "d0-e0 d1-e1 d2-e2 c3-c4 b3-b4 a3-a4", "to the south-west": "e1-d1 b4-b3"},
    ],
)
def test_screenlines_are_summed_by_the_direction_of_crossing(town, ways):
    one, other = (edges.split() for edges in ways.values())
    counts = counted(town, *[(edge, 8, 9, 500) for edge in one + other], screenline="line")
    found = screenline_checks(counts, 500 + np.array([400 / len(one)] * len(one) + [-400 / len(other)] * len(other)))
    assert {each["direction"]: " ".join(each["edges"]) for each in found["crossings"]} == ways
    assert not found["passes"]


def test_a_two_way_site_is_summed_apart_and_totals_have_their_own_limit(steady, town):
    counts = counted(town, ("b3-c3 c3-b3", 0, 24, 1100), ("b6-c6", 0, 24, 320), screenline="river")
    report = on_paper(steady, counts).report
    assert [
        (each["direction"], each["flow"], each["allowed"], each["passes"]) for each in report["screenlines"]["lines"]
    ] == [("both ways", 1200, 0.2, True), ("to the east", 240, 0.2, False)]
    assert "can't be split" in report["notes"][-1]


def test_trips_of_several_days_are_averaged(held_out, town, tmp_path):
    counts = counts_file(tmp_path / "c.csv", town, passing(held_out, 8, 9) / 3, np.flatnonzero(town.allowed))
    assert on_paper(held_out, counts).report["all_sites"]["error_over_total"] == 0


@pytest.mark.parametrize(("slower", "passes"), [(1, True), (4, False)])
def test_journey_times_are_checked_against_real_trips(steady, slower, passes, tmp_path):
    counts = written(tmp_path / "c.csv", "edge,hour,count", [("b3-c3", 12, 600)])
    report = on_paper(steady, counts, real=replace(steady, exit_s=steady.exit_s * 2 * slower)).report
    assert report["journey_times"]["model_over_real"] == pytest.approx(1 / (2 * slower), abs=0.001)
    assert (report["verdict"], report["journey_times"]["passes"]) == ("NOT CONFIRMED" if passes else "FAIL", passes)


def test_simulating_scores_what_sumo_lets_through(steady, town, tmp_path):
    counts = written(tmp_path / "c.csv", "edge,hour,count", [("b3-c3", 12, 4000)])
    flood = trajsim.Trips.from_routes(
        town, [along("a3 b3 c3 d3")] * 4400, depart_ms=NOON_MS + 900 * np.arange(-400, 4000)
    )
    assert on_paper(flood, counts).report["verdict"] == "NOT CONFIRMED"
    report = trajsim.validate(flood, counts).report
    assert 1400 < report["sites"][0]["flow"] < 2600
    assert (report["passes"], report["sumo"][0]["verdict"]) == (False, "jammed")


def test_the_page_pans_zooms_and_shows_a_road_on_a_click(cli, steady, town, town_file, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    flows = passing(steady, 12, 13)
    rows = [(name, edge, 12, flows[road] + 30) for road, edge in enumerate(town.tables.edge_ids) if edge[0] in "bc"]
    steady.save(tmp_path / "trips.parquet")
    counts = written(tmp_path / "c.csv", "site,edge,hour,count", rows)
    cli(
        "evaluate",
        tmp_path / "trips.parquet",
        "--net",
        town_file,
        "--counts",
        counts,
        "--no-simulate",
        "--html",
        tmp_path / "v.html",
    )
    with opened_in_a_browser(tmp_path / "v.html") as page:
        details = click_road(page, "b3-c3")
        for text in ("Edge b3-c3", "vehicles an hour: 600", "80% range", "count 630", name):
            assert text in details
        before = page.evaluate("({...view})")
        picture = page.locator("#map").screenshot()
        page.mouse.wheel(0, -100)
        page.mouse.down()
        page.mouse.move(500, 700, steps=3)
        page.mouse.up()
        after = page.evaluate("({...view})")
        assert after["scale"] > before["scale"]
        assert after["x"] != before["x"]
        assert page.locator("#map").screenshot() != picture
        page.fill("#find", "c3-b3")
        page.press("#find", "Enter")
        assert "vehicles an hour: 0" in page.inner_text("#details")


def test_flows_add_up_and_read_back_as_counts(steady, town, tmp_path):
    trajsim.export(steady, "flows", tmp_path, interval=30)
    roads, turns = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("flows", "turns"))
    assert (roads["count"].sum(), turns["count"].sum()) == (len(steady.edges), len(steady.edges) - len(steady))
    assert roads.query("edge == 'b3-c3' and begin == '12:00'")["vehicles_per_hour"].tolist() == [600]
    features = json.loads((tmp_path / "flows.geojson").read_text())["features"]
    assert {each["properties"]["12:00"] for each in features} == {600, 120}
    for name in ("flows.csv", "flows.xml", "turns.csv", "turns.xml"):
        counts = trajsim.read_counts(tmp_path / name, town, begin="11:00", end="13:00")
        assert on_paper(steady, counts).report["all_sites"]["error_over_total"] == 0


def test_through_keeps_just_the_trips_that_pass(cli, logit_model, trips_file, held_out, town_file, tmp_path):
    every = routes(logit_model.generate(500))
    some = logit_model.generate(500, through=["c3-d3", "a0-b0"])
    assert routes(some) == [route for route in every if {"c3-d3", "a0-b0"} & set(route)] != []
    assert some.report["left_out"] == {"passes none of the selected roads": 500 - len(some)}
    result = cli("export", trips_file, "--net", town_file, "--through", "c3-d3", "--csv", "-o", tmp_path)
    assert result["trips"] == sum("c3-d3" in route for route in routes(held_out))
    with pytest.raises(TrajsimError, match="no edge"):
        logit_model.generate(5, through="nowhere")

"""Validation against counts, and the exports of flows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trajsim
from studies import click_road, counts_file, opened_in_a_browser, passing, written
from support import NOON_MS, along, routes
from trajsim import TrajsimError
from trajsim.data import geh, is_in_flow_band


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
    report = trajsim.validate(steady, written(tmp_path / "c.csv", "edge,screenline,begin,end,count", rows)).report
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


def test_trips_of_several_days_are_averaged(held_out, town, tmp_path):
    counts = counts_file(tmp_path / "c.csv", town, passing(held_out, 8, 9) / 3, np.flatnonzero(town.allowed))
    assert trajsim.validate(held_out, counts).report["all_sites"]["error_over_total"] == 0


@pytest.mark.parametrize(("slower", "passes"), [(1, True), (4, False)])
def test_journey_times_are_checked_against_real_trips(steady, slower, passes, tmp_path):
    counts = written(tmp_path / "c.csv", "edge,hour,count", [("b3-c3", 12, 600)])
    report = trajsim.validate(steady, counts, real=replace(steady, exit_s=steady.exit_s * 2 * slower)).report
    assert report["journey_times"]["model_over_real"] == pytest.approx(1 / (2 * slower), abs=0.001)
    assert report["passes"] == report["journey_times"]["passes"] == passes


def test_simulating_scores_what_sumo_lets_through(steady, town, tmp_path):
    counts = written(tmp_path / "c.csv", "edge,hour,count", [("b3-c3", 12, 4000)])
    flood = trajsim.Trips.from_routes(
        town, [along("a3 b3 c3 d3")] * 4400, depart_ms=NOON_MS + 900 * np.arange(-400, 4000)
    )
    assert trajsim.validate(flood, counts).report["passes"]
    report = trajsim.validate(flood, counts, simulate=True).report
    assert 1400 < report["sites"][0]["flow"] < 2600
    assert (report["passes"], report["sumo"][0]["verdict"]) == (False, "jammed")


def test_the_page_pans_zooms_and_shows_a_road_on_a_click(cli, steady, town, town_file, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    flows = passing(steady, 12, 13)
    rows = [(name, edge, 12, flows[road] + 30) for road, edge in enumerate(town.tables.edge_ids) if edge[0] in "bc"]
    steady.save(tmp_path / "trips.parquet")
    counts = written(tmp_path / "c.csv", "site,edge,hour,count", rows)
    cli("evaluate", tmp_path / "trips.parquet", "--net", town_file, "--counts", counts, "--html", tmp_path / "v.html")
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
        assert trajsim.validate(steady, counts).report["all_sites"]["error_over_total"] == 0


def test_through_keeps_just_the_trips_that_pass(cli, logit_model, trips_file, held_out, town_file, tmp_path):
    every = routes(logit_model.generate(500))
    some = logit_model.generate(500, through=["c3-d3", "a0-b0"])
    assert routes(some) == [route for route in every if {"c3-d3", "a0-b0"} & set(route)] != []
    assert some.report["left_out"] == {"passes none of the selected roads": 500 - len(some)}
    result = cli("export", trips_file, "--net", town_file, "--through", "c3-d3", "--csv", "-o", tmp_path)
    assert result["trips"] == sum("c3-d3" in route for route in routes(held_out))
    with pytest.raises(TrajsimError, match="no edge"):
        logit_model.generate(5, through="nowhere")

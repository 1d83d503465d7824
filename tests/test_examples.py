import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import trajsim
from support import drive, in_a_process
from trajsim.demo.drivers import simulated_gps, simulated_trips

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def berlin_model(berlin, files):
    model = trajsim.TSTrajGen(epochs=0.3, cost_rounds=10, adversarial_rounds=0).fit(simulated_trips(berlin, 1500, 0))
    model.save(files / "berlin.trajsim")
    return files / "berlin.trajsim"


def test_signal_control(berlin_model):
    printed = in_a_process(EXAMPLES / "signal_control.py", berlin_model)
    fixed, adaptive = map(float, re.findall(r"([\d.]+) vehicles halted", printed))
    assert 0 < adaptive != fixed


def test_bridge_closure(berlin_model, tmp_path):
    printed = in_a_process(EXAMPLES / "bridge_closure.py", berlin_model, tmp_path / "closure.png")
    assert re.search(r"closed roads: [1-9]\d+ before, 0 after", printed)
    assert (tmp_path / "closure.png").stat().st_size > 50_000


def test_detector_counts(berlin_model, tmp_path):
    in_a_process(EXAMPLES / "detector_counts.py", berlin_model, tmp_path)
    routes = [route.get("edges").split() for route in ElementTree.parse(tmp_path / "fitted.rou.xml").iter("route")]
    passed = Counter(edge for route in routes for edge in route)
    wanted = {
        each.get("id"): int(each.get("entered"))
        for each in ElementTree.parse(tmp_path / "simulated-counts.xml").iter("edge")
    }
    assert sum(abs(passed[edge] - count) for edge, count in wanted.items()) < 0.1 * sum(wanted.values())
    options = ["-c", tmp_path / "scenario.sumocfg", "--route-files", tmp_path / "fitted.rou.xml", "--begin", 25_200]
    assert len(drive(*options, folder=tmp_path)[1]) == len(routes)


def test_whole_days(tmp_path):
    printed = in_a_process(EXAMPLES / "whole_days.py", tmp_path)
    assert all(re.search(rf"'{mode}': \d\d+", printed) for mode in ("walk", "bike", "drive"))
    assert re.search(r"\b(\d+) of \1 arrived", printed)


def test_porto(town, driven, tmp_path):
    """On simulated trips in the published layout."""
    fixes = simulated_gps(driven[::20], 0, every_s=15).to_pandas()
    rows = [
        (trip, int(pd.Timestamp(group.time.iloc[0]).timestamp()), str(group[["lon", "lat"]].to_numpy().tolist()))
        for trip, group in fixes.groupby("trip_id")
    ]
    pd.DataFrame(rows, columns=["TRIP_ID", "TIMESTAMP", "POLYLINE"]).to_csv(tmp_path / "train.csv", index=False)
    town.to_geodataframe().to_csv(tmp_path / "edges.csv", index=False)
    assert "'trips': 100" in in_a_process(
        EXAMPLES / "porto.py", tmp_path / "train.csv", tmp_path / "edges.csv", tmp_path
    )
    assert len(drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)[1]) == 2000

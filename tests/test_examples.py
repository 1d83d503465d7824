"""Each script in `examples/` runs as a user would run it, and its results are checked by another way."""

import ast
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import libsumo
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.image import imread

import trajsim
from support import adding_up, drive, in_a_process
from trajsim.demo.drivers import simulated_gps, simulated_trips

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def berlin_model(berlin):
    return trajsim.TSTrajGen(epochs=0.3, cost_rounds=10, adversarial_rounds=0).fit(simulated_trips(berlin, 1500, 0))


@pytest.fixture(scope="module")
def berlin_file(berlin_model, files):
    berlin_model.save(files / "berlin.trajsim")
    return files / "berlin.trajsim"


def dicts_in(printed):
    return [ast.literal_eval(line[line.index("{") :]) for line in printed.splitlines() if line.endswith("}")]


def routes_in(path):
    return [route.get("edges") for route in ElementTree.parse(path).iter("route")]


def test_signal_control_measures_the_queue_that_the_exported_demand_makes(berlin_model, berlin_file, tmp_path):
    printed = in_a_process(EXAMPLES / "signal_control.py", berlin_file)
    fixed, adaptive = map(float, re.findall(r"([\d.]+) vehicles halted", printed))
    trajsim.export(berlin_model.stream(begin="07:30", scale=2, seed=1), "sumo", tmp_path)
    libsumo.start(["sumo", "-c", str(tmp_path / "scenario.sumocfg"), "-b", "27000", "--no-step-log", "--no-warnings"])
    try:
        signals = libsumo.trafficlight
        lanes = [lane for signal in signals.getIDList() for lane in set(signals.getControlledLanes(signal))]
        halted = 0
        for _ in range(1800):
            libsumo.simulationStep()
            halted += sum(map(libsumo.lane.getLastStepHaltingNumber, lanes))
    finally:
        libsumo.close()
    assert fixed == pytest.approx(halted / 1800, abs=0.011)
    assert 0 < adaptive != fixed


def test_bridge_closure_accounts_for_each_trip_that_used_the_bridge(berlin_model, berlin_file, berlin, tmp_path):
    trips = berlin_model.generate(begin="07:00", end="09:00", seed=1)
    bridge = trips.flows().argmax()
    crossing = trips.flows()[bridge]
    picture = tmp_path / "closure.png"
    printed = in_a_process(EXAMPLES / "bridge_closure.py", berlin_file, picture, berlin.edge_ids[bridge].as_py())
    before, after = map(adding_up, dicts_in(printed))
    assert f"closed roads: {crossing} before, 0 after" in printed
    assert before["arrived"] == after["generated"] == len(trips)
    assert (before["rerouted"], after["rerouted"] + after["removed"]) == (0, crossing)
    assert after["rerouted"] > crossing / 2
    change = np.array_split(imread(picture)[:, :, :3], 3, axis=1)[2]
    redness = change[:, :, 0] - change[:, :, 2]
    assert min(np.sum(redness > 0.3), np.sum(redness < -0.3)) > 500  # roads that gain, and roads that lose


def test_detector_counts_are_met_also_where_they_were_not_fitted(berlin_file, tmp_path):
    printed = in_a_process(EXAMPLES / "detector_counts.py", berlin_file, tmp_path)
    fitted, left_out = (int(line.split()[1].rstrip("%")) for line in printed.splitlines())
    assert (fitted, left_out >= 75) == (100, True)
    assert "calibration" in trajsim.info(tmp_path / "calibrated.trajsim")


def test_whole_days_finds_the_three_kinds_of_people_and_moves_them_all(berlin, tmp_path):
    """A third of the simulated people each walk, cycle and drive."""
    printed = in_a_process(EXAMPLES / "whole_days.py", tmp_path)
    modalities, by_mode = dicts_in(printed)
    shares = {each["commonest_label"]: each["share"] for each in modalities.values()}
    assert shares == pytest.approx({"walk": 1 / 3, "bike": 1 / 3, "drive": 1 / 3}, abs=0.05)
    people = trajsim.read_traces(trajsim.demo.simulated_people(berlin, people=120, days=4, seed=0))
    real = trajsim.trips_of_days(trajsim.to_days(people, cell_m=200, slot_minutes=10), berlin)
    assert sum(by_mode.values()) / 300 == pytest.approx(len(real) / 480, rel=0.3)
    real_shares = {mode: count / len(real) for mode, count in real.report["modes"].items()}
    assert {mode: count / sum(by_mode.values()) for mode, count in by_mode.items()} == pytest.approx(
        real_shares, abs=0.2
    )
    routes = ElementTree.parse(tmp_path / "trips.rou.xml")
    vehicles = Counter(each.get("type") for each in routes.iter("vehicle"))
    walks = len(list(routes.iter("walk")))
    assert by_mode == {"walk": walks, "bike": vehicles["trajsim_bicycle"], "drive": vehicles["trajsim_passenger"]}
    assert f"{sum(by_mode.values())} of {sum(by_mode.values())} arrived" in printed


def test_porto_recovers_the_routes_and_draws_trips_as_long(town, driven, tmp_path):
    """On simulated trips in the published layout."""
    real = driven[::20]
    fixes = simulated_gps(real, 0, every_s=15).to_pandas()
    rows = [
        (trip, int(pd.Timestamp(group.time.iloc[0]).timestamp()), str(group[["lon", "lat"]].to_numpy().tolist()))
        for trip, group in fixes.groupby("trip_id")
    ]
    pd.DataFrame(rows, columns=["TRIP_ID", "TIMESTAMP", "POLYLINE"]).to_csv(tmp_path / "train.csv", index=False)
    town.to_geodataframe().to_csv(tmp_path / "edges.csv", index=False)
    printed = in_a_process(EXAMPLES / "porto.py", tmp_path / "train.csv", tmp_path / "edges.csv", tmp_path)
    matching, export = dicts_in(printed)
    assert (matching["rows"], matching["trips"], export["trips"]) == (len(fixes), 100, 2000)

    network = trajsim.load(tmp_path / "porto.trajsim").network
    matched = trajsim.read_trips(tmp_path / "matched.parquet", network)
    assert matched.distance_m.sum() == pytest.approx(real.distance_m.sum(), rel=0.03)
    found, true = (trips.to_geodataframe().to_crs(32633).set_index("trip_id").geometry for trips in (matched, real))
    assert np.mean(shapely.hausdorff_distance(found[true.index].to_numpy(), true.to_numpy()) < 1) > 0.85
    generated = trajsim.real_trips(tmp_path / "trips.rou.xml", network)
    assert generated.distance_m.mean() == pytest.approx(real.distance_m.mean(), rel=0.1)
    assert len(drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)[1]) == 2000


def test_following_counts_comes_down_to_a_quiet_days_trips(berlin_file):
    printed = in_a_process(EXAMPLES / "following_counts.py", berlin_file)
    real, injected = np.array(re.findall(r"real trips +(\d+), injected +(\d+)", printed), int).T
    assert injected[0] > 1.3 * real[0]
    assert injected[2:].sum() == pytest.approx(real[2:].sum(), rel=0.35)

"""Vehicle classes and their shares survive from the input to SUMO, in one model."""

from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pyarrow.csv
import pytest

import trajsim
from fleets import HOUR, Fleet, km_of
from support import along, drive, same_trips

TYPES = '<vType id="t1"/><vType id="t2" vClass="truck"/><vType id="t3" vClass="bus"/>'
BUS_LINE = along("a1 b1 c1 d1 e1")  # b1-c1 is for buses only


def route_file(path, vehicles, types=TYPES):
    lines = [
        f'<vehicle id="{number}" type="{vtype}" depart="{depart}"><route edges="{" ".join(edges)}"/></vehicle>'
        for number, (depart, vtype, edges) in enumerate(sorted(vehicles))
    ]
    path.write_text(f"<routes>{types}{''.join(lines)}</routes>")
    return path


@pytest.fixture(scope="module")
def mixed_file(driven, tmp_path_factory):
    """300 cars by day, 33 trucks by night and a line of 12 buses."""
    cars = [(8 * HOUR + 100 * row, "t1", driven.route(row)) for row in range(300)]
    trucks = [(2 * HOUR + 200 * row, "t2", driven.route(300 + row)) for row in range(33)]
    buses = [(9 * HOUR + 1800 * row, "t3", BUS_LINE) for row in range(12)]
    return route_file(tmp_path_factory.mktemp("classes") / "mixed.rou.xml", cars + trucks + buses)


@pytest.fixture(scope="module")
def mixed(mixed_file, town):
    return trajsim.TSTrajGen(epochs=0.2, cost_rounds=4, adversarial_rounds=0).fit(trajsim.real_trips(mixed_file, town))


@pytest.mark.usefixtures("sumo_in_this_process")
def test_the_classes_of_a_route_file_reach_sumo(mixed, tmp_path, cli):
    mixed.save(tmp_path / "model.trajsim")
    assert same_trips(trajsim.load(tmp_path / "model.trajsim").generate(seed=1), mixed.generate(seed=1))
    assert cli("info", tmp_path / "model.trajsim")["data"]["classes"] == {"passenger": 300, "truck": 33, "bus": 12}
    cli("export", tmp_path / "model.trajsim", "--sumo", "-o", tmp_path / "out")
    drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)
    cli("simulate", tmp_path / "model.trajsim", "--", "--tripinfo-output", tmp_path / "live.xml")
    for name in ("tripinfo.xml", "live.xml"):
        types = Counter(each.get("vType") for each in ElementTree.parse(tmp_path / name).iter("tripinfo"))
        assert types == {"trajsim_passenger": 300, "trajsim_truck": 33, "trajsim_bus": 12}


def test_each_class_keeps_its_hours_roads_and_kilometres(mixed, mixed_file, town):
    real = trajsim.real_trips(mixed_file, town)
    made = mixed.generate(scale=30).checked()
    assert (np.diff(made.depart_ms) >= 0).all()
    for vclass in ("passenger", "truck", "bus"):
        assert km_of(made[made.vclasses == vclass]) / 30 == pytest.approx(
            km_of(real[real.vclasses == vclass]), rel=0.12
        )
    assert np.mean(made[made.vclasses == "truck"].period < 5) > 0.85
    assert made[made.vclasses == "bus"].flows()[town.index_of(["b1-c1"])] > 0.85 * 12 * 30


def test_a_class_with_few_trips_borrows_places(driven, town, tmp_path):
    vehicles = [(8 * HOUR + 10 * row, "t2" if row < 3 else "t1", driven.route(row)) for row in range(300)]
    model = trajsim.LogitModel(cost_rounds=4).fit(trajsim.real_trips(route_file(tmp_path / "r.xml", vehicles), town))
    made = model.generate(scale=100)
    trucks = made[made.vclasses == "truck"]
    assert len(trucks) == 300
    assert len(set(trucks.first_edge)) > 40


def test_closures_like_and_evaluate_keep_the_classes(mixed, mixed_file, town):
    real = trajsim.real_trips(mixed_file, town)
    assert mixed.generate(like=real).vclasses.tolist() == real.vclasses.tolist()
    closed = mixed.generate(close=["b1-c1"]).checked()
    assert closed.flows()[town.index_of(["b1-c1"])] == 0
    assert np.sum(closed.vclasses == "bus") >= 11
    tables = trajsim.evaluate(mixed, real, utility=False).tables
    assert tables["same_ends"]["generated"]["drivable"] == tables["free"]["fastest"]["drivable"] == 1


def test_types_are_found_beside_the_routes_or_named_by_the_user(town, tmp_path):
    vehicles = [(number, vtype, along("a0 b0 c0")) for number, vtype in enumerate(["t1", "t2", "t2", "trajsim_bus"])]
    path = route_file(tmp_path / "r.rou.xml", vehicles, types="")
    assert trajsim.real_trips(path, town).report["undefined_types_taken_as_passenger"] == {"t1": 1, "t2": 2}
    named = trajsim.real_trips(path, town, classes={"t1": "taxi", "t2": "delivery"})
    assert named.vclasses.tolist() == ["taxi", "delivery", "delivery", "bus"]
    (tmp_path / "types.add.xml").write_text(f"<additional>{TYPES}</additional>")
    assert trajsim.real_trips(path, town).vclasses.tolist() == ["passenger", "truck", "truck", "bus"]


def test_a_distribution_of_types_gives_its_shares(town, tmp_path):
    types = f'{TYPES}<vTypeDistribution id="mix" vTypes="t1 t2" probabilities="0.8 0.2"/>'
    path = route_file(tmp_path / "r.xml", [(number, "mix", along("a0 b0")) for number in range(50)], types)
    assert trajsim.real_trips(path, town).report["classes"] == {"passenger": 40, "truck": 10}


def test_gps_is_matched_on_the_roads_of_each_vehicles_class(town, town_file, tmp_path, cli):
    buses = Fleet(town.view("bus"))
    buses.drive(town.index_of(["a1-b1", "d1-e1"]), 8 * HOUR, trip_id="b", vehicle_type="Bus")
    fleet = Fleet(town)
    for number, label in enumerate(["Car", "HGV", "X7", "car"]):
        fleet.drive(fleet.places(2), 9 * HOUR, trip_id=f"t{number}", vehicle_type=label)
    fleet.tables += buses.tables
    pyarrow.csv.write_csv(fleet.gps, tmp_path / "gps.csv")
    command = ["match", tmp_path / "gps.csv", "--net", town_file, "-o", tmp_path / "trips.parquet"]
    assert "--classes X7=passenger" in cli.refusal(*command)
    assert cli(*command, "--classes", "X7=truck")["classes"] == {"passenger": 2, "truck": 2, "bus": 1}
    trips = trajsim.read_trips(tmp_path / "trips.parquet", town)
    assert trips[trips.vclasses == "bus"].route(0) == BUS_LINE

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import trajsim
from schemes import converted
from support import NOON_MS, adding_up, along, arrivals, drive, run_out
from trajsim import TrajsimError, Trips
from trajsim.network import VEHICLE_CLASSES
from trajsim_exporters.sumo_text import DrivenType
from trajsim_sumo import DemandInjector
from trajsim_sumo.vehicle_types import ensure_type

SEVEN = 7 * 3600.0


def departures(tripinfo):
    return [each.attrib for each in ElementTree.parse(tripinfo).iter("tripinfo")]


@pytest.mark.parametrize("how", ["by hand", "attached", "attached, jumping", "by hand, jumping", "tenths"])
def test_live_arrivals_are_those_of_the_file(start, rush, tmp_path, how):
    step = ["--step-length", 0.1 if how == "tenths" else 1]
    trips = replace(rush, trip_id=rush.trip_id.take(np.arange(300)))[: 40 if how == "tenths" else 300]
    trajsim.export(trips, "sumo", tmp_path)
    expected = drive("-c", tmp_path / "scenario.sumocfg", "-b", SEVEN, *step, folder=tmp_path)[1]
    sumo = start("--tripinfo-output", tmp_path / "live.xml", *step)
    injector = DemandInjector(sumo, trips)
    if "attached" in how:
        injector.attach()
    while injector.active:
        target = sumo.simulation.getTime() + 50 if "jumping" in how else 0
        if "attached" in how or injector.step(target):
            sumo.simulationStep(target)
    assert adding_up(injector.counts)["arrived"] == len(trips)
    sumo.close()
    assert arrivals(tmp_path / "live.xml") == expected


def test_a_model_injects_what_it_would_export(start, model, rush, tmp_path):
    sumo = start("--vehroute-output", tmp_path / "driven.xml", "--device.rerouting.probability", 1)
    run_out(sumo, DemandInjector(sumo, model, n=300, end="07:10", seed=5))
    assert sumo.route.getIDCount() == 0
    sumo.close()
    driven = {
        each.get("id"): each[0].get("edges") for each in ElementTree.parse(tmp_path / "driven.xml").iter("vehicle")
    }
    assert driven == {name: " ".join(rush.route(row)) for row, name in enumerate(rush.trip_id.to_pylist())}


def test_unannounced_jumps_lose_nothing(start, rush):
    sumo = start()
    injector = DemandInjector(sumo, rush)
    while injector.step():
        for _ in range(30):
            sumo.simulationStep()
    counts = adding_up(injector.counts)
    assert counts["arrived"] == 300
    assert counts["departed_late"] < 30


def test_a_late_begin_skips_and_counts(start, rush):
    sumo = start(begin=SEVEN + 300)
    counts = run_out(sumo, DemandInjector(sumo, rush))
    assert 100 < counts["skipped_before_the_start"] == 300 - counts["arrived"] < 200


@pytest.mark.parametrize("date", [None, "2030-01-07"])
def test_endless_demand_goes_past_midnight(start, model, tmp_path, date):
    sumo = start("--tripinfo-output", tmp_path / "t.xml", begin=9 * 3600)
    injector = DemandInjector(sumo, model, endless=True, scale=0.1, date=date).attach()
    for hour in range(10, 60):
        sumo.simulationStep(3600.0 * hour)
    assert injector.active
    sumo.close()
    day, second = np.divmod([float(each["depart"]) for each in departures(tmp_path / "t.xml")], 86_400)
    assert np.bincount(day.astype(int)).tolist()[1:] == [67, 67]
    assert 6 * 3600 <= second.min() < second.max() <= 10 * 3600 + 5


def test_an_injector_of_an_ended_simulation_stays_out_of_the_next(start, rush):
    sumo = start()
    DemandInjector(sumo, rush).attach()
    sumo.simulationStep(SEVEN + 60)
    sumo.close()
    sumo = start()
    sumo.simulationStep(SEVEN + 300)
    assert sumo.vehicle.getIDCount() == 0


def test_ids_are_encoded_and_never_clash_with_other_traffic(start, town, tmp_path):
    own = '<routes><vehicle id="0" depart="43500"><route edges="a5-b5 b5-c5"/></vehicle></routes>'
    (tmp_path / "own.rou.xml").write_text(own)
    trips = Trips.from_routes(
        town, [along("a0 b0 c0 d0 e0 f0 g0")] * 2, trip_ids=["0", "a b"], depart_ms=[NOON_MS + 290_000] * 2
    )
    sumo = start("-r", tmp_path / "own.rou.xml", "--tripinfo-output", tmp_path / "t.xml", begin=43_200)
    injectors = [DemandInjector(sumo, trips).attach() for _ in range(2)]
    sumo.simulationStep(43_520.0)
    assert sumo.vehicle.getParameter("trajsim.a%20b", "trajsim.trip_id") == "a b"
    sumo.simulationStep(44_000.0)
    assert [injector.counts["arrived"] for injector in injectors] == [2, 2]
    sumo.close()
    assert len(arrivals(tmp_path / "t.xml")) == 5


@pytest.mark.parametrize("source", ["model", "rush"])
@pytest.mark.parametrize("scale", [0, 0.5, 3])
def test_the_scale_changes_while_it_runs(start, request, source, scale):
    sumo = start()
    options = {"n": 300, "end": "07:10"} if source == "model" else {}
    injector = DemandInjector(sumo, request.getfixturevalue(source), **options)
    early = run_out(sumo, injector, until=SEVEN + 300)["generated"]
    injector.set_scale(scale)
    assert run_out(sumo, injector)["arrived"] - early == pytest.approx(scale * (300 - early), rel=0.15)


@pytest.mark.parametrize(("end", "lane"), [("origin", "departLane"), ("destination", "arrivalLane")])
def test_a_surge_comes_from_or_goes_to_its_area(start, model, tmp_path, end, lane):
    sumo = start("--tripinfo-output", tmp_path / "t.xml", begin=15 * 3600)
    injector = DemandInjector(sumo, model, scale=0)
    assert not injector.active
    injector.add_surge(40, duration_s=200, **{end: ["f6-g6", "g5-g6"]})
    assert run_out(sumo, injector)["arrived"] == 40
    sumo.close()
    trips = departures(tmp_path / "t.xml")
    assert {trip[lane] for trip in trips} <= {"f6-g6_0", "g5-g6_0"}
    assert len({(trip["departLane"], trip["arrivalLane"]) for trip in trips}) > 15


def test_vehicles_that_sumo_discards_count_as_removed(start, town):
    sumo = start("--max-depart-delay", 5, begin=43_200)
    crowd = Trips.from_routes(town, [along("a0 b0 c0")] * 30, depart_ms=[NOON_MS] * 30)
    counts = run_out(sumo, DemandInjector(sumo, crowd))
    assert counts["removed"] == 30 - counts["arrived"] > 20


def test_vehicles_that_sumo_takes_out_after_a_crash_have_not_arrived(start, town):
    sumo = start("--collision.action", "remove", begin=43_200)
    pair = Trips.from_routes(town, [along("a0 b0 c0 d0")] * 2, depart_ms=[NOON_MS, NOON_MS + 5000])

    def drive_blindly():
        if "1" in sumo.vehicle.getIDList():
            sumo.vehicle.setSpeedMode("1", 0)
            sumo.vehicle.setSpeed("1", 20)

    counts = run_out(sumo, DemandInjector(sumo, pair), each_step=drive_blindly)
    assert (counts["arrived"], counts["removed"]) == (0, 2)


def test_a_sumo_that_would_report_stuck_vehicles_as_arrived_is_refused(start, model):
    with pytest.raises(TrajsimError, match=r"time-to-teleport\.remove"):
        DemandInjector(start("--time-to-teleport.remove"), model)


def test_another_network_is_refused(start, model, other_town_file, town_file, tmp_path):
    for net in (other_town_file, converted(town_file, tmp_path, edge='<edge id="a0-b0" allow="bus"/>')):
        sumo = start(net=net)
        with pytest.raises(TrajsimError, match="another network"):
            DemandInjector(sumo, model)
        sumo.close()


@pytest.mark.parametrize(
    "default", ["", '<vType id="DEFAULT_VEHTYPE" length="9" accel="1" tau="3" minGap="1" mass="9"/>']
)
def test_live_vehicle_types_are_those_of_a_file(default, start, tmp_path):
    classes = VEHICLE_CLASSES
    (tmp_path / "t.xml").write_text(
        f"<routes>{default}" + "".join(f'<vType id="{c}" vClass="{c}"/>' for c in classes) + "</routes>"
    )
    sumo = start("-a", tmp_path / "t.xml")
    settings = {name[3:] for name in dir(sumo.vehicletype) if name[:3] == "set" and name[3:4].isupper()}
    settings = {name for name in settings - {"Parameter", "Color"} if hasattr(sumo.vehicletype, f"get{name}")}
    for vclass in classes:
        for setting in sorted(settings - ({"ShapeClass"} if not sumo.vehicletype.getShapeClass(vclass) else set())):
            get = getattr(sumo.vehicletype, f"get{setting}")
            kind = DrivenType(f"live_{vclass}", None, vclass, {})
            assert get(ensure_type(sumo, kind, ["DEFAULT_VEHTYPE"] if default else [])) == pytest.approx(get(vclass)), (
                vclass,
                setting,
            )

"""The SUMO engine drives each trip once, in the user's scenario, whatever that asks SUMO to report."""

import pytest

import trajsim
from junctions import configuration, crossroads, steady
from support import drive
from trajsim import TrajsimError
from trajsim.evaluation.comparison import comparing
from trajsim.loading import load, loader


@pytest.fixture(scope="module")
def burst(tmp_path_factory):
    """More cars in two minutes than can enter, with their network's file."""
    network, net = crossroads(tmp_path_factory.mktemp("burst"), 'type="priority"')
    return steady(network, ["wc", "ce"], 3600, 2), net


def test_its_hours_are_those_of_the_export_with_the_waits_to_enter(burst, tmp_path):
    trips = burst[0]
    flows = load(trips, simulate=True, seed=5)
    trajsim.export(trips, "sumo", tmp_path)
    arrivals = drive("-c", tmp_path / "scenario.sumocfg", "--seed", 5, folder=tmp_path)[1]
    first_s = (trips.depart_ms[0] - trajsim.clock.midnight_before(int(trips.depart_ms[0]), trips.timezone)) / 1000
    assert flows.trips.duration_s.tolist() == [arrivals[str(row)] - first_s - row for row in range(len(trips))]
    assert flows.waiting_s[-1] > 100


@pytest.mark.parametrize(
    "settings",
    [
        {"max-depart-delay": 10, "random": "true"},
        {"scale": 0.4, "device.vehroute.probability": 0.5, "human-readable-time": "true"},
        {"scale": 1.5, "vehroute-output": "mine.xml", "vehroute-output.intended-depart": "true", "output-prefix": "x"},
    ],
)
def test_everyday_settings_change_no_figure_and_no_file(burst, tmp_path, settings):
    trips, net = burst
    (tmp_path / "loops.xml").write_text('<a><inductionLoop id="l" lane="ce_0" pos="9" period="60" file="out.xml"/></a>')
    (tmp_path / "out.xml").write_text("the user's results")
    sumocfg = configuration(tmp_path, net, additional='<include href="loops.xml"/>', **settings)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    flows = load(trips, sumocfg=sumocfg)
    assert (flows.trips.exit_s == load(trips, simulate=True).trips.exit_s).all()
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert flows.figures.get("settings_set_aside", []) == [
        name for name in ("max-depart-delay", "random") if name in settings
    ]


def test_a_route_files_own_types_drive_where_the_scenario_defines_them(burst, tmp_path):
    network, net = burst[0].network, burst[1]
    slow = '<vType id="slow" maxSpeed="5" speedDev="0" sigma="0"/>'
    vehicle = '<vehicle id="v" type="slow" depart="9"><route edges="wc ce"/></vehicle>'
    (tmp_path / "given.xml").write_text(f"<routes>{slow}{vehicle}</routes>")
    trips = trajsim.read_trips(tmp_path / "given.xml", network)
    for simulate in (True, False):
        flows = load(trips, simulate=simulate, sumocfg=configuration(tmp_path, net, additional=slow))
        assert flows.trips.duration_s == pytest.approx([600 / 5], abs=3)
        flows = load(trips, simulate=simulate, sumocfg=configuration(tmp_path, net, additional=slow.replace("5", "4")))
        assert flows.trips.duration_s == pytest.approx([600 / 4], abs=3)
    assert trajsim.assign(trips, simulate=False).extras["sumo_type"].to_pylist() == ["slow"]
    assert trajsim.export(trips, "sumo", tmp_path / "out")["of_a_type_that_no_scenario_defines"] == 1


SLOW = 'maxSpeed="5" speedDev="0"'


@pytest.mark.parametrize("simulate", [True, False])
@pytest.mark.parametrize(
    ("types", "named"),
    [
        (f'<vType id="t" {SLOW} sigma="0" scale="2"/>', 'type="t"'),
        (f'<vType id="like" vClass="truck" {SLOW}/><vType id="t" refId="like" sigma="0"/>', 'type="t"'),
        (f'<vType id="t" {SLOW}><carFollowing-Krauss sigma="0"/></vType>', 'type="t"'),
        (f'<vType id="DEFAULT_VEHTYPE" {SLOW} sigma="0"/>', ""),
        (f'<vTypeDistribution id="DEFAULT_VEHTYPE"><vType id="t" {SLOW} sigma="0"/></vTypeDistribution>', ""),
    ],
)
def test_a_type_that_only_the_route_file_defines_drives_as_defined(burst, tmp_path, types, named, simulate):
    network, net = burst[0].network, burst[1]
    vehicle = f'<vehicle id="v" {named} depart="9"><route edges="wc ce"/></vehicle>'
    (tmp_path / "given.xml").write_text(f"<routes>{types}{vehicle}</routes>")
    trajsim.read_trips(tmp_path / "given.xml", network)[:1].save(tmp_path / "saved.parquet")
    trips = trajsim.read_trips(tmp_path / "saved.parquet", network)
    assert load(trips, simulate=simulate).trips.duration_s == pytest.approx([600 / 5], abs=3)
    # The scenario's car sets off just ahead of a usual one of ours. Neither has the route file's type.
    sumocfg = configuration(tmp_path, net, routes='<trip id="own" depart="0" from="ec" to="cw"/>')
    usual = trajsim.Trips.from_routes(network, [["ec", "cw"]], depart_ms=trips.depart_ms)
    slow_s, usual_s = load(trajsim.Trips.concat([trips, usual]), simulate=simulate, sumocfg=sumocfg).trips.duration_s
    assert slow_s == pytest.approx(600 / 5, abs=3)
    assert usual_s < 60


def test_two_route_files_that_differ_on_a_type_are_compared_and_not_mixed(burst, tmp_path):
    sides = []
    for speed in (5, 10):
        vehicle = '<vehicle id="v" type="t" depart="9"><route edges="wc ce"/></vehicle>'
        (tmp_path / "r.xml").write_text(f'<routes><vType id="t" maxSpeed="{speed}" sigma="0"/>{vehicle}</routes>')
        sides.append(trajsim.read_trips(tmp_path / "r.xml", burst[0].network))
    change = trajsim.compare(*sides, seeds=2).report["totals"]["vehicle_hours"]
    assert change["percent"] == pytest.approx(-50, abs=2)
    assert trajsim.assign(sides[0], simulate=False).duration_s == pytest.approx([600 / 5], abs=3)
    with pytest.raises(TrajsimError, match="differ on the vehicle type 't'"):
        load(trajsim.Trips.concat(sides))


def test_a_route_files_stops_are_refused_and_count_once_they_are_in_the_scenario(burst, tmp_path):
    network, net = burst[0].network, burst[1]
    stop = '<stop lane="ce_0" duration="200"/>'
    bus = f'<vehicle id="bus" depart="0"><route edges="wc ce"/>{stop}</vehicle>'
    car = '<vehicle id="car" depart="9"><route edges="wc ce"/></vehicle>'
    for name, text in (("both.xml", bus + car), ("car.xml", car)):
        (tmp_path / name).write_text(f"<routes>{text}</routes>")
    both, alone = (trajsim.read_trips(tmp_path / name, network) for name in ("both.xml", "car.xml"))
    both[:1].save(tmp_path / "bus.parquet")
    joined = trajsim.Trips.concat([alone, trajsim.read_trips(tmp_path / "bus.parquet", network)])
    for trips in (both, joined):
        for call in (load, trajsim.assign, lambda each: trajsim.compare(alone, each)):
            with pytest.raises(TrajsimError, match="has stops"):
                call(trips)
    for simulate in (True, False):
        flows = load(alone, simulate=simulate, sumocfg=configuration(tmp_path, net, routes=bus))
        assert flows.trips.duration_s == pytest.approx([200 + 600 / 13.9], abs=15)


def test_trips_outside_the_scenarios_hours_are_refused(burst, tmp_path):
    with pytest.raises(TrajsimError, match="outside the hours"):
        load(burst[0], simulate=False, sumocfg=configuration(tmp_path, burst[1], end=100))


def test_the_mesoscopic_model_keeps_cars_out_of_a_bus_lane(tmp_path):
    nodes = "".join(f'<node id="{x}" x="{x}" y="0"/>' for x in (0, 400, 800))
    (tmp_path / "n.xml").write_text(f"<nodes>{nodes}</nodes>")
    last_s = []
    for lane in ("", '<lane index="0" allow="bus"/>'):
        edges = (
            f'<edge id="a" from="0" to="400" numLanes="2"/><edge id="b" from="400" to="800" numLanes="2">{lane}</edge>'
        )
        (tmp_path / "e.xml").write_text(f"<edges>{edges}</edges>")
        trajsim.sumo_programs.run("netconvert", "-n", "n.xml", "-e", "e.xml", "-o", "net.xml", folder=tmp_path)
        flows = load(steady(trajsim.read_network(tmp_path / "net.xml"), ["a", "b"], 2800, 6), mesosim=True)
        last_s.append(flows.trips.duration_s[-1])
    assert flows.figures["engine"] == "mesoscopic SUMO"
    assert last_s[1] > last_s[0] + 90


def test_what_only_sumo_can_run_goes_to_sumo_and_what_no_engine_can_is_refused(burst, tmp_path):
    trips, net = burst
    zones = '<taz id="W" edges="wc"/><taz id="E" edges="ce"/>'
    sumocfg = configuration(tmp_path, net, additional=zones, routes='<trip id="t" depart="0" fromTaz="W" toTaz="E"/>')
    with pytest.raises(TrajsimError, match="vehicles that only SUMO can route"):
        load(trips, sumocfg=sumocfg, simulate=False)
    sumocfg = configuration(tmp_path, net, routes='<flow id="f" begin="0" number="9" from="wc" to="ce"/>')
    with pytest.raises(TrajsimError, match="has a number and no end"):
        load(trips, sumocfg=sumocfg, simulate=True)


def test_a_vehicle_that_the_scenario_removes_counts_until_then(burst, tmp_path):
    trips, net = burst
    calibrator = '<calibrator id="c" lane="wc_0" pos="9"><flow begin="0" end="90000" vehsPerHour="0"/></calibrator>'
    flows = load(trips[::10], sumocfg=configuration(tmp_path, net, additional=calibrator))
    assert flows.figures["trips_that_did_not_arrive"] == len(flows.trips)
    assert flows.trips.duration_s.max() < 30


def test_the_queue_model_does_not_stand_in_for_a_run_that_was_stopped(burst, monkeypatch):
    trips = burst[0]
    monkeypatch.setattr(loader, "_GIVEN_UP_S", 0)
    with pytest.raises(TrajsimError, match="`simulate=True`"):
        load(trips)
    with pytest.raises(TrajsimError, match="`simulate=True`"):
        trajsim.compare(trips, trips)
    report = trajsim.assign(trips).report
    assert report["engine"] == "the queue model"
    assert "stopped before it had checked" in report["note"]
    assert load(trips, simulate=True).figures["arrived"] == len(trips)


def test_a_comparison_says_which_seeds_were_not_finished(burst, monkeypatch):
    monkeypatch.setattr(comparing, "all_in_sumo", lambda runs, title: loader.all_in_sumo(runs[:3]))
    report = trajsim.compare(burst[0], burst[0], seeds=2).report
    assert [len(runs) for runs in report["sumo"].values()] == [1, 1]
    assert "stopped after 1 of 2 seeds" in report["notes"][0]

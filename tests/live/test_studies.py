"""The user's own scenario, fleets, verdicts, episodes and people's plans: in files and live alike."""

import hashlib
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import libsumo
import numpy as np
import pyarrow as pa
import pytest

import trajsim
from schemes import converted
from support import NOON_MS, adding_up, along, arrivals, drive
from trajsim import TrajsimError
from trajsim.cli import run
from trajsim_sumo import DemandInjector

QUARTER = {"begin": "08:00", "end": "08:15"}


@pytest.fixture
def scenario(town_file, tmp_path):
    """Signals with their own plan, types, a bus line, a detector, an output and a step length."""
    home = tmp_path / "my study, 2024"
    (home / "input").mkdir(parents=True)
    edges = '<edge id="c3-d3" disallow="truck"/><edge id="d3-c3" disallow="truck"/>'
    converted(town_file, tmp_path, "--tls.set", "c3", edge=edges).rename(home / "input" / "town.net.xml")
    links = len(next(ElementTree.parse(home / "input" / "town.net.xml").iter("phase")).get("state"))
    (home / "input" / "own.add.xml").write_text(
        f'<additional><tlLogic id="c3" programID="own" type="static"><phase duration="40" state="{"g" * links}"/>'
        f'<phase duration="15" state="{"r" * links}"/></tlLogic>'
        '<vType id="van" vClass="delivery"/><vType id="lorry" vClass="truck"/>'
        '<vTypeDistribution id="goods" vTypes="van lorry" probabilities="3 1"/>'
        '<inductionLoop id="loop" lane="b3-c3_0" pos="5" period="900" file="loop.xml"/></additional>'
    )
    (home / "buses.rou.xml").write_text(
        '<routes><vType id="bus" vClass="bus"/><flow id="line" type="bus" begin="28800" end="29400" period="200">'
        '<route edges="a1-b1 b1-c1"/></flow></routes>'
    )
    (home / "own.sumocfg").write_text(
        '<configuration><n v="input/town.net.xml"/><route-files value="buses.rou.xml"/><begin value="28800"/>'
        '<additional-files value="input/own.add.xml"/><end value="30000"/><step-length value="0.5"/>'
        '<summary-output value="summary.xml"/></configuration>'
    )
    return home / "own.sumocfg"


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def infos(path):
    return [each.attrib for each in ElementTree.parse(path).iter("tripinfo")]


@pytest.mark.usefixtures("sumo_in_this_process")
def test_a_scenario_keeps_its_parts_and_runs_alike_from_files_and_live(cli, model_file, scenario, tmp_path):
    before = digests(scenario.parent)
    options = "--sumocfg", scenario, "-n", 200, "--fleet", "passenger=0.6,goods=0.4", "--rerouting-share", 0.25
    result = cli("export", model_file, "--sumo", *options, "-o", tmp_path / "out")
    assert result["fleet"] == pytest.approx({"passenger": 120, "van": 60, "lorry": 20}, abs=2)
    counts, from_files, _ = drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)
    assert digests(scenario.parent) == before
    assert {"loop.xml", "summary.xml"} <= {path.name for path in (tmp_path / "out" / "scenario-outputs").iterdir()}
    assert (counts["loaded"], counts["teleported"], "line.2" in from_files) == (203, 0, True)
    assert any(time % 1 for time in from_files.values())
    assert np.mean(["routing" in each["devices"] for each in infos(tmp_path / "tripinfo.xml")]) == pytest.approx(
        0.25, abs=0.04
    )
    assert (
        cli("simulate", model_file, *options, "--", "--tripinfo-output", tmp_path / "live.xml")["verdict"] == "flowed"
    )
    assert arrivals(tmp_path / "live.xml") == from_files


def test_a_truck_gets_a_route_that_it_may_drive(scenario, tmp_path):
    network = trajsim.read_network(scenario.parent / "input" / "town.net.xml")
    trips = trajsim.Trips.from_routes(network, [along("b3 c3 d3 e3"), along("c3 d3 e3")] * 10)
    report = trajsim.export(trips, ["sumo", "csv"], tmp_path / "out", fleet="truck=1")
    assert (report["rerouted_for_their_class"], report["ends_moved_for_their_class"]) == (20, 10)
    assert len(drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)[1]) == 20
    assert "c3-d3" not in (tmp_path / "out" / "trips.csv").read_text()
    with pytest.raises(TrajsimError, match="'tank' is not a vehicle class"):
        trajsim.export(trips, "sumo", tmp_path / "out", fleet="tank=1")


def test_trips_outside_a_scenario_are_counted_or_refused(scenario, held_out, tmp_path):
    with pytest.raises(TrajsimError, match="not on"):
        trajsim.export(held_out, "sumo", tmp_path / "out", sumocfg=scenario)
    trips = trajsim.adapt(held_out, trajsim.read_network(scenario.parent / "input" / "town.net.xml"))
    report = trajsim.export(trips, "sumo", tmp_path / "out", sumocfg=scenario)
    assert 0 < report["trips"] == len(trips) - sum(report["left_out_of_the_scenario"].values())
    with pytest.raises(TrajsimError, match="No trip departs within"):
        trajsim.export(trips[:5], "sumo", tmp_path / "out", sumocfg=scenario)


def test_a_gridlock_is_named_and_fails_the_run(town, town_file, tmp_path, capfd):
    ring = "b4 c4 c5 b5 b4 c4 c5 b5".split()  # noqa: SIM905
    feeders = {"b4": "a4", "c4": "c3", "c5": "d5", "b5": "b6"}
    ways = [along(" ".join([feeders[ring[at]], *ring[at : at + 5]])) for at in range(4)] * 100
    trajsim.Trips.from_routes(town, ways, depart_ms=NOON_MS + 500 * np.arange(400)).save(tmp_path / "t.parquet")
    words = [
        "simulate",
        tmp_path / "t.parquet",
        "--net",
        town_file,
        "--log",
        tmp_path / "sumo.log",
        "--",
        "--end",
        46_000,
    ]
    assert run(list(map(str, words))) == 3
    out, err = capfd.readouterr()
    assert "The traffic gridlocked" in out
    assert "began at 12:0" in out
    assert any(f"junction {name}" in out for name in feeders)
    assert err.count("Warning") <= 3 < (tmp_path / "sumo.log").read_text().count("Warning")


@pytest.fixture
def start(town_file):
    def started(*options, net=town_file):
        libsumo.start(["sumo", "-n", str(net), "--no-step-log", "--no-warnings", *map(str, options)])
        return libsumo

    yield started
    libsumo.close()


def arrive(sumo, injector, until=np.inf, by_hand=False):
    found = {}
    while (injector.step() if by_hand else injector.active) and sumo.simulation.getTime() < until:
        sumo.simulationStep()
        found |= dict.fromkeys(sumo.simulation.getArrivedIDList(), sumo.simulation.getTime())
    return found


@pytest.mark.parametrize("how", ["attached", "by hand", "a new process"])
def test_a_saved_state_resumes_with_the_same_arrivals(how, start, logit_model, tmp_path):
    """SUMO does not restore its own random numbers, so these drivers use none."""
    (tmp_path / "steady.xml").write_text(
        '<additional><vType id="trajsim_passenger" sigma="0" speedDev="0"/></additional>'
    )
    exact = "-a", tmp_path / "steady.xml", "--save-state.precision", 17
    sumo = start("-b", 28_800, *exact)
    injector = DemandInjector(sumo, logit_model, n=150, **QUARTER)
    by_hand = how == "by hand"
    injector = injector if by_hand else injector.attach()
    arrive(sumo, injector, 28_900, by_hand)
    if how != "a new process":
        injector.add_surge(20, duration_s=400, origin="a0-b0")
    arrive(sumo, injector, 29_100, by_hand)
    sumo.simulation.saveState(str(tmp_path / "state.xml"))
    first = arrive(sumo, injector, by_hand=by_hand)
    counts = injector.counts
    assert not [route for route in sumo.route.getIDList() if route.startswith("trajsim")]
    if how == "a new process":
        sumo.close()
        sumo = start("-b", 29_100, "--load-state", tmp_path / "state.xml", *exact)
        injector = DemandInjector(sumo, logit_model, n=150, **QUARTER).attach()
    else:
        sumo.simulation.loadState(str(tmp_path / "state.xml"))
    assert arrive(sumo, injector, by_hand=by_hand) == first
    assert adding_up(injector.counts) == counts


def test_any_hour_begins_at_second_0_and_reset_gives_new_episodes(cli, start, logit_model, town_file, tmp_path):
    sumo = start("--end", 3600)
    with pytest.raises(TrajsimError, match="`zero_at`"):
        DemandInjector(sumo, logit_model)
    injector = DemandInjector(sumo, logit_model, n=60, zero_at="08:00", end="08:15").attach()
    episodes = [arrive(sumo, injector)]
    for seed in (1, 0):
        sumo.load(["-n", str(town_file), "--no-step-log"])
        episodes.append(arrive(sumo, injector.reset(seed)))
    assert episodes[0] == episodes[2] != episodes[1]
    assert (len(episodes[1]), injector.counts["generated"]) == (60, 60)
    logit_model.save(tmp_path / "m.trajsim")
    cli(
        "export",
        tmp_path / "m.trajsim",
        "--sumo",
        "-n",
        60,
        "--zero-at",
        "08:00",
        "--end",
        "08:15",
        "-o",
        tmp_path / "out",
    )
    assert {
        name: time + 1 for name, time in drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)[1].items()
    } == episodes[0]
    sumo.load(["-n", str(town_file), "--no-step-log"])
    arrive(sumo, injector.reset(), 300)
    assert sumo.vehicle.getIDCount() > 0
    injector.reset(5)
    assert sumo.vehicle.getIDCount() == injector.counts["generated"] == 0


@pytest.mark.parametrize("live", [False, True])
def test_a_late_trip_delays_the_next_and_an_early_one_waits(live, town, start, tmp_path):
    """The walk takes five minutes, so the drive that was planned after one can't begin before."""
    ways = [along("a0 b0 c0 d0"), along("c0 d0 e0 f0"), along("e0 f0 f1")]
    trips = trajsim.Trips.from_routes(
        town, ways, depart_ms=NOON_MS + np.array([0, 60_000, 900_000]), trip_ids=["p.0", "p.1", "p.2"]
    )
    trips = replace(trips, extras={"person_id": pa.array(["p"] * 3), "mode": pa.array(["walk", "drive", "bike"])})
    if live:
        sumo = start("-b", 43_200, "--tripinfo-output", tmp_path / "tripinfo.xml")
        injector = DemandInjector(sumo, trips).attach()
        arrive(sumo, injector)
        assert adding_up(injector.counts)["arrived"] == 3
        sumo.simulationStep()
        sumo.close()
        start()
    else:
        trajsim.export(trips, "sumo", tmp_path / "out")
        drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)
    (person,) = ElementTree.parse(tmp_path / "tripinfo.xml").iter("personinfo")
    walk, car, bicycle = (stage.attrib for stage in person if stage.tag != "stop")
    assert 43_200 + 250 < float(walk["arrival"]) <= float(car["depart"]) < 43_200 + 450
    assert float(bicycle["depart"]) == pytest.approx(43_200 + 900, abs=2)
    assert Counter(each["vType"] for each in infos(tmp_path / "tripinfo.xml")) == {
        "trajsim_passenger": 1,
        "trajsim_bicycle": 1,
    }

"""A copy of the user's scenario leaves theirs alone, and drives our trips as a live run does."""

import gzip
import hashlib
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

import trajsim
import trajsim_sumo
from schemes import converted
from support import NOON_MS, along, drive
from trajsim import TrajsimError, fleet_mix

pytestmark = pytest.mark.usefixtures("sumo_in_this_process")

OWN_FLOW = '<flow id="own" begin="43200" end="43500" number="10" type="van"><route edges="a5-b5 b5-c5"/></flow>'
VAN = '<vType id="van" vClass="delivery" scale="2"/>'


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def trips(town):
    ways = [along("a3 b3 c3 d3 e3"), along("c0 c1 c2 c3 c4"), along("f3 e3 d3 d4")] * 20
    return trajsim.Trips.from_routes(town, ways, depart_ms=NOON_MS + 5000 * np.arange(60))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def scenario(home, net, additional="", routes="", settings=None):
    write(home / "own.add.xml", f"<additional>{additional}</additional>")
    write(home / "own.rou.xml", f"<routes>{routes}</routes>")
    given = {"net-file": net, "begin": 43_200, "additional-files": "own.add.xml"}
    given |= ({"route-files": "own.rou.xml"} if routes else {}) | (settings or {})
    lines = "".join(f'<{name} value="{value}"/>' for name, value in given.items())
    write(home / "own.sumocfg", f"<configuration>{lines}</configuration>")
    return home / "own.sumocfg"


def loop(name, file):
    return f'<inductionLoop id="{name}" lane="b3-c3_0" pos="5" period="900" file="{file}"/>'


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def infos(path):
    return {each.get("id"): each.attrib for each in ElementTree.parse(path).iter() if each.tag.endswith("info")}


def both_ways(trips, sumocfg, folder, **options):
    """Gives what SUMO says of each vehicle and person, once the export and the live run are known to agree."""
    trajsim.export(trips, "sumo", folder / "out", sumocfg=sumocfg, **options)
    drive("-c", folder / "out" / "scenario.sumocfg", folder=folder)
    trajsim_sumo.simulate(trips, sumocfg=sumocfg, sumo_options=["--tripinfo-output", folder / "live.xml"], **options)
    found = [infos(folder / name) for name in ("tripinfo.xml", "live.xml")]
    from_files, live = (
        {name: [info.get(key) for key in ("vType", "type", "arrival", "duration")] for name, info in each.items()}
        for each in found
    )
    assert from_files == live
    return found[0]


@pytest.mark.parametrize("prefix", ["", "../results/run-"])
def test_running_a_copy_touches_nothing_of_the_users(prefix, home, town_file, tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY", str(home))
    monkeypatch.setenv("HOME", str(home))
    net = converted(town_file, tmp_path, "--tls.set", "c3", "--tls.default-type", "actuated")
    write(
        home / "net.xml", net.read_text().replace("</tlLogic>", f'<param key="file" value="{home}/tls.xml"/></tlLogic>')
    )
    trips = trajsim.Trips.from_routes(
        trajsim.read_network(home / "net.xml"), [along("a3 b3 c3 d3")], depart_ms=[NOON_MS]
    )
    write(
        home / "a" / "loops.xml", f'<additional>{loop("a", "loop.xml")}<include href="../b/loops.xml.gz"/></additional>'
    )
    write(home / "b" / "loops.xml.gz", f'<additional>{loop("b", "loop.xml")}<include href="loops.xml"/></additional>')
    write(
        home / "b" / "loops.xml",
        f"<additional>{loop('c', '../a/loop.xml')}{loop('d', home / 'whole.xml')}</additional>",
    )
    (home / "wide.xml").write_text(f"<additional>{loop('e', home / 'é.xml')}</additional>", encoding="utf-16")
    write(home / "lists" / "edges.txt", "edge:b3-c3\n")
    write(home / "a" / "loop.xml", "the last results")
    additional = (
        '<include href="a/loops.xml"/><!-- <include href="gone.xml"/> --><include href="wide.xml"/>'
        f"{loop('f>', 'trips.rou.xml')}{loop('g', 'trips.csv')}{loop('h', '../home/x${NOTHING}.xml')}{loop('i', 'NUL')}"
        '<edgeData id="some" file="edges.xml" edgesFile="lists/edges.txt"/><vType id="trajsim_passenger">'
        f'<param key="has.ssm.device" value="true"/><param value="{home}/ssm.xml" key="device.ssm.file"/></vType>'
    )
    settings = {
        "additional-files": "${STUDY}/own.add.xml",
        "summary-output": "${STUDY}/a/out.csv",
        "queue-output": "b/out.csv",
        "fcd-output": "~/fcd.parquet",
        "log": home / "run.log",
        "output-prefix": prefix,
        "no-step-log": "true",
    }
    sumocfg = scenario(home, "net.xml", additional, settings=settings)
    before = digests(home)
    trajsim.export(trips, ["sumo", "csv"], tmp_path / "out", sumocfg=sumocfg)
    exported = digests(tmp_path / "out")
    assert "Error" not in trajsim.sumo_programs.run("sumo", "-c", tmp_path / "out" / "scenario.sumocfg", folder=home)
    assert digests(home) == before
    assert exported.items() < digests(tmp_path / "out").items()
    start = prefix.rpartition("/")[2]
    outputs = {path.name.removeprefix(start): path for path in (tmp_path / "out" / "scenario-outputs").iterdir()}
    assert set(outputs) == {
        *("index.txt", "loop.xml", "2-loop.xml", "whole.xml", "é.xml", "trips.rou.xml", "trips.csv", "x.xml"),
        *("edges.xml", "ssm.xml", "tls.xml", "out.csv", "2-out.csv", "fcd.parquet", "run.log"),
    }
    assert {each.get("id") for each in ElementTree.parse(outputs["loop.xml"]).iter("interval")} == {"a", "c"}
    assert [each.get("id") for each in ElementTree.parse(outputs["edges.xml"]).iter("edge")] == ["b3-c3"]


def test_a_cycle_of_included_files_is_refused_by_name(home, town_file, trips, tmp_path):
    write(home / "a" / "back.xml", '<additional><include href="../own.add.xml"/></additional>')
    with pytest.raises(TrajsimError, match=r"own\.add\.xml includes itself"):
        trajsim.export(
            trips, "sumo", tmp_path / "out", sumocfg=scenario(home, town_file, '<include href="a/back.xml"/>')
        )


@pytest.mark.parametrize("scale", [0.6, 1 / 3, 1, 1.5, 7])
def test_a_scale_concerns_only_the_scenarios_own_vehicles(scale, home, town, town_file, trips, tmp_path):
    types = VAN + '<vType id="trajsim_truck" vClass="truck" scale="0"/>'
    sumocfg = scenario(home, town_file, types, OWN_FLOW, {"scale": scale})
    walk = trajsim.Trips.from_routes(town, [along("g6 f6 e6")], depart_ms=[NOON_MS], trip_ids=["walk"])
    trips = replace(trajsim.Trips.concat([walk, trips[1:]]), extras={"mode": pa.array(["walk"] + ["drive"] * 59)})
    found = both_ways(trips, sumocfg, tmp_path, fleet="passenger=2,van=1,truck=1", rerouting_share=0.3)
    assert sum(name.startswith("trajsim.") for name in found) == 60
    assert len(found) - 60 == pytest.approx(20 * scale, abs=1)


def test_an_export_into_a_scaled_scenario_reads_back_as_it_was(home, town, town_file, trips, tmp_path):
    sumocfg = scenario(home, town_file, '<vType id="DEFAULT_VEHTYPE" scale="3"/>', settings={"scale": 0.25})
    trajsim.export(trips, "sumo", tmp_path / "out", sumocfg=sumocfg)
    assert len(trajsim.read_trips(tmp_path / "out" / "trips.rou.xml", town)) == 60


def test_trips_that_have_their_types_already_are_driven_once(home, town_file, trips, tmp_path):
    types = VAN + '<vType id="small"/><vTypeDistribution id="both" vTypes="van small"/>'
    sumocfg = scenario(home, town_file, types, settings={"scale": 1.5})
    names = pa.array(["van", "both", None, "DEFAULT_VEHTYPE"] * 15)
    assert len(both_ways(replace(trips, extras={fleet_mix.TYPE_COLUMN: names}), sumocfg, tmp_path)) == 60


def test_a_scale_of_0_is_refused(home, town_file, trips, tmp_path):
    with pytest.raises(TrajsimError, match="is 0, with which SUMO drives no vehicle"):
        trajsim.export(trips, "sumo", tmp_path / "out", sumocfg=scenario(home, town_file, settings={"scale": 0}))


SLOW = 'accel="0.8" tau="2" sigma="0.9" length="7" speedFactor="normc(0.6,0.02,0.5,0.7)" carFollowModel="IDM"'
DEFAULTS = {
    "type": f'<vType id="DEFAULT_VEHTYPE" {SLOW}/>',
    "distribution": f'<vTypeDistribution id="DEFAULT_VEHTYPE"><vType id="a" probability="3" {SLOW}/>'
    f'<vType id="b" vClass="truck" {SLOW}/></vTypeDistribution>',
}


@pytest.mark.parametrize("kind", DEFAULTS)
@pytest.mark.parametrize("is_in_routes", [False, True])
def test_our_cars_are_the_scenarios_default_type(kind, is_in_routes, home, town_file, trips, tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY", str(home))
    files = (VAN, DEFAULTS[kind] + OWN_FLOW) if is_in_routes else (DEFAULTS[kind], "")
    settings = {"device.rerouting.probability": 1, "additional-files": "${STUDY}/own.add.xml"}
    sumocfg = scenario(home, town_file, *files, settings)
    found = both_ways(trips, sumocfg, tmp_path, fleet="passenger=4,bus=1,hov=1")
    ours = [each for each in found.values() if each["vType"].startswith("trajsim")]
    cars = Counter(each["vType"] for each in ours if "passenger" in each["vType"])
    assert sorted(cars.values()) == pytest.approx([40] if kind == "type" else [10, 30], abs=3)
    assert all((float(each["speedFactor"]) <= 0.7) == (each["vType"] in cars) for each in ours)
    assert not any("routing" in each["devices"] for each in ours)


def test_the_other_default_types_count_too(home, town_file, trips, tmp_path):
    types = (
        '<vType id="DEFAULT_BIKETYPE" vClass="bicycle" maxSpeed="2"/><vType id="DEFAULT_TAXITYPE" vClass="taxi" '
        'maxSpeed="2"><param key="has.taxi.device" value="true"/></vType><vTypeDistribution id="DEFAULT_PEDTYPE">'
        '<vType id="old" vClass="pedestrian" maxSpeed="0.5" speedDev="0"/></vTypeDistribution>'
    )
    trips = replace(
        trips[:4],
        trip_id=pa.array(["bicycle", "taxi", "walk", "p.0"]),
        extras={
            "vclass": pa.array(["bicycle", "taxi", "pedestrian", "pedestrian"]),
            "mode": pa.array(["walk"] * 4),
            "person_id": pa.array(["p"] * 4),
        },
    )
    found = both_ways(trips, scenario(home, town_file, types), tmp_path)
    assert all(float(each["duration"]) > 350 for each in found.values())
    assert found["p"]["type"] == found["walk"]["type"] == "trajsim_pedestrian_old"
    with pytest.raises(TrajsimError, match='give it vClass="bicycle"'):
        trajsim.export(
            trips, "sumo", tmp_path / "x", sumocfg=scenario(home, town_file, '<vType id="DEFAULT_BIKETYPE"/>')
        )


def test_matrices_and_flows_count_from_second_0(cli, town, town_file, trips, tmp_path):
    write(tmp_path / "z.taz.xml", f'<additional><taz id="all" edges="{" ".join(town.tables.edge_ids)}"/></additional>')
    trips.save(tmp_path / "t.parquet")
    words = tmp_path / "t.parquet", "--net", town_file, "--format", "od", "--format", "flows"
    words += "--zones", tmp_path / "z.taz.xml", "-o", tmp_path / "out"
    report = cli("export", *words, "--zero-at", "12:01")
    assert report["left_out_of_the_matrix"] == report["left_out_of_the_flows"] == {"before second 0": 12}
    for name in ("od", "flows", "turns"):
        (interval,) = ElementTree.parse(tmp_path / "out" / f"{name}.xml").iter("interval")
        assert (interval.get("begin"), interval.get("end")) == ("0", "3600")
        assert ",12:01,13:01," in (tmp_path / "out" / f"{name}.csv").read_text()
    assert 'count="48"' in (tmp_path / "out" / "od.xml").read_text()
    assert "before second 0" in cli.refusal("export", *words, "--zero-at", "13:00")

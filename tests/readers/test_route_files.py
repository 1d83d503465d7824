"""A SUMO route file means to us what it means to SUMO."""

from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

import trajsim
from support import along, drive, routes
from trajsim import TrajsimError, sumo_programs

EAST = " ".join(along("a0 b0 c0 d0 e0"))
RING = " ".join(along("d4 e4 e5 d5 d4"))
FILES = {
    "repeat": f'<route id="r" edges="{RING}" repeat="2"/><vehicle id="v" route="r" depart="0"/>',
    "part": f'<vehicle id="v" depart="0" departEdge="1" arrivalEdge="2"><route edges="{EAST}"/></vehicle>',
    "include": '<include href="more/routes.xml"/><vehicle id="v" route="r" depart="begin"/>',
    "scale": f'<vType id="a" scale="2"/><vType id="b" scale="0.5"/><route id="r" edges="{EAST}"/>'
    '<flow id="f" type="a" route="r" begin="0" end="100" number="5"/>'
    '<flow id="g" type="b" route="r" end="100" number="8"/>',
    "after an interval": f'<route id="r" edges="{EAST}"/><interval begin="0" end="20">'
    '<flow id="f" route="r" period="10"/>'
    '</interval><flow id="g" route="r" begin="30" number="3" period="10"/>'
    '<flow id="h" route="r" begin="60" period="20000"/>',
    "no time": f'<route id="r" edges="{EAST}"/><flow id="f" route="r" begin="5" end="5" number="3"/>'
    '<flow id="g" route="r" begin="5" end="5" period="2"/>',
    "probabilities": f'<route id="r" edges="{EAST}"/><route id="s" edges="{RING}"/>'
    '<routeDistribution id="d" routes="r s" probabilities="0 1"/><flow id="f" route="d" end="100" number="20"/>',
}


def written(folder, text):
    (folder / "more").mkdir(exist_ok=True)
    (folder / "more" / "routes.xml").write_text(f'<routes><route id="r" edges="{EAST}"/></routes>')
    (folder / "r.rou.xml").write_text(f"<routes>{text}</routes>")
    return folder / "r.rou.xml"


@pytest.mark.parametrize("name", FILES)
def test_as_many_vehicles_drive_as_far_as_in_sumo(town, town_file, tmp_path, name):
    path = written(tmp_path, FILES[name])
    drive("-n", town_file, "-r", path, "--step-length", 2, folder=tmp_path)
    driven = [each.attrib for each in ElementTree.parse(tmp_path / "tripinfo.xml").iter("tripinfo")]
    trips = trajsim.read_trips(path, town)
    ends = Counter((each["departLane"][:-2], each["arrivalLane"][:-2]) for each in driven)
    assert Counter((route[0], route[-1]) for route in routes(trips)) == ends
    assert trips.distance_m.sum() == pytest.approx(sum(float(each["routeLength"]) for each in driven), rel=0.06)


@pytest.mark.parametrize("exit_times", [[], ["--vehroute-output.exit-times"]])
def test_time_at_stops_is_no_driving(town, town_file, tmp_path, exit_times):
    stop = '<stop lane="b0-c0_0" duration="200"/>'
    path = written(tmp_path, f'<vehicle id="v" depart="0"><route edges="{EAST}"/>{stop}</vehicle>')
    arrived = drive(
        "-n", town_file, "-r", path, "--vehroute-output", tmp_path / "out.xml", *exit_times, folder=tmp_path
    )[1]
    trips = trajsim.read_trips(tmp_path / "out.xml", town)
    assert trips.duration_s == pytest.approx([arrived["v"] - 200], abs=1.5)
    assert np.diff(trips.exit_s).max() < 35


@pytest.mark.parametrize(
    ("name", "options"), [("f.csv", []), ("f.parquet", []), ("f.xml", ["x,y"]), ("f.xml", ["x,y", "--fcd-output.geo"])]
)
def test_floating_car_data_in_each_form(town, town_file, tmp_path, name, options):
    path = written(
        tmp_path, "".join(f'<vehicle id="{n}" depart="{9 * n}"><route edges="{EAST}"/></vehicle>' for n in (0, 1))
    )
    options = ["--fcd-output.attributes", *options] if options else []
    sumo_programs.run(
        "sumo", "-n", town_file, "-r", path, "--fcd-output", tmp_path / name, "--device.fcd.period", 3, *options
    )
    trips = trajsim.real_trips(tmp_path / name, town)
    assert routes(trips) == [EAST.split()] * 2
    assert np.diff(trips.depart_ms).tolist() == [9000]


def test_the_edge_or_turn_that_makes_a_route_undrivable_is_named(town, tmp_path):
    texts = {"turn": "a2-b2 b2-b3", "closed": "a1-b1 b1-c1", "gone": "a0-b0 nowhere"} | {
        f"ok{n}": EAST for n in range(3)
    }

    def vehicles(names):
        return written(
            tmp_path, "".join(f'<vehicle id="{n}" depart="0"><route edges="{texts[n]}"/></vehicle>' for n in names)
        )

    assert list(trajsim.read_trips(vehicles(texts), town).report["for_example"].values()) == [
        "'gone' uses edge 'nowhere'",
        "'turn' turns from edge 'a2-b2' to 'b2-b3'",
    ]
    with pytest.raises(TrajsimError, match="'closed' uses edge 'b1-c1'"):
        trajsim.read_trips(vehicles(["closed"]), town)


@pytest.mark.usefixtures("sumo_in_this_process")
def test_a_route_file_is_taken_wherever_a_trips_file_is(cli, model_file, town, town_file, trips_file, tmp_path):
    cli("export", model_file, "--sumo", "-n", 20, "--begin", "08:00", "--end", "08:10", "-o", tmp_path)
    source = [tmp_path / "trips.rou.xml", "--net", town_file]
    exported = cli("export", *source, "--csv", "-o", tmp_path / "again")
    assert (exported["trips"], exported["origin"]) == (20, "synthetic")
    assert cli("simulate", *source)["arrived"] == 20
    assert cli("evaluate", *source, "--real", trips_file, "--no-utility")["generated"] == 20
    assert cli("info", source[0])["vehicles"] == 20
    ends = written(
        tmp_path,
        '<trip id="t" depart="28800" from="a0-b0" to="f3-g3"/>'
        '<flow id="f" from="a0-a1" to="c3-d3" end="9" number="2"/>',
    )
    cli("generate", model_file, "--like", ends, "-o", tmp_path / "like.parquet")
    like = trajsim.read_trips(tmp_path / "like.parquet", town)
    assert [(route[0], route[-1]) for route in routes(like)] == [("a0-b0", "f3-g3"), *[("a0-a1", "c3-d3")] * 2]


def test_a_file_that_includes_itself_is_refused(town, tmp_path):
    with pytest.raises(TrajsimError, match="includes itself"):
        trajsim.read_trips(written(tmp_path, '<include href="r.rou.xml"/>'), town)

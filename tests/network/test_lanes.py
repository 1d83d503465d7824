"""SUMO drives an edge's own length, and changes lanes only where that is allowed."""

import numpy as np
import pytest

import trajsim
from support import along, build_town, drive, routes, traces_at
from trajsim import Trips, sumo_programs


def test_an_edges_own_length_counts_and_gps_still_matches_its_shape(tmp_path):
    net = build_town(tmp_path, size=4)
    (tmp_path / "patch.xml").write_text('<edges><edge id="b0-c0" length="2995"/></edges>')
    sumo_programs.run("netconvert", "-s", net, "-e", tmp_path / "patch.xml", "-o", tmp_path / "long.net.xml")
    network = trajsim.read_network(tmp_path / "long.net.xml")
    trips = Trips.from_routes(network, [along("a0 b0 c0 d0")])
    assert trips.distance_m == pytest.approx([3395], abs=3)
    trajsim.export(trips, "sumo", tmp_path / "out")
    arrived = drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)[1]
    assert arrived["0"] - 8 * 3600 == pytest.approx(trips.duration_s[0], rel=0.2)
    matched = trajsim.match(traces_at([(0.5, 0), (1.2, 0), (1.8, 0), (2.5, 0)], times_s=[0, 70, 250, 320]), network)
    assert routes(matched) == [along("a0 b0 c0 d0")]


def test_generated_routes_need_no_forbidden_lane_change(tmp_path):
    """From the south one enters `main` on its right lane, from the west on its left, and only the left leads north."""
    places = {
        "w": (0, 0),
        "s": (200, -200),
        "a": (200, 0),
        "b": (400, 0),
        "e": (600, 0),
        "n": (400, 200),
        "f": (400, 400),
    }
    streets = {"west": "w a", "south": "s a", "east": "b e", "north": "b n", "round": "e n", "on": "n f"}
    files = {
        "node": "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in places.items()),
        "edge": "".join(f'<edge id="{name}" from="{ends[0]}" to="{ends[2]}"/>' for name, ends in streets.items())
        + '<edge id="main" from="a" to="b" numLanes="2"><lane index="0" changeLeft="emergency"/></edge>',
        "connection": "".join(
            f'<connection from="{a}" to="{b}" fromLane="{i}" toLane="{j}"/>'
            for a, b, i, j in [
                ("west", "main", 0, 1),
                ("south", "main", 0, 0),
                ("main", "east", 0, 0),
                ("main", "north", 1, 0),
            ]
        ),
    }
    for kind, text in files.items():
        (tmp_path / f"{kind}.xml").write_text(f"<{kind}s>{text}</{kind}s>")
    sumo_programs.run(
        "netconvert", *(f"--{kind}-files={kind}.xml" for kind in files), "-o", "n.net.xml", folder=tmp_path
    )
    network = trajsim.read_network(tmp_path / "n.net.xml")
    assert network.view("emergency").impossible_runs == []
    wanted = [[start, "main", "north", "on"] for start in ("west", "south")] * 10
    real = Trips.from_routes(network, wanted, depart_ms=10**12 + 20_000 * np.arange(20))
    trajsim.LogitModel(cost_rounds=0).fit(real).save(tmp_path / "model")
    made = trajsim.load(tmp_path / "model").generate(like=real, decode="best")
    assert routes(made)[:2] == [wanted[0], ["south", "main", "east", "round", "on"]]
    trajsim.export(made, "sumo", tmp_path / "out")
    counts, arrived, _ = drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)
    assert (len(arrived), counts["teleported"]) == (20, 0)

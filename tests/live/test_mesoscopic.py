"""The mesoscopic model keeps cars out of bus lanes."""

import numpy as np
import pytest

import trajsim
import trajsim_sumo
from support import NOON_MS, arrivals

pytestmark = pytest.mark.usefixtures("sumo_in_this_process")


def corridor(folder, lane):
    """Three roads of two lanes. The middle one has a `lane` of its own kind."""
    nodes = "".join(f'<node id="{name}" x="{500 * at}" y="0"/>' for at, name in enumerate("abcd"))
    edges = "".join(
        f'<edge id="{a}{b}" from="{a}" to="{b}" numLanes="2" speed="14">{lane * (a == "b")}</edge>'
        for a, b in ("ab", "bc", "cd")
    )
    (folder / "n.xml").write_text(f"<nodes>{nodes}</nodes>")
    (folder / "e.xml").write_text(f"<edges>{edges}</edges>")
    trajsim.sumo_programs.run("netconvert", "-n", "n.xml", "-e", "e.xml", "-o", "road.net.xml", folder=folder)
    return trajsim.read_network(folder / "road.net.xml", timezone="Europe/Berlin")


@pytest.mark.parametrize("is_in_the_scenario", [False, True])
def test_a_bus_lane_gives_cars_no_room(is_in_the_scenario, tmp_path):
    (tmp_path / "own.sumocfg").write_text(
        '<configuration><n v="road.net.xml"/><begin v="43200"/><end v="44100"/>'
        f'<mesosim v="{is_in_the_scenario}"/></configuration>'
    )
    passed = []
    for lane in ("", '<lane index="0" allow="bus"/>'):
        network = corridor(tmp_path, lane)
        trips = trajsim.Trips.from_routes(
            network, [["ab", "bc", "cd"]] * 1000, depart_ms=NOON_MS + 900 * np.arange(1000)
        )
        arguments = ["--tripinfo-output", tmp_path / "live.xml", *["--mesosim"] * (not is_in_the_scenario)]
        trajsim_sumo.simulate(trips, sumocfg=tmp_path / "own.sumocfg", sumo_options=arguments)
        passed.append(len(arrivals(tmp_path / "live.xml")))
        assert ("no-internal-links" in trajsim.mesoscopic_settings(network)) == bool(lane)
    assert 0.4 < passed[1] / passed[0] < 0.7


def test_a_bicycle_lane_needs_no_queue(tmp_path):
    assert "meso-lane-queue" not in trajsim.mesoscopic_settings(corridor(tmp_path, '<lane index="0" allow="bicycle"/>'))

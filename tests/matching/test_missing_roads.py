"""Where the network lacks what was driven, the matcher cuts the trip and invents nothing."""

import numpy as np
import pyarrow as pa
import pytest

import trajsim
from fleets import Fleet, km_of
from support import LAT, LON, STEP_LAT, STEP_LON, along, line, routes, traces_at
from trajsim import sumo_programs


def through(corners, every_s):
    """Fixes of a drive at 10 m/s."""
    corners = np.array(corners, float)
    blocks = np.append(0, np.abs(np.diff(corners, axis=0)).sum(axis=1).cumsum())
    passed = np.append(np.arange(0, blocks[-1], every_s / 20), blocks[-1])
    return traces_at(np.column_stack([np.interp(passed, blocks, axis) for axis in corners.T]), times_s=20 * passed)


@pytest.mark.parametrize("every_s", [1, 5, 10, 15])
def test_a_banned_turn_cuts_the_trip(town, every_s):
    trips = trajsim.match(through([(0, 0.4), (0, 2), (1, 2), (1, 4.5)], every_s), town)
    assert routes(trips) == [along("a0 a1 a2 b2"), along("b2 b3 b4 b5")]


@pytest.mark.parametrize("every_s", [1, 5, 10, 15])
def test_a_road_that_the_network_lacks_cuts_the_trip(town, every_s):
    trips = trajsim.match(through([(1, 3.5), (1, 1), (4.5, 1)], every_s), town)  # b1-c1 is for buses
    assert routes(trips) == [along("b4 b3 b2 b1"), along("c1 d1 e1 f1")]


@pytest.mark.parametrize("every_s", [1, 5])
def test_a_driver_who_turns_in_mid_road_drives_no_farther(town, every_s):
    trips = trajsim.match(through([(0.5, 5), (3.45, 5), (0.5, 5)], every_s), town)
    assert routes(trips) == [along("a5 b5 c5 d5 e5"), along("e5 d5 c5 b5 a5")]


def test_the_places_where_many_tracks_left_the_network_are_listed(town):
    one = through([(4.5, 0), (0, 0), (0, 2), (1, 2), (1, 5), (4.5, 5)], 5)
    columns = (np.tile(column, 5) for column in (one.lon, one.lat, one.time_ms))
    traces = trajsim.Traces.from_fixes(*columns, trip_id=pa.array(np.repeat(range(5), len(one))))
    (place,) = trajsim.match(traces, town).report["left_the_network_at"]
    assert (place["times"], place["after_edge"]) == (5, "a2-b2")
    assert (place["lon"], place["lat"]) == pytest.approx((LON + STEP_LON, LAT + 2 * STEP_LAT), abs=0.0015)


@pytest.mark.parametrize("every_s", [3, 15, 40])
def test_a_cut_out_has_the_kilometres_that_were_driven_in_it(town, town_file, tmp_path, every_s):
    inside = [edge for edge in town.tables.edge_ids if set(edge) <= set("bcdef12345-")]
    sumo_programs.run(
        "netconvert", "-s", town_file, "--keep-edges.explicit", ",".join(inside), "-o", tmp_path / "cut.xml"
    )
    fleet = Fleet(town).errands(200, every_s=every_s)
    whole = fleet.matched()
    true_m = (town.length_m * np.isin(town.tables.edge_ids, inside))[whole.edges].sum()
    cut = fleet.matched(trajsim.read_network(tmp_path / "cut.xml"))
    assert cut.distance_m.sum() == pytest.approx(true_m, rel=0.05)
    assert cut.report["left_the_network_at"][0]["cause"] == "off the mapped roads"


def test_quality_falls_when_a_route_is_mostly_guessed(town):
    def quality(points, every_s):
        return trajsim.match(traces_at(points, every_s=every_s), town).extras["quality"][0].as_py()

    assert quality(line((0.5, 0), (5.5, 0), 6), 20) > 0.99
    assert quality([(0.5, 0), (6, 5.5)], 220) < 0.5
    assert quality([(0.5, 2), (1, 2.5)], 120) < 0.7  # only a way round the block leads there


def test_headings_say_which_way_a_sparse_track_drove(town):
    def matched(heading):
        table = pa.table({
            "lon": LON + STEP_LON * np.array([2.5, 4.5]), "lat": LAT + STEP_LAT * np.array([4, 5]),
            "time": [1_715_767_200, 1_715_767_320], "Heading (deg)": heading, "speed_kmh": [30, 30],
        })  # fmt: skip
        return trajsim.match(trajsim.read_traces(table), town)

    assert matched([None, None]).route(0)[0] == "c4-d4"
    assert matched([270, 90]).route(0) == along("d4 c4 c5 d5 e5 f5")


@pytest.mark.parametrize("heading", [0.0, 45.0, 3.1, "inbound"])
def test_headings_that_disagree_with_the_positions_do_no_harm(town, heading):
    fleet = Fleet(town).errands(30, direction=heading)
    assert km_of(fleet.matched()) == pytest.approx(fleet.km, rel=0.03)

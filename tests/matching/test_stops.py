"""Stops end trips and take no driving time. Waits in traffic are part of a trip."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import trajsim
from fleets import HOUR, SPEED, Fleet, km_of, speed_of
from junctions import configuration, signal_plan
from support import along, line, routes, traces_at
from trajsim import sumo_programs


def standing(place, seconds):
    return np.random.default_rng(0).normal(place, 0.02, (seconds // 5, 2)).tolist()


def test_a_long_stop_cuts_logs_and_named_trips_alike(town):
    points = line((0.5, 0), (2.5, 0), 9) + standing((2.5, 0), 600) + line((2.5, 0), (4.5, 0), 9)
    for as_trip in (False, True):
        trips = trajsim.match(traces_at(points, every_s=5, as_trip=as_trip), town)
        assert routes(trips) == [along("a0 b0 c0 d0"), along("c0 d0 e0 f0")]
        assert trips.duration_s == pytest.approx([40, 40], abs=5)
        assert trips.report["rows_dropped"]["during a long stop"] >= 118
    assert trips.trip_id.to_pylist() == ["one", "one#2"]
    assert len(trajsim.match(traces_at(points, every_s=5), town, stop_s=900)) == 1


@pytest.mark.parametrize("wait_s", [30, 90, 200])
@pytest.mark.parametrize("onward", [(4.5, 0), (2, 2.5)])
def test_a_wait_at_a_junction_on_the_way_is_no_stop(town, wait_s, onward):
    points = line((0.5, 0), (1.95, 0), 7) + standing((1.95, 0), wait_s) + line((2, 0), onward, 11)
    trips = trajsim.match(traces_at(points, every_s=5), town)
    assert trips.duration_s == pytest.approx([5 * (len(points) - 1)])


def test_a_short_stop_is_known_by_the_route_turning_back(town):
    back = line((3, 0), (3, 1), 5) + line((2.75, 1), (0.5, 1), 10)
    points = line((0.5, 0), (2.5, 0), 9) + standing((2.5, 0), 70) + [(2.75, 0), *back]
    trips = trajsim.match(traces_at(points, every_s=5), town)
    assert routes(trips) == [along("a0 b0 c0 d0"), along("c0 d0 d1 c1 b1 a1")]
    assert trips.duration_s == pytest.approx([40, 80], abs=6)


def test_standing_before_and_after_a_named_trip_is_no_driving(town):
    points = standing((0.5, 0), 100) + line((0.5, 0), (3.5, 0), 13) + standing((3.5, 0), 100)
    trips = trajsim.match(traces_at(points, every_s=5), town)
    assert trips.duration_s == pytest.approx([60], abs=6)
    assert (trips.depart_ms[0] - traces_at(points).time_ms[0]) / 1000 == pytest.approx(100, abs=6)


def test_a_logger_that_is_off_while_the_vehicle_is_parked(town):
    points = line((0.5, 0), (2.5, 0), 5) + line((3, 0), (5.5, 0), 6)
    trips = trajsim.match(traces_at(points, times_s=[0, 10, 20, 30, 40, *range(4000, 4060, 10)], as_trip=False), town)
    assert km_of(trips) == pytest.approx(1, abs=0.01)
    assert trips.duration_s == pytest.approx([40, 60], abs=3)


@pytest.mark.parametrize(
    ("noise_m", "seconds", "every_s"), [(20, 7200, 10), (35, 7200, 5), (20, 200, 10), (20, 7200, 300)]
)
def test_parked_vehicles_drive_nowhere(town, noise_m, seconds, every_s):
    fleet = Fleet(town).errands(3)
    for van in range(10):
        fleet.park(9 * HOUR, seconds, noise_m=noise_m, every_s=every_s, trip_id=f"parked{van}")
    assert fleet.matched().trip_id.to_pylist() == ["errand0", "errand1", "errand2"]


def test_a_speed_of_nothing_shows_that_a_wandering_receiver_is_parked(town):
    fleet = Fleet(town)
    fleet.drive(fleet.places(2), 8 * HOUR, vehicle_id="van", speed=30.0)
    fleet.park(9 * HOUR, 3600, noise_m=60, vehicle_id="van", speed=0.0)
    assert len(fleet.matched()) == 1


def test_each_leg_of_a_tour_is_a_trip(town):
    fleet = Fleet(town, seed=1).tours(stop_s=(60, 180))
    trips = fleet.matched()
    assert len(trips) == pytest.approx(fleet.legs, rel=0.05)
    assert km_of(trips) == pytest.approx(fleet.km, rel=0.02)
    assert speed_of(trips) == pytest.approx(SPEED, rel=0.05)
    assert trips.report["km"] == pytest.approx(km_of(trips), abs=0.1)


def test_a_track_is_matched_alike_whatever_other_tracks_there_are(town):
    fleet = Fleet(town, seed=2).tours(6, 1, stop_s=(40, 400), every_s=30)
    together = fleet.matched()
    fleet.tables = fleet.tables[3:4]
    alone = fleet.matched()
    own = together[np.array(together.extras["person_id"]) == "van3"]
    assert routes(own) == routes(alone)
    np.testing.assert_allclose(own.exit_s, alone.exit_s, atol=0.011)


@pytest.mark.parametrize(("noise_m", "every_s"), [(20, 1), (28, 1), (25, 3), (20, 10), (20, 30)])
def test_a_noisy_receiver_adds_no_kilometres_and_hides_no_stops(town, noise_m, every_s):
    fleet = Fleet(town).tours(8, stop_s=(60, 200), noise_m=noise_m, every_s=every_s)
    trips = fleet.matched()
    assert km_of(trips) == pytest.approx(fleet.km, rel=0.04)
    assert speed_of(trips) == pytest.approx(SPEED, rel=0.1)


@pytest.mark.parametrize("every_s", [5, 10, 30])
def test_a_parcel_round_is_its_legs_though_none_of_them_turns_back(town, every_s):
    fleet = Fleet(town)
    snake = along("a0 b0 c0 d0 e0 f0 g0 g1 f1 e1 d1 c1 b1 a1 a2 b2 c2 d2 e2 f2 g2")
    for van in range(4):
        fleet.drive(town.index_of(snake[::2]), 9 * HOUR, stop_s=(120, 300), every_s=every_s, vehicle_id=f"van{van}")
    trips = fleet.matched()
    assert len(trips) == fleet.legs == 36
    assert trips.duration_s.sum() == pytest.approx(1000 * fleet.km / SPEED, abs=36 * max(every_s / 2, 8))


@pytest.mark.parametrize("every_s", [1, 5, 30])
def test_red_lights_and_creeping_queues_in_sumo_cut_no_trip(tmp_path, every_s):
    """The side road has 8 s of green in 90 s and too many vehicles, which wait for over ten minutes."""
    nodes = {"w": (13.395, 52.5), "e": (13.405, 52.5), "s": (13.4, 52.496), "n": (13.4, 52.503)}
    lines = "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in nodes.items())
    (tmp_path / "n.xml").write_text(f'<nodes><node id="c" x="13.4" y="52.5" type="traffic_light"/>{lines}</nodes>')
    edges = "".join(f'<edge id="{a}{b}" from="{a}" to="{b}"/>' for arm in nodes for a, b in ((arm, "c"), ("c", arm)))
    (tmp_path / "e.xml").write_text(f"<edges>{edges}</edges>")
    sumo_programs.run("netconvert", "-n", "n.xml", "-e", "e.xml", "--no-turnarounds", "--proj.utm", folder=tmp_path)
    flows = "".join(f'<flow id="{a}" from="{a}c" to="c{b}" end="600" period="9"/>' for a, b in ("we", "sn"))
    scenario = configuration(tmp_path, "net.net.xml", additional=signal_plan("short", 76), routes=flows)
    sumo_programs.run("sumo", "-c", scenario, "--fcd-output", tmp_path / "fcd.csv")
    fcd = pd.read_csv(tmp_path / "fcd.csv", sep=";").dropna(subset="vehicle_id")
    assert fcd.groupby("vehicle_id").size().max() > 600
    fixes = fcd[(fcd.groupby("vehicle_id").cumcount() % every_s == 0) | ~fcd.vehicle_id.duplicated(keep="last")]
    network = trajsim.read_network(tmp_path / "net.net.xml")
    noise = np.random.default_rng(0).normal(0, 4, (len(fixes), 2))
    lon, lat = network.to_lonlat(fixes[["vehicle_x", "vehicle_y"]].to_numpy() + noise).T
    gps = pd.DataFrame({"trip_id": fixes.vehicle_id, "time": 1.715e9 + fixes.timestep_time, "lon": lon, "lat": lat})
    trips = trajsim.match(trajsim.read_traces(gps), network)
    assert len(trips) == fcd.vehicle_id.nunique()
    assert trips.duration_s.sum() == pytest.approx(len(fcd), rel=0.05)


def test_receivers_that_wander_for_hours_beside_a_few_trips_add_no_kilometres(berlin):
    fleet = Fleet(berlin).errands(20, every_s=5, noise_m=8)
    for number in range(10):
        wander = lfilter([0.1], [1, -0.995], fleet.rng.normal(0, 35, (36_000, 2)), axis=0)
        fleet.log(berlin.centre_xy[fleet.places(1)] + wander, 0, every_s=5, noise_m=3, trip_id=f"parked{number}")
    assert km_of(fleet.matched(keep_poor=True)) == pytest.approx(fleet.km, rel=0.08)


def test_a_halt_that_is_part_of_no_trip_puts_no_kilometres_in_doubt(town):
    """After its drive the van turns up in a far yard, where it is shunted 90 m with a wait on the way."""
    fleet = Fleet(town)
    fleet.drive(town.index_of(["a0-b0", "d0-e0"]), 8 * HOUR, every_s=1, vehicle_id="van")
    east_m = np.interp(np.arange(35), [0, 5, 29, 34], [-55, -10, -10, 35])
    yard = town.end_xy[town.index_of(["b5-c5"])[0]] + np.outer(east_m, [1, 0])
    fleet.log(yard, 10 * HOUR, every_s=1, noise_m=1, vehicle_id="van")
    trips = fleet.matched()
    assert km_of(trips) == pytest.approx(fleet.km)
    assert trips.report["rows_dropped"]["during a short stop"] > 20

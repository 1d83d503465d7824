"""Stops end trips and take no driving time. Waits in traffic are part of a trip."""

import numpy as np
import pytest

import trajsim
from fleets import HOUR, SPEED, Fleet, km_of, speed_of
from support import along, line, routes, traces_at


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

"""The kilometres in doubt follow the true error, and noise alone adds few."""

import numpy as np
import pytest

from fleets import HOUR, Fleet, km_of
from trajsim import TrajsimError
from trajsim.matching.taut_line import taut_line
from trajsim.matching.waypoints import MOVING, Waypoints


def pulled_taut(xy, off_m):
    rows = np.arange(len(xy))
    points = Waypoints(xy, rows, rows, np.full(len(xy), MOVING), rows == 0, rows, rows)
    return taut_line(points, np.zeros(len(xy), int), off_m)


@pytest.mark.parametrize("seed", range(5))
def test_the_taut_line_has_the_length_of_the_drive_and_turns_back_where_that_does(seed):
    east = 1200 - np.abs(np.arange(-1200.0, 1201, 40))
    noise = np.random.default_rng(seed).normal(0, 8, (len(east), 2))
    xy = np.column_stack([east, 0 * east]) + noise
    line_m, sharpness, at_rest, _ = pulled_taut(xy, np.abs(noise[:, 1]))
    assert np.hypot(*np.diff(xy, axis=0).T).sum() > 1.02 * 2400
    assert line_m.sum() == pytest.approx(2400, rel=0.02)
    assert np.flatnonzero(sharpness).tolist() == [29, 30]
    assert not at_rest.any()


def test_fixes_that_keep_beside_their_road_are_no_noise():
    xy = np.array([[0.0, 0], [40, 0], [80, 0], [80, 40], [80, 80]] * 20).cumsum(axis=0)
    line_m = pulled_taut(xy, np.full(len(xy), 25.0))[0]
    assert line_m.sum() == pytest.approx(np.hypot(*np.diff(xy, axis=0).T).sum(), rel=0.002)


@pytest.mark.parametrize(("every_s", "noise_m"), [(1, 10), (5, 15), (30, 5)])
def test_ordinary_trips_leave_little_in_doubt(town, every_s, noise_m):
    fleet = Fleet(town).errands(20, every_s=every_s, noise_m=noise_m)
    trips = fleet.matched()
    assert km_of(trips) == pytest.approx(fleet.km, rel=0.03)
    assert trips.report["km_in_doubt"] < 0.04 * fleet.km


def test_a_walker_is_not_thought_to_go_as_far_as_a_car_between_two_fixes(town):
    leg = np.linspace(*town.centre_xy[town.index_of(["b5-c5", "f5-g5"])], round(800 / 1.4))
    fleet = Fleet(town.view("pedestrian"))
    fleet.log(np.concatenate([leg, leg[::-1]] * 5), 8 * HOUR, every_s=30, noise_m=3)
    assert km_of(fleet.matched()) == pytest.approx(8, rel=0.1)


def test_briefly_parked_vehicles_are_no_loss_but_tracks_of_one_fix_are(town):
    fleet = Fleet(town).errands(5)
    for number in range(60):
        fleet.park(9 * HOUR, 30, trip_id=f"parked{number}")
    assert len(fleet.matched()) == 5
    for number in range(60):
        fleet.park(9 * HOUR, 1, trip_id=f"lone{number}")
    with pytest.raises(TrajsimError, match="many fixes on the map fit no trip"):
        fleet.matched()

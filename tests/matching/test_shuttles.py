"""A vehicle that goes to and fro on a short line keeps its kilometres, or the match is refused."""

from itertools import pairwise

import numpy as np
import pytest

import trajsim
from fleets import HOUR, SPEED, Fleet, km_of, speed_of
from support import along, routes
from trajsim import TrajsimError, sumo_programs

LEGS = 20
LOGGING = [(1, (0, 1)), (1, (400, 500)), (5, (60, 90)), (10, (170, 190)), (10, (400, 500))]


def turning_on_the_spot(town, start, end, every_s, stop_s, legs=LEGS):
    """A bus that drives straight between two points, and turns at each."""
    fleet = Fleet(town)
    metres = np.hypot(*(end - start))
    leg = np.linspace(start, end, round(metres / SPEED) + 1)
    stretches = []
    for _ in range(legs):
        stretches += [leg[:-1], np.tile(leg[-1], (fleet.rng.integers(*stop_s), 1))]
        leg = leg[::-1]
    fleet.log(np.concatenate([*stretches, leg[:1]]), 8 * HOUR, every_s=every_s, vehicle_id="bus")
    fleet.km = legs * metres / 1000
    return fleet


@pytest.mark.parametrize(("every_s", "stop_s"), [*LOGGING, (10, (0, 1))])
@pytest.mark.parametrize("ends", [("f5-f4", "f5-g5"), ("f3-f4", "e3-e4")])
def test_a_shuttle_that_turns_at_junctions_and_passes_its_own_stop(town, ends, every_s, stop_s):
    fleet = Fleet(town)
    fleet.drive(list(town.index_of(ends)) * 10, 8 * HOUR, every_s=every_s, stop_s=stop_s, vehicle_id="bus")
    assert km_of(fleet.matched()) == pytest.approx(fleet.km, rel=0.1)


@pytest.mark.parametrize(("every_s", "stop_s"), LOGGING)
@pytest.mark.parametrize("line", ["b5 c5 d5", "b5 c5 d5 e5"])
def test_a_shuttle_that_turns_on_the_spot(town, line, every_s, stop_s):
    there = along(line)
    back = along(" ".join(reversed(line.split())))
    fleet = turning_on_the_spot(town, *town.centre_xy[town.index_of([there[0], there[-1]])], every_s, stop_s)
    trips = fleet.matched()
    assert routes(trips) == [there, back] * (LEGS // 2)
    assert km_of(trips) == pytest.approx(fleet.km, rel=0.02)


@pytest.mark.parametrize("every_s", [1, 2])
def test_driving_in_moves_that_are_too_short_for_trips_is_not_taken_for_parking(town, every_s):
    start = town.centre_xy[town.index_of(["b5-c5"])[0]]
    fleet = turning_on_the_spot(town, start - np.array([40, 0]), start + np.array([40, 0]), every_s, (0, 1), legs=60)
    fleet.drive(fleet.places(2), 8 * HOUR, vehicle_id="van", every_s=1)
    with pytest.raises(TrajsimError, match="too short"):
        fleet.matched()


@pytest.mark.parametrize(("metres", "every_s"), [(250, 60), (140, 1), (140, 10)])
def test_legs_whose_kilometres_would_be_guessed_are_refused(town, metres, every_s):
    start = town.centre_xy[town.index_of(["b5-c5"])[0]]
    fleet = turning_on_the_spot(town, start, start + np.array([metres, 0]), every_s, (400, 500))
    with pytest.raises(TrajsimError, match="too short for their kilometres"):
        fleet.matched()
    assert len(fleet.matched(keep_poor=True)) == pytest.approx(LEGS, abs=2)


def test_short_trips_that_would_gain_half_their_length_from_their_end_roads_are_refused(town):
    fleet = Fleet(town)
    junction = town.end_xy[town.index_of(["b5-c5"])[0]]
    for van in range(10):  # each drives 120 m, and is counted from the middle of one road to the middle of the next
        fleet.log(junction + np.linspace((-60, 0), (60, 0), 14), 8 * HOUR, every_s=1, noise_m=1, trip_id=van)
    with pytest.raises(TrajsimError, match=r"have 2\.0 km, and 0\.8 km are in doubt"):
        fleet.matched()


@pytest.mark.parametrize(
    ("before_m", "metres", "every_s", "stop_s"),
    [
        pytest.param(0, 245, 1, (400, 500), id="each leg counts from the middle of a road"),
        pytest.param(75, 150, 5, (170, 190), id="each leg goes on to a junction"),
        pytest.param(90, 180, 30, (0, 1), id="whole legs fall between two fixes"),
    ],
)
def test_an_error_that_every_leg_repeats_is_not_excused_as_chance(town, before_m, metres, every_s, stop_s):
    start = town.centre_xy[town.index_of(["b5-c5"])[0]] - np.array([before_m, 0])
    fleet = turning_on_the_spot(town, start, start + np.array([metres, 0]), every_s, stop_s)
    assert km_of(fleet.matched(keep_poor=True)) != pytest.approx(fleet.km, rel=0.15)
    with pytest.raises(TrajsimError, match="km are in doubt"):
        fleet.matched()


@pytest.mark.parametrize("every_s", [1, 5, 10])
def test_stops_just_round_the_corners_of_a_road_are_not_taken_for_noise(town, every_s):
    """The bus goes 30 m into a side street at each end of one road. Its trips have only that road."""
    road = town.index_of(["b5-c5"])[0]
    start, end, aside = town.start_xy[road], town.end_xy[road], np.array([0, 30])
    corners = [start + aside, start, end, end + aside]
    leg = np.concatenate([np.linspace(a, b, round(np.hypot(*(b - a)) / SPEED), False) for a, b in pairwise(corners)])
    leg = np.concatenate([np.tile(leg[0], (90, 1)), leg, np.tile(corners[-1], (90, 1))])
    fleet = Fleet(town)
    fleet.log(np.concatenate([leg, leg[::-1]] * (LEGS // 2)), 8 * HOUR, every_s=every_s, noise_m=3)
    with pytest.raises(TrajsimError, match="km are in doubt"):
        fleet.matched()
    trips = fleet.matched(keep_poor=True)
    assert km_of(trips) == pytest.approx(LEGS * 0.2, rel=0.1)
    assert km_of(trips) + trips.report["km_in_doubt"] == pytest.approx(LEGS * 0.26, rel=0.1)


def test_legs_that_are_lost_between_two_sparse_fixes_are_in_doubt(town):
    start = town.centre_xy[town.index_of(["b5-c5"])[0]]
    with pytest.raises(TrajsimError, match="km are in doubt"):
        turning_on_the_spot(town, start, start + np.array([400, 0]), 60, (400, 500)).matched()


def test_driving_back_against_a_one_way_street_is_not_taken_for_noise(tmp_path):
    """The street runs beside the vehicle's line, so the fixes lie as far from it as noisy ones would."""
    nodes = '<nodes><node id="a" x="13.4" y="52.5"/><node id="b" x="13.415" y="52.5"/></nodes>'
    (tmp_path / "n.xml").write_text(nodes)
    (tmp_path / "e.xml").write_text('<edges><edge id="ab" from="a" to="b"/></edges>')
    sumo_programs.run("netconvert", "-n", "n.xml", "-e", "e.xml", "--proj.utm", folder=tmp_path)
    street = trajsim.read_network(tmp_path / "net.net.xml")
    start, end = street.start_xy[0], street.end_xy[0]
    corners = start + np.outer([0, 0.6, 0.3, 1], end - start) + np.array([0, 18])
    legs = [np.linspace(a, b, round(np.hypot(*(b - a)) / SPEED)) for a, b in pairwise(corners)]
    fleet = Fleet(street)
    fleet.log(np.concatenate(legs), 8 * HOUR, every_s=1, noise_m=1)
    with pytest.raises(TrajsimError, match="against the network's roads"):
        fleet.matched()


def test_drives_that_show_as_single_fixes_are_not_taken_for_parking(town):
    fleet = Fleet(town)
    stop = town.centre_xy[town.index_of(["b5-c5"])[0]]
    fleet.log(np.tile(np.repeat([stop, stop + np.array([200, 0])], [180, 30], axis=0), (20, 1)), 8 * HOUR, every_s=30)
    fleet.drive(fleet.places(2), 11 * HOUR, every_s=30)
    with pytest.raises(TrajsimError, match="tell short trips from parking"):
        fleet.matched()


def test_a_model_of_a_short_shuttle_drives_its_kilometres(town):
    fleet = Fleet(town)
    for bus in range(6):
        ends = list(town.index_of(["f5-f4", "f5-g5"]))
        fleet.drive(ends * 25, 8 * HOUR + 60 * bus, stop_s=(170, 190), vehicle_id=f"bus{bus}")
    day = trajsim.LogitModel(cost_rounds=10).fit(fleet.matched()).generate(seed=1)
    assert km_of(day) == pytest.approx(fleet.km, rel=0.1)
    assert speed_of(day) == pytest.approx(SPEED, rel=0.15)

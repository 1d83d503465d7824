import numpy as np
import pyarrow as pa
import pytest

import trajsim
from fleets import Fleet, km_of
from support import traces_at
from trajsim import TrajsimError
from trajsim.data import moves_of

HOUR = 3600


def day_of(fixes, **options):
    """Days from (hours after noon, column, row); the slots are the hours from 12:00 to 18:00."""
    hours, column, row = np.array(fixes, float).T
    traces = traces_at(np.column_stack([column, row]), times_s=hours * HOUR, as_trip=False)
    return trajsim.to_days(traces, **{"hours": "12:00-18:00", "slot_minutes": 60, "most_guessed": 1} | options)


def kilometres_east(days):
    return ((days.xy[0, :, 0] - days.xy[0, 0, 0]) / 1000).round().tolist()


def test_each_gap_is_filled_by_its_rule_and_counted():
    days = day_of([(0.1, 0, 0), (2.5, 0, 0), (2.9, 25, 0), (5.5, 50, 0)])
    assert kilometres_east(days) == [0, 0, 5, 5, 5, 10]
    assert days.report["share_of_slots"] == {"observed": 0.5, "stay": 0.167, "interpolated": 0, "guessed": 0.333}
    assert (days.frame.timezone, days.person_id.to_pylist(), days.visits.tolist()) == ("Europe/Berlin", ["one"], [3])
    assert days.speed_kmh == pytest.approx([5], abs=0.3)


def test_a_short_gap_on_the_move_is_interpolated():
    days = day_of([(0.2, 0, 0), (1.0, 80, 0)], hours="12:00-13:00", slot_minutes=15)
    assert kilometres_east(days) == [0, 6, 11, 16]
    assert days.report["share_of_slots"]["interpolated"] == 0.75


def errands(minutes_each_way, **options):
    """From noon on, someone goes 4 km and straight back once an hour."""
    minutes = np.arange(360)
    column = np.interp(minutes % 60, 16 + minutes_each_way * np.arange(3), [0, 20, 0])
    return day_of(np.column_stack([minutes / 60, column, 0 * column]), **options)


@pytest.mark.parametrize(("slot_minutes", "lost"), [(60, 1), (1, 0)])
def test_the_kilometres_of_errands_within_one_slot_are_counted_as_lost(slot_minutes, lost):
    days = errands(10, slot_minutes=slot_minutes, hours="12:00-16:00")
    assert days.report["share_of_km_within_slots"] == lost
    assert days.distance_km == pytest.approx([32 * (1 - lost)], abs=2)


@pytest.mark.parametrize(("minutes_each_way", "slot_minutes"), [(13, 15), (3, 10), (4, 3)])
def test_the_default_slot_is_the_longest_that_keeps_the_errands(minutes_each_way, slot_minutes):
    days = errands(minutes_each_way, slot_minutes=None)
    assert (days.frame.slot_ms, days.report["slot_minutes"]) == (60_000 * slot_minutes, slot_minutes)
    assert days.distance_km == pytest.approx([48], rel=0.15)


def test_errands_that_no_slot_can_keep_are_refused_unless_a_slot_is_given():
    with pytest.raises(TrajsimError, match=r"Even 5-minute slots lose .* `slot_minutes`"):
        errands(1.4, slot_minutes=None, hours="00:00-24:00")
    assert errands(1.4, slot_minutes=5, hours="00:00-24:00").report["share_of_km_within_slots"] > 0.9


def calls(apart_m, stay_minutes, noise_m=5, **options):
    """Days of a van that goes east at 36 km/h from noon on, and makes eight calls that are `apart_m` apart."""
    drive_s = apart_m / 10
    leaves_s = 1800 + np.arange(8) * (drive_s + 60 * stay_minutes)
    seconds = np.arange(0, 6 * HOUR, 10)
    east_m = np.interp(seconds, np.ravel([leaves_s, leaves_s + drive_s], "F"), apart_m * (np.arange(1, 17) // 2))
    xy = np.random.default_rng(0).normal([east_m, 0 * east_m], noise_m).T
    return day_of(np.column_stack([seconds / HOUR, xy / 200]), slot_minutes=None, **options)


@pytest.mark.parametrize(
    ("apart_m", "stay_minutes", "cell_m", "slot_minutes"), [(1500, 35, 500, 15), (400, 35, 250, 15), (2000, 10, 500, 5)]
)
def test_the_default_cells_and_slots_keep_every_call_and_its_mode(apart_m, stay_minutes, cell_m, slot_minutes):
    days = calls(apart_m, stay_minutes)
    assert (days.report["cell_m"], days.report["slot_minutes"]) == (cell_m, slot_minutes)
    assert labels_of_the_moves(days) == ["drive (by speed)"] * 8
    assert days.distance_km == pytest.approx([8 * apart_m / 1000], rel=0.15)


def test_moves_that_are_too_short_for_cells_are_refused_unless_cells_are_given():
    with pytest.raises(TrajsimError, match=r"Moves of under 250 m make up .* `cell_m`"):
        calls(180, 35)
    assert len(moves_of(calls(180, 35, cell_m=100)).day) == 8


def test_a_noisy_receiver_does_not_make_the_cells_smaller():
    days = calls(1500, 35, noise_m=35)
    assert (days.report["cell_m"], len(moves_of(days).day)) == (500, 8)


def test_busy_vans_without_labels_are_driven_and_keep_their_stops_and_kilometres(berlin):
    vans = Fleet(berlin)
    for van in range(12):
        vans.drive(vans.places(20), 7 * HOUR + 77 * van, stop_s=(300, 600), vehicle_id=f"van{van}")
    days = trajsim.to_days(trajsim.read_traces(vans.gps), most_guessed=1)
    trips = trajsim.trips_of_days(days, berlin)
    assert days.report["share_of_modes_by"]["speed"] == 1
    assert (trips.report["modes"]["drive"], km_of(trips)) == pytest.approx((vans.legs, vans.km), rel=0.15)


def there_and_back(kmh, every_s=20, noise_m=0, km=3, **options):
    """Someone leaves at 12:20 for a place some `km` away, and sets off home at 15:00."""
    hours = np.arange(0, 6, every_s / HOUR)
    column = np.interp(hours, [1 / 3, 1 / 3 + km / kmh, 3, 3 + km / kmh], [0, 5 * km, 5 * km, 0])
    place = np.random.default_rng(0).normal([column, 0 * column], noise_m / 200).T
    return day_of(np.column_stack([hours, place]), **options)


def labels_of_the_moves(days):
    return [days.mode_names[label] for label in moves_of(days).main_label(days)]


@pytest.mark.parametrize("slot_minutes", [15, 5, 2])
@pytest.mark.parametrize(("kmh", "mode"), [(4, "walk"), (16, "bike"), (35, "drive")])
def test_a_journey_is_one_move_of_the_mode_that_its_speed_shows_whatever_the_slot(kmh, mode, slot_minutes):
    days = there_and_back(kmh, slot_minutes=slot_minutes)
    assert labels_of_the_moves(days) == [f"{mode} (by speed)"] * 2


@pytest.mark.parametrize("every_s", [5, 60])
@pytest.mark.parametrize("noise_m", [20, 40])
@pytest.mark.parametrize(("kmh", "mode"), [(5, "walk"), (18, "bike")])
def test_noise_is_neither_an_errand_nor_speed(kmh, mode, noise_m, every_s):
    days = there_and_back(kmh, every_s, noise_m, slot_minutes=None)
    assert (days.report["cell_m"], days.report["slot_minutes"]) == (500, 15)
    assert labels_of_the_moves(days) == [f"{mode} (by speed)"] * 2


def test_a_drive_that_is_over_within_two_fixes_is_no_bicycle_ride():
    assert labels_of_the_moves(there_and_back(35, every_s=130, km=0.8, slot_minutes=15)) == ["drive (by speed)"] * 2


def test_one_persons_labels_do_not_decide_the_modes_of_the_others():
    minutes = np.arange(120)
    east = [np.interp(minutes, [20, 20 + takes], [0, 0.03]) for takes in (25, 3, 3)]
    gps = {"time": np.tile(1_714_989_600 + 60 * minutes, 3), "lon": 13.4 + np.ravel(east), "lat": np.full(360, 52.5)}
    labels = {"person_id": np.repeat(list("abc"), 120), "mode": ["walk"] * 120 + [""] * 240}
    days = trajsim.to_days(trajsim.read_traces(pa.table(gps | labels)), hours="12:00-14:00")
    assert labels_of_the_moves(days) == ["walk", "drive (by speed)", "drive (by speed)"]
    assert days.report["share_of_modes_by"] == {"label": 0.33, "speed": 0.67, "length": 0}


def test_hours_through_midnight_are_refused_for_that():
    with pytest.raises(TrajsimError, match="within one date"):
        day_of([(1, 0, 0)], hours="22:00-06:00")


def test_sparse_fixes_say_nothing_of_the_mode():
    days = there_and_back(35, every_s=900, slot_minutes=15)
    assert (days.modes, days.report["share_of_modes_by"]) == (None, {"label": 0, "speed": 0, "length": 1})


def test_a_driver_in_a_jam_is_no_cyclist():
    hours = np.arange(0, 6, 20 / HOUR)
    column = np.interp(hours, [1, 1.1, 1.5], [0, 20, 50])  # at 40 km/h, and then at 15
    days = day_of(np.column_stack([hours, column, 0 * column]), slot_minutes=5)
    assert {days.mode_names[label] for label in days.modes.ravel()} == {"", "drive (by speed)"}


def test_last_nights_fix_vouches_for_the_morning_only_if_it_is_near():
    assert day_of([(-14, 0, 0), (5.5, 1, 0)]).report["share_of_slots"]["stay"] == 0.833
    far = day_of([(-14, 90, 0), (5.5, 1, 0)])
    assert (far.report["share_of_slots"]["guessed"], far.visits.tolist()) == (0.833, [1])


def test_mostly_guessed_and_distant_days_are_left_out_and_counted():
    home = [(24 * day + hour, 0, 0) for day in (0, 1) for hour in range(6)]
    days = day_of([*home, (49, 60, 0), (73, 3000, 0), (77.5, 3000, 0)], most_guessed=0.5)
    assert (len(days), days.report["days_left_out"]) == (2, {"away from the city": 1, "over 50% guessed": 1})
    with pytest.raises(TrajsimError, match=r"No day is usable .*`most_guessed`"):
        day_of([(1, 0, 0)], most_guessed=0.5)
    with pytest.raises(TrajsimError, match="whole slots"):
        day_of([(1, 0, 0)], slot_minutes=50)


def test_a_days_file_round_trips(real_days, tmp_path):
    real_days.save(tmp_path / "days.parquet")
    assert trajsim.read_days(tmp_path / "days.parquet").to_arrow().equals(real_days.to_arrow(), check_metadata=True)
    assert trajsim.info(tmp_path / "days.parquet")["days"] == len(real_days)


def test_someone_who_stays_on_the_border_of_two_cells_does_not_move():
    for column in np.linspace(0, 2.5, 12):  # across a whole cell
        assert day_of([(hour + 0.5, column + 0.3 * (hour % 2), 0) for hour in range(6)]).visits.tolist() == [1]


def test_a_slot_has_the_label_of_most_of_its_distance_and_not_that_of_its_last_fix():
    minutes = np.arange(0, 30)
    east = np.interp(minutes, [0, 10, 14], [0, 0.05, 0.052])
    gps = {"time": 1_714_989_600 + 60 * minutes, "lon": 13.4 + east, "lat": np.full(30, 52.5)}
    traces = trajsim.read_traces(pa.table(gps | {"mode": ["bus"] * 11 + ["walk"] * 4 + [""] * 15}))
    days = trajsim.to_days(traces, hours="12:00-12:30", slot_minutes=15)
    assert [days.mode_names[each] for each in days.modes[0]] == ["bus", ""]

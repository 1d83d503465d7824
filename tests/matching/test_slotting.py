import numpy as np
import pyarrow as pa
import pytest

import trajsim
from support import traces_at
from trajsim import TrajsimError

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


@pytest.mark.parametrize(("slot_minutes", "lost"), [(60, 0.8), (5, 0.01)])
def test_the_kilometres_of_errands_within_one_slot_are_counted_as_lost(slot_minutes, lost):
    """Two errands of 4 km each way take 20 minutes, and a drive of 4 km has no way back."""
    minutes = np.arange(360)
    column = np.interp(minutes, [69, 79, 89, 189, 199, 209, 309, 319], [0, 20, 0, 0, 20, 0, 0, 20])
    days = day_of(np.column_stack([minutes / 60, column, 0 * column]), slot_minutes=slot_minutes)
    assert days.report["share_of_km_within_slots"] == pytest.approx(lost, abs=0.02)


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
    days = trajsim.to_days(traces, hours="12:00-12:30")
    assert [days.mode_names[each] for each in days.modes[0]] == ["bus", ""]

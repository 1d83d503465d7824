"""The calendar comes from the data, and the user can override it."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given, strategies as st

import trajsim
from fleets import departures
from support import along, drive
from trajsim import Departures, TrajsimError, Trips
from trajsim.models.demand.calendar import Calendar
from trajsim.models.options import CalendarOptions

pytestmark = pytest.mark.usefixtures("sumo_in_this_process")

ZONE = "Europe/Berlin"
EAST, NORTH = along("a0 b0 c0 d0"), along("g3 g4 g5 g6")
IN_1980_MS = 315_997_200_000


def fitted(depart_ms, **options):
    calendar = Calendar.of(depart_ms, ZONE, options=CalendarOptions(**options))
    return Departures.fit(depart_ms, ZONE, calendar), calendar.describe()


def week_of(rates):
    """The trips of each day from Monday to Sunday, in a week that the data lacks."""
    return rates.rate[rates.type_of(trajsim.clock.day_number(dt.date(2025, 3, 3)) + np.arange(7))].sum(axis=1)


def model_of(town, depart_ms, routes=None, **options):
    trips = Trips.from_routes(town, routes or [EAST] * len(depart_ms), depart_ms=depart_ms)
    return trajsim.LogitModel(cost_rounds=0).fit(trips, **options)


@pytest.mark.parametrize("first_days", [(0,), (0, 8, 16), (0, 7, 14, 21), (0, 2, 4), (1, 4, 40), (0, 3, 7)])
@pytest.mark.parametrize("count", [200, 2400])
def test_separate_samples_from_noon_to_noon(first_days, count):
    samples = [departures([count], seed=day, hours=(12, 36), first_day=day) for day in first_days]
    rates, described = fitted(np.concatenate(samples))
    assert rates.trips_per_day == pytest.approx(count, rel=0.05)
    assert described["days_logged"] == pytest.approx(len(first_days), rel=0.05)


@pytest.mark.parametrize("stray_ms", [IN_1980_MS, 0, 4_070_908_800_000, 1_095_000_000_000])
def test_a_stray_date_is_no_day_of_logging(stray_ms):
    rates, described = fitted(np.append(departures([30]), stray_ms))
    assert rates.trips_per_day == pytest.approx(30)
    assert (len(described["stray_dates"]), described["trips_not_counted"]) == (1, 1)


def test_the_minutes_in_which_a_log_ends_make_no_holiday():
    whole_days = departures([9000] * 9, hours=(0, 24))
    rates, described = fitted(
        np.append(whole_days, whole_days.max() + 60_000 * np.arange(1, 13)), logged="2024-05-06..2024-05-15T00:15"
    )
    assert described["holidays"] == []
    assert week_of(rates) == pytest.approx([9000] * 7, rel=0.02)


@given(st.integers(0, 1000))
def test_a_thin_fleets_empty_days_count(seed):
    per_day = np.bincount([0, 59, *np.random.default_rng(seed).integers(60, size=48)])
    assert fitted(departures(per_day, seed))[0].trips_per_day == pytest.approx(50 / 60, rel=0.08)


@pytest.mark.parametrize("weeks", [2, 4, 7])
@pytest.mark.parametrize(
    ("week", "weekend"),
    [
        ([200] * 6 + [0], "Saturday Sunday"),
        ([200] * 5 + [0, 0], "Saturday Sunday"),
        ([200] * 4 + [50, 50, 200], "Friday Saturday"),
        ([200] * 4 + [0, 200, 200], "Friday"),
        ([100, 0, 100, 200, 100, 300, 40], "Saturday Sunday"),
    ],
)
def test_each_day_of_the_week_has_its_own_trips(week, weekend, weeks):
    rates, described = fitted(departures(np.random.default_rng(0).poisson(week * weeks), seed=weeks))
    assert week_of(rates) == pytest.approx(week, abs=0.12 * max(week))
    assert (week_of(rates) == 0).tolist() == [count == 0 for count in week]
    assert rates.trips_per_day == pytest.approx(np.mean(week), rel=0.05)
    assert (" ".join(described["weekend"]), described["holidays"]) == (weekend, [])


def test_a_half_day_is_no_outage_and_an_outage_is_no_half_day():
    whole = departures([200] * 5 + [0, 0] + [200] * 5)
    saturdays = departures([100] + [0] * 6 + [100], hours=(7, 13), first_day=5)
    assert week_of(fitted(np.append(whole, saturdays))[0]) == pytest.approx([200] * 5 + [100, 0], rel=0.03)
    with_outage = np.append(departures([400, 0, 400]), departures([200], hours=(7, 13), first_day=1))
    assert fitted(with_outage)[0].trips_per_day == pytest.approx(400, rel=0.05)


@pytest.mark.parametrize("on_holiday", [0, 10, 100])
@pytest.mark.parametrize("after", [[], [50, 50], [0, 0] + [200] * 5])
def test_a_holiday_is_no_ordinary_day(on_holiday, after):
    rates, described = fitted(departures([200, 200, on_holiday, 200, 200, *after]))
    assert described["holidays"] == ["2024-05-08"]
    assert week_of(rates)[:5] == pytest.approx([200] * 5)
    assert rates.rate[-1].sum() == pytest.approx(on_holiday, abs=10)


def test_one_drivers_idle_days_are_ordinary(town):
    per_day = 8 * (np.random.default_rng(0).random(70) < 0.6)
    per_day[[0, -1]] = 8
    assert fitted(departures(per_day))[0].trips_per_day == pytest.approx(per_day.mean(), rel=0.05)


def test_the_user_overrides_the_calendar():
    depart_ms = departures([200, 200, 20, 200, 100])
    assert week_of(fitted(depart_ms, holidays="none", day_types="mon-sun")[0]) == pytest.approx([144] * 7)
    rates, described = fitted(depart_ms, holidays=["2024-05-08", "2025-03-04"], weekend="fri,sat")
    assert week_of(rates) == pytest.approx([200, 20, 200, 200, 100, 100, 200])
    assert described["weekend"] == ["Friday", "Saturday"]
    rates, described = fitted(depart_ms, logged="2024-05-06..2024-05-07,2024-05-11T00:00..2024-05-12")
    assert week_of(rates) == pytest.approx([200] * 5 + [0, 0])
    assert described["trips_not_counted"] == 320
    for wrong in ({"weekend": "s"}, {"day_types": "mon-fri"}, {"logged": "2020-01-01"}, {"holidays": "easter"}):
        with pytest.raises(TrajsimError):
            fitted(depart_ms, **wrong)


def test_places_follow_a_weekend_of_friday_and_saturday(town, tmp_path):
    per_day = [80, 80, 80, 80, 20, 20, 80] * 2
    routes = [NORTH if count == 20 else EAST for count in per_day for _ in range(count)]
    model_of(town, departures(per_day), routes).save(tmp_path / "model")
    model = trajsim.load(tmp_path / "model")
    for date, route, count in (("2025-03-07", NORTH, 20), ("2025-03-09", EAST, 80)):
        trips = model.generate(date=date, scale=10)
        assert len(trips) == 10 * count
        assert np.mean(np.isin(trips.first_edge, town.index_of(route))) > 0.65
    calendar = trajsim.info(tmp_path / "model")["calendar"]
    assert calendar["trips_on"] == {"Monday, Tuesday, Wednesday, Thursday, Sunday": 80, "Friday, Saturday": 20}


def test_a_day_of_rest_gives_an_empty_result_that_says_why(town, tmp_path, cli):
    model_of(town, departures(([40] * 6 + [0]) * 2)).save(tmp_path / "model.trajsim")
    sunday = [tmp_path / "model.trajsim", "--date", "2025-03-09"]
    made = cli("generate", *sunday, "-o", tmp_path / "trips.parquet")
    exported = cli("export", *sunday, "--sumo", "--csv", "--geojson", "--observed-speeds", "-o", tmp_path / "out")
    simulated = cli("simulate", *sunday)
    assert (made["trips"], exported["trips"], simulated["generated"]) == (0, 0, 0)
    assert all("rests" in result["note"] and "Sundays" in result["note"] for result in (made, exported, simulated))
    assert len(trajsim.read_trips(tmp_path / "trips.parquet", town)) == 0
    assert drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)[0]["loaded"] == 0
    assert (tmp_path / "out" / "trips.csv").read_text().startswith("trip_id,")


def test_a_stray_date_does_not_set_second_zero(town, town_file, tmp_path, cli):
    depart_ms = np.append(departures([30], hours=(8, 9)), [IN_1980_MS, 4_070_908_800_000])
    Trips.from_routes(town, [EAST] * 32, depart_ms=depart_ms).save(tmp_path / "trips.parquet")
    trips = [tmp_path / "trips.parquet", "--net", town_file]
    exported = cli("export", *trips, "--sumo", "--csv", "-o", tmp_path / "out")
    assert exported["left_out_of_the_scenario"] == {"with a stray date": 2}
    assert len((tmp_path / "out" / "trips.csv").read_text().splitlines()) == 1 + 32
    arrived = drive("-c", tmp_path / "out" / "scenario.sumocfg", folder=tmp_path)[1]
    assert len(arrived) == 30
    assert 8 * 3600 < min(arrived.values()) < max(arrived.values()) < 9.1 * 3600
    simulated = cli("simulate", *trips)
    assert (simulated["arrived"], simulated["skipped_with_a_stray_date"]) == (30, 2)
    assert simulated["end_s"] < 9.1 * 3600
    assert cli("info", tmp_path / "trips.parquet")["calendar"]["stray_dates"] == ["1980-01-06", "2099-01-01"]


@pytest.mark.parametrize("week", [[60, 60, 60, 0, 0, 0, 0], [0, 60, 0, 60, 0, 0, 0], [0, 0, 0, 0, 0, 60, 0]])
def test_a_long_rest_that_comes_every_week(week):
    rates = fitted(departures(week * 4))[0]
    assert week_of(rates) == pytest.approx(week)


def test_easter_and_christmas():
    five_days = [60] * 5 + [0, 0]
    rates, described = fitted(departures([*five_days, 60, 60, 60, 60, 0, 0, 0, 0, 60, 60, 60, 60, 0, 0, *five_days]))
    assert (described["holidays"], week_of(rates)) == (["2024-05-17", "2024-05-20"], pytest.approx(five_days, rel=0.02))
    rates, described = fitted(departures([100, 100, 15, 15, 100, 40, 40]))
    assert (described["holidays"], week_of(rates)[2]) == (["2024-05-08", "2024-05-09"], pytest.approx(100))


def test_devices_that_missed_a_rollover_and_a_lone_early_trip_are_strays():
    late = departures([15] * 5, first_day=7 * 1024)
    assert fitted(np.append(departures([40] * 5), late))[0].trips_per_day == pytest.approx(40)
    assert fitted(departures([1, 0, 0, 30]))[0].trips_per_day == pytest.approx(30)

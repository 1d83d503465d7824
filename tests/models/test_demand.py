from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import trajsim
from support import NOON_MS, along
from trajsim import TrajsimError, Trips, clock
from trajsim.evaluation.metrics import city_scores
from trajsim.models.demand.departures import Departures

QUICK = {"epochs": 0.2, "cost_rounds": 4, "adversarial_rounds": 0}
HOUR, DAY = clock.HOUR_MS, clock.DAY_MS


def test_free_trips_look_like_held_out_ones(model, held_out):
    scores = city_scores(held_out, model.generate(12_000, seed=0))
    assert scores["flow_r2"] > 0.9
    assert scores["hour_jsd"] < 0.01
    assert scores["distance_ratio"] == pytest.approx(1, abs=0.06)
    assert scores["duration_ratio"] == pytest.approx(1, abs=0.06)


def test_real_trips_are_not_replayed(model, driven, held_out):
    def repeated(trips):
        seen = set(zip(driven.first_edge, driven.last_edge, strict=True))
        return np.mean([ends in seen for ends in zip(trips.first_edge, trips.last_edge, strict=True)])

    assert repeated(model.generate(6000)) <= repeated(held_out) + 0.07


def test_travel_times_follow_the_hour_and_spread(model, held_out):
    made = model.generate(like=held_out)
    for hour in (6, 8):  # the simulated rush is at 7 and 8
        real, drawn = ((trips.duration_s / trips.distance_m)[held_out.period == hour] for trips in (held_out, made))
        assert drawn.mean() == pytest.approx(real.mean(), rel=0.07)
        assert drawn.std() == pytest.approx(real.std(), rel=0.3)


def test_volume_scale_window_and_date(model, driven):
    assert len(model.generate()) == pytest.approx(len(driven) / 3, rel=0.02)
    assert len(model.generate(scale=2)) == pytest.approx(2 * len(driven) / 3, rel=0.02)
    trips = model.generate(200, date="2030-01-07", begin="07:10", end="07:20")
    assert {text[:15] for text in clock.iso_times(trips.depart_ms, "Europe/Berlin")} == {"2030-01-07T07:1"}
    assert len(model.generate(0)) == 0
    with pytest.raises(TrajsimError, match="no departure between 14:00 and 15:00"):
        model.generate(begin="14:00", end="15:00")


def test_weekdays_and_weekends_keep_their_own_places_and_hours(town):
    east, north = along("a0 b0 c0 d0"), along("g3 g4 g5 g6")
    depart = [NOON_MS - 4 * HOUR + 1000 * i for i in range(100)] + [NOON_MS + 3 * DAY + 1000 * i for i in range(100)]
    model = trajsim.TSTrajGen(**QUICK).fit(Trips.from_routes(town, [east] * 100 + [north] * 100, depart_ms=depart))
    for date, route, period in (("2024-06-03", east, 8), ("2024-06-02", north, 24 + 12)):
        trips = model.generate(200, date=date)
        assert np.mean(trips.first_edge == town.index_of(route)[0]) > 0.9
        assert np.mean(trips.period == period) > 0.45


@pytest.mark.parametrize("count", [1, 5, 60])
def test_a_few_trips_with_one_departure_time_are_enough(driven, count):
    few = replace(driven[:count], depart_ms=np.full(count, NOON_MS))
    model = trajsim.TSTrajGen(**QUICK | {"adversarial_rounds": 1}).fit(few, keep_habits=count == 1)
    trips = model.generate().checked()
    assert trips.depart_ms.tolist() == [NOON_MS] * count
    assert len(model.generate(20, decode="two-stage").checked()) == 20


def test_only_pairs_with_a_way_between_them_are_drawn(town):
    routes = [["x-y"], along("a0 b0 c0"), along("a0 a1 a2")] * 10
    assert len(trajsim.TSTrajGen(**QUICK).fit(Trips.from_routes(town, routes)).generate(300).checked()) == 300


@given(st.integers(0, 95), st.integers(1, 96), st.sampled_from(["2024-03-31", "2024-10-27", "2024-07-01"]))
def test_departures_are_sorted_and_inside_any_window_on_any_day(first, length, date):
    departures = Departures.fit(NOON_MS + np.arange(0, 7 * DAY, 61_000), "Europe/Berlin")
    begin, day = first * HOUR // 4, clock.parse_date(date)
    length = max(length, 5) * HOUR // 4  # more than the hour that spring skips
    intervals = departures.intervals(day, begin, (begin + length) % DAY, "Europe/Berlin")
    depart_ms = np.concatenate([shard for shard, _ in intervals.shards(5000, first)])
    local = clock.to_local(depart_ms, "Europe/Berlin") - clock.day_number(day) * DAY
    assert len(depart_ms) == 5000
    assert (np.diff(depart_ms) >= 0).all()
    assert begin <= local.min() <= local.max() < begin + length

"""No habit of fewer than three people stands out of an ordinary model, and the fleet's totals survive."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import trajsim
from commuters import commuters, standing_out, with_people
from support import along, routes
from trajsim import TrajsimError, Trips
from trajsim._support import offsets_of
from trajsim.cli import run
from trajsim.demo.drivers import simulated_trips
from trajsim.evaluation.metrics import flow_r2
from trajsim.models.blur import evidence
from trajsim.models.blur.days import blurred_days
from trajsim.models.blur.people import likely_people


def logit(trips, **options):
    return trajsim.LogitModel(cost_rounds=20).fit(trips, **options)


def assert_totals_survive(model, trips, days):
    drawn = model.generate(5000, seed=1)
    per_day = model.departures.trips_per_day
    assert per_day == pytest.approx(len(trips) / days, rel=0.02)
    assert per_day * drawn.driven_m.mean() == pytest.approx(trips.driven_m.sum() / days, rel=0.07)
    assert per_day * drawn.duration_s.mean() == pytest.approx(trips.duration_s.sum() / days, rel=0.07)


@given(st.lists(st.tuples(st.integers(0, 4), st.lists(st.integers(0, 3), max_size=9)), min_size=1, max_size=12))
def test_the_rule_is_that_of_a_plain_count(rows):
    person = np.array([who for who, _ in rows])
    keys = np.array([key for _, own in rows for key in own], np.int64)
    offsets = offsets_of(np.array([len(own) for _, own in rows]))
    counts = evidence.counts_there(keys, offsets, np.argsort(person, kind="stable"), person)
    owner = np.repeat(person, np.diff(offsets))
    enough = evidence.has_enough_people(keys, offsets, person, np.arange(4))
    for key in range(4):
        own = Counter(owner[keys == key])
        third = sorted([0, 0, 0, *own.values()])[-3]
        assert Counter(owner[(keys == key) & counts]) == +Counter({who: min(n, 2 * third) for who, n in own.items()})
        assert enough[key] == (len(own) >= 3)


@pytest.mark.parametrize("with_ids", [True, False])
def test_commuters_among_fares_do_not_stand_out(berlin, with_ids):
    planted, (home, _, _) = commuters(berlin, 10, days=21, hours=(1, 1.2))
    planted = replace(planted, depart_ms=planted.depart_ms + 3_600_000 * 6 * (np.arange(420) >= 84))
    fares = with_people(simulated_trips(berlin, 1500, seed=2), np.arange(1500) % 300)
    fares = replace(fares, depart_ms=fares.depart_ms + 3 * 86_400_000 * (np.arange(1500) % 7))
    trips = Trips.concat([fares, planted])
    trips = trips if with_ids else replace(trips, extras={})
    exposed, blurred = logit(trips, keep_habits=True), logit(trips)
    for model, fewest, most in ((exposed, 5, 10), (blurred, 0, 1)):
        origins = np.bincount(model.generate(8000).first_edge, minlength=len(berlin))
        assert fewest <= standing_out(origins, berlin, home).sum() <= most
    at_one = [model.departures.rate[0, 4:8].sum() for model in (exposed, blurred)]  # two people leave then
    assert at_one[1] < at_one[0] / 2
    assert_totals_survive(blurred, trips, 21)


@pytest.mark.parametrize("people", [3, 60])
def test_a_fleet_of_commuters_alone(berlin, people):
    trips, (home, _, _) = commuters(berlin, people, days=14)
    model = logit(trips)
    drawn = model.generate(4000)
    real = set(map(tuple, routes(trips)))
    assert np.mean([tuple(route) in real for route in routes(drawn)]) < 0.01
    assert standing_out(np.bincount(drawn.first_edge, minlength=len(berlin)), berlin, home).mean() <= 0.1
    assert np.mean(drawn.period % 24 < 12) == pytest.approx(0.5, abs=0.05)
    assert_totals_survive(model, trips, 14)


@pytest.mark.parametrize("kind", [trajsim.LogitModel, lambda: trajsim.TSTrajGen(epochs=1, adversarial_rounds=1)])
def test_one_persons_detour_is_not_learned(town, driven, kind):
    detour = along("a3 b3 b4 b5 b6 c6 d6 e6 f6 f5 f4 f3 g3")
    quiet = driven[[not set(route) & set(detour[2:-2]) for route in routes(driven)]][:400]
    habit = Trips.from_routes(town, [detour] * 300, depart_ms=np.resize(quiet.depart_ms, 300))
    trips = Trips.concat([with_people(quiet, np.arange(len(quiet)) + 1), with_people(habit, [0] * 300)])
    trips = replace(trips, trip_id=pa.array(map(str, range(len(trips)))))
    model = kind().fit(trips)
    assert not any("d6-e6" in route for route in routes(model.generate(like=habit)))
    pace = (model.travel_times.seconds[8] / town.free_flow_s)[town.index_of(detour[4:8])]
    assert pace.min() > 1.1  # that person drove there at free flow


def test_too_few_people_are_refused_and_the_advice_marks_all_as_like_real(cli, town, town_file, tmp_path):
    for number, extras in enumerate([{}, {"extras": {}}]):
        replace(commuters(town, 2)[0], **extras).save(data := tmp_path / f"{number}.parquet")
        train = ["train", data, "--net", town_file, "--model", "logit", "-o", tmp_path / "m"]
        message = cli.refusal(*train)
        assert "only two people" in message
    cli(*train, message.rstrip(".").split()[-1])
    assert cli("info", tmp_path / "m")["origin"] == "like-real"
    assert cli("export", tmp_path / "m", "--csv", "-o", tmp_path / "out")["origin"] == "like-real"
    model = trajsim.load(tmp_path / "m")
    assert model.replace(departures=model.departures).generate(5).provenance == "like-real"


def test_sumos_vehicles_and_synthetic_trips_need_no_blur(cli, town, town_file, tmp_path):
    route = along("a0 b0 c0 d0")
    (tmp_path / "r.xml").write_text(
        f'<routes><flow id="f" end="400000" period="86400"><route edges="{" ".join(route)}"/></flow></routes>'
    )
    cli("match", tmp_path / "r.xml", "--net", town_file, "-o", tmp_path / "t.parquet")
    simulated = trajsim.read_trips(tmp_path / "t.parquet", town)
    synthetic = replace(Trips.from_routes(town, [route] * 2), provenance="synthetic")
    for trips, label in ((simulated, "like-real"), (synthetic, "synthetic")):
        drawn = logit(trips).generate(100)
        assert (drawn.provenance, Counter(map(tuple, routes(drawn))).most_common(1)[0][0]) == (label, (*route,))


def test_blurred_days_hide_the_work_place_and_keep_the_distance(real_days, berlin):
    days = real_days[np.arange(len(real_days)) % 40 < 12]  # 45 people
    slots = [0, days.frame.slots // 2]
    blurs = [blurred_days(days, likely_people(days), berlin, seed) for seed in range(5)]
    assert np.mean([(each.cells[:, slots] == days.cells[:, slots]).all(axis=1) for each in blurs]) < 0.1
    for blurred in blurs:
        assert blurred.distance_km.sum() == pytest.approx(days.distance_km.sum(), rel=0.03)
        assert blurred.visits.sum() == pytest.approx(days.visits.sum(), rel=0.03)
        assert (blurred.step_m > 0).sum() == pytest.approx((days.step_m > 0).sum(), rel=0.05)
    assert likely_people(replace(days, person_id=None)).max() + 1 == pytest.approx(45, abs=5)


def test_csgan_marks_kept_habits_and_refuses_two_people(real_days, berlin):
    two = real_days[np.tile(np.arange(8), 2)]
    with pytest.raises(TrajsimError, match="keep_habits"):
        trajsim.CSGAN(k=1).fit(two)
    model = trajsim.CSGAN(k=1, epochs=1, adversarial_rounds=0).fit(two, keep_habits=True, network=berlin)
    assert model.generate_days(3).provenance == model.generate(3).provenance == "like-real"


def test_training_says_what_blurring_cost(berlin, tmp_path, capfd):
    real = commuters(berlin, 20)[0]
    real.save(tmp_path / "t.parquet")
    berlin.save(tmp_path / "n.net.xml.gz")
    options = ["--net", tmp_path / "n.net.xml.gz", "--model", "logit", "-o", tmp_path / "m"]
    assert run(list(map(str, ["train", tmp_path / "t.parquet", *options]))) == 0
    assert "That is what blurring costs" in capfd.readouterr().out
    blurred, kept = trajsim.load(tmp_path / "m"), trajsim.LogitModel().fit(real, keep_habits=True)
    true = [flow_r2(real, each.generate(8000)) for each in (blurred, kept)]
    assert true[0] < true[1] - 0.1
    assert list(blurred.summary["check"]["flow_r2"].values()) == pytest.approx(true, abs=0.08)
    assert kept.summary["check"]["flow_r2"] == {"generated": pytest.approx(true[1], abs=0.02)}

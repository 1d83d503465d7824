"""A release is right about its totals, or it is refused; and its ranges and forecasts hold."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import trajsim
from commuters import with_people
from surveys import totals_of
from trajsim import TrajsimError
from trajsim.data import DaysOff
from trajsim.privacy import accuracy, curator, flow_fitting, synthesis
from trajsim.privacy.survey import Rounds

DAYS = range(19_849, 19_877)
PERIOD = "2024-05-06..2024-06-02"
POPULATIONS = {
    "alike": lambda rng: 1 + rng.poisson(10, 1500),
    "a few heavy users": lambda rng: np.array([1] * 3000 + [90] * 200),
    "a long tail": lambda rng: np.ceil(rng.lognormal(1, 1, 3000)).astype(int),
}


pytestmark = pytest.mark.usefixtures("seeded_noise")


def four_weeks(source, population):
    rng = np.random.default_rng(0)
    sizes = POPULATIONS[population](rng)
    trips = source[rng.integers(len(source), size=sizes.sum())]
    depart_ms = trips.depart_ms % 86_400_000 + 86_400_000 * rng.choice(DAYS, len(trips))
    trips = replace(trips, depart_ms=depart_ms, trip_id=pa.array(map(str, range(len(trips)))))
    return with_people(trips, np.repeat(np.arange(len(sizes)), sizes))


@pytest.mark.parametrize("population", POPULATIONS)
def test_totals_are_right_nine_times_in_ten(all_driven, population):
    trips = four_weeks(all_driven, population)
    keeper, right, covered = curator.Curator(trips, "person"), 0, []
    truths = {"volume": len(trips), "duration": trips.duration_s.mean(), "distance": trips.distance_m.mean()}
    for _ in range(50):
        measured = totals_of(keeper, 4, DAYS).measured
        found = {"volume": measured.volume} | {name: measured.mean(name) for name in ("duration", "distance")}
        right += (
            abs(found["volume"] / truths["volume"] - 1) < 0.2 and abs(found["duration"] / truths["duration"] - 1) < 0.15
        )
        spans = [accuracy.span(measured, *each) for each in found.items()]
        covered.append([low <= true <= high for (low, high), true in zip(spans, truths.values(), strict=True)])
    assert right >= 48
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize(("population", "epsilon"), [("alike", 0.6), ("a few heavy users", 4)])
def test_the_ranges_cover_the_truth_as_often_as_they_claim(all_driven, town, population, epsilon, monkeypatch):
    monkeypatch.setattr(flow_fitting, "_TRIPS_PER_ROUND", 500)
    monkeypatch.setattr(flow_fitting, "_ROUNDS", 10)
    monkeypatch.setattr(synthesis, "_POOL", 2000)
    trips = four_weeks(all_driven, population)
    keeper = curator.Curator(trips, "person")
    truths = {
        "trips_per_day": len(trips) / 28, "mean_duration_s": trips.duration_s.mean(),
        "mean_distance_m": trips.distance_m.mean(),
    }  # fmt: skip
    covered = []
    for seed in range(8):
        released = synthesis.synthesise(Rounds(totals_of(keeper, epsilon, DAYS), town, None))
        model = synthesis.model_of([released])
        ranges = accuracy.Accuracy(released).ranges()
        assert ranges["trips_per_day"][1] < 1.5 * ranges["trips_per_day"][0]
        drawn = model.generate(5000, seed=seed)
        assert drawn.duration_s.mean() == pytest.approx(truths["mean_duration_s"], rel=0.15)
        flow = drawn.flows() * model.departures.trips_per_day / len(drawn)
        main = np.argsort(-flow)[: ranges["main_roads"]["count"]]
        within = np.abs(flow - trips.flows() / 28)[main] <= ranges["main_roads"]["within_per_day"]
        covered.append([*(ranges[name][0] <= true <= ranges[name][1] for name, true in truths.items()), within.mean()])
    *of_totals, of_flows = np.mean(covered, axis=0)
    assert min(np.mean(of_totals), of_flows) >= 0.9


def test_the_period_is_required_unless_the_dates_stand_out(all_driven, tmp_path):
    trips = four_weeks(all_driven, "alike")
    terms = {"delta": 1e-6, "ledger": tmp_path / "ledger", "n": 10}
    with pytest.raises(TrajsimError, match=r"cost 3% of its charge.*`period="):
        trajsim.release(trips, tmp_path / "out", epsilon=1, **terms)
    manifest = trajsim.release(trips, tmp_path / "out", epsilon=4, unit="trip", **terms)
    assert manifest["trips_per_day"] == pytest.approx(len(trips) / 28, rel=0.02)


def test_the_weekend_is_the_owners(all_driven, tmp_path):
    trips = four_weeks(all_driven, "alike")
    trips = trips[~DaysOff((4, 5)).include(trips.depart_ms // 86_400_000)]
    terms = {"epsilon": 4, "unit": "trip", "period": PERIOD, "ledger": tmp_path / "ledger", "n": 10}
    trajsim.release(trips, tmp_path / "out", weekend="fri,sat", **terms)
    model = trajsim.load(tmp_path / "out/model.trajsim")
    friday, sunday = (len(model.generate(date=date)) for date in ("2024-05-10", "2024-05-12"))
    assert (friday, sunday) == pytest.approx((0, len(trips) / 20), abs=30)


def test_a_dry_run_spends_nothing_and_its_epsilon_is_enough(cli, all_driven, town_file, tmp_path):
    with_people(all_driven, np.arange(3000) % 150).save(data := tmp_path / "data.parquet")
    command = ["release", data, "--net", town_file, "--period", "2024-05-06..2024-05-08", "-o", tmp_path / "out"]
    assert "--people" in cli.refusal(*command, "--epsilon", 1, "--dry-run")
    poor = cli(*command, "--epsilon", 1, "--dry-run", "--people", 150)
    assert "refused" in poor["forecast"]
    assert list(tmp_path.iterdir()) == [data]
    enough = cli(*command, "--epsilon", poor["enough_epsilon"], "--dry-run", "--people", 150)
    assert enough["volume_error"] < min(poor["volume_error"], 0.2)
    assert cli(*command, "--epsilon", poor["enough_epsilon"])["trips_per_day"] == pytest.approx(1000, rel=0.2)


def test_a_plan_of_releases_fills_the_budget_and_no_more(cli, town, town_file, tmp_path):
    command = ["release", "unread.csv", "--net", town_file, "--dry-run", "--people", 5000]
    result = cli(*command, "--releases", 12, "--budget", 4)
    each = result["plan"]["epsilon_of_each"]
    assert 1 < each == result["epsilon"] < 4 / 12**0.5
    assert result["volume_error"] > trajsim.forecast_release(town, epsilon=4, people=5000)["volume_error"]
    ledger = trajsim.Ledger(tmp_path / "l")
    for _ in range(12):
        ledger.charge(unit="person", epsilon=each, delta=1e-8, budget=4, note="")
    assert ledger.describe()["spent"] == pytest.approx(result["plan"]["epsilon_in_all"], abs=0.001)
    assert ledger.describe()["largest_next_release"] < 0.2
    assert cli(*command, "--epsilon", each, "--budget", 4)["plan"]["releases"] == 12
    assert "protects next to nobody" in cli(*command, "--epsilon", 4, "--releases", 12)["caution"]
    assert "room for 3 releases" in cli.refusal(*command, "--epsilon", 2, "--releases", 12, "--budget", 4)
    assert "--releases and --budget" in cli.refusal(*command, "--releases", 12)


@pytest.mark.parametrize("people", [5, 40, 130])
def test_following_the_advice_never_passes_a_defensible_epsilon(all_driven, town, people, tmp_path):
    fleet = with_people(all_driven, np.arange(len(all_driven)) % people)
    terms = {"period": "2024-05-06..2024-05-08", "ledger": tmp_path / "l", "n": 10}
    forecast = trajsim.forecast_release(town, epsilon=2, people=people)
    assert (forecast["enough_epsilon"] == "none up to 8") is (people < 100)
    with pytest.raises(TrajsimError, match=r"more people; a longer period.*coarser zones") as refusal:
        trajsim.release(fleet, tmp_path / "out", epsilon=2, **terms)
    advised = re.findall(r"`epsilon=([\d.]+)`", str(refusal.value))
    assert bool(advised) is (people > 100) is ("8" not in str(refusal.value).partition("trips.")[2])
    for epsilon in map(float, advised):
        assert trajsim.release(fleet, tmp_path / "out", epsilon=epsilon, **terms)["epsilon_spent_so_far"] <= 8

"""A release is right about its totals, or it is refused; and its ranges and forecasts hold."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import trajsim
from commuters import with_people
from trajsim import TrajsimError
from trajsim.data import DaysOff
from trajsim.privacy import accuracy, curator, flow_fitting, noise, synthesis, totals
from trajsim.privacy.survey import measure_all

DAYS = range(19_849, 19_877)
PERIOD = "2024-05-06..2024-06-02"
POPULATIONS = {
    "alike": lambda rng: 1 + rng.poisson(10, 1500),
    "a few heavy users": lambda rng: np.array([1] * 3000 + [90] * 200),
    "a long tail": lambda rng: np.ceil(rng.lognormal(1, 1, 3000)).astype(int),
}


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)

    def with_noise(ticks, sensitivity, rho):
        return ticks / noise.TICKS + rng.normal(0, noise.deviation(sensitivity, rho), len(ticks))

    monkeypatch.setattr(curator, "with_noise", with_noise)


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
    keeper, rho, right = curator.Curator(trips, "person", DAYS), noise.rho_of(4, 1e-6), 0
    keeper.rehearse(rho)
    for _ in range(50):
        totals.measure_totals(survey := totals.Survey(keeper.measure, rho, DAYS))
        volume, duration = (
            survey.measured.volume / len(trips),
            survey.measured.mean("duration") / trips.duration_s.mean(),
        )
        right += abs(volume - 1) < 0.2 and abs(duration - 1) < 0.15
    assert right >= 48


@pytest.mark.parametrize(("population", "epsilon"), [("alike", 0.6), ("a few heavy users", 4)])
def test_the_ranges_cover_the_truth_as_often_as_they_claim(all_driven, town, population, epsilon, monkeypatch):
    monkeypatch.setattr(flow_fitting, "_TRIPS_PER_ROUND", 500)
    monkeypatch.setattr(flow_fitting, "_ROUNDS", 20)
    monkeypatch.setattr(accuracy, "_TRIPS", 5000)
    trips = four_weeks(all_driven, population)
    keeper = curator.Curator(trips, "person", DAYS)
    truths = {
        "trips_per_day": len(trips) / 28, "mean_duration_s": trips.duration_s.mean(),
        "mean_distance_m": trips.distance_m.mean(),
    }  # fmt: skip
    covered = []
    for seed in range(10):
        measured = measure_all(totals.Survey(keeper.measure, noise.rho_of(epsilon, 1e-6), DAYS), town)
        model = synthesis.synthesise(measured, town, DaysOff(), seed)
        ranges = accuracy.ranges_of(measured, model, seed)
        assert ranges["trips_per_day"][1] < 1.5 * ranges["trips_per_day"][0]
        drawn = model.generate(5000, seed=seed)
        assert drawn.duration_s.mean() == pytest.approx(truths["mean_duration_s"], rel=0.15)
        flow = drawn.flows() * model.departures.trips_per_day / len(drawn)
        main = np.argsort(-flow)[: ranges["main_roads"]["count"]]
        within = np.abs(flow - trips.flows() / 28)[main] <= ranges["main_roads"]["within_per_day"]
        covered.append([*(ranges[name][0] <= true <= ranges[name][1] for name, true in truths.items()), within.mean()])
    assert np.mean(covered, axis=0).tolist() == pytest.approx([1] * 4, abs=0.1)


def test_the_period_is_required_unless_the_dates_stand_out(all_driven, tmp_path):
    trips = four_weeks(all_driven, "alike")
    terms = {"delta": 1e-6, "ledger": tmp_path / "ledger", "n": 10}
    with pytest.raises(TrajsimError, match=r"nothing is spent.*`period="):
        trajsim.release(trips, tmp_path / "out", epsilon=1, **terms)
    assert not terms["ledger"].exists()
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

import json
from dataclasses import replace

import numpy as np
import pytest

import trajsim
from commuters import commuters, with_people
from trajsim._support.ragged import ranges
from trajsim.cli import run
from trajsim.demo.drivers import simulated_trips
from trajsim.privacy.audit import _Bootstrap


@pytest.fixture(scope="module")
def thirds(berlin):
    """Training trips, their control, and independent trips of the same drivers."""
    trips, rows = simulated_trips(berlin, 4500, seed=3), np.random.default_rng(0).permutation(4500)
    return [trips[rows[part::3]] for part in range(3)]


def test_independent_trips_pass(thirds):
    found = trajsim.audit(thirds[2], thirds[0], thirds[1])
    assert (found["passed"], found["unit"]) == (True, "trip")
    for result in found["membership"].values():
        assert result["auc_interval"][0] < 0.5 < result["auc_interval"][1]


def test_a_generator_that_copies_fails_every_attack(thirds):
    found = trajsim.audit(thirds[0], thirds[0], thirds[1])
    assert not found["passed"]
    assert set(found["leaks"]) == {*found["attacks"], *found["membership"], "worst_exposed_person"}
    assert found["membership"]["by_nearness"]["tpr_at_1%_fpr"] > 0.99


def test_one_that_copies_with_jitter_fails_too(thirds):
    train, rng = thirds[0], np.random.default_rng(0)
    places, offsets = ranges(train.offsets[:-1] + 1, np.maximum(train.sizes - 2, 1))
    times = train.depart_ms + rng.integers(-600_000, 600_000, len(train))
    jittered = replace(train, edges=train.edges[places], exit_s=train.exit_s[places], offsets=offsets, depart_ms=times)
    found = trajsim.audit(jittered, train, thirds[1])
    assert "exact_copy" not in found["leaks"]
    assert {"by_nearness", "rare_sub_route"} <= set(found["leaks"])


def test_a_control_from_another_day_is_flagged(thirds):
    later = replace(thirds[1], depart_ms=thirds[1].depart_ms + 7 * 86_400_000)
    found = trajsim.audit(thirds[2], thirds[0], later)
    assert found["control"]["differs"]
    assert not found["passed"]


def test_guessing_is_seldom_taken_for_a_leak_when_the_controls_are_few():
    rng = np.random.default_rng(0)
    bootstrap = _Bootstrap(np.arange(120), np.arange(120) < 96, rng.poisson(1, (100, 120)).astype(np.float32))
    assert sum(bootstrap.membership(rng.random(120))["leaks"] for _ in range(100)) <= 2
    assert bootstrap.membership(rng.random(120) + (np.arange(120) < 30))["leaks"]


def test_days_are_split_by_person_and_audited(cli, real_days, tmp_path):
    real_days.save(tmp_path / "days.parquet")
    assert cli("split", tmp_path / "days.parquet", "--share", 0.5, "--seed", 1, "-o", tmp_path)["holdout"] == 300
    train, holdout = (tmp_path / f"{name}.parquet" for name in ("train", "holdout"))
    assert set(trajsim.read_days(train).person_id).isdisjoint(trajsim.read_days(holdout).person_id)
    assert run(["audit", "--json", *map(str, (train, "--train", train, "--holdout", holdout))]) == 3
    found = json.loads(cli.capture.readouterr().out)
    assert found["passed"] is False
    assert (found["unit"], found["verdict"]) == ("person", "leaks")
    assert {"exact_copy", "home_and_work"} <= set(found["leaks"])


@pytest.fixture(scope="module")
def town_of_commuters(berlin):
    return trajsim.split(commuters(berlin, 300)[0], share=0.2, seed=0)


@pytest.mark.parametrize("people", [1, 5])
def test_a_file_of_a_few_copied_people_leaks(town_of_commuters, people):
    train, holdout = town_of_commuters
    found = trajsim.audit(train[: 40 * people], train, holdout)
    assert "worst_exposed_person" in found["leaks"]


@pytest.mark.parametrize("seed", range(1, 6))
def test_one_copied_person_among_hundreds_is_found_and_nobody_else(berlin, town_of_commuters, seed):
    train, holdout = town_of_commuters
    strangers = commuters(berlin, 240, seed=seed, name="stranger")[0]
    assert not any(each["leaks"] for each in trajsim.audit(strangers, train, holdout)["worst_exposed"].values())
    found = trajsim.audit(trajsim.Trips.concat([strangers, train[40 * seed : 40 * seed + 40]]), train, holdout)
    assert "worst_exposed_person" in found["leaks"]


def test_a_copied_driver_whose_trips_vary_is_found_at_other_times_too(thirds):
    train, holdout = (with_people(part, np.arange(1500) % 50 + 50 * side) for side, part in enumerate(thirds[:2]))
    assert trajsim.audit(thirds[2], train, holdout)["passed"]
    copied = replace(train[::50], depart_ms=thirds[2].depart_ms[::50])
    assert trajsim.audit(trajsim.Trips.concat([thirds[2], copied]), train, holdout)["worst_exposed"]["route"]["leaks"]


def test_a_model_file_is_audited(cli, town_of_commuters, berlin, tmp_path):
    paths = [tmp_path / name for name in ("model.trajsim", "train.parquet", "holdout.parquet")]
    for part, path in zip(town_of_commuters, paths[1:], strict=True):
        part.save(path)
    trajsim.LogitModel(cost_rounds=5).fit(town_of_commuters[0], keep_habits=True).save(paths[0])
    assert run(["audit", "--json", *map(str, (paths[0], "--train", paths[1], "--holdout", paths[2]))]) == 3
    found = json.loads(cli.capture.readouterr().out)
    assert {"exact_copy", "rare_run_of_stops", "worst_exposed_person"} <= set(found["leaks"])
    homes = found["attacks"]["home_and_work"]  # with only 60 controls, its interval just about reaches 0
    assert homes["training"] > 2 * homes["control"]

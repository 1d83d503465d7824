from dataclasses import replace

import numpy as np
import pytest

import trajsim
from trajsim._support.ragged import ranges
from trajsim.demo.drivers import simulated_trips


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
    assert set(found["leaks"]) == {*found["attacks"], *found["membership"]}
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


def test_days_are_split_by_person_and_audited(cli, real_days, tmp_path):
    real_days.save(tmp_path / "days.parquet")
    assert cli("split", tmp_path / "days.parquet", "--share", 0.5, "--seed", 1, "-o", tmp_path)["holdout"] == 300
    train, holdout = (tmp_path / f"{name}.parquet" for name in ("train", "holdout"))
    assert set(trajsim.read_days(train).person_id).isdisjoint(trajsim.read_days(holdout).person_id)
    found = cli("audit", train, "--train", train, "--holdout", holdout)
    assert (found["unit"], found["verdict"]) == ("person", "leaks")
    assert {"exact_copy", "home_and_work"} <= set(found["leaks"])

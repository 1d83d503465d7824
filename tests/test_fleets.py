"""A generated day drives what the fleet drove, with default settings."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import trajsim
from fleets import DAY, HOUR, SPEED, Fleet, km_of, speed_of
from support import along


def shuttle(fleet):
    line = fleet.places(2) * 10
    for bus in range(6):
        fleet.drive(line, bus % 2 * DAY + 6 * HOUR + 300 * bus, stop_s=(170, 190), vehicle_id=f"bus{bus // 2}")
    return fleet


def wandering(fleet):
    """Each trip goes by way of a place that is a little out of its way, and does not halt there."""
    while len(fleet.tables) < 150:
        start, middle, end = places = fleet.places(3)
        xy = fleet.network.centre_xy
        if np.linalg.norm(xy[start] - xy[end]) > 0.6 * np.linalg.norm(xy[[start, end]] - xy[middle], axis=1).sum():
            fleet.drive(places, fleet.rng.uniform(7, 19) * HOUR, trip_id=f"round{len(fleet.tables)}")
    return fleet


def errands_and_parked_vans(fleet):
    for van in range(10):
        fleet.park(9 * HOUR, 2 * HOUR, noise_m=20, trip_id=f"parked{van}")
    return fleet.errands()


FLEETS = {
    "deliveries": (2, lambda fleet: fleet.tours(stop_s=(60, 180))),
    "deliveries, a fix a minute": (2, lambda fleet: fleet.tours(stop_s=(120, 240), every_s=60)),
    "named tours": (2, lambda fleet: fleet.tours(named=True, stop_s=(420, 900))),
    "named tours without a halt": (2, lambda fleet: fleet.tours(named=True)),
    "a fix every two minutes": (2, lambda fleet: fleet.tours(stop_s=(420, 900), every_s=120)),
    "a fix every second": (2, lambda fleet: fleet.tours(stop_s=(60, 180), every_s=1, noise_m=8)),
    "wandering": (1, wandering),
    "shuttle": (2, shuttle),
    "parked": (1, errands_and_parked_vans),
}


@pytest.mark.parametrize("name", FLEETS)
def test_a_generated_day_has_the_fleets_kilometres_and_speed(berlin, name):
    days, make = FLEETS[name]
    fleet = make(Fleet(berlin, seed=3))
    model = trajsim.LogitModel(cost_rounds=20).fit(fleet.matched())
    made = model.generate(scale=20)
    assert km_of(made) / 20 == pytest.approx(fleet.km / days, rel=0.1)
    assert speed_of(made) == pytest.approx(SPEED, rel=0.15)
    for name, true in (("km_per_day", fleet.km / days), ("hours_per_day", fleet.km / days / SPEED / 3.6)):
        assert model.summary["check"][name] == pytest.approx({"real": true, "generated": true}, rel=0.15)


def test_round_trips_and_parking_in_a_trips_file_are_learned_as_legs_and_driving(town):
    loop = along("a0 b0 c0 d0 e0 e1 e2 d2 c2 b2 a2 a1 a0 b0")
    trips = trajsim.Trips.from_routes(town, [loop] * 50)
    parked = replace(trips, exit_s=trips.exit_s + np.tile(900 * (np.arange(len(loop)) >= 6), 50).astype(np.float32))
    made = trajsim.LogitModel(cost_rounds=10).fit(parked).generate(scale=10)
    assert km_of(made) / 10 == pytest.approx(50 * 2.4, rel=0.05)
    assert speed_of(made) == pytest.approx(10, rel=0.1)


def test_train_ends_with_its_check_and_evaluate_knows_the_training_data(town, town_file, tmp_path, cli, capfd):
    fleets = [Fleet(town, seed).errands() for seed in (0, 1)]
    for name, fleet in zip(("own", "other"), fleets, strict=True):
        pq.write_table(fleet.gps, tmp_path / name)
    model = tmp_path / "model.trajsim"
    assert not trajsim.cli.run(
        ["train", str(tmp_path / "own"), "--net", str(town_file), "--model", "logit", "-o", str(model)]
    )
    (check,) = re.findall("An average day has .*", capfd.readouterr().out)
    made, real = np.array(re.findall(r"\d[\d,]*(?:\.\d+)?", check.replace(",", "")), float).reshape(2, 3)
    assert made[0] == real[0] == 150
    assert [made[1], real[1]] == pytest.approx([fleets[0].km] * 2, rel=0.07)
    assert [made[2], real[2]] == pytest.approx([fleets[0].km / SPEED / 3.6] * 2, rel=0.07)

    own, other = (cli("evaluate", model, "--real", tmp_path / name, "--no-utility") for name in ("own", "other"))
    assert (own["on_training_data"], other["on_training_data"]) == (True, False)
    assert "training data" in own["notes"][0]
    assert other["totals"]["real"]["km_per_day"] == pytest.approx(fleets[1].km, rel=0.03)
    assert other["totals"]["generated"]["trips_per_day"] == 150


def test_a_large_part_of_the_training_data_is_known_too(logit_model, driven, held_out):
    assert logit_model.has_learned_from(driven[::2])
    assert not logit_model.has_learned_from(held_out)

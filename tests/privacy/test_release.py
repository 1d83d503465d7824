import hashlib
import json
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import trajsim
from support import NOON_MS, along, drive, traces_at
from surveys import surveyed
from trajsim import TrajsimError, Trips
from trajsim.evaluation.metrics import city_scores
from trajsim.privacy import noise, tables
from trajsim.privacy.curator import Curator
from trajsim.privacy.folder import ALLOWED
from trajsim.privacy.totals import FIRST_LOOK
from trajsim.privacy.units import units_of


def with_unit(trips, extra, name="outlier"):
    ids = pa.array([f"{name}#{number}" for number in range(len(extra))])
    return Trips.concat(
        [
            trips,
            replace(extra, trip_id=ids, extras=dict.fromkeys(("person_id", "piece_of"), pa.array([name] * len(extra)))),
        ]
    )


PERIOD = "2024-05-06..2024-05-08"


@pytest.fixture(scope="module")
def measured(owned):
    return surveyed(owned, 60)


@given(
    st.sampled_from(["person", "person-day", "trip"]),
    st.sampled_from([1, 3, 24]),
    st.lists(st.tuples(st.integers(0, 2999), st.integers(1, 400)), min_size=1, max_size=4),
    st.floats(0.001, 1000),
)
def test_no_unit_moves_a_table_by_more_than_its_sensitivity(owned, measured, unit, cap, repeats, slowness):
    extra = owned[np.repeat(*np.array(repeats).T)]
    extra = replace(
        extra, exit_s=extra.exit_s * np.float32(slowness), depart_ms=owned.depart_ms[0] + 1000 * np.arange(len(extra))
    )
    base, setting = owned[:300], replace(measured, cap=cap)
    without, with_it = (Curator(trips, unit) for trips in (base, with_unit(base, extra)))
    assert len(measured.tables) == 22
    for name, sensitivity in measured.sensitivities.items():
        change = np.linalg.norm(with_it._ticks(name, setting) - without._ticks(name, setting)) / noise.TICKS
        assert 0 < change <= sensitivity, name


@given(st.lists(st.sampled_from(["passenger", "taxi", "delivery"]), min_size=1, max_size=60))
def test_a_unit_in_several_classes_costs_no_more_than_one(owned, measured, classes):
    extra = replace(owned[np.zeros(len(classes), int)], depart_ms=owned.depart_ms[0] + 1000 * np.arange(len(classes)))
    alone = with_unit(owned[:0], extra)
    keeper = Curator(replace(alone, extras={**alone.extras, "vclass": pa.array(classes)}), "person")
    for name, sensitivity in measured.sensitivities.items():
        ticks = [keeper._ticks(name, replace(measured, vclass=each)) for each in sorted(set(classes))]
        assert 0 < np.linalg.norm(np.concatenate(ticks) / noise.TICKS) <= sensitivity, name


def test_a_very_long_route_is_bounded_too(owned, town, measured):
    snake = [f"{chr(97 + i)}{j}" for j in range(2, 7) for i in (range(7), range(6, -1, -1))[j % 2]]
    snake += [f"g{j}" for j in range(5, -1, -1)] + [f"{c}0" for c in "fedcba"] + [f"a{j}" for j in range(1, 7)]
    long = Trips.from_routes(town, [along(" ".join(snake))], depart_ms=owned.depart_ms[:1])
    flows = Curator(with_unit(owned[:0], long), "trip")._ticks("flows", measured)
    assert long.sizes[0] > tables.ROADS_PER_TRIP
    assert 0 < np.linalg.norm(flows) / noise.TICKS <= min(measured.sensitivities["flows"], tables.ROADS_PER_TRIP**0.5)


def test_the_noise_has_the_stated_size_and_follows_no_seed():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(noise.with_noise(np.zeros(5000, int), 3.0, 0.02))
    assert draws[0].std() == pytest.approx(3 / np.sqrt(2 * 0.02), rel=0.08)
    assert not np.array_equal(*draws)
    assert noise.epsilon_of(noise.rho_of(1, 1e-6), 1e-6) == pytest.approx(1)


def test_the_tables_spend_the_budget_and_coarsen_with_it(owned, measured):
    assert 0.999 < sum(measured.rhos.values()) / noise.rho_of(60, 1e-6) <= 1
    poor = surveyed(owned, 1)
    assert 0.999 < sum(poor.rhos.values()) / noise.rho_of(1, 1e-6) <= 1
    assert poor.tables.keys() < measured.tables.keys()


def test_the_folder_is_whole_useful_and_free_of_the_real_data(cli, owned, town_file, held_out, town, tmp_path):
    data, out = tmp_path / "secret-fleet.parquet", tmp_path / "partner"
    owned.save(data)
    result = cli("release", data, "--net", town_file, "--epsilon", 8, "--delta", 1e-6, "-n", 600, "-o", out)
    assert {file.name for file in out.iterdir()} == set(ALLOWED)
    assert {file.name for file in tmp_path.iterdir()} == {
        data.name,
        f"{data.name}.ledger",
        "partner",
        "partner.owner.html",
        "partner.officer.html",
    }
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["unit"], manifest["epsilon"], result["ledger"]["spent"]) == ("person", 8, 8)
    for name, checksum in manifest["sha256"].items():
        assert hashlib.sha256((out / name).read_bytes()).hexdigest() == checksum
    with zipfile.ZipFile(out / "model.trajsim") as model:
        content = b"".join([model.read("trajsim.json"), *(file.read_bytes() for file in out.iterdir())])
    assert not [secret for secret in (b"person-1", b"secret-fleet", b"2024-05") if secret in content]
    more = trajsim.load(out / "model.trajsim").generate(5000, seed=9).checked()
    scores = city_scores(held_out, more)
    assert more.provenance == trajsim.read_trips(out / "trips.parquet", town).provenance == "private"
    assert scores["flow_r2"] > 0.7
    assert scores["duration_ratio"] == pytest.approx(1, abs=0.2)
    assert len(drive("-c", out / "scenario.sumocfg", folder=tmp_path)[1]) == 600
    assert "pass the budget" in cli.refusal(
        "release", data, "--net", town_file, "--epsilon", 1, "-o", tmp_path / "more"
    )
    assert not (tmp_path / "more").exists()


def test_a_planted_commuter_leaves_no_more_trace_than_one_unit_may(owned, town, tmp_path):
    """Nobody else uses the island road, on which this person makes 2,000 trips at three in the morning."""
    planted = Trips.from_routes(
        town, [["x-y"]] * 2000, depart_ms=NOON_MS - 9 * 3_600_000 + 86_400_000 * (130 + np.arange(2000) % 200)
    )
    terms = {"epsilon": 8, "delta": 1e-6, "ledger": tmp_path / "ledger"}
    manifest = trajsim.release(with_unit(owned, planted), tmp_path / "out", **terms, period="2024-05-01..2024-12-31")
    assert (
        f"more than {manifest['bounds']['trips_per_unit']} passenger trips"
        in (tmp_path / "out/DATASHEET.md").read_text()
    )
    made = trajsim.load(tmp_path / "out/model.trajsim").generate(5000)
    assert np.mean(made.first_edge == town.index_of(["x-y"])) < 0.02  # they made 40% of the trips
    assert np.mean(made.period % 24 == 3) < 0.04


def test_a_public_period_leaves_other_days_out(owned, tmp_path):
    terms = {"epsilon": 20, "unit": "trip", "ledger": tmp_path / "ledger", "n": 5}
    manifest = trajsim.release(owned, tmp_path / "out", period="2024-05-07..2024-05-10", **terms)
    assert manifest["trips_per_day"] == pytest.approx(2000 / 4, rel=0.08)
    assert (manifest["days_are"], "dates" in manifest["tables"]) == ("public", False)


def test_too_little_data_is_refused_and_charged_for_the_look(owned, tmp_path):
    with pytest.raises(TrajsimError, match=r"mostly noise .* it needs"):
        trajsim.release(owned[:40], tmp_path / "out", epsilon=1, ledger=tmp_path / "ledger")
    books = trajsim.Ledger(tmp_path / "ledger").describe()
    assert books["rho_spent"] == pytest.approx(FIRST_LOOK * books["rho_budget"])
    assert not (tmp_path / "out").exists()


def test_mistakes_are_refused_before_anything_is_spent(cli, gps_file, town_file, owned, tmp_path):
    options = ["--net", town_file, "--epsilon", 1, "--ledger", tmp_path / "ledger", "-o", tmp_path / "out"]
    assert "--unit trip" in cli.refusal("release", gps_file, *options)
    assert "--period" in cli.refusal("release", gps_file, *options, "--period", "2024-05-01")
    assert "partner's folder" in cli.refusal("release", gps_file, *options, "--report", tmp_path / "out/r.html")
    assert "outside the period" in cli.refusal(
        "release", gps_file, *options, "--unit", "trip", "--period", "2020-01-01..2020-01-31"
    )
    (tmp_path / "vague.csv").write_text(gps_file.read_text().replace("trip_id", "id"))
    assert "names no person" in cli.refusal("release", tmp_path / "vague.csv", *options)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/real.csv").write_text("x")
    assert "not empty" in cli.refusal("release", gps_file, *options, "--unit", "trip")
    assert not (tmp_path / "ledger").exists()


def test_raw_gps_can_be_released(cli, gps_file, town_file, tmp_path):
    options = [
        "--net",
        town_file,
        "--epsilon",
        30,
        "--unit",
        "trip",
        "--period",
        PERIOD,
        "--ledger",
        tmp_path / "ledger",
    ]
    assert cli("release", gps_file, *options, "-o", tmp_path / "out")["trips_per_day"] == pytest.approx(83, rel=0.25)


def test_the_pieces_of_a_cut_trip_are_one_unit_whatever_the_ids(town, tmp_path):
    cut = trajsim.match(traces_at([(4.5, 0), (5.5, 0), (7, 0), (9, 0), (9, 2), (7, 2), (5.5, 2), (4.5, 2)]), town)
    others = Trips.from_routes(town, [["a0-b0"]] * 2, trip_ids=["Order #1", "Order #2"])
    Trips.concat([others, cut]).save(tmp_path / "t.parquet")
    assert units_of(trajsim.read_trips(tmp_path / "t.parquet", town), "trip").tolist() == [0, 1, 2, 2]

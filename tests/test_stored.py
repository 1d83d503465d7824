"""What users stored with a released format opens whole. The files are of simulated people in a small town."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import trajsim
from trajsim import TrajsimError

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
FORMAT_3 = FORMAT_1.with_name("format-3")


@pytest.fixture(scope="module")
def routes():
    return trajsim.load(FORMAT_1 / "routes.trajsim")


def test_trips(routes):
    trips = trajsim.read_trips(FORMAT_1 / "trips.parquet", routes.network)
    assert trips.route(0) == ["d1-d0", "d0-c0", "c0-b0", "b0-b1", "b1-b2", "b2-a2", "a2-a3"]
    assert list(trips.extras) == ["person_id", "quality", "piece_of"]
    assert trips.describe() == {
        "trips": 40,
        "origin": "real",
        "timezone": "Europe/Berlin",
        "first_departure": "2024-05-06T06:08:55+02:00",
        "last_departure": "2024-05-08T08:45:23+02:00",
        "mean_distance_m": 1217,
        "mean_duration_s": 137,
    }


def test_a_model_of_routes_chooses_the_routes_that_it_did(routes):
    chosen = trajsim.read_trips(FORMAT_1 / "best.parquet", routes.network)
    np.testing.assert_array_equal(routes.generate(like=chosen, decode="best").edges, chosen.edges)
    free = routes.generate(decode="two-stage").checked()
    assert len(free) == pytest.approx(100, abs=10)
    assert set(free.period) <= set(range(6, 11))


@pytest.mark.parametrize(
    ("model", "drawn", "options"),
    [
        ("routes", "free", {"n": 200, "seed": 1}),
        (
            "routes",
            "closed",
            {
                "n": 200,
                "seed": 2,
                "date": "2025-03-04",
                "begin": "07:00",
                "end": "08:00",
                "decode": "two-stage",
                "close": ["c3-d3"],
            },
        ),
        ("private", "private", {"n": 200, "seed": 3}),
    ],
)
def test_a_seed_draws_the_trips_that_it_drew_in_the_release(model, drawn, options, tmp_path):
    trajsim.load(FORMAT_1 / f"{model}.trajsim").save(tmp_path / "again.trajsim")
    for path in (FORMAT_1 / f"{model}.trajsim", tmp_path / "again.trajsim"):
        made = trajsim.load(path).generate(**options)
        expected = trajsim.read_trips(FORMAT_1 / "drawn" / f"{drawn}.parquet", made.network)
        assert made.provenance == expected.provenance
        assert made.to_arrow().drop_columns("exit_s").equals(expected.to_arrow().drop_columns("exit_s"))
        np.testing.assert_allclose(made.exit_s, expected.exit_s, atol=0.011)


def test_days_and_a_model_of_them():
    days, model = trajsim.read_days(FORMAT_1 / "days.parquet"), trajsim.load(FORMAT_1 / "days.trajsim")
    assert (len(days), days.cells.sum(), days.modes.sum()) == (45, 219_924_301_183, 95)
    assert days.mode_names == ("", "bike", "drive", "walk")
    made = model.generate_days()
    assert (len(made), made.frame) == (15, days.frame)
    assert np.isin(made.cells, days.cells).all()
    assert len(model.generate(30).checked()) > 30


@pytest.mark.parametrize(("folder", "drawn"), [(FORMAT_1, "people"), (FORMAT_2, "days"), (FORMAT_3, "days")])
def test_a_stored_csgan_draws_trips_like_those_that_it_drew_in_the_release(folder, drawn, tmp_path):
    trajsim.load(folder / "days.trajsim").save(tmp_path / "again.trajsim")
    made, again = (trajsim.load(path).generate(600) for path in (folder / "days.trajsim", tmp_path / "again.trajsim"))
    assert made.to_arrow().equals(again.to_arrow())
    then = trajsim.read_trips(folder / "drawn" / f"{drawn}.parquet", made.network)
    now_km, then_km = (each.driven_m.sum() / len(each.extras["person_id"].unique()) for each in (made, then))
    assert now_km == pytest.approx(then_km, rel=0.15)
    assert set(made.extras["mode"].to_pylist()) >= set(then.extras["mode"].to_pylist())


def test_a_ledger_remembers_what_was_spent(tmp_path):
    ledger = trajsim.Ledger(shutil.copy(FORMAT_1 / "data.ledger", tmp_path))
    books = ledger.describe()
    assert (books["unit"], books["budget"], books["spent"]) == ("person", 2, 1)
    assert [entry["reason"] for entry in books["budgets"]] == ["set by the first release", "a second partner"]
    with pytest.raises(TrajsimError, match="would pass the budget"):
        ledger.charge(unit="person", epsilon=1.7, delta=1e-8, budget=None, note="")


@pytest.mark.parametrize(
    "path",
    [path for folder in (FORMAT_2, FORMAT_3) for path in sorted(folder.glob("*.trajsim")) if path.stem != "days"],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_later_trip_model_draws_the_trips_that_it_drew_in_its_release(path):
    made = trajsim.load(path).generate(50, seed=1, tours=path.stem == "tours")
    expected = trajsim.read_trips(path.parent / "drawn" / f"{path.stem}.parquet", made.network)
    assert made.provenance == expected.provenance
    assert len(made) >= 50
    assert made.to_arrow().drop_columns("exit_s").equals(expected.to_arrow().drop_columns("exit_s"))
    np.testing.assert_allclose(made.exit_s, expected.exit_s, atol=0.011)

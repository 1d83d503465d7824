"""The guarantee from the raw rows on: neighbouring files go through the real command."""

import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings, strategies as st

import trajsim
from quick.sitecustomize import FEWER
from studies import quarters_file
from surveys import surveyed
from trajsim.cli import run
from trajsim.demo.drivers import simulated_gps
from trajsim.privacy import curator, noise
from trajsim.privacy.curator import Curator

PERIOD = ["--period", "2024-05-06..2024-05-08"]


@pytest.fixture(scope="module")
def fixes(driven):
    """Twelve drivers, each with two trips on each of three days. They stand for ten minutes after each."""
    trips = driven[:72]
    number = np.arange(72)
    first = trips.depart_ms.min() // 86_400_000 * 86_400_000
    trips = replace(trips, depart_ms=first + 3_600_000 * (6 + 24 * (number // 2 % 3) + 4 * (number % 2)))
    table = simulated_gps(trips, seed=0).to_pandas()
    table["time"] = pd.to_datetime(table.time, format="ISO8601")
    table["trip_id"] = pd.factorize(table.trip_id)[0]
    last = table.groupby("trip_id").tail(1)
    standing = [last.assign(time=last.time + pd.Timedelta(minutes=minutes)) for minutes in range(1, 11)]
    table = pd.concat([table, *standing]).sort_values(["trip_id", "time"], ignore_index=True)
    return table.assign(driver_id=table.trip_id // 6, date=table.time.dt.day)


@pytest.fixture(scope="module")
def setting(owned):
    """Bins and bounds for every table."""
    return surveyed(owned, 60)


class Measured(Exception):
    pass


def exact_tables(data, options, setting):
    """What the command would add noise to, or None if it refuses before the charge."""

    def stop(curator):
        raise Measured({name: curator._ticks(name, setting) / noise.TICKS for name in setting.tables})

    command = ["release", data, "--epsilon", 1, *PERIOD, *options, "-o", data.parent / "out"]
    with patch.object(Curator, "digest", stop):
        try:
            assert run(list(map(str, command))) == 1
        except Measured as measured:
            return measured.args[0]
    return None


def flickering(rows):
    return rows.assign(occupied=(np.arange(len(rows)) % 9 != 8).astype(int))


ODDITIES = {
    "none": lambda rows: rows,
    "a flickering flag": flickering,
    "never occupied": lambda rows: rows.assign(occupied=0),
    "a blank flag": lambda rows: rows.assign(occupied=""),
    "speeds and headings": lambda rows: rows.assign(speed=0.0, heading=90),
    "changing modes": lambda rows: rows.assign(mode=np.where(np.arange(len(rows)) % 12 < 10, "car", "walk")),
    "epoch times": lambda rows: pd.concat([rows] * 40).pipe(lambda r: r.assign(time=[t.timestamp() for t in r.time])),
    "a crawl": lambda rows: rows.assign(
        time=rows.time.iloc[0] + 4 * (rows.time - rows.time.iloc[0]) % pd.Timedelta("20min")
    ),
    "far away": lambda rows: rows.assign(lon=rows.lon + 1),
}


@settings(max_examples=30, phases=[Phase.generate])  # shrinking would take minutes
@given(
    unit=st.sampled_from(["person", "person-day", "trip"]),
    oddity=st.sampled_from(list(ODDITIES)),
    trip=st.integers(0, 71),
    names_trips=st.booleans(),
    one_file=st.booleans(),
    matched_first=st.booleans(),
)
def test_one_units_rows_move_no_table_by_more_than_its_sensitivity(
    fixes, setting, town_file, tmp_path_factory, unit, oddity, trip, names_trips, one_file, matched_first
):
    own = fixes[fixes.trip_id == trip].iloc[0]
    is_own = fixes.trip_id == trip if unit == "trip" else fixes.driver_id == own.driver_id
    is_own &= (fixes.date == own.date) | (unit == "person")
    columns = ["driver_id", "time", "lon", "lat", *["trip_id"] * names_trips]
    others, odd = fixes[~is_own][columns], ODDITIES[oddity](fixes[is_own][columns])
    if oddity == "a crawl" and unit == "trip" and not names_trips:
        return  # its gaps would make it several units
    if "occupied" in odd and unit == "trip" and not names_trips:
        odd = odd.iloc[:-10]  # a fare ends with its flag
    if one_file:
        others = others.reindex(columns=odd.columns).assign(**({"occupied": 1} if "occupied" in odd else {}))
    home = tmp_path_factory.mktemp("neighbours")
    found = []
    for name, more in (("without", odd[:0]), ("with", odd)):
        (data := home / name).mkdir()
        if one_file:
            pd.concat([others, more] if len(more) else [others]).to_csv(data / "all.csv", index=False)
        else:
            for driver, rows in [*others.groupby("driver_id"), *[("odd", more)] * (len(more) > 0)]:
                rows.to_csv(data / f"{driver}.csv", index=False)
        options = ["--net", town_file, "--unit", unit]
        if matched_first:
            match = ["match", data, *options[:2], "--keep-poor", "-o", home / f"{name}.parquet"]
            assert not run(list(map(str, match + options[2:]))) or not run(list(map(str, match)))  # it may need no unit
            data = home / f"{name}.parquet"
        found.append(exact_tables(data, options, setting))
    shutil.rmtree(home)
    assert found[0] is not None
    if found[1] is None:
        assert oddity in ("a blank flag", "a crawl")
        return
    unbounded = {name: np.linalg.norm(found[1][name] - found[0][name]) for name in setting.tables}
    assert {name: change for name, change in unbounded.items() if change > setting.sensitivities[name]} == {}
    assert np.abs(found[1]["units"] - found[0]["units"]).sum() <= 1


def refusal_and_advice(cli, data, options, setting):
    """The refusal of a release, once its advice has been followed with success."""
    message = cli.refusal("release", data, "--epsilon", 1, *PERIOD, *options, "-o", data.parent / "out")
    assert not data.with_name(f"{data.name}.ledger").exists()
    advice = message.rpartition(" with ")[2].split(" or ")[0].rstrip(".").split()
    assert exact_tables(data, [*options, *advice], setting) is not None
    return " ".join(advice)


@pytest.mark.parametrize("matched_first", [False, True])
def test_the_owner_names_what_the_values_decided(cli, fixes, setting, town_file, tmp_path, matched_first):
    rows = fixes[["driver_id", "time", "lon", "lat"]]
    late = pd.concat([rows, rows[:30].assign(time=rows.time[:30] + pd.Timedelta(days=14))])
    seconds = (rows.time - rows.time.dt.normalize()).dt.seconds
    layouts = {
        "--date-order day-first": late.assign(time=late.time.dt.strftime("%d/%m/%Y %H:%M:%S%z")),
        "--time-of-day seconds": rows.assign(date=rows.time.dt.date, time=seconds),
        "--columns occupied=": rows.assign(occupied="seats available"),
    }
    for number, (advice, table) in enumerate(layouts.items()):
        table.to_csv(data := tmp_path / f"{number}.csv", index=False)
        options = ["--net", town_file, "--timezone", "Europe/Berlin"]
        if matched_first:
            cli("match", data, *options, "-o", data := data.with_suffix(".parquet"))
        assert refusal_and_advice(cli, data, options, setting) == advice


@pytest.mark.parametrize("column", ["employee", "Mitarbeiter"])
def test_the_owner_chooses_among_columns_that_could_be_the_person(cli, fixes, setting, town_file, tmp_path, column):
    rows = fixes.drop(columns="date").rename(columns={"driver_id": "vehicle_id"}).assign(battery=90, altitude=3.5)
    rows.to_csv(data := tmp_path / "gps.csv", index=False)
    assert exact_tables(data, ["--net", town_file], setting)["units"].sum() == pytest.approx(12, abs=0.1)
    rows.assign(**{column: "e" + (rows.trip_id % 7).astype(str)}).to_csv(data, index=False)
    assert refusal_and_advice(cli, data, ["--net", town_file], setting) == f"--columns person={column}"
    chosen = exact_tables(data, ["--net", town_file, "--columns", f"person={column}"], setting)
    assert chosen["units"].sum() == pytest.approx(7, abs=0.1)
    cli("match", data, "--net", town_file, "-o", trips := tmp_path / "trips.parquet")
    release = ["release", trips, "--net", town_file, "--epsilon", 1, "-o", tmp_path / "out"]
    assert "More than one column" in cli.refusal(*release)
    assert "`trajsim match` again" in cli.refusal(*release, "--columns", f"person={column}")


def test_trips_cut_from_logs_are_released_only_by_the_unit_they_were_matched_for(cli, fixes, town_file, tmp_path):
    fixes.drop(columns=["trip_id", "date"]).to_csv(tmp_path / "gps.csv", index=False)
    cli("split", tmp_path / "gps.csv", "--net", town_file, "-o", tmp_path)
    options = ["--net", town_file, "--epsilon", 1, "--unit", "trip", "-o", tmp_path / "out"]
    assert "`trajsim match` on it with --unit trip" in cli.refusal("release", tmp_path / "train.parquet", *options)


def test_a_stray_quotation_mark_hides_no_rows(fixes, tmp_path):
    text = fixes.assign(note=np.where(fixes.index % 50 == 3, "@", "")).to_csv(index=False).replace("@", '"')
    (tmp_path / "gps.csv").write_text(text + '"' * (text.count('"') % 2))
    with pytest.raises(trajsim.TrajsimError, match="open quotation mark"):
        trajsim.read_traces(tmp_path / "gps.csv")


def again(rows, times):
    """The same trips so many times over, a minute apart."""
    later = [
        rows.assign(time=rows.time + pd.Timedelta(minutes=at), trip_id=rows.trip_id + 100 * at) for at in range(times)
    ]
    return pd.concat(later)


# The rows of one more person, and how that person's own file is written.
STRANGERS = {
    "makes most of the trips": (lambda rows: again(rows, 60), {}),
    "drives a lorry": (lambda rows: again(rows, 3).assign(vehicle_type="truck"), {}),
    "has columns of their own": (lambda rows: rows.rename(columns={"lon": "Longitude"}).assign(speed=9), {"sep": ";"}),
    "drives in another year": (lambda rows: rows.assign(time=rows.time + pd.Timedelta(days=400)), {}),
    "is in another city": (lambda rows: rows.assign(lon=rows.lon + 1), {}),
}


class Recorder:
    """Stands in for the noise. It gives every run the noisy tables of the first, and keeps what each run asked for."""

    def __init__(self):
        self.noisy = []
        self.runs = []

    def __call__(self, ticks, sensitivity, rho):
        asked = self.runs[-1]
        if len(self.runs) == 1:
            rng = np.random.default_rng(len(asked))
            self.noisy.append(ticks / noise.TICKS + rng.normal(0, noise.deviation(sensitivity, rho), len(ticks)))
        asked.append((ticks / noise.TICKS, sensitivity, rho))
        return self.noisy[len(asked) - 1]


@pytest.mark.parametrize(("epsilon", "period", "code"), [(100, PERIOD, 0), (100, [], 0), (1, PERIOD, 1), (9, [], 1)])
def test_all_that_leaves_depends_on_the_rows_through_the_noise_alone(
    fixes, town, town_file, tmp_path, monkeypatch, epsilon, period, code
):
    for module, values in FEWER.items():
        for name, value in values.items():
            monkeypatch.setattr(f"{module}.{name}", value)
    monkeypatch.setattr(curator, "with_noise", recorder := Recorder())
    monkeypatch.setattr("trajsim.privacy.owner.write_report", lambda *_, **__: None)
    rows = fixes.drop(columns="date")
    crowd = pd.concat(
        [rows.assign(driver_id=rows.driver_id + 12 * at, trip_id=rows.trip_id + 72 * at) for at in (0, 1)]
    )
    zones = quarters_file(tmp_path / "zones.xml", town)
    left = {}
    for name, (change, layout) in {"nobody": (None, None), **STRANGERS}.items():
        (data := tmp_path / name / "gps").mkdir(parents=True)
        crowd.to_csv(data / "all.csv", index=False)
        if change:
            own = change(rows[rows.driver_id == 0])
            own.assign(driver_id=999, trip_id=own.trip_id + 1000).to_csv(data / "a stranger.csv", index=False, **layout)
        recorder.runs.append([])
        options = [
            "--net",
            town_file,
            "--epsilon",
            epsilon,
            *period,
            "--zones",
            zones,
            "-o",
            out := data.parent / "out",
        ]
        exit_code = run(list(map(str, ["release", data, *options])))
        spent = trajsim.Ledger(f"{data}.ledger").describe()["rho_spent"]
        left[name] = exit_code, spent, {file.name: file.read_bytes() for file in out.glob("*")}
    exit_code, spent, files = left.pop("nobody")
    assert (exit_code, len(files)) == (code, 0 if code else 11)
    for (name, other), asked in zip(left.items(), recorder.runs[1:], strict=True):
        assert (*other[:2], other[2].keys()) == (exit_code, spent, files.keys()), name
        assert [file for file, content in files.items() if other[2][file] != content] == [], name
        assert [each[1:] for each in asked] == [each[1:] for each in recorder.runs[0]], name
        cost = sum(
            rho * np.sum((table - first[0]) ** 2) / sensitivity**2
            for (table, sensitivity, rho), first in zip(asked, recorder.runs[0], strict=True)
        )
        assert cost <= spent * (1 + 1e-9), name
        assert cost > 0 or "another" in name

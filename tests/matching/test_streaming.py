"""Input of many pieces gives what it would give as one. The pieces are made tiny here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

import trajsim
from support import LAT, LON, STEP_LON
from trajsim import TrajsimError
from trajsim._support import spill
from trajsim.demo.drivers import simulated_gps
from trajsim.matching import pipeline


@given(st.lists(st.lists(st.integers(0, 40), max_size=60), min_size=1, max_size=8), st.integers(1, 600))
def test_pieces_hold_every_row_once_and_split_no_key(files, tables, piece_bytes):
    parts = [
        pa.table({"key": pa.array(keys, pa.int64()), f"own{at % 2}": np.ones(len(keys))})
        for at, keys in enumerate(tables)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "PIECE_BYTES", piece_bytes)
        pieces = list(spill.by_key(parts, lambda table: table["key"], files))
    keys = [sorted(piece["key"].to_pylist()) for piece in pieces]
    assert [key for each in keys for key in each] == sorted(key for each in tables for key in each)
    assert sum(len(set(each)) for each in keys) == len({key for each in tables for key in each})
    assert len({piece.schema for piece in pieces}) == 1


@pytest.fixture(scope="module")
def gps(driven):
    table = simulated_gps(driven[::10], seed=0)
    return table.take(np.random.default_rng(0).permutation(len(table)))


def assert_streams_alike(path, town, tmp_path, monkeypatch, **options):
    whole = trajsim.real_trips(path, town, **options)
    monkeypatch.setattr(spill, "PIECE_BYTES", 8000)
    monkeypatch.setattr(pipeline, "_SHARD_FIXES", 150)
    report = trajsim.match_file(path, town, tmp_path / "out" / "trips.parquet", **options)
    streamed = trajsim.read_trips(tmp_path / "out" / "trips.parquet", town)
    assert report == whole.report
    assert streamed.to_arrow().drop_columns("exit_s").equals(whole.to_arrow().drop_columns("exit_s"))
    np.testing.assert_allclose(streamed.exit_s, whole.exit_s, atol=0.011)
    assert [each.name for each in (tmp_path / "out").iterdir()] == ["trips.parquet"]
    return streamed


def test_shuffled_rows_in_csv(gps, town, tmp_path, monkeypatch):
    pyarrow.csv.write_csv(gps, tmp_path / "gps.csv")
    assert len(assert_streams_alike(tmp_path / "gps.csv", town, tmp_path, monkeypatch)) == 200


@pytest.mark.parametrize("fares", [False, True])
def test_logs_that_run_through_several_files(gps, town, tmp_path, monkeypatch, fares):
    logs = gps.rename_columns({"trip_id": "vehicle"})
    logs = logs.append_column("occupied", pa.array(np.arange(len(logs)) % 9 > 0)) if fares else logs
    (tmp_path / "logs").mkdir()
    for part in range(3):
        pq.write_table(logs.take(np.arange(part, len(logs), 3)), tmp_path / "logs" / f"{part}.parquet")
    assert len(assert_streams_alike(tmp_path / "logs", town, tmp_path, monkeypatch)) > 150


def test_trip_ids_that_recur_among_vehicles_stay_distinct(gps, town, tmp_path, monkeypatch):
    number = np.array(gps["trip_id"], int)
    ids = np.where(number == number.max(), "7#20", "7")
    pq.write_table(gps.set_column(0, "trip_id", [ids]).append_column("vehicle", [number]), tmp_path / "gps.parquet")
    trips = assert_streams_alike(tmp_path / "gps.parquet", town, tmp_path, monkeypatch)
    assert trips.extras["person_id"][pc.index(trips.trip_id, "7#20").as_py()].as_py() == str(number.max())


def test_a_date_at_the_end_of_the_file_settles_those_before_it(town, tmp_path, monkeypatch):
    days = [*["03/06/2024"] * 200, "25/06/2024"]
    rows = [
        f"{trip},{day} 08:0{fix}:00,{LON + (fix + 0.5) * STEP_LON},{LAT}"
        for trip, day in enumerate(days)
        for fix in range(3)
    ]
    (tmp_path / "gps.csv").write_text("\n".join(["trip,time,lon,lat", *rows]))
    trips = assert_streams_alike(tmp_path / "gps.csv", town, tmp_path, monkeypatch, timezone="Europe/Berlin")
    assert trips.describe()["first_departure"].startswith("2024-06-03")


def test_lines_of_positions_keep_their_rows_apart(town, tmp_path, monkeypatch):
    line = [[LON + (fix + 0.5) * STEP_LON, LAT] for fix in range(3)]
    (tmp_path / "gps.csv").write_text("TIMESTAMP,POLYLINE\n" + f'1715767200,"{line}"\n' * 400)
    assert len(assert_streams_alike(tmp_path / "gps.csv", town, tmp_path, monkeypatch)) == 400


def test_one_vehicle_with_nothing_but_nonsense_is_counted(gps, town, tmp_path, monkeypatch):
    nonsense = gps.set_column(0, "trip_id", pa.repeat("nonsense", len(gps))).set_column(
        3, "lat", [np.full(len(gps), 99.0)]
    )
    pq.write_table(pa.concat_tables([gps, nonsense[:600]]), tmp_path / "gps.parquet")
    assert len(assert_streams_alike(tmp_path / "gps.parquet", town, tmp_path, monkeypatch)) == 200


def test_gps_that_matches_nothing_leaves_no_file(gps, town, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "PIECE_BYTES", 8000)
    pq.write_table(gps.set_column(2, "lon", pc.add(gps["lon"], 3)), tmp_path / "gps.parquet")
    with pytest.raises(TrajsimError, match="far from every road"):
        trajsim.match_file(tmp_path / "gps.parquet", town, tmp_path / "trips.parquet")
    assert [each.name for each in tmp_path.iterdir()] == ["gps.parquet"]


def test_a_file_of_trips_without_a_usable_row_does_not_blank_the_ids_of_the_others(tmp_path):
    (tmp_path / "a.csv").write_text("trip,time,lon,lat\n1,1715767200,,\n")
    (tmp_path / "b.csv").write_text(f"time,lon,lat\n1715767200,{LON},{LAT}\n")
    with pytest.raises(TrajsimError, match="Only some of the files name their trips"):
        trajsim.read_traces(tmp_path)

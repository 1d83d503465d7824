import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import trajsim
from support import along, same_trips
from trajsim import TrajsimError, Trips, clock
from trajsim._support import OutputFolder, writing_file
from trajsim.data import trip_files


def test_a_file_round_trips(held_out, trips_file, town):
    again = trajsim.read_trips(trips_file, town)
    assert same_trips(again, held_out)
    assert pq.read_schema(trips_file).field("depart").type == pa.timestamp("ms", "Europe/Berlin")
    assert trajsim.info(trips_file)["network"] == town.fingerprint


def test_arrow_and_geodataframe_round_trip(held_out, town):
    assert same_trips(Trips.from_arrow(held_out.to_arrow(), town), held_out)
    frame = held_out.to_geodataframe()
    assert same_trips(Trips.from_geodataframe(frame, town), held_out)
    np.testing.assert_allclose(frame.to_crs(32633).length, held_out.distance_m, rtol=1e-3)


def test_the_class_and_origin_come_back_from_the_file(town, tmp_path):
    replace(Trips.from_routes(town.view("bus"), [along("a1 b1 c1")]), provenance="synthetic").save(
        tmp_path / "t.parquet"
    )
    again = trajsim.read_trips(tmp_path / "t.parquet", town)
    assert (again.network.vclass, again.provenance, again.route(0)) == ("bus", "synthetic", ["a1-b1", "b1-c1"])


def foreign(tmp_path, **changes):
    columns = {
        "trip_id": [7],
        "depart": pa.array([1_715_767_200], pa.timestamp("s", "UTC")),
        "edges": [along("a0 b0 c0")],
        "exit_s": [[10.0, 30.0]],
    }
    pq.write_table(pa.table({k: v for k, v in (columns | changes).items() if v is not None}), tmp_path / "f.parquet")
    return tmp_path / "f.parquet"


def test_a_foreign_file_opens_in_local_time(town, tmp_path):
    trips = trajsim.read_trips(foreign(tmp_path), town)
    assert (trips.trip_id.to_pylist(), trips.period.tolist(), trips.duration_s.tolist()) == (["7"], [12], [30])
    bare = trajsim.read_trips(foreign(tmp_path, depart=None, exit_s=None), town)
    assert bare.duration_s == pytest.approx([40], abs=0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": [along("a2 b2 b3")]}, "turns from edge 'a2-b2' to 'b2-b3'"),
        ({"edges": [along("a1 b1 c1")]}, "closed to passenger"),
        ({"edges": [["a0-b0", "elsewhere"]]}, "which this network lacks"),
        ({"edges": pa.array([[]], pa.list_(pa.string()))}, "has no edges"),
        ({"edges": ["a0-b0 b0-c0"]}, "must hold lists"),
        ({"edges": None}, "no edges column"),
        ({"exit_s": [[30.0, 10.0]]}, "run backward"),
        ({"exit_s": [[30.0]]}, "one exit_s for each edge"),
        ({"depart": pa.array([0], pa.timestamp("s"))}, "`timezone`"),
    ],
)
def test_bad_foreign_files(town, tmp_path, changes, message):
    with pytest.raises(TrajsimError, match=message):
        trajsim.read_trips(foreign(tmp_path, **changes), town)


def test_other_networks_newer_formats_and_damage_are_refused(trips_file, held_out, town, other_town_file, tmp_path):
    with pytest.raises(TrajsimError, match="made on another network"):
        trajsim.read_trips(trips_file, trajsim.read_network(other_town_file))
    path = tmp_path / "t.parquet"
    pq.write_table(held_out.to_arrow().replace_schema_metadata({"trajsim": json.dumps({"format": 99})}), path)
    with pytest.raises(TrajsimError, match="newer"):
        trajsim.read_trips(path, town)
    path.write_bytes(trips_file.read_bytes()[:-50])
    with pytest.raises(TrajsimError, match="cut short"):
        trajsim.read_trips(path, town)
    held_out[[0, 0]].save(path, force=True)
    with pytest.raises(TrajsimError, match="more than once"):
        trajsim.read_trips(path, town)


def test_an_unsorted_file_streams_in_order(held_out, town, tmp_path, monkeypatch):
    monkeypatch.setattr("trajsim._support.spill.PIECE_BYTES", 30_000)
    monkeypatch.setattr(trip_files, "ROWS_AT_ONCE", 128)
    shuffled = held_out[np.random.default_rng(0).permutation(len(held_out))]
    shuffled.save(tmp_path / "t.parquet")
    batches = list(trajsim.stream_trips(tmp_path / "t.parquet", town, by_departure=True))
    assert max(map(len, batches)) <= 128
    assert same_trips(Trips.concat(batches), shuffled.sorted())


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_failed_write_leaves_everything_as_it_was(tmp_path, is_folder):
    (tmp_path / "old").write_text("whole")

    def fail():
        folder = OutputFolder(tmp_path, "export", force=True)
        with folder.writing("real") if is_folder else writing_file(tmp_path / "old", "model", force=True) as draft:
            (draft / "old" if draft.is_dir() else draft).write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old": "whole"}


def test_hours_are_local_across_a_clock_change():
    instants = np.array(["2024-03-30T07:00", "2024-04-01T06:00"], "datetime64[ms]").astype(np.int64)
    assert trajsim.DaysOff().periods(instants, "Europe/Berlin").tolist() == [24 + 8, 8]
    assert clock.iso_times(instants, "America/St_Johns")[0] == "2024-03-30T04:30:00.000-02:30"

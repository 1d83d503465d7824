import csv
import json
import shutil
from dataclasses import replace
from urllib.parse import unquote

import geopandas
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from lxml import etree

import trajsim
from support import NOON_MS, along, build_town, drive
from trajsim import TrajsimError, Trips, sumo_programs
from trajsim.demo.drivers import simulated_trips
from trajsim_exporters.sumo_text import vehicle_ids

HOSTILE = ["=1+1", 'a<b&"c', "007", "two words", "two%20words", "x;y,z|'\\", "Köln\n東京", "@sum", "-1+2", "\x07"]


@pytest.fixture
def hostile(town):
    trips = Trips.from_routes(town, [along("a0 b0 c0")] * len(HOSTILE), trip_ids=HOSTILE)
    return replace(trips, extras={"person_id": pa.array(HOSTILE[::-1])})


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_scenario_is_valid_and_runs_from_any_folder(berlin, tmp_path):
    trips = simulated_trips(berlin, 300, seed=0)[::-1]
    trajsim.export(replace(trips, depart_ms=NOON_MS + trips.depart_ms % 1_800_000), "sumo", tmp_path / "out")
    moved = shutil.move(tmp_path / "out", tmp_path / "somewhere else")
    for name, schema in (("trips.rou.xml", "routes_file"), ("scenario.sumocfg", "sumoConfiguration")):
        xsd = etree.XMLSchema(file=str(sumo_programs.packaged_home() / f"data/xsd/{schema}.xsd"))
        xsd.assertValid(etree.parse(moved / name))
    counts, arrived, printed = drive("-c", moved / "scenario.sumocfg", folder=tmp_path)
    assert counts == {"loaded": 300, "inserted": 300, "running": 0, "waiting": 0, "teleported": 0}
    assert set(arrived) == set(trips.trip_id.to_pylist())
    assert "sorted" not in printed


def test_second_zero_is_local_midnight_of_the_first_day(town, tmp_path):
    trips = Trips.from_routes(town, [["a0-b0"], ["a0-b0"]], depart_ms=[NOON_MS + 86_400_000, NOON_MS + 1250])
    trajsim.export(trips, "sumo", tmp_path)
    assert etree.parse(tmp_path / "trips.rou.xml").xpath("//vehicle/@depart") == ["43201.250", "129600.000"]


def test_a_rerouting_device_leaves_our_routes_alone(town, tmp_path):
    detour = along("a0 b0 b1 b2 c2 d2 d1 d0 e0")
    trajsim.export(Trips.from_routes(town, [detour]), "sumo", tmp_path)
    options = ["--device.rerouting.probability", 1, "--vehroute-output", tmp_path / "driven.xml"]
    drive("-c", tmp_path / "scenario.sumocfg", *options, folder=tmp_path)
    assert etree.parse(tmp_path / "driven.xml").xpath("//route/@edges") == [" ".join(detour)]


def test_buses_drive_as_buses(town, tmp_path):
    trajsim.export(Trips.from_routes(town.view("bus"), [along("a1 b1 c1")]), "sumo", tmp_path)
    assert list(drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)[1]) == ["0"]


def test_ids_stay_text_in_every_format(hostile, tmp_path):
    trajsim.export(hostile, ["sumo", "geojson", "csv"], tmp_path)
    arrived = drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)[1]
    assert sorted(map(unquote, arrived)) == sorted(HOSTILE)
    assert 'a<b&"c' in etree.parse(tmp_path / "trips.rou.xml").xpath("//param[@key='trajsim.trip_id']/@value")
    features = json.loads((tmp_path / "trips.geojson").read_bytes())["features"]
    assert [feature["properties"]["trip_id"] for feature in features] == HOSTILE
    safe = ["'" + text if text[0] in "=@-" else text for text in HOSTILE]
    rows = rows_of(tmp_path / "trips.csv")
    assert [row["trip_id"] for row in rows] == [row["person_id"] for row in rows[::-1]] == safe


@given(st.text(st.sampled_from("a%2 0F&é\t"), min_size=1))
def test_an_encoded_id_decodes_to_the_original(text):
    encoded = vehicle_ids(pa.array([text]))[0].as_py()
    assert unquote(encoded) == text
    assert not set(encoded) & set(" \t&")


def test_geojson_lines_have_no_gaps_and_open_in_geopandas(berlin, tmp_path):
    trips = simulated_trips(berlin, 50, seed=0)
    trajsim.export(trips, "geojson", tmp_path)
    frame = geopandas.read_file(tmp_path / "trips.geojson")
    assert set(frame.geom_type) == {"LineString"}
    assert set(frame.origin) == {"synthetic"}
    assert (frame.to_crs(32633).hausdorff_distance(trips.to_geodataframe().to_crs(32633)) < 0.2).all()
    assert (frame.to_crs(32633).length > trips.distance_m - 2).all()


def test_csv_by_trip_and_by_road(held_out, tmp_path):
    trajsim.export(held_out, "csv", tmp_path)
    rows = rows_of(tmp_path / "trips.csv")
    assert [row["edges"].split() for row in rows] == [held_out.route(row) for row in range(len(held_out))]
    assert rows[0]["depart"].endswith("+02:00")
    trajsim.export(held_out, "csv", tmp_path, csv_rows="road")
    rows = rows_of(tmp_path / "trips.csv")
    np.testing.assert_allclose([float(row["exit_s"]) for row in rows], held_out.exit_s, atol=0.006)
    assert [row["edge"] for row in rows[: held_out.sizes[0]]] == held_out.route(0)


def test_reverse_edge_ids_stay_as_they_are_in_csv(tmp_path):
    edges = '<edge id="-12#0" from="a0" to="b1"/><edge id="=cmd" from="b1" to="c2"/>'
    network = trajsim.read_network(build_town(tmp_path, extra_edges=edges))
    trajsim.export(Trips.from_routes(network, [["-12#0", "=cmd"]]), "csv", tmp_path, csv_rows="road")
    assert [row["edge"] for row in rows_of(tmp_path / "trips.csv")] == ["-12#0", "'=cmd"]


def test_a_stream_gives_the_same_files_as_its_table(model, tmp_path):
    formats = ["sumo", "geojson", "csv"]
    trajsim.export(model.stream(9000, seed=1), formats, tmp_path / "stream")
    trajsim.export(model.generate(9000, seed=1), formats, tmp_path / "table")
    for file in (tmp_path / "stream").iterdir():
        assert file.read_bytes() == (tmp_path / "table" / file.name).read_bytes()
    assert len(json.loads((tmp_path / "stream/trips.geojson").read_bytes())["features"]) == 9000


def test_a_failed_export_changes_nothing(held_out, tmp_path):
    trajsim.export(held_out[:5], ["sumo", "csv"], tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(TrajsimError, match="not in order"):
        trajsim.export([held_out[500:], held_out[:500]], ["sumo", "csv"], tmp_path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before

"""GPS as real exports lay it out. Each file holds the same two drives, of vehicles 7 and 8 at the same time."""

import json
import re
import zipfile
from dataclasses import replace

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely

import trajsim
from support import LAT, LON, STEP_LAT, STEP_LON, along, routes
from trajsim import TrajsimError

ROUTES = [along("a0 b0 c0 d0 e0 f0 g0"), along("a2 a3 a4 a5 a6 b6 c6")]
EIGHT = pd.Timestamp("2024-05-14 08:00", tz="Europe/Berlin")


@pytest.fixture
def fixes():
    blocks = np.linspace(0.5, 5.5, 21)
    places = {7: (blocks, 0 * blocks), 8: (np.maximum(blocks - 4, 0), np.minimum(2 + blocks, 6))}
    frames = [
        pd.DataFrame({
            "vehicle_id": vehicle, "time": EIGHT + pd.to_timedelta(5 * np.arange(21) + 2 * (vehicle - 7), unit="s"),
            "lon": (LON + STEP_LON * column).round(6), "lat": (LAT + STEP_LAT * row).round(6),
        })
        for vehicle, (column, row) in places.items()
    ]  # fmt: skip
    return pd.concat(frames, ignore_index=True)


@pytest.fixture
def matched(town):
    def both_drives(path, **options):
        found = trajsim.real_trips(path, town, timezone="Europe/Berlin", **options)
        trips = replace(found.sorted(), report=found.report)
        assert routes(trips) == ROUTES
        assert trips.depart_ms[0] == EIGHT.timestamp() * 1000
        return trips

    return both_drives


def local(times):
    return times.dt.strftime("%Y-%m-%d %H:%M:%S")


def test_an_id_of_unknown_name_is_found_and_the_roles_are_reported(fixes, matched, tmp_path):
    fixes.rename(columns={"vehicle_id": "Fz"}).assign(os="android").to_csv(tmp_path / "g.csv", index=False)
    with pytest.raises(TrajsimError, match="'Fz' looks like their id"):
        matched(tmp_path / "g.csv")
    report = matched(tmp_path / "g.csv", columns={"person": "Fz"}).report
    assert report["columns"] == {"lon": "lon", "lat": "lat", "time": "time", "person": "Fz"}
    assert report["defaults"].keys() == {"trip", "vclass"}


@pytest.mark.parametrize(("key", "chosen"), [("vehicle_id", {}), ("Fz", {"person": "Fz"}), ("Fz", {"person": "@file"})])
def test_ids_in_folders(fixes, matched, tmp_path, key, chosen):
    for vehicle, own in fixes.groupby("vehicle_id"):
        (folder := tmp_path / f"{key}={vehicle}" / "day=2024-05-14").mkdir(parents=True)
        own.drop(columns="vehicle_id").to_parquet(folder / "part-0.parquet", index=False)
    (tmp_path / "notes.docx").write_text("not GPS")
    trips = matched(tmp_path, columns=chosen)
    assert [re.findall(r"\d", name)[0] for name in trips.extras["person_id"].to_pylist()] == ["7", "8"]
    assert trips.report["files_not_read"] == [str(tmp_path / "notes.docx")]


def test_columns_whose_values_do_not_fit_their_names(fixes, matched, tmp_path):
    heading = np.where(np.diff(fixes.lat, append=fixes.lat.iloc[-1]) > 0, 0, 90) + np.arange(len(fixes)) % 7
    fixes.assign(track=heading, Occupancy="seatsAvailable").to_csv(tmp_path / "g.csv", index=False)
    columns = matched(tmp_path / "g.csv").report["columns"]
    assert (columns["heading"], columns.keys() & {"trip", "occupied"}) == ("track", set())
    fixes.assign(occupancy=np.arange(len(fixes)) % 30, trip=np.arange(len(fixes))).to_csv(
        tmp_path / "g.csv", index=False
    )
    assert matched(tmp_path / "g.csv").report["columns"].keys().isdisjoint({"trip", "occupied"})


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_worksheets(fixes, matched, tmp_path):
    header = list(fixes.columns)
    rows = fixes.assign(time=local(fixes.time)).to_numpy().tolist()
    path = tmp_path / "g.xlsx"
    report = matched(workbook(path, about=[["Export"], ["vans", 2]], a=[header, *rows[:30]], b=rows[30:])).report
    assert (report["rows"], report["rows_dropped"]) == (44, {"on a worksheet without fixes": 2})
    matched(workbook(path, a=[header, *rows[:30]], b=[header[::-1], *(row[::-1] for row in rows[30:])]))
    own = {f"van{vehicle}": [header[1:], *(row[1:] for row in rows if row[0] == vehicle)] for vehicle in (7, 8)}
    assert "person_id" not in matched(workbook(path, **own)).extras
    assert matched(path, columns={"person": "@sheet"}).extras["person_id"].to_pylist() == ["van7", "van8"]
    with pytest.raises(TrajsimError, match="worksheet 'b'"):
        matched(workbook(path, a=[header, *rows[:30]], b=[["Wagen", "Zeit", "Ost", "Nord"], *rows[30:]]))


def test_a_worksheet_that_states_too_few_rows(fixes, matched, tmp_path):
    fixes.assign(time=local(fixes.time)).to_excel(tmp_path / "true.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "true.xlsx") as true, zipfile.ZipFile(tmp_path / "g.xlsx", "w") as stale:
        for name in true.namelist():
            stale.writestr(name, true.read(name).replace(b'ref="A1:D43"', b'ref="A1:B5"'))
    matched(tmp_path / "g.xlsx")


def test_a_table_without_a_header(fixes, matched, tmp_path):
    path = tmp_path / "g.txt"
    fixes.assign(time=local(fixes.time)).to_csv(path, header=False, index=False, float_format="%.6f")
    assert matched(path).report["rows"] == 42
    with pytest.raises(TrajsimError, match="either coordinate"):
        trajsim.to_days(trajsim.read_traces(path, timezone="Europe/Berlin"))
    fixes[["lat", "lon", "time", "vehicle_id"]].to_csv(path, header=False, index=False, sep=";", decimal=",")
    assert "person_id" in matched(path, columns={"lon": "2", "lat": "1", "time": "3", "person": "4"}).extras


def test_stray_commas_after_the_columns_that_are_used(fixes, matched, tmp_path):
    text = fixes.assign(address="ADDRESS").to_csv(index=False).replace("ADDRESS", "1 High Street, Sampletown, XX")
    (tmp_path / "g.csv").write_text(text)
    matched(tmp_path / "g.csv")
    (tmp_path / "g.csv").write_text("vehicle_id,time,lon,lat\n" + "7,1715666400,13,4,52,5\n" * 5)
    with pytest.raises(TrajsimError, match="more cells than the header"):
        matched(tmp_path / "g.csv")


def test_rows_that_are_skipped_are_counted(fixes, matched, tmp_path):
    header, first, *rows = fixes.assign(note="").to_csv(index=False).splitlines()
    (tmp_path / "g.csv").write_text("\n".join([rows[3], header, first, *rows, ",,,,battery low"]))
    assert matched(tmp_path / "g.csv").report["rows_dropped"] == {"above the header": 1, "no readable coordinates": 1}


@pytest.mark.parametrize(
    "spelled",
    [
        lambda times: (times - EIGHT).dt.total_seconds().astype(int) + 8 * 3600,
        lambda times: times.dt.strftime("%H%M%S"),
        lambda times: ((times - EIGHT).dt.total_seconds() + 8 * 3600) / 86_400,
    ],
)
def test_numbers_beside_a_date(fixes, matched, tmp_path, spelled):
    fixes.assign(time=spelled(fixes.time), date="14MAY2024:00:00:00").to_csv(tmp_path / "g.csv", index=False)
    matched(tmp_path / "g.csv")


@pytest.mark.parametrize("time", ["202405140800", 202405140800, 20240514080000.0, "20240514080000000"])
def test_times_in_digits_alone(time):
    traces = trajsim.read_traces(pd.DataFrame({"time": [time], "lon": LON, "lat": LAT}), timezone="Europe/Berlin")
    assert traces.time_ms.tolist() == [EIGHT.timestamp() * 1000]


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_in_its_own_system(fixes, matched, tmp_path, encoding):
    frame = geopandas.GeoDataFrame(
        fixes[["vehicle_id", "time"]], geometry=shapely.points(fixes.lon, fixes.lat), crs=4326
    )
    frame.to_crs(25833).rename_geometry("where").to_parquet(tmp_path / "g.parquet", geometry_encoding=encoding)
    matched(tmp_path / "g.parquet")


def test_points_as_postgis_writes_them_and_with_the_latitude_first(fixes, matched, town_file, tmp_path, cli):
    points = geopandas.GeoSeries(shapely.points(fixes.lon, fixes.lat), crs=4326).to_crs(25833).to_numpy()
    table = fixes[["vehicle_id", "time"]]
    for cells in (
        "SRID=25833;" + shapely.to_wkt(points),
        shapely.to_wkb(shapely.set_srid(points, 25833), hex=True, include_srid=True),
    ):
        table.assign(geom=cells).to_csv(tmp_path / "g.csv", index=False)
        matched(tmp_path / "g.csv")
    table.assign(geom=shapely.to_wkt(shapely.points(fixes.lat, fixes.lon))).to_csv(tmp_path / "g.csv", index=False)
    assert "add --swap-axes" in cli.refusal("match", tmp_path / "g.csv", "--net", town_file, "-o", tmp_path / "t")
    matched(tmp_path / "g.csv", swap_axes=True)


def test_nan_in_geojson(fixes, matched, tmp_path):
    features = [
        {
            "properties": {"vehicle_id": vehicle, "time": time.isoformat(), "speed": np.nan},
            "geometry": {"type": "Point", "coordinates": place},
        }
        for vehicle, time, *place in [*fixes.to_numpy().tolist(), [7, EIGHT, np.nan, np.inf]]
    ]
    (tmp_path / "g.geojson").write_text(json.dumps({"features": features}))
    assert matched(tmp_path / "g.geojson").report["rows_dropped"] == {"no readable coordinates": 1}


def test_libcitys_published_times_are_local_and_ours_are_not(town, tmp_path):
    (tmp_path / "t.csv").write_text(
        'traj_id,rid_list,time_list\n1,"a0-b0,b0-c0","2024-05-14T08:00:00Z,2024-05-14T08:00:20Z"'
    )
    assert trajsim.real_trips(tmp_path / "t.csv", town).period.tolist() == [8]
    assert trajsim.real_trips(tmp_path / "t.csv", town, clock_zone="UTC").period.tolist() == [10]
    (tmp_path / "t.csv").write_text((tmp_path / "t.csv").read_text().replace("time_list", "time_list,origin") + ",real")
    assert trajsim.real_trips(tmp_path / "t.csv", town).period.tolist() == [10]


def test_a_trips_file_keeps_its_other_columns(held_out, town, town_file, tmp_path, cli):
    table = held_out[:2].to_arrow().to_pandas().assign(fare=[5.5, None], rank=[2, 1], tags=[["a"], []], origin="=home")
    table.iloc[::-1].to_parquet(tmp_path / "t.parquet")
    assert trajsim.read_trips(tmp_path / "t.parquet", town).extras["rank"].to_pylist() == [1, 2]
    cli("export", tmp_path / "t.parquet", "--net", town_file, "--csv", "--geojson", "-o", tmp_path)
    row = pd.read_csv(tmp_path / "trips.csv").iloc[0]
    assert row[["fare", "rank", "tags", "origin_", "origin"]].tolist() == [5.5, 2, '["a"]', "'=home", "real"]
    assert json.loads((tmp_path / "trips.geojson").read_text())["features"][1]["properties"]["fare"] is None

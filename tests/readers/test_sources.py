"""The same three fixes, or the same routes, in every form that people have them."""

import datetime as dt
import gzip
import json

import geopandas
import movingpandas
import numpy as np
import openpyxl
import pandas as pd
import pytest

import trajsim
from support import LAT, LON, NOON_MS, STEP_LAT, STEP_LON, along, build_town, drive, traces_at
from trajsim import TrajsimError

LONS, SECONDS = [round(LON + x * STEP_LON, 6) for x in (0.5, 1.2, 1.9)], [NOON_MS // 1000 + s for s in (0, 15, 30)]
TIMES = [dt.datetime.fromtimestamp(second, dt.UTC) for second in SECONDS]
FRAME = pd.DataFrame({"trip_id": "007", "time": TIMES, "lon": LONS, "lat": LAT})


def assert_the_fixes(traces):
    assert (traces.time_ms // 1000).tolist() == SECONDS
    np.testing.assert_allclose([traces.lon, traces.lat], [LONS, [LAT] * 3], atol=1e-7)


def test_frames():
    points = geopandas.GeoDataFrame(
        FRAME[["trip_id", "time"]], geometry=geopandas.points_from_xy(LONS, [LAT] * 3), crs=4326
    )
    collection = movingpandas.TrajectoryCollection(points, "trip_id", t="time")
    for source in (FRAME, FRAME.set_index("time"), points.to_crs(25833), collection, collection.trajectories[0]):
        assert_the_fixes(traces := trajsim.read_traces(source))
        assert traces.trip_id.to_pylist() == ["007"]


def test_excel_with_a_title_a_footer_and_real_dates(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    rows = [["007", time.replace(tzinfo=None), lon, LAT] for time, lon in zip(TIMES, LONS, strict=True)]
    for row in [["Fleet export"], [], ["Trip", "Time", "Lon", "Lat"], *rows, [], ["Total", 3]]:
        sheet.append(row)
    book.save(tmp_path / "gps.xlsx")
    assert_the_fixes(traces := trajsim.read_traces(tmp_path / "gps.xlsx", timezone="UTC"))
    assert traces.trip_id.to_pylist() == ["007"]


def test_gpx_and_geojson(tmp_path):
    points = "".join(
        f'<trkpt lat="{LAT}" lon="{x}"><time>{t:%FT%TZ}</time></trkpt>' for x, t in zip(LONS, TIMES, strict=True)
    )
    (tmp_path / "a.gpx").write_text(
        f"<gpx><metadata><time>2020-01-01T00:00:00Z</time></metadata><trk><trkseg>{points}</trkseg></trk></gpx>"
    )
    line = {
        "geometry": {"type": "LineString", "coordinates": [[x, LAT] for x in LONS]},
        "properties": {"coordTimes": SECONDS},
    }
    dots = [
        {"geometry": {"type": "Point", "coordinates": [x, LAT]}, "properties": {"time": t}}
        for x, t in zip(LONS, SECONDS, strict=True)
    ]
    for name, features in (("b.geojson", [line]), ("c.geojson", dots)):
        (tmp_path / name).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    for file in tmp_path.iterdir():
        assert_the_fixes(trajsim.read_traces(file))


def test_in_a_folder_or_a_glob_each_nameless_file_is_a_vehicle(tmp_path):
    for name in ("a.csv", "b.csv"):
        FRAME.drop(columns="trip_id").to_csv(tmp_path / name, index=False)
    (tmp_path / "README.txt").write_text("Our fleet")
    for source in (tmp_path, f"{tmp_path}/*.csv", [tmp_path / "a.csv", tmp_path / "b.csv"]):
        assert trajsim.read_traces(source).describe() == {"fixes": 6, "tracks": 2, "rows_dropped": {}}


def test_the_porto_layout(tmp_path):
    line = json.dumps([[x, LAT] for x in LONS])
    rows = [("1", "False", line), ("2", "False", "[]"), ("3", "True", line)]
    text = "".join(f'"{trip}","20000589","{SECONDS[0]}","{missing}","{points}"\n' for trip, missing, points in rows)
    (tmp_path / "train.csv").write_text('"TRIP_ID","TAXI_ID","TIMESTAMP","MISSING_DATA","POLYLINE"\n' + text)
    assert_the_fixes(traces := trajsim.read_traces(tmp_path / "train.csv"))
    assert traces.dropped == {"an empty line of positions": 1, "in a trip with missing data": 3}


def test_cab_files_give_their_fares(town, tmp_path):
    flags = [1, 1, 0, 0, 1, 1]
    lines = [f"{LAT} {LON + (0.5 + i) * STEP_LON} {flag} {SECONDS[0] + 30 * i}\n" for i, flag in enumerate(flags)]
    (tmp_path / "new_abc.txt").write_text("".join(lines[::-1]))
    (tmp_path / "_cabs.txt").write_text('<cab id="abc" updates="6"/>')
    traces = trajsim.read_traces(tmp_path)
    fares = trajsim.match(traces, town)
    assert [fares.route(row) for row in (0, 1)] == [along("a0 b0 c0"), along("e0 f0 g0")]
    assert (fares.extras["person_id"].to_pylist(), fares.report["rows_dropped"]) == (
        ["abc"] * 2,
        {"without a passenger": 2},
    )
    assert len(trajsim.match(traces, town, fares_only=False)) == 1


@pytest.mark.parametrize(("label", "trips"), [("taxi", 1), ("engine running", 1), ("walk", 0)])
def test_the_geolife_layout_with_its_labels(town, tmp_path, label, trips):
    (folder := tmp_path / "Data/010/Trajectory").mkdir(parents=True)
    rows = [f"{LAT},{x},0,492,{25569 + t.timestamp() / 86400:.10f},{t:%F,%T}" for x, t in zip(LONS, TIMES, strict=True)]
    (folder / "a.plt").write_bytes("\r\n".join(["header"] * 6 + rows).encode())
    (folder.parent / "labels.txt").write_text(f"Start\tEnd\tMode\n2024/05/15 09:00:00\t2024/05/15 11:00:00\t{label}\n")
    assert_the_fixes(traces := trajsim.read_traces(tmp_path))
    assert (traces.person_id.to_pylist(), traces.mode_names) == (["010"], ("", label))
    assert len(traces.driven_by("passenger", fares_only=True)) == 3 * trips


def test_sumos_own_outputs_give_the_routes_that_it_drove(held_out, town, tmp_path):
    trips = held_out[:30]
    trajsim.export(trips, "sumo", tmp_path)
    outputs = [
        "--vehroute-output",
        tmp_path / "v.xml",
        "--vehroute-output.exit-times",
        "--fcd-output",
        tmp_path / "f.xml.gz",
    ]
    arrived = drive("-c", tmp_path / "scenario.sumocfg", *outputs, "--device.fcd.period", 1, folder=tmp_path)[1]
    for name in ("trips.rou.xml", "v.xml", "f.xml.gz"):
        again = trajsim.real_trips(tmp_path / name, town).checked()
        ids = again.trip_id.to_pylist()
        assert {ids[row]: again.route(row) for row in range(30)} == {
            n: trips.route(r) for r, n in enumerate(trips.trip_id.to_pylist())
        }
        if name != "trips.rou.xml":
            ends = (again.depart_ms + 3_600_000) % 86_400_000 / 1000 + again.duration_s
            assert ends == pytest.approx([arrived[each] for each in ids], abs=1.5)


def test_flows_distributions_and_what_the_class_may_not_drive(town, tmp_path):
    (tmp_path / "r.rou.xml").write_text(
        """<routes><route id="east" edges="a0-b0 b0-c0"/>
        <routeDistribution id="mix"><route refId="east" probability="3"/><route id="n" edges="a0-a1" probability="1"/>
        </routeDistribution>
        <flow id="f" route="mix" begin="7:00:00" end="8:00:00" vehsPerHour="400"/>
        <vehicle id="bus" type="elsewhere" depart="5"><route edges="a1-b1 b1-c1"/></vehicle>
        <vehicle id="late" depart="triggered" route="east"/>
        <trip id="t" depart="0" from="a0-b0" to="b0-c0"/><person id="p" depart="0"><walk edges="a0-b0"/></person>
        </routes>"""
    )
    trips = trajsim.real_trips(tmp_path / "r.rou.xml", town)
    assert (len(trips), set(trips.period), list(trips.report["left_out"].values())) == (400, {7}, [1] * 4)
    assert np.mean(trips.sizes == 2) == pytest.approx(0.75, abs=0.06)
    assert len(trajsim.real_trips(tmp_path / "r.rou.xml", town, vclass="bus")) == 401


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", lambda: gzip.compress(b"time,lon,lat\n" + b"\n" * (70 << 20)), "unpacks to over"),
        ("a.gpx", lambda: b'<!DOCTYPE gpx [<!ENTITY a "a">]><gpx/>', "XML entities"),
        ("a.geojson", lambda: b"[" * 100_000, "not GeoJSON"),
        ("a.xlsx", lambda: b"PK nothing", "not a sound Excel"),
        ("a.tar.xz", lambda: b"x", "unpack it"),
        (
            "a.xml",
            lambda: b'<routes><flow id="f" number="999999999"><route edges="a"/></flow></routes>',
            "over 10,000,000",
        ),
    ],
)
def test_bombs_and_broken_files_are_refused(town, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(TrajsimError, match=message):
        trajsim.real_trips(tmp_path / name, town)


def test_cars_land_neither_on_a_bike_path_nor_on_the_bridge_overhead(tmp_path):
    def shape(*points):
        return " ".join(f"{LON + x * STEP_LON},{LAT + y * STEP_LAT}" for x, y in points)

    extra = f'<edge id="bikes" from="a0" to="d0" allow="bicycle" shape="{shape((0.1, 0.06), (2.9, 0.06))}"/>'
    extra += f'<edge id="bridge" from="x" to="g6" speed="30" shape="{shape((1.5, -1), (1.5, 1))}"/>'
    network = trajsim.read_network(build_town(tmp_path, extra_edges=extra))
    trips = trajsim.match(traces_at([(0.5, 0.06), (1.5, 0.06), (2.5, 0.06)]), network)
    assert trips.route(0) == along("a0 b0 c0 d0")


def test_fixes_tens_of_metres_off_give_one_trip_whose_quality_shows_it(town):
    near, far = (trajsim.match(traces_at([(0.5, y), (1.5, -y), (2.5, y)]), town) for y in (0.01, 0.2))
    assert near.route(0) == far.route(0) == along("a0 b0 c0 d0")
    assert far.extras["quality"][0].as_py() < 0.5 < near.extras["quality"][0].as_py()


def test_files_that_each_number_their_trips_stay_apart_and_name_no_person(tmp_path):
    for name in ("a.csv", "b.csv"):
        FRAME.to_csv(tmp_path / name, index=False)
    traces = trajsim.read_traces(tmp_path)
    assert (traces.trip_id.to_pylist(), traces.person_id, traces.dropped) == (["007"] * 2, None, {})
    assert len(set(trajsim.read_traces(tmp_path, columns={"person": "@file"}).person_id)) == 2


def test_any_number_of_passengers_is_a_fare():
    assert trajsim.read_traces(FRAME.assign(occupancy=[0, 1, 3])).labels["occupied"].tolist() == [False, True, True]

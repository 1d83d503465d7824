import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import trajsim
from support import NOON_MS
from trajsim import TrajsimError

CLEAN = """trip_id,time,lon,lat
007,2024-05-15T10:00:00Z,13.4,52.5
007,2024-05-15T10:00:30Z,13.41,52.51
12.10,2024-05-15T10:01:00Z,13.42,52.52
"""
GERMAN = CLEAN.replace(",", ";").replace("13.", "13,").replace("52.", "52,")


def read(tmp_path, text, name="gps.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return trajsim.read_traces(tmp_path / name, **options)


def assert_clean(traces):
    assert traces.trip_id.to_pylist() == ["007", "12.10"]
    assert (traces.time_ms - NOON_MS).tolist() == [0, 30_000, 60_000]
    np.testing.assert_allclose([traces.lon, traces.lat], [[13.4, 13.41, 13.42], [52.5, 52.51, 52.52]], atol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Fleet export;;;\n;;;\n" + GERMAN + ";;;\nTotal;3;;\n",
        "Fleet export, by time, May\n\n" + GERMAN + "3 rows\n",
        CLEAN.replace("trip_id,time,lon,lat", "Trip ID,TIMESTAMP,Longitude (deg),Latitude [°]"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1], CLEAN.splitlines()[1]]),
        CLEAN + "007,2024-05-15T10:00:10Z,0,0\n007,2024-05-15T10:00:11Z,,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    assert_clean(read(tmp_path, text))


def test_gzip_parquet_and_other_encodings(tmp_path):
    assert_clean(read(tmp_path, gzip.compress(CLEAN.encode()), "gps.csv.gz"))
    assert_clean(read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16"))
    traces = read(tmp_path, CLEAN)
    time = pa.array(traces.time_ms * 1000, pa.timestamp("us", "Asia/Tokyo"))
    ids = pa.array(["007", "007", "12.10"]).dictionary_encode()
    pq.write_table(pa.table({"trip": ids, "ts": time, "lng": traces.lon, "lat": traces.lat}), tmp_path / "g.parquet")
    assert_clean(trajsim.read_traces(tmp_path / "g.parquet"))


@pytest.mark.parametrize(
    ("time", "options"),
    [
        ("2024-05-15 12:00:00+02:00", {}),
        ("2024-05-15T05:30:00.000-0430", {}),
        ("2024/05/15 10:00:00 UTC", {}),
        ("1715767200", {}),
        ("1715767200000", {}),
        ("1715767200.0", {}),
        ("20240515T100000Z", {}),
        ("20240515120000", {"timezone": "Europe/Berlin"}),
        ("15.05.2024 12:00", {"timezone": "Europe/Berlin"}),
        ("5/15/24 12:00:00 PM", {"timezone": "Europe/Berlin"}),
        ('"May 15, 2024 3:00 AM"', {"timezone": "America/Los_Angeles"}),
    ],
)
def test_ways_to_write_a_time(tmp_path, time, options):
    assert read(tmp_path, f"time,lon,lat\n{time},13.4,52.5\n", **options).time_ms.tolist() == [NOON_MS]


def test_separate_dates_unusual_names_and_projected_coordinates(tmp_path):
    text = "Wagen;Datum;Zeit;Ost;Nord\nB-1;06.05.2024;10:00:00;391390;5817855\n"
    columns = {"person": "wagen", "date": "Datum", "time": "Zeit", "lon": "Ost", "lat": "Nord"}
    traces = read(tmp_path, text, columns=columns, crs="EPSG:32633", timezone="UTC", date_order="day-first")
    assert (traces.person_id.to_pylist(), traces.time_ms.tolist()) == (["B-1"], [NOON_MS - 9 * 86_400_000])
    np.testing.assert_allclose([traces.lon[0], traces.lat[0]], [13.4, 52.5], atol=1e-3)


def test_every_row_left_out_is_counted(tmp_path):
    rows = ["007,2024-05-15T10:00:00Z,13.4,52.5", "007,soon,13,52", "007,1715767201,x,52", ",2024-05-15T10:00Z,13,52"]
    rows += ["8,2024-05-15T10:00Z,0,0", "8,2024-05-15T10:01Z,999,52", "8,2024-05-15T10:02Z,13,4,52,5"]
    traces = read(tmp_path, CLEAN + "\n".join([*rows, "9,2024-10-27 02:30,13,52"]), timezone="Europe/Berlin")
    assert_clean(traces)
    assert list(traces.dropped.values()) == [1] * 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("time,lon,lat\n", "no rows"),
        ("time,lon,height\n1,2,3\n", "no latitude column .* `columns={'lat': 'NAME'}`"),
        ("time,lon,lat,lat\n1,2,3,4\n", "two columns called 'lat'"),
        ("time,lon,lat\n2024-05-15 10:00,13,52\n", "no time zone.*`timezone`"),
        ("time,lon,lat\n03/06/2008 10:00Z,13,52\n", "03/06/2008 .*`date_order="),
        ("Time (UTC+2),lon,lat\n2024-05-15 10:00,13,52\n", "no time zone"),
        ("time,lon,lat\nnoon,13,52\n", "values such as 'noon'"),
        ("time,lon,lat\n10:00:00,13,52\n", "values such as '10:00:00'"),
        ("time,lon,lat\n1.71577E+09,13,52\n", "spreadsheet has rounded"),
        ("time,lon,lat\n1715767200,37.7,-122.4\n", "swapped"),
        ("time,x,y\n1715767200,391390,5817855\n", "`crs`"),
        ("time,lon,lat\n1715767200,13,4,52,5\n", "more cells than the header"),
        ("time,lon,lat,ort\n1715767200,13,52,Köln\n".encode("cp1252"), "`encoding`"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(TrajsimError, match=message):
        read(tmp_path, text)

"""GPS in layouts that have no header row: GeoLife, the cab files, GPX and GeoJSON."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trajsim import clock
from trajsim.arrays import Array, Ints
from trajsim.errors import TrajsimError
from trajsim.traces.fixes import Fixes
from trajsim.xml_files import scan_xml

CAB_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*-?\d+\.?\d* -?\d+\.?\d* [01] \d{9,10}\s")
_EXCEL_EPOCH_DAY = 25_569  # GeoLife counts days from the end of 1899, in UTC
_LARGEST_GEOJSON = 1 << 30


def _columns(
    path: Path, types: dict[str, pa.DataType], *, skip: int, separator: str
) -> tuple[pa.Table, dict[str, int]]:
    dropped = Counter[str]()

    def skip_row(_: object) -> str:
        dropped["wrong number of cells"] += 1
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=skip, column_names=list(types), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip_row),
            pyarrow.csv.ConvertOptions(column_types=types, timestamp_parsers=["%Y/%m/%d %H:%M:%S"]),
        )
    except pa.ArrowInvalid as error:
        if "Empty CSV" not in str(error):
            raise TrajsimError(f"{path} is not in its published layout ({error}); download it again.") from None
        table = pa.schema(types).empty_table()
    whole = table.drop_null()
    return whole, dropped + Counter({"an empty cell": len(table) - len(whole)})


def read_cab(path: Path) -> Fixes:
    """One cab's file of `lat lon occupied unix_time`. Its name is the cab's."""
    types = {"lat": pa.float64(), "lon": pa.float64(), "occupied": pa.bool_(), "time": pa.int64()}
    table, dropped = _columns(path, types, skip=0, separator=" ")
    person = pa.repeat(path.stem.removeprefix("new_"), len(table))
    table = table.append_column("time_ms", pa.array(table["time"].to_numpy() * 1000)).append_column("person", person)
    return Fixes(table.drop_columns("time"), dropped)


def read_plt(path: Path) -> Fixes:
    """One GeoLife file, PERSON/Trajectory/NAME.plt, with the modes in PERSON/labels.txt if that exists."""
    types = dict.fromkeys(("lat", "lon", "zero", "feet", "day"), pa.float64()) | dict.fromkeys(
        ("date", "time"), pa.string()
    )
    table, dropped = _columns(path, types, skip=6, separator=",")
    time_ms = 1000 * np.rint((table["day"].to_numpy() - _EXCEL_EPOCH_DAY) * (clock.DAY_MS // 1000)).astype(np.int64)
    home = path.resolve().parents[path.resolve().parent.name == "Trajectory"]
    columns = {"lon": table["lon"], "lat": table["lat"], "time_ms": time_ms, "person": pa.repeat(home.name, len(table))}
    if (labels := home / "labels.txt").is_file():
        start, stop, mode = _labels(labels, labels.stat().st_mtime_ns)
        latest = np.searchsorted(start, time_ms, side="right") - 1
        columns["mode"] = pa.array(mode).take(pa.array(latest, mask=time_ms > stop[latest]))
    return Fixes(pa.table(columns), dropped)


@lru_cache(maxsize=1)
def _labels(path: Path, _changed: int) -> tuple[Ints, Ints, Array]:
    """Labelled spans in order, after an empty one that stands for "before the first"."""
    types = {"start": pa.timestamp("ms"), "stop": pa.timestamp("ms"), "mode": pa.string()}
    table = _columns(path, types, skip=1, separator="\t")[0].sort_by("start")
    start, stop = (np.append(-(1 << 60), table[name].cast(pa.int64())) for name in ("start", "stop"))
    return start, stop, np.array(["", *table["mode"].to_pylist()])


def gpx_table(path: Path) -> pa.Table:
    """The track points of a GPX file. Tracks that overlap in time are different people's."""
    rows: list[list[str]] = []
    track, reading = 0, list[str]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal track
        reading.append(tag := tag.rpartition(":")[2])
        track += tag == "trk"
        if tag == "trkpt":
            rows.append([attributes.get("lon", ""), attributes.get("lat", ""), "", str(track)])

    def text(content: str) -> None:
        if reading[-2:] == ["trkpt", "time"]:
            rows[-1][2] += content.strip()

    with path.open("rb") as file:
        scan_xml(file, str(path), start, lambda _: reading.__delitem__(-1), text)
    if not any(row[2] for row in rows):
        raise TrajsimError(f"{path} has no track points with times; export the recorded track, not a planned route.")
    table = pa.table(list(zip(*rows, strict=True)), names=["lon", "lat", "time_utc", "track"])
    spans = (
        table.filter(np.array([bool(row[2]) for row in rows]))
        .group_by("track")
        .aggregate([("time_utc", "min"), ("time_utc", "max")])
    )
    first, last = (sorted(spans[f"time_utc_{end}"].to_pylist()) for end in ("min", "max"))
    overlapping = any(begins < ended for begins, ended in zip(first[1:], last, strict=False))
    people = [f"{path.stem}/{row[3]}" if overlapping else path.stem for row in rows]
    return table.drop_columns("track").append_column("log", pa.array(people))


def geojson_table(path: Path) -> pa.Table:
    """A row for each Point, and for each position of a line that has a list of times among its properties."""
    if path.stat().st_size > _LARGEST_GEOJSON:
        raise TrajsimError(f"{path} is over 1 GB, too large for GeoJSON; convert it to Parquet or CSV.")
    try:
        document = json.loads(path.read_bytes(), parse_float=str, parse_int=str)
        rows = [row for at, feature in enumerate(document.get("features", [document])) for row in _rows(feature, at)]
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise TrajsimError(
            f"{path} is not GeoJSON of points, or of lines with a time for each position (coordTimes); export it so."
        ) from None
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: pa.array([row.get(name) for row in rows], pa.string()) for name in names})


def _rows(feature: dict[str, Any], number: int) -> Iterator[dict[str, str]]:
    properties, geometry = (
        feature.get("properties") or {},
        feature["geometry"] or {"type": "Point", "coordinates": ["", ""]},
    )
    plain = {name: str(value) for name, value in properties.items() if isinstance(value, str | bool)}
    if geometry["type"] == "Point":
        yield {**plain, "lon": geometry["coordinates"][0], "lat": geometry["coordinates"][1]}
        return
    lists = properties | (properties.get("coordinateProperties") or {})
    times, positions = lists.get("coordTimes") or lists.get("times") or lists["timestamps"], geometry["coordinates"]
    if geometry["type"] == "MultiLineString":
        times, positions = ([item for part in nested for item in part] for nested in (times, positions))
    for time, (lon, lat, *_) in zip(times, positions, strict=True):
        yield {**plain, "track": str(feature.get("id", number)), "timestamp": time, "lon": lon, "lat": lat}

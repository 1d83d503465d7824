"""GeoJSON: a fix for each point, and for each position of a line that has a list of times among its properties."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from trajsim._support import TrajsimError
from trajsim.readers.columns import require_columns
from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.gps.record import SAMPLE_ROWS
from trajsim.readers.options import ReadOptions

_LARGEST_GEOJSON = 1 << 30


class GeoJsonReader(GpsReader):
    """Reads GeoJSON points, and lines that have a time for each position."""

    suffixes = (".geojson", ".json")
    priority = -1

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        if path.stat().st_size > _LARGEST_GEOJSON:
            raise TrajsimError(f"{path} is over 1 GB, too large for GeoJSON; convert it to Parquet or CSV.")
        try:
            document = json.loads(path.read_bytes(), parse_float=str, parse_int=str, parse_constant=str)
            crs = ((document.get("crs") or {}).get("properties") or {}).get("name")  # GeoJSON had this until 2016
            rows = [
                row for at, feature in enumerate(document.get("features", [document])) for row in _rows(feature, at)
            ]
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise TrajsimError(
                f"{path} is not GeoJSON of points, or of lines with a time for each position (coordTimes); "
                "export it so."
            ) from None
        names = dict.fromkeys(name for row in rows for name in row)
        header = list(names)
        found = {role: header[at] for role, at in require_columns(header, options.columns, str(path)).items()}
        table = pa.table({role: pa.array([row.get(name) for row in rows], pa.string()) for role, name in found.items()})
        unused = [name for name in header if name not in found.values()]
        others = pa.table(
            {name: pa.array([row.get(name) for row in rows[:SAMPLE_ROWS]], pa.string()) for name in unused}
        )
        yield Sheet(table, found, {}, header, crs, others)


def _rows(feature: dict[str, Any], number: int) -> Iterator[dict[str, str]]:
    properties = feature.get("properties") or {}
    geometry = feature["geometry"] or {"type": "Point", "coordinates": ["", ""]}
    plain = {name: str(value) for name, value in properties.items() if isinstance(value, str | bool)}
    if geometry["type"] == "Point":
        yield {**plain, "lon": _text(geometry["coordinates"][0]), "lat": _text(geometry["coordinates"][1])}
        return
    lists = properties | (properties.get("coordinateProperties") or {})
    times = lists.get("coordTimes") or lists.get("times") or lists["timestamps"]
    positions = geometry["coordinates"]
    if geometry["type"] == "MultiLineString":
        times = chain.from_iterable(times)
        positions = chain.from_iterable(positions)
    for time, (lon, lat, *_) in zip(times, positions, strict=True):
        yield {
            **plain,
            "track_id": str(feature.get("id", number)),
            "timestamp": _text(time),
            "lon": _text(lon),
            "lat": _text(lat),
        }


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""

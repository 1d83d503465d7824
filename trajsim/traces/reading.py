"""`read_traces`: GPS in whatever form users have it, to `Traces`."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim import clock
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.parquet import PARQUET_MAGIC, open_parquet
from trajsim.progress import log
from trajsim.traces import layouts, values
from trajsim.traces.columns import find_columns, require_columns
from trajsim.traces.fixes import Fixes, Reading, fixes_of
from trajsim.traces.sheets import Sheet, read_csv, read_excel
from trajsim.traces.table import Traces

_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".csv.bz2", ".parquet", ".xlsx", ".gpx", ".geojson", ".json", ".plt")
_NOT_GPS = ("labels.txt", "readme", "license", "licence", "_", ".", "~$")  # how such files' names begin
_LABELS = ("trip", "person", "log", "mode", "occupied")
_PACKED = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".7z")


def read_traces(
    source: PathLike | Iterable[PathLike] | Any,
    *,
    columns: Mapping[str, str] | None = None,
    crs: str | None = None,
    timezone: str | None = None,
    date_order: values.DateOrder | None = None,
    encoding: str = "utf-8-sig",
) -> Traces:
    """Read GPS fixes from files, a folder or a glob, or from a pandas, geopandas, MovingPandas or Arrow object.

    Files may be CSV, Excel, Parquet, GPX or GeoJSON, or in the Porto, cab or GeoLife layout. `columns` maps roles (lon,
    lat, time, date, trip, person, mode, occupied) to columns whose names are unusual. `crs` is the coordinates' system
    if they are not WGS 84, and `timezone` is the zone of times that carry none. Rows that can't be used are counted by
    cause in the result's `dropped`.
    """
    reading = Reading(columns or {}, crs, timezone and clock.zone(timezone).key, date_order, encoding)
    if isinstance(source, str | os.PathLike | list | tuple):
        files = list(files_in([source] if isinstance(source, str | os.PathLike) else source))
        if by_file := reading.columns.get("person") == "@file":
            reading = replace(reading, columns={**reading.columns, "person": ""})
        parts = [_read_file(path, reading) for path in files]
        if by_file or len(files) > 1:
            parts = [_named(part, path, as_person=by_file) for part, path in zip(parts, files, strict=True)]
    else:
        parts = [_read_object(source, reading)]
    table = pa.concat_tables([part.table for part in parts], promote_options="default")
    labels = {name: table[name].combine_chunks() for name in _LABELS if name in table.column_names}
    if "trip" in labels and labels["trip"].null_count:
        raise TrajsimError("Only some of the files name their trips; read them apart, or add --columns trip=.")
    return Traces.from_fixes(
        *(table[name].to_numpy() for name in ("lon", "lat", "time_ms")),
        trip_id=labels.get("trip"),
        person_id=labels.get("person"),
        log_id=labels.get("log"),
        mode=labels.get("mode"),
        occupied=np.array(labels["occupied"].fill_null(True)) if "occupied" in labels else None,
        dropped=sum((Counter(part.dropped) for part in parts), Counter[str]()),
    )


def files_in(sources: Iterable[PathLike]) -> Iterator[Path]:
    """The files that paths, folders and globs name, in order."""
    for source in sources:
        path = Path(source)
        if path.is_dir():
            found = sorted(each for each in path.rglob("*") if each.is_file())
            usable = [
                each
                for each in found
                if each.name.lower().endswith(_SUFFIXES) and not each.name.lower().startswith(_NOT_GPS)
            ]
            if not (usable := [each for each in usable if each.stat().st_size]):
                raise TrajsimError(f"{path} holds no GPS files ({', '.join(_SUFFIXES)}); check the path.")
            if skipped := sorted({each.name for each in set(found) - set(usable)} - {"labels.txt"}):
                log.info("%d other or empty files in %s are not read, such as %s.", len(skipped), path, skipped[0])
            yield from usable
        elif not path.exists() and (matches := sorted(glob.glob(str(source), recursive=True))):  # noqa: PTH207
            yield from files_in(matches)
        else:
            yield existing_file(path)


def _named(fixes: Fixes, path: Path, *, as_person: bool) -> Fixes:
    """Among several files, one that names no vehicle is kept apart from the others; and ids are compared as text."""
    table, name = fixes.table, pa.repeat(f"{path.parent.name}/{path.name}", len(fixes.table))
    if as_person or {"person", "log"}.isdisjoint(table.column_names):
        role = "person" if as_person else "log"
        table = table.select([column for column in table.column_names if column != role]).append_column(role, name)
    types = [field.with_type(pa.string()) if field.name in _LABELS[:-1] else field for field in table.schema]
    return fixes._replace(table=table.cast(pa.schema(types)))


def _read_file(path: Path, reading: Reading) -> Fixes:
    name, source = path.name.lower(), str(path)

    def pick(names: Sequence[str]) -> dict[str, int]:
        return require_columns(names, reading.columns, source)

    def score(names: Sequence[str]) -> int:
        return len(find_columns(names, reading.columns).keys() & {"lon", "lat", "time", "polyline", *reading.columns})

    if name.endswith(".plt"):
        return layouts.read_plt(path)
    if name.endswith((*_PACKED, ".xls")):
        fix = "save it as .xlsx or CSV" if name.endswith(".xls") else "unpack it and give the folder"
        raise TrajsimError(f"{path} can't be read as it is; {fix}.")
    if name.endswith((".gpx", ".gpx.gz", ".geojson", ".json")):
        return _read_table(layouts.gpx_table(path) if ".gpx" in name else layouts.geojson_table(path), reading, source)
    if starts_with(path, PARQUET_MAGIC):
        with open_parquet(path) as file:
            header = file.schema_arrow.names
            return _read_table(file.read([header[place] for place in set(pick(header).values())]), reading, source)
    with path.open("rb") as file:
        if layouts.CAB_LINE.match(file.read(100)):
            return layouts.read_cab(path)
    sheet = (
        read_excel(path, score, pick)
        if name.endswith((".xlsx", ".xlsm"))
        else read_csv(path, score, pick, reading.encoding)
    )
    return fixes_of(sheet, reading, source)


def _read_table(table: pa.Table, reading: Reading, source: str) -> Fixes:
    places = require_columns(table.column_names, reading.columns, source)
    names = {role: table.column_names[place] for role, place in places.items()}
    return fixes_of(Sheet(pa.table({role: table[place] for role, place in places.items()}), names, {}), reading, source)


def _read_object(source: Any, reading: Reading) -> Fixes:
    if isinstance(source, pa.Table):
        return _read_table(source, reading, "the table")
    if hasattr(source, "to_point_gdf"):  # MovingPandas
        first = source.trajectories[0] if hasattr(source, "trajectories") else source
        reading = replace(reading, columns={"trip": first.get_traj_id_col(), **reading.columns})
        source = source.to_point_gdf(return_orig_tz=True) if hasattr(source, "df") else _joined(source.trajectories)
    if not hasattr(source, "reset_index"):
        raise TrajsimError(f"GPS can't be read from a {type(source).__name__}; give a path, or a DataFrame.")
    timed = source.index.dtype.kind == "M" and source.index.name is None
    frame = (source.rename_axis("t") if timed else source).reset_index(
        drop=not timed and (source.index.name is None or source.index.name in source.columns)
    )
    columns = {str(name): frame[name] for name in frame.columns}
    if getattr(source, "active_geometry_name", None):
        points = columns.pop(source.active_geometry_name)
        if set(points.geom_type.dropna()) != {"Point"}:
            raise TrajsimError("The frame's geometry is not points; give one row for each fix.")
        columns |= {"lon": points.x, "lat": points.y}
        reading = replace(reading, crs=reading.crs or (source.crs and source.crs.to_wkt()))
    used = {list(columns)[place] for place in require_columns(list(columns), reading.columns, "the frame").values()}
    as_text = {
        name: columns[name].astype("string") if columns[name].dtype == object else columns[name] for name in used
    }
    return _read_table(pa.table({name: pa.array(column) for name, column in as_text.items()}), reading, "the frame")


def _joined(trajectories: Iterable[Any]) -> Any:
    import pandas as pd

    return pd.concat([each.to_point_gdf(return_orig_tz=True) for each in trajectories])

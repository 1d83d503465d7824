"""`read_traces`: GPS in whatever form users have it, to `Traces`."""

import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim import clock
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.parquet import PARQUET_MAGIC, open_parquet
from trajsim.progress import log, stage
from trajsim.spill import by_key, joined
from trajsim.traces import layouts, values
from trajsim.traces.columns import find_columns, require_columns
from trajsim.traces.fixes import Fixes, Reading, fixes_of
from trajsim.traces.naming import numbered_ids
from trajsim.traces.sheets import Pick, Sheet, stream_csv, stream_excel
from trajsim.traces.table import SWAPPED, Traces, TraceStream, is_on_earth, track_keys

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
    parts = _Parts(source, reading_of(columns, crs, timezone, date_order, encoding))
    return parts.traces(joined(parts.tables()))


def reading_of(
    columns: Mapping[str, str] | None = None,
    crs: str | None = None,
    timezone: str | None = None,
    date_order: values.DateOrder | None = None,
    encoding: str = "utf-8-sig",
) -> Reading:
    """The keywords of `read_traces` as one object."""
    return Reading(columns or {}, crs, timezone and clock.zone(timezone).key, date_order, encoding)


def stream_traces(source: PathLike, reading: Reading) -> TraceStream:
    """The tracks of `read_traces`, in the same order, sorted in `reading.scratch` if they are many."""
    parts = _Parts(source, reading)

    def keys(table: pa.Table) -> pa.StringArray:
        return track_keys(*(_label(table, name) or pa.nulls(len(table), pa.string()) for name in _LABELS[:3]))

    pieces = map(parts.traces, by_key(parts.tables(), keys, reading.scratch))
    with stage("Reading GPS"):
        first = iter([next(pieces)])
    return TraceStream(parts.fixes, parts.numbered_ids, chain(first, pieces))


class _Parts:
    """Reads a source's tables of fixes, and keeps the counts that concern it as a whole."""

    def __init__(self, source: Any, reading: Reading) -> None:
        self.source, self.reading = source, reading
        self.fixes, self.dropped, self.numbered_ids = 0, Counter[str](), set[str]()

    def tables(self) -> Iterator[pa.Table]:
        some_named, some_unnamed, on_earth, swapped = False, False, 0, 0
        for table, dropped in _read(self.source, self.reading):
            lon, lat = table["lon"].to_numpy(), table["lat"].to_numpy()
            possible = is_on_earth(lon, lat)
            self.fixes, on_earth = self.fixes + len(table), on_earth + int(possible.sum())
            swapped += int(np.sum(is_on_earth(lat, lon) & ~possible))
            self.dropped += Counter(dropped)
            if "trip" in table.column_names:
                some_named = True
                self.numbered_ids |= numbered_ids(table["trip"])
            elif len(table):
                some_unnamed = True
            if some_named and some_unnamed:
                raise TrajsimError("Only some of the files name their trips; read them apart, or add --columns trip=.")
            yield table
        if swapped > self.fixes / 2:
            raise TrajsimError(SWAPPED)
        if on_earth < self.fixes / 2:
            raise TrajsimError(
                "The coordinates are not degrees of longitude and latitude; name their system with --crs."
            )

    def traces(self, table: pa.Table) -> Traces:
        """Whole tracks, once all the tables are read. The first call's result counts the rows that reading left out."""
        trip, person, log_id, mode, occupied = (_label(table, name) for name in _LABELS)
        lon, lat, time_ms = (table[name].to_numpy() for name in ("lon", "lat", "time_ms"))
        dropped, self.dropped = self.dropped, Counter()
        labels = {"trip_id": trip, "person_id": person, "log_id": log_id, "mode": mode}
        flags = None if occupied is None else np.array(occupied.fill_null(True))
        return Traces.from_fixes(lon, lat, time_ms, **labels, occupied=flags, dropped=dropped)


def _label(table: pa.Table, name: str) -> pa.Array | None:
    return table[name].combine_chunks() if name in table.column_names else None


def _read(source: Any, reading: Reading) -> Iterator[Fixes]:
    if not isinstance(source, str | os.PathLike | list | tuple):
        yield from _read_object(source, reading)
        return
    files = list(files_in([source] if isinstance(source, str | os.PathLike) else source))
    if by_file := reading.columns.get("person") == "@file":
        reading = replace(reading, columns={**reading.columns, "person": ""})
    for path in files:
        for part in _read_file(path, reading):
            yield _named(part, path, as_person=by_file) if by_file or len(files) > 1 else part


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


def _read_file(path: Path, reading: Reading) -> Iterable[Fixes]:
    name, source = path.name.lower(), str(path)

    def pick(names: Sequence[str]) -> dict[str, int]:
        return require_columns(names, reading.columns, source)

    def score(names: Sequence[str]) -> int:
        return len(find_columns(names, reading.columns).keys() & {"lon", "lat", "time", "polyline", *reading.columns})

    if name.endswith(".plt"):
        return [layouts.read_plt(path)]
    if name.endswith((*_PACKED, ".xls")):
        fix = "save it as .xlsx or CSV" if name.endswith(".xls") else "unpack it and give the folder"
        raise TrajsimError(f"{path} can't be read as it is; {fix}.")
    if name.endswith((".gpx", ".gpx.gz", ".geojson", ".json")):
        return _read_table(layouts.gpx_table(path) if ".gpx" in name else layouts.geojson_table(path), reading, source)
    if starts_with(path, PARQUET_MAGIC):
        return fixes_of(_stream_parquet(path, pick), reading, source)
    with path.open("rb") as file:
        if layouts.CAB_LINE.match(file.read(100)):
            return [layouts.read_cab(path)]
    if name.endswith((".xlsx", ".xlsm")):
        return fixes_of(stream_excel(path, score, pick), reading, source)
    return fixes_of(stream_csv(path, score, pick, reading.encoding), reading, source)


def _stream_parquet(path: Path, pick: Pick) -> Iterator[Sheet]:
    with open_parquet(path) as file:
        header = file.schema_arrow.names
        names = {role: header[place] for role, place in pick(header).items()}
        for batch in file.iter_batches(columns=list(set(names.values()))):
            yield Sheet(pa.table({role: batch[name] for role, name in names.items()}), names, {})


def _read_table(table: pa.Table, reading: Reading, source: str) -> Iterator[Fixes]:
    places = require_columns(table.column_names, reading.columns, source)
    names = {role: table.column_names[place] for role, place in places.items()}
    sheet = Sheet(pa.table({role: table[place] for role, place in places.items()}), names, {})
    return fixes_of([sheet], reading, source)


def _read_object(source: Any, reading: Reading) -> Iterator[Fixes]:
    if isinstance(source, pa.Table):
        return _read_table(source, reading, "the table")
    if hasattr(source, "to_point_gdf"):  # MovingPandas
        first = source.trajectories[0] if hasattr(source, "trajectories") else source
        reading = replace(reading, columns={"trip": first.get_traj_id_col(), **reading.columns})
        source = (
            source.to_point_gdf(return_orig_tz=True) if hasattr(source, "df") else _point_frame(source.trajectories)
        )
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


def _point_frame(trajectories: Iterable[Any]) -> Any:
    import pandas as pd

    return pd.concat([each.to_point_gdf(return_orig_tz=True) for each in trajectories])

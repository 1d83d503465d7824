"""`read_traces`: a table of GPS fixes, as users have it, to `Traces`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Bools, Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.traces import values
from trajsim.traces.columns import find_columns, plain, require_columns
from trajsim.traces.sheets import Sheet, read_csv
from trajsim.traces.table import Traces
from trajsim.trip_files import PARQUET_MAGIC, open_parquet


@dataclass(frozen=True)
class Reading:
    """What a file can't say about itself."""

    columns: Mapping[str, str] = field(default_factory=dict)
    crs: str | None = None
    clock_zone: str | None = None
    date_order: values.DateOrder | None = None
    encoding: str = "utf-8-sig"


def read_traces(
    source: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    crs: str | None = None,
    timezone: str | None = None,
    date_order: values.DateOrder | None = None,
    encoding: str = "utf-8-sig",
) -> Traces:
    """Read GPS fixes from CSV or Parquet.

    `columns` maps the roles lon, lat, time, date, trip and person to columns whose names are unusual.
    `crs` is the coordinates' system if they are not WGS 84, and `timezone` is the zone of times that carry
    none. Rows that can't be used are counted by cause in the result's `dropped`.
    """
    reading = Reading(columns or {}, crs, timezone and clock.zone(timezone).key, date_order, encoding)
    return traces_of(_read_sheet(source, reading), reading, str(source))


def _read_sheet(source: PathLike, reading: Reading) -> Sheet:
    def pick(names: Sequence[str]) -> dict[str, int]:
        return require_columns(names, reading.columns, str(source))

    if starts_with(source, PARQUET_MAGIC):
        with open_parquet(source) as file:
            header = file.schema_arrow.names
            names = {role: header[place] for role, place in pick(header).items()}
            table = file.read(list(set(names.values())))
        return Sheet(pa.table({role: table[name] for role, name in names.items()}), names, {})

    def score(names: Sequence[str]) -> int:
        return len(find_columns(names, reading.columns).keys() & {"lon", "lat", "time", *reading.columns})

    return read_csv(existing_file(source), score, pick, reading.encoding)


def traces_of(sheet: Sheet, reading: Reading, source: str) -> Traces:
    """Interpret the columns of a sheet that messages call `source`."""
    table, dropped = sheet.table, Counter(sheet.dropped)
    if len(table) < max(1, dropped.total()):
        problem = f"rows with {next(iter(+dropped))}" if dropped.total() else "no rows under its header"
        raise TrajsimError(f"{source} has {problem}; export it again.")
    cells = {role: _decoded(table[role]) for role in table.column_names}
    try:
        lon, lat = values.degrees(cells["lon"]), values.degrees(cells["lat"])
        times = values.times(cells["time"], cells.get("date"), reading.date_order, source)
        ids = {role: _ids(cells[role]) for role in ("trip", "person") if role in cells}
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise TrajsimError(f"{source} has a column of the wrong type ({error}); check --columns.") from None
    for role, parsed, fix in (
        ("lon", lon, "write coordinates as decimal numbers"),
        ("lat", lat, "write coordinates as decimal numbers"),
        ("time", times.ms, "write times like 2024-05-17T08:30:00+02:00, or as seconds since 1970"),
    ):
        _require_mostly_readable(cells[role], parsed, f"column {sheet.names[role]!r} of {source}", fix)
    ids = {role: column for role, column in ids.items() if _identifies(column, role, sheet, reading)}
    if reading.crs:
        lon, lat = _to_degrees(lon, lat, reading.crs)
    zone = reading.clock_zone or ("UTC" if re.search("utc|gmt", sheet.names["time"].lower()) else None)
    time_ms, twice = _instants(times, zone, source)
    key = ids.get("trip", ids.get("person"))
    usable = np.ones(len(table), np.bool_)
    for cause, faulty in (
        ("no readable coordinates", np.isnan(lon) | np.isnan(lat)),
        ("no readable time", np.isnan(times.ms)),
        ("no id", np.zeros_like(usable) if key is None else np.array(key.is_null())),
        ("in the hour that a clock change repeats or skips", twice),
    ):
        dropped[cause] += int(np.count_nonzero(usable & faulty))
        usable &= ~faulty
    trip_id, person_id = (ids[role].filter(usable) if role in ids else None for role in ("trip", "person"))
    return Traces.from_fixes(
        lon[usable], lat[usable], time_ms[usable], trip_id=trip_id, person_id=person_id, dropped=dropped
    )


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _ids(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_integer(column.type):
        return column.combine_chunks()
    text = column.cast(pa.string()).combine_chunks()
    return pc.if_else(pc.equal(text, ""), None, text)


def _identifies(ids: pa.Array, role: str, sheet: Sheet, reading: Reading) -> bool:
    """An empty column names nobody, and one that is just called "id" may only number the rows."""
    if role in reading.columns:
        return True
    row_numbers = plain(sheet.names[role]) == "id" and pc.count_distinct(ids).as_py() > 0.9 * len(ids)
    return bool(ids.null_count < len(ids) and not row_numbers)


def _require_mostly_readable(cells: pa.ChunkedArray, parsed: Floats, where: str, fix: str) -> None:
    unread = cells.filter(np.isnan(parsed)).drop_null().cast(pa.string())
    unread = unread.filter(pc.not_equal(unread, ""))
    if len(unread) > np.count_nonzero(~np.isnan(parsed)):
        raise TrajsimError(f"The {where} holds values such as {unread[0].as_py()[:60]!r}; {fix}.")


def _to_degrees(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    import pyproj

    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except pyproj.exceptions.ProjError:
        raise TrajsimError(f"{crs!r} is not a coordinate system; use a code such as EPSG:25833.") from None
    unplaced = (x == 0) & (y == 0)
    return np.where(unplaced, 0, lon), np.where(unplaced, 0, lat)


def _instants(times: values.Times, zone: str | None, source: str) -> tuple[Ints, Bools]:
    """The times in UTC, and which of them a change of the clocks leaves in doubt."""
    ms, doubtful = np.nan_to_num(times.ms).astype(np.int64), np.zeros(len(times.ms), np.bool_)
    local = np.flatnonzero(~times.zoned & ~np.isnan(times.ms))
    if len(local) and zone is None:
        raise TrajsimError(
            f"The times in {source} have no time zone; if they are the city's own, name its zone with "
            "--timezone (such as Europe/Berlin), and if they are UTC add --clock-zone UTC."
        )
    if zone is not None:
        first, second = (clock.from_local(ms[local], zone, fold=fold) for fold in (0, 1))
        ms[local], doubtful[local] = first, first != second
    return ms, doubtful

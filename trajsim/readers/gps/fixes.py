"""Interpret a table's columns as GPS fixes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Floats, Ints, TrajsimError, listed, read_piece, sample_of, sift, spooled
from trajsim.data import Reading
from trajsim.readers import values
from trajsim.readers.columns import plain
from trajsim.readers.contract import Sheet
from trajsim.readers.excel import NOT_OF_FIXES
from trajsim.readers.gps.record import judged_roles, settled, with_sheet
from trajsim.readers.gps.roles import corrected_roles, is_yes
from trajsim.readers.options import ReadOptions

_POLYLINE_STEP_MS = 15_000  # of the Porto taxi layout
_VAGUE_IDS = ("id", "unit", "log", "sheet")


class Fixes(NamedTuple):
    """A piece of a GPS table, interpreted.

    `table` has lon, lat and time_ms, and perhaps trip, person, log, mode, vclass, occupied, speed and heading.
    A `log` keeps tracks apart as a person does, but may be a vehicle or a trip, so it is never taken for a person.
    """

    table: pa.Table
    dropped: Counter[str]
    idle_options: set[str]  # those that these rows gave nothing to act on
    names: dict[str, str]  # what the file calls each role that is used
    axes_are_guessed: bool  # whether nothing but the columns' order says which is the longitude
    reading: Reading


class _Cells(NamedTuple):
    """Some rows' values. Where a row holds a whole line of positions, `row` gives each position's."""

    times: values.Times
    labels: dict[str, pa.Array]
    row: Ints | None
    lon: Floats
    lat: Floats
    crs: str | None  # that the geometry names


def fixes_of(sheets: Iterable[Sheet], options: ReadOptions, source: str, scratch: Path | None) -> Iterator[Fixes]:
    """Interpret a table that comes in chunks.

    What the whole table must settle, such as whether the day or the month comes first, is settled before the first
    piece: by every row, or in a table of several pieces by a sample from all over it.

    Args:
        sheets: The chunks.
        options: What the table can't say about itself.
        source: What messages call the table.
        scratch: A folder for what does not fit in one piece. Without it, all is held in memory.

    Yields:
        The usable rows, a piece at a time.
    """
    names = dict[str, str]()
    dropped = Counter[str]()
    rows = 0
    crs = None
    reading = Reading(person_is_named="person" in options.columns)

    def tables() -> Iterator[pa.Table]:
        nonlocal rows, crs, reading
        for sheet in sheets:
            reading = with_sheet(reading, sheet, is_first=not rows)
            names.update(sheet.names)
            dropped.update(sheet.dropped)
            crs = crs or sheet.crs
            rows += len(sheet.table)
            yield pa.table({role: _decoded(sheet.table[role]) for role in sheet.names})

    with spooled(tables(), scratch) as pieces:
        if not pieces:
            return
        if rows < max(1, dropped.total() - dropped[NOT_OF_FIXES]):
            problem = f"rows that can't be read ({listed(dropped)})" if dropped.total() else "no rows under its header"
            raise TrajsimError(f"{source} has {problem}; export it again.")
        sample = sample_of(pieces)
        cells = _cells(sample, options, source)
        _require_readable(sample, cells, names, source)
        lon, lat = (cells.lon, cells.lat) if cells.row is None else np.empty((2, 0))
        corrected = corrected_roles(cells.labels, lon, lat, cells.times.ms, options.columns, len(sample) / rows)
        is_blank = {role for role, column in cells.labels.items() if column.null_count == len(column)}
        judged = judged_roles(names, corrected, is_blank, options.columns)
        kept = {role: real for role in names if (real := corrected.get(role, role))}
        names = {real: names[role] for role, real in kept.items()}
        used = {role: name for role, name in names.items() if role != "date" or "time" in names}
        if "person" in used and _is_vague(names, options):
            used["log"] = used.pop("person")
        guessed = names.get("lon", "").isdecimal() and "lon" not in options.columns and (np.abs(lon) <= 90).all()
        shown = {"date_order": cells.times.order, "time_of_day": cells.times.time_of_day, "crs": cells.crs}
        options = replace(options, crs=options.crs or crs)
        shown = {name: value for name, value in shown.items() if value and not getattr(options, name)}
        options = ReadOptions.of(options, **shown)
        reading = settled(reading, used, [*judged, *shown], options)
        done = 0
        for table in map(read_piece, pieces):
            if table is not sample or corrected:
                columns = {real: table[role] for role, real in kept.items() if role in table.column_names}
                cells = _cells(pa.table(columns), options, source)
            usable, left_out = _usable(table, cells, done, names, options, source)
            yield Fixes(usable, dropped + left_out, cells.times.idle_options(), used, bool(guessed), reading)
            done += len(table)
            dropped = Counter()


def _cells(table: pa.Table, options: ReadOptions, source: str) -> _Cells:
    cells = {role: table[role] for role in table.column_names}
    try:
        times = values.times(cells["time"], cells.get("date"), options, source)
        labels = {role: _ids(cells[role]) for role in ("trip", "person", "mode", "vclass", "occupied") if role in cells}
        labels |= {role: _measured(cells[role]) for role in ("speed", "heading") if role in cells}
        return _Cells(times, labels, *_coordinates(cells))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise TrajsimError(f"{source} has a column of the wrong type ({error}); check `columns`.") from None


def _require_readable(table: pa.Table, cells: _Cells, names: dict[str, str], source: str) -> None:
    """Refuse a column of times or coordinates in which most of the values can't be read."""
    checks = []
    if "lon" in names and "lat" in names:
        advice = "write coordinates as decimal numbers"
        checks += [("lon", cells.lon, advice), ("lat", cells.lat, advice)]
    elif "geometry" in names and np.isnan(cells.lon).all():
        raise TrajsimError(f"The column {names['geometry']!r} of {source} holds no points; give one row for each fix.")
    checks.append(("time", cells.times.ms, "write times like 2024-05-17T08:30:00+02:00, or as seconds since 1970"))
    for role, parsed, advice in checks:
        unread = table[role].filter(np.isnan(parsed)).drop_null().cast(pa.string())
        unread = unread.filter(pc.not_equal(unread, ""))
        if len(unread) > np.count_nonzero(~np.isnan(parsed)):
            example = unread[0].as_py()[:60]
            raise TrajsimError(f"The column {names[role]!r} of {source} holds values such as {example!r}; {advice}.")


def _is_vague(names: dict[str, str], options: ReadOptions) -> bool:
    """Tell whether the column that was guessed to name the vehicle might name a trip as well."""
    return "person" not in options.columns and (plain(names["person"]) in _VAGUE_IDS or names["person"].isdecimal())


def _usable(
    table: pa.Table, cells: _Cells, first_row: int, names: dict[str, str], options: ReadOptions, source: str
) -> tuple[pa.Table, Counter[str]]:
    """Return the rows that are fixes, and the others counted by cause."""
    times, labels, row, lon, lat, _ = cells
    dropped = Counter[str]()
    if "occupied" in labels:
        labels["occupied"] = pa.array(is_yes(labels["occupied"]))
    if "person" in labels and _is_vague(names, options):
        labels["log"] = labels.pop("person")
    if options.swap_axes:
        lon, lat = lat, lon
    if options.crs:
        lon, lat = values.to_degrees(lon, lat, options.crs)
    says_utc = re.search(r"(utc|gmt)(?!\s*[+-]?\s*\d)", names["time"].lower())
    time_ms, ambiguous = values.instants(times, options.clock_zone or ("UTC" if says_utc else options.timezone), source)
    key = labels.get("trip", labels.get("person", labels.get("log")))
    faults = {
        "no readable time": np.isnan(times.ms),
        "no id": np.zeros_like(ambiguous) if key is None else np.array(key.is_null()),
        "in the hour that a clock change repeats or skips": ambiguous,
    }
    if row is not None:
        dropped["an empty line of positions"] += len(table) - len(np.unique(row))
        if "incomplete" in names:
            faults["in a trip with missing data"] = is_yes(table["incomplete"])
        labels = {"trip": pa.array(first_row + row)} | {role: column.take(row) for role, column in labels.items()}
        time_ms = time_ms[row] + _POLYLINE_STEP_MS * (np.arange(len(row)) - np.searchsorted(row, row))
        faults = {cause: faulty[row] for cause, faulty in faults.items()}
    usable, left_out = sift({"no readable coordinates": np.isnan(lon) | np.isnan(lat), **faults})
    fixes = pa.table({"lon": lon, "lat": lat, "time_ms": time_ms, **labels})
    return fixes if usable.all() else fixes.filter(usable), dropped + Counter(left_out)


def _coordinates(cells: dict[str, pa.ChunkedArray]) -> tuple[Ints | None, Floats, Floats, str | None]:
    """Return each position's row, or None if each row holds one, its two coordinates, and any system that they name."""
    if "lon" in cells and "lat" in cells:
        return None, values.degrees(cells["lon"]), values.degrees(cells["lat"]), None
    if "geometry" in cells:
        return None, *_points(cells["geometry"].combine_chunks())
    lists = pc.split_pattern(pc.replace_substring_regex(cells["polyline"].combine_chunks(), r"[\[\]\s]", ""), ",")
    sizes = np.array(pc.list_value_length(lists).fill_null(0))
    whole = sizes % 2 == 0
    numbers = values.numbers(lists.filter(whole).flatten())
    return np.repeat(np.flatnonzero(whole), sizes[whole] // 2), numbers[::2], numbers[1::2], None


def _points(column: pa.Array) -> tuple[Floats, Floats, str | None]:
    """Read points as WKT, as WKB, or in one of GeoArrow's two encodings. Any other shape gives NaN."""
    import shapely

    from trajsim.readers.geometry import shapes_of

    column = getattr(column, "storage", column)
    if pa.types.is_struct(column.type):
        x, y = column.flatten()[:2]
    elif pa.types.is_fixed_size_list(column.type):
        x, y = (pc.list_element(column, axis) for axis in (0, 1))
    elif pa.types.is_nested(column.type) or pa.types.is_primitive(column.type):
        x = y = pa.nulls(len(column), pa.float64())
    else:
        points, crs = shapes_of(column.to_numpy(zero_copy_only=False))
        points[shapely.is_empty(points)] = None
        return shapely.get_x(points), shapely.get_y(points), crs
    return values.numbers(x), values.numbers(y), None


def _measured(column: pa.ChunkedArray) -> pa.Array:
    """Read speeds or headings. A cell without a number, as in a `direction` of "inbound", is null."""
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or values.is_text(column)
    numbers = values.numbers(column) if is_numeric else np.full(len(column), np.nan)
    return pa.array(numbers.astype(np.float32), from_pandas=True)


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _ids(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.combine_chunks()
    text = column.cast(pa.string()).combine_chunks()
    return pc.if_else(pc.equal(text, ""), None, text)

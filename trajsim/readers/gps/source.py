"""`read_traces`: from files to rows by their readers, from rows to fixes, and from fixes to sorted `Traces`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import PathLike, TrajsimError, by_key, clock, joined, stage
from trajsim.data import (
    SWAPPED,
    Layout,
    Reading,
    Traces,
    TraceStream,
    class_of_label,
    is_on_earth,
    numbered_ids,
    track_keys,
    vehicle_class,
)
from trajsim.readers.columns import find_columns, require_columns
from trajsim.readers.contract import GpsReader, Sheet, reader_for
from trajsim.readers.gps.files import distinct_names, files_in, partition_values
from trajsim.readers.gps.fixes import Fixes, fixes_of
from trajsim.readers.gps.frames import table_of_frame
from trajsim.readers.gps.mixed_vehicles import likely_id_column
from trajsim.readers.gps.record import of_all_files
from trajsim.readers.options import ReadOptions

_ROLES_OF_FOLDERS = ("trip", "person", "date", "mode", "vclass")
_TRACK_IDS = ("trip", "person", "log")
_CHUNKS_OF_A_SAMPLE = 2  # the first may be empty


def read_traces(
    source: PathLike | Iterable[PathLike] | Any, options: ReadOptions | None = None, **keywords: Any
) -> Traces:
    """Read GPS fixes.

    Args:
        source: Files, a folder or a glob; or a pandas, geopandas, MovingPandas or Arrow object. Files may be CSV,
            Excel, Parquet, GPX or GeoJSON, in the Porto, cab or GeoLife layout, or in one that another package adds.
        options: What the source can't say about itself.
        **keywords: The same options, one by one: `columns`, `classes`, `crs`, `swap_axes`, `timezone`, `clock_zone`,
            `date_order`, `time_of_day` and `encoding`.

    Returns:
        The fixes, sorted into tracks. Its `dropped` counts the rows that can't be used, by cause.
    """
    options = ReadOptions.of(options, **keywords)
    gps = GpsSource(source, options)
    traces = gps.read()
    options.refuse_unused(gps.used_options, "this GPS")
    return traces


class GpsSource:
    """One source of GPS. While it is read, it keeps the counts that concern it as a whole.

    As a `sample`, it reads only the start of its first file.
    """

    def __init__(self, source: Any, options: ReadOptions, *, sample: bool = False) -> None:
        for name in filter(None, (options.timezone, options.clock_zone)):
            clock.zone(name)
        self.source = source
        self.options = options
        self.used_options = {"timezone"}
        self._sample = sample
        self._header: Sequence[str] = [
            str(name) for name in getattr(source, "column_names", getattr(source, "columns", ()))
        ]
        self._types = set[str]()  # of the vehicles, as the source names them
        self._columns = dict[str, str]()  # by role
        self._axes_are_guessed = False
        self._skipped: list[Path] = []
        self._fixes = 0
        self._dropped = Counter[str]()
        self._numbered_ids = set[str]()
        self._readings: list[Reading] = []  # of each file
        self._has_unmarked = False  # whether some file doesn't say when a cab has a passenger

    def read(self) -> Traces:
        """All the tracks, in memory."""
        return self._traces(joined(self._checked_tables(None)))

    def stream(self, scratch: Path) -> TraceStream:
        """The same tracks in the same order, a piece at a time. If they are many, they are sorted in `scratch`."""

        def keys(table: pa.Table) -> pa.StringArray:
            return track_keys(*(_column(table, name) or pa.nulls(len(table), pa.string()) for name in _TRACK_IDS))

        pieces = map(self._traces, by_key(self._checked_tables(scratch), keys, scratch))
        with stage("Reading GPS"):
            first = next(pieces)
        return first.as_stream()._replace(
            fixes=self._fixes,
            numbered_ids=self._numbered_ids,
            marks_all_fares=not self._has_unmarked,
            pieces=chain(iter([first]), pieces),
        )

    def likely_id_column(self) -> str | None:
        """Name a column without a role that seems to tell the vehicles apart, once the source has been read."""
        columns = self.options.columns
        taken = find_columns(self._header, columns)

        def read(name: str | None) -> Traces:
            options = replace(self.options, columns={**columns, "person": name} if name else columns, classes={})
            return GpsSource(self.source, options, sample=True).read()

        others = [name for place, name in enumerate(self._header) if name and place not in taken.values()]
        return likely_id_column(others, read) if others else None

    def _checked_tables(self, scratch: Path | None) -> Iterator[pa.Table]:
        """The tables of fixes. What is wrong with them as a whole is refused after the last."""
        names_trips = set[bool]()
        on_earth = swapped = 0
        for table, dropped, _, names, axes_are_guessed, reading in self._read_fixes(scratch):
            if not self._readings or reading is not self._readings[-1]:
                self._readings.append(reading)
            self._has_unmarked |= "occupied" not in names
            self._columns = names | self._columns
            self._axes_are_guessed |= axes_are_guessed
            lon = table["lon"].to_numpy()
            lat = table["lat"].to_numpy()
            possible = is_on_earth(lon, lat)
            on_earth += int(possible.sum())
            swapped += int(np.sum(is_on_earth(lat, lon) & ~possible))
            self._fixes += len(table)
            self._dropped += dropped
            for role in {"mode", "vclass"}.intersection(table.column_names):
                self._types.update(str(name).strip().casefold() for name in table[role].unique().to_pylist())
            if "trip" in table.column_names:
                names_trips.add(True)
                self._numbered_ids |= numbered_ids(table["trip"])
            elif len(table):
                names_trips.add(False)
            if len(names_trips) > 1:
                raise TrajsimError(
                    "Only some of the files name their trips; read them apart, or add `columns={'trip': ''}`."
                )
            yield table
        if not self._fixes and not self._dropped:
            raise TrajsimError("The GPS has no rows; check the path.")
        if unused := [name for name in self.options.classes if name.casefold() not in self._types]:
            raise TrajsimError(f"The GPS has no vehicle type {unused[0]!r}; correct `classes`.")
        if swapped > self._fixes / 2:
            raise TrajsimError(SWAPPED)
        if on_earth < self._fixes / 2:
            raise TrajsimError(
                "The coordinates are not degrees of longitude and latitude; name their system with `crs`."
            )

    def _read_fixes(self, scratch: Path | None) -> Iterator[Fixes]:
        source = self.source
        options = self.options
        if isinstance(source, pa.Table):
            yield from self._interpret([source], options, GpsReader.options, "the table", scratch)
        elif isinstance(source, str | os.PathLike | list | tuple):
            yield from self._read_files(
                list(files_in(source if isinstance(source, list | tuple) else [source], self._skipped)), scratch
            )
        else:
            table, options = table_of_frame(source, options)
            yield from self._interpret([table], options, GpsReader.options, "the frame", scratch)

    def _read_files(self, files: list[Path], scratch: Path | None) -> Iterator[Fixes]:
        options = self.options
        if person_by_file := options.columns.get("person") == "@file":
            options = replace(options, columns={**options.columns, "person": ""})
            self.used_options |= {"columns"} if len(options.columns) == 1 else set()
        for path, name in zip(files[: 1 if self._sample else None], distinct_names(files), strict=False):
            reader = reader_for(path, GpsReader)  # type: ignore[type-abstract]
            assert reader, "the CSV reader accepts every file"
            folders = partition_values(path)
            chosen = {role: column for role, column in options.columns.items() if column in folders}
            own = reader.own_options(options)
            in_file = replace(own, columns={**own.columns, **dict.fromkeys(chosen, "")})
            chunks = (_with_folders(chunk, folders, chosen, in_file, str(path)) for chunk in reader.read(path, in_file))
            for fixes in self._interpret(chunks, own, reader.options, str(path), scratch):
                if person_by_file or len(files) > 1:
                    table = _kept_apart(fixes.table, name, as_person=person_by_file)
                    role = {*table.column_names} - {*fixes.table.column_names}
                    fixes = fixes._replace(table=table, names=fixes.names | dict.fromkeys(role, "@file"))
                yield fixes

    def _interpret(
        self,
        chunks: Iterable[pa.Table | Sheet],
        options: ReadOptions,
        applicable: Iterable[str],
        name: str,
        scratch: Path | None,
    ) -> Iterator[Fixes]:
        """The fixes in one table's chunks. It notes which of the `applicable` options had an effect."""

        def sheets() -> Iterator[Sheet]:
            for chunk in islice(chunks, _CHUNKS_OF_A_SAMPLE if self._sample else None):
                sheet = _with_roles(chunk, options, name)
                self._header = self._header or sheet.header
                yield sheet

        for fixes in fixes_of(sheets(), options, name, scratch):
            self.used_options |= set(applicable) - fixes.idle_options
            yield fixes

    def _traces(self, table: pa.Table) -> Traces:
        """Whole tracks, once all the tables are read. The first call's result counts the rows that reading left out."""
        dropped = self._dropped
        self._dropped = Counter()
        speed, heading = (table[n].to_numpy() if n in table.column_names else None for n in ("speed", "heading"))
        traces = Traces.from_fixes(
            table["lon"].to_numpy(),
            table["lat"].to_numpy(),
            table["time_ms"].to_numpy(),
            trip_id=_column(table, "trip"),
            person_id=_column(table, "person"),
            log_id=_column(table, "log"),
            mode=_column(table, "mode"),
            occupied=_column(table, "occupied"),
            vclass=_classes(table, self.options.classes),
            speed=speed,
            heading=heading,
            dropped=dropped,
        )
        skipped = [str(path) for path in self._skipped]
        reading = of_all_files(self._readings)
        if self.options.columns.get("person") == "@file":
            reading = replace(reading, columns={**reading.columns, "person": "@file"})
        layout = Layout(self._columns, skipped, self._axes_are_guessed, self.likely_id_column, reading)
        return replace(traces, layout=layout)


def _with_roles(table: pa.Table | Sheet, options: ReadOptions, source: str) -> Sheet:
    if isinstance(table, Sheet):
        return table
    places = require_columns(table.column_names, options.columns, source)
    names = {role: table.column_names[place] for role, place in places.items()}
    roles = pa.table({role: table[place] for role, place in places.items()})
    others = pa.table({name: table[at] for at, name in enumerate(table.column_names) if at not in places.values()})
    return Sheet(roles, names, {}, table.column_names, others=others)


def _with_folders(
    chunk: pa.Table | Sheet, folders: dict[str, str | None], chosen: dict[str, str], options: ReadOptions, source: str
) -> Sheet:
    """Give a chunk its roles, and add those that it lacks and that its file's KEY=VALUE `folders` have."""
    sheet = _with_roles(chunk, options, source)
    keys = list(folders)
    sheet = sheet._replace(header=[*sheet.header, *keys])
    for role, place in find_columns(keys, dict.fromkeys(options.columns, "") | chosen).items():
        if role in _ROLES_OF_FOLDERS and role not in sheet.names:
            column = pa.repeat(pa.scalar(folders[keys[place]], pa.string()), len(sheet.table))
            sheet = sheet._replace(
                table=sheet.table.append_column(role, column), names=sheet.names | {role: keys[place]}
            )
    return sheet


def _kept_apart(table: pa.Table, name: str, *, as_person: bool) -> pa.Table:
    """Among several files, one that names no vehicle is a log of its own; and ids are compared as text."""
    if as_person or {"person", "log"}.isdisjoint(table.column_names):
        role = "person" if as_person else "log"
        others = [column for column in table.column_names if column != role]
        table = table.select(others).append_column(role, pa.repeat(name, len(table)))
    types = [
        field.with_type(pa.string()) if field.name in (*_TRACK_IDS, "mode", "vclass") else field
        for field in table.schema
    ]
    return table.cast(pa.schema(types))


def _classes(table: pa.Table, chosen: Mapping[str, str]) -> pa.Array | None:
    """Each fix's SUMO class, by its vehicle type or else its mode. A type of unknown class keeps its name."""

    def of_mode(name: str) -> str | None:
        return None if class_of_label(name) else vehicle_class(name, chosen)  # walks and rides are not matched

    columns = []
    for role, class_of in (("vclass", lambda name: vehicle_class(name, chosen) or name), ("mode", of_mode)):
        if (labels := _column(table, role)) is not None:
            coded = pc.dictionary_encode(labels.cast(pa.string()))
            classes = pa.array([class_of(name.strip()) for name in coded.dictionary.to_pylist()], pa.string())
            columns.append(classes.take(coded.indices))
    return pc.coalesce(*columns) if columns else None


def _column(table: pa.Table, name: str) -> pa.Array | None:
    return table[name].combine_chunks() if name in table.column_names else None

"""`Days`: whole days as one grid cell per time slot, real or synthetic, and their Parquet files."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    METADATA_KEY,
    Array,
    Floats,
    Ints,
    PathLike,
    Report,
    TrajsimError,
    clock,
    open_parquet,
    stored_metadata,
    write_sealed_parquet,
    writing_file,
)
from trajsim.data.grid import Grid
from trajsim.data.provenance import Provenance

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Frame:
    """What makes days comparable: the grid, and the local hours that the slots cover."""

    grid: Grid
    timezone: str
    begin_ms: int  # since local midnight
    slot_ms: int
    slots: int

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Frame":
        """Rebuild a frame from `stored`, the dictionary that `dataclasses.asdict` made of it."""
        return cls(Grid(**stored["grid"]), stored["timezone"], stored["begin_ms"], stored["slot_ms"], stored["slots"])

    def require_same(self, *others: "Frame") -> None:
        """Raise a `TrajsimError` unless all the `others` equal this frame."""
        if any(other != self for other in others):
            raise TrajsimError("The days have different cells, slots or time zones; make them with the same settings.")

    def require_timezone(self, timezone: str | None) -> None:
        """Raise a `TrajsimError` if `timezone` is given and is not the one that the slots were made in."""
        if timezone not in (None, self.timezone):
            raise TrajsimError(f"The days were made with `timezone={self.timezone!r}`; drop it, or make them again.")


@dataclass(frozen=True, eq=False, repr=False)
class Days:
    """Whole days, real or synthetic, each as one grid cell for each time slot."""

    frame: Frame
    day_id: pa.StringArray
    start_ms: Ints  # the instant at which each day's first slot begins
    cells: Ints  # (days, slots)
    provenance: Provenance = "real"
    person_id: pa.StringArray | None = None
    modes: Ints | None = None  # (days, slots), into `mode_names`; 0 is "no label"
    mode_names: tuple[str, ...] = ("",)
    modality: Ints | None = None
    report: Report = field(default_factory=Report)  # how much was filled in, and what was left out

    def __len__(self) -> int:
        return len(self.cells)

    def __repr__(self) -> str:
        return f"<Days: {len(self):,} {self.provenance}, {self.frame.slots} slots each>"

    def __getitem__(self, rows: slice | Array | Sequence[int]) -> "Days":
        """Give the days at `rows`: a slice, some row numbers, or a mask."""
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return replace(
            self,
            day_id=self.day_id.take(chosen),
            start_ms=self.start_ms[chosen],
            cells=self.cells[chosen],
            person_id=None if self.person_id is None else self.person_id.take(chosen),
            modes=None if self.modes is None else self.modes[chosen],
            modality=None if self.modality is None else self.modality[chosen],
            report=Report(),
        )

    @property
    def xy(self) -> Floats:
        """The centre of each slot's cell in the grid's metres, of shape (days, slots, 2)."""
        return self.frame.grid.centre_xy(self.cells)

    @cached_property
    def step_m(self) -> Floats:
        """The straight-line distance from each slot to the next, of shape (days, slots - 1)."""
        return np.asarray(np.linalg.norm(np.diff(self.xy, axis=1), axis=2), np.float32)

    @property
    def distance_km(self) -> Floats:
        """The distance that each day covers, in straight lines from slot to slot."""
        return np.asarray(self.step_m.sum(axis=1, dtype=float) / 1000)

    @property
    def speed_kmh(self) -> Floats:
        """The mean speed over the slots in which each day moves; 0 for one that never does."""
        hours = np.count_nonzero(self.step_m, axis=1) * self.frame.slot_ms / clock.HOUR_MS
        return np.asarray(self.distance_km / np.maximum(hours, 1e-9))

    @property
    def visits(self) -> Ints:
        """How many distinct cells each day has."""
        return np.asarray(1 + np.count_nonzero(np.diff(np.sort(self.cells, axis=1), axis=1), axis=1))

    def to_arrow(self) -> pa.Table:
        """Give an Arrow table with the columns and metadata of a days file."""
        offsets = pa.array(np.arange(len(self) + 1) * self.frame.slots, pa.int32())
        columns = {
            "day_id": self.day_id,
            "start": pa.array(self.start_ms, pa.timestamp("ms", self.frame.timezone)),
            "cells": pa.ListArray.from_arrays(offsets, pa.array(self.cells.ravel(), pa.int32())),
        }
        if self.person_id is not None:
            columns["person_id"] = self.person_id
        if self.modes is not None:
            columns["modes"] = pa.ListArray.from_arrays(offsets, pa.array(self.mode_names).take(self.modes.ravel()))
        if self.modality is not None:
            columns["modality"] = pa.array(self.modality, pa.int32())
        stored = {"kind": "days", "format": FORMAT_VERSION, "origin": self.provenance, "frame": asdict(self.frame)}
        return pa.table(columns, metadata={METADATA_KEY: json.dumps(stored)})

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a days file (Parquet) at `path`. Only with `force` does it replace any other kind of file."""
        with writing_file(path, "days file", force=force) as draft:
            write_sealed_parquet([self.to_arrow()], draft)


def read_days(path: PathLike) -> Days:
    """Read the days file at `path`, as `Days.save` or `trajsim days` wrote it."""
    with open_parquet(path) as file:
        stored = stored_metadata(file.schema_arrow, str(path), FORMAT_VERSION)
        table = file.read()
    if stored.get("kind") != "days":
        raise TrajsimError(f"{path} is not a days file, which records its grid; make one with `trajsim days`.")
    frame = Frame.from_dict(stored["frame"])
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if (np.array(pc.list_value_length(columns["cells"]).fill_null(0)) != frame.slots).any():
        raise TrajsimError(f"Every day in {path} needs {frame.slots} cells; make the file again.")
    days = Days(
        frame,
        columns["day_id"].cast(pa.string()),
        np.array(columns["start"].cast(pa.timestamp("ms", frame.timezone)).cast(pa.int64())),
        np.array(columns["cells"].flatten(), np.int32).reshape(-1, frame.slots),
        stored["origin"],
        columns.get("person_id"),
        modality=np.array(columns["modality"]) if "modality" in columns else None,
    )
    if "modes" not in columns:
        return days
    labels = columns["modes"].flatten().fill_null("")
    names = tuple(sorted({"", *labels.unique().to_pylist()}))
    modes = np.array(pc.index_in(labels, pa.array(names))).reshape(days.cells.shape)
    return replace(days, modes=modes, mode_names=names)

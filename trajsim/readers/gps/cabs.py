"""The layout of the San Francisco cab files: `lat lon occupied unix_time`, in one file for each cab."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.gps.headerless import read_columns
from trajsim.readers.options import ReadOptions

_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*-?\d+\.?\d* -?\d+\.?\d* [01] \d{9,10}\s")
_COLUMNS = {"lat": pa.float64(), "lon": pa.float64(), "occupied": pa.bool_(), "time": pa.int64()}


class CabReader(GpsReader):
    suffixes = (".txt",)
    options = ()
    priority = -2

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return bool(_FIRST_LINE.match(file.read(100)))

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        table, dropped = read_columns(path, _COLUMNS, skip=0, separator=" ")
        table = table.set_column(3, "time", table["time"].cast(pa.timestamp("s", "UTC")))
        table = table.append_column("person", pa.repeat(path.stem.removeprefix("new_"), len(table)))
        yield Sheet(table, {role: role for role in table.column_names}, dropped)

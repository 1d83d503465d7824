"""Tables with a header and one row for each fix: Parquet, Excel and CSV."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from trajsim._support import PARQUET_MAGIC, TrajsimError, open_parquet, root_tag, starts_with
from trajsim.readers.columns import find_columns, require_columns
from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.options import ReadOptions
from trajsim.readers.sheets import Pick, Score, stream_csv, stream_excel

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".7z")


class ParquetReader(GpsReader):
    suffixes = (".parquet",)
    priority = -2

    def accepts(self, path: Path) -> bool:
        return starts_with(path, PARQUET_MAGIC)

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        with open_parquet(path) as file:
            header = file.schema_arrow.names
            places = require_columns(header, options.columns, str(path))
            names = {role: header[place] for role, place in places.items()}
            for rows in chain([file.schema_arrow.empty_table()], file.iter_batches(columns=list({*names.values()}))):
                yield Sheet(pa.table({role: rows[name] for role, name in names.items()}), names, {}, header)


class ExcelReader(GpsReader):
    suffixes = (".xlsx", ".xlsm")
    priority = -3

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        return stream_excel(path, *_header_rules(path, options))


class CsvReader(GpsReader):
    """It takes any file that no other reader accepts."""

    suffixes = (".csv", ".tsv", ".txt", ".csv.gz", ".csv.bz2")
    options = (*GpsReader.options, "encoding")
    priority = -100

    def accepts(self, path: Path) -> bool:
        return True

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        if path.name.lower().endswith(_ARCHIVES):
            raise TrajsimError(f"{path} can't be read as it is; unpack it and give the folder.")
        if path.suffix.lower() == ".xls":
            raise TrajsimError(f"{path} can't be read as it is; save it as .xlsx or CSV.")
        with path.open("rb") as file:
            if root := root_tag(file):
                raise TrajsimError(f"{path} holds <{root}>, which is not read as GPS here; check the path.")
        return stream_csv(path, *_header_rules(path, options), options.encoding)


def _header_rules(path: Path, options: ReadOptions) -> tuple[Score, Pick]:
    """How to tell the header among a file's top lines, and how to choose the columns from it."""

    def score(names: Sequence[str]) -> int:
        return len(find_columns(names, options.columns).keys() & {"lon", "lat", "time", "polyline", *options.columns})

    return score, partial(require_columns, chosen=options.columns, source=str(path))

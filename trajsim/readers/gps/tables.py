"""Tables with a header and one row for each fix: Parquet, Excel and CSV."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from trajsim._support import PARQUET_MAGIC, TrajsimError, open_parquet, root_tag, starts_with
from trajsim.readers.columns import find_columns, require_columns
from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.excel import stream_excel
from trajsim.readers.gps.positions import guess_roles
from trajsim.readers.options import ReadOptions
from trajsim.readers.sheets import HeaderRules, stream_csv

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".7z")


class ParquetReader(GpsReader):
    suffixes = (".parquet",)
    priority = -2

    def accepts(self, path: Path) -> bool:
        return starts_with(path, PARQUET_MAGIC)

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        with open_parquet(path) as file:
            header = file.schema_arrow.names
            geometry, crs = _geometry_of(file.schema_arrow)
            chosen = options.columns
            if geometry in header and chosen.keys().isdisjoint({"lon", "lat", "geometry"}):
                chosen = {"geometry": str(geometry), "lon": "", "lat": "", **chosen}
            places = require_columns(header, chosen, str(path))
            crs = None if "lon" in places else crs
            names = {role: header[place] for role, place in places.items()}
            unused = [name for name in header if name not in names.values() and header.count(name) == 1]
            empty = file.schema_arrow.empty_table()
            yield Sheet(pa.table({role: empty[name] for role, name in names.items()}), names, {}, header, crs)
            samples = file.iter_batches(columns=unused) if unused else iter(())
            others = next((pa.Table.from_batches([batch]) for batch in samples), None)
            for rows in file.iter_batches(columns=list({*names.values()})):
                yield Sheet(
                    pa.table({role: rows[name] for role, name in names.items()}), names, {}, header, crs, others
                )
                others = None


class ExcelReader(GpsReader):
    suffixes = (".xlsx", ".xlsm")
    priority = -3

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        return stream_excel(path, _header_rules(path, options))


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
        return stream_csv(path, _header_rules(path, options), options.encoding)


def _header_rules(path: Path, options: ReadOptions) -> HeaderRules:
    chosen = options.columns

    def score(names: Sequence[str]) -> int:
        return len(find_columns(names, chosen).keys() & {"lon", "lat", "time", "polyline", "geometry", *chosen})

    def guess(rows: Sequence[Sequence[str]]) -> Callable[[Sequence[str]], dict[str, int]]:
        guessed = {role: str(place + 1) for role, place in guess_roles(rows).items()}
        guessed = {role: place for role, place in guessed.items() if place not in chosen.values()}
        return partial(require_columns, chosen={**guessed, **chosen}, source=str(path))

    return HeaderRules(score, partial(require_columns, chosen=chosen, source=str(path)), guess)


def _geometry_of(schema: pa.Schema) -> tuple[str | None, Any]:
    """Give the geometry column of a GeoParquet file, and its coordinate system if that is named."""
    described = json.loads((schema.metadata or {}).get(b"geo", "{}"))
    column = described.get("primary_column")
    crs = described.get("columns", {}).get(column, {}).get("crs")
    return column, json.dumps(crs) if isinstance(crs, dict) else crs

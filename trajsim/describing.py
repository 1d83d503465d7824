"""`info`. It describes the files of every other folder, and so stands above them all."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trajsim._support import (
    PathLike,
    Report,
    TrajsimError,
    existing_file,
    open_parquet,
    parquet_columns,
    starts_with,
    stored_metadata,
)
from trajsim.data import days, kind_of, trip_tables
from trajsim.models.checkpoint import read_manifest
from trajsim.models.demand.calendar import Calendar
from trajsim.models.demand.departures import Departures
from trajsim.network import read_network
from trajsim.readers.routes.opening import route_reader_for
from trajsim.readers.routes.sumo_routes import SumoRouteReader


def info(path: PathLike) -> Report:
    """Describe the file at `path`: a model, a trips file, a days file, a SUMO network or route file, or a ledger."""
    kind = kind_of(existing_file(path))
    if starts_with(path, b"SQLite format 3"):
        from trajsim.privacy.ledger import Ledger

        return Ledger(path).describe()
    if kind == "model":
        return Report({"kind": kind, **read_manifest(path)})
    if kind in ("trips", "days"):
        with open_parquet(path) as file:
            columns = file.schema_arrow.names
            newest = (trip_tables if kind == "trips" else days).FORMAT_VERSION
            summary = {"kind": kind, **stored_metadata(file.schema_arrow, str(path), newest)}
            summary |= {kind: file.metadata.num_rows, "columns": columns}
            for column in {"depart", "start"} & set(columns):
                span = pc.min_max(file.read([column])[column]).as_py()
                summary |= {f"first_{column}": str(span["min"]), f"last_{column}": str(span["max"])}
            if kind == "trips" and file.metadata.num_rows:
                summary |= _about_trips(file, summary.get("timezone"))
            return Report(summary)
    if kind == "other" and isinstance(route_reader_for(path), SumoRouteReader):
        return Report({"kind": "routes", **SumoRouteReader.describe(Path(path))})
    if kind == "network" or str(path).endswith((".xml", ".xml.gz")):
        return Report({"kind": "network", **read_network(path).describe()})
    if parquet_columns(path) or Path(path).suffix.lower() == ".csv":
        raise TrajsimError(f"{path} is a table without routes; if it is GPS, `trajsim match` makes trips of it.")
    raise TrajsimError(f"{path} is not a trajsim model, a trips or days file, or a SUMO network; check the path.")


def _about_trips(file: pq.ParquetFile, timezone: str | None) -> dict[str, Any]:
    """The vehicle classes of a trips file, and its calendar if its departures have a known time zone."""
    table = file.read([name for name in ("depart", "person_id", "vclass") if name in file.schema_arrow.names])
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    about: dict[str, Any] = {}
    if "vclass" in columns:
        about["classes"] = {each["values"]: each["counts"] for each in pc.value_counts(columns["vclass"]).to_pylist()}
    if timezone and "depart" in columns and not columns["depart"].null_count:
        depart_ms = columns["depart"].cast(pa.timestamp("ms", timezone), safe=False).cast(pa.int64()).to_numpy()
        calendar = Calendar.of(depart_ms, timezone, columns.get("person_id"))
        about["calendar"] = calendar.describe() | Departures.fit(depart_ms, timezone, calendar).describe()
    return about

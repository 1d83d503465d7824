"""`info`. It describes the files of every other folder, and so stands above them all."""

from pathlib import Path

import pyarrow.compute as pc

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
from trajsim.network import read_network


def info(path: PathLike) -> Report:
    """Describe the file at `path`: a model, a trips file, a days file, a SUMO network or a ledger."""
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
            return Report(summary)
    if kind == "network" or str(path).endswith((".xml", ".xml.gz")):
        return Report({"kind": "network", **read_network(path).describe()})
    if parquet_columns(path) or Path(path).suffix.lower() == ".csv":
        raise TrajsimError(f"{path} is a table without routes; if it is GPS, `trajsim match` makes trips of it.")
    raise TrajsimError(f"{path} is not a trajsim model, a trips or days file, or a SUMO network; check the path.")

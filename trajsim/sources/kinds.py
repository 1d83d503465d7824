"""Tell the kinds of file apart, and describe them."""

from pathlib import Path
from typing import Any, Literal

import pyarrow.compute as pc

from trajsim import days, trip_files
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.models.checkpoint import ZIP_MAGIC, read_manifest
from trajsim.network import read_network
from trajsim.parquet import open_parquet, parquet_columns, stored_metadata


def kind_of(path: PathLike) -> Literal["model", "trips", "days", "network", "other"]:
    """What a file holds, by its content or else by its name. A folder or a glob is "other"."""
    if Path(path).is_dir() or (not Path(path).exists() and set(str(path)) & set("*?[")):
        return "other"
    name, columns = existing_file(path).name.lower(), parquet_columns(path)
    if "edges" in columns or "cells" in columns:
        return "trips" if "edges" in columns else "days"
    if name.endswith(".trajsim") or (starts_with(path, ZIP_MAGIC) and not name.endswith((".xlsx", ".xlsm", ".zip"))):
        return "model"
    return "network" if name.endswith((".net.xml", ".net.xml.gz")) else "other"


def info(path: PathLike) -> dict[str, Any]:
    """Describe a model, a trips file, a days file, a SUMO network or a ledger."""
    kind = kind_of(existing_file(path))
    if starts_with(path, b"SQLite format 3"):
        from trajsim.privacy.ledger import Ledger

        return Ledger(path).describe()
    if kind == "model":
        return {"kind": kind, **read_manifest(path)}
    if kind in ("trips", "days"):
        with open_parquet(path) as file:
            columns, newest = file.schema_arrow.names, (trip_files if kind == "trips" else days).FORMAT_VERSION
            summary = {"kind": kind, **stored_metadata(file.schema_arrow, str(path), newest)}
            summary |= {kind: file.metadata.num_rows, "columns": columns}
            for column in {"depart", "start"} & set(columns):
                span = pc.min_max(file.read([column])[column]).as_py()
                summary |= {f"first_{column}": str(span["min"]), f"last_{column}": str(span["max"])}
            return summary
    if kind == "network" or str(path).endswith((".xml", ".xml.gz")):
        return {"kind": "network", **read_network(path).describe()}
    if parquet_columns(path) or Path(path).suffix.lower() == ".csv":
        raise TrajsimError(f"{path} is a table without routes; if it is GPS, `trajsim match` makes trips of it.")
    raise TrajsimError(f"{path} is not a trajsim model, a trips or days file, or a SUMO network; check the path.")

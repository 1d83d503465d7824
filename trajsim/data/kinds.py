"""Tell the kinds of file apart."""

from pathlib import Path
from typing import Literal

from trajsim._support import PathLike, existing_file, parquet_columns, starts_with

ZIP_MAGIC = b"PK\x03\x04"


def kind_of(path: PathLike) -> Literal["model", "trips", "days", "network", "other"]:
    """What the file at `path` holds, by its content or else by its name. GPS, a folder or a glob is "other"."""
    if Path(path).is_dir() or (not Path(path).exists() and set(str(path)) & set("*?[")):
        return "other"
    name = existing_file(path).name.lower()
    columns = parquet_columns(path)
    if "edges" in columns:
        return "trips"
    if "cells" in columns:
        return "days"
    if name.endswith(".trajsim") or (starts_with(path, ZIP_MAGIC) and not name.endswith((".xlsx", ".xlsm", ".zip"))):
        return "model"
    return "network" if name.endswith((".net.xml", ".net.xml.gz")) else "other"

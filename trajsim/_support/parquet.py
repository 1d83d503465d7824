"""What our Parquet files share: how they are opened, and the metadata that says what they are."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from trajsim._support.errors import TrajsimError
from trajsim._support.files import PathLike, protecting_inputs, starts_with
from trajsim._support.seals import PARQUET_SEAL, checksum

PARQUET_MAGIC = b"PAR1"
METADATA_KEY = b"trajsim"


@contextmanager
def open_parquet(path: PathLike) -> Iterator[pq.ParquetFile]:
    """Open the Parquet file at `path`, and turn any damage found while reading it into one sentence."""
    if not starts_with(path, PARQUET_MAGIC):
        raise TrajsimError(f"{path} is not a Parquet file; make a trips file with `trajsim match`.")
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise TrajsimError(f"{path} is cut short or damaged ({cause}); copy it again.") from None


def parquet_columns(path: PathLike) -> list[str]:
    """Give the column names of the Parquet file at `path`; none for any other file."""
    with protecting_inputs():  # this look alone makes it no input
        if not Path(path).is_file() or not Path(path).stat().st_size or not starts_with(path, PARQUET_MAGIC):
            return []
        with open_parquet(path) as file:
            return list(file.schema_arrow.names)


def stored_metadata(schema: pa.Schema, name: str, newest_format: int) -> dict[str, Any]:
    """Read trajsim's own metadata from the `schema` of the Parquet file called `name`.

    A file from another program has none. One that is newer than the caller's `newest_format` is refused.
    """
    stored: dict[str, Any] = json.loads((schema.metadata or {}).get(METADATA_KEY, "{}"))
    if stored.get("format", 0) > newest_format:
        raise TrajsimError(
            f"{name} has format {stored['format']}, newer than this trajsim's {newest_format}; upgrade trajsim."
        )
    return stored


def write_sealed_parquet(tables: Iterable[pa.Table], path: Path, **encoding: Any) -> int:
    """Write `tables` as one file at `path`, with the first one's metadata and this `encoding`. Give their rows."""
    tables = iter(tables)
    first = next(tables)
    rows = 0
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd", **encoding) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
        file.flush()
        writer.add_key_value_metadata({PARQUET_SEAL: f"{file.tell()} {checksum(path)}"})
    return rows

"""Tables that may be larger than memory: held in pieces on disk, and sorted there by DuckDB."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from trajsim._support.drafts import scratch_folder
from trajsim._support.errors import TrajsimError

PIECE_BYTES = 96 << 20  # what is worked on at once
_BLOCKS_PER_PIECE = 512
_KEY = "trajsim_sort_key"
# DuckDB needs memory for each of its threads, and must fetch nothing from the internet.
_DUCKDB: dict[str, Any] = {"memory_limit": "300MB", "threads": 2, "autoinstall_known_extensions": False}

Piece: TypeAlias = pa.Table | Path


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    """One table of all the `tables`, with nulls where one lacks a column."""
    return pa.concat_tables(tables, promote_options="default")


def _in_pieces(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, in tables of `PIECE_BYTES` or a little more, and then the rest."""
    held = []
    size = 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        if size >= PIECE_BYTES:
            yield joined(held)
            held = []
            size = 0
    if held:
        yield joined(held)


@contextmanager
def spooled(tables: Iterable[pa.Table], folder: Path | None) -> Iterator[list[Piece]]:
    """Read some tables to their end, and hold their rows in pieces that can be read again and again.

    Args:
        tables: The rows.
        folder: If there are several pieces, they are files in a private folder within this one until the block
            ends. Without a folder, all are held in memory.

    Yields:
        The pieces, for `read_piece`.
    """
    pieces = _in_pieces(tables)
    first = list(islice(pieces, 2))
    if folder is None or len(first) < 2:
        yield [*first, *pieces]
        return
    pieces = chain(iter(first), pieces)
    del first  # so that their memory is freed once they are written
    with scratch_folder(folder, private=True) as scratch:
        yield [_written(piece, Path(scratch, str(number))) for number, piece in enumerate(pieces)]


def _written(piece: pa.Table, path: Path) -> Path:
    feather.write_feather(piece, path, compression="lz4")
    return path


def read_piece(piece: Piece) -> pa.Table:
    """One `piece` of those that `spooled` gave."""
    return feather.read_table(piece, memory_map=False) if isinstance(piece, Path) else piece


def sample_of(pieces: list[Piece]) -> pa.Table:
    """All the rows if they are in one of the `pieces`. Otherwise as many, in blocks from everywhere, the last too."""
    if len(pieces) == 1:
        return read_piece(pieces[0])
    samples = []
    for table in map(read_piece, pieces):
        blocks = table.to_batches(len(table) // _BLOCKS_PER_PIECE + 1)[:: -len(pieces)]
        samples.append(pa.Table.from_batches(blocks, table.schema).combine_chunks())
    return joined(samples)


def by_key(tables: Iterable[pa.Table], key: Callable[[pa.Table], pa.Array], folder: Path) -> Iterator[pa.Table]:
    """Regroup rows so that those with the same key are in the same piece.

    Args:
        tables: The rows. All are read before the first piece is given.
        key: It gives each row's key. It is not called if the rows make only one piece.
        folder: Where to sort.

    Yields:
        Tables with the same columns. Each one's keys are below the next one's; within it, they are in any order.
    """
    with spooled(tables, folder) as pieces:
        if len(pieces) < 2:
            yield from pieces
            return
        unfinished = list[pa.Table]()
        for piece in _in_pieces(_sorted(pieces, key)):
            rows = joined([*unfinished, piece])
            last_key_at = pc.index(rows[_KEY], rows[_KEY][-1]).as_py()  # more rows with that key may follow
            unfinished = [rows[last_key_at:]]
            if last_key_at:
                yield rows[:last_key_at].drop_columns(_KEY)
        yield joined(unfinished).drop_columns(_KEY)


def _sorted(files: list[Piece], key: Callable[[pa.Table], pa.Array]) -> Iterator[pa.Table]:
    import duckdb

    columns = joined(pa.ipc.open_file(file).schema.empty_table() for file in files)

    def keyed(table: pa.Table) -> pa.Table:
        table = joined([columns, table])
        return table.append_column(_KEY, key(table))

    schema = keyed(columns).schema
    batches = (batch for file in files for batch in keyed(read_piece(file)).to_batches())
    try:
        with duckdb.connect(config={**_DUCKDB, "temp_directory": str(files[0].with_name("sorting"))}) as database:
            database.execute("SET enable_progress_bar = false")
            rows = database.from_arrow(pa.RecordBatchReader.from_batches(schema, batches)).order(_KEY)
            try:
                for batch in rows.to_arrow_reader(PIECE_BYTES // 2000 + 1):
                    yield pa.table(batch).cast(schema)
            finally:
                database.interrupt()  # or closing would wait for the whole sort
    except RuntimeError as error:  # this is how DuckDB passes Ctrl-C on
        raise (KeyboardInterrupt if "interrupted" in str(error) else error) from None
    except duckdb.Error as error:
        raise TrajsimError(f"Sorting in {files[0].parents[2]} failed ({error}); make room on that disk.") from None

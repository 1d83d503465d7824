"""Tables that may be larger than memory: held in part on disk, and sorted there."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

PIECE_BYTES = 96 << 20  # what is worked on at once
_BLOCKS_PER_PIECE = 512
_KEY = "sort key"


class Spool:
    """A list of small blocks of rows. Given a `folder`, all but a piece's worth go to a nameless file in it."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._file = None if folder is None else tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._blocks: list[pa.Table | tuple[int, int]] = []
        self._bytes = 0

    def add(self, table: pa.Table) -> list[pa.Table]:
        """Cut a table into blocks, append those, and give them."""
        rows = max(1, len(table) * PIECE_BYTES // (_BLOCKS_PER_PIECE * table.nbytes + 1))
        blocks = [table.slice(start, rows) for start in range(0, len(table), rows)]
        self._bytes += table.nbytes
        for block in blocks:
            if self._file is None or self._bytes <= PIECE_BYTES:
                self._blocks.append(block)
                continue
            packed = pa.BufferOutputStream()
            with pa.ipc.new_stream(packed, block.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                writer.write_table(block)
            self._blocks.append((self._file.seek(0, 2), self._file.write(packed.getvalue())))
        return blocks

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, number: int) -> pa.Table:
        block = self._blocks[number]
        if self._file is None or not isinstance(block, tuple):
            return block
        self._file.seek(block[0])
        return pa.ipc.open_stream(self._file.read(block[1])).read_all()

    def pieces(self) -> Iterator[pa.Table]:
        return in_pieces(self[number] for number in range(len(self)))

    def sample(self) -> pa.Table:
        """All the rows if they make one piece; otherwise about a piece of blocks, from everywhere."""
        stride = self._bytes // PIECE_BYTES + 1
        return joined([self[number] for number in sorted({*range(0, len(self), stride), len(self) - 1})])

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    """One table, with nulls where a part lacks a column."""
    return pa.concat_tables(tables, promote_options="default")


def in_pieces(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, in tables of a piece or a little more, and then the rest."""
    held = []
    size = 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= PIECE_BYTES:
            piece = joined(held)
            held = []
            size = 0
            yield piece
    if held:
        yield joined(held)


def by_key(tables: Iterable[pa.Table], key: Callable[[pa.Table], pa.Array], folder: Path | None) -> Iterator[pa.Table]:
    """The rows in pieces with the same columns, each piece's keys below the next one's; within a piece, in any order.

    All of `tables` is read before the first piece is given. Each piece of them is sorted and cut into blocks. The
    blocks are then read back by their first keys, and a row is let go once no unread block can hold its key.
    """
    runs = in_pieces(tables)
    first = list(islice(runs, 2))
    if len(first) < 2:
        yield from first
        return
    runs = chain(iter(first), runs)
    first = []
    with closing(Spool(folder)) as spool:
        starts = []
        columns = pa.table({})
        for run in runs:
            keys = key(run)
            run = run.append_column(_KEY, keys).take(pc.sort_indices(keys))
            starts += [block[_KEY][0].as_py() for block in spool.add(run)]
            columns = joined([columns, run.schema.empty_table()])
        held = [columns]
        size = 0
        for number in sorted(range(len(starts)), key=starts.__getitem__):
            if size >= PIECE_BYTES:
                rows = joined(held)
                done = pc.less(rows[_KEY], starts[number])
                rows, held, size = rows.filter(done), [rows.filter(pc.invert(done))], 0
                yield from [rows.drop_columns(_KEY)] if len(rows) else []
            held.append(spool[number])
            size += held[-1].nbytes
        yield joined(held).drop_columns(_KEY)

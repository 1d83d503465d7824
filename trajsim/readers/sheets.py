"""Read the cells under the header of a CSV or Excel file, all as text."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import TrajsimError, refuse_archive_bomb, refuse_zip_bomb
from trajsim.readers.contract import Sheet

_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_LONGEST_HEADER = 100_000  # characters
_LONGEST_LINE = 16 << 20  # bytes
_SPARE_CELLS = 8
_CELLS_AT_ONCE = 2_000_000

Score = Callable[[Sequence[str]], int]
Pick = Callable[[Sequence[str]], dict[str, int]]


class _Bounded(io.RawIOBase):
    """A file's bytes, unpacked if its name says so, up to a size in proportion to the file's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream = pa.input_stream(path)
        self.size = path.stat().st_size
        self.line = 0  # bytes since the last chunk with a line break
        self.total = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.stream.read(len(buffer))
        self.total += len(chunk)
        refuse_archive_bomb(self.total, self.size, str(self.path))
        self.line = 0 if b"\n" in chunk or b"\r" in chunk else self.line + len(chunk)
        if self.line > _LONGEST_LINE:
            raise TrajsimError(f"{self.path} has a line of over 16 MB, so it is no table; check the path.")
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self.stream.close()
        super().close()


def cell_text(value: object) -> str:
    """Spell a cell's `value` as text. A missing one is empty, and a whole number has no decimal point."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def stream_excel(path: Path, score: Score, pick: Pick) -> Iterator[Sheet]:
    """Read the worksheet of an .xlsx file whose top rows hold the best header, a chunk at a time.

    Args:
        path: The file.
        score: As in `stream_csv`.
        pick: As in `stream_csv`.

    Yields:
        The chosen columns, as text.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            refuse_zip_bomb(archive, path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            tops = [
                (sheet, number, [cell_text(cell).strip() for cell in row])
                for sheet in book.worksheets
                for number, row in enumerate(sheet.iter_rows(max_row=_TITLE_LINES, values_only=True), 1)
            ]
            header = max((cells for *_, cells in tops if any(cells)), key=score, default=None)
            if header is None:
                raise TrajsimError(f"{path} is empty; save or download it again.")
            places = pick(header)
            width = len(header) + 1
            # A long export goes on over several worksheets with the same header.
            starts = {sheet: number for sheet, number, cells in reversed(tops) if cells == header}
            rows = chain(*(s.iter_rows(min_row=n + 1, max_col=width, values_only=True) for s, n in starts.items()))
            chunks = iter(lambda: list(islice(rows, _CELLS_AT_ONCE // width + 1)), [])
            tables = (
                [pa.array(map(cell_text, cells), pa.string()) for cells in zip(*chunk, strict=True)] for chunk in chunks
            )
            yield from _sheets(tables, header, places)
    except TrajsimError:
        raise
    except (zipfile.BadZipFile, LookupError, OSError, SyntaxError, ValueError) as error:
        raise TrajsimError(f"{path} is not a sound Excel workbook ({error}); save it as .xlsx or CSV again.") from None


def read_csv(path: Path, score: Score, pick: Pick, encoding: str | None) -> Sheet:
    """Return all the chunks of `stream_csv` as one sheet. The parameters are the same."""
    sheets = list(stream_csv(path, score, pick, encoding))
    dropped = sum((Counter(sheet.dropped) for sheet in sheets), Counter[str]())
    return Sheet(pa.concat_tables(sheet.table for sheet in sheets), sheets[0].names, dropped)


def stream_csv(path: Path, score: Score, pick: Pick, encoding: str | None) -> Iterator[Sheet]:
    """Read a CSV file, perhaps compressed, a chunk at a time.

    Args:
        path: The file.
        score: Counts the names that it knows in a row. The header is the first of the top rows with the most.
        pick: Gives the position of each role in the header.
        encoding: The file's encoding, or None for UTF-8.

    Yields:
        The chosen columns, as text. There is always a chunk.
    """
    import pandas as pd

    encoding = encoding or "utf-8-sig"

    def opened() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedReader(_Bounded(path), 1 << 20), encoding=encoding)

    try:
        with opened() as text:
            lines = list(islice(iter(lambda: text.readline(_LONGEST_HEADER), ""), _TITLE_LINES))
        if any("\0" in line for line in lines):
            raise UnicodeError
        titles, separator, header = max(_splits(lines), key=lambda split: score(split[2]), default=(0, "", []))
        if not any(header):
            raise TrajsimError(f"{path} is empty; save or download it again.")
        places = pick(header)
        with opened() as text:
            for _ in range(titles + 1):
                text.readline()
            width = len(header) + _SPARE_CELLS
            chunks = pd.read_csv(
                text,
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                chunksize=_CELLS_AT_ONCE // width + 1,
            )
            tables = ([pa.array(chunk[place], pa.string()) for place in range(width)] for chunk in chunks)
            yield from _sheets(tables, header, places)
    except (UnicodeError, csv.Error):
        raise TrajsimError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, or name its encoding "
            "with `encoding` (such as cp1252 or utf-16)."
        ) from None
    except LookupError:
        raise TrajsimError(f"{encoding!r} is not an encoding; use a name such as cp1252 or utf-16.") from None
    except (pd.errors.ParserError, OSError) as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise TrajsimError(f"{path} can't be read below its header ({cause}); mend or export it again.") from None


def _splits(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each way to read each line as a header: the line's number, the separator and the cells."""
    for number, line in enumerate(lines):
        if not line.strip(_SEPARATORS + "\n"):
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield number, separator, [cell.strip() for cell in cells]


def _sheets(chunks: Iterable[list[pa.Array]], header: Sequence[str], places: dict[str, int]) -> Iterator[Sheet]:
    """Take the wanted columns from chunks of text cells, leaving out rows that overrun the header."""
    names = {role: header[place] for role, place in places.items()}
    yield Sheet(pa.table({role: pa.array([], pa.string()) for role in places}), names, {}, header)
    for cells in chunks:
        table = pa.table({role: pc.utf8_trim_whitespace(cells[place]) for role, place in places.items()})
        beyond = pc.binary_join_element_wise(*cells[len(header) :], "")
        fits = pc.equal(pc.utf8_trim_whitespace(beyond), "")
        filled = pc.not_equal(pc.binary_join_element_wise(*table.columns, ""), "")
        yield Sheet(table.filter(pc.and_(fits, filled)), names, {"more cells than the header": fits.false_count})

"""Read the cells under the header of a CSV file, all as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import TrajsimError, refuse_archive_bomb
from trajsim.readers.columns import SHAPE
from trajsim.readers.contract import Sheet

_SEPARATORS = ",;\t| "
TITLE_LINES = 100
_LONGEST_HEADER = 100_000  # characters
_LONGEST_LINE = 16 << 20  # bytes
_SPARE_CELLS = 8
CELLS_AT_ONCE = 2_000_000

_VALUE = re.compile(r"[+-]?\d+([.,]\d+)?|(\d[\d./-]{5,9}[T ])?\d\d?:\d\d[\d:.+Z-]*")  # a number or a time
_DEGREES = r"^[+-]?\d+\.\d+$"


class HeaderRules(NamedTuple):
    """How to tell a table's header among its top rows, and how to choose the columns."""

    score: Callable[[Sequence[str]], int]  # it counts the names that it knows in a row; the first with the most wins
    pick: Callable[[Sequence[str]], dict[str, int]]  # it gives the position of each role in the header
    guess: Callable[[Sequence[Sequence[str]]], Callable[[Sequence[str]], dict[str, int]]] | None = None

    def without_a_header(
        self, rows: Sequence[Sequence[str]], more: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, int]]:
        """Number the columns of some first `rows` from 1, add `more` names, and give those and each role's position.

        `guess` makes a `pick` of the rows.
        """
        header = [*map(str, range(1, len(rows[0]) + 1)), *more]
        return header, (self.guess(rows) if self.guess else self.pick)(header)


class Top(NamedTuple):
    """What the first lines of a CSV file show."""

    skipped: int  # lines, the header included
    separator: str
    header: list[str]
    places: dict[str, int]  # the position of each role
    above: int  # rows of data above the header
    titles: list[list[str]]  # all the rows above it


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


def is_data(cells: Sequence[str]) -> bool:
    """Tell whether the `cells` of a row hold values such as positions and times, as no header or title does."""
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells) >= 2 or any(map(SHAPE.match, cells))


def read_csv(path: Path, rules: HeaderRules, encoding: str | None) -> Sheet:
    """Return all the chunks of `stream_csv` as one sheet. The parameters are the same."""
    sheets = list(stream_csv(path, rules, encoding))
    dropped = sum((Counter(sheet.dropped) for sheet in sheets), Counter[str]())
    return Sheet(pa.concat_tables(sheet.table for sheet in sheets), sheets[0].names, dropped)


def stream_csv(path: Path, rules: HeaderRules, encoding: str | None) -> Iterator[Sheet]:
    """Read the columns that `rules` choose from a CSV file, perhaps compressed, as text and a chunk at a time.

    There is always a chunk. Without an `encoding`, the file is UTF-8.
    """
    import pandas as pd

    with opened_csv(path, rules, encoding) as (top, text):
        width = len(top.header) + _SPARE_CELLS
        chunks = pd.read_csv(
            text,
            sep=top.separator,
            names=range(width),
            index_col=False,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=CELLS_AT_ONCE // width + 1,
        )
        tables = ([pa.array(chunk[place], pa.string()) for place in chunk] for chunk in chunks)
        sheets = sheets_of((unswallowed(cells, top, path) for cells in tables), top.header, top.places)
        yield next(sheets)._replace(dropped={"above the header": top.above}, separator=top.separator)
        yield from sheets


@contextmanager
def opened_csv(path: Path, rules: HeaderRules, encoding: str | None) -> Iterator[tuple[Top, TextIO]]:
    """Give the top of the CSV file at `path` by some `rules`, and the text below. Without an `encoding` it is UTF-8."""
    import pandas as pd

    encoding = encoding or "utf-8-sig"

    def opened() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedReader(_Bounded(path), 1 << 20), encoding=encoding)

    try:
        with opened() as text:
            lines = list(islice(iter(lambda: text.readline(_LONGEST_HEADER), ""), TITLE_LINES))
        if any("\0" in line for line in lines):
            raise UnicodeError
        top = _top(lines, rules, path)
        with opened() as text:
            for _ in range(top.skipped):
                text.readline()
            yield top, text
    except (UnicodeError, csv.Error):
        raise TrajsimError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, or name its encoding "
            "with `encoding` (such as cp1252 or utf-16)."
        ) from None
    except (IndexError, KeyError):
        raise
    except LookupError:
        raise TrajsimError(f"{encoding!r} is not an encoding; use a name such as cp1252 or utf-16.") from None
    except (pd.errors.ParserError, OSError) as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise TrajsimError(f"{path} can't be read below its header ({cause}); mend or export it again.") from None


def unswallowed(cells: list[pa.Array], top: Top, path: Path) -> list[pa.Array]:
    """Give the `cells` below the `top` of the file at `path`, unless a stray quotation mark has joined rows in one."""
    columns = len(top.header)
    line = f"([^\n]*[{top.separator}]){{{columns - 1}}}"
    for column in cells[:columns] if columns > 2 else ():
        broken = column.filter(pc.match_substring(column, "\n"))
        if swallowed := broken.filter(pc.match_substring_regex(broken, f"\n{line}")):
            start = swallowed[0].as_py().partition("\n")[0][:40]
            raise TrajsimError(f"{path} has an open quotation mark before {start!r}, which hides rows; remove it.")
    return cells


def _splits(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each way to read each line as a header: the line's number, the separator and the cells."""
    for number, line in enumerate(lines):
        if not line.strip(_SEPARATORS + "\n"):
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield number, separator, [cell.strip() for cell in cells]


def _top(lines: list[str], rules: HeaderRules, path: Path) -> Top:
    splits = list(_splits(lines))
    rows_as_wide = Counter((separator, len(cells)) for _, separator, cells in splits)

    def merit(split: tuple[int, str, list[str]]) -> tuple[int, bool]:
        """Among rows with as many known names, one that is split like most of the file comes first."""
        _, separator, cells = split
        is_split = separator != " " and len(cells) > 1
        return rules.score(cells), is_split and 2 * rows_as_wide[separator, len(cells)] * len(_SEPARATORS) > len(splits)

    number, separator, header = max(splits, key=merit, default=(0, "", []))
    if not any(header):
        raise TrajsimError(f"{path} is empty; save or download it again.")
    data = [split for split in splits if is_data(split[2])]
    own = [split for split in data if split[0] == number]
    if own and rules.score(header) <= rules.score([""] * len(header)):  # no name in it is known
        separator = max(own, key=lambda split: (split[1] != " ", len(split[2])))[1]
        rows = [cells for at, used, cells in splits if used == separator and at >= number]
        return Top(number, separator, *rules.without_a_header(rows), 0, [])
    above = sum(at < number and used == separator and len(cells) == len(header) for at, used, cells in data)
    titles = [cells for at, used, cells in splits if at < number and used == separator]
    return Top(number + 1, separator, header, rules.pick(header), above, titles)


def sheets_of(chunks: Iterable[list[pa.Array]], header: Sequence[str], places: dict[str, int]) -> Iterator[Sheet]:
    """Take the columns at `places` from `chunks` of text cells, leaving out rows whose cells may have slipped.

    There is always a sheet, with the `header`.
    """
    names = {role: header[place] for role, place in places.items()}
    yield Sheet(pa.table({role: pa.array([], pa.string()) for role in places}), names, {}, header)
    for cells in chunks:
        table = pa.table({role: pc.utf8_trim_whitespace(cells[place]) for role, place in places.items()})
        fits = _is_blank(cells[len(header) :])
        if fits.false_count and _stray_separators_come_last(places):
            placed = pc.and_(*(pc.match_substring_regex(table[axis], _DEGREES) for axis in ("lon", "lat")))
            fits = pc.or_(fits, placed.combine_chunks())
        is_empty = _is_blank(table.columns)
        if pc.any(is_empty).as_py():
            is_empty = _is_blank(cells)
        kept = pc.and_not(fits, is_empty)
        others = pa.table({name: cells[place] for place, name in enumerate(header) if place not in places.values()})
        dropped = {"more cells than the header": fits.false_count}
        yield Sheet(table.filter(kept), names, dropped, header, others=others.filter(kept) if others else None)


def _is_blank(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(pc.binary_join_element_wise(*columns, "")), "")


def _stray_separators_come_last(places: dict[str, int]) -> bool:
    """Tell whether a row with too many cells is sound if its coordinates are in their place.

    It is, unless a column that is not used lies between those and a later one that matters.
    """
    if not {"lon", "lat"} <= places.keys():
        return False
    last = max(places["lon"], places["lat"])
    later = sorted(place for role, place in places.items() if place > last and role not in ("speed", "heading"))
    return set(range(last + 1, max(later, default=last))) <= set(places.values())

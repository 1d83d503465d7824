"""Read the worksheets of an Excel workbook, all as text."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from trajsim._support import TrajsimError, refuse_zip_bomb
from trajsim.data import SKIPPED_WORKSHEET
from trajsim.readers import values
from trajsim.readers.contract import Sheet
from trajsim.readers.sheets import CELLS_AT_ONCE, TITLE_LINES, HeaderRules, cell_text, is_data, sheets_of

SHEET = "@sheet"  # a column with the name of each row's worksheet
NOT_OF_FIXES = "on a worksheet without fixes"
_NEAR = 0.05  # of a coordinate's size; a number this close to the first fix's is taken for a coordinate too


class _Table(NamedTuple):
    """The rows of one worksheet."""

    worksheet: Any
    name: str  # of the worksheet on which its header stands
    header: list[str]
    places: dict[str, int]
    skipped: int  # rows, the header included


@contextmanager
def worksheets_of(path: Path) -> Iterator[list[Any]]:
    """Open the worksheets of the .xlsx file at `path`, and turn any damage found while reading into one sentence."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            refuse_zip_bomb(archive, path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for worksheet in book.worksheets:
                worksheet.reset_dimensions()  # the size that a file states may be stale
            yield book.worksheets
    except TrajsimError:
        raise
    except (zipfile.BadZipFile, LookupError, OSError, SyntaxError, ValueError) as error:
        raise TrajsimError(f"{path} is not a sound Excel workbook ({error}); save it as .xlsx or CSV again.") from None


def text_rows(worksheet: Any, spell: Callable[[object], str] = cell_text, most: int | None = None) -> list[list[str]]:
    """Give the rows of a `worksheet`, or at `most` so many, with each cell's value as `spell` writes it."""
    return [[spell(cell).strip() for cell in row] for row in worksheet.iter_rows(max_row=most, values_only=True)]


def stream_excel(path: Path, rules: HeaderRules) -> Iterator[Sheet]:
    """Read the fixes on every worksheet of the .xlsx file at `path`, a chunk at a time, with these header `rules`.

    A worksheet has its own header, or goes on from the one before. If no column tells vehicles apart, worksheets do.
    """
    with worksheets_of(path) as worksheets:
        tables, other_rows, judged = _tables(worksheets, path, rules)
        for table in tables:
            if table.places.keys().isdisjoint({"trip", "person"}) and len({each.name for each in tables}) > 1:
                table.places["person"] = len(table.header) - 1
            yield from sheets_of(_chunks(table), table.header, table.places)
        empty = next(sheets_of([], table.header, table.places))
        yield empty._replace(dropped={NOT_OF_FIXES: other_rows}, judged=judged)


def _tables(worksheets: Sequence[Any], path: Path, rules: HeaderRules) -> tuple[list[_Table], int, list[str]]:
    """Find the worksheets of fixes, count the rows of the others, and say whether one of those holds numbers."""
    tops = [(sheet, rows) for sheet in worksheets if any(map(any, rows := text_rows(sheet, most=TITLE_LINES)))]
    if not tops:
        raise TrajsimError(f"{path} is empty; save or download it again.")

    def best_row(rows: list[list[str]]) -> int:
        return max(range(len(rows)), key=lambda at: (rules.score(rows[at]), any(rows[at])))

    def table_of(sheet: Any, rows: list[list[str]]) -> _Table:
        at = best_row(rows)
        if is_data(rows[at]):
            header, places = rules.without_a_header(rows[at:], [SHEET])
            return _Table(sheet, sheet.title, header, places, at)
        header = [*rows[at], SHEET]
        return _Table(sheet, sheet.title, header, rules.pick(header), at + 1)

    main_sheet, main_rows = max(
        tops, key=lambda top: (rules.score(top[1][best_row(top[1])]), any(map(is_data, top[1])))
    )
    main = table_of(main_sheet, main_rows)
    columns = [main.places[role] for role in ("lon", "lat") if role in main.places]
    first_fix = next(
        (_numbers(row)[columns] for row in main_rows if is_data(row) and len(row) > max(columns, default=0)), None
    )

    def columns_near_it(row: list[str]) -> list[list[int]]:
        axes = () if first_fix is None else first_fix
        return [np.flatnonzero(np.abs(_numbers(row) - axis) <= _NEAR * abs(axis)).tolist() for axis in axes]

    tables: list[_Table] = []
    other_rows = 0
    judged = []
    for sheet, rows in tops:
        best = rows[best_row(rows)]
        first = next(row for row in rows if any(row))
        near = columns_near_it(first)
        if sheet is main_sheet:
            tables.append(main)
        elif not is_data(best) and rules.score([*best, SHEET]) >= rules.score(main.header):
            tables.append(table_of(sheet, rows))
        elif near and all(column in found for column, found in zip(columns, near, strict=True)):
            name = tables[-1].name if tables and main.header[0] != "1" else sheet.title
            tables.append(main._replace(worksheet=sheet, name=name, places=dict(main.places), skipped=0))
        elif columns and sum(all(columns_near_it(row)) for row in rows if is_data(row)) > max(len(rows) / 2, 1):
            raise TrajsimError(
                f"The worksheet {sheet.title!r} of {path} holds positions under other names than {main.name!r}; "
                "give both the same header."
            )
        else:
            other_rows += sum(any(cell is not None for cell in row) for row in sheet.iter_rows(values_only=True))
            judged += [SKIPPED_WORKSHEET] if sum(map(is_data, rows)) > 1 else []
    return tables, other_rows, judged


def _numbers(row: list[str]) -> Any:
    return values.numbers(pa.array(row, pa.string()))


def _chunks(table: _Table) -> Iterator[list[pa.Array]]:
    """Yield a table's columns, with the worksheet's name as the last of them, and then one for what overruns them."""
    width = len(table.header)
    rows = table.worksheet.iter_rows(min_row=table.skipped + 1, max_col=width, values_only=True)
    while chunk := list(islice(rows, CELLS_AT_ONCE // width + 1)):
        filled = [row for row in chunk if any(cell is not None for cell in row)]
        *own, beyond = [pa.array([cell_text(row[at]) for row in filled], pa.string()) for at in range(width)]
        yield [*own, pa.repeat(table.name, len(filled)), beyond]

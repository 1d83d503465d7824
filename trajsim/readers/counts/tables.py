"""Tables of counts or trips, from CSV or Excel, as text."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Floats, TrajsimError, parquet_columns
from trajsim.readers import values
from trajsim.readers.columns import find_columns
from trajsim.readers.excel import SHEET, text_rows, worksheets_of
from trajsim.readers.sheets import TITLE_LINES, HeaderRules, cell_text, read_csv

Score = Callable[[Sequence[str]], int]
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,2}(?:\.\d{3})+"


def read_table(path: Path, score: Score, encoding: str | None) -> tuple[pd.DataFrame, Counter[str]]:
    """Read all the columns of a table as text.

    Args:
        path: A CSV, Excel or Parquet file.
        score: It counts the names that it knows in a row. The first row with the most is the header.
        encoding: That of a CSV file, or None for UTF-8.

    Returns:
        The table, and the rows that were left out, by cause.
    """
    is_excel = path.suffix.lower() in (".xlsx", ".xlsm")
    if encoding and (is_excel or parquet_columns(path)):
        raise TrajsimError(f"`encoding` has no effect on {path}; drop it.")
    if is_excel:
        return _joined_worksheets(path, score)
    if parquet_columns(path):
        return pd.read_parquet(path).astype(object).map(_text), Counter()

    def every_column(header: Sequence[str]) -> dict[str, int]:
        return {str(place): place for place in range(len(header))}

    sheet = read_csv(path, HeaderRules(score, every_column), encoding)
    cells = sheet.table.to_pandas().replace(r"^'(?=[-=+@])", "", regex=True)  # as a spreadsheet reads such text
    return _frame(cells.to_numpy(object), list(sheet.names.values()), path), +Counter(sheet.dropped)


def _text(cell: object) -> str:
    if isinstance(cell, dt.timedelta):  # as Excel holds 24:00
        return cell_text(cell.total_seconds())
    if isinstance(cell, dt.datetime) and cell.year <= 1900:
        return f"{cell.hour + 24 * (cell.year == 1900)}:{cell.minute:02d}"
    if isinstance(cell, float) and cell == cell and not cell.is_integer():
        return f"{cell:.10f}"  # so that it never looks like a number with its thousands set off
    return cell_text(cell).strip()


def _frame(cells: object, header: Sequence[str], path: Path) -> pd.DataFrame:
    if twice := [name for name, times in Counter(header).items() if name and times > 1]:
        raise TrajsimError(f"{path} has two columns called {twice[0]!r}; rename one.")
    return pd.DataFrame(cells, columns=[name or f"@{place}" for place, name in enumerate(header)], dtype=object)


def _joined_worksheets(path: Path, score: Score) -> tuple[pd.DataFrame, Counter[str]]:
    """Join the worksheets that have the best known header. A cell with an error, such as #N/A, is empty."""
    from openpyxl.cell.cell import ERROR_CODES

    def spell(cell: object) -> str:
        return "" if cell in ERROR_CODES else _text(cell)

    with worksheets_of(path) as worksheets:
        sheets = {each.title: _filled(text_rows(each, spell)) for each in worksheets}
    scores = {name: [score(row) for row in rows[:TITLE_LINES]] for name, rows in sheets.items() if rows}
    if not scores:
        raise TrajsimError(f"{path} is empty; save or download it again.")
    best = max(map(max, scores.values()))
    frames = []
    dropped = Counter[str]()
    for name, of_rows in scores.items():
        rows = sheets[name]
        if max(of_rows) < best:
            dropped["on a worksheet with another header"] += len(rows)
        else:
            at = of_rows.index(best)
            frames.append(_frame(rows[at + 1 :], rows[at], path).assign(**{SHEET: name}))
    return pd.concat(frames, ignore_index=True).fillna(""), dropped


def _filled(rows: list[list[str]]) -> list[list[str]]:
    """Give the rows that hold anything, all as wide as the last column that does."""
    rows = [row for row in rows if any(row)]
    width = max((place + 1 for row in rows for place, cell in enumerate(row) if cell), default=0)
    return [(row + [""] * width)[:width] for row in rows]


def roles_in(table: pd.DataFrame, chosen: Mapping[str, str], usual: Mapping[str, str], path: Path) -> dict[str, str]:
    """Name the column of a `table` at `path` for each role, by the user's `chosen` names or else the `usual` ones."""
    header = list(table.columns)
    found = find_columns(header, chosen, usual)
    if "time" in found:  # that is how a lone column of dates comes back
        found["date"] = found.pop("time")
    for role, name in chosen.items():
        if name and role not in found:
            raise TrajsimError(f"{path} has no column {name!r} (it has: {listed_columns(table)}); correct `columns`.")
    return {role: header[place] for role, place in found.items()}


def listed_columns(table: pd.DataFrame) -> str:
    """Give the first column names of a `table`, for a message."""
    return ", ".join(name[:40] for name in table.columns[:30] if not name.startswith("@"))


def amounts(cells: pd.Series, path: Path, *, are_whole: bool) -> Floats:
    """Read numbers of vehicles, whose thousands may be set off. A cell without a number gives NaN.

    `are_whole` says whether such numbers usually have no fractions.
    """
    text = cells.str.replace("(?<=\\d)[ '\u00a0\u202f\u2019](?=\\d{3})", "", regex=True)
    text = text.str.replace(r"([.,])(?=(?:\d{3}\1)*\d{3}(?!\1)[.,]\d+$)", "", regex=True)
    has_mark = text.str.fullmatch(r"[\d.,]*\d[.,]\d+")
    is_grouped = text.str.fullmatch(_GROUPED)
    if is_grouped.any() and (is_grouped == has_mark).all():
        has_small_ones = text.str.fullmatch(r"\d{1,3}").any()
        if are_whole and not has_small_ones and text.str.fullmatch(r"\d+\.\d{3}").any():
            raise TrajsimError(
                f"In {path}, {text[is_grouped].iloc[0]} could have a decimal point or a separator of thousands; "
                "save the numbers without either."
            )
        if are_whole or has_small_ones:
            text = text.str.replace("[.,]", "", regex=True)
    numbers = values.numbers(pa.array(text, pa.string()))
    return np.where(np.isfinite(numbers), numbers, np.nan)

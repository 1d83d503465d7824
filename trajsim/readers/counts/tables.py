"""Open a table of counts, sites or trips: CSV, Excel, Parquet or a GIS layer.

Every column is categorical text. All that follows reads a column's distinct values, and never its rows one by one.
"""

import csv
import datetime as dt
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from trajsim._support import Array, Bools, TrajsimError, open_parquet, parquet_columns, unpacked
from trajsim.readers.counts.layouts import apply_layout
from trajsim.readers.counts.sources import Source
from trajsim.readers.excel import text_rows, worksheets_of
from trajsim.readers.sheets import TITLE_LINES, HeaderRules, Top, cell_text, is_data, opened_csv, unswallowed

Score = Callable[[Sequence[str]], int]
WORKSHEET = "worksheet"  # a column with the name of each row's worksheet
_LAYERS = (".geojson", ".gpkg", ".shp", ".fgb")
_OTHER_FORMATS = (b"{", b"[", b"<", b"%PDF", b"PK\x03\x04", b"\x89", b"\xd0\xcf", b"\xff\xd8", b"SQLite")
_AT_ONCE = 24 << 20  # characters
_MANY_VALUES = 50_000  # in one chunk; a column with more, and of an unknown name, numbers the rows


def open_table(source: Source, score: Score, kinds: str) -> pd.DataFrame:
    """Read a table, and give its `source` the options of a known layout.

    Args:
        source: The file.
        score: It counts the names that it knows in a row. The first row with the most is the header.
        kinds: The kinds of file that are read, for the refusal of any other.

    Returns:
        The table. Without a header its columns are numbered from 1. Its `attrs` have a CSV file's `separator`.
    """
    suffix = source.path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        table = _worksheets(source, score)
    elif parquet_columns(source.path):
        with open_parquet(source.path) as file:
            batches = ([_coded(each) for each in batch.columns] for batch in file.iter_batches(1 << 20))
            table = _joined(batches, file.schema_arrow.names, score, source)
    elif suffix in _LAYERS:
        table = _layer(source)
    else:
        with source.path.open("rb") as raw:
            start = unpacked(raw).read(4096).removeprefix(b"\xef\xbb\xbf")
        is_wide_text = source.options.encoding or start.startswith((b"\xff\xfe", b"\xfe\xff"))
        is_binary = b"\0\0" in start or (b"\0" in start and not is_wide_text)
        table = pd.DataFrame() if is_binary or start.lstrip().startswith(_OTHER_FORMATS) else _csv(source, score)
    if len(table.columns) < 2:
        raise TrajsimError(f"{source} is of an unknown kind; give {kinds}.")
    table = table.drop(columns="trajsim_seal", errors="ignore")
    first_row = table.iloc[0] if len(table) and not has_header(table) else table.columns
    apply_layout(",".join(first_row), source)
    return table


def has_header(table: pd.DataFrame) -> bool:
    """Tell whether the columns of a `table` have names, and not just numbers."""
    return list(table.columns[:2]) != ["1", "2"]


def listed_columns(table: pd.DataFrame) -> str:
    """Say which columns a `table` has, for a message."""
    if not has_header(table) and len(table):
        cells = ", ".join(f"{name}={cell[:40]}" for name, cell in list(table.iloc[0].items())[:15])
        return f"it has no header, so its columns go by their positions: {cells}"
    return "it has: " + ", ".join(name[:40] for name in table.columns[:30] if not name.startswith("@"))


def distinct(column: pd.Series) -> list[str]:
    """Give the texts that a `column` may hold, in the order of their codes."""
    return list(column.cat.categories)


def each_row(column: pd.Series, of_distinct: Sequence[Any] | Array) -> Array:
    """Give each row of a `column` what some values `of_distinct` hold for its text."""
    return np.asarray(np.asarray(of_distinct)[column.array.codes])


def constant(text: str, rows: int) -> pd.Categorical:
    """Make a column of so many `rows`, all with one `text`."""
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [text])


def only(table: pd.DataFrame, is_kept: Bools) -> pd.DataFrame:
    """Give the rows of a `table` for which `is_kept` holds, without the texts that only the others had."""
    if is_kept.all():
        return table
    kept = pd.DataFrame({name: _without_unused(table[name].array[is_kept]) for name in table}, copy=False)
    kept.attrs = table.attrs
    return kept


def _without_unused(column: pd.Categorical) -> pd.Categorical:
    is_used = np.zeros(len(column.categories), np.bool_)
    is_used[column.codes] = True
    return pd.Categorical.from_codes((np.cumsum(is_used, dtype=np.int32) - 1)[column.codes], column.categories[is_used])


def of_arrow(table: pa.Table, source: Source) -> pd.DataFrame:
    """Code an Arrow `table` from a `source` as `open_table` does."""
    columns = [_coded(column.combine_chunks()) for column in table.columns]
    return _joined([columns], table.column_names, lambda _: 1, source)


def _coded(column: pa.Array) -> pd.Categorical:
    if pa.types.is_nested(column.type):
        return constant("", len(column))
    plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    coded = plain.cast(pa.string() if pa.types.is_null(plain.type) else plain.type).dictionary_encode("encode")
    which, texts = pd.factorize(np.array([_text(each) for each in coded.dictionary.to_pylist()], object))
    return pd.Categorical.from_codes(which[coded.indices.to_numpy()], texts)


def _text(cell: object) -> str:
    if isinstance(cell, dt.timedelta):  # as Excel holds 24:00
        return f"{cell // dt.timedelta(hours=1)}:{cell.seconds // 60 % 60:02d}"
    if isinstance(cell, dt.datetime) and cell.year <= 1900:
        return f"{cell.hour + 24 * (cell.year == 1900)}:{cell.minute:02d}"
    if isinstance(cell, float) and cell == cell and not cell.is_integer():
        return f"{cell:.10f}"  # so that it never looks like a number with its thousands set off
    return cell.hex() if isinstance(cell, bytes) else cell_text(cell).strip()


def _csv(source: Source, score: Score) -> pd.DataFrame:
    with opened_csv(source.path, HeaderRules(score, lambda _: {}), source.take("encoding")) as (top, text):
        source.left_out["above the header"] += top.above
        _heed_titles(top.titles, source)
        table = _joined(_chunks(text, top, source), _with_upper_row(top.header, top.titles), score, source)
    table.attrs["separator"] = top.separator
    return table


def _heed_titles(titles: Sequence[Sequence[str]], source: Source) -> None:
    if any(re.search(r"(?i)\b(period|hour|interval|time|minute)s? ending\b", " ".join(row)) for row in titles):
        source.assume({"labelled_by": "end"})


def _chunks(text: TextIO, top: Top, source: Source) -> Iterator[list[pd.Categorical]]:
    """Yield the columns of the `text` below the `top` of a `source`, some rows at a time."""
    names = [str(place) for place in range(len(top.header))]
    ragged: list[list[str]] = []

    def mend(row: Any) -> str:
        cells = next(csv.reader(io.StringIO(row.text), delimiter=top.separator, skipinitialspace=True), [])
        if "".join(cells[len(names) :]).strip():
            source.left_out["more cells than the header"] += 1
        else:
            ragged.append((cells + [""] * len(names))[: len(names)])
        return "skip"

    parsing = arrow_csv.ParseOptions(delimiter=top.separator, newlines_in_values=True, invalid_row_handler=mend)
    coding = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())))
    while piece := text.read(_AT_ONCE) + text.readline():
        for _ in range(TITLE_LINES):  # a cell in quotation marks may have line breaks
            if '"' not in piece or not piece.count('"') % 2:
                break
            piece += text.readline()
        content = piece.encode() + b"\n"
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names)
        rows = arrow_csv.read_csv(pa.py_buffer(content), reading, parsing, coding)
        mended = [pa.array(each).dictionary_encode() for each in zip(*ragged, strict=True)]
        ragged.clear()
        for columns in filter(None, ([each.combine_chunks() for each in rows.columns], mended)):
            unswallowed([each.dictionary for each in columns], top, source.path)
            texts = [pd.Index(each.dictionary.to_numpy(zero_copy_only=False), object) for each in columns]
            yield [
                pd.Categorical.from_codes(each.indices.to_numpy(), own, validate=False)
                for each, own in zip(columns, texts, strict=True)
            ]


def _is_filled(columns: Iterable[pd.Categorical], rows: int) -> Bools:
    is_filled = np.zeros(rows, np.bool_)
    for column in columns:
        has_text = np.asarray(column.categories.astype(str).str.strip() != "")
        if has_text.all():
            return ~np.zeros(rows, np.bool_)
        if has_text.any():
            is_filled |= has_text[column.codes]
    return is_filled


def _repeated(header: Sequence[str]) -> list[str]:
    return [name for name, times in Counter(header).items() if name and times > 1]


def _refuse_equal_names(header: Sequence[str], source: Source) -> None:
    if twice := _repeated(header):
        raise TrajsimError(f"{source} has two columns called {twice[0]!r}; rename one.")


def _with_upper_row(header: list[str], titles: Sequence[Sequence[str]]) -> list[str]:
    """Tell equal names in a `header` apart by one of the `titles` above it, whose cells may span several columns."""
    if not (twice := _repeated(header)):
        return header
    start = min(map(header.index, twice))
    for title in reversed(titles):
        upper = pd.Series([*title, *[""] * len(header)][: len(header)]).replace("", None).ffill().fillna("")
        names = [f"{upper[at]} {name}".strip() if name and at >= start else name for at, name in enumerate(header)]
        if not _repeated(names):
            return names
    return header


def _joined(
    chunks: Iterable[Sequence[pd.Categorical]], header: Sequence[str], score: Score, source: Source
) -> pd.DataFrame:
    """Join the `chunks` of the columns under a `header`, with their texts trimmed. Empty rows are left out."""
    _refuse_equal_names(header, source)
    pieces: dict[int, list[Array]] = {place: [] for place in range(len(header))}
    codes: dict[int, dict[str, int]] = {place: {} for place in pieces}
    named = {*source.options.columns.values(), *source.options.where}
    for chunk in chunks:
        is_filled = _is_filled(chunk, len(chunk[0]))
        for place in list(pieces):
            column = chunk[place] if is_filled.all() else _without_unused(chunk[place][is_filled])
            is_new_each_row = len(column.categories) == len(column) > _MANY_VALUES and not pieces[place]
            if is_new_each_row and not score([header[place]]) and named.isdisjoint([header[place], str(place + 1)]):
                pieces[place] = []
                del codes[place]
            if place not in codes:
                pieces[place].append(np.zeros(len(column), np.int8))
                continue
            known = codes[place]
            own = [known.setdefault(text, len(known)) for text in column.categories.tolist()]
            pieces[place].append(np.array(own, np.min_scalar_type(-len(known) - 1))[column.codes])
    columns = {}
    for place, name in enumerate(header):
        texts = pd.Index(list(codes.pop(place, [""])), dtype=str).str.strip()
        texts = texts.str.replace(r'^"(.*)"$', r"\1", regex=True)  # after a blank, quotation marks are left on
        which, texts = pd.factorize(texts.str.replace(r"^'([-=+@])", r"\1", regex=True))  # as a spreadsheet reads it
        of_rows = np.concatenate([np.empty(0, np.int8), *pieces.pop(place)])
        of_rows = of_rows if len(texts) == len(which) else which.astype(of_rows.dtype)[of_rows]
        columns[name or f"@{place}"] = pd.Categorical.from_codes(of_rows, texts, validate=False)
    return pd.DataFrame(columns, copy=False)


def _of_frame(frame: pd.DataFrame, source: Source) -> pd.DataFrame:
    return _joined([[pd.Categorical(frame[name]) for name in frame]], list(frame.columns), lambda _: 1, source)


def _layer(source: Source) -> pd.DataFrame:
    import geopandas

    try:
        frame = geopandas.read_file(source.path)
        shapes = frame.geometry.to_crs("EPSG:4326") if frame.crs else frame.geometry
    except (AttributeError, OSError, RuntimeError, ValueError) as error:
        raise TrajsimError(f"{source} is not a sound GIS layer ({error}); save it again.") from None
    cells = pd.DataFrame(frame).assign(**{shapes.name: shapes.to_wkt()}).astype(object)
    return _of_frame(cells.where(cells.notna(), None).map(_text), source)


def _worksheets(source: Source, score: Score) -> pd.DataFrame:
    """Join the worksheets that have the best known header. A cell with an error, such as #N/A, is empty."""
    from openpyxl.cell.cell import ERROR_CODES

    def spell(cell: object) -> str:
        return "" if cell in ERROR_CODES else _text(cell)

    with worksheets_of(source.path) as worksheets:
        sheets = {each.title: _filled(text_rows(each, spell)) for each in worksheets}
    scores = {name: [score(row) for row in rows[:TITLE_LINES]] for name, rows in sheets.items() if rows}
    if not scores:
        raise TrajsimError(f"{source} is empty; save or download it again.")
    best = max(map(max, scores.values()))
    frames = {}
    for name, of_rows in scores.items():
        rows = sheets[name]
        if max(of_rows) < best:
            source.left_out["on a worksheet with another header"] += len(rows)
            continue
        at = of_rows.index(best)
        _heed_titles(rows[:at], source)
        if not best and is_data(rows[at]):
            rows = [[str(place + 1) for place in range(len(rows[at]))], *rows]
        header = [each or f"@{place}" for place, each in enumerate(_with_upper_row(rows[at], rows[:at]))]
        _refuse_equal_names(header, source)
        frames[name] = pd.DataFrame(rows[at + 1 :], columns=header, dtype=object)
    if len(frames) > 1:
        frames = {name: frame.assign(**{WORKSHEET: name}) for name, frame in frames.items()}
    return _of_frame(pd.concat(frames.values(), ignore_index=True).fillna(""), source)


def _filled(rows: list[list[str]]) -> list[list[str]]:
    """Give the rows that hold anything, all as wide as the last column that does."""
    rows = [row for row in rows if any(row)]
    width = max((place + 1 for row in rows for place, cell in enumerate(row) if cell), default=0)
    return [(row + [""] * width)[:width] for row in rows]

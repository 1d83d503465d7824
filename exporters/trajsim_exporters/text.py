"""Build a batch of lines in Arrow, with no Python object per trip."""

import json
from collections.abc import Callable, Collection
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Floats, Ints, Trips


def joined(*pieces: pa.Array | str) -> pa.StringArray:
    """Concatenate the `pieces`, row by row."""
    return pc.binary_join_element_wise(*pieces, "")


def listed(items: pa.StringArray, offsets: Ints, separator: str) -> pa.StringArray:
    """Join each row's `items` into one text, with `separator` between them. `offsets` says where rows start."""
    return pc.binary_join(pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items), separator)


def integers(values: Ints) -> pa.StringArray:
    """Spell whole `values` as text."""
    return pa.array(values).cast(pa.string())


def decimals(values: Floats, places: int) -> pa.StringArray:
    """Spell `values` with a fixed number of decimal `places`, never in exponent form."""
    whole, fraction = np.divmod(np.rint(np.abs(values.astype(float)) * 10**places).astype(np.int64), 10**places)
    digits = pc.ascii_lpad(integers(fraction), places, "0")
    return joined(pc.if_else(values < 0, "-", ""), integers(whole), ".", digits)


def escaped(texts: pa.StringArray, pattern: str, escape: Callable[[str], str]) -> pa.StringArray:
    """Apply `escape` to the few `texts` in which the regular expression `pattern` finds something."""
    matches = pc.match_substring_regex(texts, pattern).fill_null(False)
    if not matches.true_count:
        return texts
    return pc.replace_with_mask(texts, matches, pa.array(map(escape, texts.filter(matches).to_pylist()), pa.string()))


def write_all(file: BinaryIO, lines: pa.StringArray, separator: str = "") -> None:
    """Write the `lines` to `file` in one call, with `separator` between them."""
    file.write(listed(lines, np.array([0, len(lines)]), separator)[0].as_buffer())


def plain_extras(trips: Trips, taken: Collection[str]) -> dict[str, pa.Array]:
    """Give the extra columns of `trips` as numbers or text. A name that is `taken` gets an underscore after it."""
    columns = {}
    for name, column in trips.extras.items():
        kind = column.type
        if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            cells = [None if each is None else json.dumps(each, default=str) for each in column.to_pylist()]
            column = pa.array(cells, pa.string())
        elif pa.types.is_timestamp(kind):  # on Windows, Arrow may lack the time zones that it needs to spell these
            column = pa.array([each and each.isoformat() for each in column.to_pylist()], pa.string())
        elif not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
            column = column.cast(pa.string())
        while name in taken or name in columns:
            name += "_"
        columns[name] = column
    return columns

"""The tidy tables: counts and matrices in the one layout that every other is read into."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, FileKind, PathLike, clock, csv_cells, sealed_table, writing_file
from trajsim.data.provenance import PUBLIC, Provenance

if TYPE_CHECKING:
    import pandas as pd

_IDS = ("edge", "from", "to", "origin", "destination", "junction")


def when_and_what(begin_s: Array, end_s: Array, is_off: Array, vclass: Array, count: Array) -> dict[str, Array]:
    """Give the columns that all tidy tables share, from their `begin_s`, `end_s`, `is_off`, `vclass` and `count`."""
    seconds, which = np.unique([begin_s, end_s], return_inverse=True)
    texts = [
        clock.format_time(1000 * (each - each % 60)) + f":{each % 60:02d}" * bool(each % 60)
        for each in seconds.tolist()
    ]
    begin, end = np.array(texts, object)[which.reshape(2, -1)]
    day_type = np.array(["working_day", "day_off"], object)[is_off.astype(np.int8)]
    return {"begin": begin, "end": end, "day_type": day_type, "class": vclass, "count": count}


def matrix_table(names: Sequence[str], columns: Mapping[str, Any]) -> "pd.DataFrame":
    """Give the tidy table of a matrix between zones with these `names`, from the `columns` of an `ODMatrix`."""
    import pandas as pd

    ends = {end: np.array(names, object)[columns[end]] for end in ("origin", "destination")}
    return pd.DataFrame(
        ends | when_and_what(*(columns[name] for name in ("begin_s", "end_s", "is_off", "vclass", "count")))
    )


def write_tidy(table: "pd.DataFrame", provenance: Provenance, path: PathLike, kind: FileKind, *, force: bool) -> None:
    """Write a `table` of some `kind` and `provenance` at `path` as CSV. `force` lets it replace any other file."""
    cells = [_numbers(table[name]) if table[name].dtype.kind == "f" else _texts(table[name]) for name in table]
    rows = pc.binary_join_element_wise(*cells, "" if provenance == PUBLIC else provenance, "", ",")
    text = "\n".join([",".join([*table.columns, "trajsim_origin", "trajsim_seal"]), *rows.to_pylist()])
    with writing_file(path, kind, force=force) as draft:
        draft.write_bytes(sealed_table(text.encode()))


def _texts(column: "pd.Series") -> pa.Array:
    which, texts = column.factorize()
    return csv_cells(pa.array(texts.tolist()), are_ids=column.name in _IDS).take(which)


def _numbers(column: "pd.Series") -> pa.Array:
    """Spell a `column` with up to six decimals, and never with three, which may be taken for thousands."""
    text = pa.array(column.round(6)).cast(pa.string()).fill_null("")
    has_three = pc.equal(pc.utf8_slice_codeunits(text, -4, -3), ".")
    return pc.binary_join_element_wise(text, pc.if_else(has_three, "0", ""), "")

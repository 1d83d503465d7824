"""Text files whose columns are fixed by a published layout."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from trajsim._support import TrajsimError


def read_columns(
    path: Path, types: dict[str, pa.DataType], *, skip: int, separator: str
) -> tuple[pa.Table, dict[str, int]]:
    """Read a text file whose columns have these names and `types`, in order, below `skip` other lines.

    Give the whole rows, and the others counted by cause.
    """
    dropped = Counter[str]()

    def skip_row(_: object) -> str:
        dropped["wrong number of cells"] += 1
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=skip, column_names=list(types), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip_row),
            pyarrow.csv.ConvertOptions(column_types=types, timestamp_parsers=["%Y/%m/%d %H:%M:%S"]),
        )
    except pa.ArrowInvalid as error:
        if "Empty CSV" not in str(error):
            raise TrajsimError(f"{path} is not in its published layout ({error}); download it again.") from None
        table = pa.schema(types).empty_table()
    whole = table.drop_null()
    return whole, dropped + Counter({"an empty cell": len(table) - len(whole)})

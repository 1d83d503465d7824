"""The cells of a matrix file, in the one form that all its formats are read into."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Floats, Ints, TrajsimError


class MatrixFile(NamedTuple):
    """What a matrix file holds.

    Attributes:
        kind: The name of its format, for a sentence.
        rows: A row for each cell that is not 0, with `origin`, `destination` and `count`. Where the file has them,
            there are also `begin` and `end`, `vclass`, and the name of each `matrix`. All but `count` is categorical.
        used: Which of `encoding`, `table` and `lookup` had an effect.
    """

    kind: str
    rows: pd.DataFrame
    used: set[str]


def cells(origin: Any, destination: Any, count: Floats, path: Path, **columns: Any) -> pd.DataFrame:
    """Make the rows of the file at `path`, given each cell's zones and `count`, and any other `columns` of text."""
    rows = pd.DataFrame({"origin": pd.Categorical(origin), "destination": pd.Categorical(destination), "count": count})
    if (is_faulty := ~(np.isfinite(count) & (count >= 0))).any():
        start, end, value = rows.iloc[is_faulty.argmax()]
        raise TrajsimError(
            f"In {path}, the entry from {start!r} to {end!r} is {value:g}, which is no number of trips; correct it."
        )
    for name, text in columns.items():
        rows[name] = coded([text], np.zeros(len(rows), np.int8)) if isinstance(text, str) else text
    return rows if count.all() else rows[count > 0].reset_index(drop=True)


def coded(names: Sequence[str], places: Ints) -> pd.Categorical:
    """Give the `names` at some `places`, without making a string for each. A name may repeat."""
    return pd.Categorical(list(names))[places]


def numbers(words: Sequence[str], path: Path) -> Floats:
    """Read the `words` of the file at `path` as numbers."""
    try:
        return np.array(words, np.float64)
    except ValueError as error:
        word = str(error).rpartition(": ")[2]
        raise TrajsimError(
            f"{path} has {word} where a number belongs; write it with a decimal point and no separator of thousands."
        ) from None


def interval(begin_s: float, end_s: float, path: Path) -> dict[str, str]:
    """Give the columns for the interval from `begin_s` to `end_s` in the file at `path`."""
    times = {"begin": round(begin_s), "end": round(end_s)}
    texts = {name: f"{each // 3600:02}:{each // 60 % 60:02}:{each % 60:02}" for name, each in times.items()}
    if not 0 <= times["begin"] < times["end"]:
        raise TrajsimError(
            f"{path} has an interval from {texts['begin']} to {texts['end']}, which is no span of time; correct it, "
            "and count on past 24 hours for the next day."
        )
    return texts

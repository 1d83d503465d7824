"""Numbers of vehicles or trips, however their thousands and their fractions are written."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Array, Floats, Ints, TrajsimError
from trajsim.readers import values
from trajsim.readers.counts.sources import Source
from trajsim.readers.counts.tables import distinct

NUMBER, BLANK, CODE, TEXT = range(4)
CAUSES = {BLANK: "blank", CODE: "a code for a missing value", TEXT: "no number"}
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"
_GROUPED = r"[1-9]\d{0,2}(?:MARK\d{3})+(?:OTHER\d+)?"
_NUMERIC = re.compile(r"[+\-\u2212]?[\d.,][\d.,' \u00a0\u202f\u2019]*([eE][+-]?\d+)?")
_MARKS = {"point": ".", "comma": ","}
_TRIED = 200  # texts of a column


class Amounts(NamedTuple):
    """A column of numbers, as each row's code and what each code stands for."""

    codes: Ints
    numbers: Floats  # NaN for a cell without one
    states: Array  # NUMBER, or why there is none

    def of(self, rows: Ints | slice) -> Floats:
        """Give the numbers in some `rows`."""
        return np.asarray(self.numbers[self.codes[rows]])


def is_numeric(column: pd.Series) -> bool:
    """Tell whether a `column` holds numbers, apart from a few marks for missing ones."""
    texts = [text for text in column.cat.categories[:_TRIED] if re.search(r"\w", text)]
    numbers = sum(bool(_NUMERIC.fullmatch(text)) and not re.fullmatch(r"\d\d?\.\d\d?\.\d+", text) for text in texts)
    return numbers > 0 and 2 * numbers >= len(texts)


def plain_amounts(column: pd.Series) -> Amounts:
    """Read a `column` of numbers that have no thousands, such as speeds."""
    numbers = values.numbers(pa.array(column.cat.categories, pa.string()))
    return Amounts(column.array.codes, numbers, np.where(np.isnan(numbers), BLANK, NUMBER))


def amounts_of(table: pd.DataFrame, names: Sequence[str], source: Source, *, are_whole: bool) -> dict[str, Amounts]:
    """Read the columns of a `table` from a `source` that have these `names`, all with one decimal mark.

    `are_whole` says whether such numbers usually have no fractions. A negative number is a code for a missing one.
    """
    texts = {name: pd.Series(distinct(table[name]), dtype=str) for name in names}
    every = pd.Series(pd.concat(texts.values()).unique(), dtype=str)
    bare = every.str.replace("(\\d)[ '\u00a0\u202f\u2019](\\d)", r"\1\2", regex=True)
    bare = bare if are_whole else bare.str.removesuffix("%").str.strip()
    for mark in _thousands(bare, table.attrs, source, are_whole=are_whole):
        is_grouped = bare.str.fullmatch(_GROUPED.replace("MARK", re.escape(mark)).replace("OTHER", "[.,]"))
        bare = bare.where(~is_grouped, bare.str.replace(mark, ""))
    numbers = values.numbers(pa.array(bare, pa.string()))
    codes = [str(code).strip() for code in source.options.missing]
    is_code = every.isin(codes).to_numpy() | np.isin(numbers, values.numbers(pa.array(codes, pa.string())))
    if is_code.any():
        source.take("missing")
    is_blank = every.isin(["", "-"]).to_numpy()
    states = np.select([is_code | (numbers < 0), is_blank, ~np.isfinite(numbers)], [CODE, BLANK, TEXT], NUMBER)
    numbers = np.where(states == NUMBER, numbers, np.nan)
    index = pd.Index(every)
    places = {name: index.get_indexer(own) for name, own in texts.items()}
    return {
        name: Amounts(table[name].array.codes, numbers[at], states[at].astype(np.int8)) for name, at in places.items()
    }


def _thousands(texts: pd.Series, attrs: Mapping[str, str], source: Source, *, are_whole: bool) -> list[str]:
    """Give the marks that set off thousands among some `texts`. Numbers like 1.200 go by what the others show."""
    marks = []
    for word, mark in _MARKS.items():
        other = ",."[mark == ","]
        own, others = re.escape(mark), re.escape(other)
        doubtful = texts[texts.str.fullmatch(_EITHER) & texts.str.contains(mark, regex=False)]
        is_grouping = texts.str.fullmatch(_GROUPED.replace("MARK", own).replace("OTHER", others))
        is_sure = ~texts.str.fullmatch(_EITHER)
        if not is_grouping.any():
            continue
        if len(doubtful) and source.options.decimal:
            is_thousands = source.take("decimal") != word
        elif (is_grouping & is_sure).any():
            is_thousands = True
        elif (is_sure & texts.str.fullmatch(rf"[\d{others}]*{own}\d+")).any() or texts.str.fullmatch(r"\d{4,}").any():
            is_thousands = False
        else:
            # Whatever writes 412 for a whole number does not write 1.200 for 1.2.
            keeps_zeros = doubtful.str.endswith("0").any() and texts.str.fullmatch(r"[1-9]\d{0,2}").any()
            has_commas = attrs.get("separator") == ","
            is_thousands = keeps_zeros or (has_commas and mark == ",")
            is_thousands |= (is_sure & texts.str.fullmatch(rf"\d*{others}\d+")).any()
            if not is_thousands and (are_whole or not has_commas):
                thousands = "comma" if word == "point" else "point"
                raise TrajsimError(
                    f"In {source}, {doubtful.iloc[0]} could have a decimal {word} or a separator of thousands; "
                    f"say which with `decimal={word!r}`, or with `decimal={thousands!r}` for thousands."
                )
        if is_thousands:
            marks.append(mark)
            example = texts[is_grouping].iloc[0]
            source.say(f"A {word} sets off thousands, as in {example}.")
    return marks

"""An OD matrix in a table: a row for each pair of zones, or a square with zones down its side and along its top."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from trajsim._support import Bools, TrajsimError
from trajsim.readers.counts.amounts import is_numeric
from trajsim.readers.counts.groups import Groups, grouped
from trajsim.readers.counts.headings import COUNT, Heading
from trajsim.readers.counts.measures import counted_columns
from trajsim.readers.counts.roles import MATRIX_ROLES, Table, known_names, refuse_mixed_states, with_roles
from trajsim.readers.counts.sources import Source, some
from trajsim.readers.counts.tables import distinct, each_row, has_header, listed_columns, open_table
from trajsim.readers.counts.words import TOTALS, has_word, is_total, words_of

IsAZone = Callable[[str], bool]
_KINDS = "a table as CSV, Excel or Parquet, SUMO's tazRelation, Amitran's XML, VISUM's O or V format, TNTP or OMX"
# Columns whose rows are different trips. Any other may hold years, periods, modes or other figures of the same trips.
_OF_PARTS = (
    r"purposes?|motiv\w*|motif|\w*zweck|activi\w+|segment|income|renta|age|edad|sexo?|gender|distanc\w+|"
    r"residen\w+|estudio|person|household|(trip|record|row) (id|no)"
)
ENDS = ("origin", "destination")


def open_matrix_table(source: Source, is_a_zone: IsAZone) -> tuple[Table, list[Heading]]:
    """Give the table in a `source`, and its columns of trips. `is_a_zone` tells the names of zones."""
    of_a_list = known_names(source, MATRIX_ROLES)

    def score(row: Sequence[str]) -> int:
        zones = sum(map(is_a_zone, row[1:]))
        return max(of_a_list(row), zones * (zones > 1 and not is_a_zone(row[0])))

    whole = open_table(source, score, _KINDS)
    if not has_header(whole) and len(whole.columns) == 3:
        source.assume({"columns": {"origin": "1", "destination": "2", "count": "3"}})
    zones = [name for name in whole.columns if has_header(whole) and is_a_zone(name)]
    table = with_roles(whole, source, MATRIX_ROLES)
    if len(zones) < 2 or (table.names.keys() >= set(ENDS) and table.names["destination"] not in zones):
        if not table.roles.keys() >= set(ENDS):
            raise TrajsimError(
                f"{source} has neither the columns origin and destination, nor the zones' names across its top and "
                f"down its side ({listed_columns(whole)}); name them, as in "
                "`columns={'origin': 'NAME', 'destination': 'NAME', 'count': 'NAME'}`."
            )
        refuse_mixed_states(table, source)
        if "time" in table.names and "time" not in source.options.columns and is_numeric(table.roles["time"]):
            table.take_back("time")  # it is how long the trips take
        return table, counted_columns(table, source, {})
    for role in [role for role, name in table.names.items() if name in zones]:  # a zone may be called D or X
        table.take_back(role)
    corner = words_of(whole.columns[0])
    is_turned = "destination" in table.roles or corner[:1] in (["to"], ["destination"], ["destinations"], ["nach"])
    side, top = ENDS[::-1] if is_turned else ENDS
    if side not in table.roles:
        table.give(side, table.others.columns[0])
    if table.names[side] in zones:
        raise TrajsimError(f"{source} has zones across its top, but none down its side; add a column of those.")
    source.say(f"It is a square table, with the {side}s down its side and the {top}s across its top.")
    others = [name for name in table.others if name[0] != "@" and not is_total(name) and is_numeric(table.whole[name])]
    return table, [Heading(name, COUNT, "", place={top: name}) for name in dict.fromkeys([*zones, *others])]


def parts_to_add(table: Table, counted: Sequence[str], keys: Groups, source: Source) -> tuple[Bools, bool]:
    """Find what tells the rows of one pair, class and interval apart in a `table` of a `source`.

    Args:
        table: The table.
        counted: The names of its columns of trips.
        keys: Its rows that share those.
        source: The file.

    Returns:
        Whether each row is a total of others, and whether rows that no column tells apart are to be averaged.
    """
    is_a_total = np.zeros(len(keys.of), np.bool_)
    if not keys.has_repeats:
        return is_a_total, False
    parts = [name for role, name in table.names.items() if role.startswith("part")]
    candidates = [name for name in table.others if name not in counted]
    candidates.sort(key=lambda name: not has_word(name, _OF_PARTS))
    telling = []
    alike = keys
    for name in (*parts, *candidates):
        if (finer := grouped(alike.of, table.whole[name])).size > alike.size and (
            name in parts or not _has_fractions(table.whole[name])
        ):
            telling.append(name)
            alike = finer
    for name in telling:
        texts = distinct(table.whole[name])
        if name not in parts and not has_word(name, _OF_PARTS):
            raise TrajsimError(
                f"{source} has a matrix for each {name!r} ({some(texts)}); choose one, as in "
                f"`where={{{name!r}: {texts[0]!r}}}`, add them up with `columns={{'part': {name!r}}}`, or give the "
                "column the role date, begin or vclass."
            )
        is_named = each_row(table.whole[name], [bool(text) and TOTALS.issuperset(words_of(text)) for text in texts])
        is_a_total |= is_named & (keys.sums(~is_named) > 0)[keys.of]
    if telling:
        source.say(f"Rows of one pair that differ in {some(telling)} are added.")
    if alike.has_repeats and not source.take("repeats"):
        row = int(alike.is_later.argmax())
        ends = " to ".join(repr(table.roles[end].iloc[row]) for end in ENDS if end in table.roles)
        raise TrajsimError(
            f"{source} has several rows from {ends} for one time, and no column tells them apart; add them with "
            "`repeats='add'`, or take their mean with `repeats='average'`."
        )
    return is_a_total, alike.has_repeats and source.options.repeats == "average"


def _has_fractions(column: pd.Series) -> bool:
    return any(re.fullmatch(r"\d+[.,]\d+", text) for text in column.cat.categories[:200])

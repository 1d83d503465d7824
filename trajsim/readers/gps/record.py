"""Keep a record of how GPS is read: its layout, and what the values of its rows had to decide."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from trajsim.data import Reading, rival_ids
from trajsim.readers.contract import Sheet
from trajsim.readers.options import ReadOptions

SAMPLE_ROWS = 50_000  # in which the columns without a role are looked at
_SAME_IF_BLANK = ("speed", "heading", "mode", "vclass")  # a blank cell of these means what no such column does
_SETTINGS = ("date_order", "time_of_day", "crs")


def with_sheet(reading: Reading, sheet: Sheet, *, is_first: bool) -> Reading:
    """Add what a `sheet` says to a `reading`. Only if it `is_first` are rivals for the person's column sought."""
    layout = {"separator": sheet.separator} if sheet.separator else reading.layout
    rivals: Sequence[str] = ()
    if is_first and "person" in sheet.names and not reading.person_is_named:
        others = dict.fromkeys(name for name in sheet.header if name not in sheet.names.values())
        if sheet.others is not None:
            others |= {name: _sample(sheet.others[name]) for name in sheet.others.column_names}
        trip = _sample(sheet.table["trip"]) if "trip" in sheet.names else None
        rivals = rival_ids(_sample(sheet.table["person"]), trip, others)
    return replace(reading, layout=layout).joined(Reading(judged=sheet.judged, rival_ids=rivals))


def _sample(column: pa.ChunkedArray) -> pa.Array:
    cells = column[:SAMPLE_ROWS].combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def judged_roles(
    names: Mapping[str, str], corrected: Mapping[str, str | None], blank: Collection[str], chosen: Collection[str]
) -> list[str]:
    """Name the roles that a table's values decided, and not its header or the user.

    Args:
        names: The column of each role, by the header. In a table without one they are positions.
        corrected: The roles whose values did not fit them, each with the one that its column has instead.
        blank: The roles whose columns are empty.
        chosen: The roles whose columns the user has named.

    Returns:
        The roles.
    """
    roles = [role for role, name in names.items() if name.isdecimal()]
    for role, real in corrected.items():
        if not (role in blank and role in _SAME_IF_BLANK):
            roles += [role, real] if real else [role]
    return [role for role in roles if role not in chosen]


def settled(reading: Reading, columns: Mapping[str, str], judged: Sequence[str], options: ReadOptions) -> Reading:
    """Complete a `reading` with its `columns`, what else was `judged`, and the `options` that the table is read by."""
    settings = {name: str(value) for name in _SETTINGS if (value := getattr(options, name))}
    return replace(reading, columns=columns, layout={**reading.layout, **settings}).joined(Reading(judged=judged))


def of_all_files(readings: Sequence[Reading]) -> Reading:
    """Give the commonest layout among the `readings` of some files, with all their doubts."""
    if not readings:
        return Reading()
    keys = [repr((sorted(each.columns.items()), sorted(each.layout.items()))) for each in readings]
    commonest = readings[keys.index(Counter(keys).most_common(1)[0][0])]
    whole = reduce(Reading.joined, readings, commonest)
    layout = dict(whole.layout)
    for each in readings:  # the owner is asked to name these, whichever file they come from
        layout |= {name: value for name, value in each.layout.items() if name in each.judged}
    people = {each.columns["person"] for each in readings if "person" in each.columns and not each.person_is_named}
    rivals = sorted(people - {whole.columns.get("person")}) if len(people) > 1 else ()
    return replace(whole, layout=layout).joined(Reading(rival_ids=rivals))

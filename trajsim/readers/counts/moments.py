"""The interval of each number in a table, from the times in its rows and in its header."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Ints, TrajsimError
from trajsim.data import DaysOff
from trajsim.readers.counts.clocks import day_in
from trajsim.readers.counts.groups import grouped
from trajsim.readers.counts.intervals import described, intervals_of, steps_of
from trajsim.readers.counts.roles import Table
from trajsim.readers.counts.sources import Source
from trajsim.readers.counts.time_labels import TIME_ROLES, labels_of


class Calendar(NamedTuple):
    """What is known of the city's clocks and days."""

    timezone: str | None
    days_off: DaysOff


class Moments(NamedTuple):
    """The times of a table. The number in a row, under the header's nth time, has the interval `of_row + n`."""

    of_row: Ints
    intervals: pd.DataFrame  # as `intervals_of` gives them


def moments_of(
    table: Table,
    header: Sequence[str],
    place: Ints,
    source: Source,
    calendar: Calendar,
    *,
    what: str,
    daily: str | None,
) -> Moments:
    """Read the times of a table.

    Args:
        table: The table.
        header: The times or the days in the names of its columns, or one empty text.
        place: Each row's place. Places may differ in the length of their intervals.
        source: The file.
        calendar: The city's.
        what: What the table holds. Only counts need a time of day; anything else is of a whole day without one.
        daily: The column that says that the numbers are totals of a day, if one does.
    """
    columns = {role: column for role, column in table.roles.items() if role in TIME_ROLES}
    names = dict(table.names)
    has_days = bool(day_in(header[0]))
    if has_days:
        columns = {role: each for role, each in columns.items() if role not in ("date", "day", "day_type")}
        names["date"] = "its header"
    elif any(header):  # the row then has no more than the date
        dated = next((role for role in ("date", "begin", "time") if role in columns), None)
        date = {"date": columns[dated]} if dated else {}
        names |= {"date": names.get(dated, "date")} if dated else {}
        columns = {role: each for role, each in columns.items() if role not in ("begin", "end", "time", "hour")} | date
    times = grouped(*columns.values()) if columns else grouped(np.zeros(len(place), np.int8))
    cells = pd.DataFrame(
        {role: np.repeat(np.asarray(each.array[times.first], object), len(header)) for role, each in columns.items()},
        index=pd.RangeIndex(times.size * len(header)),
    )
    if any(header):
        cells["date" if has_days else "time"] = np.tile(np.array(header, object), times.size)
    labels = labels_of(cells, names, source, *calendar)
    if daily and (labels["length_s"] < 86_400).any():
        daily = None  # its rows say otherwise
    if labels["is_timed"].any() and not daily:
        labels.loc[~labels["is_timed"], "at_s"] = np.nan
        labels["is_timed"] = True
    elif what == "counts" and not (daily or source.options.begin or source.options.end):
        has = "has dates, but no time of day" if labels["is_dated"].any() else "does not say when it was counted"
        raise TrajsimError(
            f"{source} {has}; name the column of times with `columns={{'begin': 'NAME'}}`, or give the hours of all "
            "rows, as in `begin='00:00'` and `end='24:00'` for totals of a day."
        )
    of_row = times.of
    if not daily and (labels["is_timed"] & labels["at_s"].notna() & labels["length_s"].isna()).any():
        steps, step = np.unique(steps_of(labels, times.of, place, source), return_inverse=True)
        labels = pd.concat([labels.fillna({"length_s": each}) for each in steps], ignore_index=True)
        of_row = of_row + times.size * step.astype(np.int32)[place] if len(steps) > 1 else of_row
    intervals = intervals_of(labels, source, *calendar, daily=daily)
    if sentence := described(intervals, labels, what):
        source.say(sentence)
    return Moments(of_row * len(header) if len(header) > 1 else of_row, intervals)

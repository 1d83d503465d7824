"""The numbers of one file of counts, each with its line and its interval.

A line is all that a row and a column say together, apart from the time: a place, a lane, a class. A year of counts has
millions of numbers, but few lines and few intervals, so only those are ever read as text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Bools, Floats, Ints, TrajsimError, offsets_of, ranges, take_rows
from trajsim.readers.counts.amounts import CAUSES, NUMBER, Amounts, amounts_of, plain_amounts
from trajsim.readers.counts.groups import grouped
from trajsim.readers.counts.headings import RATE, RATIO, Heading
from trajsim.readers.counts.intervals import NO_DAY
from trajsim.readers.counts.measures import counted_columns, speed_columns
from trajsim.readers.counts.moments import Calendar, Moments, moments_of
from trajsim.readers.counts.roles import PLACE_ROLES, Table
from trajsim.readers.counts.sources import Source, some
from trajsim.readers.counts.words import classes_of, has_word, words_of

_ROWS_AT_ONCE = 4_000_000
_OF_A_COUNT = "total|counts?|volumes?|min|minutes?"  # with these, a flow is that of its interval
_BY_CHANCE = 1e-6  # multiples that are less likely than this show that counts may be rates


class Column(NamedTuple):
    """One column of counts."""

    name: str
    heading: int  # it is the same for columns that differ only in their time
    slot: int  # among the times of the header
    counts: Amounts
    is_rate: bool
    beside: dict[str, Amounts]  # the speed, the days and the spread of its counts, where the file has them


@dataclass(frozen=True)
class Cells:
    """The counts of a file. The number in a row, under the nth heading, has the line `line_of_row + n`."""

    source: Source
    table: Table
    lines: pd.DataFrame
    line_of_row: Ints
    moments: Moments
    columns: list[Column]
    are_ratios: bool
    skipped: int = 0  # rows that were left out before their lines were known

    @property
    def counted(self) -> list[str]:
        """The names of the columns of counts."""
        return [column.name for column in self.columns]

    @property
    def is_dated(self) -> bool:
        """Whether it has dates."""
        return bool((self.moments.intervals["day"] != NO_DAY).any())

    @property
    def is_measured(self) -> bool:
        """Whether its counts may come from detectors, as those in our own tables and turn ratios don't."""
        return not (self.are_ratios or self.table.roles.keys() & {"provenance", "spread"})

    @cached_property
    def omits_zeros(self) -> bool:
        """Whether its rows are those of classes, and none has a 0."""
        return "vclass" in self.table.roles and not any((each.counts.numbers == 0).any() for each in self.columns)

    @cached_property
    def headings(self) -> int:
        """How many lines each row has."""
        return max(column.heading for column in self.columns) + 1

    @cached_property
    def _by_line(self) -> tuple[Ints, Ints]:
        """The rows in the order of their lines, and where those of each line begin."""
        sizes = np.zeros(len(self.lines) // self.headings, np.int64)
        order = np.empty(len(self.line_of_row), np.int32)
        pieces = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(order), _ROWS_AT_ONCE)]
        for rows in pieces:
            sizes += np.bincount(self.line_of_row[rows] // self.headings, minlength=len(sizes))
        offsets = offsets_of(sizes)
        filled = offsets[:-1].copy()
        for rows in pieces:  # a counting sort in pieces, as one sort of all rows would double the memory
            line = (self.line_of_row[rows] // self.headings).astype(np.min_scalar_type(len(sizes)))
            own = np.bincount(line, minlength=len(sizes))
            order[ranges(filled, own)[0]] = rows.start + np.argsort(line, kind="stable")
            filled += own
        return order, offsets

    @cached_property
    def _faults(self) -> tuple[Ints, list[str]]:
        """Each interval's fault as a number, and the faults' names. The first is none."""
        fault, names = pd.factorize(np.append("", self.moments.intervals["fault"].to_numpy(object)))
        return fault[1:], list(names)

    def _rows_of(self, lines: Ints) -> Ints:
        order, offsets = self._by_line
        return np.asarray(order[take_rows(offsets, lines)[0]], np.int64)

    def sums(self, is_wanted: Bools) -> tuple[Floats, Floats]:
        """Give for each line the number of its cells, and their sum where it `is_wanted`."""
        cells, vehicles = np.zeros((2, len(self.lines)))
        for start in range(0, len(self.line_of_row), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            line = self.line_of_row[rows]
            of_rows = np.bincount(line, minlength=len(cells))
            for column in self.columns:
                cells += np.roll(of_rows, column.heading)
                if is_wanted[column.heading :: self.headings].any():
                    vehicles += np.bincount(line + column.heading, np.nan_to_num(column.counts.of(rows)), len(cells))
        return cells, vehicles

    def of_lines(self, is_wanted: Bools) -> tuple[pd.DataFrame, dict[str, int]]:
        """Give the cells of the lines for which `is_wanted` holds, and how many can't be used, by cause.

        Each has its `row`, `line`, `moment` and `count`, and perhaps more. A count that is missing is NaN.
        """
        intervals = self.moments.intervals
        fault, faults = self._faults
        hours = intervals["hours"].to_numpy()
        days = intervals["days"].to_numpy()
        rows_of = {}
        pieces = []
        left_out = dict.fromkeys([*faults[1:], *CAUSES.values()], 0)
        for column in self.columns:
            if not is_wanted[column.heading :: self.headings].any():
                continue
            if column.heading not in rows_of:
                rows_of[column.heading] = self._rows_of(np.flatnonzero(is_wanted[column.heading :: self.headings]))
            rows = rows_of[column.heading]
            moment = self.moments.of_row[rows] + column.slot
            if len(faults) > 1:
                own = fault[moment]
                for cause, number in zip(faults[1:], np.bincount(own, minlength=len(faults))[1:], strict=True):
                    left_out[cause] += int(number)
                rows, moment = rows[own == 0], moment[own == 0]
            states = np.bincount(column.counts.states[column.counts.codes[rows]], minlength=len(CAUSES) + 1)
            for state, cause in CAUSES.items():
                left_out[cause] += int(states[state])
            factor = hours if column.is_rate else np.ones(len(days)) if self.are_ratios else 1 / days
            piece = {"row": rows, "line": self.line_of_row[rows] + column.heading, "moment": moment}
            piece |= {"count": column.counts.of(rows) * factor[moment]}
            piece |= {"days": days[moment]} if (days > 1).any() else {}
            pieces.append(
                pd.DataFrame(piece | {name: each.of(rows) for name, each in column.beside.items()}, copy=False)
            )
        return pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame(), left_out


def cells_of(table: Table, source: Source, calendar: Calendar, ids: Mapping[str, Mapping[str, str]]) -> Cells:
    """Read the `table` of a `source` by the city's `calendar`. `ids` has the columns that are named after a place."""
    headings = counted_columns(table, source, ids)
    if not headings:
        raise TrajsimError(f"`classes` leaves out all the counts of {source}; correct it.")
    are_ratios = headings[0].measure == RATIO
    roles = {
        role: column for role, column in table.roles.items() if role in PLACE_ROLES or role.startswith(("part", "vcl"))
    }
    rows = grouped(*roles.values()) if roles else grouped(np.zeros(len(table.whole), np.int8))
    said = {_what(each): each for each in reversed(headings)}
    order = list(dict.fromkeys(map(_what, headings)))
    of_rows = pd.DataFrame(
        {role: np.asarray(column.array[rows.first], object) for role, column in roles.items()}, index=range(rows.size)
    )
    lines = pd.concat([_lines_under(said[key], of_rows, source) for key in order]).sort_index(kind="stable")
    times = list(dict.fromkeys(each.time for each in headings))
    is_daily = "daily" in table.chosen or all(each.is_daily and not each.time for each in headings)
    what, daily = "turn ratios" if are_ratios else "counts", headings[0].name if is_daily else None
    moments = moments_of(table, times, rows.of, source, calendar, what=what, daily=daily)
    # A column of units, or a row of them under the header, may say what the names don't.
    units = [text for name in table.others for text in table.whole[name].cat.categories[:1]]
    if any(
        re.fullmatch(rf"(\w+ )?({RATE})", " ".join(words_of(text)))
        and "km" not in text.lower()
        and "hourly" not in text.lower()
        for text in units
    ):
        headings = [replace(each, is_rate=True) for each in headings]
    counts = amounts_of(table.whole, [each.name for each in headings], source, are_whole=not are_ratios)
    speeds = speed_columns(table, headings, source, calendar.timezone or "")
    kept: dict[str, Amounts] = {
        role: plain_amounts(table.roles[role]) for role in ("days", "spread") if role in table.roles
    }
    columns = []
    for each in headings:
        beside = dict(kept)
        if each.name in speeds:
            speed = plain_amounts(table.whole[speeds[each.name][0]])
            kmh = speed.numbers * speeds[each.name][1]
            beside["speed"] = speed._replace(numbers=np.where((kmh > 0) & (kmh < 250), kmh, np.nan))
        is_rate = not are_ratios and not is_daily and holds_rates(each, counts[each.name], moments, source)
        columns.append(
            Column(each.name, order.index(_what(each)), times.index(each.time), counts[each.name], is_rate, beside)
        )
    table.names[RATIO if are_ratios else "count"] = some(each.name for each in headings)
    if speeds:
        table.names["speed"] = some(name for name, _ in speeds.values())
    line_of_row = rows.of * len(order) if len(order) > 1 else rows.of
    return Cells(source, table, lines.fillna("").reset_index(drop=True), line_of_row, moments, columns, are_ratios)


def _what(heading: Heading) -> tuple[object, ...]:
    return *sorted(heading.place.items()), heading.label if heading.time else heading.name


def _lines_under(heading: Heading, of_rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Add what a `heading` says to what the rows say. `kind` tells the vehicles of one `vclass` apart."""
    lines = of_rows.assign(**heading.place)
    if "approach" in heading.place:
        lines = lines.drop(columns="direction", errors="ignore")
    own = heading.label if heading.time else heading.name
    if "vclass" in lines and not heading.vclass:
        return lines.assign(
            label=lines["vclass"], kind=lines["vclass"] + "\n" + own, vclass=classes_of(lines["vclass"], source)
        )
    return lines.assign(label="", kind=own, vclass=heading.vclass)


def holds_rates(heading: Heading, counts: Amounts, moments: Moments, source: Source) -> bool:
    """Tell whether the `counts` under a `heading` of a `source` are hourly rates, and not counts in the `moments`."""
    used = moments.intervals[moments.intervals["fault"] == ""]
    lengths = set((used["end_s"] - used["begin_s"]).unique())
    if unit := source.take("count_unit"):
        is_rate = bool(unit == "per-hour")
    else:
        is_rate = heading.is_rate
        numbers = counts.numbers[(counts.states == NUMBER) & (counts.numbers > 0)]
        times = 3600 / max(lengths, default=3600)
        are_multiples = times > 1 and times ** -len(numbers) < _BY_CHANCE and not (numbers % times).any()
        are_rounded = not (numbers % (10 if times == 2 else 100)).any()
        says_flow = times > 1 and has_word(heading.label, "flows?") and not has_word(heading.label, _OF_A_COUNT)
        if not is_rate and (says_flow or (are_multiples and not are_rounded)):
            why = f"are multiples of {times:g}" if are_multiples else "are called a flow"
            raise TrajsimError(
                f"In {source}, all numbers under {heading.name!r} {why}, so they may be "
                "vehicles an hour; say so with `count_unit='per-hour'`, or else `count_unit='vehicles'`."
            )
    if is_rate and lengths != {3600}:
        source.say("Its numbers are vehicles an hour, and are turned into those of each interval.")
    return is_rate

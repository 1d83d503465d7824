"""`read_matrix`: from any number of files to the trips between zones on a typical day."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Balance, Ints, Report, TrajsimError, listed, nonzero, sift
from trajsim.data import DaysOff, ODMatrix, Provenance, least_safe
from trajsim.network import Zones
from trajsim.readers.counts.amounts import BLANK, CAUSES, CODE, NUMBER, TEXT, Amounts, amounts_of
from trajsim.readers.counts.cells import holds_rates
from trajsim.readers.counts.groups import grouped
from trajsim.readers.counts.headings import COUNT, Heading
from trajsim.readers.counts.marks import marked_provenance
from trajsim.readers.counts.measures import exceeds
from trajsim.readers.counts.moments import Calendar, moments_of
from trajsim.readers.counts.roles import Table
from trajsim.readers.counts.sources import Files, Source, Sources, listed_files, some, understood
from trajsim.readers.counts.tables import constant, distinct, each_row
from trajsim.readers.counts.words import NO_CLASS, classes_of, id_key, is_total
from trajsim.readers.matrices.formats import read_matrix_file
from trajsim.readers.matrices.tables import ENDS, open_matrix_table, parts_to_add
from trajsim.readers.options import CountOptions

_CELL = ["origin", "destination", "begin_s", "end_s", "vclass", "is_off"]
_CENSUS_BLOCK = 15  # digits. The first 12 name its block group, the first 11 its tract, and the first 5 its county.


class Entries(NamedTuple):
    """A matrix whose zones are known by their names alone."""

    columns: dict[str, Any]  # as `ODMatrix` has them
    report: Report
    provenance: Provenance


def read_matrix(
    path: Files, zones: Zones, options: CountOptions | None = None, *, days_off: DaysOff | None = None, **keywords: Any
) -> ODMatrix:
    """Read an origin-destination matrix.

    Args:
        path: One file, or a list of files that add up. Each is a table with a row for each pair of zones, a square
            table, SUMO's `tazRelation`, Amitran's XML, VISUM's O or V format, TNTP or OMX.
        zones: Its zones.
        options: What the files can't say about themselves.
        days_off: The dates that are no working days. By default they are Saturdays and Sundays.
        **keywords: The same options, one by one; see `CountOptions`.

    Returns:
        The matrix. One without times is of a whole day, unless `begin` and `end` say otherwise. Parts such as purposes
        add up, and days of one kind are averaged. The report says how each file was understood.
    """
    sources = Sources(CountOptions.of(options, **keywords), len(listed_files(path)))
    with sources.reading():
        return matrix_in(sources, path, zones, days_off or DaysOff())


def matrix_in(sources: Sources, paths: Files, zones: Zones, days_off: DaysOff) -> ODMatrix:
    """Do what `read_matrix` does with `paths`, `zones` and `days_off`, as one step of reading some `sources`."""
    entries = entries_in(sources, paths, zones.names, Calendar(zones.network.timezone, days_off))
    return ODMatrix(zones, **entries.columns, report=entries.report, provenance=entries.provenance)


def entries_in(sources: Sources, paths: Files, names: Sequence[str], calendar: Calendar) -> Entries:
    """Read the matrices at `paths` among some `sources`, between zones with these `names`, by a `calendar`."""
    opened = sources.open(paths)
    zones = _ZoneNumbers(names)
    pieces, days, marks = [], [], []
    for source in opened:
        table, headings, amounts = _open(source, zones)
        rows, intervals = _rows_of(table, headings, amounts, source, zones, calendar)
        pieces.append(rows)
        days.append(intervals)
        marks.append(marked_provenance(source.path, table.roles))
        source.columns = table.names
    rows = pd.concat(pieces, ignore_index=True)
    # A pair that a day lacks had no trips on it, so each interval's sum is shared among the days that have it.
    when = ["is_off", "begin_s", "end_s"]
    every = pd.concat(days).drop_duplicates([*when, "day", "name"])
    rows = rows.join(every.groupby(when).size().rename("dates"), on=when)
    if rows["dates"].max() > 1:
        opened[0].say(f"Up to {rows['dates'].max():,} days of one kind are averaged.")
    groups = grouped(*(rows[name] for name in _CELL))
    cells = rows[_CELL].take(groups.first).assign(count=groups.sums(rows["count"] / rows["dates"]))
    cells = cells[cells["count"] > 0]
    left_out = nonzero(sum((each.left_out for each in opened), Counter[str]()))
    if not len(cells):
        raise TrajsimError(f"No trip in {some(map(str, opened))} can be used ({listed(left_out)}); check that.")
    if len(opened) > 1:
        for source in opened:
            source.say("Its trips are added to those of the others.")
    figures = understood(opened) | {"trips": round(float(cells["count"].sum()), 1)}
    figures |= {"cells": len(cells), "left_out": left_out}
    report = Report(figures, rows=Balance(len(rows) + sum(left_out.values()), len(rows), left_out))
    types = dict.fromkeys(_CELL, "int64") | {"count": "float", "vclass": "object", "is_off": "bool"}
    return Entries({name: cells[name].to_numpy(kind) for name, kind in types.items()}, report, least_safe(*marks))


class _ZoneNumbers:
    """Finds zones by their `names`, as a spreadsheet may have changed them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.size = len(names)
        self._number = {id_key(name): zone for zone, name in enumerate(names)} | {n: z for z, n in enumerate(names)}

    def has(self, name: str) -> bool:
        """Tell whether a zone has this `name`."""
        return name in self._number or id_key(name) in self._number

    def of(self, names: Sequence[str], source: Source) -> Ints:
        """Give the zone of each of some `names` in a `source`, or -1. A census block of the US is in its tract."""
        numbers = [self._number.get(name, self._number.get(id_key(name), -1)) for name in names]
        for at, name in enumerate(names):
            if numbers[at] < 0 and name.isdecimal() and len(name) in (_CENSUS_BLOCK - 1, _CENSUS_BLOCK):
                larger = [id_key(name.zfill(_CENSUS_BLOCK)[:digits]) for digits in (12, 11, 5)]
                if (zone := next((each for each in larger if each in self._number), None)) is not None:
                    numbers[at] = self._number[zone]
                    source.say("Census blocks are added up in the zones that their first digits name.")
        return np.array(numbers, np.int32)


def _open(source: Source, zones: _ZoneNumbers) -> tuple[Table, list[Heading], dict[str, Amounts]]:
    """Give the table of a `source` in any format, its columns of trips, and their numbers."""
    named = source.options.columns
    found = read_matrix_file(
        source.path, encoding=source.options.encoding, table=named.get("count"), lookup=named.get("zone")
    )
    if found is None:
        table, headings = open_matrix_table(source, zones.has)
        if not any(each.place.keys() & {"origin", "destination"} for each in headings):
            table.names[COUNT] = some(each.name for each in headings)
        return table, headings, amounts_of(table.whole, [each.name for each in headings], source, are_whole=False)
    used = {"encoding": ("encoding", ""), "table": ("columns", "count"), "lookup": ("columns", "zone")}
    source.used |= {used[name] for name in found.used}
    source.say(f"It is in {found.kind}.")
    count = found.rows["count"].to_numpy()
    rows = found.rows.drop(columns="count")
    roles = {role: rows[role] for role in rows if role != "matrix"}
    if "matrix" in rows and "vclass" not in rows and source.options.classes:
        roles["vclass"] = rows["matrix"]
    if vclass := source.options.every_row.get("vclass"):
        source.take("every_row", "vclass")
        roles["vclass"] = pd.Series(constant(vclass, len(rows)))
    rows.attrs["adds_up"] = True  # these formats say that a pair may come twice
    amounts = Amounts(np.arange(len(count)), count, np.full(len(count), NUMBER, np.int8))
    return Table(rows, roles, {}, {}), [Heading("trips", COUNT, "")], {"trips": amounts}


def _rows_of(
    table: Table,
    headings: list[Heading],
    amounts: dict[str, Amounts],
    source: Source,
    zones: _ZoneNumbers,
    calendar: Calendar,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the trips in a `table` with the columns of `_CELL`, and the intervals that it has."""
    size = len(table.whole)
    if not size:
        raise TrajsimError(f"{source} holds no trips between zones; check the file.")
    times = list(dict.fromkeys(each.time for each in headings))
    moments = moments_of(table, times, np.zeros(size, np.int8), source, calendar, what="trips", daily=None)
    intervals = moments.intervals
    labels = table.roles.get("vclass", pd.Series(constant("", size)))
    of_labels = np.array(classes_of(distinct(labels), source), object)
    if people := {"pedestrian", "rail"} & {*of_labels, *(each.vclass for each in headings)}:
        raise TrajsimError(
            f"{source} has trips by mode, such as {min(people)}, so they are people and not vehicles; choose those of "
            "drivers, by their column with `columns={'count': 'NAME'}`, or by their rows with `where`."
        )
    is_a_total, share = np.zeros(size, np.bool_), np.ones(size)
    if not table.whole.attrs.get("adds_up"):
        keys = grouped(moments.of_row, labels, *(table.roles[end] for end in ENDS if end in table.roles))
        is_a_total, is_averaged = parts_to_add(table, [each.name for each in headings], keys, source)
        share = 1 / keys.sums()[keys.of] if is_averaged else share
    numbers = {
        end: each_row(table.roles[end], zones.of(distinct(table.roles[end]), source))
        for end in ENDS
        if end in table.roles
    }
    for end in numbers:
        is_a_total |= (numbers[end] < 0) & each_row(
            table.roles[end], [is_total(t) or not t for t in distinct(table.roles[end])]
        )
    hours = intervals["hours"].to_numpy()
    fault, faults = pd.factorize(intervals["fault"])
    is_of_no_class = each_row(labels, of_labels == NO_CLASS)
    pieces = []
    for heading in headings:
        own = amounts[heading.name]
        state = own.states[own.codes]
        moment = moments.of_row + times.index(heading.time)
        is_rate = (heading.is_rate or source.options.count_unit) and holds_rates(heading, own, moments, source)
        count = own.of(slice(None)) * share * (hours if is_rate else 1 / intervals["days"].to_numpy())[moment]
        ends = numbers | {
            end: np.full(size, zones.of([name], source)[0]) for end, name in heading.place.items() if end in _CELL
        }
        causes = {CAUSES[each]: state == each for each in (BLANK, CODE)} | {"a total": is_a_total}
        causes |= {
            cause: fault[moment] == at for at, cause in enumerate(faults) if cause not in ("", "unreadable time")
        }
        is_kept, left_out = sift(causes | {"of a class that is not asked for": is_of_no_class})
        source.left_out.update(left_out)
        problems = {
            "has no number of trips": state == TEXT,
            "has a time that can't be read": np.asarray(faults == "unreadable time")[fault[moment]],
            f"has a zone that is none of the {zones.size:,} in `zones`": (np.minimum(*ends.values()) < 0) & (count > 0),
        }
        for problem, is_faulty in problems.items():
            if (is_faulty & is_kept).any():
                row = int((is_faulty & is_kept).argmax())
                origin, destination = (heading.place.get(end) or table.roles[end].iloc[row] for end in ENDS)
                raise TrajsimError(f"In {source}, the entry from {origin!r} to {destination!r} {problem}; correct it.")
        rows = np.flatnonzero(is_kept & (count > 0))
        piece = {end: ends[end][rows] for end in ENDS} | {"moment": moment[rows], "count": count[rows]}
        label = labels.array.codes[rows]
        # Beside classes, a column of all vehicles or a row that is called so is their total. A blank is the rest.
        is_all = (of_labels == "") & np.array([bool(text) or "vclass" not in table.roles for text in distinct(labels)])
        vclass = np.full(len(rows), heading.vclass, object) if heading.vclass else of_labels[label]
        pieces.append(pd.DataFrame(piece | {"vclass": vclass, "is_all": is_all[label] & (not heading.vclass)}))
    trips = _without_classes_in_totals(pd.concat(pieces, ignore_index=True), source)
    moment = trips.pop("moment").to_numpy()
    trips = trips.assign(**{name: intervals[name].to_numpy()[moment] for name in ("begin_s", "end_s", "is_off")})
    return trips, intervals[intervals["fault"] == ""]


def _without_classes_in_totals(trips: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Take the classes among some `trips` of a `source` out of their totals, so that all rows add up."""
    is_all = trips.pop("is_all").to_numpy()
    if is_all.all() or not is_all.any():
        return trips
    groups = grouped(trips["origin"], trips["destination"], trips["moment"])
    classes, total = (groups.sums(trips["count"] * each)[groups.of] for each in (~is_all, is_all))
    if (is_all & exceeds(classes, total)).any():
        raise TrajsimError(f"In {source}, the classes add up to more than their total; name the trips with `columns`.")
    source.say("Its classes are parts of its total.")
    rest = (1 - classes / np.where(total > 0, total, 1)).round(9).clip(0)
    return trips.assign(count=trips["count"] * np.where(is_all, rest, 1))

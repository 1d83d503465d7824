"""Add up the parts of each count. Numbers of one place and time are parts, totals or repeats, and never averaged."""

import numpy as np
import pandas as pd

from trajsim._support import Array, Bools, TrajsimError
from trajsim.readers.counts.groups import Groups, grouped
from trajsim.readers.counts.measures import NO_CHANCE, is_the_sum
from trajsim.readers.counts.screening import screen
from trajsim.readers.counts.survey import Survey

A_TOTAL = "a total of other rows"


class RepeatedRows(TrajsimError):
    """Rows of one place and time differ. They may be the lanes of a site, so neither is wrong by itself."""


def added_up(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Give one count for each site, class and interval that some `cells` of a `survey` have whole."""
    series = survey.of("series", cells)
    has_numbers = np.bincount(series, cells["count"].notna()) > 0  # a column that a site leaves blank is no part of it
    cells = _once_each(_rows(cells, has_numbers[series]), survey)
    if len(cells):
        for group, member in (("channel", "series"), ("station", "channel")):
            cells = _without_totals(cells, group, member, survey)
        cells = _of_stations(screen(cells, survey), survey)
    return _of_sites(cells, survey) if len(cells) else cells


def merged(cells: pd.DataFrame, groups: Groups, *, average: bool = False) -> pd.DataFrame:
    """Add up the `cells` in each of some `groups`, or else `average` them as those of different days."""
    first = cells.take(groups.first).reset_index(drop=True)
    if not groups.has_repeats:
        return first
    count = cells["count"].to_numpy()
    weight = cells["days"].fillna(1).to_numpy() if average and "days" in cells else np.ones(len(cells))
    sums = {"count": groups.sums(count * weight), "cells": groups.sums(cells.get("cells"))}
    with np.errstate(invalid="ignore", divide="ignore"):
        if "speed" in cells:
            speed = cells["speed"].to_numpy()
            timed = np.nan_to_num(count * weight + 1e-9) * np.isfinite(speed)
            sums["speed"] = groups.sums(timed * np.nan_to_num(speed)) / groups.sums(timed)
        if average:
            sums["days"] = groups.sums(weight)
            sums["count"] /= sums["days"]
            within = (weight - 1) * cells["spread"].fillna(0).to_numpy() ** 2 if "spread" in cells else 0
            squares = groups.sums(weight * (count - sums["count"][groups.of]) ** 2 + within)
            sums["spread"] = np.where(
                groups.sums() > 1, np.sqrt(squares / (sums["days"] - 1)), first.get("spread", np.nan)
            )
        elif "spread" in cells:
            sums |= {"spread": np.sqrt(groups.sums(cells["spread"] ** 2)), "days": groups.most(cells["days"])}
    return first.assign(**sums)


def _rows(cells: pd.DataFrame, is_kept: Bools) -> pd.DataFrame:
    return cells if is_kept.all() else cells[is_kept].reset_index(drop=True)


def _once_each(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Give one cell for each series and interval, in that order."""
    series = survey.of("series", cells)
    groups = grouped(series, cells["when"])
    if not groups.has_repeats:
        return merged(cells, groups)
    # Where the clocks go back, the second row of an interval is its second run.
    later = np.flatnonzero(survey.of("is_twice", cells) & groups.is_later)
    when = cells["when"].to_numpy().copy()
    when[later[np.unique(groups.of[later], return_index=True)[1]]] += 1
    is_spare = cells["count"].isna().to_numpy() & (groups.sums(cells["count"].notna()) > 0)[groups.of]
    cells = _rows(cells.assign(when=when), ~is_spare)
    return _without_repeats(cells, grouped(series[~is_spare], cells["when"]), survey)


def _without_repeats(cells: pd.DataFrame, groups: Groups, survey: Survey) -> pd.DataFrame:
    """Make one cell of each of the `groups`. Cells that differ need the option `repeats`."""
    if not groups.has_repeats:
        return merged(cells, groups)
    if survey.live and survey.live.was_read and not survey.files[0].source.options.repeats:
        is_last = (cells["row"] == groups.most(cells["row"])[groups.of]).to_numpy()
        survey.leave_out(cells, ~is_last, "replaced by a later row")
        return merged(_rows(cells, is_last), grouped(groups.of[is_last]))
    count = cells["count"].to_numpy()
    first = groups.first[groups.of]
    is_later = groups.is_later
    rules = [file.source.options.repeats or "" for file in survey.files]
    rule = survey.of_files(rules, cells)
    is_copy = is_later & (rule == "")
    differs = is_copy & ~np.isclose(count, count[first], equal_nan=True)
    if is_copy.any():
        at = (differs if differs.any() else is_copy).argmax()
        _refuse_repeats(cells.iloc[[first[at], at]], survey, are_equal=not differs.any())
    for file in np.unique(survey.of("file", cells)[is_later]).tolist():
        source = survey.files[file].source
        if rules[file] and "repeats" in source.given.changed():
            source.say(f"Rows of one place and time are {'added' if source.take('repeats') == 'add' else 'averaged'}.")
    survey.leave_out(cells, is_copy, "a copy of another row")
    share = np.where(groups.most(rule == "average") > 0, 1 / groups.sums(~is_copy), 1)[groups.of]
    return merged(_rows(cells.assign(count=count * share), ~is_copy), grouped(groups.of[~is_copy]))


def _refuse_repeats(pair: pd.DataFrame, survey: Survey, *, are_equal: bool) -> None:
    """Refuse a `pair` of cells of one place and time, unless they `are_equal` and differ only in an id of rows."""
    line, when = int(pair["line"].iloc[0]), int(pair["when"].iloc[0])
    one, other = (survey.files[each] for each in survey.of("file", pair))
    counts = " and ".join(f"{each:g}" for each in pair["count"])
    has = f"two counts for {survey.edge_of(line)} at {survey.time_of(when, when)} ({counts})"
    either = "add them with `repeats='add'`, or take their mean with `repeats='average'`"
    if one.source is not other.source:
        if are_equal:
            return
        raise RepeatedRows(f"{one.source} and {other.source} have {has}; leave one out, {either}.")
    names = one.table.names
    read = {column for role, column in names.items() if role not in ("site", "street", "lon", "lat")}
    rows = one.table.whole.iloc[pair["row"]]
    telling = [name for name in rows if rows[name].nunique() > 1 and name not in read and name not in one.counted]
    if are_equal and all(len(one.table.whole[name].cat.categories) > len(one.table.whole) / 2 for name in telling):
        return
    if not telling:
        raise RepeatedRows(f"{one.source} has {has}, and no column tells them apart; {either}.")
    name = min(telling, key=lambda name: len(one.table.whole[name].cat.categories))
    raise RepeatedRows(
        f"{one.source} has {has}, which differ in {name!r} ({' and '.join(map(repr, rows[name]))}). If those are "
        f"lanes or other parts, add them with `columns={{'part': {name!r}}}`. If they are days, directions or classes, "
        f"give the column the role date, direction or vclass. Or choose rows, as in "
        f"`where={{{name!r}: {rows[name].iloc[0]!r}}}`, or take the mean with `repeats='average'`."
    )


def _without_totals(cells: pd.DataFrame, group: str, member: str, survey: Survey) -> pd.DataFrame:
    """Leave out each `member` of a `group` that is the total of the others, by its name or by its numbers."""
    lines = survey.lines
    if not _has_several(member, cells, survey, lines[group], lines["vclass"]):
        return cells
    own = survey.of(member, cells)
    count = np.nan_to_num(cells["count"].to_numpy())
    groups = grouped(survey.of(group, cells), survey.of("vclass", cells), cells["when"])
    is_named = survey.of("is_total_kind" if member == "series" else "is_total_channel", cells)
    is_total = is_named & (groups.sums(~is_named) > 0)[groups.of]
    count = count * ~is_total
    others = groups.sums(count)[groups.of] - count
    is_sum = is_the_sum(count, others)
    is_telling = is_sum & (groups.sums(count > 0)[groups.of] > 2)
    is_always = np.bincount(own, ~is_sum & (others > 0) & (count > 0)) == 0
    is_total |= (is_always & (np.bincount(own, is_telling) >= NO_CHANCE))[own] & (others > 0)
    survey.leave_out(cells, is_total, A_TOTAL)
    return _rows(cells, ~is_total)


def _has_several(member: str, cells: pd.DataFrame, survey: Survey, *within: Array) -> bool:
    """Tell whether the lines of some `cells` have several of a `member` `within` any one group."""
    used = np.flatnonzero(np.bincount(cells["line"]))
    keys = [each[used] for each in within]
    return grouped(*keys, survey.lines[member][used]).size > grouped(*keys).size


def _of_stations(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Add up the channels of each station, and the kinds of each class. A sum that lacks a part is left out."""
    if not _has_several("series", cells, survey, survey.lines["station"]):
        return _rows(cells, cells["count"].notna().to_numpy())
    station, channel = survey.of("station", cells), survey.of("channel", cells)
    is_partial = np.zeros(len(cells), np.bool_)
    if _has_several("channel", cells, survey, survey.lines["station"]):
        times, days = grouped(station, cells["when"]), grouped(station, survey.of("date", cells))
        present = np.bincount(times.of[grouped(times.of, channel).first])
        most = grouped(station[times.first])
        at_most = most.most(present)[most.of][times.of]
        is_partial = present[times.of] < np.maximum(
            at_most, np.bincount(days.of[grouped(days.of, channel).first])[days.of]
        )
        survey.note_parts(cells["line"].to_numpy()[times.first], present)
    groups = grouped(station, survey.of("vclass", cells), cells["when"])
    is_partial |= np.isnan(groups.sums(cells["count"]))[groups.of]
    survey.leave_out(cells, is_partial, "beside a lane or other part that is missing")
    sums = _with_unwritten_zeros(merged(cells.assign(count=cells["count"].mask(is_partial)), groups), survey)
    return _rows(sums, sums["count"].notna().to_numpy())


def _with_unwritten_zeros(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """A table with a column of classes that never writes a 0 has no row for a class that did not come. Add those."""
    is_sparse = survey.of_files([file.omits_zeros for file in survey.files], cells) & (survey.of("vclass", cells) > 0)
    if not is_sparse.any():
        return cells
    own = cells[is_sparse]
    own = own[["line", "when", "row"]].assign(**{name: survey.of(name, own) for name in ("station", "vclass", "slot")})
    kinds = own.drop_duplicates(["station", "slot", "vclass"]).drop(columns="when")
    every = own[["station", "slot", "when"]].drop_duplicates().merge(kinds)
    absent = every.merge(own[["station", "vclass", "when"]], how="left", indicator="side").query("side == 'left_only'")
    zeros = absent[["line", "when", "row"]].astype(np.int64).assign(count=0.0, cells=0.0)
    return pd.concat([cells.assign(cells=cells.get("cells", 1.0)), zeros], ignore_index=True)


def _of_sites(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    if not _has_several("station", cells, survey, survey.lines["site"]):
        return cells
    return _without_repeats(cells, grouped(survey.of("site", cells), survey.of("vclass", cells), cells["when"]), survey)

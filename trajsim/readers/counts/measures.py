"""Which columns of a table hold counts, which are totals of those, and which hold their speeds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trajsim._support import Bools, Floats, TrajsimError
from trajsim.readers.counts.amounts import is_numeric, plain_amounts
from trajsim.readers.counts.headings import COUNT, RATIO, SPEED, UNKNOWN, Heading, headings_of
from trajsim.readers.counts.roles import Table
from trajsim.readers.counts.sources import Source, some
from trajsim.readers.counts.tables import listed_columns
from trajsim.readers.counts.words import NO_CLASS, is_total

_TRIED = 2000  # rows
NO_CHANCE = 3  # so many sums that come out right are no coincidence
_KMH = {"km/h": 1.0, "mph": 1.609344, "m/s": 3.6}
_UNITS = {"km/h": r"km\W?h|kph", "mph": r"mph", "m/s": r"m/s|mps"}
_SLOWEST_KMH = 25  # speeds that are mostly lower may be in m/s
_ZONES_WITH_MILES = re.compile(
    r"US/|Europe/London|Pacific/Honolulu|America/(New_York|Chicago|Denver|Los_Angeles|Phoenix|Anchorage|Detroit|Boise|"
    r"Indiana|Kentucky|North_Dakota|Juneau|Puerto_Rico)"
)


def counted_columns(table: Table, source: Source, ids: Mapping[str, Mapping[str, str]]) -> list[Heading]:
    """Choose the columns that hold vehicles, so that each vehicle is in one of them, or in one and in a total.

    Args:
        table: The table.
        source: Its file.
        ids: For the columns that are named after a place, what they say of it.

    Returns:
        Their headings. If the table has turn ratios and no counts, they are those of the ratios.
    """
    others = table.others
    every = [
        Heading(each.name, COUNT, "", place=ids[each.name]) if each.name in ids else each
        for each in headings_of([name for name in others if not name.startswith("@")], source.options)
    ]
    if table.chosen.get(COUNT) and table.chosen.get(RATIO):
        raise TrajsimError(f"`columns` names both counts and ratios in {source}; save them as two files.")
    for measure in (COUNT, RATIO):
        if named := table.chosen.get(measure):
            chosen = [replace(each, measure=measure, vclass=each.vclass or "") for each in every if each.name in named]
            return _with_known_classes(chosen, source)
    numeric = [each for each in every if is_numeric(others[each.name])]
    counts = [each for each in numeric if each.measure == COUNT]
    like_counts = [each for each in numeric if each.measure in (COUNT, RATIO)]
    is_of_turns = bool(table.roles.keys() & {"to", "movement"})
    if not counts:
        counts = [each for each in every if each.measure == RATIO and (is_of_turns or "movement" in each.place)]
    counts = counts or [each for each in every if each.measure == COUNT and not each.unknown and each.vclass == ""]
    if not counts:
        raise TrajsimError(
            f"{source} has no count column ({listed_columns(table.whole)}); name it with `columns={{'count': 'NAME'}}`."
        )
    # Columns that lack what most others say, such as a day's total beside its hours, repeat those or are of no road.
    for says in (lambda each: each.time, lambda each: each.place.get("movement"), lambda each: each.name in ids):
        counts = [each for each in counts if says(each)] or counts
    if len(counts) > 1 and not ids:
        rows = slice(None, None, len(others) // _TRIED + 1)
        tried = pd.DataFrame({each.name: plain_amounts(others[each.name]).of(rows) for each in numeric})
        tried = tried.reindex(columns=[each.name for each in every if each in numeric or each in counts])
        counts = _told_apart(counts, tried, source)
    if unread := [each.name for each in like_counts if each not in counts]:
        source.say(f"Not counted, as totals, shares or figures of no road: {some(unread)}.")
    if "vclass" not in table.roles:
        are_whole = [each for each in numeric if not np.nansum(plain_amounts(others[each.name]).numbers % 1)]
        _refuse_unknown_classes(counts, every, are_whole if counts[0] in are_whole else numeric, source)
    return _with_known_classes([replace(each, vclass=each.vclass or "") for each in counts], source)


def _with_known_classes(headings: list[Heading], source: Source) -> list[Heading]:
    labels = {label.casefold() for label in source.options.classes}
    if any(labels.intersection([each.label.casefold(), *each.label.casefold().split()]) for each in headings):
        source.take("classes")
    return [each for each in headings if each.vclass != NO_CLASS]


def _told_apart(counts: list[Heading], tried: pd.DataFrame, source: Source) -> list[Heading]:
    """Leave out the totals among some `counts`, and the columns that say the same as another."""
    by_name = {each.name: each for each in counts}
    totals = []
    for each in counts:
        finer = [other for other in counts if other.vclass == each.vclass and other.place.items() > each.place.items()]
        lanes = [other for other in finer if other.place.keys() - each.place.keys() == {"lane"}]
        if (lanes := [other for other in lanes if other.time == each.time]) and tried[each.name].any():
            of_lanes = tried[[other.name for other in lanes]].sum(axis=1).to_numpy(float)
            if exceeds(tried[each.name].to_numpy(), of_lanes).mean() > 0.5:  # a lane has no column
                _refuse_several([each, *lanes], source)
        is_a_subtotal = bool(each.vclass) and any(
            set(parts) <= by_name.keys()
            and all(by_name[part].vclass and by_name[part].time == each.time for part in parts)
            for parts in _parts_of(each, counts, tried)
        )
        if finer or is_a_subtotal:
            totals.append(each)
    groups = defaultdict[tuple[object, ...], list[Heading]](list)
    for each in counts:
        if each not in totals:
            groups[each.where_and_when].append(each)
    chosen = [each for group in groups.values() for each in _of_one_place(group, tried, source)]
    return [each for each in counts if each in chosen]


def _parts_of(total: Heading, counts: Sequence[Heading], tried: pd.DataFrame) -> Iterable[list[str]]:
    """Yield the sets of columns that add up to a `total`: the others of its class, or some right beside it."""
    if total.time and not is_total(total.label):
        return
    names = list(tried.columns)
    at = names.index(total.name)
    alike = [each for each in counts if (each.vclass, each.where_and_when) == (total.vclass, total.where_and_when)]
    sets = [[each.name for each in alike if each != total]]
    sets += [
        side[:length] for side in (names[:at][::-1], names[at + 1 :]) for length in range(2, min(len(side), 20) + 1)
    ]
    whole = tried[total.name].to_numpy()
    says_so = is_total(total.label) or bool(re.search(r"\b(heavy|light|sv)\b", total.label))
    for parts in sets:
        values = np.nan_to_num(tried[parts].to_numpy(float))
        is_telling = ((values > 0).sum(axis=1) > 1) & (whole > 0)
        if parts and _adds_up(values.sum(axis=1), whole) and (says_so or is_telling.sum() >= NO_CHANCE):
            yield parts


def is_the_sum(parts: Floats, whole: Floats) -> Bools:
    """Tell for each sum of some `parts` whether it is the `whole`, apart from rounding."""
    return np.isclose(parts, whole, 0.002, 0.05)


def exceeds(parts: Floats, whole: Floats) -> Bools:
    """Tell for each sum of some `parts` whether it is above the `whole`, by more than 2% and one vehicle."""
    return parts > 1.02 * whole + 1


def _adds_up(parts: Floats, whole: Floats) -> bool:
    """Tell whether the sums of some `parts` are the `whole`, apart from rounding and a few rows that were mistyped."""
    is_known = np.isfinite(whole) & (whole + parts > 0)
    return bool(is_known.any() and np.mean(is_the_sum(parts, whole)[is_known]) > 0.9)


def _of_one_place(group: list[Heading], tried: pd.DataFrame, source: Source) -> list[Heading]:
    """Choose in a `group` of columns of one place and time: its classes, and one column of all vehicles."""
    classes = [each for each in group if each.vclass]
    wholes = [each for each in group if each.vclass == "" or (each.vclass is None and not classes)]
    if len(wholes) > 1:
        parts = {
            part for each in wholes for found in _parts_of(each, wholes, tried) if len(found) > 1 for part in found
        }
        wholes = [each for each in wholes if each.name not in parts] or wholes

        def doubt(each: Heading) -> tuple[int, bool, bool]:
            return len(each.unknown), each.is_daily, each.is_rate

        wholes = [each for each in wholes if doubt(each) == min(map(doubt, wholes))]
        if not all(tried[each.name].equals(tried[wholes[0].name]) for each in wholes):
            _refuse_several(wholes, source)
    whole = tried[wholes[0].name].to_numpy() if wholes else None
    motor = [each.name for each in classes if each.vclass not in ("bicycle", "pedestrian", NO_CLASS)]
    summed = tried[motor].sum(axis=1).to_numpy(float)
    if whole is not None and _adds_up(summed, whole):
        return [wholes[0], *classes]
    if whole is not None and classes:
        with_all = tried[[each.name for each in classes]].sum(axis=1).to_numpy(float)
        if _adds_up(with_all, whole):  # the total has bicycles or people in it
            return classes
        are_fractions = np.nanmax(summed) <= 1.01 and (summed % 1 > 0).any() and np.nanmax(whole) > 2
        if are_fractions or any(np.allclose(each[each > 0], 100, atol=2) for each in (summed, with_all) if each.any()):
            source.say("Its columns of classes hold shares, which are not counts.")
            return wholes[:1]
    for vclass in {each.vclass for each in classes}:
        kinds = [each for each in classes if each.vclass == vclass]
        if len({each.unknown for each in kinds}) > 1 or len({(each.is_rate, each.is_daily) for each in kinds}) > 1:
            _refuse_several(kinds, source)
    return [*wholes[:1], *classes, *(each for each in group if each.vclass is None and classes and not wholes)]


def _refuse_several(headings: Sequence[Heading], source: Source) -> None:
    first, second = (each.name for each in headings[:2])
    raise TrajsimError(
        f"{source} has several columns that could hold the same vehicles ({some(each.name for each in headings)}); "
        f"name one, as in `columns={{'count': {first!r}}}`, or those that add up, as in "
        f"`columns={{'count': {first + '+' + second!r}}}`."
    )


def _refuse_unknown_classes(
    counts: list[Heading], every: list[Heading], numeric: list[Heading], source: Source
) -> None:
    """Refuse an unknown column of numbers among those of classes or turns, or beside those if they have no total."""
    if not any(each.vclass or "movement" in each.place for each in counts):
        return
    places = [at for at, each in enumerate(every) if each in counts]
    reach = all(each.vclass != "" and not each.place and not each.time for each in counts)
    for each in every[max(min(places) - reach, 0) : max(places) + 1 + reach]:
        is_among_classes = each in counts and each.vclass is None and any(other.vclass for other in counts)
        if is_among_classes or (each in numeric and each.measure == UNKNOWN):
            name = each.label if each.place else each.name
            raise TrajsimError(
                f"In {source}, the column {each.name!r} stands among classes or turns, and its name is not known; "
                f"give its class, as in `classes={{{name!r}: 'truck'}}`, "
                "or all if it is a total, or none to leave it out."
            )


def speed_columns(
    table: Table, counts: Sequence[Heading], source: Source, timezone: str
) -> dict[str, tuple[str, float]]:
    """For the columns of some `counts`, give that of their speed and its factor to km/h, where both are known.

    The `timezone` tells whether a speed without a unit may be in miles.
    """
    named = table.chosen.get(SPEED)
    speeds = [
        each
        for each in headings_of(list(table.others), source.options)
        if (each.name in named if named is not None else each.measure == SPEED and is_numeric(table.whole[each.name]))
    ]
    found = {}
    is_paired = False
    for count in counts:
        fitting = [each for each in speeds if each.where_and_when == count.where_and_when]
        fitting = [each for each in fitting if each.vclass == count.vclass] or [e for e in fitting if not e.vclass]
        if fitting:
            is_paired = True
            name = min(fitting, key=lambda each: len(each.unknown)).name
            if unit := _unit_of(table.whole[name], source, timezone):
                found[count.name] = name, _KMH[unit]
    if named and not is_paired and SPEED in source.given.columns:
        raise TrajsimError(f"No column of counts in {source} goes with the speeds in {named[0]!r}; correct `columns`.")
    return found


def _unit_of(column: pd.Series, source: Source, timezone: str) -> str | None:
    name = str(column.name)
    speeds = plain_amounts(column).of(slice(None, None, len(column) // _TRIED + 1))
    if not (speeds > 0).any():
        return None
    unit = next((unit for unit, pattern in _UNITS.items() if re.search(pattern, name.lower())), None)
    unit = unit or source.take("speed_unit")
    if not unit and not _ZONES_WITH_MILES.match(timezone) and np.median(speeds[speeds > 0]) >= _SLOWEST_KMH:
        source.say("Its speeds have no unit, and are taken to be in km/h.")
        return "km/h"
    if not unit:
        source.say(f"The speeds in {name!r} are not read, as their unit is not given.")
    return unit

"""`to_days`: raw GPS to one cell per time slot.

A slot with fixes takes the place of its last, and the mode label under which it covers the most distance.
Someone who stays near the border of two cells keeps to one of them.
An empty slot is filled by one of three rules, and each is counted:

- a *stay*, if the fixes before and after it are at most a day apart and within 1 km of each other;
- *interpolated* in a straight line, if they are at most an hour apart;
- otherwise *guessed*: the day's last known cell is carried forward, or its first one back.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Bools, Floats, Ints, Report, TrajsimError, clock, listed, nonzero, row_of, sift
from trajsim.data import Days, Frame, Grid, Traces, day_frames, day_labels, day_noise, moves_of
from trajsim.matching import cutting
from trajsim.matching.options import HOURS, MOST_GUESSED, DayOptions

_SAME_PLACE_M = 1000.0
_CITY_RADIUS_M = 100_000.0
_MEASURED_DAYS = 1000
_FILLS = ("observed", "stay", "interpolated", "guessed")
_OBSERVED, _STAY, _INTERPOLATED, _GUESSED = range(4)
_TIME_BITS = 42


class _Fixes(NamedTuple):
    """Fixes in order of person and time, on one clock that runs through each person's time in turn."""

    person: Ints
    clock_ms: Ints  # since 1970, plus the person's number above `_TIME_BITS`
    xy: Floats
    mode: Ints | None
    noise_m: Floats  # per person


def to_days(traces: Traces, options: DayOptions | None = None, **keywords: Any) -> Days:
    """Turn GPS into whole days: one for each person and local date with a fix in the chosen hours.

    Args:
        traces: The fixes, from `read_traces`.
        options: The grid, the slots, and which days to keep.
        **keywords: The same options, one by one. A day has a cell of `cell_m` for each `slot_minutes` of the local
            `hours` in `timezone`, unless `frame` takes all those from a model. It is left out if more than
            `most_guessed` of its slots are guessed, or if it has fewer than `fewest_cells` distinct cells.
            By default those are 500 m and 15 minutes, or less if much of the travel would be lost within them.

    Returns:
        The days. Their `report` counts those left out, among them any that stray 100 km from the city.
    """
    options = DayOptions.of(options, **keywords)
    if traces.layout.axes_are_guessed:
        raise TrajsimError(
            "The GPS has no header, and either coordinate could be the longitude; "
            "give their positions, as in `columns={'lon': '3', 'lat': '4'}`."
        )
    if options.frame:
        options.refuse_unused(("frame", "timezone", "most_guessed", "fewest_cells"), "days that follow a model's grid")
        options.frame.require_timezone(options.timezone)
    frame, slots_ms = (options.frame, []) if options.frame else _frame_around(traces, options)
    fixes, names, dropped = _by_person(traces, frame.grid)
    owner, date, within = _days_with_fixes(fixes, frame)
    dropped["outside the hours"] += len(fixes.xy) - within
    centre = frame.grid.to_xy(*np.array([traces.centre()]).T)

    by_minute = _by_minute(fixes, frame, owner, date, centre)
    if not (options.frame or options.cell_m):
        frame = by_minute.with_fitting_cells(frame)
    if not (options.frame or options.slot_minutes):
        frame = by_minute.with_fitting_slots(frame, slots_ms)

    bounds = _bounds(frame, owner, date)
    position, fill = _positions(fixes, bounds)
    position = day_noise.held(position, frame.grid.cell_m, fixes.noise_m[owner])
    near = _keeps_near(position, centre)
    cells = frame.grid.cell_at(np.where(near[:, None, None], position, centre))
    ids = pa.array(np.arange(len(cells))).cast(pa.string())
    people = None if names is None else names.take(owner)
    days = Days(frame, ids, bounds[:, 0] - (owner << _TIME_BITS), cells, "real", people, mode_names=traces.mode_names)
    days = _labelled(days, fixes, bounds)
    most_guessed = MOST_GUESSED if options.most_guessed is None else options.most_guessed
    faults = {
        "away from the city": ~near,
        f"over {most_guessed:.0%} guessed": np.mean(fill == _GUESSED, axis=1) > most_guessed,
        f"under {options.fewest_cells} distinct cells": days.visits < options.fewest_cells,
    }
    kept, left_out = sift(faults)
    if not kept.any():
        causes = listed(left_out) if len(days) else "no fix lies in the hours"
        raise TrajsimError(f"No day is usable ({causes}); check `hours`, or allow more with `most_guessed`.")
    shares = np.bincount(fill[kept].ravel(), minlength=len(_FILLS)) / fill[kept].size
    balance = Balance(len(days), int(kept.sum()), left_out)
    rows = Balance(len(traces) + sum(traces.dropped.values()), within, nonzero(dropped))
    figures = {
        "columns": dict(traces.layout.columns),
        "files_not_read": list(traces.layout.files_not_read),
        "rows": rows.came_in,
        "rows_dropped": rows.left_out,
        "days": balance.came_out,
        "days_left_out": balance.left_out,
        "share_of_slots": dict(zip(_FILLS, shares.round(3).tolist(), strict=True)),
        "cell_m": frame.grid.cell_m,
        "slot_minutes": frame.slot_ms / 60_000,
        "share_of_km_within_slots": round(by_minute.share_within_slots(frame), 2),
        "share_of_modes_by": _sources_of_modes(days[kept]),
    }
    return replace(days[kept], report=Report(figures, rows=rows, days=balance))


def _frame_around(traces: Traces, options: DayOptions) -> tuple[Frame, list[int]]:
    """Give the coarsest frame that the options allow, where most fixes are, and every slot that they allow."""
    hours = HOURS if options.hours is None else options.hours
    first, _, last = hours.partition("-")
    begin_ms = clock.parse_time(first)
    length_ms = clock.parse_time(last) - begin_ms
    slots_ms = day_frames.fitting_slots(hours, length_ms, options.slot_minutes)
    lon, lat = traces.centre()
    zone = clock.zone(options.timezone).key if options.timezone else clock.zone_at(lon, lat)
    grid = Grid.around(lon, lat, options.cell_m or day_frames.CELLS_M[0])
    return Frame(grid, zone, begin_ms, slots_ms[0], length_ms // slots_ms[0]), slots_ms


def _by_person(traces: Traces, grid: Grid) -> tuple[_Fixes, pa.Array | None, Counter[str]]:
    """Give the fixes without spikes, the persons' ids, and the rows left out. Without ids, each track is a person."""
    xy = np.nan_to_num(grid.to_xy(traces.lon, traces.lat), posinf=1e12, neginf=1e12)
    sound = ~cutting.find_spikes(xy, traces.time_ms / 1000, traces.offsets)[0]
    person = row_of(traces.offsets).astype(np.int64)
    names = None
    if traces.person_id is not None:
        coded = pc.dictionary_encode(traces.person_id, null_encoding="encode")
        person = np.array(coded.indices, np.int64)[person]
        names = coded.dictionary
    order = np.flatnonzero(sound)
    if traces.trip_id is not None:
        order = order[np.lexsort((traces.time_ms[order], person[order]))]
    dropped = Counter(traces.dropped | {cutting.CAUSES[cutting.SPIKE]: int(np.count_nonzero(~sound))})
    mode = traces.labels["mode"][order] if "mode" in traces.labels else None
    columns = person[order], ((person << _TIME_BITS) + traces.time_ms)[order], xy[order]
    return _Fixes(*columns, mode, day_noise.noise_of(*columns)), names, dropped


def _days_with_fixes(fixes: _Fixes, frame: Frame) -> tuple[Ints, Ints, int]:
    """Give the person and local date of each day that has `fixes` in the hours of a `frame`, and count those fixes."""
    time_ms = fixes.clock_ms - (fixes.person << _TIME_BITS)
    date, time = np.divmod(clock.to_local(time_ms, frame.timezone), clock.DAY_MS)
    within = (time >= frame.begin_ms) & (time < frame.begin_ms + frame.slots * frame.slot_ms)
    owner, date = np.divmod(np.unique((fixes.person << 20 | date + 1)[within]), 1 << 20)  # each pair as one number
    return owner, date - 1, int(within.sum())


def _bounds(frame: Frame, owner: Ints, date: Ints) -> Ints:
    """Give the bounds of the slots of a `frame` on each `owner`'s `date`, on the clock of the fixes."""
    dates, which = np.unique(date, return_inverse=True)
    local_ms = dates[:, None] * clock.DAY_MS + frame.begin_ms + np.arange(frame.slots + 1) * frame.slot_ms
    bounds = np.maximum.accumulate(clock.from_local(local_ms.ravel(), frame.timezone).reshape(local_ms.shape), axis=1)
    return np.asarray((owner[:, None] << _TIME_BITS) + bounds[which])


def _positions(fixes: _Fixes, bounds: Ints) -> tuple[Floats, Ints]:
    """Give each day's position in each slot between its `bounds`, and by which of `_FILLS` that is known."""
    time_ms, xy = fixes.clock_ms, fixes.xy
    after = np.searchsorted(time_ms, bounds)
    earlier = np.maximum(after[:, 1:] - 1, 0)
    later = np.minimum(after[:, 1:], len(xy) - 1)
    enclosed = (time_ms[earlier] < bounds[:, 1:]) & (bounds[:, 1:] <= time_ms[later])  # another person is years away
    gap_ms = time_ms[later] - time_ms[earlier]
    apart_m = np.linalg.norm(xy[later] - xy[earlier], axis=2)
    rules = [
        after[:, 1:] > after[:, :-1],
        enclosed & (gap_ms <= clock.DAY_MS) & (apart_m <= _SAME_PLACE_M),
        enclosed & (gap_ms <= clock.HOUR_MS),
    ]
    fill = np.select(rules, [_OBSERVED, _STAY, _INTERPOLATED], _GUESSED)
    known = xy[np.maximum(earlier, after[:, :1])]  # the day's last fix so far, or else its first
    share = (bounds[:, 1:] - time_ms[earlier]) / np.maximum(gap_ms, 1)
    between = xy[earlier] + share[:, :, None] * (xy[later] - xy[earlier])
    return np.where((fill == _INTERPOLATED)[:, :, None], between, known), fill


def _by_minute(fixes: _Fixes, frame: Frame, owner: Ints, date: Ints, centre: Floats) -> day_frames.ByMinute:
    """Give the position in each minute of a `frame`, on a sample of those days that keep near the `centre`."""
    some = slice(None, None, len(owner) // _MEASURED_DAYS + 1)
    minutes = replace(frame, slot_ms=60_000, slots=math.ceil(frame.slots * frame.slot_ms / 60_000))
    position = _positions(fixes, _bounds(minutes, owner[some], date[some]))[0]
    near = _keeps_near(position, centre)
    return day_frames.ByMinute(position[near], fixes.noise_m[owner[some]][near])


def _keeps_near(position: Floats, centre: Floats) -> Bools:
    """Tell for each day whether every `position` of it is in the city around `centre`."""
    return np.asarray((np.linalg.norm(position - centre, axis=2) <= _CITY_RADIUS_M).all(axis=1))


def _labelled(days: Days, fixes: _Fixes, bounds: Ints) -> Days:
    """Give `days` with the mode labels of their `fixes`. The moves that those leave out are labelled by their speed."""
    person, time_ms, xy, mode, noise_m = fixes
    slot_ms = days.frame.slot_ms
    is_open = np.diff(days.cells, axis=1, prepend=days.cells[:, :1]) != 0
    if mode is not None and mode.any():
        days = replace(days, modes=day_labels.main_labels(mode, time_ms, xy, bounds, slot_ms))
        is_open &= days.modes == 0
    guess = day_labels.labels_by_speed(time_ms, xy, noise_m[person], bounds, slot_ms) * is_open
    if 2 * np.count_nonzero(guess) <= is_open.sum():  # the few moves that sparse GPS shows are not like the others
        return days
    modes = np.where(guess > 0, len(days.mode_names) - 1 + guess, 0 if days.modes is None else days.modes)
    return replace(days, modes=modes, mode_names=days.mode_names + day_labels.LABELS_BY_SPEED)


def _sources_of_modes(days: Days) -> dict[str, float]:
    """Give the shares of the moves of some `days` whose mode has a label, is told by speed, or is left to length."""
    label = np.array(days.mode_names)[moves_of(days).main_label(days)]
    by_speed, by_length = np.isin(label, day_labels.LABELS_BY_SPEED), label == ""
    sources = {"label": ~(by_speed | by_length), "speed": by_speed, "length": by_length}
    return {name: round(float(each.sum() / max(len(label), 1)), 2) for name, each in sources.items()}

"""`to_days`: raw GPS to one cell per time slot.

A slot with fixes takes the place of its last, and the mode label under which it covers the most distance.
Someone who stays near the border of two cells keeps to one of them.
An empty slot is filled by one of three rules, and each is counted:

- a *stay*, if the fixes before and after it are at most a day apart and within 1 km of each other;
- *interpolated* in a straight line, if they are at most an hour apart;
- otherwise *guessed*: the day's last known cell is carried forward, or its first one back.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Floats, Ints, Report, TrajsimError, clock, listed, nonzero, norms, row_of, sift
from trajsim.data import Days, Frame, Grid, Traces
from trajsim.matching import cutting
from trajsim.matching.options import CELL_M, HOURS, MOST_GUESSED, SLOT_MINUTES, DayOptions

_SAME_PLACE_M = 1000.0
_STAY_CELLS = 0.5  # of a cell; a shorter move is none
_CITY_RADIUS_M = 100_000.0
_MEASURED_DAYS = 1000
_FILLS = ("observed", "stay", "interpolated", "guessed")
_OBSERVED, _STAY, _INTERPOLATED, _GUESSED = range(4)


def to_days(traces: Traces, options: DayOptions | None = None, **keywords: Any) -> Days:
    """Turn GPS into whole days: one for each person and local date with a fix in the chosen hours.

    Args:
        traces: The fixes, from `read_traces`.
        options: The grid, the slots, and which days to keep.
        **keywords: The same options, one by one. A day has a cell of `cell_m` for each `slot_minutes` of the local
            `hours` in `timezone`, unless `frame` takes all those from a model. It is left out if more than
            `most_guessed` of its slots are guessed, or if it has fewer than `fewest_cells` distinct cells.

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
    frame = options.frame or _frame_around(traces, options)
    person, names, time_ms, xy, mode, dropped = _by_person(traces, frame.grid)
    date, time = np.divmod(clock.to_local(time_ms, frame.timezone), clock.DAY_MS)
    within = (time >= frame.begin_ms) & (time < frame.begin_ms + frame.slots * frame.slot_ms)
    dropped["outside the hours"] += int(np.count_nonzero(~within))
    # One day for each distinct pair of a person and a date, which are packed into one number.
    owner, date = np.divmod(np.unique((person << 20 | date + 1)[within]), 1 << 20)
    bounds = (date[:, None] - 1) * clock.DAY_MS + frame.begin_ms + np.arange(frame.slots + 1) * frame.slot_ms
    bounds = np.maximum.accumulate(clock.from_local(bounds.ravel(), frame.timezone).reshape(bounds.shape), axis=1)
    # On one clock that runs through each person's time in turn, find the first fix at or after each bound.
    clock_of_fixes = (person << 42) + time_ms
    clock_of_bounds = (owner[:, None] << 42) + bounds

    def positions(owner: Ints, bounds: Ints) -> tuple[Floats, Ints]:
        after = np.searchsorted(clock_of_fixes, (owner[:, None] << 42) + bounds)
        position, fill = _positions(person, time_ms, xy, owner, bounds, after)
        return _held(position, _STAY_CELLS * frame.grid.cell_m), fill

    position, fill = positions(owner, bounds)

    centre = frame.grid.to_xy(*np.array([traces.centre()]).T)
    near = (np.linalg.norm(position - centre, axis=2) <= _CITY_RADIUS_M).all(axis=1)
    cells = frame.grid.cell_at(np.where(near[:, None, None], position, centre))
    ids = pa.array(np.arange(len(cells))).cast(pa.string())
    modes = None if mode is None else _main_labels(mode, clock_of_fixes, xy, clock_of_bounds, frame.slot_ms)
    people = None if names is None else names.take(owner)
    days = Days(frame, ids, bounds[:, 0], cells, "real", people, modes, traces.mode_names)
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
    some = np.flatnonzero(kept)[:: kept.sum() // _MEASURED_DAYS + 1]
    minutes = bounds[some, :1] + np.arange(0, frame.slots * frame.slot_ms + 1, 60_000)
    by_minute = positions(owner[some], minutes)[0]
    kept_m, all_m = (np.linalg.norm(np.diff(each, axis=1), axis=2).sum() for each in (position[some], by_minute))
    balance = Balance(len(days), int(kept.sum()), left_out)
    rows = Balance(len(traces) + sum(traces.dropped.values()), int(within.sum()), nonzero(dropped))
    figures = {
        "columns": dict(traces.layout.columns),
        "files_not_read": list(traces.layout.files_not_read),
        "rows": rows.came_in,
        "rows_dropped": rows.left_out,
        "days": balance.came_out,
        "days_left_out": balance.left_out,
        "share_of_slots": dict(zip(_FILLS, shares.round(3).tolist(), strict=True)),
        "share_of_km_within_slots": round(max(float(all_m - kept_m), 0) / max(float(all_m), 1), 2),
    }
    return replace(days[kept], report=Report(figures, rows=rows, days=balance))


def _frame_around(traces: Traces, options: DayOptions) -> Frame:
    """Make a frame with the grid and time zone of the place where most fixes are."""
    hours = HOURS if options.hours is None else options.hours
    slot_minutes = options.slot_minutes or SLOT_MINUTES
    first, _, last = hours.partition("-")
    begin_ms = clock.parse_time(first)
    slot_ms = round(slot_minutes * 60_000)
    slots, rest_ms = divmod(clock.parse_time(last) - begin_ms, slot_ms)
    if not 2 <= slots <= 288 or rest_ms:
        raise TrajsimError(
            f"{hours} is not 2 to 288 whole slots of {slot_minutes:g} minutes; change `hours` or `slot_minutes`."
        )
    lon, lat = traces.centre()
    zone = clock.zone(options.timezone).key if options.timezone else clock.zone_at(lon, lat)
    return Frame(Grid.around(lon, lat, options.cell_m or CELL_M), zone, begin_ms, slot_ms, slots)


def _by_person(traces: Traces, grid: Grid) -> tuple[Ints, pa.Array | None, Ints, Floats, Ints | None, Counter[str]]:
    """Give the fixes without spikes, in order of person and time. Where nobody is named, each track is a person.

    Returns:
        Each fix's person, the persons' ids, each fix's time, position and mode, and the rows left out by cause.
    """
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
    return person[order], names, traces.time_ms[order], xy[order], mode, dropped


def _positions(person: Ints, time_ms: Ints, xy: Floats, owner: Ints, bounds: Ints, after: Ints) -> tuple[Floats, Ints]:
    """Give each day's position in each slot, and by which of `_FILLS` that is known.

    `person`, `time_ms` and `xy` are per fix. Each day has an `owner`, the instants that are the `bounds` of its slots,
    and the first fix at or `after` each of those.
    """
    earlier = np.maximum(after[:, 1:] - 1, 0)
    later = np.minimum(after[:, 1:], len(person) - 1)
    enclosed = (person[earlier] == owner[:, None]) & (person[later] == owner[:, None]) & (earlier < later)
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


def _held(position: Floats, within_m: float) -> Floats:
    """Keep each day's `position`, which is (days, slots, 2), where it was until it has got `within_m` away."""
    held = position.copy()
    for slot in range(1, held.shape[1]):
        stays = norms(held[:, slot] - held[:, slot - 1]) < within_m
        held[stays, slot] = held[stays, slot - 1]
    return held


def _main_labels(mode: Ints, time_ms: Ints, xy: Floats, bounds: Ints, slot_ms: int) -> Ints:
    """Give each slot between `bounds` the label under which it covers the most distance, or 0 if it has none.

    `mode`, `time_ms` and `xy` are per fix. The way across a gap has no label, if the gap is unusual and over `slot_ms`.
    """
    gap_ms = np.diff(time_ms)
    is_seen = gap_ms <= max(slot_ms, 2 * np.median(gap_ms)) if len(gap_ms) else False
    label = np.where(mode[1:] > 0, mode[1:], mode[:-1]) * is_seen
    step_m = norms(np.diff(xy, axis=0))
    running_m = (np.append(0, np.cumsum(step_m * (label == each))) for each in range(mode.max() + 1))
    covered_m = [np.diff(np.interp(bounds, time_ms, each)) for each in running_m]
    return np.asarray(np.argmax(covered_m, axis=0), mode.dtype)

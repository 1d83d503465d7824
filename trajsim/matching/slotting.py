"""`to_days`: raw GPS to one cell per time slot, with a report of what was guessed or left out."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Bools, Floats, Report, TrajsimError, clock, listed, nonzero, row_of, sift
from trajsim.data import Days, Frame, Grid, Traces, day_frames, day_labels, day_noise, moves_of
from trajsim.data.day_fixes import FILLS, GUESSED, DayFixes, PersonDates
from trajsim.matching import cutting
from trajsim.matching.options import HOURS, MOST_GUESSED, DayOptions

_CITY_RADIUS_M = 100_000.0
_MEASURED_DAYS = 1000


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
    dates, within = fixes.days_in(frame)
    dropped["outside the hours"] += len(fixes.xy) - within
    centre = frame.grid.to_xy(*np.array([traces.centre()]).T)

    by_minute = _by_minute(fixes, frame, dates, centre)
    if not (options.frame or options.cell_m):
        frame = by_minute.with_fitting_cells(frame)
    if not (options.frame or options.slot_minutes):
        frame = by_minute.with_fitting_slots(frame, slots_ms)

    bounds = dates.bounds(frame)
    position, fill = fixes.positions(bounds)
    position = day_noise.held(position, frame.grid.cell_m, fixes.noise_m[dates.person])
    near = _keeps_near(position, centre)
    cells = frame.grid.cell_at(np.where(near[:, None, None], position, centre))
    ids = pa.array(np.arange(len(cells))).cast(pa.string())
    people = None if names is None else names.take(dates.person)
    days = Days(frame, ids, dates.start_ms(frame), cells, "real", people, mode_names=traces.mode_names)
    days = fixes.labelled(days, bounds)
    most_guessed = MOST_GUESSED if options.most_guessed is None else options.most_guessed
    faults = {
        "away from the city": ~near,
        f"over {most_guessed:.0%} guessed": np.mean(fill == GUESSED, axis=1) > most_guessed,
        f"under {options.fewest_cells} distinct cells": days.visits < options.fewest_cells,
    }
    kept, left_out = sift(faults)
    if not kept.any():
        causes = listed(left_out) if len(days) else "no fix lies in the hours"
        raise TrajsimError(f"No day is usable ({causes}); check `hours`, or allow more with `most_guessed`.")
    shares = np.bincount(fill[kept].ravel(), minlength=len(FILLS)) / fill[kept].size
    balance = Balance(len(days), int(kept.sum()), left_out)
    rows = Balance(len(traces) + sum(traces.dropped.values()), within, nonzero(dropped))
    figures = {
        "columns": dict(traces.layout.columns),
        "files_not_read": list(traces.layout.files_not_read),
        "rows": rows.came_in,
        "rows_dropped": rows.left_out,
        "days": balance.came_out,
        "days_left_out": balance.left_out,
        "share_of_slots": dict(zip(FILLS, shares.round(3).tolist(), strict=True)),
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


def _by_person(traces: Traces, grid: Grid) -> tuple[DayFixes, pa.Array | None, Counter[str]]:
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
    return DayFixes.of(person[order], traces.time_ms[order], xy[order], mode), names, dropped


def _by_minute(fixes: DayFixes, frame: Frame, dates: PersonDates, centre: Floats) -> day_frames.ByMinute:
    """Give the position in each minute of a `frame`, on a sample of the `dates` that keep near the `centre`."""
    some = PersonDates._make(column[:: len(column) // _MEASURED_DAYS + 1] for column in dates)
    minutes = replace(frame, slot_ms=60_000, slots=math.ceil(frame.slots * frame.slot_ms / 60_000))
    position = fixes.positions(some.bounds(minutes))[0]
    near = _keeps_near(position, centre)
    return day_frames.ByMinute(position[near], fixes.noise_m[some.person][near])


def _keeps_near(position: Floats, centre: Floats) -> Bools:
    """Tell for each day whether every `position` of it is in the city around `centre`."""
    return np.asarray((np.linalg.norm(position - centre, axis=2) <= _CITY_RADIUS_M).all(axis=1))


def _sources_of_modes(days: Days) -> dict[str, float]:
    """Give the shares of the moves of some `days` whose mode has a label, is told by speed, or is left to length."""
    label = np.array(days.mode_names)[moves_of(days).main_label(days)]
    by_speed, by_length = np.isin(label, day_labels.LABELS_BY_SPEED), label == ""
    sources = {"label": ~(by_speed | by_length), "speed": by_speed, "length": by_length}
    return {name: round(float(each.sum() / max(len(label), 1)), 2) for name, each in sources.items()}

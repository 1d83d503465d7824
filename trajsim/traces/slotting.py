"""`to_days`: raw GPS to one cell per time slot.

A slot with fixes takes its last. An empty slot is filled by one of three rules, and each is counted:

- a *stay*, if the fixes before and after it are at most a day apart and within 1 km of each other;
- *interpolated* in a straight line, if they are at most an hour apart;
- otherwise *guessed*: the day's last known cell is carried forward, or its first one back.
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Bools, Floats, Ints
from trajsim.days import Days, Frame
from trajsim.errors import TrajsimError
from trajsim.grid import Grid
from trajsim.ragged import row_of
from trajsim.traces import cutting
from trajsim.traces.table import Traces, listed

_SAME_PLACE_M = 1000.0
_CITY_RADIUS_M = 100_000.0
_FILLS = ("observed", "stay", "interpolated", "guessed")


def frame_for(traces: Traces, *, cell_m: float, slot_minutes: float, hours: str, timezone: str | None) -> Frame:
    """The grid and time zone of the place where most fixes are."""
    lon, lat = traces.centre()
    first, _, last = hours.partition("-")
    begin_ms, end_ms, slot_ms = clock.parse_time(first), clock.parse_time(last), round(slot_minutes * 60_000)
    if slot_ms < 60_000 or not 2 <= (end_ms - begin_ms) / slot_ms <= 288 or (end_ms - begin_ms) % slot_ms:
        raise TrajsimError(
            f"{hours} is not 2 to 288 whole slots of {slot_minutes:g} minutes; change --hours or --slot."
        )
    zone = clock.zone(timezone).key if timezone else clock.zone_at(lon, lat)
    return Frame(Grid.around(lon, lat, cell_m), zone, begin_ms, slot_ms, (end_ms - begin_ms) // slot_ms)


def to_days(
    traces: Traces,
    *,
    cell_m: float = 500.0,
    slot_minutes: float = 15.0,
    hours: str = "06:00-20:00",
    timezone: str | None = None,
    most_guessed: float = 0.5,
    fewest_cells: int = 1,
    frame: Frame | None = None,
) -> Days:
    """One day for each person and local date with a fix in the `hours`. `frame` takes a model's grid and slots.

    A day is left out, and counted, if more than `most_guessed` of its slots are guessed, if it has fewer than
    `fewest_cells` distinct cells, or if it strays 100 km from the city.
    """
    frame = frame or frame_for(traces, cell_m=cell_m, slot_minutes=slot_minutes, hours=hours, timezone=timezone)
    person, names, time_ms, xy, mode, dropped = _by_person(traces, frame.grid)
    date, time = np.divmod(clock.to_local(time_ms, frame.timezone), clock.DAY_MS)
    within = (time >= frame.begin_ms) & (time < frame.begin_ms + frame.slots * frame.slot_ms)
    dropped["outside the hours"] += int(np.count_nonzero(~within))
    owner, date = np.divmod(np.unique((person << 20 | date + 1)[within]), 1 << 20)
    bounds = (date[:, None] - 1) * clock.DAY_MS + frame.begin_ms + np.arange(frame.slots + 1) * frame.slot_ms
    bounds = np.maximum.accumulate(clock.from_local(bounds.ravel(), frame.timezone).reshape(bounds.shape), axis=1)
    # For each bound between slots, the first fix at or after it.
    after = np.searchsorted((person << 42) + time_ms, (owner[:, None] << 42) + bounds)
    position, fill = _positions(person, time_ms, xy, owner, bounds, after)

    centre = frame.grid.to_xy(*np.array([traces.centre()]).T)
    near = (np.linalg.norm(position - centre, axis=2) <= _CITY_RADIUS_M).all(axis=1)
    cells = frame.grid.cell_at(np.where(near[:, None, None], position, centre))
    ids = pa.array(np.arange(len(cells))).cast(pa.string())
    modes = None if mode is None else np.where(fill == 0, mode[after[:, 1:] - 1], 0)
    people = None if names is None else names.take(owner)
    days = Days(frame, ids, bounds[:, 0], cells, "real", people, modes, traces.mode_names)
    kept, left_out = np.ones(len(days), np.bool_), Counter[str]()
    for cause, faulty in (
        ("away from the city", ~near),
        (f"over {most_guessed:.0%} guessed", np.mean(fill == _FILLS.index("guessed"), axis=1) > most_guessed),
        (f"under {fewest_cells} distinct cells", days.visits < fewest_cells),
    ):
        left_out[cause] = int(np.count_nonzero(kept & faulty))
        kept &= ~faulty
    if not kept.any():
        causes = listed(+left_out) if len(days) else "no fix lies in the hours"
        raise TrajsimError(f"No day is usable ({causes}); check --hours, or allow more with --most-guessed.")
    shares = np.bincount(fill[kept].ravel(), minlength=len(_FILLS)) / fill[kept].size
    days = days[kept]
    days.report.update(
        rows=len(traces) + sum(traces.dropped.values()),
        rows_dropped=dict(+dropped),
        days=len(days),
        days_left_out=dict(+left_out),
        share_of_slots=dict(zip(_FILLS, shares.round(3).tolist(), strict=True)),
    )
    return days


def _by_person(traces: Traces, grid: Grid) -> tuple[Ints, pa.Array | None, Ints, Floats, Ints | None, Counter[str]]:
    """The fixes without spikes, in order of person and time. Where nobody is named, each track is a person."""
    xy = np.nan_to_num(grid.to_xy(traces.lon, traces.lat), posinf=1e12, neginf=1e12)
    sound: Bools = cutting.cut(xy, traces.time_ms / 1000, traces.offsets, stop_s=None)[0] != cutting.SPIKE
    person, names = row_of(traces.offsets).astype(np.int64), None
    if traces.person_id is not None:
        coded = pc.dictionary_encode(traces.person_id, null_encoding="encode")
        person, names = np.array(coded.indices, np.int64)[person], coded.dictionary
    order = np.flatnonzero(sound)
    if traces.trip_id is not None:
        order = order[np.lexsort((traces.time_ms[order], person[order]))]
    dropped = Counter(traces.dropped | {cutting.CAUSES[cutting.SPIKE]: int(np.count_nonzero(~sound))})
    mode = traces.labels["mode"][order] if "mode" in traces.labels else None
    return person[order], names, traces.time_ms[order], xy[order], mode, dropped


def _positions(person: Ints, time_ms: Ints, xy: Floats, owner: Ints, bounds: Ints, after: Ints) -> tuple[Floats, Ints]:
    """Where each day is in each slot, and by which of `_FILLS` that is known."""
    earlier, later = np.maximum(after[:, 1:] - 1, 0), np.minimum(after[:, 1:], len(person) - 1)
    enclosed = (person[earlier] == owner[:, None]) & (person[later] == owner[:, None]) & (earlier < later)
    gap_ms, apart_m = time_ms[later] - time_ms[earlier], np.linalg.norm(xy[later] - xy[earlier], axis=2)
    rules = [
        after[:, 1:] > after[:, :-1],
        enclosed & (gap_ms <= clock.DAY_MS) & (apart_m <= _SAME_PLACE_M),
        enclosed & (gap_ms <= clock.HOUR_MS),
    ]
    fill = np.select(rules, range(len(rules)), len(rules))
    known = xy[np.maximum(earlier, after[:, :1])]  # the day's last fix so far, or else its first
    share = (bounds[:, 1:] - time_ms[earlier]) / np.maximum(gap_ms, 1)
    between = xy[earlier] + share[:, :, None] * (xy[later] - xy[earlier])
    return np.where((fill == _FILLS.index("interpolated"))[:, :, None], between, known), fill

"""How much of some days' travel their cells and slots lose, and the largest of each that loses little.

The days are given as `xy`, which is their position in each minute, as (days, minutes, 2).
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, TrajsimError, norms
from trajsim.data.day_moves import SHORTEST_STAY_MS, Moves, moves_of
from trajsim.data.days import Days, Frame

CELLS_M = (500, 250)  # in smaller cells, a parked receiver's noise would make moves
_SLOT_MINUTES = (15, 10, 5, 3, 2, 1)
_MOST_SLOTS = 288
_STAY_CELLS = 0.5  # of a cell; a shorter move is none
_STEADY_MINUTES = 5  # the median of so many positions has little of their noise, and keeps every stay
_STREETS = 1.3  # times the straight line; a route from slot to slot brings back so much of the way
_MOST_LOST = 0.075  # of the distance; a city's cabs lose as much again within the minutes
_MOST_STAYS_LOST = 0.4  # people lose a quarter in 15-minute slots, such as their waits for a bus


def held(xy: Floats, cell_m: float) -> Floats:
    """Keep each day's position in `xy` where it was, until it has made a move among cells of `cell_m`."""
    kept = xy.copy()
    for slot in range(1, kept.shape[1]):
        stays = norms(kept[:, slot] - kept[:, slot - 1]) < _STAY_CELLS * cell_m
        kept[stays, slot] = kept[stays, slot - 1]
    return kept


def fitting_slots(hours: str, length_ms: int, slot_minutes: float | None) -> list[int]:
    """Give the slots in milliseconds that some `hours` of `length_ms` can be cut into, the longest first.

    With `slot_minutes`, only that one is tried.
    """
    tried = (round(each * 60_000) for each in ([slot_minutes] if slot_minutes else _SLOT_MINUTES))
    fitting = [each for each in tried if length_ms % each == 0 and 2 <= length_ms // each <= _MOST_SLOTS]
    if not fitting:
        slots = f"{slot_minutes or _SLOT_MINUTES[0]:g} minutes"
        raise TrajsimError(
            f"{hours} is not 2 to {_MOST_SLOTS} whole slots of {slots}; change `hours` or `slot_minutes`."
        )
    return fitting


def with_fitting_cells(frame: Frame, xy: Floats) -> Frame:
    """Give the `frame` with the largest cells that few of the moves in `xy` fit into, by their distance."""
    from scipy.ndimage import median_filter

    xy = held(median_filter(xy, (1, _STEADY_MINUTES, 1), mode="nearest"), CELLS_M[-1])
    moves = _moves(_with_cells(frame, CELLS_M[-1]), xy, 60_000)
    move_m = norms(xy[moves.day, moves.stop] - xy[moves.day, moves.start])
    for cell_m in CELLS_M:
        if (lost := move_m[move_m < cell_m].sum() / max(move_m.sum(), 1)) <= _MOST_LOST:
            return _with_cells(frame, cell_m)
    raise TrajsimError(
        f"Moves of under {cell_m} m make up {lost:.0%} of the distance, and cells would lose many of them; "
        "use a trip model, or choose the cells yourself with `cell_m`."
    )


def with_fitting_slots(frame: Frame, xy: Floats, slots_ms: list[int]) -> Frame:
    """Give the `frame` with the first of `slots_ms` that loses little of the distance in `xy`, and few of its stays."""
    fewest_moves = (1 - _MOST_STAYS_LOST) * len(_moves(frame, xy, SHORTEST_STAY_MS).day)
    for slot_ms in slots_ms:
        tried = replace(frame, slot_ms=slot_ms, slots=frame.slots * frame.slot_ms // slot_ms)
        keeps_stays = slot_ms <= SHORTEST_STAY_MS or len(_moves(frame, xy, slot_ms).day) >= fewest_moves
        if (lost := share_within_slots(tried, xy)) <= _MOST_LOST and keeps_stays:
            return tried
    raise TrajsimError(
        f"Even {slot_ms // 60_000}-minute slots lose {lost:.0%} of the distance or more, as the GPS turns back within "
        "them; use a trip model, or fewer `hours`, which allow shorter slots, or accept the loss with `slot_minutes`."
    )


def share_within_slots(frame: Frame, xy: Floats) -> float:
    """Give the share of the distance in `xy` that is lost as errands within one slot of a `frame`."""
    xy = held(xy, frame.grid.cell_m)
    running_m = np.cumsum(np.linalg.norm(np.diff(xy, axis=1, prepend=xy[:, :1]), axis=2), axis=1)
    last = np.append(0, np.arange(frame.slot_ms, xy.shape[1] * 60_000 + 1, frame.slot_ms) // 60_000 - 1)
    lost_m = np.diff(running_m[:, last]) - _STREETS * np.linalg.norm(np.diff(xy[:, last], axis=1), axis=2)
    return float(lost_m.clip(0).sum() / max(running_m[:, -1].sum(), 1))


def _with_cells(frame: Frame, cell_m: float) -> Frame:
    return replace(frame, grid=replace(frame.grid, cell_m=float(cell_m)))


def _moves(frame: Frame, xy: Floats, slot_ms: int) -> Moves:
    """Give the moves that `xy` has in the cells of a `frame`, with slots of `slot_ms`."""
    last_minutes = np.arange(xy.shape[1] - 1, -1, -(slot_ms // 60_000))[::-1]
    cells = frame.grid.cell_at(held(xy[:, last_minutes], frame.grid.cell_m))
    frame = replace(frame, slot_ms=slot_ms, slots=len(last_minutes))
    return moves_of(Days(frame, pa.nulls(len(xy), pa.string()), np.zeros(len(xy), np.int64), cells))

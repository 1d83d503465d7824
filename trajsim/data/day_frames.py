"""How much of some days' travel their cells and slots lose, and the largest of each that loses little."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, TrajsimError, norms
from trajsim.data.day_moves import SHORTEST_STAY_MS, Moves, moves_of
from trajsim.data.day_noise import held
from trajsim.data.days import Days, Frame

CELLS_M = (500, 250)
_SLOT_MINUTES = (15, 10, 5, 3, 2, 1)
_MOST_SLOTS = 288
_STREETS = 1.3  # times the straight line; a route from slot to slot brings back so much of the way
_MOST_LOST = 0.075  # of the distance; a city's cabs lose as much again within the minutes
_MOST_STAYS_LOST = 0.4  # people lose a quarter in 15-minute slots, such as their waits for a bus
_FEW_MOVES_M = 1000.0  # a loss is set against at least so much a day, as stray fixes are most of what idle days have


def fitting_slots(hours: str, length_ms: int, slot_minutes: float | None) -> list[int]:
    """Give the slots in milliseconds that some `hours` of `length_ms` can be cut into, the longest first.

    With `slot_minutes`, only that one is tried.
    """
    if length_ms <= 0:
        raise TrajsimError(f"{hours} does not end after it begins; keep `hours` within one date, which ends at 24:00.")
    tried = (round(each * 60_000) for each in ([slot_minutes] if slot_minutes else _SLOT_MINUTES))
    fitting = [each for each in tried if length_ms % each == 0 and 2 <= length_ms // each <= _MOST_SLOTS]
    if not fitting:
        slots = f"{slot_minutes or _SLOT_MINUTES[0]:g} minutes"
        raise TrajsimError(
            f"{hours} is not 2 to {_MOST_SLOTS} whole slots of {slots}; change `hours` or `slot_minutes`."
        )
    return fitting


class ByMinute(NamedTuple):
    """Some days in more detail than a frame has."""

    xy: Floats  # (days, minutes, 2)
    noise_m: Floats  # of each day's receiver

    def with_fitting_cells(self, frame: Frame) -> Frame:
        """Give the `frame` with the largest cells that few of the moves fit into, by their distance."""
        day, start, stop = self._moves(_with_cells(frame, CELLS_M[-1]), 60_000)
        # Each move is measured between the middles of its stays, as their edges are already on the way.
        came = np.where(np.diff(day, prepend=-1) == 0, np.roll(stop, 1), 0)
        leaves = np.where(np.diff(day, append=-1) == 0, np.roll(start, -1), self.xy.shape[1] - 1)
        move_m = norms(self.xy[day, (stop + leaves) // 2] - self.xy[day, (came + start) // 2])
        # Cells lose about twice the distance of those moves, so the larger ones are held to half of the limit.
        for cell_m, most_lost in zip(CELLS_M, (_MOST_LOST / 2, _MOST_LOST), strict=True):
            if (lost := self._share(move_m[move_m < cell_m], move_m)) <= most_lost:
                return _with_cells(frame, cell_m)
        raise TrajsimError(
            f"Moves of under {cell_m} m make up {lost:.0%} of the distance, and cells would lose many of them; "
            "use a trip model, or choose the cells yourself with `cell_m`."
        )

    def with_fitting_slots(self, frame: Frame, slots_ms: list[int]) -> Frame:
        """Give the `frame` with the first of `slots_ms` that loses little of the distance, and few of the stays."""
        fewest_moves = (1 - _MOST_STAYS_LOST) * len(self._moves(frame, SHORTEST_STAY_MS).day)
        for slot_ms in slots_ms:
            tried = replace(frame, slot_ms=slot_ms, slots=frame.slots * frame.slot_ms // slot_ms)
            keeps_stays = slot_ms <= SHORTEST_STAY_MS or len(self._moves(frame, slot_ms).day) >= fewest_moves
            if (lost := self.share_within_slots(tried)) <= _MOST_LOST and keeps_stays:
                return tried
        raise TrajsimError(
            f"Even {slot_ms // 60_000}-minute slots lose {lost:.0%} of the distance or more, as the GPS turns back "
            "within them; use a trip model, or fewer `hours`, which allow shorter slots, or accept the loss with "
            "`slot_minutes`."
        )

    def share_within_slots(self, frame: Frame) -> float:
        """Give the share of the distance that is lost as errands within one slot of a `frame`."""
        xy = held(self.xy, frame.grid.cell_m, self.noise_m)
        running_m = np.cumsum(np.linalg.norm(np.diff(xy, axis=1, prepend=xy[:, :1]), axis=2), axis=1)
        last = np.append(0, np.arange(frame.slot_ms, xy.shape[1] * 60_000 + 1, frame.slot_ms) // 60_000 - 1)
        lost_m = np.diff(running_m[:, last]) - _STREETS * np.linalg.norm(np.diff(xy[:, last], axis=1), axis=2)
        return self._share(lost_m.clip(0), running_m[:, -1])

    def _share(self, lost_m: Floats, all_m: Floats) -> float:
        return float(lost_m.sum() / max(all_m.sum(), _FEW_MOVES_M * len(self.xy), 1))

    def _moves(self, frame: Frame, slot_ms: int) -> Moves:
        """Give the moves among the cells of a `frame`, with slots of `slot_ms`."""
        count, minutes, _ = self.xy.shape
        last_minutes = np.arange(minutes - 1, -1, -(slot_ms // 60_000))[::-1]
        cells = frame.grid.cell_at(held(self.xy[:, last_minutes], frame.grid.cell_m, self.noise_m))
        frame = replace(frame, slot_ms=slot_ms, slots=len(last_minutes))
        return moves_of(Days(frame, pa.nulls(count, pa.string()), np.zeros(count, np.int64), cells))


def _with_cells(frame: Frame, cell_m: float) -> Frame:
    return replace(frame, grid=replace(frame.grid, cell_m=float(cell_m)))

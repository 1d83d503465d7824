"""The moves between the stays of whole days, and the mode label of each."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, ranges, row_of
from trajsim.data.days import Days

LENGTH_BOUNDS: Floats = np.array([1.2, 1.6, 2.3, 3.3, 4.7, 6.6, 9.3, 13, 18, 26, 37, 52, 80])  # in cells
LENGTH_CLASSES = len(LENGTH_BOUNDS) + 1
SHORTEST_STAY_MS, _SHORTEST_SLOW_STAY_MS = 5 * 60_000, 15 * 60_000
_NEIGHBOURS = 1.5  # cells apart at most
_DIRECTNESS = 0.5  # a move that has come less far than this share of its way has turned round; any other only bends


class Moves(NamedTuple):
    """The moves between stays, in order of day and time."""

    day: Ints
    start: Ints  # the last slot of the stay before it
    stop: Ints  # the first slot of the stay after it

    def metres(self, days: Days) -> Floats:
        """Give the distance that each move of these `days` covers, in straight lines from slot to slot."""
        move, slot = self.steps()
        return np.asarray(np.bincount(move, days.step_m[self.day[move], slot], len(self.day)), float)

    def length_class(self, days: Days) -> Ints:
        """Give the class of length of each move of these `days`, from 0 to below `LENGTH_CLASSES`."""
        return np.searchsorted(LENGTH_BOUNDS, self.metres(days) / days.frame.grid.cell_m)

    def steps(self) -> tuple[Ints, Ints]:
        """Give the move of each step from one slot to the next, and the slot that the step leaves."""
        slot, offsets = ranges(self.start, self.stop - self.start)
        return row_of(offsets), slot

    def passed_cells(self, days: Days) -> Ints:
        """Give the cells between the two stays of each move of these `days`, as a row that is padded with -1."""
        slot = self.start[:, None] + np.arange(1, np.max(self.stop - self.start, initial=2))
        cells = days.cells[self.day[:, None], slot.clip(max=days.frame.slots - 1)]
        return np.where(slot < self.stop[:, None], cells, -1)

    def main_label(self, days: Days) -> Ints:
        """Give the label under which each move of these `days` covers the most distance. That may be 0, for none."""
        covered_m = np.zeros((len(self.day), len(days.mode_names)))
        if days.modes is not None:
            move, slot = self.steps()
            np.add.at(covered_m, (move, days.modes[self.day[move], slot + 1]), days.step_m[self.day[move], slot])
        return np.asarray(covered_m.argmax(axis=1))


def moves_of(days: Days, on_map: Bools | bool = True) -> Moves:
    """Find the moves between the stays of `days`.

    A stay is a day's first or last cell, one that is held, or one where the way turns round. A slot that is not
    `on_map`, which is (days, slots), is no stay, so the person goes from the stay before it straight to the one after.
    """
    xy = days.xy
    count, slots = days.cells.shape
    visit = np.cumsum(np.diff(days.cells, axis=1, prepend=-1) != 0).reshape(count, slots)  # slots in one cell in a row
    is_stay = _is_held(days, visit)
    is_stay[visit[:, [0, -1]]] = True
    origin = xy[:, 0].copy()
    way = np.zeros(count)  # metres since the last stay
    for slot in range(1, slots - 1):
        way += days.step_m[:, slot - 1]
        turning = norms(xy[:, slot + 1] - origin) < _DIRECTNESS * (way + days.step_m[:, slot])
        is_stay[visit[turning, slot]] = True
        here = is_stay[visit[:, slot]]
        origin[here] = xy[here, slot]
        way[here] = 0
    day, when = np.nonzero(is_stay[visit] & on_map)
    moved = np.flatnonzero((np.diff(day) == 0) & (np.diff(days.cells[day, when]) != 0))
    return Moves(day[moved], when[moved], when[moved + 1])


def _is_held(days: Days, visit: Ints) -> Bools:
    """Tell for each `visit` of a cell, of which each slot of `days` has the number, whether it is too long for passing.

    Someone who only gets from one cell to the next in a slot, as on foot or in a jam, may need a while to cross one.
    """
    held_ms = (np.bincount(visit.ravel(), minlength=1) - 1) * days.frame.slot_ms
    is_fast = days.step_m > _NEIGHBOURS * days.frame.grid.cell_m
    shortest_ms = np.full(len(held_ms), _SHORTEST_SLOW_STAY_MS)
    shortest_ms[visit[:, :-1][is_fast]] = shortest_ms[visit[:, 1:][is_fast]] = SHORTEST_STAY_MS
    return np.asarray(held_ms >= shortest_ms)

"""Simple ways to make and to predict days, for CSGAN to be measured against."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.data import Days


def _like(days: Days, cells: Ints) -> Days:
    return replace(days[np.zeros(len(cells), int)], cells=cells, provenance="synthetic", person_id=None, modes=None)


def staying(days: Days, count: int, rng: np.random.Generator) -> Days:
    """Stay where you are: each day begins like a real one and never moves."""
    return _like(days, np.repeat(rng.choice(days.cells[:, 0], count)[:, None], days.frame.slots, axis=1))


class MarkovChain:
    """The next cell, given this one and the hour. A cell not seen in that hour follows its whole day, or else stays."""

    def __init__(self, days: Days) -> None:
        frame = days.frame
        self.days = days
        self.hour = (frame.begin_ms + frame.slot_ms * np.arange(frame.slots - 1)) // clock.HOUR_MS
        keys = (days.cells[:, :-1].astype(np.int64) * 32 + self.hour).ravel()
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._next = days.cells[:, 1:].ravel()[order]

    def _span(self, cells: Ints, low: Ints | int, high: Ints | int) -> tuple[Ints, Ints]:
        return np.searchsorted(self._keys, 32 * cells.astype(np.int64) + low), np.searchsorted(
            self._keys, 32 * cells.astype(np.int64) + high
        )

    def generate(self, count: int, rng: np.random.Generator) -> Days:
        cells = staying(self.days, count, rng).cells
        for slot, hour in enumerate(self.hour.tolist()):
            timed = self._span(cells[:, slot], hour, hour + 1)
            any_time = self._span(cells[:, slot], 0, 32)
            first, last = np.where(timed[1] > timed[0], timed, any_time)
            drawn = np.minimum(first + (rng.random(count) * (last - first)).astype(int), len(self._next) - 1)
            cells[:, slot + 1] = np.where(last > first, self._next[drawn], cells[:, slot])
        return _like(self.days, cells)

    def ranks(self, real: Days) -> tuple[Floats, Floats]:
        """Each real next cell's place in the chain's order of likelihood: among all cells, and among the others."""
        ranks = np.full((2, real.cells[:, 1:].size), np.inf)
        here = real.cells[:, :-1].ravel()
        there = real.cells[:, 1:].ravel()
        keys = here.astype(np.int64) * 32 + np.tile(self.hour, len(real))
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            cell, hour = divmod(keys[rows[0]], 32)
            seen = slice(*self._span(np.array(cell), 0, 32))
            options, which = np.unique(np.append(self._next[seen], cell), return_inverse=True)
            weight = np.bincount(which, np.append(np.where(self._keys[seen] % 32 == hour, 1, 1e-3), 1e-6))
            ranked = options[np.argsort(-weight, kind="stable")]
            for kind, listed in enumerate((ranked, ranked[ranked != cell])):
                row, place = np.nonzero(there[rows, None] == listed)
                ranks[kind, rows[row]] = place + 1
        return ranks[0], ranks[1]

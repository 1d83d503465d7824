"""Simple ways to generate and to predict days, for CSGAN to be measured against."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.data import Days

_HOURS = 32  # a transition's key is `cell * _HOURS + hour`


def _synthetic_days(days: Days, cells: Ints) -> Days:
    return replace(days[np.zeros(len(cells), int)], cells=cells, provenance="synthetic", person_id=None, modes=None)


def staying(days: Days, count: int, rng: np.random.Generator) -> Days:
    """Generate `count` days that each begin in the first cell of one of the real `days`, and never move."""
    return _synthetic_days(days, np.repeat(rng.choice(days.cells[:, 0], count)[:, None], days.frame.slots, axis=1))


class MarkovChain:
    """A chain that draws the next cell given this one and the hour, learned from `days`.

    A cell that was not seen in that hour uses its transitions of the whole day. One that was never seen stays.
    """

    def __init__(self, days: Days) -> None:
        frame = days.frame
        self.days = days
        self.hour = (frame.begin_ms + frame.slot_ms * np.arange(frame.slots - 1)) // clock.HOUR_MS
        keys = (days.cells[:, :-1].astype(np.int64) * _HOURS + self.hour).ravel()
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._next = days.cells[:, 1:].ravel()[order]

    def _span(self, cells: Ints, from_hour: int = 0, to_hour: int = _HOURS) -> Ints:
        """Find where each cell's transitions in these hours start and stop among the sorted keys."""
        key = cells.astype(np.int64) * _HOURS
        return np.searchsorted(self._keys, [key + from_hour, key + to_hour])

    def generate(self, count: int, rng: np.random.Generator) -> Days:
        """Return `count` days, drawn from the chain with `rng`."""
        cells = staying(self.days, count, rng).cells
        for slot, hour in enumerate(self.hour.tolist()):
            this_hour = self._span(cells[:, slot], hour, hour + 1)
            any_hour = self._span(cells[:, slot])
            first, last = np.where(this_hour[1] > this_hour[0], this_hour, any_hour)
            drawn = np.minimum(first + (rng.random(count) * (last - first)).astype(int), len(self._next) - 1)
            cells[:, slot + 1] = np.where(last > first, self._next[drawn], cells[:, slot])
        return _synthetic_days(self.days, cells)

    def ranks(self, real: Days) -> tuple[Floats, Floats]:
        """Rank the next cell of each step of the `real` days by the chain's likelihood, from 1.

        Returns:
            The ranks among all cells, and among the cells other than the current one. A cell that the chain never
            predicts has an infinite rank.
        """
        ranks = np.full((2, real.cells[:, 1:].size), np.inf)
        here = real.cells[:, :-1].ravel()
        there = real.cells[:, 1:].ravel()
        keys = here.astype(np.int64) * _HOURS + np.tile(self.hour, len(real))
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            cell, hour = divmod(keys[rows[0]], _HOURS)
            seen = slice(*self._span(cell))
            options, which = np.unique(np.append(self._next[seen], cell), return_inverse=True)
            # Transitions of this hour count most, then those of other hours, then staying.
            weight = np.bincount(which, np.append(np.where(self._keys[seen] % _HOURS == hour, 1, 1e-3), 1e-6))
            ranked = options[np.argsort(-weight, kind="stable")]
            for kind, listed in enumerate((ranked, ranked[ranked != cell])):
                row, place = np.nonzero(there[rows, None] == listed)
                ranks[kind, rows[row]] = place + 1
        return ranks[0], ranks[1]

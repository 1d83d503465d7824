"""Blur whole days: the cells that too few people share, the pairs of home and another stay, and the first move."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.data import Days
from trajsim.models.blur.evidence import levels_of
from trajsim.models.quotas import Quotas, Trait, Traits, outline_of
from trajsim.network import RoadNetwork

_HOME, _STAY, _PASSED = range(3)  # what a cell is to a day
_TRIALS = 24  # of each day
_MARGIN = 2  # cells
_ON_THE_MAP = 0.75  # cells from a road


def blurred_days(days: Days, person: Ints, network: RoadNetwork | None, seed: int) -> Days:
    """Move the stays of real days within the smallest blocks of cells in which three people have such stays.

    Args:
        days: The real days.
        person: Each day's person.
        network: If there is one, moved stays keep near its roads.
        seed: It starts the random numbers.

    Returns:
        Days whose moves and distances add up as those of the real ones do. Cells on the way follow the stays.
    """
    rng = np.random.default_rng([seed, 3])
    visits = _Visits(days, person, rng)
    is_off_the_map = _off_the_map(days, network)

    def draw(rows: Ints) -> tuple[Ints, Traits]:
        trial = replace(days, cells=visits.moved())[rows]
        is_off = (is_off_the_map(trial.cells) & visits.is_stay[rows]).any(axis=1)
        return trial.cells, outline_of(trial) | {Trait.MISFIT: is_off - 1}

    group = np.zeros(len(days), np.int64)
    quotas = Quotas.of(outline_of(days) | {Trait.MISFIT: group - 1}, group)
    cells = quotas.met_by(draw, group, np.ones(_TRIALS))
    return _with_first_moves_blurred(replace(days, cells=cells), person, rng)


def _off_the_map(days: Days, network: RoadNetwork | None) -> Callable[[Ints], Bools]:
    from scipy.spatial import KDTree

    if network is None:
        return lambda cells: np.zeros(cells.shape, np.bool_)
    grid = days.frame.grid
    roads = KDTree(grid.to_xy(*network.to_lonlat(network.centre_xy).T))

    def is_off(cells: Ints) -> Bools:
        distinct, which = np.unique(cells, return_inverse=True)
        return np.asarray(roads.query(grid.centre_xy(distinct))[0] > _ON_THE_MAP * grid.cell_m)[which]

    return is_off


class _Visits:
    """Each distinct cell of each day, with the size of the block that it must be drawn again in."""

    def __init__(self, days: Days, person: Ints, rng: np.random.Generator) -> None:
        self._rng = rng
        self._columns = days.frame.grid.columns
        keys = (np.arange(len(days))[:, None] << 32) + days.cells
        keys, self._of_slot, slots = np.unique(keys, return_inverse=True, return_counts=True)
        day = keys >> 32
        self._home = self._of_slot[:, 0][day]
        self._kind = np.where(slots > 1, _STAY, _PASSED)
        self._kind[self._of_slot[:, -1]] = _STAY
        self._kind[self._of_slot[:, 0]] = _HOME
        self.is_stay = self._kind[self._of_slot] != _PASSED
        position = np.stack(np.divmod(keys & 0xFFFFFFFF, self._columns))  # rows, and columns
        self._corner = position.min(axis=1, keepdims=True) // _MARGIN * _MARGIN - _MARGIN
        self._position = position - self._corner
        self._extent = self._position.max(axis=1, keepdims=True) // _MARGIN * _MARGIN + 2 * _MARGIN
        levels = range(int(self._extent.max()).bit_length() + 1)
        self._level = levels_of((self._blocks(self._position, up) for up in levels), person[day], rng)

        # A pair of home and stay is a habit if its person has it on several days.
        stays = np.flatnonzero(self._kind == _STAY)

        def pairs(up: int) -> Ints:
            block = np.unique(self._blocks(self._position, up), return_inverse=True)[1]
            return np.asarray(block[self._home[stays]] * len(block) + block[stays])

        own = np.unique(pairs(0), return_inverse=True)[1] * (person.max() + 1) + person[day[stays]]
        _, own, repeats = np.unique(own, return_inverse=True, return_counts=True)
        self._pair_level = np.zeros(len(keys), np.int64)
        self._pair_level[stays] = levels_of(map(pairs, levels), person[day[stays]], rng) * (repeats[own] > 1)
        np.maximum.at(self._pair_level, self._home[stays], self._pair_level[stays])

    def _blocks(self, position: Ints, level: int) -> Ints:
        """Give the block at some `level` of each visit's `position`. Each kind of visit has its own blocks."""
        return np.asarray((((position[0] >> level) << 24) + (position[1] >> level)) * 3 + self._kind)

    def _from_pool(self, rows: Ints, level: int, position: Ints, in_pool: Bools) -> tuple[Ints, Ints]:
        """For some `rows`, draw the `position` of a visit that is `in_pool` in their block, and count those visits."""
        pool = np.flatnonzero(in_pool)
        pooled = self._blocks(position, level)[pool]
        order = np.argsort(pooled, kind="stable")
        own = self._blocks(self._position, level)[rows]
        start, stop = (np.searchsorted(pooled[order], own, side=side) for side in ("left", "right"))
        drawn = np.append(pool[order], 0)[start + (self._rng.random(len(rows)) * (stop - start)).astype(np.int64)]
        return position[:, drawn], stop - start

    def moved(self) -> Ints:
        """Draw new cells for all the days, as (days, slots)."""
        position = self._position.copy()
        for level in np.unique(self._level[self._level > 0]).tolist():
            rows = np.flatnonzero(self._level == level)
            shared, sharers = self._from_pool(rows, level, position, self._level < level)
            _, block, moving = np.unique(self._blocks(position, level)[rows], return_inverse=True, return_counts=True)
            low = self._position[:, rows] >> level << level
            evenly = self._rng.integers(low, np.minimum(low + (1 << level), self._extent))
            position[:, rows] = np.where(self._rng.random(len(rows)) * moving[block] < sharers, shared, evenly)
        pooled = position.copy()
        for level in np.unique(self._pair_level[self._pair_level > self._level]).tolist():
            rows = np.flatnonzero((self._pair_level == level) & (self._level < level))
            position[:, rows] = self._from_pool(rows, level, pooled, np.ones(len(self._level), np.bool_))[0]

        shift = (position - self._position)[:, self._of_slot]  # (2, days, slots)
        along = np.rint([_between_stays(axis, self.is_stay) for axis in shift]).astype(np.int64)
        shift = np.where(along.any(axis=0), along, shift)
        row, column = self._position[:, self._of_slot] + shift + self._corner[:, :, None]
        return np.asarray(row * self._columns + column, np.int32)


def _between_stays(values: Ints, is_stay: Bools) -> Floats:
    """Interpolate the `values` of the slots that are no stay. Each day begins and ends with one."""
    slot = np.arange(values.size)
    return np.interp(slot, slot[is_stay.ravel()], values[is_stay]).reshape(values.shape)


def _with_first_moves_blurred(days: Days, person: Ints, rng: np.random.Generator) -> Days:
    """Shift in time the days that begin to move when too few others do, as far as all their moves still fit."""
    slots = days.frame.slots
    moves = days.step_m > 0
    first = np.where(moves.any(axis=1), moves.argmax(axis=1), -1)
    level = levels_of((np.where(first < 0, -1, first >> up) for up in range(slots.bit_length())), person, rng)
    shift = ((first >> level << level) + rng.integers(1 << level) - first) * (first >= 0)
    shift = np.minimum(shift, moves[:, ::-1].argmax(axis=1))
    source = (np.arange(slots) - shift[:, None]).clip(0, slots - 1)
    modes = None if days.modes is None else np.take_along_axis(days.modes, source, axis=1)
    return replace(days, cells=np.take_along_axis(days.cells, source, axis=1), modes=modes)

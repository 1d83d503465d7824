"""The one module of a release that sees the real trips. It gives out tables with noise, and nothing else."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Floats, Ints, clock, row_of, row_sums
from trajsim.data import Trips, Unit
from trajsim.privacy import tables
from trajsim.privacy.noise import TICKS, with_noise
from trajsim.privacy.tables import Centre, Measurements, among
from trajsim.privacy.units import units_of
from trajsim.routing import Paths

# Units are matched side by side, so rounding may move another's times by a hundredth of a second. This allows for it.
_ROOM = 0.999
_STEPS = 1 << 12  # to a trip; a clipped unit counts for a whole number of them, so its part of a centre is whole ticks


class Curator:
    """Holds the real trips, and measures tables of them with noise.

    Args:
        trips: The real trips. Those without a unit are left out.
        unit: The privacy unit.
    """

    def __init__(self, trips: Trips, unit: Unit) -> None:
        self._trips = trips
        self._unit = units_of(trips, unit)
        self._day = clock.local_day(trips.depart_ms, trips.timezone)
        self._vclass = trips.vclasses.astype(str)
        self._latest: tuple[tuple[str, bytes], _Fleet] | None = None

    def measure(self, name: str, measured: Measurements) -> Floats:
        """Give the table called `name`, with the class, days, sensitivity and noise that `measured` has for it."""
        return with_noise(self._ticks(name, measured), measured.sensitivities[name], measured.rhos[name])

    def digest(self) -> str:
        """Give a checksum of the trips and their units, by which the owner's ledger knows them again."""
        trips = self._trips
        digest = hashlib.sha256()
        for column in (self._unit, self._vclass, trips.depart_ms, trips.edges, trips.offsets, trips.exit_s):
            digest.update(column.tobytes())
        return digest.hexdigest()

    def _ticks(self, name: str, measured: Measurements) -> Ints:
        key = measured.vclass, measured.days.tobytes()
        if not self._latest or self._latest[0] != key:
            counts = (self._unit >= 0) & np.isin(self._day, measured.days)
            is_own = counts & ((self._vclass == measured.vclass) | (not measured.vclass))
            units, unit, sizes = np.unique(self._unit[is_own], return_inverse=True, return_counts=True)
            weight = np.sqrt(sizes / np.bincount(self._unit[counts])[units])
            trips = self._trips if is_own.all() else self._trips[is_own]
            self._latest = key, _Fleet(trips, unit.astype(np.int64), weight, measured.vclass)
        return self._latest[1].ticks(name, measured)


class _Parts(NamedTuple):
    """What units add to a table. No pair of a unit and a cell comes twice."""

    unit: Ints
    cell: Ints
    amount: Floats
    cells: int


class _Fleet:
    """Some real `trips` of one `vclass`, and the number of each one's `unit`.

    A unit may change a table by its `weight` times the sensitivity. The squares of its weights in all classes add up to
    1, so each class can have the whole budget.
    """

    def __init__(self, trips: Trips, unit: Ints, weight: Floats, vclass: str) -> None:
        self._trips = trips
        self._unit = unit
        self._weight = weight
        self._sizes = np.bincount(unit)
        self._network = trips.network.view(vclass) if vclass and len(trips) else trips.network

    def ticks(self, name: str, measured: Measurements) -> Ints:
        """Compute the exact table called `name` for what is `measured`, in ticks.

        Each unit's part is scaled down to its bound and rounded towards 0 before the units are summed.
        """
        unit, cell, amount, cells = self._parts(name, measured)
        bound = _ROOM * measured.sensitivities[name] * self._weight
        squares = np.bincount(unit, amount**2, len(bound)).astype(float)
        ticks = np.zeros(cells, np.int64)
        if centre := measured.centres.get(name):
            expected = _in_ticks(centre)
            each = expected / (TICKS // _STEPS)
            sizes = self._sizes
            squares = (
                squares - 2 * sizes * np.bincount(unit, amount * each[cell], len(bound)) + sizes**2 * (each @ each)
            )
            steps = np.floor(_STEPS * sizes * np.minimum(1, bound / np.sqrt(squares))).astype(np.int64)
            scale = steps / (_STEPS * sizes)
            ticks -= steps.sum() * expected
        else:
            scale = np.minimum(1, bound / np.maximum(np.sqrt(squares), 1e-12))
        np.add.at(ticks, cell, np.trunc(TICKS * amount * scale[unit]).astype(np.int64))
        return ticks

    def _parts(self, name: str, measured: Measurements) -> _Parts:
        weight = self._weight
        units = np.arange(len(weight))
        counted = np.minimum(self._sizes, weight * measured.cap)
        quantity = name.removeprefix("mean_").removeprefix("usual_")
        if name == "volume":
            return _Parts(units, 0 * units, counted, 1)
        if name == "units":
            return _histogram(tables.UNIT_SIZES, self._sizes / weight, weight)
        if name == "flow_norms":
            flows = self._of_trips("flows", measured)
            norms = np.sqrt(np.bincount(flows.unit, flows.amount**2, len(units)))
            return _histogram(tables.FLOW_NORMS, norms / weight, counted)
        if quantity in tables.MEAN_BOUNDS:
            means = np.bincount(self._unit, self._amounts[quantity], len(units)) / self._sizes
            if name.startswith("usual_"):
                return _histogram(tables.MEAN_BOUNDS[quantity], means, counted)
            low, high = measured.spans[quantity]
            return _Parts(units, 0 * units, counted * np.clip((2 * means - low - high) / (high - low), -1, 1), 1)
        parts = self._of_trips(name, measured)
        return parts._replace(amount=np.minimum(parts.amount, 1)) if name == "dates" else parts

    def _of_trips(self, name: str, measured: Measurements) -> _Parts:
        """Add up, for each unit, a table to which each of its trips adds."""
        trip, cell, amount, cells = self._visits(name, measured)
        if centre := measured.centres.get(name):
            rows, cell = among(centre.places, cell)
            trip, amount, cells = trip[rows], amount[rows], centre.expected.size
            if name in tables.BY_PART:
                cell = cell * tables.PARTS + tables.PART_OF_PERIOD[self._trips.period[trip]]
            every = np.arange(len(self._unit))
            trip, cell = np.append(trip, every), np.append(cell, np.full(len(every), cells))
            amount, cells = np.append(amount, np.full(len(every), centre.tally)), cells + 1
        sums = csr_array((amount, (self._unit[trip], cell)), (len(self._sizes), cells))
        return _Parts(row_of(sums.indptr), sums.indices, sums.data, cells)

    @cached_property
    def _paths(self) -> Paths:
        return self._trips.paths.without_loops()

    def _visits(self, name: str, measured: Measurements) -> tuple[Ints, Ints, Floats, int]:
        """List what trips add to a table, as columns of trip, place and amount, and give its number of places."""
        trips = self._trips
        if name == "road_paces":
            trip, road, weight, roads = measured.visits(name, trips.paths)
            spent_s, expected_s = trips.exit_s - trips.enter_s, measured.expected_s[trips.period[trip], road]
            slowness = np.log((spent_s + tables.SOFTENING_S) / (expected_s.astype(float) + tables.SOFTENING_S))
            return trip, road, weight * slowness.clip(-tables.MOST_SLOWNESS, tables.MOST_SLOWNESS), roads
        if name == "dates":
            cell, cells = clock.local_day(trips.depart_ms, trips.timezone) - tables.DATES.start, len(tables.DATES)
        elif name == "hours":
            cell, cells = trips.period, clock.PERIODS
        elif name == "lengths":
            cell = np.searchsorted(tables.LENGTH_BOUNDS_M, self._amounts["distance"])
            cells = len(tables.LENGTH_BOUNDS_M) + 1
        elif name.startswith("pace_by_"):
            cell, cells = self._paces(name)
        else:
            return measured.visits(name, self._paths)
        return np.arange(len(cell)), cell, np.ones(len(cell)), cells

    @cached_property
    def _amounts(self) -> dict[str, Floats]:
        trips = self._trips
        return {"duration": trips.duration_s.astype(float), "distance": _sums(self._network.length_m, trips)}

    def _paces(self, name: str) -> tuple[Ints, int]:
        """Give each trip's cell in the table of paces that is called `name`, and the number of cells."""
        trips = self._trips
        free_flow_s = _sums(self._network.free_flow_s, trips)
        paces = len(tables.PACE_BOUNDS) + 1
        if name == "pace_by_length":
            row = np.searchsorted(tables.FREE_FLOW_BOUNDS_S, free_flow_s)
            rows = len(tables.FREE_FLOW_BOUNDS_S) + 1
        else:
            row = np.asarray(trips.period % 24 // tables.PACE_HOURS, np.intp)
            rows = 24 // tables.PACE_HOURS
        return row * paces + np.searchsorted(tables.PACE_BOUNDS, trips.duration_s / free_flow_s), rows * paces


def _in_ticks(centre: Centre) -> Ints:
    """Give the ticks that one step of a trip takes from each cell of the table that has this `centre`."""
    return np.asarray(np.rint(np.append(centre.expected, 0) * (TICKS // _STEPS)), np.int64)


def _histogram(bounds: Floats, values: Floats, amount: Floats) -> _Parts:
    """Put an `amount` of each unit into the bin of its one of some `values`, by these `bounds`."""
    return _Parts(np.arange(len(values)), np.searchsorted(bounds[:-1], values), amount, len(bounds))


def _sums(per_road: Floats, trips: Trips) -> Floats:
    """Sum each trip's values in whole thousandths, so that no sum is touched by the rounding of another's."""
    return row_sums(np.ceil(1000 * per_road)[trips.edges], trips.offsets) / 1000

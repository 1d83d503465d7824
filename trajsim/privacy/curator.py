"""The one module of a release that sees the real trips. All that it gives out has passed through `with_noise`."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, clock, row_of, row_sums
from trajsim.data import Trips
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.noise import TICKS, deviation, with_noise
from trajsim.privacy.options import Unit
from trajsim.privacy.tables import Measurements
from trajsim.privacy.units import units_of


class Curator:
    """Holds the real trips, and measures tables of them with noise.

    Args:
        trips: The real trips. Those without a unit, outside the period or of another vehicle class are left out.
        network: Their network.
        unit: The privacy unit.
        period: The day numbers of the data, if they are public.
    """

    def __init__(self, trips: Trips, network: RoadNetwork, unit: Unit, period: range | None) -> None:
        trips = replace(trips, network=network)
        number = units_of(trips, unit)
        day = clock.to_local(trips.depart_ms, network.timezone) // clock.DAY_MS
        span = period or tables.DATES
        kept = (number >= 0) & (day >= span.start) & (day < span.stop) & (trips.vclasses == network.vclass)
        self._trips = trips[kept]
        self._day = day[kept]
        self._unit = np.unique(number[kept], return_inverse=True)[1].astype(np.int64)

    def measure(self, name: str, rho: float, measured: Measurements) -> None:
        """Add the table called `name` to `measured`, with the noise that makes it cost `rho`."""
        sensitivity = tables.sensitivity(name, measured.usual_trips)
        measured.tables[name] = with_noise(self._ticks(name, measured), sensitivity, rho)
        measured.deviations[name] = deviation(sensitivity, rho)
        measured.rhos[name] = rho

    def _ticks(self, name: str, measured: Measurements) -> Ints:
        """Compute the exact table, in ticks.

        Each unit's part is scaled down to the table's sensitivity and rounded down before the units are summed.
        """
        sizes = np.bincount(self._unit)
        sensitivity = tables.sensitivity(name, measured.usual_trips)
        if name == "units":
            return TICKS * np.bincount(np.searchsorted(tables.UNIT_SIZES[:-1], sizes), minlength=len(tables.UNIT_SIZES))
        if name == "volume":
            return np.array([TICKS * np.minimum(sizes, int(sensitivity)).sum()])
        trip, cell, value, cells = self._entries(name, measured)
        keys, which = np.unique(self._unit[trip] * cells + cell, return_inverse=True)
        unit, cell = np.divmod(keys, cells)
        weight = np.minimum(1, measured.usual_trips / sizes)[self._unit[trip]]  # a busy unit counts as a usual one
        value = np.bincount(which, value * weight, len(keys)).astype(float)
        norm = np.sqrt(np.bincount(unit, value**2))[unit] * (1 + 1e-9)
        ticks = np.zeros(cells, np.int64)
        np.add.at(ticks, cell, np.floor(TICKS * value * np.minimum(1, sensitivity / norm)).astype(np.int64))
        return ticks

    def _entries(self, name: str, measured: Measurements) -> tuple[Ints, Ints, Floats, int]:
        """List what trips add to a table, as columns of trip, cell and amount, and give its number of cells."""
        trips = self._trips
        network = trips.network
        if name == "flows":
            paths = trips.paths.without_loops()
            trip = row_of(paths.offsets)
            return trip, paths.nodes, tables.trip_weights(paths.sizes)[trip], len(network)
        if name == "dates":
            cell = self._day - tables.DATES.start
            cells = len(tables.DATES)
        elif name in ("origins", "destinations"):
            cell = measured.place[trips.first_edge if name == "origins" else trips.last_edge]
            cells = measured.place.max() + 1
        elif name == "zone_pairs":
            cell = measured.zone[trips.first_edge] * len(measured.centres) + measured.zone[trips.last_edge]
            cells = len(measured.centres) ** 2
        elif name == "lengths":
            cell = np.searchsorted(tables.LENGTH_BOUNDS_M, _sums(network.length_m, trips))
            cells = len(tables.LENGTH_BOUNDS_M) + 1
        elif name == "hours":
            cell = trips.period
            cells = clock.PERIODS
        else:
            free_flow_s = _sums(network.free_flow_s, trips)
            paces = len(tables.PACE_BOUNDS) + 1
            if name == "pace_by_length":
                row = np.searchsorted(tables.FREE_FLOW_BOUNDS_S, free_flow_s)
                rows = len(tables.FREE_FLOW_BOUNDS_S) + 1
            else:
                row = np.asarray(trips.period % 24 // tables.PACE_HOURS, np.intp)
                rows = 24 // tables.PACE_HOURS
            cell = row * paces + np.searchsorted(tables.PACE_BOUNDS, trips.duration_s / free_flow_s)
            cells = rows * paces
        return np.arange(len(trips)), cell, np.ones(len(trips)), int(cells)


def _sums(per_road: Floats, trips: Trips) -> Floats:
    """Sum each trip's values in whole thousandths, so that no sum is touched by the rounding of another's."""
    return row_sums(np.ceil(1000 * per_road)[trips.edges], trips.offsets) / 1000

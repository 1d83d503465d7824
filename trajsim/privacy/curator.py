"""The one module of a release that sees the real trips. It gives out tables with noise, and refusals for the owner."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock, row_of, row_sums, sift
from trajsim.data import Trips, Unit, stray_days
from trajsim.privacy import tables, totals
from trajsim.privacy.noise import TICKS, with_noise
from trajsim.privacy.tables import Measurements
from trajsim.privacy.units import reasons_not_counted, units_of

# Units are matched side by side, so rounding may move another's times by a hundredth of a second. This allows for it.
_ROOM = 0.999
_MARGIN = 0.5  # deviations by which a rehearsal's histograms are lowered, since the noise may hide that much
_SURE_DATE = 3.0  # deviations by which a rehearsal's dates are lowered
_LENIENCY = 2.0  # the noise may let a release pass that is this much too noisy
_FEWEST_SURE_DATES = 0.96


class Curator:
    """Holds the real trips, and measures tables of them with noise.

    Args:
        trips: The real trips. Those without a unit, outside the period or of another vehicle class are left out.
        unit: The privacy unit.
        period: The day numbers of the data, if they are public.
    """

    def __init__(self, trips: Trips, unit: Unit, period: range | None) -> None:
        number = units_of(trips, unit)
        day = clock.local_day(trips.depart_ms, trips.timezone)
        kept = sift(reasons_not_counted(trips, number, day, period))[0]
        self._trips = trips if kept.all() else trips[kept]
        self._day = day[kept]
        self._unit = np.unique(number[kept], return_inverse=True)[1].astype(np.int64)
        self._sizes = np.bincount(self._unit)
        self._unit_name = unit
        self._period = period

    def measure(self, name: str, measured: Measurements) -> Floats:
        """Give the table called `name`, with the sensitivity and the noise that `measured` has for it."""
        return with_noise(self._ticks(name, measured), measured.sensitivities[name], measured.rhos[name])

    def digest(self) -> str:
        """Give a checksum of the trips and their units, by which the owner's ledger knows them again."""
        digest = hashlib.sha256()
        for column in (self._unit, self._trips.depart_ms, self._trips.edges, self._trips.offsets, self._trips.exit_s):
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def rehearse(self, rho: float) -> None:
        """Refuse data whose release at `rho` would mislead in a way that its noisy figures can't show.

        This measures the totals without noise, and keeps nothing of them.
        """

        def without_noise(name: str, measured: Measurements) -> Floats:
            exact = self._ticks(name, measured) / TICKS
            return exact - _MARGIN * measured.deviations[name] * (len(exact) > 1)

        survey = totals.Survey(without_noise, rho, self._period)
        try:
            totals.measure_totals(survey, _LENIENCY)
        except totals.MostlyNoise:
            return  # the noisy figures will show that
        measured = survey.measured
        truths = {"volume": (measured.volume, len(self._trips))}
        truths |= {each: (measured.mean(each), self._amounts(each).mean()) for each in tables.MEAN_BOUNDS}
        for quantity, (clipped, true) in truths.items():
            if abs(clipped / true - 1) > totals.MOST_BIAS[quantity]:
                smaller = "" if self._unit_name == "trip" else ", or a smaller `unit`"
                raise TrajsimError(
                    f"A few {self._unit_name}s are too unlike the rest to be hidden, and without them the {quantity} "
                    f"would be {clipped / true:.0%} of the real one; nothing is spent, "
                    f"so use a larger `epsilon`{smaller}."
                )
        if not self._period:
            self._require_clear_dates(survey)

    def _require_clear_dates(self, survey: totals.Survey) -> None:
        totals.measure_dates(survey)
        measured = survey.measured
        lowered = measured.tables["dates"] - (_SURE_DATE - _MARGIN) * measured.deviations["dates"]
        sure = totals.dates_of(replace(measured, tables={"dates": lowered}))
        real = totals.with_rest_days(np.setdiff1d(self._day, stray_days(self._day)))
        if len(sure) < _FEWEST_SURE_DATES * len(real):
            raise TrajsimError(
                "The dates would not stand out of the noise, so the trips of a day would be wrong; nothing is spent. "
                "Name the dates that the data covers, as in `period='2024-05-01..2024-05-31'`."
            )

    def _ticks(self, name: str, measured: Measurements) -> Ints:
        """Compute the exact table, in ticks.

        Each unit's part is scaled down to the table's sensitivity and rounded towards 0 before the units are summed.
        """
        unit, cell, value, cells = self._flows if name == "flows" else self._parts(name, measured)
        norm = np.sqrt(np.bincount(unit, value**2))[unit]
        scale = np.minimum(1, _ROOM * measured.sensitivities[name] / np.maximum(norm, 1e-12))
        ticks = np.zeros(cells, np.int64)
        np.add.at(ticks, cell, np.trunc(TICKS * value * scale).astype(np.int64))
        return ticks

    def _parts(self, name: str, measured: Measurements) -> tuple[Ints, Ints, Floats, int]:
        """List what units add to a table, as columns of unit, cell and amount, and give its number of cells."""
        sizes = self._sizes
        units = np.arange(len(sizes))
        counted = np.minimum(sizes, measured.cap).astype(float)
        quantity = name.removeprefix("mean_").removeprefix("usual_")
        if name == "volume":
            return units, 0 * units, counted, 1
        if name == "units":
            return units, _bins(tables.UNIT_SIZES, sizes), np.ones(len(sizes)), len(tables.UNIT_SIZES)
        if name == "flow_norms":
            norms = np.sqrt(np.bincount(self._flows[0], self._flows[2] ** 2, len(sizes)))
            return units, _bins(tables.FLOW_NORMS, norms), counted, len(tables.FLOW_NORMS)
        if quantity in tables.MEAN_BOUNDS:
            means = np.bincount(self._unit, self._amounts(quantity), len(sizes)) / sizes
            if name.startswith("usual_"):
                return units, _bins(tables.MEAN_BOUNDS[quantity], means), counted, len(tables.MEAN_BOUNDS[quantity])
            low, high = measured.spans[quantity]
            return units, 0 * units, counted * np.clip((2 * means - low - high) / (high - low), -1, 1), 1
        cell, cells = self._cells(name, measured)
        unit, cell, value, cells = _summed(self._unit, cell, np.ones(len(cell)), cells)
        return unit, cell, np.minimum(value, 1) if name == "dates" else value, cells

    @cached_property
    def _flows(self) -> tuple[Ints, Ints, Floats, int]:
        paths = self._trips.paths.without_loops()
        trip = row_of(paths.offsets)
        return _summed(self._unit[trip], paths.nodes, tables.trip_weights(paths.sizes)[trip], len(self._trips.network))

    def _amounts(self, quantity: str) -> Floats:
        trips = self._trips
        return trips.duration_s.astype(float) if quantity == "duration" else _sums(trips.network.length_m, trips)

    def _cells(self, name: str, measured: Measurements) -> tuple[Ints, int]:
        """Give each trip's cell in a table that counts trips, and the number of cells."""
        trips = self._trips
        if name == "dates":
            return self._day - tables.DATES.start, len(tables.DATES)
        if name in ("origins", "destinations"):
            return measured.place[trips.first_edge if name == "origins" else trips.last_edge], measured.place.max() + 1
        if name == "zone_pairs":
            zones = len(measured.centres)
            return measured.zone[trips.first_edge] * zones + measured.zone[trips.last_edge], zones**2
        if name == "lengths":
            return np.searchsorted(tables.LENGTH_BOUNDS_M, self._amounts("distance")), len(tables.LENGTH_BOUNDS_M) + 1
        if name == "hours":
            return trips.period, clock.PERIODS
        free_flow_s = _sums(trips.network.free_flow_s, trips)
        paces = len(tables.PACE_BOUNDS) + 1
        if name == "pace_by_length":
            row = np.searchsorted(tables.FREE_FLOW_BOUNDS_S, free_flow_s)
            rows = len(tables.FREE_FLOW_BOUNDS_S) + 1
        else:
            row = np.asarray(trips.period % 24 // tables.PACE_HOURS, np.intp)
            rows = 24 // tables.PACE_HOURS
        return row * paces + np.searchsorted(tables.PACE_BOUNDS, trips.duration_s / free_flow_s), rows * paces


def _bins(bounds: Floats, values: Floats | Ints) -> Ints:
    return np.searchsorted(bounds[:-1], values)


def _summed(unit: Ints, cell: Ints, value: Floats, cells: int) -> tuple[Ints, Ints, Floats, int]:
    """Add up the values that have the same unit and cell."""
    keys, which = np.unique(unit * int(cells) + cell, return_inverse=True)
    return *np.divmod(keys, cells), np.bincount(which, value, len(keys)).astype(float), int(cells)


def _sums(per_road: Floats, trips: Trips) -> Floats:
    """Sum each trip's values in whole thousandths, so that no sum is touched by the rounding of another's."""
    return row_sums(np.ceil(1000 * per_road)[trips.edges], trips.offsets) / 1000

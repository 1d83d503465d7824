"""The first tables of a release: its volume, a trip's mean duration and distance, and its dates.

Each total is a sum in which every unit is clipped. A histogram with noise shows where to clip. The total then gets the
share of the budget that it needs, which is less the more units there are.
"""

import math
from collections.abc import Callable

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.privacy import tables
from trajsim.privacy.noise import deviation
from trajsim.privacy.tables import Measurements

FIRST_LOOK = 0.03  # of the budget
# The trips must be this many times the cap, for each deviation of the noise that the whole budget would give.
FEWEST_UNITS = 50.0
MOST_BIAS = {"volume": 0.10, "duration": 0.08, "distance": 0.10}  # from clipping; the curator refuses more
MOST_NOISE = {"volume": 0.10, "duration": 0.08}  # relative deviations
_WANTED_NOISE = {"volume": 0.045, "duration": 0.035, "distance": 0.045}
_SHARES = {"volume": (0.01, 0.12), "duration": (0.01, 0.10), "distance": (0.005, 0.05), "histogram": (0.008, 0.06)}
_CHEAP = 0.03  # up to this share, a total is made more precise than is wanted
_HISTOGRAM_NOISE = 0.09  # of its sum
_SIGNIFICANT = 4.0  # deviations that a bin must pass to be believed
_LIKELY = 2.0  # the same for a bin beside such a one
_KEPT = (0.92, 0.97)  # of the trips, under the cap: at least, and if that is affordable
_AFFORDABLE = 1.4  # times the fewest units
_LONGEST = 2.2  # times the usual mean, is the highest bound that the fewest units can afford
_WIDEST = 4.0  # times the bounds that a histogram shows
_TAIL_BINS = 4  # a histogram with so many is taken to go on under its noise
_DATES_SHARE = 0.03
_SIGNIFICANT_DATE = 5.5  # deviations; there are 24,000 dates for noise to stand out on
_LONGEST_REST = 3  # days

Measure = Callable[[str, Measurements], Floats]


class MostlyNoise(Exception):
    """The first tables show too little data for the budget. `factor` times the units would do, if that is known."""

    def __init__(self, factor: float | None) -> None:
        self.factor = factor


class Survey:
    """Asks for tables, and keeps their costs within a budget.

    Args:
        measure: The only way to the real trips. It gives a table with noise.
        rho: What all the tables together may cost.
        period: The day numbers of the data, if they are public.
    """

    def __init__(self, measure: Measure, rho: float, period: range | None) -> None:
        self._measure = measure
        self.rho = rho
        self.measured = Measurements(period)
        self.share_left = 1.0

    def noise(self, share: float) -> float:
        """Give the deviation of the noise, at a sensitivity of 1, for a table that gets this `share` of the budget."""
        return deviation(1, self.rho * share)

    def share_for(self, noise: float, limits: tuple[float, float]) -> float:
        """Give the share, within some `limits`, at which a table with a sensitivity of 1 has this `noise`."""
        return float(np.clip((self.noise(1) / noise) ** 2, *limits))

    def ask(self, name: str, share: float, sensitivity: float) -> Floats:
        """Measure the table called `name`, on a `share` of the budget, with each unit clipped to a `sensitivity`."""
        if share > self.share_left + 1e-12:
            raise AssertionError("the shares pass the budget")
        self.share_left -= share
        measured = self.measured
        measured.sensitivities[name] = float(sensitivity)
        measured.rhos[name] = self.rho * share * (1 - 1e-9)
        measured.deviations[name] = deviation(sensitivity, measured.rhos[name])
        measured.tables[name] = self._measure(name, measured)
        return measured.tables[name]

    def histogram(self, name: str) -> Floats:
        """Measure a histogram called `name` of the units, weighted by their trips. Bins that may be noise are 0."""
        measured = self.measured
        share = self.share_for(_HISTOGRAM_NOISE * measured.volume / measured.cap, _SHARES["histogram"])
        noisy = self.ask(name, share, measured.cap)
        believed = _believed(noisy, measured.deviations[name])
        return believed if believed.any() else np.convolve(noisy == noisy.max(), [1, 2, 1], "same")


def measure_totals(survey: Survey, leniency: float = 1.0) -> None:
    """Measure the volume and the two means for a `survey`.

    `MostlyNoise` is raised as soon as their noise is `leniency` times what would mislead.
    """
    measured = survey.measured
    units = _believed(survey.ask("units", FIRST_LOOK, 1), survey.noise(FIRST_LOOK))
    if not units.any():
        raise MostlyNoise(None)
    needed = FEWEST_UNITS * survey.noise(1)
    measured.cap, trips = _cap(units, survey.noise(FIRST_LOOK), needed)
    if leniency * trips / measured.cap < needed:
        raise MostlyNoise(needed * measured.cap / trips)
    share, room = planned(survey, "volume", trips / measured.cap)
    measured.cap = round(measured.cap * room)  # so units that were too few to show count as far as the noise allows
    survey.ask("volume", share, measured.cap)
    _require_signal(measured, "volume", leniency)
    for quantity, bounds in tables.MEAN_BOUNDS.items():
        weight = survey.histogram(f"usual_{quantity}")
        filled = np.flatnonzero(weight)
        low = bounds[filled[0]] / 2 * (filled[0] > 0)
        high = bounds[filled[-1]]
        usual = 0.72 * weight @ bounds / weight.sum()
        high = min(high, max(usual * _LONGEST * measured.volume / (measured.cap * needed), 2 * usual))
        share, room = planned(survey, quantity, measured.volume / measured.cap * usual / ((high - low) / 2))
        wider = (room - 1) * (high - low)
        low = max(low - wider / 3, 0)
        measured.spans[quantity] = (float(low), float(high + 2 * wider / 3))
        survey.ask(f"mean_{quantity}", share, measured.cap)
        _require_signal(measured, quantity, leniency)


def planned(survey: Survey, quantity: str, signal: float) -> tuple[float, float]:
    """Plan a total for a `survey`, where the `quantity` is `signal` times its sensitivity.

    Returns:
        Its share of the budget, and by what factor its bounds may be widened at that share.
    """
    wanted = _WANTED_NOISE[quantity] * signal
    share = survey.share_for(wanted / 3, (_SHARES[quantity][0], _CHEAP))
    share = max(share, survey.share_for(wanted, _SHARES[quantity]))
    room = wanted / survey.noise(share)
    return share, float(np.clip(math.sqrt(room), 1, _WIDEST))


def _require_signal(measured: Measurements, quantity: str, leniency: float) -> None:
    if (factor := measured.relative_deviation(quantity) / MOST_NOISE.get(quantity, math.inf)) > leniency:
        raise MostlyNoise(2 * factor if factor < 10 else None)


def _believed(noisy: Floats, noise: float) -> Floats:
    is_sure = noisy > _SIGNIFICANT * noise
    is_beside = np.convolve(is_sure, [1, 0, 1], "same") > 0
    return np.asarray(noisy * (is_sure | (is_beside & (noisy > _LIKELY * noise))))


def _with_tail(units: Floats, noise: float) -> Floats:
    """Continue a wide histogram of `units` that tapers off into its `noise`. Each further bin falls off faster."""
    filled = np.flatnonzero(units)
    top = filled[-1]
    if len(filled) < _TAIL_BINS or units[top] >= units[top - 1]:
        return units
    ratio = min(units[top] / units[top - 1], 2 * noise / units[top])
    return np.append(units[: top + 1], units[top] * np.cumprod(ratio * 0.6 ** np.arange(1, len(units) - top)))


def _cap(units: Floats, noise: float, needed: float) -> tuple[int, float]:
    """Choose the most trips that a unit counts for.

    Args:
        units: The histogram of their sizes.
        noise: Its standard deviation.
        needed: How many times the cap the trips must be.

    Returns:
        The lowest cap that keeps nearly all trips, or fewer if the noise demands that, and the trips that it keeps.
    """
    sizes = np.ceil(tables.UNIT_SIZES[:, None] * np.geomspace(0.5, 1, 17)[1::2])  # eight for each bin
    caps = np.unique(np.ceil(np.geomspace(1, tables.UNIT_SIZES[-1], 65)))
    of_a_unit = np.minimum(sizes, caps[:, None, None]).mean(axis=2)  # (caps, bins)
    kept = of_a_unit @ units
    with_tail = of_a_unit @ _with_tail(units, noise)
    least = np.argmax(kept >= _KEPT[0] * kept[-1])
    wanted = np.argmax(with_tail >= _KEPT[1] * with_tail[-1])
    affordable = np.sum(kept >= _AFFORDABLE * needed * caps) - 1
    chosen = max(least, min(wanted, affordable))
    return int(caps[chosen]), float(kept[chosen])


def measure_dates(survey: Survey) -> None:
    """Measure for a `survey` on which dates there are trips. A unit with many dates counts for less on each."""
    survey.ask("dates", _DATES_SHARE, 1)


def dates_of(measured: Measurements) -> Ints:
    """Give the dates that some `measured` data covers: its period, or else those that stand out of the noise."""
    if measured.period:
        return np.array(measured.period)
    is_clear = measured.tables["dates"] > _SIGNIFICANT_DATE * measured.deviations["dates"]
    return with_rest_days(tables.DATES.start + np.flatnonzero(is_clear))


def with_rest_days(dates: Ints) -> Ints:
    """Give some sorted `dates`, and those in the short gaps between them."""
    gaps = np.diff(dates)
    between = [
        dates[:-1][(gaps > later) & (gaps <= _LONGEST_REST + 1)] + later for later in range(1, _LONGEST_REST + 1)
    ]
    return np.unique(np.concatenate([dates, *between]))

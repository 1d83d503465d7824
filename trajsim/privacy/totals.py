"""The first tables of a release: its dates, its classes, their volumes, and a trip's mean duration and distance.

Each total is a sum in which every unit is clipped. A histogram with noise shows where to clip. The total then gets the
share of the budget that it needs, which is less the more units there are. Only these tables, with their noise, decide
whether there is a release.
"""

import copy
import math
from collections.abc import Callable

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.data import DaysOff
from trajsim.network import VEHICLE_CLASSES
from trajsim.privacy import tables
from trajsim.privacy.noise import deviation
from trajsim.privacy.tables import Measurements

FIRST_LOOK = 0.03  # of the budget
# The trips must be this many times the cap, for each deviation of the noise that the whole budget would give.
FEWEST_UNITS = 50.0
MOST_BIAS = {"volume": 0.10, "duration": 0.08, "distance": 0.10}  # from clipping the units that show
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
_USUAL_DATE = 8.0  # deviations; if the usual date has fewer, some are probably lost in the noise
_LONGEST_REST = 3  # days

Measure = Callable[[str, Measurements], Floats]


class MostlyNoise(Exception):
    """The first tables of a `survey` show too little data. `factor` times the units would do, if that is known."""

    def __init__(self, survey: "Survey", factor: float | None) -> None:
        self.share_left = survey.share_left
        self.factor = factor


class UnclearDates(MostlyNoise):
    """The data's dates do not stand out of the noise."""


class Survey:
    """Asks for tables, and keeps their costs within a budget.

    Args:
        measure: The only way to the real trips. It gives a table with noise.
        rho: What all the tables together may cost.
        days: The day numbers whose trips count.
        days_off: The public weekend.
    """

    def __init__(self, measure: Measure, rho: float, days: range, days_off: DaysOff | None = None) -> None:
        self._measure = measure
        self.rho = rho
        self.measured = Measurements(np.array(days), days_off or DaysOff())
        self.share_left = 1.0

    def of_class(self, vclass: str) -> "Survey":
        """Go on with the trips of one `vclass`. The curator lets each class have all that is left of the budget."""
        survey = copy.copy(self)
        survey.measured = copy.deepcopy(self.measured)
        survey.measured.vclass = vclass
        return survey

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


def measure_classes(whole: Survey) -> list[Survey]:
    """Measure the totals of each of SUMO's classes within the `whole` survey, whether or not the data has it.

    Give the surveys of those that stand out of the noise, the largest first. If none does, raise `MostlyNoise`.
    """
    surveys, refusals = [], []
    for survey in map(whole.of_class, VEHICLE_CLASSES):
        try:
            measure_totals(survey)
            surveys.append(survey)
        except MostlyNoise as refusal:
            refusals.append(refusal)
    if not surveys:
        raise min(refusals, key=lambda each: (each.share_left, each.factor or math.inf))
    return sorted(surveys, key=lambda each: -each.measured.volume)


def measure_totals(survey: Survey) -> None:
    """Measure the volume and the two means for a `survey`. `MostlyNoise` is raised as soon as they would mislead."""
    measured = survey.measured
    units = _believed(survey.ask("units", FIRST_LOOK, 1), survey.noise(FIRST_LOOK))
    if not units.any():
        raise MostlyNoise(survey, None)
    needed = FEWEST_UNITS * survey.noise(1)
    measured.cap, trips = _cap(units, survey.noise(FIRST_LOOK), needed)
    if trips / measured.cap < needed:
        raise MostlyNoise(survey, needed * measured.cap / trips)
    share, room = planned(survey, "volume", trips / measured.cap)
    measured.cap = round(measured.cap * room)  # so units that were too few to show count as far as the noise allows
    survey.ask("volume", share, measured.cap)
    _require_signal(survey, "volume")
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
        _require_signal(survey, quantity)


def hidden_group(measured: Measurements) -> int:
    """Give how many units of a size of their own the noise of the `measured` first look may hide."""
    return math.ceil(_SIGNIFICANT * measured.deviations["units"])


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


def _require_signal(survey: Survey, quantity: str) -> None:
    if (factor := survey.measured.relative_deviation(quantity) / MOST_NOISE.get(quantity, math.inf)) > 1:
        raise MostlyNoise(survey, 2 * factor if factor < 10 else None)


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
    """Find the dates of a `survey` that stand out of the noise, and count only their trips from then on.

    A unit with many dates counts for less on each. `UnclearDates` is raised if the noise may hide others like them.
    """
    signal = survey.ask("dates", _DATES_SHARE, 1) / survey.noise(_DATES_SHARE)
    clear = np.flatnonzero(signal > _SIGNIFICANT_DATE)
    if not len(clear) or np.median(signal[clear]) < _USUAL_DATE:
        raise UnclearDates(survey, None)
    survey.measured.days = _with_rest_days(tables.DATES.start + clear)


def _with_rest_days(dates: Ints) -> Ints:
    """Give some sorted `dates`, and those in the short gaps between them."""
    gaps = np.diff(dates)
    between = [
        dates[:-1][(gaps > later) & (gaps <= _LONGEST_REST + 1)] + later for later in range(1, _LONGEST_REST + 1)
    ]
    return np.unique(np.concatenate([dates, *between]))

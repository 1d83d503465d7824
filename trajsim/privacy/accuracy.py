"""How far a release may be off, worked out from its noisy tables."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Bools, Floats, clock, row_of
from trajsim.models.demand.contract import Demand
from trajsim.models.totals import rounded
from trajsim.privacy import tables, totals
from trajsim.privacy.flow_fitting import draw_routes, periods_of, straight_neighbours, trips_in
from trajsim.privacy.synthesis import Released
from trajsim.privacy.tables import Measurements

NINE_IN_TEN = 1.645  # standard deviations
STREET = 3.0  # the fit averages the noise over at least so many roads
FLOW_BIAS = 0.12  # from clipping, and from a route choice that is simpler than the real one
GRADES = {"good": 0.45, "rough": 1.0, "unfit": math.inf}  # by the range of a main road's flow, as a share of that
KINDS_OF_DAY = ("working_day", "day_off")
_IS_OFF = np.arange(clock.PERIODS) // 24  # for each period
_TRIPS = 60_000
_UNSEEN_TIDE = 0.65  # how far the flows of a part of the day are taken to stray, if they are not measured apart


class Accuracy:
    """The flows of a `released` class in each part of the day, and their errors.

    Attributes:
        drawn: Some of its routes.
        weights: The trips that each stands for, as (routes, parts of the day), over all the data's days.
        flows: The same for each road.
        days: For each part, the days that have it. There may be none.
    """

    def __init__(self, released: Released) -> None:
        self.released = released
        measured, segment = released.measured, released.segment
        periods = periods_of(measured, _TRIPS)
        self.drawn = drawn = draw_routes(segment.demand, segment.route_choice, periods, np.random.default_rng(1))
        ends = np.stack([drawn.origins, drawn.destinations])
        drawn_by = segment.demand.likelihood(ends, tables.PERIOD_OF_PART) @ measured.parts

        def weights(demand: Demand, hours: Floats) -> Floats:
            chance = demand.likelihood(ends, tables.PERIOD_OF_PART) / drawn_by[:, None]
            trips = measured.volume * np.bincount(tables.PART_OF_PERIOD, hours) + 1e-6
            return np.asarray(chance * trips / chance.sum(axis=0))

        shape = len(segment.network), _TRIPS
        passes = csr_array((np.ones(len(drawn.nodes)), (drawn.nodes, row_of(drawn.offsets))), shape)
        as_counted = tables.trip_weights(drawn.sizes)[:, None]
        self.weights = weights(segment.demand, released.tide.hours)
        self.flows: Floats = passes @ self.weights
        self.days = np.repeat(measured.days_by_kind, len(tables.PARTS_OF_A_DAY))
        self._as_counted = passes @ (as_counted * self.weights)
        self._jolt = passes @ (as_counted * (weights(*released.jolted) - weights(*released.tide)))

    @cached_property
    def _of_the_day(self) -> float:
        """The deviation of a main road's flow over all parts of the day, as a share, without the error of the level."""
        measured = self.released.measured
        flow = self._as_counted.sum(axis=1)
        noisy, noise = self.released.flows
        flow *= trips_in(noisy, flow / measured.volume) / measured.volume
        return float(math.sqrt(self._misfit(flow, noisy, noise) + noise**2 / STREET) / flow[main_roads(flow)].mean())

    def error_on_main_roads(self, part: int | None) -> float:
        """Give the deviation of a main road's flow in a `part` of the day or in all, as a share of their mean flow."""
        measured = self.released.measured
        of_the_day = self._of_the_day
        level = math.hypot(FLOW_BIAS, *map(measured.relative_deviation, ("volume", "distance")))
        if part is None:
            return math.hypot(of_the_day, level)
        if "flows_by_part" not in measured.tables:
            return math.hypot(of_the_day, level, _UNSEEN_TIDE)
        flow = self._as_counted[:, part]
        cells, noise = measured.estimate("flows_by_part")
        noisy = flow.copy()
        noisy[measured.centres["flows_by_part"].places] = cells[:, part]
        is_main = main_roads(flow)
        variances = self._misfit(flow, noisy, noise), np.mean(self._jolt[is_main, part] ** 2)
        misfit, of_noise = np.sqrt(variances) / flow[is_main].mean()
        return math.hypot(max(misfit, of_the_day), of_noise, level)

    def _error_on_a_day(self, is_off: int) -> float:
        """Give what `error_on_main_roads` does for a whole day that `is_off` or not.

        The flows of all days tell of it as far as it has most of the trips. Beyond that, only its own parts do.
        """
        periods = np.equal(_IS_OFF, is_off)
        trips = np.bincount(tables.PART_OF_PERIOD, self.released.tide.hours * periods)
        parts = np.flatnonzero(trips).tolist()
        of_its_parts = np.average([self.error_on_main_roads(part) for part in parts], weights=trips[parts])
        error = np.interp(trips.sum(), [0, 0.5], [of_its_parts, self.error_on_main_roads(None)])
        of_volume = self.released.measured.relative_deviation("volume")  # both errors hold it
        return math.sqrt(error**2 + self.error_of_trips(periods) ** 2 - of_volume**2)

    def _misfit(self, flow: Floats, noisy: Floats, noise: float) -> float:
        """Give the variance of the model's own error in its `flow` on main roads, from those with `noise`, the `noisy`.

        It is what two roads of a street share of their residuals, or what passes the noise.
        """
        is_main = main_roads(flow)
        residual = noisy - flow
        before, after = straight_neighbours(self.released.segment.network)
        both = is_main[before] & is_main[after]
        shared = float(residual[before[both]] @ residual[after[both]]) / max(both.sum(), 1)
        return max(shared, float(np.mean(residual[is_main] ** 2)) - noise**2, 0)

    def error_of_trips(self, periods: Bools) -> float:
        """Give the deviation of the trips that depart in some `periods`, as a share of those."""
        measured = self.released.measured
        share = max(float(self.released.tide.hours[periods].sum()), 1e-6)
        others = ~periods & np.repeat(measured.days_by_kind > 0, 24)
        own = math.hypot(math.sqrt(periods.sum()) * (1 - share), math.sqrt(others.sum()) * share)
        own *= measured.deviations["hours"] / measured.total("hours") / share
        return math.hypot(own, measured.relative_deviation("volume"))

    def ranges(self) -> dict[str, Any]:
        """Give ranges that hold the real figures at least nine times in ten.

        They are of the trips of a day, of a trip's mean duration and distance, and of the flows on main roads.
        """
        measured = self.released.measured
        departures = self.released.segment.departures
        days = measured.days_by_kind
        on_its_days = {
            KINDS_OF_DAY[kind]: span(measured, "volume", trips, self.error_of_trips(np.equal(_IS_OFF, kind)))
            for kind, trips in enumerate(departures.rate.sum(axis=1).tolist())
            if days[kind]
        }
        is_off = int(departures.days.argmax())
        first = len(tables.PARTS_OF_A_DAY) * is_off  # of the parts of the day that the trips are of
        whole_day = self.flows[:, first : first + len(tables.PARTS_OF_A_DAY)].sum(axis=1) / self.days[first]
        peaks = {
            name: _of_main_roads(self.flows[:, part] / self.days[part], self.error_on_main_roads(part))
            for name, part in ((name, first + part) for name, part in tables.PEAKS.items())
        }
        return {
            "trips_per_day": span(measured, "volume", measured.volume / len(measured.days)),
            "trips_on": on_its_days,
            "mean_duration_s": span(measured, "duration", measured.mean("duration")),
            "mean_distance_m": span(measured, "distance", measured.mean("distance")),
            "main_roads": _of_main_roads(whole_day, self._error_on_a_day(is_off)),
            **peaks,
        }


def span(measured: Measurements, quantity: str, value: float, deviation: float | None = None) -> list[float]:
    """Give the range of a `value` of a `measured` `quantity`, or of a part of it with this relative `deviation`."""
    noise = NINE_IN_TEN * (deviation or measured.relative_deviation(quantity))
    bias = totals.MOST_BIAS[quantity]
    lowest = value * max(1 - noise, 0) / (1 + bias * (quantity != "volume"))  # clipping never adds trips
    return [rounded(lowest), rounded(value * (1 + noise) / (1 - bias))]


def of_all_classes(ranges: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Join the `ranges` of some classes. The flows are those of the first."""
    trips = [each["trips_per_day"] for each in ranges]

    def joined(spans: Sequence[list[float]], *, is_a_mean: bool) -> list[float]:
        weights = np.mean(trips, axis=1) / np.mean(trips, axis=1).sum() if is_a_mean else np.ones(len(trips))
        return [rounded(each) for each in (weights @ np.array(spans)).tolist()]

    figures = {"trips_per_day": joined(trips, is_a_mean=False)}
    figures |= {
        name: joined([each[name] for each in ranges], is_a_mean=True) for name in ("mean_duration_s", "mean_distance_m")
    }
    on_days = {
        kind: joined([each["trips_on"][kind] for each in ranges], is_a_mean=False) for kind in ranges[0]["trips_on"]
    }
    return ranges[0] | figures | {"trips_on": on_days}


def _of_main_roads(flow: Floats, deviation: float) -> dict[str, Any]:
    """Describe the main roads of some daily `flow`, which has this relative `deviation` on them."""
    is_main = main_roads(flow)
    usual = float(flow[is_main].mean())
    return {
        "count": int(is_main.sum()),
        "mean_flow_per_day": rounded(round(usual, 3)),
        "within_per_day": rounded(NINE_IN_TEN * deviation * usual),
        "grade": grade_of(NINE_IN_TEN * deviation),
    }


def main_roads(flow: Floats) -> Bools:
    """Tell which are the busiest roads that together have half of all the `flow`."""
    ordered = np.sort(flow)[::-1]
    return np.asarray(flow >= ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])


def grade_of(share: float) -> str:
    """Grade flows whose range is this `share` of them."""
    return next(grade for grade, most in GRADES.items() if share <= most)

"""The partner's tables: a matrix by part of the day, and flows and speeds by hour. Each cell has its range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Floats, Ints, clock
from trajsim.data.tidy import when_and_what
from trajsim.privacy import tables, totals
from trajsim.privacy.accuracy import NINE_IN_TEN, Accuracy, main_roads

# A cell's variance grows as this power of its size, so small cells are less sure in proportion.
_FLOW_POWER, _MATRIX_POWER = 1.3, 1.5
_MATRIX_MISFIT = (0.25, 0.8)  # the least and the most that the model is taken to be off, in a usual trip's cell
_WITHIN_A_PART = 0.2  # how far a road's flow in one hour is taken to stray from its part of the day
_SPEED_BY_HOUR = (0.25, 0.3)  # the same for its speed, if the hours' paces are measured and if they are not
_LEAST_FLOW, _LEAST_TRIPS = 0.5, 0.005  # a day; a road or a pair with less gets no row


def matrix_table(accuracy: Accuracy, names: Sequence[str]) -> pd.DataFrame:
    """Give the trips of a day between the zones with these `names`, by part of the day, for a class's `accuracy`.

    Each cell of the model is moved towards its noisy count, as far as that is the surer of the two.
    """
    measured = accuracy.released.measured
    _, place, _, places = measured.visits("matrix", accuracy.drawn)
    counted = measured.centres["matrix"].places
    cells = np.union1d(place, counted)
    row = np.searchsorted(cells, place)
    model = np.column_stack([np.bincount(row, weight, len(cells)) for weight in accuracy.weights.T]).astype(float)
    noisy, noise = measured.estimate("matrix")
    rows = np.searchsorted(cells, counted)
    residual = noisy - model[rows]
    variance = _misfit(model, rows, residual, noise)
    variance[rows] = np.maximum(variance[rows], residual**2 - 9 * noise**2)  # a cell far off is no chance
    trust = variance[rows] / (variance[rows] + noise**2)
    trips = model.copy()
    trips[rows] = (model[rows] + trust * residual).clip(0)
    variance[rows] = np.minimum(variance[rows], noise**2)  # no less, as the model has seen the same noise
    trips *= model.sum(axis=0) / trips.sum(axis=0).clip(1e-9)
    level = np.array([accuracy.error_of_trips(np.equal(tables.PART_OF_PERIOD, part)) for part in range(tables.PARTS)])
    variance += (trips * np.hypot(level, totals.MOST_BIAS["volume"] / 2)) ** 2

    ends = np.divmod(cells, round(places**0.5))
    is_inside = np.maximum(*ends) < len(names)
    cell, part = np.nonzero(is_inside[:, None] & (accuracy.days > 0) & (trips >= _LEAST_TRIPS * accuracy.days))
    is_off, own = np.divmod(part, len(tables.PARTS_OF_A_DAY))
    begin_s, end_s = 3600 * np.array(list(tables.PARTS_OF_A_DAY.values()))[own].T
    zones = {
        name: np.array(names, object)[end[cell]] for name, end in zip(("origin", "destination"), ends, strict=True)
    }
    figures = _with_ranges(trips[cell, part], variance[cell, part], accuracy.days[part])
    return pd.DataFrame(zones | _when(begin_s, end_s, is_off, measured.vclass) | figures)


def matrix_error(table: pd.DataFrame) -> float:
    """Give how far the range of a usual trip's cell in a matrix's `table` reaches, as a share of its count."""
    return float((table["high"] - table["low"]).sum() / 2 / max(table["count"].sum(), 1e-9))


def _misfit(model: Floats, rows: Ints, residual: Floats, noise: float) -> Floats:
    """Give the variance of each cell of a `model`, by how far the `residual` of some `rows` passes the `noise`."""
    usual = np.sum(model**2) / model.sum()
    shape = usual**2 * ((model + 0.01 * usual) / usual) ** _MATRIX_POWER
    weight = shape[rows] / (noise**2 + _MATRIX_MISFIT[0] ** 2 * shape[rows]) ** 2
    information = np.sum(weight * shape[rows])
    relative = np.sum(weight * (residual**2 - noise**2)) / information + np.sqrt(2 / information)
    return np.asarray(shape * np.clip(relative, *np.square(_MATRIX_MISFIT)))


def flow_table(accuracy: Accuracy) -> pd.DataFrame:
    """Give the vehicles of a day on each road and their speed, by the hour of departure, for a class's `accuracy`."""
    released = accuracy.released
    measured, segment = released.measured, released.segment
    network = segment.network
    part = tables.PART_OF_PERIOD
    hours = released.tide.hours
    share = hours / np.bincount(part, hours).clip(1e-12)[part]
    days = accuracy.days[part]
    # A road gets all 24 rows of a day or none, so that no reader takes an empty hour for one that was not counted.
    of_days = accuracy.flows.reshape(len(network), 2, -1).sum(axis=2).repeat(24, axis=1)
    road, period = np.nonzero((days > 0) & (of_days >= _LEAST_FLOW * days))
    usual = np.array([flow[main_roads(flow)].mean() for flow in accuracy.flows.T])[part] * share
    error = np.array([accuracy.error_on_main_roads(each) for each in range(tables.PARTS)])[part]
    of_hours = np.array([accuracy.error_of_trips(np.arange(clock.PERIODS) == each) for each in range(clock.PERIODS)])
    flow = accuracy.flows[road, part[period]] * share[period]
    variance = (error * usual)[period] ** 2 * (flow / usual[period].clip(1e-9)) ** _FLOW_POWER
    variance += (flow * np.hypot(of_hours[period], _WITHIN_A_PART)) ** 2

    assert released.paces
    speed = 3.6 * network.length_m[road] / segment.travel_times.seconds[period, road]
    by_hour = _SPEED_BY_HOUR["pace_by_hour" not in measured.tables]
    factor = np.exp(NINE_IN_TEN * np.hypot(released.paces.deviation[road], by_hour))
    speeds = {"speed_kmh": speed, "speed_low": speed / factor, "speed_high": speed * factor}
    is_off, hour = np.divmod(period, 24)
    return pd.DataFrame(
        {"edge": np.array(network.tables.edge_ids, object)[road]}
        | _when(3600 * hour, 3600 * (hour + 1), is_off, measured.vclass)
        | _with_ranges(flow, variance, days[period])
        | {name: column.round(1) for name, column in speeds.items()}
    )


def _when(begin_s: Ints, end_s: Ints, is_off: Ints, vclass: str) -> dict[str, Any]:
    return when_and_what(begin_s, end_s, is_off, np.full(len(is_off), vclass, object), 0 * is_off)


def _with_ranges(total: Floats, variance: Floats, days: Ints) -> dict[str, Floats]:
    """Give the count of a day and its range, from its `total` over some `days` and the `variance` of that.

    The range allows for chance in the real trips too. It reaches further up, since a small count may be far too small.
    """
    reach = NINE_IN_TEN * np.sqrt(variance + total + 0.5)
    low, high = (total - reach).clip(0), total + reach + reach**2 / (4 * total + 1)
    return {"count": (total / days).round(2), "low": np.floor(100 * low / days) / 100, "high": (high / days).round(2)}

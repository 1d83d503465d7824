"""How far a release may be off: worked out from its noisy tables, or forecast from public facts alone."""

import math
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Report, TrajsimError
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.totals import rounded
from trajsim.models.trip_model import TripModel
from trajsim.network import RoadNetwork, cluster
from trajsim.privacy import tables, totals
from trajsim.privacy.flow_fitting import draw_routes, flows_of, straight_neighbours, trips_in
from trajsim.privacy.noise import deviation, epsilon_of, rho_of
from trajsim.privacy.options import ForecastOptions
from trajsim.privacy.tables import Measurements

_NINE_IN_TEN = 1.645  # standard deviations
_TRIPS = 20_000
_STREET = 3.0  # the fit averages the noise over at least so many roads
_FLOW_BIAS = 0.12  # from clipping, and from a route choice that is simpler than the real one
_GRADES = {"good": 0.45, "rough": 1.0, "unfit": math.inf}  # by the range of a main road's flow, as a share of that
# What a forecast assumes.
_FULL_UNITS = 0.65  # a usual unit's trips, as a share of the cap
_HALF_SPAN = 0.7  # of the units' mean durations, as a share of the mean of all
_FLOW_SHARE = 0.6
_ZONES = 100
_TRIP_M = 3000.0
_SAFETY = 1.3


def ranges_of(measured: Measurements, model: TripModel, seed: int) -> dict[str, Any]:
    """Give ranges that hold the real figures at least nine times in ten, for a `model` built from `measured` tables.

    They are of the trips of a day, of a trip's mean duration and distance, and of the flows on main roads.
    """

    def span(quantity: str, value: float, *, is_never_raised: bool = False) -> list[float]:
        noise = _NINE_IN_TEN * measured.relative_deviation(quantity)
        bias = totals.MOST_BIAS[quantity]
        return [
            rounded(value * (1 - noise) / (1 + bias * (not is_never_raised))),
            rounded(value * (1 + noise) / (1 - bias)),
        ]

    per_day = model.departures.trips_per_day
    trips = model.generate(_TRIPS, seed=seed)
    per_trip = flows_of(trips.paths, len(model.network))
    is_main = _main_roads(per_trip)
    flow = trips_in(measured.tables["flows"], per_trip) * per_trip
    residual = measured.tables["flows"] - flow
    before, after = straight_neighbours(model.network)
    both = is_main[before] & is_main[after]
    noise = measured.deviations["flows"]
    # The model's own error is what two roads of a street share of their residuals, or what passes the noise.
    shared = float(residual[before[both]] @ residual[after[both]]) / max(both.sum(), 1)
    misfit = max(shared, float(np.mean(residual[is_main] ** 2)) - noise**2, 0)
    error = math.sqrt(misfit + noise**2 / _STREET) / flow[is_main].mean()
    share = _NINE_IN_TEN * math.hypot(error, _FLOW_BIAS, measured.relative_deviation("volume"))
    usual = per_day * float(trips.flows()[is_main].mean()) / len(trips)
    return {
        "trips_per_day": span("volume", per_day, is_never_raised=True),
        "mean_duration_s": span("duration", measured.mean("duration")),
        "mean_distance_m": span("distance", measured.mean("distance")),
        "main_roads": {
            "count": int(is_main.sum()),
            "mean_flow_per_day": rounded(usual),
            "within_per_day": rounded(share * usual),
            "grade": _grade(share),
        },
    }


def _main_roads(flow: Floats) -> Bools:
    """Tell which are the busiest roads that together have half of all the `flow`."""
    ordered = np.sort(flow)[::-1]
    return np.asarray(flow >= ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])


def _grade(share: float) -> str:
    return next(grade for grade, most in _GRADES.items() if share <= most)


def forecast_release(network: RoadNetwork, options: ForecastOptions | None = None, **keywords: Any) -> Report:
    """Forecast how far a release would be off. It sees no data, and spends nothing.

    Args:
        network: The road network.
        options: The terms of the release, and the owner's own figure for its number of units.
        **keywords: The same options, one by one: `people`, `epsilon`, `delta` and `unit`.

    Returns:
        The errors that would hold nine times in ten, as shares, if the units make about equally many trips. Flows
        are known better if each unit's routes vary, as a cab's do, than if it repeats one, as a commuter does.
        Then the least epsilons at which the totals would be released, and at which the flows would be good.
    """
    options = ForecastOptions.of(options, **keywords)
    if options.people is None:
        raise TrajsimError(f"A dry run reads no data; say about how many {options.unit}s it has, with `people`.")
    survey = totals.Survey(lambda *_: np.empty(0), rho_of(options.epsilon, options.delta), None)
    full_units = options.people * (1 if options.unit == "trip" else _FULL_UNITS)

    def error(quantity: str, signal: float) -> float:
        share, room = totals.planned(survey, quantity, signal)
        return round(_NINE_IN_TEN * room * survey.noise(share) / signal, 3)

    def epsilon_for(noise: float) -> float | None:
        """Give the least epsilon at which the whole budget has so little `noise`, if there is one."""
        enough = epsilon_of(min(deviation(1, 1) / noise, 100) ** 2, options.delta)
        return float(f"{1.05 * enough:.2g}") if enough <= 90 else None

    per_trip = _usual_flows(network)
    on_a_main_road = options.people * float(per_trip[_main_roads(per_trip)].mean())
    signals = {"if_routes_repeat": on_a_main_road / math.sqrt(tables.ROADS_PER_TRIP)}
    if options.unit == "person":
        signals["if_routes_vary"] = on_a_main_road / float(np.linalg.norm(per_trip))
    signals = {case: signal * math.sqrt(_STREET * _FLOW_SHARE) for case, signal in signals.items()}
    flows = {case: _NINE_IN_TEN * math.hypot(survey.noise(1) / signal, _FLOW_BIAS) for case, signal in signals.items()}
    affordable = math.sqrt((_GRADES["good"] / _NINE_IN_TEN) ** 2 - _FLOW_BIAS**2)
    enough = epsilon_for(full_units / (_SAFETY * totals.FEWEST_UNITS))
    is_refused = full_units < totals.FEWEST_UNITS * survey.noise(1)
    figures = {
        "dry_run": "nothing was read from the data, and nothing is spent",
        "unit": options.unit,
        "epsilon": options.epsilon,
        "forecast": "it would be refused as mostly noise" if is_refused else "it would be released",
        "volume_error": error("volume", full_units),
        "duration_error": error("duration", full_units / _HALF_SPAN),
        "flow_error_on_main_roads": {case: round(share, 2) for case, share in flows.items()},
        "flows_would_be": {case: _grade(share) for case, share in flows.items()},
        "enough_epsilon": enough or "none up to 100",
        "epsilon_for_good_flows": {
            case: max(good, enough) if (good := epsilon_for(affordable * signal)) and enough else "none up to 100"
            for case, signal in signals.items()
        },
    }
    return Report(figures)


def _usual_flows(network: RoadNetwork) -> Floats:
    """Give the flows per trip of a town whose trips begin and end anywhere. Real ones are more concentrated."""
    weight = network.main_part.astype(float)
    zone, centres = cluster(network.centre_xy, weight, _ZONES, 0)
    size = np.bincount(zone, weight, len(centres))
    pairs = np.outer(size, size) * np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / _TRIP_M)
    demand = ODDemand.all_day(zone, pairs, np.stack([weight, weight]))
    return flows_of(draw_routes(demand, LogitRouteChoice(network), _TRIPS // 2, np.random.default_rng(0)), len(network))

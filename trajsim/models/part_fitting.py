"""Fit the other parts of a trip model around its route choice, so that its day drives what the real one drove."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from trajsim._support import Floats, meanwhile, r_squared, stage
from trajsim.data import Trips
from trajsim.models.demand.od import ODDemand
from trajsim.models.generation import new_trips
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.logit_fitting import fit_logit
from trajsim.models.options import DrawOptions, FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.totals import TOTALS, daily_totals
from trajsim.models.touring.fitting import with_tours
from trajsim.models.training_data import TrainingData
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import fit_class
from trajsim.network import Zones
from trajsim.routing import DETOURS

_CHECK_TRIPS = 8000
_MOST_LOST = 0.05  # of the kilometres
_WORTHWHILE = 0.01
_SPEED_TOLERANCE = 0.03
_GOOD_FLOWS = 0.9  # R²
_COST_ROUNDS = 30
_NOTICEABLE = 0.03


class Fit(NamedTuple):
    """A model's segments, the data that they were fitted to, and their check against it."""

    segments: list[Segment]
    data: TrainingData
    check: dict[str, dict[str, float]]  # for each total of a day, the real and the generated
    flows: Floats  # on each road, for one generated trip

    @property
    def km_error(self) -> float:
        """By what share the generated kilometres exceed the real ones."""
        return self.check["km_per_day"]["generated"] / self.check["km_per_day"]["real"] - 1


def fit_parts(trips: Trips, data: TrainingData, route_choice: RouteChoice, zones: Zones, options: FitOptions) -> Fit:
    """Learn departures, OD demand, travel times and the other vehicle classes.

    Some fleets wander more than any route choice does, as street sweepers do. Their routes are split into ever more
    direct legs until the kilometres survive.

    Args:
        trips: The real trips.
        data: The same, made ready.
        route_choice: That of the main class.
        zones: Those of the main class.
        options: How this run of training goes.

    Returns:
        The best fit.
    """
    best = _fit(data, route_choice, zones, options)
    for detour in DETOURS[1:]:
        if best.km_error >= -_MOST_LOST:
            break
        data = TrainingData.of(trips, options, detour=detour, main=route_choice.network.vclass)
        if data.legs > best.data.legs:
            fit = _fit(data, route_choice, data.zones(0, options), options)
            best = fit if abs(fit.km_error) < abs(best.km_error) - _WORTHWHILE else best
    if best.data.names_vehicles:
        with stage("Learning how vehicles chain their legs"):
            for number, (segment, legs) in enumerate(zip(best.segments, best.data.classes, strict=True)):
                demand = with_tours(cast("ODDemand", segment.demand), legs, segment.route_choice, options)
                best.segments[number] = segment.derived(demand=demand)
    return best._replace(check=best.check | {"flow_r2": _flow_check(best, options)})


def _flow_check(fit: Fit, options: FitOptions) -> dict[str, float]:
    """Score the flows of a `fit` against its data. If they are poor, find whether blurring is the cause."""
    classes = fit.data.classes
    is_open = np.any([each.network.allowed for each in classes], axis=0)
    real = np.sum([each.flows() for each in classes], axis=0)[is_open] / sum(map(len, classes))

    def score(flows: Floats) -> float:
        by_chance = np.sum(flows * (1 - flows).clip(0)) / _CHECK_TRIPS  # a draw of so few trips is off by this
        return round(min(r_squared(real, flows[is_open]) + float(by_chance / max(len(real) * real.var(), 1e-12)), 1), 3)

    check = {"generated": score(fit.flows)}
    if fit.data.people and check["generated"] < _GOOD_FLOWS:
        unblurred = replace(options, keep_habits=True)
        with stage("Finding what blurring cost"):
            route_choice = fit_logit(LogitRouteChoice(classes[0].network), classes[0], _COST_ROUNDS, unblurred)
            with_habits = score(_fit(fit.data, route_choice, fit.data.zones(0, options), unblurred).flows)
        if with_habits > check["generated"] + _NOTICEABLE:
            check["with_habits_kept"] = with_habits
    return check


def _fit(data: TrainingData, route_choice: RouteChoice, zones: Zones, options: FitOptions) -> Fit:
    trips = data.classes[0]
    seed = options.seed
    keep_habits = options.keep_habits
    fit_times = partial(TravelTimes.fit, trips, zones, keep_habits=keep_habits)
    with stage("Learning demand and travel times"), meanwhile(fit_times) as fitted_times:
        demand = ODDemand.fit(
            trips, zones, route_choice, seed, fit_lengths=options.zones is None, keep_habits=keep_habits
        )
        travel_times = fitted_times()
    shares = data.class_shares(keep_habits) if len(data.classes) > 1 else [1.0]
    departures = [replace(data.departures, rate=data.departures.rate * share) for share in shares]
    segments = [Segment("", departures[0], demand, route_choice, travel_times)]
    for number, trips in enumerate(data.classes[1:], 1):
        segments.append(fit_class(trips, departures[number], segments[0], demand, data.zones(number, options), options))
    real = data.totals()

    def drawn_totals() -> tuple[dict[str, float], Floats]:
        batches = list(new_trips(segments, DrawOptions(n=_CHECK_TRIPS, seed=seed)))
        flows = np.sum([each.flows() for each in batches], axis=0) / max(sum(map(len, batches)), 1)
        return daily_totals(data.departures.trips_per_day, batches), flows

    with stage("Checking the model against its data"):
        drawn, flows = drawn_totals()
        slowness = real["hours_per_day"] / real["km_per_day"] * drawn["km_per_day"] / max(drawn["hours_per_day"], 1e-9)
        if data.people and abs(slowness - 1) > _SPEED_TOLERANCE:  # blurred trips drive other roads than the real ones
            segments = [each.derived(travel_times=each.travel_times.slowed(slowness)) for each in segments]
            drawn, flows = drawn_totals()
    return Fit(segments, data, {name: {"real": real[name], "generated": drawn[name]} for name in TOTALS}, flows)

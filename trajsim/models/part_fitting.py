"""Fit the other parts of a trip model around its route choice, so that its day drives what the real one drove."""

from dataclasses import replace
from typing import NamedTuple

from trajsim._support import stage
from trajsim.data import Trips
from trajsim.models.demand.od import ODDemand
from trajsim.models.generation import new_trips
from trajsim.models.options import DrawOptions, FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.totals import TOTALS, daily_totals
from trajsim.models.training_data import TrainingData
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import fit_class
from trajsim.network import Zones
from trajsim.routing import DETOURS

_CHECK_TRIPS = 8000
_MOST_LOST = 0.05  # of the kilometres
_WORTHWHILE = 0.01
_SPEED_TOLERANCE = 0.03


class Fit(NamedTuple):
    """A model's segments, the data that they were fitted to, and their check against it."""

    segments: list[Segment]
    data: TrainingData
    check: dict[str, dict[str, float]]  # for each total of a day, the real and the generated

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
    return best


def _fit(data: TrainingData, route_choice: RouteChoice, zones: Zones, options: FitOptions) -> Fit:
    trips = data.classes[0]
    seed = options.seed
    keep_habits = options.keep_habits
    with stage("Learning demand and travel times"):
        demand = ODDemand.fit(
            trips, zones, route_choice, seed, fit_lengths=options.zones is None, keep_habits=keep_habits
        )
        travel_times = TravelTimes.fit(trips, zones, keep_habits=keep_habits)
    shares = data.class_shares(keep_habits) if len(data.classes) > 1 else [1.0]
    departures = [replace(data.departures, rate=data.departures.rate * share) for share in shares]
    segments = [Segment("", departures[0], demand, route_choice, travel_times)]
    for number, trips in enumerate(data.classes[1:], 1):
        segments.append(fit_class(trips, departures[number], segments[0], demand, data.zones(number, options), options))
    real = data.totals()

    def drawn_totals() -> dict[str, float]:
        batches = list(new_trips(segments, DrawOptions(n=_CHECK_TRIPS, seed=seed)))
        return daily_totals(data.departures.trips_per_day, batches)

    with stage("Checking the model against its data"):
        drawn = drawn_totals()
        slowness = real["hours_per_day"] / real["km_per_day"] * drawn["km_per_day"] / max(drawn["hours_per_day"], 1e-9)
        if data.people and abs(slowness - 1) > _SPEED_TOLERANCE:  # blurred trips drive other roads than the real ones
            segments = [each.derived(travel_times=each.travel_times.slowed(slowness)) for each in segments]
            drawn = drawn_totals()
    return Fit(segments, data, {name: {"real": real[name], "generated": drawn[name]} for name in TOTALS})

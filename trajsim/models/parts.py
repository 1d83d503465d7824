"""The four parts of a trip model, and the checks that they fit together."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from trajsim._support import PERIODS, Array, TrajsimError
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.departures import DepartureIntervals, Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.network import RoadMap

Demand = ODDemand | RouteDemand
_KINDS = {"departures": Departures, "demand": ODDemand, "route_choice": RouteChoice, "travel_times": TravelTimes}


@dataclass(frozen=True)
class TripModelParts:
    """When trips depart, between where, which way, and how fast.

    The departures are those of all vehicles. The next three parts are those of the main vehicle class.
    """

    departures: Departures
    demand: Demand
    route_choice: RouteChoice
    travel_times: TravelTimes
    other_classes: tuple[VehicleClass, ...] = ()
    baseline: "Baseline | None" = None

    @property
    def classes(self) -> list[VehicleClass]:
        """Every vehicle class, the main one first. That has the departures which the others leave."""
        share = 1 - sum((each.share for each in self.other_classes), np.zeros(self.departures.rate.shape))
        return [VehicleClass(share.clip(0), self.demand, self.route_choice, self.travel_times), *self.other_classes]

    def intervals(self, date: dt.date | None, begin_ms: int, end_ms: int) -> list[DepartureIntervals]:
        """Give `Departures.intervals` on a `date` from `begin_ms` to `end_ms`, for each of the `classes`."""
        window = date, begin_ms, end_ms, self.route_choice.network.timezone
        of_all = self.departures.intervals(*window)  # this refuses a window without a departure
        return (
            [self.departures.intervals(*window, share=each.share) for each in self.classes]
            if self.other_classes
            else [of_all]
        )

    def check(self) -> None:
        """Raise a `TrajsimError` for a part that would give nonsense, or that belongs to another network."""
        for name, kind in _KINDS.items():
            if not isinstance(part := getattr(self, name), Demand if kind is ODDemand else kind):
                raise TrajsimError(f"`{name}` is a {type(part).__name__}; make it a {kind.__name__}.")
        roads = len(self.route_choice.network)
        if {self.demand.roads, np.shape(self.travel_times.seconds)[-1]} != {roads}:
            raise TrajsimError("The parts of the model were made for different networks; use those of one network.")
        _require_table("departures.rate", self.departures.rate, (len(self.departures.days), SLOTS))
        if isinstance(self.demand, ODDemand):
            zones = self.demand.zone_factor.shape[-1]
            _require_table("demand.pairs", self.demand.pairs, (zones, zones))
        for each in (self.demand, *(other.demand for other in self.other_classes)):
            if isinstance(each, RouteDemand):
                each.check()
        _require_table("demand.end_weight", self.demand.end_weight, (2, roads))
        _require_table("travel_times.seconds", self.travel_times.seconds, (PERIODS, roads))
        if self.departures.weekday_type.max() + len(self.departures.holidays) >= len(self.departures.rate):
            raise TrajsimError("The model's departures.rate lacks a row for some type of day; add it.")
        for other in self.other_classes:
            self.route_choice.network.require_same(other.route_choice.network.fingerprint, f"The class {other.vclass}")
            if np.shape(other.share) != self.departures.rate.shape:
                raise TrajsimError(f"The share of the class {other.vclass} must have the shape of departures.rate.")


@dataclass(frozen=True)
class Baseline:
    """The parts that a model was adapted from. It draws their trips, and changes those that its scheme concerns."""

    parts: TripModelParts
    road_map: RoadMap


def _require_table(name: str, table: Array, shape: tuple[int, int]) -> None:
    if np.shape(table) != shape:
        raise TrajsimError(f"The model's {name} has the shape {np.shape(table)}; make it {shape}.")
    if not (np.min(table) >= 0 and 0 < np.max(table) < np.inf):
        raise TrajsimError(f"The model's {name} must hold finite numbers, none negative and not all 0; correct it.")

"""The parts of a trip model as a model file holds them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from trajsim._support import TrajsimError
from trajsim.models.checkpoint import Checkpoint, arrays_of
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.parts import Baseline, Demand, TripModelParts
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.models.weights import prefixed, unprefixed
from trajsim.network import RoadMap, network_arrays, network_of_arrays

RouteChoiceType = Callable[[str], type[RouteChoice]]  # it gives the type that is stored under a model's kind


def stored_parts(parts: TripModelParts, route_choice_type: RouteChoiceType) -> Checkpoint:
    """Give the arrays and settings of `parts`, under the kind for which `route_choice_type` gives the main one."""
    _require_type(parts.departures, Departures)
    main = _stored_class(parts.classes[0], route_choice_type)
    arrays = main.arrays | prefixed(departures=arrays_of(parts.departures))
    others = {}
    for other in parts.other_classes:
        stored = _stored_class(other, route_choice_type)
        arrays |= prefixed(**{f"classes/{other.vclass}": stored.arrays | {"share": other.share}})
        others[other.vclass] = {"route_choice": stored.kind, "borrowed": other.borrowed, **stored.settings}
    settings = main.settings | ({"other_classes": others} if others else {})
    if parts.baseline:
        base = stored_parts(parts.baseline.parts, route_choice_type)
        settings["baseline"] = {"route_choice": base.kind, **base.settings}
        network = network_arrays(base.require_network())
        arrays |= prefixed(
            baseline=prefixed(parts=base.arrays, network=network, map=parts.baseline.road_map.to_arrays())
        )
    return replace(main, arrays=arrays, settings=settings)


def opened_parts(stored: Checkpoint, route_choice_type: RouteChoiceType) -> TripModelParts:
    """Open the parts that `stored_parts` gave `stored` for, with the same `route_choice_type`."""
    others = []
    for vclass, settings in stored.settings.get("other_classes", {}).items():
        arrays = unprefixed(f"classes/{vclass}", stored.arrays)
        own = Checkpoint(settings["route_choice"], settings, {}, arrays, stored.require_network().view(vclass))
        others.append(VehicleClass(arrays["share"], *_opened_class(own, route_choice_type), settings["borrowed"]))
    departures = Departures(**unprefixed("departures", stored.arrays))  # format 1 has the default calendar
    baseline = None
    if settings := stored.settings.get("baseline"):
        network = network_of_arrays(unprefixed("baseline/network", stored.arrays))
        base = Checkpoint(settings["route_choice"], settings, {}, unprefixed("baseline/parts", stored.arrays), network)
        road_map = RoadMap.from_arrays(unprefixed("baseline/map", stored.arrays), network, stored.require_network())
        baseline = Baseline(opened_parts(base, route_choice_type), road_map)
    return TripModelParts(departures, *_opened_class(stored, route_choice_type), tuple(others), baseline)


def _stored_class(parts: VehicleClass, route_choice_type: RouteChoiceType) -> Checkpoint:
    routes = parts.route_choice.to_checkpoint()
    _require_type(parts.demand, RouteDemand if isinstance(parts.demand, RouteDemand) else ODDemand)
    _require_type(parts.route_choice, route_choice_type(routes.kind))
    _require_type(parts.travel_times, TravelTimes)
    arrays = prefixed(demand=parts.demand.to_arrays(), routes=routes.arrays, travel_times=arrays_of(parts.travel_times))
    return replace(routes, arrays=arrays)


def _opened_class(stored: Checkpoint, route_choice_type: RouteChoiceType) -> tuple[Demand, RouteChoice, TravelTimes]:
    arrays = stored.arrays
    return (
        (RouteDemand if "demand/mix" in arrays else ODDemand).from_arrays(unprefixed("demand", arrays)),
        route_choice_type(stored.kind).from_checkpoint(replace(stored, arrays=unprefixed("routes", arrays))),
        TravelTimes(**unprefixed("travel_times", arrays)),
    )


def _require_type(part: Any, stored_type: type) -> None:
    if type(part) is not stored_type:
        raise TrajsimError(
            f"A {type(part).__name__} would open again as a {stored_type.__name__}; register a model that stores it."
        )

"""The segments of a trip model, as a model file holds them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from trajsim._support import TrajsimError
from trajsim.models.checkpoint import Checkpoint, arrays_of
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.segments import Baseline, Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import RoadMap, RoadNetwork, network_arrays, network_of_arrays

Owner = Callable[[str], Any]  # it gives the model that is registered under a kind
Entry = dict[str, Any]  # the settings of one segment
_DEMANDS = {ODDemand.kind: ODDemand, RouteDemand.kind: RouteDemand}


def stored_segments(segments: Sequence[Segment], owner: Owner) -> tuple[list[Entry], Arrays]:
    """Give the settings of each of some `segments`, and all their arrays. Each network of a baseline is stored once."""
    arrays: Arrays = {}
    maps: list[RoadMap] = []

    def stored(segment: Segment, prefix: str) -> Entry:
        routes = segment.route_choice.to_checkpoint()
        demand = segment.demand
        _require_type(segment.departures, Departures)
        _require_type(demand, _demand_type(demand.kind, owner) if demand.kind else None)
        _require_type(segment.route_choice, owner(routes.kind).route_choice_type)
        _require_type(segment.travel_times, TravelTimes)
        parts = {name: arrays_of(getattr(segment, name)) for name in ("departures", "travel_times")}
        arrays.update(prefixed(**{prefix: prefixed(demand=demand.to_arrays(), routes=routes.arrays, **parts)}))
        entry = {name: getattr(segment, name) for name in ("key", "vclass", "keeps_routes", "place")}
        entry |= {"origin": segment.provenance, "demand": demand.kind, "route_choice": routes.kind}
        if segment.baseline:
            earlier, road_map = segment.baseline
            if road_map not in maps:
                own = prefixed(network=network_arrays(earlier.network), map=road_map.to_arrays())
                arrays.update(prefixed(**{f"baselines/{len(maps)}": own}))
                maps.append(road_map)
            entry["baseline"] = {"number": maps.index(road_map), **stored(earlier, f"{prefix}/baseline")}
        return entry | {"settings": routes.settings}

    return [stored(each, f"segments/{number}") for number, each in enumerate(segments)], arrays


def opened_segments(entries: Sequence[Entry], arrays: Arrays, network: RoadNetwork, owner: Owner) -> list[Segment]:
    """Open the segments on a `network` that `stored_segments` gave these `entries` and `arrays` for."""
    baselines: dict[int, tuple[RoadNetwork, RoadMap]] = {}

    def opened(entry: Entry, own: Arrays, network: RoadNetwork) -> Segment:
        kind = entry["route_choice"]
        routes = Checkpoint(kind, entry["settings"], {}, unprefixed("routes", own), network.view(entry["vclass"]))
        segment = Segment(
            entry["key"],
            Departures(**unprefixed("departures", own), keeps_habits=False),
            _demand_type(entry["demand"], owner).from_arrays(unprefixed("demand", own)),
            owner(kind).route_choice_type.from_checkpoint(routes),
            TravelTimes(**unprefixed("travel_times", own), keeps_habits=False),
            provenance=entry["origin"],
        )
        segment.keeps_routes = entry["keeps_routes"]
        segment.place = entry["place"]
        if earlier := entry.get("baseline"):
            if (number := earlier["number"]) not in baselines:
                old = network_of_arrays(unprefixed(f"baselines/{number}/network", arrays))
                baselines[number] = (
                    old,
                    RoadMap.from_arrays(unprefixed(f"baselines/{number}/map", arrays), old, network),
                )
            old, road_map = baselines[number]
            segment.baseline = Baseline(opened(earlier, unprefixed("baseline", own), old), road_map)
        return segment

    return [opened(entry, unprefixed(f"segments/{number}", arrays), network) for number, entry in enumerate(entries)]


def _demand_type(kind: str, owner: Owner) -> Any:
    return _DEMANDS.get(kind) or owner(kind).demand_type


def _require_type(part: object, stored_type: type | None) -> None:
    if type(part) is not stored_type:
        outcome = f"would open again as a {stored_type.__name__}" if stored_type else "has no kind to be saved under"
        raise TrajsimError(f"A {type(part).__name__} {outcome}; register a model that stores it.")


def of_format_2(stored: Checkpoint, origin: str, depth: int = 0) -> tuple[list[Entry], Arrays]:
    """Give what `stored_segments` would for a model of format 1 or 2, whose trips have this `origin`.

    Such a file has the departures of all classes, the main class's parts beside them, each other class with its
    share, and under `baseline` the whole model that it was adapted from. That lies at this `depth`.
    """
    others = stored.settings.get("other_classes", {})
    classes = [unprefixed(f"classes/{vclass}", stored.arrays) for vclass in others]
    departures = unprefixed("departures", stored.arrays)
    shares = [each["share"] for each in classes]
    shares.insert(0, (1 - sum(shares, 0 * departures["rate"])).clip(0))
    main = {name: each for name, each in stored.settings.items() if name not in ("other_classes", "baseline")}
    settings = {"": main | {"route_choice": stored.kind}} | others
    entries = []
    arrays: Arrays = {}
    for place, (key, own, share) in enumerate(zip(settings, [stored.arrays, *classes], shares, strict=True)):
        own = {name: each for name, each in own.items() if name.startswith(("demand/", "routes/", "travel_times/"))}
        own |= prefixed(departures=departures | {"rate": departures["rate"] * share})
        if settings[key].get("borrowed") and "demand/pairs" in stored.arrays:
            lender = ODDemand.from_arrays(unprefixed("demand", stored.arrays))
            demand = ODDemand.from_arrays(unprefixed("demand", own))
            own |= prefixed(demand=replace(demand, lender=lender, borrowed=settings[key]["borrowed"]).to_arrays())
        arrays |= prefixed(**{f"segments/{place}": own})
        entries.append({
            "key": key, "vclass": key or None, "keeps_routes": True, "place": place if others else None,
            "origin": origin, "demand": (RouteDemand if "demand/mix" in own else ODDemand).kind,
            "route_choice": settings[key]["route_choice"], "settings": settings[key],
        })  # fmt: skip
    if base := stored.settings.get("baseline"):
        before = Checkpoint(base["route_choice"], base, {}, unprefixed("baseline/parts", stored.arrays), None)
        earlier, their_arrays = of_format_2(before, origin, depth + 1)
        arrays |= prefixed(baselines=unprefixed("baselines", their_arrays))
        arrays |= prefixed(**{f"baselines/{depth}": unprefixed("baseline", stored.arrays)})
        for place, entry in enumerate(entries):
            entry["baseline"] = {"number": depth, **earlier[place]}
            arrays |= prefixed(**{f"segments/{place}/baseline": unprefixed(f"segments/{place}", their_arrays)})
    return entries, arrays

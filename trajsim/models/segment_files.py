"""The segments of a trip model, as a model file holds them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from trajsim._support import TrajsimError
from trajsim.models.checkpoint import Checkpoint, arrays_of
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.pair_weights import PairWeights
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.demand.timed import TimedDemand
from trajsim.models.demand.weighted import WeightedDemand
from trajsim.models.segments import Baseline, Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import RoadMap, RoadNetwork, network_arrays, network_of_arrays

Owner = Callable[[str], Any]  # it gives the model that is registered under a kind
Entry = dict[str, Any]  # the settings of one segment
_PLAIN = ("keeps_routes", "place", "is_new", "share_kept")  # the attributes that are stored as they are
_DEMANDS = {each.kind: each for each in (ODDemand, RouteDemand, TimedDemand)}


def stored_segments(segments: Sequence[Segment], owner: Owner) -> tuple[list[Entry], Arrays]:
    """Give the settings of each of some `segments`, and all their arrays.

    Each network of a baseline is stored once, and so is a part that several segments share.
    """
    arrays: Arrays = {}
    maps: list[RoadMap] = []
    places: dict[int, str] = {}  # of the parts so far, by their identity

    def stored(segment: Segment, prefix: str) -> Entry:
        routes = segment.route_choice.to_checkpoint()
        demand = segment.demand
        weights = []
        while isinstance(demand, WeightedDemand):
            weights.append(demand.weights)
            demand = demand.base
        _require_type(segment.departures, Departures)
        _require_type(demand, _demand_type(demand.kind, owner) if demand.kind else None)
        _require_type(segment.route_choice, owner(routes.kind).route_choice_type)
        _require_type(segment.travel_times, TravelTimes)
        entry = {name: getattr(segment, name) for name in ("key", "vclass", *_PLAIN)}
        entry |= {"origin": segment.provenance, "demand": demand.kind, "route_choice": routes.kind, "shared": {}}
        own = {"departures": arrays_of(segment.departures)}
        for name, part, content in (
            ("demand", demand, demand.to_arrays()),
            ("routes", segment.route_choice, routes.arrays),
            ("travel_times", segment.travel_times, arrays_of(segment.travel_times)),
        ):
            if places.setdefault(id(part), prefix) == prefix:
                own[name] = content
            else:
                entry["shared"][name] = places[id(part)]
        for name, tables in (("weights", weights[::-1]), ("kept", segment.kept)):
            own |= {f"{name}/{number}": each._asdict() for number, each in enumerate(tables)}
            entry[name] = len(tables)
        arrays.update(prefixed(**{prefix: prefixed(**own)}))
        if segment.baseline:
            earlier, road_map = segment.baseline
            if road_map not in maps:
                both = prefixed(network=network_arrays(earlier.network), map=road_map.to_arrays())
                arrays.update(prefixed(**{f"baselines/{len(maps)}": both}))
                maps.append(road_map)
            entry["baseline"] = {"number": maps.index(road_map), **stored(earlier, f"{prefix}/baseline")}
        return entry | {"settings": routes.settings}

    return [stored(each, f"segments/{number}") for number, each in enumerate(segments)], arrays


def opened_segments(entries: Sequence[Entry], arrays: Arrays, network: RoadNetwork, owner: Owner) -> list[Segment]:
    """Open the segments on a `network` that `stored_segments` gave these `entries` and `arrays` for."""
    baselines: dict[int, tuple[RoadNetwork, RoadMap]] = {}
    parts: dict[str, Any] = {}

    def opened(entry: Entry, prefix: str, network: RoadNetwork) -> Segment:
        def part(name: str, open_it: Callable[[Arrays], Any]) -> Any:
            place = f"{entry.get('shared', {}).get(name, prefix)}/{name}"
            if place not in parts:
                parts[place] = open_it(unprefixed(place, arrays))
            return parts[place]

        def route_choice(own: Arrays) -> Any:
            routes = Checkpoint(entry["route_choice"], entry["settings"], {}, own, network.view(entry["vclass"]))
            return owner(routes.kind).route_choice_type.from_checkpoint(routes)

        def tables(name: str) -> list[PairWeights]:
            return [PairWeights(**unprefixed(f"{prefix}/{name}/{at}", arrays)) for at in range(entry.get(name, 0))]

        demand = part("demand", _demand_type(entry["demand"], owner).from_arrays)
        segment = Segment(
            entry["key"],
            part("departures", lambda own: Departures(**own, keeps_habits=False)),
            reduce(WeightedDemand, tables("weights"), demand),
            part("routes", route_choice),
            part("travel_times", lambda own: TravelTimes(**own, keeps_habits=False)),
            provenance=entry["origin"],
        )
        vars(segment).update({name: entry[name] for name in _PLAIN if name in entry}, kept=tuple(tables("kept")))
        if earlier := entry.get("baseline"):
            if (number := earlier["number"]) not in baselines:
                old = network_of_arrays(unprefixed(f"baselines/{number}/network", arrays))
                baselines[number] = (
                    old,
                    RoadMap.from_arrays(unprefixed(f"baselines/{number}/map", arrays), old, network),
                )
            old, road_map = baselines[number]
            segment.baseline = Baseline(opened(earlier, f"{prefix}/baseline", old), road_map)
        return segment

    return [opened(entry, f"segments/{number}", network) for number, entry in enumerate(entries)]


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

"""`Segment`: one kind of traffic, such as the lorries, or the cars of a new development."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import PERIODS, Floats, Ints, TrajsimError
from trajsim.data import PROVENANCES, Provenance, least_safe
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.contract import Demand, require_table
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.pair_weights import PairWeights
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.network import Changes, RoadMap, RoadNetwork

PARTS = ("departures", "demand", "route_choice", "travel_times")
_ROUTE_CHOICE_MEMBERS = ("decodes", "network", "costs", "with_costs", "least_costs", "routes")


class Baseline(NamedTuple):
    """The segment that another was adapted from, and the map from its network to that one's."""

    segment: "Segment"
    road_map: RoadMap


class Segment:
    """One kind of traffic: when its trips depart, between where, which way, and how fast.

    Its random numbers and its trips' ids come from its key, so no other segment of a model changes its trips.

    Args:
        key: Its name within a model. That of a trained model's main segment is empty.
        departures: When its trips begin, and how many there are.
        demand: Between which roads they go.
        route_choice: Which way they go. Its network names the vehicle class.
        travel_times: How long each road takes.
        provenance: What its trips are called. By default they are synthetic, or like-real if a part keeps single
            people's habits. Say private only if every part comes from a private release or from public data.
    """

    baseline: Baseline | None = None  # once it is adapted, it draws those trips and changes what the scheme concerns
    keeps_routes = True  # whether routes of the demand or the baseline hold; they don't under another route choice
    place: int | None = None  # the classes in a file of format 2 are drawn together, and this is its place among them
    is_new = False  # whether a forecast added it, so that no GPS and no count has seen its traffic
    kept: tuple[PairWeights, ...] = ()  # for each forecast of a decline, the chance that a trip is still made
    share_kept = 1.0  # of its departures, by all of those

    def __init__(
        self,
        key: str,
        departures: Departures,
        demand: Demand,
        route_choice: RouteChoice,
        travel_times: TravelTimes,
        *,
        provenance: Provenance | None = None,
    ) -> None:
        self.key = key
        self.departures = departures
        self.demand = demand
        self.route_choice = route_choice
        self.travel_times = travel_times
        self.provenance = provenance or _provenance_of(departures, demand, route_choice, travel_times)
        self._settle()

    def __repr__(self) -> str:
        return f"<Segment {self.key!r}: {self.trips_per_day:,.0f} {self.vclass} trips a day>"

    @property
    def network(self) -> RoadNetwork:
        """The network, as its vehicle class sees it."""
        return self.route_choice.network

    @property
    def vclass(self) -> str:
        """The SUMO class of its vehicles."""
        return self.network.vclass

    @property
    def trips_per_day(self) -> float:
        """Its trips on an average day."""
        return self.departures.trips_per_day * self.share_kept

    def chance_kept(self, ends: Ints) -> Floats:
        """Give the chance that a trip between some `ends`, which are (2, trips), is made after any decline."""
        return np.asarray(np.prod([np.ones(ends.shape[1]), *(each.of(ends) for each in self.kept)], axis=0))

    def scaled(self, factor: float) -> "Segment":
        """Give the same segment with `factor` times as many trips."""
        return self.derived(departures=replace(self.departures, rate=factor * self.departures.rate))

    def replace(self, **parts: Any) -> "Segment":
        """Give a segment that has some other `parts`, another `key` or another `provenance`.

        A new part may hold real data, so the result is private only if `provenance="private"` is given too.
        """
        if unknown := sorted(parts.keys() - {*PARTS, "key", "provenance"}):
            raise TrajsimError(f"There is no part `{unknown[0]}` to replace; the parts are {', '.join(PARTS)}.")
        new = {name: part for name, part in parts.items() if name in PARTS and part is not getattr(self, name)}
        labels = [_provenance_of(part) for name, part in parts.items() if name in PARTS]
        provenance = parts.get("provenance") or least_safe(self.provenance, *labels)
        fields = new | {"provenance": provenance}
        if "key" in parts:
            fields |= {"key": parts["key"], "place": None}
        if "route_choice" in new:
            fields["keeps_routes"] = "demand" in new
        # A baseline holds the old parts, which must not travel under a safer label that is meant for the new ones.
        is_safer = least_safe(provenance, self.provenance) != provenance
        if "demand" in new or (is_safer and (new or not self.keeps_routes)):
            fields["baseline"] = None
        return self.derived(**fields)

    def derived(self, **fields: Any) -> "Segment":
        """Give a copy with some `fields` that were worked out from its own alone, so that its provenance holds."""
        segment = copy.copy(self)
        vars(segment).update(fields)
        segment._settle()
        return segment

    def own_seed(self, seed: int) -> int:
        """Give the seed of its own random numbers, in a draw with this `seed`."""
        if not self.key or self.place is not None:
            return seed
        return int.from_bytes(hashlib.sha256(f"{seed} {self.key}".encode()).digest()[:8])

    def before_any_scheme(self) -> tuple["Segment", list[Changes]]:
        """Give the segment that it was first adapted from, or else itself, and the changes of network since."""
        if not self.baseline:
            return self, []
        earlier, road_map = self.baseline
        first, changes = earlier.before_any_scheme()
        return first, [*changes, Changes(earlier.network, self.network.view(earlier.vclass), road_map)]

    def _settle(self) -> None:
        """Refuse parts that would give nonsense. Mark those of a like-real segment, as they may go into others."""
        if not isinstance(self.key, str):
            raise TrajsimError(f"A segment's `key` is a {type(self.key).__name__}; make it text.")
        if self.provenance not in PROVENANCES[1:]:
            raise TrajsimError(f"`provenance` is {self.provenance!r}; make it synthetic, like-real or private.")
        for name, kind in (("departures", Departures), ("demand", Demand), ("travel_times", TravelTimes)):
            if not isinstance(part := getattr(self, name), kind):
                raise TrajsimError(f"`{name}` is a {type(part).__name__}; make it a {kind.__name__}.")
        if missing := [name for name in _ROUTE_CHOICE_MEMBERS if not hasattr(self.route_choice, name)]:
            raise TrajsimError(f"`route_choice` has no {missing[0]}; make it a RouteChoice.")
        self.demand.check()
        roads = len(self.network)
        if {np.shape(self.demand.end_weight)[-1], np.shape(self.travel_times.seconds)[-1]} != {roads}:
            raise TrajsimError("The parts of the model were made for different networks; use those of one network.")
        departures = self.departures
        require_table("departures.rate", departures.rate, (len(departures.days), SLOTS), may_be_zero=True)
        require_table("demand.end_weight", self.demand.end_weight, (2, roads))
        require_table("travel_times.seconds", self.travel_times.seconds, (PERIODS, roads))
        if departures.weekday_type.max() + len(departures.holidays) >= len(departures.rate):
            raise TrajsimError("The model's departures.rate lacks a row for some type of day; add it.")
        vars(self).update({name: _marked(getattr(self, name), self.provenance == "like-real") for name in PARTS})


def _provenance_of(*parts: object) -> Provenance:
    return "like-real" if any(getattr(part, "keeps_habits", False) for part in parts) else "synthetic"


def _marked(part: Any, keeps_habits: bool) -> Any:
    """Give a `part`, or its twin, that says whether it `keeps_habits`. One without that attribute stays as it is."""
    if getattr(part, "keeps_habits", keeps_habits) == keeps_habits:
        return part
    twin = object.__new__(type(part))
    vars(twin).update(vars(part), keeps_habits=keeps_habits)  # with all that it has worked out already
    return twin


def all_departures(segments: Sequence[Segment]) -> Departures:
    """Add up the departures of some `segments`, and refuse segments that can't be of one model."""
    if not segments or not all(isinstance(each, Segment) for each in segments):
        raise TrajsimError("The segments of a model must be a list of one Segment or more; correct them.")
    keys = [each.key for each in segments]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise TrajsimError(f"Two segments have the key {twice[0]!r}; give each its own.")
    main = segments[0]
    for each in segments[1:]:
        main.network.require_same(each.network.fingerprint, f"The segment {each.key!r}")
        if each.network.timezone != main.network.timezone or not each.departures.has_calendar_of(main.departures):
            raise TrajsimError(
                f"The segment {each.key!r} has another calendar than the first; "
                "make its departures from the model's, with another rate."
            )
    spans = np.array([each.departures.span_ms for each in segments])
    total = replace(
        main.departures,
        rate=np.sum([each.departures.rate for each in segments], axis=0),
        span_ms=np.array([spans[:, 0].min(), spans[:, 1].max()]),
        keeps_habits=any(each.departures.keeps_habits for each in segments),
    )
    require_table("departures.rate", total.rate, total.rate.shape)
    return total


def as_observed(segments: Sequence[Segment]) -> list[Segment]:
    """Give the traffic that was there when a model's GPS or counts were taken, before any change to it.

    Training and calibration make one segment for each class, so any further one is new traffic.
    """
    observed: dict[str, Segment] = {}
    for segment in (each for each in segments if not each.is_new):
        first = segment.before_any_scheme()[0]
        rate = first.departures.rate if first.demand.rate is None else first.demand.rate[first.departures.is_off]
        departures = replace(first.departures, rate=rate)
        own = first.derived(key=segment.key, departures=departures, keeps_routes=True, kept=(), share_kept=1.0)
        observed.setdefault(first.vclass, own)
    return list(observed.values())

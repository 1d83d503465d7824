"""`TripModel`: a list of segments. Each has four parts, which say when, between where, which way and how fast."""

import copy
import datetime as dt
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import numpy as np

from trajsim._support import Ints, Report, TrajsimError, clock, log, meanwhile, stage
from trajsim.data import DaysOff, Provenance, Trips, TripStream, least_safe
from trajsim.models.blur.routes import without_habits
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.contract import MODELS, Model
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.departures import Departures, NoDepartures
from trajsim.models.generation import generate, new_trips, with_those_under_way
from trajsim.models.options import CalendarOptions, DrawOptions, FitOptions
from trajsim.models.part_fitting import fit_parts
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segment_files import of_format_2, opened_segments, stored_segments
from trajsim.models.segments import PARTS, Segment, all_departures
from trajsim.models.shards import numbered, shards_like
from trajsim.models.totals import SKETCH, is_sketch_of, rounded, sketch_of
from trajsim.models.touring.drawing import new_tours, touring_demand
from trajsim.models.training_data import TrainingData
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.network import Changes, Places, RoadNetwork, Zones, roads_at


class TripModel(Model):
    """A list of segments, each with its departures, origin-destination (OD) demand, route choice and travel times.

    Make one with `from_parts`, or from another with `replace`. A subclass says how its route choice is learned, as
    `TSTrajGen` and `LogitModel` do, and the other three parts are then learned alike.

    Attributes:
        segments: Its kinds of traffic. The first is the main one.
        provenance: What its trips are called: the least safe of its segments' labels.
    """

    kind = "trip-model"
    fit_options: ClassVar[Collection[str]] = ("seed", "zones", "keep_habits", *CalendarOptions.names())
    draw_options = (
        "n", "seed", "date", "begin", "end", "scale", "under_way", "tours", "like", "decode", "close", "scheduler",
    )  # fmt: skip
    route_choice_type: ClassVar[type[RouteChoice]]  # of a subclass: it opens the route choices stored under its kind
    demand_type: ClassVar[type[Demand]]  # of a subclass: it opens the demands stored under its kind

    _departures: Departures | None = None
    _summary: dict[str, Any] | None = None
    _sketch: Ints | None = None  # of the training trips

    @staticmethod
    def from_parts(
        departures: Departures,
        demand: Demand,
        route_choice: RouteChoice,
        travel_times: TravelTimes,
        *,
        other_classes: Sequence[VehicleClass] = (),
        provenance: Provenance | None = None,
    ) -> "TripModel":
        """Put a model together from parts that were made for one network.

        Args:
            departures: When trips begin.
            demand: Between which roads they go.
            route_choice: Which way they go. It holds the network.
            travel_times: How long each road takes.
            other_classes: Vehicle classes besides that of `route_choice`, each with its share of the departures.
            provenance: What the trips are called in files and exports, as in `Segment`.

        Returns:
            A model that every function and command takes.
        """
        model = TripModel.from_segments(
            [Segment("", departures, demand, route_choice, travel_times, provenance=provenance)]
        )
        return model.replace(other_classes=other_classes, provenance=provenance) if other_classes else model

    @staticmethod
    def from_segments(segments: Sequence[Segment]) -> "TripModel":
        """Put a model together from some `segments`, which have one network and one calendar."""
        model = TripModel()
        model._set_segments(segments)
        return model

    def replace(self, **parts: Any) -> "TripModel":
        """Make a model that has some other parts.

        Args:
            **parts: Any of `segments`; `departures`, of which each segment keeps its share; the main segment's
                `demand`, `route_choice` and `travel_times`; and `other_classes`. A new part may hold real data, so
                the result is private only if `provenance="private"` is given too.

        Returns:
            A new model. This one stays as it is.
        """
        known = ("segments", *PARTS, "other_classes")
        if unknown := sorted(parts.keys() - {*known, "provenance"}):
            raise TrajsimError(f"A trip model has no part `{unknown[0]}`; its parts are {', '.join(known)}.")
        model = TripModel.from_segments(parts.pop("segments")) if "segments" in parts else self
        label = {"provenance": parts.pop("provenance", None)}
        classes = parts.pop("other_classes", None)
        main = model._main.replace(**parts, **label)
        others = [each.replace(**label) for each in model.segments[1:]]
        if classes is not None or (others and "departures" in parts):
            of_all = parts.get("departures", model.departures)
            classes = model.other_classes if classes is None else classes
            earlier = {each.key: each for each in others}
            others = [each.segment(of_all, earlier, **label) for each in classes]
            rest = of_all.rate * (1 - sum(each.share for each in classes))
            main = main.replace(departures=replace(of_all, rate=rest.clip(0)), **label)
        return TripModel.from_segments([main, *others])

    def with_segments(self, segments: Sequence[Segment], figures: Mapping[str, Any]) -> "TripModel":
        """Give this model with `segments` that were worked out from its own, and more `figures` in its summary."""
        is_of_its_kind = type(segments[0].route_choice) is getattr(self, "route_choice_type", None)
        model = copy.copy(self) if is_of_its_kind else TripModel()
        model._set_segments(segments)
        summary = {name: each for name, each in self.summary.items() if name != "check"}
        model._summary = summary | {"data": summary.get("data", {}) | model.summary["data"], **figures}
        if "calendar" in summary:
            model._summary["calendar"] = summary["calendar"] | model.departures.describe()
        return model

    def carried(self, changes: Changes, figures: Mapping[str, Any]) -> "TripModel":
        from trajsim.models.carrying.segments import carried_segments  # slow to load, and seldom needed

        if not changes.road_map.is_cut_out:
            moved = self.demand.end_weight @ changes.is_lost / self.demand.end_weight.sum(axis=1)
            figures = {**figures, "share_of_trip_ends_moved": round(float(moved.mean()), 4)}
        return self.with_segments(carried_segments(self.segments, changes), {"adapted": figures})

    def _set_segments(self, segments: Sequence[Segment]) -> None:
        self._departures = all_departures(segments)
        self.segments = tuple(segments)
        self.provenance = least_safe(*(each.provenance for each in segments))
        by_class = Counter[str]()
        for each in segments:
            by_class.update({each.vclass: each.trips_per_day})
        data = {"trips_per_day": rounded(sum(by_class.values())), "nominal_date": self.nominal_date.isoformat()}
        self._summary = {"data": data | self.demand.describe()}
        self._summary["data"]["has_tours"] = any(map(touring_demand, segments))
        if len(by_class) > 1:
            self._summary["data"]["classes"] = {vclass: rounded(trips) for vclass, trips in by_class.items()}

    @property
    def _main(self) -> Segment:
        return self.trained(self.segments or None)[0]

    @property
    def departures(self) -> Departures:
        """When the trips of all its segments begin."""
        return self.trained(self._departures)

    @property
    def demand(self) -> Demand:
        """Between which roads the trips of its main segment go."""
        return self._main.demand

    @property
    def route_choice(self) -> RouteChoice:
        return self._main.route_choice

    @property
    def travel_times(self) -> TravelTimes:
        return self._main.travel_times

    @property
    def other_classes(self) -> tuple[VehicleClass, ...]:
        """Its segments besides the main one, each with its share of the departures."""
        return tuple(VehicleClass.of(each, self.departures) for each in self.segments[1:])

    @property
    def days_off(self) -> DaysOff:
        return self.departures.days_off

    @property
    def network(self) -> RoadNetwork:
        return self._main.network

    @property
    def nominal_date(self) -> dt.date:
        return clock.date_of(int(self.departures.nominal_day[0]))

    @property
    def summary(self) -> dict[str, Any]:
        return self.trained(self._summary)

    def why_at_rest(self, date: dt.date) -> str | None:
        return self.departures.why_at_rest(date)

    def learn(self, data: Trips, options: FitOptions) -> None:
        if not isinstance(data, Trips) or not len(data):
            raise TrajsimError("There are no trips to learn from; match some GPS to the network first.")
        if options.zones:
            data.network.require_same(options.zones.network.fingerprint, "The table of `zones`")
            if outside := int(np.sum(options.zones.holding[np.append(data.first_edge, data.last_edge)] < 0)):
                log.warning("%s ends of trips lie in no zone, and count for the nearest.", f"{outside:,}")
        with stage("Finding the legs and the calendar"):
            prepared = TrainingData.of(data, options)
        with meanwhile(lambda: without_habits(prepared.classes[0], options.seed, options.keep_habits)) as blurred:
            zones = prepared.zones(0, options)
            stretches = blurred()
        route_choice, training = self.learn_route_choice(stretches, zones, options)
        del stretches, blurred
        segments, prepared, check, _ = fit_parts(data, prepared, route_choice, zones, options)
        if self.segments and route_choice is self.route_choice:
            segments = [each.derived(provenance=least_safe(each.provenance, self.provenance)) for each in segments]
        self._set_segments(segments)
        self._sketch = sketch_of(data)
        self._summary = {
            "data": prepared.describe() | self.summary["data"],
            "calendar": prepared.calendar.describe() | self.departures.describe(),
            "training": {"seed": options.seed, **training},
            "check": check,
        }

    def has_learned_from(self, trips: Trips) -> bool:
        return is_sketch_of(self._sketch, trips)

    def learn_route_choice(self, trips: Trips, zones: Zones, options: FitOptions) -> tuple[RouteChoice, dict[str, Any]]:
        """Learn which way trips go. A model that was made from parts keeps its route choice, and learns the rest.

        Args:
            trips: The real trips without single people's habits, all drivable and of one vehicle class.
            zones: The zones of the OD demand.
            options: How this run of training goes.

        Returns:
            The route choice, and figures of its training for the summary.
        """
        if not self.segments:
            raise TrajsimError("A plain trip model has no route choice to begin with; train ts-trajgen or logit.")
        trips.network.require_same(self.network.fingerprint, "The route choice")
        return self.route_choice, {}

    def draw(self, options: DrawOptions) -> TripStream:
        """`like` keeps each of those trips' id, ends and departure, in their order, and draws the rest.

        `close` names roads to avoid. Trips that begin or end on them, or that they cut off, are left out and counted.
        The others keep their ends and departures.
        """
        if options.decode not in self.route_choice.decodes:
            offered = " or ".join(self.route_choice.decodes)
            raise TrajsimError(f"This model's route choice has no `decode={options.decode!r}`; use {offered}.")
        like = options.like
        if options.tours and (like is not None or options.under_way):
            raise TrajsimError(
                "`tours` can't be drawn `like` other trips, or with those `under_way`; drop one of them."
            )
        if isinstance(like, Trips | TripStream):
            if options.changed().keys() & {"n", "date", "scale", "under_way"} or options.window_ms() != (
                0,
                clock.DAY_MS,
            ):
                raise TrajsimError(
                    "`like` fixes the trips' number and times; "
                    "drop `n`, `date`, `begin`, `end`, `scale` and `under_way`."
                )
            count = len(like) if isinstance(like, Trips) else like.requested
            shards = shards_like([like] if isinstance(like, Trips) else like, self.segments)
            return TripStream(generate(self.segments, shards, options, "like-real"), count)
        if like is not None:
            raise TrajsimError(f"`like` is a {type(like).__name__}; give trips, or the path of a trips file.")
        date = None if options.date is None else clock.parse_date(options.date)
        try:
            self.departures.intervals(date, *options.window_ms(), self.network.timezone)
        except NoDepartures:
            if date is None or not (why := self.why_at_rest(date)):
                raise
            log.info("%s", why)
            report = Report({"requested": 0, "rest_day": date.isoformat(), "note": why})
            empty = replace(Trips.from_routes(self.network, []), provenance=self.provenance, report=report)
            return TripStream([empty], 0, report)
        if options.tours:
            return new_tours(self.segments, options)
        return (with_those_under_way if options.under_way else new_trips)(self.segments, options)

    def surge(self, depart_ms: Ints, *, origin: Places = (), destination: Places = (), seed: int = 0) -> TripStream:
        """Draw extra trips of the main segment from or to some place. An end that is not named follows the demand.

        Args:
            depart_ms: Each trip's departure, in milliseconds since 1970.
            origin: Where the trips begin, as edge ids or GeoJSON areas.
            destination: Where they end.
            seed: The same seed gives the same trips.

        Returns:
            The trips, in the order of `depart_ms`.
        """
        network = self.network
        demand = self.demand
        for end, places in enumerate((origin, destination)):
            if (roads := roads_at(network, places)).any():
                if not (roads & network.allowed).any():
                    raise TrajsimError(f"None of the surge's roads allows {network.vclass}; choose other roads.")
                demand = demand.confined(end, roads & network.allowed)
        segment = self._main.derived(demand=demand, baseline=None, kept=())
        trips = np.stack([depart_ms, self.days_off.periods(depart_ms, network.timezone), 0 * depart_ms])
        batches = generate([segment], numbered([trips], seed), DrawOptions(seed=seed), self.provenance)
        return TripStream(batches, len(depart_ms))

    def to_checkpoint(self) -> Checkpoint:
        entries, arrays = stored_segments(self.trained(self.segments or None), self._owner)
        summary = dict(self.summary)
        if self.provenance != "synthetic":
            summary["origin"] = self.provenance
        if entries[0]["route_choice"] != self.kind:
            summary["route_choice"] = entries[0]["route_choice"]
        arrays |= {} if self._sketch is None else {SKETCH: self._sketch}
        settings = entries[0]["settings"] | asdict(self.config) | {"segments": entries}
        return Checkpoint(self.kind, settings, summary, arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        summary = dict(checkpoint.summary)
        stored = replace(checkpoint, kind=summary.pop("route_choice", cls.kind))
        origin = summary.pop("origin", "synthetic")
        is_current = "segments" in stored.settings
        entries, arrays = (stored.settings["segments"], stored.arrays) if is_current else of_format_2(stored, origin)
        model = cls(cls.config_type.among(stored.settings))
        model._set_segments(opened_segments(entries, arrays, stored.require_network(), cls._owner))
        model._summary = summary
        model._sketch = stored.arrays.get(SKETCH)
        return model

    @classmethod
    def _owner(cls, kind: str) -> type[Model]:
        return cls if kind == cls.kind else MODELS[kind]

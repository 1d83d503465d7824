"""`TripModel`: a trip is drawn by four replaceable parts, which say when, between where, which way and how fast."""

import copy
import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

from trajsim._support import Ints, Report, TrajsimError, clock, log, stage
from trajsim.data import DaysOff, Provenance, Trips, TripStream
from trajsim.models.blur.routes import without_habits
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.contract import MODELS, Model
from trajsim.models.demand.departures import SHARD, Departures, NoDepartures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.generation import departing, generate, new_shards, shards_like
from trajsim.models.options import CalendarOptions, DrawOptions, FitOptions
from trajsim.models.part_files import opened_parts, stored_parts
from trajsim.models.part_fitting import fit_parts
from trajsim.models.parts import Demand, TripModelParts
from trajsim.models.route_choice import RouteChoice
from trajsim.models.totals import rounded, shares_trips, sketch_of
from trajsim.models.training_data import TrainingData
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.network import Places, RoadNetwork, Zones, roads_at

_SKETCH = "training_sketch"  # its name in a model file


class TripModel(Model):
    """Departures, origin-destination (OD) demand, route choice and travel times.

    Make one with `from_parts`, or from another with `replace`. A subclass says how its route choice is learned, as
    `TSTrajGen` and `LogitModel` do, and the other three parts are then learned alike.
    """

    kind = "trip-model"
    fit_options: ClassVar[Collection[str]] = ("seed", "zones", "keep_habits", *CalendarOptions.names())
    draw_options = ("n", "seed", "date", "begin", "end", "scale", "like", "decode", "close", "scheduler")
    route_choice_type: ClassVar[type[RouteChoice]]  # of a subclass: it opens the route choices stored under its kind

    provenance: Provenance = "synthetic"  # of the trips that it draws
    _parts: TripModelParts | None = None
    _summary: dict[str, Any]
    _sketch: Ints | None = None  # of the training trips

    @staticmethod
    def from_parts(
        departures: Departures,
        demand: Demand,
        route_choice: RouteChoice,
        travel_times: TravelTimes,
        *,
        other_classes: Sequence[VehicleClass] = (),
        provenance: Provenance = "synthetic",
    ) -> "TripModel":
        """Put a model together from parts that were made for one network.

        Args:
            departures: When trips begin.
            demand: Between which roads they go.
            route_choice: Which way they go. It holds the network.
            travel_times: How long each road takes.
            other_classes: Vehicle classes besides that of `route_choice`, each with its share of the departures.
            provenance: What the trips are called in files and exports. Say private only if every part comes from
                a private release or from public data, and like-real if some part keeps single people's habits.

        Returns:
            A model that every function and command takes.
        """
        if provenance not in ("synthetic", "like-real", "private"):
            raise TrajsimError(f"`provenance` is {provenance!r}; make it synthetic, like-real or private.")
        model = TripModel()
        model._set_parts(TripModelParts(departures, demand, route_choice, travel_times, tuple(other_classes)))
        model.provenance = provenance
        return model

    def replace(self, **parts: Any) -> "TripModel":
        """Make a model that has some other parts.

        Args:
            **parts: Any of `departures`, `demand`, `route_choice`, `travel_times` and `other_classes`. A new part may
                hold real data, so the result is private only if `provenance="private"` is given too.

        Returns:
            A new model. This one stays as it is.
        """
        own = {name: part for name, part in vars(self.parts).items() if name != "baseline"}
        if unknown := sorted(parts.keys() - {*own, "provenance"}):
            raise TrajsimError(f"A trip model has no part `{unknown[0]}`; its parts are {', '.join(own)}.")
        inherited: dict[str, Any] = {"provenance": "like-real"} if self.provenance == "like-real" else {}
        if "route_choice" in parts and isinstance(self.demand, RouteDemand):
            own["demand"] = self.demand.without_routes()
        model = TripModel.from_parts(**own | inherited | parts)
        if parts.keys().isdisjoint({"demand", "route_choice", "other_classes"}):
            model._parts = replace(model.parts, baseline=self.parts.baseline)
        return model

    def with_parts(self, parts: TripModelParts, figures: Mapping[str, Any]) -> "TripModel":
        """Give this model with `parts` that were worked out from its own alone, and more `figures` in its summary."""
        is_of_its_kind = type(parts.route_choice) is getattr(self, "route_choice_type", None)
        model = copy.copy(self) if is_of_its_kind else TripModel()
        model._set_parts(parts)
        model.provenance = self.provenance
        summary = {name: each for name, each in self.summary.items() if name != "check"}
        model._summary = summary | {"data": summary.get("data", {}) | model._summary["data"], **figures}
        if "calendar" in summary:
            model._summary["calendar"] = summary["calendar"] | parts.departures.describe()
        return model

    def _set_parts(self, parts: TripModelParts) -> None:
        parts.check()
        self._parts = parts
        data: dict[str, Any] = {
            "trips_per_day": rounded(parts.departures.trips_per_day),
            "nominal_date": self.nominal_date.isoformat(),
        }
        if isinstance(parts.demand, ODDemand):
            data["zones"] = len(parts.demand.pairs)
        if parts.other_classes:
            data["classes"] = {
                each.vclass: rounded(each.departures(parts.departures).trips_per_day) for each in parts.classes
            }
        self._summary = {"data": data}

    @property
    def parts(self) -> TripModelParts:
        """All four parts."""
        return self.trained(self._parts)

    @property
    def departures(self) -> Departures:
        """When trips begin."""
        return self.parts.departures

    @property
    def demand(self) -> Demand:
        """Between which roads trips go."""
        return self.parts.demand

    @property
    def route_choice(self) -> RouteChoice:
        return self.parts.route_choice

    @property
    def travel_times(self) -> TravelTimes:
        return self.parts.travel_times

    @property
    def other_classes(self) -> tuple[VehicleClass, ...]:
        """The vehicle classes besides that of `network`, if the data had any."""
        return self.parts.other_classes

    @property
    def days_off(self) -> DaysOff:
        return self.departures.days_off

    @property
    def network(self) -> RoadNetwork:
        return self.route_choice.network

    @property
    def nominal_date(self) -> dt.date:
        return clock.date_of(int(self.departures.nominal_day[0]))

    @property
    def summary(self) -> dict[str, Any]:
        self.trained(self._parts)
        return self._summary

    def learn(self, data: Trips, options: FitOptions) -> None:
        if not isinstance(data, Trips) or not len(data):
            raise TrajsimError("There are no trips to learn from; match some GPS to the network first.")
        if options.zones and len(options.zones.of_road) != len(data.network):
            raise TrajsimError("The `zones` were made for another network; make them for that of the trips.")
        keeps_real_routes = type(self) is TripModel and self.provenance == "like-real"
        with stage("Finding the legs and the calendar"):
            prepared = TrainingData.of(data, options)
        zones = prepared.zones(0, options)
        stretches = without_habits(prepared.classes[0], options.seed)
        route_choice, training = self.learn_route_choice(stretches, zones, options)
        del stretches
        parts, prepared, check = fit_parts(data, prepared, route_choice, zones, options)
        self._set_parts(parts)
        self.provenance = "like-real" if options.keep_habits or keeps_real_routes else "synthetic"
        self._sketch = sketch_of(data)
        self._summary = {
            "data": prepared.describe() | self._summary["data"],
            "calendar": prepared.calendar.describe() | self.departures.describe(),
            "training": {"seed": options.seed, **training},
            "check": check,
        }

    def has_learned_from(self, trips: Trips) -> bool:
        return self._sketch is not None and shares_trips(self._sketch, trips)

    def learn_route_choice(self, trips: Trips, zones: Zones, options: FitOptions) -> tuple[RouteChoice, dict[str, Any]]:
        """Learn which way trips go. A model that was made from parts keeps its route choice, and learns the rest.

        Args:
            trips: The real trips without single people's habits, all drivable and of one vehicle class.
            zones: The zones of the OD demand.
            options: How this run of training goes.

        Returns:
            The route choice, and figures of its training for the summary.
        """
        if self._parts is None:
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
        if isinstance(like, Trips | TripStream):
            if options.changed().keys() & {"n", "date", "scale"} or options.window_ms() != (0, clock.DAY_MS):
                raise TrajsimError(
                    "`like` fixes the trips' number and times; drop `n`, `date`, `begin`, `end` and `scale`."
                )
            count = len(like) if isinstance(like, Trips) else like.requested
            shards = shards_like([like] if isinstance(like, Trips) else like, self.parts)
            return TripStream(generate(self.parts, shards, options, "like-real"), count)
        if like is not None:
            raise TrajsimError(f"`like` is a {type(like).__name__}; give trips, or the path of a trips file.")
        date = None if options.date is None else clock.parse_date(options.date)
        try:
            intervals = self.parts.intervals(date, *options.window_ms())
        except NoDepartures:
            if date is None or not (why := self.departures.why_at_rest(date)):
                raise
            log.info("%s", why)
            report = Report({"requested": 0, "rest_day": date.isoformat(), "note": why})
            empty = replace(Trips.from_routes(self.network, []), provenance=self.provenance, report=report)
            return TripStream([empty], 0, report)
        count = options.count(sum(each.trips.sum() for each in intervals))
        shards = new_shards(departing(intervals, count, options.seed, self.parts), options.seed)
        return TripStream(generate(self.parts, shards, options, self.provenance), count)

    def surge(self, depart_ms: Ints, *, origin: Places = (), destination: Places = (), seed: int = 0) -> TripStream:
        """Draw extra trips of the main class from or to some place. An end that is not named follows the demand.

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
        departures = (depart_ms[start : start + SHARD] for start in range(0, len(depart_ms), SHARD))
        periods = self.days_off.periods
        shards = new_shards(((each, periods(each, network.timezone), 0 * each) for each in departures), seed)
        parts = replace(self.parts, demand=demand, other_classes=(), baseline=None)
        batches = generate(parts, shards, DrawOptions(seed=seed), self.provenance)
        return TripStream(batches, len(depart_ms))

    def to_checkpoint(self) -> Checkpoint:
        stored = stored_parts(self.parts, self._route_choice_type)
        summary = dict(self.summary)
        if self.provenance != "synthetic":
            summary["origin"] = self.provenance
        if stored.kind != self.kind:
            summary["route_choice"] = stored.kind
        arrays = stored.arrays | ({} if self._sketch is None else {_SKETCH: self._sketch})
        return Checkpoint(self.kind, stored.settings | asdict(self.config), summary, arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        summary = dict(checkpoint.summary)
        stored = replace(checkpoint, kind=summary.pop("route_choice", cls.kind))
        model = cls(cls.config_type.among(checkpoint.settings))
        model._set_parts(opened_parts(stored, cls._route_choice_type))
        model.provenance = summary.pop("origin", "synthetic")
        model._summary = summary
        model._sketch = checkpoint.arrays.get(_SKETCH)
        return model

    @classmethod
    def _route_choice_type(cls, kind: str) -> type[RouteChoice]:
        owner: Any = cls if kind == cls.kind else MODELS[kind]
        stored_type: type[RouteChoice] = owner.route_choice_type
        return stored_type

"""`TripModel`: a trip is drawn by four replaceable parts, which say when, between where, which way and how fast."""

import datetime as dt
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

from trajsim._support import Ints, TrajsimError, clock, stage
from trajsim.data import Provenance, Trips, TripStream
from trajsim.models.checkpoint import Checkpoint, arrays_of
from trajsim.models.contract import MODELS, Model
from trajsim.models.demand.departures import SHARD, Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.generation import generate, new_shards, shards_like
from trajsim.models.options import DrawOptions, FitOptions
from trajsim.models.parts import TripModelParts
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.models.weights import prefixed, unprefixed
from trajsim.network import Places, RoadNetwork, Zones, roads_at


class TripModel(Model):
    """Departures, origin-destination (OD) demand, route choice and travel times.

    Make one with `from_parts`, or from another with `replace`. A subclass says how its route choice is learned, as
    `TSTrajGen` and `LogitModel` do, and the other three parts are then learned alike.
    """

    kind = "trip-model"
    fit_options: ClassVar[Collection[str]] = ("seed", "zones")
    draw_options = ("n", "seed", "date", "begin", "end", "scale", "like", "decode", "close", "scheduler")
    route_choice_type: ClassVar[type[RouteChoice]]  # of a subclass: it opens the route choices stored under its kind

    provenance: Provenance = "synthetic"  # of the trips that it draws
    _parts: TripModelParts | None = None
    _summary: dict[str, Any]

    @staticmethod
    def from_parts(
        departures: Departures,
        demand: ODDemand,
        route_choice: RouteChoice,
        travel_times: TravelTimes,
        *,
        provenance: Provenance = "synthetic",
    ) -> "TripModel":
        """Put a model together from parts that were made for one network.

        Args:
            departures: When trips begin.
            demand: Between which roads they go.
            route_choice: Which way they go. It holds the network.
            travel_times: How long each road takes.
            provenance: What the trips are called in files and exports. Say private only if every part comes from
                a private release or from public data.

        Returns:
            A model that every function and command takes.
        """
        if provenance not in ("synthetic", "private"):
            raise TrajsimError(f"`provenance` is {provenance!r}; make it synthetic or private.")
        model = TripModel()
        model._set_parts(TripModelParts(departures, demand, route_choice, travel_times))
        model.provenance = provenance
        return model

    def replace(self, **parts: Any) -> "TripModel":
        """Make a model that has some other parts.

        Args:
            **parts: Any of `departures`, `demand`, `route_choice` and `travel_times`. A new part may hold real data,
                so the result is private only if `provenance="private"` is given too.

        Returns:
            A new model. This one stays as it is.
        """
        if unknown := sorted(parts.keys() - {*vars(self.parts), "provenance"}):
            raise TrajsimError(f"A trip model has no part `{unknown[0]}`; its parts are {', '.join(vars(self.parts))}.")
        return TripModel.from_parts(**vars(self.parts) | parts)

    def _set_parts(self, parts: TripModelParts) -> None:
        parts.check()
        self._parts = parts
        data = {
            "trips_per_day": round(parts.departures.trips_per_day),
            "nominal_date": self.nominal_date.isoformat(),
            "zones": len(parts.demand.pairs),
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
    def demand(self) -> ODDemand:
        """Between which roads trips go."""
        return self.parts.demand

    @property
    def route_choice(self) -> RouteChoice:
        return self.parts.route_choice

    @property
    def travel_times(self) -> TravelTimes:
        return self.parts.travel_times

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
        network = data.network
        of_the_class = data.vclasses == network.vclass
        trips = (data if of_the_class.all() else data[of_the_class]).checked()
        if not len(trips):
            raise TrajsimError(f"None of the trips is made by {network.vclass}; choose their class with `vclass`.")
        zones = options.zones or Zones.from_trip_ends(network, trips.first_edge, trips.last_edge, options.seed)
        if len(zones.of_road) != len(network):
            raise TrajsimError("The `zones` were made for another network; make them for that of the trips.")
        route_choice, training = self.learn_route_choice(trips, zones, options)
        with stage("Learning demand and travel times"):
            departures = Departures.fit(trips.depart_ms, trips.timezone)
            demand = ODDemand.fit(trips, zones, route_choice, options.seed, fit_lengths=options.zones is None)
            travel_times = TravelTimes.fit(trips, zones)
        self._set_parts(TripModelParts(departures, demand, route_choice, travel_times))
        self.provenance = "synthetic"
        learned_from = {
            "trips": len(trips),
            "trips_by_other_modes_left_out": len(data) - len(trips),
            "days": dict(zip(clock.DAY_TYPES, departures.days.tolist(), strict=True)),
        }
        self._summary = {"data": learned_from | self._summary["data"], "training": {"seed": options.seed, **training}}

    def learn_route_choice(self, trips: Trips, zones: Zones, options: FitOptions) -> tuple[RouteChoice, dict[str, Any]]:
        """Learn which way trips go. A model that was made from parts keeps its route choice, and learns the rest.

        Args:
            trips: The real trips, all drivable and of one vehicle class.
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
            shards = shards_like([like] if isinstance(like, Trips) else like, self.network)
            return TripStream(generate(self.parts, shards, options, "like-real"), count)
        if like is not None:
            raise TrajsimError(f"`like` is a {type(like).__name__}; give trips, or the path of a trips file.")
        date = None if options.date is None else clock.parse_date(options.date)
        intervals = self.departures.intervals(date, *options.window_ms(), self.network.timezone)
        count = options.count(intervals.trips.sum())
        shards = new_shards(intervals.shards(count, options.seed), options.seed)
        return TripStream(generate(self.parts, shards, options, self.provenance), count)

    def surge(self, depart_ms: Ints, *, origin: Places = (), destination: Places = (), seed: int = 0) -> TripStream:
        """Draw extra trips from or to some place. An end that is not named follows the model's demand.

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
        shards = new_shards(((each, clock.period_of(each, network.timezone)) for each in departures), seed)
        batches = generate(replace(self.parts, demand=demand), shards, DrawOptions(seed=seed), self.provenance)
        return TripStream(batches, len(depart_ms))

    def to_checkpoint(self) -> Checkpoint:
        routes = self.route_choice.to_checkpoint()
        stored_types: tuple[type, ...] = (Departures, ODDemand, self._route_choice_type(routes.kind), TravelTimes)
        for part, stored_type in zip(vars(self.parts).values(), stored_types, strict=True):
            if type(part) is not stored_type:
                raise TrajsimError(
                    f"A {type(part).__name__} would open again as a {stored_type.__name__}; "
                    "register a model that stores it."
                )
        arrays = prefixed(
            departures=arrays_of(self.departures),
            demand=self.demand.to_arrays(),
            routes=routes.arrays,
            travel_times=arrays_of(self.travel_times),
        )
        summary = dict(self.summary)
        if self.provenance != "synthetic":
            summary["origin"] = self.provenance
        if routes.kind != self.kind:
            summary["route_choice"] = routes.kind
        return Checkpoint(self.kind, routes.settings | asdict(self.config), summary, arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        arrays = checkpoint.arrays
        summary = dict(checkpoint.summary)
        routes = replace(checkpoint, kind=summary.pop("route_choice", cls.kind), arrays=unprefixed("routes", arrays))
        model = cls(cls.config_type.among(checkpoint.settings))
        model._set_parts(
            TripModelParts(
                Departures(**unprefixed("departures", arrays)),
                ODDemand.from_arrays(unprefixed("demand", arrays)),
                cls._route_choice_type(routes.kind).from_checkpoint(routes),
                TravelTimes(**unprefixed("travel_times", arrays)),
            )
        )
        model.provenance = summary.pop("origin", "synthetic")
        model._summary = summary
        return model

    @classmethod
    def _route_choice_type(cls, kind: str) -> type[RouteChoice]:
        owner: Any = cls if kind == cls.kind else MODELS[kind]
        stored_type: type[RouteChoice] = owner.route_choice_type
        return stored_type

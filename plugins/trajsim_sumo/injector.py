"""`DemandInjector`: keep realistic traffic arriving in a simulation that the user's own code steps."""

import heapq
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from trajsim import CSGAN, DrawOptions, Model, Places, RoadNetwork, TrajsimError, TripModel, Trips, load, roads_at
from trajsim_exporters.speeds import SAMPLE, ObservedSpeeds
from trajsim_sumo.closures import Closures
from trajsim_sumo.detours import Detours
from trajsim_sumo.feeds import Departure, Feed
from trajsim_sumo.fleet import Fleet
from trajsim_sumo.link import Connection, StepHook, require_network, require_version, resolved
from trajsim_sumo.options import InjectorOptions
from trajsim_sumo.schedule import Schedule, derived_seed

_FULL_CHECK_S = 10.0  # how often all vehicles are checked while roads are closed
_RECONCILE_S = 300.0  # how often our counts are compared with SUMO's lists of vehicles
# The keys of derived seeds.
_EXTRA = 1
_SURGE = 2


class DemandInjector:
    """Feeds a model's trips, or finished ones, into a running SUMO.

    Either `attach()` it, or call `step()` before each `simulationStep`. Simulation second 0 is local midnight of the
    first day. Finished trips that should have left before now, or have a stray date, are skipped and counted.

    Args:
        connection: The traci module, a traci connection or libsumo.
        source: The model, or the trips.
        options: What to inject.
        **keywords: The same options, one by one. Those of `Model.stream` say what a model draws; `begin` is by
            default now, and `end` the next midnight. With `endless`, day follows day. `observed_speeds` sets each
            road's speed limit by the hour. `router` is the model that reroutes trips round closures; finished trips
            without one take the fastest way.
    """

    def __init__(
        self, connection: Connection, source: Model | Trips, options: InjectorOptions | None = None, **keywords: Any
    ) -> None:
        options = InjectorOptions.of(options, **keywords)
        router = load(options.router) if isinstance(options.router, str | os.PathLike) else options.router
        if isinstance(source, CSGAN) and router and not source.has_network:
            source = source.on(router.network)
        self._sumo = resolved(connection)
        self._seed = options.seed
        self.network: RoadNetwork = source.network
        self.sumo_version = require_version(self._sumo)
        require_network(self._sumo, self.network)
        simulation = self._sumo.simulation
        self._now_s = simulation.getTime()
        self._step_s = simulation.getDeltaT()
        self._expected_s = self._now_s
        self._horizon_s = self._now_s  # the next call's time; how far trips are queued
        self._jump_s = 0.0  # the length of the last step, if it was an unannounced jump
        self._scale = 1.0
        self._credit = 0.0  # the fraction of a trip that scaling has left over
        self._changes = 0  # of scale, and surges; each gets its own seed
        self._schedule: Schedule | None = None
        strays = 0
        if isinstance(source, Model):
            drawing = DrawOptions.among(vars(options) | {"router": router if "router" in source.draw_options else None})
            self._schedule = Schedule.from_now(source, drawing, self._now_s, endless=options.endless)
            self._feed = self._schedule.feed()
        else:
            options.refuse_unused(["seed", "scale", "router", "observed_speeds"], "finished trips")
            strays = int(source.has_stray_date.sum())
            self._feed = Feed.of_trips(source[~source.has_stray_date] if strays else source)
            self.set_scale(options.scale)
        self._extra = Feed([])
        self._surges = list[Feed]()
        # An id that the user's route files use later would make SUMO quit.
        self._fleet = Fleet(self._sumo, "trajsim." if simulation.getOption("route-files") else "")
        self._fleet.tally["skipped_before_the_start"] = sum(1 for _ in self._feed.before(self._now_s))
        self._fleet.tally["skipped_with_a_stray_date"] = strays
        route_source = source if router is None else router
        self.network.require_same(route_source.network.fingerprint, "The router")
        self._model = route_source if isinstance(route_source, TripModel) else None  # it draws surges
        self._days_off = route_source.days_off
        route_choices = [route_source.route_choice if isinstance(route_source, Model) else None]
        route_choices += [each.route_choice for each in self._model.other_classes] if self._model else []
        detours = Detours(self.network, [each for each in route_choices if each])
        self._closures = Closures(self._fleet, self.network, detours, self._period)
        self._speeds = ObservedSpeeds.of(route_source, self._sample(source)) if options.observed_speeds else None
        self._next_full_check_s = self._next_reconcile_s = self._next_speeds_s = self._now_s
        self._hook: StepHook | None = None
        self.watches_others = True  # whether other TraCI code may close roads under our waiting vehicles

    # Stepping

    def attach(self) -> Self:
        """From now on, run with every `simulationStep` of the connection. Return the injector itself."""
        self.detach()
        self._hook = StepHook(self._sumo, lambda target: self.step(target or None), self._after_step)
        return self

    def detach(self) -> None:
        """Stop running by itself. Vehicles already added drive on, and closed roads stay closed."""
        if self._hook:
            self._hook.remove()
        self._hook = None

    def step(self, until: float | None = None) -> bool:
        """Add the vehicles that are due. Call it before `simulationStep(until)`.

        Args:
            until: The second that the simulation is about to jump to. By default it makes one step.

        Returns:
            The value of `active`.
        """
        self._catch_up()
        self._expected_s = max(self._now_s + self._step_s, until or 0)
        if self._speeds and self._now_s >= self._next_speeds_s:
            self._set_speeds(self._speeds)
        self._queue(max(self._expected_s, self._now_s + self._jump_s) + self._step_s)
        if self.watches_others and self._fleet.waiting:
            self._closures.look_for_blocks(self._fleet.waiting.values(), self.network.vclass)
        return self.active

    @property
    def active(self) -> bool:
        """Whether any of our vehicles is yet to come, waiting or driving. Use it in place of getMinExpectedNumber."""
        fleet = self._fleet
        return self.next_departure_s < math.inf or bool(fleet.waiting or fleet.driving or fleet.walking)

    @property
    def next_departure_s(self) -> float:
        """When the next vehicle that has not been added departs; infinite if there is none."""
        return min(feed.next_s for feed in (self._feed, self._extra, *self._surges))

    @property
    def counts(self) -> dict[str, int]:
        """How many of our vehicles are in each state, and how often each event has occurred.

        They add up: generated = arrived + removed + driving + walking + waiting.
        """
        self._catch_up()
        self._fleet.reconcile(steps_missed=False)
        return self._fleet.counts()

    def stop_adding(self) -> int:
        """Add no more vehicles. Return the number that were still to come, or 0 for endless demand."""
        endless = self._schedule is not None and self._schedule.stop_s == math.inf
        feeds = (self._feed, self._extra, *self._surges)
        left = 0 if endless else sum(1 for feed in feeds for _ in feed.before(math.inf))
        self._feed = Feed([], self._feed.zero_ms)
        self._extra = Feed([])
        self._surges = []
        return left

    def _after_step(self) -> None:
        announced = self._expected_s > self._now_s
        self._catch_up()
        if not announced:  # the host stepped by a way that is not wrapped, so the next step is prepared here
            self.step()
            self._expected_s = self._now_s

    def _catch_up(self) -> None:
        """Count what happened since the last call, and divert new vehicles round our closures."""
        now_s = self._sumo.simulation.getTime()
        if now_s == self._now_s:
            return
        if now_s < self._now_s:
            raise TrajsimError("The simulation has started again; make a new DemandInjector for it.")
        # After a jump that nobody announced, expect another as long.
        steps_missed = now_s > max(self._expected_s, self._now_s + self._step_s) + self._step_s * 0.999
        self._jump_s = now_s - self._now_s if steps_missed else 0.0
        self._now_s = now_s
        self._expected_s = now_s
        self._fleet.note_step()
        if steps_missed or now_s >= self._next_reconcile_s:
            self._fleet.reconcile(steps_missed=steps_missed)
            self._next_reconcile_s = now_s + (_RECONCILE_S if self.next_departure_s < math.inf else _FULL_CHECK_S)
        full_check = now_s >= self._next_full_check_s
        if self._closures.closed:
            simulation = self._sumo.simulation
            if full_check:
                vehicles = self._sumo.vehicle.getLoadedIDList()
            else:
                vehicles = dict.fromkeys((*simulation.getLoadedIDList(), *simulation.getDepartedIDList()))
            self._closures.divert(each for each in vehicles if each not in self._fleet)
        if full_check:
            self._closures.forget_lifted_blocks()
            self._next_full_check_s = now_s + _FULL_CHECK_S

    def _queue(self, horizon_s: float) -> None:
        self._horizon_s = max(self._horizon_s, horizon_s)
        if self.next_departure_s < horizon_s:
            feeds = [feed.before(horizon_s) for feed in (self._extra, *self._surges)]
            for departure in heapq.merge(self._scaled(self._feed.before(horizon_s)), *feeds):
                self._add(departure)
            self._surges = [surge for surge in self._surges if surge.next_s < math.inf]

    def _scaled(self, departures: Iterable[Departure]) -> Iterator[Departure]:
        """Apply the scale to a feed's departures.

        Below 1, trips are left out evenly. Above 1 finished trips are repeated, while a model draws extra ones.
        """
        for departure in departures:
            self._credit += self._scale if self._schedule is None else min(self._scale, 1)
            copies, self._credit = divmod(self._credit + 1e-9, 1)
            for copy in range(int(copies)):
                yield departure._replace(vehicle_id=f"{departure.vehicle_id}.{copy + 1}") if copy else departure

    def _add(self, planned: Departure) -> None:
        """Add one vehicle, under another id if its own is taken, and by a detour if its route is closed."""
        fleet = self._fleet
        closures = self._closures
        renamed = 0
        fleet.tally["generated"] += 1
        fleet.tally["departed_late"] += planned.time_s <= self._now_s - self._step_s
        while departure := closures.detoured(planned):
            try:
                vehicle = fleet.add(departure, self._now_s)
            except fleet.refusal as error:
                if "already" in str(error) and renamed < 100:
                    planned = planned._replace(vehicle_id=f"{planned.vehicle_id}+")
                    renamed += 1
                elif not closures.look_for_blocks(departure.route, departure.vclass):
                    break
            else:
                if departure.route is not planned.route:
                    fleet.mark(vehicle, "rerouted")
                return
        fleet.tally.update(("removed", "removed_before_departure"))

    # Changes while it runs

    def set_scale(self, scale: float) -> None:
        """From now on, inject `scale` times the demand that the injector began with. 0 pauses it."""
        if not 0 <= scale < math.inf:
            raise TrajsimError(f"The scale is {scale}; make it 0 or more.")
        self._scale = scale
        self._changes += 1
        if schedule := self._schedule:
            start_s = max(self._horizon_s, schedule.start_s)
            seed = derived_seed(self._seed, _EXTRA, self._changes)
            more = replace(schedule.drawing, n=None, seed=seed, scale=schedule.rate() * max(scale - 1, 0))
            self._extra = replace(schedule, start_s=start_s, drawing=more).feed() if scale > 1 else Feed([])

    def add_surge(self, n: int, *, duration_s: float, origin: Places = (), destination: Places = ()) -> None:
        """Add extra trips from or to some place. An origin or destination left out follows the model's demand.

        Args:
            n: How many trips.
            duration_s: They depart over so many seconds from now.
            origin: Where they begin, as edge ids or GeoJSON areas.
            destination: Where they end.
        """
        if self._model is None:
            raise TrajsimError("A surge is drawn from a trip model; give the injector one, or a `router`.")
        if n < 0 or not 0 <= duration_s < math.inf:
            raise TrajsimError("A surge's number of trips and its duration can't be negative; correct them.")
        self._catch_up()
        self._changes += 1
        seed = derived_seed(self._seed, _SURGE, self._changes)
        seconds = self._now_s + np.sort(np.random.default_rng(seed).uniform(0, duration_s, n))
        depart_ms = self._feed.zero_ms + np.ceil(1000 * seconds).astype(np.int64)
        trips = self._model.surge(depart_ms, origin=origin, destination=destination, seed=seed)
        self._surges.append(Feed.of_trips(trips, self._feed.zero_ms))

    def close_roads(self, places: Places) -> None:
        """Close the roads at `places`, which are edge ids or GeoJSON areas, to all but pedestrians.

        Vehicles bound for them get a new route, or are removed if they have none. Those on them may leave.
        """
        self._catch_up()
        self._closures.close(self._edges(places))

    def reopen_roads(self, places: Places | None = None) -> None:
        """Undo one `close_roads` of these `places`, or every closure. Lane permissions come back as they were."""
        self._closures.reopen(list(self._closures.closed.elements()) if places is None else self._edges(places))

    def _edges(self, places: Places) -> list[str]:
        edges: list[str] = self.network.edge_ids.filter(roads_at(self.network, places)).to_pylist()
        return edges

    def _instant_ms(self) -> int:
        return self._feed.zero_ms + int(1000 * self._now_s)

    def _period(self) -> int:
        return int(self._days_off.periods(np.array([self._instant_ms()]), self.network.timezone)[0])

    def _sample(self, source: Model | Trips) -> Trips:
        """Return a sample of a whole day's trips, to which the observed speeds are fitted."""
        if self._schedule:
            whole_day = replace(self._schedule.drawing, begin=None, end=None, scale=1, seed=0)
            source = self._schedule.model.generate(SAMPLE, whole_day)
        assert isinstance(source, Trips)
        driven = source[source.vclasses == self.network.vclass]
        return driven[:: len(driven) // SAMPLE + 1]

    def _set_speeds(self, speeds: ObservedSpeeds) -> None:
        limits = speeds.limits(self._instant_ms()).tolist()
        for road in np.flatnonzero(self.network.allowed).tolist():
            for lane in self.network.lane_ids(road):
                self._sumo.lane.setMaxSpeed(lane, limits[road])
        self._next_speeds_s = (self._now_s // 3600 + 1) * 3600

"""`DemandInjector`: keep realistic traffic arriving in a simulation that the user's own code steps."""

import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np

from trajsim import (
    CountOptions,
    Counts,
    DrawOptions,
    Model,
    NoDepartures,
    PathLike,
    Places,
    Report,
    RoadNetwork,
    TrajsimError,
    Trips,
    clock,
    fleet_mix,
    load,
    progress,
    read_vehicle_types,
    roads_at,
    sumo_configuration,
)
from trajsim_exporters.speeds import SAMPLE, ObservedSpeeds
from trajsim_exporters.sumo_text import ID_PREFIX
from trajsim_sumo.admission import put_on_the_map
from trajsim_sumo.closures import Closures
from trajsim_sumo.detours import Detours
from trajsim_sumo.feeds import Departure
from trajsim_sumo.fleet import Fleet
from trajsim_sumo.following import Following
from trajsim_sumo.link import Connection, StepHook, require_network, require_true_arrivals, require_version, resolved
from trajsim_sumo.options import InjectorOptions
from trajsim_sumo.supply import Supply

_FULL_CHECK_S = 10.0  # how often all vehicles are checked while roads are closed
_RECONCILE_S = 300.0  # how often our counts are compared with SUMO's lists of vehicles
_LONG_WAIT_S = 3600.0  # for the first departure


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
            without one take the fastest way. `zero_at` is the local time of second 0, so that any hour can begin there.
            `fleet` mixes classes or the scenario's own types, and `rerouting_share` of the drivers use SUMO's device.
    """

    def __init__(
        self, connection: Connection, source: Model | Trips, options: InjectorOptions | None = None, **keywords: Any
    ) -> None:
        options = InjectorOptions.of(options, **keywords)
        router = load(options.router) if isinstance(options.router, str | os.PathLike) else options.router
        self._strays = 0
        self._model = None
        if isinstance(source, Trips):
            usable = ["seed", "scale", "router", "observed_speeds", "fleet", "rerouting_share", "zero_at"]
            options.refuse_unused(usable, "finished trips")
            self._strays = int(source.has_stray_date.sum())
            source = source[~source.has_stray_date] if self._strays else source
        else:
            self._model = source = source.on(router.network) if router and not source.has_network else source
        self._connection = connection
        self._options = replace(options, router=router)
        self._source = source
        self.network: RoadNetwork = source.network
        self._router = router or self._model  # it finds detours, and draws surges
        route_source = router or source
        self.network.require_same(route_source.network.fingerprint, "The router")
        self._days_off = route_source.days_off
        self._detours = Detours(self.network, self._router)
        self._hook: StepHook | None = None
        self._is_attached = False
        self.watches_others = True  # whether other TraCI code may close roads under our waiting vehicles
        self._begin()
        is_needed = options.observed_speeds is None and self._model is not None and self._model.needs_observed_speeds
        has_signs = options.observed_speeds or is_needed
        self._speeds = ObservedSpeeds.of(route_source, self._sample(source)) if has_signs else None

    def _begin(self) -> None:
        """Start from the present state of the simulation."""
        options = self._options
        self._sumo = resolved(self._connection)
        self.sumo_version = require_version(self._sumo)
        require_network(self._sumo, self.network)
        require_true_arrivals(self._sumo)
        simulation = self._sumo.simulation
        self._step_s = simulation.getDeltaT()
        self._zero_s = clock.parse_time(options.zero_at or "00:00") / 1000
        settings = {
            name: simulation.getOption(name)
            for name in ("additional-files", "route-files", "default.speeddev", "scale")
        }
        files = sumo_configuration.expanded(f"{settings['additional-files']},{settings['route-files']}").split(",")
        types = read_vehicle_types(path for each in files if (path := Path(unquote(each))).is_file())
        self._mix = fleet_mix.FleetMix(options, types, settings)
        self._start_s = simulation.getTime()
        self._closure_history: list[tuple[float, Callable[[Closures], None]]] = []
        if simulation.getOption("load-state"):  # the run that saved it began earlier
            self._start_s = min(
                (clock.parse_time(options.begin or "00:00") / 1000 - self._zero_s) % 86_400, self._start_s
            )
        self._supply = self._new_supply()
        end_s = simulation.getEndTime() if simulation.getEndTime() >= 0 else math.inf
        self._following = Following(self._supply, self._source, options, self._days_off, self._zero_s, end_s)
        if simulation.getOption("load-state"):
            self._take_over()
        else:
            self._start_afresh()
            self._require_trips(end_s)

    def _new_supply(self) -> Supply:
        options = self._options
        takes_a_router = self._model and "router" in self._model.draw_options
        drawing = DrawOptions.among(vars(options) | {"router": options.router if takes_a_router else None})
        return Supply(self._source, drawing, self._mix, self._start_s, self._zero_s, endless=options.endless)

    def _start_afresh(self) -> None:
        """Forget all vehicles and closures."""
        simulation = self._sumo.simulation
        self._now_s = self._expected_s = simulation.getTime()
        self._next_full_check_s = self._next_reconcile_s = self._next_speeds_s = self._now_s
        self._jump_s = 0.0  # the length of the last step, if it was an unannounced jump
        self._in_the_state: tuple[set[str], set[str]] = set(), set()  # its loaded vehicles, and its running ones
        self._fleet = Fleet(self._sumo, ID_PREFIX if simulation.getOption("route-files") else "", self._mix)
        self._fleet.tally.update(skipped_before_the_start=self._supply.skipped, skipped_with_a_stray_date=self._strays)
        self._closures = Closures(self._fleet, self.network, self._detours, self._period)

    def _require_trips(self, end_s: float) -> None:
        """Refuse a run that would stay empty until its `end_s`, because it lies outside the hours of the trips."""
        options = self._options
        first_s = self.next_departure_s
        if self.why_at_rest or 0 in (options.n, options.scale) or not self._source:
            return
        now = clock.format_time(int(1000 * (self._now_s + self._zero_s)))
        advice = "begin SUMO in the hours of the trips, or name the local time of its second 0 with `zero_at`"
        if first_s >= end_s:
            raise NoDepartures(f"No trip departs within SUMO's run, which begins at {now} local time; {advice}.")
        if first_s > self._now_s + _LONG_WAIT_S and options.begin is None:
            first = clock.format_time(int(1000 * (first_s + self._zero_s)))
            progress.log.warning("It is %s in SUMO, and no trip departs before %s.", now, first)

    # Episodes

    def reset(self, seed: int | None = None, *, connection: Connection | None = None) -> Self:
        """Begin a new episode from the simulation's present time. Call it after SUMO is started again, or in mid-run.

        Args:
            seed: That of the new episode's trips. By default they are the same as before.
            connection: The new connection, if there is another.

        Returns:
            The injector itself, with its counts at 0, its scale at 1, and its vehicles, closures and news gone.
        """
        with contextlib.suppress(Exception):  # the simulation may be gone, and our vehicles with it
            if connection is None and self._sumo.simulation.getTime() >= self._now_s:
                self._closures.reopen(list(self._closures.closed.elements()))
                self._fleet.clear()
        self._connection = self._connection if connection is None else connection
        self._options = self._options if seed is None else replace(self._options, seed=seed)
        self._begin()
        return self.attach() if self._is_attached else self

    def resume(self) -> None:
        """Go on from a state that `loadState` has loaded. An attached injector does this by itself."""
        self._closures.reopen(list(self._closures.closed.elements()))
        self._take_over()

    def _take_over(self) -> None:
        """Draw the same trips again up to now. Those that SUMO holds are ours, and the others have arrived."""
        earlier = self._supply
        self._supply = self._new_supply()
        self._start_afresh()
        self._in_the_state = set(self._sumo.vehicle.getLoadedIDList()), set(self._sumo.vehicle.getIDList())
        for departure in self._supply.replayed(earlier, self._now_s):
            is_there = self._fleet.adopt(departure, *self._in_the_state)
            self._fleet.tally.update(["generated"] if is_there else ["generated", "inserted", "arrived"])
        self._following.resume(self._supply, self._now_s)
        self._closure_history = [each for each in self._closure_history if each[0] < self._now_s]
        for _, change in self._closure_history:
            change(self._closures)

    # Stepping

    def attach(self) -> Self:
        """From now on, run with every `simulationStep` of the connection. Return the injector itself."""
        self.detach()
        self._hook = StepHook(self._sumo, lambda target: self.step(target or None), self._after_step, self.resume)
        self._is_attached = True
        return self

    def detach(self) -> None:
        """Stop running by itself. Vehicles already added drive on, and closed roads stay closed."""
        if self._hook:
            self._hook.remove()
        self._hook = None
        self._is_attached = False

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
        self._following.step(self._now_s)
        for departure in self._supply.before(max(self._expected_s, self._now_s + self._jump_s) + self._step_s):
            self._add(departure)
        if self.watches_others and self._fleet.waiting:
            self._closures.look_for_blocks(self._fleet.waiting.values(), self.network.vclass)
        return self._has_work()

    @property
    def active(self) -> bool:
        """Whether any of our vehicles is yet to come, waiting or driving. Use it in place of getMinExpectedNumber."""
        self._catch_up()
        return self._has_work()

    def _has_work(self) -> bool:
        fleet = self._fleet
        return self.next_departure_s < math.inf or bool(fleet.waiting or fleet.driving or fleet.walking)

    @property
    def why_at_rest(self) -> str | None:
        """Why the model has no trip at all on the date that was asked for; None if it has some."""
        date = self._options.date
        return self._model.why_at_rest(clock.parse_date(date)) if self._model and date else None

    @property
    def next_departure_s(self) -> float:
        """When the next vehicle that has not been added departs; infinite if there is none."""
        return self._supply.next_s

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
        return self._supply.stop()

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
            self.resume()
            return
        # After a jump that nobody announced, expect another as long.
        steps_missed = now_s > max(self._expected_s, self._now_s + self._step_s) + self._step_s * 0.999
        self._jump_s = now_s - self._now_s if steps_missed else 0.0
        self._now_s = now_s
        self._expected_s = now_s
        self._fleet.note_step()
        if steps_missed or now_s >= self._next_reconcile_s:
            self._fleet.reconcile(steps_missed=steps_missed)
            self._next_reconcile_s = now_s + (_RECONCILE_S if self.next_departure_s < math.inf else _FULL_CHECK_S)
        for rest in self._fleet.visits.coming_back():
            put_on_the_map(rest, self._fleet, self._closures, self._now_s)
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

    def _add(self, planned: Departure) -> None:
        """Add a new vehicle, unless a loaded state has brought it."""
        fleet = self._fleet
        fleet.tally["generated"] += 1
        if fleet.prefix + planned.vehicle_id in self._in_the_state[0] and fleet.adopt(planned, *self._in_the_state):
            return
        fleet.tally["departed_late"] += planned.time_s <= self._now_s - self._step_s
        put_on_the_map(planned, fleet, self._closures, self._now_s)

    # Changes while it runs

    def set_scale(self, scale: float) -> None:
        """From now on, inject `scale` times the demand that the injector began with. 0 pauses it."""
        if not 0 <= scale < math.inf:
            raise TrajsimError(f"The scale is {scale}; make it 0 or more.")
        self._supply.change(self._now_s, lambda supply: supply.set_scale(scale))

    def add_surge(self, n: int, *, duration_s: float, origin: Places = (), destination: Places = ()) -> None:
        """Add extra trips from or to some place. An origin or destination left out follows the model's demand.

        Args:
            n: How many trips.
            duration_s: They depart over so many seconds from now.
            origin: Where they begin, as edge ids or GeoJSON areas.
            destination: Where they end.
        """
        if (model := self._router) is None:
            raise TrajsimError("A surge is drawn from a trip model; give the injector one, or a `router`.")
        if n < 0 or not 0 <= duration_s < math.inf:
            raise TrajsimError("A surge's number of trips and its duration can't be negative; correct them.")
        self._catch_up()
        span_s = self._now_s, self._now_s + duration_s
        self._supply.change(self._now_s, lambda supply: supply.add_surge(model, n, span_s, origin, destination))

    def observe(self, counts: Counts) -> Report:
        """Make the coming demand follow some counts, and those before them.

        Args:
            counts: Vehicles at some sites in intervals of up to an hour, as `read_counts` gives them. Their times are
                local, and of the simulation's present day. Each is used once the clock has passed its end.

        Returns:
            The value of `following`.
        """
        self._catch_up()
        self._following.observe(counts, self._now_s)
        return self.following

    def follow(self, path: PathLike, options: CountOptions | None = None, **keywords: Any) -> None:
        """Observe the counts in a file, which may still be growing.

        Args:
            path: A file in any layout of `read_counts`. Of several dates, the injector's or else the latest counts.
            options: What the file can't say about itself.
            **keywords: The same options, one by one; see `CountOptions`.
        """
        self._catch_up()
        self._following.follow(path, CountOptions.of(options, **keywords), self._now_s)

    @property
    def following(self) -> Report:
        """The counts that were used and left out, the `updates`, and the latest estimate of the trips `over_usual`.

        It also says how a file was understood. As long as no count has steered the demand, a `note` says why.
        """
        return self._following.report

    def close_roads(self, places: Places) -> None:
        """Close the roads at `places`, which are edge ids or GeoJSON areas, to all but pedestrians.

        Vehicles bound for them get a new route, or are removed if they have none. Those on them may leave.
        """
        self._catch_up()
        edges = self._edges(places)
        self._change_closures(lambda closures: closures.close(edges))

    def reopen_roads(self, places: Places | None = None) -> None:
        """Undo one `close_roads` of these `places`, or every closure. Lane permissions come back as they were."""
        edges = list(self._closures.closed.elements()) if places is None else self._edges(places)
        self._change_closures(lambda closures: closures.reopen(edges))

    def _change_closures(self, change: Callable[[Closures], None]) -> None:
        self._closure_history.append((self._now_s, change))
        change(self._closures)

    def _edges(self, places: Places) -> list[str]:
        edges: list[str] = self.network.edge_ids.filter(roads_at(self.network, places)).to_pylist()
        return edges

    def _instant_ms(self) -> int:
        return self._supply.feed.zero_ms + int(1000 * self._now_s)

    def _period(self) -> int:
        return int(self._days_off.periods(np.array([self._instant_ms()]), self.network.timezone)[0])

    def _sample(self, source: Model | Trips) -> Trips:
        """Return a sample of a whole day's trips, to which the observed speeds are fitted."""
        if schedule := self._supply.schedule:
            whole_day = replace(schedule.drawing, begin=None, end=None, scale=1, seed=0, tours=False)
            source = schedule.model.generate(SAMPLE, whole_day)
        assert isinstance(source, Trips)
        driven = source[source.vclasses == self.network.vclass]
        return driven[:: len(driven) // SAMPLE + 1]

    def _set_speeds(self, speeds: ObservedSpeeds) -> None:
        limits = speeds.limits(self._instant_ms()).tolist()
        for road in np.flatnonzero(self.network.allowed).tolist():
            for lane in self.network.lane_ids(road):
                self._sumo.lane.setMaxSpeed(lane, limits[road])
        self._next_speeds_s = ((self._now_s + self._zero_s) // 3600 + 1) * 3600 - self._zero_s

"""The delays that a model holds already: those of the traffic in which its routes and times were observed."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from trajsim._support import Floats, Ints, clock, row_cumsums, row_of, row_sums
from trajsim.data import Trips
from trajsim.loading import LinkFlows
from trajsim.loading.loader import Loader
from trajsim.loading.sumo_configuration import network_in
from trajsim.models.contract import Model
from trajsim.models.demand.departures import NoDepartures
from trajsim.models.generation import new_trips
from trajsim.models.options import DrawOptions
from trajsim.models.segments import as_observed
from trajsim.network import read_network
from trajsim.planning.assignment.delays import DelayReader, Slices, Turns
from trajsim.planning.assignment.equilibrium import Drivers
from trajsim.planning.options import AssignOptions
from trajsim.routing import differing_routes


def reader_for(loader: Loader, trips: Trips, slices: Slices) -> DelayReader:
    """Make the reader of delays for runs of a `loader` at about the time of some `trips`, by these `slices`."""
    zero_ms = clock.midnight_before(int(trips.depart_ms.min()), trips.timezone)
    return DelayReader(loader.surroundings, slices, (float(np.median(trips.depart_ms)) - zero_ms) / 1000)


class Base:
    """The traffic of a `model` before any change to it, in the hours of its `trips`, which the `options` drew.

    Whatever has changed since, be it the traffic, the costs or the network, changes the delays by a signed amount.
    The base is driven by the same model of SUMO as the runs of the `loader`.
    """

    def __init__(self, model: Model, trips: Trips, options: AssignOptions, loader: Loader) -> None:
        self.segments = as_observed(model.segments)
        self.changes = model.segments[0].before_any_scheme()[1]
        self.slices = Slices(trips)
        self.asked = trips
        self.options = options
        self.network = self.segments[0].network
        if options.base_sumocfg:  # its network may have other signals or lanes than the model's
            own = read_network(
                network_in(options.base_sumocfg), vclass=self.network.vclass, timezone=self.network.timezone
            )
            own.require_same(self.network.fingerprint, "The model's base")
            self.network = own
        self.loader = Loader(self.network, replace(options, sumocfg=options.base_sumocfg or options.sumocfg))
        self.loader.run_like(loader)
        self.is_counted = any(each.demand.ranges for each in self.segments)

    @cached_property
    def trips(self) -> Trips | None:
        """Its vehicles, if any depart in those hours."""
        options = self.options
        hours = DrawOptions(seed=options.seed, date=options.date, begin=options.begin, end=options.end)
        if options.like is not None:
            first_ms, last_ms = clock.to_local(np.sort(self.asked.depart_ms)[[0, -1]], self.asked.timezone).tolist()
            begin, end = (clock.format_time(each % clock.DAY_MS) for each in (first_ms, last_ms + 60_000))
            hours = DrawOptions(seed=options.seed, date=clock.date_of(first_ms // clock.DAY_MS), begin=begin, end=end)
        try:
            trips = replace(new_trips(self.segments, hours).collect(), network=self.network)
        except NoDepartures:
            return None
        return self.loader.vehicles_of(trips) if (trips.vclasses != "pedestrian").any() else None

    def is_unchanged(self, trips: Trips) -> bool:
        """Tell whether some `trips` are the base itself, so that their loading is also its own."""
        own = self.trips
        if own is None or self.changes or self.options.base_sumocfg or len(own) != len(trips):
            return False
        return bool(
            (own.depart_ms == trips.depart_ms).all()
            and (own.vclasses == trips.vclasses).all()
            and not differing_routes(own.paths, trips.paths).any()
        )

    def held(self, runs: list[LinkFlows]) -> tuple[Floats, Floats]:
        """Give the tables of the delays that the model's route costs hold, and its times, by some `runs` of the base.

        Routes that were fitted to counts have answered to all of them, and so have the observed times of such a model.
        Otherwise a model holds as much of them as its own times exceed those at the speed limits.
        """
        reader = reader_for(self.loader, self.asked, self.slices)
        delays = (
            np.mean([reader(each) for each in runs], axis=0) if runs else np.tile(reader.lone_s, (self.slices.count, 1))
        )
        trips = self.trips or self.asked
        own_s = trips.duration_s.sum(dtype=float) - trips.at_the_limits_s.sum()
        loaded_s = np.mean([each.total_delay_s for each in runs]) if runs else 1.0
        share = float(np.clip(own_s / max(loaded_s, 1.0), 0, 1))
        turns = reader.turns
        for each in self.changes:
            delays, turns = turns.carried(delays, each), Turns(each.new)
        is_observed = self.is_counted and not self.segments[0].travel_times.is_plain
        return (1 if self.is_counted else share) * delays, (1 if is_observed else share) * delays


def with_a_models_times(drivers: Drivers, change: Floats) -> Trips:
    """Give the trips of some `drivers` their model's own times, and a table's signed `change` of delay on top."""
    first = drivers.first
    trips = drivers.trips
    usual_s = _mean_times(first)
    pace = first.duration_s / row_sums(usual_s[first.edges], first.offsets)
    seconds = usual_s[trips.edges] * np.repeat(pace, trips.sizes)
    is_kept = ~differing_routes(first.paths, trips.paths)
    seconds[np.repeat(is_kept, trips.sizes)] = (first.exit_s - first.enter_s)[np.repeat(is_kept, first.sizes)]
    # A model's times are means over an hour, so relief may take more off a vehicle than it has on that road. The
    # road's other vehicles then give the rest, and after them the trip's other roads.
    least_s = np.minimum(seconds, trips.network.free_flow_s[trips.edges])
    delay_s = seconds - least_s + drivers.met(change, trips.paths)
    delay_s = _evened(_evened(delay_s, trips.edges), row_of(trips.offsets)).clip(0)
    return replace(trips, exit_s=row_cumsums(least_s + delay_s, trips.offsets).astype(np.float32))


def _evened(delay_s: Floats, group: Ints) -> Floats:
    """Let the positive ones of some `delay_s` make up for the negative ones of their `group`, where they suffice."""
    kept = (np.bincount(group, delay_s) / np.bincount(group, delay_s.clip(0)).clip(1e-9))[group]
    return np.where(kept > 0, kept * delay_s.clip(0), delay_s)


def _mean_times(trips: Trips) -> Floats:
    """Give each road the mean time that some `trips` take on it. One that none takes is as slow as the others."""
    free_s = trips.network.free_flow_s
    is_inner = np.ones(len(trips.edges))
    is_inner[trips.offsets[:-1]] = is_inner[trips.offsets[1:] - 1] = 0
    vehicles = np.bincount(trips.edges, is_inner, len(free_s))
    seconds = np.bincount(trips.edges, is_inner * (trips.exit_s - trips.enter_s), len(free_s))
    slowness = (seconds.sum() + 1) / (vehicles @ free_s + 1)
    return np.asarray((seconds + slowness * free_s) / (vehicles + 1))

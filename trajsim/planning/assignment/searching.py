"""The search for better routes: rounds on the queue model, and then SUMO's check and refinement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from trajsim._support import Floats, stage
from trajsim.data import Trips
from trajsim.loading import LinkFlows
from trajsim.loading.loader import Loader, all_in_sumo
from trajsim.planning.assignment.base import Base, reader_for
from trajsim.planning.assignment.delays import Slices
from trajsim.planning.assignment.equilibrium import FIRST_STEP, Drivers, Round, rounds_from
from trajsim.planning.options import AssignOptions
from trajsim.routing import differing_routes

_PATIENCE = 12  # rounds of the queue model without a clearly better one
_PATIENCE_IN_A_CITY = 3  # where chance evens out, and each round takes seconds
_CITY_PASSES = 1_000_000  # of roads by trips
_CLEARLY = 0.997
_STILL_JAMMED = 0.75  # of the given routes' hours
_HEED_IN_A_JAM = 0.4
_PATIENCE_IN_SUMO = 3
_SUMO_ROUNDS = 8
_REFINING_S = 6.0  # of waiting for SUMO, once it has borne out some better routes
_SEEKING_S = 60.0  # and for as long as it has not
_TWO_SEEDS_S = 1.5  # a run that takes no longer is made with two seeds


@dataclass(frozen=True, eq=False)
class Loaded:
    """What one engine made of some routes."""

    runs: list[LinkFlows]  # one for each seed
    change: Floats  # the table of the delays that a model's times lack

    @property
    def hours(self) -> Floats:
        """The vehicle-hours of each run."""
        return np.array([each.vehicle_hours for each in self.runs])


Tried = Round[Loaded]


def _misfit(tried: Tried) -> float:
    """Give the hours that are spent, and once more those that drivers could still save."""
    return float(tried.detail.hours.mean()) * (1 + tried.outlook.gap)


def is_no_worse(tried: Tried, given: Tried) -> bool:
    """Tell whether the routes that were `tried` take no more hours than the `given` ones, with every seed."""
    return bool((tried.detail.hours <= given.detail.hours).all())


def figures_of(number: int, tried: Tried) -> dict[str, Any]:
    """Give the report's line for the round with this `number`, which `tried` some routes."""
    return {
        "round": number,
        "gap": round(tried.outlook.gap, 5),
        "vehicle_hours": round(float(tried.detail.hours.mean()), 1),
        "teleports": round(np.mean([each.figures["teleports"] for each in tried.detail.runs])),
        "routes_changed": tried.routes_changed,
    }


class Search:
    """Looks for better routes for `drivers`, with the engines of a `loader`, beside any `base`, by the `options`."""

    def __init__(self, drivers: Drivers, loader: Loader, base: Base | None, options: AssignOptions) -> None:
        self.drivers = drivers
        self.loader = loader
        self.base = base
        self.options = options
        self.reader = reader_for(loader, drivers.first, Slices(drivers.first))
        self.rng = np.random.default_rng([options.seed, 7])
        # The base needs a loading of its own, unless it has no vehicles or is what is being assigned.
        self.base_trips = base.trips if base and not base.is_unchanged(drivers.first) else None

    def _judge(
        self, given: list[LinkFlows], of_base: list[LinkFlows]
    ) -> Callable[[list[LinkFlows]], tuple[Floats, Loaded]]:
        """Make the function that gives the delays of an engine's runs, from its runs of the `given` and `of_base`."""
        in_costs: Floats | float = 0.0
        in_times: Floats | float = 0.0
        if self.base:
            in_costs, in_times = self.base.held(of_base or (given if self.base.trips else []))

        def judged(runs: list[LinkFlows]) -> tuple[Floats, Loaded]:
            delays = np.mean([self.reader(each) for each in runs], axis=0)
            return delays - in_costs, Loaded(runs, delays - in_times)

        return judged

    def in_queues(self) -> tuple[Tried, Tried, list[dict[str, Any]]]:
        """Go round on the queue model. Give the round of the given routes, the best round, and each one's figures.

        Where traffic locks, drivers who go round one queue block other junctions, so the equilibrium can be slower than
        the jam was. Drivers who heed only a part of each delay are then tried too, and the fewer hours win.
        """
        seed = self.options.seed
        first = [self.loader.in_queues(self.drivers.first, seed)]
        of_base = [self.base.loader.in_queues(self.base_trips, seed)] if self.base and self.base_trips else []
        judged = self._judge(first, of_base)

        def loading(trips: Trips, heed: float) -> tuple[Floats, Loaded]:
            delays, loaded = judged(first if trips is self.drivers.first else [self.loader.in_queues(trips, seed)])
            return heed * delays, loaded

        given, best, figures = self._rounds("Assigning", partial(loading, heed=1.0))
        is_locked = first[0].figures["teleports"] and best.detail.hours[0] > _STILL_JAMMED * given.detail.hours[0]
        if is_locked and best.outlook.gap > self.options.gap and self.options.rounds:
            calm = self._rounds("Assigning with less haste", partial(loading, heed=_HEED_IN_A_JAM))[1]
            if calm.detail.hours[0] < best.detail.hours[0]:
                best = replace(calm, outlook=calm.drivers.outlook(calm.outlook.delays / _HEED_IN_A_JAM))
                figures.append(figures_of(len(figures), best))
        return given, best, figures

    def _rounds(
        self, title: str, loading: Callable[[Trips], tuple[Floats, Loaded]]
    ) -> tuple[Tried, Tried, list[dict[str, Any]]]:
        """Go round with a `loading`, under a `title`, until the gap is closed or the rounds no longer get better."""
        options = self.options
        patience = _PATIENCE if len(self.drivers.first.edges) < _CITY_PASSES else _PATIENCE_IN_A_CITY
        figures = []
        with stage(title, options.rounds + 1) as advance:
            for number, tried in enumerate(islice(rounds_from(self.drivers, loading, self.rng), options.rounds + 1)):
                figures.append(figures_of(number, tried))
                advance(1)
                if number == 0:
                    given = best = tried
                    last_gain, bar = 0, np.inf
                if _misfit(tried) < bar:
                    last_gain, bar = number, _CLEARLY * _misfit(tried)
                if tried.outlook.gap <= options.gap or _misfit(tried) < _misfit(best):
                    best = tried
                if tried.outlook.gap <= options.gap or number >= last_gain + patience:
                    break
        return given, best, figures

    def in_sumo(self, proposed: Drivers, run_s: float) -> tuple[Tried, Tried, list[dict[str, Any]]] | None:
        """Check the `proposed` routes in SUMO, whose runs take about `run_s`, and go on from the best that it finds.

        Returns:
            The round of the given routes, the best round that is no worse, and each one's figures. Nothing if SUMO had
            to be stopped before it had checked the proposal.
        """
        options = self.options
        seeds = [options.seed + later for later in range(2 if run_s <= _TWO_SEEDS_S else 1)]
        total = options.sumo_rounds or (_SUMO_ROUNDS if options.rounds else 0)

        def driven(*jobs: tuple[Loader, Trips | None]) -> list[list[LinkFlows]]:
            wanted = [(loader, trips, seed) for loader, trips in jobs if trips for seed in seeds]
            runs = all_in_sumo(wanted)
            each = iter(runs if len(runs) == len(wanted) else ())
            return [list(islice(each, len(seeds) * bool(trips))) for _, trips in jobs]

        def tried_with(drivers: Drivers, runs: list[LinkFlows], before: Drivers) -> Tried:
            delays, loaded = judged(runs)
            changed = int(differing_routes(before.trips.paths, drivers.trips.paths).sum())
            return Round(drivers, drivers.outlook(delays), loaded, changed)

        with stage("Driving the routes in SUMO", total) as advance:
            is_new = differing_routes(proposed.trips.paths, proposed.first.paths).any()
            first, of_base, runs = driven(
                (self.loader, proposed.first),
                (self.base.loader if self.base else self.loader, self.base_trips),
                (self.loader, proposed.trips if is_new else None),
            )
            if not first:
                return None
            judged = self._judge(first, of_base)
            given = best = tried_with(self.drivers, first, self.drivers)
            figures = [figures_of(0, given)]
            step = FIRST_STEP
            failures = 0
            for number in range(1, total + 1):
                if number > 1 or not is_new:
                    is_late = not options.sumo_rounds and number * run_s > (
                        _SEEKING_S if best is given else _REFINING_S
                    )
                    if best.outlook.gap <= options.gap or failures >= _PATIENCE_IN_SUMO or is_late:
                        break
                    proposed = best.drivers.responded(best.outlook, step, self.rng)
                    (runs,) = driven((self.loader, proposed.trips))
                    if not runs:
                        break
                tried = tried_with(proposed, runs, best.drivers)
                figures.append(figures_of(number, tried))
                advance(1)
                is_first_gain = best is given and given.outlook.gap > options.gap
                if is_no_worse(tried, given) and (is_first_gain or _misfit(tried) < _misfit(best)):
                    best = tried
                    failures = 0
                else:
                    failures += 1
                    step *= 0.6
        return given, best, figures

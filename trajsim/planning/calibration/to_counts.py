"""The demand of one vehicle class that meets its counts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, stage
from trajsim.data import Counts
from trajsim.models.contract import Model
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.network import Zones
from trajsim.planning.calibration import streets
from trajsim.planning.calibration.criteria import judged, misses
from trajsim.planning.calibration.driving import Bench, Driven
from trajsim.planning.calibration.ends import STREET, Ends
from trajsim.planning.calibration.estimator import Estimator
from trajsim.planning.calibration.feedback import Feedback
from trajsim.planning.calibration.other_hours import hours_of, within_capacity
from trajsim.planning.calibration.pool import FLEET, given_pool, usual_pool, with_the_fleet
from trajsim.planning.calibration.rounds import Rounds
from trajsim.planning.calibration.screening import named
from trajsim.planning.calibration.slices import Slices, coverage
from trajsim.planning.calibration.verdict import trust_in_other_roads, worth_counting
from trajsim.planning.calibration.via_counts import with_routes_via

_MOST_WEIGHTS = 2_500_000  # routes times slices
_STEPS = 150
_NEGLIGIBLE = 1e-4  # trips a day


class Drivers(NamedTuple):
    """What is known of a vehicle class before the counts."""

    route_choice: RouteChoice
    travel_times: TravelTimes
    fleet: Demand | None = None  # the demand of its GPS
    departures: Departures | None = None  # of that fleet
    fleet_share: float = 0.0  # of all traffic that is like it


class Given(NamedTuple):
    """A demand that stands in for the usual prior: that of a matrix, or of an earlier calibration."""

    demand: RouteDemand
    zone: Ints  # per road
    has_level: bool = True  # otherwise it is of another class, and only says where trips go


class CountFit:
    """Calibrates one vehicle class: on paper at first, and then perhaps in traffic.

    Args:
        drivers: Their route choice, times and GPS.
        counts: Those of this class.
        start: A demand to start from, or else any zones that shape the prior.
        capacity: What the roads can carry of this class in an hour.
        size: About so many routes are drawn.
        rng: The source of random numbers.
    """

    def __init__(
        self,
        drivers: Drivers,
        counts: Counts,
        start: Given | Zones | None,
        capacity: Floats,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        route_choice = drivers.route_choice
        network = route_choice.network
        given = start if isinstance(start, Given) else None
        covered = coverage(*np.unique(np.column_stack([counts.begin_s, counts.end_s, counts.is_off]), axis=0).T)
        self._is_counted = np.asarray(covered.any(axis=1))
        if given and not len(given.demand.paths.nodes):  # a matrix keeps its own hours
            covered = np.hstack([covered, given.demand.mix])
        slices = Slices.of(covered, counts, max(_MOST_WEIGHTS // size, 24))
        with stage("Drawing routes for the counts to choose among"):
            if isinstance(start, Given):
                pool = given_pool(route_choice, start.demand, slices)
            else:
                counted = np.array([road for site in counts.sites for road in site.roads])
                pool = usual_pool(route_choice, Ends.of(network, counted, start), slices, size, rng)
                pool = with_the_fleet(pool, drivers.fleet, route_choice, slices, rng) if drivers.fleet else pool
            pool = with_routes_via(pool, counts, route_choice, int(slices.periods[0]), rng)
        exit_s = pool.exit_s(drivers.travel_times, slices.periods)
        is_passed = np.bincount(counts.passes(pool.paths, exit_s)[1], minlength=len(counts.sites))[counts.site] > 0
        why = "no route between the zones passes it" if given else f"no route for {network.vclass} passes it"
        self._on_no_route = [
            named(counts, row, why) for row in np.flatnonzero(~is_passed & (counts.count >= 1)).tolist()
        ]
        if not counts.count[is_passed].any():
            raise TrajsimError(f"No count above 0 lies on a route for {network.vclass}; check the counts' edges.")
        counts = counts[is_passed | (counts.count == 0)]
        zone = given.zone if given else np.empty(0, np.int64)
        with stage("Fitting the counts"):
            self.estimator = Estimator(pool, exit_s, counts, slices, capacity, zone, bool(given and given.has_level))
            self.belief = self.estimator.belief(np.ones(len(counts), np.bool_))
            self.solution = self.estimator.fit(self.belief, _STEPS)
        self.drivers = drivers._replace(fleet_share=self.belief.fleet_share)
        self._has_converged = self.solution.has_converged
        self._fold = streets.folds_of(counts, rng)
        self._left_out = np.empty(0) if self._fold is None else streets.left_out_vehicles(self.estimator, self._fold)
        self._held: Floats = np.zeros(len(counts))

    def in_traffic(self, bench: Bench, as_model: Callable[[RouteDemand, Drivers], Model], seed: int) -> Driven | None:
        """Refit to what a `bench` drives of the model that `as_model` makes, by a `seed`. Give the best runs."""

        def model_of(weights: Floats, times: TravelTimes) -> Model:
            return as_model(self._demand(weights), self.drivers._replace(travel_times=times))

        times = self.drivers.travel_times
        if not (windows := bench.windows(model_of(self.solution.weights, times))):
            return None
        best = Rounds(self.belief, bench, windows, model_of, seed).best(
            self.solution, Feedback.at_first(self.estimator, self.solution.weights, times)
        )
        self.solution = best.solution
        self.drivers = self.drivers._replace(travel_times=best.feedback.times)
        self._held = best.feedback.held
        return best.driven

    def _mix(self, weights: Floats) -> tuple[Floats, Bools]:
        estimator = self.estimator
        return within_capacity(estimator.slices, estimator.pool.roads.T @ weights, estimator.capacity)

    def _demand(self, weights: Floats) -> RouteDemand:
        pool = self.estimator.pool
        mix = self._mix(weights)[0]
        kept = np.flatnonzero(weights @ mix.sum(axis=0) > _NEGLIGIBLE)
        paths = pool.paths.take(kept)
        return RouteDemand(pool.od[:, kept], paths, pool.keys[kept], weights[kept].T.copy(), mix, len(pool.network))

    def result(self) -> tuple[RouteDemand, dict[str, Any]]:
        """Give the demand, and the figures of its fit on paper."""
        estimator = self.estimator
        counts, pool, slices = estimator.counts, estimator.pool, estimator.slices
        weights = self.solution.weights
        hourly, (vehicles,) = counts.by_hour((estimator.counted.sums(weights) - self._held).clip(0))
        flow = vehicles / hourly.hours
        figures: dict[str, Any] = {"fitted": judged(hourly, flow), "converged": self._has_converged}
        if self._fold is not None:
            figures["left_out_streets"] = judged(hourly, counts.by_hour(self._left_out)[1][0] / hourly.hours)
        ranges = streets.ranges_of(estimator, weights, self._fold, self._left_out)
        flows = pool.roads.T @ weights * slices.peak
        mix, is_held = self._mix(weights)
        trips = weights @ mix.sum(axis=0)
        figures |= {
            "other_roads": trust_in_other_roads(figures.get("left_out_streets")),
            "count_next": worth_counting(pool.network, flows[:, flows.sum(axis=0).argmax()], ranges),
            "mean_trip_km": round(float(trips @ pool.km / trips.sum()), 2),
            "hours": hours_of(self._is_counted, slices.own >= 0, is_held),
            "on_no_route": self._on_no_route,
            "not_met": [
                named(hourly, row, f"the model has {vehicles[row]:.0f}")
                for row in np.flatnonzero(misses(hourly, flow) >= 1).tolist()
            ],
        }
        if pool.ends:
            crosses = (pool.ends.kind[[[0], [1]], pool.od] != STREET).any(axis=0)
            for name, rows in (("share_like_the_fleet", pool.kind == FLEET), ("share_across_the_edge", crosses)):
                figures[name] = round(float(trips[rows].sum() / trips.sum()), 3)
        return replace(self._demand(weights), ranges=ranges), figures

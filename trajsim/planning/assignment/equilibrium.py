"""Drivers who change their routes until none gains much by it.

Each keeps a route while it is not much worse, beside the best, than when it was chosen. One who gives it up draws a
new one from the route choice under the learned costs plus the delays. So a trip that meets no delay keeps its route.
"""

from collections.abc import Sequence

import numpy as np

from trajsim._support import Floats, Ints, gather_rows, row_cumsums, row_of, row_sums
from trajsim.data import Trips
from trajsim.models.other_class import with_routes
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.planning.assignment.queues import SLICE_S, car_units, delays_by_slice, waits_of
from trajsim.routing import Paths

_PATIENCE_S = 4.0  # on average, a driver puts up with so much more, and with a share of the trip's cost
_PATIENCE = 0.015
_KEEN = 0.25  # of a trip's cost; a driver who would gain that much is half as ready to change as the keenest
_LEAST_DELAY_S = 0.5


class Drivers:
    """Some `trips`, of which those at the rows of one of the `route_choices` may change their routes, by `rng`.

    Attributes:
        trips: The trips on their present routes, with the times that they take without this traffic.
        is_changed: For each, whether its route is not its first.
    """

    def __init__(
        self, trips: Trips, route_choices: Sequence[tuple[RouteChoice, Ints]], rng: np.random.Generator
    ) -> None:
        self.first = self.trips = trips
        self.rng = rng
        self.zero_ms = int(trips.depart_ms.min()) // (1000 * SLICE_S) * (1000 * SLICE_S)
        self.depart_s = (trips.depart_ms - self.zero_ms) / 1000
        self.slice = (self.depart_s // SLICE_S).astype(np.int64)
        self.slices = int(self.slice.max()) + 1
        self.is_changed = np.zeros(len(trips), np.bool_)
        self.usual_s = _mean_times(trips)
        self.pace = trips.duration_s / row_sums(self.usual_s[trips.edges], trips.offsets)
        self.groups = []  # the rows of one route choice in one slice
        self.first_cost, self.first_least = np.zeros((2, len(trips)))
        for route_choice, rows in route_choices:
            self.first_cost[rows] = _costs(route_choice, trips.paths.take(rows))
            self.first_least[rows] = route_choice.least_costs(trips.first_edge[rows], trips.last_edge[rows])
            rows = rows[np.isfinite(self.first_cost[rows]) & (trips.first_edge[rows] != trips.last_edge[rows])]
            self.groups += [(route_choice, rows[self.slice[rows] == each]) for each in np.unique(self.slice[rows])]
        self.cost = self.first_cost.copy()  # of the present route, without delay
        self.slack = self.first_cost - self.first_least  # how much dearer than the best it was when it was chosen
        self.patience = rng.exponential(_PATIENCE_S + _PATIENCE * np.nan_to_num(self.first_least, posinf=0))

    def delays(self, trips: Trips | None = None) -> Floats:
        """Give the delays, as (slices, roads), that the capacity model finds for these drivers or for other `trips`."""
        trips = self.trips if trips is None else trips
        depart_s = (trips.depart_ms - self.zero_ms) / 1000
        usual_s = (trips.exit_s - trips.enter_s).astype(float)
        waits = waits_of(trips.network, trips.paths, depart_s, usual_s, car_units(trips.vclasses))
        enter_s = row_cumsums(usual_s + waits, trips.offsets) - usual_s - waits
        return delays_by_slice(len(trips.network), trips.paths, depart_s, enter_s, waits, self.slices)

    def delayed(self, delays: Floats) -> Trips:
        """Give the trips with some `delays` in their times."""
        trips = self.trips
        later_s = row_cumsums(self._met(delays, trips.paths), trips.offsets)
        return with_routes(trips, np.arange(len(trips)), trips.paths, trips.exit_s + later_s)

    def _met(self, delays: Floats, paths: Paths) -> Floats:
        return np.asarray(delays[self.slice[row_of(paths.offsets)], paths.nodes])

    def _avoidable(self, delays: Floats, paths: Paths) -> Floats:
        """Give the delay on each of the `paths`, but for that on its first road."""
        met = self._met(delays, paths)
        return np.asarray(row_sums(met, paths.offsets) - met[paths.offsets[:-1]])

    def respond(self, delays: Floats, step: float) -> tuple[float, int]:
        """Let some drivers answer to `delays`, each with a chance of at most `step`.

        Returns:
            The gap before they did: what all would gain by changing, beyond their patience, over their total cost.
            Then how many changed.
        """
        trips = self.trips
        delays = np.where(delays < _LEAST_DELAY_S, 0, delays)
        now = self.cost + self._avoidable(delays, trips.paths)
        at_first = self.first_cost + self._avoidable(delays, self.first.paths)
        may_gain = (now - self.cost > self.patience) | self.is_changed
        chance = self.rng.random(len(trips))
        keys = self.rng.integers(2**63, size=len(trips))
        gains = 0.0
        moved: list[Ints] = []
        routes: list[Paths] = []
        returning = [np.empty(0, np.int64)]
        for route_choice, rows in self.groups:
            if not len(rows := rows[may_gain[rows]]):
                continue
            delay = delays[self.slice[rows[0]]]
            delayed = route_choice.with_costs(route_choice.costs + delay[route_choice.network.graph.head])
            ends = self.first.first_edge[rows], self.first.last_edge[rows]
            least = delayed.least_costs(*ends)
            gain = (now[rows] - least - self.slack[rows] - self.patience[rows]).clip(0)
            gains += gain.sum()
            first_suits = at_first[rows] - least <= (self.first_cost - self.first_least)[rows] + self.patience[rows] / 2
            changes = chance[rows] < step * gain / (gain + _KEEN * least)
            returning.append(rows[changes & first_suits])
            if (changes := changes & ~first_suits).any():
                rows = rows[changes]
                drawn = lane_by_lane(delayed, ends[0][changes], ends[1][changes], self.first.period[rows], keys[rows])
                found = np.flatnonzero(drawn.sizes)
                moved.append(rows[found])
                routes.append(drawn.take(found))
                self.cost[moved[-1]] = _costs(route_choice, routes[-1])
                self.slack[moved[-1]] = _costs(delayed, routes[-1]) - least[changes][found]
        total = now[np.isfinite(now)].sum()
        return float(gains / max(total, 1e-9)), self._take(moved, routes, np.concatenate(returning))

    def _take(self, moved: list[Ints], routes: list[Paths], back: Ints) -> int:
        """Put the trips at the rows `moved` on their new `routes`, and those at `back` on their first."""
        first = self.first
        rows = np.concatenate([*moved, back])
        if not len(rows):
            return 0
        paths = Paths.concat([Paths.empty(0), *routes])
        exit_s = row_cumsums(
            self.usual_s[paths.nodes] * np.repeat(self.pace[rows[: paths.rows]], paths.sizes), paths.offsets
        )
        exit_s = np.append(exit_s, gather_rows(first.exit_s, first.offsets, back))
        self.trips = with_routes(self.trips, rows, Paths.concat([paths, first.paths.take(back)]), exit_s)
        self.cost[back] = self.first_cost[back]
        self.slack[back] = (self.first_cost - self.first_least)[back]
        self.is_changed[rows] = True
        self.is_changed[back] = False
        return len(rows)


def _costs(route_choice: RouteChoice, paths: Paths) -> Floats:
    """Give the cost of each of some `paths` under a `route_choice`."""
    arcs = route_choice.network.graph.arcs_along(*paths)
    costs = np.where(arcs >= 0, route_choice.costs[arcs], 0)
    return np.where(
        row_sums(np.isinf(costs), paths.offsets) > 0, np.inf, row_sums(np.nan_to_num(costs, posinf=0), paths.offsets)
    )


def _mean_times(trips: Trips) -> Floats:
    """Give each road the mean time that some `trips` take on it. One that none takes is as slow as the others."""
    free_s = trips.network.free_flow_s
    is_inner = np.ones(len(trips.edges))
    is_inner[trips.offsets[:-1]] = is_inner[trips.offsets[1:] - 1] = 0
    vehicles = np.bincount(trips.edges, is_inner, len(free_s))
    seconds = np.bincount(trips.edges, is_inner * (trips.exit_s - trips.enter_s), len(free_s))
    slowness = (seconds.sum() + 1) / (vehicles @ free_s + 1)
    return np.asarray((seconds + slowness * free_s) / (vehicles + 1))

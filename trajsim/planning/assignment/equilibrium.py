"""Drivers who change their routes until none gains by it.

A driver's cost is that of the route choice plus the delays. Real drivers also have reasons that no cost shows, so a
route that was chosen although it was dearer than the best keeps that much credit with its driver. The relative gap is
the textbook's on those costs: what all could save by taking their best route, over what all spend.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trajsim._support import Floats, Ints, in_parallel, row_of, row_sums
from trajsim.data import Trips
from trajsim.models.other_class import with_routes
from trajsim.models.route_choice import LEAST_COST_S, RouteChoice, lane_by_lane
from trajsim.planning.assignment.delays import Slices, Turns
from trajsim.routing import Paths, differing_routes

FIRST_STEP = 0.5
_STEPS = (0.05, 2.0)
_SAME = 1e-5  # of a cost; float32 rounds so much

Detail = TypeVar("Detail")


class _Group(NamedTuple):
    """The drivers of one route choice who depart in one slice."""

    route_choice: RouteChoice
    turn: Ints  # for each turn of its network, the column in a table of delays
    slice: int
    rows: Ints


class Outlook(NamedTuple):
    """What drivers would gain under some delays."""

    delays: Floats
    least: Floats  # for each, the cost of the best route
    share: Floats  # of its cost that each would save by that
    gap: float


@dataclass(frozen=True, eq=False)
class Drivers:
    """Trips, and the route choice by which each may take another way."""

    trips: Trips  # on their present routes, with the times of their first ones where they still take those
    first: Trips
    turns: Turns
    slice: Ints
    groups: list[_Group]
    cost: Floats  # of each present route, without delay
    credit: Floats  # how much dearer than the best it was when it was chosen
    first_cost: Floats
    first_credit: Floats

    @classmethod
    def of(cls, trips: Trips, route_choices: Sequence[tuple[RouteChoice, Ints]], slices: Slices) -> "Drivers":
        """Let some `trips` in these `slices` choose by one of the `route_choices`, if they are among its rows."""
        turns = Turns(trips.network)
        of_trip = slices.of(trips)
        groups = []
        cost, credit = np.zeros((2, len(trips)))
        for route_choice, rows in route_choices:
            own = _costs(route_choice, trips.paths.take(rows))
            may_choose = np.isfinite(own) & (trips.first_edge[rows] != trips.last_edge[rows])
            rows = rows[may_choose]
            cost[rows] = own[may_choose]
            credit[rows] = (cost[rows] - route_choice.least_costs(trips.first_edge[rows], trips.last_edge[rows])).clip(
                0
            )
            turn = turns.between(route_choice.network.graph.tail, route_choice.network.graph.head)
            groups += [
                _Group(route_choice, turn, each, rows[of_trip[rows] == each]) for each in np.unique(of_trip[rows])
            ]
        return cls(trips, trips, turns, of_trip, groups, cost, credit, cost, credit)

    def met(self, delays: Floats, paths: Paths) -> Floats:
        """Give the delay on each road of some `paths`, one for each driver, by a table of `delays`."""
        return np.asarray(delays[self.slice[row_of(paths.offsets)], self.turns.along(paths)])

    def _avoidable(self, delays: Floats, paths: Paths) -> Floats:
        """Give the delay on each of the `paths`, but for that on its last road."""
        met = self.met(delays, paths)
        return np.asarray(row_sums(met, paths.offsets) - met[paths.offsets[1:] - 1])

    def _for_each_group(self, work: Callable[[_Group], Detail]) -> list[Detail]:
        """Do some `work` on threads. Most of it is to prepare each group's costs for routing."""
        parts = in_parallel(lambda start, stop: [*map(work, self.groups[start:stop])], len(self.groups), least=1)
        return [each for part in parts for each in part]

    def outlook(self, delays: Floats) -> Outlook:
        """Find what each driver would gain under some `delays`."""
        spent = (self.cost + self._avoidable(delays, self.trips.paths)).clip(LEAST_COST_S)
        least = spent.copy()

        def look(group: _Group) -> None:
            ends = self.first.first_edge[group.rows], self.first.last_edge[group.rows]
            least[group.rows] = _delayed(group, delays).least_costs(*ends)

        self._for_each_group(look)
        gain = spent - self.credit - least
        gain[gain < _SAME * spent] = 0
        return Outlook(delays, least, gain / spent, float(gain.sum() / spent.sum()))

    def responded(self, outlook: Outlook, step: float, rng: np.random.Generator) -> "Drivers":
        """Let each change with a chance of `step` times the share of its cost that an `outlook` saves, by `rng`.

        One whose first route is among the best goes back to it. The others draw from their route choice.
        """
        first = self.first
        changes = rng.random(len(first)) < step * outlook.share
        keys = rng.integers(2**63, size=len(first))
        at_first = self.first_cost - self.first_credit + self._avoidable(outlook.delays, first.paths)
        goes_back = changes & (at_first <= outlook.least * (1 + _SAME))
        cost = np.where(goes_back, self.first_cost, self.cost)
        credit = np.where(goes_back, self.first_credit, self.credit)

        def draw(group: _Group) -> tuple[Ints, Paths]:
            if not len(rows := group.rows[(changes & ~goes_back)[group.rows]]):
                return rows, Paths.empty(0)
            delayed = _delayed(group, outlook.delays)
            drawn = lane_by_lane(delayed, first.first_edge[rows], first.last_edge[rows], first.period[rows], keys[rows])
            rows = rows[drawn.sizes > 0]
            drawn = drawn.take(np.flatnonzero(drawn.sizes))
            cost[rows] = _costs(group.route_choice, drawn)
            credit[rows] = (_costs(delayed, drawn) - outlook.least[rows]).clip(0)
            return rows, drawn

        back = np.flatnonzero(goes_back)
        moved, routes = zip((back, first.paths.take(back)), *self._for_each_group(draw), strict=True)
        paths = Paths.concat(routes)
        trips = with_routes(self.trips, np.concatenate(moved), paths, first.network.free_flow_exits(*paths))
        return replace(self, trips=trips, cost=cost, credit=credit)


def _delayed(group: _Group, delays: Floats) -> RouteChoice:
    return group.route_choice.with_costs(
        np.maximum(group.route_choice.costs + delays[group.slice, group.turn], LEAST_COST_S)
    )


def _costs(route_choice: RouteChoice, paths: Paths) -> Floats:
    """Give the cost of each of some `paths` under a `route_choice`."""
    arcs = route_choice.network.graph.arcs_along(*paths)
    costs = np.where(arcs >= 0, route_choice.costs[arcs], 0)
    return np.where(
        row_sums(np.isinf(costs), paths.offsets) > 0, np.inf, row_sums(np.nan_to_num(costs, posinf=0), paths.offsets)
    )


@dataclass(frozen=True, eq=False)
class Round(Generic[Detail]):
    """Drivers on their routes, with what a loading made of those."""

    drivers: Drivers
    outlook: Outlook
    detail: Detail
    routes_changed: int  # since the round before


def rounds_from(
    drivers: Drivers, loading: Callable[[Trips], tuple[Floats, Detail]], rng: np.random.Generator
) -> Iterator[Round[Detail]]:
    """Yield round after round toward the equilibrium, for as long as the caller asks.

    Args:
        drivers: They are loaded as they are in the first round.
        loading: It gives the table of delays for some trips, and whatever else the caller wants to keep.
        rng: It decides who changes.

    Yields:
        Each round. The step grows while the gap falls, and shrinks when the drivers overshoot.
    """
    step = FIRST_STEP
    gap = np.inf
    changed = 0
    while True:
        delays, detail = loading(drivers.trips)
        outlook = drivers.outlook(delays)
        yield Round(drivers, outlook, detail, changed)
        step = float(np.clip(step * (1.15 if outlook.gap < gap else 0.6), *_STEPS))
        gap = outlook.gap
        before, drivers = drivers, drivers.responded(outlook, step, rng)
        changed = int(differing_routes(before.trips.paths, drivers.trips.paths).sum())

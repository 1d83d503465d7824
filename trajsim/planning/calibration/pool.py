"""The prior: a pool of routes, with the trips that take each before any count is seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Floats, Ints, Margin, TrajsimError, fitted_to, row_cumsums, row_sums
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork, streets_of
from trajsim.network.road_classes import road_classes
from trajsim.planning.calibration.ends import MOTORWAY_GATE, STREET, Ends
from trajsim.planning.calibration.slices import Slices
from trajsim.routing import Paths

USUAL, FLEET, VIA_A_COUNT = KINDS = range(3)
_REACH_M = np.array([1500.0, 4000.0, 6000.0, 20_000.0])  # by kind of end; a trip this long is an eighth as likely
_CITY_M = 15_000.0  # on a map that is wider, the reach of trips grows with the square root of the width
STRETCH_M = 600.0
_DETERRENCE = 3.0
_WALK_M = 400.0  # few drive less than this
_STAYING_ON_THE_MOTORWAY = 5.0  # times as likely
_BEYOND_A_GATE = 0.25  # of the map's width; a trip is taken to go on straight for so far
_DIRECTNESS = 3.0  # the power of a trip's straight distance over its length, to which its chance goes
_TEMPERING = 0.6  # unlikely trips are drawn more often than they occur, so that the counts can raise them
_CANDIDATES = 4  # pairs of ends, for each route
_FLEET_ROUTES = 0.5  # beside the others
_BALANCING_ROUNDS = 8
_MOST_BALANCED = 4.0  # times; an end that has only roundabout trips gets fewer than its share
_TIDE = 0.6  # of the log of the trips from homes to jobs, at the height of the morning


class Stretches(NamedTuple):
    of_roads: csr_array  # (roads, stretches): each road's share of its stretch's length
    of_routes: csr_array  # (routes, stretches): the share of each that a route drives
    length_m: Floats


@dataclass(frozen=True, eq=False)
class Pool:
    """Routes, each with the trips that take it in each slice."""

    network: RoadNetwork
    paths: Paths
    keys: Ints
    kind: Ints
    prior: Floats  # (routes, slices)
    ends: Ends | None  # None if a matrix or an earlier calibration gave them

    @classmethod
    def empty(cls, network: RoadNetwork, slices: int, ends: Ends | None) -> "Pool":
        """Begin a pool on a `network`, with so many `slices` and these `ends`."""
        none = np.empty(0, np.int64)
        return cls(network, Paths.empty(0), none, none, np.empty((0, slices), np.float32), ends)

    def adding(self, paths: Paths, keys: Ints, kind: int, prior: Floats) -> "Pool":
        """Add those of some `paths` of one `kind`, with their `keys`, that exist and have a `prior`."""
        rows = np.flatnonzero((paths.sizes > 0) & prior.any(axis=1))
        return replace(
            self,
            paths=Paths.concat([self.paths, paths.take(rows)]),
            keys=np.append(self.keys, keys[rows]),
            kind=np.append(self.kind, np.full(len(rows), kind)),
            prior=np.vstack([self.prior, prior[rows]], dtype=np.float32),
        )

    @cached_property
    def roads(self) -> csr_array:
        """Which roads each route passes, as (routes, roads)."""
        ones = np.ones(len(self.paths.nodes), np.float32)
        return csr_array(
            (ones, self.paths.nodes.copy(), self.paths.offsets.astype(np.int32)), (self.paths.rows, len(self.network))
        )

    @cached_property
    def stretches(self) -> "Stretches":
        """The open roads, joined into stretches of one direction of one street. Each carries about the same traffic."""
        network = self.network
        roads = np.flatnonzero(network.allowed)
        cell = (network.centre_xy[roads] // STRETCH_M).astype(np.int64)
        labels = np.column_stack([streets_of(network)[roads], road_classes(network)[roads], cell])
        stretch = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        length_m = np.bincount(stretch, network.length_m[roads]).astype(float)
        shares = (network.length_m[roads] / length_m[stretch]).astype(np.float32)
        of_roads = csr_array((shares, (roads, stretch)), (len(network), len(length_m)))
        return Stretches(of_roads, csr_array(self.roads @ of_roads), length_m)

    @cached_property
    def od(self) -> Ints:
        """The first and the last road of each route, as two rows."""
        return np.stack([self.paths.origins, self.paths.destinations])

    @cached_property
    def km(self) -> Floats:
        """The length of each route."""
        return row_sums(self.network.length_m[self.paths.nodes], self.paths.offsets) / 1000

    def exit_s(self, times: TravelTimes, periods: Ints) -> Floats:
        """Give the mean seconds until each road of each route is left, by the `times` of some `periods`."""
        mean = replace(times, seconds=times.seconds[periods].mean(axis=0, dtype=np.float32, keepdims=True))
        return row_cumsums(mean.expected(self.paths, np.zeros(self.paths.rows, np.int64)), self.paths.offsets)

    def weighted(self, fleet_share: float) -> Floats:
        """Give the prior in which trips like the fleet's drive some `fleet_share` of the kilometres."""
        km = np.bincount(self.kind, self.prior.sum(axis=1) * self.km, len(KINDS))
        factor = np.array([1 - fleet_share, fleet_share * km[USUAL] / max(km[FLEET], 1e-30), 1], np.float32)
        return np.asarray(self.prior * factor[self.kind, None])


def usual_pool(route_choice: RouteChoice, ends: Ends, slices: Slices, size: int, rng: np.random.Generator) -> Pool:
    """Draw the trips that a gravity model expects.

    Args:
        route_choice: It draws their routes.
        ends: Where they begin and end.
        slices: Those of the day.
        size: At most so many routes are drawn.
        rng: The source of random numbers.

    Returns:
        The pool. Its trips add up to one a day.
    """
    network = route_choice.network
    od, trips = _candidates(network, ends, _CANDIDATES * size, rng)
    directness = _directness(route_choice, ends, od) ** _DIRECTNESS
    chance = (directness * size / max(directness.sum(), 1e-9)).clip(0, 1)
    is_kept = rng.random(len(trips)) < chance
    od, trips = od[:, is_kept], (trips * directness)[is_kept] / chance[is_kept]
    keys = rng.integers(2**63, size=len(trips))
    paths = lane_by_lane(route_choice, od[0], od[1], rng.choice(slices.periods, len(keys)), keys)
    turns_back = np.append(network.is_u_turn, [False, False])[network.graph.arcs_along(*paths)]
    trips *= (paths.sizes > 0) & (row_sums(turns_back, paths.offsets) == 0)
    if not trips.any():
        raise TrajsimError(f"The network joins almost none of its roads for {network.vclass}; mend it.")
    margins = [
        Margin(place[roads], 1.0 * np.bincount(place, weight)[: place[roads].max() + 1], floor=1e-3)
        for place, weight, roads in zip(ends.place, ends.weight, od, strict=True)
    ]
    trips *= ends.weight.sum() / 2 / trips.sum()
    trips = np.minimum(fitted_to(trips, _BALANCING_ROUNDS * margins), _MOST_BALANCED * trips)
    prior = trips[:, None] * np.exp(_TIDE * np.outer(ends.homes[od[0]] - ends.homes[od[1]], slices.tide))
    prior *= slices.share / prior.sum(axis=0)
    return Pool.empty(network, len(slices.share), ends).adding(paths, keys, USUAL, prior)


def _candidates(network: RoadNetwork, ends: Ends, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw `size` pairs of `ends` on a `network` by `rng`, as (2, pairs). Give them and the trips of each."""
    places = ends.place
    totals = [np.bincount(place, weight).astype(float) for place, weight in zip(places, ends.weight, strict=True)]
    first = [np.unique(place, return_index=True)[1] for place in places]
    kind = [own[roads] for own, roads in zip(ends.kind, first, strict=True)]
    xy = [
        np.column_stack([np.bincount(own, axis) / np.bincount(own) for axis in network.centre_xy.T]) for own in places
    ]
    apart_m = np.linalg.norm(xy[0][:, None] - xy[1], axis=2)
    reach_m = _REACH_M * max(apart_m.max() / _CITY_M, 1) ** 0.5
    pairs = (1 + apart_m / np.sqrt(np.outer(reach_m[kind[0]], reach_m[kind[1]]))) ** -_DETERRENCE
    pairs *= np.where(np.outer(kind[0] == MOTORWAY_GATE, kind[1] == MOTORWAY_GATE), _STAYING_ON_THE_MOTORWAY, 1)
    margins = [Margin(np.arange(len(pairs))[:, None], totals[0]), Margin(np.arange(pairs.shape[1]), totals[1])]
    pairs = fitted_to(pairs * np.outer(*totals), _BALANCING_ROUNDS * margins).ravel()
    chance = pairs**_TEMPERING
    pair = _evenly_drawn(chance, size, rng)
    od = []
    for place, weight, total, drawn in zip(places, ends.weight, totals, np.divmod(pair, len(totals[1])), strict=True):
        roads = np.flatnonzero(weight)
        roads = roads[np.argsort(place[roads], kind="stable")]
        at = (np.cumsum(total) - total)[drawn] + rng.uniform(1e-6, 1 - 1e-6, size) * total[drawn]
        od.append(roads[np.searchsorted(np.cumsum(weight[roads]), at).clip(0, len(roads) - 1)])
    return np.stack(od), pairs[pair] / chance[pair]


def _evenly_drawn(chance: Floats, size: int, rng: np.random.Generator) -> Ints:
    running = np.cumsum(chance)
    return np.asarray(np.searchsorted(running, (np.arange(size) + rng.uniform(0.01, 0.99)) / size * running[-1]))


def _directness(route_choice: RouteChoice, ends: Ends, od: Ints) -> Floats:
    """Give the straight distance between each pair `od` of `ends` over its length by road, without a U-turn.

    A trip through a gate begins or ends well outside the map, so it is direct only if it goes on the way that it came.
    """
    network = route_choice.network
    metres = np.where(network.is_u_turn, np.inf, network.length_m[network.graph.head] + 1)
    measure = route_choice if isinstance(route_choice, LogitRouteChoice) else LogitRouteChoice(network)
    length_m = measure.with_costs(metres).least_costs(od[0], od[1]) + network.length_m[od[0]]
    is_gate = ends.kind[[[0], [1]], od] != STREET
    beyond_m = is_gate * _BEYOND_A_GATE * np.linalg.norm(np.ptp(network.centre_xy[od.ravel()], axis=0))
    along = (network.end_xy - network.start_xy)[od]
    along /= np.linalg.norm(along, axis=2, keepdims=True).clip(1e-9)
    start = network.start_xy[od[0]] - beyond_m[0, :, None] * along[0]
    end = network.end_xy[od[1]] + beyond_m[1, :, None] * along[1]
    length_m = length_m + beyond_m.sum(axis=0)
    directness = (np.linalg.norm(end - start, axis=1) / length_m).clip(0.05, 1) * np.isfinite(length_m)
    is_worth_driving = np.where(is_gate.any(axis=0), 1, np.tanh(length_m / _WALK_M / 2) ** (2 / _DIRECTNESS))
    return np.asarray(
        directness
        * is_worth_driving
        * ((od[0] != od[1]) | (np.diff(network.graph.first)[od[0]] == 0) & is_gate.all(axis=0))
    )


def with_the_fleet(
    pool: Pool, fleet: Demand, route_choice: RouteChoice, slices: Slices, rng: np.random.Generator
) -> Pool:
    """Add to a `pool` trips of a `fleet` in some `slices`, which `rng` draws with their `route_choice`."""
    periods = rng.choice(slices.periods, int(pool.paths.rows * _FLEET_ROUTES) + 1)
    od = fleet.draw(route_choice, periods, rng)
    order = np.lexsort(od)  # alike routes lie together, so that evenly spaced draws vary little
    od, periods = od[:, order], periods[order]
    keys = rng.integers(2**63, size=len(periods))
    likelihood = fleet.likelihood(od, slices.periods)  # the fleet goes elsewhere in the morning than in the evening
    likelihood /= likelihood.mean(axis=1, keepdims=True)
    paths = lane_by_lane(route_choice, od[0], od[1], periods, keys)
    return pool.adding(paths, keys, FLEET, likelihood / likelihood.sum(axis=0) * slices.share)


def given_pool(route_choice: RouteChoice, demand: RouteDemand, slices: Slices) -> Pool:
    """Make a pool of a given `demand` in some `slices`. A `route_choice` draws any routes that it lacks."""
    paths = demand.paths
    keys = np.where(demand.keys < 0, np.arange(len(demand.keys)), demand.keys)
    if len(rows := np.flatnonzero(paths.sizes == 0)):
        periods = slices.periods[keys[rows] % len(slices.periods)]
        drawn = lane_by_lane(route_choice, demand.ends[0, rows], demand.ends[1, rows], periods, keys[rows])
        paths = paths.with_rows(rows, drawn)
    prior = demand.weights.T @ slices.shares_of(demand.mix)
    return Pool.empty(route_choice.network, prior.shape[1], None).adding(paths, keys, USUAL, prior)

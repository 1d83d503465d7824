"""The pool of routes among which counts choose: trips within the map, across its edge, and of the fleet."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError, offsets_of, row_cumsums, row_sums
from trajsim.data import Counts
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork, cluster, passes_any
from trajsim.routing import Paths

WITHIN, ENTERING, LEAVING, CROSSING, FLEET, VIA_A_COUNT = KINDS = range(6)
REACH_M = 2800.0  # the chance of a trip falls by a factor e over this distance
_REACH_ACROSS_M = (REACH_M, 8000.0, 8000.0, 1e5)  # by kind
_FINE_ZONES = 300
_FLEET_ROUTES = 0.2  # of the pool
_FREEWAY_SPEED = 21.0  # m/s; no trip begins or ends on a faster road, but at the map's edge
_EDGE_M = 300.0
_CONCAVITY = 0.15
_GATE_SHARE_M = 1100.0  # over the map's width, it gives the trips that enter for each that stays within
_TRIED = 120  # pairs of ends, for a count that few routes pass
_KEPT = 16
_FEWEST_PASSING = 30
_NEARBY = 30  # roads
_MOST_DETOUR = 2.0
_SHORT_DETOUR_S = 90.0
_MOST_SITES = 3000
_VIA_FLOW = 0.05  # of the usual flow at a site


@dataclass(frozen=True, eq=False)
class Pool:
    """Routes, each with the trips that take it in each slice before any count is seen."""

    network: RoadNetwork
    paths: Paths
    keys: Ints
    kind: Ints
    prior: Floats  # (routes, slices)
    zones: list[Ints]  # coarse and fine: each route's origin zone and destination zone, as (2, routes)
    is_of_a_matrix: bool

    def take(self, rows: Ints) -> "Pool":
        """Give the routes at some `rows`."""
        own = {name: getattr(self, name)[rows] for name in ("keys", "kind", "prior")}
        return replace(self, paths=self.paths.take(rows), zones=[each[:, rows] for each in self.zones], **own)

    @cached_property
    def roads(self) -> csr_array:
        """Which roads each route passes, as (routes, roads)."""
        ones = np.ones(len(self.paths.nodes), np.float32)
        return csr_array(
            (ones, self.paths.nodes.copy(), self.paths.offsets.astype(np.int32)), (self.paths.rows, len(self.network))
        )

    @cached_property
    def km(self) -> Floats:
        """The length of each route."""
        return row_sums(self.network.length_m[self.paths.nodes], self.paths.offsets) / 1000

    def exit_s(self, times: TravelTimes, periods: Ints) -> Floats:
        """Give the mean seconds until each road of each route is left, by the `times` of some `periods`."""
        mean = replace(times, seconds=times.seconds[periods].mean(axis=0, dtype=np.float32, keepdims=True))
        return row_cumsums(mean.expected(self.paths, np.zeros(self.paths.rows, np.int64)), self.paths.offsets)

    def weighted(self, fleet_share: float, reach_m: float) -> Floats:
        """Give the prior in which the fleet has some `fleet_share` of the trips, and the others some `reach_m`."""
        if self.is_of_a_matrix:
            return self.prior
        xy = self.network.centre_xy
        apart_m = np.linalg.norm(xy[self.paths.origins] - xy[self.paths.destinations], axis=1)
        factor = np.where(self.kind == WITHIN, np.exp(np.minimum(apart_m / REACH_M - apart_m / reach_m, 3)), 1)
        factor[self.kind == WITHIN] /= factor[self.kind == WITHIN].mean() if (self.kind == WITHIN).any() else 1
        factor *= np.select([self.kind == FLEET, self.kind == VIA_A_COUNT], [fleet_share, 1], 1 - fleet_share)
        return np.asarray(self.prior * factor[:, None], np.float32)


def open_pool(
    route_choice: RouteChoice, fleet: Demand | None, periods: Ints, share: Floats, size: int, rng: np.random.Generator
) -> Pool:
    """Draw routes all over the network.

    Args:
        route_choice: It draws them.
        fleet: The demand of the model that is calibrated, if there is one.
        periods: The period of each slice.
        share: Each slice's share of a day's trips.
        size: About so many routes.
        rng: The source of random numbers.

    Returns:
        The pool. Its prior adds up to one trip a day for the fleet, and to one for all the others.
    """
    network = route_choice.network
    is_joined = _joined(network)
    is_street = is_joined & (network.speed < _FREEWAY_SPEED)
    inner = network.length_m * (is_street if 2 * is_street.sum() > is_joined.sum() else is_joined)
    gates, width_m = _gates(network, is_joined)
    fine, centre_xy = cluster(
        network.centre_xy, network.length_m * is_joined, min(_FINE_ZONES, is_joined.sum() // 4 + 1), 0
    )
    coarse = cluster(centre_xy, np.ones(len(centre_xy)), len(centre_xy) // 5 + 1, 0)[0][fine]
    apart_m = np.linalg.norm(centre_xy[:, None] - centre_xy, axis=2)
    across = min(_GATE_SHARE_M / width_m, 1.0)
    shares = np.array([1, across, across, 2 * across**2])
    shares /= shares.sum()
    groups = []
    for kind, weights in enumerate(np.array([(inner, inner), (gates[0], inner), (inner, gates[1]), gates])):
        pairs = np.outer(*(np.bincount(fine, each, len(centre_xy)) for each in weights)) * np.exp(
            -apart_m / _REACH_ACROSS_M[kind]
        )
        if pairs.any():
            demand = ODDemand.all_day(fine, pairs / pairs.max(), weights)
            try:
                ends = demand.draw(route_choice, np.zeros(int(size * shares[kind]) + 1, np.int64), rng)
            except TrajsimError:  # no way leads from these gates to those
                continue
            groups.append((kind, ends, np.tile(shares[kind] * share / ends.shape[1], (ends.shape[1], 1))))
    if fleet is not None:
        ends = fleet.draw(route_choice, rng.choice(periods, int(size * _FLEET_ROUTES)), rng)
        likelihood = fleet.likelihood(ends, periods)  # the fleet goes elsewhere in the morning than in the evening
        likelihood /= likelihood.mean(axis=1, keepdims=True)
        groups.append((FLEET, ends, likelihood / likelihood.sum(axis=0) * share))
    if not groups:
        raise TrajsimError(f"The network joins almost none of its roads for {network.vclass}; mend it.")
    ends = np.hstack([each for _, each, _ in groups])
    keys = rng.integers(2**63, size=int(ends.shape[1]))
    paths = lane_by_lane(route_choice, ends[0], ends[1], rng.choice(periods, len(keys)), keys)
    kinds = np.concatenate([np.full(each.shape[1], kind) for kind, each, _ in groups])
    prior = np.vstack([each for *_, each in groups]).astype(np.float32)
    pool = Pool(network, paths, keys, kinds, prior, [coarse[ends], fine[ends]], is_of_a_matrix=False)
    order = np.lexsort(fine[ends])  # alike routes lie together, so that evenly spaced draws vary little
    return pool.take(order[paths.sizes[order] > (paths.sizes.max() > 1)])


def matrix_pool(route_choice: RouteChoice, demand: RouteDemand, zone: Ints, prior: Floats, periods: Ints) -> Pool:
    """Route the `demand` of a matrix by a `route_choice` in some `periods`, given each road's `zone` and a `prior`."""
    paths = lane_by_lane(route_choice, demand.ends[0], demand.ends[1], periods[demand.keys % len(periods)], demand.keys)
    kinds = np.full(paths.rows, WITHIN)
    pool = Pool(route_choice.network, paths, demand.keys, kinds, prior, [zone[demand.ends]], is_of_a_matrix=True)
    return pool.take(np.flatnonzero(paths.sizes))


def with_routes_via(
    pool: Pool, counts: Counts, route_choice: RouteChoice, period: int, rng: np.random.Generator
) -> Pool:
    """Add routes through the sites that few routes pass.

    Args:
        pool: The routes so far. Those of a matrix keep their ends; others may begin or end near the site.
        counts: The sites.
        route_choice: It draws the way to each site, and on from it.
        period: When it does so.
        rng: The source of random numbers.

    Returns:
        The pool, with the new routes at a small weight.
    """
    network = pool.network
    route, site, _ = counts.passes(pool.paths, np.zeros(len(pool.paths.nodes)))
    passing = np.bincount(site, minlength=len(counts.sites))
    busiest = np.zeros(len(counts.sites))
    np.maximum.at(busiest, counts.site, counts.per_hour)
    wanting = np.flatnonzero((busiest > 0) & (passing < np.maximum(_FEWEST_PASSING, busiest / 4)))
    wanting = wanting[np.argsort(-busiest[wanting] / (passing[wanting] + 1), kind="stable")[:_MOST_SITES]]
    is_joined = _joined(network)
    ways = [_way(network, *link, counts.sites[each].via) for each in wanting for link in counts.sites[each].links]
    ways = [way for way in ways if is_joined[way].all()]
    links = [(way[0], way[-1]) for way in ways]
    if not links:
        return pool
    via = np.repeat(np.array(links, np.int32), _TRIED, axis=0).T
    parent = rng.integers(pool.paths.rows, size=len(links) * _TRIED)
    ends = np.stack([pool.paths.origins[parent], pool.paths.destinations[parent]])
    if not pool.is_of_a_matrix:
        roads = np.flatnonzero(is_joined)
        near = KDTree(network.centre_xy[roads]).query(
            network.centre_xy[via[0, ::_TRIED]], range(1, min(_NEARBY, len(roads)) + 1)
        )[1]
        nearby = roads[near[np.arange(len(parent)) // _TRIED, rng.integers(near.shape[1], size=len(parent))]]
        end = rng.integers(2, size=len(parent))
        ends[end, np.arange(len(parent))] = np.where(
            rng.random(len(parent)) < 0.2, via[end, np.arange(len(parent))], nearby
        )
    direct = route_choice.least_costs(*ends)
    by_way = (
        route_choice.least_costs(ends[0], via[0])
        + route_choice.least_costs(*via)
        + route_choice.least_costs(via[1], ends[1])
    )
    detour = np.where(
        np.isfinite(by_way) & (by_way <= _MOST_DETOUR * direct + _SHORT_DETOUR_S), by_way, np.inf
    ) - np.nan_to_num(direct)
    best = (
        np.argsort(detour.reshape(-1, _TRIED), axis=1, kind="stable")[:, :_KEPT]
        + _TRIED * np.arange(len(links))[:, None]
    ).ravel()
    best = best[np.isfinite(detour[best])]
    keys = rng.integers(2**63, size=len(best))
    periods = np.full(len(best), period)
    there = lane_by_lane(route_choice, ends[0, best], via[0, best], periods, keys)
    onward = lane_by_lane(route_choice, via[1, best], ends[1, best], periods, keys)
    across = Paths(np.concatenate(ways).astype(np.int32), offsets_of(np.array([len(way) for way in ways])))
    paths, is_sound = _end_to_end(network, there, across.take(best // _TRIED), onward)
    total = pool.prior.sum(axis=1) * (pool.kind != FLEET)
    usual = np.median(np.bincount(site, total[route])[np.unique(site)]) if len(site) else total.sum() / 10
    by_slice = pool.prior[parent[best]] if pool.is_of_a_matrix else np.tile(pool.prior.sum(axis=0), (len(best), 1))
    prior = (by_slice / by_slice.sum(axis=1, keepdims=True) * _VIA_FLOW * usual / _KEPT).astype(np.float32)
    zones = [np.hstack([each, each[:, parent[best]]]) for each in pool.zones]
    more = Pool(
        network, Paths.concat([pool.paths, paths]), np.append(pool.keys, keys),
        np.append(pool.kind, np.full(len(best), VIA_A_COUNT)), np.vstack([pool.prior, prior]), zones,
        pool.is_of_a_matrix,
    )  # fmt: skip
    return more.take(np.flatnonzero(np.append(np.ones(pool.paths.rows, np.bool_), is_sound)))


def _way(network: RoadNetwork, road: int, onto: int, via: tuple[int, ...]) -> list[int]:
    """Give the fewest roads that pass a link: its `road`, and for a turn any of `via` and then the one it is `onto`."""
    if onto < 0:
        return [road]
    graph = network.graph
    unseen = set(via)
    ways = [[road]]
    for way in ways:  # the list grows, breadth first
        following = graph.head[graph.first[way[-1]] : graph.first[way[-1] + 1]].tolist()
        if onto in following:
            return [*way, onto]
        ways += [[*way, each] for each in following if each in unseen]
        unseen.difference_update(following)
    return [road, onto]


def _end_to_end(network: RoadNetwork, *parts: Paths) -> tuple[Paths, Bools]:
    """Join the paths in each row of some `parts`, each of which begins with the road that the one before ends with.

    Tell which results are legal and have no loop.
    """
    rows = Paths.concat(parts).take(np.arange(len(parts) * parts[0].rows).reshape(len(parts), -1).T.ravel())
    joined = Paths(rows.nodes, rows.offsets[:: len(parts)].copy()).without_loops()
    sizes = np.array([part.sizes for part in parts])
    is_sound = sizes.all(axis=0) & (joined.sizes == (sizes - 1).sum(axis=0) + 1)
    is_sound &= row_sums(network.graph.arcs_along(*joined) < -1, joined.offsets) == 0
    return joined, is_sound & ~passes_any(network.impossible_runs, *joined) if network.impossible_runs else is_sound


def _joined(network: RoadNetwork) -> Bools:
    """Tell which roads are in the largest part that turns hold together, whichever way they lead."""
    graph = network.graph
    turns = csr_array((np.ones(len(graph.head)), (graph.tail, graph.head)), (len(network),) * 2)
    part = csgraph.connected_components(turns, connection="weak")[1]
    return np.asarray(network.allowed & (part == np.bincount(part[network.allowed]).argmax()))


def _gates(network: RoadNetwork, is_joined: Bools) -> tuple[Array, float]:
    """Weigh the roads by which traffic enters the map and leaves it, which are dead ends at its edge.

    Give its width.
    """
    tables = network.tables
    junctions = np.stack([tables.from_junction, tables.to_junction])
    points = shapely.points(tables.junction_xy)
    outline = shapely.concave_hull(shapely.multipoints(points[np.unique(junctions[:, is_joined])]), ratio=_CONCAVITY)
    is_near = shapely.distance(outline.boundary if outline.area else outline, points) < _EDGE_M
    ways = np.stack(
        [np.bincount(roads, ~network.is_u_turn, len(network)) for roads in (network.graph.head, network.graph.tail)]
    )
    weight = network.lanes * np.minimum(network.speed / 14, 2.2) ** 4
    return ((ways == 0) & is_near[junctions] & is_joined) * weight, max(float(outline.area) ** 0.5, 1.0)

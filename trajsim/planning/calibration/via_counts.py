"""The routes that pass the sites which the prior leaves all but empty."""

import numpy as np
from scipy.spatial import KDTree

from trajsim._support import Bools, offsets_of, row_sums
from trajsim.data import Counts
from trajsim.models.route_choice import RouteChoice, lane_by_lane
from trajsim.network import RoadNetwork, passes_any
from trajsim.planning.calibration.pool import FLEET, VIA_A_COUNT, Pool
from trajsim.routing import Paths

_TRIED = 120  # pairs of ends, for a count that few routes pass
_KEPT = 16
_FEWEST_PASSING = 30
_NEARBY = 30  # roads
_MOST_DETOUR = 2.0
_SHORT_DETOUR_S = 90.0
_MOST_SITES = 3000
_VIA_FLOW = 0.05  # of the usual flow at a site


def with_routes_via(
    pool: Pool, counts: Counts, route_choice: RouteChoice, period: int, rng: np.random.Generator
) -> Pool:
    """Add routes through the sites that few routes pass.

    Args:
        pool: The routes so far. Those of a given demand keep their ends; others may begin or end near the site.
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
    ways = [_way(network, *link, counts.sites[each].via) for each in wanting for link in counts.sites[each].links]
    ways = [way for way in ways if network.allowed[way].all()]
    links = [(way[0], way[-1]) for way in ways]
    if not links:
        return pool
    via = np.repeat(np.array(links, np.int32), _TRIED, axis=0).T
    parent = rng.integers(pool.paths.rows, size=len(links) * _TRIED)
    ends = np.stack([pool.paths.origins[parent], pool.paths.destinations[parent]])
    if pool.ends:  # half of the ends move near the site, and most of those very near
        for end, weight in enumerate(pool.ends.weight):
            roads = np.flatnonzero(weight)
            rows = np.flatnonzero(rng.random(len(parent)) < 0.5)
            nearest = range(1, min(_NEARBY, len(roads)) + 1)
            near = KDTree(network.centre_xy[roads]).query(network.centre_xy[via[end, ::_TRIED]], nearest)[1]
            ends[end, rows] = roads[near[rows // _TRIED, (near.shape[1] * rng.random(len(rows)) ** 3).astype(int)]]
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
    by_slice = np.tile(pool.prior.sum(axis=0), (len(best), 1)) if pool.ends else pool.prior[parent[best]]
    prior = by_slice / by_slice.sum(axis=1, keepdims=True) * _VIA_FLOW * usual / _KEPT
    return pool.adding(paths, keys, VIA_A_COUNT, prior * is_sound[:, None])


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

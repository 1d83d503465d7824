"""Journey times along the routes that a user names."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from trajsim._support import Ints, TrajsimError, has_next, row_of
from trajsim.evaluation.junctions.measuring import delay_on_roads
from trajsim.evaluation.junctions.period import Period
from trajsim.evaluation.junctions.places import Places
from trajsim.loading import LinkFlows
from trajsim.routing import hierarchy_of, least_paths


def routes_of(wanted: Mapping[str, Sequence[str]], places: Places) -> list[dict[str, Ints]]:
    """Give the roads of each route that is `wanted`, on each side of some `places` that has a way for it.

    The fastest way at the speed limits joins its edges. A side that lacks one between the two ends passes over it.
    """
    sides: list[dict[str, Ints]] = [{} for _ in places.networks]
    for name, edges in wanted.items():
        if isinstance(edges, str) or len(edges) < 2:
            raise TrajsimError(f"The route {name!r} needs its first and its last edge; add them to `routes`.")
        stops = np.array([_stop(edge, places, int(at > 0)) for at, edge in enumerate(edges)], np.int32)
        for routes, own, network in zip(sides, stops.T, places.networks, strict=True):
            if min(own[[0, -1]]) >= 0:
                own = own[own >= 0]
                legs = least_paths(hierarchy_of(network).customise(network.fastest_costs), own[:-1], own[1:])
                if legs.sizes.all():
                    routes[name] = np.append(legs.nodes[has_next(legs.offsets)], own[-1])
        if not any(name in routes for routes in sides):
            raise TrajsimError(
                f"The route {name!r} has no way from {edges[0]} to {edges[-1]}; check its edges' directions."
            )
    return sides


def _stop(edge: str, places: Places, end: int) -> list[int]:
    """Find the road of each side of some `places` at which an `edge` begins (`end` 0) or ends (1), or give -1.

    Where a scheme has split or joined roads, it is the end of the stretch that both sides have.
    """
    roads = [each.index_of([edge])[0] if edge in each.tables.edge_ids else -1 for each in places.networks]
    roads = [
        int(road) if road >= 0 and each.allowed[road] else -1 for road, each in zip(roads, places.networks, strict=True)
    ]
    if max(roads) < 0:
        raise TrajsimError(f"A route has the edge {edge!r}, which the network lacks or closes; correct `routes`.")
    if not (changes := places.changes):
        return roads
    old = roads[1] if roads[1] >= 0 else changes.old_ends[end, roads[0]]
    if old < 0 or (new := changes.new_ends[end, old]) < 0 or changes.old_ends[end, new] < 0:
        return roads
    return [int(new), int(changes.old_ends[end, new])]


def journeys(run: LinkFlows, routes: Mapping[str, Ints], period: Period) -> pd.DataFrame:
    """Time some `routes` by the vehicles of a `run` that set out in a `period`.

    Each road takes the mean time of those that turn as the route does, or else of all on it. One that nobody drove
    takes its time at the speed limit, and `share_driven` tells how much of the length is not such.
    """
    trips = run.trips
    network = trips.network
    turn = run.turn_taken()
    is_counted = period.holds(trips)
    rows = is_counted[row_of(trips.offsets)] & run.is_reached
    delay_s = pd.Series(delay_on_roads(run, turn)[rows])
    of_turns, of_roads = (delay_s.groupby(each[rows]).mean() for each in (turn, trips.edges))
    figures = {}
    for name, roads in routes.items():
        own = of_turns.reindex(np.append(roads[:-1].astype(np.int64) * len(network) + roads[1:], -2)).to_numpy()
        own = np.where(np.isnan(own), of_roads.reindex(roads), own)
        # A queue on its first road may reach beyond the map.
        waiting_s = run.waiting_s[is_counted & (trips.first_edge == roads[0])].sum()
        waiting_s /= max(np.sum(rows & (trips.edges == roads[0])), 1)
        figures[name] = {
            "time_s": waiting_s + np.sum(network.free_flow_s[roads] + np.nan_to_num(own)),
            "km": network.length_m[roads].sum() / 1000,
            "share_driven": np.average(np.isfinite(own), weights=network.length_m[roads]),
        }
    return pd.DataFrame.from_dict(figures, "index", columns=["time_s", "km", "share_driven"], dtype=float)

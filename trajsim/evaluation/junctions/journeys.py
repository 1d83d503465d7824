"""Journey times along the routes that a user names."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from trajsim._support import Ints, TrajsimError, has_next, row_of
from trajsim.evaluation.junctions.measuring import delay_on_roads
from trajsim.evaluation.junctions.period import Period
from trajsim.evaluation.junctions.places import Places
from trajsim.loading import LinkFlows
from trajsim.network import RoadNetwork
from trajsim.routing import hierarchy_of, least_paths


def routes_of(wanted: Mapping[str, Sequence[str]], places: Places, side: int) -> dict[str, Ints]:
    """Give the roads of each route that is `wanted`, on one `side` of some `places`.

    The fastest way at the speed limits joins its edges. One that this side lacks is passed over, or if the route
    begins or ends there, the nearest road stands in.
    """
    network = places.networks[side]
    routes = {}
    for name, edges in wanted.items():
        if isinstance(edges, str) or len(edges) < 2:
            raise TrajsimError(f"The route {name!r} needs its first and its last edge; add them to `routes`.")
        stops = [_stop(edge, places, side, at in (0, len(edges) - 1), at > 0) for at, edge in enumerate(edges)]
        routes[name] = _joined(name, np.array([stop for stop in stops if stop >= 0], np.int32), network)
    return routes


def _stop(edge: str, places: Places, side: int, is_needed: bool, end: bool) -> int:
    """Find an `edge` on a `side` of some `places`, by its start or its `end`. Unless it `is_needed`, -1 is none."""
    known = [
        at
        for at, each in enumerate(places.networks)
        if edge in each.tables.edge_ids and each.allowed[each.index_of([edge])[0]]
    ]
    if not known:
        raise TrajsimError(f"A route has the edge {edge!r}, which the network lacks or closes; correct `routes`.")
    # The base's edge goes first, as a scheme may have split it and kept its id for one part.
    road = int(places.networks[known[-1]].index_of([edge])[0])
    if known[-1] == side or not (changes := places.changes):
        return road
    exact, nearest = (changes.old_ends, changes.nearest_old) if side else (changes.new_ends, changes.serving[int(end)])
    return int(exact[int(end), road] if exact[int(end), road] >= 0 or not is_needed else nearest[road])


def _joined(name: str, stops: Ints, network: RoadNetwork) -> Ints:
    legs = least_paths(hierarchy_of(network).customise(network.fastest_costs), stops[:-1], stops[1:])
    if not legs.sizes.all():
        start, end = network.edge_ids.take(stops[legs.sizes.argmin() :][:2]).to_pylist()
        raise TrajsimError(f"The route {name!r} has no way from {start} to {end}; check the edges' directions.")
    return np.append(legs.nodes[has_next(legs.offsets)], stops[-1])


def journeys(run: LinkFlows, routes: Mapping[str, Ints], period: Period) -> pd.DataFrame:
    """Time some `routes` by the vehicles of a `run` that set out in a `period`.

    Each road takes the mean time of those that turn as the route does, or else of all on it. One that nobody drove
    takes its time at the speed limit, and `share_driven` tells how much of the length is not such.
    """
    trips = run.trips
    network = trips.network
    is_taken = has_next(trips.offsets) & np.roll(run.is_reached, -1)
    turn = np.where(is_taken, trips.edges.astype(np.int64) * len(network) + np.roll(trips.edges, -1), -1)
    rows = period.holds(trips)[row_of(trips.offsets)] & run.is_reached
    delay_s = pd.Series(delay_on_roads(run, turn)[rows])
    of_turns, of_roads = (delay_s.groupby(each[rows]).mean() for each in (turn, trips.edges))
    figures = {}
    for name, roads in routes.items():
        own = of_turns.reindex(np.append(roads[:-1].astype(np.int64) * len(network) + roads[1:], -2)).to_numpy()
        own = np.where(np.isnan(own), of_roads.reindex(roads), own)
        figures[name] = {
            "time_s": np.sum(network.free_flow_s[roads] + np.nan_to_num(own)),
            "km": network.length_m[roads].sum() / 1000,
            "share_driven": np.average(np.isfinite(own), weights=network.length_m[roads]),
        }
    return pd.DataFrame.from_dict(figures, "index", columns=["time_s", "km", "share_driven"])

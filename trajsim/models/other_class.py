"""The same trips, made by another class of vehicle."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from trajsim._support import Floats, Ints, Report, TrajsimError, row_cumsums, row_sums
from trajsim.data import Trips
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import lane_by_lane
from trajsim.network import NO_ARC, RoadNetwork, passes_any
from trajsim.routing import Paths


def trips_for_class(trips: Trips, vclass: str) -> Trips:
    """Give `trips` routes that the class `vclass` may drive.

    A trip keeps its route if it can, and otherwise takes the fastest. An end that the class can't reach moves to the
    nearest road that it can. The report counts both.
    """
    view = trips.network.view(vclass)
    is_barred = ~view.allowed[trips.edges] | (view.graph.arcs_along(*trips.paths) == NO_ARC)
    is_barred = row_sums(is_barred, trips.offsets) > 0
    rows = np.flatnonzero(
        is_barred | passes_any(view.impossible_runs, *trips.paths) if view.impossible_runs else is_barred
    )
    if not len(rows):
        return replace(trips, report=Report())
    fastest = _fastest(view)
    wanted = np.stack([trips.first_edge[rows], trips.last_edge[rows]])
    ends = np.where(view.allowed[wanted], wanted, _nearest(view, wanted))
    paths = lane_by_lane(fastest, ends[0], ends[1], 0 * rows, rows)
    lost = np.flatnonzero(paths.sizes == 0)
    ends[:, lost] = _nearest(view, wanted[:, lost])
    paths = paths.with_rows(lost, lane_by_lane(fastest, ends[0, lost], ends[1, lost], 0 * lost, lost))
    if not paths.sizes.all():
        raise TrajsimError(
            f"The network has no route for {vclass} near trip {trips.trip_id[rows[paths.sizes.argmin()]]}; mend it."
        )
    pace = trips.duration_s[rows] / row_sums(trips.network.free_flow_s[trips.edges], trips.offsets)[rows]
    exit_s = row_cumsums(view.free_flow_s[paths.nodes] * np.repeat(pace, paths.sizes), paths.offsets)
    figures = {"rerouted_for_their_class": len(rows), "ends_moved_for_their_class": int(np.sum(ends != wanted))}
    return replace(with_routes(trips, rows, paths, exit_s), report=Report(figures))


def with_routes(trips: Trips, rows: Ints, paths: Paths, exit_s: Floats) -> Trips:
    """Give `trips` in which those at some `rows` have other `paths`, with these `exit_s`."""
    times = Paths(trips.exit_s, trips.offsets).with_rows(rows, Paths(np.asarray(exit_s, np.float32), paths.offsets))  # type: ignore[arg-type]
    return replace(
        trips,
        edges=trips.paths.with_rows(rows, paths).nodes,
        offsets=times.offsets,
        exit_s=times.nodes.astype(np.float32),
    )


@lru_cache(8)
def _fastest(view: RoadNetwork) -> LogitRouteChoice:
    return LogitRouteChoice(view, scale_s=0)


def _nearest(view: RoadNetwork, roads: Ints) -> Ints:
    """Give for each of some `roads` the nearest from which the class of a `view` reaches most of its network."""
    from scipy.spatial import KDTree

    joined = np.flatnonzero(view.main_part)
    return np.where(
        view.main_part[roads], roads, joined[KDTree(view.centre_xy[joined]).query(view.centre_xy[roads])[1]]
    )

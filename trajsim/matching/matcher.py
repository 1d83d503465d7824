"""Match one shard of GPS tracks: cut them, find the candidate roads, choose among those, and share out the time."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, ranges, row_of, row_sums
from trajsim.matching import cutting
from trajsim.matching.candidates import Candidates, candidates_for, road_grid
from trajsim.matching.viterbi import Roads, best_routes
from trajsim.network import RoadNetwork

_OFF_MAP_M = 300.0  # a run that travels this far with no road near it has left the map
_SHORTEST_TRIP_M = 100.0
_QUALITY_SCALE_M = 30.0


class Tracks(NamedTuple):
    """Fixes as in `Traces`. Ids are left behind, so that they never reach a cluster."""

    lon: Floats
    lat: Floats
    time_ms: Ints
    offsets: Ints


class Routes(NamedTuple):
    """The timed routes that one shard gives."""

    track: Ints  # per route
    depart_ms: Ints
    quality: Floats
    sizes: Ints
    edges: Ints  # of all routes, end to end
    exit_s: Floats
    status_counts: Ints  # the number of fixes with each status of `cutting`


class Matcher:
    """A job for `worker_pool`. Its shard is some tracks, and the stop that cuts them if they are logs and not trips."""

    def __init__(self, network: RoadNetwork, radius_m: float) -> None:
        self.network = network
        self.grid = road_grid(network, radius_m)
        self.roads = Roads.of(network)

    def __call__(self, shard: tuple[Tracks, float | None]) -> Routes:
        """Match the tracks of `shard`, and give the routes that are long enough to be trips."""
        (lon, lat, time_ms, offsets), stop_s = shard
        xy = np.nan_to_num(self.network.to_xy(lon, lat), posinf=1e12, neginf=1e12)
        status, begins = cutting.cut(xy, time_ms / 1000, offsets, stop_s=stop_s)
        chosen = np.flatnonzero(status == cutting.USED)
        states = candidates_for(self.grid, xy[chosen])
        on_road = states.size > 0
        status[chosen[~on_road]] = cutting.OFF_ROAD
        ends = _run_ends(xy[chosen], begins[chosen], on_road)
        fixes = chosen[on_road]
        states = Candidates._make(column[on_road] for column in states)
        matched = best_routes(self.roads, time_ms[fixes] / 1000, xy[fixes], ends, states)

        # Leave out the fixes that the routes skip, and time the routes by the rest.
        on_route = np.flatnonzero(matched.place >= 0)
        status[fixes[matched.place < 0]] = cutting.OUTLIER
        fixes = fixes[on_route]
        place = matched.place[on_route]
        state = matched.state[on_route]
        fix_offsets = np.append(np.flatnonzero(matched.starts[on_route]), len(fixes))
        edge_offsets = np.append(place[fix_offsets[:-1]], len(matched.roads))
        share = states.share[on_route, state]
        distance = states.distance_m[on_route, state]
        start = fixes[fix_offsets[:-1]]
        end = fixes[fix_offsets[1:] - 1]
        exit_s = _exit_times(self.network, matched.roads, edge_offsets, place, share, time_ms[fixes], fix_offsets)

        # The quality is the mean closeness of a route's fixes, with 0 for each that was tried but left out.
        tried = np.searchsorted(chosen, end) - np.searchsorted(chosen, start) + 1
        quality = row_sums(np.exp(-((distance / _QUALITY_SCALE_M) ** 2) / 2), fix_offsets) / tried
        is_trip = _spans_a_trip(xy[fixes], fix_offsets)
        status[fixes[~is_trip[row_of(fix_offsets)]]] = cutting.STRANDED
        # A fix that was too close to its neighbour to be matched shares that neighbour's status.
        close = np.flatnonzero(status == cutting.CLOSE)
        status[close] = status[chosen[np.searchsorted(chosen, close) - 1]]
        sizes = np.diff(edge_offsets)[is_trip]
        kept, _ = ranges(edge_offsets[:-1][is_trip], sizes)
        return Routes(
            row_of(offsets)[start[is_trip]],
            time_ms[start[is_trip]],
            quality[is_trip].astype(np.float32),
            sizes,
            matched.roads[kept],
            exit_s[kept],
            np.bincount(status, minlength=cutting.STATUS_COUNT),
        )


def _run_ends(xy: Floats, begins: Bools, on_road: Bools) -> Bools:
    """For each fix near a road, tell whether its run ends there or next leaves the map."""
    off_road_m = np.hypot(*np.diff(xy, axis=0).T).clip(max=1e4) * (~on_road[1:] & ~on_road[:-1])
    strayed = np.append(0, np.cumsum(off_road_m))[on_road]
    run = np.cumsum(begins)[on_road]
    ends: Bools = (np.diff(run, append=-1) != 0) | (np.diff(strayed, append=0) >= _OFF_MAP_M)
    return ends


def _exit_times(
    network: RoadNetwork, edges: Ints, edge_offsets: Ints, place: Ints, share: Floats, time_ms: Ints, fix_offsets: Ints
) -> Floats:
    """Share the time between two fixes among the roads between them, by their free-flow times."""
    if not len(edges):
        return np.empty(0, np.float32)
    road_s = network.free_flow_s[edges]
    road_end = np.cumsum(road_s)
    # Fixes stay strictly inside their road, so that no route's times run into the next one's.
    fix_at = np.maximum.accumulate(road_end[place] - (1 - share.clip(0.001, 0.999)) * road_s[place])
    elapsed = (time_ms - time_ms[fix_offsets[:-1]][row_of(fix_offsets)]) / 1000
    exit_s = np.interp(road_end, fix_at, elapsed)
    exit_s[edge_offsets[1:] - 1] = elapsed[fix_offsets[1:] - 1]
    return np.round(exit_s, 2).astype(np.float32)


def _spans_a_trip(xy: Floats, offsets: Ints) -> Bools:
    """For each route, tell whether its fixes spread far enough to be a trip."""
    extent = np.maximum.reduceat(xy, offsets[:-1]) - np.minimum.reduceat(xy, offsets[:-1])
    spans: Bools = np.hypot(*extent.T) >= _SHORTEST_TRIP_M
    return spans

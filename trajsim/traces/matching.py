"""`match`: GPS traces to continuous, timed routes."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim.arrays import Bools, Floats, Ints
from trajsim.compiled import in_parallel
from trajsim.errors import TrajsimError
from trajsim.network import RoadNetwork
from trajsim.progress import stage
from trajsim.ragged import offsets_of, ranges, row_of, row_sums
from trajsim.traces import cutting
from trajsim.traces.candidates import Candidates, RoadGrid, candidates_for, road_grid
from trajsim.traces.table import SWAPPED, Traces, listed
from trajsim.traces.viterbi import Roads, best_routes
from trajsim.trips import Trips

_SHARD_FIXES = 20_000
_OFF_MAP_M = 300.0  # a run that travels this far with no road near it has left the map
_SHORTEST_TRIP_M = 100.0
_QUALITY_SCALE_M = 30.0


class _Routes(NamedTuple):
    """What one shard of tracks comes to."""

    track: Ints  # per route
    depart_ms: Ints
    quality: Floats
    sizes: Ints
    edges: Ints
    exit_s: Floats
    fates: Ints  # fixes by fate


@dataclass(frozen=True)
class _Matcher:
    network: RoadNetwork
    grid: RoadGrid
    roads: Roads
    stop_s: float | None


def match(
    traces: Traces, network: RoadNetwork, *, radius_m: float = 50.0, stop_s: float = 300.0, fares_only: bool = True
) -> Trips:
    """Match GPS to the roads within `radius_m` of each fix.

    Logs without trip ids are cut into trips at stops and gaps of `stop_s` or more. Of a cab with an `occupied` flag
    only the fares are kept, if `fares_only`. Each trip gets a `quality` from 0 to 1, and the result's `report` counts
    what was left out, by cause.
    """
    if not (0 < radius_m <= 1000 and stop_s > 0):
        raise TrajsimError("The search radius must be between 0 and 1000 m, and the stop time positive.")
    traces = traces.driven_by(network.vclass, fares_only=fares_only)
    grid = road_grid(network, float(radius_m))
    _require_overlap(traces, network, grid)
    with stage("Matching GPS to roads", len(traces)) as advance:
        roads = Roads.of(network)
        matcher = _Matcher(network, grid, roads, stop_s if traces.trip_id is None else None)
        firsts = np.searchsorted(traces.offsets, np.arange(0, len(traces), _SHARD_FIXES))
        bounds = np.unique(np.append(firsts, len(traces.offsets) - 1))

        def work(start: int, stop: int) -> list[_Routes]:
            shards = []
            for shard in range(start, stop):
                shards.append(_match_tracks(matcher, traces, bounds[shard], bounds[shard + 1]))
                advance(int(shards[-1].fates.sum()))
            return shards

        shards = [shard for piece in in_parallel(work, len(bounds) - 1, least=1) for shard in piece]
    return _as_trips(_Routes(*map(np.concatenate, zip(*shards, strict=True))), traces, network)


def _require_overlap(traces: Traces, network: RoadNetwork, grid: RoadGrid) -> None:
    """Name the cause when the GPS and the network have nothing to do with each other."""
    if not len(traces):
        raise TrajsimError(f"No GPS fix is usable ({listed(traces.dropped)}); check the file.")
    sample = slice(None, None, max(1, len(traces) // 200_000))
    lon, lat = traces.lon[sample], traces.lat[sample]
    if candidates_for(grid, network.to_xy(lon, lat)).size.any():
        return
    if candidates_for(grid, network.to_xy(lat, lon)).size.any():
        raise TrajsimError(SWAPPED)
    there = network.to_lonlat(np.median(network.centre_xy, axis=0, keepdims=True))[0]
    raise TrajsimError(
        f"The GPS (around longitude {np.median(lon):.3f}, latitude {np.median(lat):.3f}) is far from every "
        f"road of the network (around {there[0]:.3f}, {there[1]:.3f}); use a network that covers it."
    )


def _match_tracks(matcher: _Matcher, traces: Traces, first: int, stop: int) -> _Routes:
    part = slice(traces.offsets[first], traces.offsets[stop])
    offsets, time_ms = traces.offsets[first : stop + 1] - part.start, traces.time_ms[part]
    xy = np.nan_to_num(matcher.network.to_xy(traces.lon[part], traces.lat[part]), posinf=1e12, neginf=1e12)
    fate, begins = cutting.cut(xy, time_ms / 1000, offsets, stop_s=matcher.stop_s)
    chosen = np.flatnonzero(fate == cutting.USED)
    states = candidates_for(matcher.grid, xy[chosen])
    on_road = states.size > 0
    fate[chosen[~on_road]] = cutting.OFF_ROAD
    ends = _run_ends(xy[chosen], begins[chosen], on_road)
    fixes, states = chosen[on_road], Candidates._make(column[on_road] for column in states)
    matched = best_routes(matcher.roads, time_ms[fixes] / 1000, xy[fixes], ends, states)

    on_route = np.flatnonzero(matched.place >= 0)
    fate[fixes[matched.place < 0]] = cutting.OUTLIER
    fixes, place, state = fixes[on_route], matched.place[on_route], matched.state[on_route]
    fix_offsets = np.append(np.flatnonzero(matched.starts[on_route]), len(fixes))
    edge_offsets = np.append(place[fix_offsets[:-1]], len(matched.roads))
    share, distance = states.share[on_route, state], states.distance_m[on_route, state]
    start, end = fixes[fix_offsets[:-1]], fixes[fix_offsets[1:] - 1]
    exit_s = _exit_times(matcher.network, matched.roads, edge_offsets, place, share, time_ms[fixes], fix_offsets)

    tried = np.searchsorted(chosen, end) - np.searchsorted(chosen, start) + 1
    quality = row_sums(np.exp(-((distance / _QUALITY_SCALE_M) ** 2) / 2), fix_offsets) / tried
    is_trip = _spans_a_trip(xy[fixes], fix_offsets)
    fate[fixes[~is_trip[row_of(fix_offsets)]]] = cutting.STRANDED
    # A fix that was too close to its neighbour to be matched shares that neighbour's lot.
    close = np.flatnonzero(fate == cutting.CLOSE)
    fate[close] = fate[chosen[np.searchsorted(chosen, close) - 1]]
    sizes = np.diff(edge_offsets)[is_trip]
    kept, _ = ranges(edge_offsets[:-1][is_trip], sizes)
    return _Routes(
        first + row_of(offsets)[start[is_trip]],
        time_ms[start[is_trip]],
        quality[is_trip].astype(np.float32),
        sizes,
        matched.roads[kept],
        exit_s[kept],
        np.bincount(fate, minlength=cutting.STRANDED + 1)[None],
    )


def _run_ends(xy: Floats, begins: Bools, on_road: Bools) -> Bools:
    """For each fix near a road, whether its run ends there or next leaves the map."""
    off_road_m = np.hypot(*np.diff(xy, axis=0).T).clip(max=1e4) * (~on_road[1:] & ~on_road[:-1])
    strayed, run = np.append(0, np.cumsum(off_road_m))[on_road], np.cumsum(begins)[on_road]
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
    extent = np.maximum.reduceat(xy, offsets[:-1]) - np.minimum.reduceat(xy, offsets[:-1])
    spans: Bools = np.hypot(*extent.T) >= _SHORTEST_TRIP_M
    return spans


def _as_trips(routes: _Routes, traces: Traces, network: RoadNetwork) -> Trips:
    fates = routes.fates.sum(axis=0)
    dropped = dict(+Counter(traces.dropped | {why: int(fates[fate]) for fate, why in cutting.CAUSES.items()}))
    if not len(routes.track):
        raise TrajsimError(
            f"No trip could be matched ({listed(dropped)}); check that the network covers the GPS, "
            "and that --columns names the vehicle or trip id."
        )
    extras = {"quality": pa.array(routes.quality)}
    if traces.person_id is not None:
        extras = {"person_id": traces.person_id.take(routes.track), **extras}
    if traces.trip_id is None:
        ids = pa.array(np.arange(len(routes.track))).cast(pa.string())
    else:
        ids = distinct_ids(traces.trip_id.take(routes.track))
        if (later := np.diff(routes.track, prepend=-1) == 0).any():
            extras["piece_of"] = ids.take(pa.array(np.searchsorted(routes.track, routes.track), mask=~later))
    trips = Trips(network, ids, routes.depart_ms, routes.edges, offsets_of(routes.sizes), routes.exit_s)
    pieces = np.bincount(routes.track, minlength=len(traces.offsets) - 1)
    report = {
        "rows": len(traces) + sum(traces.dropped.values()),
        "rows_matched": int(fates[cutting.USED]),
        "rows_dropped": dropped,
        "tracks": len(pieces),
        "tracks_without_a_trip": int(np.count_nonzero(pieces == 0)),
        "tracks_cut": int(np.count_nonzero(pieces > 1)),
        "trips": len(trips),
        "median_quality": round(float(np.median(routes.quality)), 3),
    }
    return replace(trips, extras=extras, report=report)


def distinct_ids(ids: pa.StringArray) -> pa.StringArray:
    """Where an id recurs, as the pieces of a cut trip do, add #2, #3 and so on."""
    if pc.count_distinct(ids).as_py() == len(ids):
        return ids
    names = ids.to_pylist()
    taken, seen = set(names), Counter[str]()
    for row, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}#{seen[name]}" in taken:
                seen[name] += 1
            names[row] = f"{name}#{seen[name]}"
    return pa.array(names, pa.string())

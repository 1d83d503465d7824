"""Simulated drivers with habits that a shortest path lacks, and the noisy GPS they leave."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, Ints, clock, offsets_of, ranges, row_cumsums, row_of
from trajsim.data import Trips
from trajsim.evaluation.baselines import Baselines
from trajsim.network import RoadNetwork

_FIRST_DAY = np.datetime64("2024-05-06", "ms").astype(np.int64)  # a Monday
_DAYS = 3
_DRIVER_TYPES = 12
_CENTRES = 6
_SHORTEST_M = 500.0


def simulated_trips(network: RoadNetwork, count: int, seed: int) -> Trips:
    """Simulate `count` morning trips of three weekdays between a few busy places, in order of departure.

    The drivers dislike signals, left turns and one district, and each type of driver perceives costs differently.
    """
    rng = np.random.default_rng(seed)
    graph = network.graph
    xy = network.centre_xy
    origins, destinations = _od_pairs(network, count, rng)
    minutes = rng.triangular(6 * 60, 8 * 60, 10 * 60, count) + 24 * 60 * rng.integers(_DAYS, size=count)
    depart_ms = clock.from_local(_FIRST_DAY + 1000 * (60 * minutes).astype(np.int64), network.timezone)
    edges = np.column_stack([origins, destinations]).ravel()
    ids = pa.array(np.arange(count)).cast(pa.string())
    unrouted = Trips(network, ids, depart_ms, edges, np.arange(0, 2 * count + 1, 2), np.zeros(2 * count))

    router = Baselines(network)
    busiest = xy[router.fastest(unrouted).flows().argmax()]
    avoided = np.linalg.norm(xy - busiest, axis=1) < 0.12 * np.ptp(xy[network.allowed], axis=0).min()
    at_signal = network.tables.ends_at_signal
    costs = network.fastest_costs * (1 + 2.5 * avoided[graph.head])
    costs += 12 * at_signal[graph.tail] + 10 * (network.turn_angle > 0.7)
    groups = [
        router.least_cost(unrouted[each::_DRIVER_TYPES], costs * rng.lognormal(0, 0.3, len(network))[graph.head])
        for each in range(_DRIVER_TYPES)
    ]
    trips = Trips.concat(groups).sorted()
    row = row_of(trips.offsets)
    rush = np.where(np.isin(trips.period, (7, 8)), 1.5, 1.2)
    spent = network.free_flow_s[trips.edges] * (rush * rng.lognormal(0, 0.12, count))[row]
    spent += at_signal[trips.edges] * rng.uniform(0, 20, len(row))
    return replace(trips, exit_s=row_cumsums(spent, trips.offsets).astype(np.float32), provenance="synthetic")


def _od_pairs(network: RoadNetwork, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw origins and destinations well apart, in the largest part where every road reaches every other."""
    roads = np.flatnonzero(network.main_part)
    xy = network.centre_xy[roads]

    def near_centres() -> Ints:
        distance = np.linalg.norm(xy[:, None] - rng.choice(xy, _CENTRES), axis=2)
        weight = 0.05 + np.exp(-((distance / 200) ** 2)).sum(axis=1)
        return rng.choice(len(roads), 20 * count, p=weight / weight.sum())

    origins = near_centres()
    destinations = near_centres()
    metres = np.linalg.norm(xy[origins] - xy[destinations], axis=1)
    apart = np.flatnonzero(metres > min(_SHORTEST_M, float(np.quantile(metres, 0.8))))[:count]
    return roads[origins[apart]], roads[destinations[apart]]


def simulated_gps(trips: Trips, seed: int, *, every_s: float = 10.0, noise_m: float = 6.0) -> pa.Table:
    """Simulate a table of trip_id, time, lon and lat, from the middle of each trip's first road to that of its last.

    There is a fix `every_s` seconds, and its error on each axis has a standard deviation of `noise_m`.
    """
    network = trips.network
    last = trips.offsets[1:] - 1
    start_s = trips.exit_s[trips.offsets[:-1]] / 2
    end_s = (trips.enter_s[last] + trips.exit_s[last]) / 2
    counts = np.ceil((end_s - start_s) / every_s).astype(np.int64) + 1
    number, offsets = ranges(np.zeros_like(counts), counts)
    row = row_of(offsets)
    time_s = np.minimum(start_s[row] + every_s * number, end_s[row])
    xy = _positions(trips, row, time_s) + np.random.default_rng(seed).normal(0, noise_m, (len(row), 2))
    lon, lat = network.to_lonlat(xy).round(6).T
    time = clock.iso_times(trips.depart_ms[row] + np.rint(1000 * time_s).astype(np.int64), trips.timezone)
    return pa.table({"trip_id": trips.trip_id.take(row), "time": time, "lon": lon, "lat": lat})


def _positions(trips: Trips, row: Ints, time_s: Floats) -> Floats:
    """Find where each trip `row` is at `time_s` after its departure."""
    network = trips.network
    before = np.cumsum(trips.duration_s, dtype=float) - trips.duration_s
    exits = np.append(0, trips.exit_s + np.repeat(before, trips.sizes))
    progress = np.interp(before[row] + time_s, exits, np.arange(len(exits)))
    place = np.clip(progress.astype(np.int64), trips.offsets[row], trips.offsets[row + 1] - 1)
    road, start, end = network.segments
    lengths = np.hypot(*(end - start).T) + 1e-6
    first = offsets_of(np.bincount(road))[trips.edges[place]]
    metres = np.append(0, np.cumsum(lengths))
    along = metres[first] + np.clip(progress - place, 0, 0.999) * network.shape_length_m[trips.edges[place]]
    segment = np.minimum(np.searchsorted(metres, along, side="right") - 1, len(road) - 1)
    share = (along - metres[segment]) / lengths[segment]
    xy: Floats = start[segment] + share[:, None] * (end - start)[segment]
    return xy

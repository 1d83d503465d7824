"""Draw trips from a trip model's parts, a shard at a time: their ends, then their routes, then their times."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Bools, Floats, Ints, Report, clock, worker_pool
from trajsim.data import Provenance, Trips, in_batches
from trajsim.models.demand.departures import SHARD
from trajsim.models.options import Decode, DrawOptions
from trajsim.models.parts import TripModelParts
from trajsim.models.route_choice import avoiding
from trajsim.network import RoadNetwork, roads_at
from trajsim.routing import Paths

_OD_STREAM = 2  # of random numbers; `DepartureIntervals.shards` uses 0 and 1
_ROUTE_STREAM = 3


class Request(NamedTuple):
    """What a worker is told of one shard. Ids and exact times stay with the caller."""

    shard: int
    periods: Ints
    od: Ints | None = None  # (2, trips): the origin and destination roads; without them, they are drawn


class Shard(NamedTuple):
    """Trips that still need their routes."""

    trip_id: pa.StringArray
    depart_ms: Ints
    request: Request


class _Routed(NamedTuple):
    left_out: dict[str, Ints]  # rows, by cause
    kept: Ints  # the other rows
    paths: Paths
    exit_s: Floats


def new_shards(departures: Iterable[tuple[Ints, Ints]], seed: int) -> Iterator[Shard]:
    """New trips, from each shard's departure times and periods."""
    for number, (depart_ms, periods) in enumerate(departures):
        numbers = pa.array(number * SHARD + np.arange(len(periods))).cast(pa.string())
        yield Shard(pc.binary_join_element_wise(f"s{seed}", numbers, "-"), depart_ms, Request(number, periods))


def shards_like(batches: Iterable[Trips], network: RoadNetwork) -> Iterator[Shard]:
    """Trips with the ids, ends and departures of others."""
    for number, trips in enumerate(in_batches(batches, SHARD)):
        network.require_same(trips.network.fingerprint, "The table of trips to be like")
        periods = clock.period_of(trips.depart_ms, network.timezone)
        od = np.stack([trips.first_edge, trips.last_edge])
        yield Shard(trips.trip_id, trips.depart_ms, Request(number, periods, od))


def generate(
    parts: TripModelParts, shards: Iterable[Shard], options: DrawOptions, provenance: Provenance
) -> Iterator[Trips]:
    """One batch for each shard, whose report names the trips that had no route. There is always a batch."""
    network = parts.route_choice.network
    # Not inside the generator below, so that a wrong edge id is refused before anything is written.
    job = partial(
        _ShardJob,
        parts,
        options.seed,
        options.decode,
        roads_at(network, () if options.close is None else options.close),
    )

    def batches() -> Iterator[Trips]:
        shard = None
        with worker_pool(job, options.scheduler) as run:
            for shard, routed in run((shard, shard.request) for shard in shards):
                ids = shard.trip_id
                lost = {cause: ids.take(rows).to_pylist() for cause, rows in routed.left_out.items()}
                balance = Balance(len(ids), len(routed.kept), {cause: len(names) for cause, names in lost.items()})
                report = Report({"left_out_ids": [name for names in lost.values() for name in names]}, trips=balance)
                columns = ids.take(routed.kept), shard.depart_ms[routed.kept], *routed.paths, routed.exit_s
                yield Trips(network, *columns, provenance, report=report)
        if shard is None:
            yield replace(Trips.from_routes(network, []), provenance=provenance)

    return batches()


class _ShardJob:
    """A job for `worker_pool`. Each shard has its own random numbers, so it gives the same wherever it runs."""

    def __init__(self, parts: TripModelParts, seed: int, decode: Decode, closed: Bools) -> None:
        self.parts = parts
        self.seed = seed
        self.decode = decode
        self.closed = closed
        self.route_choice = avoiding(parts.route_choice, closed)

    def __call__(self, request: Request) -> _Routed:
        shard, periods, od = request
        network = self.route_choice.network
        if od is None:  # on the open network, so that a closure leaves the demand as it was
            od = self.parts.demand.draw(
                self.parts.route_choice, periods, np.random.default_rng([self.seed, _OD_STREAM, shard])
            )
        origins, destinations = od
        rng = np.random.default_rng([self.seed, _ROUTE_STREAM, shard])
        keys = rng.integers(2**63, size=len(periods))
        paths = self.route_choice.routes(origins, destinations, periods, keys, self.decode)
        pace_quantiles = rng.random(len(periods))
        whole = np.ones(len(periods), np.bool_)
        left_out = dict[str, Ints]()
        for cause, hit in (
            (f"begins or ends on a road that {network.vclass} may not use", ~network.allowed[od].all(axis=0)),
            ("begins on a closed road", self.closed[origins]),
            ("ends on a closed road", self.closed[destinations]),
            ("cut off from its destination", paths.sizes == 0),
        ):
            left_out[cause] = np.flatnonzero(whole & hit)
            whole &= ~hit
        kept = np.flatnonzero(whole)
        paths = paths.take(kept)
        exit_s = self.parts.travel_times.draw(network, paths, periods[kept], pace_quantiles[kept], rng)
        return _Routed(left_out, kept, paths, exit_s)

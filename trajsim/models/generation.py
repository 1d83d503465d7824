"""Draw trips from a trip model's parts, a shard at a time: their ends, then their routes, then their times."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Bools, Floats, Ints, Report, gather_rows, row_sums, worker_pool
from trajsim.data import Provenance, Trips, in_batches
from trajsim.models.demand.departures import SHARD, DepartureIntervals
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.options import Decode, DrawOptions
from trajsim.models.parts import TripModelParts
from trajsim.models.route_choice import avoiding, lane_by_lane
from trajsim.models.scheme import scheme_routes
from trajsim.network import Changes, roads_at
from trajsim.routing import Paths

_OD_STREAM = 2  # of random numbers; `DepartureIntervals.shards` uses 0 and 1
_ROUTE_STREAM = 3
_CLASS_STREAM = 4

Departing = tuple[Ints, ...]  # each trip's departure, period and vehicle class, and perhaps its pick from a pool


class Request(NamedTuple):
    """What a worker is told of one shard. Ids and exact times stay with the caller."""

    shard: int
    periods: Ints
    classes: Ints  # into `TripModelParts.classes`
    od: Ints | None = None  # (2, trips): the origin and destination roads; without them, they are drawn
    picks: Ints | None = None  # for a class whose demand is a pool: each trip's route in it; likewise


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
    ends_moved: int  # from roads that an adapted model's network lacks


def departing(
    intervals: list[DepartureIntervals], count: int, seed: int, parts: TripModelParts | None = None
) -> Iterator[Departing]:
    """Draw departures in order, a shard at a time.

    Args:
        intervals: Those of each class, which gets its exact share.
        count: How many.
        seed: It fixes them.
        parts: With these, a class whose demand is a pool of routes picks from that too.

    Yields:
        The departures of each shard.
    """
    running = np.cumsum([each.trips.sum() for each in intervals])
    counts = np.diff(np.rint(count * running / running[-1]), prepend=0).astype(int)

    def of_class(number: int) -> Iterator[Ints]:
        keys = (seed, _CLASS_STREAM, number) if len(intervals) > 1 else (seed,)
        demand = parts.classes[number].demand if parts else None
        if isinstance(demand, RouteDemand):
            batches = demand.departing(intervals[number], counts[number], *keys)
        else:
            batches = ((*each, np.full(len(each[0]), -1)) for each in intervals[number].shards(counts[number], *keys))
        for depart_ms, periods, picks in batches:
            yield np.stack([depart_ms, periods, np.full(len(picks), number), picks])

    streams = list(map(of_class, np.flatnonzero(counts).tolist()))
    if len(streams) == 1:
        held = np.empty((4, 0), np.int64)
        for batch in streams[0]:
            *whole, held = np.split(
                np.hstack([held, batch]), range(SHARD, held.shape[1] + batch.shape[1] + 1, SHARD), 1
            )
            yield from (tuple(each.copy()) for each in whole)
        yield from [tuple(held.copy())] if held.size else []
        return
    merged = heapq.merge(
        *((row for batch in stream for row in zip(*batch.tolist(), strict=True)) for stream in streams)
    )
    while rows := list(islice(merged, SHARD)):
        yield tuple(np.array(rows).T.copy())


def new_shards(departures: Iterable[Departing], seed: int) -> Iterator[Shard]:
    """Name new trips by the `seed`, given each shard's `departures`."""
    for number, (depart_ms, periods, classes, *picks) in enumerate(departures):
        numbers = pa.array(number * SHARD + np.arange(len(periods))).cast(pa.string())
        request = Request(number, periods, classes, picks=picks[0] if picks else None)
        yield Shard(pc.binary_join_element_wise(f"s{seed}", numbers, "-"), depart_ms, request)


def shards_like(batches: Iterable[Trips], parts: TripModelParts) -> Iterator[Shard]:
    """Trips with the ids, ends, departures and classes of others. A class that the model lacks becomes its main one."""
    network = parts.route_choice.network
    for number, trips in enumerate(in_batches(batches, SHARD)):
        network.require_same(trips.network.fingerprint, "The table of trips to be like")
        periods = parts.departures.days_off.periods(trips.depart_ms, network.timezone)
        classes = np.zeros(len(trips), np.int64)
        for place, other in enumerate(parts.other_classes, 1):
            classes[trips.vclasses == other.vclass] = place
        od = np.stack([trips.first_edge, trips.last_edge])
        yield Shard(trips.trip_id, trips.depart_ms, Request(number, periods, classes, od))


def generate(
    parts: TripModelParts, shards: Iterable[Shard], options: DrawOptions, provenance: Provenance
) -> Iterator[Trips]:
    """One batch for each shard, whose report names the trips that had no route. There is always a batch."""
    network = parts.route_choice.network
    # Not inside the generator below, so that a wrong edge id is refused before anything is written.
    closed = roads_at(network, () if options.close is None else options.close)
    job = partial(_ShardJob, parts, options.seed, options.decode, closed)
    class_names = pa.array([each.vclass for each in parts.classes])
    days_off = parts.departures.days_off

    def batches() -> Iterator[Trips]:
        shard = None
        with worker_pool(job, options.scheduler) as run:
            for shard, routed in run((shard, shard.request) for shard in shards):
                ids = shard.trip_id
                lost = {cause: ids.take(rows).to_pylist() for cause, rows in routed.left_out.items()}
                balance = Balance(len(ids), len(routed.kept), {cause: len(names) for cause, names in lost.items()})
                figures = {"left_out_ids": [name for names in lost.values() for name in names]}
                report = Report({**figures, "ends_moved": routed.ends_moved}, trips=balance)
                columns = ids.take(routed.kept), shard.depart_ms[routed.kept], *routed.paths, routed.exit_s
                extras = {"vclass": class_names.take(shard.request.classes[routed.kept])} if parts.other_classes else {}
                yield Trips(network, *columns, provenance, extras, report, days_off)
        if shard is None:
            yield replace(Trips.from_routes(network, []), provenance=provenance)

    return batches()


class _ShardJob:
    """A job for `worker_pool`. Each shard has its own random numbers, so it gives the same wherever it runs."""

    def __init__(self, parts: TripModelParts, seed: int, decode: Decode, closed: Bools) -> None:
        self.classes = parts.classes
        self.seed = seed
        self.decode = decode
        self.closed = closed
        self.route_choices = [avoiding(each.route_choice, closed) for each in self.classes]
        self.base = None
        self.changes = []  # for each class, since the baseline
        if baseline := parts.baseline:
            old = [each.route_choice.network for each in baseline.parts.classes]
            self.base = _ShardJob(baseline.parts, seed, decode, np.zeros(len(old[0]), np.bool_))
            new = [each.network for each in self.route_choices]
            self.changes = [Changes(*pair, baseline.road_map) for pair in zip(old, new, strict=True)]

    def __call__(self, request: Request) -> _Routed:
        if len(self.classes) == 1:
            return self._route(request, 0, np.arange(len(request.periods)))
        numbers = np.unique(request.classes).tolist() or [0]
        parts = [self._route(request, number, np.flatnonzero(request.classes == number)) for number in numbers]
        kept = np.concatenate([part.kept for part in parts])
        order = np.argsort(kept)
        paths = Paths.concat([part.paths for part in parts])
        exit_s = gather_rows(np.concatenate([part.exit_s for part in parts]), paths.offsets, order)
        left_out = dict[str, Ints]()
        for part in parts:
            for cause, rows in part.left_out.items():
                left_out[cause] = np.append(left_out.get(cause, rows[:0]), rows)
        return _Routed(left_out, kept[order], paths.take(order), exit_s, sum(part.ends_moved for part in parts))

    def _random(self, stream: int, request: Request, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, request.shard, *([number] if number else [])])

    def _ends(self, number: int, periods: Ints, rng: np.random.Generator) -> Ints:
        """Draw the ends of one class's trips. This is on the open network, so a closure leaves the demand alone."""
        own = self.classes[number]
        od = own.demand.draw(own.route_choice, periods, rng)
        if own.borrowed and (borrows := rng.random(len(periods)) < own.borrowed).any():
            od[:, borrows] = self.classes[0].demand.draw(own.route_choice, periods[borrows], rng)
        return od

    def _drawn(
        self, request: Request, number: int, od: Ints | None, periods: Ints, keys: Ints, picks: Ints | None
    ) -> tuple[Ints, Paths, Bools]:
        """Give the ends of some trips of one class, unless `od` has them; their routes; and which ends were moved."""
        route_choice = self.route_choices[number]
        decode = self.decode if self.decode in route_choice.decodes else "sample"  # only the main class has two stages

        def routes(ends: Ints, rows: Ints) -> Paths:
            return lane_by_lane(route_choice, ends[0, rows], ends[1, rows], periods[rows], keys[rows], decode)

        demand = self.classes[number].demand
        if self.base is None and picks is not None and isinstance(demand, RouteDemand):
            od = demand.ends[:, picks]
            paths = demand.paths.take(picks)
            is_blocked = row_sums(self.closed[paths.nodes], paths.offsets) > 0 if self.closed.any() else False
            rows = np.flatnonzero((paths.sizes == 0) | is_blocked | (self.decode != "sample"))
            return od, paths.with_rows(rows, routes(od, rows)) if len(rows) else paths, np.zeros(od.shape, np.bool_)
        if self.base is None:
            od = self._ends(number, periods, self._random(_OD_STREAM, request, number)) if od is None else od
            return od, routes(od, np.arange(len(keys))), np.zeros(od.shape, np.bool_)
        changes = self.changes[number]
        given = None if od is None else changes.old_ends[[[1], [0]], od].clip(0)
        old_od, old_paths, is_moved = self.base._drawn(request, number, given, periods, keys, picks)
        if od is not None:
            return od, scheme_routes(changes, old_paths, od, routes, self.closed), np.zeros(od.shape, np.bool_)
        od = changes.serving[[[0], [1]], old_od]
        paths = scheme_routes(changes, old_paths, od, routes, self.closed)
        # A scheme may cut an end off from the rest of the network. What a closure cuts off is left out instead.
        rows = np.flatnonzero(paths.sizes == 0)
        rows = rows[np.isinf(self.classes[number].route_choice.least_costs(od[0, rows], od[1, rows]))]
        if len(rows):
            od[:, rows] = changes.joined_to_the_rest(od[:, rows])
            paths = paths.with_rows(rows, routes(od, rows))
        return od, paths, is_moved | (od != changes.new_ends[[[0], [1]], old_od])

    def _route(self, request: Request, number: int, rows: Ints) -> _Routed:
        """Make the trips at some `rows` of the `request`, all of the class with this `number`."""
        network = self.route_choices[number].network
        periods = request.periods[rows]
        rng = self._random(_ROUTE_STREAM, request, number)
        keys = rng.integers(2**63, size=len(periods))
        given = None if request.od is None else request.od[:, rows].copy()
        demand = self.classes[number].demand
        picks = None
        if given is None and isinstance(demand, RouteDemand):
            picks = demand.pick(periods, rng) if request.picks is None else request.picks[rows]
            keys = np.where(demand.keys[picks] >= 0, demand.keys[picks], keys)
        od, paths, is_moved = self._drawn(request, number, given, periods, keys, picks)
        origins, destinations = od
        pace_quantiles = rng.random(len(periods))
        whole = np.ones(len(periods), np.bool_)
        left_out = dict[str, Ints]()
        for cause, hit in (
            (f"begins or ends on a road that {network.vclass} may not use", ~network.allowed[od].all(axis=0)),
            ("begins on a closed road", self.closed[origins]),
            ("ends on a closed road", self.closed[destinations]),
            ("cut off from its destination", paths.sizes == 0),
        ):
            left_out[cause] = rows[whole & hit]
            whole &= ~hit
        kept = np.flatnonzero(whole)
        paths = paths.take(kept)
        exit_s = self.classes[number].travel_times.draw(network, paths, periods[kept], pace_quantiles[kept], rng)
        return _Routed(left_out, rows[kept], paths, exit_s, int(is_moved[:, kept].sum()))

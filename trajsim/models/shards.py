"""Shards: trips that have their ids and departures, and still need their routes."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, Floats, Ints, clock
from trajsim.data import Trips, in_batches
from trajsim.models.demand.departures import SHARD
from trajsim.models.options import DrawOptions
from trajsim.models.segments import Segment

_PLACE_STREAM = 4  # of random numbers


class Request(NamedTuple):
    """What a worker is told of one shard. Ids and exact times stay with the caller."""

    shard: int
    periods: Ints
    segments: Ints  # each trip's, by its number in the model
    picks: Ints | None = None  # what the demand picked for each trip when it drew the departure
    od: Ints | None = None  # (2, trips): the origin and destination roads; without them, they are drawn


class Shard(NamedTuple):
    """Some trips that still need their routes. It is never empty."""

    trip_id: pa.StringArray
    depart_ms: Ints
    request: Request


def new_shards(segments: Sequence[Segment], options: DrawOptions) -> tuple[Iterator[Shard], int]:
    """Draw the departures that some `options` ask for. Give their shards in order of beginning, and their number.

    Each segment has its own shards. Without `n` its own rate says how many trips it has, and with `n` its share does.
    """
    date = None if options.date is None else clock.parse_date(options.date)
    window = date, *options.window_ms(), segments[0].network.timezone
    intervals = [each.departures.within(*window) for each in segments]
    expected = np.array([each.trips.sum() for each in intervals])
    together = [number for number, each in enumerate(segments) if each.place is not None]
    groups = [together] * bool(together) + [[number] for number in range(len(segments)) if number not in together]
    of_groups = np.array([sum(expected[group]) for group in groups])
    counts = [*map(options.count, of_groups)] if options.n is None else shared_out(options.count(0), of_groups)

    def departing(number: int, count: int, *seed: int) -> Iterator[Ints]:
        for depart_ms, periods, picks in segments[number].demand.departing(intervals[number], count, *seed):
            yield np.stack([depart_ms, periods, np.full(len(picks), number), picks])

    def of_group(group: list[int], count: int) -> Iterator[Shard]:
        first = segments[group[0]]
        if len(group) == 1:
            batches = departing(group[0], count, first.own_seed(options.seed))
        else:
            batches = _merged(
                departing(number, own, options.seed, _PLACE_STREAM, segments[number].place or 0)
                for number, own in zip(group, shared_out(count, expected[group]), strict=True)
                if own
            )
        return numbered(batches, options.seed, first.key)

    streams = [of_group(group, count) for group, count in zip(groups, counts, strict=True) if count]
    return heapq.merge(*streams, key=lambda shard: shard.depart_ms[0]), sum(counts)


def shared_out(count: int, expected: Floats) -> list[int]:
    """Share a `count` out in the proportions that are `expected`, to within one."""
    running = np.cumsum(expected)
    return list(np.diff(np.rint(count * running / running[-1]), prepend=0).astype(int).tolist())


def _merged(streams: Iterable[Iterator[Ints]]) -> Iterator[Ints]:
    """Merge some `streams` of batches into one, in order of departure."""
    trips = heapq.merge(*((trip for batch in stream for trip in batch.T.tolist()) for stream in streams))
    while some := list(islice(trips, SHARD)):
        yield np.array(some).T


def numbered(batches: Iterable[Ints], seed: int, key: str = "") -> Iterator[Shard]:
    """Cut new trips into shards, and name them by the `seed` of their draw and the `key` of their segment.

    Each of the `batches` has a column for each trip: its departure, period and segment, and perhaps its pick.
    """
    prefix = "-".join(filter(None, [f"s{seed}", key]))
    for number, (depart_ms, *columns) in enumerate(_cut(batches)):
        numbers = pa.array(number * SHARD + np.arange(len(depart_ms))).cast(pa.string())
        yield Shard(pc.binary_join_element_wise(prefix, numbers, "-"), depart_ms, Request(number, *columns))


def _cut(batches: Iterable[Ints]) -> Iterator[Ints]:
    held = None
    for batch in batches:
        held = batch if held is None else np.hstack([held, batch])
        *whole, held = np.split(held, range(SHARD, held.shape[1] + 1, SHARD), axis=1)
        yield from (each.copy() for each in whole)
    if held is not None and held.size:
        yield held.copy()


def segment_numbers(segments: Sequence[Segment], trip_ids: pa.StringArray, vclasses: Array) -> Ints:
    """Give each trip the one of some `segments` whose key is in its id, or else the first of its class, or else -1."""
    keys = pc.struct_field(pc.extract_regex(trip_ids, r"s\d+-(?:(?P<key>.+)-)?\d+"), "key")
    numbers = np.full(len(vclasses), -1)
    for number, segment in enumerate(segments):
        is_named = np.array(pc.equal(keys, segment.key).fill_null(False))
        numbers[(vclasses == segment.vclass) & (is_named | (numbers < 0))] = number
    return numbers


def shards_like(batches: Iterable[Trips], segments: Sequence[Segment]) -> Iterator[Shard]:
    """Give trips with the ids, ends and departures of others. A class without a segment becomes the main one."""
    network = segments[0].network
    for number, trips in enumerate(filter(len, in_batches(batches, SHARD))):
        network.require_same(trips.network.fingerprint, "The table of trips to be like")
        periods = segments[0].departures.days_off.periods(trips.depart_ms, network.timezone)
        own = segment_numbers(segments, trips.trip_id, trips.vclasses).clip(0)
        od = np.stack([trips.first_edge, trips.last_edge])
        yield Shard(trips.trip_id, trips.depart_ms, Request(number, periods, own, od=od))

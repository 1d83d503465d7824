"""Draw the trips of some segments, a shard at a time: their ends, then their routes, then their times."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Balance,
    Bools,
    Floats,
    Ints,
    Report,
    TrajsimError,
    clock,
    gather_rows,
    row_sums,
    worker_pool,
)
from trajsim.data import UNDER_WAY, Provenance, Trips, TripStream, least_safe
from trajsim.models.demand.contract import Proposal
from trajsim.models.options import Decode, DrawOptions
from trajsim.models.route_choice import avoiding, lane_by_lane
from trajsim.models.scheme import scheme_routes
from trajsim.models.segments import Segment
from trajsim.models.shards import Request, Shard, new_shards
from trajsim.network import roads_at
from trajsim.routing import Paths

CUT_OFF = "cut off from its destination"
_OD_STREAM = 2  # of random numbers; departures use 0, 1, 4 and 5
_ROUTE_STREAM = 3
_DECLINE_STREAM = 6
_EARLIER_SEED = 2**20


class _Routed(NamedTuple):
    left_out: list[tuple[str, Ints]]  # rows, with their cause
    kept: Ints  # the other rows
    paths: Paths
    exit_s: Floats
    ends_moved: int  # from roads that an adapted model's network lacks


def new_trips(segments: Sequence[Segment], options: DrawOptions) -> TripStream:
    """Draw the trips of some `segments` in the hours that the `options` ask for, in order of departure."""
    shards, count = new_shards(segments, options)
    batches = generate(segments, shards, options, least_safe(*(each.provenance for each in segments)))
    return TripStream(_interleaved(batches) if len(segments) > 1 else batches, count)


def with_those_under_way(segments: Sequence[Segment], options: DrawOptions) -> TripStream:
    """Draw what `new_trips` does for some `segments` and `options`, after the trips that are under way as it begins."""
    begin_ms = options.window_ms()[0]
    if options.n is not None or not begin_ms:
        raise TrajsimError("`under_way` needs a `begin` after 00:00, and no `n`; change those, or drop it.")
    stream = new_trips(segments, options)
    begin, end = (clock.format_time(each) for each in (max(begin_ms - clock.HOUR_MS, 0), begin_ms))
    before = replace(options, begin=begin, end=end, seed=options.seed ^ _EARLIER_SEED)
    if not new_shards(segments, before)[1]:
        return stream
    early = new_trips(segments, before).collect()
    early = early[clock.to_local(early.depart_ms, early.timezone) % clock.DAY_MS + 1000 * early.duration_s > begin_ms]
    early = replace(early, trip_id=pc.binary_join_element_wise(UNDER_WAY, early.trip_id, ""), report=Report())
    requested = stream.requested + len(early)
    return TripStream(chain([early], stream), requested, {"requested": requested, "under_way": len(early)})


def generate(
    segments: Sequence[Segment], shards: Iterable[Shard], options: DrawOptions, provenance: Provenance
) -> Iterator[Trips]:
    """One batch for each shard, whose report names the trips that had no route. There is always a batch."""
    network = segments[0].network
    # Not inside the generator below, so that a wrong edge id is refused before anything is written.
    closed = roads_at(network, () if options.close is None else options.close)
    job = partial(_ShardJob, segments, options.seed, options.decode, closed)
    classes = pa.array([each.vclass for each in segments])
    has_classes = len(classes.unique()) > 1
    days_off = segments[0].departures.days_off

    def batches() -> Iterator[Trips]:
        shard = None
        with worker_pool(job, options.scheduler) as run:
            for shard, routed in run((shard, shard.request) for shard in shards):
                ids = shard.trip_id
                causes = Counter(cause for cause, rows in routed.left_out for _ in rows)
                lost = [name for _, rows in routed.left_out for name in ids.take(rows).to_pylist()]
                figures = {"left_out_ids": lost, "ends_moved": routed.ends_moved, "from_ms": int(shard.depart_ms[0])}
                report = Report(figures, trips=Balance(len(ids), len(routed.kept), causes))
                columns = ids.take(routed.kept), shard.depart_ms[routed.kept], *routed.paths, routed.exit_s
                extras = {"vclass": classes.take(shard.request.segments[routed.kept])} if has_classes else {}
                yield Trips(network, *columns, provenance, extras, report, days_off)
        if shard is None:
            yield replace(Trips.from_routes(network, []), provenance=provenance)

    return batches()


def _interleaved(batches: Iterator[Trips]) -> Iterator[Trips]:
    """Put the `batches` of several segments in order of departure. No batch begins before an earlier one does."""

    def due(trips: Trips, report: Report) -> Trips:
        left_out = report.balances["trips"].left_out if report.balances else {}
        balance = Balance(len(trips) + sum(left_out.values()), len(trips), left_out)
        return replace(trips.sorted(), report=Report(report, trips=balance))

    held = next(batches)
    report = held.report
    for batch in batches:
        is_due = held.depart_ms < batch.report["from_ms"]
        yield due(held[is_due], report)
        held = Trips.concat([held[~is_due], batch])
        report = batch.report
    yield due(held, report)


class _ShardJob:
    """A job for `worker_pool`. Each shard has its own random numbers, so it gives the same wherever it runs."""

    def __init__(self, segments: Sequence[Segment], seed: int, decode: Decode, closed: Bools) -> None:
        self.routers = [_Router(each, decode, closed) for each in segments]
        self.seed = seed

    def __call__(self, request: Request) -> _Routed:
        numbers = np.unique(request.segments).tolist()
        parts = [self._routed(request, number, np.flatnonzero(request.segments == number)) for number in numbers]
        if len(parts) == 1:
            return parts[0]
        kept = np.concatenate([part.kept for part in parts])
        order = np.argsort(kept)
        paths = Paths.concat([part.paths for part in parts])
        exit_s = gather_rows(np.concatenate([part.exit_s for part in parts]), paths.offsets, order)
        left_out = [each for part in parts for each in part.left_out]
        return _Routed(left_out, kept[order], paths.take(order), exit_s, sum(part.ends_moved for part in parts))

    def _routed(self, request: Request, number: int, rows: Ints) -> _Routed:
        """Make the trips at some `rows` of the `request`, all of the segment with this `number`."""
        router = self.routers[number]
        segment = router.segment
        network = segment.network
        place = [segment.place] if segment.place else []
        for_ends, rng = (
            np.random.default_rng([segment.own_seed(self.seed), stream, request.shard, *place])
            for stream in (_OD_STREAM, _ROUTE_STREAM)
        )
        periods = request.periods[rows]
        keys = rng.integers(2**63, size=len(periods))
        given = None if request.od is None else request.od[:, rows]
        picks = None if request.picks is None else request.picks[rows]
        (od, paths, _), is_moved = router.drawn(given, periods, keys, picks, for_ends)
        pace_quantiles = rng.random(len(periods))
        whole = np.ones(len(periods), np.bool_)
        left_out = []
        is_gone = np.zeros(len(periods), np.bool_)
        if segment.kept and given is None:
            own = np.random.default_rng([segment.own_seed(self.seed), _DECLINE_STREAM, request.shard, *place])
            is_gone = own.random(len(periods)) >= segment.chance_kept(od)
        for cause, hit in (
            (f"begins or ends on a road that {network.vclass} may not use", ~network.allowed[od].all(axis=0)),
            ("begins on a closed road", router.closed[od[0]]),
            ("ends on a closed road", router.closed[od[1]]),
            (CUT_OFF, paths.sizes == 0),
        ):
            left_out.append((cause, rows[whole & hit]))
            whole &= ~hit
        kept = np.flatnonzero(whole)
        paths = paths if whole.all() else paths.take(kept)
        exit_s = segment.travel_times.draw(network, paths, periods[kept], pace_quantiles[kept], rng)
        if is_gone.any():  # only now, so that the other trips keep their random numbers
            left_out.append(("no longer made in the forecast", rows[whole & is_gone]))
            made = np.flatnonzero(~is_gone[kept])
            kept, exit_s, paths = kept[made], gather_rows(exit_s, paths.offsets, made), paths.take(made)
        return _Routed(left_out, rows[kept], paths, exit_s, int(is_moved[:, kept].sum()))


class _Router:
    """Gives the trips of one `segment` their ends and their routes, by some way to `decode`, round `closed` roads."""

    def __init__(self, segment: Segment, decode: Decode, closed: Bools) -> None:
        self.segment = segment
        self.closed = closed
        self.route_choice = avoiding(segment.route_choice, closed)
        self.decode = decode if decode in self.route_choice.decodes else "sample"  # only TS-TrajGen has two stages
        # A proposed route that takes a banned turn is drawn anew. The last two stand for NO_ARC and PATH_START.
        self.is_banned = np.append(np.isinf(self.route_choice.costs), [True, False])
        self.base = None
        if baseline := segment.baseline:
            self.base = _Router(baseline.segment, decode, np.zeros(len(baseline.segment.network), np.bool_))
            self.changes = segment.before_any_scheme()[1][-1]

    def drawn(
        self, od: Ints | None, periods: Ints, keys: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> tuple[Proposal, Bools]:
        """Give some trips their ends by `rng`, unless `od` has them, and their routes. Then which ends were moved."""
        segment = self.segment
        if self.base:
            return self._in_the_scheme(self.base, od, periods, keys, picks, rng)
        paths = Paths.empty(len(keys))
        if od is None:  # on the open network, so that a closure leaves the demand alone
            od, paths, own_keys = segment.demand.propose(segment.route_choice, periods, picks, rng)
            keys = np.where(own_keys >= 0, own_keys, keys)
        turns = segment.network.graph.arcs_along(*paths)
        is_blocked = row_sums(self.is_banned[turns], paths.offsets) > 0
        rows = np.flatnonzero((paths.sizes == 0) | is_blocked | (self.decode != "sample") | (not segment.keeps_routes))
        if len(rows):
            routes = self._routes(periods, keys, od, rows)
            paths = routes if len(rows) == len(keys) else paths.with_rows(rows, routes)
        return Proposal(od, paths, keys), np.zeros(od.shape, np.bool_)

    def _routes(self, periods: Ints, keys: Ints, od: Ints, rows: Ints) -> Paths:
        return lane_by_lane(self.route_choice, od[0, rows], od[1, rows], periods[rows], keys[rows], self.decode)

    def _in_the_scheme(
        self, base: "_Router", od: Ints | None, periods: Ints, keys: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> tuple[Proposal, Bools]:
        """Draw the trips on the network of the `base`, and change those that the scheme concerns."""
        changes = self.changes
        given = None if od is None else changes.old_ends[[[1], [0]], od].clip(0)
        (old_od, old_paths, keys), is_moved = base.drawn(given, periods, keys, picks, rng)
        old_paths = old_paths if self.segment.keeps_routes else Paths.empty(len(keys))
        routes = partial(self._routes, periods, keys)
        if od is not None:
            return Proposal(od, scheme_routes(changes, old_paths, od, routes, self.closed), keys), is_moved
        od = changes.serving[[[0], [1]], old_od]
        paths = scheme_routes(changes, old_paths, od, routes, self.closed)
        # A scheme may cut an end off from the rest of the network. What a closure cuts off is left out instead.
        rows = np.flatnonzero(paths.sizes == 0)
        rows = rows[np.isinf(self.segment.route_choice.least_costs(od[0, rows], od[1, rows]))]
        if len(rows):
            od[:, rows] = changes.joined_to_the_rest(od[:, rows])
            paths = paths.with_rows(rows, routes(od, rows))
        return Proposal(od, paths, keys), is_moved | (od != changes.new_ends[[[0], [1]], old_od])

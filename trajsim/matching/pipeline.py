"""`match`: GPS traces to continuous, timed routes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim._support import Balance, Report, Run, TrajsimError, listed, offsets_of, stage, worker_pool
from trajsim.data import SWAPPED, DistinctIds, Traces, TraceStream, TrackKinds, Trips
from trajsim.matching import cutting
from trajsim.matching.candidates import candidates_for, road_grid
from trajsim.matching.matcher import Matcher, Routes, Tracks
from trajsim.matching.options import STOP_S, MatchOptions
from trajsim.network import RoadNetwork

_SHARD_FIXES = 20_000
_QUALITY_STEPS = 1000
_SAMPLE_FIXES = 200_000

_Ids = tuple[pa.StringArray | None, pa.StringArray | None, int]  # of a shard's trips and persons, and their number


def match(traces: Traces, network: RoadNetwork, options: MatchOptions | None = None, **keywords: Any) -> Trips:
    """Match GPS to continuous, timed routes.

    Args:
        traces: The fixes, from `read_traces`.
        network: The roads, as the vehicle class of the GPS sees them.
        options: How to cut and match the fixes.
        **keywords: The same options, one by one. Roads are sought within `radius_m` of each fix. Logs without trip
            ids are cut at stops and gaps of `stop_s` or more. Of a cab with an `occupied` flag only the fares are
            kept, if `fares_only`. With the address of a Dask `scheduler`, its workers do the matching.

    Returns:
        The trips, each with a `quality` from 0 to 1. Their `report` counts the rows left out, by cause.
    """
    options = MatchOptions.of(options, **keywords)
    options.refuse_unused(used_match_options(traces.track_kinds(), options), "this GPS")
    return match_in_memory(traces, network, options)


def match_in_memory(traces: Traces, network: RoadNetwork, options: MatchOptions) -> Trips:
    """Do what `match` does with `traces` and `network`, for a caller that has checked the `options` itself."""
    with matching(network, options) as run:
        return replace(Trips.concat(list(run.batches(traces.as_stream()))), report=run.report)


def used_match_options(kinds: TrackKinds, options: MatchOptions) -> set[str]:
    """Name those of the `options` that have an effect on GPS whose tracks are of these `kinds`.

    Named trips and fares are not cut at stops.
    """
    used = {"radius_m", "scheduler"}
    if kinds.marks_fares:
        used.add("fares_only")
    if not (kinds.names_trips or (kinds.marks_fares and options.fares_only)):
        used.add("stop_s")
    return used


@contextmanager
def matching(network: RoadNetwork, options: MatchOptions) -> Iterator["MatchRun"]:
    """Start a run of matching on `network` with `options`, and give it for the length of the block.

    Its workers index the network in the background, so the GPS can be read meanwhile.
    """
    with worker_pool(partial(Matcher, network, float(options.radius_m)), options.scheduler) as match_shards:
        yield MatchRun(network, options, match_shards)


class MatchRun:
    """One run of matching. It names the trips and keeps the counts as they stream by."""

    def __init__(self, network: RoadNetwork, options: MatchOptions, match_shards: Run[Any, Routes]) -> None:
        self.network = network
        self.options = options
        self._match_shards = match_shards
        self._counts = Counter[str]()
        self._dropped = Counter[str]()
        self._status_counts = np.zeros(cutting.STATUS_COUNT, np.int64)
        self._qualities = np.zeros(_QUALITY_STEPS + 1, np.int64)  # a histogram
        self._sample = np.empty((2, 0))  # of longitudes and latitudes, to say why nothing matched

    def batches(self, traces: TraceStream) -> Iterator[Trips]:
        """Match `traces`, and yield the trips in batches, in the order of their tracks."""
        distinct = DistinctIds(traces.numbered_ids)
        with stage("Matching GPS to roads", traces.fixes) as advance:
            for ids, routes in self._match_shards(self._shards(traces.pieces, advance)):
                advance(int(routes.status_counts.sum()))
                yield self._trips(routes, ids, distinct)
        if not self._counts["trips"]:
            raise TrajsimError(self._why_no_trip())

    @property
    def report(self) -> Report:
        """The counts of rows, tracks and trips so far."""
        counts = self._counts
        rows = Balance(counts["rows"], int(self._status_counts[cutting.USED]), self._left_out())
        median = np.searchsorted(np.cumsum(self._qualities), counts["trips"] / 2) / _QUALITY_STEPS
        figures = {
            "rows": rows.came_in,
            "rows_matched": rows.came_out,
            "rows_dropped": rows.left_out,
            **{name: counts[name] for name in ("tracks", "tracks_without_a_trip", "tracks_cut", "trips")},
            "median_quality": float(median),
        }
        return Report(figures, rows=rows)

    def _left_out(self) -> dict[str, int]:
        return dict(
            self._dropped + Counter({why: int(self._status_counts[status]) for status, why in cutting.CAUSES.items()})
        )

    def _shards(
        self, pieces: Iterable[Traces], advance: Callable[[float], None]
    ) -> Iterator[tuple[_Ids, tuple[Tracks, float | None]]]:
        """Split the tracks into shards of about `_SHARD_FIXES` fixes, and yield each after its ids."""
        for piece in pieces:
            traces = piece.driven_by(
                self.network.vclass, fares_only=self.options.fares_only, first_fare=self._counts["tracks"]
            )
            advance(len(piece) - len(traces))
            self._counts["rows"] += len(piece) + sum(piece.dropped.values())
            self._dropped.update(traces.dropped)
            self._counts["tracks"] += len(traces.offsets) - 1
            if not self._sample.size:
                self._sample = np.stack([axis[:: len(axis) // _SAMPLE_FIXES + 1] for axis in (traces.lon, traces.lat)])
            firsts = np.searchsorted(traces.offsets, np.arange(0, len(traces), _SHARD_FIXES))
            for first, stop in pairwise(np.unique(np.append(firsts, len(traces.offsets) - 1)).tolist()):
                trip = None if traces.trip_id is None else traces.trip_id[first:stop]
                person = None if traces.person_id is None else traces.person_id[first:stop]
                offsets = traces.offsets[first : stop + 1]
                fixes = slice(offsets[0], offsets[-1])
                tracks = Tracks(traces.lon[fixes], traces.lat[fixes], traces.time_ms[fixes], offsets - offsets[0])
                yield (trip, person, stop - first), (tracks, (self.options.stop_s or STOP_S) if trip is None else None)

    def _trips(self, routes: Routes, shard: _Ids, distinct: DistinctIds) -> Trips:
        """Name a shard's routes, add them to the counts, and give them as trips."""
        trip, person, tracks = shard
        extras = {} if person is None else {"person_id": person.take(routes.track)}
        extras["quality"] = pa.array(routes.quality)
        if trip is None:
            ids = pa.array(self._counts["trips"] + np.arange(len(routes.track))).cast(pa.string())
        else:
            ids = distinct.of(trip.take(routes.track))
            later = np.diff(routes.track, prepend=-1) == 0
            extras["piece_of"] = ids.take(pa.array(np.searchsorted(routes.track, routes.track), mask=~later))
        pieces = np.bincount(routes.track, minlength=tracks)
        self._counts.update(
            trips=len(ids), tracks_without_a_trip=int(np.sum(pieces == 0)), tracks_cut=int(np.sum(pieces > 1))
        )
        self._status_counts += routes.status_counts
        np.add.at(self._qualities, np.rint(routes.quality * _QUALITY_STEPS).astype(int), 1)
        offsets = offsets_of(routes.sizes)
        return Trips(self.network, ids, routes.depart_ms, routes.edges, offsets, routes.exit_s, extras=extras)

    def _why_no_trip(self) -> str:
        """Give the message for a run that matched nothing, with the likeliest cause."""
        network = self.network
        lon, lat = self._sample
        counts = listed(self._left_out())
        if not len(lon):
            return f"No GPS fix is usable ({counts}); check the file."
        grid = road_grid(network, float(self.options.radius_m))
        if candidates_for(grid, network.to_xy(lon, lat)).size.any():
            return (
                f"No trip could be matched ({counts}); check that the network covers the GPS, "
                "and that `columns` names the vehicle or trip id."
            )
        if candidates_for(grid, network.to_xy(lat, lon)).size.any():
            return SWAPPED
        there = network.to_lonlat(np.median(network.centre_xy, axis=0, keepdims=True))[0]
        return (
            f"The GPS (around longitude {np.median(lon):.3f}, latitude {np.median(lat):.3f}) is far from every "
            f"road of the network (around {there[0]:.3f}, {there[1]:.3f}); use a network that covers it."
        )

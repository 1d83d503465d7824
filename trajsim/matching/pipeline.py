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

from trajsim._support import Balance, Floats, Ints, Report, Run, TrajsimError, stage, worker_pool
from trajsim.data import DistinctIds, Layout, Reading, Traces, TraceStream, Trips
from trajsim.matching.diagnosis import Findings
from trajsim.matching.map_gaps import MapGaps
from trajsim.matching.matcher import Matcher, Routes, Tracks
from trajsim.matching.options import STOP_S, MatchOptions
from trajsim.matching.tally import Tally
from trajsim.matching.unit_cuts import cut_by_unit
from trajsim.network import RoadNetwork

_SHARD_FIXES = 40_000
_QUALITY_STEPS = 1000
_SAMPLE_FIXES = 20_000  # of each piece of the GPS

_Labels = dict[str, pa.Array]  # of a shard's tracks: any of trip_id, whole, person_id and vclass


def match(traces: Traces, network: RoadNetwork, options: MatchOptions | None = None, **keywords: Any) -> Trips:
    """Match GPS to continuous, timed routes.

    Args:
        traces: The fixes, from `read_traces`.
        network: The roads, as seen by the class of those vehicles for which the GPS names none.
        options: How to cut and match the fixes.
        **keywords: The same options, one by one. Roads are sought within `radius_m` of each fix. A standstill of
            `stop_s` or more ends a trip. Of a cab with an `occupied` flag only the fares are kept, if `fares_only`.
            A match that is poor overall raises a `TrajsimError` with the likely cause, unless `keep_poor` is set.
            Logs that name no trips are cut by the privacy `unit` first, if that is smaller than a person.
            With the address of a Dask `scheduler`, its workers do the matching.

    Returns:
        The trips, each with a `quality` from 0 to 1. Their `report` counts the rows left out, by cause, and lists
        the places where many tracks left the network.
    """
    options = MatchOptions.of(options, **keywords)
    options.refuse_unused(used_match_options(traces.as_stream(), options), "this GPS")
    return match_in_memory(traces, network, options)


def match_in_memory(traces: Traces, network: RoadNetwork, options: MatchOptions) -> Trips:
    """Do what `match` does with `traces` and `network`, for a caller that has checked the `options` itself."""
    with matching(network, options) as run:
        return replace(Trips.concat(list(run.batches(traces.as_stream()))), report=run.report)


def used_match_options(traces: TraceStream, options: MatchOptions) -> set[str]:
    """Name those of the `options` that have an effect on some `traces`."""
    is_idle = {"fares_only": not traces.marks_fares, "unit": not _has_logs(traces, options)}
    return {name for name in MatchOptions.names() if not is_idle.get(name)}


def _has_logs(traces: TraceStream, options: MatchOptions) -> bool:
    return not (traces.names_trips or (traces.marks_all_fares and options.fares_only))


@contextmanager
def matching(network: RoadNetwork, options: MatchOptions) -> Iterator["MatchRun"]:
    """Start a run of matching on `network` with `options`, and give it for the length of the block.

    Its workers index the network in the background, so the GPS can be read meanwhile.
    """
    job = partial(Matcher, network, float(options.radius_m), float(options.stop_s or STOP_S))
    with worker_pool(job, options.scheduler) as match_shards:
        yield MatchRun(network, options, match_shards)


class MatchRun:
    """One run of matching. It names the trips and keeps the counts as they stream by."""

    def __init__(self, network: RoadNetwork, options: MatchOptions, match_shards: Run[Tracks, Routes]) -> None:
        self.network = network
        self.options = options
        self._match_shards = match_shards
        self._tally = Tally()
        self._units = 0  # the tracks so far, as the privacy unit cuts them
        self._classes = Counter[str]()
        self._qualities = np.zeros(_QUALITY_STEPS + 1, np.int64)  # a histogram
        self._layout = Layout()
        self._reading = Reading()
        self._last_whole = (-1, "")  # the number of the latest trip, and the id of its first piece
        self._gaps = MapGaps(network)
        self._samples: list[Floats] = [np.empty((2, 0))]  # of longitudes and latitudes

    def batches(self, traces: TraceStream) -> Iterator[Trips]:
        """Match `traces`, and yield the trips in batches, in the order of their tracks.

        After the last batch it raises a `TrajsimError` if the match is poor overall.
        """
        self._layout = traces.layout
        self._reading = _reading_of(traces, self.options)
        distinct = DistinctIds(traces.numbered_ids)
        with stage("Matching GPS to roads", traces.fixes) as advance:
            for labels, routes in self._match_shards(self._shards(traces.pieces, advance)):
                advance(routes.tally.statuses.total())
                yield self._trips(routes, labels, distinct)
        if not (self._tally.trips and self.options.keep_poor) and (fault := self._findings().fault()):
            raise TrajsimError(fault)

    def _findings(self) -> Findings:
        lon, lat = np.concatenate(self._samples, axis=1)
        return Findings(self.network, float(self.options.radius_m), lon, lat, self._tally, self._layout)

    @property
    def report(self) -> Report:
        """The counts of rows, tracks and trips so far."""
        tally = self._tally
        rows = Balance(tally.rows, tally.matched, dict(tally.left_out))
        median = np.searchsorted(np.cumsum(self._qualities), tally.trips / 2) / _QUALITY_STEPS
        figures = {
            **self._layout.describe(self.network.vclass),
            "rows": rows.came_in,
            "rows_matched": rows.came_out,
            "rows_dropped": rows.left_out,
            "tracks": tally.tracks,
            "tracks_without_a_trip": tally.tracks - tally.tracks_with_a_trip,
            "tracks_cut": tally.tracks_cut,
            "trips": tally.trips,
            "classes": dict(self._classes.most_common()),
            "km": round(tally.driven_m / 1000, 1),
            "km_in_doubt": round(self._findings().doubts.total() / 1000, 1),
            "hours": round(tally.driven_s / 3600, 2),
            "median_quality": float(median),
            "left_the_network_at": self._gaps.busiest(),
        }
        return Report(figures, rows=rows)

    def _tracks_of(self, piece: Traces) -> Traces:
        """Give the tracks to match in one `piece` of the GPS."""
        options = self.options
        units = cut_by_unit(
            piece,
            options.unit,
            self.network.timezone,
            stop_s=float(options.stop_s or STOP_S),
            fares_only=options.fares_only,
            first=self._units,
        )
        self._units += len(units.offsets) - 1
        return units.driven_by(self.network.vclass, fares_only=options.fares_only, first_fare=self._tally.tracks)

    def _shards(self, pieces: Iterable[Traces], advance: Callable[[float], None]) -> Iterator[tuple[_Labels, Tracks]]:
        """Split the tracks into shards of about `_SHARD_FIXES` fixes, and yield each after its labels."""
        vclass = self.network.vclass
        for piece in pieces:
            traces = self._tracks_of(piece)
            advance(len(piece) - len(traces))
            rows = len(piece) + sum(piece.dropped.values())
            sizes = np.diff(traces.offsets)
            self._tally += Tally(rows, Counter(traces.dropped), tracks=len(sizes), lone_fixes=int(np.sum(sizes == 1)))
            self._samples.append(np.stack([traces.lon, traces.lat])[:, :: len(traces) // _SAMPLE_FIXES + 1].copy())
            classes = traces.classes_of_tracks(self.network)
            columns = {"trip_id": traces.trip_id, "person_id": traces.person_id, "vclass": classes}
            if traces.trip_id is not None:  # the tracks of one trip share the number of its first
                number = self._tally.tracks - np.arange(len(traces.trip_id), 0, -1)
                whole = number if traces.goes_on is None else np.maximum.accumulate(number * ~traces.goes_on)
                columns["whole"] = pa.array(whole)
            firsts = np.searchsorted(traces.offsets, np.arange(0, len(traces), _SHARD_FIXES))
            for first, stop in pairwise(np.unique(np.append(firsts, len(traces.offsets) - 1)).tolist()):
                labels = {name: column[first:stop] for name, column in columns.items() if column is not None}
                offsets = traces.offsets[first : stop + 1]
                fixes = slice(offsets[0], offsets[-1])
                speed, heading = (traces.labels[n][fixes] if n in traces.labels else None for n in ("speed", "heading"))
                tracks = Tracks(
                    lon=traces.lon[fixes],
                    lat=traces.lat[fixes],
                    time_ms=traces.time_ms[fixes],
                    speed=speed,
                    heading=heading,
                    offsets=offsets - offsets[0],
                    vclass=np.array([vclass] * (stop - first) if classes is None else labels["vclass"].to_pylist()),
                )
                yield labels, tracks

    def _trips(self, routes: Routes, labels: _Labels, distinct: DistinctIds) -> Trips:
        """Name a shard's routes, add them to the counts, and give them as trips."""
        extras = {name: column.take(routes.track) for name, column in labels.items()}
        extras["quality"] = pa.array(routes.quality)
        if "trip_id" in extras:
            ids = distinct.of(extras.pop("trip_id"))
            extras["piece_of"] = self._first_pieces(ids, extras.pop("whole").to_numpy())
        else:
            ids = pa.array(self._tally.trips + np.arange(len(routes.track))).cast(pa.string())
        trips = Trips(
            self.network, ids, routes.depart_ms, *routes.paths, routes.exit_s, extras=extras, reading=self._reading
        )
        pieces = np.bincount(routes.track)
        self._tally += routes.tally + Tally(
            tracks_with_a_trip=int(np.sum(pieces > 0)),
            tracks_cut=int(np.sum(pieces > 1)),
            trips=len(trips),
            driven_m=float(trips.driven_m.sum()),
            driven_s=float(trips.duration_s.sum(dtype=float)),
        )
        self._classes.update(trips.vclasses.tolist() if "vclass" in extras else ())
        self._gaps.add(routes.losses)
        np.add.at(self._qualities, np.rint(routes.quality * _QUALITY_STEPS).astype(int), 1)
        return trips

    def _first_pieces(self, ids: pa.StringArray, whole: Ints) -> pa.StringArray:
        """For each later piece of a `whole` trip, give the id of the first. That may be in an earlier shard."""
        numbers = np.append(self._last_whole[0], whole)
        names = pa.concat_arrays([pa.array([self._last_whole[1]]), ids])
        first = np.searchsorted(numbers, numbers)
        self._last_whole = (int(numbers[-1]), names[first[-1]].as_py())
        return names.take(pa.array(first[1:], mask=np.diff(numbers) != 0))


def _reading_of(traces: TraceStream, options: MatchOptions) -> Reading:
    """Say how the GPS was read, and which privacy units are matched from their own rows alone."""
    reading = traces.layout.reading
    if _has_logs(traces, options):
        return replace(reading, units=tuple(dict.fromkeys(("person", options.unit))))
    return reading

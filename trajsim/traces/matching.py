"""`match`: GPS traces to continuous, timed routes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim.errors import TrajsimError
from trajsim.network import RoadNetwork
from trajsim.progress import stage
from trajsim.ragged import offsets_of
from trajsim.traces import cutting
from trajsim.traces.candidates import candidates_for, road_grid
from trajsim.traces.matcher import Matcher, Routes, Tracks
from trajsim.traces.naming import DistinctIds
from trajsim.traces.table import SWAPPED, Traces, TraceStream, listed
from trajsim.trips import Trips
from trajsim.workers import workers

_SHARD_FIXES = 20_000
_QUALITY_STEPS = 1000
_SAMPLE_FIXES = 200_000

_Ids = tuple[pa.StringArray | None, pa.StringArray | None, int]  # of a shard's trips and persons, and their number


def match(
    traces: Traces,
    network: RoadNetwork,
    *,
    radius_m: float = 50.0,
    stop_s: float = 300.0,
    fares_only: bool = True,
    scheduler: str | None = None,
) -> Trips:
    """Match GPS to the roads within `radius_m` of each fix.

    Logs without trip ids are cut into trips at stops and gaps of `stop_s` or more. Of a cab with an `occupied` flag
    only the fares are kept, if `fares_only`. Each trip gets a `quality` from 0 to 1, and the result's `report` counts
    what was left out, by cause. With the address of a Dask `scheduler`, its workers do the matching.
    """
    matching = Matching(network, radius_m, stop_s, fares_only, scheduler)
    return replace(Trips.concat(list(matching.batches(traces.as_stream))), report=matching.report)


@dataclass
class Matching:
    """One run of matching. It names the trips and keeps the counts as they stream by."""

    network: RoadNetwork
    radius_m: float = 50.0
    stop_s: float = 300.0
    fares_only: bool = True
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not (0 < self.radius_m <= 1000 and self.stop_s > 0):
            raise TrajsimError("The search radius must be between 0 and 1000 m, and the stop time positive.")
        self._counts, self._dropped = Counter[str](), Counter[str]()
        self._fates, self._qualities = np.zeros(cutting.STRANDED + 1, np.int64), np.zeros(_QUALITY_STEPS + 1, np.int64)
        self._sample = np.empty((2, 0))

    def batches(self, read: Callable[[], TraceStream]) -> Iterator[Trips]:
        """The workers get ready while `read` runs."""
        with workers(partial(Matcher, self.network, float(self.radius_m)), self.scheduler) as run:
            fixes, taken, pieces = read()
            distinct = DistinctIds(taken)
            with stage("Matching GPS to roads", fixes) as advance:
                for ids, routes in run(self._shards(pieces, advance)):
                    advance(int(routes.fates.sum()))
                    yield self._trips(routes, ids, distinct)
        if not self._counts["trips"]:
            raise TrajsimError(self._why_no_trip())

    @property
    def report(self) -> dict[str, Any]:
        counts, dropped, matched = self._counts, self._left_out(), int(self._fates[cutting.USED])
        median = np.searchsorted(np.cumsum(self._qualities), counts["trips"] / 2) / _QUALITY_STEPS
        return {
            "rows": matched + sum(dropped.values()),
            "rows_matched": matched,
            "rows_dropped": dropped,
            **{name: counts[name] for name in ("tracks", "tracks_without_a_trip", "tracks_cut", "trips")},
            "median_quality": float(median),
        }

    def _left_out(self) -> dict[str, int]:
        return dict(self._dropped + Counter({why: int(self._fates[fate]) for fate, why in cutting.CAUSES.items()}))

    def _shards(
        self, pieces: Iterable[Traces], advance: Callable[[float], None]
    ) -> Iterator[tuple[_Ids, tuple[Tracks, float | None]]]:
        for piece in pieces:
            traces = piece.driven_by(self.network.vclass, fares_only=self.fares_only, first_fare=self._counts["tracks"])
            advance(len(piece) - len(traces))
            self._dropped.update(traces.dropped)
            self._counts["tracks"] += len(traces.offsets) - 1
            if not self._sample.size:
                self._sample = np.stack([axis[:: len(axis) // _SAMPLE_FIXES + 1] for axis in (traces.lon, traces.lat)])
            firsts = np.searchsorted(traces.offsets, np.arange(0, len(traces), _SHARD_FIXES))
            for first, stop in pairwise(np.unique(np.append(firsts, len(traces.offsets) - 1)).tolist()):
                trip, person = (None if ids is None else ids[first:stop] for ids in (traces.trip_id, traces.person_id))
                offsets = traces.offsets[first : stop + 1]
                columns = (column[offsets[0] : offsets[-1]] for column in (traces.lon, traces.lat, traces.time_ms))
                tracks = Tracks._make([*columns, offsets - offsets[0]])
                yield (trip, person, stop - first), (tracks, self.stop_s if trip is None else None)

    def _trips(self, routes: Routes, shard: _Ids, distinct: DistinctIds) -> Trips:
        trip, person, tracks = shard
        extras = {} if person is None else {"person_id": person.take(routes.track)}
        extras["quality"] = pa.array(routes.quality)
        if trip is None:
            ids = pa.array(self._counts["trips"] + np.arange(len(routes.track))).cast(pa.string())
        else:
            ids, later = distinct.of(trip.take(routes.track)), np.diff(routes.track, prepend=-1) == 0
            extras["piece_of"] = ids.take(pa.array(np.searchsorted(routes.track, routes.track), mask=~later))
        pieces = np.bincount(routes.track, minlength=tracks)
        self._counts.update(
            trips=len(ids), tracks_without_a_trip=int(np.sum(pieces == 0)), tracks_cut=int(np.sum(pieces > 1))
        )
        self._fates += routes.fates
        np.add.at(self._qualities, np.rint(routes.quality * _QUALITY_STEPS).astype(int), 1)
        offsets = offsets_of(routes.sizes)
        return Trips(self.network, ids, routes.depart_ms, routes.edges, offsets, routes.exit_s, extras=extras)

    def _why_no_trip(self) -> str:
        network, (lon, lat), counts = self.network, self._sample, listed(self._left_out())
        if not len(lon):
            return f"No GPS fix is usable ({counts}); check the file."
        grid = road_grid(network, float(self.radius_m))
        if candidates_for(grid, network.to_xy(lon, lat)).size.any():
            return (
                f"No trip could be matched ({counts}); check that the network covers the GPS, "
                "and that --columns names the vehicle or trip id."
            )
        if candidates_for(grid, network.to_xy(lat, lon)).size.any():
            return SWAPPED
        there = network.to_lonlat(np.median(network.centre_xy, axis=0, keepdims=True))[0]
        return (
            f"The GPS (around longitude {np.median(lon):.3f}, latitude {np.median(lat):.3f}) is far from every "
            f"road of the network (around {there[0]:.3f}, {there[1]:.3f}); use a network that covers it."
        )

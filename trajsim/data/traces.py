"""`Traces`: GPS fixes in order, grouped into tracks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError, listed, row_of
from trajsim.data.modes import LABELLED_CLASSES, class_of_label
from trajsim.data.trip_ids import numbered_ids

SWAPPED = "Longitude and latitude are swapped; correct the header, or use `columns={'lon': 'NAME', 'lat': 'NAME'}`."
_MOST_MODES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """Track `i` holds the fixes `offsets[i]:offsets[i + 1]`, in order of time.

    A track is one trip where the data names trips, and otherwise one vehicle's whole log.
    """

    lon: Floats
    lat: Floats
    time_ms: Ints  # since 1970, UTC
    offsets: Ints
    trip_id: pa.StringArray | None  # per track
    person_id: pa.StringArray | None  # per track
    dropped: dict[str, int]  # rows left out so far, by cause
    labels: dict[str, Array] = field(default_factory=dict)  # per fix: `mode`, into `mode_names`, and `occupied`
    mode_names: tuple[str, ...] = ("",)

    @classmethod
    def from_fixes(
        cls,
        lon: Floats,
        lat: Floats,
        time_ms: Ints,
        *,
        trip_id: pa.Array | None = None,
        person_id: pa.Array | None = None,
        log_id: pa.Array | None = None,
        mode: pa.Array | None = None,
        occupied: Bools | None = None,
        dropped: dict[str, int] | None = None,
    ) -> "Traces":
        """Sort fixes that come in any order into tracks, and leave out and count those that cannot be true.

        Args:
            lon: Each fix's longitude.
            lat: Each fix's latitude.
            time_ms: Each fix's time in milliseconds since 1970, UTC.
            trip_id: Each fix's trip, if the data names trips.
            person_id: Each fix's person or vehicle.
            log_id: An id for each fix that keeps tracks apart, without naming a trip or a person.
            mode: Each fix's transport mode, as text.
            occupied: For each fix of a cab, whether it has a passenger.
            dropped: The rows that were left out before, by cause.

        Returns:
            The traces, with one track for each combination of the ids.
        """
        left_out = Counter(dropped or {})
        on_earth = is_on_earth(lon, lat)
        placed = (lon != 0) | (lat != 0)
        left_out["impossible coordinates"] += int(np.count_nonzero(~on_earth))
        left_out["at (0, 0)"] += int(np.count_nonzero(~placed))
        trip, trip_names = _codes(trip_id, len(lon))
        person, person_names = _codes(person_id, len(lon))
        track = trip * (person.max(initial=0) + 1) + person
        if log_id is not None:
            log = _codes(log_id, len(lon))[0]
            track = np.unique(track, return_inverse=True)[1] * (log.max(initial=0) + 1) + log
        order = _in_order(np.flatnonzero(on_earth & placed), track, time_ms, lon, lat)
        new_track = np.diff(track[order], prepend=-1) != 0
        fresh: Bools = new_track | (np.diff(time_ms[order], prepend=0) != 0)
        left_out["repeats an earlier row's time"] += int(np.count_nonzero(~fresh))
        order = order[fresh]
        starts = np.flatnonzero(new_track[fresh])
        labels: dict[str, Array] = {} if occupied is None else {"occupied": occupied[order]}
        names: tuple[str, ...] = ("",)
        if mode is not None:
            coded = pc.dictionary_encode(mode.cast(pa.string()).fill_null(""))
            found = [name.strip().lower() for name in coded.dictionary.to_pylist()]
            names = tuple(sorted({"", *found}))
            if len(names) > _MOST_MODES:
                raise TrajsimError(
                    f"The mode column has {len(names):,} different labels; ignore it with `columns={{'mode': ''}}`."
                )
            labels["mode"] = np.array([names.index(name) for name in found], np.int8)[coded.indices.to_numpy()[order]]
        return cls(
            lon[order],
            lat[order],
            time_ms[order],
            np.append(starts, len(order)),
            None if trip_names is None else trip_names.take(trip[order[starts]]),
            None if person_names is None else person_names.take(person[order[starts]]),
            dict(+left_out),
            labels,
            names,
        )

    def __len__(self) -> int:
        return len(self.time_ms)

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} fixes in {len(self.offsets) - 1:,} tracks>"

    def track_kinds(self) -> "TrackKinds":
        """Tell whether the data names its trips, and whether it marks a cab's fares."""
        return TrackKinds(self.trip_id is not None, "occupied" in self.labels)

    def as_stream(self) -> "TraceStream":
        """Give these traces as a stream of one piece."""
        taken = set() if self.trip_id is None else numbered_ids(self.trip_id)
        return TraceStream(len(self), taken, self.track_kinds(), [self])

    def centre(self) -> tuple[float, float]:
        """Give the median longitude and latitude of the fixes in the busiest degree square."""
        if not len(self):
            raise TrajsimError(f"No GPS fix is usable ({listed(self.dropped)}); check the file.")
        step = len(self) // 100_000 + 1
        lon = self.lon[::step]
        lat = self.lat[::step]
        square = ((lon + 180) // 1 * 181 + (lat + 90) // 1).astype(int)
        there = square == np.bincount(square).argmax()
        return float(np.median(lon[there])), float(np.median(lat[there]))

    def driven_by(self, vclass: str, *, fares_only: bool, first_fare: int = 0) -> "Traces":
        """Leave out the fixes whose labels say that they are of another vehicle class, or of an empty cab.

        Args:
            vclass: The SUMO class to keep. Fixes without a mode label are kept too.
            fares_only: Whether to keep only a cab's fares, where the data marks them. Each fare is then a trip.
            first_fare: The number from which fares are numbered, if the data names no trips.

        Returns:
            Traces with one track for each unbroken run of the fixes that are kept.
        """
        kept = np.ones(len(self), np.bool_)
        dropped = Counter(self.dropped)
        fares = fares_only and "occupied" in self.labels
        if fares:
            kept = self.labels["occupied"].copy()
            dropped["without a passenger"] = int(np.count_nonzero(~kept))
        for code, name in enumerate(self.mode_names):
            if name and class_of_label(name) != (vclass if vclass in LABELLED_CLASSES else None):
                dropped[f"labelled {name}"] = int(np.count_nonzero(kept & (self.labels["mode"] == code)))
                kept &= self.labels["mode"] != code
        if kept.all() and not fares:
            return self
        rows = np.flatnonzero(kept)
        track = row_of(self.offsets)[rows]
        starts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | (np.diff(track, prepend=-1) != 0))
        numbers = pa.array(first_fare + np.arange(len(starts))).cast(pa.string()) if fares else None
        trip_id = numbers if self.trip_id is None else self.trip_id.take(track[starts])
        person_id = None if self.person_id is None else self.person_id.take(track[starts])
        offsets = np.append(starts, len(rows))
        return Traces(self.lon[rows], self.lat[rows], self.time_ms[rows], offsets, trip_id, person_id, dict(+dropped))

    def describe(self) -> dict[str, Any]:
        """Give the numbers of fixes, tracks and rows left out, as a dictionary."""
        return {"fixes": len(self), "tracks": len(self.offsets) - 1, "rows_dropped": self.dropped}


class TrackKinds(NamedTuple):
    """What the data says about where its trips begin and end."""

    names_trips: bool
    marks_fares: bool


class TraceStream(NamedTuple):
    """Whole tracks in order, a piece at a time, and what must be known of them all beforehand."""

    fixes: int  # about
    numbered_ids: set[str]
    kinds: TrackKinds
    pieces: Iterable[Traces]


def is_on_earth(lon: Floats, lat: Floats) -> Bools:
    """For each pair of `lon` and `lat`, tell whether both are within their ranges."""
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 90)


def track_keys(*columns: pa.Array) -> pa.StringArray:
    """From the `columns` of trip, person and log ids, give each fix a text that sorts as `from_fixes` sorts tracks."""
    parts = []
    for ids in columns:
        coded = pc.dictionary_encode(ids, null_encoding="encode")
        names = coded.dictionary.cast(pa.string())
        length = pc.binary_length(names).cast(pa.string())
        digits = pc.binary_length(length).cast(pa.string())
        parts.append(pc.binary_join_element_wise(digits, length, names, "").fill_null("~").take(coded.indices))
    return pc.binary_join_element_wise(*parts, "")


def _codes(ids: pa.Array | None, count: int) -> tuple[Ints, pa.StringArray | None]:
    """Give a number for each id, and the distinct ids. They go by length and then by text, whatever the rows' order."""
    if ids is None:
        return np.zeros(count, np.int64), None
    coded = pc.dictionary_encode(ids, null_encoding="encode")
    names = coded.dictionary.cast(pa.string())
    order = _sort_order(length=pc.binary_length(names), name=names)
    return np.argsort(order)[coded.indices.to_numpy()], names.take(order)


def _in_order(rows: Ints, track: Ints, time_ms: Ints, lon: Floats, lat: Floats) -> Ints:
    """Sort `rows` by track and time. Position breaks ties, so that the rows' order decides nothing."""
    rows = rows[np.argsort(track[rows], kind="stable")]
    if ((np.diff(track[rows]) > 0) | (np.diff(time_ms[rows]) > 0)).all():
        return rows
    return rows[_sort_order(track=track[rows], time=time_ms[rows], lon=lon[rows], lat=lat[rows])]


def _sort_order(**keys: Array | pa.Array) -> Ints:
    """Give the order that sorts rows by the first of `keys`, then by the second, and so on."""
    return np.asarray(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))

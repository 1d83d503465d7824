"""`Traces`: GPS fixes in order, grouped into tracks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError, listed, row_of
from trajsim.data.modes import LABELLED_CLASSES, class_of_label
from trajsim.data.reading import Reading
from trajsim.data.trip_ids import numbered_ids
from trajsim.network import VEHICLE_CLASSES, RoadNetwork

SWAPPED = "Longitude and latitude are swapped; add `swap_axes=True`."
SAME_TIME_ELSEWHERE = "at an earlier row's time, but elsewhere"
_MOST_MODES = 100
_FLICKER_MS = 60_000
_LONGEST_GAP_MS = 1_800_000  # within a fare
_ELSEWHERE = 0.002  # degrees; about 200 m


@dataclass(frozen=True)
class Layout:
    """How the source of some fixes was understood."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the column of each role
    files_not_read: Sequence[str] = ()
    axes_are_guessed: bool = False  # whether nothing but the columns' order says which is the longitude
    likely_id_column: Callable[[], str | None] | None = None  # it searches for one that tells vehicles apart
    reading: Reading = field(default_factory=Reading)  # for the trips that are made of the fixes

    def describe(self, vclass: str) -> dict[str, Any]:
        """Say which column took which role, and what stands in for the others, with `vclass` as the default class."""
        roles = self.columns.keys()
        defaults = {
            "trip": "the fares" if "occupied" in roles else "from one stop to the next",
            "person": "nobody; the log keeps the tracks apart" if "log" in roles else "nobody",
            "vclass": "by the mode" if "mode" in roles else vclass,
        }
        defaults = {role: what for role, what in defaults.items() if roles and role not in roles}
        return {"columns": dict(self.columns), "defaults": defaults, "files_not_read": list(self.files_not_read)}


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
    # Per fix: any of mode, vclass, occupied, speed and heading; and `unmarked`, where its file has no `occupied`.
    labels: dict[str, Array] = field(default_factory=dict)
    mode_names: tuple[str, ...] = ("",)  # which the label `mode` numbers
    class_names: tuple[str, ...] = ("",)  # which the label `vclass` numbers
    layout: Layout = field(default_factory=Layout)
    goes_on: Bools | None = None  # per track, whether it is a later piece of the trip before it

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
        occupied: Bools | pa.Array | None = None,
        vclass: pa.Array | None = None,
        speed: Floats | None = None,
        heading: Floats | None = None,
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
            occupied: For each fix of a cab, whether it has a passenger. Null is for a log that doesn't say.
            vclass: Each fix's SUMO vehicle class, or null.
            speed: Each fix's speed as its receiver gives it, in any unit, or NaN.
            heading: Each fix's direction of travel in degrees clockwise from north, or NaN.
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
        again = np.flatnonzero(~fresh)
        apart = sum(np.abs(axis[order[again]] - axis[order[again - 1]]) for axis in (lon, lat))
        left_out[SAME_TIME_ELSEWHERE] += int(np.count_nonzero(apart > _ELSEWHERE))
        left_out["repeats an earlier row's time"] += int(np.count_nonzero(apart <= _ELSEWHERE))
        order = order[fresh]
        starts = np.flatnonzero(new_track[fresh])
        given = {"speed": speed, "heading": heading}
        if occupied is not None:
            flags = pa.array(occupied, pa.bool_())
            given["occupied"] = np.array(flags.fill_null(True))
            given["unmarked"] = np.array(flags.is_null()) if flags.null_count else None
        labels: dict[str, Array] = {name: column[order] for name, column in given.items() if column is not None}
        class_names: tuple[str, ...] = ("",)
        if vclass is not None:
            coded = pc.dictionary_encode(vclass.fill_null(""))
            class_names = tuple(coded.dictionary.to_pylist())
            labels["vclass"] = coded.indices.to_numpy()[order]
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
            class_names,
        )

    def __len__(self) -> int:
        return len(self.time_ms)

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} fixes in {len(self.offsets) - 1:,} tracks>"

    @property
    def marks_fares(self) -> bool:
        """Whether the data says when a cab has a passenger."""
        return "occupied" in self.labels

    def classes_of_tracks(self, network: RoadNetwork) -> pa.StringArray | None:
        """Give each track's SUMO class, with that of `network` where the data names none; or None if it never does."""
        if "vclass" not in self.labels:
            return None
        named = {self.class_names[code] for code in np.unique(self.labels["vclass"])} - {""}
        ignore = "ignore their column with `columns={'vclass': ''}`"
        if (unknown := sorted(named - set(VEHICLE_CLASSES))) and len(named) > 1:
            example = dict.fromkeys(unknown[:3], "passenger")
            raise TrajsimError(
                f"The class of the GPS's vehicle type {unknown[0]!r} is unknown; "
                f"give each such type its SUMO class as in `classes={example}`, or {ignore}."
            )
        for vclass in sorted(named & set(VEHICLE_CLASSES)):
            if not network.permits(vclass):
                raise TrajsimError(
                    f"The GPS has vehicles of the class {vclass}, which no road of the network allows; "
                    f"give them another class with `classes`, or {ignore}."
                )
        classes = pa.array([name if name in VEHICLE_CLASSES else network.vclass for name in self.class_names])
        return classes.cast(pa.string()).take(self.labels["vclass"][self.offsets[:-1]])

    def as_stream(self) -> "TraceStream":
        """Give these traces as a stream of one piece."""
        taken = set() if self.trip_id is None else numbered_ids(self.trip_id)
        return TraceStream(
            fixes=len(self),
            numbered_ids=taken,
            names_trips=self.trip_id is not None,
            marks_fares=self.marks_fares,
            marks_all_fares=self.marks_fares and "unmarked" not in self.labels,
            pieces=[self],
            layout=self.layout,
        )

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
        """Leave out the fixes whose labels say that they are of another mode of transport, or of an empty cab.

        Args:
            vclass: The SUMO class to keep. Fixes without a mode label are kept too.
            fares_only: Whether to keep only a cab's fares, where the data marks them. Each fare is then a trip.
            first_fare: The number from which fares are numbered, if the data names no trips.

        Returns:
            Traces with one track for each unbroken run of the fixes that are kept, and are of one vehicle class.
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
        if kept.all() and not fares and "vclass" not in self.labels:
            return self
        rows = np.flatnonzero(kept)
        track = row_of(self.offsets)[rows]
        labels = {name: column[rows] for name, column in self.labels.items()}
        begins = (np.diff(rows, prepend=-2) > 1) | (np.diff(track, prepend=-1) != 0)
        in_a_log = labels.get("unmarked", np.zeros(len(rows), np.bool_))
        gap_ms = np.diff(self.time_ms[rows], prepend=0)
        is_break = (gap_ms > _LONGEST_GAP_MS) & ~in_a_log & (fares and self.trip_id is None)
        begins |= is_break
        if "vclass" in labels:
            labels["vclass"] = _filled(labels["vclass"], np.array(self.class_names) != "", begins)
            begins |= np.diff(labels["vclass"], prepend=-1) != 0
        starts = np.flatnonzero(begins)
        numbers = pa.array(first_fare + np.arange(len(starts))).cast(pa.string()) if fares else None
        trip_id = numbers if self.trip_id is None else self.trip_id.take(track[starts])
        person_id = None if self.person_id is None else self.person_id.take(track[starts])
        goes_on = np.diff(track[starts], prepend=-1) == 0
        if self.trip_id is None:  # a flag that is off for a moment ends no fare
            is_brief = (gap_ms <= _FLICKER_MS) | (np.diff(rows, prepend=0) <= 2)
            goes_on &= ((is_brief & ~is_break) | in_a_log)[starts]
        return replace(
            self,
            lon=self.lon[rows],
            lat=self.lat[rows],
            time_ms=self.time_ms[rows],
            offsets=np.append(starts, len(rows)),
            trip_id=trip_id,
            person_id=person_id,
            dropped=dict(+dropped),
            labels=labels,
            goes_on=goes_on,
        )

    def describe(self) -> dict[str, Any]:
        """Give the numbers of fixes, tracks and rows left out, as a dictionary."""
        return {"fixes": len(self), "tracks": len(self.offsets) - 1, "rows_dropped": self.dropped}


class TraceStream(NamedTuple):
    """Whole tracks in order, a piece at a time, and what must be known of them all beforehand."""

    fixes: int  # about
    numbered_ids: set[str]
    names_trips: bool
    marks_fares: bool
    marks_all_fares: bool  # whether every one of its files does
    pieces: Iterable[Traces]
    layout: Layout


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


def _filled(codes: Ints, is_named: Bools, begins: Bools) -> Ints:
    """Give a fix without a label the one before it in its track, or else the track's first."""
    named = np.flatnonzero(is_named[codes]) if len(codes) else codes
    if not len(named):
        return codes
    track = np.cumsum(begins)
    after = np.searchsorted(named, np.arange(len(codes)), side="right")
    for source in (named[np.minimum(after, len(named) - 1)], named[np.maximum(after - 1, 0)]):
        codes = np.where(track[source] == track, codes[source], codes)
    return codes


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

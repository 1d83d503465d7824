"""`Traces`: GPS fixes in order, grouped into tracks."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim.arrays import Bools, Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.ragged import offsets_of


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

    @classmethod
    def from_fixes(
        cls,
        lon: Floats,
        lat: Floats,
        time_ms: Ints,
        *,
        trip_id: pa.Array | None = None,
        person_id: pa.Array | None = None,
        dropped: dict[str, int] | None = None,
    ) -> "Traces":
        """Sort fixes that come in any order, leaving out and counting those that cannot be true."""
        left_out = Counter(dropped or {})
        if np.count_nonzero((np.abs(lat) > 90) & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)) > len(lat) / 2:
            raise TrajsimError(SWAPPED)
        on_earth = (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
        if np.count_nonzero(on_earth) < len(lat) / 2:
            raise TrajsimError(
                "The coordinates are not degrees of longitude and latitude; name their system with --crs."
            )
        placed = (lon != 0) | (lat != 0)
        left_out["impossible coordinates"] += int(np.count_nonzero(~on_earth))
        left_out["at (0, 0)"] += int(np.count_nonzero(~placed))
        trip, trip_names = _codes(trip_id, len(lon))
        person, person_names = _codes(person_id, len(lon))
        track = trip * (person.max(initial=0) + 1) + person
        order = _in_order(np.flatnonzero(on_earth & placed), track, time_ms, lon, lat)
        new_track = np.diff(track[order], prepend=-1) != 0
        fresh: Bools = new_track | (np.diff(time_ms[order], prepend=0) != 0)
        left_out[REPEATED] += int(np.count_nonzero(~fresh))
        order, starts = order[fresh], np.flatnonzero(new_track[fresh])
        return cls(
            lon[order],
            lat[order],
            time_ms[order],
            offsets_of(np.diff(starts, append=len(order))),
            None if trip_names is None else trip_names.take(trip[order[starts]]),
            None if person_names is None else person_names.take(person[order[starts]]),
            dict(+left_out),
        )

    def __len__(self) -> int:
        return len(self.time_ms)

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} fixes in {len(self.offsets) - 1:,} tracks>"

    def describe(self) -> dict[str, Any]:
        """A summary in plain numbers."""
        return {"fixes": len(self), "tracks": len(self.offsets) - 1, "rows_dropped": self.dropped}


SWAPPED = "Longitude and latitude are swapped; correct the header, or use --columns lon=NAME,lat=NAME."
REPEATED = "repeats an earlier row's time"


def _codes(ids: pa.Array | None, count: int) -> tuple[Ints, pa.StringArray | None]:
    """A number for each id, in an order (shorter first, then by text) that the rows' order can't change."""
    if ids is None:
        return np.zeros(count, np.int64), None
    coded = pc.dictionary_encode(ids, null_encoding="encode")
    names = coded.dictionary.cast(pa.string())
    keys = pa.table({"length": pc.binary_length(names), "name": names})
    order = pc.sort_indices(keys, [("length", "ascending"), ("name", "ascending")]).to_numpy()
    return np.argsort(order)[coded.indices.to_numpy()], names.take(order)


def _in_order(rows: Ints, track: Ints, time_ms: Ints, lon: Floats, lat: Floats) -> Ints:
    """`rows` by track and time. Position breaks ties, so that the rows' order decides nothing."""
    rows = rows[np.argsort(track[rows], kind="stable")]
    if ((np.diff(track[rows]) > 0) | (np.diff(time_ms[rows]) > 0)).all():
        return rows
    keys = pa.table({"track": track[rows], "time": time_ms[rows], "lon": lon[rows], "lat": lat[rows]})
    ordered: Ints = rows[pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]).to_numpy()]
    return ordered

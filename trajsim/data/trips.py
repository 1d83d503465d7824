"""`Trips`: the one table for real and synthetic trips, held as columns."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    METADATA_KEY,
    Array,
    Bools,
    Floats,
    Ints,
    PathLike,
    Report,
    TrajsimError,
    clock,
    gather_rows,
    has_next,
    offsets_of,
    row_of,
    row_sums,
    take_rows,
)
from trajsim.data import trip_tables
from trajsim.data.dates import DaysOff, stray_days
from trajsim.data.modes import MODE_CLASSES
from trajsim.data.provenance import Provenance, least_safe, shows_people
from trajsim.data.reading import Reading
from trajsim.network import RoadNetwork
from trajsim.network.graph import NO_ARC
from trajsim.routing import Paths

if TYPE_CHECKING:
    import geopandas

TYPE_COLUMN = "sumo_type"  # of trips that have one of the vehicle types of a user's scenario
BATCH_TRIPS = 50_000  # so that what is worked out for each road of a batch stays small


@dataclass(frozen=True, eq=False, repr=False)
class Trips:
    """Timed routes on a network. Trip `i` drives `edges[offsets[i]:offsets[i + 1]]`."""

    network: RoadNetwork
    trip_id: pa.StringArray
    depart_ms: Ints  # milliseconds since 1970, UTC
    edges: Ints  # the network's road numbers
    offsets: Ints
    exit_s: Floats  # for each road passed, the seconds after departure at which it is left
    provenance: Provenance = "real"
    # Any of person_id, mode, vclass, quality and piece_of, and the user's own columns.
    extras: dict[str, pa.Array] = field(default_factory=dict)
    report: Report = field(default_factory=Report)  # what making these trips left out, and why
    days_off: DaysOff = field(default_factory=DaysOff)  # they decide each trip's `period`
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def from_routes(
        cls,
        network: RoadNetwork,
        routes: Iterable[Sequence[str]],
        *,
        depart_ms: Sequence[int] | Ints | None = None,
        trip_ids: Sequence[str] | None = None,
    ) -> "Trips":
        """Make trips that drive along given routes at free-flow speed.

        Args:
            network: The network of the routes.
            routes: For each trip, its SUMO edge ids in driving order.
            depart_ms: Each departure in milliseconds since 1970. By default all are at 08:00 on a nominal Monday.
            trip_ids: Each trip's id. By default they are numbered from 0.

        Returns:
            The trips, once they are known to be drivable.
        """
        numbered = [network.index_of(route) for route in routes]
        edges = np.concatenate([np.empty(0, np.int32), *numbered])
        offsets = offsets_of(np.array([len(route) for route in numbered], np.int64))
        if depart_ms is None:
            depart_ms = trip_tables.nominal_departures(len(numbered), network.timezone)
        ids = pa.array(map(str, range(len(numbered))) if trip_ids is None else trip_ids, pa.string())
        exit_s = network.free_flow_exits(edges, offsets)
        return cls(network, ids, np.asarray(depart_ms, np.int64), edges, offsets, exit_s).checked()

    @classmethod
    def concat(cls, parts: Sequence["Trips"]) -> "Trips":
        """Join several `parts`, which must have the same network, into one table.

        It has the least safe provenance among them. An extra column that a part lacks is null for its trips.
        """
        first = parts[0]
        for part in parts[1:]:
            first.network.require_same(part.network.fingerprint, "One of the tables of trips")
        edges, offsets = Paths.concat([part.paths for part in parts])
        extra_types = {name: column.type for part in parts for name, column in part.extras.items()}
        return cls(
            first.network,
            pa.concat_arrays([part.trip_id for part in parts]),
            np.concatenate([part.depart_ms for part in parts]),
            edges,
            offsets,
            np.concatenate([part.exit_s for part in parts]),
            least_safe(*(part.provenance for part in parts)),
            {
                name: pa.concat_arrays([part.extras.get(name, pa.nulls(len(part), kind)) for part in parts])
                for name, kind in extra_types.items()
            },
            days_off=first.days_off,
            reading=reduce(Reading.joined, (part.reading for part in parts)),
        )

    def __len__(self) -> int:
        return len(self.depart_ms)

    def __repr__(self) -> str:
        return f"<Trips: {len(self):,} {self.provenance} on network {self.network.fingerprint}>"

    def __getitem__(self, rows: slice | Array | Sequence[int]) -> "Trips":
        """Give the trips at `rows`: a slice, some row numbers, or a mask."""
        if isinstance(rows, slice):
            chosen = np.arange(*rows.indices(len(self)))
        else:
            chosen = np.atleast_1d(np.arange(len(self))[rows])
        edges, offsets = self.paths.take(chosen)
        return replace(
            self,
            trip_id=self.trip_id.take(chosen),
            depart_ms=self.depart_ms[chosen],
            edges=edges,
            offsets=offsets,
            exit_s=gather_rows(self.exit_s, self.offsets, chosen),
            extras={name: column.take(chosen) for name, column in self.extras.items()},
            report=Report(),
        )

    def route(self, row: int) -> list[str]:
        """Give the SUMO edge ids of the trip in `row`, in driving order."""
        row = range(len(self))[row]
        ids = self.network.tables.edge_ids
        return [ids[edge] for edge in self.edges[self.offsets[row] : self.offsets[row + 1]]]

    def sorted(self) -> "Trips":
        """Give the trips in order of departure. Those that depart together keep their order."""
        return self[np.argsort(self.depart_ms, kind="stable")]

    @property
    def timezone(self) -> str:
        """The name of the network's time zone."""
        return self.network.timezone

    @property
    def paths(self) -> Paths:
        """The routes, as road numbers and without their times."""
        return Paths(self.edges, self.offsets)

    @property
    def sizes(self) -> Ints:
        """How many roads each trip passes."""
        return np.diff(self.offsets)

    @property
    def first_edge(self) -> Ints:
        """Each trip's origin, as a road number."""
        return self.paths.origins

    @property
    def last_edge(self) -> Ints:
        """Each trip's destination, as a road number."""
        return self.paths.destinations

    @property
    def duration_s(self) -> Floats:
        """Each trip's travel time."""
        return self.exit_s[self.offsets[1:] - 1]

    @property
    def enter_s(self) -> Floats:
        """For each road passed, the seconds after departure at which it is entered."""
        enter = np.roll(self.exit_s, 1)
        enter[self.offsets[:-1]] = 0
        return enter

    @cached_property
    def distance_m(self) -> Floats:
        """The summed length of each trip's roads."""
        return row_sums(self.network.length_m[self.edges], self.offsets)

    @property
    def driven_m(self) -> Floats:
        """The distance that each trip drives, from the middle of its first road to the middle of its last.

        Unlike `distance_m`, it adds up over the legs of a tour. A trip on one road counts half of that.
        """
        length_m = self.network.length_m
        ends_m = length_m[self.first_edge] + length_m[self.last_edge] * (self.sizes > 1)
        return np.asarray(self.distance_m - ends_m / 2)

    @property
    def at_the_limits_s(self) -> Floats:
        """The time that each trip's `driven_m` takes at the speed limits."""
        free_s = self.network.free_flow_s
        ends_s = free_s[self.first_edge] + free_s[self.last_edge] * (self.sizes > 1)
        return np.asarray(row_sums(free_s[self.edges], self.offsets) - ends_s / 2)

    @cached_property
    def period(self) -> Ints:
        """The local hour of each departure, plus 24 on a day off."""
        return self.days_off.periods(self.depart_ms, self.timezone)

    @property
    def has_stray_date(self) -> Bools:
        """For each trip, whether its date comes from a wrong clock. A synthetic trip's never does."""
        day = clock.local_day(self.depart_ms, self.timezone)
        return np.isin(day, stray_days(day)) & shows_people(self.provenance)

    @cached_property
    def vclasses(self) -> Array:
        """Each trip's SUMO class: by its `vclass`, or else by its `mode`, or else the network's."""
        classes = np.full(len(self), self.network.vclass, object)
        if "mode" in self.extras:
            for mode, vclass in MODE_CLASSES.items():
                classes[np.array(pc.equal(self.extras["mode"], mode).fill_null(False))] = vclass
        if "vclass" in self.extras:
            named = np.array(self.extras["vclass"].fill_null("").to_pylist(), object)
            classes = np.where(named == "", classes, named)
        return classes

    def by_class(self) -> Iterator[tuple[Ints, "Trips"]]:
        """Yield the rows of each vehicle class, and its trips on the network as that class sees it."""
        for vclass in sorted(set(self.vclasses)):
            rows = np.flatnonzero(self.vclasses == vclass)
            some = self if len(rows) == len(self) else self[rows]
            extras = {name: column for name, column in some.extras.items() if name not in ("mode", "vclass")}
            yield rows, replace(some, network=self.network.view(vclass), extras=extras)

    def flows(self) -> Ints:
        """Give the link flows: for each road of the network, how often the trips pass it."""
        return np.bincount(self.edges, minlength=len(self.network))

    def checked(self, name: str = "the trips") -> "Trips":
        """Give these trips, once every route is known to be drivable and its times to run forward.

        Otherwise it raises a `TrajsimError` about a trip at fault, which calls the table `name`.
        """
        network = self.network
        if self.extras.keys() & {"mode", "vclass"}:
            for _, trips in self.by_class():
                trips.checked(name)
            return self

        def refusal(at: np.integer[Any], problem: str) -> TrajsimError:
            """Make the error for the trip that passes `self.edges[at]`."""
            return TrajsimError(f"Trip {self.trip_id[int(row_of(self.offsets)[at])].as_py()!r} in {name} {problem}.")

        if not self.sizes.all():
            empty = self.trip_id[int(self.sizes.argmin())].as_py()
            raise TrajsimError(f"Trip {empty!r} in {name} has no edges; remove it.")
        ids = network.tables.edge_ids
        fix = "use the network and `vclass` that the trips were made for"
        closed = ~network.allowed[self.edges]
        if closed.any():
            at = closed.argmax()
            raise refusal(at, f"uses edge {ids[self.edges[at]]!r}, which is closed to {network.vclass}; {fix}")
        illegal = network.graph.arcs_along(*self.paths) == NO_ARC
        if illegal.any():
            at = illegal.argmax()
            turn = f"from edge {ids[self.edges[at - 1]]!r} to {ids[self.edges[at]]!r}"
            raise refusal(at, f"turns {turn}, which {network.vclass} may not; {fix}")
        forward = np.isfinite(self.exit_s) & (self.exit_s >= self.enter_s)
        if not forward.all():
            raise refusal(forward.argmin(), "has exit_s that are missing or run backward; correct them")
        return self

    def describe(self) -> dict[str, Any]:
        """Give a summary as a dictionary: the count, the first and last departure, and the mean distance and time."""
        summary: dict[str, Any] = {"trips": len(self), "origin": self.provenance, "timezone": self.timezone}
        if len(self):
            summary |= {
                "first_departure": clock.iso_time(int(self.depart_ms.min()), self.timezone),
                "last_departure": clock.iso_time(int(self.depart_ms.max()), self.timezone),
                "mean_distance_m": round(float(self.distance_m.mean())),
                "mean_duration_s": round(float(self.duration_s.mean())),
            }
        return summary

    def per_trip(self, values: pa.Array) -> pa.ListArray:
        """Group `values`, of which there is one for each road passed, into one list for each trip."""
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), values)

    def to_arrow(self) -> pa.Table:
        """Give an Arrow table with the columns of a trips file."""
        return pa.table(
            {
                "trip_id": self.trip_id,
                "depart": pa.array(self.depart_ms, pa.timestamp("ms", self.timezone)),
                "edges": self.per_trip(self.network.edge_ids.take(self.edges)),
                "exit_s": self.per_trip(pa.array(self.exit_s, pa.float32())),
                **self.extras,
            }
        )

    def to_stored_table(self) -> pa.Table:
        """Give an Arrow table with the columns and the metadata of a trips file."""
        stored = {
            "kind": "trips",
            "format": trip_tables.FORMAT_VERSION,
            "network": self.network.fingerprint,
            "vclass": self.network.vclass,
            "timezone": self.timezone,
            "origin": self.provenance,
            **({"reading": reading} if (reading := self.reading.to_stored()) else {}),
        }
        return self.to_arrow().replace_schema_metadata({METADATA_KEY: json.dumps(stored)})

    @classmethod
    def from_arrow(cls, table: pa.Table, network: RoadNetwork) -> "Trips":
        """Make trips on `network` from a `table` with the columns of a trips file, and check them."""
        name = "the table"
        network, provenance = trip_tables.network_and_provenance(table.schema, network, None, name)
        trip_tables.require_distinct_ids(table["trip_id"], name)
        columns = trip_tables.columns_of(table, network, name)
        reading = trip_tables.reading_of(table.schema, name)
        return cls(network, provenance=provenance, reading=reading, **columns).checked(name)

    def shapes(self) -> tuple[Ints, Ints]:
        """Give each trip's gap-free line, as rows of `network.tables.shape_xy` and the offsets of the trips."""
        tables = self.network.tables
        points, edge_offsets = take_rows(tables.shape_offsets, self.edges)
        walked = self.vclasses == "pedestrian"
        if walked.any():  # reverse the points of each road that is walked against its direction
            backward = np.repeat(walked, self.sizes) & self._against_the_roads()
            mirror = np.repeat(points[edge_offsets[:-1]] + points[edge_offsets[1:] - 1], np.diff(edge_offsets))
            points = np.where(np.repeat(backward, np.diff(edge_offsets)), mirror - points, points)
        # Where a road starts at the very point at which the one before it ends, keep that point once.
        follows = np.flatnonzero(has_next(self.offsets)) + 1
        xy = tables.shape_xy
        joined = (xy[points[edge_offsets[follows]]] == xy[points[edge_offsets[follows] - 1]]).all(axis=1)
        kept = np.ones(len(points), np.bool_)
        kept[edge_offsets[follows[joined]]] = False
        return points[kept], offsets_of(kept)[edge_offsets[self.offsets]]

    def _against_the_roads(self) -> Bools:
        """For each road passed, tell whether a walk along these roads would pass it from its end to its start."""
        tables = self.network.tables
        more = has_next(self.offsets)
        start = tables.from_junction[self.edges]
        end = tables.to_junction[self.edges]
        leaves_by_end = (end == np.roll(start, -1)) | (end == np.roll(end, -1))
        enters_by_start = (start == np.roll(start, 1)) | (start == np.roll(end, 1)) | ~np.roll(more, 1)
        return np.asarray(~np.where(more, leaves_by_end, enters_by_start))

    def to_geodataframe(self) -> "geopandas.GeoDataFrame":
        """Give the columns of a trips file, and a line per trip: in WGS 84, or in metres without geography."""
        import geopandas
        import shapely

        network = self.network
        points, offsets = self.shapes()
        lines = shapely.linestrings(network.to_map(network.tables.shape_xy)[points], indices=row_of(offsets))
        return geopandas.GeoDataFrame(self.to_arrow().to_pandas(), geometry=lines, crs=network.map_crs)

    @classmethod
    def from_geodataframe(cls, frame: "geopandas.GeoDataFrame", network: RoadNetwork) -> "Trips":
        """Make trips on `network` from a `frame` with the columns of a trips file. Its geometry is ignored."""
        columns = {name: pa.array(frame[name]) for name in frame.columns if name != frame.geometry.name}
        return cls.from_arrow(pa.table(columns), network)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a trips file (Parquet) at `path`. Only with `force` does it replace any other kind of file."""
        batches = in_batches([self], trip_tables.ROWS_AT_ONCE)
        trip_tables.write_tables((batch.to_stored_table() for batch in batches), path, force=force)


def in_batches(tables: Iterable[Trips], size: int = BATCH_TRIPS) -> Iterator[Trips]:
    """Yield the trips of `tables`, `size` at a time and then the rest. Tables without a trip give one empty batch."""
    held = []
    count = 0
    given = False
    for table in tables:
        held.append(table)
        count += len(table)
        if count >= size:
            table = Trips.concat(held) if len(held) > 1 else table
            yield from (table[start : start + size] for start in range(0, count - size + 1, size))
            held = [table[count // size * size :]]
            count %= size
            given = True
    if held and (count or not given):
        yield Trips.concat(held)

"""`Trips`: the one table for real and synthetic trips, held as columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Array, Bools, Floats, Ints
from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.modes import MODE_CLASSES
from trajsim.network import RoadNetwork
from trajsim.network.paths import Paths
from trajsim.ragged import gather_rows, has_next, offsets_of, row_of, row_sums, take_rows

if TYPE_CHECKING:
    import geopandas

Origin = Literal["real", "like-real", "synthetic", "private"]
NOMINAL_DEPARTURE = np.datetime64("2024-01-01T08:00", "ms")  # local time, a Monday


@dataclass(frozen=True, eq=False, repr=False)
class Trips:
    """Timed routes on a network. Trip `i` drives `edges[offsets[i]:offsets[i + 1]]`."""

    network: RoadNetwork
    trip_id: pa.StringArray
    depart_ms: Ints  # milliseconds since 1970, UTC
    edges: Ints  # the network's road numbers
    offsets: Ints
    exit_s: Floats  # for each road passed, the seconds after departure at which it is left
    origin: Origin = "real"
    extras: dict[str, pa.Array] = field(default_factory=dict)  # person_id, mode, quality
    report: dict[str, Any] = field(default_factory=dict)  # what making these trips left out, and why

    @classmethod
    def from_routes(
        cls,
        network: RoadNetwork,
        routes: Iterable[Sequence[str]],
        *,
        depart_ms: Sequence[int] | Ints | None = None,
        trip_ids: Sequence[str] | None = None,
    ) -> "Trips":
        """Trips along lists of SUMO edge ids at free-flow speed; by default at 08:00 on a nominal Monday."""
        numbered = [network.index_of(route) for route in routes]
        edges = np.concatenate([np.empty(0, np.int32), *numbered])
        offsets = offsets_of(np.array([len(route) for route in numbered], np.int64))
        if depart_ms is None:
            local = np.full(len(numbered), NOMINAL_DEPARTURE.astype(np.int64))
            depart_ms = clock.from_local(local, network.timezone)
        ids = pa.array(map(str, range(len(numbered))) if trip_ids is None else trip_ids, pa.string())
        exit_s = network.free_flow_exits(edges, offsets)
        return cls(network, ids, np.asarray(depart_ms, np.int64), edges, offsets, exit_s).checked()

    @classmethod
    def concat(cls, parts: Sequence["Trips"]) -> "Trips":
        """One table from several with the same network."""
        first = parts[0]
        for part in parts[1:]:
            first.network.require_same(part.network.fingerprint, "One of the tables of trips")
        return cls(
            first.network,
            pa.concat_arrays([part.trip_id for part in parts]),
            np.concatenate([part.depart_ms for part in parts]),
            np.concatenate([part.edges for part in parts]),
            offsets_of(np.concatenate([part.sizes for part in parts])),
            np.concatenate([part.exit_s for part in parts]),
            first.origin,
            {
                name: pa.concat_arrays([part.extras.get(name, pa.nulls(len(part), column.type)) for part in parts])
                for name, column in {k: v for part in parts for k, v in part.extras.items()}.items()
            },
        )

    def __len__(self) -> int:
        return len(self.depart_ms)

    def __repr__(self) -> str:
        return f"<Trips: {len(self):,} {self.origin} on network {self.network.fingerprint}>"

    def __getitem__(self, rows: slice | Array | Sequence[int]) -> "Trips":
        """The trips at a slice, at some row numbers, or where a mask is true."""
        chosen = (
            np.arange(*rows.indices(len(self)))
            if isinstance(rows, slice)
            else np.atleast_1d(np.arange(len(self))[rows])
        )
        edges, offsets = self.paths.take(chosen)
        return replace(
            self,
            trip_id=self.trip_id.take(chosen),
            depart_ms=self.depart_ms[chosen],
            edges=edges,
            offsets=offsets,
            exit_s=gather_rows(self.exit_s, self.offsets, chosen),
            extras={name: column.take(chosen) for name, column in self.extras.items()},
            report={},
        )

    def route(self, row: int) -> list[str]:
        """The SUMO edge ids of one trip."""
        row = range(len(self))[row]
        ids = self.network.tables.edge_ids
        return [ids[edge] for edge in self.edges[self.offsets[row] : self.offsets[row + 1]]]

    def sorted(self) -> "Trips":
        """In order of departure; trips that depart together keep their order."""
        return self[np.argsort(self.depart_ms, kind="stable")]

    @property
    def timezone(self) -> str:
        return self.network.timezone

    @property
    def paths(self) -> Paths:
        return Paths(self.edges, self.offsets)

    @property
    def sizes(self) -> Ints:
        """How many roads each trip passes."""
        return np.diff(self.offsets)

    @property
    def first_edge(self) -> Ints:
        return self.paths.origins

    @property
    def last_edge(self) -> Ints:
        return self.paths.destinations

    @property
    def duration_s(self) -> Floats:
        return self.exit_s[self.offsets[1:] - 1]

    @property
    def enter_s(self) -> Floats:
        """For each road passed, the seconds after departure at which it is entered."""
        enter = np.roll(self.exit_s, 1)
        enter[self.offsets[:-1]] = 0
        return enter

    @cached_property
    def distance_m(self) -> Floats:
        return row_sums(self.network.length_m[self.edges], self.offsets)

    @cached_property
    def period(self) -> Ints:
        """The local hour of each departure, plus 24 on a weekend."""
        return clock.period_of(self.depart_ms, self.timezone)

    @cached_property
    def vclasses(self) -> Array:
        """Each trip's SUMO class, by its mode."""
        classes = np.full(len(self), self.network.vclass, object)
        for mode, vclass in MODE_CLASSES.items() if "mode" in self.extras else ():
            classes[np.array(pc.equal(self.extras["mode"], mode).fill_null(False))] = vclass
        return classes

    def flows(self) -> Ints:
        """How often each road of the network is passed."""
        return np.bincount(self.edges, minlength=len(self.network))

    def checked(self, name: str = "the trips") -> "Trips":
        """These trips, once every route is known to be drivable and its times to run forward."""
        ids, network = self.network.tables.edge_ids, self.network
        if "mode" in self.extras:
            for vclass in set(self.vclasses):
                replace(self[self.vclasses == vclass], network=network.view(vclass), extras={}).checked(name)
            return self

        def refuse(row: int, problem: str) -> TrajsimError:
            return TrajsimError(f"Trip {self.trip_id[int(row)].as_py()!r} in {name} {problem}.")

        for row in np.flatnonzero(self.sizes == 0)[:1]:
            raise refuse(row, "has no edges; remove it")
        fix = "use the network and --vclass that the trips were made for"
        for at in np.flatnonzero(~network.allowed[self.edges])[:1]:
            problem = f"uses edge {ids[self.edges[at]]!r}, which is closed to {network.vclass}"
            raise refuse(row_of(self.offsets)[at], f"{problem}; {fix}")
        for at in np.flatnonzero(network.graph.arcs_along(self.edges, self.offsets) == -2)[:1]:
            turn = f"from edge {ids[self.edges[at - 1]]!r} to {ids[self.edges[at]]!r}"
            raise refuse(row_of(self.offsets)[at], f"turns {turn}, which {network.vclass} may not; {fix}")
        for at in np.flatnonzero(~(np.isfinite(self.exit_s) & (self.exit_s >= self.enter_s)))[:1]:
            raise refuse(row_of(self.offsets)[at], "has exit_s that are missing or run backward; correct them")
        return self

    def describe(self) -> dict[str, Any]:
        """A summary in plain numbers."""
        summary: dict[str, Any] = {"trips": len(self), "origin": self.origin, "timezone": self.timezone}
        if len(self):
            summary |= {
                "first_departure": clock.iso_time(int(self.depart_ms.min()), self.timezone),
                "last_departure": clock.iso_time(int(self.depart_ms.max()), self.timezone),
                "mean_distance_m": round(float(self.distance_m.mean())),
                "mean_duration_s": round(float(self.duration_s.mean())),
            }
        return summary

    def per_trip(self, values: pa.Array) -> pa.ListArray:
        """One value for each road passed, as one list for each trip."""
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), values)

    def to_arrow(self) -> pa.Table:
        """The columns of a trips file."""
        return pa.table(
            {
                "trip_id": self.trip_id,
                "depart": pa.array(self.depart_ms, pa.timestamp("ms", self.timezone)),
                "edges": self.per_trip(self.network.edge_ids.take(self.edges)),
                "exit_s": self.per_trip(pa.array(self.exit_s, pa.float32())),
                **self.extras,
            }
        )

    @classmethod
    def from_arrow(cls, table: pa.Table, network: RoadNetwork) -> "Trips":
        """Trips from a table with the columns of a trips file."""
        from trajsim.trip_files import trips_of_table

        return trips_of_table(table, network, "the table")

    def shapes(self) -> tuple[Ints, Ints]:
        """Each trip's gap-free line, as rows of `network.tables.shape_xy` and offsets."""
        network = self.network
        points, edge_offsets = take_rows(network.tables.shape_offsets, self.edges)
        if (walked := self.vclasses == "pedestrian").any():
            backward = np.repeat(walked, self.sizes) & self._against_the_roads()
            mirror = np.repeat(points[edge_offsets[:-1]] + points[edge_offsets[1:] - 1], np.diff(edge_offsets))
            points = np.where(np.repeat(backward, np.diff(edge_offsets)), mirror - points, points)
        follows, xy = np.flatnonzero(has_next(self.offsets)) + 1, network.tables.shape_xy
        joined = (xy[points[edge_offsets[follows]]] == xy[points[edge_offsets[follows] - 1]]).all(axis=1)
        kept = np.ones(len(points), np.bool_)
        kept[edge_offsets[follows[joined]]] = False
        return points[kept], offsets_of(kept)[edge_offsets[self.offsets]]

    def _against_the_roads(self) -> Bools:
        """For each road passed, whether a walk along these roads would pass it from its end to its start."""
        tables, more = self.network.tables, has_next(self.offsets)
        start, end = tables.from_junction[self.edges], tables.to_junction[self.edges]
        leaves_by_end = (end == np.roll(start, -1)) | (end == np.roll(end, -1))
        enters_by_start = (start == np.roll(start, 1)) | (start == np.roll(end, 1)) | ~np.roll(more, 1)
        return np.asarray(~np.where(more, leaves_by_end, enters_by_start))

    def to_geodataframe(self) -> "geopandas.GeoDataFrame":
        """The columns of a trips file, and a line per trip: in WGS 84, or in metres without geography."""
        import geopandas
        import shapely

        network = self.network
        points, offsets = self.shapes()
        xy = network.tables.shape_xy
        coordinates = network.to_lonlat(xy) if network.has_geography else xy
        lines = shapely.linestrings(coordinates[points], indices=row_of(offsets))
        crs = "EPSG:4326" if network.has_geography else None
        return geopandas.GeoDataFrame(self.to_arrow().to_pandas(), geometry=lines, crs=crs)

    @classmethod
    def from_geodataframe(cls, frame: "geopandas.GeoDataFrame", network: RoadNetwork) -> "Trips":
        """Trips from a frame with the columns of a trips file. The edges count, not the geometry."""
        columns = {name: pa.array(frame[name]) for name in frame.columns if name != frame.geometry.name}
        return cls.from_arrow(pa.table(columns), network)

    def save(self, path: PathLike) -> None:
        """Write a trips file (Parquet)."""
        from trajsim.trip_files import write_trips

        write_trips([self], path)


def in_batches(tables: Iterable[Trips], size: int) -> Iterator[Trips]:
    """The same trips, `size` at a time and then the rest. If there is none, the tables give one empty batch."""
    held, count, given = [], 0, False
    for table in tables:
        held.append(table)
        if (count := count + len(table)) >= size:
            table = Trips.concat(held) if len(held) > 1 else table
            yield from (table[start : start + size] for start in range(0, count - size + 1, size))
            held, count, given = [table[count // size * size :]], count % size, True
    if held and (count or not given):
        yield Trips.concat(held)

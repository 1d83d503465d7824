"""`RoadNetwork`: a SUMO network as one vehicle class sees it."""

import gzip
import hashlib
import io
import re
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from trajsim._support import (
    GZIP_MAGIC,
    Array,
    Bools,
    Floats,
    Ints,
    PathLike,
    Report,
    TrajsimError,
    clock,
    existing_file,
    has_next,
    offsets_of,
    row_cumsums,
    row_of,
    row_sums,
    take_rows,
    unpacked,
    writing_file,
)
from trajsim.network.cache import tables_of
from trajsim.network.graph import Graph
from trajsim.network.lane_changes import impossible_runs
from trajsim.network.net_file import VEHICLE_CLASSES, NetTables
from trajsim.network.options import CityOptions
from trajsim.network.to_networkx import junction_graph, turn_graph

if TYPE_CHECKING:
    import pyproj

TURN_PENALTY_S = 6.0
U_TURN_PENALTY_S = 40.0
_TURN_ANGLE = np.radians(40)
_U_TURN_ANGLE = np.radians(160)
_TOP_SPEED = {"pedestrian": 1.39, "wheelchair": 1.39, "bicycle": 5.56, "scooter": 5.56, "moped": 12.5}  # m/s


def read_network(path: PathLike, *, vclass: str = "passenger", timezone: str | None = None) -> "RoadNetwork":
    """Read a SUMO network.

    Args:
        path: A `.net.xml` or `.net.xml.gz` file.
        vclass: The SUMO vehicle class whose roads and turns are open.
        timezone: The city's time zone. By default it is that of the network's location.

    Returns:
        The network as that class sees it.
    """
    source = existing_file(path).read_bytes()
    return RoadNetwork(tables_of(source, str(path)), source, vclass=vclass, timezone=timezone)


def read_city(city: CityOptions) -> "RoadNetwork":
    """Read the network that `city` names, for its vehicle class and in its time zone."""
    if city.net is None:
        raise TrajsimError("Trips and GPS need their SUMO network; name it with `net`.")
    return read_network(city.net, vclass=city.vclass or "passenger", timezone=city.timezone)


def class_bit(vclass: str) -> int:
    """Give the bit of `vclass` in the permission masks of lanes and turns."""
    return 1 << VEHICLE_CLASSES.index(vclass)


class RoadNetwork:
    """Roads (SUMO's edges) and the turns between them that one vehicle class may take.

    Make one with `read_network`. Roads are numbered alike for every class; those closed to this one have no turns.
    Coordinates are the network's own, in metres.

    Attributes:
        tables: The arrays that were read from the file, for every class.
        vclass: The SUMO vehicle class.
        chosen_timezone: The time zone that was asked for, if any.
        lanes: For each road, the number of its lanes that are open to the class.
        is_open_lane: For each lane of `tables`, whether it is open to the class.
        allowed: For each road, whether it is open to the class.
        report: What building the network left out, and why.
    """

    def __init__(
        self, tables: NetTables, source: bytes, *, vclass: str = "passenger", timezone: str | None = None
    ) -> None:
        if vclass not in VEHICLE_CLASSES:
            raise TrajsimError(f"{vclass!r} is not a vehicle class; use one of {', '.join(VEHICLE_CLASSES)}.")
        self.tables = tables
        self.vclass = vclass
        self._source = source
        self.chosen_timezone = timezone and clock.zone(timezone).key
        self._views: dict[tuple[str, str | None], RoadNetwork] = {}
        self.report = Report()  # what building it left out, and why
        self._bit = class_bit(vclass)
        self.is_open_lane = (tables.lane_classes & self._bit) != 0
        self.lanes: Ints = row_sums(self.is_open_lane, tables.lane_offsets).astype(np.int32)
        self.allowed: Bools = self.lanes > 0
        if not self.allowed.any():
            raise TrajsimError(f"No road in the network allows {vclass}; choose another class with `vclass`.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out all that can be worked out again."""
        return partial(RoadNetwork, vclass=self.vclass, timezone=self.chosen_timezone), (self.tables, self.compressed)

    def __len__(self) -> int:
        return len(self.tables.edge_ids)

    def __repr__(self) -> str:
        return f"<RoadNetwork {self.fingerprint}: {self.allowed.sum():,} roads for {self.vclass}>"

    def view(self, vclass: str | None = None, *, timezone: str | None = None) -> "RoadNetwork":
        """Give the same network for another `vclass` or in another `timezone`. What is not given stays as it is."""
        vclass = vclass or self.vclass
        timezone = timezone or self.chosen_timezone
        if (vclass, timezone) == (self.vclass, self.chosen_timezone):
            return self
        if (vclass, timezone) not in self._views:
            self._views[vclass, timezone] = RoadNetwork(self.tables, self._source, vclass=vclass, timezone=timezone)
        return self._views[vclass, timezone]

    def permits(self, vclass: str) -> bool:
        """Tell whether any lane is open to `vclass`."""
        return bool((self.tables.lane_classes & class_bit(vclass)).any())

    def drives_like(self, other: "RoadNetwork") -> bool:
        """Tell whether the `other` view of this network has the same roads, turns and speeds."""
        mine = (self.allowed, self.speed, self.turn_penalty_s, *self.graph)
        theirs = (other.allowed, other.speed, other.turn_penalty_s, *other.graph)
        return other is self or all(np.array_equal(a, b) for a, b in zip(mine, theirs, strict=True))

    def has_lanes_only_for(self, vclass: str) -> bool:
        """Tell whether any lane that is closed to this network's class is open to `vclass`."""
        return bool((self.tables.lane_classes[~self.is_open_lane] & class_bit(vclass)).any())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of road ids, their end points to the metre, and connections; alike for every class."""
        digest = hashlib.sha256("\0".join(self.tables.edge_ids).encode())
        for part in (self.start_xy, self.end_xy, self.tables.turn_from, self.tables.turn_to):
            digest.update(np.rint(part).astype("<i8").tobytes())
        return digest.hexdigest()[:16]

    def require_same(self, fingerprint: str, what: str) -> None:
        """Raise a `TrajsimError` unless `fingerprint` is this network's.

        `what` names the model or the trips that the fingerprint came with, for the message.
        """
        if fingerprint != self.fingerprint:
            raise TrajsimError(
                f"{what} was made on another network (fingerprint {fingerprint}, not {self.fingerprint}); "
                "use that network, or carry it onto this one with `trajsim adapt`."
            )

    @cached_property
    def compressed(self) -> bytes:
        """The network as the bytes of a `.net.xml.gz` file."""
        if self._source.startswith(GZIP_MAGIC):
            return self._source
        return gzip.compress(unpacked(io.BytesIO(self._source)).read(), compresslevel=4, mtime=0)

    def came_from(self, source: bytes) -> bool:
        """Tell whether `source` holds the very bytes that the network was read from."""
        return source == self._source

    def same_content(self, other: "RoadNetwork") -> bool:
        """Tell whether this network's file and that of `other` are the same but for comments and white space."""
        return self.digest == other.digest

    @cached_property
    def digest(self) -> bytes:
        """A digest of all that its file says, but for comments and white space."""
        words = re.sub(rb"(?s)<!--.*?-->", b"", gzip.decompress(self.compressed)).split()
        return hashlib.sha256(b" ".join(words)).digest()

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the SUMO network at `path`, compressed if that ends in `.gz`.

        Only with `force` does it replace a file other than this network, or an unedited one that trajsim built.
        """
        content = self.compressed if Path(path).suffix == ".gz" else gzip.decompress(self.compressed)
        is_there = Path(path).is_file() and Path(path).stat().st_size == len(content)
        with writing_file(path, "network", force=force or (is_there and Path(path).read_bytes() == content)) as draft:
            draft.write_bytes(content)

    def describe(self) -> dict[str, Any]:
        """Give the summary that `trajsim info` shows, as a dictionary of plain values."""
        return {
            "fingerprint": self.fingerprint,
            "vclass": self.vclass,
            "roads": int(self.allowed.sum()),
            "turns": len(self.graph.head),
            "length_km": round(float(self.length_m[self.allowed].sum()) / 1000, 1),
            "projection": self.tables.projection if self.has_geography else None,
            "timezone": self.timezone,
        }

    def to_geodataframe(self) -> Any:
        """Give a GeoDataFrame of the roads open to the class: in WGS 84, or in metres without geography."""
        import geopandas
        import shapely

        tables = self.tables
        columns = {
            "edge_id": tables.edge_ids,
            "source_id": self.source_ids.to_pylist(),
            "from": tables.from_junction,
            "to": tables.to_junction,
            "length_m": self.length_m,
            "speed_kmh": (3.6 * self.speed.astype(float)).round(1),
            "lanes": self.lanes,
            "oneway": True,
        }
        lines = shapely.linestrings(self.to_map(tables.shape_xy), indices=row_of(tables.shape_offsets))
        frame = geopandas.GeoDataFrame(columns, geometry=lines, crs=self.map_crs)
        return frame[self.allowed].reset_index(drop=True)

    def to_networkx(self, *, turns: bool = False) -> Any:
        """Convert the roads that are open to the class to a networkx graph.

        Args:
            turns: Whether the nodes are roads, joined by the legal turns. Otherwise they are junctions, joined by
                roads, as osmnx has them.

        Returns:
            A `DiGraph` of turns, or a `MultiDiGraph` of roads.
        """
        roads = self.to_geodataframe()
        if turns:
            return turn_graph(roads, self.tables, self.graph, self.fastest_costs)
        return junction_graph(roads, self.tables, self.to_map(self.tables.junction_xy), self.map_crs)

    # Ids

    @cached_property
    def whole_tables(self) -> NetTables:
        """Its tables with the names of streets and junctions, which those of an older model's file lack."""
        is_whole = self.tables.street_names and self.tables.junction_ids
        return self.tables if is_whole else tables_of(self._source, "The model's network")

    @cached_property
    def edge_ids(self) -> pa.StringArray:
        """SUMO's id of each road."""
        return pa.array(self.tables.edge_ids, pa.string())

    @cached_property
    def source_ids(self) -> pa.StringArray:
        """Each road's id in the map that the network was built from, such as its OSM ways."""
        return pa.array(self.tables.source_ids or self.tables.edge_ids, pa.string())

    def index_of(self, edge_ids: Iterable[str]) -> Ints:
        """Give the number of the road with each of the SUMO `edge_ids`. An unknown id raises a `TrajsimError`."""
        try:
            return np.array([self._index[edge] for edge in edge_ids], np.int32)
        except KeyError as error:
            raise TrajsimError(f"The network has no edge {error}; check the id in netedit.") from None

    def lane_ids(self, road: int, *, every: bool = False) -> list[str]:
        """Give SUMO's ids of the lanes of the road numbered `road`: those open to the class, or `every` one."""
        lanes = self.is_open_lane[self.tables.lane_offsets[road] : self.tables.lane_offsets[road + 1]]
        return [f"{self.tables.edge_ids[road]}_{lane}" for lane in np.flatnonzero(lanes | every)]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {edge: index for index, edge in enumerate(self.tables.edge_ids)}

    # Geometry

    @cached_property
    def start_xy(self) -> Floats:
        """The point at which each road starts."""
        return self.tables.shape_xy[self.tables.shape_offsets[:-1]]

    @cached_property
    def end_xy(self) -> Floats:
        """The point at which each road ends."""
        return self.tables.shape_xy[self.tables.shape_offsets[1:] - 1]

    @cached_property
    def segments(self) -> tuple[Ints, Floats, Floats]:
        """The straight pieces of all roads, in order: each one's road, start point and end point."""
        starts = np.flatnonzero(has_next(self.tables.shape_offsets))
        points = self.tables.shape_xy
        return row_of(self.tables.shape_offsets)[starts], points[starts], points[starts + 1]

    @cached_property
    def length_m(self) -> Floats:
        """Each road's length: that of its shape, unless the network sets another, which SUMO then drives."""
        length_m = self.shape_length_m.copy()
        for road, given_m in self.tables.given_lengths:
            length_m[int(road)] = max(given_m, 0.1)
        return length_m

    @cached_property
    def shape_length_m(self) -> Floats:
        """Each road's length on the map, from junction centre to junction centre."""
        road, start, end = self.segments
        return np.maximum(np.bincount(road, np.hypot(*(end - start).T)), 0.1)

    @cached_property
    def centre_xy(self) -> Floats:
        """Each road's centroid."""
        road, start, end = self.segments
        weight = np.hypot(*(end - start).T) + 1e-9
        sums = [np.bincount(road, weight * middle) for middle in ((start + end) / 2).T]
        return np.column_stack(sums) / np.bincount(road, weight)[:, None]

    # Driving

    def _over_open_lanes(self, combine: np.ufunc, values: Array) -> Floats:
        """For each road, `combine` the `values` of its lanes, with 0 for those closed to the class."""
        return combine.reduceat(np.where(self.is_open_lane, values, 0), self.tables.lane_offsets[:-1])

    @cached_property
    def speed(self) -> Floats:
        """The free-flow speed on each road, in m/s."""
        limit = self._over_open_lanes(np.maximum, self.tables.lane_speed)
        return np.clip(limit, 0.5, _TOP_SPEED.get(self.vclass, np.inf))

    @cached_property
    def width_m(self) -> Floats:
        """The summed width of each road's open lanes."""
        return self._over_open_lanes(np.add, self.tables.lane_width)

    @cached_property
    def free_flow_s(self) -> Floats:
        """The free-flow travel time of each road."""
        return self.length_m / self.speed

    def free_flow_exits(self, roads: Ints, offsets: Ints) -> Floats:
        """Time some routes at free-flow speed.

        Args:
            roads: The road numbers of all the routes, end to end.
            offsets: Where each route begins in `roads`, and where the last ends.

        Returns:
            For each road passed, the seconds after departure at which it is left.
        """
        return row_cumsums(self.free_flow_s[roads], offsets).astype(np.float32)

    @cached_property
    def graph(self) -> Graph:
        """The legal turns. SUMO refuses a road twice in a row, so a turn onto the same road is none."""
        if self.vclass == "pedestrian":
            return self._walkways()
        tables = self.tables
        legal = ((tables.turn_classes & self._bit) != 0) & (tables.turn_from != tables.turn_to)
        return Graph.from_sorted_arcs(tables.turn_from[legal], tables.turn_to[legal], len(self))

    @cached_property
    def impossible_runs(self) -> list[tuple[int, ...]]:
        """The runs of roads that are joined by legal turns, and that need a lane change which is forbidden."""
        return [] if self.vclass == "pedestrian" else impossible_runs(self.tables, self._bit)

    def _walkways(self) -> Graph:
        """Walks ignore direction and turn bans, so any two roads that share a junction are joined."""
        roads = np.tile(np.flatnonzero(self.allowed), 2)
        junctions = np.concatenate([end[self.allowed] for end in (self.tables.from_junction, self.tables.to_junction)])
        places, offsets = take_rows(offsets_of(np.bincount(junctions)), junctions)
        tail = roads[row_of(offsets)]
        head = roads[np.argsort(junctions)][places]
        distinct = tail != head
        return Graph.from_arcs(tail[distinct], head[distinct], len(self))

    @cached_property
    def main_part(self) -> Bools:
        """For each road, whether it is in the largest strongly connected component, where each reaches every other."""
        from scipy.sparse import csgraph, csr_array

        turns = csr_array(
            (np.ones(len(self.graph.head)), self.graph.head, self.graph.first.astype(np.int32)), (len(self),) * 2
        )
        part = csgraph.connected_components(turns, connection="strong")[1]
        return np.asarray(part == np.bincount(part[self.allowed]).argmax())

    @cached_property
    def turn_angle(self) -> Floats:
        """Each turn's change of heading, in radians; left is positive."""
        points = self.tables.shape_xy
        offsets = self.tables.shape_offsets
        leaving = np.arctan2(*(self.end_xy - points[offsets[1:] - 2]).T[::-1])
        entering = np.arctan2(*(points[offsets[:-1] + 1] - self.start_xy).T[::-1])
        angle: Floats = (entering[self.graph.head] - leaving[self.graph.tail] + np.pi) % (2 * np.pi) - np.pi
        return angle

    @cached_property
    def is_u_turn(self) -> Bools:
        """For each turn, whether it changes the heading by more than 160 degrees."""
        return np.asarray(np.abs(self.turn_angle) > _U_TURN_ANGLE)

    @cached_property
    def turn_penalty_s(self) -> Floats:
        """What each turn costs a driver beyond the time on the road."""
        if self.vclass == "pedestrian":
            return np.zeros(len(self.graph.head))
        turning = np.abs(self.turn_angle) > _TURN_ANGLE
        return np.select([self.is_u_turn, turning], [U_TURN_PENALTY_S, TURN_PENALTY_S])

    @cached_property
    def fastest_costs(self) -> Floats:
        """For each turn, its penalty plus the free-flow time of the road it enters."""
        return (self.turn_penalty_s + self.free_flow_s[self.graph.head]).astype(np.float32)

    # Geography

    @property
    def has_geography(self) -> bool:
        """Whether the network knows where on Earth it lies."""
        return self.tables.projection not in ("!", "-", ".", "")

    @cached_property
    def _projection(self) -> "pyproj.Proj":
        import pyproj

        if not self.has_geography:
            raise TrajsimError(
                "The network has no geographic projection, so its roads have no longitude and latitude; "
                "build it from map data, for example with `trajsim network`."
            )
        try:
            return pyproj.Proj(self.tables.projection)
        except pyproj.exceptions.CRSError:
            raise TrajsimError(
                f"The network's projection {self.tables.projection!r} is unknown; rebuild it with netconvert."
            ) from None

    def to_xy(self, lon: Floats, lat: Floats) -> Floats:
        """Project `lon` and `lat` to network coordinates, one row per point; infinite beyond the projection."""
        return np.asarray(np.column_stack(self._projection(lon, lat)) + self.tables.net_offset)

    def to_lonlat(self, xy: Floats) -> Floats:
        """Convert the network coordinates `xy` to longitude and latitude, one row per point."""
        x, y = (xy - np.array(self.tables.net_offset)).T
        return np.column_stack(self._projection(x, y, inverse=True))

    @property
    def map_crs(self) -> str | None:
        """The coordinate system of `to_map`."""
        return "EPSG:4326" if self.has_geography else None

    def to_map(self, xy: Floats) -> Floats:
        """Convert `xy` to longitude and latitude if the network has geography, and otherwise give it as it is."""
        return self.to_lonlat(xy) if self.has_geography else xy

    @cached_property
    def timezone(self) -> str:
        """The zone that was asked for, or else that of the network's location, or else UTC."""
        if self.chosen_timezone:
            return self.chosen_timezone
        if not self.has_geography:
            return "UTC"
        return clock.zone_at(*self.to_lonlat(np.median(self.start_xy, axis=0, keepdims=True))[0])

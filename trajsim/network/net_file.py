"""One streaming pass over a SUMO network file, into flat arrays."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError, offsets_of, root_tag, scan_xml

# A class's place here is its bit in the permission masks that models store: add to the end only.
VEHICLE_CLASSES: tuple[str, ...] = (
    "passenger", "private", "taxi", "bus", "coach", "delivery", "truck", "trailer", "emergency", "authority",
    "army", "vip", "hov", "evehicle", "motorcycle", "moped", "scooter", "bicycle", "pedestrian", "wheelchair",
    "tram", "rail_urban", "rail", "rail_electric", "rail_fast", "subway", "cable_car", "ship", "custom1",
    "custom2",
)  # fmt: skip
_EVERY_CLASS = (1 << 62) - 1
_CURVE = 1.25  # a lane on the outside of a bend, or across a junction, is longer than its edge's shape
_SLACK_M = 50.0
_LANE_WIDTH_M = 3.2  # SUMO's default
_OTHER_FIELDS = "json"  # the stored array that holds whatever is no array

_Lane = tuple[int, float, float, float]  # classes, speed, width, length


@dataclass(frozen=True)
class NetTables:
    """A network's normal edges, for every vehicle class. Edges are sorted by id."""

    edge_ids: list[str]
    source_ids: list[str]  # what the map it was built from calls each; empty if the file does not say
    road_types: list[str]
    projection: str  # a PROJ string, or "!" for a network with no geography
    net_offset: list[float]
    junction_xy: Floats
    junction_signal: Bools
    from_junction: Ints
    to_junction: Ints
    road_type: Ints
    priority: Ints
    shape_offsets: Ints
    shape_xy: Floats  # from junction centre to junction centre
    lane_offsets: Ints
    lane_classes: Ints
    lane_speed: Floats  # m/s
    lane_width: Floats
    lane_length: Floats  # leaves out the junctions at both ends
    turn_from: Ints  # turns are sorted by (from, to)
    turn_to: Ints
    turn_classes: Ints
    # These three are empty in a model of format 1.
    given_lengths: list[list[float]] = field(default_factory=list)  # an edge and its length, if not that of its shape
    lane_changes: list[list[int]] = field(default_factory=list)  # an edge, then each lane's classes to left and right
    lane_links: list[list[int]] = field(default_factory=list)  # at those edges: edge, lane, next edge, lane, classes
    # These are empty in a model that was stored without them. Its SUMO file has them.
    junction_ids: list[str] = field(default_factory=list)
    roundabout_edges: list[int] = field(default_factory=list)
    street_names: list[str] = field(default_factory=list)  # per edge; one without a name has empty text
    is_lefthand: bool = False  # whether traffic keeps to the left

    def to_arrays(self, **notes: str) -> dict[str, Array]:
        """Give the tables as plain arrays by name, with any `notes` to keep beside them."""
        arrays = {name: np.ascontiguousarray(each) for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        text = json.dumps({**notes, "tables": {name: each for name, each in vars(self).items() if name not in arrays}})
        return arrays | {_OTHER_FIELDS: np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> tuple["NetTables", dict[str, str]]:
        """Give the checked tables and the notes for which `to_arrays` gave these `arrays`."""
        notes = json.loads(arrays[_OTHER_FIELDS].tobytes())
        tables = cls(**notes.pop("tables") | {name: each for name, each in arrays.items() if name != _OTHER_FIELDS})
        tables.check()
        return tables, notes

    @property
    def ends_at_signal(self) -> Bools:
        """For each edge, whether the junction at its end has a signal."""
        return self.junction_signal[self.to_junction]

    def opposite(self, edge: int) -> Bools:
        """Tell which edges lead back from the end of this `edge` to its start."""
        return np.asarray(
            (self.from_junction == self.to_junction[edge]) & (self.to_junction == self.from_junction[edge])
        )

    def check(self) -> None:
        """Raise ValueError unless the tables fit together. Compiled code trusts their indices."""
        edges = len(self.edge_ids)
        junctions = len(self.junction_xy)
        # Each column of indices, with its size and the size of the table that it points into.
        indices = (
            (self.from_junction, edges, junctions),
            (self.to_junction, edges, junctions),
            (self.turn_from, len(self.turn_classes), edges),
            (self.turn_to, len(self.turn_classes), edges),
        )
        # Each column of offsets, with the size of the table that it divides.
        ragged = ((self.shape_offsets, len(self.shape_xy)), (self.lane_offsets, len(self.lane_classes)))
        if not (
            all(v.shape == (size,) and ((v >= 0) & (v < limit)).all() for v, size, limit in indices)
            and all(len(v) == edges + 1 and (v[0], v[-1]) == (0, end) and min(np.diff(v)) > 0 for v, end in ragged)
            and all(0 <= row[0] < edges for rows in (self.given_lengths, self.lane_changes) for row in rows)
            and len(self.junction_ids) in (0, junctions)
            and len(self.street_names) in (0, edges)
            and all(0 <= edge < edges for edge in self.roundabout_edges)
            and (np.diff(self.turn_from) >= 0).all()
            and self.shape_xy.shape[1:] == self.junction_xy.shape[1:] == (2,)
            and all(np.isfinite(v).all() for v in (self.shape_xy, self.junction_xy, self.lane_speed))
        ):
            raise ValueError("the network's tables do not fit together")


def parse_net(source: bytes, name: str) -> NetTables:
    """Read `source`, the bytes of a `.net.xml` or `.net.xml.gz` file that messages call `name`, into tables."""
    collector = _Collector()
    file = io.BytesIO(source)
    root = root_tag(file)
    if root != "net":
        holds = f"holds <{root}>," if root else "is"
        raise TrajsimError(f"{name} {holds} not a SUMO network; make one with `trajsim network` or netconvert.")
    scan_xml(file, name, collector.element)
    if not collector.edges:
        raise TrajsimError(f"{name} has no roads; rebuild it with netconvert.")
    try:
        tables = collector.tables()
        tables.check()
    except (LookupError, ValueError) as error:
        raise TrajsimError(f"{name} has a missing or bad value ({error}); rebuild it with netconvert.") from None
    return tables


def _class_mask(names: str) -> int:
    """Give the bits of the classes that `names` lists."""
    listed = names.split()
    if "all" in listed:
        return _EVERY_CLASS
    return sum(1 << bit for bit, vclass in enumerate(VEHICLE_CLASSES) if vclass in listed)


@lru_cache(1024)
def permissions(allow: str | None, disallow: str) -> int:
    """Give the bits of the classes that SUMO's `allow` and `disallow` attributes let through."""
    return _class_mask(allow) if allow else _EVERY_CLASS & ~_class_mask(disallow)


class _Collector:
    """Gathers what `NetTables` needs from the elements as they stream by."""

    def __init__(self) -> None:
        self.location: dict[str, str] = {}
        self.edges: dict[str, dict[str, str]] = {}
        self.source_ids: dict[str, str] = {}
        self.lanes: dict[str, list[_Lane]] = {}
        self.open_lanes: list[_Lane] | None = None  # those of the normal edge that is being read
        self.inner_lane_classes: dict[str, int] = {}
        self.junctions: dict[str, tuple[float, float, bool]] = {}  # x, y, and whether it has a signal
        self.changes: dict[str, dict[int, tuple[int, int]]] = {}  # by edge and lane, the classes that may change
        self.links: list[tuple[str, int, str, int, int]] = []
        self.turns = defaultdict[tuple[str, str], int](int)  # the classes that may take each
        self.roundabout_edges: set[str] = set()
        self.is_lefthand = False

    def element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "lane":
            self.lane(attributes)
        elif tag == "connection":
            self.connection(attributes)
        elif tag == "edge":
            self.open_lanes = None
            if attributes.get("function", "normal") == "normal":
                self.edges[attributes["id"]] = attributes
                self.open_lanes = self.lanes[attributes["id"]] = []
        elif tag == "junction" and attributes.get("type") != "internal":
            self.open_lanes = None
            signal = attributes.get("type", "").startswith("traffic_light")
            self.junctions[attributes["id"]] = (float(attributes["x"]), float(attributes["y"]), signal)
        elif tag == "param" and attributes.get("key") == "origId" and self.open_lanes is not None:
            self.source_ids.setdefault(next(reversed(self.edges)), attributes.get("value", ""))
        elif tag == "roundabout":
            self.roundabout_edges.update(attributes.get("edges", "").split())
        elif tag == "location":
            self.location = attributes
        elif tag == "net":
            self.is_lefthand = attributes.get("lefthand", "").lower() in ("true", "1")

    def lane(self, attributes: dict[str, str]) -> None:
        classes = permissions(attributes.get("allow"), attributes.get("disallow", ""))
        if self.open_lanes is not None:
            width = float(attributes.get("width", _LANE_WIDTH_M))
            if "changeLeft" in attributes or "changeRight" in attributes:
                left, right = (_class_mask(attributes.get(side, "all")) for side in ("changeLeft", "changeRight"))
                self.changes.setdefault(next(reversed(self.edges)), {})[len(self.open_lanes)] = left, right
            self.open_lanes.append((classes, float(attributes["speed"]), width, float(attributes["length"])))
        elif classes != _EVERY_CLASS:
            self.inner_lane_classes[attributes["id"]] = classes

    def connection(self, attributes: dict[str, str]) -> None:
        """A class may turn only where both lanes, the connection and the lane inside the junction let it."""
        source = attributes["from"]
        target = attributes["to"]
        if source in self.lanes and target in self.lanes:
            classes = permissions(attributes.get("allow"), attributes.get("disallow", ""))
            classes &= self.lanes[source][int(attributes["fromLane"])][0]
            classes &= self.lanes[target][int(attributes["toLane"])][0]
            classes &= self.inner_lane_classes.get(attributes.get("via", ""), _EVERY_CLASS)
            self.turns[source, target] |= classes
            if source in self.changes or target in self.changes:
                self.links.append((source, int(attributes["fromLane"]), target, int(attributes["toLane"]), classes))

    def shape(self, edge: dict[str, str]) -> list[tuple[float, float]]:
        points = [point.split(",") for point in edge.get("shape", "").split()]
        if len(points) < 2:
            return [self.junctions[edge["from"]][:2], self.junctions[edge["to"]][:2]]
        return [(float(point[0]), float(point[1])) for point in points]

    def tables(self) -> NetTables:
        ids = sorted(self.edges)
        edges = [self.edges[edge] for edge in ids]
        edge_index = {edge: index for index, edge in enumerate(ids)}
        junction_index = {junction: index for index, junction in enumerate(self.junctions)}
        junctions = np.array(list(self.junctions.values())).reshape(-1, 3)
        types, road_type = np.unique([edge.get("type", "") for edge in edges], return_inverse=True)
        shapes = [self.shape(edge) for edge in edges]
        lanes = [lane for edge in ids for lane in self.lanes[edge]]
        speed, width, length = np.array([lane[1:] for lane in lanes], np.float32).T.copy()
        turns = sorted((edge_index[a], edge_index[b], classes) for (a, b), classes in self.turns.items())
        turn_from, turn_to, turn_classes = np.array(turns, np.int64).reshape(-1, 3).T.copy()
        return NetTables(
            edge_ids=ids,
            source_ids=[self.source_ids.get(edge, edge) for edge in ids] if self.source_ids else [],
            road_types=types.tolist(),
            projection=self.location.get("projParameter", "!"),
            net_offset=[float(part) for part in self.location.get("netOffset", "0,0").split(",")[:2]],
            junction_xy=junctions[:, :2].copy(),
            junction_signal=junctions[:, 2] > 0,
            from_junction=np.array([junction_index[edge["from"]] for edge in edges], np.int32),
            to_junction=np.array([junction_index[edge["to"]] for edge in edges], np.int32),
            road_type=road_type.astype(np.int32),
            priority=np.array([int(edge.get("priority", -1)) for edge in edges], np.int32),
            shape_offsets=offsets_of(np.array([len(shape) for shape in shapes])),
            shape_xy=np.array([point for shape in shapes for point in shape]),
            lane_offsets=offsets_of(np.array([len(self.lanes[edge]) for edge in ids])),
            lane_classes=np.array([lane[0] for lane in lanes], np.int64),
            lane_speed=speed,
            lane_width=width,
            lane_length=length,
            turn_from=turn_from.astype(np.int32),
            turn_to=turn_to.astype(np.int32),
            turn_classes=turn_classes,
            given_lengths=self.given_lengths(ids, shapes),
            lane_changes=[[edge_index[edge], *self.change_masks(edge)] for edge in self.changes],
            lane_links=[
                [edge_index[a], lane, edge_index[b], onto, classes] for a, lane, b, onto, classes in self.links
            ],
            junction_ids=list(self.junctions),
            roundabout_edges=[index for index, edge in enumerate(ids) if edge in self.roundabout_edges],
            street_names=[" ".join(edge.get("name", "").split()) for edge in edges],
            is_lefthand=self.is_lefthand,
        )

    def change_masks(self, edge: str) -> list[int]:
        lanes = range(len(self.lanes[edge]))
        return [mask for lane in lanes for mask in self.changes[edge].get(lane, (_EVERY_CLASS, _EVERY_CLASS))]

    def given_lengths(self, ids: list[str], shapes: list[list[tuple[float, float]]]) -> list[list[float]]:
        """Find the edges whose length was set by hand. SUMO drives that length, whatever the shape."""
        given = []
        for number, (edge, shape) in enumerate(zip(ids, shapes, strict=True)):
            length = self.lanes[edge][0][3]
            is_longer = length > _CURVE * math.dist(shape[0], shape[-1]) + _SLACK_M
            if "length" in self.edges[edge] or (
                is_longer and length > _CURVE * sum(map(math.dist, shape, shape[1:])) + _SLACK_M
            ):
                given.append([number, length])
        return given

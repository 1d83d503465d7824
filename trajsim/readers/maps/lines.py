"""Lines with attributes, to the plain XML files that netconvert reads."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely

from trajsim._support import Array, Balance, Bools, Floats, Report, TrajsimError, nonzero
from trajsim.data import SWAPPED
from trajsim.network import legal_id, xml_text
from trajsim.readers.columns import plain
from trajsim.readers.maps.driving_side import drives_on_the_left
from trajsim.readers.maps.levels import LevelColumns, heights
from trajsim.readers.maps.overpasses import decks
from trajsim.readers.maps.road_tags import RoadTags, road_tags
from trajsim.readers.options import BuildOptions
from trajsim.readers.values import to_degrees

_LISTED = 100


@dataclass(frozen=True)
class Lines:
    """Roads as lines with attributes, from whatever source."""

    name: str
    shapes: Array
    crs: str | None
    cells: dict[str, list[str]]  # by role
    directed: bool | None = None  # whether each line is one direction of travel; None if the table must tell
    signals: set[str] = field(default_factory=set)
    turns: list[tuple[int, int]] | None = None  # between rows; None lets netconvert choose
    may_lack_geography: bool = False
    names: dict[str, str] = field(default_factory=dict)  # what the source calls each role

    def cell(self, role: str, row: int) -> str:
        """Return the text of a `role` in a `row`, which is empty if there is no such column."""
        return self.cells[role][row] if role in self.cells else ""


class _Piece(NamedTuple):
    """The part of a row's line between two junctions."""

    row: int
    start: str
    end: str
    points: Floats


def write_plain_xml(lines: Lines, folder: Path, options: BuildOptions) -> tuple[list[str], set[str], Report]:
    """Write into `folder` the files of nodes, edges and turns that netconvert reads.

    Give netconvert's options for those files, the edge ids in them, and a count of the rows left out.
    """
    tags = road_tags(lines.cells, lines.names, options.columns, len(lines.shapes), lines.name)
    is_road = np.array([road.is_road for road in tags], np.bool_)
    levels = LevelColumns.of(lines.cells, lines.names, options.columns, lines.name)
    pieces, in_degrees, overpasses = _pieces(lines, is_road, levels, options)
    ways = _directions(lines, pieces, tags)
    own_ids = [lines.cell("id", piece.row) or str(piece.row) for piece in pieces]
    nodes = dict[str, Floats]()
    edges = list[str]()
    taken = set[str]()
    ids_of = dict[int, list[str]]()
    for piece, name, own, (forward, backward, shared) in zip(pieces, _distinct(own_ids), own_ids, ways, strict=True):
        nodes.setdefault(piece.start, piece.points[0])
        nodes.setdefault(piece.end, piece.points[-1])
        directed = {}
        if forward:
            directed[name] = piece
        if backward:
            directed[f"-{name}" if forward else name] = _Piece(piece.row, piece.end, piece.start, piece.points[::-1])
        for edge, way in directed.items():
            while edge in taken:
                edge += "+"
            taken.add(edge)
            ids_of.setdefault(piece.row, []).append(edge)
            street = lines.cell("name", piece.row)
            edges.append(_edge(tags[piece.row], way, edge, own, street, is_reversed=way is not piece, shared=shared))
    kinds = dict.fromkeys(lines.signals, ' type="traffic_light"')
    files = {
        "node": [
            f'<node id="{legal_id(n)}" x="{x:.8f}" y="{y:.8f}"{kinds.get(n, "")}/>' for n, (x, y) in nodes.items()
        ],
        "edge": edges,
    }
    if lines.turns is not None:
        turns = [(ids_of[a][-1], ids_of[b][0]) for a, b in lines.turns if a in ids_of and b in ids_of and a != b]
        turns += [turn for ids in ids_of.values() for turn in pairwise(ids)]
        files["connection"] = [f'<connection from="{a}" to="{b}"/>' for a, b in turns]
        files["connection"] += [f'<connection from="{edge}"/>' for edge in sorted(taken - {a for a, _ in turns})]
    for kind, elements in files.items():
        (folder / f"{kind}.xml").write_text("\n".join([f"<{kind}s>", *elements, f"</{kind}s>"]), encoding="utf-8")
    arguments = [f"--{kind}-files={folder / kind}.xml" for kind in files]
    if in_degrees:
        arguments += ["--proj.utm", *["--lefthand"] * drives_on_the_left(*np.median(list(nodes.values()), axis=0))]
    rows = len(lines.shapes)
    left_out = nonzero(
        {
            "not built, no road, or closed to all": int(np.sum(~is_road)),
            "not a line, or of no length": is_road.sum() - len(ids_of),
        }
    )
    figures = {
        **_roles(lines, levels.unused),
        "rows": rows,
        "left_out": left_out,
        "overpasses": len(overpasses),
        "overpasses_at": overpasses[:_LISTED].round(6).tolist(),
    }
    return arguments, taken, Report(figures, rows=Balance(rows, len(ids_of), left_out))


def _pieces(
    lines: Lines, is_road: Bools, levels: LevelColumns, options: BuildOptions
) -> tuple[list[_Piece], bool, Floats]:
    """Cut the lines from junction to junction. Tell whether their points are degrees, and where the overpasses are.

    Without columns for their end nodes, lines meet wherever they share a point and a level.
    """
    is_line = np.isin(shapely.get_type_id(lines.shapes), (1, 5)) & (shapely.length(lines.shapes) > 0)
    if not is_line.any():
        raise TrajsimError(f"{lines.name} holds no lines; give the roads as LineStrings.")
    usable = np.flatnonzero(is_line & is_road)
    if not len(usable):
        raise TrajsimError(
            f"No line of {lines.name} is a road that is built and open; check its columns of types and access."
        )
    parts, owner = shapely.get_parts(shapely.line_merge(lines.shapes[usable], directed=True), return_index=True)
    xyz, part_of = shapely.get_coordinates(parts, include_z=True, return_index=True)
    points, in_degrees = _in_degrees(xyz[:, 1::-1] if options.swap_axes else xyz[:, :2], lines)
    spot = np.unique(points.round(6 if in_degrees else 1), axis=0, return_inverse=True)[1].ravel()
    starts = np.searchsorted(part_of, np.arange(len(parts) + 1))
    rows = usable[owner].tolist()
    # A point that repeats the one before it is the same visit to its spot. A row's ends are its first and last visit.
    is_new = np.append(True, (np.diff(spot) != 0) | (np.diff(part_of) != 0))
    visit = np.cumsum(is_new) - 1
    row_of_visit = usable[owner][part_of[is_new]]
    is_start, is_end = np.diff(row_of_visit, prepend=-1) != 0, np.diff(row_of_visit, append=-1) != 0
    named = {"from", "to"} <= lines.cells.keys()
    names = np.array([f"at{each}" for each in spot[is_new].tolist()], object)
    place = spot[is_new]
    if named:
        for role, is_there in (("from", is_start), ("to", is_end)):
            given = np.array(lines.cells[role], object)[row_of_visit[is_there]]
            names[is_there] = np.where(given == "", names[is_there], given)
        is_node = np.isin(np.arange(len(names)), visit[np.append(starts[:-1], starts[1:] - 1)])
        place = np.arange(len(names))
        place[is_node] = len(names) + np.unique(names[is_node], return_inverse=True)[1]
    sources = levels.at_points(row_of_visit, is_start, is_end)
    if levels.ends is None and options.columns.get("level") != "":
        sources += heights(xyz[is_new, 2], part_of[is_new], _metres(lines.crs))
    deck = decks(points[is_new], part_of[is_new], place, sources if lines.turns is None else [])
    names[deck > 0] += [f"_deck{each}" for each in deck[deck > 0].tolist()]
    overpasses = points[is_new][deck > 0][np.unique(place[deck > 0], return_index=True)[1]]
    spot = spot + deck[visit] * (spot.max() + 1)
    if not named:  # a line's twin in the other direction, or its own repeated point, makes no junction
        steps = np.unique(np.sort(np.column_stack([spot[:-1], spot[1:]])[np.diff(part_of) == 0], axis=1), axis=0)
        is_junction = np.bincount(steps[steps[:, 0] != steps[:, 1]].ravel(), minlength=spot.max() + 1) > 2
        is_junction[spot[starts[:-1]]] = True
        is_junction[spot[starts[1:] - 1]] = True
    pieces = []
    for part, (first, stop) in enumerate(pairwise(starts.tolist())):
        row = rows[part]
        inner = [] if named else (first + 1 + np.flatnonzero(is_junction[spot[first + 1 : stop - 1]])).tolist()
        junctions = {at: names[visit[at]] for at in [first, *inner, stop - 1]}
        for a, b in pairwise(junctions):
            pieces += _without_ring(_Piece(row, junctions[a], junctions[b], points[a : b + 1]), f"loop{a}")
    return pieces, in_degrees, overpasses


def _metres(crs: str | None) -> float:
    """Give the metres in a unit of height, which is that of the last axis of a `crs` unless that is an angle."""
    import pyproj

    axis = pyproj.CRS(crs).axis_info[-1] if crs else None
    return float(axis.unit_conversion_factor) if axis and re.search("foot|feet", axis.unit_name) else 1.0


def _without_ring(piece: _Piece, middle: str) -> list[_Piece]:
    """Cut a ring in two at the junction `middle`, since SUMO has no road from a junction to itself."""
    if piece.start != piece.end:
        return [piece]
    if len(piece.points) <= 2:
        return []
    half = len(piece.points) // 2
    return [
        piece._replace(end=middle, points=piece.points[: half + 1]),
        piece._replace(start=middle, points=piece.points[half:]),
    ]


def _in_degrees(points: Floats, lines: Lines) -> tuple[Floats, bool]:
    if lines.crs:
        points = np.column_stack(to_degrees(points[:, 0], points[:, 1], lines.crs))
    degrees = bool((np.abs(points) <= [180, 90]).all() and (lines.crs or np.ptp(points, axis=0).max() < 10))
    if not degrees and not lines.crs and (np.abs(points) <= [90, 180]).all() and np.ptp(points, axis=0).max() < 10:
        raise TrajsimError(SWAPPED)
    if not degrees and (lines.crs or not lines.may_lack_geography):
        raise TrajsimError(
            f"The coordinates of {lines.name} are not longitude, latitude; name their system with `crs`."
        )
    return points, degrees


def _directions(lines: Lines, pieces: list[_Piece], tags: list[RoadTags]) -> Iterator[tuple[bool, bool, bool]]:
    """Yield for each piece whether it is driven forward, whether backward, and whether the two share its lanes.

    A two-way street that the table already lists in both directions is not doubled.
    """

    def key(points: Floats) -> bytes:
        return points[[0, len(points) // 2, -1]].round(6).tobytes()

    present = {key(piece.points) for piece in pieces}
    twinned = [key(piece.points[::-1]) in present for piece in pieces]
    has_oneway = not lines.cells.keys().isdisjoint({"oneway", "direction", "reverse_cost"})
    directed = (not has_oneway and np.mean(twinned) > 0.1) if lines.directed is None else lines.directed
    counts_by_direction = plain(lines.names.get("oneway", "")) in ("dirflag", "directed")  # as GMNS does
    for piece, has_twin in zip(pieces, twinned, strict=True):
        road = tags[piece.row]
        two_way = road.forward and road.backward and not counts_by_direction
        if directed or has_twin:
            yield True, False, has_oneway and two_way
        else:
            yield road.forward, road.backward, two_way


def _distinct(ids: list[str]) -> Iterator[str]:
    """Turn the user's ids into SUMO's. One that pieces share is numbered, as SUMO numbers those of an OSM way."""
    names = [legal_id(min(re.findall(r"\w+", each)) if re.fullmatch(r"\[\w+,.*\]", each) else each) for each in ids]
    counts = Counter(names)
    seen = Counter[str]()
    for name in names:
        yield f"{name}#{seen[name]}" if counts[name] > 1 else name
        seen[name] += 1


def _edge(
    road: RoadTags, piece: _Piece, edge: str, own_id: str, street: str, *, is_reversed: bool, shared: bool
) -> str:
    kmh = road.kmh[is_reversed]
    lanes = int(np.clip(road.lanes // (2 if shared else 1), 1, 8))
    shape = " ".join(f"{x:.8f},{y:.8f}" for x, y in piece.points.tolist())
    classes = "" if road.classes is None else f' allow="{" ".join(sorted(road.classes))}"'
    street = re.sub(r"""^\[(['"])(.*?)\1,.*\]$""", r"\2", street)  # osmnx lists the names of the ways that it joined
    name = f" name={quoteattr(xml_text(street))}" * bool(street)
    origin = f'<param key="origId" value={quoteattr(xml_text(own_id))}/>'
    return (
        f'<edge id="{edge}" from="{legal_id(piece.start)}" to="{legal_id(piece.end)}" speed="{kmh / 3.6:.2f}" '
        f'numLanes="{lanes}" priority="{round(kmh / 10)}" shape="{shape}"{classes}{name}>{origin}</edge>'
    )


def _roles(lines: Lines, unused: dict[str, str]) -> dict[str, Any]:
    """Say which column took which role, what stands in for the others, and why some levels are `unused`."""
    roles = lines.cells.keys()
    defaults = {
        "id": "the row's number",
        "from": "lines meet where they share a point",
        "oneway": "two-way, but for motorways, roundabouts and streets that are listed in both directions",
        "speed": "by the type" if "type" in roles else "50 km/h",
        "lanes": "one in each direction",
        "type": "open to all",
    }
    given = {*roles, *["oneway"] * (bool(lines.directed) or not roles.isdisjoint({"direction", "reverse_cost"}))}
    return {
        "columns": {role: name for role, name in lines.names.items() if role not in unused},
        "levels_not_used": [f"{lines.names[role]} ({why})" for role, why in unused.items()],
        "defaults": {role: what for role, what in defaults.items() if role not in given},
    }

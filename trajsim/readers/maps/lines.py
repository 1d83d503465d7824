"""Lines with attributes, to the plain XML files that netconvert reads."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely

from trajsim._support import Array, Balance, Floats, Report, TrajsimError, nonzero
from trajsim.network import legal_id, xml_text
from trajsim.readers.values import to_degrees

_USUAL_KMH = {"motorway": 110, "trunk": 90, "residential": 30, "living_street": 10, "service": 20, "cycleway": 20}
_OTHER_KMH = 50
_ONLY_FOR = dict.fromkeys(("footway", "pedestrian", "steps", "corridor"), "pedestrian")
_ONLY_FOR |= {"cycleway": "bicycle", "path": "bicycle pedestrian", "busway": "bus"}
_FORWARD = ("1", "true", "yes", "y", "f", "ft")
_BACKWARD = ("-1", "t", "tf", "reverse")
_BOTH = ("0", "false", "no", "n", "b", "reversible", "alternating", "")
_NO_WAY_BACK = 1e6  # pgRouting's reverse cost on a one-way street, if it is not negative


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

    def cell(self, role: str, row: int) -> str:
        """Return the text of a `role` in a `row`, which is empty if there is no such column."""
        return self.cells[role][row] if role in self.cells else ""


class _Piece(NamedTuple):
    """The part of a row's line between two junctions."""

    row: int
    start: str
    end: str
    points: Floats


def write_plain_xml(lines: Lines, folder: Path) -> tuple[list[str], set[str], Report]:
    """Write the files of nodes, edges and turns that netconvert reads.

    Args:
        lines: The roads.
        folder: Where to write.

    Returns:
        netconvert's options for those files, the edge ids in them, and a count of the rows left out.
    """
    pieces, in_degrees = _pieces(lines)
    ways = _directions(lines, pieces)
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
            edges.append(_edge(lines, way, edge, own, shared=shared))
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
    options = [f"--{kind}-files={folder / kind}.xml" for kind in files]
    if in_degrees:
        options.append("--proj.utm")
    rows = len(lines.shapes)
    left_out = nonzero({"not a line, or of no length": rows - len(ids_of)})
    return options, taken, Report({"rows": rows, "left_out": left_out}, rows=Balance(rows, len(ids_of), left_out))


def _pieces(lines: Lines) -> tuple[list[_Piece], bool]:
    """Cut the lines from junction to junction, and tell whether their points are degrees.

    Without columns for their end nodes, lines meet wherever they share a point.
    """
    usable = np.flatnonzero(np.isin(shapely.get_type_id(lines.shapes), (1, 5)) & (shapely.length(lines.shapes) > 0))
    if not len(usable):
        raise TrajsimError(f"{lines.name} holds no lines; give the roads as LineStrings.")
    parts, owner = shapely.get_parts(shapely.line_merge(lines.shapes[usable], directed=True), return_index=True)
    points, part_of = shapely.get_coordinates(parts, return_index=True)
    points, in_degrees = _in_degrees(points, lines)
    spots, spot = np.unique(points.round(6 if in_degrees else 1), axis=0, return_inverse=True)
    named = {"from", "to"} <= lines.cells.keys()
    starts = np.searchsorted(part_of, np.arange(len(parts) + 1))
    rows = usable[owner].tolist()
    if not named:  # a line's twin in the other direction, or its own repeated point, makes no junction
        steps = np.unique(np.sort(np.column_stack([spot[:-1], spot[1:]])[np.diff(part_of) == 0], axis=1), axis=0)
        is_junction = np.bincount(steps[steps[:, 0] != steps[:, 1]].ravel(), minlength=len(spots)) > 2
        is_junction[spot[starts[:-1]]] = True
        is_junction[spot[starts[1:] - 1]] = True
    pieces = []
    for part, (first, stop) in enumerate(pairwise(starts.tolist())):
        row = rows[part]
        inner = [] if named else (first + 1 + np.flatnonzero(is_junction[spot[first + 1 : stop - 1]])).tolist()
        junctions = {at: f"at{spot[at]}" for at in [first, *inner, stop - 1]}
        if named and (part == 0 or rows[part - 1] != row):
            junctions[first] = lines.cell("from", row) or junctions[first]
        if named and (part + 1 == len(rows) or rows[part + 1] != row):
            junctions[stop - 1] = lines.cell("to", row) or junctions[stop - 1]
        for a, b in pairwise(junctions):
            pieces += _without_ring(_Piece(row, junctions[a], junctions[b], points[a : b + 1]), f"loop{a}")
    return pieces, in_degrees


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
    if not degrees and (lines.crs or not lines.may_lack_geography):
        raise TrajsimError(
            f"The coordinates of {lines.name} are not longitude, latitude; name their system with `crs`."
        )
    return points, degrees


def _directions(lines: Lines, pieces: list[_Piece]) -> Iterator[tuple[bool, bool, bool]]:
    """Yield for each piece whether it is driven forward, whether backward, and whether the two share its lanes.

    A two-way street that the table already lists in both directions is not doubled.
    """

    def key(points: Floats) -> bytes:
        return points[[0, len(points) // 2, -1]].round(6).tobytes()

    present = {key(piece.points) for piece in pieces}
    twinned = [key(piece.points[::-1]) in present for piece in pieces]
    has_oneway = "oneway" in lines.cells or "reverse_cost" in lines.cells
    directed = (not has_oneway and np.mean(twinned) > 0.1) if lines.directed is None else lines.directed
    for piece, has_twin in zip(pieces, twinned, strict=True):
        way = re.sub(r"^\W*(-?\w+).*", r"\1", lines.cell("oneway", piece.row).lower().replace("-1", "reverse"))
        if way not in (*_FORWARD, *_BACKWARD, *_BOTH):
            raise TrajsimError(
                f"The oneway column of {lines.name} holds {way!r}; use yes, no or -1, or `columns={{'oneway': ''}}`."
            )
        back_cost = _number(lines.cell("reverse_cost", piece.row))
        one_way = way in _FORWARD or (back_cost is not None and not 0 <= back_cost < _NO_WAY_BACK)
        two_way = way in _BOTH and not one_way
        if directed or has_twin:
            yield True, False, has_oneway and two_way
        else:
            yield way not in _BACKWARD, not one_way, two_way


def _distinct(ids: list[str]) -> Iterator[str]:
    """Turn the user's ids into SUMO's. One that pieces share is numbered, as SUMO numbers those of an OSM way."""
    names = [legal_id(re.sub(r"^\[(\w+),.*\]$", r"\1", each)) for each in ids]
    counts = Counter(names)
    seen = Counter[str]()
    for name in names:
        yield f"{name}#{seen[name]}" if counts[name] > 1 else name
        seen[name] += 1


def _number(text: str) -> float | None:
    found = re.search(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?", text)
    return float(found[0].replace(",", ".")) if found else None


def _edge(lines: Lines, piece: _Piece, edge: str, own_id: str, *, shared: bool) -> str:
    kind = re.sub(r"^\W*(\w*).*", r"\1", lines.cell("type", piece.row))
    speed = lines.cell("speed", piece.row)
    kmh = max(_number(speed) or 0, 0) * (1.609344 if "mph" in speed else 1) or _USUAL_KMH.get(kind, _OTHER_KMH)
    lanes = int(np.clip((_number(lines.cell("lanes", piece.row)) or 1) // (2 if shared else 1), 1, 8))
    shape = " ".join(f"{x:.8f},{y:.8f}" for x, y in piece.points.tolist())
    classes = f' allow="{_ONLY_FOR[kind]}"' if kind in _ONLY_FOR else ""
    origin = f'<param key="origId" value={quoteattr(xml_text(own_id))}/>'
    return (
        f'<edge id="{edge}" from="{legal_id(piece.start)}" to="{legal_id(piece.end)}" speed="{kmh / 3.6:.2f}" '
        f'numLanes="{lanes}" priority="{round(kmh / 10)}" shape="{shape}"{classes}>{origin}</edge>'
    )

"""What a table's cells say about each road. OpenStreetMap's tags mean what they mean to netconvert in an OSM file."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

from trajsim._support import TrajsimError
from trajsim.network import VEHICLE_CLASSES
from trajsim.readers.columns import plain
from trajsim.readers.maps.levels import LEVEL_ROLES
from trajsim.readers.maps.osm import type_files

_OTHER_KMH = 50.0
_NO_ROAD = (
    "construction", "proposed", "planned", "abandoned", "disused", "razed", "demolished", "platform", "elevator",
    "rail", "railway", "tram", "subway", "light_rail", "ferry", "bus_stop", "rest_area", "services", "via_ferrata",
)  # fmt: skip
_SAME_AS = {"corridor": "footway", "sidewalk": "footway", "freeway": "motorway", "escape": "service"}
_RINGS = ("roundabout", "circular")
_MOTOR = frozenset(VEHICLE_CLASSES) - {"pedestrian", "wheelchair", "bicycle", "emergency", "authority"}
_CARS = _MOTOR - {"bus", "motorcycle", "moped", "scooter"}
_USES = {  # GMNS's
    "auto": _MOTOR, "car": _MOTOR, "sov": _MOTOR, "hov": {"hov", "bus"}, "truck": {"truck", "trailer", "delivery"},
    "bus": {"bus"}, "transit": {"bus"}, "bike": {"bicycle"}, "walk": {"pedestrian"}, "ped": {"pedestrian"},
}  # fmt: skip
_UNITS = {r"mph|miles?\b": 1.609344, r"km/?h|kph": 1.0, r"m/s|(?<![a-z])(mps|ms)\b": 3.6, r"knots?\b": 1.852}
# Whether a word opens a road forward, and backward. 2 and 3 are pgRouting's.
_WAYS = {
    **dict.fromkeys(("1", "true", "yes", "y", "ft"), (True, False)),
    **dict.fromkeys(("-1", "tf", "reverse", "reversed"), (False, True)),
    **dict.fromkeys(("0", "2", "3", "false", "no", "b", "both", "n", "reversible", "alternating"), (True, True)),
}
_LETTERS_OF_TRUTH = {"t": (True, False), "f": (True, True)}  # PostgreSQL's booleans
_LETTERS_OF_DIRECTION = {"f": (True, False), "t": (False, True)}  # from, and to: Geofabrik's and HERE's
_UNSAID = ("", "unknown", "none", "null", "nan", "na")
_NO_WAY = 1e6  # pgRouting's cost of a closed direction, if it is not negative


class RoadTags(NamedTuple):
    """One row's road."""

    forward: bool
    backward: bool
    kmh: tuple[float, float]  # forward, and backward
    lanes: float
    classes: frozenset[str] | None  # that may use it; None for all
    is_road: bool


class _Type(NamedTuple):
    kmh: float
    classes: frozenset[str] | None
    is_one_way: bool


@cache
def _osm_types() -> dict[str, _Type]:
    """The highway types of the maps that netconvert is given for OSM files. The later file overrides."""
    found: dict[str, dict[str, str]] = {}
    for path in type_files():
        for element in ElementTree.parse(path).iter("type"):
            family, _, name = element.attrib["id"].partition(".")
            if family == "highway":
                found[name] = found.get(name, {}) | element.attrib
    types = {}
    for name, each in found.items():
        allowed = each["allow"].split() if "allow" in each else set(VEHICLE_CLASSES) - set(each["disallow"].split())
        is_one_way = each.get("oneway") == "true" and "pedestrian" not in allowed
        types[name] = _Type(3.6 * float(each["speed"]), frozenset(allowed), is_one_way)
    return types


def _items(cell: str) -> list[str]:
    """The values of a cell in lower case. A way that was merged from several has a list, in no fixed order."""
    parts = re.split("[;|]", cell) if not cell.startswith(("[", "{")) else cell.strip("[]{}").split(",")
    return sorted({part.strip(" '\"").lower() for part in parts} - set(_UNSAID))


def _number(text: str) -> float | None:
    found = re.search(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?", text)
    return float(found[0].replace(",", ".")) if found else None


def _kmh_per_unit(text: str, otherwise: float) -> float:
    return next((factor for unit, factor in _UNITS.items() if re.search(unit, text.lower())), otherwise)


def road_tags(
    cells: Mapping[str, list[str]], names: Mapping[str, str], chosen: Collection[str], rows: int, source: str
) -> list[RoadTags]:
    """Interpret a table of roads.

    Args:
        cells: The text of each role, in each row.
        names: What the table calls each role. A name may hold a unit.
        chosen: The roles whose columns the user has named.
        rows: How many rows there are.
        source: What messages call the table.

    Returns:
        Each row's road. Where a cell holds a list, the most restrictive value counts.
    """
    words = _WAYS | _letters(cells, names, chosen, source)

    @cache
    def tags_of(row: tuple[str, ...]) -> RoadTags:
        return _road(dict(zip(roles, row, strict=True)), names, words, source)

    roles = [role for role in cells if role not in ("id", "name", "from", "to", *LEVEL_ROLES)]
    return [tags_of(tuple(cells[role][row] for role in roles)) for row in range(rows)]


def _letters(
    cells: Mapping[str, list[str]], names: Mapping[str, str], chosen: Collection[str], source: str
) -> dict[str, tuple[bool, bool]]:
    """Tell what t and f mean in the column of one-way streets."""
    values = {cell.strip() for cell in cells.get("oneway", ())}
    if "direction" in cells or values & {"B", "b", "N", "n"} or plain(names.get("type", "")) == "fclass":
        return _LETTERS_OF_DIRECTION
    if values & {"T", "F"} and "oneway" not in chosen:
        name = names["oneway"]
        raise TrajsimError(
            f"T and F in the column {name!r} of {source} could be true and false, or to and from; "
            f"add `columns={{'oneway': {name!r}}}` for the first, "
            f"or `columns={{'direction': {name!r}}}` for the second."
        )
    return _LETTERS_OF_TRUTH


def _road(
    row: Mapping[str, str], names: Mapping[str, str], words: Mapping[str, tuple[bool, bool]], source: str
) -> RoadTags:
    kinds = [re.sub(r"_grade\d", "", re.sub(r"[ -]", "_", kind)) for kind in _items(row.get("type", ""))]
    types = [_osm_types()[name] for kind in kinds if (name := _SAME_AS.get(kind, kind)) in _osm_types()]

    said = [word.removesuffix(".0") for word in _items(row.get("direction", row.get("oneway", "")))]
    if unknown := [word for word in said if word not in words]:
        raise TrajsimError(
            f"The oneway column of {source} holds {unknown[0]!r}; use yes, no or -1, or `columns={{'oneway': ''}}`."
        )
    ways = [words[word] for word in said]
    if "reverse_cost" in row:
        costs = (_number(row.get(role, "")) for role in ("cost", "reverse_cost"))
        forward, backward = (cost is None or 0 <= cost < _NO_WAY for cost in costs)
        ways.append((forward, backward))
    if not ways and (any(each.is_one_way for each in types) or set(_items(row.get("junction", ""))) & set(_RINGS)):
        ways.append((True, False))
    forward = all(way[0] for way in ways)
    backward = all(way[1] for way in ways)

    def kmh(role: str, otherwise: float) -> float:
        unit = _kmh_per_unit(names.get(role, "").replace("_", " "), 1.0)
        given = [(_number(text) or 0) * _kmh_per_unit(text, unit) for text in _items(row.get(role, ""))]
        return min((speed for speed in given if speed > 0), default=otherwise)

    speed = kmh("speed", min((each.kmh for each in types), default=_OTHER_KMH))
    lanes = min((count for text in _items(row.get("lanes", "")) if (count := _number(text))), default=1)
    classes = _classes(row, types)
    is_road = set(kinds).isdisjoint(_NO_ROAD) and (forward or backward) and classes != frozenset()
    return RoadTags(forward, backward, (speed, kmh("reverse_speed", speed)), lanes, classes, is_road)


def _classes(row: Mapping[str, str], types: list[_Type]) -> frozenset[str] | None:
    """Give the classes that a road's type, its access tags and its GMNS uses all let through."""
    everyone = frozenset(VEHICLE_CLASSES)
    closed = frozenset[str]()
    for role, concerned in (
        ("access", everyone - {"emergency", "authority"}),
        ("vehicle", _MOTOR | {"bicycle"}),
        ("motor_vehicle", _MOTOR),
        ("motorcar", _CARS),
        ("psv", frozenset({"bus", "taxi"})),
        ("bus", frozenset({"bus"})),
    ):  # the more specific tag overrides
        if said := set(_items(row.get(role, ""))):
            closed = (
                closed | concerned if said & {"no", "agricultural", "forestry", "emergency"} else closed - concerned
            )
    limits = [each.classes for each in types if each.classes is not None]
    uses = [_USES[word] for word in re.findall("[a-z]+", row.get("uses", "").lower()) if word in _USES]
    if uses:
        limits = [frozenset(vclass for use in uses for vclass in use)]
    return (everyone - closed).intersection(*limits) if limits or closed else None

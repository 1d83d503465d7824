"""Which column of a user's table holds what."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from trajsim._support import TrajsimError

# Each role's usual names, best first, in lower case without spaces, punctuation or units.
_USUAL = {
    "lon": "lon longitude lng long gpslon gpslng gpslongitude locationlong x",
    "lat": "lat latitude gpslat gpslatitude locationlat y",
    "time": "timestamp datetime time gpstime gpstimestamp fixtime devicetime recordedat eventtime unixtime epoch "
    "timestampms timems epochms timestamputc datetimeutc timeutc utctime utc localtime ts t",
    "date": "date day",
    "trip": "tripid trip trajid trajectoryid trajectory trackid track traceid journeyid rideid orderid "
    "trjid tripno tripnumber eventnotrip tourid",
    "person": "personid person userid user uid driverid driver vehicleid vehicle taxiid taxi cabid cab carid "
    "car vehid vehicleref vehicleno vehiclenumber busid truckid deviceid device unitid unit assetid imei plate id log",
    "mode": "mode transportmode transportationmode travelmode",
    "occupied": "occupied occupancy hired",
    "vclass": "vclass vehicleclass vehicletype vehtype vtype vehiclecategory",
    "speed": "speed speedkmh speedkph speedmph speedms speedmps speedknots gpsspeed groundspeed velocity sog",
    "heading": "heading bearing course headingdeg headingdegrees bearingdeg coursedeg azimuth direction cog",
    "geometry": "geometry geom wkt point",
    "polyline": "polyline",
    "incomplete": "missingdata",
}
SHAPE = re.compile(r"(?i)(SRID=\d+;)?(MULTI)?(POINT|LINESTRING) ?[ZM]* ?\([\s(]*[+-]?\d|0[01]0[0-9a-f]{30}")
_WORDS = {"lon": "longitude", "lat": "latitude", "time": "time"}


def plain(name: str) -> str:
    """Strip from a column's `name` what varies between files: case, punctuation and a unit in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", name).casefold()


def find_columns(names: Sequence[str], chosen: Mapping[str, str], usual: Mapping[str, str] = _USUAL) -> dict[str, int]:
    """Find which column plays which role.

    Args:
        names: The columns' names.
        chosen: The user's choice of name for some roles. It overrides. An empty name means none, and a number that
            is no column's name is a position, from 1.
        usual: Each role's usual names, best first. By default they are those of GPS tables.

    Returns:
        The position of each role that was found.
    """
    for role in chosen:
        if role not in usual:
            raise TrajsimError(f"`columns` knows no {role!r}; use {', '.join(usual)}.")
    plain_names = ["" if SHAPE.match(name) else plain(name) for name in names]  # POINT (1 2) is a value, not a name
    found = {}
    for role, name in chosen.items():
        if name in names:
            found[role] = names.index(name)
        elif plain(name) and plain(name) in plain_names:
            found[role] = plain_names.index(plain(name))
        elif name.isdecimal() and 1 <= int(name) <= len(names):
            found[role] = int(name) - 1
    has_usual_names = not _every_name(*usual.values()).isdisjoint(plain_names)  # few lines tried as a header have any
    for role, usual_names in usual.items() if has_usual_names else ():
        if role in chosen:
            continue
        for name in usual_names.split():
            if name in plain_names and plain_names.index(name) not in found.values():
                found[role] = plain_names.index(name)
                break
    if usual is _USUAL and "time" not in found and "time" not in chosen and "date" in found:
        found["time"] = found.pop("date")
    return found


@lru_cache
def _every_name(*usual_names: str) -> frozenset[str]:
    """Give all the words in some roles' `usual_names`."""
    return frozenset(" ".join(usual_names).split())


def require_columns(names: Sequence[str], chosen: Mapping[str, str], source: str) -> dict[str, int]:
    """Do what `find_columns` does for the GPS table called `source`, and refuse a missing or ambiguous column."""
    found = find_columns(names, chosen)
    has = ", ".join(name[:40] for name in names[:30] if name and not name.startswith("@"))
    has += "; without a header, columns go by their positions" if names[:1] == ["1"] else ""
    for role, name in chosen.items():
        if name and role not in found:
            raise TrajsimError(f"{source} has no column {name!r} (it has: {has}); correct `columns`.")
    for role, word in _WORDS.items():
        if role not in found and (role == "time" or found.keys().isdisjoint({"geometry", "polyline"})):
            raise TrajsimError(
                f"{source} has no {word} column (it has: {has}); name it with `columns={{'{role}': 'NAME'}}`."
            )
    for role, place in found.items():
        if role in ("speed", "heading"):  # of two, either will do
            continue
        alike = [name for name in names if plain(name) == plain(names[place])]
        if alike.count(names[place]) > 1:
            raise TrajsimError(f"{source} has two columns called {names[place]!r}; rename one.")
        if len(alike) > 1 and role not in chosen:
            raise TrajsimError(
                f"{source} has both {alike[0]!r} and {alike[1]!r}; choose one with `columns={{'{role}': 'NAME'}}`."
            )
    return found

"""Download the streets of a place or a box, through osmnx."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from trajsim import __version__
from trajsim._support import TrajsimError, log
from trajsim.network import xml_text

MOST_KM2 = 20_000


class Download(NamedTuple):
    """OpenStreetMap's nodes and ways by their ids, as Overpass sent them."""

    nodes: dict[int, dict[str, Any]]
    ways: dict[int, dict[str, Any]]

    def write_xml(self, target: Path) -> None:
        """Write the map as an OSM file at `target`, so that netconvert reads all its tags and signals."""
        root = ElementTree.Element("osm", version="0.6")
        used = {node for way in self.ways.values() for node in way["nodes"]} & self.nodes.keys()
        for tag, found, ids in (("node", self.nodes, used), ("way", self.ways, self.ways.keys())):
            for each in map(found.__getitem__, sorted(ids)):
                element = ElementTree.SubElement(
                    root, tag, {n: str(each[n]) for n in ("id", "lon", "lat") if n in each}
                )
                for node in each.get("nodes", ()):
                    ElementTree.SubElement(element, "nd", ref=str(node))
                for key, value in each.get("tags", {}).items():
                    ElementTree.SubElement(element, "tag", k=xml_text(key), v=xml_text(str(value)))
        ElementTree.ElementTree(root).write(target, encoding="utf-8")


def download(place: str, *, overpass_url: str | None, nominatim_url: str | None) -> Download:
    """Download the drivable ways that reach into a `place`, which is a name or WEST,SOUTH,EAST,NORTH in degrees.

    Nominatim looks up a name, and Overpass sends the streets. A server without a URL is osmnx's own choice.
    """
    import osmnx
    import pyproj
    import requests
    import shapely

    box = _box(place)
    if box and nominatim_url:
        log.info("A box has no name to look up, so %s is not asked.", nominatim_url)
    log.info("Asking OpenStreetMap's servers for %r. Map data © OpenStreetMap contributors, ODbL.", place)
    elements: dict[str, dict[int, dict[str, Any]]] = {"node": {}, "way": {}}

    def keep_elements(response: requests.Response, **_: object) -> None:
        if response.ok and response.url.partition("?")[0].endswith("/interpreter"):
            reply = response.json()
            if remark := reply.get("remark"):  # Overpass then sends what it has so far, as a success
                raise TrajsimError(
                    f"OpenStreetMap's server sent only part of the map ({_cause(remark)}); "
                    "try later, or give a downloaded .osm file."
                )
            for each in reply.get("elements", ()):
                elements.setdefault(each["type"], {})[each["id"]] = each

    agent = f"trajsim/{__version__} (through OSMnx {osmnx.__version__})"
    identity = {"http_user_agent": agent, "http_referer": agent}
    servers = {"overpass_url": overpass_url, "nominatim_url": nominatim_url}
    arguments = osmnx.settings.requests_kwargs | {"hooks": {"response": keep_elements}}
    try:
        with _settings(use_cache=False, requests_kwargs=arguments, **identity, **servers):
            area = shapely.box(*box) if box else osmnx.geocode_to_gdf(place).union_all()
            km2 = abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(area)[0]) / 1e6
            if km2 > MOST_KM2:
                raise TrajsimError(
                    f"{place} covers {km2:,.0f} km², over the {MOST_KM2:,} we download; use a .pbf extract."
                )
            graph = osmnx.graph_from_polygon(
                area, network_type="drive", simplify=False, retain_all=True, truncate_by_edge=True
            )
        return Download(elements["node"], {way: elements["way"][way] for *_, way in graph.edges(data="osmid")})
    except TrajsimError:
        raise
    except (requests.RequestException, osmnx._errors.ResponseStatusCodeError) as error:
        raise TrajsimError(
            f"OpenStreetMap's server failed ({_cause(error)}); try later, or give a downloaded .osm file."
        ) from None
    except (TypeError, ValueError) as error:  # osmnx's answers to an unknown place, a point, and an empty area
        cause = _cause(error).rstrip(".")
        raise TrajsimError(f"No streets were found for {place!r} ({cause}); check the name, or give a box.") from None


def _cause(error: Exception | str) -> str:
    return " ".join(str(error).split())[:160]


def _box(text: str) -> tuple[float, float, float, float] | None:
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        return None
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise TrajsimError(f"{text} is no box; write it as WEST,SOUTH,EAST,NORTH in degrees.")
    return west, south, east, north


@contextmanager
def _settings(**changes: object) -> Iterator[None]:
    """Change osmnx's settings within the block. They are global, so the caller's are put back."""
    from osmnx import settings

    before = {name: getattr(settings, name) for name in changes}
    vars(settings).update({name: value for name, value in changes.items() if value is not None})
    try:
        yield
    finally:
        vars(settings).update(before)

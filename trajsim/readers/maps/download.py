"""Download the streets of a place or a box, through osmnx."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trajsim._support import TrajsimError, log

MOST_KM2 = 20_000


def downloaded_graph(place: str, *, overpass_url: str | None, nominatim_url: str | None) -> Any:
    """Download the drivable streets of a place.

    Args:
        place: A name, or WEST,SOUTH,EAST,NORTH in degrees.
        overpass_url: The server that is asked for the streets, or None for osmnx's own choice.
        nominatim_url: The server that looks up the name, or None likewise.

    Returns:
        An osmnx graph.
    """
    import osmnx
    import pyproj
    import requests
    import shapely

    box = _box(place)
    if box and nominatim_url:
        log.info("A box has no name to look up, so %s is not asked.", nominatim_url)
    log.info("Asking OpenStreetMap's servers for %r. Map data © OpenStreetMap contributors, ODbL.", place)
    try:
        with _settings(use_cache=False, overpass_url=overpass_url, nominatim_url=nominatim_url):
            area = shapely.box(*box) if box else osmnx.geocode_to_gdf(place).union_all()
            km2 = abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(area)[0]) / 1e6
            if km2 > MOST_KM2:
                raise TrajsimError(
                    f"{place} covers {km2:,.0f} km², over the {MOST_KM2:,} we download; use a .pbf extract."
                )
            return osmnx.graph_from_polygon(area, network_type="drive", retain_all=True, truncate_by_edge=True)
    except TrajsimError:
        raise
    except (requests.RequestException, osmnx._errors.ResponseStatusCodeError) as error:
        raise TrajsimError(
            f"OpenStreetMap's server failed ({_cause(error)}); try later, or give a downloaded .osm file."
        ) from None
    except (TypeError, ValueError) as error:  # osmnx's answers to an unknown place, a point, and an empty area
        cause = _cause(error).rstrip(".")
        raise TrajsimError(f"No streets were found for {place!r} ({cause}); check the name, or give a box.") from None


def _cause(error: Exception) -> str:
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

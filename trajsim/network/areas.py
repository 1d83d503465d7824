"""Name a set of roads, by their ids or by an area on the map."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from trajsim._support import Bools, TrajsimError, existing_file, row_of
from trajsim.network.roads import RoadNetwork

Place = str | os.PathLike[str] | Mapping[str, Any]
Places = Place | Iterable[Place]


def roads_at(network: RoadNetwork, places: Places) -> Bools:
    """Find the roads that some places name.

    Args:
        network: The network to look in.
        places: Edge ids, GeoJSON files, or GeoJSON objects with polygons. A road is in an area if any part of it is.

    Returns:
        For each road of the network, whether it is among them.
    """
    if isinstance(places, str | os.PathLike | Mapping):
        places = [places]
    chosen = np.zeros(len(network), np.bool_)
    for place in places:
        if isinstance(place, str) and not place.lower().endswith((".geojson", ".json")):
            chosen[network.index_of([place])] = True
        else:
            chosen |= _in_area(network, place)
    return chosen


def _in_area(network: RoadNetwork, area: Place) -> Bools:
    """For each road, tell whether any part of it lies in the polygons of a GeoJSON file or object."""
    import shapely

    name = "the area" if isinstance(area, Mapping) else str(area)
    try:
        document = area if isinstance(area, Mapping) else json.loads(existing_file(area).read_bytes())
        shapes = [shapely.geometry.shape(geometry) for geometry in _geometries(document)]
    except TrajsimError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, shapely.errors.ShapelyError):
        raise TrajsimError(f"{name} is not valid GeoJSON; draw the area again and save it as such.") from None
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise TrajsimError(f"{name} has coordinates that are no numbers; draw the area again.")
    if not shapes or any(shapely.get_dimensions(shapes) < 2):
        raise TrajsimError(f"{name} must hold polygons and nothing else; draw the area as a polygon.")
    tables = network.tables
    lines = shapely.linestrings(network.to_lonlat(tables.shape_xy), indices=row_of(tables.shape_offsets))
    inside = np.zeros(len(network), np.bool_)
    inside[shapely.STRtree(lines).query(shapely.make_valid(shapes), "intersects")[1]] = True
    if not (inside & network.allowed).any():
        raise TrajsimError(f"No road lies in {name}; check that its coordinates are longitude, latitude.")
    return inside


def _geometries(document: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield the geometries of a GeoJSON object, however deep its features and collections are nested."""
    if document["type"] == "Feature":
        yield from _geometries(document["geometry"])
    elif document["type"].endswith("Collection"):
        for member in document.get("features", document.get("geometries")):
            yield from _geometries(member)
    else:
        yield document

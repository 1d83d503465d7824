"""The positions of counts, in the network's coordinates."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from trajsim._support import Floats, TrajsimError
from trajsim.network import RoadNetwork
from trajsim.readers import values
from trajsim.readers.columns import SHAPE
from trajsim.readers.counts.sources import Source
from trajsim.readers.geometry import shapes_of


def positions_of(places: pd.DataFrame, network: RoadNetwork, source: Source) -> pd.DataFrame:
    """Replace the columns `lon`, `lat` and `point` of some `places` from a `source` by `x` and `y` on a `network`.

    On a network without geography, positions are its own metres. `position` is what the file has, for messages.
    """
    rest = places.drop(columns=["lon", "lat", "point"], errors="ignore")
    crs = None
    if {"lon", "lat"} <= set(places):
        x, y = (values.degrees(pa.chunked_array([pa.array(places[axis], pa.string())])) for axis in ("lon", "lat"))
    elif "point" in places:
        x, y, crs = _points(places["point"])
    else:
        return rest
    position = [f"{each[0]:.10g} {each[1]:.10g}" if np.isfinite(each).all() else "" for each in zip(x, y, strict=True)]
    if not np.isfinite(x + y).any():
        return rest
    crs = source.take("crs") or crs
    if network.has_geography and not crs and np.nanmedian(np.abs(y)) > 180:
        if "edge" in places and (places["edge"] != "").all():
            return rest
        raise TrajsimError(f"The positions in {source} are not in degrees; name their system with `crs`.")
    if network.has_geography or crs:
        x, y = network.to_xy(*(values.to_degrees(x, y, crs) if crs else (x, y))).T
    return rest.assign(x=x, y=y, position=position)


def _points(cells: pd.Series) -> tuple[Floats, Floats, str | None]:
    """Give the middle of each shape in some `cells`, and the shapes' system. A bare pair is latitude and longitude."""
    texts = [re.sub(r"^\(?\s*([-\d.]+)\s*,\s*([-\d.]+)\s*\)?$", r"POINT (\2 \1)", text) for text in cells]
    shapes, crs = shapes_of([text if SHAPE.match(text) else None for text in texts])
    is_line = np.isin(shapely.get_type_id(shapes), (1, 5))
    middles = shapely.centroid(shapes)
    middles[is_line] = shapely.line_interpolate_point(shapes[is_line], 0.5, normalized=True)
    return shapely.get_x(middles), shapely.get_y(middles), crs

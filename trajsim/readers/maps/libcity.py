"""LibCity's roads (.geo) and turns (.rel). A road ends at the junction where those that follow it begin."""

import json
from pathlib import Path

import numpy as np
import shapely

from trajsim._support import TrajsimError
from trajsim.readers.contract import MapReader
from trajsim.readers.maps.lines import Lines
from trajsim.readers.maps.tables import csv_cells
from trajsim.readers.options import BuildOptions

_TURN_NAMES = {"origin_id": "originid", "destination_id": "destinationid"}


class LibCityMapReader(MapReader):
    """Reads a pair of .geo and .rel files, given either one."""

    suffixes = (".geo", ".rel")
    options = ("crs", "swap_axes")
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Lines:
        from scipy.sparse import coo_array, csgraph

        cells, names = csv_cells(path.with_suffix(".geo"), {}, needed=["id", "geometry"])
        rel, _ = csv_cells(path.with_suffix(".rel"), {}, _TURN_NAMES, needed=list(_TURN_NAMES))
        row = {road: at for at, road in enumerate(cells["id"])}
        try:
            shapes = [shapely.LineString(json.loads(text)) for text in cells.pop("geometry")]
            turns = [(row[a], row[b]) for a, b in zip(rel["origin_id"], rel["destination_id"], strict=True)]
        except (KeyError, RecursionError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise TrajsimError(
                f"{path} has a bad line or an unknown road ({error}); check the .geo and .rel files."
            ) from None
        # Road r starts at point 2r and ends at 2r + 1. Points that turns join are one junction.
        joins = np.array(turns, int).reshape(-1, 2) * 2 + [1, 0]
        graph = coo_array((np.ones(len(joins)), joins.T), (2 * len(shapes),) * 2)
        junction = csgraph.connected_components(graph, directed=False)[1]
        cells |= {"from": list(map(str, junction[::2])), "to": list(map(str, junction[1::2]))}
        return Lines(str(path), np.array(shapes, object), options.crs, cells, directed=True, turns=turns, names=names)

"""LibCity's roads (.geo) and turns (.rel). A road ends at the junction where those that follow it begin."""

import json
from pathlib import Path

import numpy as np
import shapely

from trajsim._support import TrajsimError
from trajsim.readers.contract import MapReader
from trajsim.readers.maps.lines import Lines
from trajsim.readers.maps.tables import USUAL_NAMES, csv_cells
from trajsim.readers.options import BuildOptions


class LibCityMapReader(MapReader):
    suffixes = (".geo", ".rel")
    options = ("crs",)
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Lines:
        from scipy.sparse import coo_array, csgraph

        cells = csv_cells(path.with_suffix(".geo"), {}, USUAL_NAMES, needed=["id", "geometry"])
        rel = csv_cells(
            path.with_suffix(".rel"),
            {},
            {"origin_id": "originid", "destination_id": "destinationid"},
            needed=["origin_id", "destination_id"],
        )
        row = {road: at for at, road in enumerate(cells["id"])}
        try:
            shapes = [shapely.LineString(json.loads(text)) for text in cells.pop("geometry")]
            turns = [(row[a], row[b]) for a, b in zip(rel["origin_id"], rel["destination_id"], strict=True)]
        except (KeyError, RecursionError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise TrajsimError(
                f"{path} has a bad line or an unknown road ({error}); check the .geo and .rel files."
            ) from None
        ends = np.array(turns, int).reshape(-1, 2) * 2 + [1, 0]
        junction = csgraph.connected_components(
            coo_array((np.ones(len(ends)), ends.T), (2 * len(shapes),) * 2), directed=False
        )[1]
        cells |= {"from": list(map(str, junction[::2])), "to": list(map(str, junction[1::2]))}
        return Lines(str(path), np.array(shapes, object), options.crs, cells, directed=True, turns=turns)

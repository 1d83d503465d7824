import json

import geopandas
import numpy as np
import pyarrow as pa
import shapely

import trajsim


class JsonLinesReader(trajsim.GpsReader):
    """One JSON object for each fix."""

    suffixes = (".jsonl",)

    def read(self, path, options):
        yield pa.Table.from_pylist([json.loads(line) for line in path.read_text().splitlines()])


class ItineraryReader(trajsim.RouteReader):
    """One route in each line. It shares its suffix with our CSV reader, and knows its files by their first line."""

    def accepts(self, path):
        with path.open("rb") as file:
            return file.read(12) == b"itineraries\n"

    def read(self, path, network, options):
        return trajsim.Trips.from_routes(network, [line.split() for line in path.read_text().splitlines()[1:]])


class StreetListReader(trajsim.MapReader):
    """One street in each line: its name, and the longitude and latitude of both ends."""

    suffixes = (".streets",)

    def read(self, path, options):
        rows = [line.split() for line in path.read_text().splitlines()]
        lines = [shapely.LineString(np.array(row[1:], float).reshape(2, 2)) for row in rows]
        return geopandas.GeoDataFrame({"id": [row[0] for row in rows]}, geometry=lines, crs="EPSG:4326")

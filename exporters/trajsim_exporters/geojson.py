"""GeoJSON (RFC 7946): one gap-free LineString for each trip."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.exporting import Export, Exporter
from trajsim.trips import Trips
from trajsim_exporters.text import decimals, joined, listed, mended, write_all


def _json_values(column: pa.Array) -> pa.StringArray:
    if pa.types.is_floating(column.type):
        numbers = pc.if_else(pc.is_finite(column), column, None)
        return pc.if_else(numbers.is_null(), "null", decimals(numbers.fill_null(0).to_numpy(), 3))
    escaped = mended(column, r'[\x00-\x1f"\\]', lambda text: json.dumps(text, ensure_ascii=False)[1:-1])
    return joined('"', escaped, '"').fill_null("null")


class GeoJsonExporter(Exporter):
    def __init__(self, export: Export) -> None:
        super().__init__(export)
        lon, lat = export.network.to_lonlat(export.network.tables.shape_xy).T
        self.points = joined("[", decimals(lon, 6), ",", decimals(lat, 6), "]")
        self.file, self.separator = export.open("trips.geojson"), b"\n"
        self.file.write(b'{"type":"FeatureCollection","features":[')

    def write(self, trips: Trips) -> None:
        properties = {
            "trip_id": trips.trip_id,
            "depart": pa.array(clock.iso_times(trips.depart_ms, trips.timezone)),
            "duration_s": pa.array(trips.duration_s),
            "distance_m": pa.array(trips.distance_m),
            **trips.extras,
        }
        points, offsets = trips.shapes()
        features = joined(
            '{"type":"Feature","properties":{',
            *(joined(f"{json.dumps(name)}:", _json_values(column), ",") for name, column in properties.items()),
            f'"origin":"{trips.origin}"}},"geometry":{{"type":"LineString","coordinates":[',
            listed(self.points.take(points), offsets, ","),
            "]}}",
        )
        self.file.write(self.separator)
        write_all(self.file, features, ",\n")
        self.separator = b",\n"

    def finish(self) -> None:
        self.file.write(b"\n]}\n")

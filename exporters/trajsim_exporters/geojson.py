"""GeoJSON (RFC 7946): one gap-free LineString for each trip."""

import json
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Days, Export, Exporter, Trips, clock
from trajsim_exporters.day_tables import day_batches
from trajsim_exporters.text import decimals, escaped, joined, listed, plain_extras, write_all

_OPENING = b'{"type":"FeatureCollection","features":[\n'
_ENDING = b"\n]}\n"


def _json_values(column: pa.Array) -> pa.StringArray:
    if pa.types.is_floating(column.type):
        numbers = pc.if_else(pc.is_finite(column), column, None)
        return pc.if_else(numbers.is_null(), "null", decimals(numbers.fill_null(0).to_numpy(), 3))
    if pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("null")
    texts = escaped(column, r'[\x00-\x1f"\\]', lambda text: json.dumps(text, ensure_ascii=False)[1:-1])
    return joined('"', texts, '"').fill_null("null")


def _write_lines(file: BinaryIO, properties: dict[str, pa.Array], provenance: str, coordinates: pa.StringArray) -> None:
    features = joined(
        '{"type":"Feature","properties":{',
        *(joined(f"{json.dumps(name)}:", _json_values(column), ",") for name, column in properties.items()),
        f'"origin":"{provenance}"}},"geometry":{{"type":"LineString","coordinates":[',
        coordinates,
        "]}}",
    )
    if file.tell() > len(_OPENING):
        file.write(b",\n")
    write_all(file, features, ",\n")


class GeoJsonExporter(Exporter):
    """Writes trips.geojson, or days.geojson."""

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        lon, lat = export.network.to_lonlat(export.network.tables.shape_xy).T
        self.points = joined("[", decimals(lon, 6), ",", decimals(lat, 6), "]")
        self.file = export.open("trips.geojson")
        self.file.write(_OPENING)

    def write(self, trips: Trips) -> None:
        properties = {
            "trip_id": trips.trip_id,
            "depart": pa.array(clock.iso_times(trips.depart_ms, trips.timezone)),
            "duration_s": pa.array(trips.duration_s),
            "distance_m": pa.array(trips.distance_m),
            **plain_extras(trips, ("duration_s", "distance_m", "origin")),
        }
        points, offsets = trips.shapes()
        _write_lines(self.file, properties, trips.provenance, listed(self.points.take(points), offsets, ","))

    def finish(self) -> None:
        self.file.write(_ENDING)

    @classmethod
    def write_days(cls, days: Days, folder: Path) -> None:
        """Write days.geojson into `folder`: a line for each of the `days`, with a position for each slot."""
        with (folder / "days.geojson").open("wb") as file:
            file.write(_OPENING)
            for batch, properties, lon, lat in day_batches(days):
                properties["start"] = pa.array(clock.iso_times(batch.start_ms, days.frame.timezone))
                properties["slot_s"] = pa.array(np.full(len(batch), days.frame.slot_ms // 1000))
                offsets = np.arange(len(batch) + 1) * days.frame.slots
                _write_lines(file, properties, days.provenance, listed(joined("[", lon, ",", lat, "]"), offsets, ","))
            file.write(_ENDING)

"""CSV, with one row for each trip or one for each road passed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Days, Export, Exporter, Options, Trips, clock, csv_cells, option
from trajsim_exporters.day_tables import day_batches
from trajsim_exporters.text import decimals, integers, listed, plain_extras, write_all

_OWN_COLUMNS = [
    "duration_s",
    "distance_m",
    "from_edge",
    "to_edge",
    "source_ids",
    "step",
    "edge",
    "enter_s",
    "length_m",
    "source_id",
    "origin",
    "from_lon",
    "from_lat",
    "to_lon",
    "to_lat",
    "from_x",
    "from_y",
    "to_x",
    "to_y",
]


@dataclass(frozen=True, kw_only=True)
class CsvOptions(Options):
    """The options of the CSV format."""

    csv_rows: Literal["trip", "road"] = option("trip", "One row for each trip, or for each road passed.")


class CsvExporter(Exporter):
    """Writes trips.csv, or days.csv."""

    options_type = CsvOptions

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        network = export.network
        self.edge_ids = csv_cells(network.edge_ids, are_ids=True)
        names = ("lon", "lat") if network.has_geography else ("x", "y")
        self.places = {}  # the columns that say where each road starts and ends
        for end, xy in (("from", network.start_xy), ("to", network.end_xy)):
            axes = zip(names, network.to_map(xy).T, strict=True)
            self.places[end] = {f"{end}_{name}": decimals(axis, 6) for name, axis in axes}
        self.file = export.open("trips.csv")

    def write(self, trips: Trips) -> None:
        network = trips.network
        columns = {
            "trip_id": csv_cells(trips.trip_id),
            "depart": pa.array(clock.iso_times(trips.depart_ms, trips.timezone), pa.string()),
            **{name: csv_cells(column) for name, column in plain_extras(trips, _OWN_COLUMNS).items()},
        }
        if self.export.options.csv_rows == "trip":
            first = trips.first_edge
            last = trips.last_edge
            columns |= {
                "duration_s": decimals(trips.duration_s, 2),
                "distance_m": decimals(trips.distance_m, 1),
                "from_edge": self.edge_ids.take(first),
                "to_edge": self.edge_ids.take(last),
                "edges": csv_cells(listed(network.edge_ids.take(trips.edges), trips.offsets, " "), are_ids=True),
            }
            if network.tables.source_ids:
                columns["source_ids"] = csv_cells(listed(network.source_ids.take(trips.edges), trips.offsets, "|"))
        else:
            first = last = trips.edges
            row = np.repeat(np.arange(len(trips)), trips.sizes)
            columns = {name: column.take(row) for name, column in columns.items()} | {
                "step": integers(np.arange(len(row)) - trips.offsets[row]),
                "edge": self.edge_ids.take(trips.edges),
                "enter_s": decimals(trips.enter_s, 2),
                "exit_s": decimals(trips.exit_s, 2),
                "length_m": decimals(network.length_m[trips.edges], 1),
            }
            if network.tables.source_ids:
                columns["source_id"] = csv_cells(network.source_ids.take(trips.edges))
        for end, edges in (("from", first), ("to", last)):
            columns |= {name: axis.take(edges) for name, axis in self.places[end].items()}
        _write_rows(self.file, columns, trips.provenance)

    def finish(self) -> None:
        """A CSV file has no ending. One without trips still gets its header."""
        if not self.file.tell():
            self.write(replace(Trips.from_routes(self.export.network, []), provenance=self.export.provenance))

    @classmethod
    def write_days(cls, days: Days, folder: Path) -> None:
        """Write days.csv into `folder`, with one row for each slot of the `days`."""
        with (folder / "days.csv").open("wb") as file:
            for batch, day_columns, lon, lat in day_batches(days):
                row, slot = np.divmod(np.arange(batch.cells.size), days.frame.slots)
                columns = {name: csv_cells(column).take(row) for name, column in day_columns.items()}
                columns["time"] = pa.array(
                    clock.iso_times(batch.start_ms[row] + slot * days.frame.slot_ms, days.frame.timezone)
                )
                columns |= {"cell": integers(batch.cells.ravel()), "lon": lon, "lat": lat}
                if batch.modes is not None:
                    columns["mode"] = csv_cells(pa.array(batch.mode_names)).take(batch.modes.ravel())
                _write_rows(file, columns, days.provenance)


def _write_rows(file: BinaryIO, columns: dict[str, pa.StringArray], provenance: str) -> None:
    if not file.tell():
        file.write(",".join([*csv_cells(pa.array(list(columns))).to_pylist(), "origin\n"]).encode())
    write_all(file, pc.binary_join_element_wise(*columns.values(), f"{provenance}\n", ","))

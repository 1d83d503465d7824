"""CSV, with one row for each trip or one for each road passed."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Days, Export, Exporter, Options, Trips, clock, option
from trajsim_exporters.day_tables import day_batches
from trajsim_exporters.text import decimals, joined, listed, write_all

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NO_FORMULA = r"^-\d+(#\d+)?$"  # a negative number, or SUMO's id for the far side of an OSM way


def cells(column: pa.Array) -> pa.StringArray:
    """Values as CSV cells. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if pa.types.is_floating(column.type):
        return pc.round(column.cast(pa.float64()), 3).cast(pa.string()).fill_null("")
    text = column.cast(pa.string()).fill_null("")
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NO_FORMULA))
    text = joined(pc.if_else(runs, "'", ""), text)
    # A spreadsheet set to semicolons or tabs would split there, so those are quoted too.
    quoted = joined('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)


@dataclass(frozen=True, kw_only=True)
class CsvOptions(Options):
    csv_rows: Literal["trip", "road"] = option("trip", "One row for each trip, or for each road passed.")


class CsvExporter(Exporter):
    options_type = CsvOptions

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        self.rows = export.options.csv_rows
        network = export.network
        self.edge_ids = cells(network.edge_ids)
        self.places = {}
        for end, xy in (("from", network.start_xy), ("to", network.end_xy)):
            axes = zip(("lon", "lat") if network.has_geography else ("x", "y"), network.to_map(xy).T, strict=True)
            self.places[end] = {f"{end}_{name}": decimals(axis, 6) for name, axis in axes}
        self.file = export.open("trips.csv")

    def write(self, trips: Trips) -> None:
        columns = {
            "trip_id": cells(trips.trip_id),
            "depart": pa.array(clock.iso_times(trips.depart_ms, trips.timezone)),
            **{name: cells(column) for name, column in trips.extras.items()},
        }
        if self.rows == "trip":
            first = trips.first_edge
            last = trips.last_edge
            columns |= {
                "duration_s": decimals(trips.duration_s, 2),
                "distance_m": decimals(trips.distance_m, 1),
                "from_edge": self.edge_ids.take(first),
                "to_edge": self.edge_ids.take(last),
                "edges": cells(listed(trips.network.edge_ids.take(trips.edges), trips.offsets, " ")),
            }
        else:
            row = np.repeat(np.arange(len(trips)), trips.sizes)
            first = trips.edges
            last = trips.edges
            columns = {name: column.take(row) for name, column in columns.items()} | {
                "step": pa.array(np.arange(len(row)) - trips.offsets[row]).cast(pa.string()),
                "edge": self.edge_ids.take(trips.edges),
                "enter_s": decimals(trips.enter_s, 2),
                "exit_s": decimals(trips.exit_s, 2),
                "length_m": decimals(trips.network.length_m[trips.edges], 1),
            }
        if trips.network.tables.source_ids:
            own = trips.network.source_ids.take(trips.edges)
            columns |= (
                {"source_ids": cells(listed(own, trips.offsets, "|"))}
                if self.rows == "trip"
                else {"source_id": cells(own)}
            )
        for end, edges in (("from", first), ("to", last)):
            columns |= {name: axis.take(edges) for name, axis in self.places[end].items()}
        _write_rows(self.file, columns, trips.provenance)

    def finish(self) -> None:
        """A CSV file has no ending."""

    @classmethod
    def write_days(cls, days: Days, folder: Path) -> None:
        """One row for each slot."""
        with (folder / "days.csv").open("wb") as file:
            for some, own, lon, lat in day_batches(days):
                row, slot = np.divmod(np.arange(some.cells.size), days.frame.slots)
                columns = {name: cells(column).take(row) for name, column in own.items()}
                columns["time"] = pa.array(
                    clock.iso_times(some.start_ms[row] + slot * days.frame.slot_ms, days.frame.timezone)
                )
                columns |= {"cell": pa.array(some.cells.ravel()).cast(pa.string()), "lon": lon, "lat": lat}
                if some.modes is not None:
                    columns["mode"] = cells(pa.array(some.mode_names)).take(some.modes.ravel())
                _write_rows(file, columns, days.provenance)


def _write_rows(file: BinaryIO, columns: dict[str, pa.StringArray], provenance: str) -> None:
    if not file.tell():
        file.write(",".join([*columns, "origin\n"]).encode())
    write_all(file, pc.binary_join_element_wise(*columns.values(), f"{provenance}\n", ","))

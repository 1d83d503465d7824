"""An origin-destination matrix between the user's zones, as CSV and as SUMO's zone relations."""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

import trajsim
from trajsim import Export, Exporter, PathLike, TrajsimError, Trips, Zones, csv_cells, option
from trajsim_exporters.intervals import IntervalOptions, Intervals
from trajsim_exporters.sumo_text import attribute_text, opening


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(IntervalOptions):
    """The options of the OD format."""

    zones: Zones | PathLike | None = option(None, "The zones: a TAZ file, or polygons.", metavar="PATH")
    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")


class MatrixExporter(Exporter):
    """Writes od.csv and od.xml. A trip on a road that zones share is split among them, by their weights for it."""

    options_type = MatrixOptions
    counts_from_zero = True

    def __init__(self, export: Export) -> None:
        from scipy.sparse import csr_array  # every export loads this module, and most do without SciPy

        super().__init__(export)
        zones = export.options.zones
        if zones is None:
            raise TrajsimError("A matrix needs zones; name them with `zones`.")
        if isinstance(zones, str | os.PathLike):
            zones = trajsim.read_zones(zones, export.network, column=export.options.zone_column)
        export.network.require_same(zones.network.fingerprint, "The table of zones")
        self.names = pa.array(zones.names, pa.string())
        self.shares = []  # for origins and for destinations, as (roads, zones)
        for weight in zones.weight:
            weight = weight / np.bincount(zones.zone, weight)[zones.zone].clip(1e-300) + 1e-12
            share = weight / np.bincount(zones.road, weight)[zones.road]
            self.shares.append(csr_array((share, (zones.road, zones.zone)), (len(export.network), len(zones.names))))
        self.intervals = Intervals(export)
        self.tables: dict[int, csr_array] = {}
        self.left_out = Counter[str]()

    def write(self, trips: Trips) -> None:
        from scipy.sparse import csr_array, diags_array

        trips = self.intervals.admit(trips)
        interval = self.intervals.of(trips.depart_ms)
        origins = self.shares[0][trips.first_edge]
        destinations = self.shares[1][trips.last_edge]
        is_vehicle = trips.vclasses != "pedestrian"
        is_inside = (origins.sum(axis=1) > 0) & (destinations.sum(axis=1) > 0)
        self.left_out.update(
            {"on foot": int(np.sum(~is_vehicle)), "begins or ends in no zone": int(np.sum(is_vehicle & ~is_inside))}
        )
        for each in np.unique(interval).tolist():
            table = origins.T @ diags_array(1.0 * (is_vehicle & (interval == each))) @ destinations
            self.tables[each] = csr_array(table + self.tables[each] if each in self.tables else table)

    def finish(self) -> None:
        export = self.export
        self.left_out.update(self.intervals.left_out())
        in_csv = csv_cells(self.names, are_ids=True).to_pylist()
        in_xml = attribute_text(self.names).to_pylist()
        lines = ["origin,destination,begin,end,count,trajsim_origin,date\n"]
        elements = [opening("data", "datamode_file", self.intervals.remark)]
        for interval, table in sorted(self.tables.items()):
            entries = table.sorted_indices().tocoo()
            pairs = [
                (*pair, f"{count:.12g}")
                for *pair, count in zip(*entries.coords, entries.data.round(3), strict=True)
                if count
            ]
            times, date = self.intervals.as_cells(interval)
            lines += [
                f"{in_csv[origin]},{in_csv[to]},{times},{count},{export.provenance},{date}\n"
                for origin, to, count in pairs
            ]
            elements.append(f'    <interval id="DEFAULT_VEHTYPE" {self.intervals.as_attributes(interval)}>\n')
            elements += [
                f'        <tazRelation from="{in_xml[origin]}" to="{in_xml[to]}" count="{count}"/>\n'
                for origin, to, count in pairs
            ]
            elements.append("    </interval>\n")
        if len(lines) == 1 and self.left_out.total():
            raise TrajsimError("No vehicle's trip begins and ends in a zone; check `zones`.")
        export.open("od.csv").write("".join(lines).encode())
        export.open("od.xml").write("".join([*elements, "</data>\n"]).encode())
        self.figures = {"left_out_of_the_matrix": dict(+self.left_out)}

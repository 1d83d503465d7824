"""LibCity's layout, in which the TS-TrajGen data sets are published. Its road ids are numbers from 0."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Export, Exporter, Ints, TrajsimError, Trips
from trajsim_exporters.csv import cells
from trajsim_exporters.text import decimals, joined, listed, write_all


def _whole(numbers: Ints) -> pa.StringArray:
    return pa.array(numbers).cast(pa.string())


class LibCityExporter(Exporter):
    def __init__(self, export: Export) -> None:
        super().__init__(export)
        network = export.network
        tables = export.network.tables
        self.geo_id = _whole(np.cumsum(network.allowed) - 1)
        lon, lat = network.to_lonlat(tables.shape_xy).T
        line = listed(joined("[", decimals(lon, 7), ",", decimals(lat, 7), "]"), tables.shape_offsets, ",")
        highway = cells(pa.array([name.rpartition(".")[2] for name in tables.road_types]).take(tables.road_type))
        columns = [decimals(network.length_m, 1), highway, _whole(network.lanes), decimals(3.6 * network.speed, 1)]
        rows = pc.binary_join_element_wise(
            self.geo_id, "LineString", joined('"[', line, ']"'), *columns, cells(network.edge_ids), ","
        )
        geo, rel, self.file = (export.open(name) for name in ("roads.geo", "roads.rel", "trips.libcity.csv"))
        geo.write(b"geo_id,type,coordinates,length,highway,lanes,maxspeed,sumo_edge\n")
        write_all(geo, joined(rows.filter(network.allowed), "\n"))
        tail = self.geo_id.take(network.graph.tail)
        head = self.geo_id.take(network.graph.head)
        rel.write(b"rel_id,type,origin_id,destination_id\n")
        write_all(rel, joined(_whole(np.arange(len(tail))), ",geo,", tail, ",", head, "\n"))
        self.file.write(b"traj_id,rid_list,time_list,origin\n")

    def write(self, trips: Trips) -> None:
        if (trips.vclasses != trips.network.vclass).any():
            raise TrajsimError(
                "LibCity's layout holds one vehicle class, and these trips have more; use another format."
            )
        entered = (np.repeat(trips.depart_ms, trips.sizes) + np.rint(1000 * trips.enter_s).astype(np.int64)) // 1000
        times = listed(
            joined(pa.array(np.datetime_as_string(entered.astype("datetime64[s]"))), "Z"), trips.offsets, ","
        )
        roads = listed(self.geo_id.take(trips.edges), trips.offsets, ",")
        write_all(self.file, joined(cells(trips.trip_id), ',"', roads, '","', times, f'",{trips.provenance}\n'))

    def finish(self) -> None:
        """These files have no ending."""

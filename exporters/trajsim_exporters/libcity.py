"""LibCity's layout, in which the TS-TrajGen data sets are published. Its road ids are numbers from 0."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Export, Exporter, TrajsimError, Trips, csv_cells
from trajsim_exporters.text import decimals, integers, joined, listed, write_all


class LibCityExporter(Exporter):
    """Writes the network as roads.geo and roads.rel, and the trips as trips.libcity.csv."""

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        network = export.network
        tables = network.tables
        self.geo_id = integers(np.cumsum(network.allowed) - 1)
        lon, lat = network.to_lonlat(tables.shape_xy).T
        line = listed(joined("[", decimals(lon, 7), ",", decimals(lat, 7), "]"), tables.shape_offsets, ",")
        highway = csv_cells(pa.array([name.rpartition(".")[2] for name in tables.road_types]).take(tables.road_type))
        columns = [decimals(network.length_m, 1), highway, integers(network.lanes), decimals(3.6 * network.speed, 1)]
        rows = pc.binary_join_element_wise(
            self.geo_id,
            "LineString",
            joined('"[', line, ']"'),
            *columns,
            csv_cells(network.edge_ids, are_ids=True),
            ",",
        )
        geo = export.open("roads.geo")
        geo.write(b"geo_id,type,coordinates,length,highway,lanes,maxspeed,sumo_edge\n")
        write_all(geo, joined(rows.filter(network.allowed), "\n"))
        tail = self.geo_id.take(network.graph.tail)
        head = self.geo_id.take(network.graph.head)
        rel = export.open("roads.rel")
        rel.write(b"rel_id,type,origin_id,destination_id\n")
        write_all(rel, joined(integers(np.arange(len(tail))), ",geo,", tail, ",", head, "\n"))
        self.file = export.open("trips.libcity.csv")
        self.file.write(b"traj_id,rid_list,time_list,origin\n")

    def write(self, trips: Trips) -> None:
        if (trips.vclasses != trips.network.vclass).any():
            raise TrajsimError(
                "LibCity's layout holds one vehicle class, and these trips have more; use another format."
            )
        entered = (np.repeat(trips.depart_ms, trips.sizes) + np.rint(1000 * trips.enter_s).astype(np.int64)) // 1000
        stamps = joined(pa.array(np.datetime_as_string(entered.astype("datetime64[s]"))), "Z")
        times = listed(stamps, trips.offsets, ",")
        roads = listed(self.geo_id.take(trips.edges), trips.offsets, ",")
        write_all(self.file, joined(csv_cells(trips.trip_id), ',"', roads, '","', times, f'",{trips.provenance}\n'))

    def finish(self) -> None:
        """These files have no ending."""

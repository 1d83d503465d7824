"""A `RoadNetwork` as a GeoDataFrame or a networkx graph."""

from typing import TYPE_CHECKING, Any

import numpy as np

from trajsim.ragged import row_of

if TYPE_CHECKING:
    from trajsim.network.roads import RoadNetwork


def to_geodataframe(network: "RoadNetwork") -> Any:
    import geopandas
    import shapely

    tables = network.tables
    xy = network.to_lonlat(tables.shape_xy) if network.has_geography else tables.shape_xy
    columns = {
        "edge_id": tables.edge_ids,
        "source_id": network.source_ids.to_pylist(),
        "from": tables.from_junction,
        "to": tables.to_junction,
        "length_m": network.length_m,
        "speed_kmh": (3.6 * network.speed.astype(float)).round(1),
        "lanes": network.lanes,
        "oneway": True,
    }
    lines = shapely.linestrings(xy, indices=row_of(tables.shape_offsets))
    frame = geopandas.GeoDataFrame(columns, geometry=lines, crs="EPSG:4326" if network.has_geography else None)
    return frame[network.allowed].reset_index(drop=True)


def to_networkx(network: "RoadNetwork", *, turns: bool) -> Any:
    import networkx

    frame, tables = to_geodataframe(network), network.tables
    roads = frame.to_dict("records")
    if turns:
        graph = networkx.DiGraph()
        graph.add_nodes_from((road["edge_id"], road) for road in roads)
        ids = np.array(tables.edge_ids, object)
        graph.add_weighted_edges_from(
            zip(ids[network.graph.tail], ids[network.graph.head], network.fastest_costs.tolist(), strict=True)
        )
        return graph
    graph = networkx.MultiDiGraph(**({"crs": "EPSG:4326"} if network.has_geography else {}))
    xy = network.to_lonlat(tables.junction_xy) if network.has_geography else tables.junction_xy
    for junction in np.union1d(frame["from"], frame["to"]).tolist():
        signal = {"highway": "traffic_signals"} if tables.junction_signal[junction] else {}
        graph.add_node(junction, x=float(xy[junction, 0]), y=float(xy[junction, 1]), **signal)
    graph.add_edges_from((road.pop("from"), road.pop("to"), road) for road in roads)
    return graph

"""A network's GeoDataFrame of roads as a networkx graph."""

from typing import Any

import numpy as np

from trajsim._support import Floats
from trajsim.network.graph import Graph
from trajsim.network.net_file import NetTables


def turn_graph(roads: Any, tables: NetTables, turns: Graph, costs: Floats) -> Any:
    """Roads as nodes, joined by the turns with their costs as weights."""
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from((road["edge_id"], road) for road in roads.to_dict("records"))
    ids = np.array(tables.edge_ids, object)
    graph.add_weighted_edges_from(zip(ids[turns.tail], ids[turns.head], costs.tolist(), strict=True))
    return graph


def junction_graph(roads: Any, tables: NetTables, junction_xy: Floats, crs: str | None) -> Any:
    """Junctions as nodes, joined by the roads."""
    import networkx

    graph = networkx.MultiDiGraph(**({"crs": crs} if crs else {}))
    for junction in np.union1d(roads["from"], roads["to"]).tolist():
        signal = {"highway": "traffic_signals"} if tables.junction_signal[junction] else {}
        graph.add_node(junction, x=float(junction_xy[junction, 0]), y=float(junction_xy[junction, 1]), **signal)
    graph.add_edges_from((road.pop("from"), road.pop("to"), road) for road in roads.to_dict("records"))
    return graph

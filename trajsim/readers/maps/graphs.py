"""GraphML files, and networkx and osmnx graphs."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajsim._support import TrajsimError, root_tag, scan_xml, unpacked
from trajsim.readers.contract import MapReader
from trajsim.readers.maps.lines import Lines
from trajsim.readers.maps.tables import attribute_columns
from trajsim.readers.options import BuildOptions
from trajsim.readers.sheets import cell_text


class GraphMlReader(MapReader):
    """Reads a GraphML file, such as osmnx saves."""

    priority = -3

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return root_tag(file) == "graphml"

    def read(self, path: Path, options: BuildOptions) -> Any:
        import networkx

        with path.open("rb") as file:
            scan_xml(file, str(path), lambda *_: None)  # networkx itself sets no limits on hostile XML
            file.seek(0)
            return networkx.read_graphml(unpacked(file), force_multigraph=True)


def lines_of_graph(graph: Any, chosen: Mapping[str, str], crs: str | None) -> Lines:
    """Make a line of each edge of a networkx or osmnx `graph`, whose nodes have `x` and `y`, or `pos`.

    The user may have `chosen` the edge attribute of some roles, and a `crs` in place of the graph's own.
    """
    try:
        xy = {
            node: tuple(map(float, data["pos"] if "pos" in data else (data["x"], data["y"])))
            for node, data in graph.nodes(data=True)
        }
    except (KeyError, ValueError):
        raise TrajsimError("Every node of the graph needs its position; give each the attributes x and y.") from None
    edges = list(graph.edges(data=True))
    shapes = []
    for start, end, data in edges:
        line = data.get("geometry") or shapely.LineString([xy[start], xy[end]])
        line = shapely.from_wkt(line) if isinstance(line, str) else line
        first = line.coords[0][:2]
        backward = math.dist(first, xy[start]) > math.dist(first, xy[end])
        shapes.append(line.reverse() if backward else line)
    names = list(dict.fromkeys(name for *_, data in edges for name in data))
    if "id" in names and "osmid" in names:
        names.remove("id")  # read_graphml makes it of the file's own edge numbers, which osmnx uses for keys
    places = attribute_columns(names, chosen, "The graph")
    cells = {role: [cell_text(data.get(names[at])) for *_, data in edges] for role, at in places.items()}
    found = {role: names[at] for role, at in places.items() if role not in ("from", "to")}
    cells |= {"from": [str(edge[0]) for edge in edges], "to": [str(edge[1]) for edge in edges]}
    signals = {str(node) for node, kind in graph.nodes(data="highway") if kind == "traffic_signals"}
    crs = crs or (str(graph.graph["crs"]) if "crs" in graph.graph else None)
    return Lines(
        "The graph",
        np.array(shapes, object),
        crs,
        cells,
        graph.is_directed(),
        signals,
        may_lack_geography=True,
        names=found,
    )

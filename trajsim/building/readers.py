"""Tables of lines, graphs and LibCity files, all as `Lines`."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajsim.building.lines import Lines
from trajsim.errors import TrajsimError
from trajsim.files import existing_file
from trajsim.packed import require_modest_zip, unpacked
from trajsim.traces.columns import find_columns
from trajsim.traces.sheets import read_csv
from trajsim.xml_files import root_tag, scan_xml

_USUAL = {
    "geometry": "geometry geom wkt shape coordinates thegeom",
    "id": "geoid roadid linkid edgeid segmentid id osmid wayid gid fid",
    "from": "from u source fromnode startnode fromnodeid fnode anode",
    "to": "to v target tonode endnode tonodeid tnode bnode",
    "oneway": "oneway",
    "reverse_cost": "reversecost reverseco",
    "speed": "speedkph kmh speedkmh maxspeed speedlimit speed",
    "lanes": "lanes numlanes",
    "type": "highway fclass roadtype type",
}
_LAYERS = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".zip", ".parquet")
_ENCODING = "utf-8-sig"


def lines_of(source: Any, columns: Mapping[str, str], crs: str | None) -> Lines:
    if hasattr(source, "is_directed"):
        return _of_graph(source, columns, crs)
    if hasattr(source, "geometry"):
        return _of_frame(source, columns, crs, "The table")
    if not isinstance(source, str | os.PathLike):
        raise TrajsimError(f"A network can't be built from a {type(source).__name__}; give a file, a graph or lines.")
    path = Path(source)
    name = path.name.lower()
    if name.endswith((".geo", ".rel")):
        return _of_libcity(path, crs)
    if name.endswith((".csv", ".tsv", ".txt", ".csv.gz")):
        cells = _csv(path, columns, _USUAL, needed=["geometry"])
        return Lines(str(path), shapely.from_wkt(cells.pop("geometry"), on_invalid="ignore"), crs, cells)
    if name.endswith(_LAYERS):
        return _of_frame(_layer(path), columns, crs, str(path))
    with path.open("rb") as file:
        if (root := root_tag(file)) == "graphml":
            import networkx

            scan_xml(file, str(path), lambda *_: None)
            file.seek(0)
            return _of_graph(networkx.read_graphml(unpacked(file), force_multigraph=True), columns, crs)
    if root == "net":
        raise TrajsimError(f"{path} is a SUMO network already; give it to the other commands with --net.")
    raise TrajsimError(
        f"{path} is no map that trajsim reads; give OSM, GraphML, a shapefile, GeoPackage, GeoJSON or CSV."
    )


def _places(
    names: Sequence[str], chosen: Mapping[str, str], usual: dict[str, str], needed: Sequence[str], source: object
) -> dict[str, int]:
    found = find_columns(names, chosen, usual)
    for role in [*needed, *(role for role, name in chosen.items() if name)]:
        if role not in found:
            has = ", ".join(name[:30] for name in names[:30])
            raise TrajsimError(
                f"{source} has no {chosen.get(role, role)} column (it has: {has}); set --columns {role}=NAME."
            )
    return found


def _csv(
    path: Path, chosen: Mapping[str, str], usual: dict[str, str], *, needed: Sequence[str]
) -> dict[str, list[str]]:
    sheet = read_csv(
        existing_file(path),
        lambda names: len(find_columns(names, chosen, usual)),
        lambda names: _places(names, chosen, usual, needed, path),
        _ENCODING,
    )
    if overlong := sum(sheet.dropped.values()):
        raise TrajsimError(f"{path} has {overlong:,} rows with more cells than its header; put the lines in quotes.")
    return dict(sheet.table.to_pydict())


def _layer(path: Path) -> Any:
    import geopandas
    import pyogrio

    place = str(path.resolve())
    try:
        if path.suffix.lower() == ".parquet":
            return geopandas.read_parquet(path)
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                require_modest_zip(archive, path)
                inside = [n for n in archive.namelist() if n.lower().endswith(_LAYERS[:3]) and "__MACOSX" not in n]
            if len(inside) != 1:
                raise TrajsimError(f"{path} holds {len(inside)} maps; unpack it and name the one with the roads.")
            place = f"/vsizip/{place}/{inside[0]}"
        layers = [name for name, kind in pyogrio.list_layers(place) if "Line" in str(kind) or kind == "Unknown"]
        if len(layers) != 1:
            raise TrajsimError(f"{path} has {len(layers)} layers of lines; save the roads alone.")
        return geopandas.read_file(place, layer=layers[0])
    except TrajsimError:
        raise
    except (RuntimeError, ValueError, zipfile.BadZipFile) as error:
        raise TrajsimError(f"{path} can't be read as a map ({str(error)[:160]}); export it again.") from None


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _of_frame(frame: Any, chosen: Mapping[str, str], crs: str | None, name: str) -> Lines:
    table = frame.reset_index(drop=not any(frame.index.names))
    places = _places(list(map(str, table.columns)), chosen, _USUAL, (), name)
    cells = {
        role: [_text(value) for value in table.iloc[:, at].tolist()]
        for role, at in places.items()
        if role != "geometry"
    }
    return Lines(name, np.array(frame.geometry, object), crs or (frame.crs and frame.crs.to_wkt()), cells)


def _of_graph(graph: Any, chosen: Mapping[str, str], crs: str | None) -> Lines:
    try:
        xy = {
            node: tuple(map(float, data["pos"] if "pos" in data else (data["x"], data["y"])))
            for node, data in graph.nodes(data=True)
        }
    except (KeyError, ValueError):
        raise TrajsimError("Every node of the graph needs its position; give each the attributes x and y.") from None
    edges, shapes = list(graph.edges(data=True)), []
    for start, end, data in edges:
        line = data.get("geometry") or shapely.LineString([xy[start], xy[end]])
        line = shapely.from_wkt(line) if isinstance(line, str) else line
        backward = np.hypot(*np.subtract(line.coords[0][:2], xy[start])) > np.hypot(
            *np.subtract(line.coords[0][:2], xy[end])
        )
        shapes.append(line.reverse() if backward else line)
    # read_graphml makes `id` of the file's own edge numbers, which osmnx uses for keys.
    names = list(dict.fromkeys(name for *_, data in edges for name in data))
    names = [name for name in names if name != "id" or "osmid" not in names]
    places = _places(names, chosen, _USUAL, (), "The graph")
    cells = {
        role: [_text(data.get(names[at])) for *_, data in edges] for role, at in places.items() if role != "geometry"
    }
    cells |= {"from": [str(edge[0]) for edge in edges], "to": [str(edge[1]) for edge in edges]}
    signals = {str(node) for node, kind in graph.nodes(data="highway") if kind == "traffic_signals"}
    crs = crs or (str(graph.graph["crs"]) if "crs" in graph.graph else None)
    return Lines(
        "The graph", np.array(shapes, object), crs, cells, graph.is_directed(), signals, may_lack_geography=True
    )


def _of_libcity(path: Path, crs: str | None) -> Lines:
    """The junctions follow from the turns: a road ends where those that follow it begin."""
    from scipy.sparse import coo_array, csgraph

    cells = _csv(path.with_suffix(".geo"), {}, _USUAL, needed=["id", "geometry"])
    rel = _csv(
        path.with_suffix(".rel"),
        {},
        {"origin_id": "originid", "destination_id": "destinationid"},
        needed=["origin_id", "destination_id"],
    )
    row = {road: at for at, road in enumerate(cells["id"])}
    try:
        shapes = [shapely.LineString(json.loads(text)) for text in cells.pop("geometry")]
        turns = [(row[a], row[b]) for a, b in zip(rel["origin_id"], rel["destination_id"], strict=True)]
    except (KeyError, RecursionError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise TrajsimError(
            f"{path} has a bad line or an unknown road ({error}); check the .geo and .rel files."
        ) from None
    ends = np.array(turns, int).reshape(-1, 2) * 2 + [1, 0]
    junction = csgraph.connected_components(
        coo_array((np.ones(len(ends)), ends.T), (2 * len(shapes),) * 2), directed=False
    )[1]
    cells |= {"from": list(map(str, junction[::2])), "to": list(map(str, junction[1::2]))}
    return Lines(str(path), np.array(shapes, object), crs, cells, directed=True, turns=turns)

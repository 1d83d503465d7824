"""`read_zones`: a SUMO TAZ file, or polygons."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajsim._support import PathLike, Report, TrajsimError, existing_file, row_of, scan_xml
from trajsim.network import RoadNetwork, Zones
from trajsim.readers.columns import find_columns
from trajsim.readers.counts.sumo_counts import xml_root
from trajsim.readers.sheets import cell_text

_NAMES = {"zone": "zone zoneid taz tazid zoneno zonenumber id no code name zonename"}
_ACTIVITY = {
    "population": "population pop totpop totalpopulation residents inhabitants persons",
    "households": "households hh tothh totalhouseholds dwellings",
    "jobs": "jobs emp totemp employment totalemployment employees workplaces",
}
_FREEWAY_SPEED = 21.0  # m/s
_ON_A_FREEWAY = 0.01  # of a road's weight, as few trips begin or end there
_REACH_M = 2000.0  # from a zone without a road to the roads that serve it
_SERVING = 4

Weights = dict[str, dict[int, list[float]]]  # by zone and road, as a source and as a sink


def read_zones(path: PathLike, network: RoadNetwork, *, column: str | None = None) -> Zones:
    """Read traffic zones.

    Args:
        path: A SUMO TAZ file, or polygons in any format that geopandas opens.
        network: The network that they divide.
        column: The column that names the polygons, if it has none of the usual names.

    Returns:
        The zones. A TAZ's sources, sinks and weights hold. A polygon has the roads whose middle lies in it, weighted
        by their length, or else the nearest roads. Columns of population, households and jobs are kept.
    """
    path = Path(path) if Path(path).is_dir() else existing_file(path)
    figures: dict[str, Any] = {}
    weights, shapes = _read(path, network, column, figures)
    weights |= _roads_in(shapes, network, figures)
    pairs = [(zone, road, *each) for zone, own in enumerate(weights.values()) for road, each in sorted(own.items())]
    if not pairs:
        raise TrajsimError(f"No road of the network lies in a zone of {path}; check that the two belong together.")
    table = np.array(pairs).T
    zone, road = table[:2].astype(np.int64)
    activity = {name: each.reindex(list(weights)).to_numpy() for name, each in figures.pop("activity", {}).items()}
    report = Report({"zones": len(weights), **figures} | ({"activity": list(activity)} if activity else {}))
    return Zones(network, list(weights), zone, road, table[2:], report, activity=activity)


def zone_names(path: Path, column: str | None) -> list[str]:
    """Give the names alone of the zones that `read_zones` finds at `path` by a `column`. That needs no network."""
    weights, shapes = _read(path if path.is_dir() else existing_file(path), None, column, {})
    return list({**weights, **shapes})


def _read(
    path: Path, network: RoadNetwork | None, column: str | None, figures: dict[str, Any]
) -> tuple[Weights, dict[str, Any]]:
    if not (path.is_file() and xml_root(path) in ("additional", "additionals", "tazs", "districts", "taz")):
        return {}, _read_polygons(path, network, column, figures)
    if column:
        raise TrajsimError(f"`zone_column` has no effect on the TAZ file {path}; drop it.")
    return _read_taz(path, network, figures)


def _read_taz(path: Path, network: RoadNetwork | None, figures: dict[str, Any]) -> tuple[Weights, dict[str, Any]]:
    """Give the weights of the zones that list edges, and the shapes of the others."""
    index = {edge: road for road, edge in enumerate(network.tables.edge_ids if network else ())}
    weights: Weights = {}
    shapes = {}
    lists_edges = set[str]()
    unknown = set[str]()
    zone = ""

    def add(edge: str, end: int, weight: float) -> None:
        if not 0 <= weight < np.inf:
            raise ValueError(f"the weight {weight}")
        lists_edges.add(zone)
        if edge in index:
            weights[zone].setdefault(index[edge], [0.0, 0.0])[end] = weight
        else:
            unknown.add(edge)

    def element(tag: str, given: dict[str, str]) -> None:
        nonlocal zone
        if tag == "taz":
            zone = given["id"]
            weights.setdefault(zone, {})
            if len(points := given.get("shape", "").split()) >= 3:
                shapes[zone] = shapely.Polygon([[*map(float, point.split(",")[:2])] for point in points])
            for edge in given.get("edges", "").split():
                add(edge, 0, 1.0)
                add(edge, 1, 1.0)
        elif tag in ("tazSource", "tazSink"):
            add(given["id"], tag == "tazSink", float(given.get("weight", 1)))

    with path.open("rb") as file:
        scan_xml(file, str(path), element)
    figures["edges_that_the_network_lacks"] = sorted(unknown)
    return weights, {name: shape for name, shape in shapes.items() if name not in lists_edges}


def _read_polygons(
    path: Path, network: RoadNetwork | None, column: str | None, figures: dict[str, Any]
) -> dict[str, Any]:
    """Give each zone's shape in the network's coordinates."""
    import geopandas
    import pandas as pd

    try:
        frame = geopandas.read_parquet(path) if path.suffix.lower() == ".parquet" else geopandas.read_file(path)
        geometry = frame.geometry
    except (AttributeError, OSError, RuntimeError, ValueError) as error:
        raise TrajsimError(f"{path} is neither a TAZ file nor a file of polygons ({error}); check `zones`.") from None
    header = [str(name) for name in frame.columns]
    found = find_columns(header, {"zone": column} if column else {}, _NAMES)
    if not found and (column or len(header) != 2):
        raise TrajsimError(
            f"{path} has no column that names the zones (it has: {', '.join(header)}); use `zone_column`."
        )
    figures["named_by"] = header[found["zone"]] if found else next(name for name in header if name != geometry.name)
    if network and network.has_geography:
        if geometry.crs is None and np.abs(geometry.total_bounds).max() > 180:
            raise TrajsimError(f"{path} does not record its coordinate system; save it with one.")
        geometry = geometry.to_crs("EPSG:4326") if geometry.crs else geometry
        geometry = shapely.transform(np.array(geometry), lambda points: network.to_xy(*points.T))
    names = frame[figures["named_by"]].map(lambda name: cell_text(name).strip())
    for name, column_at in find_columns(header, {}, _ACTIVITY).items():  # what is no number stays NaN
        cells = frame.iloc[:, column_at]
        amounts = pd.to_numeric(cells, errors="coerce").where(cells.notna(), 0).astype(float)
        figures.setdefault("activity", {})[name] = amounts.groupby(names).sum(skipna=False)
    parts = defaultdict[str, list[Any]](list)
    for name, shape in zip(names, geometry, strict=True):
        is_placed = shape is not None and np.isfinite(shapely.get_coordinates(shape)).all()
        parts[name] += [shapely.make_valid(shape)] if is_placed else []
    return {name: shapely.union_all(own) for name, own in parts.items()}


def _roads_in(shapes: dict[str, Any], network: RoadNetwork, figures: dict[str, Any]) -> Weights:
    if not shapes:
        return {}
    tables = network.tables
    roads = np.flatnonzero(network.allowed)
    lines = shapely.linestrings(tables.shape_xy, indices=row_of(tables.shape_offsets))[roads]
    middles = shapely.line_interpolate_point(lines, 0.5, normalized=True)
    tree = shapely.STRtree(middles)
    weight = (network.length_m * np.where(network.speed < _FREEWAY_SPEED, 1, _ON_A_FREEWAY))[roads]
    is_free = np.ones(len(roads), np.bool_)
    weights: Weights = {}
    for name, shape in shapes.items():
        inside = tree.query(shape, "intersects")
        inside = inside[is_free[inside]]  # a road on a border goes to the first zone
        is_free[inside] = False
        if not len(inside):
            near = tree.query(shape, "dwithin", _REACH_M)
            inside = near[np.argsort(shapely.distance(middles[near], shape), kind="stable")[:_SERVING]]
            figures.setdefault("served_by_the_nearest_roads" if len(inside) else "without_a_road", []).append(name)
        weights[name] = {int(roads[each]): [weight[each]] * 2 for each in inside}
    return weights

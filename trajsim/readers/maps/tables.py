"""Tables with one line in each row: CSV with WKT, GIS layers, and GeoDataFrames."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from trajsim._support import TrajsimError, existing_file, refuse_zip_bomb
from trajsim.readers.columns import find_columns, plain
from trajsim.readers.contract import MapReader
from trajsim.readers.geometry import shapes_of
from trajsim.readers.maps.lines import Lines
from trajsim.readers.options import BuildOptions
from trajsim.readers.sheets import HeaderRules, cell_text, read_csv
from trajsim.readers.values import numbers

USUAL_NAMES = {
    "geometry": "geometry geom wkt shape coordinates thegeom way",
    "id": "geoid roadid linkid edgeid segmentid id osmid wayid gid fid",
    "from": "from u source fromnode startnode fromnodeid fnode anode",
    "to": "to v target tonode endnode tonodeid tnode bnode",
    "from_level": "fromlevel fzlev fzlevel fromzlev fromzlevel felev felevation fromelev fromelevation flevel flev "
    "frmlvlco fromlevelcode nodelevelf startgradeseparation startgrade startlevel startzlevel zlevelfrom zlevfrom "
    "levelfrom elevfrom refzlevel fromz zfrom startz",
    "to_level": "tolevel tzlev tzlevel tozlev tozlevel telev televation toelev toelevation tlevel tlev "
    "tolvlco tolevelcode nodelevelt endgradeseparation endgradese endlevel endzlevel zlevelto zlevto "
    "levelto elevto nrefzlevel toz zto endz",
    "level": "zlevel zlev layer level physicallevel verticallevel",
    "bridge": "bridge isbridge",
    "tunnel": "tunnel istunnel",
    "oneway": "oneway dirflag directed",
    "direction": "dirtravel",
    "cost": "cost",
    "reverse_cost": "reversecost reverseco",
    "speed": "speedkph kmh speedkmh maxspeed maxspeedforward speedlimit freespeed speed speedmph maxspeedmph "
    "speedlimitmph mph speedms speedmps",
    "reverse_speed": "maxspeedbackward",
    "lanes": "lanes numlanes",
    "type": "highway fclass roadtype linktypename facilitytype type",
    "junction": "junction",
    "name": "streetname roadname fullname stname name street",
    "uses": "alloweduses",
    **{tag: tag.replace("_", "") for tag in ("access", "vehicle", "motor_vehicle", "motorcar", "psv", "bus")},
}
_NODE_NAMES = {"id": "nodeid", "x": "xcoord", "y": "ycoord"}


class WktTableReader(MapReader):
    """Reads a CSV file with each road's line as WKT or WKB. GMNS's links may leave that to the node.csv beside them."""

    suffixes = (".csv", ".tsv", ".txt", ".csv.gz")
    options = (*MapReader.options, "encoding")
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Lines:
        nodes = path.with_name("node.csv")
        needed = ["from", "to"] if path.name == "link.csv" and nodes.is_file() else ["geometry"]
        cells, names = csv_cells(path, options.columns, needed=needed, encoding=options.encoding)
        shapes, crs = shapes_of(cells.pop("geometry") if "geometry" in cells else [None] * len(cells["from"]))
        if "from" in needed:
            table, _ = csv_cells(nodes, {}, _NODE_NAMES, needed=list(_NODE_NAMES), encoding=options.encoding)
            xy = np.column_stack([numbers(pa.array(table[axis], pa.string())) for axis in ("x", "y")])
            place = {node: point for node, point in zip(table["id"], xy, strict=True) if np.isfinite(point).all()}
            for row, ends in enumerate(zip(cells["from"], cells["to"], strict=True)):
                if shapes[row] is None and place.keys() >= set(ends):
                    shapes[row] = shapely.LineString([place[node] for node in ends])
        if plain(names.get("speed", "")) == "freespeed" and (config := path.with_name("config.csv")).is_file():
            units = csv_cells(config, {}, {"speed": "speed"}, needed=[])[0].get("speed", [])
            names["speed"] += "".join(f" ({unit})" for unit in units[:1])
        return Lines(str(path), shapes, options.crs or crs, cells, names=names)


class GisLayerReader(MapReader):
    """Reads the one layer of lines in a GIS file, which may be zipped."""

    suffixes = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".zip", ".parquet")
    options = (*MapReader.options, "encoding")
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Any:
        import geopandas
        import pyogrio

        place = str(path.resolve())
        try:
            if path.suffix.lower() == ".parquet":
                options.refuse_unused(set(options.names()) - {"encoding"}, "Parquet, whose text is UTF-8")
                return geopandas.read_parquet(path)
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as archive:
                    refuse_zip_bomb(archive, path)
                    inside = [
                        n for n in archive.namelist() if n.lower().endswith(self.suffixes[:3]) and "__MACOSX" not in n
                    ]
                if len(inside) != 1:
                    raise TrajsimError(f"{path} holds {len(inside)} maps; unpack it and name the one with the roads.")
                place = f"/vsizip/{place}/{inside[0]}"
            layers = [name for name, kind in pyogrio.list_layers(place) if "Line" in str(kind) or kind == "Unknown"]
            if len(layers) != 1:
                raise TrajsimError(f"{path} has {len(layers)} layers of lines; save the roads alone.")
            return geopandas.read_file(place, layer=layers[0], encoding=options.encoding)
        except TrajsimError:
            raise
        except (LookupError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
            raise TrajsimError(f"{path} can't be read as a map ({str(error)[:160]}); export it again.") from None


def _find_roles(
    names: Sequence[str], chosen: Mapping[str, str], usual: dict[str, str], needed: Sequence[str], source: object
) -> dict[str, int]:
    found = find_columns(names, chosen, usual)
    if "reverse_cost" not in found:  # alone, a cost says nothing about directions
        found.pop("cost" if "cost" not in chosen else "", None)
    for role in [*needed, *(role for role, name in chosen.items() if name)]:
        if role not in found:
            has = ", ".join(name[:30] for name in names[:30])
            raise TrajsimError(
                f"{source} has no {chosen.get(role, role)} column (it has: {has}); set `columns={{'{role}': 'NAME'}}`."
            )
    return found


def attribute_columns(names: Sequence[str], chosen: Mapping[str, str], source: str) -> dict[str, int]:
    """Give the position of each role of a road but its geometry. A column that the user has `chosen` must be there."""
    places = _find_roles(names, chosen, USUAL_NAMES, (), source)
    places.pop("geometry", None)
    return places


def csv_cells(
    path: Path,
    chosen: Mapping[str, str],
    usual: dict[str, str] = USUAL_NAMES,
    *,
    needed: Sequence[str],
    encoding: str | None = None,
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Read a CSV file of roads or turns, which must have the `needed` roles. Give each role's cells and column name.

    The roles go by their `usual` names, unless the user has `chosen` others.
    """

    def pick(names: Sequence[str], guessed: Mapping[str, str] = {}) -> dict[str, int]:
        return _find_roles(names, {**guessed, **chosen}, usual, needed, path)

    def guess(rows: Sequence[Sequence[str]]) -> Callable[[Sequence[str]], dict[str, int]]:
        lines = np.flatnonzero(~shapely.is_missing(shapes_of(rows[0])[0]))
        return partial(pick, guessed={"geometry": str(lines[0] + 1)} if len(lines) else {})

    rules = HeaderRules(lambda names: len(find_columns(names, chosen, usual)), pick, guess)
    sheet = read_csv(existing_file(path), rules, encoding)
    if overlong := sum(sheet.dropped.values()):
        raise TrajsimError(f"{path} has {overlong:,} rows with more cells than its header; put the lines in quotes.")
    return dict(sheet.table.to_pydict()), sheet.names


def lines_of_frame(frame: Any, chosen: Mapping[str, str], crs: str | None, name: str) -> Lines:
    """Make a line of each row of the GeoDataFrame called `name`. A named index counts as columns.

    The user may have `chosen` the column of some roles, and a `crs` in place of the frame's own.
    """
    table = frame.reset_index(drop=not any(frame.index.names))
    places = attribute_columns(list(map(str, table.columns)), chosen, name)
    cells = {role: [cell_text(value) for value in table.iloc[:, at].tolist()] for role, at in places.items()}
    names = {role: str(table.columns[at]) for role, at in places.items()}
    return Lines(name, np.array(frame.geometry, object), crs or (frame.crs and frame.crs.to_wkt()), cells, names=names)

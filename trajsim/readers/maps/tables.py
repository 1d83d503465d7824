"""Tables with one line in each row: CSV with WKT, GIS layers, and GeoDataFrames."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from trajsim._support import TrajsimError, existing_file, refuse_zip_bomb
from trajsim.readers.columns import find_columns
from trajsim.readers.contract import MapReader
from trajsim.readers.maps.lines import Lines
from trajsim.readers.options import BuildOptions
from trajsim.readers.sheets import cell_text, read_csv

USUAL_NAMES = {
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


class WktTableReader(MapReader):
    """Reads a CSV file with each road's line as WKT."""

    suffixes = (".csv", ".tsv", ".txt", ".csv.gz")
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Lines:
        cells = csv_cells(path, options.columns, needed=["geometry"])
        return Lines(str(path), shapely.from_wkt(cells.pop("geometry"), on_invalid="ignore"), options.crs, cells)


class GisLayerReader(MapReader):
    """Reads the one layer of lines in a GIS file, which may be zipped."""

    suffixes = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".zip", ".parquet")
    priority = -2

    def read(self, path: Path, options: BuildOptions) -> Any:
        import geopandas
        import pyogrio

        place = str(path.resolve())
        try:
            if path.suffix.lower() == ".parquet":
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
            return geopandas.read_file(place, layer=layers[0])
        except TrajsimError:
            raise
        except (RuntimeError, ValueError, zipfile.BadZipFile) as error:
            raise TrajsimError(f"{path} can't be read as a map ({str(error)[:160]}); export it again.") from None


def _find_roles(
    names: Sequence[str], chosen: Mapping[str, str], usual: dict[str, str], needed: Sequence[str], source: object
) -> dict[str, int]:
    found = find_columns(names, chosen, usual)
    for role in [*needed, *(role for role, name in chosen.items() if name)]:
        if role not in found:
            has = ", ".join(name[:30] for name in names[:30])
            raise TrajsimError(
                f"{source} has no {chosen.get(role, role)} column (it has: {has}); set `columns={{'{role}': 'NAME'}}`."
            )
    return found


def attribute_columns(names: Sequence[str], chosen: Mapping[str, str], source: str) -> dict[str, int]:
    """Find the columns that describe roads, other than their geometry.

    Args:
        names: The columns' names.
        chosen: The user's choice of name for some roles. Each must be there.
        source: What messages call the table.

    Returns:
        The position of each role that was found.
    """
    places = _find_roles(names, chosen, USUAL_NAMES, (), source)
    places.pop("geometry", None)
    return places


def csv_cells(
    path: Path, chosen: Mapping[str, str], usual: dict[str, str] = USUAL_NAMES, *, needed: Sequence[str]
) -> dict[str, list[str]]:
    """Read a CSV file of roads or turns.

    Args:
        path: The file.
        chosen: The user's choice of name for some roles.
        usual: Each role's usual names.
        needed: The roles that must be there.

    Returns:
        The cells of each role that was found, as text.
    """
    sheet = read_csv(
        existing_file(path),
        lambda names: len(find_columns(names, chosen, usual)),
        lambda names: _find_roles(names, chosen, usual, needed, path),
        None,
    )
    if overlong := sum(sheet.dropped.values()):
        raise TrajsimError(f"{path} has {overlong:,} rows with more cells than its header; put the lines in quotes.")
    return dict(sheet.table.to_pydict())


def lines_of_frame(frame: Any, chosen: Mapping[str, str], crs: str | None, name: str) -> Lines:
    """Take the roads from a GeoDataFrame.

    Args:
        frame: The frame. A named index counts as columns.
        chosen: The user's choice of column for some roles.
        crs: The coordinate system. By default it is the frame's own.
        name: What messages call the frame.

    Returns:
        One line for each row.
    """
    table = frame.reset_index(drop=not any(frame.index.names))
    places = attribute_columns(list(map(str, table.columns)), chosen, name)
    cells = {role: [cell_text(value) for value in table.iloc[:, at].tolist()] for role, at in places.items()}
    return Lines(name, np.array(frame.geometry, object), crs or (frame.crs and frame.crs.to_wkt()), cells)

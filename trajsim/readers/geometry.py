"""Geometry as tables hold it: WKT or WKB, also as PostGIS writes them."""

import re
from collections.abc import Sequence

import numpy as np
import shapely

from trajsim._support import Array

_SRID = re.compile(r"(?i)\s*SRID=(\d+);")
_HEX = re.compile(r"(\\x)?0[01][0-9a-fA-F]{16,}")


def shapes_of(cells: Sequence[str | bytes | None] | Array) -> tuple[Array, str | None]:
    """Give the shapes in some `cells`, with None where there is none, and the coordinate system if they name one."""
    text = np.full(len(cells), None, object)
    binary = np.full(len(cells), None, object)
    codes = set[int]()
    for row, cell in enumerate(cells):
        if isinstance(cell, bytes):
            binary[row] = cell
        elif cell and _HEX.fullmatch(cell):
            binary[row] = cell.removeprefix("\\x")
        elif cell and (named := _SRID.match(cell)):
            codes.add(int(named[1]))
            text[row] = cell[named.end() :]
        else:
            text[row] = cell
    shapes = shapely.from_wkb(binary, on_invalid="ignore")
    codes.update(shapely.get_srid(shapes).tolist())
    shapes = np.where(shapely.is_missing(shapes), shapely.from_wkt(text, on_invalid="ignore"), shapes)
    return shapes, f"EPSG:{max(codes)}" if max(codes, default=0) > 0 else None

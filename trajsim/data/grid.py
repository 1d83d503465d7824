"""Square cells on a UTM zone. The zone and the cell size alone fix a cell's number, so files can be compared."""

import math
from dataclasses import dataclass

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError

_WEST_M = -100_000
_WIDTH_M = 1_200_000  # the eastings that have cells
_SMALLEST_CELL_M = 100  # any smaller, and cell numbers overflow 32 bits


@dataclass(frozen=True)
class Grid:
    """Cell `row * columns + column` has its south-west corner at easting `column * cell_m - 100 km`."""

    epsg: int
    cell_m: float

    def __post_init__(self) -> None:
        if not _SMALLEST_CELL_M <= self.cell_m <= 50_000:
            raise TrajsimError(f"The cell size is {self.cell_m:g} m; make it from {_SMALLEST_CELL_M} m to 50 km.")

    @classmethod
    def around(cls, lon: float, lat: float, cell_m: float) -> "Grid":
        """Make the grid with cells of `cell_m` metres on the UTM zone of the place `lon`, `lat`."""
        first_zone = 32601 if lat >= 0 else 32701  # the EPSG codes of UTM zones 1N and 1S
        return cls(first_zone + int((lon + 180) // 6) % 60, float(cell_m))

    @property
    def columns(self) -> int:
        """The number of cells in a row."""
        return math.ceil(_WIDTH_M / self.cell_m)

    def to_xy(self, lon: Floats, lat: Floats) -> Floats:
        """Project `lon` and `lat` to the zone's metres, one row per point."""
        import pyproj

        return np.column_stack(pyproj.Proj(f"EPSG:{self.epsg}")(lon, lat))

    def to_lonlat(self, xy: Floats) -> Floats:
        """Convert `xy`, in the zone's metres, to longitude and latitude, one row per point."""
        import pyproj

        return np.column_stack(pyproj.Proj(f"EPSG:{self.epsg}")(xy[:, 0], xy[:, 1], inverse=True))

    def cell_at(self, xy: Floats) -> Ints:
        """Give the cell of each point in `xy`, whose last axis is east and north in the zone's metres."""
        column = (xy[..., 0] - _WEST_M) // self.cell_m
        row = xy[..., 1] // self.cell_m
        return np.asarray(row * self.columns + column, np.int32)

    def centre_xy(self, cells: Ints) -> Floats:
        """Give the centres of `cells` in the zone's metres, with one more axis for east and north."""
        row, column = np.divmod(cells, self.columns)
        return np.stack([(column + 0.5) * self.cell_m + _WEST_M, (row + 0.5) * self.cell_m], axis=-1)

"""Days as columns of text, for CSV and GeoJSON."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from trajsim import Days
from trajsim_exporters.text import decimals

_AT_ONCE = 4096


def day_batches(days: Days) -> Iterator[tuple[Days, dict[str, pa.Array], pa.StringArray, pa.StringArray]]:
    """Some days at a time: their own columns, and the longitude and latitude of the centre of each slot's cell."""
    for start in range(0, len(days), _AT_ONCE):
        some = days[start : start + _AT_ONCE]
        cells, which = np.unique(some.cells.ravel(), return_inverse=True)
        lon, lat = days.frame.grid.to_lonlat(days.frame.grid.centre_xy(cells)).T
        columns = {"day_id": some.day_id, "person_id": some.person_id}
        columns["modality"] = None if some.modality is None else pa.array(some.modality)
        present = {name: column for name, column in columns.items() if column is not None}
        yield some, present, decimals(lon, 6).take(which), decimals(lat, 6).take(which)

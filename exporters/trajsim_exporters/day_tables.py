"""Days as columns of text, for CSV and GeoJSON."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from trajsim import Days
from trajsim_exporters.text import decimals

_AT_ONCE = 4096


def day_batches(days: Days) -> Iterator[tuple[Days, dict[str, pa.Array], pa.StringArray, pa.StringArray]]:
    """Go through the `days` a batch at a time.

    Yields:
        The batch, its columns with one value for each day, and the longitude and latitude of each slot's cell.
    """
    for start in range(0, len(days), _AT_ONCE):
        batch = days[start : start + _AT_ONCE]
        cells, which = np.unique(batch.cells.ravel(), return_inverse=True)
        lon, lat = days.frame.grid.to_lonlat(days.frame.grid.centre_xy(cells)).T
        columns = {"day_id": batch.day_id}
        if batch.person_id is not None:
            columns["person_id"] = batch.person_id
        if batch.modality is not None:
            columns["modality"] = pa.array(batch.modality)
        yield batch, columns, decimals(lon, 6).take(which), decimals(lat, 6).take(which)

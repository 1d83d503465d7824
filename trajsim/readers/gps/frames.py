"""GPS that is in memory: pandas, geopandas and MovingPandas objects."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from trajsim._support import TrajsimError
from trajsim.readers.columns import require_columns
from trajsim.readers.options import ReadOptions


def table_of_frame(source: Any, options: ReadOptions) -> tuple[pa.Table, ReadOptions]:
    """The columns that have a role, and the options with what the object says of its trips and coordinates."""
    if hasattr(source, "to_point_gdf"):  # MovingPandas
        import pandas as pd

        trajectories = getattr(source, "trajectories", [source])
        options = replace(options, columns={"trip": trajectories[0].get_traj_id_col(), **options.columns})
        source = pd.concat([each.to_point_gdf(return_orig_tz=True) for each in trajectories])
    if not hasattr(source, "reset_index"):
        raise TrajsimError(f"GPS can't be read from a {type(source).__name__}; give a path, or a DataFrame.")
    if source.index.dtype.kind == "M" and source.index.name is None:
        source = source.rename_axis("t")
    frame = source.reset_index(drop=source.index.name is None or source.index.name in source.columns)
    columns = {str(name): frame[name] for name in frame.columns}
    if getattr(source, "active_geometry_name", None):
        points = columns.pop(source.active_geometry_name)
        if set(points.geom_type.dropna()) != {"Point"}:
            raise TrajsimError("The frame's geometry is not points; give one row for each fix.")
        columns |= {"lon": points.x, "lat": points.y}
        options = replace(options, crs=options.crs or (source.crs and source.crs.to_wkt()))
    names = list(columns)
    wanted = {names[place] for place in require_columns(names, options.columns, "the frame").values()}
    typed = {
        name: columns[name].astype("string") if columns[name].dtype == object else columns[name] for name in wanted
    }
    return pa.table({name: pa.array(column) for name, column in typed.items()}), options

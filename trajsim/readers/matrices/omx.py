"""Open Matrix (OMX) files: HDF5 with matrices under `data`, and lists of their zones under `lookup`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Floats, Ints, TrajsimError
from trajsim.readers.matrices.cells import MatrixFile, cells, coded

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_CELLS_AT_ONCE = 1 << 22


def read_omx(path: Path, table: str | None, lookup: str | None) -> MatrixFile:
    """Read the matrices that `table` names in the file at `path`, with the zone ids in its `lookup`."""
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            matrices, lookups = _arrays(file, "data", 2), _arrays(file, "lookup", 1)
            names = _chosen(matrices, table, path)
            size = matrices[names[0]].shape[0]
            for name in names:
                if matrices[name].shape != (size, size) or matrices[name].dtype.kind not in "iuf":
                    raise TrajsimError(
                        f"The matrix {name!r} in {path} does not hold numbers for {size:,} by {size:,} zones; "
                        "save it with the same zones as its rows and its columns."
                    )
            zones = _zones(lookups, lookup, size, path)
            parts = [(place, *part) for place, name in enumerate(names) for part in _filled(matrices[name])]
    except (OSError, KeyError, RuntimeError) as error:
        raise TrajsimError(
            f"{path} is cut short, damaged or compressed in an unusual way ({error}); "
            "copy it again, or save it with zlib compression."
        ) from None
    places, *columns = zip(*parts, strict=True)
    origin, destination, count = map(np.concatenate, columns)
    which = np.repeat(np.array(places, np.int32), [len(each) for each in columns[0]])
    named = {"matrix": coded(names, which)} if len(matrices) > 1 else {}
    rows = cells(coded(zones, origin), coded(zones, destination), count, path, **named)
    return MatrixFile("OMX", rows, {name for name, given in (("table", table), ("lookup", lookup)) if given})


def _arrays(file: Any, folder: str, dimensions: int) -> dict[str, Any]:
    """Find the arrays with so many `dimensions` in a `folder` of an HDF5 `file`, by name."""
    import h5py

    found = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim == dimensions and item.size:
            found[name] = item

    if isinstance(file.get(folder), h5py.Group):
        file[folder].visititems(note)
    return found


def _chosen(matrices: dict[str, Any], table: str | None, path: Path) -> list[str]:
    if not matrices:
        raise TrajsimError(f"{path} is an HDF5 file without OMX matrices; save it as OMX.")
    if not table and len(matrices) > 1:
        raise TrajsimError(
            f"{path} has several matrices ({', '.join(matrices)}); name the one with the trips, as in "
            f"`columns={{'count': {next(iter(matrices))!r}}}`, or join several with +."
        )
    if not table:
        return list(matrices)
    names = [table] if table in matrices else [name.strip() for name in table.split("+")]
    for name in names:
        if name not in matrices:
            raise TrajsimError(f"{path} has no matrix {name!r}; give `columns` one of {', '.join(matrices)}.")
        if names.count(name) > 1:
            raise TrajsimError(f"`columns` names the matrix {name!r} twice; name it once.")
    return names


def _zones(lookups: dict[str, Any], lookup: str | None, size: int, path: Path) -> list[str]:
    """Give the id of each of `size` zones. A `lookup` that is asked for may repeat ids, as one of districts does."""
    fitting = {name: ids for name, each in lookups.items() if len(each) == size and (ids := _ids(each[()]))}
    if lookup:
        if lookup not in fitting:
            fix = f"give `columns` one of {', '.join(fitting)}" if fitting else "drop it from `columns`"
            raise TrajsimError(f"{path} has no lookup {lookup!r} with ids for its {size:,} zones; {fix}.")
        return fitting[lookup]
    possible = {name: ids for name, ids in fitting.items() if len(set(ids)) == size}
    if len(set(map(tuple, possible.values()))) > 1:
        raise TrajsimError(
            f"{path} has several lookups that may be the zones' ids ({', '.join(possible)}); name one, as in "
            f"`columns={{'zone': {next(iter(possible))!r}}}`."
        )
    return next(iter(possible.values()), [str(zone + 1) for zone in range(size)])


def _ids(values: Any) -> list[str]:
    """Give `values` as text, or nothing if they can't be ids."""
    if values.dtype.kind in "iuf":
        return [str(int(each)) for each in values] if np.isfinite(values).all() and not (values % 1).any() else []
    if all(isinstance(each, bytes) for each in values):
        return [each.decode(errors="replace").strip() for each in values]
    return []


def _filled(matrix: Any) -> list[tuple[Ints, Ints, Floats]]:
    """Give the rows, columns and values of the cells that are neither 0 nor marked as empty, some rows at a time."""
    empty = pd.to_numeric(np.ravel(matrix.attrs.get("NA", [])), errors="coerce")
    step = _CELLS_AT_ONCE // len(matrix) + 1
    parts: list[tuple[Ints, Ints, Floats]] = []
    for first in range(0, len(matrix), step):
        block = matrix[first : first + step]
        is_filled = block != 0
        for mark in empty:
            is_filled &= ~np.isnan(block) if np.isnan(mark) else block != mark
        row, column = np.nonzero(is_filled)
        parts.append(((row + first).astype(np.int32), column.astype(np.int32), block[is_filled].astype(np.float64)))
    return parts

"""GeoLife's layout: PERSON/Trajectory/NAME.plt, with the modes in PERSON/labels.txt if that exists."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from trajsim._support import Array, Ints, clock
from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.gps.headerless import read_columns
from trajsim.readers.options import ReadOptions

_EPOCH_DAY = 25_569  # GeoLife counts days from the end of 1899, in UTC
_NUMBERS = dict.fromkeys(("lat", "lon", "zero", "feet", "day"), pa.float64())


class GeoLifeReader(GpsReader):
    suffixes = (".plt",)
    options = ("classes",)
    priority = -1

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        table, dropped = read_columns(
            path, _NUMBERS | {"date": pa.string(), "time": pa.string()}, skip=6, separator=","
        )
        if not len(table) and not dropped:
            return
        time_ms = 1000 * np.rint((table["day"].to_numpy() - _EPOCH_DAY) * (clock.DAY_MS // 1000)).astype(np.int64)
        folder = path.resolve().parent
        home = folder.parent if folder.name == "Trajectory" else folder
        columns = {
            "lon": table["lon"],
            "lat": table["lat"],
            "time": pa.array(time_ms, pa.timestamp("ms", "UTC")),
            "person": pa.repeat(home.name, len(table)),
        }
        if (labels := home / "labels.txt").is_file():
            start, stop, mode = _labels(labels, labels.stat().st_mtime_ns)
            latest = np.searchsorted(start, time_ms, side="right") - 1
            columns["mode"] = pa.array(mode).take(pa.array(latest, mask=time_ms > stop[latest]))
        yield Sheet(pa.table(columns), {role: role for role in columns}, dropped)


@lru_cache(maxsize=1)
def _labels(path: Path, _changed: int) -> tuple[Ints, Ints, Array]:
    """Labelled spans in order, after an empty one that stands for "before the first"."""
    types = {"start": pa.timestamp("ms"), "stop": pa.timestamp("ms"), "mode": pa.string()}
    table = read_columns(path, types, skip=1, separator="\t")[0].sort_by("start")
    start, stop = (np.append(-(1 << 60), table[name].cast(pa.int64())) for name in ("start", "stop"))
    return start, stop, np.array(["", *table["mode"].to_pylist()])

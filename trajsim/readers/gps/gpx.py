"""The track points of a GPX file. Tracks that overlap in time are different people's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from trajsim._support import TrajsimError, scan_xml
from trajsim.readers.contract import GpsReader
from trajsim.readers.options import ReadOptions


class GpxReader(GpsReader):
    suffixes = (".gpx", ".gpx.gz")
    options = ("columns", "clock_zone")
    priority = -1

    def read(self, path: Path, options: ReadOptions) -> Iterator[pa.Table]:
        rows: list[list[str]] = []
        track = 0
        open_tags = list[str]()

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal track
            open_tags.append(tag := tag.rpartition(":")[2])
            track += tag == "trk"
            if tag == "trkpt":
                rows.append([attributes.get("lon", ""), attributes.get("lat", ""), "", str(track)])

        def end(_: str) -> None:
            open_tags.pop()

        def text(content: str) -> None:
            if open_tags[-2:] == ["trkpt", "time"]:
                rows[-1][2] += content.strip()

        with path.open("rb") as file:
            scan_xml(file, str(path), start, end, text)
        if not any(row[2] for row in rows):
            raise TrajsimError(
                f"{path} has no track points with times; export the recorded track, not a planned route."
            )
        table = pa.table(list(zip(*rows, strict=True)), names=["lon", "lat", "time_utc", "track"])
        spans = (
            table.filter(np.array([bool(row[2]) for row in rows]))
            .group_by("track")
            .aggregate([("time_utc", "min"), ("time_utc", "max")])
        )
        first, last = (sorted(spans[f"time_utc_{end}"].to_pylist()) for end in ("min", "max"))
        overlapping = any(begins < ended for begins, ended in zip(first[1:], last, strict=False))
        people = [f"{path.stem}/{row[3]}" if overlapping else path.stem for row in rows]
        yield table.drop_columns("track").append_column("log", pa.array(people))

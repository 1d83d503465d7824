"""The track points of a GPX file. Tracks that overlap in time are different people's."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from trajsim._support import TrajsimError, scan_xml
from trajsim.readers.columns import require_columns
from trajsim.readers.contract import GpsReader, Sheet
from trajsim.readers.options import ReadOptions


class GpxReader(GpsReader):
    """Reads the track points of a GPX file."""

    suffixes = (".gpx", ".gpx.gz")
    options = ("columns", "clock_zone")
    priority = -1

    def read(self, path: Path, options: ReadOptions) -> Iterator[Sheet]:
        rows: list[list[str]] = []  # lon, lat, time, track, speed and course
        track = 0
        dropped = Counter[str]()
        open_tags = list[str]()

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal track
            tag = tag.rpartition(":")[2]
            open_tags.append(tag)
            if tag == "trk":
                track += 1
            elif tag in ("wpt", "rtept"):
                dropped["a waypoint, or a point of a planned route"] += 1
            elif tag == "trkpt":
                rows.append([attributes.get("lon", ""), attributes.get("lat", ""), "", str(track), "", ""])

        def end(_: str) -> None:
            open_tags.pop()

        def text(content: str) -> None:
            if open_tags[-2:] == ["trkpt", "time"]:
                rows[-1][2] += content.strip()
            elif "trkpt" in open_tags and open_tags[-1] in ("speed", "course"):
                rows[-1][4 + (open_tags[-1] == "course")] += content.strip()

        with path.open("rb") as file:
            scan_xml(file, str(path), start, end, text)
        timed = [bool(row[2]) for row in rows]
        if not any(timed):
            raise TrajsimError(
                f"{path} has no track points with times; export the recorded track, not a planned route."
            )
        table = pa.table(list(zip(*rows, strict=True)), names=["lon", "lat", "time_utc", "track", "speed", "course"])
        spans = table.filter(timed).group_by("track").aggregate([("time_utc", "min"), ("time_utc", "max")])
        first = sorted(spans["time_utc_min"].to_pylist())
        last = sorted(spans["time_utc_max"].to_pylist())
        overlapping = any(begins < ended for begins, ended in zip(first[1:], last, strict=False))
        people = [f"{path.stem}/{row[3]}" if overlapping else path.stem for row in rows]
        table = table.drop_columns("track").append_column("log", pa.array(people))
        header = table.column_names
        names = {role: header[at] for role, at in require_columns(header, options.columns, str(path)).items()}
        yield Sheet(pa.table({role: table[name] for role, name in names.items()}), names, dropped, header)

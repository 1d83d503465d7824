"""The two XML matrices that SUMO reads: its own `tazRelation`, and Amitran's."""

from pathlib import Path

import numpy as np
import pandas as pd

from trajsim._support import scan_xml
from trajsim._support.sumo_programs import seconds_of
from trajsim.data import vehicle_class
from trajsim.readers.matrices.cells import MatrixFile, cells, coded, interval

# By the tag of a cell: the format, and the attributes with the origin, the destination and the trips.
_CELLS = {
    "tazRelation": ("SUMO's tazRelation format", "from", "to", "count"),
    "odPair": ("the Amitran format", "origin", "destination", "amount"),
}


def read_xml_matrix(path: Path) -> MatrixFile | None:
    """Read the XML file at `path`, or give None if it has no cells of a matrix."""
    spans: list[tuple[str, float, float]] = []  # the name that od2trips takes for the vehicles' type, and the times
    found: list[tuple[str, str, float, int]] = []
    kind = actor = ""
    is_in_a_span = False

    def opened(tag: str, given: dict[str, str]) -> None:
        nonlocal kind, actor, is_in_a_span
        if tag in _CELLS:
            if not is_in_a_span:
                raise ValueError(f"a {tag} lies in no interval")
            kind, origin, destination, count = _CELLS[tag]
            found.append((given[origin], given[destination], float(given[count]), len(spans) - 1))
        elif tag == "interval":
            spans.append((given.get("id", ""), seconds_of(given["begin"]), seconds_of(given["end"])))
        elif tag == "timeSlice":
            begin_ms = float(given["startTime"])
            spans.append((actor, begin_ms / 1000, (begin_ms + float(given["duration"])) / 1000))
        elif tag == "actorConfig":
            actor = given.get("id", "")
        if tag in ("interval", "timeSlice"):
            is_in_a_span = True
            if not np.isfinite(spans[-1][1:]).all():
                raise ValueError("a time is no number")

    def closed(tag: str) -> None:
        nonlocal is_in_a_span
        is_in_a_span &= tag not in ("interval", "timeSlice")

    with path.open("rb") as file:
        scan_xml(file, str(path), opened, closed)
    if not found:
        return None
    origin, destination, count, span = zip(*found, strict=True)
    filled, place = np.unique(span, return_inverse=True)
    labels = pd.DataFrame(
        interval(begin_s, end_s, path) | {"vclass": vehicle_class(name, {}) or "", "matrix": name}
        for name, begin_s, end_s in (spans[each] for each in filled)
    )
    if not labels["vclass"].ne("").any():
        del labels["vclass"]
    if labels.groupby(["begin", "end"])["matrix"].nunique().max() == 1:
        del labels["matrix"]
    columns = {name: coded(labels[name], place) for name in labels}
    return MatrixFile(kind, cells(origin, destination, np.array(count), path, **columns), set())

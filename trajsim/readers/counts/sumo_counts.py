"""Counts in SUMO's own files: edge data, lane data, edge relations, and the output of induction loops."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from trajsim._support import TrajsimError, existing_file, root_tag, scan_xml
from trajsim._support.sumo_programs import seconds_of
from trajsim.network import RoadNetwork
from trajsim.readers.counts.sources import Source, TooFewRows
from trajsim.readers.counts.tables import of_arrow
from trajsim.readers.counts.words import class_of, classes_of, words_of

_LOOPS = ("inductionLoop", "e1Detector", "detectorDefinition")
_SPEED = "speed (m/s)"


def xml_root(path: Path) -> str | None:
    """Give the name of the first element of the file at `path`, or None if it is not XML."""
    with path.open("rb") as file:
        return root_tag(file)


def read_sumo_counts(source: Source, network: RoadNetwork) -> pd.DataFrame | None:
    """Read a `source` as `open_table` would, or give None if it is not XML.

    A vehicle that departs on an edge of the `network` is counted there, as is one that enters it.
    """
    if (xml_root(source.path) or "html").lower() in ("html", "table", "workbook"):
        return None
    rows: list[dict[str, Any]] = []
    names = defaultdict[tuple[float, float], set[str]](set)  # of the intervals with the same times
    interval: dict[str, str | float] = {}
    edge = ""

    def element(tag: str, given: dict[str, str]) -> None:
        nonlocal interval, edge
        if tag == "interval":
            begin, end = seconds_of(given["begin"]), seconds_of(given["end"])
            interval = {"begin": begin, "end": end, "vclass": given.get("id", "")}
            if count := given.get("nVehContrib", given.get("nVehEntered")):
                rows.append({"begin": begin, "end": end, "detector": given["id"]} | _numbers(given | {"count": count}))
            else:
                names[begin, end].add(given.get("id", ""))
        elif tag == "edge" and (edge := given["id"]).startswith(":"):
            source.left_out["inside a junction"] += 1
        elif tag == "edge" and len(given) > 1:
            rows.append(interval | {"edge": edge} | _numbers(given))
        elif tag == "lane" and not edge.startswith(":"):
            rows.append(interval | {"edge": edge, "lane": given["id"]} | _numbers(given))
        elif tag == "edgeRelation":
            rows.append(interval | {"from": given["from"], "to": given["to"]} | _numbers(given))

    with source.path.open("rb") as file:
        scan_xml(file, str(source), element)
    if not rows:
        raise TooFewRows(f"{source} holds no edge data, edge relations or output of induction loops; check the path.")
    frame = pd.DataFrame(rows).dropna(axis="columns", how="all")
    if {"count", "probability"} <= set(frame) and frame["count"].isna().any():
        raise TrajsimError(f"{source} has both counts and turn ratios; save them as two files, and name both.")
    # The intervals' names are those of vehicle types if each is one, or if several intervals share their times.
    every = set[str]().union(*names.values())
    are_types = all(len(words_of(name)) == 1 and class_of(name, source.options.classes) for name in every)
    if not are_types and max(map(len, names.values()), default=0) == 1:
        frame = frame.drop(columns="vclass")
    source.assume({"time_unit": "seconds", "count_unit": "vehicles"})
    table = of_arrow(pa.Table.from_pandas(frame, preserve_index=False), source)
    table.attrs["has_own_names"] = True
    table.attrs["is_of_loops"] = "detector" in table
    return table


def _numbers(given: dict[str, str]) -> dict[str, float | None]:
    count = float(given["entered"]) + float(given.get("departed", 0)) if "entered" in given else None
    named = {"count": "count", "probability": "probability", _SPEED: "speed"}
    return {"count": count} | {role: float(given[name]) for role, name in named.items() if name in given}


def on_lanes(lines: pd.DataFrame, source: Source, network: RoadNetwork) -> pd.DataFrame:
    """Give the `lines` of loops in a `source` their lane and edge on the `network`, or a `fault`."""
    loop = lines["detector" if "detector" in lines else "site"]
    lanes = {lane: road for road in range(len(network)) for lane in network.lane_ids(road, every=True)}
    placed = _placed(set(loop), lanes, source)
    lane, types = (loop.map({name: each[at] for name, each in placed.items()}) for at in (0, 1))
    covered = set(lane)
    is_whole = {each: each not in lanes or covered.issuperset(network.lane_ids(lanes[each])) for each in covered}
    fault = pd.Series("", lines.index).mask(~lane.map(is_whole), "on an edge with a lane that has no loop")
    fault = fault.mask(loop != loop.groupby([lane, types]).transform("first"), "of a second loop on its lane")
    edge = lane.str.rpartition("_")[0]
    lines = lines.drop(columns=["site", "detector"], errors="ignore").assign(lane=lane, edge=edge, fault=fault)
    if (types != "").any():
        lines = lines.assign(
            kind=lines["kind"] + types, vclass=lines["vclass"].mask(types != "", classes_of(types, source))
        )
    return lines


def _placed(ids: set[str], lanes: Collection[str], source: Source) -> dict[str, tuple[str, str]]:
    """Give the lane of each of the loops with these `ids`, and the vehicle types that it counts, if not all."""
    placed = _loops_in(existing_file(source.take("detectors"))) if source.options.detectors else {}
    for other in () if source.options.detectors else sorted(source.named.parent.glob("*.xml")):
        if xml_root(other) in ("additional", "additionals", "detectors") and ids <= (found := _loops_in(other)).keys():
            source.say(f"Its loops are placed by {other.name}.")
            return found
    for name in ids - placed.keys():  # SUMO's tools end a loop's id with its lane's
        endings = (name[found.end() :] for found in re.finditer(r"^|[_.-]", name))
        if own := next((each for each in endings if each in lanes), None):
            placed[name] = own, ""
    if unplaced := sorted(ids - placed.keys()):
        raise TrajsimError(
            f"{source} does not say where the loop {unplaced[0]!r} lies; name the file that does with `detectors`."
        )
    return placed


def _loops_in(path: Path) -> dict[str, tuple[str, str]]:
    found = {}

    def element(tag: str, given: dict[str, str]) -> None:
        if tag in _LOOPS:
            found[given["id"]] = given["lane"], given.get("vTypes", "")

    with path.open("rb") as file:
        scan_xml(file, str(path), element)
    return found

"""Counts in SUMO's own files: edge data, lane data, edge relations, and the output of induction loops."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa

from trajsim._support import TrajsimError, existing_file, log, root_tag, scan_xml
from trajsim._support.sumo_configuration import seconds_of
from trajsim.network import RoadNetwork
from trajsim.readers.contract import CountReader, Sheet
from trajsim.readers.options import CountOptions

_LOOPS = ("inductionLoop", "e1Detector", "detectorDefinition")


def xml_root(path: Path) -> str | None:
    """Give the name of the first element of the file at `path`, or None if it is not XML."""
    with path.open("rb") as file:
        return root_tag(file)


def sumo_seconds(text: str) -> str:
    """Give the `text` of one of SUMO's times in seconds."""
    return f"{seconds_of(text):.2f}"


class SumoCountReader(CountReader):
    """Reads SUMO's XML. A vehicle that departs on an edge is counted there, as is one that enters it."""

    options = ("detectors",)
    priority = -1

    def accepts(self, path: Path) -> bool:
        return xml_root(path) is not None

    def read(self, path: Path, network: RoadNetwork, options: CountOptions) -> Sheet:
        rows: list[dict[str, str]] = []
        loops: list[dict[str, str]] = []
        dropped = Counter[str]()
        interval: dict[str, str] = {}
        edge = ""

        def element(tag: str, given: dict[str, str]) -> None:
            nonlocal interval, edge
            if tag == "interval":
                interval = {name: sumo_seconds(given[name]) for name in ("begin", "end")}
                if count := given.get("nVehContrib", given.get("nVehEntered")):
                    loops.append(interval | {"loop": given["id"], "count": count})
            elif tag == "edge" and (edge := given["id"]).startswith(":"):
                dropped["inside a junction"] += 1
            elif tag == "edge" and len(given) > 1:
                rows.append(interval | {"edge": edge, "count": _passing(given)})
            elif tag == "lane" and not edge.startswith(":"):
                rows.append(interval | {"edge": edge, "lane": given["id"], "count": _passing(given)})
            elif tag == "edgeRelation":
                rows.append(interval | {"from": given["from"], "to": given["to"], "count": _passing(given)})

        with path.open("rb") as file:
            scan_xml(file, str(path), element)
        if options.detectors and not loops:
            raise TrajsimError(f"`detectors` has no effect on {path}, which is no output of induction loops; drop it.")
        if not rows and not loops:
            raise TrajsimError(
                f"{path} holds no edge data, edge relations or output of induction loops; check the path."
            )
        table = _by_lane(pd.DataFrame(loops), path, network, options, dropped) if loops else pd.DataFrame(rows)
        return Sheet(pa.Table.from_pandas(table.fillna(""), preserve_index=False), {}, dict(dropped))


def _passing(given: dict[str, str]) -> str:
    if "count" in given or "entered" not in given:
        return f"{float(given['count']):.6f}" if "count" in given else ""
    return f"{float(given['entered']) + float(given.get('departed', 0)):.6f}"


def _by_lane(
    loops: pd.DataFrame, path: Path, network: RoadNetwork, options: CountOptions, dropped: Counter[str]
) -> pd.DataFrame:
    """Give each row of some `loops` its lane and edge. Rows of an edge that has a lane without a loop are `dropped`."""
    lanes = {lane: road for road in range(len(network)) for lane in network.lane_ids(road, every=True)}
    ids = set(loops["loop"])
    placed = _loops_in(existing_file(options.detectors)) if options.detectors else {}
    for name in ids - placed.keys():  # SUMO's tools end a loop's id with its lane's
        endings = (name[found.end() :] for found in re.finditer(r"^|[_.-]", name))
        if own := next((each for each in endings if each in lanes), None):
            placed[name] = own
    for other in sorted(path.parent.glob("*.xml")) if not options.detectors and ids - placed.keys() else ():
        if xml_root(other) in ("additional", "additionals", "detectors") and ids <= (found := _loops_in(other)).keys():
            log.info("The loops of %s are placed by %s.", path, other)
            placed = found
            break
    if unplaced := sorted(ids - placed.keys()):
        raise TrajsimError(
            f"{path} does not say where the loop {unplaced[0]!r} lies; name the file that does with `detectors`."
        )
    covered = {placed[name] for name in ids}
    is_whole = {lane: lane not in lanes or covered.issuperset(network.lane_ids(lanes[lane])) for lane in covered}
    lane = loops.pop("loop").map(placed)
    dropped["on an edge with a lane that has no loop"] += int((~lane.map(is_whole)).sum())
    return loops.assign(lane=lane, edge=lane.str.rpartition("_")[0])[lane.map(is_whole)]


def _loops_in(path: Path) -> dict[str, str]:
    found = {}

    def element(tag: str, given: dict[str, str]) -> None:
        if tag in _LOOPS:
            found[given["id"]] = given["lane"]

    with path.open("rb") as file:
        scan_xml(file, str(path), element)
    return found

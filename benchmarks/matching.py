"""Map matching beside fastmm and duarouter: speed as whole processes, and accuracy on withheld fixes."""

import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from harness import Run, ours, timed

import trajsim
from trajsim import sumo_programs
from trajsim._support.ragged import row_of, row_sums

FASTMM_SETTINGS = ("shortest", "shortest-loose", "fastest", "fastest-loose")
NEAR_M = 30


def fastmm(net: Path, gps: Path, output: Path, setting: str) -> Run:
    script = Path(__file__).with_name("fastmm_peer.py")
    return timed(sys.executable, script, net, gps, output, output.with_name("fastmm-cache"), setting)


def duarouter(net: Path, gps: Path, output: Path) -> Run:
    """Each fare is a trip by way of its fixes. Writing those, and reading the routes back, is not timed."""
    trips = ElementTree.Element("routes")
    routes = output.with_suffix(".rou.xml")
    for name, fixes in pq.read_table(gps).to_pandas().groupby("trip_id"):
        first, *via, last = [f"{lon},{lat}" for lon, lat in zip(fixes.lon, fixes.lat, strict=True)]
        places = {"fromLonLat": first, "toLonLat": last} | ({"viaLonLat": " ".join(via)} if via else {})
        ElementTree.SubElement(trips, "trip", id=str(name), depart="0", **places)
    ElementTree.ElementTree(trips).write(asked := output.with_suffix(".trips.xml"))
    options = ["--mapmatch.junctions", "--junction-taz", "--remove-loops", "--ignore-errors", "--routing-threads", 2]
    files = ["-n", net, "--route-files", asked, "-o", routes, "--alternatives-output", "NUL"]
    run = timed(sumo_programs.program("duarouter"), *files, *options, env=sumo_programs.environment())
    found = {each.attrib["id"]: each[0].attrib["edges"].split() for each in ElementTree.parse(routes).iter("vehicle")}
    pq.write_table(pa.table({"trip_id": list(found), "edges": list(found.values())}), output)
    return run


class Exam:
    """A tenth of the fares, each without its middle fix. A matcher passes if some piece of its route is near that."""

    def __init__(self, network: trajsim.RoadNetwork, gps: Path, work: Path) -> None:
        table = pq.read_table(gps)
        some = table.filter(table["trip_id"].to_numpy() % 10 == 1)
        some = some.sort_by([("trip_id", "ascending"), ("time", "ascending")])
        self.ids, starts, sizes = np.unique(some["trip_id"], return_index=True, return_counts=True)
        withheld = np.isin(np.arange(len(some)), starts + sizes // 2)
        self.middles = shapely.points(network.to_xy(*(some[axis].to_numpy()[withheld] for axis in ("lon", "lat"))))
        self.network = network
        self.gps = work / "withheld.parquet"
        self.fixes = int((~withheld).sum())
        pq.write_table(some.filter(~withheld), self.gps)

    def marks(self, routes: Path) -> dict[str, float]:
        trips = trajsim.read_trips(routes, self.network, routes_checked=False)
        network = self.network
        fare = np.searchsorted(self.ids, [int(name.partition("#")[0]) for name in trips.trip_id.to_pylist()])
        points, offsets = trips.shapes()
        lines = shapely.linestrings(network.tables.shape_xy[points], indices=row_of(offsets))
        near = shapely.distance(lines, self.middles[fare]) <= NEAR_M
        turns = network.graph.arcs_along(*trips.paths)
        return {
            "% within 30 m": 100 * len(np.unique(fare[near])) / len(self.ids),
            "% drivable": 100 * float(np.mean(row_sums(turns == -2, trips.offsets) == 0)),
            "% with a U-turn": 100
            * float(np.mean(row_sums(network.is_u_turn[turns] & (turns >= 0), trips.offsets) > 0)),
        }


def matchers(net: Path, gps: Path, work: Path) -> dict[str, dict[str, Any]]:
    """fastmm runs with its most accurate setting. duarouter is timed on the tenth alone, as it is slow."""
    exam = Exam(trajsim.read_network(net), gps, work)
    output = work / "matched.parquet"
    fixes = pq.read_metadata(gps)

    def row(run: Run, count: int, marks: dict[str, float]) -> dict[str, Any]:
        return {**run.cost, "fixes/s": round(count / run.seconds), **marks}

    ours("match", exam.gps, "--net", net, "-o", output)
    marks = exam.marks(output)
    rows = {"trajsim": row(ours("match", gps, "--net", net, "-o", output), fixes.num_rows, marks)}
    output = work / "peer.parquet"  # trajsim would refuse to replace a peer's file in the next run
    tried = {}
    for setting in FASTMM_SETTINGS:
        fastmm(net, exam.gps, output, setting)
        tried[setting] = exam.marks(output)
    best = max(tried, key=lambda setting: tried[setting]["% within 30 m"])
    rows[f"fastmm ({best})"] = row(fastmm(net, gps, output, best), fixes.num_rows, tried[best])
    rows["duarouter"] = row(duarouter(net, exam.gps, output), exam.fixes, exam.marks(output))
    return {
        name: each | {"ours is faster by": rows["trajsim"]["fixes/s"] / each["fixes/s"]} for name, each in rows.items()
    }


def shuffled_copies(gps: Path, times: int, path: Path) -> int:
    """Write copies of the fares under new ids, so that each fare's fixes lie all over the file. Gives the rows."""
    table = pq.read_table(gps)
    with pq.ParquetWriter(path, table.schema) as writer:
        for rows in np.array_split(np.random.default_rng(0).permutation(len(table)), 10):
            some = table.take(rows)
            for copy in range(times):
                writer.write_table(some.set_column(0, "trip_id", pa.array(some["trip_id"].to_numpy() + copy * 10**6)))
    return times * len(table)

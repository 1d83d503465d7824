"""trajsim and its peers in turn, as whole processes on the same two cores: seconds, ratios and peak memory."""

import os
import statistics
import subprocess
import sys
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree

from harness import Run, ours, parser, print_table, timed
from metropolis import metropolis

import trajsim
from matching import matchers, shuffled_copies
from trajsim import sumo_programs

Rows = dict[str, dict[str, Any]]


def middle_of_three(*command: object) -> Run:
    runs = [timed(*command) for _ in range(3)]
    return next(run for run in runs if run.seconds == statistics.median(each.seconds for each in runs))


def train() -> Rows:
    ours("demo", "-o", work / "demo")  # so that the kernels are compiled
    return {"train": ours("train", options.data / "train.parquet", "--net", net, "-o", model, "--device", "cpu").cost}


def busy() -> Rows:
    """Two other programs keep both cores busy."""
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        run = ours(
            "train", options.data / "train.parquet", "--net", net, "-o", work / "busy.trajsim", "--device", "cpu"
        )
    finally:
        for other in others:
            other.kill()
    return {"train, on busy cores": run.cost}


def export() -> Rows:
    out = work / "out"
    command = [sys.executable, "-m", "trajsim", "export", model, "--sumo"]
    timed(*command, "-n", 10_000, "--seed", 1, "-o", out)
    sumo_programs.run("sumo", "-c", out / "scenario.sumocfg", "--no-step-log", "--statistic-output", work / "run.xml")
    found = {element.tag: element.attrib for element in ElementTree.parse(work / "run.xml").getroot()}
    print(f"{found['vehicleTripStatistics']['count']} of 10,000 arrived, with {found['teleports']['total']} teleports.")

    trips = trajsim.load(model).generate(100_000)
    ends = (trips.network.edge_ids.take(end).to_pylist() for end in (trips.first_edge, trips.last_edge))
    lines = (f'<trip id="{n}" depart="{n}" from="{a}" to="{b}"/>' for n, (a, b) in enumerate(zip(*ends, strict=True)))
    (work / "ends.xml").write_text("\n".join(["<routes>", *lines, "</routes>"]))
    routing = ["--routing-algorithm", "CH", "--routing-threads", 2, "--alternatives-output", "NUL"]
    files = ["-n", net, "--route-files", work / "ends.xml", "-o", work / "duarouter.xml"]
    peer = middle_of_three(sumo_programs.program("duarouter"), *files, *routing)
    few, many = (middle_of_three(*command, "-n", count, "-o", out) for count in (100, 100_000))
    return {
        "--help": middle_of_three(sys.executable, "-m", "trajsim", "--help").cost,
        "export 100": few.cost,
        "export 100,000": many.cost,
        "duarouter, the same ends": peer.cost | {"ours is faster by": peer.seconds / many.seconds},
        "export 1,000,000": timed(*command, "-n", 1_000_000, "-o", out).cost,
    }


def match() -> Rows:
    return matchers(net, gps, work)


def stream() -> Rows:
    rows = {}
    for times in (10, 50):
        fixes = shuffled_copies(gps, times, work / "copies.parquet")
        run = ours("match", work / "copies.parquet", "--net", net, "-o", work / "streamed.parquet")
        rows[f"match {fixes:,} shuffled fixes"] = run.cost | {"trips": run.result["trips"]}
    return rows


def cluster() -> Rows:
    """The CPU time is that of the command alone. It is the part of the work that more workers do not shorten."""
    from distributed import LocalCluster

    with patch.dict(os.environ):  # Dask leaves its workers' limits on threads and malloc in our own environment
        started = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with started:
        there = ["--scheduler", started.scheduler_address]
        output = work / "cluster.parquet"
        fixes = shuffled_copies(gps, 10, work / "copies.parquet")
        return {
            "generate 1,000,000": ours("generate", model, "-n", 1_000_000, "-o", output, *there).cost,
            f"match {fixes:,} fixes": ours("match", work / "copies.parquet", "--net", net, "-o", output, *there).cost,
        }


def large() -> Rows:
    (grid, trips) = metropolis(work)
    large_model = work / "metropolis.trajsim"
    return {
        "train, metropolis": ours("train", trips, "--net", grid, "-o", large_model, "--device", "cpu").cost,
        "export 50,000": ours("export", large_model, "--sumo", "-n", 50_000, "-o", work / "out").cost,
    }


PARTS = {part.__name__: part for part in (train, busy, export, match, stream, cluster, large)}

if __name__ == "__main__":  # the cluster's workers import this file
    arguments = parser(__doc__)
    arguments.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), help="export and cluster need train"
    )
    options = arguments.parse_args()
    net = options.data / "sf.net.xml.gz"
    gps = options.data / "gps.parquet"
    work = options.work
    model = work / "sf.trajsim"
    work.mkdir(parents=True, exist_ok=True)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in options.only:
        print_table(PARTS[name]())

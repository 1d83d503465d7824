"""Small networks, and ways to run our command line and the real SUMO."""

import json
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from trajsim import sumo_programs
from trajsim.cli import run
from trajsim.data.traces import Traces

LON, LAT = 13.40, 52.50
STEP_LON, STEP_LAT = 0.00295, 0.0018  # 200 m each way
NOON_MS = 1_715_767_200_000  # 2024-05-15 12:00 in Berlin, a Wednesday


def build_town(folder, size=7, extra_edges="", name="town"):
    """A grid of two-way streets in Berlin. Junction `c3` is column c, row 3; edge `c3-d3` leads east from it.

    Row 3 is fast, `b1-c1` is for buses only, the turn from `a2-b2` onto `b2-b3` is banned, and `x-y` is an island.
    """
    places = {f"{chr(97 + i)}{j}": (i, j) for i in range(size) for j in range(size)}
    streets = [(a, b) for a, p in places.items() for b, q in places.items() if abs(p[0] - q[0]) + abs(p[1] - q[1]) == 1]
    places |= {"x": (-3, 0), "y": (-3, 1)}
    nodes = [f'<node id="{n}" x="{LON + i * STEP_LON}" y="{LAT + j * STEP_LAT}"/>' for n, (i, j) in places.items()]
    edges = [
        f'<edge id="{a}-{b}" from="{a}" to="{b}" speed="{20 if a[1:] == b[1:] == "3" else 10}" '
        + ('allow="bus"/>' if (a, b) == ("b1", "c1") else "/>")
        for a, b in [*streets, ("x", "y")]
    ]
    files = {
        "node": f"<nodes>{''.join(nodes)}</nodes>",
        "edge": f"<edges>{''.join(edges)}{extra_edges}</edges>",
        "connection": '<connections><delete from="a2-b2" to="b2-b3"/></connections>',
    }
    options = []
    for kind, text in files.items():
        (folder / f"{name}.{kind}.xml").write_text(text, encoding="utf-8")
        options += [f"--{kind}-files", folder / f"{name}.{kind}.xml"]
    sumo_programs.run("netconvert", *options, "--proj.utm", "-o", folder / f"{name}.net.xml")
    return folder / f"{name}.net.xml"


def along(junctions):
    """The edge ids of a route given as junctions: "a0 b0 c0"."""
    return [f"{a}-{b}" for a, b in pairwise(junctions.split())]


def routes(trips):
    return [trips.route(row) for row in range(len(trips))]


def line(start, end, count):
    return np.linspace(start, end, count).tolist()


def traces_at(points, *, every_s=20, as_trip=True, times_s=None):
    """One track through (column, row) positions of the town."""
    import pyarrow as pa

    column, row = np.array(points, float).T
    seconds = np.arange(len(row)) * every_s if times_s is None else np.array(times_s)
    ids = {"trip_id" if as_trip else "person_id": pa.array(["one"] * len(row))}
    return Traces.from_fixes(
        LON + column * STEP_LON, LAT + row * STEP_LAT, NOON_MS + (1000 * seconds).astype(int), **ids
    )


def turn_graph(graph, cost):
    made = nx.DiGraph()
    made.add_nodes_from(range(graph.nodes))
    made.add_weighted_edges_from(
        (a, b, c) for a, b, c in zip(graph.tail.tolist(), graph.head.tolist(), cost.tolist(), strict=True) if c < np.inf
    )
    return made


def same_trips(first, second):
    return first.to_arrow().equals(second.to_arrow())


def drive(*options, folder):
    """Run the real SUMO. Gives its counts, each vehicle's arrival time, and what it printed."""
    outputs = ["--statistic-output", folder / "statistics.xml", "--tripinfo-output", folder / "tripinfo.xml"]
    printed = sumo_programs.run("sumo", *options, *outputs, "--no-step-log")
    found = {element.tag: element.attrib for element in ElementTree.parse(folder / "statistics.xml").getroot()}
    counts = {name: int(value) for name, value in found["vehicles"].items()}
    return counts | {"teleported": int(found["teleports"]["total"])}, arrivals(folder / "tripinfo.xml"), printed


def arrivals(tripinfo):
    return {each.get("id"): float(each.get("arrival")) for each in ElementTree.parse(tripinfo).iter("tripinfo")}


class CommandLine:
    """Runs commands in this process, as a user would type them."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, command, *arguments):
        code = run([command, "--json", *map(str, arguments)])
        out, err = self.capture.readouterr()
        assert code == 0, err
        return json.loads(out)

    def refusal(self, *arguments):
        """The one sentence with which a command fails."""
        code = run(list(map(str, arguments)))
        out, err = self.capture.readouterr()
        assert code != 0
        assert not out
        assert "Traceback" not in err
        assert err.splitlines()[-1].startswith("Error: ")
        return err.splitlines()[-1]


def in_a_process(*arguments, **options):
    """Run Python with these arguments, and give what it printed on stdout."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_out(sumo, injector, *, until=float("inf"), each_step=lambda: None):
    """Step by hand until the injector has nothing left, and give its counts once they are known to add up."""
    while sumo.simulation.getTime() < until and injector.step():
        sumo.simulationStep()
        each_step()
    return adding_up(injector.counts)


def adding_up(counts):
    assert counts["generated"] == sum(counts[name] for name in ("arrived", "removed", "driving", "walking", "waiting"))
    assert counts["inserted"] == counts["generated"] - counts["waiting"] - counts.get("removed_before_departure", 0)
    return counts

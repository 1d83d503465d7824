"""Give the equilibrium loop Sioux Falls' own delay function, and set its flows beside the published ones."""

import argparse
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd

import trajsim
from trajsim import sumo_programs
from trajsim.planning.assignment.delays import Slices, Turns
from trajsim.planning.assignment.equilibrium import Drivers, rounds_from

GAP = 2e-5
MOST_ROUNDS = 1000

arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("data", type=Path, help="the folder SiouxFalls of bstabler/TransportationNetworks")
data = arguments.parse_args().data
lines = [
    line.split()[:7] for line in (data / "SiouxFalls_net.tntp").read_text().splitlines() if re.match(r"\s+\d", line)
]
links = pd.DataFrame(lines, columns=["a", "b", "capacity", "length", "minutes", "alpha", "beta"])
links = links.set_index(links.a + "-" + links.b)
published = pd.read_csv(data / "SiouxFalls_flow.tntp", sep=r"\s+").Volume.to_numpy()
nodes = pd.read_csv(data / "SiouxFalls_node.tntp", sep=r"\s+", index_col=0).iloc[:, :2]
nodes = (nodes - nodes.min()) / (nodes.max() - nodes.min()) * 10_000

# Each zone has a road in and a road out, and every turn is allowed.
with sumo_programs.temporary_folder() as folder:
    places = [
        f'<node id="{name}{node}" x="{x + east}" y="{y + 70 * bool(name)}"/>'
        for node, (x, y) in nodes.iterrows()
        for name, east in (("", 0), ("in", -90), ("out", 90))
    ]
    ends = {name: (each.a, each.b) for name, each in links.iterrows()}
    ends |= {f"from{node}": (f"in{node}", node) for node in nodes.index}
    ends |= {f"to{node}": (node, f"out{node}") for node in nodes.index}
    edges = [f'<edge id="{name}" from="{a}" to="{b}"/>' for name, (a, b) in ends.items()]
    turns = [f'<connection from="{x}" to="{y}"/>' for x in ends for y in ends if str(ends[x][1]) == str(ends[y][0])]
    for name, elements in (("nodes", places), ("edges", edges), ("connections", turns)):
        (folder / name).write_text(f"<{name}>{''.join(elements)}</{name}>")
    sumo_programs.run("netconvert", "-n", "nodes", "-e", "edges", "-x", "connections", "-o", "net.xml", folder=folder)
    network = trajsim.read_network(folder / "net.xml")

road = network.index_of(links.index)
free_s = np.ones(len(network))
free_s[road] = 60 * links.minutes.astype(float)
route_choice = trajsim.LogitRouteChoice(network, free_s[network.graph.head], scale_s=0)
pairs = [
    (f"from{block.split()[0]}", f"to{zone}")
    for block in (data / "SiouxFalls_trips.tntp").read_text().split("Origin")[1:]
    for zone, count in re.findall(r"(\d+) :\s+([\d.]+);", block)
    for _ in range(round(float(count)))
]
origins, destinations = (network.index_of(each) for each in zip(*pairs, strict=True))
paths = route_choice.routes(origins, destinations, 0 * origins, 0 * origins)
ids = np.array(network.tables.edge_ids)
trips = trajsim.Trips.from_routes(network, np.split(ids[paths.nodes], paths.offsets[1:-1]))
from_road = Turns(network).road
capacity, alpha, beta = (links[name].to_numpy(float) for name in ("capacity", "alpha", "beta"))


def loading(routed: trajsim.Trips) -> tuple[np.ndarray, np.ndarray]:
    """The delay function of the Bureau of Public Roads."""
    flows = routed.flows()[road]
    delay_s = np.zeros(len(network))
    delay_s[road] = free_s[road] * alpha * (flows / capacity) ** beta
    return delay_s[None, from_road], flows


started = time.perf_counter()
drivers = Drivers.of(trips, [(route_choice, np.arange(len(trips)))], Slices(trips))
for number, tried in enumerate(rounds_from(drivers, loading, np.random.default_rng(0))):
    if tried.outlook.gap <= GAP or number == MOST_ROUNDS:
        break
error = np.abs(tried.detail / published - 1)
print(
    f"{len(trips):,} trips, {number} rounds, {time.perf_counter() - started:.0f} s, a gap of {tried.outlook.gap:.1e}."
)
print(f"The flows differ from the published ones by {error.mean():.2%} on average, and by {error.max():.2%} at most.")

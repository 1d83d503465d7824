"""Close a bridge, or any roads, in SUMO, and map the flows before and after.

    trajsim demo
    python examples/bridge_closure.py trajsim-demo/berlin.trajsim closure.png [EDGE ... | AREA.geojson]

With no roads named, it closes the busiest street in both directions.
"""

import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from matplotlib.figure import Figure

import trajsim
import trajsim_sumo
from trajsim import maps, roads_at

model = trajsim.load(sys.argv[1])
picture = sys.argv[2]
bridge = sys.argv[3:]
network = model.network
morning = {"begin": "07:00", "end": "09:00", "seed": 1}
if not bridge:
    ends = np.sort([network.tables.from_junction, network.tables.to_junction], axis=0).T
    bridge = network.edge_ids.filter((ends == ends[model.generate(**morning).flows().argmax()]).all(axis=1)).to_pylist()


def driven(closures: list[trajsim_sumo.Closure]) -> np.ndarray:
    """How many vehicles SUMO drove along each road."""
    with tempfile.TemporaryDirectory() as folder:
        routes = Path(folder) / "driven.xml"
        options = ["--vehroute-output", routes, "--vehroute-output.last-route", "--no-warnings"]
        print(trajsim_sumo.simulate(model, closures=closures, sumo_options=options, **morning))
        edges = [edge for route in ElementTree.parse(routes).iter("route") for edge in route.attrib["edges"].split()]
    return np.bincount(network.index_of(edges), minlength=len(network))


before = driven([])
after = driven([trajsim_sumo.Closure(bridge)])
closed = roads_at(network, bridge)
print(f"vehicles on the closed roads: {before[closed].sum()} before, {after[closed].sum()} after")

figure = Figure(figsize=(14, 4.8), layout="constrained")
panels = figure.subplots(1, 3)
extent = maps.busy_extent(network, before)
for axes, title in zip(panels, ("Before", "After", "Change"), strict=True):
    maps.draw_streets(axes, network, extent, title)
    axes.plot(*network.centre_xy[closed].T, "x", color="tab:green", markersize=11, markeredgewidth=2.5, zorder=5)
maps.draw_flows(panels[0], network, before, before.max())
figure.colorbar(maps.draw_flows(panels[1], network, after, before.max()), label="vehicles", shrink=0.6)
change = after - before
figure.colorbar(
    maps.draw_difference(panels[2], network, change, max(abs(change).max(), 1)), label="vehicles", shrink=0.6
)
figure.savefig(picture, dpi=110)

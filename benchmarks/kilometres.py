"""Real cab logs with their empty driving, and a cut-out of the city: do the kilometres survive?"""

import tarfile

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim import sumo_programs

DOWNTOWN = np.array([[-122.415], [37.785]])
HALF_WIDTH_M = 900

options = parser(__doc__).parse_args()
options.work.mkdir(parents=True, exist_ok=True)
net = options.data / "sf.net.xml.gz"
network = trajsim.read_network(net)

with tarfile.open(options.data / "cabs.tar.xz") as archive:
    archive.extractall(options.work, filter="data")
cabs = trajsim.match(trajsim.read_traces(options.work / "cabs"), network, fares_only=False)
print_table(trajsim.TSTrajGen().fit(cabs).summary["check"])

centre = network.to_xy(*DOWNTOWN)[0]
box = ",".join(map(str, [*(centre - HALF_WIDTH_M), *(centre + HALF_WIDTH_M)]))
sumo_programs.run("netconvert", "-s", net, "--keep-edges.in-boundary", box, "-o", options.work / "cut.net.xml")
cut_out = trajsim.read_network(options.work / "cut.net.xml")
fares = trajsim.read_traces(options.data / "gps.parquet")
inside_m = network.length_m * np.isin(network.tables.edge_ids, cut_out.tables.edge_ids)
km = {
    "matched on the whole map": inside_m[trajsim.match(fares, network).edges].sum() / 1000,
    "matched on the cut-out": trajsim.match(fares, cut_out).distance_m.sum() / 1000,
}
print_table({name: {"km inside the cut-out": round(each)} for name, each in km.items()})

"""Meet detector counts with learned routes: trajsim proposes them, and SUMO's routeSampler picks among them.

    trajsim demo
    python examples/detector_counts.py trajsim-demo/berlin.trajsim out/counts [COUNTS.xml]

COUNTS.xml is SUMO edge data with an `entered` count per edge. Without it, counts are simulated for 07:00 to 08:00.
"""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import trajsim
from trajsim import sumo_programs

model = trajsim.load(sys.argv[1])
folder = Path(sys.argv[2])
trajsim.export(model.stream(10_000, seed=1), "sumo", folder)

counts = Path(sys.argv[3]) if len(sys.argv) > 3 else folder / "simulated-counts.xml"
if len(sys.argv) <= 3:
    flows = model.generate(begin="07:00", end="08:00", scale=1.4, seed=2).flows()
    data = ElementTree.Element("data")
    interval = ElementTree.SubElement(data, "interval", id="morning", begin="25200", end="28800")
    for road in np.argsort(-flows)[:100:5]:
        ElementTree.SubElement(interval, "edge", id=model.network.tables.edge_ids[road], entered=str(flows[road]))
    ElementTree.ElementTree(data).write(counts)

sampler = sumo_programs.sumo_home() / "tools" / "routeSampler.py"
fitted = folder / "fitted.rou.xml"
files = ["--route-files", folder / "trips.rou.xml", "--edgedata-files", counts, "--output-file", fitted]
# --weighted keeps popular routes popular; without it every distinct route is as likely as any other.
options = ["--weighted", "--attributes", 'departLane="best" departSpeed="max"']
subprocess.run([sys.executable, sampler, *files, *options], check=True, env=sumo_programs.environment())
print(f"Drive them with: sumo -c {folder / 'scenario.sumocfg'} --route-files {fitted} --begin 25200")

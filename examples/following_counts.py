"""A digital twin in small: today is quieter than usual, and the demand finds that out from a few detectors.

    trajsim demo
    python examples/following_counts.py trajsim-demo/berlin.trajsim

Today's traffic is simulated here. With real detectors, their own program would write the file.
"""

import sys
import tempfile
from pathlib import Path

import libsumo as traci

import trajsim
from trajsim_sumo import DemandInjector

model = trajsim.load(sys.argv[1])
today = model.generate(begin="07:00", end="08:00", scale=0.5, seed=7)
detectors = today.flows().argsort()[::-1][:120:10]
edges = model.network.edge_ids.take(detectors).to_pylist()
minute = trajsim.clock.to_local(today.depart_ms, today.timezone) // 60_000 % 60

with tempfile.TemporaryDirectory() as folder:
    model.network.save(net := Path(folder) / "city.net.xml")
    (feed := Path(folder) / "counts.csv").write_text("edge,begin,end,count\n")
    traci.start(["sumo", "-n", str(net), "--begin", "25200", "--no-step-log", "--no-warnings"])
    injector = DemandInjector(traci, model, end="08:00").attach()
    injector.follow(feed)
    for begin in range(0, 50, 10):
        before = injector.counts["generated"]
        for _ in range(600):
            traci.simulationStep()
        real = today[minute // 10 == begin // 10]
        print(f"07:{begin:02}  real trips {len(real):3}, injected {injector.counts['generated'] - before:3}")
        with feed.open("a") as file:
            for edge, count in zip(edges, real.flows()[detectors], strict=True):
                file.write(f"{edge},07:{begin:02},07:{begin + 10},{count}\n")
    traci.close()

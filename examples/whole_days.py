"""Learn whole days from simulated people in Berlin, then let new people walk, cycle and drive in SUMO.

python examples/whole_days.py out/days
"""

import sys
from collections import Counter
from pathlib import Path

import trajsim
import trajsim_sumo
from trajsim import demo

folder = Path(sys.argv[1])
network = demo.berlin()
traces = trajsim.read_traces(demo.simulated_people(network, people=120, days=4, seed=0))
days = trajsim.to_days(traces, cell_m=200, slot_minutes=10)  # small cells, as this network is 2 km across
model = trajsim.CSGAN(cluster="E", k=3, epochs=15, adversarial_rounds=1).fit(days, network=network)
model.save(folder / "days.trajsim")
print("modalities:", model.summary["modalities"])

trips = model.generate(300, seed=1)  # 300 people
print("trips by mode:", dict(Counter(trips.extras["mode"].to_pylist())))
trajsim.export(trips, ["sumo", "geojson"], folder)
counts = trajsim_sumo.simulate(trips)
print(f"{counts['arrived']} of {len(trips)} arrived; watch them with: sumo-gui -c {folder / 'scenario.sumocfg'}")

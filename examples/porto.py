"""Learn Porto's taxi trips, and export new ones for SUMO.

Download train.csv of the ECML/PKDD 2015 taxi challenge (doi:10.24432/C55W25; 1.7 million trips), then:

    python examples/porto.py train.csv "Porto, Portugal" out/porto

The second argument is anything that `trajsim network` takes. A place name is downloaded from OpenStreetMap.
"""

import sys
from pathlib import Path

import trajsim

gps = sys.argv[1]
streets = sys.argv[2]
folder = Path(sys.argv[3])
with trajsim.show_progress():
    network = trajsim.build_network(streets)
    trips = trajsim.match(trajsim.read_traces(gps), network)
    print(trips.report)
    trips.save(folder / "matched.parquet")
    model = trajsim.TSTrajGen().fit(trips)
    model.save(folder / "porto.trajsim")
    print(trajsim.export(model.stream(2000, seed=1), ["sumo", "geojson"], folder))

"""Calibrate a model to detector counts, and validate it at detectors that it has not seen.

    trajsim demo
    python examples/detector_counts.py trajsim-demo/berlin.trajsim out/counts [COUNTS]

COUNTS is any file that `trajsim calibrate` takes. Without it, counts are simulated for 07:00 to 08:00.
"""

import sys
from pathlib import Path

import numpy as np

import trajsim

model = trajsim.load(sys.argv[1])
folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)

path = Path(sys.argv[3]) if len(sys.argv) > 3 else folder / "simulated-counts.csv"
if len(sys.argv) <= 3:
    flows = model.generate(begin="07:00", end="08:00", scale=1.4, seed=2).flows()
    rows = [f"{model.network.tables.edge_ids[road]},07:00,08:00,{flows[road]}\n" for road in np.argsort(-flows)[:120:4]]
    path.write_text("".join(["edge,begin,end,count\n", *rows]))

counts = trajsim.read_counts(path, model.network)
calibrated = trajsim.calibrate(model, counts=counts[counts.site % 4 > 0], simulate=False)  # validating runs SUMO
calibrated.save(folder / "calibrated.trajsim")
validation = trajsim.validate(calibrated, counts)
trajsim.write_report(validation, folder / "validation.html", title="Validation against counts")
for sites in ("fitted_sites", "left_out_sites"):
    print(f"{sites}: {validation.report[sites]['geh_under_5']:.0%} have a GEH under 5")

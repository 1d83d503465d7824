"""Calibrate real cities to their counts, and print the scores on streets that were left out in turn.

Roanoke is calibrated too if a folder `roanoke` lies beside the data, with roanoke.net.xml.gz, counts.csv and
zones.geojson.
"""

from harness import ours, parser, print_table, trained_model

options = parser(__doc__).parse_args()
data = options.data
roanoke = data.parent / "roanoke"
sf_counts = "--counts", data / "counts.csv"
runs = {
    "San Francisco, with its taxis": [trained_model(data, options.work), *sf_counts],
    "San Francisco, without GPS": ["--net", data / "sf.net.xml.gz", *sf_counts, "--no-simulate"],
}
if roanoke.exists():
    inputs = "--counts", roanoke / "counts.csv", "--zones", roanoke / "zones.geojson"
    runs["Roanoke, with its zones"] = ["--net", roanoke / "roanoke.net.xml.gz", *inputs]
rows = {}
for name, arguments in runs.items():
    run = ours("calibrate", *arguments, "-o", options.work / "calibrated.trajsim")
    scores = {each: run.result["left_out_streets"][each] for each in ("r2", "error_over_total", "flow_over_count")}
    rows[name] = scores | {"verdict": run.result["verdict"], "rests on": run.result["rests_on"]} | run.cost
print_table(rows)

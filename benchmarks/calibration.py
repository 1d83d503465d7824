"""Calibrate San Francisco to its counts with a third of the streets held back, beside SUMO's routeSampler."""

import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from harness import ours, parser, print_table, timed, trained_model

import trajsim
from trajsim import sumo_programs
from trajsim.data import count_scores

CANDIDATES = 50_000
REACH_M = 3500

options = parser(__doc__).parse_args()
work = options.work
net_file = options.data / "sf.net.xml.gz"
model_file = trained_model(options.data, work)
city = trajsim.read_network(net_file)
counts = pd.read_csv(options.data / "counts.csv", dtype={"edge": str})
rng = np.random.default_rng(0)
is_held_back = counts["street"].isin(rng.permutation(np.array(counts["street"].unique()))[::3])
counts[~is_held_back].to_csv(work / "fitted.csv", index=False)
rows = {}


def scored(hour: str, flows: np.ndarray) -> dict[str, float]:
    held, fitted = (counts[rows & (counts["begin"] == hour)] for rows in (is_held_back, ~is_held_back))
    scores, own = (
        count_scores(1.0 * flows[city.index_of(each["edge"])], each["count"].to_numpy()) for each in (held, fitted)
    )
    return {name: scores[name] for name in ("r2", "error_over_total", "geh_under_5")} | {"fitted": own["geh_under_5"]}


for name, source in (("trajsim", [model_file]), ("trajsim without GPS", ["--net", net_file])):
    run = ours("calibrate", *source, "--counts", work / "fitted.csv", "-o", work / "calibrated.trajsim")
    validation = trajsim.validate(trajsim.load(work / "calibrated.trajsim"), options.data / "counts.csv")
    ranges = {"within the range": validation.report["left_out_sites"]["within_the_80_percent_range"]}
    for hour in (8, 17):
        rows[f"{name}, {hour:02d}:00"] = scored(f"{hour:02d}:00", validation.road_flows[0, hour]) | ranges | run.cost

weight = city.length_m * city.main_part
ends = rng.choice(len(city), (2, 8 * CANDIDATES), p=weight / weight.sum())
apart_m = np.linalg.norm(city.centre_xy[ends[0]] - city.centre_xy[ends[1]], axis=1)
ends = np.array(city.tables.edge_ids)[ends[:, rng.random(len(apart_m)) < np.exp(-apart_m / REACH_M)][:, :CANDIDATES]]
trips = "".join(f'<trip id="{n}" depart="0" from="{a}" to="{b}"/>' for n, (a, b) in enumerate(ends.T))
(work / "candidates.xml").write_text(f"<routes>{trips}</routes>")
evening = counts[~is_held_back & (counts["begin"] == "17:00")]
edges = "".join(
    f'<edge id="{each.edge}" entered="{each[1]}"/>' for each in evening[["edge", "count"]].itertuples(index=False)
)
(work / "counts.xml").write_text(f'<data><interval begin="61200" end="64800">{edges}</interval></data>')
settings = sumo_programs.environment()
# The manual advises varied routes and the optimiser. Without a minimum, it meets counts by trips that pass only one.
for name, routing, sampling in (
    ("routeSampler", ["--routing-algorithm", "CH"], []),
    (
        "routeSampler, tuned",
        ["--routing-algorithm", "astar", "--weights.random-factor", 2],
        ["--optimize", "full", "--minimize-vehicles", 0.5],
    ),
):
    routed = timed(
        sumo_programs.program("duarouter"), "-n", net_file, "-r", work / "candidates.xml", "-o", work / "routes.xml",
        "--routing-threads", 2, "--ignore-errors", "--no-warnings", *routing, env=settings,
    )  # fmt: skip
    sampled = timed(
        sys.executable, sumo_programs.sumo_home() / "tools" / "routeSampler.py", "-r", work / "routes.xml",
        "--edgedata-files", work / "counts.xml", "-o", work / "sampled.xml", *sampling, env=settings,
    )  # fmt: skip
    used = (
        each.attrib["edges"].split() for _, each in ElementTree.iterparse(work / "sampled.xml") if each.tag == "route"
    )
    flows = np.bincount(city.index_of(edge for route in used for edge in route), minlength=len(city))
    rows[f"{name}, 17:00"] = scored("17:00", flows) | {
        "seconds": routed.seconds + sampled.seconds,
        "peak GB": max(routed.peak_gb, sampled.peak_gb),
    }
print_table(rows, ["r2", "error_over_total", "geh_under_5", "fitted", "within the range", "seconds", "peak GB"])

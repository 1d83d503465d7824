"""What blurring hides and costs: made-up commuters among real fares, and fleets of commuters alone."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim.evaluation.metrics import city_scores

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from commuters import commuters, standing_out

DAY_MS = 86_400_000

options = parser(__doc__).parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))
rows = {}
for fares, people in ((20_000, 10), (0, 200), (0, 3), (len(train), 0)):
    trips = train[np.random.default_rng(0).permutation(len(train))[:fares]]
    homes = np.empty(0, int)
    if people:
        planted, (homes, _, _) = commuters(network, people, days=14)
        days_later = train.depart_ms.min() // DAY_MS - planted.depart_ms.min() // DAY_MS
        trips = trajsim.Trips.concat([trips, replace(planted, depart_ms=planted.depart_ms + days_later * DAY_MS)])
    for keep_habits in (False, True):
        model = trajsim.LogitModel().fit(trips, keep_habits=keep_habits)
        check = model.summary["check"]
        rows[f"{fares} fares, {people} commuters, {'kept' if keep_habits else 'blurred'}"] = {
            "homes that stand out": int(standing_out(3 * model.demand.end_weight[0], network, homes).sum()),
            "flow_r2": city_scores(test if fares else trips, model.generate(50_000, seed=1))["flow_r2"],
            **{name: pair["generated"] / pair["real"] for name, pair in check.items() if "real" in pair},
        }
print_table(rows)

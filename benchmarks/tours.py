"""Tours beside the real vehicles that they were learned from: tours.py GPS NET. Cabs keep their empty driving."""

import argparse
import time

import numpy as np
import pandas as pd
from harness import print_table

import trajsim
from trajsim import clock
from trajsim.evaluation.metrics import flow_r2, jsd


def figures_of(trips: trajsim.Trips, day: np.ndarray) -> dict[str, float]:
    legs = pd.DataFrame({"vehicle": trips.extras["person_id"].to_pylist(), "day": day, "km": trips.driven_m / 1000})
    legs = legs.assign(depart=trips.depart_ms / 1000, seconds=trips.duration_s).sort_values("depart")
    days = legs.groupby(["vehicle", "day"])
    dwell_s = (days["depart"].shift(-1) - legs["depart"] - legs["seconds"]).dropna()
    km = days["km"].sum()
    return {
        "vehicles a day": len(km) / len(np.unique(day)),
        "stops": len(dwell_s) / len(km),
        "mean dwell, s": dwell_s.mean(),
        "median dwell, s": dwell_s.median(),
        "mean km": km.mean(),
        **{f"km, {share:.0%}": km.quantile(share) for share in (0.1, 0.25, 0.5, 0.75, 0.9)},
    }


arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("gps")
arguments.add_argument("net")
options = arguments.parse_args()
traces = trajsim.read_traces(options.gps)
real = trajsim.match(traces, trajsim.read_network(options.net), **({"fares_only": False} if traces.marks_fares else {}))
model = trajsim.LogitModel().fit(real)
real_day = clock.local_day(real.depart_ms, real.timezone)
dates = [clock.date_of(each) for each in np.resize(np.unique(real_day), 56).tolist()]
started = time.perf_counter()
tours = [model.generate(tours=True, date=date, seed=seed) for seed, date in enumerate(dates)]
seconds = time.perf_counter() - started
legs = trajsim.Trips.concat([model.generate(date=date, seed=seed) for seed, date in enumerate(dates)])
made = trajsim.Trips.concat(tours)
rows = {"real": figures_of(real, real_day), "tours": figures_of(made, np.repeat(range(56), list(map(len, tours))))}
rows["ratio"] = {name: rows["tours"][name] / each for name, each in rows["real"].items()}
for name, trips in (("tours", made), ("separate legs", legs)):
    hours = jsd(*(np.bincount(each.period % 24, minlength=24) for each in (real, trips)))
    rows[name] = rows.get(name, {}) | {"flow_r2": flow_r2(real, trips), "hour_jsd": hours}
rows["tours"]["seconds"] = seconds
print_table(rows)

"""The utility of private releases of train.parquet, by unit and epsilon, beside their own ranges.

A release's trips are a working day's. The test trips are of a Saturday, a Sunday and a Monday, so the model also draws
those three days. The morning peak is set beside that of the training days, as the test trips have only one.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim.evaluation.metrics import flow_r2

TERMS = [("person", 0.5), *3 * [("person", 1)], ("person", 2), *2 * [("person", 4)], ("person-day", 1), ("trip", 1)]
PERIOD = "2008-05-17..2008-05-30"
DAYS, WORKING_DAYS = 14, 10

options = parser(__doc__).parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))
working = train[train.period < 24]


def morning(trips: trajsim.Trips) -> trajsim.Trips:
    return trips[(trips.period >= 7) & (trips.period < 10)]


def scores_of(unit: str, epsilon: float) -> dict[str, object]:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terms = {"epsilon": epsilon, "delta": 1e-6, "unit": unit, "period": PERIOD, "ledger": folder / "ledger"}
        manifest = trajsim.release(train, folder / "out", n=20_000, **terms)
        seconds = round(time.perf_counter() - started)
        trips = trajsim.read_trips(folder / "out/trips.parquet", network)
        model = trajsim.load(folder / "out/model.trajsim")
    same_days = trajsim.Trips.concat(
        [
            model.generate(date=date, scale=0.5, seed=at)
            for at, date in enumerate(("2008-05-31", "2008-06-01", "2008-06-02"))
        ]
    )
    roads = manifest["ranges"]["main_roads"]
    flow = trips.flows() * manifest["trips_on"]["working_day"] / len(trips)
    error = np.abs(flow - working.flows() / WORKING_DAYS)[np.argsort(-flow)[: roads["count"]]]
    return {
        "flow_r2, test days": flow_r2(test, same_days),
        "flow_r2, its trips": flow_r2(test, trips),
        "its trips, working days": flow_r2(working, trips),
        "morning": flow_r2(morning(working), morning(trips)),
        "morning, test Monday": flow_r2(morning(test), model.generate(20_000, begin="07:00", end="10:00")),
        "volume": manifest["trips_per_day"] * DAYS / len(train),
        "duration": float(trips.duration_s.mean() / working.duration_s.mean()),
        "distance": float(trips.distance_m.mean() / working.distance_m.mean()),
        "range of flows": roads["within_per_day"] / roads["mean_flow_per_day"],
        "roads within it": float(np.mean(error <= roads["within_per_day"])),
        "grades": "/".join(
            manifest["ranges"][each]["grade"] for each in ("main_roads", "morning_peak", "evening_peak")
        ),
        "seconds": seconds,
    }


rows = {
    "the training trips": {"flow_r2, test days": flow_r2(test, train), "flow_r2, its trips": flow_r2(test, working)}
}
rows["the training trips"]["morning, test Monday"] = flow_r2(morning(test), morning(working))
for number, (unit, epsilon) in enumerate(TERMS):
    try:
        row = scores_of(unit, epsilon)
    except trajsim.TrajsimError as error:
        row = {"refused": str(error)}
    rows[f"{number + 1}: {unit}, {epsilon}"] = row
print_table(rows)

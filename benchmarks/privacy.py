"""The utility of private releases of train.parquet on test.parquet, by unit and epsilon, beside their own ranges."""

import tempfile
import time
from pathlib import Path

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim.evaluation.metrics import city_scores

EPSILONS = {"person": (0.5, 1, 2, 4), "person-day": (1,), "trip": (1,)}
PERIOD = "2008-05-17..2008-05-30"
DAYS = 14

options = parser(__doc__).parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))


def scores_of(unit: str, epsilon: float) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terms = {"epsilon": epsilon, "delta": 1e-6, "unit": unit, "period": PERIOD, "ledger": folder / "ledger"}
        manifest = trajsim.release(train, folder / "out", n=20_000, **terms)
        trips = trajsim.read_trips(folder / "out/trips.parquet", network)
    roads = manifest["ranges"]["main_roads"]
    flow = trips.flows() * manifest["trips_per_day"] / len(trips)
    error = np.abs(flow - train.flows() / DAYS)[np.argsort(-flow)[: roads["count"]]]
    return {
        "flow_r2": city_scores(test, trips)["flow_r2"],
        "volume": manifest["trips_per_day"] * DAYS / len(train),
        "duration": float(trips.duration_s.mean() / train.duration_s.mean()),
        "distance": float(trips.distance_m.mean() / train.distance_m.mean()),
        "range of flows": roads["within_per_day"] / roads["mean_flow_per_day"],
        "roads within it": float(np.mean(error <= roads["within_per_day"])),
        "grade": roads["grade"],
    }


rows = {}
for unit, epsilons in EPSILONS.items():
    for epsilon in epsilons:
        started = time.perf_counter()
        try:
            row = scores_of(unit, epsilon)
        except trajsim.TrajsimError as error:
            row = {"refused": str(error)}
        rows[f"{unit}, {epsilon}"] = row | {"seconds": round(time.perf_counter() - started)}
print_table(rows)

"""The utility of private releases of train.parquet on test.parquet, by unit and epsilon; and one audit."""

import tempfile
import time
from pathlib import Path

from harness import parser, print_table
from matplotlib.figure import Figure

import trajsim
from trajsim.evaluation.metrics import city_scores

UNITS = ("trip", "person-day", "person")
EPSILONS = (0.5, 1, 2, 4, 8)


def released(trips: trajsim.Trips, unit: str, epsilon: float) -> trajsim.Trips:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trajsim.release(
            trips, folder / "out", epsilon=epsilon, delta=1e-6, unit=unit, ledger=folder / "ledger", n=20_000
        )
        return trajsim.read_trips(folder / "out/trips.parquet", trips.network)


options = parser(__doc__).parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))
members, control = trajsim.split(train, unit="trip", seed=0)
print(trajsim.audit(released(members, "trip", 1), members, control, unit="trip"), flush=True)

rows = {}
figure = Figure(figsize=(5.5, 3.6), layout="constrained")
axes = figure.subplots()
for unit in UNITS:
    for epsilon in EPSILONS:
        started = time.perf_counter()
        try:
            rows[f"{unit}, {epsilon}"] = city_scores(test, released(train, unit, epsilon))
        except trajsim.TrajsimError as error:
            rows[f"{unit}, {epsilon}"] = {"refused": str(error)}
        rows[f"{unit}, {epsilon}"]["seconds"] = round(time.perf_counter() - started)
    axes.plot(EPSILONS, [rows[f"{unit}, {each}"].get("flow_r2", float("nan")) for each in EPSILONS], "o-", label=unit)
    print_table(
        rows, ["drivable", "flow_r2", "flow_jsd", "distance_jsd", "duration_ratio", "hour_jsd", "seconds", "refused"]
    )
axes.set(xscale="log", xlabel="epsilon (delta = 1e-6)", ylabel="R² of road flows on held-out trips")
axes.set_xticks(EPSILONS, labels=list(map(str, EPSILONS)))
axes.minorticks_off()
axes.legend(title="unit", frameon=False)
options.work.mkdir(parents=True, exist_ok=True)
figure.savefig(options.work / "privacy.png", dpi=110)

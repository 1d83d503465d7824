"""Adapt San Francisco's model to a rebuilt network and to a district, and put busy streets back into it."""

import numpy as np
from harness import ours, parser, print_table, trained_model

import trajsim
from trajsim import sumo_programs
from trajsim.evaluation.metrics import route_scores

options = parser(__doc__).parse_args()
work = options.work
net_file = options.data / "sf.net.xml.gz"
model_file = trained_model(options.data, work)
model = trajsim.load(model_file)
city = model.network
test = trajsim.read_trips(options.data / "test.parquet", city)
rows = {}


def adapted(name: str, *arguments: object) -> trajsim.Model:
    net = work / f"{name}.net.xml"
    if not net.exists():
        sumo_programs.run("netconvert", "-s", net_file, *arguments, "-o", net)
    run = ours("adapt", model_file, "--net", net, "-o", work / f"{name}.trajsim")
    rows[name] = run.cost | {"MB": (work / f"{name}.trajsim").stat().st_size / 1e6}
    print(name, run.result["adapted"], flush=True)
    return trajsim.load(work / f"{name}.trajsim")


def scores(of: trajsim.Model, real: trajsim.Trips) -> dict[str, float]:
    found = route_scores(real, *(of.generate(like=real, seed=seed) for seed in (1, 2)))
    return {name: found[name] for name in ("energy", "overlap")}


rebuilt = adapted("rebuilt", "--geometry.remove", "--prefix", "new")
rows["original"] = scores(model, test)
rows["rebuilt"] |= scores(rebuilt, trajsim.adapt(test, rebuilt.network))

middle = np.median(city.centre_xy[test.first_edge], axis=0)
district = adapted("district", "--keep-edges.in-boundary", ",".join(map(str, [*middle - 1200, *middle + 1200])))
whole, own = (each.generate(scale=8, seed=1) for each in (model, district))
true = whole.flows()[city.index_of(district.network.tables.edge_ids)]
clipped = trajsim.adapt(whole, district.network)
evening = [trips.depart_ms[np.isin(trips.period, (17, 18))].mean() for trips in (own, clipped)]
rows["district"] |= {
    "flow_r2": float(1 - np.sum((true - own.flows()) ** 2) / np.sum((true - true.mean()) ** 2)),
    "total": float(own.flows().sum() / true.sum()),
    "trips": len(own) / len(clipped),
    "mean entry from 17:00 to 19:00, s later": float(evening[0] - evening[1]) / 1000,
}
print_table(rows)

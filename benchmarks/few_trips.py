"""How much GPS is needed: train on random samples of train.parquet, and score on the ends of test.parquet."""

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim.evaluation.metrics import flow_r2, route_scores

VARIANTS = {
    "default": {},
    "no adversarial phase": {"adversarial_rounds": 0},
    "no attention": {"attention": False, "adversarial_rounds": 0},
    "no GAT": {"gat": False, "adversarial_rounds": 0},
}

arguments = parser(__doc__)
arguments.add_argument("--sizes", type=int, nargs="+", default=[500, 2000, 10_000, 50_000])
arguments.add_argument("--variants", nargs="+", choices=VARIANTS, default=["default"])
options = arguments.parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))
order = np.random.default_rng(0).permutation(len(train))
rows = {}
for size in options.sizes:
    for name in options.variants:
        model = trajsim.TSTrajGen(**VARIANTS[name]).fit(train[order[:size]])
        made, again = (model.generate(like=test, seed=seed) for seed in (1, 2))
        rows[f"{size:,}, {name}"] = {
            "energy": route_scores(test, made, again)["energy"],
            "flow_r2": flow_r2(test, made),
        }
print_table(rows)

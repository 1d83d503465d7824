"""Train TS-TrajGen without each of its parts in turn, and score it on the first 10,000 trips of test.parquet."""

import numpy as np
from harness import parser, print_table, trained_model

import trajsim
from trajsim.evaluation.metrics import city_scores
from trajsim.routing.similarity import energy_score, overlaps

VARIANTS = {
    "whole model": {},
    "without the adversarial phase": {"adversarial_rounds": 0},
    "... and attention": {"attention": False, "adversarial_rounds": 0},
    "... and the GAT": {"gat": False, "adversarial_rounds": 0},
    "... and the cost to go": {"cost_to_go": False, "adversarial_rounds": 0},
}

arguments = parser(__doc__)
arguments.add_argument("--device", default="auto")
options = arguments.parse_args()
network = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", network) for name in ("train", "test"))
test = test[:10_000]
rows = {}
for title, settings in VARIANTS.items():
    if settings:
        model = trajsim.TSTrajGen(**settings).fit(train, device=options.device)
    else:
        model = trajsim.load(trained_model(options.data, options.work))
    made, again = (model.generate(like=test, seed=seed) for seed in (1, 2))
    best = model.generate(like=test, decode="best")
    scores = city_scores(test, made)
    rows[title] = {
        "validation loss": model.summary["training"]["roads"]["validation_loss"]["both"],
        "energy": energy_score(test.paths, made.paths, again.paths, network.length_m),
        "overlap, best": float(np.mean(overlaps(test.paths, best.paths, network.length_m))),
        "flow_r2": scores["flow_r2"],
        "distance_ratio": scores["distance_ratio"],
    }
    print_table(rows)

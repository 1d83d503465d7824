"""Train TS-TrajGen with default settings on train.parquet, and score it on test.parquet."""

from harness import parser, print_table, trained_model

import trajsim
from trajsim.evaluation.metrics import city_scores, route_scores

options = parser(__doc__).parse_args()
model = trajsim.load(trained_model(options.data, options.work))
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", model.network) for name in ("train", "test"))
evaluation = trajsim.evaluate(model, test, train=train, seed=1)
trajsim.write_report(evaluation, options.work / "report.html", title="San Francisco taxi fares")

same_ends = evaluation.tables["same_ends"]
for decode in ("best", "two-stage"):
    made, again = (model.generate(like=test, decode=decode, seed=seed) for seed in (1, 2))
    same_ends[decode] = route_scores(test, made, again) | city_scores(test, made)
print_table(same_ends)
print_table(evaluation.tables["free"])
print_table(evaluation.tables["utility"])

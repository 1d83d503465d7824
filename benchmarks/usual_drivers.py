"""Learn the route costs of drivers without GPS from San Francisco's fares, and score them on the test fares.

That map has no signals, so a junction at which two arterial streets meet stands for one.
"""

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim.models.costs import gradient_of
from trajsim.network import streets_of
from trajsim.network.road_classes import ARTERIAL, MAIN, road_classes
from trajsim.planning.calibration.usual_drivers import COEFFICIENTS, features_of

ROUNDS = 150
BATCH = 2000

options = parser(__doc__).parse_args()
city = trajsim.read_network(options.data / "sf.net.xml.gz")
train, test = (trajsim.read_trips(options.data / f"{name}.parquet", city) for name in ("train", "test"))
is_arterial = np.isin(road_classes(city), (ARTERIAL, MAIN))
meetings = np.unique([city.tables.to_junction[is_arterial], streets_of(city, both_ways=True)[is_arterial]], axis=1)
features = features_of(city, np.bincount(meetings[0], minlength=len(city.tables.junction_xy)) > 1)
plain = trajsim.LogitRouteChoice(city)

rng = np.random.default_rng(0)
learned = np.array([1, 1, 1, 1, 10, 6, 40, 3, 3.0])
square = np.zeros(len(learned))
for done in range(ROUNDS):
    batch = train.paths.take(rng.choice(len(train), BATCH))
    hierarchy = plain.hierarchy.customise((features @ learned).clip(0.2).astype(np.float32))
    gradient = learned * (gradient_of(hierarchy, batch, np.ones(len(features), np.bool_))[0] @ features)
    square += (gradient**2 - square) / min(done + 1, 10)
    learned *= np.exp(-0.08 * (1 - done / ROUNDS) * gradient / np.sqrt(square))
print(dict(zip(COEFFICIENTS, learned.round(2).tolist(), strict=True)))


def flow_r2(route_choice: trajsim.LogitRouteChoice, real: trajsim.Trips) -> float:
    paths = route_choice.routes(real.first_edge, real.last_edge, real.period, np.arange(len(real)))
    return float(1 - np.mean((np.bincount(paths.nodes, minlength=len(city)) - real.flows()) ** 2) / real.flows().var())


choices = {"speed limits": plain} | {
    f"learned, scale {scale_s} s": trajsim.LogitRouteChoice(city, (features @ learned).clip(0.2), scale_s=scale_s)
    for scale_s in (3, 5, 7, 10, 14)
}
rows = {name: {"train": flow_r2(each, train[::10]), "test": flow_r2(each, test)} for name, each in choices.items()}
print_table(rows, ["train", "test"])

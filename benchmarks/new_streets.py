"""Train without a busy street and its trips, put the street back, and compare its flow with the real one."""

import numpy as np
from harness import parser, print_table

import trajsim
from trajsim import sumo_programs

STREETS = 10
BLOCKS = 6
TRAINING_TRIPS = 30_000

arguments = parser(__doc__)
arguments.add_argument("--real", default="test", help="the file of trips whose ends are routed")
options = arguments.parse_args()
net_file = options.data / "sf.net.xml.gz"
city = trajsim.read_network(net_file)
train = trajsim.read_trips(options.data / "train.parquet", city)
train = train[np.random.default_rng(0).permutation(len(train))]
real = trajsim.read_trips(options.data / f"{options.real}.parquet", city)[-20_000:]
flow = train.flows()


def street_from(road: int) -> list[int]:
    """The road and those straight on from it."""
    roads = [road]
    while len(roads) < BLOCKS:
        turns = np.arange(*city.graph.first[roads[-1] : roads[-1] + 2])
        if not len(turns := turns[np.abs(city.turn_angle[turns]) < 0.5]):
            break
        roads.append(int(city.graph.head[turns[flow[city.graph.head[turns]].argmax()]]))
    return roads


streets: list[list[int]] = []
for road in np.argsort(-flow * (city.speed < 20)):
    is_apart = all(np.linalg.norm(city.centre_xy[road] - city.centre_xy[each[0]]) > 700 for each in streets)
    if is_apart and len(street := street_from(road)) == BLOCKS:
        streets.append(street)
    if len(streets) == STREETS:
        break

fastest = trajsim.LogitRouteChoice(city, scale_s=0).routes(real.first_edge, real.last_edge, real.period, real.period)
rows = {}
for street in streets:
    ids = [city.tables.edge_ids[road] for road in street]
    net = options.work / f"without-{street[0]}.net.xml"
    stored = net.with_suffix(".trajsim")
    if not stored.exists():
        sumo_programs.run("netconvert", "-s", net_file, "--remove-edges.explicit", ",".join(ids), "-o", net)
        uses_it = np.add.reduceat(np.isin(train.edges, street), train.offsets[:-1]) > 0
        others = trajsim.adapt(train[~uses_it][:TRAINING_TRIPS], trajsim.read_network(net))
        trajsim.LogitModel().fit(others).save(stored)
    drawn = trajsim.adapt(trajsim.load(stored), city).generate(like=real)
    true = real.flows()[street].sum()
    rows[ids[0]] = {
        "adapted": drawn.flows()[street].sum() / true,
        "fastest": np.isin(fastest.nodes, street).sum() / true,
    }
    print(ids[0], rows[ids[0]], flush=True)
rows["mean error"] = {
    name: float(np.mean([abs(row[name] - 1) for row in rows.values()])) for name in ("adapted", "fastest")
}
print_table(rows)

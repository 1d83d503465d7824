"""Assign a district of San Francisco that is loaded until it jams, beside SUMO's duaIterate.py."""

import shutil
import sys
from contextlib import chdir

import numpy as np
from harness import ours, parser, print_table, timed, trained_model

import trajsim
from trajsim import sumo_programs
from trajsim.routing import overlaps

HALF_WIDTH_M = 600
SEEDS = (101, 102, 103)  # which neither method has seen

arguments = parser(__doc__)
arguments.add_argument("--trips", type=int, nargs="+", default=[3500, 4500, 5500], help="in a quarter of an hour")
arguments.add_argument("--rounds", type=int, default=10, help="of duaIterate.py; its own default is 50")
options = arguments.parse_args()
work = options.work.resolve()
model = trajsim.load(trained_model(options.data, work))
test = trajsim.read_trips(options.data / "test.parquet", model.network)
net = work / "jam.net.xml"
if not (work / "jam.trajsim").exists():
    middle = np.median(model.network.centre_xy[test.first_edge], axis=0)
    box = ",".join(map(str, [*middle - HALF_WIDTH_M, *middle + HALF_WIDTH_M]))
    sumo_programs.run("netconvert", "-s", options.data / "sf.net.xml.gz", "--keep-edges.in-boundary", box, "-o", net)
    trajsim.adapt(model, trajsim.read_network(net)).save(work / "jam.trajsim")
district = trajsim.load(work / "jam.trajsim")
clipped = trajsim.adapt(test, district.network)
clipped = clipped[clipped.sizes > 1]
start_ms = district.generate(1, begin="17:00", end="17:01").depart_ms[0] // 60_000 * 60_000
rows = {}


def score(name: str, trips: trajsim.Trips, real: trajsim.Trips, seconds: float | None = None) -> None:
    trips = trips[np.argsort(np.array(trips.trip_id.to_pylist(), int))]
    runs = [trajsim.loading.load(trips, mesosim=False, seed=seed) for seed in SEEDS]
    name = f"{len(real):,} trips, {name}"
    rows[name] = {
        "vehicle-hours": round(np.mean([each.vehicle_hours for each in runs])),
        "teleports": round(np.mean([each.figures["teleports"] for each in runs])),
        "overlap with the real routes": float(overlaps(trips.paths, real.paths, real.network.length_m).mean()),
    }
    rows[name] |= {"seconds": seconds} if seconds else {}
    print(name, rows[name], flush=True)


def iterated(real: trajsim.Trips) -> tuple[trajsim.Trips, float]:
    """Give the routes that duaIterate.py finds for the ends of some `real` trips, and its seconds."""
    shutil.rmtree(work / "dua", ignore_errors=True)
    (work / "dua").mkdir()
    lines = (
        f'<trip id="{row}" depart="{61_200 + (real.depart_ms[row] - start_ms) / 1000}" from="{real.route(row)[0]}" '
        f'to="{real.route(row)[-1]}" departLane="best" departSpeed="max"/>'
        for row in range(len(real))
    )
    (work / "dua" / "trips.xml").write_text("\n".join(["<routes>", *lines, "</routes>"]))
    tool = sumo_programs.sumo_home() / "tools" / "assign" / "duaIterate.py"
    words = "-n", net, "-t", "trips.xml", "-b", 61_200, "-l", options.rounds
    with chdir(work / "dua"):
        run = timed(sys.executable, tool, *words, env=sumo_programs.environment())
    last = next((work / "dua" / f"{options.rounds - 1:03d}").glob("*.rou.xml*"))
    return trajsim.read_trips(last, district.network), run.seconds


for count in options.trips:
    # Real trips, clipped to the district, all depart within a quarter of an hour.
    depart_ms = start_ms + 900_000 * np.arange(count) // count
    real = trajsim.Trips.from_routes(district.network, map(clipped.route, range(count)), depart_ms=depart_ms)
    real.save(work / f"jam-{count}.parquet")
    score("not assigned", district.generate(like=real), real)
    run = ours("assign", work / "jam.trajsim", "--like", work / f"jam-{count}.parquet", "-o", work / "assigned.parquet")
    score("trajsim assign", trajsim.read_trips(work / "assigned.parquet", district.network), real, run.seconds)
    if options.rounds:
        routes, seconds = iterated(real)
        score(f"duaIterate.py, {options.rounds} rounds", routes, real, seconds)
print_table(rows)

"""Live injection: a closure in mid-run and observed speeds in San Francisco, and its cost beside a route file."""

import sys
from dataclasses import replace
from pathlib import Path

import libsumo
import numpy as np
import traci
from harness import ours, parser, print_table, timed, trained_model, trip_infos

import trajsim
import trajsim_sumo
from trajsim import sumo_programs
from trajsim.evaluation.baselines import Baselines

# The same engine on both sides: libsumo may be a version behind the sumo program.
FROM_A_FILE = """
import sys, libsumo
libsumo.start(["sumo", *sys.argv[1:]])
while libsumo.simulation.getMinExpectedNumber():
    libsumo.simulationStep()
libsumo.close()
"""
HOURLY_MEMORY = """
import sys, libsumo, trajsim, trajsim_sumo
libsumo.start(["sumo", "--no-step-log", "--no-warnings", "-n", sys.argv[2]])
injector = trajsim_sumo.DemandInjector(libsumo, trajsim.load(sys.argv[1]), n=int(sys.argv[3])).attach()
for hour in range(1, 25):
    libsumo.simulationStep(3600.0 * hour)
    print(int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) // 1000)
"""


def grid_city(work: Path, count: int) -> Path:
    """A model of simulated trips all day on a two-lane grid.

    So many vehicles jam San Francisco's taxi streets, and a jam is so slow to simulate that it would hide our cost.
    """
    net = work / "grid.net.xml"
    rng = np.random.default_rng(0)
    sumo_programs.run("netgenerate", "--grid", "--grid.number", 12, "--grid.length", 200, "-L", 2, "-o", net)
    network = trajsim.read_network(net)
    routes = [[edge] for edge in rng.choice(network.tables.edge_ids, 10_000)]
    ends = trajsim.Trips.from_routes(network, routes, depart_ms=rng.integers(86_400_000, size=10_000))
    unrouted = replace(ends[::2], edges=ends.edges, offsets=ends.offsets[::2])
    model = trajsim.TSTrajGen(epochs=0.3, adversarial_rounds=0).fit(Baselines(network).fastest(unrouted))
    model.save(work / "grid.trajsim")
    model.generate(count).save(work / "day.parquet")
    return net


def cost(data: Path, work: Path, count: int) -> None:
    net = grid_city(work, count)
    ours("export", work / "day.parquet", "--net", net, "--sumo", "-o", work / "day")
    quiet = ["--no-warnings", "--tripinfo-output"]
    scenario = ["-c", work / "day/scenario.sumocfg", "--no-step-log"]
    runs = {
        "from the file": timed(sys.executable, "-c", FROM_A_FILE, *scenario, *quiet, work / "file.xml"),
        "live": ours("simulate", work / "day.parquet", "--net", net, "--", *quiet, work / "live.xml"),
    }
    print_table({name: run.cost for name, run in runs.items()}, ["seconds", "CPU seconds"])
    file, live = (
        {(each["id"], each["arrival"]) for each in trip_infos(work / f"{way}.xml")} for way in ("file", "live")
    )
    print(f"{len(file & live):,} of {len(file):,} arrivals are the same. {runs['live'].result}", flush=True)
    hourly = timed(sys.executable, "-c", HOURLY_MEMORY, work / "grid.trajsim", net, count).stdout.split()[-24:]
    print("Resident MB after each hour, drawing from the model:", *hourly, flush=True)


def closure(data: Path, work: Path, count: int) -> None:
    model = trained_model(data, work)
    net = data / "sf.net.xml.gz"
    loaded = trajsim.load(model)
    trips = loaded.generate(count // 25, begin="18:00", end="19:00")
    edges = loaded.network.edge_ids.take(np.argsort(-trips.flows())[:5]).to_pylist()
    for sumo in (libsumo, traci):
        sumo.start([sumo_programs.program("sumo"), "-n", str(net), "-b", "64800", "--no-step-log", "--no-warnings"])
        injector = trajsim_sumo.DemandInjector(sumo, trips, router=loaded).attach()
        entered = set()

        def present(sumo=sumo) -> set[tuple[str, str]]:
            return {(edge, vehicle) for edge in edges for vehicle in sumo.edge.getLastStepVehicleIDs(edge)}

        sumo.simulationStep(66_000.0)
        injector.close_roads(edges)
        before = present()
        for _ in range(1200):
            sumo.simulationStep()
            entered |= present() - before
        injector.reopen_roads()
        while injector.active:
            sumo.simulationStep()
        print(f"{sumo.__name__}: {len(entered)} entered the closed roads. {injector.counts}", flush=True)
        sumo.close()


def speeds(data: Path, work: Path, count: int) -> None:
    model = trained_model(data, work)
    net = data / "sf.net.xml.gz"
    rows = {}
    window = ["--begin", "18:00", "--end", "19:00", "-n", 1000]
    ours("generate", model, *window, "-o", work / "hour.parquet")
    network = trajsim.load(model).network
    real = trajsim.read_trips(net.with_name("train.parquet"), network)
    rows["observed, 18:00 to 19:00"] = {"mean s": float(real.duration_s[real.period % 24 == 18].mean())}
    for flags in ([], ["--observed-speeds"]):
        ours("export", model, "--sumo", *window, *flags, "-o", work / "hour")
        sumo_programs.run("sumo", "-c", work / "hour/scenario.sumocfg", "--tripinfo-output", work / "export.xml")
        ours("simulate", model, *window, *flags, "--", "--tripinfo-output", work / "simulate.xml")
        for way in ("export", "simulate"):
            durations = [float(each["duration"]) for each in trip_infos(work / f"{way}.xml")]
            rows[" ".join([way, *flags])] = {"mean s": float(np.mean(durations))}
    print_table(rows)


PARTS = {part.__name__: part for part in (closure, speeds, cost)}
arguments = parser(__doc__)
arguments.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
arguments.add_argument("-n", type=int, default=100_000)
options = arguments.parse_args()
for name in options.only:
    PARTS[name](options.data, options.work, options.n)

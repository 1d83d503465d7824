"""Set the queue model beside microscopic SUMO, on published scenarios with their own demand."""

import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from harness import parser, print_table, trained_model, trip_infos

import trajsim
from trajsim import sumo_configuration, sumo_programs
from trajsim.loading import LinkFlows, load
from trajsim.loading.loader import Loader

SEEDS = range(3)
LONGEST = 10


def in_sumo_itself(true: Path, network: trajsim.RoadNetwork, folder: Path, seed: int) -> tuple[dict, np.ndarray, float]:
    """Run the scenario `true` as it was published. Give each vehicle's seconds, each road's queue, and the run's time.

    A road's queue is the mean number of vehicles that stand on it, in its worst quarter of an hour.
    """
    (folder / "meter.xml").write_text('<additional><edgeData id="q" file="roads.xml" period="900"/></additional>')
    additional = [*trajsim.Scenario.read(true).files("additional-files"), folder / "meter.xml"]
    run = "sumo", "-c", true, "-W", "--no-step-log", "--end", -1, "--seed", seed
    started = time.perf_counter()
    sumo_programs.run(*run, "--tripinfo-output", folder / "trips.xml")
    run_s = time.perf_counter() - started
    routes = "--vehroute-output", folder / "true.rou.xml", "--vehroute-output.intended-depart"
    sumo_programs.run(*run, "-a", ",".join(map(str, additional)), *routes, "--vehroute-output.last-route")
    seconds = {
        each["id"]: float(each["duration"]) + float(each["departDelay"]) for each in trip_infos(folder / "trips.xml")
    }
    queue = np.zeros(len(network))
    for each in ElementTree.parse(folder / "roads.xml").iter("edge"):
        road = network.index_of([each.attrib["id"]])[0]
        queue[road] = max(queue[road], float(each.get("waitingTime", 0)) / 900)
    return seconds, queue, run_s


def queues_of(flows: LinkFlows) -> np.ndarray:
    """Give each road's mean number of delayed vehicles, in its worst quarter of an hour."""
    roads = flows.roads(900)
    worst = (roads.vehicles * roads.delay_s / 900).groupby(roads.road).max()
    return worst.reindex(range(len(flows.trips.network)), fill_value=0).to_numpy()


def truth_of(true: Path, own: Path, folder: Path) -> tuple[trajsim.Trips, float, np.ndarray, float]:
    """Give the trips that the scenario `true` has beyond its `own`, with SUMO's hours, queues and time for them."""
    folder.mkdir(parents=True, exist_ok=True)
    network = trajsim.read_network(sumo_configuration.network_in(true))
    seconds, queues, run_s = zip(*(in_sumo_itself(true, network, folder, seed) for seed in SEEDS), strict=True)
    theirs = {
        each.get("id")
        for file in trajsim.Scenario.read(own).files("route-files")
        for each in ElementTree.parse(file).iter()
    }
    trips = trajsim.read_trips(folder / "true.rou.xml", network, routes_checked=False)
    trips = trips[np.array([name not in theirs for name in trips.trip_id.to_pylist()])].sorted()
    hours = np.mean([sum(each[name] for name in trips.trip_id.to_pylist()) for each in seconds]) / 3600
    return trips, hours, np.mean(queues, axis=0), min(run_s)


def scores(trips: trajsim.Trips, hours: float, queues: np.ndarray, run_s: float, sumocfg: Path) -> dict[str, float]:
    loader = Loader(trips.network, trajsim.loading.LoadOptions(sumocfg=sumocfg))
    trips = loader.vehicles_of(trips)
    loader.in_queues(trips, 0)
    started = time.perf_counter()
    runs = [loader.in_queues(trips, seed) for seed in SEEDS]
    seconds = (time.perf_counter() - started) / len(runs)
    ours = np.mean([queues_of(each) for each in runs], axis=0)
    return {
        "hours in SUMO": hours,
        "ours over SUMO's": np.mean([each.vehicle_hours for each in runs]) / hours,
        "of its ten longest queues": len(set(np.argsort(-ours)[:LONGEST]) & set(np.argsort(-queues)[:LONGEST])),
        "times as fast": round(run_s / seconds),
    }


def with_its_types(true: Path, own: Path, folder: Path) -> Path:
    """Write the scenario `own` into a `folder`, without an end, and with the types of the demand in `true`."""
    scenario = trajsim.Scenario.read(own)
    types = ElementTree.Element("additional")
    for file in set(trajsim.Scenario.read(true).files("route-files")) - set(scenario.files("route-files")):
        types.extend(ElementTree.parse(file).getroot().findall("vType"))
    ElementTree.ElementTree(types).write(folder / "types.xml")
    settings = {name: scenario.settings.get(name) for name in ("net-file", "route-files", "begin")}
    settings["additional-files"] = ",".join(map(str, [*scenario.files("additional-files"), folder / "types.xml"]))
    lines = "".join(f'<{name} value="{value}"/>' for name, value in settings.items() if value)
    (folder / "own.sumocfg").write_text(f"<configuration>{lines}</configuration>")
    return folder / "own.sumocfg"


def san_francisco(data: Path, work: Path) -> dict[str, object]:
    """Load an hour of 200,000 vehicles, of a model that is calibrated to the city's counts."""
    if not (work / "sf-counted.trajsim").exists():
        model = trajsim.calibrate(trajsim.load(trained_model(data, work)), counts=data / "counts.csv", simulate=False)
        model.save(work / "sf-counted.trajsim")
    trips = trajsim.load(work / "sf-counted.trajsim").generate(200_000, begin="17:00", end="18:00")
    started = time.perf_counter()
    flows = load(trips, simulate=False)
    return {"seconds": time.perf_counter() - started, "hours": flows.vehicle_hours, "verdict": flows.figures["verdict"]}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("scenarios", type=Path, nargs="*", help="each with own.sumocfg beside it: without its cars")
    options = arguments.parse_args()
    rows = {}
    for true in map(Path.resolve, options.scenarios):
        own = true.parent / "own.sumocfg"
        folder = options.work.resolve() / true.parent.name
        rows[true.parent.name] = scores(*truth_of(true, own, folder), with_its_types(true, own, folder))
    print_table(rows)
    print_table({"San Francisco": san_francisco(options.data, options.work)})

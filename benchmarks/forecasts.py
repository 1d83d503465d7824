"""Add a development to a scenario's true demand, drive both in SUMO, and set a model's forecast beside the change.

The development has 300 arrivals and 200 departures in three quarters of an hour, on a quiet street that a seed
chooses. In the truth, which SUMO routes, its other ends are those of the true trips that begin or end within 500 m.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from harness import print_table, trip_infos

import trajsim
from trajsim import clock, sumo_programs
from trajsim.evaluation.intervals import half_width

TRIPS = {"arrivals": 300, "departures": 200}
SEEDS = 6


def driven(scenario: Path, seed: int, *options: object) -> list[dict[str, str]]:
    """Drive a `scenario` with a `seed` and any `options` until all have arrived, and give its trips."""
    with tempfile.NamedTemporaryFile(suffix=".xml") as info:
        settings = "--end", -1, "--seed", seed, "--tripinfo-output", info.name
        sumo_programs.run("sumo", "-c", scenario, "-W", "--no-step-log", *options, *settings)
        return trip_infos(Path(info.name))


def hours_of(runs: list[list[dict[str, str]]]) -> np.ndarray:
    return np.array([sum(float(each["duration"]) + float(each["departDelay"]) for each in run) / 3600 for run in runs])


def by_hand(network: trajsim.RoadNetwork, access: int, ends: list[np.ndarray], begin_s: int, path: Path) -> None:
    """Write the development's trips at `path`, between the street of an `access` and some `ends`."""
    rng = np.random.default_rng(access)
    ids = network.tables.edge_ids
    router = trajsim.LogitRouteChoice(network)
    ways = [access, *np.flatnonzero(network.tables.opposite(access) & network.allowed)]
    trips = []
    for side, count in enumerate(TRIPS.values()):
        others = ends[side][~np.isin(ends[side], ways)]
        pairs = np.array([(others, np.full(len(others), way))[:: 1 - 2 * side] for way in ways])
        costs = np.array([router.least_costs(*pair) for pair in pairs])
        for row in rng.choice(np.flatnonzero(np.isfinite(costs).any(axis=0)), count):
            trips.append((begin_s + 2700 * rng.random(), *pairs[costs[:, row].argmin(), :, row]))
    lines = [
        f'<trip id="new{number}" depart="{depart:.1f}" from="{ids[start]}" to="{ids[end]}" departLane="best"/>'
        for number, (depart, start, end) in enumerate(sorted(trips))
    ]
    path.write_text(f"<routes>{''.join(lines)}</routes>")


arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("scenario", type=Path, help="with the true demand, and own.sumocfg beside it: without its cars")
arguments.add_argument("model", type=Path, help="calibrated to counts and probes of that demand")
options = arguments.parse_args()
model = trajsim.load(options.model)
network = model.network
root = ElementTree.parse(options.scenario)
files = [options.scenario.parent / each for each in root.find(".//route-files").get("value").split(",")]
begin_s = int(float(root.find(".//begin").get("value")))
hours = [clock.format_time(1000 * (begin_s + each)) for each in (0, 600, 3300, 3600)]
own = options.scenario.with_name("own.sumocfg")
rows = {}
with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
    folder = Path(name)

    def true_runs(*more: Path) -> list[list[dict[str, str]]]:
        routes = ",".join(map(str, [*files, *more]))
        return list(pool.map(lambda seed: driven(options.scenario, seed, "-r", routes), range(SEEDS)))

    def our_runs(source: trajsim.Model) -> list[list[dict[str, str]]]:
        for seed in range(SEEDS):
            trips = source.generate(begin=hours[0], end=hours[3], seed=seed)
            trajsim.export(trips, "sumo", folder / str(seed), sumocfg=own)
        return list(pool.map(lambda seed: driven(folder / str(seed) / "scenario.sumocfg", seed), range(SEEDS)))

    base, our_base = true_runs(), our_runs(model)
    lanes = [[each[end].rpartition("_")[0] for each in base[0]] for end in ("departLane", "arrivalLane")]
    ends = np.array([network.index_of(each) for each in lanes])
    flows = model.generate(begin=hours[0], end=hours[3]).flows()
    quiet = np.flatnonzero(network.main_part & (flows < 50) & (network.length_m > 50) & network.allowed)
    for access in np.random.default_rng(0).choice(quiet, 3, replace=False).tolist():
        lon, lat = network.to_map(network.centre_xy[[access]])[0]
        row = ",".join(map(str, [lon, lat, *hours[1:3], *TRIPS.values()]))
        (folder / "new.csv").write_text(f"lon,lat,begin,end,arrivals,departures\n{row}")
        ours = hours_of(our_runs(trajsim.forecast(model, add=folder / "new.csv"))) - hours_of(our_base)
        is_near = np.linalg.norm(network.centre_xy[ends] - network.centre_xy[access], axis=2) < 500
        by_hand(network, access, [ends[0, is_near[1]], ends[1, is_near[0]]], begin_s + 600, folder / "new.rou.xml")
        true = hours_of(true_runs(folder / "new.rou.xml")) - hours_of(base)
        changes = {"forecast": ours, "true": true}
        figures = {title: f"{each.mean():.0f} ± {half_width(each):.0f}" for title, each in changes.items()}
        rows[network.tables.edge_ids[access]] = figures | {"ratio": ours.mean() / true.mean()}
print_table(rows)

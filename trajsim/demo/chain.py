"""The demo's steps, each through the public SDK."""

import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from matplotlib.figure import Figure

from trajsim._support import OutputFolder, PathLike, Report, TrajsimError, log, stage, sumo_programs
from trajsim.data import Traces, Trips, export
from trajsim.demo.drivers import simulated_gps, simulated_trips
from trajsim.demo.people import simulated_people
from trajsim.demo.study import FILES as STUDY_FILES, run_study
from trajsim.evaluation import maps
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.metrics import flow_r2
from trajsim.loading import load
from trajsim.matching.pipeline import match
from trajsim.models.options import FitOptions
from trajsim.models.ts_trajgen.model import TSTrajGen
from trajsim.network import RoadNetwork, read_network
from trajsim.readers.gps.source import read_traces

_FILES = (
    "gps.csv", "people.csv", "matched.parquet", "berlin.trajsim", "generated.parquet", "map.png", "trips.rou.xml",
    "network.net.xml.gz", "scenario.sumocfg", "trips.geojson", "trips.csv",
)  # fmt: skip
_TRIPS = 4500
_DRIVERS = 2250
_PEOPLE = 120
_DAYS = 3  # for CSGAN


def berlin() -> RoadNetwork:
    """Berlin-Adlershof, from the files of eclipse-sumo (© OpenStreetMap contributors)."""
    return read_network(sumo_programs.packaged_home() / "tools" / "game" / "DRT" / "osm.net.xml")


def run_demo(folder: PathLike, *, seed: int = 0, device: str = "auto", force: bool = False) -> Report:
    """Make GPS, match, train, generate, export, run SUMO, calibrate, forecast and compare, into `folder`, from `seed`.

    It trains on the `device`.
    Only with `force` does it replace files that no earlier demo wrote, or that have been edited.
    """
    started = time.monotonic()
    options = FitOptions.of(seed=seed, device=device)
    log.info("The streets are Berlin's own; the drivers and their GPS are simulated.")
    log.info("A first run also compiles trajsim's routing code, which later runs reuse.")
    output = OutputFolder(folder, "demo", "export", force=force)
    output.check([*_FILES, *STUDY_FILES, *output.earlier])
    if not force and any(each.origin == "real" for each in output.earlier.values()):
        raise TrajsimError(f"{folder} holds an export of real trips; write elsewhere, or replace it with `force=True`.")
    with output.writing("synthetic") as draft:
        with stage("Simulating drivers and their GPS"):
            network = berlin()
            driven = simulated_trips(network, _TRIPS, seed)
            gps = simulated_gps(driven, seed)
            driver = pa.array(np.array(gps["trip_id"], int) % _DRIVERS)
            pyarrow.csv.write_csv(gps.add_column(1, "driver_id", driver), draft / "gps.csv")
            pyarrow.csv.write_csv(simulated_people(network, _PEOPLE, _DAYS, seed), draft / "people.csv")
        traces = read_traces(draft / "gps.csv")
        matched = match(traces, network)
        matched.save(draft / "matched.parquet")
        model = TSTrajGen().fit(matched, options)
        model.save(draft / "berlin.trajsim")
        with stage("Generating and exporting a morning"):
            generated = model.generate(seed=seed)
            generated.save(draft / "generated.parquet")
            export(generated, ["sumo", "geojson", "csv"], draft)
        with stage("Driving it in SUMO"):
            run = load(generated, simulate=True, seed=seed).figures
        fastest = Baselines(network).fastest(generated)
        agreement = {"generated": flow_r2(driven, generated), "fastest_paths": flow_r2(driven, fastest)}
        _draw(traces, [driven, generated, fastest], list(agreement.values()), draft / "map.png")
        studied = run_study(model, driven, draft, seed)
    figures = {
        "drivers": "simulated",
        "gps_fixes": len(traces),
        "trips_matched": len(matched),
        "trips_generated": len(generated),
        "road_flow_r2": {name: round(value, 3) for name, value in agreement.items()},
        "sumo": {"loaded": len(generated), "arrived": run["arrived"], "teleported": run["teleports"]},
        **studied,
        "seconds": round(time.monotonic() - started),
        "map": str(Path(folder) / "map.png"),
        "validation": str(Path(folder) / "validation.html"),
        "before_and_after": str(Path(folder) / "before-and-after.html"),
        "scenario": str(Path(folder) / "scenario.sumocfg"),
    }
    return Report(figures)


def _draw(traces: Traces, tables: list[Trips], agreement: list[float], path: Path) -> None:
    network = tables[0].network
    flows = [100 * trips.flows() / len(trips) for trips in tables]
    titles = [
        "Input: GPS of simulated drivers",
        "Input: the roads they drove",
        f"Output: new trips from trajsim (R² {agreement[0]:.2f})",
        f"For comparison: fastest paths (R² {agreement[1]:.2f})",
    ]
    figure = Figure(figsize=(11, 9), layout="constrained")
    panels = figure.subplots(2, 2).ravel()
    extent = maps.busy_extent(network, flows[0])
    for axes, title in zip(panels, titles, strict=True):
        maps.draw_streets(axes, network, extent, title)
    panels[0].scatter(*network.to_xy(traces.lon, traces.lat).T, s=1, linewidths=0, alpha=0.2, color="tab:blue")
    for axes, flow in zip(panels[1:], flows, strict=True):
        drawn = maps.draw_flows(axes, network, flow, float(flows[0].max()))
    figure.colorbar(drawn, ax=list(panels), shrink=0.5, label="% of trips that pass the road")
    figure.supxlabel("Berlin-Adlershof. Map data © OpenStreetMap contributors.", fontsize=8)
    figure.savefig(path, dpi=120)

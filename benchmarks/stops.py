"""Match GPS that is made from SUMO's run of a scenario, and count the trips that a wait in traffic has cut."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table

import trajsim
from trajsim import sumo_configuration, sumo_programs

arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("scenario", type=Path)
arguments.add_argument("share", type=float, help="of its vehicles carry a receiver")
options = arguments.parse_args()
network = trajsim.read_network(sumo_configuration.network_in(options.scenario))
with tempfile.TemporaryDirectory() as name:
    outputs = "--fcd-output", f"{name}/fcd.csv", "--device.fcd.probability", options.share
    sumo_programs.run("sumo", "-c", options.scenario, "-W", "--no-step-log", *outputs)
    fcd = pd.read_csv(f"{name}/fcd.csv", sep=";", dtype={"vehicle_id": str}).dropna(subset="vehicle_id")
fcd = fcd[~fcd["vehicle_type"].str.contains("bus")]
rows = {}
for every_s in (1, 5, 15, 30, 60):
    fixes = fcd[(fcd.groupby("vehicle_id").cumcount() % every_s == 0) | ~fcd["vehicle_id"].duplicated(keep="last")]
    noise_m = np.random.default_rng(every_s).normal(0, 5, (len(fixes), 2))
    lon, lat = network.to_lonlat(fixes[["vehicle_x", "vehicle_y"]].to_numpy() + noise_m).T
    gps = {"trip_id": fixes["vehicle_id"], "time": 1.715e9 + fixes["timestep_time"], "lon": lon, "lat": lat}
    trips = trajsim.match(trajsim.read_traces(pd.DataFrame(gps)), network)
    # A piece that goes on at once, or elsewhere, was cut by a gap in the map or by a teleport.
    has_stood = np.diff(trips.depart_ms) / 1000 - trips.duration_s[:-1] >= 20
    apart_m = np.linalg.norm(network.centre_xy[trips.first_edge[1:]] - network.centre_xy[trips.last_edge[:-1]], axis=1)
    cut = set(trips.extras["piece_of"][1:].filter(has_stood & (apart_m < 100)).drop_null().to_pylist())
    rows[f"a fix every {every_s} s"] = {
        "% of trips cut": 100 * len(cut) / fcd["vehicle_id"].nunique(),
        "hours, matched over true": float(trips.duration_s.sum() / len(fcd)),
    }
print_table(rows)

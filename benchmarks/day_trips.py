"""Trips and kilometres by mode on a day: as GeoLife's labels have them, and as they come from days of cells.

Only days are used on which 95% of the distance is labelled. A labelled trip ends at a pause of over 15 minutes, and has
the mode under which it covers the most distance. Its kilometres are those of a fix every 20 s.
With a network of Beijing, the days that keep to it become trips on its roads. Without one, each step from cell to cell
is measured along a grid of streets, as that city has.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import print_table

import trajsim
from trajsim._support import row_of
from trajsim.data import MODES, class_of_label, moves_of
from trajsim.models.csgan.mode_networks import ModeNetworks
from trajsim.models.csgan.modes import modes_of

PAUSE_MS = 15 * 60_000
SEEDS = 3  # CSGAN is trained so many times, and its mean is given


def per_day(mode: np.ndarray, km: np.ndarray, days: int) -> dict[str, float]:
    trips = {f"{name} trips": np.sum(mode == number) / days for number, name in enumerate(MODES)}
    lengths = {f"{name} km": km[mode == number].sum() / days for number, name in enumerate(MODES)}
    return {"trips": len(mode) / days, **trips, "km": km.sum() / days, **lengths}


def of_days(days: trajsim.Days) -> dict[str, float]:
    if network:
        trips = trajsim.trips_of_days(days, network)
        mode = np.array([MODES.index(name) for name in trips.extras["mode"].to_pylist()])
        return per_day(mode, trips.driven_m / 1000, len(days))
    moves = moves_of(days)
    move, slot = moves.steps()
    km = np.bincount(move, np.abs(np.diff(days.xy, axis=1)).sum(axis=2)[moves.day[move], slot]) / 1000
    return per_day(modes_of(days, moves, days.speed_kmh, np.random.default_rng(0)), km, len(days))


def of_csgan(days: trajsim.Days) -> dict[str, float]:
    models = (trajsim.CSGAN().fit(days, network=network, seed=seed) for seed in range(SEEDS))
    return dict(pd.DataFrame(of_days(model.generate_days(5000)) for model in models).mean())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a GeoLife folder")
parser.add_argument("--net", help="a SUMO network of Beijing")
options = parser.parse_args()
network = trajsim.read_network(options.net) if options.net else None
traces = trajsim.read_traces(options.data)
days = trajsim.to_days(traces)
if network:
    days = days[(ModeNetworks.of(network).roads_for(days, 0) >= 0).all(axis=1)]
x, y = days.frame.grid.to_xy(traces.lon, traces.lat).T
meant = [-1, *({"pedestrian": 0, "bicycle": 1}.get(class_of_label(name), 2) for name in traces.mode_names[1:])]
person = traces.person_id.to_numpy(zero_copy_only=False)[row_of(traces.offsets)]
fixes = pd.DataFrame({"person": person, "ms": traces.time_ms, "x": x, "y": y})
fixes = fixes.assign(mode=np.take(meant, traces.labels["mode"]), tick=fixes["ms"] // 20_000).sort_values("ms")
starts = pd.DataFrame({"person": days.person_id.to_pylist(), "ms": days.start_ms, "day": np.arange(len(days))})
fixes = fixes.drop_duplicates(["person", "tick", "mode"])
hours_ms = days.frame.slots * days.frame.slot_ms
fixes = pd.merge_asof(fixes, starts.sort_values("ms"), on="ms", by="person", tolerance=hours_ms).dropna()
fixes = fixes.sort_values(["day", "ms"])
fixes["km"] = np.hypot(fixes["x"].diff(), fixes["y"].diff()).where(fixes["day"].diff() == 0, 0) / 1000
is_labelled = (fixes["mode"] >= 0) & (fixes["ms"].diff() <= PAUSE_MS)
share = fixes["km"].where(is_labelled).groupby(fixes["day"]).sum() / fixes.groupby("day")["km"].sum()
labelled = share.index[share > 0.95]
fixes = fixes[fixes["day"].isin(labelled) & (fixes["mode"] >= 0)]
begins = (fixes["ms"].diff() > PAUSE_MS) | (fixes["day"].diff() != 0)
km = fixes["km"].mask(begins, 0).groupby([begins.cumsum(), fixes["mode"]]).sum().unstack()
real = days[labelled.to_numpy(int)]
rows = {"the labels": per_day(km.idxmax(axis=1).to_numpy(), km.sum(axis=1).to_numpy(), len(real))}
rows["the real days"] = of_days(real)
unlabelled = trajsim.to_days(replace(traces, labels={}))
rows["the same, with modes by speed"] = of_days(unlabelled[np.isin(unlabelled.day_id, real.day_id)])
rows["CSGAN, trained on them"] = of_csgan(real)
rows[f"all {len(days):,} real days"] = of_days(days)
rows["CSGAN, trained on all"] = of_csgan(days)
print(f"{len(real):,} days are labelled.")
print_table(rows)

"""Trips and kilometres by mode on a day: as GeoLife's labels have them, and as they come from days of cells.

Only days are used on which 95% of the distance is labelled. A labelled trip ends at a pause of over 15 minutes, and has
the mode under which it covers the most distance. Its kilometres are those of a fix every 20 s.
There is no map of Beijing at hand, so a trip between two cells is measured along a grid of streets, as that city has.
"""

import argparse

import numpy as np
import pandas as pd
from harness import print_table

import trajsim
from trajsim._support import row_of
from trajsim.data import MODES, class_of_label, moves_of
from trajsim.models.csgan.modes import modes_of

PAUSE_MS = 15 * 60_000


def per_day(mode: np.ndarray, km: np.ndarray, days: int) -> dict[str, float]:
    trips = {f"{name} trips": np.sum(mode == number) / days for number, name in enumerate(MODES)}
    lengths = {f"{name} km": km[mode == number].sum() / days for number, name in enumerate(MODES)}
    return {"trips": len(mode) / days, **trips, "km": km.sum() / days, **lengths}


def of_days(days: trajsim.Days) -> dict[str, float]:
    moves = moves_of(days)
    km = np.abs(days.xy[moves.day, moves.stop] - days.xy[moves.day, moves.start]).sum(axis=1) / 1000
    return per_day(modes_of(days, moves, days.speed_kmh, np.random.default_rng(0)), km, len(days))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a GeoLife folder")
traces = trajsim.read_traces(parser.parse_args().data)
days = trajsim.to_days(traces)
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
rows["CSGAN, trained on them"] = of_days(trajsim.CSGAN().fit(real).generate_days(5000))
rows[f"all {len(days):,} real days"] = of_days(days)
rows["CSGAN, trained on all"] = of_days(trajsim.CSGAN().fit(days).generate_days(5000))
print(f"{len(real):,} days are labelled.")
print_table(rows)

"""The report's pictures. People pass reports on, so real trips appear only in aggregate."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajsim._support import Array, Bools, Floats, row_of
from trajsim.data import Trips
from trajsim.evaluation import maps
from trajsim.evaluation.metrics import hour_of, radius_m

FEWEST_TRIPS = 5
FEWEST_PEOPLE = 3
_SAMPLES = 12
MADE_COLOUR = "#c2185b"


def crowded(trips: Trips) -> Bools:
    """The roads that enough trips, and enough people if they are known, have used to be shown."""
    row = row_of(trips.offsets).astype(np.int64)
    roads = len(trips.network)
    units = [(row, FEWEST_TRIPS)]
    if "person_id" in trips.extras and trips.extras["person_id"].null_count < len(trips):
        person = pc.dictionary_encode(trips.extras["person_id"], null_encoding="encode").indices.to_numpy()
        units.append((person.astype(np.int64)[row], FEWEST_PEOPLE))
    enough = [np.bincount(np.unique(unit * roads + trips.edges) % roads, minlength=roads) >= n for unit, n in units]
    shown: Bools = np.all(enough, axis=0)
    return shown


def shown_flows(real: Trips, made: Trips) -> tuple[Floats, Floats]:
    """Percent of trips on each road. Both are zero where the real trips are too few to show."""
    shown = crowded(real)
    return shown * 100 * real.flows() / len(real), shown * 100 * made.flows() / len(made)


def flow_maps(real: Trips, made: Trips) -> Figure:
    network = real.network
    (flow, made_flow) = shown_flows(real, made)
    extent = maps.busy_extent(network, flow)
    most = max(flow.max(), 0.01)
    width, height = extent[1] - extent[0]
    figure = Figure(figsize=(13, 1.3 + np.clip(4.2 * height / width, 2, 7)), layout="constrained")
    panels = figure.subplots(1, 3)
    for axes, title in zip(panels, ("Real", "Generated", "Generated minus real"), strict=True):
        maps.draw_streets(axes, network, extent, title)
    for axes, values in zip(panels, (flow, made_flow), strict=False):
        drawn = maps.draw_flows(axes, network, values, most)
    bar: dict[str, Any] = {"location": "bottom", "fraction": 0.03, "pad": 0.02}
    figure.colorbar(drawn, ax=list(panels[:2]), label="% of trips that pass the road", aspect=40, **bar)
    drawn = maps.draw_difference(panels[2], network, made_flow - flow, most / 4)
    figure.colorbar(drawn, ax=panels[2], label="percentage points", aspect=20, **bar)
    return figure


def distributions(real: Trips, made: Trips) -> Figure:
    figure = Figure(figsize=(13, 6.4), layout="constrained")
    panels = figure.subplot_mosaic("SSAB;SSCD")
    flow, made_flow = shown_flows(real, made)
    most = 1.05 * max(flow.max(), made_flow.max(), 0.01)
    panels["S"].plot([0, most], [0, most], color="0.5", linewidth=0.8)
    panels["S"].scatter(flow[flow > 0], made_flow[flow > 0], s=7, alpha=0.4, linewidths=0, color=MADE_COLOUR)
    labels = {"xlabel": "real, % of trips", "ylabel": "generated, % of trips"}
    panels["S"].set(title="Flow on each road", xlim=(0, most), ylim=(0, most), aspect="equal", **labels)
    for key, label, values in (
        ("A", "distance, km", [trips.distance_m / 1000 for trips in (real, made)]),
        ("B", "duration, minutes", [trips.duration_s / 60 for trips in (real, made)]),
        ("C", "radius of gyration, km", [radius_m(trips) / 1000 for trips in (real, made)]),
        ("D", "hour of departure", [hour_of(trips) for trips in (real, made)]),
    ):
        draw_histograms(panels[key], values[0], values[1], made.provenance, np.arange(25) if key == "D" else None)
        panels[key].set(xlabel=label, ylabel="% of trips")
    panels["A"].legend(frameon=False)
    return figure


def draw_histograms(axes: Axes, real: Array, made: Array, provenance: str, bins: Array | None = None) -> None:
    """Percentages, without the bars that too few real values fall into."""
    if bins is None:
        top = float(f"{max(np.quantile(real, 0.99), 0.01):.1e}")
        count = int(np.clip(len(real) // 25, 5, 40))
        step = np.ceil(top / count) if real.dtype.kind == "i" else top / count
        bins = np.arange(0, top + 1.5 * step, step)
    counts, made_counts = (np.histogram(each, bins)[0] for each in (real, made))
    enough = counts >= FEWEST_TRIPS
    shown = enough | (provenance in ("synthetic", "private"))
    axes.stairs(enough * 100 * counts / len(real), bins, fill=True, color="0.72", label="real")
    axes.stairs(shown * 100 * made_counts / len(made), bins, color=MADE_COLOUR, linewidth=1.5, label="generated")


def sample_routes(made: Trips) -> Figure:
    sample = made[np.random.default_rng(0).permutation(len(made))[:_SAMPLES]]
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    extent = maps.busy_extent(made.network, sample.flows().astype(float))
    maps.draw_streets(axes, made.network, extent, f"{len(sample)} generated routes, from dot to square")
    maps.draw_routes(axes, sample)
    return figure

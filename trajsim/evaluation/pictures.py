"""The report's pictures. Real trips appear only in aggregate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajsim._support import Array, Bools, Floats, Ints, row_of
from trajsim.data import Provenance, Trips, shows_people
from trajsim.evaluation import maps
from trajsim.evaluation.discretion import is_shared, people_in
from trajsim.evaluation.metrics import hour_of, radius_m

FEWEST_TRIPS = 5
_SAMPLES = 12
GENERATED_COLOUR = "#c2185b"


def places_to_show(place: Ints, row: Ints, places: int, person: Ints | None) -> Bools:
    """Tell which roads, cells or bars enough trips or days, and enough people, have used to be shown.

    Args:
        place: The road, cell or bar of each visit.
        row: The trip or day of each visit. It is broadcast against `place`.
        places: How many there are.
        person: The person of each trip or day, or None if they are nobody's.

    Returns:
        A flag for each place.
    """
    is_shown = is_shared(place, row, places, FEWEST_TRIPS)
    return is_shown if person is None else is_shown & is_shared(place, person[row], places)


def shown_flows(real: Trips, generated: Trips) -> tuple[Floats, Floats]:
    """Return the percentage of the `real` and of the `generated` trips that pass each road.

    Both are zero where the real trips are too few to show.
    """
    shown = places_to_show(real.edges, row_of(real.offsets), len(real.network), people_in(real))
    return shown * 100 * real.flows() / len(real), shown * 100 * generated.flows() / len(generated)


def flow_maps(real: Trips, generated: Trips) -> Figure:
    """Return a figure with maps of the `real` link flows, the `generated` ones, and their difference."""
    network = real.network
    flow, generated_flow = shown_flows(real, generated)
    extent = maps.busy_extent(network, flow)
    most = max(flow.max(), 0.01)
    width, height = extent[1] - extent[0]
    figure = Figure(figsize=(13, 1.3 + np.clip(4.2 * height / width, 2, 7)), layout="constrained")
    panels = figure.subplots(1, 3)
    for axes, title in zip(panels, ("Real", "Generated", "Generated minus real"), strict=True):
        maps.draw_streets(axes, network, extent, title)
    maps.draw_flows(panels[0], network, flow, most)
    drawn = maps.draw_flows(panels[1], network, generated_flow, most)
    bar: dict[str, Any] = {"location": "bottom", "fraction": 0.03, "pad": 0.02}
    figure.colorbar(drawn, ax=list(panels[:2]), label="% of trips that pass the road", aspect=40, **bar)
    drawn = maps.draw_difference(panels[2], network, generated_flow - flow, most / 4)
    figure.colorbar(drawn, ax=panels[2], label="percentage points", aspect=20, **bar)
    return figure


def distributions(real: Trips, generated: Trips) -> Figure:
    """Return a figure that compares the `real` and the `generated` link flows, and four trip statistics."""
    figure = Figure(figsize=(13, 6.4), layout="constrained")
    panels = figure.subplot_mosaic("SSAB;SSCD")
    flow, generated_flow = shown_flows(real, generated)
    most = 1.05 * max(flow.max(), generated_flow.max(), 0.01)
    panels["S"].plot([0, most], [0, most], color="0.5", linewidth=0.8)
    panels["S"].scatter(flow[flow > 0], generated_flow[flow > 0], s=7, alpha=0.4, linewidths=0, color=GENERATED_COLOUR)
    panels["S"].set(title="Flow on each road", xlabel="real, % of trips", ylabel="generated, % of trips")
    panels["S"].set(xlim=(0, most), ylim=(0, most), aspect="equal")
    person = people_in(real)
    for key, label, real_values, generated_values, bins in (
        ("A", "distance, km", real.distance_m / 1000, generated.distance_m / 1000, None),
        ("B", "duration, minutes", real.duration_s / 60, generated.duration_s / 60, None),
        ("C", "radius of gyration, km", radius_m(real) / 1000, radius_m(generated) / 1000, None),
        ("D", "hour of departure", hour_of(real), hour_of(generated), np.arange(25)),
    ):
        draw_histograms(panels[key], real_values, generated_values, person, generated.provenance, bins)
        panels[key].set(xlabel=label, ylabel="% of trips")
    panels["A"].legend(frameon=False)
    return figure


def draw_histograms(
    axes: Axes, real: Array, generated: Array, person: Ints | None, provenance: Provenance, bins: Array | None = None
) -> None:
    """Draw two histograms in percent, without the bars that too few real values fall into.

    Args:
        axes: Where to draw.
        real: The real values.
        generated: The generated values.
        person: Whose each real value is, if it is anybody's.
        provenance: Where the generated values come from. If they are synthetic or private, all their bars are shown.
        bins: The edges of the bins. By default they reach to the real values' 99th percentile.
    """
    if bins is None:
        top = float(f"{max(np.quantile(real, 0.99), 0.01):.1e}")
        count = int(np.clip(len(real) // 25, 5, 40))
        step = np.ceil(top / count) if real.dtype.kind == "i" else top / count
        bins = np.arange(0, top + 1.5 * step, step)
    counts = np.histogram(real, bins)[0]
    generated_counts = np.histogram(generated, bins)[0]
    enough = places_to_show(np.digitize(real, bins), np.arange(len(real)), len(bins) + 1, person)[1:-1]
    shown = enough | (not shows_people(provenance))
    axes.stairs(enough * 100 * counts / len(real), bins, fill=True, color="0.72", label="real")
    axes.stairs(
        shown * 100 * generated_counts / len(generated), bins, color=GENERATED_COLOUR, linewidth=1.5, label="generated"
    )


def sample_routes(generated: Trips) -> Figure:
    """Return a figure with a few of the `generated` routes on the map."""
    sample = generated[np.random.default_rng(0).permutation(len(generated))[:_SAMPLES]]
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    extent = maps.busy_extent(generated.network, sample.flows().astype(float))
    maps.draw_streets(axes, generated.network, extent, f"{len(sample)} generated routes, from dot to square")
    maps.draw_routes(axes, sample)
    return figure

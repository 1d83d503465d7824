"""The pictures of an evaluation of days. Real days appear only in aggregate."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from trajsim._support import clock
from trajsim.data import Days
from trajsim.evaluation.discretion import people_in
from trajsim.evaluation.pictures import GENERATED_COLOUR, draw_histograms, places_to_show
from trajsim.models.blur.evidence import FEWEST_PEOPLE


def density_maps(real: Days, generated: Days) -> Figure:
    """Return a figure with two maps of where the `real` and the `generated` days spend their time."""
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    grid = real.frame.grid
    cells, cell = np.unique(real.cells, return_inverse=True)
    shown = cells[
        places_to_show(cell.reshape(real.cells.shape), np.arange(len(real))[:, None], len(cells), people_in(real))
    ]
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    if not len(shown):
        figure.suptitle("No cell is used by enough people to be shown")
        return figure
    xy = grid.centre_xy(shown)
    low, high = np.quantile(xy, [0.01, 0.99], axis=0, method="nearest") + np.array([[-1.5], [1.5]]) * grid.cell_m
    bins = [np.arange(low[axis], high[axis] + 1, grid.cell_m) for axis in (0, 1)]
    shares = [
        100 * np.histogramdd(days.xy[np.isin(days.cells, shown)], bins)[0].T / days.cells.size
        for days in (real, generated)
    ]
    norm = LogNorm(min(np.quantile(shares[0][shares[0] > 0], 0.05), shares[0].max() / 10), shares[0].max())
    edges_km = [(edges - edges[0]) / 1000 for edges in bins]
    for axes, share, title in zip(panels, shares, ("Real", "Generated"), strict=True):
        drawn = axes.pcolormesh(*edges_km, np.ma.masked_equal(share, 0), norm=norm, cmap="YlOrRd")
        axes.set(title=title, aspect="equal", xlabel="km")
    scale = figure.colorbar(drawn, ax=list(panels), shrink=0.7, label="% of all time spent in the cell", format="%g")
    scale.set_ticks(LogLocator(subs=(1, 2, 5)))
    scale.minorticks_off()
    return figure


def day_distributions(real: Days, generated: Days) -> Figure:
    """Return a figure that compares the `real` and the `generated` days' distances, visits and speeds."""
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    frame = real.frame
    curve, *panels = figure.subplots(1, 4)
    hours = (frame.begin_ms + frame.slot_ms * np.arange(frame.slots)) / clock.HOUR_MS
    person = people_in(real)
    curves = [(real, "0.45", "real"), (generated, GENERATED_COLOUR, "generated")]
    are_too_few = person is not None and person.max() + 1 < FEWEST_PEOPLE
    for days, colour, label in curves[1:] if are_too_few else curves:
        from_start_m = np.linalg.norm(days.xy - days.xy[:, :1], axis=2)
        curve.plot(hours, from_start_m.mean(axis=0) / 1000, color=colour, label=label)
    curve.set(xlabel="hour", ylabel="mean km from the day's first cell")
    curve.legend(frameon=False)
    labels = {"distance_km": "distance, km", "visits": "distinct cells", "speed_kmh": "speed while moving, km/h"}
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        draw_histograms(axes, getattr(real, name), getattr(generated, name), person, generated.provenance)
        axes.set(xlabel=label, ylabel="% of days")
    return figure

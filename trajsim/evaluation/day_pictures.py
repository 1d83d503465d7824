"""The pictures of an evaluation of days. Real days appear only in aggregate."""

import numpy as np
import pyarrow.compute as pc
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from trajsim._support import Ints, clock
from trajsim.data import Days
from trajsim.evaluation.pictures import FEWEST_PEOPLE, FEWEST_TRIPS, MADE_COLOUR, draw_histograms


def crowded_cells(days: Days) -> Ints:
    """The cells that enough days, and enough people if they are known, have been in to be shown."""
    units = [(np.arange(len(days)), FEWEST_TRIPS)]
    if days.person_id is not None:
        units.append((np.array(pc.dictionary_encode(days.person_id, null_encoding="encode").indices), FEWEST_PEOPLE))
    cells = np.unique(days.cells)
    for unit, fewest in units:
        visited, visitors = np.unique(
            np.unique(unit.astype(np.int64)[:, None] << 32 | days.cells) & 0xFFFFFFFF, return_counts=True
        )
        cells = np.intersect1d(cells, visited[visitors >= fewest])
    return cells


def density_maps(real: Days, made: Days) -> Figure:
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    grid = real.frame.grid
    shown = crowded_cells(real)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    if not len(shown):
        figure.suptitle("No cell is used by enough people to be shown")
        return figure
    xy = grid.centre_xy(shown)
    low, high = np.quantile(xy, [0.01, 0.99], axis=0, method="nearest") + np.array([[-1.5], [1.5]]) * grid.cell_m
    bins = [np.arange(low[axis], high[axis] + 1, grid.cell_m) for axis in (0, 1)]
    shares = [
        100 * np.histogramdd(days.xy[np.isin(days.cells, shown)], bins)[0].T / days.cells.size for days in (real, made)
    ]
    norm = LogNorm(shares[0].max() / 1000, shares[0].max())
    for axes, share, title in zip(panels, shares, ("Real", "Generated"), strict=True):
        drawn = axes.pcolormesh(
            *((edges - edges[0]) / 1000 for edges in bins), np.ma.masked_equal(share, 0), norm=norm, cmap="magma_r"
        )
        axes.set(title=title, aspect="equal", xlabel="km")
    figure.colorbar(drawn, ax=list(panels), shrink=0.7, label="% of all time spent in the cell")
    return figure


def day_distributions(real: Days, made: Days) -> Figure:
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    frame = real.frame
    curve, *panels = figure.subplots(1, 4)
    hours = (frame.begin_ms + frame.slot_ms * np.arange(frame.slots)) / clock.HOUR_MS
    for days, colour, label in ((real, "0.45", "real"), (made, MADE_COLOUR, "generated")):
        curve.plot(
            hours, np.linalg.norm(days.xy - days.xy[:, :1], axis=2).mean(axis=0) / 1000, color=colour, label=label
        )
    curve.set(xlabel="hour", ylabel="mean km from the day's first cell")
    curve.legend(frameon=False)
    labels = {"distance_km": "distance, km", "visits": "distinct cells", "speed_kmh": "speed while moving, km/h"}
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        draw_histograms(axes, getattr(real, name), getattr(made, name), made.provenance)
        axes.set(xlabel=label, ylabel="% of days")
    return figure

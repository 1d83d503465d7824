"""Maps of flows and routes, on matplotlib axes."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize, PowerNorm

from trajsim._support import Floats
from trajsim.data import Trips, shows_people
from trajsim.evaluation.discretion import MARK, MARK_COLOUR
from trajsim.network import RoadNetwork

Extent = tuple[Floats, Floats]
_FLOW_COLOURS = ListedColormap(colormaps["magma_r"](np.linspace(0.12, 1, 256)))


def busy_extent(network: RoadNetwork, flow: Floats) -> Extent:
    """Find the part of the map that holds nearly all of the flow.

    Args:
        network: The road network.
        flow: The flow on each road. If there is none, every road open to the vehicle class counts alike.

    Returns:
        The lower left and the upper right corner, as (x, y) in the network's metres.
    """
    weights = flow if flow.any() else network.allowed.astype(float)
    low, high = np.quantile(network.centre_xy, [0.005, 0.995], axis=0, weights=weights, method="inverted_cdf")
    margin = 0.06 * (high - low).max() + 100
    return low - margin, high + margin


def draw_streets(axes: Axes, network: RoadNetwork, extent: Extent, title: str) -> None:
    """Draw the network in grey, with a scale bar.

    Args:
        axes: Where to draw.
        network: The road network.
        extent: The corners of the part to show, such as `busy_extent` gives.
        title: The title of the axes.
    """
    road, start, end = network.segments
    lines = np.stack([start, end], axis=1)[network.allowed[road]]
    axes.add_collection(LineCollection(list(lines), colors="0.87", linewidths=0.4, zorder=0))
    (left, bottom), (right, top) = extent
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[], title=title)
    bar_m = 10 ** np.floor(np.log10((right - left) / 3))
    inset = 0.04 * (right - left)
    axes.plot([left + inset, left + inset + bar_m], [bottom + inset] * 2, color="0.2", linewidth=1.5)
    axes.text(left + inset, bottom + 1.4 * inset, f"{bar_m / 1000:g} km", fontsize=8, color="0.2")


def draw_flows(axes: Axes, network: RoadNetwork, flow: Floats, most: float) -> LineCollection:
    """Draw link flows, darker and thicker where they are higher. Roads without flow are left out.

    Args:
        axes: Where to draw, usually after `draw_streets`.
        network: The road network.
        flow: The flow on each road, such as `Trips.flows` gives.
        most: The flow at the top of the scale.

    Returns:
        The lines, which `Figure.colorbar` accepts.
    """
    return _draw_values(axes, network, flow, most, _FLOW_COLOURS, PowerNorm(0.5, 0, most))


def draw_difference(axes: Axes, network: RoadNetwork, change: Floats, most: float) -> LineCollection:
    """Draw a change of link flows, in red where it is positive and in blue where it is negative.

    Args:
        axes: Where to draw, usually after `draw_streets`.
        network: The road network.
        change: The change on each road.
        most: The size of change at both ends of the scale.

    Returns:
        The lines, which `Figure.colorbar` accepts.
    """
    return _draw_values(axes, network, change, most, colormaps["coolwarm"], Normalize(-most, most))


def _draw_values(
    axes: Axes, network: RoadNetwork, values: Floats, most: float, colours: Colormap, norm: Normalize
) -> LineCollection:
    road, start, end = network.segments
    size = np.abs(values[road])
    shown = np.argsort(size)[np.count_nonzero(size == 0) :]  # the largest are drawn last, on top
    widths = 0.3 + 2.4 * np.sqrt(np.minimum(size[shown] / most, 1))
    lines = list(np.stack([start, end], axis=1)[shown])
    drawn = LineCollection(lines, linewidths=widths, cmap=colours, norm=norm, capstyle="round")
    drawn.set_array(values[road[shown]])
    axes.add_collection(drawn)
    return drawn


def draw_routes(axes: Axes, trips: Trips) -> None:
    """Draw each of the `trips` on `axes` in its own colour, from a dot to a square.

    If they are real people's, the axes say so.
    """
    if shows_people(trips.provenance):
        axes.text(0.5, 0.98, MARK, color=MARK_COLOUR, transform=axes.transAxes, ha="center", va="top")
    points, offsets = trips.shapes()
    for number, line in enumerate(np.split(trips.network.tables.shape_xy[points], offsets[1:-1])):
        colour = colormaps["tab10"](number % 10)
        axes.plot(*line.T, color=colour, linewidth=1.5, alpha=0.85)
        axes.plot(*line[0], "o", color=colour, markersize=4)
        axes.plot(*line[-1], "s", color=colour, markersize=4)

"""A page with a map of what changed between two networks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from trajsim._support import PathLike
from trajsim.evaluation.page import image, table, write_page
from trajsim.network import Changes


def write_change_page(changes: Changes, figures: Mapping[str, Any], path: PathLike, *, force: bool) -> None:
    """Draw some `changes`, and list their `figures`, on a page at `path`. `force` lets it replace any other file."""
    new = changes.new
    shapes = np.split(new.tables.shape_xy, new.tables.shape_offsets[1:-1])
    is_outside = changes.road_map.is_outside
    layers: dict[str, tuple[Any, str, float]] = {
        "outside": (changes.road_map.old_xy[changes.old.allowed & is_outside], "0.9", 0.5),
        "as before": ([shapes[road] for road in np.flatnonzero(changes.is_known & ~changes.is_changed)], "0.6", 0.6),
        "changed": ([shapes[road] for road in np.flatnonzero(changes.is_changed)], "#e69f00", 2.5),
        "added": ([shapes[road] for road in np.flatnonzero(changes.is_added)], "#0072b2", 2.5),
        "closed or removed": (changes.road_map.old_xy[changes.is_lost & ~is_outside], "#d55e00", 2.5),
    }
    figure = Figure(figsize=(10, 9), layout="constrained")
    axes = figure.subplots()
    for name, (lines, colour, width) in layers.items():
        if len(lines):
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, label=f"{name}: {len(lines):,}"))
    axes.autoscale()
    axes.set(aspect="equal", xlabel="metres east", ylabel="metres north")
    axes.legend()
    rows = [
        [f"{group}: {name}".replace("_", " "), _text(value)]
        for group, each in figures.items()
        if isinstance(each, Mapping)
        for name, value in each.items()
        if value
    ]
    body = [image(figure, "A map of the changes"), table(("In figures", [["figure", "value"], *rows]))]
    write_page(path, "What changed in the network", body, force=force)


def _text(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list) else f"{value:,}"

"""The page of a validation: its checks, a scatter of flows against counts, and a map."""

import numpy as np
from matplotlib.figure import Figure

from trajsim._support import PathLike
from trajsim.data import GOOD_GEH
from trajsim.evaluation.map_page import Layer, Marker, write_map_page
from trajsim.evaluation.tables import table_of
from trajsim.evaluation.validation.tally import counted_hours
from trajsim.evaluation.validation.text import headline, validation_tables
from trajsim.evaluation.validation.validating import Validation

_MOST_HOURS = 4  # on the map: the busiest of those with counts
_MOST_LISTED = 300
_LINE = "{when}: count {count:.0f}, flow {flow:.0f}, GEH {geh:.1f}"
_COLOURS = {"GEH under 5": "#009e73", "GEH 5 to 10": "#e69f00", "GEH over 10": "#d5005e", "worth counting": "#0072b2"}


def write_validation_page(validation: Validation, path: PathLike, title: str, *, force: bool) -> None:
    """Write the page of a `validation` at `path`, under a `title`. `force` lets it replace any other file."""
    counts = validation.counts
    report = validation.report
    totals = (validation.road_flows.sum(axis=2) + 1) * counted_hours(counts)
    periods = sorted(period for period in np.argsort(-totals.ravel())[:_MOST_HOURS].tolist() if totals.flat[period])
    layers = []
    for is_off, hour in (divmod(period, 24) for period in periods):
        when = f"{hour:02d}:00-{hour + 1:02d}:00" + " on a day off" * is_off
        fields = {"vehicles an hour": validation.road_flows[is_off, hour]}
        if validation.ranges:
            low, high = validation.road_ranges(hour, is_off=bool(is_off))
            fields |= {"80% range, from": low, "80% range, to": high}
        layers.append(Layer(f"Flow, {when}", fields))
        if validation.ranges:
            layers.append(Layer(f"Width of the range, {when}", {"width of the range": high - low} | fields))
    markers = []
    for site in np.unique(counts.site).tolist():
        rows = [report["sites"][row] for row in np.flatnonzero(counts.site == site)]
        kind = list(_COLOURS)[np.digitize(max(row["geh"] for row in rows), [GOOD_GEH, 2 * GOOD_GEH])]
        lines = [_LINE.format(when=f"{row['time']} {row.get('vclass', '')}".strip(), **row) for row in rows]
        name = f"Count {rows[0].get('site', '')} on {rows[0]['edge']}" + ", fitted" * rows[0]["fitted"]
        markers += [
            Marker(road, kind, [name, *lines]) for road in dict.fromkeys(link[0] for link in counts.sites[site].links)
        ]
    for road in counts.network.index_of(each["edge"] for each in report["count_next"]).tolist():
        markers.append(Marker(road, "worth counting", ["A count here would help most."]))
    tables = validation_tables(report)
    if snapped := report["input"].get("snapped"):
        farthest = sorted(snapped, key=lambda each: -each["metres"])[:_MOST_LISTED]
        tables.append(table_of("Positions that were snapped to edges, the farthest first", farthest))
    write_map_page(
        path, title, [headline(report), *report["notes"]], counts.network, layers, tables,
        markers=markers, colours=_COLOURS, picture=scatter(validation), force=force,
    )  # fmt: skip


def scatter(validation: Validation) -> Figure:
    """Draw the flows of a `validation` against its counts, with the band in which GEH is under 5."""
    count = validation.counts.per_hour
    figure = Figure(figsize=(6, 5.6), layout="constrained")
    axes = figure.subplots()
    top = 1.05 * max(count.max(), validation.flow.max(), 10)
    line = np.linspace(0, top, 200)
    middle = line + GOOD_GEH**2 / 4
    half = GOOD_GEH / 4 * np.sqrt(16 * line + GOOD_GEH**2)
    axes.fill_between(line, (middle - half).clip(0), middle + half, color="0.9", label="GEH under 5")
    axes.plot(line, line, color="0.5", linewidth=0.8)
    for rows, label, colour in (
        (validation.is_fitted, "fitted", "#0072b2"),
        (~validation.is_fitted, "not fitted", "#d55e00"),
    ):
        if rows.any():
            axes.scatter(count[rows], validation.flow[rows], s=12, alpha=0.6, color=colour, linewidths=0, label=label)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="counted, vehicles an hour", ylabel="modelled, vehicles an hour")
    axes.legend(loc="upper left")
    return figure

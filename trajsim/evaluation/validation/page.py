"""The page of a validation: its checks, a scatter of flows against counts, and a map."""

from dataclasses import replace
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trajsim._support import Floats, PathLike
from trajsim.data import GOOD_GEH
from trajsim.evaluation.discretion import may_be_shown
from trajsim.evaluation.junctions import page as junctions
from trajsim.evaluation.map_page import Layer, Map, Marker, write_map_page
from trajsim.evaluation.page import answer, image, note, table
from trajsim.evaluation.tables import table_of
from trajsim.evaluation.validation.tally import counted_hours
from trajsim.evaluation.validation.text import rules, validation_tables
from trajsim.evaluation.validation.validating import Validation
from trajsim.planning.calibration.criteria import is_total, misses, own_hours
from trajsim.planning.calibration.verdict import verdict_text

_MOST_HOURS = 4  # on the map: the busiest of those with counts
_MOST_LISTED = 300
_LINE = "{when}: count {count:,.0f}, flow {flow:,.0f} {unit}"
_MISSES = {"count that is met": "#009e73", "missed": "#e69f00", "missed by twice the limit": "#d5005e"}
_COLOURS = _MISSES | {"worth counting": "#0072b2", junctions.MARKER: junctions.COLOUR}


def write_validation_page(validation: Validation, path: PathLike, title: str, *, force: bool) -> None:
    """Write the page of a `validation` at `path`, under a `title`. `force` lets it replace any other file."""
    validation = replace(validation, road_flows=validation.road_flows * validation.is_shown)
    counts = validation.counts
    report = validation.report
    totals = (validation.road_flows.sum(axis=2) + 1) * counted_hours(counts)
    periods = sorted(period for period in np.argsort(-totals.ravel())[:_MOST_HOURS].tolist() if totals.flat[period])
    layers = [
        Layer("Flow over " + ("a working day", "a day off")[is_off], {"vehicles a day": flows.sum(axis=0)})
        for is_off, flows in enumerate(validation.road_flows)
        if counted_hours(counts)[is_off].all() and is_total(counts).any()
    ]
    for is_off, hour in (divmod(period, 24) for period in periods):
        when = f"{hour:02d}:00-{hour + 1:02d}:00" + " on a day off" * is_off
        fields = {"vehicles an hour": validation.road_flows[is_off, hour]}
        if validation.ranges:
            low, high = validation.road_ranges(hour, is_off=bool(is_off))
            fields |= {"80% range, from": low, "80% range, to": high}
        layers.append(Layer(f"Flow, {when}", fields))
        if validation.ranges:
            layers.append(Layer(f"Width of the range, {when}", {"width of the range": high - low} | fields))
    markers = junctions.junction_markers(validation.junctions) if validation.junctions else []
    miss = misses(counts, validation.flow)
    for site in np.unique(counts.site[may_be_shown(counts)]).tolist():
        rows = [report["sites"][row] for row in np.flatnonzero(counts.site == site)]
        kind = list(_MISSES)[np.digitize(miss[counts.site == site].max(), [1, 2])]
        lines = [
            _LINE.format(when=f"{row['time']} {row.get('vclass', '')}".strip(), **row)
            + ("" if row["geh"] is None else f", GEH {row['geh']:.1f}")
            for row in rows
        ]
        name = (
            " ".join(filter(None, ["Count", rows[0].get("site"), "on", rows[0]["edge"]]))
            + ", fitted" * rows[0]["fitted"]
        )
        markers += [
            Marker(road, kind, [name, *lines]) for road in dict.fromkeys(link[0] for link in counts.sites[site].links)
        ]
    for road in counts.network.index_of(each["edge"] for each in report["count_next"]).tolist():
        markers.append(Marker(road, "worth counting", ["A count here would help most."]))
    tables = validation_tables(report)
    if snapped := report["input"].get("snapped"):
        farthest = sorted(snapped, key=lambda each: -each["metres"])[:_MOST_LISTED]
        tables.append(table_of("Positions that were snapped to edges, the farthest first", farthest))
    above = [answer([*verdict_text(report).splitlines(), *report["failures"]])]
    above += [f"<p>{escape(' '.join(rules(report)))}</p>", *map(note, report["notes"])]
    below = [image(scatter(validation), "Modelled flows against counts", validation.provenance), *map(table, tables)]
    below += junctions.junction_sections(validation.junctions) if validation.junctions else []
    write_map_page(
        path,
        title,
        above,
        Map(counts.network, layers, markers, _COLOURS, provenance=validation.provenance),
        below,
        force=force,
    )


def scatter(validation: Validation) -> Figure:
    """Draw the flows of a `validation` against its counts. Hourly counts and totals each have a plot."""
    counts = validation.counts
    count, flow = (each * own_hours(counts) for each in (counts.per_hour, validation.flow))
    kinds = np.unique(is_total(counts)).tolist()
    figure = Figure(figsize=(6 * len(kinds), 5.6), layout="constrained")
    for axes, is_long in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        is_shown = is_total(counts) == is_long
        top = 1.05 * max(count[is_shown].max(), flow[is_shown].max(), 10)
        line = np.linspace(0, top, 200)
        if not is_long:
            _shade_good_geh(axes, line)
        axes.plot(line, line, color="0.5", linewidth=0.8)
        for rows, label, colour in (
            (is_shown & validation.is_fitted, "fitted", "#0072b2"),
            (is_shown & ~validation.is_fitted, "not fitted", "#d55e00"),
        ):
            if rows.any():
                axes.scatter(count[rows], flow[rows], s=12, alpha=0.6, color=colour, linewidths=0, label=label)
        unit = "vehicles in all" if is_long else "vehicles an hour"
        axes.set(xlim=(0, top), ylim=(0, top), xlabel=f"counted, {unit}", ylabel=f"modelled, {unit}")
        axes.legend(loc="upper left")
    return figure


def _shade_good_geh(axes: Axes, count: Floats) -> None:
    middle = count + GOOD_GEH**2 / 4
    half = GOOD_GEH / 4 * np.sqrt(16 * count + GOOD_GEH**2)
    axes.fill_between(count, (middle - half).clip(0), middle + half, color="0.9", label="GEH under 5")

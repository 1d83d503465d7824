"""The figures of junctions and routes as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from trajsim.evaluation.tables import TextTable

KEY = (
    "The degree of saturation is the demand over the capacity, so at 100% a lane is full. The delay is the time that a "
    "vehicle loses at the junction and in its queue. The queue is the most vehicles that were held up at once, on all "
    "lanes. A figure after ± is half of the 95% interval over the runs."
)
_COLUMNS = {  # with the factor and the decimals of each
    "flow_veh_h": ("flow, vehicles an hour", 1, 0),
    "saturation": ("degree of saturation, %", 100, 0),
    "delay_s": ("mean delay, s", 1, 0),
    "queue_veh": ("longest queue, vehicles", 1, 0),
}


def junction_name(junction: Mapping[str, Any]) -> str:
    """Name a `junction` of a report by its streets, or else by its id."""
    return str(junction["name"] or f"junction {junction['junction']}")


def junction_table(junction: Mapping[str, Any], period: str) -> TextTable:
    """Give the table of one `junction` of a report, for the departures of a `period`."""
    is_a_change = any("flow_veh_h_change" in row for row in junction["rows"])
    header = [
        f"approaches and movements of junction {junction['junction']}",
        *(title for title, *_ in _COLUMNS.values()),
    ]
    rows = [header + ["change in delay, s"] * is_a_change]
    for row in junction["rows"]:
        onto = row["to_street"].partition(", ")[0]
        name = f"{row['street']} ({row['edge']})"
        name = name if row["movement"] == "all" else f"  {row['movement']}: {onto} ({row['to']})"
        cells = [_figure(row, column, *form) for column, (_, *form) in _COLUMNS.items()]
        rows.append([name, *cells, *[_number(row, "delay_s_change", 1, 0, "+")] * is_a_change])
    name = junction_name(junction)
    return f"{name[0].upper()}{name[1:]}, {period}" + ": before → after" * is_a_change, rows


def asked_for(figures: Mapping[str, Any]) -> list[TextTable]:
    """Give the tables of those junctions and routes in some `figures` that the user has named."""
    junctions = figures["junctions"] if figures.get("are_named") else []
    return [*(junction_table(each, figures["period"]) for each in junctions), *route_tables(figures)]


def route_tables(figures: Mapping[str, Any]) -> list[TextTable]:
    """Give the table of the routes in some junctions' `figures`, if there are any."""
    if not (routes := figures.get("routes")):
        return []
    is_a_change = "time_s" not in routes[0]
    rows = [["route", "length, km", "journey time, s", *["change, s"] * is_a_change, "length that had traffic, %"]]
    for row in routes:
        change = [_number(row, "time_s_change", 1, 0, "+")] * is_a_change
        rows.append(
            [
                row["route"],
                _figure(row, "km", 1, 2),
                _figure(row, "time_s", 1, 0),
                *change,
                _figure(row, "share_driven", 100, 0),
            ]
        )
    return [(f"Journey times, {figures['period']}" + ": before → after" * is_a_change, rows)]


def _figure(row: Mapping[str, Any], name: str, factor: int, decimals: int) -> str:
    if f"{name}_before" not in row and f"{name}_after" not in row:
        return _number(row, name, factor, decimals)
    return " → ".join(_number(row, f"{name}_{side}", factor, decimals) for side in ("before", "after"))


def _number(row: Mapping[str, Any], name: str, factor: int, decimals: int, sign: str = "") -> str:
    if name not in row:
        return "-"
    half = round(factor * (row.get(f"{name}_high", row[name]) - row[name]), decimals)
    return f"{round(factor * row[name], decimals) + 0.0:{sign},.{decimals}f}" + f" ±{half:,.{decimals}f}" * bool(half)

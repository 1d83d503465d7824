"""A comparison's report as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from trajsim.evaluation.tables import TextTable, laid_out, table_of


def headline(report: Mapping[str, Any]) -> str:
    """Say in a few sentences what the scheme of a `report` changes."""
    km, hours = (report["totals"][name] for name in ("vehicle_km", "vehicle_hours"))
    diverted = report["diverted"]
    text = (
        f"By {report['of']}, the scheme changes vehicle-km by {km['percent'] or 0:+.1f}% and vehicle-hours by "
        f"{hours['percent'] or 0:+.1f}%. {diverted['trips']:,} of {diverted['trips_in_both']:,} trips divert."
    )
    if "interval" in hours and hours["interval"][0] <= 0 <= hours["interval"][1]:
        text += " The change in hours is within what chance gives."
    return text


def comparison_tables(report: Mapping[str, Any]) -> list[TextTable]:
    """Give the tables of a `report`."""
    totals = [{"": name.replace("_", " "), **each} for name, each in report["totals"].items()]
    for row in totals:
        if interval := row.pop("interval", None):
            row["95% interval"] = f"{interval[0]:+,.10g} to {interval[1]:+,.10g}"
    diverted = dict(report["diverted"])
    where = diverted.pop("where")
    tables = {
        "Totals": totals,
        "Roads that gain the most vehicles": report["roads_that_gain"],
        "Roads that lose the most vehicles": report["roads_that_lose"],
        "Zones whose trips gain the most time": report["zones_that_gain"],
        "Zones whose trips lose the most time": report["zones_that_lose"],
        "Trips that divert": [diverted] if where else [],
        "Where they leave their old route": where,
        "Vehicle-hours by the trips' own times": [report["vehicle_hours_by_the_trips_own_times"]],
        f"The verdicts of {report['engine']}": [
            {"": side, "runs": [run["verdict"] for run in runs]}
            for side, runs in (report.get("sumo") or report["queue_model"]).items()
        ],
    }
    return [table_of(title, rows) for title, rows in tables.items() if rows]


def comparison_text(report: Mapping[str, Any]) -> str:
    """Lay out the totals of a `report` for the terminal, and name the roads that change most."""
    roads = [
        f"Edge {each['edge']} {verb}s the most: {each['base']:,} vehicles become {each['scheme']:,}."
        for verb in ("gain", "lose")
        for each in report[f"roads_that_{verb}"][:1]
    ]
    return "\n".join([headline(report), laid_out(comparison_tables(report)[0]), *roads, *report["notes"]])

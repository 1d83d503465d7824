"""A comparison's report as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from trajsim.evaluation.junctions.text import asked_for
from trajsim.evaluation.tables import TextTable, laid_out, table_of

_TOTALS = {  # with their decimals
    "trips": ("trips that arrived", 0),
    "vehicle_km": ("distance, vehicle-km", 0),
    "vehicle_hours": ("time, vehicle-hours", 1),
    "delay_hours": ("delay, vehicle-hours", 1),
    "teleports": ("vehicles that got stuck", 1),
}
_HEADINGS = {
    "base": "vehicles before",
    "scheme": "vehicles after",
    "change": "change, vehicles",
    "change_in_hours": "change, vehicle-hours",
    "seconds_a_trip": "change, seconds a trip",
    "share": "share of those",
    "mean_extra_km": "extra km a trip",
    "mean_extra_minutes": "extra minutes a trip",
    "after": "after edge",
    "onto": "onto edge",
}


def _total(name: str, figures: Mapping[str, Any], decimals: int) -> dict[str, str]:
    row = {"": name, "before": f"{figures['base']:,.{decimals}f}", "after": f"{figures['scheme']:,.{decimals}f}"}
    row["change"] = f"{round(figures['change'], decimals) + 0.0:+,.{decimals}f}"
    row["in percent"] = "" if figures["percent"] is None else f"{round(figures['percent'], 1) + 0.0:+.1f}%"
    if len(set(figures.get("interval", ()))) > 1:
        row["95% interval of the change"] = " to ".join(
            f"{round(end, decimals) + 0.0:+,.{decimals}f}" for end in figures["interval"]
        )
    return row


def comparison_tables(report: Mapping[str, Any]) -> list[TextTable]:
    """Give the tables of a `report`, the totals first."""
    totals = [
        _total(title, each, decimals)
        for name, (title, decimals) in _TOTALS.items()
        if (each := report["totals"][name])["base"] or each["scheme"]
    ]
    diverted = dict(report["diverted"])
    where = diverted.pop("where")
    listed = {
        "The development's trips": report["demand"]["development"],
        "Roads that gain the most vehicles": report["roads_that_gain"],
        "Roads that lose the most vehicles": report["roads_that_lose"],
        "Zones whose trips get quicker": report["zones_that_gain"],
        "Zones whose trips get slower": report["zones_that_lose"],
        "Trips that take another route": [diverted] if where else [],
        "Where they leave their old route": where,
    }
    tables = {
        "Totals": totals,
        **{
            title: [{_HEADINGS.get(name, name): cell for name, cell in row.items()} for row in rows]
            for title, rows in listed.items()
        },
        "Time by the trips' own times, with no simulation": [
            _total("vehicle-hours", report["vehicle_hours_by_the_trips_own_times"], 1)
        ],
        f"How the traffic went in each run of {report['engine']}": [
            {"": side, "runs": [run["verdict"] for run in runs]}
            for side, runs in zip(
                ("before", "after"), (report.get("sumo") or report["queue_model"]).values(), strict=True
            )
        ],
    }
    return [table_of(f"{title}, {report['hours']}", rows) for title, rows in tables.items() if rows]


def comparison_text(report: Mapping[str, Any]) -> str:
    """Give the answer and the totals of a `report` for the terminal, and name the roads that change most."""
    from trajsim.network import labelled  # it loads NumPy, which `--help` does without

    roads = [
        f"The largest {verb} is on {labelled(each)}: {each['base']:,} vehicles become {each['scheme']:,}."
        for verb, key in (("gain", "roads_that_gain"), ("loss", "roads_that_lose"))
        for each in report[key][:1]
    ]
    tables = [comparison_tables(report)[0], *asked_for(report["junctions"])]
    return "\n".join([*report["answer"], *map(laid_out, tables), *roads, *report["notes"]])

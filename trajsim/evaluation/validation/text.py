"""A validation's report as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from trajsim.evaluation.junctions.text import asked_for
from trajsim.evaluation.tables import TextTable, laid_out, table_of
from trajsim.planning.calibration.verdict import verdict_text

_WORST_SHOWN = 3
_GROUPS = ("all_sites", "fitted_sites", "left_out_sites", "left_out_streets_in_calibration")


def rules(report: Mapping[str, Any]) -> list[str]:
    """Say by which rules the counts in a `report` are judged, and how they do."""
    scores = report["all_sites"]
    standards = ["TAG unit M3.1"] * bool(scores["hourly_counts"]) + ["Ohio's standard for totals"] * (
        "totals" in scores
    )
    sentences = [f"The counts are judged by {' and '.join(standards)}."]
    if scores["hourly_counts"]:
        sentences.append(
            f"Of {scores['hourly_counts']:,} hourly counts, {scores['accepted']:.1%} have a GEH under 5 or lie in "
            "their flow band; more than 85% must."
        )
    if totals := scores.get("totals"):
        sentences.append(
            f"At {totals['counts']:,} totals of a day or of several hours, the error is small enough in "
            f"{sum(each['passes'] for each in totals['ranges'])} of {len(totals['ranges'])} ranges of traffic; it must "
            f"be in all. Their sum is off by {totals['error_of_the_sum']:+.1%}, where "
            f"{totals['allowed_in_the_sum']:.0%} is allowed."
        )
    for name in ("left_out_sites", "screenlines", "journey_times"):
        if report.get(name, {}).get("passes"):
            sentences.append(f"The {name.replace('_', ' ')} pass.")
    return sentences


def validation_tables(report: Mapping[str, Any]) -> list[TextTable]:
    """Give the tables of a `report`."""
    groups = {name: report[name] for name in _GROUPS if name in report}
    totals = {name: each["totals"] for name, each in groups.items() if "totals" in each}
    read = report["input"]
    tables = {
        "The worst sites": _worst(report),
        "Link flows": _side_by_side(groups),
        "Totals of a day or of several hours": _side_by_side(totals),
        "Totals by their range of traffic": totals.get("all_sites", {}).get("ranges"),
        "Classes, which have no verdict of their own": [
            {"class": name} | each for name, each in report["classes"].items()
        ],
        "Screenlines, by direction": report["screenlines"].get("lines"),
        "The edges that cross each screenline": report["screenlines"].get("crossings"),
        "Journey times": [report["journey_times"]] if report["journey_times"] else [],
        "Where one more count would help most, with its 80% range in vehicles in the busiest hour": report[
            "count_next"
        ],
        "SUMO": [
            {name: each for name, each in run.items() if name not in ("junctions", "advice")} for run in report["sumo"]
        ],
        "Counts that were not scored": [
            {"rows": number, "why": cause}
            for cause, number in (read.get("left_out", {}) | report["not_scored"]).items()
        ],
    }
    return [table_of(title, rows) for title, rows in tables.items() if rows]


def validation_text(report: Mapping[str, Any]) -> str:
    """Give the verdict of a `report` for the terminal, with the checks that fail and the worst sites."""
    lines = [verdict_text(report), *report["failures"], *rules(report)]
    for name, where in (("left_out_sites", "that it was not fitted to"), (_GROUPS[-1], "on streets left out in turn")):
        scores = report.get(name, {})
        if scores.get("hourly_counts"):
            lines.append(
                f"Of {scores['hourly_counts']:,} hourly counts {where}, {scores['accepted']:.1%} are accepted."
            )
        if totals := scores.get("totals"):
            lines.append(
                f"At {totals['counts']:,} totals {where}, the root mean square error is "
                f"{totals['rmse_over_mean']:.0%} of the mean count."
            )
    if worst := _worst(report)[:_WORST_SHOWN]:
        lines.append(laid_out(table_of("The worst sites", worst)))
    return "\n".join([*lines, *map(laid_out, asked_for(report["junctions"])), *report["notes"]])


def _side_by_side(groups: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Give a row for each plain score that some of the `groups` have, with a column for each group."""
    names = [name for scores in groups.values() for name, each in scores.items() if isinstance(each, int | float)]
    return [
        {"": name.replace("_", " ")} | {group: each.get(name) for group, each in groups.items()}
        for name in dict.fromkeys(names)
    ]


def _worst(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Give the worst sites of a `report`, without the GEH that totals lack."""
    return [
        {
            name: each or "" if name == "likely_reason" else each
            for name, each in site.items()
            if name != "geh" or each is not None
        }
        for site in report["worst_sites"]
    ]

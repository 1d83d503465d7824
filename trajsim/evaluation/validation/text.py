"""A validation's report as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

from trajsim.evaluation.tables import TextTable, laid_out, table_of

_WORST_SHOWN = 3
_GROUPS = ("all_sites", "fitted_sites", "left_out_sites", "left_out_streets_in_calibration")


def headline(report: Mapping[str, Any]) -> str:
    """Say in a sentence whether the checks in a `report` are passed."""
    scores = report["all_sites"]
    return (
        f"{'PASS' if report['passes'] else 'FAIL'} by TAG unit M3.1, which asks for 85%. "
        f"Of {scores['counts']:,} counts, "
        f"{scores['geh_under_5']:.0%} have a GEH under 5, and {scores['in_flow_band']:.0%} lie in their flow band."
    )


def validation_tables(report: Mapping[str, Any]) -> list[TextTable]:
    """Give the tables of a `report`."""
    groups = {name: report[name] for name in _GROUPS if name in report}
    names = dict.fromkeys(name for scores in groups.values() for name in scores)
    scores = [
        {"": name.replace("_", " ")} | {group: each.get(name) for group, each in groups.items()} for name in names
    ]
    read = report["input"]
    tables = {
        "Link flows, in vehicles an hour": scores,
        "Screenlines, which should be within 5%": report["screenlines"].get("lines"),
        "Journey times": [report["journey_times"]] if report["journey_times"] else [],
        "The worst sites": report["worst_sites"],
        "Where one more count would help most": report["count_next"],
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
    lines = [headline(report)]
    for name, where in (("left_out_sites", "that it was not fitted to"), (_GROUPS[-1], "on streets left out in turn")):
        if scores := report.get(name):
            lines.append(f"Of {scores['counts']:,} counts {where}, {scores['geh_under_5']:.0%} have a GEH under 5.")
    for name in ("left_out_sites", "screenlines", "journey_times"):
        if "passes" in report.get(name, {}):
            lines.append(f"The {name.replace('_', ' ')} {'pass' if report[name]['passes'] else 'fail'}.")
    lines += [f"In SUMO the traffic {run['verdict']}: {run['why']}." for run in report["sumo"]]
    if worst := report["worst_sites"][:_WORST_SHOWN]:
        lines.append(laid_out(table_of("The worst sites", worst)))
    return "\n".join([*lines, *report["notes"]])

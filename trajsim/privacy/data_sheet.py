"""DATASHEET.md, which explains a release's manifest to the partner."""

import json
import math
from collections.abc import Mapping
from typing import Any

from trajsim.data import names_a_vehicle

_NOT_PROTECTED = {
    "person": "A group is protected less, the larger it is.",
    "person-day": "Habits are not protected: what someone does on many days, such as a commute, can show.",
    "trip": "A person is not protected: someone who makes the same trip often, such as from home to work, can show.",
}
_FLOWS = {
    "good": "The flows on main roads are good enough for a study.",
    "rough": "The flows are rough. They show which roads are busy, but the figure for any one road is only a hint.",
    "unfit": "**The flows are mostly noise. Do not use this release for flows on roads.**",
}


def data_sheet(manifest: Mapping[str, Any]) -> str:
    """Return the text of the sheet for a `manifest`."""
    protected, caveats = _unit(manifest["unit"], manifest["layout"]["columns"])
    ranges = manifest["ranges"]
    roads = ranges["main_roads"]
    minutes = [f"{seconds / 60:.1f}" for seconds in ranges["mean_duration_s"]]
    km = [f"{metres / 1000:.2f}" for metres in ranges["mean_distance_m"]]
    spent = manifest["epsilon_spent_so_far"]
    not_measured = "" if "pace_by_hour" in manifest["tables"] else " Neither do the speeds."
    return f"""# About these trips

The {manifest["trips"]:,} trips in this folder are synthetic: nobody made them. They were drawn from counts of real
trips, after random noise had been added to every count. Their date, {manifest["nominal_date"]}, is nominal. They
stand for an average day, which has about {manifest["trips_per_day"]:,} trips; the number of days in the data is
{manifest["days_are"]}.

## What is protected

The unit of protection is {protected}.

Had any one unit been left out of the data, this folder would have come out almost the same. Precisely: it is
differentially private with epsilon {manifest["epsilon"]:g} and delta {manifest["delta"]:g},
for adding or removing one unit. This holds whatever else the reader knows, and for any number of further trips drawn
from `model.trajsim`.

With this release, the owner has spent epsilon {spent:g} on this data so far. A smaller epsilon protects more.
Suppose that someone holds all those releases, knows all the other data, and thinks it an even chance that one
particular unit is in it. The releases can make them at most {_sureness(spent)} sure,
except with a chance of about delta.

## What is not

{"".join(f"- {caveat}{chr(10)}" for caveat in caveats)}\
- What many people do alike is meant to show: busy streets, rush hours, where the fleet works.
- Later releases from the same data add to the risk. The owner's ledger adds them up.
- The road network, the period if one is named in `manifest.json`, and the layout below are treated as public.
- A synthetic trip may resemble a real one by chance. That is no evidence that the real one is in the data.

## How far off it may be

These ranges are worked out from the noise. Each holds the real figure at least nine times in ten.

| Figure | Range |
|---|---|
| volume: trips a day | {ranges["trips_per_day"][0]:,} to {ranges["trips_per_day"][1]:,} |
| a trip's mean duration | {minutes[0]} to {minutes[1]} minutes |
| a trip's mean distance | {km[0]} to {km[1]} km |
| the flow on a main road | within {roads["within_per_day"]:,} vehicles a day of the model's |

The main roads are the {roads["count"]:,} busiest, which have half of the traffic and on average
{roads["mean_flow_per_day"]:,} vehicles a day. {_FLOWS[roads["grade"]]}
Quiet streets and single pairs of places are mostly noise. Where trips go does not change with the hour.{not_measured}

## The layout of the data

{_layout(manifest["layout"])}

## Use

    sumo -c scenario.sumocfg
    trajsim export model.trajsim --sumo -n 50000 -o more

`manifest.json` lists the noise on each table, and a checksum of each file.
"""


def _unit(unit: str, columns: Mapping[str, str]) -> tuple[str, list[str]]:
    """Say what one `unit` is in data with these `columns`, and what that leaves unprotected."""
    caveats = [_NOT_PROTECTED[unit]]
    if unit == "trip":
        if "trip" in columns or not columns:
            rows = f"the rows of one vehicle with the same {_quoted(columns.get('trip', 'trip_id'))}"
        elif "occupied" in columns:
            rows = f"one fare, as {_quoted(columns['occupied'])} marks it"
        else:
            rows = "one line of positions" if "polyline" in columns else "a log's rows between two long stops"
        return f"**one trip**, with its route and times. That is {rows}", caveats
    column = columns.get("person", "person_id")
    source = {"@file": "in one file", "@sheet": "on one worksheet"}.get(column, f"with the same {_quoted(column)}")
    who = "person"
    if names_a_vehicle(column):
        who = "vehicle or device"
        caveats.append("Someone who uses several vehicles or devices is several units, and is protected less.")
    if unit == "person":
        return f"**one {who}**, with all its trips. That is all the rows {source}", caveats
    return f"**one day of one {who}**. That is the trips {source} that begin on one date", caveats


def _layout(layout: Mapping[str, Any]) -> str:
    if not layout["columns"]:
        return "The data was a table of finished trips. The guarantee begins with the rows of that table."
    lines = [f"- The role {role} is the column {_quoted(name)}." for role, name in layout["columns"].items()]
    lines += [
        f"- The {name.replace('_', ' ')} is {_quoted(value)}." for name, value in layout.items() if name != "columns"
    ]
    return "\n".join([*lines, "- A file with another header, if there is one, was read by that header."])


def _quoted(text: str) -> str:
    """Set a user's `text` as code, so that it stays text."""
    return "`" + json.dumps(text, ensure_ascii=False)[1:-1].replace("`", "'") + "`"


def _sureness(epsilon: float) -> str:
    percent = 100 / (1 + math.exp(-epsilon))
    return f"{math.ceil(10 * percent) / 10:g}%"

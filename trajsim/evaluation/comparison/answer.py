"""A comparison's answer in three sentences: what was changed, for which day and hours, and what follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Ints, clock
from trajsim.data import Trips
from trajsim.evaluation.junctions.text import junction_name
from trajsim.models.contract import Model
from trajsim.planning.edits import Edit, in_words
from trajsim.planning.forecasting.development import KEY

_NOTICEABLE_S = 1.0  # of a change in a junction's mean delay


def demand_changes(base: Trips, scheme: Trips, rows: Ints) -> dict[str, Any]:
    """Count the trips that only a `base` or only a `scheme` has. Those at some `rows` of the scheme are in both."""
    added = scheme[~np.isin(np.arange(len(scheme)), rows)]
    leaves, arrives = (np.array(pc.match_substring(added.trip_id, f"-{KEY}-{way}-"), bool) for way in ("from", "to"))
    accesses = [
        np.bincount(each, minlength=len(scheme.network))
        for each in (added.last_edge[arrives], added.first_edge[leaves])
    ]
    return {
        "trips_added": len(added),
        "trips_gone": len(base) - len(rows),
        "development": [
            {
                "edge": scheme.network.tables.edge_ids[road],
                "arrivals": int(accesses[0][road]),
                "departures": int(accesses[1][road]),
            }
            for road in np.flatnonzero(accesses[0] + accesses[1])
        ],
    }


def day_of(source: Model | Trips, trips: Trips, *, has_a_date: bool) -> str:
    """Say what day the `trips` of a `source` are of, which `has_a_date` that the user chose or not."""
    days = np.unique(clock.local_day(trips.depart_ms, trips.timezone))
    date = clock.date_of(int(days[0]))
    if np.ptp(trips.depart_ms) > clock.DAY_MS:
        return f"{len(days)} days from {date}"
    if has_a_date:
        return f"{clock.WEEKDAYS[date.weekday()]} {date}"
    for departures in [] if isinstance(source, Trips) else [each.departures for each in source.segments[:1]]:
        if len(set(departures.is_off[departures.days > 0])) > 1:
            return "an average day of the week"
    return "a day off" if source.days_off.include(days[:1])[0] else "a working day"


def answer_of(report: Mapping[str, Any], edits: Sequence[Edit], scenario: str | None) -> list[str]:
    """Answer by a `report`, for a scheme with some `edits` that may run in a `scenario` of its own."""
    demand = report["demand"]
    developed = sum(each["arrivals"] + each["departures"] for each in demand["development"])
    places = dict.fromkeys(
        each.get("street", f"edge {each['edge']}").partition(", ")[0] for each in demand["development"]
    )
    others = demand["trips_added"] - developed
    phrases = in_words(edits) + [f"runs in the scenario {scenario}"] * bool(scenario)
    phrases += [f"adds {developed:,} trips of a development ({'; '.join(list(places)[:2])})"] * bool(developed)
    phrases += [f"adds {others:,}{' other' * bool(developed)} trips"] * bool(others)
    phrases += [f"lacks {demand['trips_gone']:,} of the base's trips"] * bool(demand["trips_gone"])
    *first, last = phrases or ["has the same roads, signal plans and demand as the base"]
    km, hours = (report["totals"][name] for name in ("vehicle_km", "vehicle_hours"))
    effects = [f"The time spent driving {_moves(hours)}, and the distance {_moves(km)}"]
    effects += [f"{report['diverted']['trips']:,} trips take another route"] * bool(report["diverted"]["trips"])
    effects += [text for each in report["junctions"]["junctions"][:1] if (text := _at_a_junction(each))]
    return [
        f"The scheme {', '.join(first)}{' and ' * bool(first)}{last}.",
        f"The figures are of departures on {report['day']}, {report['hours']}, by {report['of']}.",
        "; ".join(effects) + ".",
    ]


def _moves(total: Mapping[str, Any]) -> str:
    if not (percent := round(total["percent"] or 0, 1)):
        return "stays the same"
    low, high = total.get("interval", (1, 1))
    chance = " (which may be chance)" if low <= 0 <= high else ""
    return f"{'rises' if percent > 0 else 'falls'} by {abs(percent):.1f}%{chance}"


def _at_a_junction(junction: Mapping[str, Any]) -> str:
    delays = []
    for side in ("before", "after"):
        rows = [row for row in junction["rows"] if row["movement"] == "all" and f"delay_s_{side}" in row]
        flows = [row[f"flow_veh_h_{side}"] + 1e-9 for row in rows]
        delays.append(np.average([row[f"delay_s_{side}"] for row in rows], weights=flows) if rows else 0)
    if abs(delays[1] - delays[0]) < _NOTICEABLE_S:
        return ""
    return f"at {junction_name(junction)}, the mean delay goes from {delays[0]:.0f} s to {delays[1]:.0f} s"

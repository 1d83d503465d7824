"""A comparison's answer in three sentences: what was changed, for which day and hours, and what follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Ints, clock
from trajsim.data import Trips
from trajsim.evaluation.junctions.text import junction_name
from trajsim.models.contract import Model
from trajsim.models.generation import CUT_OFF
from trajsim.planning.edits import Edit, in_words
from trajsim.planning.forecasting.development import KEY

_NOTICEABLE_S = 1.0  # of a change in a junction's mean delay


def demand_changes(base: Trips, scheme: Trips, rows: Ints, left_out: Mapping[str, int]) -> dict[str, Any]:
    """Count the trips that only a `base` or only a `scheme` has.

    Those at some `rows` of the scheme are in both. `left_out` is what the scheme's draw could not route, by cause.
    """
    added = scheme[~np.isin(np.arange(len(scheme)), rows)]
    keys = pd.Series(added.trip_id.to_pylist(), dtype=str).str.extract(rf"-{KEY}-(from|to)-(.+)-\d+$").dropna()
    accesses: dict[int, dict[str, Any]] = {}
    for (way, _), own in keys.groupby([0, 1]):
        # Most of a segment's trips have their end at its access, even where a district's edge cuts some short.
        road = int(np.bincount((added.last_edge if way == "to" else added.first_edge)[own.index]).argmax())
        access = accesses.setdefault(
            road, {"edge": scheme.network.tables.edge_ids[road], "arrivals": 0, "departures": 0}
        )
        access["arrivals" if way == "to" else "departures"] += len(own)
    gone = len(base) - len(rows)
    return {
        "trips_added": len(added),
        "trips_gone": gone,
        "trips_cut_off": min(left_out.get(CUT_OFF, 0), gone),
        "development": list(accesses.values()),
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
    cut_off, gone = demand["trips_cut_off"], demand["trips_gone"] - demand["trips_cut_off"]
    phrases += [f"leaves {cut_off:,} trips with no way to their destination"] * bool(cut_off)
    phrases += [f"lacks {gone:,} of the base's trips"] * bool(gone)
    *first, last = phrases or ["has the same roads, signal plans and demand as the base"]
    km, hours = (report["totals"][name] for name in ("vehicle_km", "vehicle_hours"))
    effects = [f"The time spent driving {_moves(hours)}, and the distance {_moves(km)}"]
    effects[0] += ", though the trips without a way are not in those totals" * bool(cut_off)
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
        delays.append(np.average([row[f"delay_s_{side}"] for row in rows], weights=flows) if rows else np.nan)
    if not abs(delays[1] - delays[0]) >= _NOTICEABLE_S:
        return ""
    return f"at {junction_name(junction)}, the mean delay goes from {delays[0]:.0f} s to {delays[1]:.0f} s"

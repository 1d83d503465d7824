"""Counts by class, as the counts of whole links. A small class lies in any flow band, so it must not have a vote."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats
from trajsim.data import DAY_S, Counts, is_in_a_total
from trajsim.planning.calibration.criteria import is_total, judged


def by_link(counts: Counts, passing: Floats) -> tuple[Counts, Floats, int]:
    """Make one count of each site and interval: its count of all vehicles, or else the sum of its motor classes.

    Args:
        counts: Those that were read. If none is of motor vehicles, their own classes stand in for those.
        passing: The modelled vehicles at each.

    Returns:
        The counts of the links, added up by the hour; the modelled vehicles an hour at each; and the number of rows
        that have no part in them because they are not of motor vehicles.
    """
    is_motor = is_in_a_total(counts.vclass, counts.network)
    is_motor |= ~is_motor.any()
    is_used = is_motor & ((counts.vclass == "") | ~_overlaps_all_vehicles(counts))
    used = counts[is_used]
    when = np.column_stack([used.site, used.is_off, used.begin_s, used.end_s])
    _, first, link = np.unique(when, axis=0, return_index=True, return_inverse=True)
    count, vehicles = (np.bincount(link.ravel(), each).astype(float) for each in (used.count, passing[is_used]))
    of_site = np.full(len(counts.sites), "", object)
    of_site[used.site] = used.vclass
    of_site[used.site[used.vclass != of_site[used.site]]] = ""  # only a site of one class keeps that name
    unknown = np.full(len(first), np.nan)
    links = replace(used[first], count=count, vclass=of_site[used.site[first]], speed_kmh=unknown, spread=unknown)
    hourly, (vehicles,) = links.by_hour(vehicles)
    return hourly, vehicles / hourly.hours, int(np.sum(~is_motor))


def class_scores(counts: Counts, passing: Floats) -> dict[str, dict[str, Any]]:
    """Score each class of the `counts` by itself, against the modelled vehicles `passing` each. This is no verdict."""
    scores: dict[str, dict[str, Any]] = {}
    for vclass in sorted(set(counts.vclass) - {""}):
        rows = counts.vclass == vclass
        hourly, (vehicles,) = counts[rows].by_hour(passing[rows])
        own = judged(hourly, vehicles / hourly.hours)
        scores[str(vclass)] = {
            "counts": len(hourly),
            "counted": round(hourly.count.sum()),
            "modelled": round(vehicles.sum()),
            **{name: own[name] for name in ("flow_over_count", "error_over_total") if name in own},
            **({} if is_total(hourly).all() else {"geh_under_5": own["geh_under_5"]}),
        }
    return scores


def _overlaps_all_vehicles(counts: Counts) -> Bools:
    """Tell which of the `counts` share some of their time with a count of all vehicles at their site."""
    start = 3 * DAY_S * (2 * counts.site + counts.is_off)  # each site's days get a stretch of one long clock
    begin, end = start + counts.begin_s, start + counts.end_s
    is_whole = counts.vclass == ""
    begun = np.searchsorted(np.sort(begin[is_whole]), end)
    return np.asarray(begun > np.searchsorted(np.sort(end[is_whole]), begin, side="right"))

"""How near a model's flows must lie to counts. Hourly counts and longer totals each have a published rule.

Hourly counts go by the UK's TAG unit M3.1. Totals go by Ohio's minimum standard for the root mean square error in each
range of daily traffic, as tfresource.org gives it, and their sums by Tennessee's guidelines for screenlines.
"""

from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.data import GOOD_GEH, Counts, count_scores, geh, is_in_flow_band
from trajsim.planning.calibration.slices import PROFILE, coverage

MOST = 0.85  # TAG asks that more than this share passes
_LONGEST_HOUR = 1.5  # hours; a longer count is a total
_OHIO = {  # the vehicles a day at which each range begins, and the error that it allows
    0: 2.0, 500: 1.0, 1500: 0.62, 2500: 0.54, 3500: 0.48, 4500: 0.45, 5500: 0.42, 7000: 0.39, 8500: 0.36, 10_000: 0.34,
    12_500: 0.31, 15_000: 0.3, 17_500: 0.28, 20_000: 0.26, 25_000: 0.24, 35_000: 0.21, 55_000: 0.18, 75_000: 0.12,
}  # fmt: skip
_STARTS, _ALLOWED = np.array(list(_OHIO)), np.array(list(_OHIO.values()))
_FEWEST = 10.0  # vehicles; an error is a share of at least so many, as none can be a share of 0


def is_total(counts: Counts) -> Bools:
    """Tell which of the `counts` are too long for the rules of an hour."""
    return counts.hours > _LONGEST_HOUR


def own_hours(counts: Counts) -> Floats:
    """Give what turns vehicles an hour into the unit of each of the `counts`: 1, or the hours of a total."""
    return np.where(is_total(counts), counts.hours, 1.0)


def share_of_a_day(counts: Counts) -> Floats:
    """Give the share of a day's traffic that the usual daily profile puts in the interval of each of the `counts`."""
    intervals, interval = np.unique(
        np.column_stack([counts.begin_s, counts.end_s, counts.is_off]), axis=0, return_inverse=True
    )
    of_a_day = PROFILE.reshape(2, -1) / PROFILE.reshape(2, -1).sum(axis=1, keepdims=True)
    return np.asarray((of_a_day.ravel() @ coverage(*intervals.T))[interval.ravel()])


def allowed_in_a_sum(per_day: Floats | float) -> Floats:
    """Give the share by which a sum of totals may be missed, if it stands for so many vehicles `per_day`."""
    return np.select([np.greater(per_day, 70_000), np.greater_equal(per_day, 35_000)], [0.1, 0.15], 0.2)


def misses(counts: Counts, flow: Floats) -> Floats:
    """Say how far each of the `counts` lies from its hourly `flow`. From 1 on, it is not met.

    An hourly count is met with a GEH under 5. A total is met within the error that its range allows. That is taken as a
    share of the smaller of count and flow, or else an empty road would meet any total that is allowed 100%.
    """
    vehicles = flow * counts.hours
    allowed = _ALLOWED[_range_of(counts)] * np.minimum(vehicles, counts.count).clip(_FEWEST)
    return np.where(is_total(counts), np.abs(vehicles - counts.count) / allowed, geh(flow, counts.per_hour) / GOOD_GEH)


def is_accepted(flow: Floats, count: Floats) -> Bools:
    """Tell whether TAG accepts each hourly `flow` for its `count`: by its GEH, or else by its flow band."""
    return (geh(flow, count) < GOOD_GEH) | is_in_flow_band(flow, count)


def judged(counts: Counts, flow: Floats) -> dict[str, Any]:
    """Score the hourly `flow` past some `counts`, and say whether it passes the rule of each kind among them.

    TAG's figures are of the hourly counts alone, and None without any. Those of the totals are under "totals".
    """
    is_long = is_total(counts)
    scores = count_scores(flow, counts.per_hour) | {"sites": len(np.unique(counts.site))}
    scores["hourly_counts"] = int(np.sum(~is_long))
    modelled, counted = flow[~is_long], counts.per_hour[~is_long]
    for share, verdict, holds in (
        ("geh_under_5", "geh_passes", geh(modelled, counted) < GOOD_GEH),
        ("in_flow_band", "flow_bands_pass", is_in_flow_band(modelled, counted)),
        ("accepted", "hourly_counts_pass", is_accepted(modelled, counted)),
    ):
        scores[share] = round(float(holds.mean()), 3) if len(holds) else None
        scores[verdict] = bool(holds.mean() > MOST) if len(holds) else None
    scores["hourly_counts_missed"] = int(np.sum(~is_accepted(modelled, counted)))
    passes = scores["hourly_counts_pass"] is not False
    if is_long.any():
        totals = _judged_totals(counts[is_long], (flow * counts.hours)[is_long])
        scores["totals"] = totals
        passes &= totals["passes"]
    return scores | {"passes": passes}


def _range_of(counts: Counts) -> Ints:
    """Give the range of each count. That of a part of a day is the range of the day that it stands for."""
    return np.searchsorted(_STARTS, (counts.count / share_of_a_day(counts)).round(), side="right") - 1


def _judged_totals(counts: Counts, vehicles: Floats) -> dict[str, Any]:
    """Judge the modelled `vehicles` against totals, range by range and as a sum.

    The sum is needed because the ranges of quiet roads allow an error of 100%, which no traffic at all would keep to.
    """

    def error(rows: Bools) -> float:
        return float(np.sqrt(np.mean((vehicles - counts.count)[rows] ** 2)) / max(counts.count[rows].mean(), _FEWEST))

    range_of = _range_of(counts)
    ranges = [
        {
            "vehicles_a_day": f"{_STARTS[at]:,} "
            + (f"to {_STARTS[at + 1] - 1:,}" if at + 1 < len(_STARTS) else "or more"),
            "counts": int(np.sum(range_of == at)),
            "rmse_over_mean": round(error(range_of == at), 3),
            "allowed": float(_ALLOWED[at]),
            "passes": bool(error(range_of == at) <= _ALLOWED[at]),
        }
        for at in np.unique(range_of).tolist()
    ]
    off = float((vehicles.sum() - counts.count.sum()) / max(counts.count.sum(), _FEWEST))
    allowed = float(allowed_in_a_sum(np.sum(counts.count / share_of_a_day(counts))))
    return {
        "counts": len(counts),
        "rmse_over_mean": round(error(range_of >= 0), 3),
        "error_of_the_sum": round(off, 3),
        "allowed_in_the_sum": allowed,
        "ranges": ranges,
        "passes": abs(off) <= allowed and all(each["passes"] for each in ranges),
    }

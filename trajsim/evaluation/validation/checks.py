"""The checks of the UK's TAG unit M3.1, and the likely reasons for the worst misses."""

from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Floats, row_sums
from trajsim.data import GOOD_GEH, Counts, Trips, count_scores, geh
from trajsim.evaluation.validation.tally import Tally, counted_hours
from trajsim.network import Capacity, cluster

_MOST = 0.85  # of the counts, or of the journeys
_SCREENLINE = 0.05
_NEARLY_ALL = 0.95
_JOURNEY = 0.15
_JOURNEY_S = 60.0
_TRIPS_FOR_A_ZONE = 40
_MOST_ZONES = 12
_FEWEST_TRIPS = 5  # of a journey


def link_checks(flow: Floats, count: Floats) -> dict[str, Any]:
    """Score each hourly `flow` against its `count`. The check is passed if 85% are near enough by either measure."""
    scores = count_scores(flow, count)
    return scores | {
        "geh_passes": scores["geh_under_5"] >= _MOST,
        "flow_bands_pass": scores["in_flow_band"] >= _MOST,
        "passes": max(scores["geh_under_5"], scores["in_flow_band"]) >= _MOST,
    }


def screenline_checks(counts: Counts, flow: Floats) -> dict[str, Any]:
    """Compare the sum of the `counts` on each screenline, in each interval, with that of the hourly `flow`."""
    names = np.array([site.screenline for site in counts.sites])[counts.site]
    rows = np.flatnonzero(names != "")
    if not len(rows):
        return {}
    labels = pd.DataFrame({"time": [counts.label(row)["time"] for row in rows.tolist()], "vclass": counts.vclass[rows]})
    table = labels.assign(screenline=names[rows], count=counts.per_hour[rows], flow=flow[rows])
    sums = table.groupby(["screenline", "time", "vclass"], as_index=False).sum().round()
    sums["passes"] = (sums["flow"] - sums["count"]).abs() <= _SCREENLINE * sums["count"]
    lines = [{name: value for name, value in line.items() if value != ""} for line in sums.to_dict("records")]
    share = float(sums["passes"].mean())
    return {"within_5_percent": round(share, 3), "passes": share >= _NEARLY_ALL, "lines": lines}


def journey_checks(real: Trips, tally: Tally) -> dict[str, Any]:
    """Compare the times of `real` trips in the counted hours with those that the `tally` has along the same routes.

    A journey is all the trips between two parts of the city in one hour. Each trip's first and last road is left out.
    """
    real = real[counted_hours(tally.counts).ravel()[real.period] & (real.sizes > 2)]
    if len(real) < _FEWEST_TRIPS:
        return {"journeys": 0, "note": "Too few of the real trips depart in the counted hours."}
    is_inner = np.ones(len(real.edges))
    is_inner[real.offsets[:-1]] = is_inner[real.offsets[1:] - 1] = 0
    modelled = tally.road_times(np.repeat(real.period, real.sizes), real.edges)
    ends = np.stack([real.first_edge, real.last_edge])
    zones = int(np.clip((len(real) / len(set(real.period)) / _TRIPS_FOR_A_ZONE) ** 0.5, 1, _MOST_ZONES))
    zone = cluster(real.network.centre_xy, 1.0 * np.bincount(ends.ravel(), minlength=len(real.network)), zones, 0)[0]
    seconds = {"real_s": real.exit_s - real.enter_s, "model_s": modelled}
    table = pd.DataFrame({name: row_sums(each * is_inner, real.offsets) for name, each in seconds.items()})
    groups = table.groupby([real.period, *zone[ends]])
    means = groups.mean()[groups.size() >= _FEWEST_TRIPS]
    if not len(means):
        return {"journeys": 0, "note": "Too few of the real trips go between the same parts of the city."}
    share = float(
        ((means["model_s"] - means["real_s"]).abs() <= np.maximum(_JOURNEY * means["real_s"], _JOURNEY_S)).mean()
    )
    return {
        "journeys": len(means),
        "real_trips": len(real),
        "within_15_percent_or_a_minute": round(share, 3),
        "model_over_real": round(float(table["model_s"].sum() / table["real_s"].sum()), 3),
        "passes": share >= _MOST,
    }


def likely_reasons(counts: Counts, flow: Floats, rows: list[int], tally: Tally, faults: dict[str, str]) -> list[str]:
    """Say why the `counts` at some `rows` may differ from their hourly `flow`.

    The `tally` has the flows of the other roads, and `faults` what is wrong with some counts, by their edges.
    """
    network = counts.network
    capacity = Capacity.of(network)
    level = flow.sum() / max(counts.per_hour.sum(), 1e-9)
    reasons = []
    for row in rows:
        count = counts.per_hour[row]
        site = counts.sites[counts.site[row]]
        road = site.roads[0]
        opposite = tally.vehicles[
            int(counts.is_off[row]), counts.begin_s[row] // 3600, network.tables.opposite(road)
        ].sum()
        is_one_road = site.links == ((road, -1),) and opposite > 0 and counts.hours[row] <= 1
        candidates = {
            faults.get(counts.label(row)["edge"], ""): True,
            f"the model has {level:.2f} times the counted traffic as a whole": not 2 / 3 < level < 1.5
            and (flow[row] > count) == (level > 1),
            "the count fits the opposite direction": is_one_road and geh(opposite, count) < GOOD_GEH,
            "the count fits both directions together": is_one_road and geh(flow[row] + opposite, count) < GOOD_GEH,
            "no trip passes it; check the edge, its permissions and its turns": flow[row] == 0,
            "the count is near the road's capacity; check its lanes and signal": count
            > capacity.practical[site.roads].sum(),
            "too many routes take this road, or too many trips begin or end nearby": flow[row] > count,
            "too few routes take this road, or a source of trips nearby is missing": True,
        }
        reasons.append(next(reason for reason, holds in candidates.items() if reason and holds))
    return reasons

"""The check of journey times by the UK's TAG unit M3.1, and the likely reasons for the worst misses."""

from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Floats, row_sums
from trajsim.data import Counts, Trips
from trajsim.evaluation.validation.tally import Tally, counted_hours
from trajsim.network import cluster
from trajsim.planning.calibration.criteria import MOST, misses
from trajsim.planning.calibration.slices import SLOTS_AN_HOUR, coverage

_JOURNEY = 0.15
_JOURNEY_S = 60.0
_TRIPS_FOR_A_ZONE = 40
_MOST_ZONES = 12
_FEWEST_TRIPS = 5  # of a journey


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
        "passes": share > MOST,
    }


def likely_reasons(
    counts: Counts, flow: Floats, rows: list[int], tally: Tally, faults: dict[str, str]
) -> list[str | None]:
    """Say why the `counts` at some `rows` may differ from their hourly `flow`, where a test finds a reason.

    The `tally` has the flows of the other roads, and `faults` what is wrong with some counts, by their edges.
    """
    network = counts.network
    level = flow.sum() / max(counts.per_hour.sum(), 1e-9)
    reasons = []
    for row in rows:
        count = counts.per_hour[row]
        site = counts.sites[counts.site[row]]
        road = site.roads[0]
        one = counts[np.array([row])]
        slots = coverage(one.begin_s, one.end_s, one.is_off).ravel()
        by_hour = tally.vehicles[:, :, network.tables.opposite(road)].reshape(48, -1).sum(axis=1)
        opposite = np.average(np.repeat(by_hour, SLOTS_AN_HOUR), weights=slots, keepdims=True)
        is_one_road = site.links == ((road, -1),) and opposite[0] > 0
        candidates = {
            faults.get(counts.label(row)["edge"], ""): True,
            f"the model has {level:.2f} times the counted traffic as a whole": not 2 / 3 < level < 1.5
            and (flow[row] > count) == (level > 1),
            "the count fits the opposite direction": is_one_road and misses(one, opposite)[0] < 1,
            "the count fits both directions together": is_one_road and misses(one, flow[row] + opposite)[0] < 1,
            "no trip passes it; check the edge, its permissions and its turns": flow[row] == 0,
        }
        reasons.append(next((reason for reason, holds in candidates.items() if reason and holds), None))
    return reasons

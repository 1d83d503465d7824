"""The sums of the counts that cross each screenline, in each direction."""

from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Floats
from trajsim.data import Counts, Site
from trajsim.network import RoadNetwork
from trajsim.planning.calibration.criteria import allowed_in_a_sum, is_total, own_hours, share_of_a_day

BOTH_WAYS = "both ways"
_HOURLY = 0.05
_NEARLY_ALL = 0.95
_CLEARLY_SQUARER = 0.1  # in the mean squared cosine; only then is a screenline taken to bend
_COMPASS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")


def screenline_checks(counts: Counts, flow: Floats) -> dict[str, Any]:
    """Compare the `counts` with the hourly `flow`, summed over each screenline in each direction and interval."""
    crossing: dict[str, list[int]] = {}
    for site in np.unique(counts.site).tolist():
        crossing.setdefault(counts.sites[site].screenline, []).append(site)
    crossing.pop("", None)
    if not crossing:
        return {}
    direction = {
        site: way
        for sites in crossing.values()
        for site, way in zip(sites, _directions(counts.network, [counts.sites[each] for each in sites]), strict=True)
    }
    rows = np.isin(counts.site, list(direction))
    counts, flow = counts[rows], flow[rows]
    keys: dict[str, Any] = {
        "screenline": [counts.sites[site].screenline for site in counts.site],
        "direction": [direction[site] for site in counts.site],
        "time": [counts.label(row)["time"] for row in range(len(counts))],
        "is_total": is_total(counts),
    }
    amounts = {
        "sites": 1,
        "count": counts.per_hour * own_hours(counts),
        "flow": flow * own_hours(counts),
        "per_day": counts.count / share_of_a_day(counts),
    }
    groups = pd.DataFrame(keys | amounts).assign(vclass=counts.vclass).groupby(list(keys))
    sums = groups[list(amounts)].sum().assign(vclass=groups["vclass"].min()).reset_index()
    is_hourly = ~sums.pop("is_total")
    sums["allowed"] = np.where(is_hourly, _HOURLY, allowed_in_a_sum(sums.pop("per_day").to_numpy()))
    sums["passes"] = (sums["flow"] - sums["count"]).abs() <= sums["allowed"] * sums["count"]
    lines = sums.round({"count": 0, "flow": 0}).to_dict("records")
    shares = [sums["passes"][kind].mean() for kind in (is_hourly, ~is_hourly) if kind.any()]
    edges = dict[tuple[str, str], list[str]]()
    for row in np.unique(counts.site, return_index=True)[1].tolist():
        edges.setdefault((keys["screenline"][row], keys["direction"][row]), []).append(counts.label(row)["edge"])
    return {
        "within_5_percent": round(float(shares[0]), 3) if is_hourly.any() else None,
        "passes": bool(min(shares) >= _NEARLY_ALL),
        "lines": [{name: value for name, value in line.items() if value != ""} for line in lines],
        "crossings": [{"screenline": name, "direction": way, "edges": own} for (name, way), own in edges.items()],
    }


def _directions(network: RoadNetwork, sites: list[Site]) -> list[str]:
    """Name the direction in which each of the `sites` of one screenline crosses it."""
    site, road = np.array([(at, link[0]) for at, each in enumerate(sites) for link in each.links]).T
    heading = _unit((network.end_xy - network.start_xy)[road])
    place = network.centre_xy[road] - network.centre_xy[road].mean(axis=0)
    across = _across(place, heading)
    is_forward = np.sum(across * heading, axis=1) > 0
    east, north = across.mean(axis=0)
    if np.hypot(east, north) > 0.5:
        point = round(np.arctan2(north, east) / (np.pi / 4))
        names = [f"to the {_COMPASS[(point + half_turn) % 8]}" for half_turn in (4, 0)]
    else:  # it is crossed towards every side, so it is a cordon
        names = ["inbound", "outbound"][:: 1 if np.sum(across * place) > 0 else -1]
    forward = np.bincount(site, is_forward) / np.bincount(site)
    return [names[int(share)] if share in (0, 1) else BOTH_WAYS for share in forward.tolist()]


def _across(place: Floats, heading: Floats) -> Floats:
    """Give the direction across a screenline at each `place`, where a road with some `heading` crosses it.

    A screenline is taken as the straight line or the circle that its roads cross most squarely, which covers a river,
    its bend and a cordon. Across either, the direction at a place p is a + b·p, with b = 0 for a line. The a and b that
    agree best with the headings, whichever way those point, are their first singular vector.
    """
    place = place / max(np.sqrt(np.mean(np.sum(place**2, axis=1))), 1.0)
    terms = np.column_stack([heading, np.sum(heading * place, axis=1)])
    straight = np.broadcast_to(np.linalg.eigh(heading.T @ heading)[1][:, -1], place.shape)
    best = np.linalg.eigh(terms.T @ terms)[1][:, -1]
    bent = _unit(best[:2] + best[2] * place)
    gain = np.mean(np.sum(bent * heading, axis=1) ** 2 - np.sum(straight * heading, axis=1) ** 2)
    return bent if gain > _CLEARLY_SQUARER else straight


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))

"""The flows of both sides of a comparison on one list of roads, and the roads on which they differ most."""

from typing import Any

import numpy as np

from trajsim._support import Array, Floats
from trajsim.evaluation.comparison.pairs import LISTED
from trajsim.network import Changes, Names


def side_by_side(old: Array, new: Array, changes: Changes, removed: list[int]) -> tuple[Floats, Floats]:
    """Give the values of the `old` and of the `new` roads of some `changes` on the new ones, then the `removed`."""
    road_map = changes.road_map
    shared = np.bincount(road_map.new, road_map.new_share, len(new))
    carried = np.bincount(road_map.new, old[road_map.old] * road_map.new_share, len(new)) / shared.clip(1e-9)
    return np.append(np.where(shared >= 0.5, carried, 0), old[removed]), np.append(new, np.zeros(len(removed)))


def road_changes(roads: list[tuple[Names, int]], base: Floats, scheme: Floats) -> dict[str, list[dict[str, Any]]]:
    """List those of some `roads` that gain and lose the most vehicles from the `base` to the `scheme`."""

    def listed(sign: int) -> list[dict[str, Any]]:
        gain = sign * (scheme - base)
        return [
            roads[road][0].row(roads[road][1])
            | {"base": round(base[road]), "scheme": round(scheme[road]), "change": round(scheme[road] - base[road])}
            for road in np.argsort(-gain, kind="stable")[:LISTED]
            if gain[road] > 0.5
        ]

    return {"roads_that_gain": listed(1), "roads_that_lose": listed(-1)}

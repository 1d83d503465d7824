"""The places where many tracks left the network. They show what it lacks."""

from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.network import RoadNetwork

_FEWEST_TIMES = 3
_LISTED = 10
_CAUSES = ("a turn or road that the network lacks", "off the mapped roads")


class Losses(NamedTuple):
    """The last matched points of trips whose vehicles drove on."""

    xy: Floats
    road: Ints
    left_the_map: Bools  # otherwise the track went on along mapped roads, by a way that the network lacks


class MapGaps:
    """Counts losses by their road on `network`."""

    def __init__(self, network: RoadNetwork) -> None:
        self._network = network
        self._counts = np.zeros((len(network), len(_CAUSES)), np.int64)
        self._sum_xy = np.zeros((len(network), 2))

    def add(self, losses: Losses) -> None:
        """Count some more `losses`."""
        np.add.at(self._counts, (losses.road, losses.left_the_map.astype(int)), 1)
        np.add.at(self._sum_xy, losses.road, losses.xy)

    def busiest(self) -> list[dict[str, Any]]:
        """List the roads after which the most tracks were lost, with the mean position and the usual cause."""
        times = self._counts.sum(axis=1)
        roads = np.argsort(-times, kind="stable")[:_LISTED]
        roads = roads[times[roads] >= _FEWEST_TIMES]
        places = self._network.to_lonlat(self._sum_xy[roads] / times[roads, None]).round(5)
        return [
            {
                "times": int(times[road]),
                "after_edge": self._network.tables.edge_ids[road],
                "lon": lon,
                "lat": lat,
                "cause": _CAUSES[self._counts[road].argmax()],
            }
            for road, (lon, lat) in zip(roads, places.tolist(), strict=True)
        ]

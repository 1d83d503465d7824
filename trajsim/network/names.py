"""What people call roads and junctions, as in "Main Street, northbound, from First Street to Second Street"."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from trajsim._support import Report
from trajsim.network.roads import RoadNetwork
from trajsim.network.streets import streets_of

COMPASS = ("north", "east", "south", "west")
_FARTHEST_CROSSING = 12  # roads along a street
_ALONG_ITS_STREET = np.cos(np.radians(30))
_STREETS_OF_A_JUNCTION = 3


class Names:
    """Names the roads and junctions of a `network` by its streets."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self.streets = network.whole_tables.street_names
        self._nodes = network.tables.from_junction.tolist(), network.tables.to_junction.tolist()

    def direction(self, road: int) -> str:
        """Say which way a `road` leads, as in northbound."""
        return f"{COMPASS[self._quarters[road]]}bound"

    def road(self, road: int) -> str:
        """Describe a `road`. The text is empty if neither it nor a street at its ends has a name."""
        start, end = (self._crossing(road, side) for side in (0, 1))
        if not (self.streets[road] or start or end):
            return ""
        stretch = f"from {start} " * bool(start) + f"to {end}" * bool(end)
        stretch = f"near {start}" if start and start == end else stretch.strip()
        return ", ".join(filter(None, [self.streets[road] or "Unnamed road", self.direction(road), stretch]))

    def row(self, road: int) -> dict[str, str]:
        """Give the `edge` of a `road` for a table, after its `street` if it can be described."""
        street = self.road(road)
        return ({"street": street} if street else {}) | {"edge": self.network.tables.edge_ids[road]}

    def with_id(self, road: int) -> str:
        """Describe a `road` for a sentence, with its id."""
        return labelled(self.row(road))

    def junction(self, nodes: Iterable[int]) -> str:
        """Name the junction that is made of some `nodes` by its streets. The text is empty if they have no names."""
        roads = sorted((road for node in nodes for road in self._roads_at[node]), key=self._rank.__getitem__)
        *others, last = list(dict.fromkeys(self.streets[road] for road in roads))[:_STREETS_OF_A_JUNCTION] or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def added_to(self, figures: Any) -> Any:
        """Give some `figures` with a `street` before each `edge` in them whose road can be described."""
        if not any(self.streets):
            return figures
        index = {edge: road for road, edge in enumerate(self.network.tables.edge_ids)}

        def named(value: Any) -> Any:
            if isinstance(value, list):
                return [named(each) for each in value]
            if not isinstance(value, dict):
                return value
            result: dict[str, Any] = {}
            for key, each in value.items():
                roads = [index.get(edge, -1) for edge in str(each).split(" > ")] if key == "edge" else [-1]
                if min(roads) >= 0 and (street := self.road(roads[0])):
                    onto = [f"onto {self.streets[road] or 'an unnamed road'}" for road in roads[1:]]
                    result["street"] = ", ".join([street, *onto])
                result[key] = named(each)
            return Report(result, **value.balances) if isinstance(value, Report) else result

        return named(figures)

    @cached_property
    def _quarters(self) -> list[int]:
        """The compass point of each road. Its street's holds if that is near, so a diagonal street has just one."""
        along = self.network.end_xy - self.network.start_xy
        street = streets_of(self.network)
        own, whole = np.arctan2(*along.T), np.arctan2(*(np.bincount(street, axis)[street] for axis in along.T))
        bearing = np.where(np.cos(own - whole) > _ALONG_ITS_STREET, whole, own)
        return list((np.rint(bearing / (np.pi / 2)).astype(int) % 4).tolist())

    @cached_property
    def _rank(self) -> list[int]:
        """For each road, its place in the order of importance."""
        return list(np.argsort(np.lexsort((-self.network.lanes, -self.network.tables.priority))).tolist())

    @cached_property
    def _roads_at(self) -> dict[int, list[int]]:
        """The roads with a name that begin or end at each node, the most important first."""
        roads = defaultdict[int, list[int]](list)
        for road in np.argsort(self._rank).tolist():
            for nodes in self._nodes if self.streets[road] else ():
                roads[nodes[road]].append(road)
        return roads

    def _crossing(self, road: int, side: int) -> str:
        """Find the next other street behind a `road` (`side` 0) or ahead of it (1), along its own street."""
        street = self.streets[road]
        near, far = self._nodes[1 - side], self._nodes[side]
        for _ in range(_FARTHEST_CROSSING):
            roads = self._roads_at[far[road]]
            if other := next((self.streets[each] for each in roads if self.streets[each] != street), ""):
                return other
            onward = [each for each in roads if near[each] == far[road] and far[each] != near[road]]
            if not onward:
                break
            road = onward[0]
        return ""


def labelled(row: Mapping[str, Any]) -> str:
    """Name the road of a `row` for a sentence: by its `street` if it has one, and by its `edge`."""
    return f"{row['street']} (edge {row['edge']})" if row.get("street") else f"edge {row['edge']}"

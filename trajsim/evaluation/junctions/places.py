"""`Places`: one numbering for the roads and junctions of a network, or of a scheme and its base."""

import re
from functools import cached_property

import numpy as np

from trajsim._support import Bools, Ints, TrajsimError
from trajsim.network import Changes, Junction, Junctions, Names, RoadNetwork


class Places:
    """Numbers the roads and junctions of a `network`. What only the base of some `changes` has comes after them.

    A side is 0 for that network, and 1 for the base's.
    """

    def __init__(self, network: RoadNetwork, changes: Changes | None = None) -> None:
        self.changes = changes
        self.networks = [network, *([changes.old] if changes else [])]
        self.junctions = [Junctions(each) for each in self.networks]
        self.names = [Names(each) for each in self.networks]
        self._roads = len(network)
        self._nodes = len(network.tables.junction_xy)

    def numbers(self, side: int) -> Ints:
        """Give the number of each road of a `side`, as (2, roads): where it leaves a junction, and where it enters."""
        own = np.tile(np.arange(len(self.networks[side])), (2, 1))
        if not (side and self.changes):
            return own
        new = self.changes.new_ends
        is_the_same_end = (new >= 0) & (self.changes.old_ends[[[0], [1]], new] == own)
        return np.where(is_the_same_end, new, self._roads + own)

    @cached_property
    def junction_at(self) -> Ints:
        """For each road, the junction that it leads to."""
        ends = [
            junctions.group[np.stack([each.tables.from_junction, each.tables.to_junction])]
            for junctions, each in zip(self.junctions, self.networks, strict=True)
        ]
        if not self.changes:
            return np.asarray(ends[0][1])
        moved = self._nodes + np.arange(len(self.junctions[1].group))
        for old, new, roads in zip(ends[1], ends[0], self.numbers(1), strict=True):
            moved[old[roads < self._roads]] = new[roads[roads < self._roads]]
        return np.concatenate([ends[0][1], moved[ends[1][1]]])

    @cached_property
    def is_a_crossing(self) -> Bools:
        """For each junction, whether it has a signal or more than two arms."""
        flags = []
        for junctions, network in zip(self.junctions, self.networks, strict=True):
            tables = network.tables
            ends = junctions.group[np.stack([tables.from_junction, tables.to_junction])][:, network.allowed]
            arms = np.unique(np.sort(ends[:, ends[0] != ends[1]], axis=0), axis=1)
            size = len(junctions.group)
            flags.append(
                (np.bincount(arms.ravel(), None, size) > 2)
                | (np.bincount(junctions.group, tables.junction_signal, size) > 0)
            )
        return np.concatenate(flags)

    def road(self, number: int) -> dict[str, str]:
        """Give the `street` and the `edge` of the road with a `number`."""
        side, road = self._own(number)
        street = self.names[side].road(road) or self.names[side].direction(road)
        return {"street": street, "edge": self.networks[side].tables.edge_ids[road]}

    def street(self, number: int) -> str:
        """Give just the name of the street that the road with a `number` is on, if it has one."""
        side, road = self._own(number)
        return self.names[side].streets[road]

    def junction(self, number: int) -> dict[str, str]:
        """Give the SUMO id and the name of the junction with a `number`."""
        side = int(number >= self._nodes)
        node = number - side * self._nodes
        name = self.names[side].junction(np.flatnonzero(self.junctions[side].group == node).tolist())
        return {"junction": self.networks[side].whole_tables.junction_ids[node], "name": name}

    def movement(self, entry: int, leaving: int) -> str:
        """Name the movement from the road numbered `entry` to the one numbered `leaving`."""
        label = ""
        for side in range(int(max(entry, leaving) >= self._roads), len(self.networks)):
            roads = [self._on(side, end, number) for end, number in ((1, entry), (0, leaving))]
            label = label or (self._junction_of(side, roads[0], 1).movement(*roads) if min(roads) >= 0 else "")
        return {"u": "U-turn", "": "other"}.get(label, label)

    def heading(self, number: int, *, is_leaving: bool) -> float:
        """Give the bearing of the traffic on the road with a `number`, as it `is_leaving` a junction or enters it."""
        side, road = self._own(number)
        return self._junction_of(side, road, 1 - is_leaving).heading(road, is_leaving=is_leaving)

    def find(self, wanted: str) -> int:
        """Find the junction that is `wanted`: by the id of one of its nodes, or by two streets, as in "A & B"."""
        for side, network in enumerate(self.networks):
            if wanted in (ids := network.whole_tables.junction_ids):
                group = self.junctions[side].group
                leads_there = group[network.tables.to_junction] == group[ids.index(wanted)]
                if not len(roads := np.intersect1d(np.flatnonzero(leads_there), network.graph.tail)):
                    raise TrajsimError(f"No traffic can pass the junction {wanted!r}, which is an end of the map.")
                return int(self.junction_at[side * self._roads + roads[0]])
        streets = re.split(r"\s*[&/]\s*" if re.search("[&/]", wanted) else r"\s+and\s+|,\s*", wanted.strip().casefold())
        found = sorted(set.intersection(*map(self._junctions_on, streets))) if len(streets) > 1 else []
        if len(found) > 1:
            ids = [self.junction(each)["junction"] for each in found[:6]]
            raise TrajsimError(f"{wanted!r} fits several junctions; choose one by its id: {', '.join(ids)}.")
        if not found:
            raise TrajsimError(
                f"The network has no junction {wanted!r}; give its id from netedit, or two streets: 'Main & First'."
            )
        return found[0]

    def _junctions_on(self, street: str) -> set[int]:
        """Give the junctions of a `street`, or else those of all the streets whose names begin so."""
        names = np.array([name.casefold() for name in self.names[0].streets])
        is_on = names == street if street in names else np.char.startswith(names, street) & (names != "")
        tables = self.networks[0].tables
        return set(self.junctions[0].group[np.append(tables.from_junction[is_on], tables.to_junction[is_on])].tolist())

    def _own(self, number: int) -> tuple[int, int]:
        side = int(number >= self._roads)
        return side, number - side * self._roads

    def _on(self, side: int, end: int, number: int) -> int:
        """Give the road of a `side` that has a `number` at this `end`."""
        if side and self.changes and number < self._roads:
            return int(self.changes.old_ends[end, number])
        return self._own(number)[1]

    def _junction_of(self, side: int, road: int, end: int) -> Junction:
        tables = self.networks[side].tables
        return self.junctions[side].of_node((tables.from_junction, tables.to_junction)[end][road])

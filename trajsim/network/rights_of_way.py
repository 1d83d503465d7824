"""Which turns give way to which, at the junctions without a signal."""

import io
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from trajsim._support import Ints, scan_xml
from trajsim.network.graph import Graph
from trajsim.network.roads import RoadNetwork

_GIVING_WAY = ("m", "s", "=", "w")  # the states of a connection: minor, stop, right before left, all-way stop


class RightsOfWay(NamedTuple):
    """The turns of all vehicle classes, and how they meet."""

    turns: Graph  # its nodes are the roads
    lanes: Ints  # for each turn, from how many lanes it is made
    gives_way_to: Graph  # its nodes are the turns

    @classmethod
    def of(cls, network: RoadNetwork) -> "RightsOfWay":
        """Read the junctions' own tables from the file of a `network`."""
        road = {edge: number for number, edge in enumerate(network.tables.edge_ids)}
        junctions: list[tuple[list[str], dict[int, str]]] = []  # the lanes that arrive, and each link's response
        links = defaultdict[str, list[tuple[int, bool]]](list)  # by lane: each turn's key, and whether it gives way

        def element(tag: str, given: dict[str, str]) -> None:
            if tag == "junction":
                junctions.append((given.get("incLanes", "").split(), {}))
            elif tag == "request":
                junctions[-1][1][int(given["index"])] = given["response"]
            elif tag == "connection" and given["from"] in road and given["to"] in road:
                key = road[given["from"]] * len(road) + road[given["to"]]
                links[f"{given['from']}_{given['fromLane']}"].append((key, given.get("state") in _GIVING_WAY))

        scan_xml(io.BytesIO(network.compressed), "The network", element)
        lanes = Counter(key for own in links.values() for key in dict(own))
        keys = np.array(sorted(lanes), np.int64)
        pairs = []
        for arriving, responses in junctions:
            # SUMO numbers a junction's links lane by lane. The last digit of a response is that of link 0.
            own = [link for lane in arriving for link in links.get(lane, ())]
            for index, (key, gives_way) in enumerate(own):
                digits = reversed(responses.get(index, "") if gives_way else "")
                pairs += [(key, other) for (other, _), digit in zip(own, digits, strict=False) if digit == "1"]
        minor, major = np.searchsorted(keys, np.array(pairs, np.int64).reshape(-1, 2).T)
        return cls(
            Graph.from_sorted_arcs(*np.divmod(keys, len(road)), len(road)),
            np.array([lanes[key] for key in keys.tolist()], np.int64),
            Graph.from_arcs(minor, major, len(keys)),
        )

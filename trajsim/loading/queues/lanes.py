"""The lanes of a network, the links between them, and who gives way to whom, as SUMO's file has them."""

import io
import weakref
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Array, Ints, offsets_of, ranges, scan_xml
from trajsim.loading.queues.signals import Plans
from trajsim.network import RoadNetwork, permissions

# The rules of a link. At a signal, the light of the moment says whether a link that gives way has to.
FREE, GIVE_WAY, STOP, ALL_WAY_STOP, ZIPPER = range(5)
_RULES = {"m": GIVE_WAY, "=": GIVE_WAY, "o": GIVE_WAY, "s": STOP, "w": ALL_WAY_STOP, "Z": ZIPPER}
_SIGHT_M = 4.5  # SUMO's default

LANE: np.dtype[np.void] = np.dtype(
    [
        ("road", "i4"),
        ("first_link", "i4"),
        ("stop_link", "i4"),
        ("length_m", "f4"),
        ("speed", "f4"),
        ("is_bay", "?"),  # the place within a junction where turning vehicles wait for a gap
        ("classes", "i8"),
    ],
    align=True,
)
LINK: np.dtype[np.void] = np.dtype(
    [
        ("lane", "i4"),
        ("to_lane", "i4"),
        ("to_road", "i4"),
        ("bay", "i4"),  # the lane of that kind which it leads through, or -1
        ("rule", "i4"),
        ("signal", "i4"),  # or -1
        ("light", "i4"),  # its place in the states of that signal
        ("first_foe", "i4"),
        ("stop_foe", "i4"),
        ("sight_m", "f4"),  # from how far before the line a driver sees whether to give way
        ("length_m", "f4"),  # within the junction, and without the bay
        ("speed", "f4"),
        ("classes", "i8"),
    ],
    align=True,
)

_Given = dict[str, str]


class Layout(NamedTuple):
    """What vehicles drive on. The lanes of roads are numbered as in the network's tables, and the bays follow."""

    lanes: Array
    links: Array  # in the order of their lanes
    foes: Ints  # for each link, those that it may have to give way to
    signal_ids: list[str]
    plans: Plans  # those in the network's own file
    bay_edges: dict[str, tuple[int, int]]  # SUMO's edges within junctions that hold a bay, with the roads of the turn

    def conflicts(self) -> tuple[Ints, Ints]:
        """Pair each link with each one to which it may have to give way."""
        sizes = self.links["stop_foe"] - self.links["first_foe"]
        return np.repeat(np.arange(len(sizes)), sizes), self.foes[ranges(self.links["first_foe"], sizes)[0]]

    @classmethod
    def of(cls, network: RoadNetwork) -> "Layout":
        """Read the file of a `network`, once for as long as that is in use."""
        key = id(network.tables)  # all the views of a network share those
        if key not in _KNOWN:
            collector = _Collector()
            scan_xml(io.BytesIO(network.compressed), "The network", collector.element)
            _KNOWN[key] = collector.layout(network)
            weakref.finalize(network.tables, _KNOWN.pop, key, None)
        return _KNOWN[key]


_KNOWN: dict[int, Layout] = {}


class _Collector:
    """Gathers the elements as they stream by."""

    def __init__(self) -> None:
        self.inside: dict[str, tuple[float, float]] = {}  # the length and speed of each lane within a junction
        self.onward: dict[str, str] = {}  # for each of those that ends at a bay, the one after it
        self.connections = defaultdict[str, list[_Given]](list)  # by the lane that they leave
        self.junctions: list[tuple[list[str], list[_Given]]] = []  # the lanes that arrive, and each link's request
        self.plans = Plans()

    def element(self, tag: str, given: _Given) -> None:
        if tag == "lane":
            if given["id"][0] == ":":
                self.inside[given["id"]] = float(given["length"]), float(given["speed"])
        elif tag == "connection":
            lane = f"{given['from']}_{given['fromLane']}"
            if lane[0] != ":":
                self.connections[lane] += [given] * (given["to"][0] != ":")
            elif "via" in given:
                self.onward[lane] = given["via"]
        elif tag == "request":
            self.junctions[-1][1].append(given)
        elif tag == "junction":
            self.junctions.append((given.get("incLanes", "").split(), []))
        else:
            self.plans.element(tag, given)

    def layout(self, network: RoadNetwork) -> Layout:
        tables = network.tables
        road_of = {edge: road for road, edge in enumerate(tables.edge_ids)}
        first_lane = tables.lane_offsets.tolist()
        signals: dict[str, int] = {}
        bays: list[tuple[Any, ...]] = []
        bay_edges = {}
        links: list[tuple[Any, ...]] = []
        foes: list[int] = []  # by their places among `links`, which are yet to be sorted
        for arriving, requests in self.junctions:
            # SUMO numbers a junction's links lane by lane.
            own = [each for lane in arriving for each in self.connections.pop(lane, ())]
            first = len(links)
            from_bays = []
            for index, given in enumerate(own):
                road = road_of[given["from"]]
                lane = first_lane[road] + int(given["fromLane"])
                to_road = road_of[given["to"]]
                onto = first_lane[to_road] + int(given["toLane"]), to_road
                signal = signals.setdefault(given["tl"], len(signals)) if "tl" in given else -1
                light = signal, int(given.get("linkIndex", 0))
                rule = _RULES.get(given.get("state", "M"), FREE)
                first_foe = len(foes)
                if index < len(requests) and (rule != FREE or signal >= 0):
                    digits = requests[index]["foes" if rule == ALL_WAY_STOP else "response"][::-1]
                    foes += [first + other for other, digit in enumerate(digits[: len(own)]) if digit == "1"]
                span = first_foe, len(foes), float(given.get("visibility", _SIGHT_M))
                via = given.get("via", "")
                length_m, speed = self.inside.get(via, (0.0, np.inf))
                classes = permissions(given.get("allow"), given.get("disallow", ""))
                if via in self.onward:
                    bay = first_lane[-1] + len(bays)
                    bay_edges[via.rpartition("_")[0]] = road, to_road
                    bays.append((road, 0, 0, length_m, speed, True, classes))
                    rule = FREE if rule == GIVE_WAY else rule
                    links.append((lane, *onto, bay, rule, *light, 0, 0, _SIGHT_M, 0.0, speed, classes))
                    from_bays.append((bay, *onto, -1, GIVE_WAY, *light, *span, *self.inside[self.onward[via]], classes))
                else:
                    links.append((lane, *onto, -1, rule, *light, *span, length_m, speed, classes))
            links += from_bays
        lanes = np.zeros(first_lane[-1], LANE)
        lanes["road"] = np.repeat(np.arange(len(network)), np.diff(first_lane))
        lanes["length_m"] = tables.lane_length
        lanes["speed"] = tables.lane_speed
        lanes["classes"] = tables.lane_classes
        lanes = np.concatenate([lanes, np.array(bays, LANE)], dtype=LANE)
        table = np.array(links, LINK)
        table["classes"] &= lanes["classes"][table["lane"]] & lanes["classes"][table["to_lane"]]
        order = np.argsort(table["lane"], kind="stable")
        offsets = offsets_of(np.bincount(table["lane"], minlength=len(lanes)))
        lanes["first_link"] = offsets[:-1]
        lanes["stop_link"] = offsets[1:]
        foe_links = np.argsort(order)[np.array(foes, np.int64)]
        return Layout(lanes, table[order], foe_links, list(signals), self.plans, bay_edges)

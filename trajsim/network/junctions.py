"""Junctions as a traffic surveyor sees them: arms with headings, and movements to the left, through and right."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, row_of
from trajsim.network.junction_nodes import junction_nodes, turn_between
from trajsim.network.roads import RoadNetwork

MOVEMENTS = ("left", "through", "right", "u")
_NEAR_M = 50.0
_ARM_M = 60.0  # so much of an arm gives its heading
# These are in degrees.
_ROUGHLY = 45.0
_ALIKE = 15.0
_BACK = 150.0


class Junctions:
    """The junctions of a `network`, as its vehicle class may drive them. One may be made of many of SUMO's nodes."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self._known: dict[int, Junction] = {}
        self._arm = cache(self._measured_arm)

    def named(self, name: str) -> "Junction | None":
        """Give the junction that has the SUMO node of this `name`, if there is such a node."""
        return self.of_node(self._node_of[name]) if name in self._node_of else None

    def near(self, xy: Floats) -> "Junction | None":
        """Give the junction that the point `xy` lies in or nearest to, within 50 m. A mere bend is no junction."""
        import shapely

        if not np.isfinite(xy).all():
            return None
        nodes, tree = self._outlines
        point = shapely.Point(xy)
        found = tree.query(point, "dwithin", _NEAR_M)
        found = found[np.argsort(shapely.distance(tree.geometries[found], point), kind="stable")]
        return next((junction for node in nodes[found] if (junction := self.of_node(node)).is_real), None)

    def at_end_of(self, road: int) -> "Junction":
        """Give the junction that a `road` leads to, past any mere bends. Its `exits` take that road as an entry."""
        return self.of_node(self.network.tables.to_junction[self._run(road, onward=True)[-1]])

    def joining(self, name: str, other: str) -> int:
        """Give the open road from the SUMO node of one `name` to the `other`, or -1 if there is none or several."""
        tables = self.network.tables
        start, end = self._node_of.get(name, -1), self._node_of.get(other, -1)
        roads = np.flatnonzero((tables.from_junction == start) & (tables.to_junction == end) & self.network.allowed)
        return int(roads[0]) if len(roads) == 1 else -1

    def between(self, road: int, onto: int) -> tuple[int, ...] | None:
        """Give the roads that a vehicle may use from a `road` `onto` another, across one junction at most.

        Mere bends may lie between either road and the junction. The result is empty if the one road only leads
        straight onto the other, and None if no legal way joins them.
        """
        before, after = self._run(road, onward=True), self._run(onto, onward=False)
        if onto in before[1:]:
            return tuple(before[1 : before.index(onto)])
        inside = self.at_end_of(road).inside(before[-1], after[-1])
        if inside is None or road == onto:
            return () if onto in self._turns(road, onward=True, turning_back=True) else None
        return tuple(sorted({*before, *inside, *after} - {road, onto}))

    def of_node(self, node: int) -> "Junction":
        """Give the junction that has the SUMO `node` with this number."""
        node = int(self.group[node])
        if node not in self._known:
            self._known[node] = Junction(self, node)
        return self._known[node]

    # The nodes

    @property
    def group(self) -> Ints:
        """For each of SUMO's nodes, the one that stands for its junction."""
        return self._grouped[0]

    @property
    def is_inner(self) -> Bools:
        """For each road, whether it lies inside a junction."""
        return self._grouped[1]

    @cached_property
    def _node_of(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.network.whole_tables.junction_ids)}

    @cached_property
    def _grouped(self) -> tuple[Ints, Bools]:
        return junction_nodes(self.network, self.network.whole_tables.roundabout_edges)

    @cached_property
    def _ends(self) -> tuple[Ints, Ints]:
        """The junctions at which each road starts and ends, or -1 for a closed road."""
        group, tables, is_open = self._grouped[0], self.network.tables, self.network.allowed
        return np.where(is_open, group[tables.from_junction], -1), np.where(is_open, group[tables.to_junction], -1)

    @cached_property
    def _outlines(self) -> tuple[Ints, Any]:
        """The node that stands for each junction, and a search tree of their outlines."""
        import shapely

        group, is_inner = self._grouped
        tables = self.network.tables
        road = row_of(tables.shape_offsets)
        xy = np.vstack([tables.junction_xy, tables.shape_xy[is_inner[road]]])
        nodes, owner = np.unique(np.append(group, self._ends[0][road[is_inner[road]]]), return_inverse=True)
        order = np.argsort(owner)
        return nodes, shapely.STRtree(shapely.convex_hull(shapely.multipoints(xy[order], indices=owner[order])))

    # The roads

    @cached_property
    def _arcs_into(self) -> tuple[Ints, Ints, Ints]:
        """The turns in order of the road they lead onto: their offsets, their numbers and the roads they come from."""
        graph = self.network.graph
        order = np.argsort(graph.head, kind="stable")
        return np.searchsorted(graph.head[order], np.arange(graph.nodes + 1)), order, graph.tail[order]

    def _turns(self, road: int, *, onward: bool, turning_back: bool = False) -> list[int]:
        """Give the roads that may follow a `road`, or else come before it. U-turns count only with `turning_back`."""
        if onward:
            arcs: Ints = np.arange(*self.network.graph.first[road : road + 2])
            roads = self.network.graph.head[arcs]
        else:
            offsets, order, tail = self._arcs_into
            arcs, roads = (each[offsets[road] : offsets[road + 1]] for each in (order, tail))
        return list(roads[turning_back | ~self.network.is_u_turn[arcs]].tolist())

    def _run(self, road: int, *, onward: bool) -> list[int]:
        """Follow a `road`, `onward` or else backward, for as long as no real junction is met."""
        tables = self.network.tables
        roads = [int(road)]
        while not self.of_node((tables.to_junction if onward else tables.from_junction)[roads[-1]]).is_real:
            following = self._turns(roads[-1], onward=onward)
            if len(following) != 1 or following[0] in roads:
                break
            roads += following
        return roads

    def _measured_arm(self, road: int, *, onward: bool) -> tuple[float, Floats]:
        """Give the heading of traffic on the arm that begins with a `road`, or else ends with it, and its far point.

        The heading is the median along the arm, so neither a flare at the junction nor a bend further out decides it.
        """
        tables = self.network.tables
        roads = [road]
        points = np.empty((0, 2))
        while True:
            shape = tables.shape_xy[tables.shape_offsets[roads[-1]] : tables.shape_offsets[roads[-1] + 1]]
            points = np.vstack([points, shape if onward else shape[::-1]])
            steps = np.diff(points, axis=0)
            along_m = np.append(0, np.cumsum(np.hypot(*steps.T)))
            following = self._turns(roads[-1], onward=onward)
            bends = {each: self._bend(*(roads[-1], each)[:: 1 if onward else -1]) for each in following}
            straightest = min(bends, key=bends.__getitem__, default=road)
            if along_m[-1] >= _ARM_M or straightest in roads or bends[straightest] > _ROUGHLY:
                break
            roads.append(straightest)
        headings = np.degrees(np.arctan2(*(steps if onward else -steps).T))
        astray = np.abs(turn_between(headings[:, None], headings)) @ np.diff(along_m.clip(max=_ARM_M))
        far_xy = np.array([np.interp(_ARM_M, along_m, each) for each in points.T])
        return float(headings[astray.argmin()] % 360), far_xy

    def _bend(self, road: int, onto: int) -> float:
        graph = self.network.graph
        arc = graph.first[road] + graph.head[graph.first[road] : graph.first[road + 1]].tolist().index(onto)
        return abs(float(np.degrees(self.network.turn_angle[arc])))


class Junction:
    """One junction. Get it from `Junctions`.

    Attributes:
        xy: Its middle, in the network's coordinates.
        entering: The roads that lead into it.
        leaving: The roads that lead out of it.
        inner: The roads that lie inside it.
    """

    def __init__(self, junctions: Junctions, node: int) -> None:
        self._junctions = junctions
        group, is_inner = junctions._grouped
        starts, ends = (each == node for each in junctions._ends)
        self.xy: Floats = junctions.network.tables.junction_xy[group == node].mean(axis=0)
        self.entering: list[int] = np.flatnonzero(ends & ~is_inner).tolist()
        self.leaving: list[int] = np.flatnonzero(starts & ~is_inner).tolist()
        self.inner: set[int] = set(np.flatnonzero(starts & is_inner).tolist())
        self._labels: dict[int, dict[int, str]] = {}

    def entry(self, bearing: float) -> int:
        """Give the entering road whose traffic heads towards a `bearing` in degrees from north.

        It is -1 if none is within 45 degrees of that, or if two fit about equally.
        """
        return _best_fit(self._inward, bearing)

    def exit(self, bearing: float) -> int:
        """Give the leaving road that heads towards a `bearing`, or -1 if none does or two fit about equally."""
        return _best_fit(self._outward, bearing)

    def exits(self, entry: int, movement: str) -> list[int]:
        """Give the legal exits that are reached from an `entry` by a `movement`: left, through, right or u."""
        if movement not in MOVEMENTS:
            raise TrajsimError(f"{movement!r} is not a movement; use one of {', '.join(MOVEMENTS)}.")
        if entry not in self.entering:
            entry = self._junctions._run(entry, onward=True)[-1]
        if entry not in self.entering and entry not in self.inner:
            return []
        named = [road for road, label in self._movements(entry).items() if label == movement]
        return [road for road in named if self.inside(entry, road) is not None]

    def movement(self, entry: int, onto: int) -> str:
        """Name the movement from an `entry` `onto` a leaving road, or give empty text if that is none."""
        return self._movements(entry).get(onto, "")

    def heading(self, road: int, *, is_leaving: bool) -> float:
        """Give the bearing of the traffic on the arm of a `road` that `is_leaving` the junction, or else enters it."""
        return self._junctions._arm(road, onward=is_leaving)[0]

    def inside(self, road: int, onto: int) -> set[int] | None:
        """Give the inner roads on the legal ways from a `road` `onto` another, or None if there is no way.

        A U-turn inside the junction serves only to go back: it does not make a banned turn legal.
        """
        if onto not in self.leaving and onto not in self.inner:
            return None
        turning_back = self._movements(road).get(onto) == "u"
        ahead = self._reach(road, onto, onward=True, turning_back=turning_back)
        if onto in ahead:
            return ahead & self._reach(onto, road, onward=False, turning_back=turning_back) & self.inner
        return set() if onto in self._junctions._turns(road, onward=True, turning_back=True) else None

    @cached_property
    def is_real(self) -> bool:
        """Whether traffic parts, merges or crosses here. It does not at a bend, or where a street gets a median."""
        pairs = [
            (road, onto)
            for road in self.entering
            for onto in self._reach(road, -1, onward=True, turning_back=False).intersection(self.leaving)
            if self._movements(road)[onto] != "u"
        ]
        if any(len(set(ends)) < len(pairs) for ends in zip(*pairs, strict=True)):
            return True
        # What is left is a bend, unless the streams are not those of one street.
        tables = self._junctions.network.tables
        return len({*tables.from_junction[self.entering], *tables.to_junction[self.leaving]}) > 3

    def _reach(self, road: int, stop: int, *, onward: bool, turning_back: bool) -> set[int]:
        """Give the roads that are reached from a `road` over inner roads other than `stop`."""
        reached: set[int] = set()
        pending = [road]
        while pending:
            found = set(self._junctions._turns(pending.pop(), onward=onward, turning_back=turning_back)) - reached
            reached |= found
            pending += (found & self.inner) - {stop}
        return reached

    @cached_property
    def _inward(self) -> dict[int, float]:
        return {road: self._junctions._arm(road, onward=False)[0] for road in self.entering}

    @cached_property
    def _outward(self) -> dict[int, float]:
        return {road: self._junctions._arm(road, onward=True)[0] for road in self.leaving}

    @cached_property
    def _opposite(self) -> dict[int, list[int]]:
        """For each leaving road, the entering roads between the same two nodes. A one-way road has none."""
        start, end = self._junctions.network.tables.from_junction, self._junctions.network.tables.to_junction
        return {
            road: [each for each in self.entering if (start[each], end[each]) == (end[road], start[road])]
            for road in self.leaving
        }

    def _movements(self, entry: int) -> dict[int, str]:
        """Name the movement from an `entry` to each leaving road. Bans don't change what the others are called."""
        if entry in self._labels:
            return self._labels[entry]
        heading, from_xy = self._junctions._arm(entry, onward=False)
        turns = {road: turn_between(heading, onto) for road, onto in self._outward.items()}
        back = self._way_back(entry, turns)
        turns = {road: turn for road, turn in turns.items() if road not in back}
        through = self._through(turns)
        if through < 0:
            through = self._along_a_curve(entry, turns)

        def clockwise(road: int) -> float:
            """Give the angle around the junction from the arm of the entry to that of a leaving `road`."""
            arms = np.array([from_xy, self._junctions._arm(road, onward=True)[1]]) - self.xy
            return float(np.diff(np.degrees(np.arctan2(*arms.T)))[0] % 360)

        labels = dict.fromkeys(back, "u")
        for road, turn in turns.items():
            # Arms that run side by side may converge, so their order counts and not their headings.
            if abs(turn) > _BACK:
                is_right = clockwise(road) > 180
            elif through >= 0 and abs(turn - turns[through]) < _ROUGHLY:
                is_right = clockwise(road) > clockwise(through)
            else:
                is_right = turn > turns.get(through, 0)
            labels[road] = "through" if road == through else "right" if is_right else "left"
        # A carriageway beside the one that goes through is no turn where a real turn to that side exists.
        beside = {road for road in turns if through >= 0 and abs(turns[road] - turns[through]) <= _ALIKE}
        turning = {labels[road] for road in turns.keys() - beside}
        labels |= {road: "through" for road in beside if labels[road] in turning}
        self._labels[entry] = labels
        return labels

    def _way_back(self, entry: int, turns: dict[int, float]) -> list[int]:
        """Find the leaving roads on the arm of an `entry`: its other direction, or else the other carriageway."""
        if own := [road for road in turns if entry in self._opposite[road]]:
            return [max(own, key=lambda road: abs(turns[road]))]
        is_inside = entry in self.inner
        return [road for road in turns if abs(turns[road]) > _BACK and (is_inside or not self._opposite[road])]

    def _along_a_curve(self, entry: int, turns: dict[int, float]) -> int:
        """Find the road by which a curved two-way street goes on from an `entry` without a kink, or give -1."""
        junctions = self._junctions
        if not any(entry in each for each in self._opposite.values()):
            return -1
        smooth = [road for road in junctions._turns(entry, onward=True) if junctions._bend(entry, road) <= _ALIKE]
        if len(smooth) != 1:
            return -1
        road = smooth[0]
        for _ in range(len(self.inner)):
            if road in self.inner:
                following = junctions._turns(road, onward=True)
                road = next((each for each in following if junctions._bend(road, each) <= _ALIKE), -1)
        return road if road in turns and self._opposite[road] and abs(turns[road]) < 90 - _ALIKE else -1

    def _through(self, turns: dict[int, float]) -> int:
        """Choose the road that goes straight on, given the `turns` onto the leaving roads; or -1."""
        if not turns:
            return -1
        road, *others = sorted(turns, key=lambda each: abs(turns[each]))
        turn = abs(turns[road])
        if turn <= _ALIKE:
            return road
        is_a_fork = any(turns[each] * turns[road] < 0 and abs(turns[each]) < turn + _ALIKE for each in others)
        # The stem of a skewed T turns into a street that another entry goes straight along.
        is_a_stem = any(abs(turn_between(each, self._outward[road])) < turn - _ALIKE for each in self._inward.values())
        return -1 if turn > _ROUGHLY or is_a_fork or is_a_stem else road


def _best_fit(headings: dict[int, float], bearing: float) -> int:
    """Give the road whose heading clearly fits a `bearing` best, or -1."""
    fits = sorted((abs(turn_between(heading, bearing)), road) for road, heading in headings.items())
    is_clear = fits and fits[0][0] <= _ROUGHLY and (len(fits) == 1 or fits[1][0] - fits[0][0] >= _ALIKE)
    return fits[0][1] if is_clear else -1

"""The paper's two-stage generation: a route over regions, boundary roads along it, then roads between."""

from dataclasses import dataclass

import numpy as np

from trajsim._support import Array, Floats, Ints, has_next, keyed_uniform, offsets_of, ranges, row_of, take_rows
from trajsim.models.layers import position_code, standardised
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.level import Level
from trajsim.network import Graph, RoadNetwork
from trajsim.routing import CustomisedHierarchy, Paths, least_costs

_UNSEEN_VISITS = 0.01  # so that a boundary that no trip crossed can still be drawn
_DETOUR_S = 3.0  # a boundary road's chance falls by e for each detour this long
_LONGEST_DETOUR_S = 30.0  # a border that can't be crossed for less is passed by


@dataclass(frozen=True)
class Regions:
    """The regions as a graph, and the boundary roads of each of its arcs."""

    region: Ints  # per road
    level: Level
    boundary: Paths  # per arc between regions, the roads by which the second is entered from the first
    visits: Floats  # per boundary road

    @classmethod
    def of(cls, network: RoadNetwork, region: Ints, turn_visits: Floats) -> "Regions":
        """Build the graph from each road's `region`, or -1 for none, and the training trips on each turn."""
        turns = network.graph
        count = int(region.max()) + 1
        roads = np.flatnonzero(region >= 0)
        source = region[turns.tail].astype(np.int64)
        target = region[turns.head]
        crossing = source != target
        keys = ((source * count + target) * len(network) + turns.head)[crossing]
        entries, which = np.unique(keys, return_inverse=True)
        pairs, widths = np.unique(entries // len(network), return_counts=True)
        graph = Graph.from_sorted_arcs(*np.divmod(pairs, count), count)

        def mean(values: Array) -> Floats:
            return np.bincount(region[roads], values[roads]) / np.bincount(region[roads])

        centre = np.column_stack([mean(axis) for axis in network.centre_xy.T])
        measures = np.column_stack([mean(each) for each in (network.length_m, network.speed, network.lanes)])
        distance = np.linalg.norm(centre[graph.head] - centre[graph.tail], axis=1)
        level = Level(
            graph=graph,
            rank=np.argsort(np.argsort(np.diff(graph.first), kind="stable")),
            base_cost=(1 + distance / mean(network.speed)[graph.head]).astype(np.float32),
            centre_xy=centre,
            end_xy=centre,
            node_attributes=lambda: np.hstack([standardised(measures, measures), position_code(centre)]).astype(
                np.float32
            ),
            arc_attributes=np.log(widths)[:, None].astype(np.float32),
        )
        boundary = Paths((entries % len(network)).astype(np.int32), offsets_of(widths))
        return cls(region, level, boundary, np.bincount(which, turn_visits[crossing], len(entries)).astype(float))

    def paths_of(self, roads: Paths) -> Paths:
        """Give the regions that the road-level paths `roads` pass, without loops."""
        return Paths(self.region[roads.nodes], roads.offsets).without_loops()


def two_stage(
    roads: Decoder,
    between_regions: Decoder,
    regions: Regions,
    origins: Ints,
    destinations: Ints,
    period: Ints,
    key: Ints,
) -> Paths:
    """Find routes without loops by the paper's Algorithm 1, with a decoder for each of the two levels.

    There must be a way to each destination. Each route's `key` alone decides its boundary roads.
    """
    region_route = between_regions.best(regions.region[origins], regions.region[destinations], period)
    borders = regions.level.graph.arcs_along(*region_route)
    waypoints = np.full((len(key), region_route.sizes.max(initial=1) + 1), -1, np.int32)
    waypoints[:, 0] = origins
    waypoints[:, -1] = destinations
    latest = origins.copy()
    for step in range(1, waypoints.shape[1] - 1):  # Algorithm 1
        rows = np.flatnonzero(region_route.sizes > step)
        quantile = np.array([keyed_uniform(each, step) for each in key[rows]])
        border = borders[region_route.offsets[rows] + step]
        drawn = _draw_boundary(roads.context.cch, regions, border, latest[rows], destinations[rows], quantile)
        waypoints[rows, step] = drawn
        latest[rows] = np.where(drawn >= 0, drawn, latest[rows])
    stops = Paths(waypoints[waypoints >= 0], offsets_of((waypoints >= 0).sum(axis=1)))
    starts = np.flatnonzero(has_next(stops.offsets))
    legs = roads.best(stops.nodes[starts], stops.nodes[starts + 1], period[row_of(stops.offsets)[starts]])
    # Each leg begins on the road that the last one ended on; cutting loops removes that repeat too.
    return Paths(legs.nodes, legs.offsets[offsets_of(stops.sizes - 1)]).without_loops()


def _draw_boundary(
    cch: CustomisedHierarchy, regions: Regions, border: Ints, here: Ints, destination: Ints, quantile: Floats
) -> Ints:
    """Draw a boundary road of each border, by how often it was used and how little it adds; -1 if none serves."""
    places, offsets = take_rows(regions.boundary.offsets, border)
    road = regions.boundary.nodes[places]
    row = row_of(offsets)
    cost = least_costs(cch, here[row], road).astype(float) + least_costs(cch, road, destination[row])
    least = np.minimum.reduceat(cost, offsets[:-1])
    detour = cost - np.where(np.isfinite(least), least, 0)[row]
    weight = np.zeros((len(border), np.diff(offsets).max()))
    column, _ = ranges(np.zeros_like(border), np.diff(offsets))
    weight[row, column] = (regions.visits[places] + _UNSEEN_VISITS) * np.exp(-detour / _DETOUR_S)
    running = np.cumsum(weight, axis=1)
    chosen = np.argmax(running > quantile[:, None] * running[:, -1:], axis=1)
    serves = least <= least_costs(cch, here, destination) + _LONGEST_DETOUR_S
    return np.where(serves, road[offsets[:-1] + chosen], -1)

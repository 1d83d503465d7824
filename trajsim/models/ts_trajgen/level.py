"""The graph that a generator walks: roads and turns, or regions and their borders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.models.layers import position_code, standardised
from trajsim.models.route_choice import LEAST_COST_S
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.network import Graph, RoadNetwork
from trajsim.routing import Hierarchy

_COMMON_TYPES = 12


@dataclass(frozen=True, eq=False)
class Level:
    """A graph, with the positions and attributes that a generator sees."""

    graph: Graph
    rank: Ints  # for the contraction hierarchy
    base_cost: Floats  # per arc, seconds at free flow
    centre_xy: Floats
    end_xy: Floats  # where a traveller stands after passing each node
    node_attributes: Callable[[], Floats]  # only training needs them
    arc_attributes: Floats

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The contraction hierarchy, which serves any costs."""
        return Hierarchy(self.graph, self.rank)

    def context(self, cost: Floats) -> RoutingContext:
        """Prepare the graph for routing under `cost`, which is in seconds per arc."""
        return RoutingContext(self.hierarchy.customise(cost), self.end_xy)


def road_level(network: RoadNetwork, rank: Ints) -> Level:
    """Make the level of the roads of `network`, which are contracted in the order of `rank`."""
    angle = network.turn_angle
    turns = np.column_stack([np.cos(angle), np.sin(angle), network.is_u_turn, network.turn_penalty_s > 0])
    return Level(
        graph=network.graph,
        rank=rank,
        base_cost=np.maximum(network.fastest_costs, LEAST_COST_S),
        centre_xy=network.centre_xy,
        end_xy=network.end_xy,
        node_attributes=partial(_road_attributes, network),
        arc_attributes=turns.astype(np.float32),
    )


def _road_attributes(network: RoadNetwork) -> Floats:
    """Give the paper's attributes of the roads of a `network`: length, width, speed limit, lanes, type and position."""
    tables = network.tables
    usable = network.allowed
    measures = np.column_stack(
        [np.log(network.length_m), network.width_m, np.log(network.speed), network.lanes, tables.priority]
    )
    common = np.argsort(-np.bincount(tables.road_type[usable]), kind="stable")[:_COMMON_TYPES]
    attributes = [
        standardised(measures, measures[usable]),
        tables.road_type[:, None] == common,
        tables.ends_at_signal[:, None],
        position_code(network.centre_xy),
    ]
    return np.hstack(attributes).astype(np.float32)

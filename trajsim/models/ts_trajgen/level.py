"""The graph that a generator walks: roads and turns, or regions and their borders."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.models.layers import position_code, standardised
from trajsim.models.route_choice import LEAST_COST_S
from trajsim.network import Graph, RoadNetwork
from trajsim.routing import Hierarchy

_COMMON_TYPES = 12


@dataclass(frozen=True, eq=False)
class Level:
    graph: Graph
    rank: Ints  # for the contraction hierarchy
    base_cost: Floats  # per arc, seconds at free flow
    centre_xy: Floats
    end_xy: Floats  # where a traveller stands after passing each node
    node_attributes: Floats
    arc_attributes: Floats

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.graph, self.rank)


def road_level(network: RoadNetwork, rank: Ints) -> Level:
    """Roads, with the paper's attributes: length, width, speed limit, lanes, type and position."""
    tables = network.tables
    usable = network.allowed
    measures = np.column_stack(
        [np.log(network.length_m), network.width_m, np.log(network.speed), network.lanes, tables.priority]
    )
    common = np.argsort(-np.bincount(tables.road_type[usable]), kind="stable")[:_COMMON_TYPES]
    attributes = [
        standardised(measures, measures[usable]),
        tables.road_type[:, None] == common,
        tables.junction_signal[tables.to_junction][:, None],
        position_code(network.centre_xy),
    ]
    angle = network.turn_angle
    turns = np.column_stack([np.cos(angle), np.sin(angle), network.is_u_turn, network.turn_penalty_s > 0])
    return Level(
        network.graph,
        rank,
        np.maximum(network.fastest_costs, LEAST_COST_S),
        network.centre_xy,
        network.end_xy,
        np.hstack(attributes).astype(np.float32),
        turns.astype(np.float32),
    )

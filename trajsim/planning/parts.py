"""The parts of a trip model, carried onto another network."""

from dataclasses import replace

import numpy as np

from trajsim._support import PERIODS, Floats, Ints
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.parts import Demand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.ts_trajgen.route_choice import TSTrajGenRouteChoice
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.network import Changes
from trajsim.planning.costs import carried_costs, carried_times, signal_delay_s
from trajsim.routing import dissect

_TRIAL_TRIPS = 5000
_NODE_TABLES = ("g.encoder.node_table", "g.output_table", "h.output_table")


def carried_class(vehicles: VehicleClass, changes: Changes) -> VehicleClass:
    """Give one class of `vehicles` with its demand, route choice and travel times on the new network of `changes`."""
    signal_s = signal_delay_s(changes.old, vehicles.travel_times)
    costs = carried_costs(changes, vehicles.route_choice.costs, _turn_flows(vehicles), signal_s)
    nearest = _nearest_old_roads(changes)
    return replace(
        vehicles,
        demand=_carried_demand(vehicles.demand, changes, nearest),
        route_choice=_carried_route_choice(vehicles.route_choice, changes, costs, nearest),
        travel_times=carried_times(changes, vehicles.travel_times, signal_s),
    )


def _turn_flows(vehicles: VehicleClass) -> Floats:
    rng = np.random.default_rng(0)
    route_choice = vehicles.route_choice
    periods = rng.integers(PERIODS, size=_TRIAL_TRIPS)
    origins, destinations = vehicles.demand.draw(route_choice, periods, rng)
    graph = route_choice.network.graph
    turns = graph.arcs_along(*route_choice.routes(origins, destinations, periods, np.arange(_TRIAL_TRIPS)))
    return np.asarray(np.bincount(turns[turns >= 0], minlength=len(graph.head)), float)


def _nearest_old_roads(changes: Changes) -> Ints:
    """For each new road, give the old one that it ends on, or else the nearest that is open to the class."""
    from scipy.spatial import KDTree

    roads = np.flatnonzero(changes.old.allowed)
    nearest = roads[KDTree(changes.road_map.old_xy[roads].mean(axis=1)).query(changes.new.centre_xy)[1]]
    return np.asarray(np.where(changes.is_known, changes.old_ends[1], nearest))


def _carried_demand(demand: Demand, changes: Changes, nearest: Ints) -> Demand:
    """Move each road's weight to the road that serves it. A zone that is left with none hands its trips on too."""
    if isinstance(demand, RouteDemand):  # its routes stay with the baseline
        moved = demand.without_routes(changes.serving[[[0], [1]], demand.ends])
        return replace(
            moved, roads=len(nearest), ranges=demand.ranges and demand.ranges.carried(nearest, changes.is_known)
        )
    zones = len(demand.pairs)
    zone = demand.zone[nearest]
    weights = []
    handed_on = []
    for weight, serving in zip(demand.end_weight.astype(float), changes.serving, strict=True):
        weights.append(np.bincount(serving, weight, len(zone)))
        moves = np.bincount(demand.zone * zones + zone[serving], weight, zones**2).reshape(zones, zones)
        handed_on.append(moves / moves.sum(axis=1, keepdims=True).clip(1e-12))
    pairs = np.einsum("ia,ib->ab", handed_on[0], np.einsum("ij,jb->ib", demand.pairs, handed_on[1]))
    return replace(demand, zone=zone, pairs=pairs.astype(np.float32), end_weight=np.array(weights, np.float32))


def _carried_route_choice(route_choice: RouteChoice, changes: Changes, costs: Floats, nearest: Ints) -> RouteChoice:
    """Give the same drivers on the new network. Those of another package's route choice become a logit."""
    new = changes.new
    if not isinstance(route_choice, TSTrajGenRouteChoice):
        scale_s = route_choice.scale_s if isinstance(route_choice, LogitRouteChoice) else 3.0
        return LogitRouteChoice(new, costs, scale_s=scale_s)
    # What was learned about a road that has changed no longer holds. The regions' generator is left behind.
    old = route_choice.arrays
    is_as_before = changes.is_known & ~changes.is_changed
    arrays = {name: each for name, each in old.items() if name.startswith("roads/")}
    for name in _NODE_TABLES:
        arrays[f"roads/{name}"] = old[f"roads/{name}"][nearest] * is_as_before[:, None]
    arrays["roads/h.representation"] = old["roads/h.representation"][nearest]
    turn_table = np.append(old["roads/g.arc_table"], np.zeros((1, 1), np.float32), axis=0)
    arrays["roads/g.arc_table"] = turn_table[changes.old_turn] * is_as_before[new.graph.head, None]
    arrays["roads/cost"] = np.where(np.isfinite(costs), costs, LogitRouteChoice.free_flow_costs(new))
    if not np.isfinite(costs).all():
        arrays["costs"] = costs
    return TSTrajGenRouteChoice(new, arrays | {"rank": dissect(new)}, route_choice.attention)

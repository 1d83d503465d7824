"""Fit a model's road costs to the noisy flows, and its demand to the noisy lengths."""

import numpy as np

from trajsim._support import Floats, Ints, row_of, row_sums, stage
from trajsim.models.demand.contract import Demand
from trajsim.models.demand.gravity import distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import RouteChoice
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.tables import Estimate, Measurements, projected
from trajsim.routing import Paths

_ROUNDS = 35  # after each of the two rounds of tables
_TRIPS_PER_ROUND = 8000
_RATE = 0.35
_LIMIT = 2.0
_DAMPING = 3.0  # deviations of flow below which a road's cost hardly moves
_SMOOTHINGS = 3  # a street's roads carry much the same traffic, and their noise is independent
_DECAY = 0.02  # it draws each cost back towards free flow


def fit_to_flows(
    measured: Measurements, flows: Estimate, start: LogitRouteChoice, demand: ODDemand, rng: np.random.Generator
) -> tuple[LogitRouteChoice, ODDemand]:
    """Fit a route choice and a demand to `flows` and the `measured` lengths, from `start` and `demand`, by `rng`.

    The roads that drawn trips use more than the noisy flows say are made dearer, and the others cheaper.
    """
    network = start.network
    noisy, noise = flows
    free_flow = start.free_flow_costs(network)
    head = network.graph.head
    change = np.zeros(len(network))  # the logarithm of the factor on each road's cost
    change[head] = np.log(start.costs / free_flow)
    mean = np.zeros(len(network))  # its mean over the last half of the rounds
    periods = periods_of(measured, _TRIPS_PER_ROUND)
    least_flow = np.maximum(_along_streets(noisy, network) - noise, 0)
    with stage("Fitting the model to the noisy flows", _ROUNDS) as advance:
        for done in range(_ROUNDS):
            route_choice = start.with_costs(free_flow * np.exp(change[head]))
            paths = draw_routes(demand, route_choice, periods, rng)
            if done == _ROUNDS // 3:
                demand = _fitted_to_lengths(measured, demand, route_choice, paths)
            per_trip = flows_of(paths, len(network))
            trips = trips_in(noisy, per_trip)
            flow = trips * per_trip
            level = np.maximum(flow, least_flow)
            doubt = (_DAMPING * noise) ** 2 + (4 * trips / _TRIPS_PER_ROUND) ** 2
            step = (flow - noisy) * level / (2 * level**2 + doubt)
            for _ in range(_SMOOTHINGS):
                step = _along_streets(step, network)
            step -= _DECAY * change
            change = np.clip(change + _RATE * (1 - 0.8 * done / _ROUNDS) * step, -_LIMIT, _LIMIT)
            mean += (change - mean) / max(1, done - _ROUNDS // 2 + 1)
            advance(1)
    return start.with_costs(free_flow * np.exp(mean[head])), demand


def periods_of(measured: Measurements, count: int) -> Ints:
    """Give a period for each of `count` trips, so that each part of the day has its `measured` share."""
    part = np.searchsorted(np.cumsum(measured.parts), (np.arange(count) + 0.5) / count)
    return np.asarray(tables.PERIOD_OF_PART[part])


def draw_routes(demand: Demand, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Paths:
    """Draw the routes of trips in these `periods` by `rng`, from a `demand` and a `route_choice`."""
    origins, destinations = demand.draw(route_choice, periods, rng)
    return route_choice.routes(origins, destinations, periods, rng.integers(2**63, size=len(periods)))


def flows_of(paths: Paths, roads: int) -> Floats:
    """Give what one of some `paths` adds on average to each of the `roads`, as the table of flows counts it."""
    return np.bincount(paths.nodes, tables.trip_weights(paths.sizes)[row_of(paths.offsets)], roads) / paths.rows


def trips_in(noisy: Floats, per_trip: Floats) -> float:
    """Estimate how many trips the `noisy` flows hold, if each adds `per_trip`. Unused roads would add only noise."""
    weight = np.minimum(per_trip, np.quantile(per_trip[per_trip > 0], 0.5))
    return max(float(noisy @ weight / (per_trip @ weight)), 1.0)


def _fitted_to_lengths(
    measured: Measurements, demand: ODDemand, route_choice: LogitRouteChoice, paths: Paths
) -> ODDemand:
    if "lengths" in measured.tables:
        length_m = row_sums(route_choice.network.length_m[paths.nodes], paths.offsets)
        total = measured.total("lengths")
        demand = demand.with_length_shares(
            wanted=projected(measured.tables["lengths"], total) / total,
            doubt=measured.deviations["lengths"] / total,
            pair_class=distance_classes(measured.zone_xy, demand.pairs),
            od=np.stack([paths.origins, paths.destinations]),
            length_class=np.searchsorted(tables.LENGTH_BOUNDS_M, length_m),
        )
    return with_measured_length(measured, demand, route_choice)


def with_measured_length(measured: Measurements, demand: ODDemand, route_choice: LogitRouteChoice) -> ODDemand:
    """Give a `demand` whose routes under a `route_choice` have the `measured` mean length, within its noise."""
    periods = periods_of(measured, _TRIPS_PER_ROUND // 2)
    tolerance = max(measured.relative_deviation("distance"), 0.02)
    return demand.with_mean_length(measured.mean("distance"), measured.zone_xy, route_choice, periods, tolerance)


def straight_neighbours(network: RoadNetwork) -> tuple[Ints, Ints]:
    """Give each pair of roads of a `network` of which the second goes straight on from the first."""
    straight = np.abs(network.turn_angle) < 0.5
    return network.graph.tail[straight], network.graph.head[straight]


def _along_streets(values: Floats, network: RoadNetwork) -> Floats:
    """Average each road's value with those of the roads straight before and after it."""
    tail, head = straight_neighbours(network)
    road = np.concatenate([tail, head])
    neighbour = np.concatenate([head, tail])
    sums = values + np.bincount(road, values[neighbour], len(values))
    return sums / (1 + np.bincount(road, minlength=len(values)))

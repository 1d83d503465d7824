"""Fit a model's road costs to the noisy flows, and its demand to the noisy lengths."""

import numpy as np

from trajsim._support import Floats, Ints, row_of, row_sums, stage
from trajsim.models.demand.gravity import distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.tables import Measurements, projected
from trajsim.routing import Paths

_ROUNDS = 70
_TRIPS_PER_ROUND = 8000
_LENGTH_ROUNDS = (15, 35)
_RATE = 0.35
_LIMIT = 2.0
_DAMPING = 3.0  # deviations of flow below which a road's cost hardly moves
_SMOOTHINGS = 3  # a street's roads carry much the same traffic, and their noise is independent
_DECAY = 0.02  # it draws each cost back towards free flow


def fit_to_flows(
    measured: Measurements, start: LogitRouteChoice, demand: ODDemand, rng: np.random.Generator
) -> tuple[LogitRouteChoice, ODDemand]:
    """Give a route choice and a demand that are fitted to the `measured` tables, from `start` and `demand`.

    The roads that drawn trips use more than the noisy flows say are made dearer, and the others cheaper.
    """
    network = start.network
    noisy = measured.tables["flows"]
    noise = measured.deviations["flows"]
    head = network.graph.head
    change = np.zeros(len(network))  # the logarithm of the factor on each road's cost
    mean = np.zeros(len(network))  # its mean over the last third of the rounds
    least_flow = np.maximum(_along_streets(noisy, network) - noise, 0)
    with stage("Fitting the model to the noisy flows", _ROUNDS) as advance:
        for done in range(_ROUNDS):
            route_choice = start.with_costs(start.costs * np.exp(change[head]))
            paths = draw_routes(demand, route_choice, _TRIPS_PER_ROUND, rng)
            if done in _LENGTH_ROUNDS:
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
            mean += (change - mean) / max(1, done - 2 * _ROUNDS // 3 + 1)
            advance(1)
    return start.with_costs(start.costs * np.exp(mean[head])), demand


def draw_routes(demand: ODDemand, route_choice: LogitRouteChoice, count: int, rng: np.random.Generator) -> Paths:
    """Draw the routes of `count` trips by `rng`, from a `demand` and a `route_choice`."""
    period = np.zeros(count, np.int64)
    origins, destinations = demand.draw(route_choice, period, rng)
    return route_choice.routes(origins, destinations, period, rng.integers(2**63, size=count))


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
            pair_class=distance_classes(measured.centres, demand.pairs),
            od=np.stack([paths.origins, paths.destinations]),
            length_class=np.searchsorted(tables.LENGTH_BOUNDS_M, length_m),
        )
    return with_measured_length(measured, demand, route_choice)


def with_measured_length(measured: Measurements, demand: ODDemand, route_choice: LogitRouteChoice) -> ODDemand:
    """Give a `demand` whose routes under a `route_choice` have the `measured` mean length, within its noise."""
    periods = np.zeros(_TRIPS_PER_ROUND // 2, np.int64)
    tolerance = max(measured.relative_deviation("distance"), 0.02)
    return demand.with_mean_length(measured.mean("distance"), measured.centres, route_choice, periods, tolerance)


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

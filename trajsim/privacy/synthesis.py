"""A model from the noisy tables and the public network alone. None of this costs any more of the budget."""

import numpy as np

from trajsim._support import Floats, Ints, clock, row_of, stage
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.gravity import distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.travel_times import LEVELS, TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.survey import trip_end_weights
from trajsim.privacy.tables import Measurements, projected
from trajsim.routing import Paths

_ROUNDS = 70
_TRIPS_PER_ROUND = 8000
_LENGTH_ROUNDS = (15, 35)
_RATE = 0.35
_LIMIT = 2.0
_DAMPING = 2.0  # deviations of flow below which a road's cost hardly moves
_SCALE_S = 3.0  # a turn's chance falls by e for each detour this long
_SIGNIFICANT_DATE = 5.0  # deviations; there are 24,000 dates for noise to stand out on


def synthesise(measured: Measurements, network: RoadNetwork, seed: int) -> TripModel:
    """Build the private model.

    Args:
        measured: The noisy tables.
        network: The public road network.
        seed: It fixes the trips that are drawn to fit the model.

    Returns:
        A trip model whose provenance is private.
    """
    rng = np.random.default_rng(seed)
    total = _total(measured, "lengths")
    free_flow = LogitRouteChoice(network, scale_s=_SCALE_S)
    demand = _demand(measured, network, total).preferring_direct_trips(free_flow, rng)
    route_choice, demand = _fitted_to_flows(measured, free_flow, demand, total, rng)
    departures, has_dates = _departures(measured)
    model = TripModel.from_parts(
        departures, demand, route_choice, _travel_times(measured, network), provenance="private"
    )
    estimate = "estimated with noise" if has_dates else "unknown, and taken as one"
    model.summary["data"]["days_are"] = "public" if measured.period else estimate
    return model


def _total(measured: Measurements, name: str) -> float:
    return max(float(measured.tables[name].sum()), measured.deviations[name])


def _shares(measured: Measurements, name: str) -> Floats:
    total = _total(measured, name)
    return projected(measured.tables[name], total) / total


def _demand(measured: Measurements, network: RoadNetwork, total: float) -> ODDemand:
    """Estimate the OD matrix. Each cell is drawn towards a gravity model, as far as the noise outweighs its count."""
    zones = len(measured.centres)
    noise = measured.deviations["zone_pairs"]
    weights = trip_end_weights(measured, network)
    noisy = measured.tables["zone_pairs"].reshape(zones, zones)
    prior = np.outer(*(np.bincount(measured.zone, weight, zones) for weight in weights))
    distance_class = distance_classes(measured.centres, projected(noisy, total))
    prior *= total / prior.sum()
    for _ in range(5):  # iterative proportional fitting to the totals by distance, origin and destination
        for group in (distance_class, np.arange(zones)[:, None], np.arange(zones)):
            cell = np.broadcast_to(group, noisy.shape).ravel()
            noise_floor = noise * np.sqrt(np.bincount(cell)) / 4
            seen, expected = (np.maximum(np.bincount(cell, table.ravel()), noise_floor) for table in (noisy, prior))
            prior *= (seen / np.maximum(expected, 1e-9))[cell].reshape(noisy.shape)
    variance = (prior / 2) ** 2 + prior
    pairs = np.maximum(prior + variance / (variance + noise**2) * (noisy - prior), prior / 20)
    return ODDemand.all_day(measured.zone, pairs, weights)


def _fitted_to_flows(
    measured: Measurements, free_flow: LogitRouteChoice, demand: ODDemand, total: float, rng: np.random.Generator
) -> tuple[LogitRouteChoice, ODDemand]:
    """Make dearer the roads that drawn trips use more than the noisy flows say, and make the others cheaper."""
    network = free_flow.network
    noisy = measured.tables["flows"]
    noise = measured.deviations["flows"]
    head = network.graph.head
    base = free_flow.costs
    change = np.zeros(len(network))  # the logarithm of the factor on each road's cost
    mean = np.zeros(len(network))  # its mean over the last third of the rounds
    least_flow = np.maximum(_along_streets(noisy, network) - noise, 0)
    period = np.zeros(_TRIPS_PER_ROUND, np.int64)
    with stage("Fitting route choice to the noisy flows", _ROUNDS) as advance:
        for done in range(_ROUNDS):
            route_choice = free_flow.with_costs(base * np.exp(change[head]))
            od = demand.draw(route_choice, period, rng)
            paths = route_choice.routes(od[0], od[1], period, rng.integers(2**63, size=len(period)))
            if done in _LENGTH_ROUNDS:
                demand = _fitted_to_lengths(measured, demand, network, od, paths)
            weights = tables.trip_weights(paths.sizes)[row_of(paths.offsets)]
            generated_flow = np.bincount(paths.nodes, weights, len(network)) * (total / len(period))
            level = np.maximum(generated_flow, least_flow)
            step = (
                (generated_flow - noisy)
                * level
                / (2 * level**2 + (_DAMPING * noise) ** 2 + (4 * total / len(period)) ** 2)
            )
            change = np.clip(change + _RATE * (1 - 0.8 * done / _ROUNDS) * step, -_LIMIT, _LIMIT)
            mean += (change - mean) / max(1, done - 2 * _ROUNDS // 3 + 1)
            advance(1)
    return free_flow.with_costs(base * np.exp(mean[head])), demand


def _along_streets(values: Floats, network: RoadNetwork) -> Floats:
    """Average each road's value with those of the roads straight before and after it."""
    straight = np.abs(network.turn_angle) < 0.5
    tail = network.graph.tail[straight]
    head = network.graph.head[straight]
    road = np.concatenate([tail, head])
    neighbour = np.concatenate([head, tail])
    sums = values + np.bincount(road, values[neighbour], len(values))
    return sums / (1 + np.bincount(road, minlength=len(values)))


def _fitted_to_lengths(
    measured: Measurements, demand: ODDemand, network: RoadNetwork, od: Ints, paths: Paths
) -> ODDemand:
    length_m = np.add.reduceat(network.length_m[paths.nodes], paths.offsets[:-1])
    length_class = np.searchsorted(tables.LENGTH_BOUNDS_M, length_m)
    noise_floor = measured.deviations["lengths"] / _total(measured, "lengths")
    pair_class = distance_classes(measured.centres, demand.pairs)
    return demand.with_length_shares(_shares(measured, "lengths"), noise_floor, pair_class, od, length_class)


def _departures(measured: Measurements) -> tuple[Departures, bool]:
    """Estimate the departures by type of day and hour, and tell whether the number of days is known."""
    if measured.period:
        dates = np.array(measured.period)
    else:
        dates = tables.DATES.start + np.flatnonzero(
            measured.tables["dates"] > _SIGNIFICANT_DATE * measured.deviations["dates"]
        )
    trips = _total(measured, "volume") * _shares(measured, "hours").reshape(2, 24)
    days = np.bincount(clock.day_type(dates), minlength=2) if len(dates) else np.array([1, 0])
    if not days.all():
        trips = np.tile(trips.sum(axis=0), (2, 1))
    rate = np.repeat(trips / np.where(days, days, days.sum())[:, None], SLOTS // 24, axis=1) / (SLOTS // 24)
    nominal = np.array([clock.day_number(tables.NOMINAL_DATE)])
    return Departures(rate, days, np.array([0, clock.DAY_MS]), nominal), bool(len(dates))


def _travel_times(measured: Measurements, network: RoadNetwork) -> TravelTimes:
    """Model travel times as free flow, times the hour's pace, times a pace drawn for the trip's length."""
    ratio = tables.PACE_BOUNDS[1] / tables.PACE_BOUNDS[0]
    edges = np.concatenate([tables.PACE_BOUNDS[:1] / ratio, tables.PACE_BOUNDS, tables.PACE_BOUNDS[-1:] * ratio])

    def rows(name: str) -> Floats:
        """Estimate each row's counts. A row with few leans on the sum of all rows."""
        noisy = measured.tables[name].reshape(-1, len(edges) - 1)
        noise = measured.deviations[name]
        total = _total(measured, name)
        overall = projected(noisy.sum(axis=0), total) / total + 1e-9
        return np.stack([projected(row, max(row.sum(), 1e-6)) + 5 * noise * overall for row in noisy])

    by_hour = rows("pace_by_hour")
    by_length = rows("pace_by_length")
    middles = np.sqrt(edges[1:] * edges[:-1])
    mean_pace = by_hour @ middles / by_hour.sum(axis=1)
    hourly = np.repeat(mean_pace, tables.PACE_HOURS) * by_hour.sum() / (by_hour @ middles).sum()
    pace = np.stack([np.interp(LEVELS, np.append(0, np.cumsum(row)) / row.sum(), edges) for row in by_length])
    usual = float((by_length @ middles).sum() / by_length.sum())
    seconds = np.clip(usual * np.outer(np.tile(hourly, 2), network.free_flow_s), 0.01, 60_000).astype(np.float16)
    return TravelTimes(seconds, np.ones(2), usual * tables.FREE_FLOW_BOUNDS_S, pace / usual, np.array([0.6]))

"""A model from the noisy tables and the public network alone. None of this costs any more of the budget."""

import numpy as np

from trajsim._support import Floats, Ints, clock, row_of, stage
from trajsim.models.demand.departures import SLOTS, Departures
from trajsim.models.demand.gravity import distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.travel_times import LEVELS, TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.survey import end_weights
from trajsim.privacy.tables import Measurements, projected
from trajsim.routing import Paths

_ROUNDS = 70
_TRIPS_PER_ROUND = 8000
_LENGTH_ROUNDS = (15, 35)
_RATE = 0.35
_LIMIT = 2.0
_DOUBT = 2.0  # deviations of flow below which a road's cost hardly moves
_SCALE_S = 3.0  # a turn's chance falls by e for each detour this long
_SURE_OF_A_DATE = 5.0  # deviations; there are 24,000 dates for noise to stand out on


def synthesise(known: Measurements, network: RoadNetwork, seed: int) -> TripModel:
    """The private model."""
    rng = np.random.default_rng(seed)
    total = _total(known, "lengths")
    free_flow = LogitRouteChoice(network, scale_s=_SCALE_S)
    demand = _demand(known, network, total).preferring_direct_trips(free_flow, rng)
    route_choice, demand = _fitted_to_flows(known, free_flow, demand, total, rng)
    departures, days_known = _departures(known)
    model = TripModel.from_parts(departures, demand, route_choice, _travel_times(known, network), provenance="private")
    estimate = "estimated with noise" if days_known else "unknown, and taken as one"
    model.summary["data"]["days_are"] = "public" if known.period else estimate
    return model


def _total(known: Measurements, name: str) -> float:
    return max(float(known.tables[name].sum()), known.deviations[name])


def _shares(known: Measurements, name: str) -> Floats:
    return projected(known.tables[name], _total(known, name)) / _total(known, name)


def _demand(known: Measurements, network: RoadNetwork, total: float) -> ODDemand:
    """Each pair of zones is drawn towards a gravity model, as far as the noise outweighs its count."""
    zones = len(known.centres)
    noise = known.deviations["zone_pairs"]
    weights = np.stack([end_weights(known, network, name) for name in ("origins", "destinations")])
    noisy = known.tables["zone_pairs"].reshape(zones, zones)
    ends = [np.bincount(known.zone, weight, zones) for weight in weights]
    prior = np.outer(*ends)
    reach = distance_classes(known.centres, projected(noisy, total))
    prior *= total / prior.sum()
    for _ in range(5):
        for group in (reach, np.arange(zones)[:, None], np.arange(zones)):
            cell = np.broadcast_to(group, noisy.shape).ravel()
            doubt = noise * np.sqrt(np.bincount(cell)) / 4
            seen, expected = (np.maximum(np.bincount(cell, table.ravel()), doubt) for table in (noisy, prior))
            prior *= (seen / np.maximum(expected, 1e-9))[cell].reshape(noisy.shape)
    spread = (prior / 2) ** 2 + prior
    pairs = np.maximum(prior + spread / (spread + noise**2) * (noisy - prior), prior / 20)
    return ODDemand.all_day(known.zone, pairs, weights)


def _fitted_to_flows(
    known: Measurements, free_flow: LogitRouteChoice, demand: ODDemand, total: float, rng: np.random.Generator
) -> tuple[LogitRouteChoice, ODDemand]:
    """Make dearer the roads that drawn trips use more than the noisy flows say, and make the others cheaper."""
    network = free_flow.network
    noisy = known.tables["flows"]
    noise = known.deviations["flows"]
    head = network.graph.head
    base = free_flow.costs
    change = np.zeros(len(network))
    mean = np.zeros(len(network))
    sure = np.maximum(_along_streets(noisy, network) - noise, 0)
    period = np.zeros(_TRIPS_PER_ROUND, np.int64)
    with stage("Fitting route choice to the noisy flows", _ROUNDS) as advance:
        for done in range(_ROUNDS):
            route_choice = free_flow.with_costs(base * np.exp(change[head]))
            od = demand.draw(route_choice, period, rng)
            paths = route_choice.routes(od[0], od[1], period, rng.integers(2**63, size=len(period)))
            if done in _LENGTH_ROUNDS:
                demand = _fitted_to_lengths(known, demand, network, od, paths)
            weights = tables.trip_weights(paths.sizes)[row_of(paths.offsets)]
            made = np.bincount(paths.nodes, weights, len(network)) * (total / len(period))
            level = np.maximum(made, sure)
            step = (made - noisy) * level / (2 * level**2 + (_DOUBT * noise) ** 2 + (4 * total / len(period)) ** 2)
            change = np.clip(change + _RATE * (1 - 0.8 * done / _ROUNDS) * step, -_LIMIT, _LIMIT)
            mean += (change - mean) / max(1, done - 2 * _ROUNDS // 3 + 1)
            advance(1)
    return free_flow.with_costs(base * np.exp(mean[head])), demand


def _along_streets(values: Floats, network: RoadNetwork) -> Floats:
    """Each road's value, averaged with those of the roads straight before and after it."""
    straight = np.abs(network.turn_angle) < 0.5
    ends = network.graph.tail[straight], network.graph.head[straight]
    own = np.concatenate(ends)
    other = np.concatenate(ends[::-1])
    return np.asarray(
        (values + np.bincount(own, values[other], len(values))) / (1 + np.bincount(own, minlength=len(values)))
    )


def _fitted_to_lengths(known: Measurements, demand: ODDemand, network: RoadNetwork, od: Ints, paths: Paths) -> ODDemand:
    length_m = np.add.reduceat(network.length_m[paths.nodes], paths.offsets[:-1])
    length_class = np.searchsorted(tables.LENGTH_BOUNDS_M, length_m)
    doubt = known.deviations["lengths"] / _total(known, "lengths")
    pair_class = distance_classes(known.centres, demand.pairs)
    return demand.with_length_shares(_shares(known, "lengths"), doubt, pair_class, od, length_class)


def _departures(known: Measurements) -> tuple[Departures, bool]:
    """And whether the number of days is known."""
    if known.period:
        dates = np.array(known.period)
    else:
        dates = tables.DATES.start + np.flatnonzero(known.tables["dates"] > _SURE_OF_A_DATE * known.deviations["dates"])
    trips = _total(known, "volume") * _shares(known, "hours").reshape(2, 24)
    days = np.bincount(clock.day_type(dates), minlength=2) if len(dates) else np.array([1, 0])
    if not days.all():
        trips = np.tile(trips.sum(axis=0), (2, 1))
    rate = np.repeat(trips / np.where(days, days, days.sum())[:, None], SLOTS // 24, axis=1) / (SLOTS // 24)
    nominal = np.array([clock.day_number(tables.NOMINAL_DATE)])
    return Departures(rate, days, np.array([0, clock.DAY_MS]), nominal), bool(len(dates))


def _travel_times(known: Measurements, network: RoadNetwork) -> TravelTimes:
    """Free flow, times the hour's pace, times a pace drawn for the trip's length."""
    ratio = tables.PACE_BOUNDS[1] / tables.PACE_BOUNDS[0]
    edges = np.concatenate([tables.PACE_BOUNDS[:1] / ratio, tables.PACE_BOUNDS, tables.PACE_BOUNDS[-1:] * ratio])

    def rows(name: str) -> Floats:
        """Each row's counts; one with few leans on the sum of all."""
        noisy = known.tables[name].reshape(-1, len(edges) - 1)
        noise = known.deviations[name]
        overall = projected(noisy.sum(axis=0), _total(known, name)) / _total(known, name) + 1e-9
        return np.stack([projected(row, max(row.sum(), 1e-6)) + 5 * noise * overall for row in noisy])

    by_hour = rows("pace_by_hour")
    by_length = rows("pace_by_length")
    middles = np.sqrt(edges[1:] * edges[:-1])
    hourly = (
        np.repeat(by_hour @ middles / by_hour.sum(axis=1), tables.PACE_HOURS)
        * by_hour.sum()
        / (by_hour @ middles).sum()
    )
    pace = np.stack([np.interp(LEVELS, np.append(0, np.cumsum(row)) / row.sum(), edges) for row in by_length])
    usual = float((by_length @ middles).sum() / by_length.sum())
    seconds = np.clip(usual * np.outer(np.tile(hourly, 2), network.free_flow_s), 0.01, 60_000).astype(np.float16)
    return TravelTimes(seconds, np.ones(2), usual * tables.FREE_FLOW_BOUNDS_S, pace / usual, np.array([0.6]))

"""A model from the noisy tables and the public network alone. None of this costs any more of the budget."""

from dataclasses import replace

import numpy as np

from trajsim import clock
from trajsim.arrays import Floats, Ints
from trajsim.models.demand import Demand, length_weights
from trajsim.models.departures import SLOTS, Departures
from trajsim.models.travel_time import LEVELS, TravelTimes
from trajsim.models.tstrajgen.model import Parts, TSTrajGen
from trajsim.models.tstrajgen.routes import RouteChoice
from trajsim.models.zones import distance_classes
from trajsim.network import RoadNetwork
from trajsim.network.paths import Paths
from trajsim.privacy import tables
from trajsim.privacy.survey import end_weights
from trajsim.privacy.tables import Measurements, projected
from trajsim.progress import stage
from trajsim.ragged import row_of

_ROUNDS, _TRIPS_PER_ROUND = 70, 8000
_LENGTH_ROUNDS = (15, 35)
_RATE, _LIMIT = 0.35, 2.0
_DOUBT = 2.0  # deviations of flow below which a road's cost hardly moves
_REGRET_S = 3.0  # a turn's chance falls by e for each detour this long
_SURE_OF_A_DATE = 5.0  # deviations; there are 24,000 dates for noise to stand out on


def synthesise(known: Measurements, network: RoadNetwork, seed: int) -> TSTrajGen:
    rng, total = np.random.default_rng(seed), _total(known, "lengths")
    routes, demand = RouteChoice.by_regret(network, _REGRET_S), _demand(known, network, total)
    demand = demand.facing_their_way(network, routes.router.terrain.priced, rng)
    routes, demand = _fitted(known, routes, demand, total, rng)
    departures, days_known = _departures(known)
    learned_from = {
        "trips_per_day": round(departures.trips_per_day),
        "days_are": "public" if known.period else "estimated with noise" if days_known else "unknown, and taken as one",
        "nominal_date": tables.NOMINAL_DATE.isoformat(),
        "zones": len(demand.pairs),
    }
    parts = Parts(
        departures, demand, routes, _travel_times(known, network), {"origin": "private", "data": learned_from}
    )
    return TSTrajGen.of(parts)


def _total(known: Measurements, name: str) -> float:
    return max(float(known.tables[name].sum()), known.deviations[name])


def _shares(known: Measurements, name: str) -> Floats:
    return projected(known.tables[name], _total(known, name)) / _total(known, name)


def _demand(known: Measurements, network: RoadNetwork, total: float) -> Demand:
    """Each pair of zones is drawn towards a gravity model, as far as the noise outweighs its count."""
    zones, noise = len(known.centres), known.deviations["zone_pairs"]
    weights = np.stack([end_weights(known, network, name) for name in ("origins", "destinations")])
    noisy = known.tables["zone_pairs"].reshape(zones, zones)
    ends = [np.bincount(known.zone, weight, zones) for weight in weights]
    prior, reach = np.outer(*ends), distance_classes(known.centres, projected(noisy, total))
    prior *= total / prior.sum()
    for _ in range(5):
        for group in (reach, np.arange(zones)[:, None], np.arange(zones)):
            cell = np.broadcast_to(group, noisy.shape).ravel()
            doubt = noise * np.sqrt(np.bincount(cell)) / 4
            seen, expected = (np.maximum(np.bincount(cell, table.ravel()), doubt) for table in (noisy, prior))
            prior *= (seen / np.maximum(expected, 1e-9))[cell].reshape(noisy.shape)
    spread = (prior / 2) ** 2 + prior
    pairs = np.maximum(prior + spread / (spread + noise**2) * (noisy - prior), prior / 20)
    return Demand.all_day(known.zone, pairs, weights)


def _fitted(
    known: Measurements, routes: RouteChoice, demand: Demand, total: float, rng: np.random.Generator
) -> tuple[RouteChoice, Demand]:
    """Make dearer the roads that drawn trips use more than the noisy flows say, and make the others cheaper."""
    network, noisy, noise = routes.network, known.tables["flows"], known.deviations["flows"]
    head, base, change, mean = (
        network.graph.head,
        routes.level.base_cost,
        np.zeros(len(network)),
        np.zeros(len(network)),
    )
    sure, period = np.maximum(_along_streets(noisy, network) - noise, 0), np.zeros(_TRIPS_PER_ROUND, np.int64)
    with stage("Fitting route choice to the noisy flows", _ROUNDS) as advance:
        for done in range(_ROUNDS):
            router = routes.costing(base * np.exp(change[head])).router
            ends = demand.draw(network, router.terrain.priced, period, rng)
            paths = router.sample(ends[0], ends[1], period, rng.integers(2**63, size=len(period)))
            if done in _LENGTH_ROUNDS:
                demand = _to_the_lengths(known, demand, network, ends, paths)
            weights = tables.trip_weights(paths.sizes)[row_of(paths.offsets)]
            made = np.bincount(paths.nodes, weights, len(network)) * (total / len(period))
            level = np.maximum(made, sure)
            step = (made - noisy) * level / (2 * level**2 + (_DOUBT * noise) ** 2 + (4 * total / len(period)) ** 2)
            change = np.clip(change + _RATE * (1 - 0.8 * done / _ROUNDS) * step, -_LIMIT, _LIMIT)
            mean += (change - mean) / max(1, done - 2 * _ROUNDS // 3 + 1)
            advance(1)
    return routes.costing(base * np.exp(mean[head])), demand


def _along_streets(values: Floats, network: RoadNetwork) -> Floats:
    """Each road's value, averaged with those of the roads straight before and after it."""
    straight = np.abs(network.turn_angle) < 0.5
    ends = network.graph.tail[straight], network.graph.head[straight]
    own, other = np.concatenate(ends), np.concatenate(ends[::-1])
    return np.asarray(
        (values + np.bincount(own, values[other], len(values))) / (1 + np.bincount(own, minlength=len(values)))
    )


def _to_the_lengths(known: Measurements, demand: Demand, network: RoadNetwork, ends: Ints, paths: Paths) -> Demand:
    reach = distance_classes(known.centres, demand.pairs)
    length = np.searchsorted(tables.LENGTH_BOUNDS_M, np.add.reduceat(network.length_m[paths.nodes], paths.offsets[:-1]))
    doubt = known.deviations["lengths"] / _total(known, "lengths")
    weight = length_weights(_shares(known, "lengths"), doubt, length, reach[tuple(demand.zone[ends])], reach.max() + 1)
    return replace(demand, pairs=(demand.pairs * weight[reach]).astype(np.float32))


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
        noisy, noise = known.tables[name].reshape(-1, len(edges) - 1), known.deviations[name]
        overall = projected(noisy.sum(axis=0), _total(known, name)) / _total(known, name) + 1e-9
        return np.stack([projected(row, max(row.sum(), 1e-6)) + 5 * noise * overall for row in noisy])

    by_hour, by_length, middles = rows("pace_by_hour"), rows("pace_by_length"), np.sqrt(edges[1:] * edges[:-1])
    hourly = (
        np.repeat(by_hour @ middles / by_hour.sum(axis=1), tables.PACE_HOURS)
        * by_hour.sum()
        / (by_hour @ middles).sum()
    )
    pace = np.stack([np.interp(LEVELS, np.append(0, np.cumsum(row)) / row.sum(), edges) for row in by_length])
    usual = float((by_length @ middles).sum() / by_length.sum())
    seconds = np.clip(usual * np.outer(np.tile(hourly, 2), network.free_flow_s), 0.01, 60_000).astype(np.float16)
    return TravelTimes(seconds, np.ones(2), usual * tables.FREE_FLOW_BOUNDS_S, pace / usual, np.array([0.6]))

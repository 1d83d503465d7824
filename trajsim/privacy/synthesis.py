"""A model from the noisy tables and the public network alone. None of this costs any more of the budget."""

import numpy as np
from scipy.special import ndtri

from trajsim._support import Floats, Margin, clock, fitted_to
from trajsim.data import DaysOff
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.gravity import distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.travel_times import LEVELS, TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.flow_fitting import fit_to_flows, with_measured_length
from trajsim.privacy.survey import trip_end_weights
from trajsim.privacy.tables import Measurements, projected
from trajsim.privacy.totals import dates_of

_SCALE_S = 3.0  # a turn's chance falls by e for each detour this long
_USUAL_PACE_SPREAD = 0.3  # of its logarithm, where the paces are not measured
_CHECK_TRIPS = 8000


def synthesise(measured: Measurements, network: RoadNetwork, days_off: DaysOff, seed: int) -> TripModel:
    """Build the private model.

    Args:
        measured: The noisy tables.
        network: The public road network.
        days_off: The public weekend.
        seed: It fixes the trips that are drawn to fit the model.

    Returns:
        A trip model whose provenance is private. Its trips have the measured mean distance and duration.
    """
    rng = np.random.default_rng(seed)
    free_flow = LogitRouteChoice(network, scale_s=_SCALE_S)
    demand = _demand(measured, network).preferring_direct_trips(free_flow, rng)
    if "zone_pairs" not in measured.tables:
        demand = with_measured_length(measured, demand, free_flow)
    route_choice, demand = fit_to_flows(measured, free_flow, demand, rng)
    demand = with_measured_length(measured, demand, route_choice)
    times = _travel_times(measured, network)
    model = TripModel.from_parts(_departures(measured, days_off), demand, route_choice, times, provenance="private")
    factor = measured.mean("duration") / model.generate(_CHECK_TRIPS, seed=seed).duration_s.mean(dtype=float)
    model = model.replace(travel_times=times.slowed(factor), provenance="private")
    model.summary["data"]["days_are"] = "public" if measured.period else "estimated with noise"
    return model


def _demand(measured: Measurements, network: RoadNetwork) -> ODDemand:
    """Estimate the OD matrix. Each cell is drawn towards a gravity model, as far as the noise outweighs its count."""
    zones = len(measured.centres)
    weights = trip_end_weights(measured, network)
    prior = np.outer(*(np.bincount(measured.zone, weight, zones) for weight in weights)).astype(float)
    if "zone_pairs" not in measured.tables:
        return ODDemand.all_day(measured.zone, prior * (measured.volume / prior.sum()), weights)
    total = measured.total("zone_pairs")
    noise = measured.deviations["zone_pairs"]
    noisy = measured.tables["zone_pairs"].reshape(zones, zones)
    distance_class = distance_classes(measured.centres, projected(noisy, total))
    margins = []
    for group in (distance_class, np.arange(zones)[:, None], np.arange(zones)):
        cells = Margin.of(np.ones(noisy.shape), group).totals
        margins.append(Margin.of(noisy, group)._replace(floor=noise * np.sqrt(cells) / 4))
    prior = fitted_to(prior * total / prior.sum(), 5 * margins)
    variance = (prior / 2) ** 2 + prior
    pairs = np.maximum(prior + variance / (variance + noise**2) * (noisy - prior), prior / 20)
    return ODDemand.all_day(measured.zone, pairs, weights)


def _departures(measured: Measurements, days_off: DaysOff) -> Departures:
    """Estimate the departures by type of day and hour."""
    total = measured.total("hours")
    trips = measured.volume * projected(measured.tables["hours"], total).reshape(2, 24) / total
    days = np.bincount(days_off.include(dates_of(measured)), minlength=2)
    if not days.all():
        trips = np.tile(trips.sum(axis=0), (2, 1))
    rate = np.repeat(trips / np.where(days, days, days.sum())[:, None], SLOTS // 24, axis=1) / (SLOTS // 24)
    week = clock.day_number(tables.NOMINAL_DATE) + np.arange(7)  # from a Monday
    is_off = days_off.include(week)
    return Departures(
        rate=rate,
        days=days,
        span_ms=np.array([0, clock.DAY_MS]),
        nominal_day=week[[np.argmin(is_off)]],
        weekday_type=is_off.astype(np.int64),
        weekend=np.array(days_off.weekend, np.int64),
    )


def _travel_times(measured: Measurements, network: RoadNetwork) -> TravelTimes:
    """Model travel times as free flow, times the hour's pace, times a pace drawn for the trip's length."""
    if "pace_by_hour" not in measured.tables:
        seconds = np.tile(np.clip(network.free_flow_s, 0.01, 60_000), (clock.PERIODS, 1)).astype(np.float16)
        usual_pace = np.exp(_USUAL_PACE_SPREAD * ndtri(LEVELS) - _USUAL_PACE_SPREAD**2 / 2)
        return TravelTimes(seconds, np.ones(2), np.empty(0), usual_pace[None], np.array([0.6]))
    ratio = tables.PACE_BOUNDS[1] / tables.PACE_BOUNDS[0]
    edges = np.concatenate([tables.PACE_BOUNDS[:1] / ratio, tables.PACE_BOUNDS, tables.PACE_BOUNDS[-1:] * ratio])

    def rows(name: str) -> Floats:
        """Estimate each row's counts. A row with few leans on the sum of all rows."""
        noisy = measured.tables[name].reshape(-1, len(edges) - 1)
        noise = measured.deviations[name]
        total = measured.total(name)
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

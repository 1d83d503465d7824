"""A model from the noisy tables and the public network alone. None of this costs any more of the budget."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from trajsim._support import Floats, Margin, clock, fitted_to
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.gravity import centres_of, distance_classes
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.segments import Segment
from trajsim.models.travel_times import LEVELS, TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.network import RoadNetwork
from trajsim.privacy import tables
from trajsim.privacy.flow_fitting import draw_routes, fit_to_flows, flows_of, periods_of, trips_in, with_measured_length
from trajsim.privacy.road_paces import RoadPaces, road_paces
from trajsim.privacy.survey import Rounds, trip_end_weights
from trajsim.privacy.tables import Estimate, Measurements, projected
from trajsim.privacy.tide import Tide, tide_of

_SCALE_S = 3.0  # a turn's chance falls by e for each detour this long
_USUAL_PACE_SPREAD = 0.3  # of its logarithm, where the paces are not measured
_CHECK_TRIPS = 8000
_AT_REST = 0.25  # of the trips of a day off
_EMPTY = 0.01  # of the trips
_POOL = 40_000  # trips, from which the second round's centres and the tide are worked out


class Released(NamedTuple):
    """One vehicle class of a release."""

    measured: Measurements
    segment: Segment  # its trips have the measured mean distance and duration
    flows: Estimate  # of the whole day, from both rounds
    tide: Tide
    jolted: Tide  # the same from tables with more noise
    paces: RoadPaces | None


def synthesise(rounds: Rounds) -> Released:
    """Measure both `rounds` of one vehicle class, and build its private model.

    Its own random numbers are fixed, so that a release that was cut short asks for the same tables again.
    """
    rng = np.random.default_rng(0)
    measured, network = rounds.measured, rounds.network
    rounds.first()
    route_choice = LogitRouteChoice(network, scale_s=_SCALE_S)
    demand = _demand(measured, network).preferring_direct_trips(route_choice, rng)
    demand = with_measured_length(measured, demand, route_choice)
    first = Estimate(measured.tables["flows"], measured.deviations["flows"])
    route_choice, demand = fit_to_flows(measured, first, route_choice, demand, rng)
    departures = _departures(measured, measured.hours)
    segment = Segment("", departures, demand, route_choice, _travel_times(measured, network))
    segment = _with_measured_duration(measured, segment)
    periods = periods_of(measured, _POOL)
    drawn = draw_routes(demand, route_choice, periods, rng)

    rounds.second(drawn, segment.travel_times.seconds)
    flows = _of_both_rounds(measured, first, flows_of(drawn, len(network)))
    all_day = demand
    route_choice, demand = fit_to_flows(
        measured, flows, route_choice, tide_of(measured, all_day, drawn, flows).demand, rng
    )
    demand = replace(demand, zone_factor=all_day.zone_factor, district_factor=all_day.district_factor)
    drawn = draw_routes(demand, route_choice, periods, rng)
    jolted = tide_of(measured.jolted(rng), demand, drawn, flows)
    tide = tide_of(measured, demand, drawn, flows)
    demand, hours = tide
    demand = with_measured_length(measured, demand, route_choice)
    paces = road_paces(measured, flows, drawn, network) if "road_paces" in measured.tables else None
    times = replace(segment.travel_times, seconds=paces.seconds) if paces else segment.travel_times
    segment = Segment("", _departures(measured, hours), demand, route_choice, times, provenance="private")
    return Released(measured, _with_measured_duration(measured, segment), flows, tide, jolted, paces)


def model_of(classes: list[Released]) -> TripModel:
    """Put the private model of some `classes` together. The first is its main one."""
    main, *others = (each.segment for each in classes)
    return TripModel.from_segments([main, *(each.derived(key=each.vclass) for each in others)])


def _of_both_rounds(measured: Measurements, first: Estimate, per_trip: Floats) -> Estimate:
    """Weigh the `first` flows and those `measured` again by their noise. A trip of the first model adds `per_trip`."""
    scale = measured.volume / trips_in(first.cells, per_trip)
    cells, noise = scale * first.cells, scale * first.deviation
    for name in [name for name in ("flows_by_part", "flows_again") if name in measured.tables]:
        roads, expected, _ = measured.centres[name]
        again, deviation = measured.estimate(name)
        has_trips = expected.sum(axis=0) > _EMPTY * expected.sum()  # an empty part of the day would add only noise
        again = np.where(has_trips, again, measured.volume * expected).sum(axis=1)
        weight = noise**2 / (noise**2 + has_trips.sum() * deviation**2)
        cells[roads] += weight * (again - cells[roads])
        noise *= np.sqrt(1 - weight)
    return Estimate(cells, float(noise))


def _with_measured_duration(measured: Measurements, segment: Segment) -> Segment:
    """Give a `segment` whose trips have the `measured` mean duration, over all the data's days."""
    departures = replace(segment.departures, days=measured.days_by_kind)
    drawn = TripModel.from_segments([segment.derived(departures=departures)]).generate(_CHECK_TRIPS)
    factor = measured.mean("duration") / drawn.duration_s.mean(dtype=float)
    return segment.derived(travel_times=segment.travel_times.slowed(factor))


def _demand(measured: Measurements, network: RoadNetwork) -> ODDemand:
    """Estimate the whole day's OD matrix. Within a pair of quarters, the zones share the trips as their ends do."""
    zones = len(measured.zone_xy)
    quarter, district = np.zeros((2, zones), np.int32)
    quarter[measured.zone], district[measured.zone] = measured.quarter, measured.district
    weights = trip_end_weights(measured, network)
    ends = np.array([np.bincount(measured.zone, weight, zones) for weight in weights])
    pairs = np.outer(*ends) * measured.volume / ends.sum(axis=1).prod()
    if "zone_pairs" in measured.tables:
        cell = quarter[:, None] * (quarter.max() + 1) + quarter
        prior = Margin.of(pairs, cell).totals.reshape(quarter.max() + 1, -1)
        xy = centres_of(quarter, measured.zone_xy)
        pairs = fitted_to(pairs, [Margin(cell, _between_quarters(measured, prior, xy).ravel())])
    return ODDemand.all_day(measured.zone, pairs, weights, district)


def _between_quarters(measured: Measurements, prior: Floats, xy: Floats) -> Floats:
    """Estimate the trips between the quarters at `xy`, from a `prior` that knows no distance.

    Each `measured` cell is drawn towards a gravity model, as far as the noise outweighs its count.
    """
    zones = len(prior)
    total = measured.total("zone_pairs")
    noise = measured.deviations["zone_pairs"]
    noisy = measured.tables["zone_pairs"].reshape(prior.shape)
    distance_class = distance_classes(xy, projected(noisy, total))
    margins = []
    for group in (distance_class, np.arange(zones)[:, None], np.arange(zones)):
        cells = Margin.of(np.ones(noisy.shape), group).totals
        margins.append(Margin.of(noisy, group)._replace(floor=noise * np.sqrt(cells) / 4))
    prior = fitted_to(prior * total / prior.sum(), 5 * margins)
    variance = (prior / 2) ** 2 + prior
    return np.asarray(np.maximum(prior + variance / (variance + noise**2) * (noisy - prior), prior / 20))


def _departures(measured: Measurements, hours: Floats) -> Departures:
    """Share the `measured` volume among the `hours` of working days and of days off.

    A draw without a date is a working day's, since it is dated as one and will be read as one. If those have next to no
    trips, it is a day off's, and is dated so.
    """
    trips = measured.volume * hours.reshape(2, 24)
    days, days_off = measured.days_by_kind, measured.days_off
    per_day = trips.sum(axis=1) / days.clip(1)
    usual = int(per_day[0] < _AT_REST * per_day[1])
    if not days.all():  # the other kind of day is taken to be the same
        trips = np.tile(trips.sum(axis=0), (2, 1))
    rate = np.repeat(trips / np.where(days, days, days.sum())[:, None], SLOTS // 24, axis=1) / (SLOTS // 24)
    week = clock.day_number(tables.NOMINAL_DATE) + np.arange(7)  # from a Monday
    is_off = days_off.include(week)
    return Departures(
        rate=rate,
        days=np.eye(2, dtype=np.int64)[usual],
        span_ms=np.array([0, clock.DAY_MS]),
        nominal_day=week[[np.argmax(is_off == usual)]],
        weekday_type=is_off.astype(np.int64),
        weekday_seen=days[is_off.astype(np.int64)] > 0,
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

"""A model of one district, whose demand is what the whole city's trips do within its cordon."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import PERIODS, Floats, Ints, TrajsimError, clock, stage
from trajsim.data import Carrier, Trips
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.departures import SHARD, Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.generation import generate, new_shards
from trajsim.models.options import DrawOptions
from trajsim.models.parts import TripModelParts
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import VehicleClass
from trajsim.network import Changes, RoadMap, RoadNetwork, Zones, cluster
from trajsim.planning.parts import carried_class

_WANTED = 30_000  # trips in the district, of the main class
_MOST_DRAWN = 150_000
_OTHER_CLASSES = 0.3  # of those two numbers
_GATES = 280  # the busiest roads on which trips begin and end are each a zone
_INNER_ZONES = 120
_PRIOR_TRIPS = 30.0  # an hour's own share of trips that enter counts once more than so many do
_TRIAL = 10_000  # trips
_LATEST_ENTRY = 16  # slots after the departure


def district_parts(parts: TripModelParts, new: RoadNetwork, road_map: RoadMap) -> TripModelParts:
    """Give the `parts` of a model for the cut-out network `new`, to which a `road_map` leads.

    Trips are drawn on the whole network and clipped. The district's departures and demand are learned from those.
    """
    old = parts.route_choice.network
    carrier = Carrier(old, new, road_map)
    classes = []
    rates = []
    for number, vehicles in enumerate(parts.classes):
        if not new.permits(vehicles.vclass):
            continue
        rate = parts.departures.rate * vehicles.share
        changes = Changes(old.view(vehicles.vclass), new.view(vehicles.vclass), road_map)
        if isinstance(vehicles.demand, RouteDemand):
            if demand := _clipped_pool(parts, number, vehicles.demand, carrier):
                carried = carried_class(vehicles, changes)
                assert isinstance(carried.demand, RouteDemand)
                classes.append(replace(carried, demand=replace(demand, ranges=carried.demand.ranges)))
                kind = _is_off(parts.departures)
                level = rate.sum(axis=1) / vehicles.demand.rate.sum(axis=1)[kind].clip(1e-300)
                rates.append(demand.rate[kind] * level[:, None])
            continue
        with stage(f"Following the trips of the class {vehicles.vclass} through the district"):
            trips, entering = _clipped_sample(parts, number, rate, carrier)
        if len(trips):
            classes.append(_learned(carried_class(vehicles, changes), replace(trips, network=changes.new, extras={})))
            rates.append(_entry_rate(parts.departures, rate, entering))
    if not classes:
        raise TrajsimError("None of the model's trips enters the new network; check `network`.")
    total = np.sum(rates, axis=0)
    first, last = np.flatnonzero(total.any(axis=0))[[0, -1]] * SLOT_MS
    start = parts.departures.span_ms[0] if first <= parts.departures.span_ms[0] < first + SLOT_MS else first
    departures = replace(parts.departures, rate=total, span_ms=np.array([start, last + SLOT_MS]))
    main, *others = (replace(each, share=rate / total.clip(1e-300)) for each, rate in zip(classes, rates, strict=True))
    return TripModelParts(departures, main.demand, main.route_choice, main.travel_times, tuple(others))


def _is_off(departures: Departures) -> Ints:
    """Give 1 for each type of day that is a holiday or mostly of the weekend, and 0 for the others."""
    types = len(departures.rate)
    off = np.bincount(departures.weekday_type, np.isin(np.arange(7), departures.weekend), types)
    return np.asarray(2 * off >= np.bincount(departures.weekday_type, minlength=types), np.int64)


def _clipped_sample(parts: TripModelParts, number: int, rate: Floats, carrier: Carrier) -> tuple[Trips, Floats]:
    """Draw and clip trips of the class with this `number`, which departs at some `rate`.

    Returns:
        The clipped trips. Then, for a trip that departs in each period, its entries in each slot from its own on.
    """
    departures = parts.departures
    timezone = parts.route_choice.network.timezone
    days = departures.nominal_day[0] + np.arange(14)
    is_off = departures.days_off.include(days)
    day_of_kind = days[[np.argmin(is_off), np.argmax(is_off)]]
    chance = (rate * (departures.days + 0.1)[:, None]).ravel()
    rng = np.random.default_rng([0, number])
    most = _MOST_DRAWN * (_OTHER_CLASSES if number else 1)
    day_type, slot = np.divmod(rng.choice(len(chance), int(most), p=chance / chance.sum()), SLOTS)
    time_ms = (slot + rng.random(len(slot))) * SLOT_MS
    depart_ms = clock.from_local(
        (day_of_kind[_is_off(departures)[day_type]] * clock.DAY_MS + time_ms).astype(np.int64), timezone
    )
    period = 24 * _is_off(departures)[day_type] + slot * SLOT_MS // clock.HOUR_MS
    shards = ((depart_ms[at : at + SHARD], period[at : at + SHARD]) for at in range(0, len(slot), SHARD))
    requests = new_shards(((times, periods, 0 * periods + number) for times, periods in shards), 0)

    clipped = []
    entries = np.zeros((PERIODS, _LATEST_ENTRY + 1))
    drawn = np.zeros(PERIODS)
    for trips in generate(parts, requests, DrawOptions(), "synthetic"):
        own = {"departed_ms": pa.array(trips.depart_ms), "period": pa.array(trips.period)}
        clipped.append(carrier(replace(trips, extras=trips.extras | own)))
        departed_ms, of_period = (np.array(clipped[-1].extras[name]) for name in own)
        later = (clipped[-1].depart_ms // SLOT_MS - departed_ms // SLOT_MS).clip(0, _LATEST_ENTRY)
        np.add.at(entries, (of_period, later), 1)
        drawn += np.bincount(trips.period, minlength=PERIODS)
        if entries.sum() >= _WANTED * most / _MOST_DRAWN:
            break
    overall = entries.sum(axis=0) / drawn.sum()
    prior = _PRIOR_TRIPS / max(overall.sum(), 1e-9)
    return Trips.concat(clipped), (entries + prior * overall) / (drawn + prior)[:, None]


def _clipped_pool(parts: TripModelParts, number: int, demand: RouteDemand, carrier: Carrier) -> RouteDemand | None:
    """Clip each route in the `demand` of the class with this `number`. Its trips enter as much later as they would."""
    routes = len(demand.keys)
    period = np.full(routes, demand.rate.argmax() * SLOT_MS // clock.HOUR_MS)
    picks = np.array_split(np.arange(routes), range(SHARD, routes, SHARD))
    requests = new_shards(((0 * each, period[each], 0 * each + number, each) for each in picks), 0)
    clipped = []
    for trips in generate(parts, requests, DrawOptions(), "synthetic"):
        route = pc.utf8_slice_codeunits(trips.trip_id, len("s0-")).cast(pa.int64())
        clipped.append(carrier(replace(trips, extras=trips.extras | {"route": route})))
    trips = Trips.concat(clipped)
    if not len(trips):
        return None
    route = np.array(trips.extras["route"])
    later = np.minimum(trips.depart_ms / SLOT_MS, _LATEST_ENTRY)
    shifts = range(int(later.max()) + 2)
    weights = np.vstack([demand.weights[:, route] * (1 - np.abs(later - shift)).clip(0) for shift in shifts])
    mix = np.hstack(
        [np.roll(demand.mix.reshape(2, SLOTS, -1), shift, axis=1).reshape(2 * SLOTS, -1) for shift in shifts]
    )
    ends = np.stack([trips.first_edge, trips.last_edge])
    return RouteDemand(ends, trips.paths, demand.keys[route], weights.astype(np.float32), mix, len(trips.network))


def _entry_rate(departures: Departures, rate: Floats, entering: Floats) -> Floats:
    """Give the rate at which trips enter, from the `rate` at which they depart. One after midnight enters that day."""
    period = 24 * _is_off(departures)[:, None] + np.arange(SLOTS) * SLOT_MS // clock.HOUR_MS
    return np.asarray(sum(np.roll(rate * entering[period, later], later, axis=1) for later in range(entering.shape[1])))


def _learned(vehicles: VehicleClass, trips: Trips) -> VehicleClass:
    """Give one class of `vehicles` the demand of its clipped `trips`, and their times."""
    network = trips.network
    ends = np.bincount(np.concatenate([trips.first_edge, trips.last_edge]), minlength=len(network)).astype(float)
    gates = np.argsort(-ends, kind="stable")[: min(_GATES, np.count_nonzero(ends) // 2)]
    ends[gates] = 0
    label = cluster(network.centre_xy, ends, _INNER_ZONES, 0)[0]
    label[gates] = _INNER_ZONES + np.arange(len(gates))
    zones = Zones.from_labels(network, label)
    with stage("Learning the district's demand"):
        demand = ODDemand.fit(trips, zones, vehicles.route_choice, fit_lengths=False)
        mean_m = trips.distance_m.mean()
        demand = demand.with_mean_length(mean_m, zones.centre_xy, vehicles.route_choice, trips.period[:_TRIAL], 0.01)
        times = TravelTimes.fit(trips, zones, prior_s=vehicles.travel_times.seconds)
    return replace(vehicles, demand=demand, travel_times=times, borrowed=0.0)

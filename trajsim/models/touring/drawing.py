"""Draw whole vehicles: their timetables, then their stops, then the routes and the times of their legs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Balance,
    Bools,
    Floats,
    Ints,
    Report,
    TrajsimError,
    clock,
    has_next,
    row_cumsums,
    row_of,
    row_sums,
)
from trajsim.data import DAY_S, PARKED, Trips, TripStream, in_turn, least_safe, vehicle_names
from trajsim.models.demand.departures import SHARD
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.tours import Tours
from trajsim.models.generation import generate, new_trips
from trajsim.models.options import DrawOptions
from trajsim.models.segments import Segment
from trajsim.models.shards import Request, Shard, shared_out
from trajsim.models.touring.places import Chains

_STREAM = 7  # of random numbers
_MOST_TRIES = 200
_TRIAL_VEHICLES = 2000
_RARE = 1e-6  # the share of the vehicles that may drive in hours in which none of a trial did


class _Legs(NamedTuple):
    """The legs of some vehicles, each one's in turn."""

    vehicle: Ints
    number: Ints  # within its vehicle's day
    depart_s: Floats  # since the first midnight, if every leg takes its usual time
    parked_s: Floats
    least_s: Floats  # to which that stop may be shortened, to keep time
    most_s: Floats
    period: Ints
    origin: Ints
    destination: Ints


def touring_demand(segment: Segment) -> ODDemand | None:
    """Give the demand from which the tours of a `segment` are drawn, if it has any."""
    demand = segment.before_any_scheme()[0].demand
    return demand if isinstance(demand, ODDemand) and demand.tours and not segment.kept else None


def _tours_of(segment: Segment) -> Tours:
    demand = touring_demand(segment)
    assert demand
    assert demand.tours
    return demand.tours


def new_tours(segments: Sequence[Segment], options: DrawOptions) -> TripStream:
    """Draw the legs of the vehicles of some `segments`, by the `options`, in order of departure.

    A segment without tours, such as a development's, gives each of its trips a vehicle of its own.
    """
    touring = [each for each in segments if touring_demand(each)]
    if not touring:
        raise TrajsimError(
            "The model has no tours; train it on the whole logs of named vehicles, and a cab's with its empty driving. "
            "Calibration, a release, a district and a forecast of a decline do not keep them."
        )
    others = [each for each in segments if each not in touring]
    date = None if options.date is None else clock.parse_date(options.date)
    first_day = clock.day_number(date) if date else int(segments[0].departures.nominal_day[0])
    begin_ms, end_ms = options.window_ms()
    days = 1 + (0 < end_ms <= begin_ms)
    span_s = begin_ms / 1000, end_ms / 1000 + DAY_S * (days - 1)
    has_hours = options.begin is not None or options.end is not None
    timezone = segments[0].network.timezone
    kinds = [
        (segment, later, is_off)
        for segment in touring
        for later in range(-(has_hours and _tours_of(segment).closing_s > DAY_S), days)  # last night's may go on
        for is_off in (0, 1)
    ]

    def vehicles(segment: Segment, later: int, is_off: int) -> float:
        """Give the vehicles of a day that is so much `later`. With `n`, only those count that drive in the hours."""
        tours = _tours_of(segment)
        day = date and clock.date_of(first_day + later)
        trips = segment.departures.within(day, 0, clock.DAY_MS, timezone).trips[:, is_off].sum()
        share = 1.0
        if has_hours and options.n is not None:
            trial = tours.timetable(_TRIAL_VEHICLES, is_off, np.random.default_rng(0))
            is_due = row_sums(_is_due(trial.depart_s + DAY_S * later, span_s, options), trial.offsets) > 0
            share = max(float(is_due.mean()), _RARE)
        return float(share * trips / tours.legs_of_a_day(is_off))

    single = sum(each.departures.within(date, begin_ms, end_ms, timezone).trips.sum() for each in others)
    expected = np.array([*(vehicles(*each) for each in kinds), single])
    counts = shared_out(options.count(expected.sum()), expected)
    tables = []
    for segment in touring:
        wanted = [
            (*kind, count) for (own, *kind), count in zip(kinds, counts, strict=False) if own is segment and count
        ]
        if legs := _legs_of(segment, wanted, span_s, options):
            tables.append(_routed(segment, legs, options, first_day, span_s[1]))
    if counts[-1]:
        own = replace(options, n=counts[-1], scale=1) if options.n is not None else options
        tables.append(new_trips(others, own).collect())
    provenance = least_safe(*(each.provenance for each in segments))
    if not tables:
        return TripStream([replace(Trips.from_routes(segments[0].network, []), provenance=provenance)], 0)
    if len({each.vclass for each in segments}) > 1:
        tables = [replace(each, extras=each.extras | {"vclass": pa.array(each.vclasses.tolist())}) for each in tables]
    trips = replace(Trips.concat(tables).sorted(), network=segments[0].network, provenance=provenance)
    left_out = sum((Counter(each.report["left_out"]) for each in tables), Counter[str]())
    count = len(pc.unique(vehicle_names(trips)))
    requested = len(trips) + left_out.total()
    trips = replace(trips, report=Report(trips=Balance(requested, len(trips), dict(left_out))))
    return TripStream([trips], requested, {"requested": requested, "vehicles": count})


def _is_due(depart_s: Floats, span_s: tuple[float, float], options: DrawOptions) -> Bools:
    """Tell which of `depart_s` lie in a `span_s`. If the `options` have no `end`, neither has the span."""
    return (depart_s >= span_s[0]) & ((depart_s < span_s[1]) | (options.end is None))


def _legs_of(
    segment: Segment, wanted: Sequence[tuple[int, ...]], span_s: tuple[float, float], options: DrawOptions
) -> _Legs | None:
    """Draw the legs of a `segment` that set out in a `span_s`, by the `options`.

    For each number of days later and kind of day, so many vehicles are `wanted`. With `n`, that counts only those that
    have such a leg.
    """
    first, changes = segment.before_any_scheme()
    demand = touring_demand(segment)
    assert demand
    assert demand.tours
    chains = Chains(demand, demand.tours, first.route_choice)
    rng = np.random.default_rng([segment.own_seed(options.seed), _STREAM])
    parts = []
    drawn = 0
    for later, is_off, count in wanted:
        missing = count
        for tries in range(1 if options.n is None else _MOST_TRIES):
            timetable = demand.tours.timetable(count if not tries else max(count, 200), is_off, rng)
            vehicle = row_of(timetable.offsets)
            depart_s = timetable.depart_s + DAY_S * later
            is_due = _is_due(depart_s, span_s, options)
            chosen = np.unique(vehicle[is_due])[:missing]
            rows = np.flatnonzero(is_due & np.isin(vehicle, chosen))
            if len(rows):
                ends = chains.preferred(timetable, chains.ends(timetable, rng), rng)
                seconds = demand.tours.with_absences(timetable, ends, rng)
                comes_on = np.isin(ends[0], demand.tours.gates.entries) & (ends[0] != np.roll(ends[1], 1))
                for each in changes:  # as a stop, a road goes to the one that serves those who arrive there
                    ends = np.stack([each.serving[1 - comes_on, ends[0]], each.serving[1, ends[1]]])
                number = np.arange(len(vehicle)) - timetable.offsets[vehicle]
                own = drawn + np.searchsorted(chosen, vehicle)
                columns = own, number, depart_s, *seconds, timetable.period, *ends
                parts.append([each[rows] for each in columns])
            drawn += len(chosen)
            if not (missing := missing - len(chosen)):
                break
    return _Legs(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _routed(segment: Segment, legs: _Legs, options: DrawOptions, first_day: int, end_s: float) -> Trips:
    """Route the `legs` of a `segment` by the `options`, and let each set out once its vehicle has parked for its time.

    Their times count from the midnight of the `first_day`. If there is an `end`, none sets out from `end_s` on.
    """
    prefix = "-".join(filter(None, [f"s{options.seed}", segment.key]))
    vehicles = pc.binary_join_element_wise(prefix, pa.array(legs.vehicle).cast(pa.string()), "-")
    ids = pc.binary_join_element_wise(vehicles, pa.array(legs.number + 1).cast(pa.string()), ".")
    timezone = segment.network.timezone
    planned_ms = clock.from_local(first_day * clock.DAY_MS + (1000 * legs.depart_s).astype(np.int64), timezone)

    def shards() -> Iterator[Shard]:
        for number, start in enumerate(range(0, len(ids), SHARD)):
            rows = slice(start, start + SHARD)
            od = np.stack([legs.origin[rows], legs.destination[rows]])
            yield Shard(ids[rows], planned_ms[rows], Request(number, legs.period[rows], 0 * legs.period[rows], od=od))

    trips = TripStream(generate([segment], shards(), options, segment.provenance), len(ids)).collect()
    rows = np.array(pc.index_in(trips.trip_id, ids), np.int64)
    offsets = in_turn(legs.vehicle[rows], legs.number[rows])[1]
    parked_s = _keeping_time(_tours_of(segment), _Legs._make(each[rows] for each in legs), offsets, trips.duration_s)
    step_s = trips.duration_s + parked_s
    first = rows[offsets[:-1]][row_of(offsets)]
    later_s = row_cumsums(step_s, offsets) - step_s
    is_due = (legs.depart_s[first] + later_s < end_s) | (options.end is None)
    is_last = ~np.append(is_due[1:] & (np.diff(legs.vehicle[rows]) == 0), False)[: len(rows)]
    extras = {"person_id": vehicles.take(rows), PARKED: pa.array(parked_s.round(1), mask=is_last)}
    depart_ms = planned_ms[first] + np.rint(1000 * later_s).astype(np.int64)
    return replace(replace(trips, depart_ms=depart_ms, extras=extras)[is_due], report=trips.report)


def _keeping_time(tours: Tours, legs: _Legs, offsets: Ints, duration_s: Floats) -> Floats:
    """Give the stop after each of the `legs` of some `tours`, once each leg has its own `duration_s`.

    `offsets` divides the legs into vehicles. Each shortens or lengthens its breaks within their ranges, to make up as
    much of its delay as the real ones do, and to be done by closing time.
    """
    first, last = offsets[:-1], offsets[1:] - 1
    goes_on = has_next(offsets)
    end_s = legs.depart_s[first] + row_sums((duration_s + legs.parked_s) * goes_on, offsets)
    closing_s = legs.depart_s[first] // DAY_S * DAY_S + tours.closing_s - 1
    late_s = np.maximum(tours.keeps_time * (end_s - legs.depart_s[last]), end_s - closing_s)
    vehicle = row_of(offsets)
    room_s = (np.where(late_s[vehicle] > 0, legs.least_s, legs.most_s) - legs.parked_s) * goes_on
    used = np.minimum(np.abs(late_s) / row_sums(np.abs(room_s), offsets).clip(1), 1)
    return np.asarray(legs.parked_s + used[vehicle] * room_s)

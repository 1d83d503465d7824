"""`calibrate`: a model of all traffic, from counts, a matrix or both."""

import datetime as dt
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Floats, PathLike, Report, TrajsimError, clock, stage, sums_in_order
from trajsim.data import DAY_S, Counts, DaysOff, ODMatrix, Provenance, is_in_a_total, made_from
from trajsim.loading.capacity import CAR_UNITS, capacity_of
from trajsim.loading.loader import Loader
from trajsim.models.contract import Model
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.contract import lies_on
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.models.vehicle_classes import for_class, times_for_class
from trajsim.network import Names, RoadNetwork, Zones
from trajsim.planning.calibration.driving import Bench
from trajsim.planning.calibration.given import demand_as_drawn, given_demand
from trajsim.planning.calibration.inputs import read_inputs
from trajsim.planning.calibration.other_hours import with_both_days
from trajsim.planning.calibration.screening import screened
from trajsim.planning.calibration.slices import SLOTS_AN_HOUR, coverage
from trajsim.planning.calibration.to_counts import CountFit, Drivers
from trajsim.planning.calibration.usual_drivers import usual_drivers
from trajsim.planning.calibration.verdict import as_driven
from trajsim.planning.options import CalibrateOptions
from trajsim.readers.counts.sources import Files
from trajsim.routing import Paths

_ROUTES_FOR_A_ROAD = 4
_ROUTES = (6000, 70_000)  # the fewest and the most in a pool
_OTHER_CLASSES = 0.3  # of the main class's routes
_NOMINAL_DATE = dt.date(2024, 1, 8)
_LISTED = 100
_Fitted = tuple[RouteDemand, Drivers]  # one vehicle class


def calibrate(
    source: Model | RoadNetwork,
    options: CalibrateOptions | None = None,
    *,
    counts: Counts | Files | None = None,
    od: ODMatrix | Files | None = None,
    zones: Zones | PathLike | None = None,
    **keywords: Any,
) -> TripModel:
    """Fit a model of all traffic to counts, to a matrix, or to both, so that SUMO meets the counts when it drives it.

    Args:
        source: A trip model, whose route choice and travel times are kept; or a network, which gets the usual ones.
            A calibrated model is the prior of the new fit, and keeps the classes that have no new counts.
        options: The scenario and vehicles that SUMO drives, what the files can't say about themselves, and the seed.
        counts: Traffic counts, or their file, or a list of files.
        od: A matrix, or its files. Alone it is reproduced as it is, and with counts it is their prior.
        zones: Zones, or their file. Without a matrix, their population, households and jobs shape the prior.
        **keywords: The same options, one by one; see `CalibrateOptions`.

    Returns:
        A model like any other, with the least safe provenance of the source, the counts and the matrix. Its
        `summary["calibration"]` has the verdict, the fit in SUMO and on left-out streets, the hours that were
        counted, and the counts that could not be met.
    """
    options = CalibrateOptions.of(options, **keywords)
    model, network = (None, source) if isinstance(source, RoadNetwork) else (source, _network_of(source))
    counts, matrix, zones, figures = read_inputs(
        network, model.days_off if model else DaysOff(), counts, od, zones, options
    )
    of_cars = network.view("passenger" if model and network.permits("passenger") else None)
    classes = _classes(counts, matrix, of_cars)
    tables = [each.provenance for each in (counts, matrix) if each is not None]
    provenance = made_from(model.provenance if model else "synthetic", *tables)
    calibrated = [each for each in (model.segments if model else ()) if isinstance(each.demand, RouteDemand)]
    fitted = [
        (demand_as_drawn(each), Drivers(each.route_choice, each.travel_times))
        for each in calibrated
        if each.vclass not in classes
    ]

    def as_model(*more: _Fitted) -> TripModel:
        every = [*more, *fitted[::-1]]
        every.sort(key=lambda each: each[1].route_choice.network.vclass != of_cars.vclass)
        return TripModel.from_segments(_segments(every, model, matrix if counts is None else None, provenance))

    bench = None
    if counts is not None:
        counts, findings = screened(replace(counts, network=network.view(classes[-1])))
        figures |= findings
        bench = Bench(counts, Loader(counts.network, options))
        counts = replace(counts, count=(counts.count - bench.own_vehicles).clip(0))
    rng = np.random.default_rng(options.seed)
    size = int(np.clip(_ROUTES_FOR_A_ROAD * network.allowed.sum(), *_ROUTES))
    driven = None
    for vclass in classes:
        is_main = vclass == classes[-1]
        drivers = _drivers(model, network.view(vclass), is_main=is_main)
        routes = size if is_main else int(_OTHER_CLASSES * size)
        own_counts = None if counts is None else _counts_of(counts, vclass, fitted, is_main=is_main)
        with stage("Placing the matrix's trips on roads") if matrix else nullcontext():
            given, own = given_demand(
                matrix, calibrated, drivers, routes, rng, is_main=is_main, is_alone=not own_counts
            )
        if own_counts and bench:
            capacity = capacity_of(drivers.route_choice.network) / CAR_UNITS.get(vclass, 1)
            with sums_in_order():
                fit = CountFit(drivers, own_counts, given or zones, capacity, routes, rng)
                if is_main:
                    driven = fit.in_traffic(bench, lambda *own: as_model(own), options.seed)
                demand, more = fit.result()
            drivers = fit.drivers
            own |= more
        elif given and given.has_level:
            demand = replace(given.demand, keys=np.full(len(given.demand.keys), -1))
        else:
            raise TrajsimError(f"None of the counts of {vclass} can be used; check them against their roads' lanes.")
        fitted.append((demand, drivers))
        figures |= own if is_main else {"classes": figures.get("classes", {}) | {vclass: own}}
    result = as_model()
    if bench:
        on_paper = sum(_on_paper(bench.counts, *each) for each in fitted)
        figures = as_driven(bench, driven, np.asarray(on_paper), result.travel_times) | figures
    else:
        flow = sum(CAR_UNITS.get(each[1].route_choice.network.vclass, 1) * _peak_flows(*each) for each in fitted)
        figures["overloaded_roads"] = _overloaded(network.view(classes[-1]), np.asarray(flow))
    return result.with_segments(result.segments, {"calibration": Names(network).added_to(_shortened(figures))})


def _network_of(model: Model) -> RoadNetwork:
    if not getattr(model, "segments", ()):
        kind = getattr(model, "kind", type(model).__name__)
        raise TrajsimError(f"A {kind} can't be calibrated; use a trip model, or start from the network alone.")
    if any(each.is_new or each.kept for each in model.segments):
        raise TrajsimError("A forecast can't be fitted to today's counts; calibrate its base, and forecast from that.")
    classes = [each.vclass for each in model.segments]
    if further := [each for at, each in enumerate(model.segments) if each.vclass in classes[:at]]:
        raise TrajsimError(
            f"Calibration fits one segment for each class, and {further[0].key!r} is a second one of "
            f"{further[0].vclass}; calibrate the model without it, and add it afterwards."
        )
    return model.network


def _classes(counts: Counts | None, matrix: ODMatrix | None, network: RoadNetwork) -> list[str]:
    """Give the classes to calibrate, the main one last. Vehicles of no class are of that of the `network`."""
    totals: dict[str, float] = {}
    for table in (counts, matrix):
        for name in [] if table is None else sorted(set(table.vclass)):
            assert table is not None
            totals[name or network.vclass] = (
                totals.get(name or network.vclass, 0) + table.count[table.vclass == name].sum()
            )
    names = sorted(filter(totals.get, totals), key=lambda name: (name == network.vclass, totals[name]))
    if not names:
        raise TrajsimError("Every count is 0, so there is no traffic to fit; check the counts' column.")
    if closed := [name for name in names if name == "pedestrian" or not network.permits(name)]:
        raise TrajsimError(
            f"The network has no lane for vehicles of the class {closed[0]}; remove those rows, or use `classes`."
        )
    return names


def _drivers(model: Model | None, network: RoadNetwork, *, is_main: bool) -> Drivers:
    """Give what a `model` knows of the class of a `network`. The main class may learn from any fleet's demand."""
    if model is None:
        return Drivers(usual_drivers(network), TravelTimes.plain(network))
    for each in model.segments:
        if each.vclass == network.vclass:
            return Drivers(each.route_choice, each.travel_times, each.demand, each.departures)
    main = model.segments[0]
    fleet = main.demand if is_main and lies_on(main.demand, network) else None
    return Drivers(for_class(main.route_choice, network), times_for_class(main, network), fleet, main.departures)


def _counts_of(counts: Counts, vclass: str, others: list[_Fitted], *, is_main: bool) -> Counts:
    """Give the `counts` of one class. Those of no class, less the `others`' motor vehicles, are the main one's."""
    rows = np.column_stack([counts.site, counts.begin_s, counts.end_s, counts.is_off])
    when = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    is_total = (counts.vclass == "") & is_main
    is_own = (counts.vclass == vclass) & ~np.isin(when, when[is_total])  # a total also has the vehicles of no class
    totals = counts[is_total]
    count = counts.count.copy()
    count[is_total] -= sum(_on_paper(totals, *each) for each in others if len(totals))
    return replace(counts, count=count.clip(0))[is_own | is_total]


def _on_paper(counts: Counts, demand: RouteDemand, drivers: Drivers) -> Floats:
    """Give the vehicles of a `demand` at each of some `counts` that includes their class, as if they took no time."""
    vclass = drivers.route_choice.network.vclass
    paths = _routes(demand, drivers.route_choice)
    route, site, _ = counts.passes(paths, np.zeros(len(paths.nodes)))
    passing = np.column_stack([np.bincount(site, each[route], len(counts.sites)) for each in demand.weights])
    times = np.column_stack([counts.begin_s, counts.end_s, counts.is_off])
    intervals, interval = np.unique(times, axis=0, return_inverse=True)
    vehicles = (passing @ (demand.mix.T @ coverage(*intervals.T)))[counts.site, interval.ravel()]
    is_included = (counts.vclass == vclass) | ((counts.vclass == "") & is_in_a_total(vclass, counts.network))
    return np.asarray(vehicles * is_included)


def _routes(demand: RouteDemand, route_choice: RouteChoice) -> Paths:
    """Give the routes of a `demand`, or else one draw of them by the `route_choice`."""
    if len(demand.paths.nodes):
        return demand.paths
    period = np.full(len(demand.keys), demand.rate.argmax() // SLOTS_AN_HOUR)
    return route_choice.routes(demand.ends[0], demand.ends[1], period, np.arange(len(period)))


def _peak_flows(demand: RouteDemand, drivers: Drivers) -> Floats:
    """Give each road's vehicles in its busiest hour."""
    paths = _routes(demand, drivers.route_choice)
    flows = np.column_stack(
        [np.bincount(paths.nodes, np.repeat(each, paths.sizes), demand.roads) for each in demand.weights]
    )
    return np.asarray(SLOTS_AN_HOUR * (flows @ np.unique(demand.mix, axis=0).T).max(axis=1))


def _overloaded(network: RoadNetwork, flow: Floats) -> list[dict[str, Any]]:
    most = capacity_of(network)
    roads = np.flatnonzero((flow > most) & network.allowed)
    return [
        {"edge": network.tables.edge_ids[road], "cars_per_hour": round(flow[road]), "capacity": round(most[road])}
        for road in roads[np.argsort(-(flow / most)[roads], kind="stable")]
    ]


def _segments(
    classes: list[_Fitted], source: Model | None, matrix: ODMatrix | None, provenance: Provenance
) -> list[Segment]:
    """Make a segment of each of some `classes`, the main one first, with the calendar of the `source`.

    A `matrix` alone keeps its first and last minute.
    """
    days_off = source.days_off if source else DaysOff()
    has_trips = np.sum([demand.rate for demand, _ in classes], axis=0).any(axis=1)
    demands = [
        replace(demand, mix=with_both_days(demand.mix, own.departures, own.fleet_share)) for demand, own in classes
    ]
    day_types = [0, 1, *[1] * len(days_off.holidays)]
    rates = [each.rate[day_types] for each in demands]
    rate = np.sum(rates, axis=0)
    usual = int(not has_trips[0])
    days = clock.day_number(source.nominal_date if source else _NOMINAL_DATE) + np.arange(60)
    span_ms = np.flatnonzero(rate.any(axis=0))[[0, -1]] * SLOT_MS + [0, SLOT_MS]
    if matrix and matrix.end_s.max() <= DAY_S:
        span_ms = 1000 * np.array([matrix.begin_s.min(), matrix.end_s.max()])
    weekday_type = np.isin(np.arange(7), days_off.weekend).astype(np.int64)
    departures = Departures(
        rate=rate.reshape(-1, SLOTS),
        days=1 * (np.arange(len(rate)) == usual),
        span_ms=span_ms.astype(np.int64),
        nominal_day=days[[np.argmax(days_off.include(days) == usual)]],
        weekday_type=weekday_type,
        weekday_seen=has_trips[weekday_type],
        weekend=np.array(days_off.weekend, np.int64),
        holidays=np.array(days_off.holidays, np.int64),
    )
    segments: list[Segment] = []
    for (_, (route_choice, times, *_)), demand, own in zip(classes, demands, rates, strict=True):
        key = route_choice.network.vclass if segments else ""
        segments.append(Segment(key, replace(departures, rate=own), demand, route_choice, times, provenance=provenance))
    return segments


def _shortened(figures: Any) -> Any:
    """Give some `figures` with each long list cut short, and its length beside it."""
    if not isinstance(figures, dict):
        return figures
    short: dict[str, Any] = {}
    for name, value in figures.items():
        is_long = isinstance(value, list) and len(value) > _LISTED and name != "snapped"
        short |= {f"{name}_in_all": len(value), name: value[:_LISTED]} if is_long else {name: _shortened(value)}
    return Report(short, **figures.balances) if isinstance(figures, Report) else short

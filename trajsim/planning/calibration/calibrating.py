"""`calibrate`: a model of all traffic, from counts, a matrix or both."""

import datetime as dt
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from trajsim._support import Floats, PathLike, Report, TrajsimError, clock, stage
from trajsim.data import DAY_S, Counts, DaysOff, ODMatrix, Provenance, is_in_a_total, made_from
from trajsim.loading.capacity import CAR_UNITS, Capacity
from trajsim.models.contract import Model
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.contract import lies_on
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.models.trip_model import TripModel
from trajsim.models.vehicle_classes import for_class
from trajsim.network import RoadNetwork, Zones
from trajsim.planning.calibration.inputs import read_inputs
from trajsim.planning.calibration.matrix import matrix_demand
from trajsim.planning.calibration.screening import screened
from trajsim.planning.calibration.slices import SLOTS_AN_HOUR, coverage, with_both_days
from trajsim.planning.calibration.to_counts import Drivers, fit_to_counts
from trajsim.planning.options import CalibrateOptions
from trajsim.readers.counts.sources import Files
from trajsim.routing import Paths

_ROUTES_FOR_A_ROAD = 4
_ROUTES = (12_000, 130_000)  # the fewest and the most in a pool
_MATRIX_ROUTES = 250_000
_OTHER_CLASSES = 0.3  # of the main class's routes
_NOMINAL_DATE = dt.date(2024, 1, 8)
_LEAST_LEFT = 0.2  # of a road's capacity, for the main class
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
    """Fit a model of all traffic to counts, to a matrix, or to both.

    Args:
        source: A trip model, whose route choice and travel times are kept; or a network, which gets plain ones.
        options: What the files can't say about themselves, and the seed.
        counts: Traffic counts, or their file, or a list of files.
        od: A matrix, or its files. Alone it is reproduced as it is, and with counts it is their prior.
        zones: The zones of the matrix's file, or their file.
        **keywords: The same options, one by one; see `CalibrateOptions`.

    Returns:
        A model like any other, with the least safe provenance of the source, the counts and the matrix. Its
        `summary["calibration"]` has the fit at the counts and on left-out streets, the hours that were counted, and
        the counts that could not be met.
    """
    options = CalibrateOptions.of(options, **keywords)
    model, network = (None, source) if isinstance(source, RoadNetwork) else (source, _network_of(source))
    counts, matrix, figures = read_inputs(network, model.days_off if model else DaysOff(), counts, od, zones, options)
    classes = _classes(
        counts,
        matrix,
        network if model is None else network.view("passenger" if network.permits("passenger") else None),
    )
    rng = np.random.default_rng(options.seed)
    if counts is not None:
        counts, findings = screened(replace(counts, network=network.view(classes[-1])))
        figures |= findings
    size = int(np.clip(_ROUTES_FOR_A_ROAD * network.allowed.sum(), *_ROUTES))
    fitted: list[_Fitted] = []
    taken = np.zeros(len(network))  # car units an hour, by the classes so far
    for vclass in classes:
        is_main = vclass == classes[-1]
        drivers = _drivers(model, network.view(vclass), is_main=is_main)
        own: dict[str, Any] = {}
        demand = None
        routes = size if is_main else int(_OTHER_CLASSES * size)
        own_counts = None if counts is None else _counts_of(counts, vclass, fitted, is_main=is_main)
        if matrix is not None and (rows := np.isin(matrix.vclass, [vclass, *[""] * is_main])).any():
            with stage("Placing the matrix's trips on roads"):
                wanted = routes if own_counts else int(np.clip(3 * matrix.count[rows].sum(), routes, _MATRIX_ROUTES))
                demand, own["matrix_trips"] = matrix_demand(matrix, rows, drivers.route_choice, wanted, rng)
        if own_counts:
            capacity = Capacity.of(drivers.route_choice.network)
            most, practical = (
                np.maximum(each - taken, _LEAST_LEFT * each) / CAR_UNITS.get(vclass, 1) for each in capacity
            )
            prior = None
            if matrix and demand:
                zone = np.zeros(len(network), np.int64)
                zone[matrix.zones.road] = matrix.zones.zone
                prior = demand, zone
            with threadpool_limits(1):  # threads would reorder its sums
                demand, more = fit_to_counts(drivers, own_counts, prior, Capacity(most, practical), routes, rng)
            own |= more
        elif demand:
            demand = replace(demand, keys=np.full(len(demand.keys), -1))
        if demand is None:
            raise TrajsimError(f"None of the counts of {vclass} can be used; check them against their roads' lanes.")
        fitted.append((demand, drivers))
        taken += CAR_UNITS.get(vclass, 1) * _peak_flows(demand, drivers)
        figures |= own if is_main else {"classes": figures.get("classes", {}) | {vclass: own}}
    figures["overloaded_roads"] = _overloaded(network.view(classes[-1]), taken)
    tables = [each.provenance for each in (counts, matrix) if each is not None]
    provenance = made_from(model.provenance if model else "synthetic", *tables)
    segments = _segments(fitted[::-1], model, matrix if counts is None else None, provenance)
    return TripModel.from_segments(segments).with_segments(segments, {"calibration": _shortened(figures)})


def _network_of(model: Model) -> RoadNetwork:
    if not getattr(model, "segments", ()):
        kind = getattr(model, "kind", type(model).__name__)
        raise TrajsimError(f"A {kind} can't be calibrated; use a trip model, or start from the network alone.")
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
        return Drivers(LogitRouteChoice(network), TravelTimes.plain(network), None)
    for each in model.segments:
        if each.vclass == network.vclass:
            return Drivers(each.route_choice, each.travel_times, each.demand)
    main = model.segments[0]
    slower = np.where(main.network.allowed, network.free_flow_s / main.network.free_flow_s, 1)
    times = replace(
        main.travel_times, seconds=(main.travel_times.seconds * slower).clip(0.01, 60_000).astype(np.float16)
    )
    fleet = main.demand if is_main and lies_on(main.demand, network) else None
    return Drivers(for_class(main.route_choice, network), times, fleet)


def _counts_of(counts: Counts, vclass: str, others: list[_Fitted], *, is_main: bool) -> Counts:
    """Give the `counts` of one class. Those of no class, less the `others`' motor vehicles, are the main one's."""
    rows = np.column_stack([counts.site, counts.begin_s, counts.end_s, counts.is_off])
    when = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    is_total = (counts.vclass == "") & is_main
    is_own = (counts.vclass == vclass) & ~np.isin(when, when[is_total])  # a total also has the vehicles of no class
    count = counts.count.copy()
    for demand, drivers in others if is_total.any() else ():
        if not is_in_a_total(drivers.route_choice.network.vclass, counts.network):
            continue
        paths = _routes(demand, drivers.route_choice)
        route, site, _ = counts.passes(paths, np.zeros(len(paths.nodes)))
        passing = np.column_stack([np.bincount(site, each[route], len(counts.sites)) for each in demand.weights])
        intervals, interval = np.unique(rows[:, 1:], axis=0, return_inverse=True)
        count -= is_total * (passing @ (demand.mix.T @ coverage(*intervals.T)))[counts.site, interval.ravel()]
    return replace(counts, count=count.clip(0))[is_own | is_total]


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
    most = Capacity.of(network).most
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
    demands = [replace(demand, mix=with_both_days(demand.mix)) for demand, _ in classes]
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
    for (_, (route_choice, times, _)), demand, own in zip(classes, demands, rates, strict=True):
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

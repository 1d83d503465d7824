"""`assign`: spread routes until they agree with the congestion that they cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Balance, Floats, Ints, Report, TrajsimError, clock, log, stage
from trajsim.data import PUBLIC, Trips, least_safe
from trajsim.loading.sumo_runs import SumoRun, drive
from trajsim.models.contract import Model, opened
from trajsim.models.generation import new_trips
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import DrawOptions
from trajsim.models.route_choice import RouteChoice, avoiding
from trajsim.models.segments import Segment, as_counted
from trajsim.network import roads_at
from trajsim.planning.assignment.equilibrium import Drivers
from trajsim.planning.assignment.queues import delays_by_slice, overflowing_roads
from trajsim.planning.options import AssignOptions
from trajsim.routing import differing_routes

_KEEP_THEIR_ROUTES = ("pedestrian", "bicycle", "wheelchair", "bus", "tram", "rail", "rail_urban", "subway")
_LONGEST_DAYS = 7
_SUMO_ROUNDS = 8
_LONGEST_WAIT_S = 600.0  # on one road; in a gridlock, longer ones tell no more


def assign(source: Model | Trips, options: AssignOptions | None = None, **keywords: Any) -> Trips:
    """Find routes that answer to congestion: a stochastic equilibrium over the learned costs plus the delays.

    Args:
        source: A model, whose trips are drawn first; or finished trips.
        options: What is drawn, and how long to go on.
        **keywords: The same options, one by one; see `AssignOptions`. Finished trips choose by the route choice of a
            `router`, or else by a plain one. With `simulate` or `sumocfg`, SUMO's own times refine the result.

    Returns:
        The same trips, with other routes where those pay, and with the delays in their times. The report has the gap
        round by round.
    """
    options = AssignOptions.of(options, **keywords)
    if options.sumo_rounds is not None and not options.runs_sumo:
        raise TrajsimError("`sumo_rounds` has no effect without `simulate`; add that, or drop it.")
    drawing = DrawOptions.among(vars(options))
    if isinstance(source, Trips):
        drawing.refuse_unused(["seed", "router"], "finished trips")
        model = None
        everyone = replace(source, report=Report(trips=Balance(len(source), len(source))))
    else:
        model = source
        drawing = model.with_files_opened(drawing)
        with stage("Drawing the trips"):
            everyone = model.generate(options=drawing)
    router = opened(drawing.router) or model
    is_driven = (everyone.vclasses != "pedestrian") & ~everyone.has_stray_date
    if not is_driven.any():
        raise TrajsimError("There are no vehicles to assign; draw more, or choose other hours.")
    trips = everyone if is_driven.all() else everyone[is_driven]
    if np.ptp(trips.depart_ms) > _LONGEST_DAYS * clock.DAY_MS:
        raise TrajsimError(f"The trips span over {_LONGEST_DAYS} days; assign those of one day at a time.")
    drivers = Drivers(trips, _route_choices(router, trips, drawing), np.random.default_rng([options.seed, 7]))
    held = _held_delays(model.segments if model else (), drawing, drivers)
    rounds = []
    with stage("Assigning", options.rounds) as advance:
        for number in range(options.rounds + 1):
            delays = (drivers.delays() - held).clip(0)
            hours = _hours(drivers.delayed(delays))
            gap, changed = drivers.respond(delays, (number < options.rounds) * max(0.6 / (1 + number / 5), 0.12))
            rounds.append({"round": number, "gap": round(gap, 5), "vehicle_hours": hours, "routes_changed": changed})
            advance(1)
            if gap <= options.gap:
                break
    delays = (drivers.delays() - held).clip(0) if changed else delays
    assigned = drivers.delayed(delays)
    figures: dict[str, Any] = {
        "rounds": rounds,
        "gap": rounds[-1]["gap"],
        "converged": rounds[-1]["gap"] <= options.gap,
    }
    if options.runs_sumo:
        assigned, figures["sumo_rounds"], figures["sumo"] = _refined(drivers, options)
    else:
        figures["overflowing_roads"] = _overflows(drivers, delays)
        if not figures["converged"]:
            log.warning("The gap is still %.2f%%; more rounds may close it.", 100 * figures["gap"])
    figures["trips_rerouted"] = int(differing_routes(trips.paths, assigned.paths).sum())
    figures["vehicle_km"] = {
        name: round(float(each.driven_m.sum()) / 1000, 1) for name, each in (("before", trips), ("after", assigned))
    }
    if not is_driven.all():
        assigned = Trips.concat([assigned, everyone[~is_driven]])[np.argsort(np.argsort(~is_driven, kind="stable"))]
    provenance = least_safe(everyone.provenance, router.provenance if router else PUBLIC)
    return replace(assigned, provenance=provenance, report=everyone.report.adding({"trips": len(assigned), **figures}))


def _overflows(drivers: Drivers, delays: Floats) -> list[str]:
    """Name the roads that can't hold the queues of some `delays`, and warn of them."""
    network = drivers.trips.network
    edges = [
        network.tables.edge_ids[road] for road in overflowing_roads(network, drivers.trips.paths, drivers.slice, delays)
    ]
    if edges:
        log.warning(
            "The queue is longer than its road on %s. It would block the junction behind, so the real delays are "
            "longer than these; have SUMO simulate the trips to find them.",
            f"edge {edges[0]!r}" + (f" and {len(edges) - 1} more" if len(edges) > 1 else ""),
        )
    return edges


def _hours(trips: Trips) -> float:
    return round(float(trips.duration_s.sum(dtype=float)) / 3600, 1)


def _route_choices(router: Model | None, trips: Trips, drawing: DrawOptions) -> list[tuple[RouteChoice, Ints]]:
    """Give each route choice with the rows of those `trips` that follow it. It is that of a `router`, if any."""
    if router:
        trips.network.require_same(router.network.fingerprint, "The router")
    learned = router.route_choices(trips.trip_id, trips.vclasses) if router else [None] * len(trips)
    groups = defaultdict[tuple[str, int], list[int]](list)
    for row in np.flatnonzero(~np.isin(trips.vclasses, _KEEP_THEIR_ROUTES)).tolist():
        groups[trips.vclasses[row], id(learned[row])].append(row)
    closed = roads_at(trips.network, drawing.close or ())
    return [
        (avoiding(learned[rows[0]] or LogitRouteChoice(trips.network.view(vclass)), closed), np.array(rows))
        for (vclass, _), rows in groups.items()
    ]


def _held_delays(segments: Sequence[Segment], drawing: DrawOptions, drivers: Drivers) -> Floats | float:
    """Give the delays that drivers had already answered to when they were counted.

    The routes of a model that was calibrated to counts are those of a congested city. What has changed in its
    `segments` since, be it their traffic, their costs or their network, adds to those delays.
    """
    if not (counted := as_counted(segments)):
        return 0.0
    hours = DrawOptions(seed=drawing.seed, date=drawing.date, begin=drawing.begin, end=drawing.end)
    trips = new_trips(counted, hours).collect()
    trips = trips[trips.depart_ms >= drivers.zero_ms]
    if not len(trips):
        return 0.0
    held = drivers.delays(trips)
    for each in next(each for each in segments if each.key == counted[0].key).before_any_scheme()[1]:
        held = np.array([each.carried(row) for row in held], np.float32)
    return held


def _refined(drivers: Drivers, options: AssignOptions) -> tuple[Trips, list[dict[str, Any]], dict[str, Any]]:
    """Let the `drivers` answer to SUMO's times. Give the best round's trips, each round's figures, and its verdict."""
    rounds = []
    best: tuple[float, Trips, dict[str, Any]] | None = None
    total = options.sumo_rounds or _SUMO_ROUNDS
    with stage("Refining in SUMO", total) as advance:
        for number in range(total):
            run = drive(drivers.trips, mesosim=options.mesosim, seed=options.seed, sumocfg=options.sumocfg)
            delays = _delays_in(run, drivers)
            trips = drivers.delayed(delays)
            gap, changed = drivers.respond(delays, 0.6 / (1 + number / 4))
            hours = round(run.vehicle_hours, 1)
            rounds.append(
                {
                    "round": number,
                    "gap": round(gap, 5),
                    "vehicle_hours": hours,
                    "teleports": run.figures["teleports"],
                    "routes_changed": changed,
                }
            )
            misfit = gap + run.figures["teleports"] / len(trips) + run.left_outside / len(trips)
            if best is None or misfit < best[0]:
                best = misfit, trips, run.figures | {"round": number}
            advance(1)
            if misfit <= options.gap:
                break
    assert best
    return best[1], rounds, best[2]


def _delays_in(run: SumoRun, drivers: Drivers) -> Floats:
    """Give the delays of a `run` beyond the times that its `drivers` have without this traffic."""
    trips = run.trips
    waits = (trips.exit_s - trips.enter_s - drivers.usual_s[trips.edges]).astype(float)
    waits[trips.offsets[:-1]] += run.waiting_s
    depart_s = (trips.depart_ms - drivers.zero_ms) / 1000 - run.waiting_s
    delays = delays_by_slice(len(trips.network), trips.paths, depart_s, trips.enter_s, waits, drivers.slices)
    return np.asarray(delays.clip(0, _LONGEST_WAIT_S))

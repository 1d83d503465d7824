"""`assign`: spread routes until they agree with the congestion that they cause."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Balance, Ints, Report, TrajsimError, clock, log, stage
from trajsim.data import PUBLIC, TYPE_COLUMN, Trips, least_safe
from trajsim.loading.loader import Loader, is_driven
from trajsim.models.contract import Model, opened
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import DrawOptions
from trajsim.models.route_choice import LEAST_COST_S, RouteChoice, avoiding
from trajsim.network import RoadNetwork, roads_at
from trajsim.planning.assignment.base import Base, with_a_models_times
from trajsim.planning.assignment.delays import Slices
from trajsim.planning.assignment.equilibrium import Drivers
from trajsim.planning.assignment.searching import Search, figures_of, is_no_worse
from trajsim.planning.options import AssignOptions
from trajsim.routing import differing_routes

_KEEP_THEIR_ROUTES = ("pedestrian", "bicycle", "wheelchair", "bus", "tram", "rail", "rail_urban", "subway")
_LONGEST_DAYS = 7
_OF_THE_SEARCH = ("seed", "rounds", "gap", "sumo_rounds", "simulate", "mesosim", "fleet")


def assign(source: Model | Trips, options: AssignOptions | None = None, **keywords: Any) -> Trips:
    """Find routes that answer to congestion: the equilibrium of the drivers' costs plus the delays.

    The queue model proposes routes. SUMO then checks and refines them, if that takes under about three minutes.
    The result never has more vehicle-hours than the source, in the last engine that ran.

    Args:
        source: A model, whose trips are drawn first; or finished trips.
        options: What is drawn, which engines run, and how long they go on.
        **keywords: The same options, one by one; see `AssignOptions`. Finished trips choose by the route choice of a
            `router`, or else by time alone.

    Returns:
        The same trips, with other routes where those pay. A model's keep its times, plus the change in delay from the
        traffic that it was fitted to. Finished trips get the engine's times. The report has the gap round by round.
    """
    options = AssignOptions.of(options, **keywords)
    if options.sumo_rounds is not None and options.simulate is False:
        raise TrajsimError("`sumo_rounds` has no effect with `simulate=False`; drop one of them.")
    drawing = DrawOptions.among(vars(options))
    model = None if isinstance(source, Trips) else source
    if options.base_sumocfg and not (model and model.segments):
        raise TrajsimError("`base_sumocfg` has no effect without a model of trips, which alone has a base; drop it.")
    if isinstance(source, Trips):
        drawing.refuse_unused(["seed", "router"], "finished trips")
        everyone = replace(source, report=Report(trips=Balance(len(source), len(source))))
    else:
        drawing = source.with_files_opened(drawing)
        with stage("Drawing the trips"):
            everyone = source.generate(options=drawing)
    router = opened(drawing.router) or model
    loader = Loader(everyone.network, options)
    marks = set(everyone.reading.assigned)
    if model is None and marks and marks.issuperset(_marks(everyone, loader, options, router)):
        figures = {
            "trips": len(everyone),
            "trips_rerouted": 0,
            "note": "These trips are assigned already, and stay as they are.",
        }
        return replace(everyone, report=everyone.report.adding(figures))
    trips = loader.vehicles_of(everyone)
    if np.ptp(trips.depart_ms) > _LONGEST_DAYS * clock.DAY_MS:
        raise TrajsimError(f"The trips span over {_LONGEST_DAYS} days; assign those of one day at a time.")
    drivers = Drivers.of(trips, _route_choices(router, trips, drawing), Slices(trips))
    base = Base(model, trips, options, loader) if model and model.segments else None
    assigned, figures = _settled(Search(drivers, loader, base, options))
    figures["trips_rerouted"] = int(differing_routes(trips.paths, assigned.paths).sum())
    figures["vehicle_km"] = {
        name: round(float(each.distance_m.sum()) / 1000, 1) for name, each in (("before", trips), ("after", assigned))
    }
    if (is_other := ~is_driven(everyone)).any():
        assigned = Trips.concat([assigned, everyone[is_other]])[np.argsort(np.argsort(is_other, kind="stable"))]
    if not options.fleet:  # the types that the scenario gave or lacks are not the trips' own
        extras = {name: column for name, column in assigned.extras.items() if name != TYPE_COLUMN}
        assigned = replace(
            assigned, extras=extras | {name: everyone.extras[name] for name in {TYPE_COLUMN} & everyone.extras.keys()}
        )
    return replace(
        assigned,
        provenance=least_safe(everyone.provenance, router.provenance if router else PUBLIC),
        reading=replace(everyone.reading, assigned=_marks(assigned, loader, options, router)),
        report=everyone.report.adding({"trips": len(assigned), **figures}),
    )


def _settled(search: Search) -> tuple[Trips, dict[str, Any]]:
    """Give the best trips that a `search` finds, and the figures of their report."""
    options = search.options
    loader = search.loader
    loaders = [loader, *([search.base.loader] if search.base else [])]
    for each in loaders:
        each.needs_sumo(0.0)  # what no engine may run is refused before the rounds
    given, best, rounds = search.in_queues()
    figures: dict[str, Any] = {"rounds": rounds}
    notes = []
    run_s = max(loader.seconds_in_sumo(each.detail.runs[0]) for each in (given, best))
    needs_sumo = any(each.needs_sumo(run_s * (2 if search.base_trips else 1)) for each in loaders)
    if checked := needs_sumo and search.in_sumo(best.drivers, run_s):
        given, best, figures["sumo_rounds"] = checked
        figures["sumo"] = best.detail.runs[0].figures
    else:
        best = best if is_no_worse(best, given) else given
        figures["queue_model"] = best.detail.runs[0].figures
        if needs_sumo:
            notes.append(
                "SUMO was stopped before it had checked these routes. Its traffic has probably locked up, "
                "and then these figures are far off. You can have it simulate to the end."
            )
        elif options.simulate is None:
            log.warning(
                "SUMO has not checked these routes, as that would take over three minutes; `simulate` has it do so."
            )
    before, after = (figures_of(0, each) for each in (given, best))
    figures |= {
        "engine": best.detail.runs[0].figures["engine"],
        "vehicle_hours": {"before": before["vehicle_hours"], "after": after["vehicle_hours"]},
        "gap": after["gap"],
        "converged": best.outlook.gap <= options.gap,
    }
    if best is given and not figures["converged"]:
        notes.append("No better routes were found, so the trips keep theirs.")
    if notes:
        figures["note"] = " ".join(notes)
    return with_a_models_times(best.drivers, best.detail.change) if search.base else best.detail.runs[0].trips, figures


def _marks(trips: Trips, loader: Loader, options: AssignOptions, router: Model | None) -> tuple[str, ...]:
    """Name what an assignment of `trips` depends on: a digest of them and of the `loader`'s files, and the `options`.

    Assigned trips keep these marks. A search that would only repeat the one that made them is not made again, since
    each run of an engine differs by chance, and would move a few routes without end.
    """
    digest = hashlib.sha256()
    for column in (trips.depart_ms, trips.offsets, trips.edges):
        digest.update(column.astype(np.int64).tobytes())
    digest.update(" ".join(trips.vclasses).encode() + loader.surroundings.digest())
    chosen = [f"{name}={value}" for name, value in options.changed().items() if name in _OF_THE_SEARCH]
    return digest.hexdigest()[:32], f"network={trips.network.digest.hex()[:32]}", *chosen, *["router"] * bool(router)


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
        (avoiding(learned[rows[0]] or _by_time(trips.network.view(vclass)), closed), np.array(rows))
        for (vclass, _), rows in groups.items()
    ]


def _by_time(network: RoadNetwork) -> RouteChoice:
    """Give drivers who take the quickest way on a `network`, and shun only U-turns. The delays hold what turns take."""
    costs = network.free_flow_s[network.graph.head] + network.turn_penalty_s * network.is_u_turn
    return LogitRouteChoice(network, np.maximum(costs, LEAST_COST_S), scale_s=0)

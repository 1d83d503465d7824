"""`compare`: what a scheme changes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import Floats, Report, TrajsimError, stage
from trajsim.data import DAY_S, Trips, least_safe, shows_people
from trajsim.evaluation.comparison import pairs
from trajsim.evaluation.comparison.answer import answer_of, day_of, demand_changes
from trajsim.evaluation.comparison.discreet import discreet_copy
from trajsim.evaluation.comparison.flows import road_changes, side_by_side
from trajsim.evaluation.comparison.result import Comparison
from trajsim.evaluation.intervals import half_width
from trajsim.evaluation.junctions.period import Period
from trajsim.evaluation.junctions.places import Places
from trajsim.evaluation.junctions.tables import JunctionTables, Request, Side, own_traffic_notes
from trajsim.evaluation.options import USUAL_SEEDS, CompareOptions
from trajsim.loading import LinkFlows
from trajsim.loading.loader import AFFORDABLE_S, STOPPED, Loader, all_in_sumo
from trajsim.models.contract import Model
from trajsim.models.options import DrawOptions
from trajsim.network import Changes
from trajsim.planning.edits import edits_of, removed_roads
from trajsim.planning.relation import relate

_SAME_DEMAND = 0.9  # of the smaller side's trips are in both
_SAME_HOURS = 0.5  # of each side's trips depart in the hours of the other
_MOST_EDITS = 100


def compare(
    base: Model | Trips, scheme: Model | Trips, options: CompareOptions | None = None, **keywords: Any
) -> Comparison:
    """Compare a scheme with its base.

    Args:
        base: A model or trips, before.
        scheme: A model or trips, after. Its network may be an edited or rebuilt one.
        options: What the models draw, which engine drives it, and which junctions and routes are shown.
        **keywords: The same options, one by one; see `CompareOptions`.

    Returns:
        The comparison. Its figures are SUMO's if that takes under about three minutes, and else the queue model's; the
        report says which. SUMO runs with several seeds, and each difference then comes with its 95% interval.
    """
    options = CompareOptions.of(options, **keywords)
    drawing = DrawOptions.among(vars(options))
    if options.zone_column and options.zones is None:
        raise TrajsimError("`zone_column` has no effect without `zones`; add them, or drop it.")
    if isinstance(base, Trips) and isinstance(scheme, Trips):
        drawing.refuse_unused(["seed"], "finished trips")
    forecasts = [
        [own.key for own in getattr(each, "segments", ()) if own.is_new or own.kept] for each in (base, scheme)
    ]
    if options.n is not None and forecasts[0] != forecasts[1]:
        raise TrajsimError("`n` would give a forecast as many trips as its base; drop it, or use `scale`.")
    marks = [
        {mark for mark in each.reading.assigned if mark.startswith("network=")}
        for each in (base, scheme)
        if isinstance(each, Trips)
    ]
    if len(marks) == 2 and all(marks) and marks[0] != marks[1] and base.network.same_content(scheme.network):
        raise TrajsimError("The two sides were assigned on different networks; give the scheme its own network too.")
    road_map = relate(base.network, scheme.network)
    if road_map.is_cut_out or relate(scheme.network, base.network).is_cut_out:
        raise TrajsimError(
            "One network is a district of the other; cut both out with `trajsim adapt`, and compare those."
        )
    changes = Changes(base.network, scheme.network, road_map)
    request = Request(Places(scheme.network, changes), options)
    loaders = (
        Loader(base.network, options),
        Loader(scheme.network, replace(options, sumocfg=options.scheme_sumocfg or options.sumocfg)),
    )
    surroundings = [each.surroundings for each in loaders]
    drawn, before, after, notes = _loaded(base, scheme, loaders, drawing, options)
    (old_flows, old_totals), (new_flows, new_totals) = _measured(before), _measured(after)
    removed = removed_roads(changes)
    base_flows, scheme_flows = side_by_side(old_flows, new_flows, changes, removed)

    old, new = before[0].trips, after[0].trips
    old_rows, new_rows = pairs.paired(old, new)
    if len(old_rows) < _SAME_DEMAND * min(len(old), len(new)):
        notes.append(
            f"Of {len(old):,} and {len(new):,} trips, {len(old_rows):,} are in both, "
            "so the totals also differ by their demand. "
            "To see a scheme's doing alone, draw both from one model with the same seed and hours."
        )
    periods = [_period(each, drawing) for each in (old, new)]
    period = Period(min(each.begin_s for each in periods), max(each.end_s for each in periods))
    if min(periods[0].holds(new).mean(), periods[1].holds(old).mean()) < _SAME_HOURS:
        notes.insert(0, f"The two sides are of different hours: {periods[0]} before, and {periods[1]} after.")
    are_inner = [each.is_inner for each in request.places.junctions[::-1]]
    diverted = pairs.diverted_rows(old[old_rows], new[new_rows], changes, are_inner)
    extra_s = new.duration_s[new_rows] - old.duration_s[old_rows]
    sides = [Side(after, surroundings[1]), Side(before, surroundings[0])]
    junctions = JunctionTables(request, sides, period.busiest_hour(new))
    edits = edits_of(changes, surroundings, period.middle_s)
    names, old_names = request.places.names
    roads = [*((names, road) for road in range(len(scheme.network))), *((old_names, road) for road in removed)]
    engine = before[0].figures["engine"]
    totals = old_totals, new_totals
    figures = {
        "engine": engine,
        "of": f"{engine} with {len(before)} seeds" if len(before) > 1 else engine,
        "day": day_of(base, old, has_a_date=options.date is not None),
        "hours": str(period) if period.hours <= 24 else "all hours",
        "edits": list(dict.fromkeys(each.text for each in edits))[:_MOST_EDITS],
        "demand": names.added_to(demand_changes(old, new, new_rows, drawn[1].report.get("left_out", {}))),
        "totals": {name: _difference(*([each[name] for each in side] for side in totals)) for name in totals[0][0]},
        "vehicle_hours_by_the_trips_own_times": _difference(
            *([each.duration_s.sum(dtype=float) / 3600] for each in drawn)
        ),
        **road_changes(roads, base_flows, scheme_flows),
        **pairs.zone_changes(old[old_rows], extra_s, options),
        "diverted": pairs.diversions(old[old_rows], new[new_rows], *diverted),
        "junctions": junctions.describe(),
        "notes": notes,
        "sumo" if "model" in before[0].figures else "queue_model": {
            "base": [each.figures for each in before],
            "scheme": [each.figures for each in after],
        },
    }
    if locked := sum(each.figures["verdict"] == "gridlocked" for each in before + after):
        notes.append(
            f"{locked} of the {2 * len(before)} runs gridlocked, so their times say little. Assign the trips first."
        )
    if unfinished := max(each.figures["trips_that_did_not_arrive"] for each in before + after):
        notes.append(f"Up to {unfinished:,} trips of a run did not arrive, so its kilometres and hours are too low.")
    if set_aside := sorted({name for each in before + after for name in each.figures.get("settings_set_aside", ())}):
        notes.append(f"So that each trip is driven, these settings were set aside: {', '.join(set_aside)}.")
    notes += dict.fromkeys(note for each in surroundings for note in own_traffic_notes(each))
    if getattr(base, "needs_observed_speeds", False):
        notes.append("The map lacks what slows the real traffic, such as its signals, so the delays are too low.")
    scenario = options.scheme_sumocfg and Path(options.scheme_sumocfg).name
    report = Report({"answer": answer_of(figures, edits, scenario or None)} | figures)
    provenance = least_safe(old.provenance, new.provenance)
    whole = Comparison(changes, base_flows, scheme_flows, removed, report, junctions, edits, provenance)
    if not shows_people(provenance):
        return whole
    return replace(whole, discreet=discreet_copy(whole, (old, new), (old_rows, new_rows), diverted, roads, options))


def _period(trips: Trips, drawing: DrawOptions) -> Period:
    """Give the hours that the `drawing` names, or else those in which some `trips` depart."""
    if drawing.begin is None or drawing.end is None:
        return Period.around(trips)
    begin_s, end_s = (each // 1000 % DAY_S for each in drawing.window_ms())
    return Period(begin_s, begin_s + (end_s - begin_s - 1) % DAY_S + 1)


def _loaded(
    base: Model | Trips, scheme: Model | Trips, loaders: Sequence[Loader], drawing: DrawOptions, options: CompareOptions
) -> tuple[list[Trips], list[LinkFlows], list[LinkFlows], list[str]]:
    """Load a `base` and a `scheme` by their `loaders`. Give the first trips of each, each one's runs, and any notes."""
    for loader in loaders:
        loader.surroundings.watches_bays = True

    @cache
    def trips_of(side: int, seed: int | None) -> Trips:
        source = (base, scheme)[side]
        if isinstance(source, Trips):
            return loaders[side].vehicles_of(source) if seed is None else trips_of(side, None)
        trips = source.generate(options=replace(drawing, seed=seed or 0))
        return replace(loaders[side].vehicles_of(trips), report=trips.report)

    with stage("Drawing the trips"):
        drawn = [trips_of(side, options.seed) for side in (0, 1)]
    loaders[1].run_like(loaders[0])
    with stage("Loading both by the queue model"):
        runs = [loader.in_queues(trips, options.seed) for loader, trips in zip(loaders, drawn, strict=True)]
    run_s = max(loader.seconds_in_sumo(flows) for loader, flows in zip(loaders, runs, strict=True))
    in_sumo = any([loader.needs_sumo(run_s * (options.seeds or 1)) for loader in loaders])  # noqa: C419
    usual = (
        int(np.clip(AFFORDABLE_S // run_s, USUAL_SEEDS if options.asks_for_sumo else 1, USUAL_SEEDS)) if in_sumo else 1
    )
    seeds = range(options.seed, options.seed + (options.seeds or usual))
    jobs = [(loaders[side], trips_of(side, seed), seed) for seed in seeds for side in (0, 1)]
    if not in_sumo:
        runs += [each.in_queues(trips, seed) for each, trips, seed in jobs[2:]]
        note = (
            "SUMO would take over three minutes, so it has not checked these figures. You can have it simulate anyway."
        )
        return drawn, runs[::2], runs[1::2], [note] * (options.simulate is None)
    runs = all_in_sumo(jobs, "Driving both in SUMO")
    if not (finished := len(runs) // 2):
        raise TrajsimError(STOPPED)
    note = (
        f"SUMO was stopped after {finished} of {len(seeds)} seeds, so the figures may leave out runs that lock up. "
        "You can have it simulate to the end."
    )
    return drawn, runs[: 2 * finished : 2], runs[1::2], [note] * (finished < len(seeds))


def _measured(runs: list[LinkFlows]) -> tuple[Floats, list[dict[str, float]]]:
    """Give the mean vehicles on each road in some `runs`, and each run's totals."""
    driven = [each.driven() for each in runs]
    return np.mean([each.flows() for each in driven], axis=0), list(map(_totals, runs, driven))


def _totals(flows: LinkFlows, driven: Trips) -> dict[str, float]:
    """The hours and the delay hold the waits to enter the network."""
    return {
        "trips": int(flows.has_arrived.sum()),
        "vehicle_km": driven.distance_m.sum() / 1000,
        "vehicle_hours": flows.vehicle_hours,
        "delay_hours": flows.total_delay_s / 3600,
        "teleports": flows.figures["teleports"],
    }


def _difference(base: list[float], scheme: list[float]) -> dict[str, Any]:
    """Give the means of one total in the `base` and the `scheme`, and their difference, paired by seed."""
    change = np.subtract(scheme, base)
    figures: dict[str, Any] = {"base": np.mean(base), "scheme": np.mean(scheme), "change": change.mean()}
    figures["percent"] = 100 * change.mean() / np.mean(base) if np.mean(base) else None
    figures = {name: each if each is None else round(float(each), 2) + 0.0 for name, each in figures.items()}
    if len(change) > 1:
        half = half_width(change.astype(float))
        figures["interval"] = [round(float(change.mean() + side * half), 2) + 0.0 for side in (-1, 1)]
    return figures

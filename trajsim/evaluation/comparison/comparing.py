"""`compare`: what a scheme changes."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from trajsim._support import Floats, Report, TrajsimError, stage
from trajsim.data import Trips
from trajsim.evaluation.comparison import pairs
from trajsim.evaluation.options import CompareOptions
from trajsim.loading import LinkFlows
from trajsim.loading.loader import AFFORDABLE_S, STOPPED, Loader, all_in_sumo
from trajsim.models.contract import Model
from trajsim.models.options import DrawOptions
from trajsim.network import Changes
from trajsim.planning.relation import relate

_SEEDS = 5
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`. `write_report` makes a page of it.

    Attributes:
        changes: From the base's network to the scheme's.
        base_flows: The vehicles on each road of the scheme's network in the base, and then on each that it lacks.
        scheme_flows: The same in the scheme.
        removed: The roads of the base that the scheme's network lacks.
        report: The figures, as `--json` prints them.
    """

    changes: Changes
    base_flows: Floats
    scheme_flows: Floats
    removed: list[int]
    report: Report


def compare(
    base: Model | Trips, scheme: Model | Trips, options: CompareOptions | None = None, **keywords: Any
) -> Comparison:
    """Compare a scheme with its base.

    Args:
        base: A model or trips, before.
        scheme: A model or trips, after. Its network may be an edited or rebuilt one.
        options: What the models draw, and which engine drives it.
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
    drawn, before, after, notes = _loaded(base, scheme, drawing, options)
    (old_flows, old_totals), (new_flows, new_totals) = _measured(before), _measured(after)
    shared = np.bincount(road_map.new, road_map.new_share, len(new_flows))
    carried = np.bincount(road_map.new, old_flows[road_map.old] * road_map.new_share, len(new_flows)) / shared.clip(
        1e-9
    )
    removed = np.flatnonzero((np.bincount(road_map.old, minlength=len(old_flows)) == 0) & base.network.allowed).tolist()
    base_flows = np.append(np.where(shared >= 0.5, carried, 0), old_flows[removed])
    scheme_flows = np.append(new_flows, np.zeros(len(removed)))

    old, new = before[0].trips, after[0].trips
    old_rows, new_rows = pairs.paired(old, new)
    if len(old_rows) < max(len(old), len(new)):
        notes.append(
            f"Only {len(old_rows):,} trips are in both, of {len(old):,} and {len(new):,}, "
            "so the totals also differ by their demand. "
            "To see a scheme's doing alone, draw both from one model with the same seed and hours."
        )
    ids = [*scheme.network.tables.edge_ids, *(base.network.tables.edge_ids[road] for road in removed)]
    engine = before[0].figures["engine"]
    totals = old_totals, new_totals
    figures = {
        "engine": engine,
        "of": f"{engine} with {len(before)} seeds" if len(before) > 1 else engine,
        "totals": {name: _difference(*([each[name] for each in side] for side in totals)) for name in totals[0][0]},
        "vehicle_hours_by_the_trips_own_times": _difference(
            *([each.duration_s.sum(dtype=float) / 3600] for each in drawn)
        ),
        **_roads(ids, base_flows, scheme_flows),
        **pairs.zone_changes(old[old_rows], new.duration_s[new_rows] - old.duration_s[old_rows], options),
        "diverted": pairs.diversions(old[old_rows], new[new_rows], changes),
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
    return Comparison(changes, base_flows, scheme_flows, removed, Report(figures))


def _loaded(
    base: Model | Trips, scheme: Model | Trips, drawing: DrawOptions, options: CompareOptions
) -> tuple[list[Trips], list[LinkFlows], list[LinkFlows], list[str]]:
    """Load a `base` and a `scheme` by one engine. Give the first trips of each, each one's runs, and any notes."""
    loaders = (
        Loader(base.network, options),
        Loader(scheme.network, replace(options, sumocfg=options.scheme_sumocfg or options.sumocfg)),
    )

    @cache
    def trips_of(side: int, seed: int | None) -> Trips:
        source = (base, scheme)[side]
        if isinstance(source, Trips):
            return loaders[side].vehicles_of(source) if seed is None else trips_of(side, None)
        return loaders[side].vehicles_of(source.generate(options=replace(drawing, seed=seed or 0)))

    with stage("Drawing the trips"):
        drawn = [trips_of(side, options.seed) for side in (0, 1)]
    loaders[1].run_like(loaders[0])
    with stage("Loading both by the queue model"):
        runs = [loader.in_queues(trips, options.seed) for loader, trips in zip(loaders, drawn, strict=True)]
    run_s = max(loader.seconds_in_sumo(flows) for loader, flows in zip(loaders, runs, strict=True))
    in_sumo = any([loader.needs_sumo(run_s * (options.seeds or 1)) for loader in loaders])  # noqa: C419
    usual = int(np.clip(AFFORDABLE_S // run_s, _SEEDS if options.asks_for_sumo else 1, _SEEDS)) if in_sumo else 1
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
    from scipy.stats import t

    change = np.subtract(scheme, base)
    figures: dict[str, Any] = {"base": np.mean(base), "scheme": np.mean(scheme), "change": change.mean()}
    figures["percent"] = 100 * change.mean() / np.mean(base) if np.mean(base) else None
    figures = {name: each if each is None else round(float(each), 2) + 0.0 for name, each in figures.items()}
    if len(change) > 1:
        half = t.ppf((1 + _CONFIDENCE) / 2, len(change) - 1) * change.std(ddof=1) / len(change) ** 0.5
        figures["interval"] = [round(float(change.mean() + side * half), 2) + 0.0 for side in (-1, 1)]
    return figures


def _roads(ids: list[str], base: Floats, scheme: Floats) -> dict[str, list[dict[str, Any]]]:
    def listed(sign: int) -> list[dict[str, Any]]:
        gain = sign * (scheme - base)
        return [
            {
                "edge": ids[road],
                "base": round(base[road]),
                "scheme": round(scheme[road]),
                "change": round(scheme[road] - base[road]),
            }
            for road in np.argsort(-gain, kind="stable")[: pairs.LISTED]
            if gain[road] > 0.5
        ]

    return {"roads_that_gain": listed(1), "roads_that_lose": listed(-1)}

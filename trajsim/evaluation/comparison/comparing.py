"""`compare`: what a scheme changes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Floats, Report, TrajsimError, row_sums, stage
from trajsim._support.compiled import thread_count
from trajsim.data import Trips
from trajsim.evaluation.comparison import pairs
from trajsim.evaluation.options import CompareOptions
from trajsim.loading.sumo_runs import drive, sumo_model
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


class _Outcome(NamedTuple):
    """One side under one seed."""

    totals: dict[str, float]
    flows: Floats
    seconds: Floats  # of each trip
    sumo: dict[str, Any]


def compare(
    base: Model | Trips, scheme: Model | Trips, options: CompareOptions | None = None, **keywords: Any
) -> Comparison:
    """Compare a scheme with its base.

    Args:
        base: A model or trips, before.
        scheme: A model or trips, after. Its network may be an edited or rebuilt one.
        options: What the models draw, and whether SUMO drives it.
        **keywords: The same options, one by one; see `CompareOptions`.

    Returns:
        The comparison: of the routes with their own times, or with `simulate` of SUMO's runs. Those are made with
        several seeds, and each difference then comes with its 95% interval.
    """
    options = CompareOptions.of(options, **keywords)
    drawing = DrawOptions.among(vars(options))
    if options.seeds is not None and not options.runs_sumo:
        raise TrajsimError("`seeds` has no effect without `simulate`; add that, or drop it.")
    if options.zone_column and options.zones is None:
        raise TrajsimError("`zone_column` has no effect without `zones`; add them, or drop it.")
    if isinstance(base, Trips) and isinstance(scheme, Trips):
        drawing.refuse_unused(["seed"] * options.runs_sumo, "finished trips")
    road_map = relate(base.network, scheme.network)
    if road_map.is_cut_out or relate(scheme.network, base.network).is_cut_out:
        raise TrajsimError(
            "One network is a district of the other; cut both out with `trajsim adapt`, and compare those."
        )
    changes = Changes(base.network, scheme.network, road_map)
    seeds = [options.seed + later for later in range((options.seeds or _SEEDS) if options.runs_sumo else 1)]
    with stage("Drawing the trips"):
        drawn = [[_vehicles(side, replace(drawing, seed=seed)) for side in (base, scheme)] for seed in seeds]
    mesosim = sumo_model(drawn[0][0], options.mesosim)

    def outcome(job: tuple[int, Trips]) -> _Outcome:
        return _in_sumo(job[1], job[0], mesosim, options) if options.runs_sumo else _as_routed(job[1])

    with (
        stage("Driving both in SUMO" if options.runs_sumo else "Adding up"),
        ThreadPoolExecutor(thread_count()) as pool,
    ):
        outcomes = list(
            pool.map(outcome, [(seed, trips) for seed, both in zip(seeds, drawn, strict=True) for trips in both])
        )
    before, after = outcomes[::2], outcomes[1::2]
    old_flows, new_flows = (np.mean([each.flows for each in side], axis=0) for side in (before, after))
    shared = np.bincount(road_map.new, road_map.new_share, len(new_flows))
    carried = np.bincount(road_map.new, old_flows[road_map.old] * road_map.new_share, len(new_flows)) / shared.clip(
        1e-9
    )
    removed = np.flatnonzero((np.bincount(road_map.old, minlength=len(old_flows)) == 0) & base.network.allowed).tolist()
    base_flows = np.append(np.where(shared >= 0.5, carried, 0), old_flows[removed])
    scheme_flows = np.append(new_flows, np.zeros(len(removed)))

    old, new = drawn[0]
    old_rows, new_rows = pairs.paired(old, new)
    notes = []
    if len(old_rows) < max(len(old), len(new)):
        notes.append(
            f"Only {len(old_rows):,} trips are in both, of {len(old):,} and {len(new):,}, "
            "so the totals also differ by their demand. "
            "To see a scheme's doing alone, draw both from one model with the same seed and hours."
        )
    ids = [*scheme.network.tables.edge_ids, *(base.network.tables.edge_ids[road] for road in removed)]
    figures = {
        "of": f"SUMO's runs with {len(seeds)} seeds" if options.runs_sumo else "the routes",
        "totals": {
            name: _difference(*([each.totals[name] for each in side] for side in (before, after)))
            for name in before[0].totals
        },
        **_roads(ids, base_flows, scheme_flows),
        **pairs.zone_changes(old[old_rows], after[0].seconds[new_rows] - before[0].seconds[old_rows], options),
        "diverted": pairs.diversions(old[old_rows], new[new_rows], changes),
        "notes": notes,
    }
    if options.runs_sumo:
        figures["sumo"] = {"base": [each.sumo for each in before], "scheme": [each.sumo for each in after]}
        if locked := sum(each.sumo["verdict"] == "gridlocked" for each in outcomes):
            notes.append(
                f"{locked} of the {len(outcomes)} runs gridlocked, so their times say little. Assign the trips first."
            )
    return Comparison(changes, base_flows, scheme_flows, removed, Report(figures))


def _vehicles(source: Model | Trips, drawing: DrawOptions) -> Trips:
    trips = source if isinstance(source, Trips) else source.generate(options=drawing)
    if not (is_vehicle := trips.vclasses != "pedestrian").any():
        raise TrajsimError("One side has no vehicles to compare; draw more, or choose other hours.")
    return trips if is_vehicle.all() else trips[is_vehicle]


def _totals(trips: int, metres: float, seconds: float, delay_s: float) -> dict[str, float]:
    return {"trips": trips, "vehicle_km": metres / 1000, "vehicle_hours": seconds / 3600, "delay_hours": delay_s / 3600}


def _as_routed(trips: Trips) -> _Outcome:
    """Delay is the time beyond that at the speed limits, for half of the first and the last road."""
    free_s = trips.network.free_flow_s
    least_s = (
        row_sums(free_s[trips.edges], trips.offsets)
        - (free_s[trips.first_edge] + free_s[trips.last_edge] * (trips.sizes > 1)) / 2
    )
    seconds = trips.duration_s.astype(float)
    return _Outcome(
        _totals(len(trips), trips.driven_m.sum(), seconds.sum(), (seconds - least_s).clip(0).sum()),
        1.0 * trips.flows(),
        seconds,
        {},
    )


def _in_sumo(planned: Trips, seed: int, mesosim: str, options: CompareOptions) -> _Outcome:
    """The times include the wait to get onto the network."""
    run = drive(planned, mesosim=mesosim, seed=seed, sumocfg=options.sumocfg)
    trips = run.trips
    seconds = np.zeros(len(planned))
    seconds[np.array(pc.index_in(trips.trip_id, planned.trip_id))] = trips.duration_s + run.waiting_s
    total_s = 3600 * run.vehicle_hours
    totals = _totals(
        int(run.has_arrived.sum()),
        trips.distance_m.sum(),
        total_s,
        total_s - trips.network.free_flow_s[trips.edges].sum(),
    )
    return _Outcome(totals | {"teleports": run.figures["teleports"]}, 1.0 * trips.flows(), seconds, run.figures)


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

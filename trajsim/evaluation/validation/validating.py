"""`validate`: score a model or trips against traffic counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Report, TrajsimError, clock, nonzero, stage
from trajsim.data import DAY_S, Counts, Trips, geh, in_batches, is_in_flow_band
from trajsim.evaluation.options import ValidateOptions
from trajsim.evaluation.validation import checks
from trajsim.planning.calibration.links import by_link, class_scores
from trajsim.evaluation.validation.screenlines import BOTH_WAYS, screenline_checks
from trajsim.evaluation.validation.tally import WARM_UP_IN_SUMO_S, WARM_UP_S, Tally, counted_hours, drawn_for
from trajsim.loading import load
from trajsim.loading.sumo_configuration import seconds_in, settings_of
from trajsim.models.contract import Model
from trajsim.models.demand.ranges import FEWEST_LEFT_OUT, FlowRanges
from trajsim.models.options import DrawOptions
from trajsim.planning.calibration.criteria import is_accepted, is_total, judged, misses, own_hours
from trajsim.planning.calibration.screening import screened
from trajsim.readers.counts.opening import read_counts
from trajsim.readers.counts.sources import Files
from trajsim.readers.options import CountOptions

_WORST = 10
_SUGGESTED = 10
_APART_M = 400.0  # between the roads that are suggested for a count
_LATE_START_S = 900  # trips that begin or stop this long within a count's interval don't cover it


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of `validate`. `write_report` makes a page of it.

    Attributes:
        counts: The counts that were scored. A site's classes are added up, and so are the parts of an hour.
        flow: The vehicles an hour that passed each.
        is_fitted: For each, whether the model was calibrated to a count on its road.
        road_flows: The vehicles on each road, as (2, 24, roads): on a working day and on a day off, by the hour.
        ranges: What `road_ranges` works from, unless too little is known for that.
        report: The scores and the checks, as `--json` prints them.
    """

    counts: Counts
    flow: Floats
    is_fitted: Bools
    road_flows: Floats
    ranges: FlowRanges | None
    report: Report

    def road_ranges(self, hour: int, *, is_off: bool = False) -> Floats:
        """Give the 80% range of each road's flow in an `hour` of a day that `is_off` or not, as (2, roads)."""
        if self.ranges is None:
            raise TrajsimError(f"Ranges need a calibrated model, or {FEWEST_LEFT_OUT} counts; calibrate it first.")
        flow = self.road_flows[int(is_off), hour]
        is_open = self.counts.network.allowed | (flow > 0)  # a railway surely has no cars
        return np.where(is_open, self.ranges.around(flow, self.ranges.doubt), 0)


def validate(
    source: Model | Trips,
    counts: Counts | Files,
    options: ValidateOptions | None = None,
    *,
    real: Trips | None = None,
    **keywords: Any,
) -> Validation:
    """Score a model or trips against counts: hourly ones by TAG unit M3.1, and longer totals by Ohio's standard.

    Args:
        source: A model, which draws the counted hours and a warm-up before them; or finished trips.
        counts: The counts, or their file, or a list of files.
        options: What is drawn, whether SUMO drives it, and what the file can't say about itself.
        real: Real trips, against which journey times are checked.
        **keywords: The same options, one by one; see `ValidateOptions`.

    Returns:
        The validation. Sites that the model was fitted to are scored apart from the others.
    """
    options = ValidateOptions.of(options, **keywords)
    reading = CountOptions.among(vars(options))
    if not isinstance(counts, Counts):
        counts = read_counts(counts, source.network, reading, days_off=source.days_off)
    else:
        reading.refuse_unused((), "counts that have been read already")
    source.network.require_same(counts.network.fingerprint, "The table of counts")
    tally = Tally(counts)
    notes: list[str] = []
    if isinstance(source, Trips):
        model = None
        is_covered, runs = _drive_past(source, tally, options, notes)
    else:
        model = source
        is_covered, runs = np.ones(len(counts), np.bool_), _draw_past(model, tally, options)
    ranges = next((each.demand.ranges for each in (model.segments if model else ()) if each.demand.ranges), None)
    if not is_covered.any():
        raise TrajsimError("No trip departs in the counts' hours on their kind of day; check the times of both.")
    hourly, flow, without_a_motor = by_link(counts[is_covered], tally.passing[is_covered])
    count = hourly.per_hour
    roads = len(counts.network)
    is_fitted = np.array([bool(ranges and ranges.is_counted[site.roads].all()) for site in counts.sites])[hourly.site]
    figures: dict[str, Any] = {"all_sites": judged(hourly, flow)}
    if model and ranges:
        groups = {"fitted_sites": is_fitted, "left_out_sites": ~is_fitted}
        figures |= {name: judged(hourly[rows], flow[rows]) for name, rows in groups.items() if rows.any()}
        if streets := model.summary.get("calibration", {}).get("left_out_streets"):
            figures["left_out_streets_in_calibration"] = streets
        if is_fitted.all():
            notes.append("The model was fitted to all of these sites, so meeting them says little about other roads.")
    has_own_ranges = ranges is not None
    if ranges is None and len(flow) >= FEWEST_LEFT_OUT:
        ranges = FlowRanges.fit(flow, count, np.ones(len(flow)), np.ones(roads), np.zeros(roads, np.bool_))
        notes.append(
            "The ranges come from the errors at these counts. They are too narrow if the trips were fitted to them."
        )
    sites = [hourly.label(row) for row in range(len(hourly))]
    is_long, unit, miss = is_total(hourly), own_hours(hourly), misses(hourly, flow)
    columns = {
        "count": (count * unit).round(1),
        "flow": (flow * unit).round(1),
        "unit": np.where(is_long, "vehicles", "vehicles an hour"),
        "geh": np.where(is_long, np.array(None), geh(flow, count).round(2)),
        "in_flow_band": np.where(is_long, np.array(None), is_in_flow_band(flow, count)),
        "accepted": np.where(is_long, miss < 1, is_accepted(flow, count)),
        "fitted": is_fitted,
    }
    if ranges:
        low, high = ranges.around(
            flow, np.array([ranges.doubt[site.roads].max() for site in counts.sites])[hourly.site]
        )
        columns |= {"low": (low * unit).round(1), "high": (high * unit).round(1)}
        if has_own_ranges and not is_fitted.all():
            holds = (low <= count) & (count <= high)
            figures["left_out_sites"]["within_the_80_percent_range"] = round(float(holds[~is_fitted].mean()), 3)
    for name, column in columns.items():
        for site, value in zip(sites, column.tolist(), strict=True):
            site[name] = value
    figures["screenlines"] = screenline_checks(hourly, flow)
    figures["classes"] = class_scores(counts[is_covered], tally.passing[is_covered])
    figures["journey_times"] = (
        {} if real is None else checks.journey_checks(replace(real, days_off=source.days_off), tally)
    )
    worst = [row for row in np.argsort(-miss, kind="stable")[:_WORST].tolist() if miss[row] >= 1]
    faults = {each["edge"]: each["why"].partition(";")[0] for found in screened(counts)[1].values() for each in found}
    reasons = checks.likely_reasons(hourly, flow, worst, tally, faults)
    shown = ("site", "edge", "time", "vclass", "count", "flow", "unit", "geh")
    verdicts = [figures.get(name, {}) for name in ("all_sites", "left_out_sites", "screenlines", "journey_times")]
    figures = {"passes": all(each.get("passes", True) for each in verdicts), **figures} | {
        "worst_sites": [
            {name: sites[row][name] for name in shown if name in sites[row]} | {"likely_reason": reason}
            for row, reason in zip(worst, reasons, strict=True)
        ],
        "count_next": _worth_counting(tally, ranges) if ranges and has_own_ranges else [],
        "sumo": runs,
        "not_scored": nonzero(
            {
                "outside the hours of the trips": int(np.sum(~is_covered)),
                "not of motor vehicles, so only in the classes' scores": without_a_motor,
            }
        ),
        "notes": notes + _cautions(hourly, figures),
        "input": counts.report,
        "sites": sites,
    }
    return Validation(hourly, flow, is_fitted, tally.vehicles, ranges, Report(figures))


def _cautions(counts: Counts, figures: dict[str, Any]) -> list[str]:
    """Say what the verdict in some `figures` on these `counts` does not show."""
    notes = []
    if short := int(np.sum(counts.hours < 1)):
        notes.append(
            f"Counts of less than an hour ({short:,}) are scaled up to an hour. Chance is scaled up with them, so they "
            "are harder to meet."
        )
    level = figures["all_sites"].get("flow_over_count", 1)
    if figures["all_sites"]["passes"] and not 2 / 3 < level < 1.5:
        notes.append(f"The model has {level:.2f} times the counted traffic. Counts as small as these pass regardless.")
    crossings = figures["screenlines"].get("crossings", [])
    if two_way := [each["screenline"] for each in crossings if each["direction"] == BOTH_WAYS]:
        notes.append(
            "A count of both directions can't be split, so such counts are summed apart, and their directions are not "
            f"checked. That concerns these screenlines: {', '.join(two_way)}."
        )
    return notes


def _add(trips: Trips, tally: Tally, options: ValidateOptions, is_off: bool, weight: float) -> list[dict[str, Any]]:
    """Add `trips` of a day that `is_off` or not to a `tally`, with a `weight`. Give the figures of any run of SUMO."""
    runs = []
    if options.runs_sumo and len(trips):
        with stage("Driving the trips in SUMO"):
            how = {name: getattr(options, name) for name in ("mesosim", "sumocfg", "fleet", "seed")}
            run = load(trips, simulate=True, **how)
        trips = run.driven()
        runs.append(run.figures)
    for batch in in_batches([trips]):
        tally.add(batch, is_off, weight)
    return runs


def _draw_past(model: Model, tally: Tally, options: ValidateOptions) -> list[dict[str, Any]]:
    """Add the trips that a `model` draws for the counted hours to a `tally`, and give the figures of SUMO's runs."""
    drawing = DrawOptions(seed=options.seed, scale=options.scale, date=options.date)
    if options.date and len(set(tally.counts.is_off)) > 1:
        raise TrajsimError("The counts are of both working days and days off, which one `date` can't be; drop it.")
    warm_up_s = WARM_UP_IN_SUMO_S if options.runs_sumo else WARM_UP_S
    if options.sumocfg and (begin_s := seconds_in(settings_of(options.sumocfg), "begin")):
        warm_up_s = int(np.clip(tally.counts.begin_s.min() // 3600 * 3600 - begin_s, 0, warm_up_s))  # all that it has
    runs = []
    for is_off, window in drawn_for(model, tally.counts, drawing, warm_up_s):
        with stage(f"Drawing the trips from {window.begin} to {window.end}"):
            stream = model.stream(options=window)
            for trips in [stream.collect()] if options.runs_sumo else stream:
                runs += _add(trips, tally, options, is_off, 1.0)
    return runs


def _drive_past(
    source: Trips, tally: Tally, options: ValidateOptions, notes: list[str]
) -> tuple[Bools, list[dict[str, Any]]]:
    """Add the trips of `source` to a `tally`. Tell which counts they cover, and give the figures of SUMO's runs."""
    counts = tally.counts
    runs = []
    is_covered = np.zeros(len(counts), np.bool_)
    options.refuse_unused(
        set(options.names()) - {"scale", "date", *["seed"] * (not options.runs_sumo)}, "finished trips"
    )
    trips = source[~source.has_stray_date]
    day, depart_ms = np.divmod(clock.to_local(trips.depart_ms, trips.timezone), clock.DAY_MS)
    for is_off in sorted(set(counts.is_off)):
        rows = np.flatnonzero(trips.days_off.include(day) == is_off)
        if not len(rows):
            continue
        first_s, last_s = depart_ms[rows].min() / 1000, depart_ms[rows].max() / 1000
        is_within = (counts.begin_s > first_s - _LATE_START_S) & (counts.begin_s < last_s)
        is_covered |= (counts.is_off == is_off) & (is_within | (counts.end_s - counts.begin_s == DAY_S))
        if (is_covered & (np.abs(counts.begin_s - first_s) < _LATE_START_S) & (counts.begin_s > 0)).any():
            notes.append(
                "The trips begin with the counts, so the first interval lacks the vehicles that set out before it."
            )
        spans_a_night = np.ptp(trips.depart_ms[rows]) < clock.DAY_MS
        runs += _add(trips[rows], tally, options, is_off, 1.0 if spans_a_night else 1 / len(np.unique(day[rows])))
    return is_covered, runs


def _worth_counting(tally: Tally, ranges: FlowRanges) -> list[dict[str, Any]]:
    """Choose roads, well apart, whose flow has the widest range in the busiest of the counted hours."""
    network = tally.counts.network
    flows = tally.vehicles[counted_hours(tally.counts)]
    flow = flows[flows.sum(axis=1).argmax()]
    low, high = ranges.around(flow, ranges.doubt)
    width = (high - low) * (flow > 0) * ~ranges.is_counted
    chosen: list[dict[str, Any]] = []
    while len(chosen) < _SUGGESTED and width.any():
        road = int(width.argmax())
        chosen.append(
            {
                "edge": network.tables.edge_ids[road],
                "flow": round(flow[road]),
                "low": round(low[road]),
                "high": round(high[road]),
            }
        )
        width[np.linalg.norm(network.centre_xy - network.centre_xy[road], axis=1) < _APART_M] = 0
    return chosen

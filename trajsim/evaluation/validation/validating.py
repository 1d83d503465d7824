"""`validate`: score a model or trips against traffic counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Report, TrajsimError, nonzero
from trajsim.data import Counts, Provenance, Trips, geh, is_in_flow_band, least_safe
from trajsim.evaluation.junctions.tables import JunctionTables
from trajsim.evaluation.options import ValidateOptions
from trajsim.evaluation.validation import checks
from trajsim.evaluation.validation.failures import failed_checks, failures
from trajsim.evaluation.validation.scoring_trips import Scoring
from trajsim.evaluation.validation.screenlines import BOTH_WAYS, screenline_checks
from trajsim.evaluation.validation.tally import counted_hours
from trajsim.models.contract import Model
from trajsim.models.demand.ranges import FEWEST_LEFT_OUT, FlowRanges
from trajsim.network import Names
from trajsim.planning.calibration.criteria import is_accepted, is_total, judged, misses, own_hours
from trajsim.planning.calibration.links import by_link, class_scores
from trajsim.planning.calibration.screening import screened
from trajsim.planning.calibration.verdict import trust_in_other_roads, verdict_of, worth_counting
from trajsim.readers.counts.opening import read_counts
from trajsim.readers.counts.sources import Files
from trajsim.readers.options import CountOptions

_WORST = 10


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
        junctions: The figures of the junctions and of any routes in the busiest counted hour, unless scored on paper.
        provenance: The least safe of those of the source and the counts.
        is_shown: Which of the `road_flows` a page may show.
    """

    counts: Counts
    flow: Floats
    is_fitted: Bools
    road_flows: Floats
    ranges: FlowRanges | None
    report: Report
    junctions: JunctionTables | None
    provenance: Provenance
    is_shown: Bools

    def road_ranges(self, hour: int, *, is_off: bool = False) -> Floats:
        """Give the 80% range of each road's flow in an `hour` of a day that `is_off` or not, as (2, roads)."""
        if self.ranges is None:
            raise TrajsimError(f"Ranges need a calibrated model, or {FEWEST_LEFT_OUT} counts; calibrate it first.")
        flow = self.road_flows[int(is_off), hour]
        is_open = self.counts.network.allowed | (flow > 0)  # a railway surely has no cars
        low, high = np.where(is_open, self.ranges.around(flow, self.ranges.doubt), 0)
        counts = self.counts
        road = np.array([site.roads[0] if len(site.roads) == 1 else -1 for site in counts.sites])[counts.site]
        is_then = (counts.is_off == is_off) & (counts.begin_s // 3600 == hour) & (counts.hours <= 1)
        rows = self.is_fitted & is_then & (road >= 0)  # a road's own count is the best evidence of its flow
        np.minimum.at(low, road[rows], counts.per_hour[rows])
        np.maximum.at(high, road[rows], counts.per_hour[rows])
        return np.stack([low, high])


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
        The validation. It passes only if SUMO drove the trips.
        Sites that the model was fitted to are scored apart from the others.
    """
    options = ValidateOptions.of(options, **keywords)
    reading = CountOptions.among(vars(options))
    if not isinstance(counts, Counts):
        counts = read_counts(counts, source.network, reading, days_off=source.days_off)
    else:
        reading.refuse_unused((), "counts that have been read already")
    source.network.require_same(counts.network.fingerprint, "The table of counts")
    scoring = Scoring(source, counts, options)
    tally, is_covered, notes = scoring.tally, scoring.is_covered, scoring.notes
    model = None if isinstance(source, Trips) else source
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
        low, high = np.where(is_fitted, [np.minimum(low, count), np.maximum(high, count)], [low, high])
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
    verdict = verdict_of(failed_checks(figures), scoring.runs)
    verdict["failures"] = failures(figures, scoring.runs, Names(counts.network))
    junctions = scoring.junctions()
    left_out = [figures[name] for name in ("left_out_sites", "left_out_streets_in_calibration") if name in figures]
    if has_own_ranges:
        enough = [each for each in left_out if each.get("sites", each["counts"]) >= FEWEST_LEFT_OUT]
        verdict["other_roads"] = trust_in_other_roads(enough[0] if enough else None)
    flows = tally.vehicles[counted_hours(counts)]
    busiest = flows[flows.sum(axis=1).argmax()]
    figures = (
        verdict
        | figures
        | {
            "worst_sites": [
                {name: sites[row][name] for name in shown if name in sites[row]} | {"likely_reason": reason}
                for row, reason in zip(worst, reasons, strict=True)
            ],
            "count_next": worth_counting(counts.network, busiest, ranges) if ranges and has_own_ranges else [],
            "sumo": scoring.runs,
            "junctions": junctions.describe() if junctions else {},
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
    )
    report = Report(Names(counts.network).added_to(figures) | {"junctions": figures["junctions"]})
    provenance = least_safe(source.provenance, counts.provenance)
    return Validation(hourly, flow, is_fitted, tally.vehicles, ranges, report, junctions, provenance, tally.is_shown)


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

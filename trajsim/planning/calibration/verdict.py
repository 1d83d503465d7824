"""The verdict that `calibrate` and `validate` share. Nothing passes on paper alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trajsim._support import Floats
from trajsim.models.demand.ranges import FEWEST_LEFT_OUT, FlowRanges
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork, labelled
from trajsim.planning.calibration.criteria import judged
from trajsim.planning.calibration.driving import Bench, Driven
from trajsim.planning.calibration.links import by_link

NOT_MET = "the counts are not met"
_TRUSTED_R2 = 0.8
_ROUGH_R2 = 0.5
_SUGGESTED = 10
_APART_M = 400.0  # between the roads that are suggested for a count


def verdict_of(failed: list[str], runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Judge a model by the checks that `failed`, and by the figures of the `runs` that the flows came from."""
    in_sumo = bool(runs) and all("SUMO" in run["engine"] for run in runs)
    engine = runs[0]["engine"] if runs else "the model's own times"
    faults = failed + [f"the traffic {run['verdict']}: {run['why']}" for run in runs if run["verdict"] != "flowed"][:1]
    if faults:
        verdict, why = "FAIL", " and ".join(faults)
    elif in_sumo:
        verdict, why = "PASS", "the counts are met and the traffic flows"
    else:
        verdict, why = "NOT CONFIRMED", "the counts are met, but SUMO has not driven the trips"
    return {"passes": verdict == "PASS", "verdict": verdict, "why": why, "rests_on": engine}


def as_driven(bench: Bench, driven: Driven | None, on_paper: Floats, times: TravelTimes) -> dict[str, Any]:
    """Judge what was `driven` on a `bench`, of a model that has these `times` and these vehicles `on_paper`."""
    counts = bench.counts
    vehicles = driven.vehicles(on_paper) if driven else on_paper
    rows = driven.share_driven(counts) > 0 if driven else np.ones(len(counts), np.bool_)
    hourly, flow, _ = by_link(counts[rows], vehicles[rows])
    scores = judged(hourly, flow)
    runs = driven.figures() if driven else []
    figures = verdict_of([NOT_MET] * (not scores["passes"]), runs) | {"driven": scores, "runs": runs}
    if driven and (speeds := driven.speeds_within_a_fifth()) is not None:
        scores["speeds_within_20_percent"] = round(speeds, 3)
    if driven and not times.is_plain:
        scores["time_over_observed"] = round(driven.time_over_the_models(), 2)
    return figures | {"needs_observed_speeds": bench.loader.surroundings.observed_speeds is not None}


def trust_in_other_roads(left_out: Mapping[str, Any] | None) -> dict[str, Any]:
    """Say how far the flows of roads without a count can be trusted, by the scores of counts that were `left_out`."""
    sites = left_out.get("sites", left_out["counts"]) if left_out else 0
    if not left_out or sites < FEWEST_LEFT_OUT or "r2" not in left_out:
        return {"trust": "unknown", "why": f"that takes {FEWEST_LEFT_OUT} sites on several streets, to leave some out"}
    trust = "good" if left_out["r2"] >= _TRUSTED_R2 else "rough" if left_out["r2"] >= _ROUGH_R2 else "poor"
    why = f"at {sites:,} sites that were left out, R² is {left_out['r2']:.2f}"
    return {"trust": trust, "why": f"{why} and the error is {left_out['error_over_total']:.0%} of the traffic"}


def verdict_text(report: Mapping[str, Any]) -> str:
    """Give the verdict in a `report`, and apart from it what is known of the roads without a count."""
    if "verdict" not in report:
        return ""
    how = "in" if "SUMO" in report["rests_on"] else "by"
    lines = [f"{report['verdict']}: {how} {report['rests_on']}, {report['why']}."]
    if other := report.get("other_roads"):
        lines.append(f"Trust in the roads without a count is {other['trust']}: {other['why']}.")
        if other["trust"] != "good" and (roads := report.get("count_next")):
            lines.append(f"Count next on {'; '.join(map(labelled, roads[:3]))}.")
    return "\n".join(lines)


def worth_counting(network: RoadNetwork, flow: Floats, ranges: FlowRanges) -> list[dict[str, Any]]:
    """Choose roads of a `network`, well apart, whose hourly `flow` has the widest of the `ranges`."""
    low, high = ranges.around(flow, ranges.doubt)
    width = (high - low) * (flow > 0) * ~ranges.is_counted
    chosen: list[dict[str, Any]] = []
    while len(chosen) < _SUGGESTED and width.any():
        road = int(width.argmax())
        figures = {name: round(float(each[road])) for name, each in (("flow", flow), ("low", low), ("high", high))}
        chosen.append({"edge": network.tables.edge_ids[road], **figures})
        width[np.linalg.norm(network.centre_xy - network.centre_xy[road], axis=1) < _APART_M] = 0
    return chosen

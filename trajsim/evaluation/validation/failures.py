"""Why a validation fails: each check that does, with its figure and its limit."""

from collections.abc import Mapping, Sequence
from typing import Any

from trajsim.network import Names
from trajsim.planning.calibration.verdict import NOT_MET

_CHECKS = {
    "all_sites": NOT_MET,
    "left_out_sites": "the counts that the model was not fitted to are not met",
    "screenlines": "the screenlines are not met",
    "journey_times": "the journey times are not met",
}
_OFF_LEVEL = 0.1  # of the counted traffic
_NAMED = 3


def failed_checks(figures: Mapping[str, Any]) -> list[str]:
    """Name the checks that fail among some `figures`."""
    failed = [name for name in _CHECKS if not figures.get(name, {}).get("passes", True)]
    return [_CHECKS[name] for name in failed if name != "left_out_sites" or "all_sites" not in failed]


def failures(figures: Mapping[str, Any], runs: Sequence[Mapping[str, Any]], names: Names) -> list[str]:
    """Say in sentences what fails among some `figures` and `runs`, and where, by these `names`."""
    left_out = _of_counts(figures.get("left_out_sites", {}), " that the model was not fitted to")
    sentences = _of_counts(figures["all_sites"], "") or left_out
    if lines := [each for each in figures["screenlines"].get("lines", []) if not each["passes"]]:
        which = ", ".join(list(dict.fromkeys(each["screenline"] for each in lines))[:_NAMED])
        sentence = f"{len(lines)} of the screenlines' {len(figures['screenlines']['lines'])} sums are too far off"
        sentences += [f"{sentence}, such as at {which}; 95% must pass."] * (not figures["screenlines"]["passes"])
    if not (journeys := figures["journey_times"]).get("passes", True):
        sentences.append(
            f"Only {journeys['within_15_percent_or_a_minute']:.0%} of the journeys take within 15% or a minute of "
            f"their real time; over 85% must. The model takes {journeys['model_over_real']:.2f} times as long."
        )
    node_of = {name: node for node, name in enumerate(names.network.whole_tables.junction_ids)}
    for run in [each for each in runs if each["verdict"] != "flowed"][:1]:
        ids = [each["junction"] for each in run["junctions"][:_NAMED]]
        places = [f"{names.junction([node_of.get(each, -1)])} (junction {each})".strip() for each in ids]
        where = f" Most were stuck at {'; '.join(places)}." * bool(places)
        sentences.append(f"The trouble in the traffic began at about {run['stopped_at']}.{where} {run['advice']}")
    return sentences


def _of_counts(scores: Mapping[str, Any], which: str) -> list[str]:
    """Say why the `scores` of counts fail, if they do. `which` says which counts they are."""
    if scores.get("passes", True):
        return []
    sentences = []
    if not scores.get("hourly_counts_pass", True):
        counts = f"{scores['hourly_counts']:,} hourly counts{which}"
        sentences.append(f"{scores['hourly_counts_missed']:,} of the {counts} are missed; fewer than 15% may be.")
    if not (totals := scores.get("totals", {})).get("passes", True):
        ranges = sum(not each["passes"] for each in totals["ranges"])
        sentences += [f"The totals{which} are too far off in {ranges} of the ranges of traffic."] * bool(ranges)
        if abs(totals["error_of_the_sum"]) > totals["allowed_in_the_sum"]:
            sentences.append(f"The sum of the totals{which} is too far off.")
    if abs((level := scores.get("flow_over_count", 1)) - 1) > _OFF_LEVEL:
        sentences.append(f"At those counts the model has {level:.2f} times the counted traffic as a whole.")
    return sentences

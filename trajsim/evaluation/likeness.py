"""An evaluation's verdict in words: whether the generated trips or days are like the real ones, and where not."""

from collections.abc import Mapping
from typing import Any

_TOTALS = {"trips_per_day": "trips a day", "km_per_day": "kilometres a day", "hours_per_day": "hours of driving a day"}
_RATIOS = {"distance_ratio": "mean length of a trip", "duration_ratio": "mean duration of a trip"}
_DIVERGENCES = {
    "od_jsd": "where trips begin and end",
    "hour_jsd": "the hours of departure",
    "distance_jsd": "the spread of the trips' lengths",
    "P(r)": "the places that days visit",
    "P(d)": "a day's distance",
    "P(v)": "a day's number of places",
    "P(h)": "a day's returns home",
}
# A score is close if it is within the first of these, and far off beyond the second.
_OF_A_RATIO = (0.1, 0.33)
_OF_R2 = (0.1, 0.3)  # under the floor
_OF_A_DIVERGENCE = (0.05, 0.15)  # over the floor
_VERDICTS = ("are like the real ones", "are only partly like the real ones", "are unlike the real ones")


def verdict_of(result: Mapping[str, Any]) -> list[str]:
    """Judge the scores in a `result` of `Evaluation.to_dict`, and name what is off, the worst first."""
    table = result.get("free") or result.get("same_ends") or result.get("days") or {}
    scores, floor, totals = table.get("generated", {}), table.get("floor", {}), result.get("totals", {})
    ratios = {
        what: totals["generated"][name] / totals["real"][name]
        for name, what in _TOTALS.items()
        if totals and totals["real"][name]
    } | {what: scores[name] for name, what in _RATIOS.items() if name in scores}
    findings = [
        (max(ratio, 1 / max(ratio, 1e-9)) - 1, _OF_A_RATIO, f"They have {ratio:.2f} times the real {what}.")
        for what, ratio in ratios.items()
    ]
    if "flow_r2" in scores:
        real = f", where real trips score {floor['flow_r2']:.2f}" if "flow_r2" in floor else ""
        r2 = f"{scores['flow_r2']:.2f}" if scores["flow_r2"] > -1 else "under -1"
        text = f"They load the roads differently: R² is {r2}{real}."
        findings.append((floor.get("flow_r2", 1) - scores["flow_r2"], _OF_R2, text))
    for name, what in _DIVERGENCES.items():
        if name in scores:
            real = f", where real data has {floor[name]:.3f}" if name in floor else ""
            text = f"They differ in {what}: the divergence is {scores[name]:.3f}{real}."
            findings.append((scores[name] - floor.get(name, 0), _OF_A_DIVERGENCE, text))
    faults = sorted((each for each in findings if each[0] > each[1][0]), key=lambda each: -each[0] / each[1][1])
    grade = bool(faults) + any(off > far for off, (_, far), _ in faults)
    checked = "Their totals, lengths and flows" if result["unit"] == "trips" else "Their places and distances"
    return [
        f"The generated {result['unit']} {_VERDICTS[grade]}.",
        *([text for *_, text in faults] or [f"{checked} are all close to the real ones."]),
        *["The real data is the training data, so this flatters the model."]
        * (result["on_training_data"] and grade < 2),
    ]

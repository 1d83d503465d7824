"""An evaluation's scores as rows of text, for the terminal and the HTML page alike."""

from collections.abc import Iterator, Mapping
from typing import Any

TITLES = {
    "free": "Free trips: the model chooses when and between where",
    "same_ends": "Trips with the real ends and departures",
    "utility": "A next-road predictor tested on real trips, by what it was trained on",
}
MEANINGS = {
    "flow_r2": "R² of the flow on each road (1 is best)",
    "flow_jsd": "location frequency",
    "od_jsd": "flow between 1 km cells",
    "distance_jsd": "trip distance",
    "distance_ratio": "mean distance over the real one",
    "radius_jsd": "radius of gyration",
    "duration_jsd": "trip duration",
    "duration_ratio": "mean duration over the real one",
    "hour_jsd": "hour of departure",
    "drivable": "share with legal turns only",
    "with_loop": "share that passes a road twice",
    "same_ends": "share that has the real ends",
    "overlap": "length shared with the real route (1 is best)",
    "energy": "near the real route, and as varied (0 is best)",
    "hausdorff_km": "widest gap from the real route",
    "dtw_km": "summed gaps, by dynamic time warping",
    "edr": "edits per road, within 100 m",
}


def text_tables(result: Mapping[str, Any]) -> Iterator[tuple[str, list[list[str]]]]:
    """Each table's title and rows, from `Evaluation.to_dict()`. The first row names the columns."""
    for key, title in TITLES.items():
        if table := result.get(key):
            rows = [["", *table, ""]]
            for name in next(iter(table.values())):
                cells = [f"{scores[name]:.4f}" if name in scores else "-" for scores in table.values()]
                rows.append([name, *cells, MEANINGS.get(name, "")])
            yield title, rows


def as_text(result: Mapping[str, Any]) -> str:
    lines = [f"{result['generated_trips']:,} generated trips against {result['real_trips']:,} real ones."]
    for title, rows in text_tables(result):
        lines += ["", title]
        lines += [f"{row[0]:<15}{''.join(f'{cell:>10}' for cell in row[1:-1])}  {row[-1]}".rstrip() for row in rows]
    return "\n".join([*lines, "", "A _jsd is a divergence from 0 (alike) to 0.693.", *result["notes"]])

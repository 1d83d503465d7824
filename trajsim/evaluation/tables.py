"""An evaluation's scores, and the same as rows of text for the terminal and the HTML page alike."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from trajsim._support import Report
from trajsim.evaluation.likeness import verdict_of

Table = dict[str, dict[str, float]]  # by column (generated, floor, the baselines), then by score
TextTable = tuple[str, list[list[str]]]  # a title, and rows of which the first is the header
Data = TypeVar("Data", bound=Sized)

TITLES = {
    "totals": "An average day",
    "free": "Free trips: the model chooses when and between where",
    "same_ends": "Trips with the real ends and departures",
    "utility": "A next-road predictor tested on real trips, by what it was trained on",
    "days": "Whole days",
    "next_location": "Predicting the next slot's cell on real days",
}
_MAIN_SCORES = (
    "trips_per_day",
    "km_per_day",
    "hours_per_day",
    "flow_r2",
    "distance_ratio",
    "duration_ratio",
    "energy",
    "P(r)",
    "P(d)",
    "P(v)",
    "P(h)",
    "copies",
)
MEANINGS = {
    "trips_per_day": "a round trip counts as its legs",
    "km_per_day": "from the middle of the first road to the middle of the last",
    "hours_per_day": "of driving, without parked time",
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
    "P(r)": "divergence of the cells that days visit",
    "P(r,t)": "divergence of cell and slot together",
    "P(d)": "divergence of a day's distance",
    "P(v)": "divergence of its number of distinct cells",
    "P(h)": "divergence of its returns to its first cell",
    "transitions": "Frobenius norm between the transition frequencies",
    "P(c0)": "divergence of the modality shares, by the real centroids",
    "P(c1)": "the same, when each set is clustered by itself",
    "centroids": "summed distance between those two sets of centroids",
    "copies": "share of days that repeat a training day",
    "accuracy@1": "share of slots whose cell is the likeliest; at k, among the k likeliest",
    "moves@1": "on moves alone, among the other cells",
}


@dataclass
class Evaluation(Generic[Data]):
    """The result of `evaluate` or `evaluate_days`. `write_report` makes a page of it.

    Attributes:
        real: The real trips or days that were scored against.
        generated: Those that were scored. The report's pictures are drawn from both.
        tables: The scores by table, column and name, as in `tables["free"]["generated"]["flow_r2"]`. The other columns
            are the floor and the baselines.
        notes: Sentences on how the floor and the baselines were found.
        on_training_data: Whether the real trips are known to be the training data, or part of it.
    """

    real: Data
    generated: Data
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    on_training_data: bool = False

    def to_dict(self) -> Report:
        """Return the tables rounded to four decimals, with the verdict, the notes and the numbers of trips or days."""
        tables = {
            title: {
                column: {name: round(value, 4) for name, value in scores.items()} for column, scores in table.items()
            }
            for title, table in self.tables.items()
        }
        unit = "days" if "days" in tables else "trips"
        sizes = {"unit": unit, "real": len(self.real), "generated": len(self.generated)}
        result = {**sizes, "on_training_data": self.on_training_data, **tables, "notes": self.notes}
        return Report({"verdict": verdict_of(result)} | result)


def headline(result: Mapping[str, Any]) -> str:
    """Return the opening sentences for a `result` of `Evaluation.to_dict`."""
    which = ", which are training data" if result["on_training_data"] else ""
    return (
        f"{result['generated']:,} generated {result['unit']} against {result['real']:,} real ones{which}. The floor is "
        "what real data scores. Divergences (jsd) run from 0, for alike, to 0.693."
    )


def text_tables(result: Mapping[str, Any]) -> Iterator[TextTable]:
    """Yield each table's title and rows from a `result` of `Evaluation.to_dict`, the header row first."""
    for key, table in result.items():
        title = f"Days nearest to {key.replace('_', ' ')}" if key.startswith("modality_") else TITLES.get(key)
        if not title:
            continue
        rows = [["", *table, ""]]
        for name in next(iter(table.values())):
            form = ",.10g" if key == "totals" else ".4f"
            cells = [f"{scores[name]:{form}}" if name in scores else "-" for scores in table.values()]
            rows.append([name, *cells, MEANINGS.get(name, "")])
        yield title, rows


def as_text(result: Mapping[str, Any]) -> str:
    """Lay out the main scores in a `result` of `Evaluation.to_dict` for the terminal."""
    lines = ["\n".join(result["verdict"]), headline(result)]
    for title, (header, *rows) in text_tables(result):
        if main := [row for row in rows if row[0] in _MAIN_SCORES and not title.startswith("Days nearest")]:
            lines.append(laid_out((title, [header, *main])))
    warnings = result["notes"][: result["on_training_data"]]
    return "\n\n".join([*lines, *warnings])


def table_of(title: str, rows: Sequence[Mapping[str, Any]]) -> TextTable:
    """Make a table with this `title` from some `rows` of plain values. True and false are a pass and a fail."""
    names = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    return title, [
        [name.replace("_", " ") for name in names],
        *([_cell(row.get(name)) for name in names] for row in rows),
    ]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "pass" if value else "fail"
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    return "" if value is None else value if isinstance(value, str) else f"{value:,.10g}"


def laid_out(table: TextTable) -> str:
    """Lay out a `table` for the terminal."""
    title, rows = table
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])

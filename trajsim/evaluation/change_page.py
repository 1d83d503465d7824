"""What changed between two networks: as marks for any map, and as a page of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from trajsim._support import PathLike
from trajsim.evaluation.map_page import Map, Marker, write_map_page
from trajsim.evaluation.page import answer, table
from trajsim.evaluation.tables import TextTable, table_of
from trajsim.network import Changes
from trajsim.planning.edits import AT_A_JUNCTION, KINDS, Edit, edits_of, in_words, removed_roads

# Bands are pale, as a road's own colour lies on top.
_COLOURS = (
    "#8fe3b0", "#c4e86b", "#ffe14d", "#cfc3a8", "#ffd9a0", "#c9b6f2", "#a5e8f0",
    "#d5005e", "#009e73", "#7b3294", "#8c6d31", "#e69f00", "#0072b2", "#8a9a00",
)  # fmt: skip
EDIT_COLOURS: dict[str, str] = dict(zip(KINDS, _COLOURS, strict=True))
_OUTSIDE = "outside the district"
_MOST_LISTED = 200


def edit_markers(edits: Sequence[Edit]) -> list[Marker]:
    """Mark some `edits`: a road by a band, and a junction by a dot."""
    return [
        Marker(road, kind, [text], kind in AT_A_JUNCTION, kind not in AT_A_JUNCTION) for kind, road, _, text in edits
    ]


def edit_tables(edits: Sequence[Edit]) -> list[TextTable]:
    """Give the table of some `edits`, if there are any."""
    edits = list({each.text: each for each in edits}.values())
    cut = f" (the first {_MOST_LISTED} of {len(edits):,})" * (len(edits) > _MOST_LISTED)
    rows = [{"change": each.kind, "where and how": each.text} for each in edits[:_MOST_LISTED]]
    return [table_of(f"What was changed{cut}", rows)] if rows else []


def write_change_page(changes: Changes, figures: Mapping[str, Any], path: PathLike, *, force: bool) -> None:
    """Draw some `changes`, and list their `figures`, on a page at `path`. `force` lets it replace any other file."""
    edits = edits_of(changes)
    markers = edit_markers(edits) + [
        Marker(len(changes.new) + number, _OUTSIDE, [], is_a_band=True)
        for number, road in enumerate(removed_roads(changes))
        if changes.road_map.is_outside[road]
    ]
    phrases = in_words(edits) or ["has the same roads, turns and signal plans"]
    outside = f", and {number:,} roads lie outside it" if (number := figures["roads"]["outside"]) else ""
    opening = [f"The new network is taken as {figures['as']}{outside}.", *(f"It {phrase}." for phrase in phrases)]
    roads = [{"roads": name.replace("_", " "), "number": each} for name, each in figures["roads"].items() if each]
    content = Map(changes.new, (), markers, EDIT_COLOURS | {_OUTSIDE: "#f0f0f0"}, changes)
    below = map(table, [*edit_tables(edits), table_of("What became of the roads", roads)])
    write_map_page(path, "What changed in the network", [answer(opening)], content, below, force=force)

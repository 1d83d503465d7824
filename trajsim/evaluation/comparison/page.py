"""The page of a comparison."""

from trajsim._support import PathLike
from trajsim.evaluation.comparison.comparing import Comparison
from trajsim.evaluation.comparison.text import comparison_tables, headline
from trajsim.evaluation.map_page import Layer, Marker, write_map_page

_LEAVING = "trips leave their old route"
_COLOURS = {_LEAVING: "#009e73"}


def write_comparison_page(comparison: Comparison, path: PathLike, title: str, *, force: bool) -> None:
    """Write the page of a `comparison` at `path`, under a `title`. `force` lets it replace any other file."""
    changes = comparison.changes
    report = comparison.report
    before = {"vehicles before": comparison.base_flows}
    after = {"vehicles after": comparison.scheme_flows}
    change = {"change in vehicles": comparison.scheme_flows - comparison.base_flows}
    layers = [
        Layer("Change in flow", change | before | after, is_a_change=True),
        Layer("Before", before | after | change),
        Layer("After", after | before | change),
    ]
    removed = {
        f"{changes.old.tables.edge_ids[road]} (removed)": changes.road_map.old_xy[road] for road in comparison.removed
    }
    markers = [
        Marker(
            int(changes.new.index_of([each["onto"]])[0]),
            _LEAVING,
            [f"{each['trips']:,} trips leave their old route for this road, after {each['after'] or 'setting out'}."],
        )
        for each in report["diverted"]["where"]
    ]
    write_map_page(
        path, title, [headline(report), *report["notes"]], changes.new, layers, comparison_tables(report),
        more_roads=removed, markers=markers, colours=_COLOURS, force=force,
    )  # fmt: skip

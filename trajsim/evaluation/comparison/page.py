"""The page of a comparison. It answers first, and then shows the map, the junctions and the rest."""

from trajsim._support import PathLike
from trajsim.evaluation.change_page import EDIT_COLOURS, edit_markers, edit_tables
from trajsim.evaluation.comparison.result import Comparison
from trajsim.evaluation.comparison.text import comparison_tables
from trajsim.evaluation.junctions import page as junctions
from trajsim.evaluation.map_page import Layer, Map, Marker, write_map_page
from trajsim.evaluation.page import answer, note, table

_LEAVING = "trips leave their old route"
_ACCESS = "access of a development"
_COLOURS = EDIT_COLOURS | {_ACCESS: "#e600e6", _LEAVING: "#00a0a0", junctions.MARKER: junctions.COLOUR}


def write_comparison_page(comparison: Comparison, path: PathLike, title: str, *, force: bool) -> None:
    """Write the page of a `comparison` at `path`, under a `title`. `force` lets it replace any other file."""
    comparison = comparison.discreet or comparison
    network = comparison.changes.new
    report = comparison.report
    before = {"vehicles before": comparison.base_flows}
    after = {"vehicles after": comparison.scheme_flows}
    change = {"vehicles gained or lost": comparison.scheme_flows - comparison.base_flows}
    layers = [
        Layer(f"Change in flow, {report['hours']}", change | before | after, is_a_change=True),
        Layer(f"Before, {report['hours']}", before | after | change),
        Layer(f"After, {report['hours']}", after | before | change),
    ]
    markers = junctions.junction_markers(comparison.junctions)
    for each in report["diverted"]["where"]:
        text = f"{each['trips']:,} trips leave their old route for this road."
        markers.append(Marker(int(network.index_of([each["onto"]])[0]), _LEAVING, [text]))
    for each in report["demand"]["development"]:
        text = f"A development has {each['arrivals']:,} arrivals and {each['departures']:,} departures here."
        markers.append(Marker(int(network.index_of([each["edge"]])[0]), _ACCESS, [text]))
    totals, *others = comparison_tables(report)
    above = [answer(report["answer"]), table(totals), *map(note, report["notes"])]
    below = [
        *map(table, edit_tables(comparison.edits)),
        *junctions.junction_sections(comparison.junctions),
        *map(table, others),
    ]
    content = Map(
        network,
        layers,
        markers + edit_markers(comparison.edits),
        _COLOURS,
        comparison.changes,
        provenance=comparison.provenance,
    )
    write_map_page(path, title, above, content, below, force=force)

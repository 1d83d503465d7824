"""The page of counts that were read: where each site lies, which way it faces, and its day."""

from collections.abc import Iterator, Mapping
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from trajsim._support import Floats, PathLike, row_of
from trajsim.data import Counts
from trajsim.evaluation.discretion import may_be_shown
from trajsim.evaluation.map_page import Map, Overlay, write_map_page
from trajsim.evaluation.page import table
from trajsim.evaluation.tables import TextTable, table_of
from trajsim.network import Names
from trajsim.planning.calibration.criteria import is_total

_MOST_LISTED = 200
_AROUND_M = 8.0  # a road's direction at a point is taken over so much of it on either side
_BODY = """<h2>The day at each site</h2><p id="key" class="key"></p>
<p class="controls">
<input id="filter" placeholder="Find a site, street or edge" aria-label="Find a site, street or edge">
<button id="earlier">Previous</button> <button id="later">Next</button> <span id="range"></span></p>
<div id="plots"></div>"""
_STYLE = """
#plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(270px, 1fr)); gap: 12px 16px }
figure { margin: 0; width: 270px } #plots figure { cursor: pointer }
figure canvas { width: 270px; height: 130px; display: block }
figcaption { font-size: 13px; line-height: 1.3; overflow-wrap: anywhere }
#plots figcaption { white-space: pre; overflow: hidden; text-overflow: ellipsis }
"""


def write_counts_page(counts: Counts, path: PathLike, title: str, *, force: bool) -> None:
    """Write the page of some `counts` at `path`, under a `title`. `force` lets it replace any other file."""
    counts = counts[may_be_shown(counts)]
    used = np.unique(counts.site)
    sites = [counts.sites[each] for each in used.tolist()]
    ids = counts.network.tables.edge_ids
    names = Names(counts.network)
    arrows = iter(_arrows(counts, used.tolist()))
    days, patterns = _days(counts)
    data = {
        "sites": [
            {
                "name": site.name,
                "street": site.street or names.streets[site.roads[0]],
                "direction": site.direction,
                "position": site.position and [round(float(each), 1) for each in site.position],
                "edges": [[ids[road] for road in link if road >= 0] for link in site.links],
                "arrows": [next(arrows) for _ in site.links],
                "series": days[number],
            }
            for number, site in zip(used.tolist(), sites, strict=True)
        ],
        "patterns": patterns,
        "classes": sorted(set(counts.vclass.tolist()) - {""}),
    }
    paragraphs = list(counts.report.get("understood", []))
    if "columns" in counts.report:  # they are the sentences on one file
        paragraphs = [" ".join(paragraphs)]
    overlay = Overlay("counts.js", data, _STYLE, [road for site in sites for road in site.roads])
    below = [_BODY, *map(table, _tables(names.added_to(counts.report)))]
    above = [f"<p>{escape(each)}</p>" for each in paragraphs]
    write_map_page(
        path, title, above, Map(counts.network, overlay=overlay, provenance=counts.provenance), below, force=force
    )


def _arrows(counts: Counts, sites: list[int]) -> list[list[float]]:
    """Give an arrow for each link of some `sites`: a point and a direction in radians, and for a turn two of those.

    A road's point is the nearest to the site's position, or else its middle. A turn's are where its first road ends
    and its second begins.
    """
    tables = counts.network.tables
    links = [(*link, *(counts.sites[at].position or (np.nan,) * 2)) for at in sites for link in counts.sites[at].links]
    road, onto, x, y = np.array(links, float).reshape(-1, 4).T
    lines = shapely.linestrings(tables.shape_xy, indices=row_of(tables.shape_offsets))
    first, second = lines[road.astype(np.int64)], lines[onto.astype(np.int64)]
    along = shapely.length(first) * np.where(onto < 0, 0.5, 1)
    is_placed = np.isfinite(x) & (onto < 0)
    along[is_placed] = shapely.line_locate_point(first[is_placed], shapely.points(x[is_placed], y[is_placed]))

    def pose(line: Any, metres: Floats) -> Floats:
        behind, here, ahead = (
            shapely.get_coordinates(shapely.line_interpolate_point(line, (metres + step).clip(0)))
            for step in (-_AROUND_M, 0, _AROUND_M)
        )
        return np.column_stack([here.round(1), np.arctan2(*(ahead - behind).T[::-1]).round(2)])

    poses = np.hstack([pose(first, along), pose(second, np.zeros(len(links)))]).tolist()
    return [each if is_turn else each[:3] for each, is_turn in zip(poses, (onto >= 0).tolist(), strict=True)]


def _days(counts: Counts) -> tuple[dict[int, list[dict[str, Any]]], list[list[list[float]]]]:
    """Give each site's series, one for each kind of day and class, and the patterns of intervals that they share.

    An interval is its first and last hour, and whether it is a total.
    """
    vclass = np.unique(counts.vclass.astype(str), return_inverse=True)[1].ravel()
    order = np.lexsort((counts.begin_s, counts.is_off, vclass, counts.site))
    counts = counts[order]
    keys = np.column_stack([counts.site, counts.is_off, vclass[order]])
    starts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
    intervals = np.column_stack([counts.begin_s / 3600, counts.end_s / 3600, is_total(counts)]).round(4)
    patterns: dict[bytes, int] = {}
    days: dict[int, list[dict[str, Any]]] = {}
    for start, stop in pairwise([*starts.tolist(), len(counts)]):
        rows = slice(start, stop)
        series = {
            "is_off": bool(counts.is_off[start]),
            "vclass": str(counts.vclass[start]),
            "pattern": patterns.setdefault(intervals[rows].tobytes(), len(patterns)),
            "days": int(counts.days[rows].max()),
        }
        for name, values in (("count", counts.count), ("spread", counts.spread), ("speed", counts.speed_kmh)):
            if np.isfinite(values[rows]).any():
                series[name] = _short(values[rows])
        days.setdefault(int(counts.site[start]), []).append(series)
    return days, [np.frombuffer(each).reshape(-1, 3).tolist() for each in patterns]


def _short(values: Floats) -> list[float | None]:
    """Give some `values` in few digits, as they are most of the page. One that is not known is None."""
    return [
        None if each != each else round(each) if each >= 20 or each % 1 == 0 else round(each, 1)
        for each in values.tolist()
    ]


def _tables(report: Mapping[str, Any]) -> Iterator[TextTable]:
    """Yield the tables of what the `report` of reading found."""
    found = {
        "Counts that were screened": report.get("screened", []),
        "Places that are not on the network": [{"place": each} for each in report.get("not_on_the_network", [])],
        "Rows that were left out": [{"rows": rows, "why": why} for why, rows in report.get("left_out", {}).items()],
        "Positions that were snapped to edges, the farthest first": sorted(
            report.get("snapped", []), key=lambda each: -each["metres"]
        ),
    }
    for title, rows in found.items():
        if rows:
            cut = f" (the first {_MOST_LISTED} of {len(rows):,})" * (len(rows) > _MOST_LISTED)
            yield table_of(title + cut, rows[:_MOST_LISTED])

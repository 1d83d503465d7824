"""Find the counts that can't all be true, so that they are named and not forced."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csgraph, csr_array

from trajsim._support import Bools
from trajsim.data import GOOD_GEH, Counts, geh

_MOST_IN_A_LANE = 3600  # vehicles an hour. No lane carries two thirds of it, but a map may have too few lanes
_UNBALANCED = 0.3  # of a junction's traffic
_WHEN = ["begin_s", "end_s", "is_off", "vclass"]

Findings = dict[str, list[dict[str, Any]]]


def screened(counts: Counts) -> tuple[Counts, Findings]:
    """Give the `counts` to fit in place of the given ones, and those that were at fault, by the kind of fault."""
    findings: Findings = {"over_capacity": [], "contradictory": []}
    network = counts.network
    lanes = np.diff(network.tables.lane_offsets)
    most = np.array(
        [sum(lanes[[road for road in link if road >= 0]].min() for link in site.links) for site in counts.sites]
    )
    most = _MOST_IN_A_LANE * most[counts.site] * counts.hours
    is_absurd = (counts.count > most + 2 * np.sqrt(most)) & (counts.vclass != "bicycle")
    for row in np.flatnonzero(is_absurd).tolist():
        findings["over_capacity"].append(
            named(counts, row, f"no road with its lanes carries {most[row]:.0f}; left out")
        )
    counts = counts[~is_absurd]
    return counts[_is_possible(counts, findings["contradictory"])], findings


def named(counts: Counts, row: int, why: str) -> dict[str, Any]:
    """Describe the count in one `row` of `counts`, and say `why` it is listed."""
    return counts.label(row) | {"count": round(float(counts.count[row])), "why": why}


def _is_possible(counts: Counts, found: list[dict[str, Any]]) -> Bools:
    """Tell which of the `counts` can be true: all but turns with more vehicles than their road.

    Those are added to `found`, and so are the counts that disagree by more than trips which begin or end explain.
    """
    count = counts.count
    is_possible = np.ones(len(counts), np.bool_)
    links = np.array([site.links[0] if len(site.links) == 1 else (-1, -1) for site in counts.sites])[counts.site]
    rows = pd.DataFrame({name: getattr(counts, name) for name in _WHEN} | {"road": links[:, 0], "onto": links[:, 1]})
    rows = rows.assign(when=rows.groupby(_WHEN).ngroup(), count=count)[links[:, 0] >= 0]
    hours = counts.hours.clip(1)  # chance decides much of a short count

    def is_apart(first: Any, second: Any, at: Any) -> Any:
        return geh(np.asarray(first) / hours[at], np.asarray(second) / hours[at]) > GOOD_GEH

    roads = rows[rows["onto"] < 0]
    along = roads.groupby(["when", _runs(counts)[roads["road"]]])["count"]
    least, most = along.transform("min"), along.transform("max")
    for row in roads.index[is_apart(least, most, roads.index) & (most - least > _UNBALANCED * most)]:
        found.append(named(counts, row, "no junction lies between it and a very different count"))

    of_road = roads.groupby(["when", "road"])["count"].mean()
    turns = rows[rows["onto"] >= 0]
    for end in ("road", "onto"):
        turns = turns[is_possible[turns.index]]
        total = turns.groupby(["when", end])["count"].transform("sum").to_numpy()
        whole = of_road.reindex(pd.MultiIndex.from_frame(turns[["when", end]])).to_numpy(float)
        is_more = (total > whole) & is_apart(total, whole, turns.index)
        for row, turning, passing in zip(turns.index[is_more], total[is_more], whole[is_more], strict=True):
            found.append(
                named(counts, row, f"{turning:.0f} turn where {passing:.0f} were counted on the road; left out")
            )
            is_possible[row] = False

    # Trips may begin or end beside a junction, so a lack of balance there is only named.
    network = counts.network
    junctions = network.tables.to_junction, network.tables.from_junction
    sides = []
    for junction in junctions:
        at = roads.assign(junction=junction[roads["road"]], row=roads.index).groupby(["when", "junction"])
        side = at.agg(total=("count", "sum"), roads=("road", "nunique"), rows=("row", list))
        sides.append(side[side["roads"] == np.bincount(junction, network.allowed)[side.index.get_level_values(1)]])
    listed = {each["edge"] for each in found}
    for each in sides[0].join(sides[1].add_suffix("_out"), how="inner").itertuples():
        gap = abs(each.total - each.total_out)
        if gap > _UNBALANCED * max(each.total, each.total_out) and is_apart(each.total, each.total_out, each.rows[0]):
            why = f"{each.total:.0f} enter its junction and {each.total_out:.0f} leave it"
            found += [
                entry for row in each.rows + each.rows_out if (entry := named(counts, row, why))["edge"] not in listed
            ]
    return is_possible


def _runs(counts: Counts) -> Any:
    """Number the runs of roads that traffic can neither join nor leave."""
    network = counts.network
    tail, head = network.graph.tail[~network.is_u_turn], network.graph.head[~network.is_u_turn]
    is_only = (np.bincount(tail)[tail] == 1) & (np.bincount(head)[head] == 1)
    turns = csr_array((np.ones(is_only.sum()), (tail[is_only], head[is_only])), (len(network),) * 2)
    return csgraph.connected_components(turns)[1]

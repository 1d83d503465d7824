"""Find the counts that can't all be true, so that they are named and not forced."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csgraph, csr_array

from trajsim._support import Floats
from trajsim.data import GOOD_GEH, Counts, geh
from trajsim.loading.capacity import Capacity

_IMPLAUSIBLE = 1.5  # times the capacity; up to this, the network's lanes or signals may be at fault
_FULL = 0.9  # of the capacity
_UNBALANCED = 0.3  # of a junction's traffic
_WHEN = ["begin_s", "end_s", "is_off", "vclass"]

Findings = dict[str, list[dict[str, Any]]]


def screened(counts: Counts) -> tuple[Counts, Findings]:
    """Give the `counts` to fit in place of the given ones, and those that were at fault, by the kind of fault."""
    findings: Findings = {"over_capacity": [], "contradictory": []}
    network = counts.network
    capacity = Capacity.of(network).most
    most = np.array(
        [sum(capacity[[road for road in link if road >= 0]].min() for link in site.links) for site in counts.sites]
    )
    most = most[counts.site] * counts.hours
    is_over = (counts.count > most + 2 * np.sqrt(most)) & (counts.vclass != "bicycle")
    is_absurd = is_over & (counts.count > _IMPLAUSIBLE * most)
    for row in np.flatnonzero(is_over).tolist():
        taken = "left out" if is_absurd[row] else f"taken as {_FULL * most[row]:.0f}"
        findings["over_capacity"].append(named(counts, row, f"the road can carry about {most[row]:.0f}; {taken}"))
    counts = replace(counts, count=np.where(is_over, _FULL * most, counts.count))[~is_absurd]
    count = _consistent(counts, findings["contradictory"])
    return replace(counts, count=count)[~np.isnan(count)], findings


def named(counts: Counts, row: int, why: str) -> dict[str, Any]:
    """Describe the count in one `row` of `counts`, and say `why` it is listed."""
    return counts.label(row) | {"count": round(float(counts.count[row])), "why": why}


def _consistent(counts: Counts, found: list[dict[str, Any]]) -> Floats:
    """Give values of the `counts` that agree along a road, and NaN for impossible turns.

    What disagreed is added to `found`.
    """
    count = counts.count.copy()
    links = np.array([site.links[0] if len(site.links) == 1 else (-1, -1) for site in counts.sites])[counts.site]
    rows = pd.DataFrame({name: getattr(counts, name) for name in _WHEN} | {"road": links[:, 0], "onto": links[:, 1]})
    rows = rows.assign(when=rows.groupby(_WHEN).ngroup(), count=count)[links[:, 0] >= 0]
    hours = counts.hours.clip(1)  # chance decides much of a short count

    def is_apart(first: Any, second: Any, at: Any) -> Any:
        return geh(np.asarray(first) / hours[at], np.asarray(second) / hours[at]) > GOOD_GEH

    roads = rows[rows["onto"] < 0]
    along = roads.groupby(["when", _runs(counts)[roads["road"]]])["count"]
    middle = along.transform("median")
    for row in roads.index[is_apart(along.transform("min"), along.transform("max"), roads.index)]:
        found.append(
            named(counts, row, f"no junction lies between it and a very different count; taken as {middle[row]:.0f}")
        )
        count[row] = middle[row]

    of_road = roads.assign(count=count[roads.index]).groupby(["when", "road"])["count"].mean()
    turns = rows[rows["onto"] >= 0]
    for end in ("road", "onto"):
        total = turns.assign(count=count[turns.index]).groupby(["when", end])["count"].transform("sum").to_numpy()
        whole = of_road.reindex(pd.MultiIndex.from_frame(turns[["when", end]])).to_numpy(float)
        is_more = (total > whole) & is_apart(total, whole, turns.index)
        for row, turning, passing in zip(turns.index[is_more], total[is_more], whole[is_more], strict=True):
            found.append(
                named(counts, row, f"{turning:.0f} turn where {passing:.0f} were counted on the road; left out")
            )
            count[row] = np.nan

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
    return count


def _runs(counts: Counts) -> Any:
    """Number the runs of roads that traffic can neither join nor leave."""
    network = counts.network
    tail, head = network.graph.tail[~network.is_u_turn], network.graph.head[~network.is_u_turn]
    is_only = (np.bincount(tail)[tail] == 1) & (np.bincount(head)[head] == 1)
    turns = csr_array((np.ones(is_only.sum()), (tail[is_only], head[is_only])), (len(network),) * 2)
    return csgraph.connected_components(turns)[1]

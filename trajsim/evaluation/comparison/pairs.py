"""The same trips before and after: who diverts, where, and which zones gain."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, Ints, offsets_of, row_of, row_sums
from trajsim.data import Trips
from trajsim.evaluation.discretion import is_shared
from trajsim.evaluation.options import CompareOptions
from trajsim.network import Changes, Names, cluster
from trajsim.readers.matrices.zones import read_zones
from trajsim.routing import Paths, differing_routes

LISTED = 8
_OWN_ZONES = 16
_NOTICEABLE_H = 0.005


def paired(base: Trips, scheme: Trips) -> tuple[Ints, Ints]:
    """Give the rows in `base` and in `scheme` of the trips that have the same id and departure in both."""
    other = np.array(pc.index_in(base.trip_id, scheme.trip_id).fill_null(-1), np.int64)
    rows = np.flatnonzero(other >= 0)
    rows = rows[base.depart_ms[rows] == scheme.depart_ms[other[rows]]]
    return rows, other[rows]


def diverted_rows(
    base: Trips, scheme: Trips, changes: Changes, are_inner: Sequence[Bools]
) -> tuple[Ints, Paths, Paths]:
    """Give the rows of the same trips that take another route in a `scheme` than in its `base`, and both their routes.

    `changes` leads from the one network to the other. `are_inner` tells the roads inside the junctions of each. Those
    that only one side has, such as a new roundabout's, make no route another.
    """
    is_inner = are_inner[1] & changes.is_added
    is_lost = changes.is_lost & ~(are_inner[0] & ~np.isin(np.arange(len(changes.old)), changes.road_map.old))
    is_outer = ~is_inner[scheme.edges]
    outer = Paths(scheme.edges[is_outer], offsets_of(is_outer)[scheme.offsets])
    old = Paths(*changes.translated(*base.paths)[:2])
    rows = np.flatnonzero(differing_routes(old, outer) | (row_sums(is_lost[base.edges], base.offsets) > 0))
    return rows, old.take(rows), outer.take(rows)


def diversions(
    base: Trips, scheme: Trips, rows: Ints, old: Paths, new: Paths, person: Ints | None = None
) -> dict[str, Any]:
    """Say how the trips at some `rows` of a `base` and a `scheme` leave their `old` routes for the `new` ones.

    Given each trip's `person`, it leaves out the turns at which too few people do so.
    """
    figures: dict[str, Any] = {"trips_in_both": len(base), "trips": len(rows)}
    if not len(rows):
        return figures | {"where": []}
    row = row_of(new.offsets)
    step = np.arange(len(row)) - new.offsets[row]
    before = np.where(
        step < old.sizes[row], np.append(old.nodes, -1)[np.minimum(old.offsets[row] + step, len(old.nodes))], -1
    )
    first = np.unique(row[before != new.nodes], return_index=True)[1]
    places = np.flatnonzero(before != new.nodes)[first]
    ids = np.array([*scheme.network.tables.edge_ids, ""], object)
    turns = pd.DataFrame(
        {"after": ids[np.where(step[places] > 0, new.nodes[places - 1], -1)], "onto": ids[new.nodes[places]]}
    )
    if person is not None:
        turn = turns.groupby(["after", "onto"]).ngroup().to_numpy()
        turns = turns[is_shared(turn, person[rows[row[places]]], len(turn))[turn]]
    where = turns.groupby(["after", "onto"]).size().sort_values(ascending=False, kind="stable").head(LISTED)
    names = Names(scheme.network)
    return figures | {
        "share": round(len(rows) / len(base), 4),
        "mean_extra_km": round(float((scheme.driven_m - base.driven_m)[rows].mean()) / 1000, 3),
        "mean_extra_minutes": round(float((scheme.duration_s - base.duration_s)[rows].mean()) / 60, 2),
        "where": [
            ({"street": street} if (street := names.road(scheme.network.index_of([onto])[0])) else {})
            | {"after": after, "onto": onto, "trips": trips}
            for (after, onto), trips in where.items()
        ],
    }


def zone_changes(
    base: Trips, extra_s: Floats, options: CompareOptions, person: Ints | None = None
) -> dict[str, list[dict[str, Any]]]:
    """Add up the `extra_s` of each trip of a `base` by the zone that it comes from, with the zones of the `options`.

    Given each trip's `person`, it leaves out the zones that too few people share.
    """
    network = base.network
    zones = options.zones
    if isinstance(zones, str | os.PathLike):
        zones = read_zones(zones, network, column=options.zone_column)
    if zones is None:
        zone, centre_xy = cluster(network.centre_xy, 1.0 * network.allowed, _OWN_ZONES, 0)
        roads = np.flatnonzero(network.allowed)
        middles = [roads[np.linalg.norm(network.centre_xy[roads] - each, axis=1).argmin()] for each in centre_xy]
        names = [f"around {text}" for text in map(Names(network).with_id, middles)]
    else:
        network.require_same(zones.network.fingerprint, "The table of `zones`")
        zone = np.where(zones.holding < 0, len(zones.names), zones.holding)
        names = [*zones.names, "in no zone"]
    origin = zone[base.first_edge]
    trips = np.bincount(origin, minlength=len(names))
    hours = np.bincount(origin, extra_s, len(names)) / 3600
    hours *= person is None or is_shared(origin, person, len(names))

    def listed(sign: int) -> list[dict[str, Any]]:
        chosen = [
            each for each in np.argsort(-sign * hours, kind="stable")[:LISTED] if sign * hours[each] > _NOTICEABLE_H
        ]
        return [
            {
                "zone": names[each],
                "trips": int(trips[each]),
                "change_in_hours": round(float(hours[each]), 2),
                "seconds_a_trip": round(float(3600 * hours[each] / trips[each]), 1),
            }
            for each in chosen
        ]

    return {"zones_that_gain": listed(-1), "zones_that_lose": listed(1)}

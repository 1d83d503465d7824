"""The ways in which the counts may move a pool's trips, and how far: the terms of the solver."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from trajsim._support import Floats, Ints
from trajsim.network import streets_of
from trajsim.network.road_classes import road_classes
from trajsim.planning.calibration.ends import END_KINDS, STREET
from trajsim.planning.calibration.pool import KINDS, Pool
from trajsim.planning.calibration.slices import Slices
from trajsim.planning.calibration.solver import KNEE, Terms

DEVIATIONS = {  # of the log of a route's trips
    "level": 3.0,  # it is wide enough for a peak within a quarter of an hour
    "kind": 0.3,  # usual, like the fleet's, or by way of a count
    "kinds_of_ends": 0.5,
    "dead_end": 0.7,
    "dead_end_both_ways": 0.7,
    "district": 0.2,
    "cell": 0.3,
    "length": 0.4,
    "road_class": 0.3,  # for a route of the usual length that has no other class
    "stretch": 0.2,
    "street": 0.3,  # for a route that follows it for a kilometre, or to its end
    "site": 0.4,
    "zone": 0.25,  # of a given demand
    "pair_of_zones": 0.25,
}
_GIVEN_LEVEL = 0.4  # the deviation of a given demand's level over all its hours
_LENGTH_CLASSES = 6
_STREET_M = 1000.0


def terms_of(pool: Pool, sites: csr_array, zone: Ints, slices: Slices, has_level: bool) -> Terms:
    """Give the terms of a `pool` in some `slices`.

    `sites` says which routes pass each counted site. `zone` is that of each road, if the demand was given.
    If that `has_level`, a count that few of its trips pass must not multiply them all.
    """
    blocks = [("level", one_of(0 * pool.kind)), ("site", sites)]
    if pool.ends:
        blocks += _of_usual_trips(pool)
    else:
        origin, destination = zone[pool.od]
        blocks += [("zone", one_of(origin)), ("zone", one_of(destination))]
        blocks.append(("pair_of_zones", one_of(origin * np.int64(zone.max() + 1) + destination)))
    deviation = np.concatenate([np.full(block.shape[1], DEVIATIONS[name]) for name, block in blocks])
    knee = np.concatenate([np.full(block.shape[1], KNEE if name == "site" else 100) for name, block in blocks])
    matrix = csr_array(hstack([block for _, block in blocks]), dtype=np.float32)
    return Terms(matrix, deviation, knee, slices.correlation, _GIVEN_LEVEL if has_level else DEVIATIONS["level"])


def _of_usual_trips(pool: Pool) -> list[tuple[str, csr_array]]:
    ends = pool.ends
    assert ends
    network = pool.network
    kind = ends.kind[[[0], [1]], pool.od]
    is_dead_end = ends.is_dead_end[[[0], [1]], pool.od]
    junction = np.stack([network.tables.from_junction[pool.od[0]], network.tables.to_junction[pool.od[1]]])
    dead_ends = np.unique(np.where(is_dead_end, junction, -1), return_inverse=True)[1].reshape(2, -1)
    both_ways = [one_of(each, here, dead_ends.max() + 1) for each, here in zip(dead_ends, is_dead_end, strict=True)]
    length = np.digitize(pool.km, np.quantile(pool.km, np.arange(1, _LENGTH_CLASSES) / _LENGTH_CLASSES))
    usual_m = 1000 * np.average(pool.km, weights=pool.prior.sum(axis=1))
    road_class = 3 * road_classes(network) + network.lanes.clip(1, 3) - 1
    street = streets_of(network, both_ways=True)
    street_m = np.minimum(np.bincount(street, network.length_m) / 2, _STREET_M)[street]
    of_streets = csr_array(pool.roads @ one_of(street, network.length_m / street_m))
    of_streets.data = np.minimum(of_streets.data, 1) * (of_streets.data > 0.3)
    of_streets.eliminate_zeros()
    of_classes = csr_array(pool.roads @ one_of(road_class, network.length_m / usual_m))
    of_classes.data = np.sqrt(of_classes.data)
    return [
        ("kind", one_of(pool.kind, count=len(KINDS))),
        ("kinds_of_ends", one_of(len(END_KINDS) * kind[0] + kind[1])),
        *(("dead_end", each) for each in both_ways),
        ("dead_end_both_ways", both_ways[0] + both_ways[1]),
        *(("district", one_of(ends.district[roads], own == STREET)) for roads, own in zip(pool.od, kind, strict=True)),
        *(("cell", one_of(ends.cell[roads], own == STREET)) for roads, own in zip(pool.od, kind, strict=True)),
        ("length", one_of(length)),
        ("road_class", of_classes),
        ("street", of_streets),
        ("stretch", pool.stretches.of_routes),
    ]


def one_of(labels: Ints, amounts: Floats | None = None, count: int | None = None) -> csr_array:
    """Give a row for each of some `labels`, with 1 or its one of `amounts` in the label's column.

    There are `count` columns, or else one for each distinct label.
    """
    if count is None:
        distinct, labels = np.unique(labels, return_inverse=True)
        count = len(distinct)
    matrix = csr_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)), (len(labels), count))
    return matrix if amounts is None else csr_array(diags_array(amounts.astype(np.float32)) @ matrix)

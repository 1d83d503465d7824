"""What an attacker who holds the synthetic data could learn of each real record, be it a trip or a day."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trajsim._support import Array, Bools, Floats, Ints, clock, offsets_of, row_of, row_sums
from trajsim.data import Days, Trips
from trajsim.routing import Paths

_POINTS = 6
_NEAR_M = 150.0
_SAME_PLACE_M = 250.0
_METRES_PER_MINUTE = 10.0  # how departure time weighs against place
_QUARTER_MS = clock.HOUR_MS // 4
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Records(NamedTuple):
    """Trips and days in one form."""

    whole: Paths  # roads, or the cell of each slot
    way: Paths  # the same without repeats
    stretch: int  # how many places make a sub-route
    shape: Floats  # (records, points, 2)
    ends: Ints  # (records, 2): where it begins, and where it ends or is farthest from there
    ends_xy: Floats
    time_ms: Ints  # of day, at which it sets out


def records_of(data: Trips | Days) -> Records:
    if isinstance(data, Trips):
        xy = data.network.centre_xy
        ends = np.column_stack([data.first_edge, data.last_edge])
        metres = np.cumsum(data.network.length_m[data.edges])
        first = metres[data.offsets[:-1], None]
        last = metres[data.offsets[1:] - 1, None]
        along = first + (last - first) * np.linspace(0, 1, _POINTS)
        shape = np.stack([np.interp(along, metres, axis) for axis in xy[data.edges].T], axis=2)
        time_ms = clock.to_local(data.depart_ms, data.timezone) % clock.DAY_MS
        return Records(data.paths, data.paths, 10, shape, ends, xy[ends], time_ms)
    xy = data.xy
    rows = np.arange(len(data))
    slots = data.frame.slots
    arrives = np.diff(data.cells, axis=1, prepend=-1) != 0
    ends = np.column_stack([data.cells[:, 0], data.cells[rows, np.linalg.norm(xy - xy[:, :1], axis=2).argmax(axis=1)]])
    return Records(
        Paths(data.cells.ravel(), np.arange(len(data) + 1) * slots),
        Paths(data.cells[arrives], offsets_of(arrives.sum(axis=1))),
        4,
        np.stack([part.mean(axis=1) for part in np.array_split(xy, min(_POINTS, slots), axis=1)], axis=1),
        ends,
        data.frame.grid.centre_xy(ends),
        data.frame.slot_ms * (data.step_m > 0).argmax(axis=1),
    )


def _hashed(*columns: Array) -> Array:
    digest = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digest = (digest ^ (digest >> np.uint64(29)) ^ column.astype(np.uint64)) * _MIX + np.uint64(1)
    return digest


def _whole(records: Records) -> Array:
    nodes, offsets = records.whole
    return np.add.reduceat(_hashed(nodes, np.arange(len(nodes)) - offsets[row_of(offsets)], nodes), offsets[:-1])


def _stretches(records: Records) -> tuple[Array, Ints]:
    """Every sub-route, and the record that it is of."""
    (nodes, offsets) = records.way
    row = row_of(records.way.offsets)
    starts = np.flatnonzero(np.arange(len(nodes)) + records.stretch <= offsets[row + 1])
    return _hashed(*(nodes[starts + step] for step in range(records.stretch))), row[starts]


def _nearest(known: Floats, asked: Floats) -> tuple[Floats, Ints]:
    distance, row = KDTree(known.reshape(len(known), -1)).query(asked.reshape(len(asked), -1), workers=-1)
    return distance / np.sqrt(known.shape[1]), row


def _home_and_work(records: Records, unit: Ints, made: Records) -> Bools:
    """Whether the two places that a record's unit links most often are linked by some synthetic record."""
    places = [(each.ends_xy // _SAME_PLACE_M).astype(np.int64) @ np.array([1 << 24, 1]) for each in (records, made)]
    pair, made_pair = (_hashed(*np.sort(each, axis=1).T) for each in places)
    _, which, counts = np.unique(_hashed(unit, pair), return_inverse=True, return_counts=True)
    order = np.lexsort((pair, counts[which], unit))
    commonest = order[np.diff(unit[order], append=-1) != 0]
    return np.isin(pair[commonest], made_pair)[np.searchsorted(unit[commonest], unit)]


def attack(made: Records, real: Records, unit: Ints, targets: Ints) -> tuple[dict[str, Bools], dict[str, Floats]]:
    """For each of the `targets` among the real records: whether each attack hits, and its scores of membership."""
    stretch, row = _stretches(real)
    kinds, which = np.unique(stretch, return_inverse=True)
    owners = np.bincount(np.unique(which.astype(np.int64) * (unit.max() + 1) + unit[row]) // (unit.max() + 1))
    rare = owners[which] == 1 if len(which) else np.zeros(0, np.bool_)
    offsets = offsets_of(np.bincount(row, minlength=len(unit)))
    found, possible = (
        row_sums(each, offsets)[targets] for each in (rare & np.isin(kinds, _stretches(made)[0])[which], rare)
    )

    def with_time(records: Records) -> Floats:
        return np.concatenate(
            [records.shape, np.tile((_METRES_PER_MINUTE * records.time_ms / 60_000)[:, None, None], (1, 1, 2))], axis=1
        )

    triples = [_hashed(*each.ends.T, each.time_ms // _QUARTER_MS) for each in (real, made)]
    half = made.shape.shape[1] // 2
    guessed = made.ends_xy[_nearest(made.shape[:, :half], real.shape[targets, :half])[1], 1]
    hits = {
        "exact_copy": np.isin(_whole(real)[targets], _whole(made)),
        "near_copy": _nearest(made.shape, real.shape[targets])[0] <= _NEAR_M,
        "rare_sub_route": found > 0,
        "origin_destination_time": np.isin(triples[0][targets], triples[1]),
        "home_and_work": _home_and_work(real, unit, made)[targets],
        "destination_from_prefix": np.linalg.norm(guessed - real.ends_xy[targets, 1], axis=1) <= _SAME_PLACE_M,
    }
    nearness = -np.log1p(_nearest(with_time(made), with_time(real)[targets])[0])
    return hits, {"by_nearness": nearness, "by_rare_sub_routes": found / (possible + 1)}

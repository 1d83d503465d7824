"""What an attacker who holds the synthetic data could learn of each real record, be it a trip or a day."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy.spatial import KDTree

from trajsim._support import Array, Bools, Floats, Ints, clock, offsets_of, row_of
from trajsim.data import Days, Trips, in_turn, vehicle_names
from trajsim.models.blur.people import likely_people
from trajsim.routing import Paths

_POINTS = 6
_NEAR_M = 150.0
_SAME_PLACE_M = 250.0
_METRES_PER_MINUTE = 10.0  # how departure time weighs against place
_QUARTER_MS = clock.HOUR_MS // 4
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Records(NamedTuple):
    """Trips or days, in the one form that the attacks work on."""

    sequence: Paths  # roads, or the cell of each slot
    route: Paths  # the same without repeats
    sub_route_size: int  # how many places make a sub-route
    outline: Floats  # (records, points, 2): a few positions, evenly spread along each record
    od: Ints  # (records, 2): the origin, and the destination or a day's farthest cell
    od_xy: Floats
    time_ms: Ints  # the time of day of departure
    places: int  # how many roads or cells there are for a record to begin and end in
    areas: int  # the same for the squares of `place_pairs`


def records_of(data: Trips | Days) -> Records:
    """Return the trips or days of `data` as records."""
    if isinstance(data, Trips):
        xy = data.network.centre_xy
        od = np.column_stack([data.first_edge, data.last_edge])
        metres = np.cumsum(data.network.length_m[data.edges])
        first = metres[data.offsets[:-1], None]
        last = metres[data.offsets[1:] - 1, None]
        along = first + (last - first) * np.linspace(0, 1, _POINTS)
        outline = np.stack([np.interp(along, metres, axis) for axis in xy[data.edges].T], axis=2)
        time_ms = clock.to_local(data.depart_ms, data.timezone) % clock.DAY_MS
        usable = xy[data.network.allowed]
        areas = len(np.unique(_squares(usable)))
        return Records(data.paths, data.paths, 10, outline, od, xy[od], time_ms, len(usable), areas)
    xy = data.xy
    slots = data.frame.slots
    arrives = np.diff(data.cells, axis=1, prepend=-1) != 0
    farthest = np.linalg.norm(xy - xy[:, :1], axis=2).argmax(axis=1)
    od = np.column_stack([data.cells[:, 0], data.cells[np.arange(len(data)), farthest]])
    return Records(
        Paths(data.cells.ravel(), np.arange(len(data) + 1) * slots),
        Paths(data.cells[arrives], offsets_of(arrives.sum(axis=1))),
        4,
        np.stack([part.mean(axis=1) for part in np.array_split(xy, min(_POINTS, slots), axis=1)], axis=1),
        od,
        data.frame.grid.centre_xy(od),
        data.frame.slot_ms * (data.step_m > 0).argmax(axis=1),
        len(np.unique(data.cells)),
        len(np.unique(_squares(data.frame.grid.centre_xy(np.unique(data.cells))))),
    )


def hashed(*columns: Array) -> Array:
    """Give a number for each row of some `columns`, which is the same for equal rows."""
    digest = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digest = (digest ^ (digest >> np.uint64(29)) ^ column.astype(np.uint64)) * _MIX + np.uint64(1)
    return digest


def owners_of(value: Ints, owner: Ints) -> Ints:
    """Count the distinct owners of each value. Each row has a `value` and an `owner`, both numbered from 0."""
    owners = owner.max(initial=0) + 1
    return np.bincount(np.unique(value * owners + owner) // owners)


def sequence_hashes(records: Records) -> Array:
    """Give a number for the whole route or day of each of the `records`."""
    nodes, offsets = records.sequence
    return np.add.reduceat(hashed(nodes, np.arange(len(nodes)) - offsets[row_of(offsets)], nodes), offsets[:-1])


def _sub_routes(records: Records) -> tuple[Array, Ints]:
    """Return the hash of every sub-route, and the record that it belongs to."""
    nodes, offsets = records.route
    row = row_of(offsets)
    starts = np.flatnonzero(np.arange(len(nodes)) + records.sub_route_size <= offsets[row + 1])
    return hashed(*(nodes[starts + step] for step in range(records.sub_route_size))), row[starts]


def _nearest(candidates: Floats, queries: Floats) -> tuple[Floats, Ints]:
    """Return each query's root-mean-square distance to its nearest candidate, and that candidate's row."""
    distance, row = KDTree(candidates.reshape(len(candidates), -1)).query(queries.reshape(len(queries), -1), workers=-1)
    return distance / np.sqrt(candidates.shape[1]), row


def _squares(xy: Floats) -> Ints:
    return np.asarray((xy // _SAME_PLACE_M).astype(np.int64) @ np.array([1 << 24, 1]))


def place_pairs(records: Records) -> Ints:
    """Give the squares of the map that the two ends of each of the `records` lie in."""
    return _squares(records.od_xy)


def _commonest(group: Ints, pair: Array) -> Ints:
    """For each `group`, in order, give the row of the `pair` that it has most often."""
    _, which, counts = np.unique(hashed(group, pair), return_inverse=True, return_counts=True)
    order = np.lexsort((pair, counts[which], group))
    return np.asarray(order[np.append(np.diff(group[order]) != 0, True)])


def _home_and_work(records: Records, unit: Ints, synthetic: Records) -> Bools:
    """Tell whether an attacker who knows one of the two places that a record's unit links most often finds the other.

    The attacker guesses the place that the synthetic records link to it most often.
    """
    places = place_pairs(records)
    habit = _commonest(unit, hashed(*np.sort(places, axis=1).T))
    known, linked = np.concatenate([place_pairs(synthetic), place_pairs(synthetic)[:, ::-1]]).T
    guesses = hashed(known, linked)[_commonest(known, linked)]
    home, work = places[habit].T
    is_found = np.isin(hashed(home, work), guesses) | np.isin(hashed(work, home), guesses)
    return np.asarray(is_found[np.searchsorted(unit[habit], unit)])


def _rare_sub_routes(synthetic: Records, real: Records, unit: Ints) -> tuple[Array, Array]:
    """Count each real record's sub-routes that no other unit has: those in the synthetic data, and all of them."""
    sub_route, row = _sub_routes(real)
    distinct, which = np.unique(sub_route, return_inverse=True)
    rare = owners_of(which, unit[row])[which] == 1
    copied = np.isin(distinct, _sub_routes(synthetic)[0])[which]
    return np.bincount(row, rare & copied, len(unit)), np.bincount(row, rare, len(unit))


def rare_runs_of_stops(synthetic: Trips, real: Trips, unit: Ints) -> Bools:
    """Tell which `real` trips end a run of three stops that no other `unit` has, but a `synthetic` tour has."""

    def runs(trips: Trips, vehicle: Ints) -> tuple[Array, Ints]:
        order = in_turn(vehicle, trips.depart_ms)[0]
        at = np.flatnonzero(vehicle[order[1:]] == vehicle[order[:-1]])
        earlier, later = order[at], order[at + 1]
        return hashed(trips.first_edge[earlier], trips.last_edge[earlier], trips.last_edge[later]), later

    run, row = runs(real, likely_people(real))
    which = np.unique(run, return_inverse=True)[1]
    made = runs(synthetic, np.array(pc.dictionary_encode(vehicle_names(synthetic)).indices))[0]
    return np.bincount(row, (owners_of(which, unit[row])[which] == 1) & np.isin(run, made), len(real)) > 0


def _with_time(records: Records) -> Floats:
    """Return each outline with one more point, which stands for the time of departure."""
    metres = _METRES_PER_MINUTE * records.time_ms / 60_000
    return np.concatenate([records.outline, np.tile(metres[:, None, None], (1, 1, 2))], axis=1)


def attack(synthetic: Records, real: Records, unit: Ints, targets: Ints) -> tuple[dict[str, Bools], dict[str, Floats]]:
    """Run every attack on some of the real records.

    Args:
        synthetic: The records that the attacker holds.
        real: The training records and the held-out ones.
        unit: The privacy unit of each real record, as a number.
        targets: The rows of the real records to attack.

    Returns:
        For each target, whether each attack hits it, and its score in each membership attack.
    """
    found, possible = _rare_sub_routes(synthetic, real, unit)
    triples = [hashed(*each.od.T, each.time_ms // _QUARTER_MS) for each in (real, synthetic)]
    outline = real.outline[targets]
    half = synthetic.outline.shape[1] // 2
    guessed = synthetic.od_xy[_nearest(synthetic.outline[:, :half], outline[:, :half])[1], 1]
    hits = {
        "exact_copy": np.isin(sequence_hashes(real)[targets], sequence_hashes(synthetic)),
        "near_copy": _nearest(synthetic.outline, outline)[0] <= _NEAR_M,
        "rare_sub_route": found[targets] > 0,
        "origin_destination_time": np.isin(triples[0][targets], triples[1]),
        "home_and_work": _home_and_work(real, unit, synthetic)[targets],
        "destination_from_prefix": np.linalg.norm(guessed - real.od_xy[targets, 1], axis=1) <= _SAME_PLACE_M,
    }
    nearness = -np.log1p(_nearest(_with_time(synthetic), _with_time(real)[targets])[0])
    return hits, {"by_nearness": nearness, "by_rare_sub_routes": (found / (possible + 1))[targets]}

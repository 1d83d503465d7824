"""The gates of the map: the roads on which real vehicles leave it, and those on which they come back."""

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.data import Trips
from trajsim.models.blur.evidence import FEWEST_PEOPLE, by_person, counts_there
from trajsim.models.route_choice import RouteChoice

# A vehicle has not stayed where it stopped, if it goes on from farther away than both of these.
SAME_PLACE_M = 300.0  # between the middles of two roads
_SAME_PLACE_S = 120.0  # of driving


def gates_of(legs: Trips, offsets: Ints, route_choice: RouteChoice, person: Ints | None) -> tuple[Ints, Floats]:
    """Find where the vehicles of some `legs` leave the map and come back. Their days lie between the `offsets`.

    They leave on a road if most that stop there go on from far away, by the costs of a `route_choice`.
    So do those that end their day where no way leads back to its beginning.

    Returns:
        The pairs of roads that several people share, as (2, pairs), given each leg's `person`. Then each one's count.
    """
    network = legs.network
    following = np.arange(1, len(legs) + 1)
    following[offsets[1:] - 1] = offsets[:-1]
    is_night = following <= np.arange(len(legs))
    roads = np.stack([legs.last_edge, legs.first_edge[following]]).astype(np.int64)
    cost = route_choice.least_costs(*roads)
    apart_m = norms(np.subtract(*network.centre_xy[roads]))
    is_far = np.isinf(cost) | (~is_night & (cost > _SAME_PLACE_S) & (apart_m > SAME_PLACE_M))
    stops = np.bincount(roads[0], is_far | ~is_night, len(network))
    is_exit = 2 * np.bincount(roads[0], is_far, len(network)) > stops
    rows = np.flatnonzero(is_far & is_exit[roads[0]])
    pairs, pair = np.unique(roads[:, rows], axis=1, return_inverse=True)
    if person is None:
        counts = np.bincount(pair)[pair] >= FEWEST_PEOPLE
    else:
        order = by_person(person[rows], np.random.default_rng(0))
        counts = counts_there(pair, np.arange(len(rows) + 1), order, person[rows])
    count = np.bincount(pair, counts, pairs.shape[1])
    # A vehicle must be able to get to the one from all the town, and from the other to all of it.
    town = np.full(len(count), network.main_part.argmax())
    is_usable = np.isfinite(route_choice.least_costs(town, pairs[0]) + route_choice.least_costs(pairs[1], town))
    is_kept = is_usable & (count > 0)
    return pairs[:, is_kept], count[is_kept].astype(float)


def passes(gates: Ints, roads: Ints) -> Bools:
    """Tell which pairs of `roads`, as (2, pairs), lead out through one of the `gates` and back in through one."""
    return np.isin(roads[0], gates[0]) & np.isin(roads[1], gates[1])


def other_gates(gates: Ints, count: Floats, roads: Ints, rng: np.random.Generator) -> Ints:
    """For each of some `roads` that is the first of a pair of `gates`, draw a second by their `count`, with `rng`.

    The other roads stay as they are.
    """
    others = roads.copy()
    for gate in np.intersect1d(roads, gates[0]):
        rows = np.flatnonzero(roads == gate)
        weight = count * (gates[0] == gate)
        others[rows] = rng.choice(gates[1], len(rows), p=weight / weight.sum())
    return others

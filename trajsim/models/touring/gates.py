"""Learn the gates of the map: the roads on which real vehicles leave it, and those on which they come back."""

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.data import Trips
from trajsim.models.blur.evidence import FEWEST_PEOPLE, by_person, counts_there
from trajsim.models.demand.gates import Gates
from trajsim.models.route_choice import RouteChoice

# A vehicle has not stayed where it stopped, if it goes on from farther away than both of these.
SAME_PLACE_M = 300.0  # between the middles of two roads
_SAME_PLACE_S = 120.0  # of driving
_STRATA = 8


def gates_of(legs: Trips, offsets: Ints, route_choice: RouteChoice, person: Ints | None) -> Gates:
    """Find where the vehicles of some `legs` leave the map and come back. Their days lie between the `offsets`.

    They leave on a road if most that stop there go on from far away, by the costs of a `route_choice`.
    So do those that end their day where no way leads back to its beginning.
    Only the pairs of roads that several people share are kept, given each leg's `person`.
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
    pairs, pair, counts = _shared_pairs(roads[:, rows], None if person is None else person[rows])
    count = np.bincount(pair, counts, pairs.shape[1])
    # A vehicle must be able to get to the one from all the town, and from the other to all of it.
    town = np.full(len(count), network.main_part.argmax())
    is_usable = np.isfinite(route_choice.least_costs(town, pairs[0]) + route_choice.least_costs(pairs[1], town))
    kept = np.flatnonzero(is_usable & (count > 0))
    away_s = ((legs.depart_ms[following] - legs.depart_ms) / 1000 - legs.duration_s).clip(0)[rows]
    is_timed = counts & ~is_night[rows]
    # Where vehicles only ever left for the night, one that leaves by day stays away as long as at other gates.
    usual = _strata(away_s[is_timed]) if is_timed.any() else np.zeros(_STRATA)
    own = (away_s[is_timed & (pair == each)] for each in kept)
    strata = np.reshape([_strata(each) if len(each) >= FEWEST_PEOPLE else usual for each in own], (-1, _STRATA))
    return Gates(pairs[0, kept], pairs[1, kept], count[kept].astype(float), strata)


def are_usual(roads: Ints, person: Ints | None) -> Bools:
    """Tell which pairs of `roads`, as (2, pairs), several people share, given each one's `person`."""
    _, pair, counts = _shared_pairs(roads, person)
    return np.asarray(np.bincount(pair, counts)[pair] > 0)


def _shared_pairs(roads: Ints, person: Ints | None) -> tuple[Ints, Ints, Bools]:
    """Give the distinct pairs of `roads`, the number of each one's, and whether that counts, given its `person`."""
    pairs, pair = np.unique(roads, axis=1, return_inverse=True)
    if person is None:
        return pairs, pair, np.bincount(pair)[pair] >= FEWEST_PEOPLE
    order = by_person(person, np.random.default_rng(0))
    return pairs, pair, counts_there(pair, np.arange(len(pair) + 1), order, person)


def _strata(seconds: Floats) -> Floats:
    """Give the mean of each equal share of some `seconds`, each of which is a mean of several."""
    shares = max(each for each in (1, 2, 4, _STRATA) if each == 1 or len(seconds) >= FEWEST_PEOPLE * each)
    return np.repeat(means_of_shares(seconds, shares), _STRATA // shares)


def means_of_shares(values: Floats, shares: int) -> Floats:
    """Sort some `values` into so many equal `shares`, and give the mean of each."""
    return np.asarray(np.repeat(np.sort(values), shares).reshape(shares, -1).mean(axis=1))

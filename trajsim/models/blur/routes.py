"""Keep from a route choice the stretches that too few people drive.

A stretch that one person drives again and again is cut out of the routes. One that is driven once stays, since it shows
how freely drivers choose; but no turn with fewer than three people gets a cost or a weight of its own.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajsim._support import Bools, Floats, Ints, offsets_of
from trajsim.data import Trips
from trajsim.models.blur.evidence import by_person, counts_there, has_enough_people, is_only_visit
from trajsim.models.blur.people import people_of
from trajsim.models.blur.places import blurred_ends
from trajsim.models.logit import LogitRouteChoice
from trajsim.routing import Paths

_FEWEST_ROADS = 3  # of a piece that is cut from a route
_FEWEST_ROUTES = 20


def shared_turns(trips: Trips, keep_habits: bool) -> Bools:
    """Tell of each turn of their network whether it may be learned from real `trips`: enough people take it.

    If the user says to `keep_habits`, every turn may.
    """
    turns = len(trips.network.graph.head)
    if (person := people_of(trips, keep_habits)) is None:
        return np.ones(turns, np.bool_)
    return has_enough_people(_turns_of(trips), trips.offsets, person, np.arange(turns + 1))[:-1]


def _turns_of(trips: Trips) -> Ints:
    """Give the turn that leads into each road passed. A first road has a number after the last turn's."""
    turn = trips.network.graph.arcs_along(*trips.paths)
    turn[trips.offsets[:-1]] = len(trips.network.graph.head)
    return turn


def without_habits(trips: Trips, seed: int, keep_habits: bool) -> Trips:
    """Cut real `trips` at each turn that is their person's habit and does not count, and give the pieces.

    If few are left, routes by free-flow costs make up their number, so that there is something to learn from.
    `seed` starts the random numbers. If the user says to `keep_habits`, nothing is cut.
    """
    person = people_of(trips, keep_habits)
    if person is None:
        return trips
    rng = np.random.default_rng([seed, 2])
    passes = _turns_of(trips), trips.offsets, by_person(person, rng), person
    begins = ~(counts_there(*passes) | is_only_visit(*passes))
    del passes
    begins[trips.offsets[:-1]] = True
    starts = np.flatnonzero(begins)
    sizes = np.diff(starts, append=len(begins))
    row = np.searchsorted(trips.offsets, starts, side="right") - 1
    is_kept = (sizes >= _FEWEST_ROADS) | ((sizes == trips.sizes[row]) & (sizes > 1))
    taken = np.repeat(is_kept, sizes)
    paths = Paths(trips.edges[taken], offsets_of(sizes[is_kept]))
    exit_s = trips.exit_s[taken] - np.repeat(trips.enter_s[starts[is_kept]], paths.sizes)
    pieces = _as_trips(trips, row[is_kept], person[row[is_kept]], paths, exit_s)
    if len(pieces) >= _FEWEST_ROUTES:
        return pieces
    rows = rng.integers(len(trips), size=_FEWEST_ROUTES)
    ends = blurred_ends(trips, person, seed).roads
    origins, destinations = (rng.choice(roads, len(rows)) for roads in ends)
    plain = LogitRouteChoice(trips.network).routes(origins, destinations, 0 * rows, rng.integers(2**63, size=len(rows)))
    missing = np.flatnonzero(plain.sizes == 0)
    plain = plain.with_rows(missing, Paths(origins[missing], np.arange(len(missing) + 1)))
    whole = Trips.concat([pieces, _as_trips(trips, rows, 0 * rows - 1, plain, trips.network.free_flow_exits(*plain))])
    return replace(whole, trip_id=_numbers(len(whole)))


def _as_trips(trips: Trips, rows: Ints, person: Ints, paths: Paths, exit_s: Floats) -> Trips:
    """Give `paths` the departures of some `rows` of `trips`, and each its `person`."""
    return replace(
        trips,
        trip_id=_numbers(len(rows)),
        depart_ms=trips.depart_ms[rows],
        edges=paths.nodes,
        offsets=paths.offsets,
        exit_s=exit_s,
        extras={"person_id": pa.array(person.astype(np.int64))},
    )


def _numbers(count: int) -> pa.StringArray:
    return pa.array(np.arange(count)).cast(pa.string())

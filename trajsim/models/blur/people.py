"""Whose trips and days are whose. Where the data names nobody, ends that recur about daily are one person's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Bools, Ints, TrajsimError, clock
from trajsim.data import Days, Reading, Trips, shows_people
from trajsim.models.blur.evidence import FEWEST_PEOPLE

_PLACE_M = 120.0  # GPS puts the same door on any road this near
_FEWEST_DAYS = 3
_DAILY = 0.4  # of the days; a commuter has weekends and leave
_OWN_PAIR = 0.25  # of the trips at one of its places


def people_of(data: Trips | Days, keep_habits: bool) -> Ints | None:
    """Number the person of each row of `data`, or give None if nothing is to be blurred.

    That is so if the user says to `keep_habits`, and for what is nobody's: synthetic data, or SUMO's vehicles.
    """
    is_simulated = isinstance(data, Trips) and data.reading.is_simulated
    return None if keep_habits or is_simulated or not shows_people(data.provenance) else likely_people(data)


def may_keep_habits(data: Trips | Days, keep_habits: bool) -> bool:
    """Tell whether what is learned from `data` may show single people's habits, and so is like-real.

    That is so if the user says to `keep_habits`, and wherever trajsim has lost track of who is who: in like-real data,
    in SUMO's files and in its own exports of routes. Guessing the people then blurs only some of their habits.
    """
    reading = data.reading if isinstance(data, Trips) else Reading()
    is_unknown = reading.is_simulated or reading.has_lost_its_people or data.provenance == "like-real"
    return keep_habits or (is_unknown and shows_people(data.provenance))


def likely_people(data: Trips | Days) -> Ints:
    """Number the person of each row of `data` from 0: by its id, or else by the places that it returns to."""
    ids = data.extras.get("person_id") if isinstance(data, Trips) else data.person_id
    person = np.full(len(data), -1) if ids is None else _codes(ids)
    if len(rows := np.flatnonzero(person < 0)):
        unnamed = data[rows] if len(rows) < len(data) else data
        guessed = _by_trip_ends(unnamed) if isinstance(unnamed, Trips) else _by_first_cell(unnamed)
        person[rows] = person.max() + 1 + guessed
    return _numbered(person)


def require_enough(person: Ints) -> None:
    """Refuse data whose rows belong to too few people, given the `person` of each, for anyone to be hidden."""
    if (count := int(person.max()) + 1) < FEWEST_PEOPLE:
        whose = "one person or vehicle" if count == 1 else "two people or vehicles"
        raise TrajsimError(
            f"The data seems to be of only {whose}, so a model would give their habits away; add more people, "
            "or accept a model that is marked like-real with `keep_habits=True`."
        )


def _codes(ids: pa.Array) -> Ints:
    return np.array(pc.dictionary_encode(ids).indices.fill_null(-1), np.int64)


def _numbered(*columns: Ints) -> Ints:
    """Number the distinct rows of some columns from 0."""
    number = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own = np.unique(column, return_inverse=True)[1]
        number = np.unique(number * (own.max(initial=0) + 1) + own, return_inverse=True)[1]
    return number


def _days_and_rank(key: Ints, day: Ints) -> tuple[Ints, Ints]:
    """For each row, give on how many days its `key` occurs, and how many rows had that key before on its own `day`."""
    group = _numbered(key, day)
    order = np.argsort(group, kind="stable")
    rank = np.empty(len(key), np.int64)
    rank[order] = np.arange(len(key)) - np.searchsorted(group[order], group[order])
    return np.bincount(key, rank == 0).astype(np.int64)[key], rank


def _by_first_cell(days: Days) -> Ints:
    cell = _numbered(days.cells[:, 0])
    dates, rank = _days_and_rank(cell, clock.local_day(days.start_ms, days.frame.timezone))
    return np.where(dates >= _FEWEST_DAYS, len(days) + _numbered(cell, rank), np.arange(len(days)))


def _by_trip_ends(trips: Trips) -> Ints:
    """Each trip is a person's own, but for its pieces, and for those that recur: the first of each day is one's."""
    whole = _codes(pc.coalesce(trips.extras.get("piece_of", trips.trip_id), trips.trip_id))
    day = clock.local_day(trips.depart_ms, trips.timezone)
    daily = max(_FEWEST_DAYS, _DAILY * len(np.unique(day)))
    ends = _places(trips)
    person = whole.copy()

    def assign(rows: Bools, *identity: Ints) -> None:
        person[rows] = person.max() + 1 + _numbered(*(column[rows] for column in identity))

    at_a_place = np.stack([np.bincount(place)[place] for place in ends])
    days, rank = (np.stack(each) for each in zip(*(_days_and_rank(place, day) for place in ends), strict=True))
    is_home = (days >= daily) & (at_a_place < FEWEST_PEOPLE * days)
    end = (is_home[1] & ~is_home[0]).astype(np.intp), np.arange(len(trips))
    assign(is_home.any(axis=0), ends[end], rank[end] // 2)  # one person may leave home twice a day

    pair = _numbered(*ends)
    pair_days, pair_rank = _days_and_rank(pair, day)
    is_own = np.bincount(pair)[pair] >= _OWN_PAIR * at_a_place.min(axis=0)
    is_habit = (pair_days >= daily) | ((pair_days >= _FEWEST_DAYS) & is_own)
    assign(is_habit, ends.min(axis=0), ends.max(axis=0), pair_rank)

    latest = np.zeros(whole.max() + 1, np.int64)
    np.maximum.at(latest, whole, person)
    return latest[whole]


def _places(trips: Trips) -> Ints:
    """Give the place of each trip's two ends, as (2, trips). The busiest roads gather those near them."""
    from scipy.spatial import KDTree

    roads, which, counts = np.unique([trips.first_edge, trips.last_edge], return_inverse=True, return_counts=True)
    xy = trips.network.centre_xy[roads]
    near = KDTree(xy).query_ball_point(xy, _PLACE_M)
    place = np.full(len(roads), -1)
    for road in np.argsort(-counts, kind="stable"):
        if place[road] < 0:
            members = np.array(near[road])
            place[members[place[members] < 0]] = road
    return place[which].reshape(2, -1)

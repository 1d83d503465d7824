"""People's plans for a day. Each is one person in SUMO, so that a late trip delays the next."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Bools, Trips

PERSON_COLUMN = "plan_of"
NEXT_COLUMN = "next_trip_in_s"  # from this departure to the person's next, if there is one


def is_of_a_plan(trips: Trips) -> Bools:
    """Tell which `trips` came from whole days. Such a trip has a mode, and its id is its person's with a number."""
    if not {"person_id", "mode"} <= trips.extras.keys() or not len(trips):
        return np.zeros(len(trips), np.bool_)
    stem = pc.replace_substring_regex(trips.trip_id, r"\.\d+$", "")
    is_numbered = pc.and_(
        pc.not_equal(stem, trips.trip_id), pc.equal(stem, trips.extras["person_id"].cast(pa.string()))
    )
    return np.array(is_numbered.fill_null(False))


def with_plans(trips: Trips) -> Trips:
    """Give each of `trips` that is of a plan its person in SUMO, and the time until that person's next trip.

    Where a person's trips don't join up, as after a walk outside a district, another person takes over.
    """
    rows = np.flatnonzero(is_of_a_plan(trips))
    if not len(rows):
        return trips
    people = np.array(trips.extras["person_id"].cast(pa.string()).to_pylist(), object)
    rows = rows[np.lexsort((trips.depart_ms[rows], people[rows].astype(str)))]
    is_same = people[rows[1:]] == people[rows[:-1]]
    goes_on = is_same & (trips.first_edge[rows[1:]] == trips.last_edge[rows[:-1]])
    names = np.where(
        np.append(False, is_same), np.array(trips.trip_id.take(rows).to_pylist(), object) + ".person", people[rows]
    )
    first = np.maximum.accumulate(np.where(np.append(False, goes_on), 0, np.arange(len(rows))))
    person = np.full(len(trips), None, object)
    person[rows] = names[first]
    next_s = np.full(len(trips), np.nan)
    next_s[rows[:-1][goes_on]] = np.diff(trips.depart_ms[rows])[goes_on] / 1000
    return replace(
        trips,
        extras=trips.extras
        | {PERSON_COLUMN: pa.array(person, pa.string()), NEXT_COLUMN: pa.array(next_s, from_pandas=True)},
    )

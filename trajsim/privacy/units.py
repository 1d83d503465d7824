"""Privacy units: whose presence is hidden, and how to split data by them."""

from typing import Literal, TypeVar, get_args

import numpy as np
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Ints
from trajsim.days import Days
from trajsim.errors import TrajsimError
from trajsim.trips import Trips

Unit = Literal["person", "person-day", "trip"]
Data = TypeVar("Data", Trips, Days)


def units_of(data: Trips | Days, unit: Unit) -> Ints:
    """Each row's unit, as a number; -1 where the person is needed and not named."""
    if unit not in get_args(Unit):
        raise TrajsimError(f"{unit!r} is not a privacy unit; use {', '.join(get_args(Unit))}.")
    if isinstance(data, Trips):
        own = pc.coalesce(data.extras.get("piece_of", data.trip_id), data.trip_id)  # a cut trip is one
        person, instant, zone = data.extras.get("person_id"), data.depart_ms, data.timezone
    else:
        own, person, instant, zone = data.day_id, data.person_id, data.start_ms, data.frame.timezone
    ids = own if unit == "trip" else person
    if ids is None or (len(data) and ids.null_count == len(data)):
        raise TrajsimError(
            "The data names no person, so a person can't be protected; name that column with --columns person=NAME "
            "(person=@file if each file is one person's), or accept the much weaker --unit trip."
        )
    number = np.array(pc.dictionary_encode(ids).indices.fill_null(-1), np.int64)
    if unit == "person-day":
        days = np.unique(number << 20 | clock.to_local(instant, zone) // clock.DAY_MS + 1, return_inverse=True)[1]
        return np.where(number < 0, -1, days)
    return number


def split(data: Data, *, unit: Unit = "person", share: float = 0.2, seed: int | None = None) -> tuple[Data, Data]:
    """Training and held-out data, with `share` of the units held out at random. Rows of nobody are left out."""
    number = units_of(data, unit)
    present = np.unique(number[number >= 0])
    if not 0 < (count := round(share * len(present)) if 0 < share < 1 else 0) < len(present):
        raise TrajsimError(f"A share of {share:g} of {len(present):,} units leaves one side empty; change --share.")
    held = np.isin(number, np.random.default_rng(seed).permutation(present)[:count])
    return data[~held & (number >= 0)], data[held]

"""Privacy units: whose presence is hidden, and how to split data by them."""

from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Bools, Ints, TrajsimError, clock
from trajsim.data import Days, Trips, Unit
from trajsim.privacy.options import SplitOptions
from trajsim.privacy.tables import DATES

Data = TypeVar("Data", Trips, Days)


def units_of(data: Trips | Days, unit: Unit) -> Ints:
    """Number the privacy `unit` of each row of `data`. It is -1 where the person is needed and not named."""
    if isinstance(data, Trips):
        own = pc.coalesce(data.extras.get("piece_of", data.trip_id), data.trip_id)  # a cut trip is one
        person = data.extras.get("person_id")
        instant = data.depart_ms
        timezone = data.timezone
    else:
        own = data.day_id
        person = data.person_id
        instant = data.start_ms
        timezone = data.frame.timezone
    ids = own if unit == "trip" else person
    if ids is None or (len(data) and ids.null_count == len(data)):
        raise TrajsimError(
            "The data names no person, so a person can't be protected; name that column with "
            "`columns={'person': 'NAME'}` (the name is @file if each file is one person's), "
            "or accept the much weaker `unit='trip'`."
        )
    number = np.array(pc.dictionary_encode(ids).indices.fill_null(-1), np.int64)
    if unit == "person-day":
        whole = np.array(pc.dictionary_encode(own).indices, np.int64)
        began = np.full(whole.max(initial=0) + 1, np.iinfo(np.int64).max)
        np.minimum.at(began, whole, instant)  # all the pieces of a trip belong to the day on which it began
        day = clock.local_day(began[whole], timezone)
        days = np.unique((number << 20) | (day + 1), return_inverse=True)[1]
        return np.where(number < 0, -1, days)
    return number


def reasons_not_counted(number: Ints, day: Ints, period: range | None) -> dict[str, Bools]:
    """Tell by cause which trips, each with its unit's `number` and its `day`, a release for a `period` leaves out."""
    span = period or DATES
    return {"without a person": number < 0, "outside the period": (day < span.start) | (day >= span.stop)}


def split(data: Data, options: SplitOptions | None = None, **keywords: Any) -> tuple[Data, Data]:
    """Hold out some privacy units at random. Rows of nobody are left out.

    Args:
        data: Trips or days.
        options: How to split them.
        **keywords: The same options, one by one: the `unit`, the `share` of them to hold out, and a `seed`.

    Returns:
        The training data and the held-out data.
    """
    options = SplitOptions.of(options, **keywords)
    number = units_of(data, options.unit)
    present = np.unique(number[number >= 0])
    count = round(options.share * len(present))
    if not 0 < count < len(present):
        raise TrajsimError(
            f"A share of {options.share:g} of {len(present):,} units leaves one side empty; change `share`."
        )
    held = np.isin(number, np.random.default_rng(options.seed).permutation(present)[:count])
    return data[~held & (number >= 0)], data[held]

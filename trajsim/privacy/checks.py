"""What the owner must settle before a release. These checks can only refuse, and they come before any charge."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from trajsim._support import Balance, PathLike, Report, TrajsimError, clock, is_scratch, listed, sift
from trajsim.data import SKIPPED_WORKSHEET, Trips, Unit, rival_ids, trip_tables
from trajsim.privacy.units import reasons_not_counted, units_of


def require_apart(folder: PathLike, *private: PathLike | None) -> None:
    """Refuse a `folder` that holds anything, or that would hold one of the owner's `private` files."""
    home = Path(folder).resolve()
    if home.exists() and (not home.is_dir() or any(not is_scratch(Path(each.name)) for each in home.iterdir())):
        raise TrajsimError(f"{folder} is not empty, and all of it would go to the partner; name a new folder.")
    for path in private:
        if path and Path(path).resolve().is_relative_to(home):
            raise TrajsimError(f"{path} is not private, and can't lie in the partner's folder; put it elsewhere.")


def of_one_class(trips: Trips, chosen: str | None = None) -> Trips:
    """Give `trips` on the network of the class that is released: the `chosen` one, or else their only one."""
    if "vclass" not in trips.extras:
        return trips
    classes = sorted(set(trips.vclasses))
    if not chosen and len(classes) > 1:
        raise TrajsimError(
            f"A release has one vehicle class, and these trips have {len(classes)} ({', '.join(classes)}); "
            "release one class at a time, which `vclass` chooses, or make them one with `classes`."
        )
    return replace(trips, network=trips.network.view(chosen or classes[0]))


def require_public_layout(trips: Trips, unit: Unit) -> None:
    """Refuse `trips` in which one `unit`'s rows could have changed the trips of others, or whose person is in doubt."""
    reading = trips.reading
    if SKIPPED_WORKSHEET in reading.judged:
        raise TrajsimError(
            "A worksheet of numbers was judged to hold no fixes, and one unit's rows could change that; "
            "remove it from the workbook, or give it the same header as the others."
        )
    if options := reading.naming_options():
        named = " ".join(f"`{name}={value!r}`" for name, value in options.items())
        raise TrajsimError(
            "Part of the layout was judged from the rows' values, which one unit could change; "
            f"if it is as judged, and you know that from the format alone, name it with {named}."
        )
    if unit != "trip" and "person_id" in trips.extras and not reading.person_is_named:
        taken = reading.columns.get("person", "person_id")
        others = {name: cells for name, cells in trips.extras.items() if name not in trip_tables.OPTIONAL}
        if rivals := [*reading.rival_ids, *rival_ids(trips.extras["person_id"], trips.trip_id, others)]:
            choices = " or ".join(f"`columns={{'person': {name!r}}}`" for name in [*rivals[:4], taken])
            raise TrajsimError(f"More than one column could name the person to protect; choose with {choices}.")
    if unit not in reading.units:
        raise TrajsimError(
            f"These trips were cut from whole logs, so the rows of one {unit} could have changed others; "
            f"release the GPS itself, or run `trajsim match` on it with `unit={unit!r}`."
        )


def counted(trips: Trips, unit: Unit, period: range | None) -> Report:
    """Report the `trips` that a release by this `unit` for this `period` would count, and refuse it if that is none."""
    number = units_of(trips, unit)
    day = clock.local_day(trips.depart_ms, trips.timezone)
    kept, unused = sift(reasons_not_counted(trips, number, day, period))
    if not kept.any():
        raise TrajsimError(f"No trip would be counted ({listed(unused)}); check `period` and `vclass`.")
    figures = {"input": trips.report, "units": len(np.unique(number[kept])), "trips_not_counted": unused}
    return Report(figures, trips=Balance(len(trips), int(kept.sum()), unused))

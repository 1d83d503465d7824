"""What the owner must settle before a release. These checks come before any charge.

They ask for a repair, after which the release goes on, and nothing that they look at reaches the partner.
"""

from pathlib import Path

import numpy as np

from trajsim._support import Balance, PathLike, Report, TrajsimError, clock, is_scratch, listed, sift
from trajsim.data import SKIPPED_WORKSHEET, Trips, Unit, rival_ids, trip_tables
from trajsim.network import RoadNetwork, Zones
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.units import reasons_not_counted, units_of
from trajsim.readers.matrices.zones import read_zones


def require_apart(folder: PathLike, *private: PathLike | None) -> None:
    """Refuse a `folder` that holds anything, or that would hold one of the owner's `private` files."""
    home = Path(folder).resolve()
    if home.exists() and (not home.is_dir() or any(not is_scratch(Path(each.name)) for each in home.iterdir())):
        raise TrajsimError(f"{folder} is not empty, and all of it would go to the partner; name a new folder.")
    for path in private:
        if path and Path(path).resolve().is_relative_to(home):
            raise TrajsimError(f"{path} is not private, and can't lie in the partner's folder; put it elsewhere.")


def zones_of(options: ReleaseOptions, network: RoadNetwork) -> Zones | None:
    """Open any zones that some `options` name, on a `network`."""
    if options.zone_column and (options.zones is None or isinstance(options.zones, Zones)):
        raise TrajsimError("`zone_column` has no effect without a file of `zones`; add one, or drop it.")
    if isinstance(options.zones, Zones):
        network.require_same(options.zones.network.fingerprint, "The table of `zones`")
        return options.zones
    return None if options.zones is None else read_zones(options.zones, network, column=options.zone_column)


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


def counted(trips: Trips, unit: Unit, period: range | None, vclass: str | None = None) -> Report:
    """Report the `trips` that a release by `unit` of a `period` and any one `vclass` would count. Refuse it if none.

    With one unit more it would be refused too, as mostly noise.
    """
    number = units_of(trips, unit)
    day = clock.local_day(trips.depart_ms, trips.timezone)
    of_another_class = {f"not made by {vclass}": trips.vclasses != vclass} if vclass else {}
    kept, unused = sift(reasons_not_counted(number, day, period) | of_another_class)
    if not kept.any():
        raise TrajsimError(f"No trip would be counted ({listed(unused)}); check `period` and `vclass`.")
    figures = {"input": trips.report, "units": len(np.unique(number[kept])), "trips_not_counted": unused}
    return Report(figures, trips=Balance(len(trips), int(kept.sum()), unused))

"""The tables of a release: their bins, bounds and shares of the budget. Nothing here depends on the real trips."""

import datetime as dt
import math
from dataclasses import dataclass, field

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock

FIRST_LOOK = "units"
SHARES = {
    "units": 0.02,  # by their number of trips; it sets the bounds, and decides whether to go on
    "volume": 0.01,
    "dates": 0.02,  # with a public period, its share goes to the flows
    "origins": 0.10,
    "destinations": 0.10,
    "zone_pairs": 0.18,
    "flows": 0.49,
    "lengths": 0.02,
    "hours": 0.02,
    "pace_by_length": 0.02,
    "pace_by_hour": 0.02,
}
# A guess at the chance that two trips of one unit share a cell. It sets how far units are scaled down, and so the
# accuracy, but never the guarantee.
_COLLISIONS = {"origins": 0.005, "destinations": 0.005, "zone_pairs": 0.005, "flows": 0.015, "dates": 1.0}
_OTHER_COLLISIONS = 0.1
ROADS_PER_TRIP = 48  # in the flows, a trip with more roads is scaled down to the norm of one with so many
VOLUME_CAP = 4  # times the usual number of trips

UNIT_SIZES = 2 ** np.arange(15)  # bin b holds the units with up to this many trips
DATES = range(clock.day_number(dt.date(1995, 1, 1)), clock.day_number(dt.date(2061, 1, 1)))
LENGTH_BOUNDS_M = np.geomspace(200, 60_000, 34)
FREE_FLOW_BOUNDS_S = np.array([90.0, 150, 220, 320, 480])
PACE_BOUNDS = np.geomspace(0.7, 10, 21)  # real over free-flow duration
PACE_HOURS = 3  # hours to a bin
NOMINAL_DATE = dt.date(2024, 1, 1)


def trip_weights(roads: Ints) -> Floats:
    """Return what a trip with so many distinct `roads` counts for on each of them."""
    return np.minimum(1, np.sqrt(ROADS_PER_TRIP / np.maximum(roads, 1)))


def sensitivity(table: str, usual_trips: int) -> float:
    """Return the most that one unit can change a `table` in L2 norm, when units have `usual_trips` trips."""
    if table == "units":
        return 1.0
    if table == "volume":
        return float(1 if usual_trips == 1 else VOLUME_CAP * usual_trips)
    squared = usual_trips * (1 + (usual_trips - 1) * _COLLISIONS.get(table, _OTHER_COLLISIONS))
    return math.sqrt(squared * (ROADS_PER_TRIP if table == "flows" else 1))


def parse_period(text: str) -> range:
    """Return the day numbers of a `text` of the form FROM..TO, both included."""
    first, dots, last = text.partition("..")
    if dots:
        days = range(clock.day_number(clock.parse_date(first)), clock.day_number(clock.parse_date(last)) + 1)
        if days:
            return days
    raise TrajsimError(f"`period={text!r}` is no span of dates; write it as 2024-05-01..2024-05-31.")


@dataclass
class Measurements:
    """Everything that is learned from the real trips: tables with noise, and what was chosen from earlier ones."""

    usual_trips: int
    period: range | None
    place: Ints = field(default_factory=lambda: np.empty(0, int))  # per road, its cell in the origins and destinations
    zone: Ints = field(default_factory=lambda: np.empty(0, int))
    centres: Floats = field(default_factory=lambda: np.empty(0))
    tables: dict[str, Floats] = field(default_factory=dict)
    deviations: dict[str, float] = field(default_factory=dict)
    rhos: dict[str, float] = field(default_factory=dict)


def projected(noisy: Floats, total: float) -> Floats:
    """Return the table nearest to `noisy` that has no negative cells and sums to `total`."""
    ordered = np.sort(noisy, axis=None)[::-1]
    shifts = (np.cumsum(ordered) - total) / np.arange(1, len(ordered) + 1)
    return np.asarray(np.maximum(noisy - shifts[np.flatnonzero(ordered > shifts)[-1]], 0))

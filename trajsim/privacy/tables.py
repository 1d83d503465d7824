"""The tables of a release: their bins, and what has been measured. Nothing here depends on the real trips."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock

ROADS_PER_TRIP = 48  # in the flows, a trip with more roads is scaled down to the norm of one with so many
# Bin b of a histogram holds the values up to its bound b. The last also holds all that are larger.
UNIT_SIZES = 2.0 ** np.arange(17)
FLOW_NORMS = 2.0 ** np.arange(1, 19)
MEAN_BOUNDS = {"duration": 60 * 2.0 ** np.arange(10), "distance": 400 * 2.0 ** np.arange(10)}  # seconds; metres
DATES = range(clock.day_number(dt.date(1995, 1, 1)), clock.day_number(dt.date(2061, 1, 1)))
LENGTH_BOUNDS_M = np.geomspace(200, 60_000, 34)
FREE_FLOW_BOUNDS_S = np.array([90.0, 150, 220, 320, 480])
PACE_BOUNDS = np.geomspace(0.7, 10, 21)  # real over free-flow duration
PACE_HOURS = 3  # hours to a bin
NOMINAL_DATE = dt.date(2024, 1, 1)


def trip_weights(roads: Ints) -> Floats:
    """Return what a trip with so many distinct `roads` counts for on each of them."""
    return np.minimum(1, np.sqrt(ROADS_PER_TRIP / np.maximum(roads, 1)))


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

    period: range | None
    cap: int = 1  # no unit counts for more trips than this
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # to which a unit's two means are clipped
    place: Ints = field(default_factory=lambda: np.empty(0, int))  # per road, its cell in the origins and destinations
    zone: Ints = field(default_factory=lambda: np.empty(0, int))
    centres: Floats = field(default_factory=lambda: np.empty(0))
    sensitivities: dict[str, float] = field(default_factory=dict)  # the most that a unit changes a table, in L2 norm
    rhos: dict[str, float] = field(default_factory=dict)
    deviations: dict[str, float] = field(default_factory=dict)
    tables: dict[str, Floats] = field(default_factory=dict)

    @property
    def volume(self) -> float:
        """The trips in all the data."""
        return max(float(self.tables["volume"][0]), 1.0)

    def mean(self, quantity: str) -> float:
        """Give a trip's mean of the `quantity`, which is duration or distance."""
        low, high = self.spans[quantity]
        offset = float(np.clip(self.tables[f"mean_{quantity}"][0] / self.volume, -0.95, 1))
        return (high + low) / 2 + offset * (high - low) / 2

    def relative_deviation(self, quantity: str) -> float:
        """Give the noise's standard deviation as a share of the `quantity`, which is volume, duration or distance."""
        of_volume = self.deviations["volume"] / self.volume
        if quantity == "volume":
            return of_volume
        low, high = self.spans[quantity]
        own = self.deviations[f"mean_{quantity}"] / self.volume * (high - low) / 2
        return float(np.hypot(own, of_volume * (self.mean(quantity) - (high + low) / 2)) / self.mean(quantity))

    def total(self, name: str) -> float:
        """Give the sum of the table called `name`, which is taken to be no less than its noise."""
        return max(float(self.tables[name].sum()), self.deviations[name] * len(self.tables[name]) ** 0.5)


def projected(noisy: Floats, total: float) -> Floats:
    """Return the table nearest to `noisy` that has no negative cells and sums to `total`."""
    ordered = np.sort(noisy, axis=None)[::-1]
    shifts = (np.cumsum(ordered) - total) / np.arange(1, len(ordered) + 1)
    return np.asarray(np.maximum(noisy - shifts[np.flatnonzero(ordered > shifts)[-1]], 0))

"""The tables of a release: their bins, and what has been measured. Nothing here depends on the real trips."""

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock, row_of
from trajsim.data import DaysOff
from trajsim.routing import Paths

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
SOFTENING_S = 2.0  # is added to the times on a road before they are compared, as those on a short one are rough
MOST_SLOWNESS = 2.0  # the logarithm of a time on a road over the expected one is clipped to this, either way
NOMINAL_DATE = dt.date(2024, 1, 1)

# The hours in which each part of the day begins and ends. A day off has the same parts, numbered after these.
PARTS_OF_A_DAY = {"morning_peak": (6, 10), "midday": (10, 15), "evening_peak": (15, 19), "night": (19, 6)}
PARTS = 2 * len(PARTS_OF_A_DAY)
_PART_OF_HOUR = (np.digitize(np.arange(24), [begin for begin, _ in PARTS_OF_A_DAY.values()]) - 1) % len(PARTS_OF_A_DAY)
PART_OF_PERIOD = np.concatenate([_PART_OF_HOUR, len(PARTS_OF_A_DAY) + _PART_OF_HOUR])
PERIOD_OF_PART = np.unique(PART_OF_PERIOD, return_index=True)[1]  # one of each part's own
PEAKS = {"morning_peak": 0, "evening_peak": 2}  # their numbers on a working day
BY_PART = ("pairs_by_part", "ends_by_part", "flows_by_part", "matrix")  # the tables with a cell for each part
OF_ROADS = ("flows", "flows_again", "flows_by_part", "road_paces")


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


class Centre(NamedTuple):
    """What a first model expects of a table, which then holds only how the real trips differ from that.

    Units that drive alike differ from the model by far less than their whole flows, so less noise hides them.
    The table's last cell counts the trips that are left once each unit is clipped, which gives the others their scale.
    """

    places: Ints  # those that are measured, in rising order
    expected: Floats  # (places, parts of the day or 1): what a trip adds on average
    tally: float  # what a trip adds to the last cell


class Estimate(NamedTuple):
    """A table with noise, in the scale of all the trips."""

    cells: Floats
    deviation: float


def _none() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class Measurements:
    """Everything that is learned of one vehicle class: tables with noise, and what was chosen from earlier ones."""

    days: Ints  # the day numbers whose trips count
    days_off: DaysOff = field(default_factory=DaysOff)
    vclass: str = ""  # none stands for all
    cap: int = 1  # no unit counts for more trips than this
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # to which a unit's two means are clipped
    # For each road: its cell in the origins and destinations, its zone, and any zone of the owner's.
    # Quarters and districts are groups of zones, for the pairs of the whole day and for those of its parts.
    place: Ints = field(default_factory=_none)
    zone: Ints = field(default_factory=_none)
    quarter: Ints = field(default_factory=_none)
    district: Ints = field(default_factory=_none)
    own_zone: Ints = field(default_factory=_none)  # the roads that lie in none have the number after the last zone's
    zone_xy: Floats = field(default_factory=lambda: np.empty(0))
    expected_s: Floats = field(default_factory=lambda: np.empty(0))  # (periods, roads), for the roads' paces
    centres: dict[str, Centre] = field(default_factory=dict)
    sensitivities: dict[str, float] = field(default_factory=dict)  # the most that a unit changes a table, in L2 norm
    rhos: dict[str, float] = field(default_factory=dict)
    deviations: dict[str, float] = field(default_factory=dict)
    tables: dict[str, Floats] = field(default_factory=dict)

    @property
    def volume(self) -> float:
        """The trips in all the data."""
        return max(float(self.tables["volume"][0]), 1.0)

    @property
    def days_by_kind(self) -> Ints:
        """The number of its working days, and of its days off."""
        return np.bincount(self.days_off.include(self.days), minlength=2)

    @property
    def hours(self) -> Floats:
        """The share of the trips that depart in each period, by their own table."""
        is_possible = np.repeat(self.days_by_kind > 0, 24)
        noisy = self.tables["hours"][is_possible]
        total = max(noisy.sum(), self.deviations["hours"] * len(noisy) ** 0.5)
        hours = np.zeros(clock.PERIODS)
        hours[is_possible] = projected(noisy, total) / total
        return hours

    @property
    def parts(self) -> Floats:
        """The share of the trips that depart in each part of the day. None is quite 0."""
        return np.bincount(PART_OF_PERIOD, self.hours) + 1e-6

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

    def estimate(self, name: str) -> Estimate:
        """Give the table of trips called `name` in the scale of the volume. One with a centre is (places, parts)."""
        noisy, noise = self.tables[name], self.deviations[name]
        if name not in self.centres:
            return Estimate(noisy * self.volume / self.total(name), noise * self.volume / self.total(name))
        _, expected, tally = self.centres[name]
        scale = self.volume * tally / max(noisy[-1], 2 * noise)
        return Estimate(self.volume * expected + scale * noisy[:-1].reshape(expected.shape), scale * noise)

    def jolted(self, rng: np.random.Generator) -> "Measurements":
        """Give these with as much noise again, from `rng`. How far that moves a model shows what the noise does."""
        noise = {name: rng.normal(0, self.deviations[name], len(cells)) for name, cells in self.tables.items()}
        return replace(
            self, tables={name: cells + noise[name] * (len(cells) > 1) for name, cells in self.tables.items()}
        )

    def visits(self, name: str, paths: Paths) -> tuple[Ints, Ints, Floats, int]:
        """List what some `paths` add to the table called `name`, as columns of path, place and amount.

        Then give its number of places. Real trips and a model's are counted by this alike.
        """
        if name in OF_ROADS:
            path = row_of(paths.offsets)
            amount = trip_weights(paths.sizes)[path]
            if name == "road_paces":  # a trip drives only a part of its first road and of its last
                amount[paths.offsets[:-1]] = amount[paths.offsets[1:] - 1] = 0
            return path, paths.nodes, amount, len(self.place)
        of_road = {
            "origins": self.place, "destinations": self.place, "zone_pairs": self.quarter, "ends_by_part": self.zone,
            "pairs_by_part": self.district, "matrix": self.own_zone,
        }[name].astype(np.int64)  # fmt: skip
        count = int(of_road.max()) + 1
        origin, destination = of_road[paths.origins], of_road[paths.destinations]
        if name == "ends_by_part":
            place, count = np.concatenate([origin, count + destination]), 2 * count
        elif name in ("origins", "destinations"):
            place = origin if name == "origins" else destination
        else:
            place, count = origin * count + destination, count**2
        return np.arange(len(place)) % paths.rows, place, np.ones(len(place)), count


def among(places: Ints, place: Ints) -> tuple[Ints, Ints]:
    """Give the rows of `place` that are among some sorted `places`, and the number of each among those."""
    number = np.full(max(place.max(initial=0), places.max()) + 1, -1, np.int32)
    number[places] = np.arange(len(places))
    rows = np.flatnonzero(number[place] >= 0)
    return rows, number[place[rows]]


def projected(noisy: Floats, total: float) -> Floats:
    """Return the table nearest to `noisy` that has no negative cells and sums to `total`."""
    ordered = np.sort(noisy, axis=None)[::-1]
    shifts = (np.cumsum(ordered) - total) / np.arange(1, len(ordered) + 1)
    return np.asarray(np.maximum(noisy - shifts[np.flatnonzero(ordered > shifts)[-1]], 0))

"""Which tables to ask the curator for, each chosen from the noisy answers before it.

The first round measures the whole day, and a first model is built from it. The second round measures how the real
trips differ from that model: in their flows once more, and by part of the day.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.network import RoadNetwork, Zones, cluster
from trajsim.privacy import tables
from trajsim.privacy.tables import Centre, Measurements, projected
from trajsim.privacy.totals import Survey
from trajsim.routing import Paths

# How the tables share what the totals leave.
_FIRST_ROUND = {
    "origins": 7, "destinations": 7, "zone_pairs": 14, "flows": 24, "hours": 4, "lengths": 2, "pace_by_length": 2,
    "pace_by_hour": 2,
}  # fmt: skip
_SECOND_ROUND = {"flows_again": 68, "pairs_by_part": 5, "ends_by_part": 8}
_FOR_THE_PARTNERS_TABLES = {"matrix": 12, "road_paces": 8}
# These are measured only if they would have so many trips for each deviation of their noise.
_LEAST_SIGNAL = {
    "zone_pairs": 1000.0, "lengths": 120.0, "pace_by_length": 120.0, "pace_by_hour": 120.0, "ends_by_part": 400.0,
}  # fmt: skip
# The flows by part of the day take a share of those that are measured again, in step with a peak's signal.
_PEAK_SIGNAL = 800.0
_BY_PART = (0.2, 0.7)  # with less they are not measured, and they never take more
_ZONES = (100, 200)
_MOST_PLACES = 3000
_DISTRICTS = (4, 16)
_PER_PLACE = 4.0  # deviations of noise, on average
_OTHER_REPEATS = 0.05  # a guess at the chance that two trips of one unit share an hour, a length or a pace
_NORM = 0.55  # times the upper bound of a usual unit's bin; clipping most units a little gives the least noise
_MOST_CELLS = 40_000  # of a table of the second round; it has those of which the first model expects most
_TALLY = 0.35  # of a usual unit's norm goes to the cell that counts its trips
_SLOWNESS = 0.6  # a guess at how far the logarithm of the time on a road strays from the expected one


class UsualUnit(NamedTuple):
    """The unit that a usual trip belongs to. Clipping to its norms affects the accuracy, and never the guarantee."""

    size: float  # its trips
    repeats: float  # the chance that two of them share a road

    def norm(self, chance: float) -> float:
        """Give its norm in a table in which two of its trips share a cell with this `chance`."""
        return math.sqrt(self.size * (1 + (self.size - 1) * chance))

    def bound(self, name: str) -> float:
        """Give its norm in the table called `name`, unless that has a centre."""
        if name in tables.OF_ROADS:
            return math.sqrt(tables.ROADS_PER_TRIP) * self.norm(self.repeats)
        if name == "hours" or name == "lengths" or name.startswith("pace_by_"):
            return self.norm(max(_OTHER_REPEATS, self.repeats))
        return self.norm(self.repeats * max(0.5, min(1, 2 * self.repeats)))


class Rounds:
    """The two rounds of a `survey` whose totals are measured, on a `network`, with any `zones` of the owner's.

    The stronger the signal, the more tables there are, and the finer their places, zones and districts.
    """

    def __init__(self, survey: Survey, network: RoadNetwork, zones: Zones | None) -> None:
        self._survey = survey
        self.network = network
        measured = self.measured = survey.measured
        measured.place = np.zeros(len(network), np.int64)
        self._usual = _usual_unit(survey)
        self._weights: Mapping[str, int] = _FIRST_ROUND | _SECOND_ROUND | (_FOR_THE_PARTNERS_TABLES if zones else {})
        self._share_out(self._weights)
        self._share_out([name for name in self._weights if self._signal(name) >= _LEAST_SIGNAL.get(name, 0)])
        if zones:
            measured.own_zone = np.where(zones.holding < 0, len(zones.names), zones.holding)

    def _share_out(self, names: Collection[str]) -> None:
        whole = sum(self._weights[name] for name in names)
        self._shares = {name: self._survey.share_left * self._weights[name] / whole for name in names}

    def _signal(self, name: str) -> float:
        per_trip = math.sqrt(tables.ROADS_PER_TRIP) if name in tables.OF_ROADS else 1
        return self.measured.volume * per_trip / (self._usual.bound(name) * self._survey.noise(self._shares[name]))

    def first(self) -> None:
        """Measure the whole day's tables."""
        measured, network, shares = self.measured, self.network, self._shares
        roads = np.flatnonzero(network.allowed)
        places = int(np.clip(self._signal("origins") / _PER_PLACE, 2, _MOST_PLACES))
        if places >= min(len(roads) / 8, _MOST_PLACES):
            measured.place[roads] = np.arange(len(roads))
        else:
            measured.place[roads] = cluster(network.centre_xy[roads], np.ones(len(roads)), places, 0)[0]
        for name in ("origins", "destinations"):
            self._survey.ask(name, shares[name], self._usual.bound(name))
        quarters = math.sqrt(self._signal("zone_pairs") / 2) if "zone_pairs" in shares else 1
        districts = np.clip(math.sqrt(self._signal("pairs_by_part") / tables.PARTS), *_DISTRICTS)
        trip_ends = trip_end_weights(measured, network).sum(axis=0)
        measured.zone, measured.zone_xy = cluster(network.centre_xy, trip_ends, int(np.clip(quarters, *_ZONES)), 0)
        of_zones = np.bincount(measured.zone, trip_ends, len(measured.zone_xy)) + 1e-9
        measured.quarter, measured.district = (
            cluster(measured.zone_xy, of_zones, int(count), 0)[0][measured.zone] for count in (quarters, districts)
        )
        for name in _FIRST_ROUND:
            if name in shares and name not in measured.tables:
                self._survey.ask(name, shares[name], self._usual.bound(name))

    def second(self, drawn: Paths, expected_s: Floats) -> None:
        """Measure how the real trips differ from those `drawn` from the first model, and from its `expected_s`."""
        measured, usual = self.measured, self._usual
        measured.expected_s = expected_s
        peak = float(measured.parts[list(tables.PEAKS.values())].max())
        by_part = min(self._signal("flows_again") * peak / _PEAK_SIGNAL, _BY_PART[1])
        if by_part >= _BY_PART[0]:
            self._shares["flows_by_part"] = by_part * self._shares["flows_again"]
            self._shares["flows_again"] *= 1 - by_part
        common = _centre_on("flows_again", measured, drawn)[1]
        # What all units share is taken out by the centre. It counts twice, as too low a bound costs less than too high.
        norm = usual.norm(max(usual.repeats - 2 * float(np.sum(common**2)) / tables.ROADS_PER_TRIP, 0))
        for name in [name for name in self._shares if name not in measured.tables]:
            places, expected, of_a_trip = _centre_on(name, measured, drawn)
            if name == "road_paces":
                expected, of_a_trip = 0 * expected, _SLOWNESS * of_a_trip
            bound = norm * of_a_trip * math.hypot(1, _TALLY)
            measured.centres[name] = Centre(places, expected, _TALLY * norm * of_a_trip / usual.size)
            self._survey.ask(name, self._shares[name], bound)


def _centre_on(name: str, measured: Measurements, drawn: Paths) -> tuple[Ints, Floats, float]:
    """Give the places of the table called `name`, what one of the `drawn` trips adds to them, and its norm."""
    _, place, amount, count = measured.visits(name, drawn)
    parts = measured.parts if name in tables.BY_PART else np.ones(1)
    most = _MOST_CELLS // len(parts)
    places = np.arange(count) if count <= most else np.unique(place)
    expected = np.bincount(np.searchsorted(places, place), amount, len(places)) / drawn.rows
    chosen = np.sort(np.argsort(-expected, kind="stable")[:most])
    squares = np.sum(amount[np.isin(place, places[chosen])] ** 2) / drawn.rows
    return places[chosen], np.outer(expected[chosen], parts), math.sqrt(squares)


def _usual_unit(survey: Survey) -> UsualUnit:
    """Find the usual unit of a `survey`. The norm of its flows shows how often it repeats itself."""
    measured = survey.measured
    units = measured.tables["units"] * (measured.tables["units"] > 3.5 * measured.deviations["units"])
    trips = units * tables.UNIT_SIZES
    size = 0.72 * float(np.exp(trips @ np.log(tables.UNIT_SIZES) / trips.sum()))
    if size <= 1:
        return UsualUnit(1, 0)
    weight = survey.histogram("flow_norms")
    norm = _NORM * float(np.exp(weight @ np.log(tables.FLOW_NORMS) / weight.sum()))
    return UsualUnit(size, float(np.clip((norm**2 / tables.ROADS_PER_TRIP - size) / size**2, 0, 1)))


def trip_end_weights(measured: Measurements, network: RoadNetwork) -> Floats:
    """Return the `measured` origins and destinations on each road of `network`, in the shape (2, roads)."""
    return np.stack([_per_road(measured, network, name) for name in ("origins", "destinations")])


def _per_road(measured: Measurements, network: RoadNetwork, name: str) -> Floats:
    """Spread a table of places over their roads. Where the noise may be all there is, trips are shared evenly."""
    allowed = network.allowed
    counts = projected(measured.tables[name], measured.total(name))
    roads = np.maximum(np.bincount(measured.place[allowed], minlength=len(counts)), 1)
    per_road = (counts / roads)[measured.place] * allowed
    doubt = min(0.1, 1e-3 + measured.deviations[name] * len(counts) ** 0.5 / measured.total(name))
    return np.asarray(per_road + doubt * per_road.sum() * allowed / allowed.sum())

"""Which tables to ask the curator for, each chosen from the noisy answers before it."""

import math
from collections.abc import Collection

import numpy as np

from trajsim._support import Floats
from trajsim.network import RoadNetwork, cluster
from trajsim.privacy import tables
from trajsim.privacy.tables import Measurements, projected
from trajsim.privacy.totals import Survey, measure_dates, measure_totals

# How the tables share what the totals leave.
_WEIGHTS = {
    "origins": 7, "destinations": 7, "zone_pairs": 18, "flows": 68, "hours": 3, "lengths": 2, "pace_by_length": 2,
    "pace_by_hour": 2,
}  # fmt: skip
# These are measured only if they would have so many trips for each deviation of their noise.
_LEAST_SIGNAL = {"zone_pairs": 1000.0, "lengths": 120.0, "pace_by_length": 120.0, "pace_by_hour": 120.0}
_MOST_ZONES = 200
_MOST_PLACES = 3000
_PER_PLACE = 4.0  # deviations of noise, on average
_OTHER_REPEATS = 0.1  # a guess at the chance that two trips of one unit share an hour, a length or a pace
_NORM = 0.55  # times the upper bound of a usual unit's bin; clipping most units a little gives the least noise


def measure_all(survey: Survey, network: RoadNetwork) -> Measurements:
    """Measure every table of a `survey`, and give them with the bounds and zones that were chosen from them.

    The stronger the signal, the more tables there are, and the finer their places and zones.
    """
    measured = survey.measured
    measure_totals(survey)
    if not measured.period:
        measure_dates(survey)
    bounds = _sensitivities(survey)
    shares = _shares(survey, _WEIGHTS)

    def signal(name: str) -> float:
        return measured.volume / (bounds[name] * survey.noise(shares[name]))

    shares = _shares(survey, [name for name in shares if signal(name) >= _LEAST_SIGNAL.get(name, 0)])
    roads = np.flatnonzero(network.allowed)
    places = int(np.clip(signal("origins") / _PER_PLACE, 2, _MOST_PLACES))
    measured.place = np.zeros(len(network), np.int64)
    if places >= min(len(roads) / 8, _MOST_PLACES):
        measured.place[roads] = np.arange(len(roads))
    else:
        measured.place[roads] = cluster(network.centre_xy[roads], np.ones(len(roads)), places, 0)[0]
    for name in ("origins", "destinations"):
        survey.ask(name, shares[name], bounds[name])
    zones = int(np.clip(math.sqrt(signal("zone_pairs") / 2), 2, _MOST_ZONES)) if "zone_pairs" in shares else 0
    trip_ends = trip_end_weights(measured, network).sum(axis=0)
    measured.zone, measured.centres = cluster(network.centre_xy, trip_ends, zones or _MOST_ZONES // 2, 0)
    for name, share in shares.items():
        if name not in measured.tables:
            survey.ask(name, share, bounds[name])
    return measured


def _shares(survey: Survey, names: Collection[str]) -> dict[str, float]:
    return {name: survey.share_left * _WEIGHTS[name] / sum(map(_WEIGHTS.__getitem__, names)) for name in names}


def _sensitivities(survey: Survey) -> dict[str, float]:
    """Choose the norm that each table clips a unit to. It affects the accuracy, and never the guarantee.

    That of the flows is the one which the unit of a usual trip has. It also shows how often a unit repeats itself.
    """
    measured = survey.measured
    units = measured.tables["units"] * (measured.tables["units"] > 3.5 * measured.deviations["units"])
    trips = units * tables.UNIT_SIZES
    size = 0.72 * float(np.exp(trips @ np.log(tables.UNIT_SIZES) / trips.sum()))
    if size <= 1:
        return dict.fromkeys(_WEIGHTS, 1.0) | {"flows": math.sqrt(tables.ROADS_PER_TRIP)}
    weight = survey.histogram("flow_norms")
    norm = _NORM * float(np.exp(weight @ np.log(tables.FLOW_NORMS) / weight.sum()))
    repeats = float(np.clip((norm**2 / tables.ROADS_PER_TRIP - size) / size**2, 0, 1))

    def bound(chance: float) -> float:
        return math.sqrt(size * (1 + (size - 1) * chance))

    ends = bound(repeats * max(0.5, min(1, 2 * repeats)))
    others = bound(max(_OTHER_REPEATS, repeats))
    return dict.fromkeys(_WEIGHTS, others) | {"flows": norm, "origins": ends, "destinations": ends, "zone_pairs": ends}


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

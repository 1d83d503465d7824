"""Which tables to ask the curator for, each chosen from the noisy answers before it."""

import math
from collections.abc import Callable

import numpy as np

from trajsim._support import Floats, TrajsimError
from trajsim.network import RoadNetwork, cluster
from trajsim.privacy import tables
from trajsim.privacy.noise import deviation
from trajsim.privacy.tables import FIRST_LOOK, SHARES, Measurements, projected

_LEAST_SIGNAL = 100.0  # trips per deviation of the noise on a pair of zones; below it, a release is mostly noise
_SURE = 3.0  # deviations
_MOST_ZONES = 200
_MOST_PLACES = 3000

Measure = Callable[[str, float, Measurements], None]


class MostlyNoise(TrajsimError):
    """The first look found too little data for the budget. Only that look has been spent."""


def survey(measure: Measure, network: RoadNetwork, unit: str, rho: float, period: range | None) -> Measurements:
    """Spend `rho` on the tables."""
    shares = dict(SHARES)
    if period:
        shares["flows"] += shares.pop("dates")
    rhos = {name: rho * share * (1 - 1e-9) for name, share in shares.items()}
    known = Measurements(1, period)
    measure(FIRST_LOOK, rhos[FIRST_LOOK], known)
    units = known.tables[FIRST_LOOK] * (known.tables[FIRST_LOOK] > _SURE * known.deviations[FIRST_LOOK])
    sizes = np.ceil(0.75 * tables.UNIT_SIZES)
    if unit != "trip" and units.any():
        known.usual_trips = int(sizes[np.searchsorted(np.cumsum(units), units.sum() / 2)])
    trips = float(units @ np.minimum(sizes, known.usual_trips))

    def signal(name: str) -> float:
        return trips / deviation(tables.sensitivity(name, known.usual_trips), rhos[name])

    if signal("zone_pairs") < _LEAST_SIGNAL:
        more = f"about {math.ceil(_LEAST_SIGNAL / signal('zone_pairs'))} times" if trips else "many times"
        smaller = "" if unit == "trip" else ", or a smaller `unit`"
        raise MostlyNoise(
            f"The release would be mostly noise (finding that out cost {SHARES[FIRST_LOOK]:.0%} of its charge); "
            f"it needs {more} the {unit}s or the epsilon{smaller}."
        )

    roads = np.flatnonzero(network.allowed)
    places = int(signal("origins") / 2)
    known.place = np.zeros(len(network), np.int64)
    if places >= min(len(roads) / 8, _MOST_PLACES):
        known.place[roads] = np.arange(len(roads))
    else:
        known.place[roads] = cluster(network.centre_xy[roads], np.ones(len(roads)), places, 0)[0]
    for name in ("origins", "destinations"):
        measure(name, rhos[name], known)
    busy = sum(end_weights(known, network, name) for name in ("origins", "destinations"))
    zones = int(np.clip(math.sqrt(signal("zone_pairs") / 2), 2, _MOST_ZONES))
    known.zone, known.centres = cluster(network.centre_xy, np.asarray(busy), zones, 0)
    for name in rhos.keys() - known.tables.keys():
        measure(name, rhos[name], known)
    return known


def end_weights(known: Measurements, network: RoadNetwork, name: str) -> Floats:
    """The origins or destinations on each road. Where the noise may be all there is, they are shared evenly."""
    noisy = known.tables[name]
    noise = known.deviations[name]
    allowed = network.allowed
    counts = projected(noisy, max(noisy.sum(), noise * math.sqrt(len(noisy))))
    per_road = (counts / np.maximum(np.bincount(known.place[allowed], minlength=len(counts)), 1))[known.place] * allowed
    return np.asarray(per_road + 1e-3 * per_road.sum() * allowed / allowed.sum())

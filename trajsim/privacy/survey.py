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
_SIGNIFICANT = 3.0  # standard deviations of the noise, which a count of units must pass to be believed
_MOST_ZONES = 200
_MOST_PLACES = 3000

Measure = Callable[[str, float, Measurements], None]


class MostlyNoise(TrajsimError):
    """The first look found too little data for the budget. Only that look has been spent."""


def survey(measure: Measure, network: RoadNetwork, unit: str, rho: float, period: range | None) -> Measurements:
    """Measure every table. The stronger the signal, the finer the places and zones.

    Args:
        measure: The curator's `measure`, which is the only way to the real trips.
        network: The road network.
        unit: The privacy unit.
        rho: What all the tables together may cost.
        period: The day numbers of the data, if they are public.

    Returns:
        The noisy tables, and the bounds and zones chosen from them.
    """
    shares = dict(SHARES)
    if period:
        shares["flows"] += shares.pop("dates")
    rhos = {name: rho * share * (1 - 1e-9) for name, share in shares.items()}
    measured = Measurements(1, period)
    measure(FIRST_LOOK, rhos[FIRST_LOOK], measured)
    units = measured.tables[FIRST_LOOK] * (measured.tables[FIRST_LOOK] > _SIGNIFICANT * measured.deviations[FIRST_LOOK])
    sizes = np.ceil(0.75 * tables.UNIT_SIZES)
    if unit != "trip" and units.any():
        measured.usual_trips = int(sizes[np.searchsorted(np.cumsum(units), units.sum() / 2)])
    trips = float(units @ np.minimum(sizes, measured.usual_trips))

    def signal(name: str) -> float:
        return trips / deviation(tables.sensitivity(name, measured.usual_trips), rhos[name])

    if signal("zone_pairs") < _LEAST_SIGNAL:
        more = f"about {math.ceil(_LEAST_SIGNAL / signal('zone_pairs'))} times" if trips else "many times"
        smaller = "" if unit == "trip" else ", or a smaller `unit`"
        raise MostlyNoise(
            f"The release would be mostly noise (finding that out cost {SHARES[FIRST_LOOK]:.0%} of its charge); "
            f"it needs {more} the {unit}s or the epsilon{smaller}."
        )

    roads = np.flatnonzero(network.allowed)
    places = int(signal("origins") / 2)
    measured.place = np.zeros(len(network), np.int64)
    if places >= min(len(roads) / 8, _MOST_PLACES):
        measured.place[roads] = np.arange(len(roads))
    else:
        measured.place[roads] = cluster(network.centre_xy[roads], np.ones(len(roads)), places, 0)[0]
    for name in ("origins", "destinations"):
        measure(name, rhos[name], measured)
    trip_ends = trip_end_weights(measured, network).sum(axis=0)
    zones = int(np.clip(math.sqrt(signal("zone_pairs") / 2), 2, _MOST_ZONES))
    measured.zone, measured.centres = cluster(network.centre_xy, trip_ends, zones, 0)
    for name in rhos.keys() - measured.tables.keys():
        measure(name, rhos[name], measured)
    return measured


def trip_end_weights(measured: Measurements, network: RoadNetwork) -> Floats:
    """Return the `measured` origins and destinations on each road of `network`, in the shape (2, roads)."""
    return np.stack([_per_road(measured, network, name) for name in ("origins", "destinations")])


def _per_road(measured: Measurements, network: RoadNetwork, name: str) -> Floats:
    """Spread a table of places over their roads. Where the noise may be all there is, trips are shared evenly."""
    noisy = measured.tables[name]
    noise = measured.deviations[name]
    allowed = network.allowed
    counts = projected(noisy, max(noisy.sum(), noise * math.sqrt(len(noisy))))
    per_road = (counts / np.maximum(np.bincount(measured.place[allowed], minlength=len(counts)), 1))[
        measured.place
    ] * allowed
    return np.asarray(per_road + 1e-3 * per_road.sum() * allowed / allowed.sum())

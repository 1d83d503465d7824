"""Each driver's factor on the speed limit, chosen as SUMO would choose it.

SUMO draws it from one stream of random numbers for the vehicles of files, and from another for those added live. In a
scenario that has vehicles of its own, the two ways agree only if ours draw from neither.
"""

import re

import numpy as np

from trajsim._support import Floats
from trajsim.readers.routes.sumo_types import VehicleType

_USUAL_DEVIATION = 0.1
_DEVIATIONS = {
    **dict.fromkeys(("truck", "trailer", "coach", "delivery", "taxi"), 0.05),
    **dict.fromkeys(("bus", "emergency", "authority", "army", "tram", "subway", "cable_car"), 0.0),
    **dict.fromkeys(("rail", "rail_urban", "rail_electric", "rail_fast"), 0.0),
}
_BOUNDS = (0.2, 2.0)


def speed_factors(kind: VehicleType, chance: Floats, default_deviation: float) -> Floats:
    """Give the factors of vehicles of one `kind` by their `chance`. A `default_deviation` counts if it is 0 or more."""
    from scipy.special import ndtri

    usual = default_deviation if default_deviation >= 0 else _DEVIATIONS.get(kind.vclass, _USUAL_DEVIATION)
    given = [float(each) for each in re.findall(r"-?[\d.]+", kind.speed_factor)]
    mean, deviation, low, high = [*given, *[1.0, usual, *_BOUNDS][len(given) :]][:4]
    deviation = float(kind.speed_deviation or deviation)
    return np.asarray(
        np.clip(mean + deviation * ndtri(chance.clip(1e-4, 1 - 1e-4)), min(low, mean), max(high, mean)).round(2)
    )

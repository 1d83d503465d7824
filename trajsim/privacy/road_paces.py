"""Each road's own pace, as far as it stands out of the noise."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats
from trajsim.network import RoadNetwork
from trajsim.privacy.tables import SOFTENING_S, Estimate, Measurements
from trajsim.routing import Paths

_SPREAD = (0.3, 0.7)  # the least and the most that the logarithms of the roads' paces are taken to differ
_NO_CHANCE = 3.0  # deviations; a road that is further off has a pace of its own
_FASTEST = 0.7  # of the free-flow time


class RoadPaces(NamedTuple):
    """The time on each road, and how well that is known."""

    seconds: Floats  # (periods, roads)
    deviation: Floats  # of the logarithm of each road's


def road_paces(measured: Measurements, flows: Estimate, drawn: Paths, network: RoadNetwork) -> RoadPaces:
    """Move the first model's times on a `network` towards the `measured` ones, the further the larger the `flows`.

    Some trips `drawn` from the model show what share of a road's flow drives all of it, and so was timed.
    """
    sums, noise = measured.estimate("road_paces")
    roads = measured.centres["road_paces"].places
    timed, passing = (np.bincount(*measured.visits(name, drawn)[1:])[roads] for name in ("road_paces", "flows"))
    flow = np.maximum(flows.cells[roads] * (timed + 1) / (passing + 1), 1e-3 * noise)
    flow *= np.where(flows.cells[roads] > 2 * flows.deviation, 1, 1e-3)  # else the flow itself may be noise
    slowness, variance = sums[:, 0] / flow, (noise / flow) ** 2
    weight = 1 / (variance + _SPREAD[0] ** 2) ** 2
    level = np.average(slowness, weights=np.sqrt(weight))
    usual = np.clip(np.average((slowness - level) ** 2 - variance, weights=weight), *np.square(_SPREAD))
    spread = np.full(len(network), usual)
    spread[roads] = np.maximum(spread[roads], (slowness - level) ** 2 - _NO_CHANCE**2 * variance)
    trust = np.zeros(len(network))
    trust[roads] = spread[roads] / (spread[roads] + variance)
    change = np.full(len(network), level)
    change[roads] += trust[roads] * (slowness - level)
    seconds = (measured.expected_s.astype(np.float32) + SOFTENING_S) * np.exp(change) - SOFTENING_S
    seconds = np.maximum(seconds, _FASTEST * network.free_flow_s).clip(0.01, 60_000)
    return RoadPaces(seconds.astype(np.float16), np.sqrt((1 - trust) * spread))

"""A sample of the usual day's trips around the present time, which moves on with the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from trajsim._support import Floats, Ints
from trajsim.data import Trips
from trajsim.network import RoadNetwork
from trajsim.planning.calibration.terms import one_of

Sampler = Callable[[int, int], tuple[Trips, Floats, float]]
BLOCK_S = 1800
_NEAR_S = 1200.0  # a trip's route stands for those that depart so much earlier or later
_HALVINGS = (1, 2, 3, 4)  # of the map, into the squares that have terms
_OF_ORIGINS = (0.3, 0.25, 0.2, 0.15)  # the deviation of the log of a square's trips
_OF_DESTINATIONS = (0.15, 0.15, 0.1, 0.1)


@dataclass(frozen=True)
class Sample:
    """Some trips of the usual day. Times are seconds since the first midnight."""

    trips: Trips
    depart_s: Floats
    weight: Floats  # the usual trips that each stands for

    def prior(self, bounds_s: Floats) -> Floats:
        """Give the usual trips on each route between each two `bounds_s`, as (routes, slices)."""
        middle_s = (bounds_s[1:] + bounds_s[:-1]) / 2
        near = (1 - np.abs(self.depart_s[:, None] - middle_s) / _NEAR_S).clip(0) * self.weight[:, None]
        totals = np.histogram(self.depart_s, bounds_s, weights=self.weight)[0]
        return np.asarray(near * (totals / near.sum(axis=0).clip(1e-30)), np.float32)

    @cached_property
    def squares(self) -> tuple[csr_array, Floats]:
        """Which squares each trip begins and ends in, as (routes, terms), and the deviation of each term."""
        ends = (self.trips.first_edge, _OF_ORIGINS), (self.trips.last_edge, _OF_DESTINATIONS)
        blocks = [
            (one_of(_square(self.trips.network, halvings)[roads], count=4**halvings), deviation)
            for roads, deviations in ends
            for halvings, deviation in zip(_HALVINGS, deviations, strict=True)
        ]
        deviation = np.concatenate([np.full(block.shape[1], each) for block, each in blocks])
        return csr_array(hstack([block for block, _ in blocks])), deviation


def _square(network: RoadNetwork, halvings: int) -> Ints:
    """Number the square of each road of a `network`, whose map is cut by so many `halvings` each way."""
    shares = np.arange(1, 2**halvings) / 2**halvings
    column, row = (np.digitize(axis, np.quantile(axis[network.allowed], shares)) for axis in network.centre_xy.T)
    return np.asarray(column * 2**halvings + row)


class UsualDay:
    """Keeps the trips that a `sampler` gives for each half hour, for as long as they are needed."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._blocks: dict[int, tuple[Trips, Floats, float]] = {}
        self._joined: dict[range, Sample] = {}

    def around(self, begin_s: float, end_s: float) -> Sample:
        """Give the trips that stand for those which depart from `begin_s` to `end_s`."""
        numbers = range(int((begin_s - _NEAR_S) // BLOCK_S), int((end_s + _NEAR_S) // BLOCK_S) + 1)
        if numbers not in self._joined:
            for number in set(numbers) - self._blocks.keys():
                self._blocks[number] = self._sampler(number * BLOCK_S, (number + 1) * BLOCK_S)
            trips, depart_s, weight = zip(*(self._blocks[number] for number in numbers), strict=True)
            weights = np.repeat(weight, list(map(len, trips)))
            joined = Trips.concat([each for each in trips if len(each)] or trips[:1])
            self._joined[numbers] = Sample(joined, np.concatenate(depart_s), weights)
        return self._joined[numbers]

    def forget_before(self, time_s: float) -> None:
        """Let go of the trips that stand for none after `time_s`."""
        first = (time_s - _NEAR_S) // BLOCK_S
        self._blocks = {number: each for number, each in self._blocks.items() if number >= first}
        self._joined = {numbers: each for numbers, each in self._joined.items() if numbers.start >= first}

"""A sample of where a segment's trips go, from which a forecast learns."""

from typing import NamedTuple

import numpy as np

from trajsim._support import PERIODS, Floats, Ints
from trajsim.models.segments import Segment

_SIZE = 200_000
_FOR_A_ROAD = 200  # so a small network needs fewer


class Sample(NamedTuple):
    """The ends of trips in every period that has any."""

    ends: Ints  # (2, trips), on the segment's own network
    period: Ints
    weight: Floats  # the trips that each stands for on an average day, but for a decline
    chance: Floats  # that it is still made after an earlier forecast of a decline

    @classmethod
    def of(cls, segment: Segment, seed: int) -> "Sample":
        """Draw the trips of a `segment` by a `seed`. They are the same on every scheme of one model."""
        first, changes = segment.before_any_scheme()
        departures = segment.departures
        by_hour = departures.rate.reshape(len(departures.rate), 24, -1).sum(axis=2)
        is_of_kind = np.eye(2)[departures.is_off].T
        trips = (is_of_kind * (departures.days + 1e-6) / departures.days.sum() @ by_hour).ravel()
        on_its_days = (is_of_kind / is_of_kind.sum(axis=1, keepdims=True).clip(1) @ by_hour).ravel()
        size = min(_SIZE, _FOR_A_ROAD * len(first.network))
        sizes = np.ceil(size * on_its_days / max(on_its_days.sum(), 1e-9)).astype(np.int64)
        period = np.repeat(np.arange(PERIODS), sizes)
        ends: Ints = np.zeros((2, 0), np.int64)
        if len(period):
            ends = first.demand.draw(first.route_choice, period, np.random.default_rng(segment.own_seed(seed)))
        for each in changes:
            ends = each.serving[[[0], [1]], ends]
        return cls(ends, period, (trips / sizes.clip(1))[period], segment.chance_kept(ends))

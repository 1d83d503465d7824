"""`Tally`: what matching has counted. Those of different tracks add up to that of them all."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from trajsim._support import Ints
from trajsim.matching import cutting

LONGEST_INTERVAL_S = 3600  # a longer gap says nothing about how often a receiver reports


@dataclass(frozen=True)
class Tally:
    """Sums over some tracks, from which a run is reported and judged."""

    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # rows that never reached the matcher, by cause
    statuses: Counter[int] = field(default_factory=Counter)  # the others, by their status of `cutting`
    tracks: int = 0
    tracks_with_a_trip: int = 0
    tracks_cut: int = 0
    trips: int = 0
    driven_m: float = 0
    whole_roads_m: float = 0  # the same, with all of each trip's first and last road
    driven_s: float = 0
    waypoints: int = 0  # that lie on routes
    closeness: float = 0  # of those to their roads
    seen_m: float = 0  # of driving on the map, in straight lines from fix to fix
    lost_m: float = 0  # of those, what no route has
    guessed_legs: int = 0  # that are too short for their fixes or their roads
    guessed_m: float = 0
    hidden_moves: int = 0  # fixes that were taken for noise at a standstill, and may show a drive
    # By whole seconds, the intervals between two waypoints in which the vehicle moved.
    intervals: Ints = field(default_factory=lambda: np.zeros(LONGEST_INTERVAL_S + 1, np.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def matched(self) -> int:
        """The rows that lie on trips."""
        return self.statuses[cutting.USED]

    @property
    def left_out(self) -> Counter[str]:
        """The other rows, by cause."""
        return self.dropped + Counter({cause: self.statuses[status] for status, cause in cutting.CAUSES.items()})

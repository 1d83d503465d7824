"""`Tally`: what matching has counted. Those of different tracks add up to that of them all."""

from collections import Counter
from dataclasses import dataclass, field

from trajsim.matching import cutting


@dataclass(frozen=True)
class Tally:
    """Sums over some tracks, from which a run is reported and judged."""

    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # rows that never reached the matcher, by cause
    statuses: Counter[int] = field(default_factory=Counter)  # the others, by their status of `cutting`
    tracks: int = 0
    lone_fixes: int = 0  # tracks of one fix, which show no line
    tracks_with_a_trip: int = 0
    tracks_cut: int = 0
    trips: int = 0
    driven_m: float = 0
    route_m: float = 0  # the same from first fix to last, and not between the middles of their roads
    outer_m: float = 0  # of those, what lies before the middle of a run's first road or after that of its last
    driven_s: float = 0
    waypoints: int = 0  # that lie on routes
    closeness: float = 0  # of those to their roads
    doubts: Counter[str] = field(default_factory=Counter)  # metres, by the causes of `doubt`
    hidden_moves: int = 0  # fixes that were taken for noise at a standstill, and may show a drive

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

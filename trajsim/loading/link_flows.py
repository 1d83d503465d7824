"""`LinkFlows`: what came of putting some trips onto the network."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, has_next, offsets_of, row_sums
from trajsim.data import Trips

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class LinkFlows:
    """The vehicles, delay and queue of each road and turn through time, as one engine found them.

    Attributes:
        trips: The trips in their order, with the engine's times. The first road's time holds the wait to enter the
            network. A trip that had not arrived when the run ended leaves all its further roads at that moment.
        waiting_s: For each trip, how long it waited to enter the network.
        is_reached: For each road of each trip, whether the vehicle got onto it.
        has_arrived: For each trip, whether it reached its destination.
        figures: The engine, and its verdict on the traffic.
        inside_s: For some turns, by their two roads, the mean wait for a gap within the junction. SUMO's times have
            that wait on the road after the turn. It is empty unless it was asked for.
    """

    trips: Trips
    waiting_s: Floats
    is_reached: Bools
    has_arrived: Bools
    figures: dict[str, Any] = field(default_factory=dict)
    inside_s: dict[tuple[int, int], float] = field(default_factory=dict)

    @classmethod
    def as_timed(cls, trips: Trips) -> "LinkFlows":
        """Count some `trips` at the times that they have, with no engine."""
        return cls(trips, np.zeros(len(trips)), np.ones(len(trips.edges), np.bool_), np.ones(len(trips), np.bool_))

    @classmethod
    def of_a_run(cls, trips: Trips, entered_s: Floats, exit_s: Floats, end_s: Floats, **figures: Any) -> "LinkFlows":
        """Gather what an engine saw. All its times count from each trip's departure.

        Args:
            trips: The trips, on the routes that were driven.
            entered_s: When each entered the network; NaN if it never did.
            exit_s: When it left each of its roads; NaN if it never did.
            end_s: When the run ended, or took it off the network.
            **figures: The engine, and its verdict.

        Returns:
            The flows.
        """
        is_left = np.isfinite(exit_s)
        is_reached = np.roll(is_left, 1)
        is_reached[trips.offsets[:-1]] = np.isfinite(entered_s)
        exit_s = np.where(is_left, exit_s, np.repeat(end_s, trips.sizes)).astype(np.float32)
        waiting_s = np.where(np.isfinite(entered_s), entered_s, end_s)
        has_arrived = is_left[trips.offsets[1:] - 1]
        figures["trips_that_did_not_arrive"] = int(np.sum(~has_arrived))
        return cls(replace(trips, exit_s=exit_s), waiting_s, is_reached, has_arrived, figures)

    @property
    def vehicle_hours(self) -> float:
        """The hours of all trips, with their waits to enter the network."""
        return float(self.trips.duration_s.sum(dtype=float)) / 3600

    @cached_property
    def delay_s(self) -> Floats:
        """For each road of each trip, the seconds on it beyond those at the speed limit. It is less for the fast."""
        trips = self.trips
        delay_s = (trips.exit_s - trips.enter_s - trips.network.free_flow_s[trips.edges]) * self.is_reached
        delay_s[trips.offsets[:-1]] -= self.waiting_s * self.is_reached[trips.offsets[:-1]]
        return np.asarray(delay_s, np.float32)

    @property
    def total_delay_s(self) -> float:
        """The delay of all trips, with their waits to enter the network."""
        return float(self.delay_s.sum(dtype=float) + self.waiting_s.sum())

    def driven(self) -> Trips:
        """Give the trips that entered the network, as far as they came, and with the moments at which they entered."""
        trips = self.trips
        sizes = row_sums(self.is_reached, trips.offsets).astype(np.int64)
        exit_s = trips.exit_s - np.repeat(self.waiting_s, trips.sizes)
        return replace(
            trips,
            depart_ms=trips.depart_ms + np.rint(1000 * self.waiting_s).astype(np.int64),
            edges=trips.edges[self.is_reached],
            offsets=offsets_of(sizes),
            exit_s=exit_s[self.is_reached].astype(np.float32),
        )[sizes > 0]

    def roads(self, interval_s: int = 900, zero_ms: int | None = None, *, with_queues: bool = True) -> "pd.DataFrame":
        """Give a row for each road and interval with traffic. A vehicle counts when it is half way along.

        Args:
            interval_s: The length of an interval.
            zero_ms: The instant at which interval 0 begins. By default, intervals are those of the clock.
            with_queues: Whether to work out the queues, which takes most of the time.

        Returns:
            The columns `interval`, `road`, `vehicles`, `departed` (those of them that began their trip there), their
            mean `delay_s`, and `queue`: the most vehicles that were on the road and overdue at once.
        """
        enter_s, exit_s = self._times(interval_s, zero_ms)
        return self._table(self.is_reached, (enter_s + exit_s) / 2, interval_s, exit_s if with_queues else None)

    def turns(self, interval_s: int = 900, zero_ms: int | None = None, *, with_queues: bool = True) -> "pd.DataFrame":
        """Give a row for each turn and interval with traffic. A vehicle counts when it takes the turn.

        Args:
            interval_s: The length of an interval.
            zero_ms: The instant at which interval 0 begins. By default, intervals are those of the clock.
            with_queues: Whether to work out the queues, which takes most of the time.

        Returns:
            The columns `interval`, `road`, `to_road`, `vehicles`, their mean `delay_s` on the road before the turn,
            and `queue`: the most of them that were overdue there at once.
        """
        trips = self.trips
        exit_s = self._times(interval_s, zero_ms)[1]
        is_taken = self.turn_taken() >= 0
        return self._table(is_taken, exit_s, interval_s, exit_s if with_queues else None, np.roll(trips.edges, -1))

    def turn_taken(self) -> Ints:
        """Number the turn by which each trip left each of its roads, as road * roads + next road, or give -1."""
        edges = self.trips.edges.astype(np.int64)
        is_taken = has_next(self.trips.offsets) & np.roll(self.is_reached, -1)
        return np.where(is_taken, edges * len(self.trips.network) + np.roll(edges, -1), -1)

    def _times(self, interval_s: int, zero_ms: int | None) -> tuple[Floats, Floats]:
        """Give the seconds since `zero_ms` at which each road of each trip is entered and left."""
        trips = self.trips
        if not interval_s > 0:
            raise TrajsimError(f"An interval of {interval_s!r} s is none; make it above 0.")
        if zero_ms is None:
            zero_ms = int(trips.depart_ms.min()) // (1000 * interval_s) * (1000 * interval_s) if len(trips) else 0
        depart_s = np.repeat((trips.depart_ms - zero_ms) / 1000, trips.sizes)
        enter_s = depart_s + trips.enter_s
        enter_s[trips.offsets[:-1]] += self.waiting_s
        return enter_s, depart_s + trips.exit_s

    def _table(
        self, rows: Bools, time_s: Floats, interval_s: int, exit_s: Floats | None, to_road: Ints | None = None
    ) -> "pd.DataFrame":
        """Add up the passes in some `rows` by the interval of their `time_s`, their road and any `to_road`.

        With their `exit_s`, it also has the queues.
        """
        import pandas as pd

        roads = len(self.trips.network)
        place = self.trips.edges[rows].astype(np.int64) * roads + (0 if to_road is None else to_road[rows])
        interval = np.floor(time_s[rows] / interval_s).astype(np.int64)
        group, keys = pd.factorize(interval * roads**2 + place, sort=True)
        vehicles = np.bincount(group)
        table = {"interval": keys // roads**2, "road": keys // roads % roads}
        if to_road is None:
            is_first = np.roll(~has_next(self.trips.offsets), 1)[rows]
            table |= {"vehicles": vehicles, "departed": np.bincount(group[is_first], minlength=len(keys))}
        else:
            table |= {"to_road": keys % roads, "vehicles": vehicles}
        delay_s = self.delay_s[rows]
        table["delay_s"] = (np.bincount(group, delay_s) / vehicles).astype(np.float32)
        if exit_s is not None:
            table["queue"] = np.zeros(len(keys), np.int64)
            np.maximum.at(table["queue"], group, overdue(place, exit_s[rows] - delay_s.clip(0), exit_s[rows]))
        return pd.DataFrame(table)


def overdue(place: Ints, due_s: Floats, exit_s: Floats) -> Ints:
    """For each pass of a `place`, count those that were overdue there when it was due, by `due_s` and `exit_s`."""
    apart_s = np.unique(place, return_inverse=True)[1] * (np.ptp(np.append(exit_s, due_s)) + 1 if len(place) else 0)
    due, left = apart_s + due_s, apart_s + exit_s
    return np.searchsorted(np.sort(due), due, side="right") - np.searchsorted(np.sort(left), due, side="right")

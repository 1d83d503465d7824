"""Feeds: trips in order of departure, made a batch ahead and handed out when they are due."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from trajsim import Trips, clock, fleet_mix, in_order_of_departure, tours
from trajsim_exporters.intervals import zero_of
from trajsim_exporters.plans import NEXT_COLUMN, PERSON_COLUMN, with_plans
from trajsim_exporters.sumo_text import Stop, stops_of, vehicle_ids, walk_positions

Batch = tuple[Trips, int]  # with the instant that is simulation second 0 for it


class Departure(NamedTuple):
    """One trip as SUMO needs it. The positions on the first and last edge are used only for pedestrians."""

    time_s: float
    vehicle_id: str
    trip_id: str
    route: list[str]
    vclass: str
    walk_from_m: float
    walk_to_m: float
    own_type: str | None = None  # one of the user's
    reroutes: bool | None = None
    speed_factor: float | None = None
    person: str | None = None  # whose plan it is of
    next_in_s: float | None = None  # until that person's next trip
    stops: tuple[Stop, ...] = ()  # of a tour
    visit: int = 0  # how often its vehicle has been away from the map before

    def until_away(self) -> "tuple[Departure, Departure | None]":
        """Cut a tour where it first leaves the map. The second part's time counts from the end of the first."""
        for number, away in enumerate(self.stops):
            if away.is_away:
                back = away.place + 1
                later = tuple(stop._replace(place=stop.place - back) for stop in self.stops[number + 1 :])
                rest = self._replace(time_s=away.seconds, route=self.route[back:], stops=later, visit=self.visit + 1)
                return self._replace(route=self.route[:back], stops=self.stops[:number]), rest
        return self, None


def in_batches(trips: Trips | Iterable[Trips], mix: fleet_mix.FleetMix) -> Iterator[Trips]:
    """Yield `trips` in order of departure, with their people's plans, their tours and their vehicles from a `mix`."""
    for table in [trips] if isinstance(trips, Trips) else trips:
        if tours.are_tours(table):
            yield from in_order_of_departure(tours.as_vehicles(mix(table)))
        else:
            yield from map(mix, in_order_of_departure(with_plans(table)))


class Feed:
    """Hands out the trips of `batches` one by one, as they become due."""

    def __init__(self, batches: Iterable[Batch], zero_ms: int = 0) -> None:
        self.zero_ms = zero_ms  # until the first batch says otherwise
        self._departures = self._one_by_one(batches)
        self._next = next(self._departures, None)

    @classmethod
    def of_trips(
        cls, trips: Trips | Iterable[Trips], mix: fleet_mix.FleetMix, *, zero_ms: int | None = None, zero_s: float = 0
    ) -> "Feed":
        """Make a feed of finished `trips`, with their vehicles from a `mix`.

        Second 0 is `zero_ms`, or else `zero_s` after local midnight of the first departure's day, as in an export.
        """

        def batches(zero_ms: int | None) -> Iterator[Batch]:
            for batch in in_batches(trips, mix):
                if zero_ms is None:
                    zero_ms = zero_of(
                        clock.midnight_before(int(batch.depart_ms[0]), batch.timezone), zero_s, batch.timezone
                    )
                yield batch, zero_ms

        return cls(batches(zero_ms))

    @property
    def next_s(self) -> float:
        """When the next trip departs; infinite if none is left."""
        return math.inf if self._next is None else self._next.time_s

    def before(self, time_s: float) -> Iterator[Departure]:
        """Take the trips that depart before `time_s`."""
        while self._next is not None and self._next.time_s < time_s:
            departure = self._next
            self._next = next(self._departures, None)
            yield departure

    def _one_by_one(self, batches: Iterable[Batch]) -> Iterator[Departure]:
        names = None
        for trips, zero_ms in batches:
            if names is None:
                names = np.array(trips.network.tables.edge_ids, object)
                self.zero_ms = zero_ms
            edges = names[trips.edges].tolist()
            yield from map(
                Departure,
                ((trips.depart_ms - zero_ms) / 1000).tolist(),
                vehicle_ids(trips.trip_id).to_pylist(),
                trips.trip_id.to_pylist(),
                (edges[start:stop] for start, stop in itertools.pairwise(trips.offsets.tolist())),
                trips.vclasses,
                *(positions.tolist() for positions in walk_positions(trips)),
                *(
                    trips.extras[name].to_pylist() if name in trips.extras else [None] * len(trips)
                    for name in (
                        fleet_mix.TYPE_COLUMN,
                        fleet_mix.REROUTING_COLUMN,
                        fleet_mix.SPEED_COLUMN,
                        PERSON_COLUMN,
                        NEXT_COLUMN,
                    )
                ),
                stops_of(trips),
            )

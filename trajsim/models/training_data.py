"""`TrainingData`: real trips, made ready for a trip model to learn from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, TrajsimError, clock
from trajsim.data import MODE_CLASSES, Trips, in_legs
from trajsim.models.demand.calendar import Calendar
from trajsim.models.demand.departures import Departures
from trajsim.models.options import CalendarOptions, FitOptions
from trajsim.models.totals import daily_totals
from trajsim.models.vehicle_classes import class_shares
from trajsim.network import Zones
from trajsim.routing import DETOURS


@dataclass(frozen=True)
class TrainingData:
    """Legs by vehicle class, with their calendar and departures."""

    classes: list[Trips]  # the main one comes first
    calendar: Calendar
    departures: Departures
    given: int  # the trips before any was split
    other_modes: int  # the trips that were left out

    @classmethod
    def of(
        cls, data: Trips, options: CalendarOptions, *, detour: float = DETOURS[0], main: str | None = None
    ) -> "TrainingData":
        """Prepare some real trips.

        Args:
            data: The trips.
            options: What overrides their calendar.
            detour: How many times the cost of the fastest route a leg may have.
            main: The class to put first. By default it is the one with the most legs.

        Returns:
            The training data.
        """
        vclass = data.network.vclass
        by_other_modes = np.isin(data.vclasses, [each for each in MODE_CLASSES.values() if each != vclass])
        if "mode" not in data.extras:  # a route file's bicycles are one of its classes of vehicle
            by_other_modes &= data.vclasses == "pedestrian"
        if by_other_modes.all():
            raise TrajsimError(f"None of the trips is made by {vclass}; choose their class with `vclass`.")
        kept = data[~by_other_modes] if by_other_modes.any() else data
        classes = [in_legs(trips.checked(), detour) for _, trips in kept.by_class()]
        classes.sort(key=lambda trips: (trips.network.vclass != main, -len(trips), trips.network.vclass != vclass))
        depart_ms = np.concatenate([trips.depart_ms for trips in classes])
        people = [trips.extras["person_id"] for trips in classes if "person_id" in trips.extras]
        calendar = Calendar.of(depart_ms, data.timezone, pa.concat_arrays(people) if people else None, options)
        classes = [replace(trips, days_off=calendar.days_off) for trips in classes]
        departures = Departures.fit(depart_ms, data.timezone, calendar)
        return cls(classes, calendar, departures, len(kept), len(data) - len(kept))

    @property
    def legs(self) -> int:
        """The number of legs, of all classes."""
        return sum(map(len, self.classes))

    def zones(self, number: int, options: FitOptions) -> Zones:
        """Give the zones of the class with this `number`: those of the `options`, or else ones that suit its trips."""
        trips = self.classes[number]
        return options.zones or Zones.from_trip_ends(trips.network, trips.first_edge, trips.last_edge, options.seed)

    def class_shares(self) -> Floats:
        """Give each class's share of each rate of departure."""
        cell = np.concatenate([self.departures.cell_of(trips.depart_ms, trips.timezone) for trips in self.classes])
        vclass = np.repeat(np.arange(len(self.classes)), [len(trips) for trips in self.classes])
        cell = np.where(self.calendar.is_counted, cell, -1)
        return class_shares(self.departures, cell, vclass)

    def totals(self) -> dict[str, float]:
        """Give the trips, kilometres and hours of an average day."""
        return daily_totals(self.departures.trips_per_day, self.classes)

    def describe(self) -> dict[str, Any]:
        """Give the counts of trips and days, as plain values."""
        calendar = self.calendar
        is_off = calendar.days_off.include(calendar.dates[calendar.logged.any(axis=1)])
        return {
            "trips": self.given,
            "legs_split_off": self.legs - self.given,
            "trips_by_other_modes_left_out": self.other_modes,
            "days": dict(zip(clock.DAY_TYPES, np.bincount(is_off, minlength=2).tolist(), strict=True)),
        }

"""`TrainingData`: real trips, made ready for a trip model to learn from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim._support import Floats, TrajsimError, clock
from trajsim.data import MODE_CLASSES, Trips, in_legs
from trajsim.models.blur.people import people_of, require_enough
from trajsim.models.blur.places import blurred_ends
from trajsim.models.demand.blurred_hours import blurred_departures, blurred_slots
from trajsim.models.demand.calendar import Calendar
from trajsim.models.demand.departures import Departures
from trajsim.models.options import FitOptions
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
    people: int | None  # whose habits are blurred; None if there is nothing to blur
    names_vehicles: bool  # whether the data says whose each trip is

    @classmethod
    def of(
        cls, data: Trips, options: FitOptions, *, detour: float = DETOURS[0], main: str | None = None
    ) -> "TrainingData":
        """Prepare some real trips.

        Args:
            data: The trips.
            options: What overrides their calendar, and whether their habits are kept.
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
        person = people_of(kept, options.keep_habits)
        is_named = "person_id" in kept.extras and kept.extras["person_id"].null_count < len(kept)
        if person is not None:
            require_enough(person)
            kept = replace(kept, extras=kept.extras | {"person_id": pa.array(person)})  # which its legs then keep
        classes = [in_legs(trips.checked(), detour) for _, trips in kept.by_class()]
        classes.sort(key=lambda trips: (trips.network.vclass != main, -len(trips), trips.network.vclass != vclass))
        depart_ms = np.concatenate([trips.depart_ms for trips in classes])
        ids = [trips.extras["person_id"] for trips in classes if "person_id" in trips.extras]
        calendar = Calendar.of(depart_ms, data.timezone, pa.concat_arrays(ids) if is_named else None, options)
        classes = [replace(trips, days_off=calendar.days_off) for trips in classes]
        departures = Departures.fit(depart_ms, data.timezone, calendar)
        if person is not None:
            counted = calendar.is_counted
            of_legs = np.concatenate(ids)[counted]
            departures = blurred_departures(departures, depart_ms[counted], of_legs, data.timezone, options.seed)
        people = None if person is None else int(person.max()) + 1
        return cls(classes, calendar, departures, len(kept), len(data) - len(kept), people, is_named)

    @property
    def legs(self) -> int:
        """The number of legs, of all classes."""
        return sum(map(len, self.classes))

    def zones(self, number: int, options: FitOptions) -> Zones:
        """Give the zones of the class with this `number`: those of the `options`, or else ones that suit its trips."""
        trips = self.classes[number]
        if options.zones:
            return options.zones
        origins, destinations = blurred_ends(trips, people_of(trips, options.keep_habits), options.seed).roads
        return Zones.from_trip_ends(trips.network, origins, destinations, options.seed)

    def class_shares(self, keep_habits: bool) -> Floats:
        """Give each class's share of each rate of departure, blurred unless told to `keep_habits`."""
        rate = self.departures.rate
        counts = np.zeros((len(self.classes), *rate.shape))
        counted = np.split(self.calendar.is_counted, np.cumsum([len(trips) for trips in self.classes])[:-1])
        for number, (trips, rows) in enumerate(zip(self.classes, counted, strict=True)):
            cell = self.departures.cell_of(trips.depart_ms[rows], trips.timezone)
            person = people_of(trips, keep_habits)
            if person is None:
                counts[number].flat = np.bincount(cell, minlength=rate.size)
            elif len(cell):
                rng = np.random.default_rng(number)
                counts[number] = blurred_slots(cell, person[rows], np.ones(len(cell)), len(rate), rng)
        return class_shares(self.departures, counts)

    def totals(self) -> dict[str, float]:
        """Give the trips, kilometres and hours of an average day."""
        return daily_totals(self.departures.trips_per_day, self.classes)

    def describe(self) -> dict[str, Any]:
        """Give the counts of trips and days, as plain values."""
        calendar = self.calendar
        is_off = calendar.days_off.include(calendar.dates[calendar.logged.any(axis=1)])
        return {
            "trips": self.given,
            "people_blurred": self.people,
            "legs_split_off": self.legs - self.given,
            "trips_by_other_modes_left_out": self.other_modes,
            "days": dict(zip(clock.DAY_TYPES, np.bincount(is_off, minlength=2).tolist(), strict=True)),
        }

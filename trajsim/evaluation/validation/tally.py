"""What some trips put past the counted sites and onto every road, hour by hour."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trajsim._support import Bools, Floats, Ints, clock
from trajsim.data import Counts, Trips, in_batches
from trajsim.evaluation.discretion import is_shared, people_in
from trajsim.models.contract import Model
from trajsim.models.demand.departures import NoDepartures
from trajsim.models.options import DrawOptions
from trajsim.planning.calibration.driving import date_like
from trajsim.planning.calibration.slices import SLOT_S, counted_slots


class Tally:
    """Adds up trips. Times of day wrap round at midnight.

    Attributes:
        passing: For each of the `counts`, the vehicles that passed in its interval.
        vehicles: Those on each road, as (2, 24, roads): on a working day and on a day off, by the hour.
        seconds: The time that they took on it, in the same shape, without their first and last roads.
        timed: The vehicles whose time that is.
        is_shown: Whether a page may show those vehicles, as they are nobody's or enough people's.
    """

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.passing = np.zeros(len(counts))
        self.vehicles, self.seconds, self.timed = np.zeros((3, 2, 24, len(counts.network)), np.float32)
        self.is_shown = np.zeros(self.vehicles.shape, np.bool_)

    def add(self, trips: Trips, is_off: bool, weight: float = 1.0) -> None:
        """Add `trips` of a day that `is_off` or not, each with some `weight`."""
        trips = trips[trips.vclasses != "pedestrian"] if "pedestrian" in trips.vclasses else trips
        cells = [self._add_batch(batch, is_off, weight) for batch in in_batches([trips])]
        is_shown = self.is_shown[int(is_off)].reshape(-1)
        if (person := people_in(trips)) is not None:
            is_shown |= is_shared(np.concatenate(cells), np.repeat(person, trips.sizes), len(is_shown))
        elif len(trips):
            is_shown[:] = True

    def _add_batch(self, trips: Trips, is_off: bool, weight: float) -> Ints:
        """Add some `trips` as `add` does by `is_off` and `weight`, and number each pass by hour and road."""
        counts = self.counts
        depart_s = clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS / 1000
        self.passing += weight * counts.vehicles_of(trips) * (counts.is_off == is_off)
        enter_s = trips.enter_s
        hour = ((np.repeat(depart_s, trips.sizes) + (enter_s + trips.exit_s) / 2) // 3600 % 24).astype(np.int64)
        cell = hour * len(counts.network) + trips.edges
        is_inner = np.full(len(cell), weight, np.float32)
        is_inner[trips.offsets[:-1]] = is_inner[trips.offsets[1:] - 1] = 0
        for table, amount in (
            (self.vehicles, np.float32(weight)),
            (self.timed, is_inner),
            (self.seconds, is_inner * (trips.exit_s - enter_s)),
        ):
            np.add.at(table[int(is_off)].reshape(-1), cell, amount)
        return cell.astype(np.int32)

    def road_times(self, periods: Ints, roads: Ints) -> Floats:
        """Give the mean seconds on some `roads` in these `periods`. Without a vehicle, it is the free-flow time."""
        seconds, timed = (each.reshape(48, -1)[periods, roads] for each in (self.seconds, self.timed))
        return np.where(timed > 0, seconds / timed.clip(1e-9), self.counts.network.free_flow_s[roads])


def counted_hours(counts: Counts) -> Bools:
    """Tell which hours have any of the `counts`, as (2, 24)."""
    return np.asarray(counted_slots(counts).reshape(2, 24, -1).any(axis=2))


def drawn_for(model: Model, counts: Counts, drawing: DrawOptions, warm_up_s: int) -> Iterator[tuple[bool, DrawOptions]]:
    """Yield whether the day is off, and what to draw, for each span of time that a `model` needs for some `counts`.

    Each span begins `warm_up_s` before its counted hours. The rest is as in `drawing`.
    """
    for is_off, hours in enumerate(counted_hours(counts)):
        slots = np.repeat(hours, 3600 // SLOT_S)
        slots = np.any([np.roll(slots, -early) for early in range(warm_up_s // SLOT_S + 1)], axis=0)
        starts = np.flatnonzero(slots & ~np.roll(slots, 1)) if not slots.all() else np.zeros(1, np.int64)
        date = drawing.date or date_like(model, is_off)
        for start in starts.tolist():
            stop = (start + np.argmin(np.roll(slots, -start))) % len(slots)
            begin, end = (clock.format_time(1000 * SLOT_S * int(slot)) for slot in (start, stop))
            window = replace(drawing, date=date, begin=begin, end=end)
            try:
                model.stream(options=window)
            except NoDepartures:
                continue
            yield bool(is_off), window

"""Where the legs of tours lead: each from the end of the one before, as the demand's trips from there do."""

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.models.demand.od import PROPOSALS, ODDemand
from trajsim.models.demand.tours import Timetable, Tours
from trajsim.models.route_choice import RouteChoice

_FARTHEST = 5.0  # mean lengths
_LEAST_KEPT = 0.02  # of the legs' ends on a road, which count as stops however many vehicles have their base there
_GIVING_UP = 0.01  # the chance of that, in case there is no other road to stop on
_CELLS = 1 << 22  # of vehicles by zones, at once


class Chains:
    """Draws the stops of `tours` by a `demand` on the roads from which they can go on under a `route_choice`."""

    def __init__(self, demand: ODDemand, tours: Tours, route_choice: RouteChoice) -> None:
        network = route_choice.network
        self._route_choice = route_choice
        self._demand = demand
        self._tours = tours
        zones = len(demand.pairs)
        ends = demand.end_weight / demand.end_weight.sum(axis=1, dtype=float, keepdims=True)
        is_exit, is_entry = (
            np.isin(np.arange(len(network)), each) for each in (tours.gates.exits, tours.gates.entries)
        )
        leaving, arriving = np.maximum(ends - tours.ends_at_bases(), _LEAST_KEPT * ends)
        # A stop ends one leg and begins the next on the same road, unless that is a gate.
        stops = np.where(is_exit | is_entry, arriving, (leaving + arriving) / 2)
        weight = (stops + 1e-12) * (network.main_part | is_exit)
        bases = (tours.bases + 1e-12) * (network.main_part | is_entry)
        self._bases = bases / bases.sum()
        self._order = np.argsort(demand.zone, kind="stable")
        self._running = np.cumsum(weight[self._order])
        self._totals = np.bincount(demand.zone, weight, zones)
        xy = np.column_stack([np.bincount(demand.zone, weight * axis, zones) for axis in network.centre_xy.T])
        xy = xy / self._totals.clip(1e-30)[:, None]
        self._apart = np.minimum(np.linalg.norm(xy[:, None] - xy, axis=2) / tours.leg_m, _FARTHEST)
        self._pairs = (demand.pairs + 1e-9) * tours.onward * (self._totals > 0)

    def ends(self, timetable: Timetable, rng: np.random.Generator) -> Ints:
        """Draw the first and the last road of each leg of a `timetable`, by `rng`."""
        offsets = timetable.offsets
        periods = timetable.period
        legs = np.diff(offsets)
        base = rng.choice(len(self._bases), len(legs), p=self._bases)
        gates = self._tours.gates
        home = gates.way_out(base, rng)
        ends = np.empty((2, len(periods)), np.int64)
        for number in range(legs.max(initial=0)):
            driving = np.flatnonzero(legs > number)
            for vehicles in np.array_split(driving, len(driving) * len(self._totals) // _CELLS + 1):
                rows = offsets[vehicles] + number
                here = gates.back_on(ends[1, rows - 1], rng) if number else base[vehicles]
                goes_back = timetable.returns[vehicles] & (legs[vehicles] == number + 1) & (here != home[vehicles])
                onward = self._onward(here, periods[rows], self._tours.deterrence[timetable.group[vehicles]], rng)
                ends[:, rows] = here, np.where(goes_back, home[vehicles], onward)
        return ends

    def preferred(self, timetable: Timetable, ends: Ints, rng: np.random.Generator) -> Ints:
        """Choose each stop among the `ends` of a `timetable` again, from a few roads of its zone that `rng` proposes.

        They weigh as the demand prefers the two legs that meet there, so few of them face the wrong way.
        """
        ends = ends.copy()
        exits = self._tours.gates.exits
        stops = np.delete(np.arange(ends.shape[1]), timetable.offsets[1:] - 1)
        stops = stops[~np.isin(ends[1, stops], exits)]
        for rows in (stops[stops % 2 == 0], stops[stops % 2 == 1]):  # so that the stops beside each stay put
            others = [self._roads_in(self._demand.zone[ends[1, rows]], rng) for _ in range(PROPOSALS - 1)]
            roads = np.stack([ends[1, rows], *others])
            weights = [self._weight(ends[0, rows], each) * self._weight(each, ends[1, rows + 1]) for each in roads]
            chosen = _chosen((weights * ~np.isin(roads, exits)).T, rng)
            ends[1, rows] = ends[0, rows + 1] = roads[chosen, np.arange(len(rows))]
        return ends

    def _weight(self, origins: Ints, destinations: Ints) -> Floats:
        weight = self._demand.preference_for(self._route_choice, origins, destinations)
        return np.asarray(weight * (origins != destinations))

    def _onward(self, here: Ints, periods: Ints, deterrence: Floats, rng: np.random.Generator) -> Ints:
        """Draw by `rng` the next stop of vehicles that are `here` in some `periods`, each with its `deterrence`."""
        demand = self._demand
        zone = demand.zone[here]
        by_district = demand.district_factor[periods, demand.district[zone]][:, demand.district]
        chance = self._pairs[zone] * by_district * demand.zone_factor[1, periods]
        chance *= np.exp(-deterrence[:, None] * self._apart[zone])
        onward = self._roads_in(_chosen(chance, rng), rng)
        if (stays := onward == here).any() and rng.random() > _GIVING_UP:  # a stop is on another road than the last
            onward[stays] = self._onward(here[stays], periods[stays], deterrence[stays], rng)
        return np.asarray(onward)

    def _roads_in(self, zone: Ints, rng: np.random.Generator) -> Ints:
        """Draw by `rng` a road to stop on in each `zone`."""
        place = np.cumsum(self._totals)[zone] - self._totals[zone] * rng.uniform(1e-6, 1 - 1e-6, len(zone))
        return np.asarray(self._order[np.searchsorted(self._running, place).clip(0, len(self._order) - 1)])


def _chosen(weight: Floats, rng: np.random.Generator) -> Ints:
    """Choose a column in each row by its `weight`, with `rng`."""
    running = np.cumsum(weight, axis=1)
    return np.asarray(np.argmax(running > rng.random((len(weight), 1)) * running[:, -1:], axis=1))

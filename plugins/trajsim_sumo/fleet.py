"""Our vehicles in the simulation, and the counts of what happens to them."""

import contextlib
from collections import Counter
from collections.abc import Container

from trajsim import fleet_mix, sumo_ids
from trajsim_exporters.sumo_text import DEPART_LANE, DEPART_SPEED, ORIGINAL_ID, driven_type
from trajsim_sumo.feeds import Departure
from trajsim_sumo.link import Connection, refusal_type
from trajsim_sumo.people import People
from trajsim_sumo.vehicle_types import ensure_type
from trajsim_sumo.visits import Visits

_PARKED = 1  # TraCI's flag for a stop off the lane


def _route_of(vehicle: str) -> str:
    return f"trajsim!{vehicle}"


class Fleet:
    """Adds and removes vehicles over `connection`, and tracks the state of ours, whose ids begin with `prefix`.

    Their types are those of a `mix`.
    """

    def __init__(self, connection: Connection, prefix: str, mix: fleet_mix.FleetMix) -> None:
        self._mix = mix
        self.connection = connection
        self.prefix = prefix
        self.refusal = refusal_type(connection)
        self.waiting: dict[str, str] = {}  # each one's first edge
        self.driving: set[str] = set()
        self.walking: set[str] = set()  # people, from when they are added
        self.tally = Counter[str]()
        self.visits = Visits(connection)
        self._marks: dict[str, set[str]] = {}  # what has been counted of each vehicle
        self._types: dict[tuple[str, str | None, bool | None], str] = {}
        self._crashes_remove = connection.simulation.getOption("collision.action") == "remove"  # SUMO says "arrived"
        self._people = People(connection, self.refusal)

    def __contains__(self, vehicle: str) -> bool:
        return vehicle in self.waiting or vehicle in self.driving

    def _type(self, vclass: str, own: str | None = None, reroutes: bool | None = None) -> str:
        if (vclass, own, reroutes) not in self._types:
            kind = driven_type(self._mix, vclass, own, reroutes)
            self._types[vclass, own, reroutes] = ensure_type(self.connection, kind, self._mix.types)
        return self._types[vclass, own, reroutes]

    def _person_of(self, departure: Departure) -> str:
        return self.prefix + sumo_ids.legal_vehicle_id(departure.person or "")

    def add(self, departure: Departure, now_s: float) -> str:
        """Queue the vehicle of a `departure`, no earlier than `now_s`. Return its id, or raise SUMO's refusal."""
        sumo = self.connection
        name = self.prefix + departure.vehicle_id
        depart_s = max(departure.time_s, now_s)
        if departure.vclass != "pedestrian":
            self._add_vehicle(name, departure, "triggered" if departure.person else f"{depart_s:.3f}")
        if departure.person:
            walker = self._type("pedestrian", self._mix.type_of_walker(departure.person))
            self._people.add(self._person_of(departure), name, departure, now_s, walker)
        elif departure.vclass == "pedestrian":
            walker = self._type("pedestrian", departure.own_type)
            sumo.person.add(name, departure.route[0], departure.walk_from_m, depart_s, walker)
            if departure.speed_factor is not None:
                sumo.person.setSpeedFactor(name, departure.speed_factor)
            sumo.person.appendWalkingStage(name, departure.route, departure.walk_to_m)
        if departure.vclass == "pedestrian":
            self.walking.add(name)
            self.tally["inserted"] += 1
        return name

    def _add_vehicle(self, vehicle: str, departure: Departure, depart: str) -> None:
        """Its route stays until it has left, as a saved state names that."""
        sumo = self.connection
        type_id = self._type(departure.vclass, departure.own_type, departure.reroutes)
        sumo.route.add(_route_of(vehicle), departure.route)
        with contextlib.ExitStack() as if_refused:
            if_refused.callback(sumo.route.remove, _route_of(vehicle))
            sumo.vehicle.add(vehicle, _route_of(vehicle), type_id, depart, DEPART_LANE, "base", DEPART_SPEED)
            if_refused.callback(sumo.vehicle.remove, vehicle)
            if departure.stops:
                self._add_stops(vehicle, departure)
            if_refused.pop_all()
        if departure.speed_factor is not None:
            sumo.vehicle.setSpeedFactor(vehicle, departure.speed_factor)
        if vehicle != departure.trip_id:
            sumo.vehicle.setParameter(vehicle, ORIGINAL_ID, departure.trip_id)
        self.waiting[vehicle] = departure.route[0]

    def _add_stops(self, vehicle: str, departure: Departure) -> None:
        """Have a `vehicle` park at the stops of its `departure`.

        Only `insertStop` keeps their order on a route that passes a road twice. It finds a way of its own to each, so
        the route is set again afterwards.
        """
        vehicles = self.connection.vehicle
        for number, stop in enumerate(departure.stops):
            edge, _, lane = stop.lane.rpartition("_")
            vehicles.insertStop(vehicle, number, edge, stop.position_m, int(lane), stop.seconds, _PARKED)
        vehicles.setRoute(vehicle, departure.route)

    def adopt(self, departure: Departure, loaded: Container[str], running: Container[str]) -> bool:
        """Take over a `departure` that is among the `loaded` vehicles, the `running` ones or the people of a state."""
        name = self.prefix + departure.vehicle_id
        person = self._person_of(departure) if departure.person else name
        has_its_person = bool(departure.person or departure.vclass == "pedestrian") and self._has_person(person)
        if departure.person and has_its_person:
            self._people.note(person, name, departure)
        if departure.vclass == "pedestrian" and has_its_person:
            self.walking.add(name)
            self.tally["inserted"] += 1
        elif name in loaded:
            self.waiting[name] = self.visits.resume(name, departure).route[0]
            self.tally["inserted"] += not self.visits.is_first(name)
            if name in running:
                self._depart(name)
        return name in self or name in self.walking

    def _has_person(self, name: str) -> bool:
        try:
            self.connection.person.getRemainingStages(name)  # those yet to depart are in no list
        except self.refusal:
            return False
        return True

    def remove(self, vehicle: str) -> None:
        """Take a `vehicle` out of the simulation, be it ours or not. A driver who has a plan goes with it."""
        driver = self._people.driver_of.get(vehicle)
        others = self._remove_person(driver) if driver else []
        for each in dict.fromkeys([vehicle, *others]):
            self.connection.vehicle.remove(each)
            self._forget(each, "removed" if each in self else "other_vehicles_removed")

    def _remove_person(self, name: str) -> list[str]:
        """Take out one who has a plan, and give the vehicles that are left without a driver."""
        self._note_walks(name)
        trips = self._people.remove(name) if name in self._people.people else []
        for walk in self.walking.intersection(trips):
            self._forget(walk, "removed")
        return [each for each in trips if each in self]

    def clear(self) -> None:
        """Take all of our vehicles and people out of the simulation."""
        self.reconcile(steps_missed=False)
        for name in list(self._people.people):
            self._remove_person(name)
        for vehicle in sorted(self.waiting.keys() | self.driving):
            self.remove(vehicle)
        for person in sorted(self.walking):
            self.connection.person.remove(person)

    def _note_walks(self, name: str) -> None:
        for walk in self._people.finished_walks(name):
            self._forget(walk, "arrived")

    def mark(self, vehicle: str, event: str) -> None:
        """Count an `event` once for a `vehicle`, if that is ours."""
        if vehicle in self and event not in self._marks.setdefault(vehicle, set()):
            self._marks[vehicle].add(event)
            self.tally[event] += 1

    def note_step(self) -> None:
        """Count what SUMO reports of the last `simulationStep`."""
        simulation = self.connection.simulation
        for vehicle in simulation.getDepartedIDList():
            self._depart(vehicle)
        for vehicle in simulation.getStartingTeleportIDList():
            self.mark(vehicle, "teleported")
        crashed = simulation.getCollidingVehiclesIDList() if self._crashes_remove else ()
        for vehicle in simulation.getArrivedIDList():
            if vehicle in self.driving:
                self._forget(vehicle, "removed" if vehicle in crashed else "arrived")
        for person in simulation.getArrivedPersonIDList() if self.walking or self._people.people else ():
            if person in self._people.people:
                self._note_walks(person)
            elif person in self.walking:
                self._forget(person, "arrived")

    def reconcile(self, *, steps_missed: bool) -> None:
        """Catch up with what no step reported.

        With `steps_missed`, a vehicle that is gone has arrived. Without, SUMO or other code has discarded it.
        """
        vehicles = self.connection.vehicle
        outcome = "arrived" if steps_missed else "removed"
        if steps_missed:
            for vehicle in vehicles.getIDList():
                self._depart(vehicle)
        for vehicle in (self.waiting.keys() | self.driving).difference(vehicles.getLoadedIDList()):
            if steps_missed:
                self._depart(vehicle)
            self._forget(vehicle, outcome)
        for name in [name for name, person in self._people.people.items() if person.walks or steps_missed]:
            self._note_walks(name)
        if alone := self.walking.difference(*(person.walks for person in self._people.people.values())):
            for person in alone.difference(self.connection.person.getIDList()):
                if not self._has_person(person):
                    self._forget(person, outcome)

    def counts(self) -> dict[str, int]:
        """Return the main events and states, followed by any other event that has occurred."""
        events = dict.fromkeys(("generated", "inserted", "arrived", "rerouted", "removed", "teleported"), 0)
        states = {"driving": len(self.driving), "walking": len(self.walking), "waiting": len(self.waiting)}
        return events | states | dict(+self.tally)

    def _depart(self, vehicle: str) -> None:
        if self.waiting.pop(vehicle, None) is not None:
            self.driving.add(vehicle)
            self.tally["inserted"] += self.visits.is_first(vehicle)

    def _forget(self, vehicle: str, event: str) -> None:
        if vehicle in self:
            with contextlib.suppress(self.refusal):  # a loaded state may have brought none
                self.connection.route.remove(_route_of(vehicle))  # or SUMO keeps every route for good
        has_not_set_out = self.waiting.pop(vehicle, None) is not None and self.visits.is_first(vehicle)
        self.driving.discard(vehicle)
        self.walking.discard(vehicle)
        if self.visits.end(vehicle, has_arrived=event == "arrived"):
            return
        self.tally[event] += 1
        self.tally["removed_before_departure"] += has_not_set_out
        self._marks.pop(vehicle, None)

"""Our vehicles in the simulation, and the counts of what happens to them."""

from collections import Counter

from trajsim_exporters.sumo_text import DEPART_LANE, DEPART_SPEED, ORIGINAL_ID
from trajsim_sumo.feeds import Departure
from trajsim_sumo.link import Connection, refusal_type
from trajsim_sumo.vehicle_types import ensure_type


class Fleet:
    """Adds and removes vehicles over `connection`, and tracks the state of ours, whose ids begin with `prefix`."""

    def __init__(self, connection: Connection, prefix: str) -> None:
        self.connection = connection
        self.prefix = prefix
        self.refusal = refusal_type(connection)
        self.waiting: dict[str, str] = {}  # each one's first edge
        self.driving: set[str] = set()
        self.walking: set[str] = set()  # people, from when they are added
        self.tally = Counter[str]()
        self._marks: dict[str, set[str]] = {}  # what has been counted of each vehicle
        self._types: dict[str, str] = {}

    def __contains__(self, vehicle: str) -> bool:
        return vehicle in self.waiting or vehicle in self.driving

    def add(self, departure: Departure, now_s: float) -> str:
        """Queue the vehicle of a `departure`, no earlier than `now_s`. Return its id, or raise SUMO's refusal."""
        sumo = self.connection
        vehicle = self.prefix + departure.vehicle_id
        vclass = departure.vclass
        if vclass not in self._types:
            self._types[vclass] = ensure_type(sumo, vclass)
        depart_s = max(departure.time_s, now_s)
        if vclass == "pedestrian":
            sumo.person.add(vehicle, departure.route[0], departure.walk_from_m, depart_s, self._types[vclass])
            sumo.person.appendWalkingStage(vehicle, departure.route, departure.walk_to_m)
            self.walking.add(vehicle)
            self.tally["inserted"] += 1
            return vehicle
        route = f"trajsim!{vehicle}"
        sumo.route.add(route, departure.route)
        try:
            sumo.vehicle.add(vehicle, route, self._types[vclass], f"{depart_s:.3f}", DEPART_LANE, "base", DEPART_SPEED)
        finally:
            sumo.route.remove(route)  # or SUMO keeps every route for good
        if vehicle != departure.trip_id:
            sumo.vehicle.setParameter(vehicle, ORIGINAL_ID, departure.trip_id)
        self.waiting[vehicle] = departure.route[0]
        return vehicle

    def remove(self, vehicle: str) -> None:
        """Take a `vehicle` out of the simulation, be it ours or not."""
        self.connection.vehicle.remove(vehicle)
        self._forget(vehicle, "removed" if vehicle in self else "other_vehicles_removed")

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
        for vehicle in simulation.getArrivedIDList():
            if vehicle in self.driving:
                self._forget(vehicle, "arrived")
        if self.walking:
            for person in self.walking.intersection(simulation.getArrivedPersonIDList()):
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
        if self.walking:
            for person in self.walking.difference(self.connection.person.getIDList()):
                try:
                    self.connection.person.getRemainingStages(person)  # those yet to depart are not listed
                except self.refusal:
                    self._forget(person, outcome)

    def counts(self) -> dict[str, int]:
        """Return the main events and states, followed by any other event that has occurred."""
        events = dict.fromkeys(("generated", "inserted", "arrived", "rerouted", "removed", "teleported"), 0)
        states = {"driving": len(self.driving), "walking": len(self.walking), "waiting": len(self.waiting)}
        return events | states | dict(+self.tally)

    def _depart(self, vehicle: str) -> None:
        if self.waiting.pop(vehicle, None) is not None:
            self.driving.add(vehicle)
            self.tally["inserted"] += 1

    def _forget(self, vehicle: str, event: str) -> None:
        self.tally[event] += 1
        self.tally["removed_before_departure"] += self.waiting.pop(vehicle, None) is not None
        self.driving.discard(vehicle)
        self.walking.discard(vehicle)
        self._marks.pop(vehicle, None)

"""Our vehicles in the simulation, and the books on them."""

from collections import Counter

from trajsim_exporters.sumo_text import DEPART_LANE, DEPART_SPEED, ORIGINAL_ID
from trajsim_sumo.feeds import Departure
from trajsim_sumo.link import Connection, refusals
from trajsim_sumo.vehicle_types import ensure_type


class Fleet:
    def __init__(self, connection: Connection, prefix: str) -> None:
        self.connection = connection
        self.prefix = prefix
        self.refusal = refusals(connection)
        self.waiting: dict[str, str] = {}  # each one's first edge
        self.driving: set[str] = set()
        self.walking: set[str] = set()  # people, from when they are added
        self.tally = Counter[str]()
        self._marks: dict[str, set[str]] = {}  # what has been counted of each vehicle
        self._types: dict[str, str] = {}

    def __contains__(self, vehicle: str) -> bool:
        return vehicle in self.waiting or vehicle in self.driving

    def add(self, departure: Departure, now_s: float) -> str:
        """Queue a vehicle and give its id, or raise SUMO's refusal."""
        sumo = self.connection
        vehicle = self.prefix + departure.vehicle_id
        vclass = departure.vclass
        if vclass not in self._types:
            self._types[vclass] = ensure_type(sumo, vclass)
        if vclass == "pedestrian":
            sumo.person.add(
                vehicle, departure.route[0], departure.walk_from_m, max(departure.time_s, now_s), self._types[vclass]
            )
            sumo.person.appendWalkingStage(vehicle, departure.route, departure.walk_to_m)
            self.walking.add(vehicle)
            self.tally["inserted"] += 1
            return vehicle
        route = f"trajsim!{vehicle}"
        depart = f"{max(departure.time_s, now_s):.3f}"
        sumo.route.add(route, departure.route)
        try:
            sumo.vehicle.add(vehicle, route, self._types[vclass], depart, DEPART_LANE, "base", DEPART_SPEED)
        finally:
            sumo.route.remove(route)  # or SUMO keeps every route for good
        if vehicle != departure.trip_id:
            sumo.vehicle.setParameter(vehicle, ORIGINAL_ID, departure.trip_id)
        self.waiting[vehicle] = departure.route[0]
        return vehicle

    def remove(self, vehicle: str) -> None:
        """Take any vehicle out of the simulation."""
        self.connection.vehicle.remove(vehicle)
        self._forget(vehicle, "removed" if vehicle in self else "other_vehicles_removed")

    def mark(self, vehicle: str, event: str) -> None:
        """Count an event, once for each vehicle of ours."""
        if vehicle in self and event not in self._marks.setdefault(vehicle, set()):
            self._marks[vehicle].add(event)
            self.tally[event] += 1

    def note_step(self) -> None:
        """Book what SUMO reports of the last `simulationStep`."""
        simulation = self.connection.simulation
        for vehicle in simulation.getDepartedIDList():
            self._depart(vehicle)
        for vehicle in simulation.getStartingTeleportIDList():
            self.mark(vehicle, "teleported")
        for vehicle in simulation.getArrivedIDList():
            if vehicle in self.driving:
                self._forget(vehicle, "arrived")
        for person in self.walking.intersection(simulation.getArrivedPersonIDList()) if self.walking else ():
            self._forget(person, "arrived")

    def reconcile(self, *, steps_missed: bool) -> None:
        """Catch up with what no step reported.

        If steps were missed, a vehicle that is gone has arrived. If not, SUMO or other code has discarded it.
        """
        vehicles = self.connection.vehicle
        for vehicle in vehicles.getIDList() if steps_missed else ():
            self._depart(vehicle)
        for vehicle in (self.waiting.keys() | self.driving).difference(vehicles.getLoadedIDList()):
            if steps_missed:
                self._depart(vehicle)
            self._forget(vehicle, "arrived" if steps_missed else "removed")

        for person in self.walking.difference(self.connection.person.getIDList()) if self.walking else ():
            try:
                self.connection.person.getRemainingStages(person)  # those yet to depart are not listed
            except self.refusal:
                self._forget(person, "arrived" if steps_missed else "removed")

    def counts(self) -> dict[str, int]:
        events = ("generated", "inserted", "arrived", "rerouted", "removed", "teleported")
        counts = {event: self.tally[event] for event in events}
        return (
            counts
            | {"driving": len(self.driving), "walking": len(self.walking), "waiting": len(self.waiting)}
            | dict(+self.tally)
        )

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

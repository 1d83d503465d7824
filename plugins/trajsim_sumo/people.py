"""People with a plan for the day. Each trip joins its person's plan when it is due, behind any that is under way."""

from collections import deque
from dataclasses import dataclass, field

from trajsim_sumo.feeds import Departure
from trajsim_sumo.link import Connection

_WALKING = 2  # TraCI's kinds of stage
_MARGIN_S = 60.0  # a person waits so long beyond the next trip's time, and then leaves if that was never added


@dataclass
class _Person:
    edge: str  # where the plan ends so far
    walks: deque[str] = field(default_factory=deque)  # the trips on foot that are not yet known to be over
    vehicles: list[str] = field(default_factory=list)


class People:
    """Those of our people over a `connection` who have a plan."""

    def __init__(self, connection: Connection, refusal: type[Exception]) -> None:
        self.sumo = connection
        self.refusal = refusal
        self.people: dict[str, _Person] = {}
        self.driver_of: dict[str, str] = {}

    def add(self, name: str, trip: str, departure: Departure, now_s: float, type_id: str) -> None:
        """Have the person with this `name` and `type_id` make a `departure`, which is called `trip`, after `now_s`."""
        people = self.sumo.person
        depart_s = max(departure.time_s, now_s)
        left = self._stages_left(name)
        while left and self.people[name].edge != departure.route[0]:  # a trip between was left out
            name += "+"
            left = self._stages_left(name)
        if not left:
            people.add(name, departure.route[0], departure.walk_from_m, depart_s, type_id)
        elif left > 1:
            people.removeStage(name, left - 1)
        elif depart_s > now_s:
            people.appendWaitingStage(name, depart_s - now_s)
        if departure.vclass == "pedestrian":
            people.appendWalkingStage(name, departure.route, departure.walk_to_m)
        else:
            people.appendDrivingStage(name, departure.route[-1], trip)
        if departure.next_in_s is not None:
            people.appendWaitingStage(name, departure.next_in_s + _MARGIN_S)
        if left == 1:
            people.removeStage(name, 0)
        self.note(name, trip, departure)

    def note(self, name: str, trip: str, departure: Departure) -> None:
        """Note that the person with this `name` has a `departure`, which is called `trip`."""
        person = self.people.setdefault(name, _Person(""))
        person.edge = departure.route[-1]
        (person.walks if departure.vclass == "pedestrian" else person.vehicles).append(trip)
        if departure.vclass != "pedestrian":
            self.driver_of[trip] = name

    def _stages_left(self, name: str) -> int:
        try:
            return int(self.sumo.person.getRemainingStages(name)) if name in self.people else 0
        except self.refusal:
            return 0

    def finished_walks(self, name: str) -> list[str]:
        """Give the walks that the person with this `name` has finished since the last call.

        One who has left is forgotten.
        """
        left = self._stages_left(name)
        walks = self.people[name].walks
        to_come = sum(self.sumo.person.getStage(name, at).type == _WALKING for at in range(left)) if walks else 0
        finished = [walks.popleft() for _ in range(len(walks) - to_come)]
        if not left:
            self._forget(name)
        return finished

    def remove(self, name: str) -> list[str]:
        """Take out the person with this `name`, and give the trips that are then not made."""
        if self._stages_left(name):
            self.sumo.person.remove(name)
        return self._forget(name)

    def _forget(self, name: str) -> list[str]:
        person = self.people.pop(name)
        for vehicle in person.vehicles:
            self.driver_of.pop(vehicle, None)
        return [*person.walks, *person.vehicles]

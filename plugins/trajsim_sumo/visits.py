"""Tours that leave the map. TraCI takes no route with a gap, so such a vehicle arrives, and is added again later."""

from collections.abc import Iterator

from trajsim_sumo.feeds import Departure
from trajsim_sumo.link import Connection

_VISIT = "trajsim.visit"  # a vehicle's parameter, from which a saved state knows how far its tour has come


class Visits:
    """Knows which visit to the map each of our vehicles over a `connection` is on, and what is left of its tour."""

    def __init__(self, connection: Connection) -> None:
        self._sumo = connection
        self._rests: dict[str, Departure] = {}
        self._have_been_away: set[str] = set()
        self._coming_back: list[Departure] = []

    def begin(self, vehicle: str, visit: Departure, rest: Departure | None) -> None:
        """Note that SUMO has a `vehicle` for one `visit`, after which the `rest` of its tour follows."""
        if rest:
            self._rests[vehicle] = rest._replace(vehicle_id=visit.vehicle_id)
        if visit.visit:
            self._sumo.vehicle.setParameter(vehicle, _VISIT, str(visit.visit))
            self._have_been_away.add(vehicle)

    def resume(self, vehicle: str, whole: Departure) -> Departure:
        """Note and give the visit of a `whole` tour that its `vehicle` is on in a loaded state."""
        number = int((whole.stops and self._sumo.vehicle.getParameter(vehicle, _VISIT)) or 0)
        visit, rest = whole.until_away()
        while rest and visit.visit < number:
            visit, rest = rest.until_away()
        self.begin(vehicle, visit, rest)
        return visit

    def is_first(self, vehicle: str) -> bool:
        """Tell whether a `vehicle` has not yet been away."""
        return vehicle not in self._have_been_away

    def end(self, vehicle: str, *, has_arrived: bool) -> bool:
        """Forget the visit of a `vehicle`. Tell whether it will come back, which it does only if it `has_arrived`."""
        self._have_been_away.discard(vehicle)
        rest = self._rests.pop(vehicle, None)
        if not (rest and has_arrived):
            return False
        self._coming_back.append(rest._replace(time_s=self._sumo.simulation.getTime() + rest.time_s))
        return True

    def coming_back(self) -> Iterator[Departure]:
        """Take the rests of the tours whose vehicles have just left. Each is to be added again."""
        while self._coming_back:
            yield self._coming_back.pop()

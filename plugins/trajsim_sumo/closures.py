"""Close roads in a running simulation without making SUMO quit.

SUMO reroutes nobody by itself, and quits if a vehicle is due to depart on or through a road that it may not use. So
vehicles are rerouted or removed first, and only then do the lanes' permissions change.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise

from trajsim import RoadNetwork
from trajsim_sumo.detours import Detours, Request
from trajsim_sumo.feeds import Departure
from trajsim_sumo.fleet import Fleet

_AVOIDED_S = 1e7
_REROUTE_TRIES = 30


class Closures:
    """The roads that are closed, by us or by other code, and the diversion of vehicles round them.

    Args:
        fleet: Our vehicles.
        network: The road network.
        detours: It finds new routes for our vehicles.
        period: It gives the current period of the day, by which routes are chosen.
    """

    def __init__(self, fleet: Fleet, network: RoadNetwork, detours: Detours, period: Callable[[], int]) -> None:
        self.fleet = fleet
        self.sumo = fleet.connection
        self.network = network
        self.detours = detours
        self.period = period
        self.closed = Counter[str]()  # by us; closures may overlap
        self.blocked: dict[str, str] = {}  # by other code, with the class that was refused
        self._saved: dict[str, dict[str, tuple[str, ...]]] = {}
        # A flow in the user's files makes a vehicle and inserts it in one step. If a permission then forbids its
        # route, SUMO quits before anyone can act. There the permissions stay, and rerouting alone closes the road.
        option = self.sumo.simulation.getOption
        has_files = option("route-files") or option("additional-files")
        self.changes_permissions = not has_files or option("ignore-route-errors") == "true"

    @property
    def impassable(self) -> frozenset[str]:
        """The edges that we have closed, and those found blocked by other code."""
        return frozenset((*self.closed, *self.blocked))

    def close(self, edges: list[str]) -> None:
        """Divert every vehicle bound for these `edges`, then close them to all but pedestrians."""
        fresh = [edge for edge in edges if edge not in self.closed]
        self.closed.update(edges)
        self.divert(self.sumo.vehicle.getLoadedIDList())
        if not self.changes_permissions:
            return
        for edge in fresh:
            self._saved[edge] = {lane: tuple(self.sumo.lane.getAllowed(lane)) for lane in self._lanes(edge)}
            for lane, allowed in self._saved[edge].items():
                self._permit(lane, ("pedestrian",) if "pedestrian" in allowed else ())

    def reopen(self, edges: list[str]) -> None:
        """Undo one closure of each of these `edges`. Permissions come back once no closure is left."""
        self.closed -= Counter(edges)
        for edge in edges:
            if edge not in self.closed:
                for lane, allowed in self._saved.pop(edge, {}).items():
                    self._permit(lane, allowed)

    def _lanes(self, edge: str) -> list[str]:
        return self.network.lane_ids(self.network.index_of([edge])[0], every=True)

    def _permit(self, lane: str, classes: tuple[str, ...]) -> None:
        if classes:
            self.sumo.lane.setAllowed(lane, list(classes))
        else:
            self.sumo.lane.setDisallowed(lane, ["all"])

    # Roads that other code has closed

    def look_for_blocks(self, edges: Iterable[str], vclass: str) -> bool:
        """Note which `edges` SUMO no longer lets `vclass` use, and divert our vehicles round them.

        Returns:
            Whether any of them is newly blocked.
        """
        new = [edge for edge in set(edges) - self.impassable if not self._permits(edge, vclass)]
        if new:
            self.blocked |= dict.fromkeys(new, vclass)
            self.divert([*self.fleet.waiting, *sorted(self.fleet.driving)])
        return bool(new)

    def forget_lifted_blocks(self) -> None:
        """Forget the blocks of edges that other code has reopened."""
        self.blocked = {edge: vclass for edge, vclass in self.blocked.items() if not self._permits(edge, vclass)}

    def _permits(self, edge: str, vclass: str) -> bool:
        return any(vclass in self.sumo.lane.getAllowed(lane) for lane in self._lanes(edge))

    # Vehicles

    def detoured(self, departure: Departure) -> Departure | None:
        """Return the `departure` with a route that is open, or None if it has none. A closed stop is left out."""
        route = departure.route
        impassable = self.impassable
        if departure.vclass == "pedestrian" or impassable.isdisjoint(route):
            return departure
        if route[0] in impassable:
            return None
        stops = [stop for stop in departure.stops if route[stop.place] not in impassable]
        places = [0, *(stop.place for stop in stops), len(route) - 1]
        new = route[:1]
        kept = []
        for (start, end), stop in zip(pairwise(places), [*stops, None], strict=True):
            leg = route[start : end + 1]
            if not impassable.isdisjoint(leg):
                request = Request(departure.vehicle_id, leg[0], leg[-1], departure.vclass)
                if not (leg := self.detours.routes([request], impassable, self.period())[0]):
                    return None
            new += leg[1:]
            kept += [stop._replace(place=len(new) - 1)] if stop and len(leg) > 1 else []
        return departure._replace(route=new, stops=tuple(kept))

    def divert(self, vehicles: Iterable[str]) -> None:
        """Reroute those of `vehicles` that are bound for a closed road, and remove those that can't be."""
        fleet = self.fleet
        impassable = self.impassable
        closed = frozenset(self.closed)
        requests = []
        beginnings = []
        for vehicle in vehicles:
            avoided = impassable if vehicle in fleet else closed
            try:
                committed, ahead = self._remaining_route(vehicle)
            except fleet.refusal:  # it has left the simulation since it was listed
                continue
            if avoided.isdisjoint(ahead):
                continue
            if committed[-1] in avoided and ahead[0] == committed[-1]:
                fleet.remove(vehicle)
            elif vehicle in fleet and self.sumo.vehicle.getStops(vehicle):
                self._divert_tour(vehicle, impassable)
            elif vehicle in fleet:
                requests.append(Request(vehicle, committed[-1], ahead[-1], self.sumo.vehicle.getVehicleClass(vehicle)))
                beginnings.append(committed[:-1])
            elif self._divert_other(vehicle, closed):
                fleet.tally["other_vehicles_rerouted"] += 1
            else:
                fleet.remove(vehicle)
        routes = self.detours.routes(requests, impassable, self.period()) if requests else []
        for (vehicle, *_), beginning, route in zip(requests, beginnings, routes, strict=True):
            if route and self._accepts(self.sumo.vehicle.setRoute, vehicle, beginning + route):
                fleet.mark(vehicle, "rerouted")
            else:
                fleet.remove(vehicle)

    def _divert_tour(self, vehicle: str, closed: frozenset[str]) -> None:
        """Take one of our vehicles that has stops round the `closed` roads, and past any stop on them."""
        vehicles = self.sumo.vehicle
        for number, stop in reversed(list(enumerate(vehicles.getStops(vehicle)))):
            if stop.lane.rpartition("_")[0] in closed and stop.arrival < 0:
                vehicles.replaceStop(vehicle, number, "")
        if self._divert_other(vehicle, closed):
            self.fleet.mark(vehicle, "rerouted")
        else:
            self.fleet.remove(vehicle)

    def _remaining_route(self, vehicle: str) -> tuple[list[str], list[str]]:
        """Return the roads that a vehicle is on or can no longer avoid, and all that it has yet to enter."""
        vehicles = self.sumo.vehicle
        route = list(vehicles.getRoute(vehicle))
        index = vehicles.getRouteIndex(vehicle)
        # Where permissions stay, another's vehicle can be put on a closed road. It counts as not yet there.
        if index < 0 or (index == 0 and vehicle not in self.fleet and self._just_departed(vehicle)):
            return route[:1], route
        in_junction = vehicles.getRoadID(vehicle).startswith(":")
        return route[index : index + (2 if in_junction else 1)], route[index + 1 :]

    def _just_departed(self, vehicle: str) -> bool:
        simulation = self.sumo.simulation
        return bool(simulation.getTime() - self.sumo.vehicle.getDeparture(vehicle) < 1.5 * simulation.getDeltaT())

    def _divert_other(self, vehicle: str, closed: frozenset[str]) -> bool:
        """Have SUMO's router, which knows the vehicle's stops and class, take it round the closed roads."""
        vehicles = self.sumo.vehicle
        avoided = set[str]()
        for _ in range(_REROUTE_TRIES):
            in_the_way = closed.intersection(self._remaining_route(vehicle)[1])
            if in_the_way <= avoided:  # the way is clear, or the router has found no better one
                break
            for edge in in_the_way - avoided:
                vehicles.setAdaptedTraveltime(vehicle, edge, _AVOIDED_S)
            avoided |= in_the_way
            self._accepts(vehicles.rerouteTraveltime, vehicle, False)
        for edge in avoided:
            vehicles.setAdaptedTraveltime(vehicle, edge)
        return not in_the_way

    def _accepts(self, command: Callable[..., None], *arguments: object) -> bool:
        try:
            command(*arguments)
        except self.fleet.refusal:
            return False
        return True

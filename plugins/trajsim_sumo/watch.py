"""Watch a run, so that it can end with a verdict."""

from collections import Counter
from typing import Any

import numpy as np

from trajsim import RoadNetwork, sumo_verdict
from trajsim_sumo.link import Connection

_EVERY_S = 60.0
_STUCK_S = 120.0
_STANDING = 0.1  # m/s


class Watch:
    """Notes the teleports of all vehicles over a `connection`, and once a minute how many stand or wait to get on."""

    def __init__(self, connection: Connection) -> None:
        self.sumo = connection
        self.course: list[tuple[float, int, int, int, int]] = []
        self.teleports_s: list[float] = []
        self.inserted = 0
        self.stuck = Counter[str]()
        self.kept_out = Counter[str]()
        self._were_stuck = set[str]()

    def note_step(self, now_s: float) -> None:
        """Note the step that has led to `now_s`."""
        simulation = self.sumo.simulation
        self.inserted += simulation.getDepartedNumber()
        if simulation.getStartingTeleportNumber():
            collided = set(simulation.getCollidingVehiclesIDList())
            self.teleports_s += [now_s for each in simulation.getStartingTeleportIDList() if each not in collided]
        if not self.course or now_s >= self.course[-1][0] + _EVERY_S:
            vehicles = self.sumo.vehicle
            running = vehicles.getIDList()
            standing = [
                each for each in running if vehicles.getSpeed(each) < _STANDING and not vehicles.isStopped(each)
            ]
            stuck = {each for each in standing if vehicles.getWaitingTime(each) > _STUCK_S}
            self.stuck.update(map(vehicles.getRoadID, sorted(stuck - self._were_stuck)))
            self._were_stuck = stuck
            waiting = simulation.getPendingVehicles()
            self.kept_out.update(vehicles.getRoute(each)[0] for each in waiting[:: len(waiting) // 50 + 1])
            self.course.append((now_s, len(running), len(standing), len(waiting), self.inserted))

    def verdict(self, network: RoadNetwork) -> dict[str, Any]:
        """Judge the run so far, which is on a `network`."""
        return sumo_verdict(np.array(self.course), self.teleports_s, self.stuck or self.kept_out, network)

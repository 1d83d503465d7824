"""A demand of its own, and the model under whose name it is saved."""

from dataclasses import dataclass, replace

import numpy as np

import trajsim


@dataclass(frozen=True)
class DepotDemand(trajsim.Demand):
    """Trips leave the depots for the customers before noon, and go back later."""

    depots: np.ndarray
    customers: np.ndarray
    roads: int
    kind = "depot"

    @property
    def end_weight(self):
        return np.tile(np.bincount(np.append(self.depots, self.customers), minlength=self.roads), (2, 1))

    def draw(self, route_choice, periods, rng):
        ends = np.stack([rng.choice(self.depots, len(periods)), rng.choice(self.customers, len(periods))])
        return np.where(periods % 24 < 12, ends, ends[::-1])

    def confined(self, end, roads):
        return replace(self, **{("depots", "customers")[end]: np.flatnonzero(roads)})

    def carried(self, changes):
        return DepotDemand(changes.serving[0, self.depots], changes.serving[1, self.customers], len(changes.new))

    def to_arrays(self):
        return {"depots": self.depots, "customers": self.customers, "roads": np.array([self.roads])}

    @classmethod
    def from_arrays(cls, arrays):
        return cls(arrays["depots"], arrays["customers"], int(arrays["roads"][0]))


class Depot(trajsim.TripModel):
    kind = "depot"
    demand_type = DepotDemand

"""A trip model with a route choice of its own, whose costs differ by hour."""

from dataclasses import dataclass, replace

import numpy as np

import trajsim

PEAK_HOUR = 8


@dataclass(frozen=True)
class TolledRouteChoice:
    """The fastest path, but in the peak hour one road costs an hour more."""

    plain: trajsim.LogitRouteChoice
    road: int
    decodes = ("sample",)

    @property
    def network(self):
        return self.plain.network

    @property
    def costs(self):
        return self.plain.costs

    def with_costs(self, costs):
        return replace(self, plain=self.plain.with_costs(costs))

    def least_costs(self, origins, destinations):
        return self.plain.least_costs(origins, destinations)

    def routes(self, origins, destinations, periods, keys, decode="sample"):
        tolled = self.plain.with_costs(self.costs + 3600 * (self.network.graph.head == self.road))
        peak = np.flatnonzero(periods == PEAK_HOUR)
        in_the_peak = tolled.routes(origins[peak], destinations[peak], periods[peak], keys[peak])
        return self.plain.routes(origins, destinations, periods, keys).with_rows(peak, in_the_peak)

    def carried(self, changes, costs):
        return TolledRouteChoice(self.plain.carried(changes, costs), int(changes.serving[0, self.road]))

    def to_checkpoint(self):
        stored = self.plain.to_checkpoint()
        return replace(stored, kind=PeakToll.kind, settings=stored.settings | {"road": self.road})

    @classmethod
    def from_checkpoint(cls, checkpoint):
        return cls(trajsim.LogitRouteChoice.from_checkpoint(checkpoint), checkpoint.settings["road"])


@dataclass(frozen=True, kw_only=True)
class PeakTollConfig(trajsim.Options):
    tolled_edge: str = ""


class PeakToll(trajsim.TripModel):
    kind = "peak-toll"
    config_type = PeakTollConfig
    route_choice_type = TolledRouteChoice

    def learn_route_choice(self, trips, zones, options):
        road = int(trips.network.index_of([self.config.tolled_edge])[0])
        return TolledRouteChoice(trajsim.LogitRouteChoice(trips.network, scale_s=0), road), {}

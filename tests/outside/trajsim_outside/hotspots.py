"""A model that shares nothing with ours but the contract. It knows neither hours nor dates."""

import datetime as dt
from dataclasses import asdict, dataclass, replace

import numpy as np

import trajsim


@dataclass(frozen=True, kw_only=True)
class HotspotsConfig(trajsim.Options):
    spots: int = trajsim.option(10, "How many of the busiest roads trips run between.", low=2)


class Hotspots(trajsim.Model):
    kind = "hotspots"
    config_type = HotspotsConfig
    network = None
    nominal_date = dt.date(2024, 1, 1)

    def learn(self, data, options):
        self.network = data.network
        self.roads = np.argsort(-data.flows(), kind="stable")[: self.config.spots]

    def draw(self, options):
        count = options.count(100)
        origins, destinations = np.random.default_rng(options.seed).choice(self.roads, (2, count))
        unused = np.zeros(count, int)
        paths = trajsim.LogitRouteChoice(self.network).routes(origins, destinations, unused, unused, "best")
        routes = [self.network.edge_ids.take(roads).to_pylist() for roads in np.split(paths.nodes, paths.offsets[1:-1])]
        trips = trajsim.Trips.from_routes(self.network, routes)
        return trajsim.TripStream([replace(trips, provenance="synthetic")], count)

    def to_checkpoint(self):
        return trajsim.Checkpoint(self.kind, asdict(self.config), {}, {"roads": self.roads}, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint):
        model = cls(**checkpoint.settings)
        model.network = checkpoint.network
        model.roads = checkpoint.arrays["roads"]
        return model

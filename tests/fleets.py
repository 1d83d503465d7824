"""Simulated fleets whose true travel is known. Every vehicle drives at `SPEED` whenever it moves."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

import trajsim
from trajsim import clock

SPEED = 9.0  # m/s
HOUR, DAY = 3600, 86_400
MONDAY_S = 1_714_946_400  # 2024-05-06 00:00 in Berlin


class Fleet:
    """Collects the GPS of vehicles that drive between the middles of roads, and adds up their kilometres."""

    def __init__(self, network, seed=0):
        self.network = network
        self.rng = np.random.default_rng(seed)
        self.router = trajsim.LogitRouteChoice(network, scale_s=0)
        self.roads = np.flatnonzero(network.main_part & (network.length_m > 60))
        self.tables = []
        self.km = 0.0
        self.legs = 0

    def places(self, count):
        """Roads that are each over 400 m from the one before."""
        chosen = [self.rng.choice(self.roads)]
        while len(chosen) < count:
            away = np.hypot(*(self.network.centre_xy[self.roads] - self.network.centre_xy[chosen[-1]]).T) > 400
            chosen.append(self.rng.choice(self.roads[away]))
        return chosen

    def _leg(self, origin, destination):
        """A position for each second."""
        network = self.network
        nothing = np.zeros(1, int)
        roads = self.router.routes(np.array([origin]), np.array([destination]), nothing, nothing).nodes
        trip = trajsim.Trips.from_routes(network, [network.edge_ids.take(roads).to_pylist()])
        line = network.tables.shape_xy[trip.shapes()[0]]
        metres = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
        passed = np.arange(network.length_m[origin] / 2, metres[-1] - network.length_m[destination] / 2, SPEED)
        self.km += trip.driven_m[0] / 1000
        self.legs += 1
        return np.column_stack([np.interp(passed, metres, axis) for axis in line.T])

    def drive(self, places, start_s, *, stop_s=(0, 1), **logging):
        """One vehicle visits the places in turn, and stands at each for a time within `stop_s`."""
        stretches = []
        for origin, destination in pairwise(places):
            leg = self._leg(origin, destination)
            stretches += [leg, np.tile(leg[-1], (self.rng.integers(*stop_s), 1))]
        self.log(np.concatenate(stretches[:-1]), start_s, **logging)

    def park(self, start_s, seconds, **logging):
        self.log(np.tile(self.network.centre_xy[self.places(1)], (seconds, 1)), start_s, **logging)

    def log(self, xy, start_s, *, every_s=10, noise_m=5, **labels):
        """Record a position for each second, from `start_s` after Monday's midnight."""
        seconds = np.union1d(np.arange(0, len(xy), every_s), len(xy) - 1)
        lon, lat = self.network.to_lonlat(xy[seconds] + self.rng.normal(0, noise_m, (len(seconds), 2))).T
        columns = {"time": MONDAY_S + int(start_s) + seconds, "lon": lon, "lat": lat}
        self.tables.append(pa.table(columns | {name: [label] * len(lon) for name, label in labels.items()}))

    def tours(self, count=24, days=2, *, named=False, **how):
        for number in range(count):
            places = self.places(7)
            places = places[: 6 if places[6] == places[0] else 7]
            labels = {"vehicle_id": f"van{number // days}"} | ({"trip_id": f"tour{number}"} if named else {})
            start_s = number % days * DAY + self.rng.uniform(7, 10) * HOUR
            self.drive([*places, places[0]], start_s, **labels, **how)
        return self

    def errands(self, count=150, **how):
        for number in range(count):
            self.drive(self.places(2), self.rng.uniform(7, 19) * HOUR, trip_id=f"errand{number}", **how)
        return self

    @property
    def gps(self):
        return pa.concat_tables(self.tables, promote_options="default")

    def matched(self, network=None, **options):
        return trajsim.match(trajsim.read_traces(self.gps), network or self.network, **options).checked()


def km_of(trips):
    return trips.driven_m.sum() / 1000


def speed_of(trips):
    return trips.driven_m.sum() / trips.duration_s.sum(dtype=float)


def departures(per_day, seed=0, hours=(7, 19), first_day=0):
    """So many departures on each day from Monday on, in milliseconds since 1970."""
    rng = np.random.default_rng(seed)
    seconds = [(first_day + day) * DAY + rng.uniform(*hours, count) * HOUR for day, count in enumerate(per_day)]
    local_ms = clock.to_local(np.array([1000 * MONDAY_S]), "Europe/Berlin") + (1000 * np.concatenate(seconds)).astype(
        int
    )
    return clock.from_local(local_ms, "Europe/Berlin")

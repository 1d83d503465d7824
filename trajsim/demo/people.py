"""Simulated people who walk, cycle or drive through their days, and the GPS that they leave."""

import numpy as np
import pyarrow as pa

from trajsim._support import clock
from trajsim.data import MODES
from trajsim.network import RoadNetwork

_FIRST_DAY = np.datetime64("2024-05-06", "ms").astype(np.int64)
_EVERY_MIN = 5
_ERRANDS = (0, 1, 3)  # of walkers, cyclists and drivers
_MINUTES_PER_KM = (20.0, 8.0, 4.0)


def simulated_people(network: RoadNetwork, people: int, days: int, seed: int) -> pa.Table:
    """Simulate the GPS of `people` who walk, cycle or drive, with a fix every five minutes from 05:00 to 21:00.

    On each of the `days` they go from home to work and back. Walkers work near home, and the others run errands on the
    way back. The table has person_id, time, lon, lat and mode, which is empty while the person stays.
    """
    rng = np.random.default_rng(seed)
    places = network.centre_xy[network.main_part]
    minutes = np.arange(5 * 60, 21 * 60, _EVERY_MIN)
    tables = []
    for person in range(people):
        mode = person % len(MODES)
        home = rng.choice(places)
        by_distance = np.argsort(np.linalg.norm(places - home, axis=1))
        work = places[rng.choice(np.array_split(by_distance, 4)[mode + 1])]
        for day in range(days):
            stops = np.array([home, work, *rng.choice(places, _ERRANDS[mode]), home])
            leaves = np.append(rng.normal(8 * 60, 30), rng.normal(15 * 60, 30) + 50 * np.arange(len(stops) - 2))
            takes = np.clip(_MINUTES_PER_KM[mode] * np.linalg.norm(np.diff(stops, axis=0), axis=1) / 1000, 10, 45)
            times = np.column_stack([leaves, leaves + takes]).ravel()
            xy = np.column_stack([np.interp(minutes, times, axis) for axis in np.repeat(stops, 2, axis=0)[1:-1].T])
            lon, lat = network.to_lonlat(xy + rng.normal(0, 3, xy.shape)).T
            moving = np.searchsorted(times, minutes) % 2 == 1
            time_ms = clock.from_local(_FIRST_DAY + day * clock.DAY_MS + 60_000 * minutes, network.timezone)
            columns = {"person_id": [f"p{person}"] * len(lon), "time": clock.iso_times(time_ms, network.timezone)}
            tables.append(pa.table({**columns, "lon": lon, "lat": lat, "mode": np.where(moving, MODES[mode], "")}))
    return pa.concat_tables(tables)

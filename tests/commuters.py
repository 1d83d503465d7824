"""Made-up commuters, whose homes, work places and hours are known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

import trajsim
from trajsim._support import clock

MONDAY_MS = np.datetime64("2024-05-06", "ms").astype(np.int64)


def commuters(network, people, days=20, seed=0, hours=(6, 10), name="commuter"):
    """Each drives one route to work and one back on every day. Gives the trips, and (home, work, hour) of each."""
    rng = np.random.default_rng(seed)
    roads = np.flatnonzero(network.main_part)
    home, work = rng.choice(roads, (2, people))
    work = np.where(work == home, rng.choice(roads, people), work)
    hour = rng.uniform(*hours, people)
    who, day, back = (each.ravel() for each in np.meshgrid(np.arange(people), np.arange(days), [0, 1], indexing="ij"))
    origins, destinations = np.where(back, work[who], home[who]), np.where(back, home[who], work[who])
    paths = trajsim.LogitRouteChoice(network).routes(origins, destinations, 0 * who, 2 * who + back + 1000 * seed)
    local_ms = MONDAY_MS + 3_600_000 * (24 * day + hour[who] + 9 * back + rng.normal(0, 0.05, len(who)))
    depart_ms = clock.from_local(local_ms.astype(np.int64), network.timezone)
    ids = pa.array([f"{name}-trip-{row}" for row in range(len(who))])
    extras = {"person_id": pa.array([f"{name}-{each}" for each in who])}
    exit_s = 1.5 * network.free_flow_exits(*paths)
    return trajsim.Trips(network, ids, depart_ms, *paths, exit_s, extras=extras), (home, work, hour)


def with_people(trips, person):
    return replace(trips, provenance="real", extras={"person_id": pa.array([f"p{each}" for each in person])})


def standing_out(counts, network, homes, near=30):
    """Which homes have over three times the count of any of the roads around them that is no home, and over ten."""
    roads = np.setdiff1d(np.flatnonzero(network.main_part), homes)
    apart = np.linalg.norm(network.centre_xy[homes, None] - network.centre_xy[roads], axis=2)
    around = np.quantile(counts[roads[np.argsort(apart, axis=1)[:, :near]]], 0.9, axis=1)
    return counts[homes] > np.maximum(3 * around, 10)

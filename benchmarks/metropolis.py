"""A simulated metropolis: a grid of 301,400 roads, and 500,000 trips between random junctions.

An even grid has no narrow places to cut it at, which is the worst case for a contraction hierarchy.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

import trajsim
from trajsim import sumo_programs
from trajsim._support.ragged import offsets_of, row_cumsums, row_of

SIDE = 275
BLOCK_M = 100
AVENUE_EVERY = 10
TRIPS = 500_000
BATCH = 10_000
MONDAY_MS = 1_714_953_600_000


def metropolis(folder: Path) -> tuple[Path, Path]:
    """The network and the trips file. They are made unless `folder` already holds them."""
    net = folder / "metropolis.net.xml.gz"
    trips = folder / "metropolis.parquet"
    if not net.exists():
        sumo_programs.run("netgenerate", "--grid", "--grid.number", SIDE, "--grid.length", BLOCK_M, "-o", net)
    if not trips.exists():
        trajsim.write_trips(_batches(trajsim.read_network(net)), trips)
    return net, trips


def _batches(network: trajsim.RoadNetwork) -> Iterator[trajsim.Trips]:
    """Each trip goes north or south to an avenue, if one lies on its way; then along it; then north or south again."""
    rng = np.random.default_rng(0)
    tables = network.tables
    place = np.rint(tables.junction_xy / BLOCK_M).astype(np.int64) @ [SIDE, 1]
    keys = place[tables.from_junction] * SIDE**2 + place[tables.to_junction]
    by_key = np.argsort(keys)
    for first in range(0, TRIPS, BATCH):
        x0, y0, y1 = rng.integers(SIDE, size=(3, BATCH))
        x1 = (x0 + rng.integers(1, SIDE, BATCH)) % SIDE
        low = np.minimum(y0, y1)
        high = np.maximum(y0, y1)
        avenue = np.clip(rng.integers(low, high + 1) // AVENUE_EVERY * AVENUE_EVERY, low, high)
        legs = np.column_stack([avenue - y0, x1 - x0, y1 - avenue])
        steps = np.repeat((np.sign(legs) * [1, SIDE, 1]).ravel(), np.abs(legs).ravel())
        offsets = offsets_of(np.abs(legs).sum(axis=1))
        row = row_of(offsets)
        reached = (x0 * SIDE + y0)[row] + row_cumsums(steps, offsets).astype(np.int64)
        edges = by_key[np.searchsorted(keys, (reached - steps) * SIDE**2 + reached, sorter=by_key)].astype(np.int32)
        spent = network.free_flow_s[edges] * rng.lognormal(0.3, 0.15, BATCH)[row]
        depart_ms = MONDAY_MS + rng.integers(7 * 86_400_000, size=BATCH)
        ids = pa.array(first + np.arange(BATCH)).cast(pa.string())
        exit_s = row_cumsums(spent, offsets)
        yield trajsim.Trips(network, ids, depart_ms, edges, offsets, exit_s.astype(np.float32), "synthetic").checked()

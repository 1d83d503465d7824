"""Fit route choice to real trips: the road-level generator, the regions, and the region-level generator."""

from typing import Any

import numpy as np
import torch

from trajsim.arrays import Ints
from trajsim.models.journal import Journal
from trajsim.models.tstrajgen.batches import Examples
from trajsim.models.tstrajgen.config import TSTrajGenConfig
from trajsim.models.tstrajgen.level import road_level
from trajsim.models.tstrajgen.training import split, train_generator
from trajsim.models.tstrajgen.two_stage import Regions
from trajsim.models.weights import Arrays, prefixed
from trajsim.network.dissection import dissect
from trajsim.network.regions import partition
from trajsim.trips import Trips

_ROADS_PER_REGION = 300
_REGIONS = (4, 300)
_MOST_REGIONAL_TRIPS = 50_000


def fit_routes(
    trips: Trips, zone: Ints, config: TSTrajGenConfig, seed: int, device: torch.device, journal: Journal
) -> tuple[Arrays, dict[str, Any]]:
    """The arrays of a `RouteChoice`, and how training went. `zone` is per road."""
    network, everything = trips.network, Examples(trips.paths.without_loops(), trips.period)
    training, validation = (everything.take(rows) for rows in split(len(trips), config, seed))
    report: dict[str, Any] = {
        "device": device.type,
        "training_trips": training.paths.rows,
        "validation_trips": validation.paths.rows,
        "trips_with_loops_cut": int(np.count_nonzero(everything.paths.sizes < trips.sizes)),
    }
    del everything
    setup = config, seed, device, journal
    level = road_level(network, dissect(network))
    weights, report["roads"] = train_generator("roads", level, (training, validation), zone, network.length_m, *setup)

    count = config.regions or int(np.clip(network.allowed.sum() // _ROADS_PER_REGION, *_REGIONS))
    region = journal.once("partition", lambda: {"region": partition(network, count, seed)})["region"]
    turns = network.graph.arcs_along(*training.paths)
    visits = np.bincount(turns[turns >= 0], minlength=len(network.graph.head)).astype(np.float32)
    visits *= region[network.graph.tail] != region[network.graph.head]  # only the boundaries' are needed
    arrays = {"rank": level.rank, "region": region, "turn_visits": visits, **prefixed(roads=weights)}
    regions = Regions.of(network, region, visits)
    if len(regions.visits):
        some = training.take(np.arange(min(training.paths.rows, _MOST_REGIONAL_TRIPS)))
        first, second = (Examples(regions.paths_of(each.paths), each.period) for each in (some, validation))
        nodes = regions.level.graph.nodes
        weights, report["regions"] = train_generator(
            "regions", regions.level, (first, second), np.arange(nodes), np.ones(nodes), *setup
        )
        report["regions"]["count"] = nodes
        arrays |= prefixed(regions=weights)
    return arrays, report

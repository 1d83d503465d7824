"""Fit route choice to real trips: the road-level generator, the regions, and the region-level generator."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Floats
from trajsim.data import BATCH_TRIPS, Trips
from trajsim.models.costs import TurnGroups
from trajsim.models.journal import Journal
from trajsim.models.options import FitOptions
from trajsim.models.torch_tools import choose_device
from trajsim.models.ts_trajgen.batches import Examples
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.level import road_level
from trajsim.models.ts_trajgen.pretraining import TrainingTask
from trajsim.models.ts_trajgen.route_choice import TSTrajGenRouteChoice
from trajsim.models.ts_trajgen.training import split, train_generator
from trajsim.models.ts_trajgen.two_stage import Regions
from trajsim.models.weights import prefixed
from trajsim.network import Graph, Zones, partition
from trajsim.routing import Paths, dissect

_ROADS_PER_REGION = 300
_REGIONS = (4, 300)
_MOST_REGIONAL_TRIPS = 20_000


def fit_route_choice(
    trips: Trips, zones: Zones, config: TSTrajGenConfig, options: FitOptions
) -> tuple[TSTrajGenRouteChoice, dict[str, Any]]:
    """Train the generator of roads, cut the city into regions, and train the generator of regions.

    Args:
        trips: The real trips.
        zones: Trips between the same zones are compared, where none has the same origin and destination.
        config: The model's settings.
        options: The seed, device and journal of this run.

    Returns:
        The route choice, and how training went.
    """
    network = trips.network
    seed = options.seed
    zone = zones.of_road
    device = choose_device(options.device)
    run = repr((config, seed, network.fingerprint, network.vclass))
    journal = Journal(options.journal, run, trips.edges, trips.offsets, trips.period, network.fastest_costs, zone)
    everything = Examples(trips.paths.without_loops(), trips.period)
    training, validation = (everything.take(rows) for rows in split(trips.sizes, config, seed))
    report: dict[str, Any] = {
        "device": device.type,
        "training_trips": training.paths.rows,
        "validation_trips": validation.paths.rows,
        "trips_with_loops_cut": int(np.count_nonzero(everything.paths.sizes < trips.sizes)),
    }
    del everything
    groups = TurnGroups.of(trips, options.keep_habits)
    level = road_level(network, dissect(network))
    task = TrainingTask(
        name="roads",
        level=level,
        cost=level.base_cost,
        zone=zone,
        length=network.length_m,
        training=training,
        validation=validation,
        config=config,
        seed=seed,
        device=device,
        journal=journal,
        groups=groups,
    )
    weights, report["roads"] = train_generator(task)

    count = config.regions or int(np.clip(network.allowed.sum() // _ROADS_PER_REGION, *_REGIONS))
    region = journal.once("partition", lambda: {"region": partition(network, count, seed)})["region"]
    visits = _visits(network.graph, training.paths)
    visits *= region[network.graph.tail] != region[network.graph.head]  # only the boundaries' are needed
    visits *= groups.is_shared
    arrays = {"rank": level.rank, "region": region, "turn_visits": visits, **prefixed(roads=weights)}
    regions = Regions.of(network, region, visits)
    if len(regions.visits):
        some = training.take(np.arange(min(training.paths.rows, _MOST_REGIONAL_TRIPS)))
        nodes = regions.level.graph.nodes
        task = replace(
            task,
            name="regions",
            groups=None,
            level=regions.level,
            cost=regions.level.base_cost,
            zone=np.arange(nodes),
            length=np.ones(nodes),
            training=Examples(regions.paths_of(some.paths), some.period),
            validation=Examples(regions.paths_of(validation.paths), validation.period),
        )
        weights, report["regions"] = train_generator(task)
        report["regions"]["count"] = nodes
        arrays |= prefixed(regions=weights)
    return TSTrajGenRouteChoice(network, arrays, config.attention), report


def _visits(graph: Graph, paths: Paths) -> Floats:
    """Count how often some `paths` take each turn of a `graph`."""
    visits = np.zeros(len(graph.head), np.float32)
    for rows in np.array_split(np.arange(paths.rows), paths.rows // BATCH_TRIPS + 1):
        turns = graph.arcs_along(*paths.take(rows))
        visits += np.bincount(turns[turns >= 0], minlength=len(visits))
    return visits

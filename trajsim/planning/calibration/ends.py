"""Where trips begin and end before any count is seen: at the map's gates, and along its streets."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csgraph, csr_array

from trajsim._support import Bools, Floats, Ints
from trajsim.network import RoadNetwork, Zones, cluster
from trajsim.network.road_classes import ARTERIAL, MOTORWAY, RAMP, has_way_back, road_classes

STREET, MINOR_GATE, MAIN_GATE, MOTORWAY_GATE = END_KINDS = range(4)
# Vehicles in a peak hour, by class of road. They are round figures, whose level the counts set.
_THROUGH_A_GATES_LANE = np.array([5, 20, 180, 280, 350, 400, 1200])
_ALONG_A_KILOMETRE = np.array([20, 30, 30, 30, 30, 0, 0])
_EDGE_M = 300.0  # a dead end farther than this from the map's outline is a cul-de-sac
_CONCAVITY = 0.15
_OUTLINE_STEPS = 50  # across the map; the outline passes through no long road
_LARGE_PART = 0.1  # of the largest part's length
_CELLS = 300
_ENDS_FOR_A_RESIDENT = 1.0
_ENDS_FOR_A_JOB = 2.4
_RESIDENTS_OF_A_HOUSEHOLD = 2.4
_OUTSIDE_THE_ZONES = 0.05  # of the usual trips along a street


@dataclass(frozen=True)
class Ends:
    """Each array of two rows has one for origins and one for destinations, and a column for each road."""

    weight: Floats  # vehicles in a peak hour
    kind: Ints  # one of `END_KINDS`
    is_dead_end: Bools
    cell: Ints  # per road: a neighbourhood, or the user's zone
    district: Ints  # per road: a group of cells
    homes: Floats  # per road: from -1 where there are only jobs, to 1 where there are only homes

    @classmethod
    def of(cls, network: RoadNetwork, counted: Ints, zones: Zones | None) -> "Ends":
        """Find the ends of a `network`, in its large parts and those with a `counted` road. `zones` shape them."""
        is_used = _in_use(network, counted)
        road_class = road_classes(network)
        ways = [
            np.bincount(roads, ~network.is_u_turn, len(network)) for roads in (network.graph.head, network.graph.tail)
        ]
        is_dead_end = (np.stack(ways) == 0) & is_used
        must_lead_on = ~has_way_back(network) | (road_class >= ARTERIAL)  # so it is no cul-de-sac, wherever it lies
        is_gate = is_dead_end & (_is_at_the_edge(network, is_used) | must_lead_on)
        along = _ALONG_A_KILOMETRE[road_class] * is_used * network.length_m / 1000
        if not is_gate.any(axis=1).all() and not along.any():  # a closed ring of motorways
            along = is_used * network.length_m / 1000
        streets = np.stack([along, along])
        homes: Floats = np.zeros(len(network))
        cell, centre_xy = cluster(network.centre_xy, network.length_m * is_used, min(_CELLS, is_used.sum() // 4 + 1), 0)
        district = cluster(centre_xy, np.ones(len(centre_xy)), len(centre_xy) // 8 + 1, 0)[0][cell]
        if zones is not None:
            streets, homes = _shaped_by(zones, along, is_used)
            cell = zones.of_road
        gate_kind = np.select([road_class == MOTORWAY, road_class >= ARTERIAL], [MOTORWAY_GATE, MAIN_GATE], MINOR_GATE)
        weight = streets + is_gate * network.lanes * _THROUGH_A_GATES_LANE[road_class]
        return cls(weight, is_gate * gate_kind, is_dead_end, cell, district, homes)

    @property
    def place(self) -> Ints:
        """Number the places between which trips go: each gate by itself, and the streets of each cell together."""
        places = np.where(self.kind == STREET, self.cell, self.cell.max() + 1 + np.arange(len(self.cell)))
        return np.stack([np.unique(each, return_inverse=True)[1] for each in places])


def _in_use(network: RoadNetwork, counted: Ints) -> Bools:
    """Tell which roads are in a part of the `network` that is large, or has a `counted` road."""
    graph = network.graph
    turns = csr_array((np.ones(len(graph.head)), (graph.tail, graph.head)), (len(network),) * 2)
    part = csgraph.connected_components(turns, connection="weak")[1]
    length_m = np.bincount(part, network.length_m * network.allowed)
    return np.asarray(
        network.allowed & (np.isin(part, part[counted]) | (length_m[part] >= _LARGE_PART * length_m.max()))
    )


def _is_at_the_edge(network: RoadNetwork, is_used: Bools) -> Bools:
    """Tell which roads begin near the outline of those for which `is_used` is true, and which end near it."""
    tables = network.tables
    junctions = np.stack([tables.from_junction, tables.to_junction])
    points = shapely.points(tables.junction_xy)
    roads = shapely.linestrings(tables.junction_xy[junctions.T[is_used]])
    roads = shapely.multilinestrings(roads[shapely.length(roads) > 0])
    step_m = np.ptp(tables.junction_xy, axis=0).max() / _OUTLINE_STEPS + 1
    outline = shapely.concave_hull(shapely.segmentize(roads, step_m), ratio=_CONCAVITY)
    near_m = min(_EDGE_M, outline.area**0.5 / 10 + 1)
    is_near: Bools = shapely.distance(outline.boundary if outline.area else outline, points) < near_m
    return np.asarray(is_near[junctions])


def _shaped_by(zones: Zones, along: Floats, is_used: Bools) -> tuple[Floats, Floats]:
    """Share the trips `along` the streets among some `zones`, on the roads for which `is_used` is true.

    Returns:
        The weights of the origins and destinations, and each road's balance of homes and jobs.
    """
    is_street = is_used & (road_classes(zones.network) < RAMP)
    weight = zones.weight * is_street[zones.road]
    of_zones = np.stack([np.bincount(zones.zone, each, len(zones.names)) for each in weight])
    given = zones.activity
    residents = given.get("population", _RESIDENTS_OF_A_HOUSEHOLD * given.get("households", np.zeros(len(zones.names))))
    at_home = _ENDS_FOR_A_RESIDENT * residents
    at_work = _ENDS_FOR_A_JOB * given.get("jobs", 0 * residents)
    trips = at_home + at_work
    balance = (at_home - at_work) / trips.clip(1e-9) * (at_home.any() and at_work.any())
    if not trips.any():  # zones are drawn to have about as many trips each, though a large one has more
        trips = np.sqrt(np.bincount(zones.zone, along[zones.road], len(zones.names)))
    shares = weight * (trips / of_zones.clip(1e-300))[:, zones.zone]
    streets = np.stack([np.bincount(zones.road, each, len(along)) for each in shares])
    streets *= along.sum() / streets.sum(axis=1, keepdims=True).clip(1e-300)
    return np.maximum(streets, _OUTSIDE_THE_ZONES * along * (streets == 0)), balance[zones.of_road]

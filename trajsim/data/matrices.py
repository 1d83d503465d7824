"""`ODMatrix` and `TrafficZones`: a planner's trips between a planner's zones."""

from dataclasses import dataclass, field

from trajsim._support import Array, Bools, Floats, Ints, Report
from trajsim.network import RoadNetwork


@dataclass(frozen=True, eq=False)
class TrafficZones:
    """Named zones, with the roads on which their trips begin and end. Zones may share roads, and leave some out."""

    network: RoadNetwork
    names: list[str]
    zone: Ints  # per pair of a zone and a road, sorted by zone
    road: Ints
    weight: Floats  # (2, pairs): as a source, and as a sink
    report: Report = field(default_factory=Report)


@dataclass(frozen=True, eq=False)
class ODMatrix:
    """Trips between zones. Each row has those that depart from one zone for another in one interval of local time."""

    zones: TrafficZones
    origin: Ints
    destination: Ints
    begin_s: Ints  # since midnight
    end_s: Ints  # later, by a day at most
    count: Floats
    vclass: Array  # a SUMO class, or empty text
    is_off: Bools  # whether it is of a day off
    report: Report = field(default_factory=Report)

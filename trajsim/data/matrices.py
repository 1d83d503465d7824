"""`ODMatrix`: a planner's trips between zones."""

from dataclasses import dataclass, field

from trajsim._support import Array, Bools, Floats, Ints, Report
from trajsim.data.provenance import PUBLIC, Provenance
from trajsim.network import Zones


@dataclass(frozen=True, eq=False)
class ODMatrix:
    """Trips between zones. Each row has those that depart from one zone for another in one interval of local time."""

    zones: Zones
    origin: Ints
    destination: Ints
    begin_s: Ints  # since midnight
    end_s: Ints  # later, by a day at most
    count: Floats
    vclass: Array  # a SUMO class, or empty text
    is_off: Bools  # whether it is of a day off
    report: Report = field(default_factory=Report)
    provenance: Provenance = PUBLIC  # or else that of the trips which it was added up from

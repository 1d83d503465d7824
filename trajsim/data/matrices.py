"""`ODMatrix`: a planner's trips between zones."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trajsim._support import Array, Bools, Floats, Ints, PathLike, Report
from trajsim.data.provenance import PUBLIC, Provenance
from trajsim.data.tidy import matrix_table, write_tidy
from trajsim.network import Zones

if TYPE_CHECKING:
    import pandas as pd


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

    def to_dataframe(self) -> "pd.DataFrame":
        """Give the tidy table, with a row for each pair of zones, interval, kind of day and class."""
        return matrix_table(self.zones.names, vars(self))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the tidy table at `path` as CSV, which reads back the same. `force` lets it replace any other file."""
        write_tidy(self.to_dataframe(), self.provenance, path, "matrix", force=force)

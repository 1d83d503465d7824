"""`Comparison`: the result of `compare`."""

from dataclasses import dataclass

from trajsim._support import Floats, Report
from trajsim.data import Provenance
from trajsim.evaluation.junctions.tables import JunctionTables
from trajsim.network import Changes
from trajsim.planning.edits import Edit


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`. `write_report` makes a page of it.

    Attributes:
        changes: From the base's network to the scheme's.
        base_flows: The vehicles on each road of the scheme's network in the base, and then on each that it lacks.
        scheme_flows: The same in the scheme.
        removed: The roads of the base that the scheme's network lacks.
        report: The figures, as `--json` prints them.
        junctions: The figures of each junction's approaches and movements, and of the routes that were named.
        edits: What the scheme changes in the network and its signal plans.
        provenance: The less safe of those of the two sides.
        discreet: If they are real people's trips, the same without what too few of them share. A page shows that.
    """

    changes: Changes
    base_flows: Floats
    scheme_flows: Floats
    removed: list[int]
    report: Report
    junctions: JunctionTables
    edits: list[Edit]
    provenance: Provenance
    discreet: "Comparison | None" = None

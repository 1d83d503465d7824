"""The copy of a comparison that a page may show of real people's trips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, Report
from trajsim.data import Trips
from trajsim.evaluation.comparison import pairs
from trajsim.evaluation.comparison.flows import road_changes, side_by_side
from trajsim.evaluation.comparison.result import Comparison
from trajsim.evaluation.discretion import people_in, shared_roads
from trajsim.evaluation.options import CompareOptions
from trajsim.network import Names
from trajsim.routing import Paths


def discreet_copy(
    whole: Comparison,
    sides: tuple[Trips, Trips],
    paired: tuple[Ints, Ints],
    diverted: tuple[Ints, Paths, Paths],
    roads: list[tuple[Names, int]],
    options: CompareOptions,
) -> Comparison:
    """Leave out of a comparison what too few people share.

    Args:
        whole: The comparison.
        sides: The trips of its base and of its scheme.
        paired: On each side, the rows of the trips that both have.
        diverted: What `diverted_rows` says of those pairs.
        roads: The names and the number of the road of each of its flows.
        options: Those that it was made with.

    Returns:
        The same, with fewer flows, roads, zones and diversions.
    """
    people = [people_in(each) for each in sides]
    stays = [np.delete(rows, diverted[0]) for rows in paired]
    base_flows, scheme_flows = _shared_flows(whole, sides, people, stays)
    old, new = (trips[rows] for trips, rows in zip(sides, paired, strict=True))
    person = None if people[0] is None else people[0][paired[0]]
    shown = whole.report | road_changes(roads, base_flows, scheme_flows)
    shown |= pairs.zone_changes(old, new.duration_s - old.duration_s, options, person)
    shown["diverted"] = pairs.diversions(old, new, *diverted, person)
    return replace(whole, base_flows=base_flows, scheme_flows=scheme_flows, report=Report(shown))


def _shared_flows(
    whole: Comparison, sides: Sequence[Trips], people: Sequence[Ints | None], stays: Sequence[Ints]
) -> tuple[Floats, Floats]:
    """Give the flows of a `whole` comparison without those, or those changes, that too few people share.

    Each of its two `sides` has its `people`, and the rows of the trips whose route `stays` the same.
    """
    used, changed = [], []
    for trips, person, same in zip(sides, people, stays, strict=True):
        others = np.delete(np.arange(len(trips)), same)
        used.append(shared_roads(trips, person))
        changed.append(shared_roads(trips[others], None if person is None else person[others]))
    is_used, is_changed = (
        np.array(side_by_side(old, new, whole.changes, whole.removed)) > 0.99 for old, new in (used, changed)
    )
    base, scheme = is_used * np.array([whole.base_flows, whole.scheme_flows])
    return base, np.where(is_changed.any(axis=0), scheme, base)

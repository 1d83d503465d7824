"""The routes of an adapted model: those of its baseline, but for the trips that the scheme concerns."""

from collections.abc import Callable

import numpy as np

from trajsim._support import Bools, Ints, row_sums
from trajsim.data import concerned
from trajsim.network import Changes, passes_any
from trajsim.routing import Paths


def scheme_routes(changes: Changes, old: Paths, od: Ints, draw: Callable[[Ints, Ints], Paths], closed: Bools) -> Paths:
    """Choose each trip's route in a scheme.

    Args:
        changes: From the baseline's network to the scheme's.
        old: The routes that the trips have in the baseline.
        od: Their ends in the scheme, as (2, trips).
        draw: From all the ends and some rows, it draws those trips' routes by the scheme's own route choice.
        closed: For each road of the scheme, whether it is closed.

    Returns:
        The old route where that can be driven, passes nothing changed, and loses to nothing better; else a new one.
    """
    kept = Paths(*changes.translated(*old)[:2]).without_loops()
    nodes = np.append(kept.nodes, -1)
    is_lost = changes.has_gap(*kept) | (nodes[[kept.offsets[:-1], kept.offsets[1:] - 1]] != od).any(axis=0)
    is_lost |= row_sums(closed[kept.nodes], kept.offsets) > 0
    if runs := changes.new.impossible_runs:
        is_lost |= passes_any(runs, *kept)
    may_change = is_lost | changes.draws_traffic.any() | (row_sums(changes.is_changed[kept.nodes], kept.offsets) > 0)
    rows = np.flatnonzero(may_change)
    drawn = draw(od, rows)
    takes_it = is_lost[rows] | concerned(changes, kept.take(rows), drawn)
    return kept.with_rows(rows[takes_it], drawn.take(np.flatnonzero(takes_it)))

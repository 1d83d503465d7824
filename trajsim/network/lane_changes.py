"""Runs of turns that are each legal, and that no vehicle can drive because it may not change lanes in between."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from trajsim._support import Bools, Ints, row_of
from trajsim.network.net_file import NetTables

_LONGEST_RUN = 8  # roads


def impossible_runs(tables: NetTables, class_bit: int) -> list[tuple[int, ...]]:
    """List the shortest runs of roads in `tables` that the class with this `class_bit` can't follow lane by lane."""
    links = defaultdict[int, list[tuple[int, int, int]]](list)  # by road: its lane, the next road, and that one's lane
    for road, lane, onto, onto_lane, classes in tables.lane_links:
        if classes & class_bit:
            links[road].append((lane, onto, onto_lane))
    changes = {road: masks for road, *masks in tables.lane_changes}

    def within_reach(road: int, lanes: set[int]) -> set[int]:
        """Give the lanes of a road that can be changed to from some of them."""
        is_open = tables.lane_classes[tables.lane_offsets[road] : tables.lane_offsets[road + 1]] & class_bit != 0
        reached = set(lanes)
        for side, masks in ((1, changes[road][::2]), (-1, changes[road][1::2])):
            for lane in range(len(is_open))[::side]:
                if (
                    lane in reached
                    and masks[lane] & class_bit
                    and 0 <= lane + side < len(is_open)
                    and is_open[lane + side]
                ):
                    reached.add(lane + side)
        return reached

    def runs_from(run: tuple[int, ...], lanes: set[int]) -> Iterator[tuple[int, ...]]:
        for onto in sorted({onto for _, onto, _ in links[run[-1]]}):
            entered = {entry for lane, road, entry in links[run[-1]] if road == onto and lane in lanes}
            if not entered:
                yield (*run, onto)
            elif onto in changes and onto not in run[1:] and len(run) < _LONGEST_RUN:
                yield from runs_from((*run, onto), within_reach(onto, entered))

    found = {run for road in list(links) for run in runs_from((road,), {lane for lane, *_ in links[road]})}
    return sorted(run for run in found if not any(run[start:] in found for start in range(1, len(run))))


def passes_any(runs: list[tuple[int, ...]], roads: Ints, offsets: Ints) -> Bools:
    """For each route, given as `roads` and their `offsets`, tell whether it passes one of the `runs`."""
    row = row_of(offsets)
    passes = np.zeros(len(offsets) - 1, np.bool_)
    for size in {len(run) for run in runs}:
        of_this_size = {run for run in runs if len(run) == size}
        starts = np.flatnonzero(np.isin(roads[: 1 - size], [run[0] for run in of_this_size]))
        starts = starts[row[starts] == row[starts + size - 1]]
        passed, which = np.unique(roads[starts[:, None] + np.arange(size)], axis=0, return_inverse=True)
        is_hit = np.array([tuple(run) in of_this_size for run in passed.tolist()], np.bool_)
        passes[row[starts[is_hit[which.ravel()]]]] = True
    return passes

"""Keep lines apart that share a point but not a level."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.readers.maps.levels import Levels


def decks(points: Floats, part: Ints, place: Ints, sources: Sequence[Levels]) -> Ints:
    """Number the decks at each place, from 0. Lines meet only where they are on one deck.

    Two levels are decks of their own if both are sure, or if their lines cross each other. Any other level belongs to
    the nearest deck: that is how a bridge joins the roads at its ends.

    Args:
        points: Those of all lines, in order. None repeats the one before it.
        part: The line of each.
        place: For each, a number that it shares with the points that it would meet on level ground.
        sources: What is known of their levels. Each source may divide the decks of those before it.

    Returns:
        The deck of each point.
    """
    deck = np.zeros(len(points), np.int64)
    steps = np.diff(points, axis=0)
    bearing = np.where(np.diff(part) == 0, np.arctan2(steps[:, 1], steps[:, 0]), np.nan)
    arms = np.column_stack([np.append(bearing, np.nan), np.append(np.nan, bearing + np.pi)])
    for value, is_sure, tolerance in sources:
        order = np.lexsort((value, deck, place))
        order = order[np.isfinite(value[order])]
        if not len(order):
            continue
        is_first = np.append(True, (np.diff(place[order]) != 0) | (np.diff(deck[order]) != 0))
        is_higher = np.append(False, np.diff(value[order]) > tolerance) & ~is_first
        bounds = np.append(np.flatnonzero(is_first), len(order))
        most = np.zeros(place.max() + 1, np.int64)  # the highest deck at each place
        np.maximum.at(most, place, deck)
        for group in np.unique(np.cumsum(is_first)[is_higher] - 1).tolist():
            span = slice(bounds[group], bounds[group + 1])
            here = place[order[span][0]]
            for rows in _apart(np.split(order[span], np.flatnonzero(is_higher[span])), value, is_sure, arms)[1:]:
                most[here] += 1
                deck[rows] = most[here]
    return deck


def _apart(levels: list[Ints], value: Floats, is_sure: Bools, arms: Floats) -> list[Ints]:
    """Join the points of some `levels` at one place into decks, the lowest first."""
    own = {
        each
        for pair in combinations(range(len(levels)), 2)
        if all(is_sure[levels[each]].any() for each in pair) or _cross(*(arms[levels[each]] for each in pair))
        for each in pair
    }
    joined = {each: [levels[each]] for each in sorted(own)}
    for each, rows in enumerate(levels):
        if own and each not in own:
            gaps = {other: abs(value[levels[other][0]] - value[rows[0]]) for other in joined}
            joined[min(gaps, key=gaps.__getitem__)].append(rows)
    return [np.concatenate(parts) for parts in joined.values()]


def _cross(ours: Floats, theirs: Floats) -> bool:
    """Tell whether lines cross, from the bearings on which they leave a point: `theirs` lie on two sides of `ours`."""
    ours, theirs = ((each[np.isfinite(each)] % (2 * np.pi)).round(6) for each in (ours, theirs))
    ours, theirs = np.setdiff1d(ours, theirs), np.setdiff1d(theirs, ours)  # a way that both take is on neither side
    is_ours = np.argsort(np.append(ours, theirs)) < len(ours)
    return bool(np.sum(is_ours != np.roll(is_ours, 1)) > 2)

"""The one rule of blurring: nobody counts anywhere for much more than the third busiest person there.

Where there are fewer than three people, nothing counts. What does not count in a small cell moves up to ever larger
ones, until it does, and is then spread over that cell.
"""

from collections.abc import Iterable

import numpy as np

from trajsim._support import Bools, Ints, inline_kernel

FEWEST_PEOPLE = 3
_SLACK = 2  # times the third busiest person's count
_NEARLY_ALL = 0.9  # of the records; no larger cell would bring in more people


def counts_there(keys: Ints, offsets: Ints, order: Ints, person: Ints) -> Bools:
    """Apply the rule to rows of items, such as the turns of trips.

    Args:
        keys: Each item's cell, as a small number.
        offsets: Where each row begins, and where the last ends.
        order: The rows, sorted by person. Of one person's items in a cell, the first in this order count.
        person: Each row's person, as a number.

    Returns:
        Whether each item counts.
    """
    rank, third = _ranked(keys, offsets, order, person)
    return np.asarray(rank < (_SLACK * third)[keys])


def is_only_visit(keys: Ints, offsets: Ints, order: Ints, person: Ints) -> Bools:
    """Tell which items are their person's only one in their cell. The parameters are those of `counts_there`."""
    is_first = _ranked(keys, offsets, order, person)[0] == 0
    return np.asarray(is_first & (_ranked(keys, offsets, order[::-1].copy(), person)[0] == 0))


def _ranked(keys: Ints, offsets: Ints, order: Ints, person: Ints) -> tuple[Ints, Ints]:
    """Number each person's items in each cell from 0, and give each cell's third largest count."""
    cells = int(keys.max(initial=0)) + 1
    top = np.zeros((cells, FEWEST_PEOPLE), np.int32)
    rank = np.empty(len(keys), np.int32)
    _rank_items(keys, offsets, order, person, np.full(cells, -1), np.zeros(cells, np.int32), top, rank)
    return rank, top[:, -1]


def has_enough_people(cells: Ints, offsets: Ints, person: Ints, group: Ints) -> Bools:
    """Tell which groups hold items of at least three people.

    Args:
        cells: Each item's cell.
        offsets: Where each row of items begins, and where the last ends.
        person: Each row's person, as a number.
        group: Each cell's group.

    Returns:
        One answer for each group.
    """
    seen = np.full((int(group.max()) + 1, FEWEST_PEOPLE), -1, np.int32)
    _note_people(cells, offsets, person, group.astype(np.int32, copy=False), seen)
    return np.asarray(seen[:, -1] >= 0)


def by_person(person: Ints, rng: np.random.Generator) -> Ints:
    """Give the rows sorted by `person`, and within each in an order that `rng` draws."""
    shuffled = rng.permutation(len(person))
    return shuffled[np.argsort(person[shuffled], kind="stable")]


def levels_of(keys_by_level: Iterable[Ints], person: Ints, rng: np.random.Generator) -> Ints:
    """Find the smallest cell in which each record counts.

    Args:
        keys_by_level: Each record's cell at each level, from the smallest cells up. The last level takes the rest.
        person: Each record's person, as a number.
        rng: It decides which of one person's records count first.

    Returns:
        Each record's level.
    """
    order = by_person(person, rng)
    offsets = np.arange(len(person) + 1)
    level = np.zeros(len(person), np.int64)
    is_waiting = np.ones(len(person), np.bool_)
    for number, keys in enumerate(keys_by_level):
        level[is_waiting] = number
        cell, sizes = np.unique(keys, return_inverse=True, return_counts=True)[1:]
        order = order[np.argsort((2 * person + is_waiting)[order], kind="stable")]
        counts = counts_there(cell, offsets, order, person)
        is_whole = (sizes >= _NEARLY_ALL * len(person)) & (np.bincount(cell, counts, len(sizes)) >= sizes / 2)
        is_waiting &= ~(counts | is_whole[cell])
        if not is_waiting.any():
            break
    return level


@inline_kernel
def _rank_items(
    keys: Ints, offsets: Ints, order: Ints, person: Ints, latest: Ints, count: Ints, top: Ints, rank: Ints
) -> None:
    """Number each person's items in each cell, and keep each cell's three largest counts in `top`.

    `count` is that of the `latest` person in a cell. It goes into `top` when the next one arrives.
    """
    for row in order:
        for item in range(offsets[row], offsets[row + 1]):
            key = keys[item]
            if latest[key] != person[row]:
                _insert(top, key, count[key])
                latest[key] = person[row]
                count[key] = 0
            rank[item] = count[key]
            count[key] += 1
    for key in range(len(count)):
        _insert(top, key, count[key])


@inline_kernel
def _insert(top: Ints, key: int, value: int) -> None:
    """Put a `value` into the descending row `key` of `top`, if it is among the largest."""
    for place in range(top.shape[1]):
        if value > top[key, place]:
            displaced = top[key, place]
            top[key, place] = value
            value = displaced


@inline_kernel
def _note_people(cells: Ints, offsets: Ints, person: Ints, group: Ints, seen: Ints) -> None:
    """Fill each group's row of `seen` with the first distinct people who have an item in it."""
    for row in range(len(person)):
        for item in range(offsets[row], offsets[row + 1]):
            key = group[cells[item]]
            for place in range(seen.shape[1]):
                if seen[key, place] < 0:
                    seen[key, place] = person[row]
                if seen[key, place] == person[row]:
                    break

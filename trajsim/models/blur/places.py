"""Blur where trips begin and end: their roads, their pairs of zones, and the zones of each hour."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.data import Trips
from trajsim.models.blur.evidence import FEWEST_PEOPLE, levels_of
from trajsim.network import RoadNetwork

_MARGIN_M = 500.0  # ends are spread no farther than one or two of these beyond the outermost
_HABIT_JITTER = 0.3  # the deviation of the logarithm of a length
_LEAST_JITTER = 0.02  # an exact distance would tell its two roads


@dataclass(frozen=True)
class Nesting:
    """Points in nested cells, each of which holds half of the one above. Point `i` is in cell `code[i] >> level`."""

    code: Ints
    depth: int  # at this level there is one cell

    @classmethod
    def of(cls, xy: Floats) -> "Nesting":
        """Halve the points `xy` across their wider side again and again, as a k-d tree does."""
        depth = (len(xy) - 1).bit_length()
        code = np.zeros(len(xy), np.int64)
        for _ in range(depth):
            sizes = np.bincount(code)
            spread = [np.bincount(code, axis**2) - np.bincount(code, axis) ** 2 / sizes.clip(1) for axis in xy.T]
            order = np.lexsort((xy[np.arange(len(xy)), np.argmax(spread, axis=0)[code]], code))
            place = np.arange(len(xy)) - np.searchsorted(code[order], code[order])
            code[order] = 2 * code[order] + (2 * place >= sizes[code[order]])
        return cls(code, depth)

    def redrawn(self, points: Ints, level: Ints, pool: Ints, rng: np.random.Generator) -> Ints:
        """For each of some `points`, draw by `rng` one of the `pool` that lies in its cell at its `level`."""
        pool = pool[np.argsort(self.code[pool], kind="stable")]
        start, stop = self.ranges(points, level, pool)
        return np.asarray(pool[rng.integers(start, stop)])

    def ranges(self, points: Ints, level: Ints, pool: Ints) -> Ints:
        """Give where the cells of some `points` at their `level` begin and end in a `pool` that is sorted by code."""
        cell = self.code[points] >> level
        return np.asarray(np.searchsorted(self.code[pool], np.stack([cell, cell + 1]) << level))


class Ends(NamedTuple):
    """The blurred ends of trips. Each array has a row for origins, and one for destinations."""

    roads: Ints  # per trip; a moved end is drawn from its cell
    is_moved: Bools
    spread: Floats  # per road, the moved ends that are expected there


def blurred_ends(trips: Trips, person: Ints | None, seed: int) -> Ends:
    """Spread the ends of `trips` that too few people share evenly over the roads around them.

    Args:
        trips: The real trips.
        person: Each one's person, or None if nothing is to be blurred.
        seed: It starts the random numbers.

    Returns:
        The ends.
    """
    from scipy.spatial import KDTree

    network = trips.network
    roads = np.stack([trips.first_edge, trips.last_edge])
    ends = Ends(roads, np.zeros(roads.shape, np.bool_), np.zeros((2, len(network))))
    if person is None:
        return ends
    rng = np.random.default_rng([seed, 0])
    targets = _roads_around(network, roads if person.max() + 1 >= FEWEST_PEOPLE else np.arange(len(network)))
    nesting = Nesting.of(network.centre_xy[targets])
    by_code = np.argsort(nesting.code)
    nearest = KDTree(network.centre_xy[targets]).query(network.centre_xy)[1]
    nearest[targets] = np.arange(len(targets))
    for end, road in enumerate(roads):
        code = nesting.code[nearest[road]]
        level = levels_of((code >> up if up else road for up in range(nesting.depth + 2)), person, rng)
        moved = ends.is_moved[end] = level > 0
        points = nearest[road[moved]]
        start, stop = nesting.ranges(points, level[moved], by_code)
        steps = np.bincount(np.append(start, stop), np.append(1 / (stop - start), 1 / (start - stop)), len(targets) + 1)
        ends.spread[end, targets[by_code]] = np.cumsum(steps)[:-1].round(9).clip(0)
        road[moved] = targets[nesting.redrawn(points, level[moved], by_code, rng)]
    return ends


def _roads_around(network: RoadNetwork, roads: Ints) -> Ints:
    """Give the roads that a moved end may lie on: those in a round-numbered box about some `roads`."""
    xy = network.centre_xy
    low = (np.floor(xy[roads.ravel()].min(axis=0) / _MARGIN_M) - 1) * _MARGIN_M
    high = (np.ceil(xy[roads.ravel()].max(axis=0) / _MARGIN_M) + 1) * _MARGIN_M
    inside = network.allowed & ((xy >= low) & (xy <= high)).all(axis=1)
    joined = inside & network.main_part
    return np.flatnonzero(joined if 2 * joined.sum() >= inside.sum() else inside)


def blurred_zones(
    zones: Ints, centre_xy: Floats, person: Ints | None, rng: np.random.Generator, *, apart: Ints | None = None
) -> Ints:
    """Draw again the zones of trips that too few people share, from those of all the trips around them.

    Args:
        zones: The zones that belong together, such as origin and destination, as (ends, trips).
        centre_xy: Each zone's position.
        person: Each trip's person, or None if nothing is to be blurred.
        rng: The source of random numbers.
        apart: Trips count together only if they agree in this, such as their hour.

    Returns:
        The new zones.
    """
    if person is None:
        return zones
    nesting = Nesting.of(centre_xy)
    code = nesting.code[zones]
    shifts = nesting.depth * np.arange(len(zones))[:, None]
    group = 0 if apart is None else apart.astype(np.int64) << (nesting.depth * len(zones))
    level = levels_of((group + ((code >> up) << shifts).sum(axis=0) for up in range(nesting.depth + 1)), person, rng)
    return np.stack([nesting.redrawn(each, level, each, rng) for each in zones])


def length_jitter(trips: Trips, person: Ints | None, rng: np.random.Generator) -> Floats:
    """Give each of `trips` a factor about 1 on its length, by `rng`. It varies most for a `person`'s habit."""
    if person is None:
        return np.ones(len(trips))
    pair = trips.first_edge * np.int64(len(trips.network)) + trips.last_edge
    is_shared = levels_of([pair, 0 * pair], person, rng) == 0
    _, own, repeats = np.unique(
        np.unique(pair, return_inverse=True)[1] * (person.max() + 1) + person, return_inverse=True, return_counts=True
    )
    spread = np.where(~is_shared & (repeats[own] > 2), _HABIT_JITTER, _LEAST_JITTER)
    return np.asarray(rng.lognormal(-(spread**2) / 2, spread))

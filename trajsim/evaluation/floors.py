"""What real trips score against real trips: the best that any model could expect."""

import numpy as np

from trajsim.data import Trips
from trajsim.evaluation.metrics import Scores, city_scores, route_scores

_REPEATS = 3
_FEWEST_PAIRS = 10


def city_floor(real: Trips, other: Trips | None, size: int, rng: np.random.Generator) -> tuple[Scores, str]:
    """Give the mean `city_scores` of a few draws of `size` real trips against `real`, and a note on the method.

    They are drawn from `other`, such as the training trips. If those are too few, `real` is resampled.
    """
    if other is not None and len(other) >= size:
        draws = [city_scores(real, other[rng.permutation(len(other))[:size]]) for _ in range(_REPEATS)]
        note = f"The floor scores {size:,} training trips against the real ones."
    else:
        draws = [
            city_scores(*(real[rng.integers(len(real), size=count)] for count in (len(real), size)))
            for _ in range(_REPEATS)
        ]
        note = (
            "The floor scores two resamples of the real trips against each other, at the same sizes. It holds "
            "sampling noise but no change from day to day; with enough training trips it holds both."
        )
    return {name: float(np.mean([draw[name] for draw in draws])) for name in draws[0]}, note


def route_floor(real: Trips, other: Trips | None, rng: np.random.Generator) -> tuple[Scores, str]:
    """Give the `route_scores` of the `real` routes against real ones of the same OD pair, and a note on the method.

    Partners are sought in `other`, or else in `real` itself. There are no scores if too few trips have one.
    """
    pool = real if other is None else other
    keys, pool_keys = (trips.first_edge * np.int64(len(real.network)) + trips.last_edge for trips in (real, pool))
    order = np.argsort(pool_keys, kind="stable")
    first = np.searchsorted(pool_keys[order], keys)
    count = np.searchsorted(pool_keys[order], keys, "right") - first
    rows = np.flatnonzero(count > (1 if other is None else 0))  # a trip is not its own partner
    if len(rows) < _FEWEST_PAIRS:
        return {}, "Too few real trips share both ends to give a floor route by route."
    first = first[rows]
    count = count[rows]
    if other is None:
        own_place = np.argsort(order)[rows] - first
        pick = (own_place + rng.integers(1, count)) % count  # any trip of the OD pair but the trip itself
    else:
        pick = rng.integers(count)
    scores = route_scores(real[rows], pool[order[first + pick]], None)
    scores["energy"] = (1 - scores["overlap"]) / 2  # real routes differ from each other as from the truth
    return scores, (
        f"Route by route, the floor covers only the {len(rows):,} real trips that share both ends with another. "
        "It is what a perfect sampler scores there; a single best route can overlap more."
    )

"""The totals of a day, by which a model is checked against real trips, and a sketch that knows its training data."""

from collections.abc import Sequence

import numpy as np

from trajsim._support import Ints
from trajsim.data import Days, Trips, in_batches

TOTALS = ("trips_per_day", "km_per_day", "hours_per_day")
SKETCH = "training_sketch"  # its name in a model file
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TRIPS_PER_BUCKET = 20  # so that the sketch says next to nothing about any one trip
_BUCKETS = (4, 2048)
_SURE = 5.0  # standard deviations


def daily_totals(trips_per_day: float, samples: Sequence[Trips]) -> dict[str, float]:
    """Give the trips, kilometres and hours of a day with so many `trips_per_day`, which are like the `samples`."""
    count = max(sum(map(len, samples)), 1)
    km = sum(trips.driven_m.sum() for each in samples for trips in in_batches([each])) / 1000 / count
    hours = sum(trips.duration_s.sum(dtype=float) for trips in samples) / 3600 / count
    return {name: rounded(trips_per_day * each) for name, each in zip(TOTALS, (1, km, hours), strict=True)}


def rounded(amount: float) -> float:
    """Round a day's `amount` to a whole number, or to three digits if it is below 100."""
    return round(amount) if amount >= 100 or amount == int(amount) else float(f"{amount:.3g}")


def digests_of(data: Trips | Days) -> Ints:
    """Give a number for each trip or day of some `data`. It is made from its time, and from its ends or its cells."""
    if isinstance(data, Days):
        time_ms = data.start_ms
        places = data.cells.astype(np.uint64) @ np.cumprod(np.full(data.frame.slots, _GOLDEN))
    else:
        time_ms = data.depart_ms
        places = (data.first_edge.astype(np.uint64) << np.uint64(32)) + data.last_edge.astype(np.uint64)
    bits = time_ms.astype(np.uint64) * _GOLDEN + places
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits >> np.uint64(8), np.int64)


def sketch_of(data: Trips | Days, buckets: int | None = None) -> Ints:
    """Give a count sketch of some `data` in so many `buckets`. Each trip or day adds 1 or -1 to one of them."""
    buckets = buckets or int(np.clip(len(data) // _TRIPS_PER_BUCKET, *_BUCKETS))
    digests = np.unique(digests_of(data))
    return np.bincount((digests >> 1) % buckets, 2 * (digests & 1) - 1, buckets).astype(np.int32)


def is_sketch_of(sketch: Ints | None, data: Trips | Days) -> bool:
    """Tell whether there is a `sketch`, and it is of this `data` or has hundreds of trips or days in common with it."""
    if sketch is None:
        return False
    other = sketch_of(data, len(sketch)).astype(float)
    products = sketch * other
    chance = np.sqrt(np.sum(sketch.astype(float) ** 2) * np.sum(other**2) / len(sketch))
    return bool(np.array_equal(sketch, other) or products.sum() > _SURE * chance)

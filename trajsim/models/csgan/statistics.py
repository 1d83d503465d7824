"""The paper's statistics of place, distance and transition. Training and evaluation both score by them."""

import numpy as np

from trajsim._support import Ints, binned_jsd, counted_jsd, frequencies
from trajsim.data import Days

_DISTANCE_BINS = 50


def visited_cells(days: Days) -> Ints:
    """Every day's distinct cells."""
    ordered = np.sort(days.cells, axis=1)
    return np.asarray(ordered[np.diff(ordered, axis=1, prepend=-1) != 0])


def day_scores(real: Days, made: Days) -> dict[str, float]:
    """Divergences in nats, and the Frobenius norm between the tables of transition frequencies."""
    at_times = [(days.cells.astype(np.int64) * days.frame.slots + np.arange(days.frame.slots)) for days in (real, made)]
    steps = [days.cells[:, :-1].astype(np.int64) << 32 | days.cells[:, 1:] for days in (real, made)]
    first, second = frequencies(steps[0].ravel(), steps[1].ravel())
    return {
        "P(r)": counted_jsd(visited_cells(real), visited_cells(made)),
        "P(r,t)": counted_jsd(at_times[0].ravel(), at_times[1].ravel()),
        "P(d)": binned_jsd(real.distance_km, made.distance_km, _DISTANCE_BINS),
        "P(v)": counted_jsd(real.visits, made.visits),
        "transitions": float(np.linalg.norm(first / first.sum() - second / second.sum())),
    }

"""The paper's statistics of place, distance and transition. Training and evaluation both score by them."""

import numpy as np

from trajsim._support import Ints, binned_jsd, counted_jsd, frequencies
from trajsim.data import Days
from trajsim.models.quotas import homecomings

_DISTANCE_BINS = 50


def _visited_cells(days: Days) -> Ints:
    """Every day's distinct cells."""
    ordered = np.sort(days.cells, axis=1)
    return np.asarray(ordered[np.diff(ordered, axis=1, prepend=-1) != 0])


def _cells_at_slots(days: Days) -> Ints:
    """A number for the pair of cell and slot, at every slot of every day."""
    return np.ravel(days.cells.astype(np.int64) * days.frame.slots + np.arange(days.frame.slots))


def _transitions(days: Days) -> Ints:
    """A number for the pair of cells, at every step of every day."""
    return np.ravel(days.cells[:, :-1].astype(np.int64) << 32 | days.cells[:, 1:])


def day_scores(real: Days, made: Days) -> dict[str, float]:
    """Compare the generated days `made` with the `real` ones.

    Returns:
        Jensen-Shannon divergences in nats, and the Frobenius norm between the tables of transition frequencies.
    """
    real_steps, made_steps = frequencies(_transitions(real), _transitions(made))
    return {
        "P(r)": counted_jsd(_visited_cells(real), _visited_cells(made)),
        "P(r,t)": counted_jsd(_cells_at_slots(real), _cells_at_slots(made)),
        "P(d)": binned_jsd(real.distance_km, made.distance_km, _DISTANCE_BINS),
        "P(v)": counted_jsd(real.visits, made.visits),
        "P(h)": counted_jsd(homecomings(real), homecomings(made)),
        "transitions": float(np.linalg.norm(real_steps / real_steps.sum() - made_steps / made_steps.sum())),
    }

"""Notice when a model is scored on the data that it learned from."""

from typing import Any

import numpy as np

from trajsim.data import Days, Trips
from trajsim.evaluation.tables import Evaluation
from trajsim.models.totals import digests_of

_SHARED = 0.5  # of the real trips or days; if more are among those for training, they are training data
_NOTE = (
    "The real data is the training data, or part of it, so the scores flatter the model. "
    "Score it on data that it has not learned from; `trajsim split` sets some aside."
)


def note_training_data(evaluation: Evaluation[Any], train: Trips | Days | None, *, is_learned: bool) -> None:
    """Mark an `evaluation` if the model says that its real data `is_learned`, or if most of that is in `train`."""
    if is_learned or (train is not None and np.isin(digests_of(evaluation.real), digests_of(train)).mean() > _SHARED):
        evaluation.on_training_data = True
        evaluation.notes.insert(0, _NOTE)

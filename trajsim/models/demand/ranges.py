"""`FlowRanges`: how far each road's true flow may lie from the model's, as its errors at left-out counts show."""

from dataclasses import dataclass, field, replace

import numpy as np

from trajsim._support import Array, Bools, Floats
from trajsim.network import Changes

COVERAGE = 0.8
FEWEST_LEFT_OUT = 20  # counts; fewer say too little of the errors
_USUAL_SPREAD = (-1.0, 1.0)  # about that of left-out streets in San Francisco
_LEAST_SPREAD = 0.2  # a day's own chance
_QUIETEST = 0.05  # a quantile of the counts
_LEAST_DOUBT = 0.3  # even a count differs from day to day


@dataclass(frozen=True, eq=False)
class FlowRanges:
    """An error is measured in the square root of the flow, as GEH is, and grows slowly with the flow."""

    spread: Floats  # the two ends of the errors' middle 80%
    doubt: Floats  # per road: from 0, where its traffic is just that of a counted road, to 1
    is_counted: Bools  # per road, whether a count on it was fitted
    quietest: Floats = field(default_factory=lambda: np.zeros(1))  # one number: the flow of the quietest counts

    @classmethod
    def fit(cls, flow: Floats, count: Floats, doubt: Floats, of_roads: Floats, is_counted: Bools) -> "FlowRanges":
        """Learn the ranges.

        Args:
            flow: The model's vehicles an hour, at counts that it was not fitted to.
            count: Those counts.
            doubt: The doubt at each, given the counts that it was fitted to.
            of_roads: The doubt of each road, given all counts.
            is_counted: For each road, whether a count on it was fitted.

        Returns:
            The ranges. With too few counts they have a usual width.
        """
        spread = np.array(_USUAL_SPREAD)
        quietest = np.zeros(1)
        if len(flow) >= FEWEST_LEFT_OUT:
            quietest = np.quantile(count, [_QUIETEST])
            errors = (np.sqrt(count) - np.sqrt(flow)) / _scale(flow, doubt)
            low, high = np.quantile(errors, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
            spread = np.array([min(low, -_LEAST_SPREAD), max(high, _LEAST_SPREAD)])
        return cls(spread, of_roads.astype(np.float32), is_counted, quietest)

    def around(self, flow: Floats, doubt: Floats) -> Floats:
        """Give the low and the high end of the range of each hourly `flow` with this `doubt`, as two rows.

        Roads are counted where they are busy, so one that is quieter than the counts may well be empty.
        """
        ends = (np.sqrt(flow) + np.multiply.outer(self.spread, _scale(flow, doubt))).clip(0) ** 2
        ends[0] *= (flow >= self.quietest[0]) | (doubt <= _LEAST_DOUBT)
        return np.asarray(ends)

    def carried(self, changes: Changes) -> "FlowRanges":
        """Give the ranges on the new network of some `changes`. Nothing is known of an added road."""
        doubt: Array = np.where(changes.is_known, self.doubt[changes.nearest_old], np.float32(1))
        return replace(self, doubt=doubt, is_counted=self.is_counted[changes.nearest_old] & changes.is_known)


def _scale(flow: Floats, doubt: Floats) -> Floats:
    return np.asarray((flow + 25) ** 0.25 * np.maximum(doubt, _LEAST_DOUBT))

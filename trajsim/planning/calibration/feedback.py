"""What a loading tells the estimator: which queues to keep, and which to clear.

A queue that was observed holds vehicles back from the counts beyond it. So the vehicles are counted again at the times
that we believe, and the difference from their times on paper corrects each count. That is how a count at a full
bottleneck comes to stand for a larger demand.

A queue that nobody observed is invented. Each vehicle's needless delay is charged to the turn at the head of its queue,
and that turn gets a limit under its present demand. A limit rises again where the queue has gone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Floats, Ints, clock, has_next, row_cumsums, row_of
from trajsim.data import Counts, Trips
from trajsim.models.travel_times import TravelTimes
from trajsim.planning.calibration.driving import Driven, Run, observed_s, times_at
from trajsim.planning.calibration.estimator import Estimator
from trajsim.planning.calibration.observations import of_limits
from trajsim.planning.calibration.slices import SLOT_S, SLOTS_AN_HOUR
from trajsim.planning.calibration.solver import Observations

_SLOW_S = 4.0  # of delay on a road; in a queue, a short road also takes three times as long as at the limit
_WAITING_S = 8.0
_TOLERATED_S = 10.0  # at the head of a queue, beyond the times that were observed
_TOLERATED_UNSEEN_S = 50.0  # beyond those that were guessed
_LARGEST_CUT = 0.25
_HALF_CUT_S = 200.0  # of needless delay
_RISE = 0.03
_FEWEST_VEHICLES = 5
_DAMPING = 0.7


@dataclass(frozen=True, eq=False)
class Feedback:
    """The corrections so far. A block is the slices of one hour, and a cell is a turn in a block."""

    estimator: Estimator
    times: TravelTimes  # the model's
    turns: csr_array  # (routes, turns): which each route takes
    block: Ints  # of each slice
    most: Floats  # (turns, blocks): the limits, infinite where there is none
    held: Floats  # per count: the vehicles that observed queues hold back from it
    might_be_held: Floats  # the same by any queue, where the count is met all the same
    invented_share: float = 0.0  # of the vehicles' time in the last loading

    @classmethod
    def at_first(cls, estimator: Estimator, times: TravelTimes) -> "Feedback":
        """Begin with no corrections of an `estimator`, whose model has these `times`."""
        pool = estimator.pool
        arcs = pool.network.graph.arcs_along(*pool.paths)
        is_turn = arcs >= 0
        shape = pool.paths.rows, len(pool.network.graph.head)
        turns = csr_array((np.ones(is_turn.sum(), np.float32), (row_of(pool.paths.offsets)[is_turn], arcs[is_turn])), shape)
        block = np.unique(estimator.slices.periods, return_inverse=True)[1]
        none = np.zeros(len(estimator.counts))
        return cls(estimator, times, turns, block, np.full((shape[1], block.max() + 1), np.inf), none, none)

    def counted(self) -> Observations:
        """Give the counts, as they would be without the queues before them."""
        counted = self.estimator.counted
        low = (counted.low + self.held).clip(0)
        return counted._replace(low=low, high=np.maximum(low, counted.high + self.might_be_held))

    def limits(self) -> Observations:
        """Give the limits as observations."""
        turn, block = np.nonzero(np.isfinite(self.most))
        return of_limits(self.turns, turn, 1.0 * (block[:, None] == self.block), self.most[turn, block])

    def after(self, driven: Driven, weights: Floats) -> "Feedback":
        """Learn from what was `driven` of the routes with these `weights`."""
        counts = self.estimator.counts
        counts = replace(counts, vclass=np.full(len(counts), "", object))
        vclass = self.estimator.pool.network.vclass
        others = {each for run in driven.runs for each in set(run.drawn.vclasses)} - {vclass}
        needless_s, vehicles = np.zeros((2, *self.most.shape))
        versions = []
        for run in driven.runs:
            on_paper, believed, cell, excess_s = self._read(run, counts)
            is_turn = cell >= 0
            needless_s += np.bincount(cell[is_turn], excess_s[is_turn], self.most.size).reshape(self.most.shape)
            vehicles += np.bincount(cell[is_turn], minlength=self.most.size).reshape(self.most.shape)
            is_own = ~np.isin(run.flows.trips.vclasses, list(others))
            versions.append([each[is_own] for each in (on_paper, believed, run.flows.trips)])
        on_paper, believed, really = (driven.passing(counts, list(each)) for each in zip(*versions, strict=True))
        is_met = really > counts.count - 2 * np.sqrt(counts.count)

        demand = self.turns.T @ (weights @ np.eye(self.most.shape[1])[self.block])
        excess_s = needless_s / vehicles.clip(1) * (vehicles >= _FEWEST_VEHICLES)
        cut = _LARGEST_CUT * excess_s / (np.abs(excess_s) + _HALF_CUT_S)
        is_binding = demand > (1 - _RISE) * self.most
        most = np.select([cut > 0, is_binding & (cut < 0)], [np.minimum(demand, self.most / (1 - _RISE)) * (1 - cut), self.most * (1 - cut)], self.most)
        hours = sum(run.flows.vehicle_hours for run in driven.runs)
        return replace(
            self,
            most=most,
            held=self.held + _DAMPING * (on_paper - believed - self.held),
            might_be_held=(on_paper - really).clip(0) * is_met,
            invented_share=float(needless_s.clip(0).sum() / 3600 / max(hours, 1e-9)),
        )

    def _read(self, run: Run, counts: Counts) -> tuple[Trips, Trips, Ints, Floats]:
        """Compare a `run` with the model's times and the speeds of some `counts`.

        Returns:
            Its trips with the model's times, and with those that we believe. Then for each road of each trip, the cell
            of the turn that ends it, or -1, and the needless delay of the queue which that turn heads.
        """
        trips = run.flows.trips
        network = trips.network
        spent_s = trips.exit_s - trips.enter_s
        usual_s = self.times.expected(trips.paths, trips.period)
        row, driven_s, passes = times_at(counts, run)
        is_seen = row >= 0
        seen_s = observed_s(counts)
        on_the_road_s = run.flows.delay_s + network.free_flow_s[trips.edges]
        as_seen_s = on_the_road_s * (seen_s * passes / driven_s.clip(1e-9))[row]
        believed_s = np.where(is_seen, as_seen_s, np.minimum(spent_s, usual_s + _TOLERATED_UNSEEN_S))
        # The times of a fleet's model are those of a sample, so they are half way to a guess.
        doubt = np.where(is_seen, 0, 1 if self.times.is_plain else 0.5)

        delay_s = spent_s - network.free_flow_s[trips.edges]
        is_slow = (delay_s > _SLOW_S) | (delay_s > 2 * network.free_flow_s[trips.edges])
        is_followed = has_next(trips.offsets)
        queue = np.cumsum(~(np.roll(is_slow & is_followed, 1) & is_slow)) - 1
        head = np.full(queue[-1] + 1, -1)
        waits = np.flatnonzero(delay_s > _WAITING_S)
        head[queue[waits]] = waits  # the last one stays
        excess_s = np.bincount(queue, (spent_s - np.where(is_seen, seen_s[row], usual_s)) * run.flows.is_reached)
        doubts = np.bincount(queue, doubt * spent_s) / np.bincount(queue, spent_s).clip(1e-9)
        excess_s -= doubts * (_TOLERATED_UNSEEN_S - _TOLERATED_S)
        charged_s = np.full(len(spent_s), -_TOLERATED_S)
        charged_s[head[head >= 0]] += excess_s[head >= 0]

        slot = clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS // (1000 * SLOT_S)
        mix = self.estimator.slices.mix
        block = self.block[mix.argmax(axis=1)[slot + run.window.is_off * 24 * SLOTS_AN_HOUR]]
        turn = np.roll(self.estimator.pool.network.graph.arcs_along(*trips.paths), -1).astype(np.int64)
        cell = np.where((turn >= 0) & run.flows.is_reached, turn * self.most.shape[1] + np.repeat(block, trips.sizes), -1)
        on_paper, believed = (
            replace(trips, exit_s=row_cumsums(each, trips.offsets).astype(np.float32)) for each in (usual_s, believed_s)
        )
        return on_paper, believed, cell, charged_s

"""What a loading tells the estimator: which queues to keep, which to clear, and which are missing.

A queue that was observed holds vehicles back from the counts beyond it. So the vehicles are counted again at the times
that we believe, and the difference from their times on paper corrects each count. That is how a count at a full
bottleneck comes to stand for a larger demand.

A queue that nobody observed is invented. Each vehicle's needless delay is charged to the turn at the head of its queue,
and in part to the turns to which that one gives way. Each then gets a limit under its present demand, which rises again
once the queue has gone. Where an observed queue is missing, its head gets a floor above its demand.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Bools, Floats, Ints, clock, has_next, row_cumsums, row_of
from trajsim.data import Counts, Trips
from trajsim.loading.queues.lanes import Layout
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork
from trajsim.planning.calibration.driving import Driven, Run, observed_s, times_at
from trajsim.planning.calibration.estimator import Estimator
from trajsim.planning.calibration.observations import of_limits
from trajsim.planning.calibration.slices import SLOT_S
from trajsim.planning.calibration.solver import KNEE, Observations, root

_SLOW_S = 4.0  # of delay on a road; in a queue, a short road also takes three times as long as at the limit
_WAITING_S = 8.0
_TOLERATED_S = 10.0  # at the head of a queue, beyond the times that were observed
_TOLERATED_UNSEEN_S = 50.0  # beyond those that were guessed
_BLAME = 0.7  # of a queue's needless delay, for the traffic to which its head gives way
_LARGEST_CUT = 0.6
_HALF_CUT_S = 400.0  # of needless delay
_HIGHEST_FLOOR = 1.1  # of the demand
_MISSING_WEIGHT = 0.3
_FARTHEST = 0.7  # of the demand
_LONG_QUEUES = 0.95  # a quantile of the observed delays
_STUCK_S = 290.0  # SUMO soon teleports such a vehicle
_STUCK_WEIGHT = 4.0
_FIRMING = 0.8
_FIRMEST = 24.0
_MOST_CUT = 1.0  # deviations
_FLOOR_DEVIATION = 0.5
_SOUND_KNEE = 10.0
_FEWEST_VEHICLES = 5
_DAMPING = 0.7
_MOST_HELD = 2.0
_UNSETTLED = 0.1  # of the counts


@dataclass(frozen=True, eq=False)
class Feedback:
    """The corrections so far. A block is the slices of one hour, and a cell is a turn in a block."""

    estimator: Estimator
    times: TravelTimes  # the model's
    turns: csr_array  # (routes, turns): which each route takes
    foes: csr_array  # (turns, turns): those to which each may have to give way
    block: Ints  # of each slice
    least: Floats  # (turns, blocks): the floors
    most: Floats  # the limits, infinite where there is none
    firmness: Floats  # of each; it grows for as long as vehicles get stuck there, since that spoils other counts
    is_sound: Bools  # per count: whether it was met on paper, so that it agrees with the others
    held: Floats  # per count: the vehicles that observed queues hold back from it
    might_be_held: Floats  # the same by any queue, where the count is met all the same
    wrong_share: float = 0.0  # of the vehicles' time in the last loading, which was needless or missing
    is_settled: bool = False  # whether the last loading changed hardly any `held` by more than chance

    @classmethod
    def at_first(cls, estimator: Estimator, weights: Floats, times: TravelTimes) -> "Feedback":
        """Begin with no corrections of an `estimator` that gave these `weights`, in a model with these `times`."""
        pool = estimator.pool
        arcs = pool.network.graph.arcs_along(*pool.paths)
        is_turn = arcs >= 0
        shape = pool.paths.rows, len(pool.network.graph.head)
        turns = csr_array(
            (np.ones(is_turn.sum(), np.float32), (row_of(pool.paths.offsets)[is_turn], arcs[is_turn])), shape
        )
        block = np.unique(estimator.slices.periods, return_inverse=True)[1]
        none = np.zeros(len(estimator.counts))
        counted = estimator.counted
        is_sound = np.abs(root(counted.sums(weights)) - root(counted.low)) < KNEE * counted.deviation
        most = np.full((shape[1], block.max() + 1), np.inf)
        limits = np.zeros(most.shape), most, np.ones(most.shape)
        return cls(estimator, times, turns, _foes(pool.network), block, *limits, is_sound, none, none)

    @property
    def counts(self) -> Counts:
        """Those of the class that is fitted, whichever vehicles a fleet mix makes of it."""
        counts = self.estimator.counts
        return replace(counts, vclass=np.full(len(counts), "", object))

    def own(self, run: Run, trips: Trips) -> Trips:
        """Give those of some `trips` of a `run` that are not of the model's other classes."""
        others = set(run.drawn.vclasses) - {self.estimator.pool.network.vclass}
        return trips[~np.isin(trips.vclasses, list(others))] if others else trips

    def counted(self) -> Observations:
        """Give the counts as they would be without the queues before them. No limit outweighs a sound one."""
        counted = self.estimator.counted
        # Mean speeds blur when a queue was at its longest, so it may have held back more.
        ends = (counted.low + np.array([self.held, _MOST_HELD * self.held, self.might_be_held])).clip(0)
        low, high = ends.min(axis=0), ends.max(axis=0)
        return counted._replace(low=low, high=high, knee=counted.knee * np.where(self.is_sound, _SOUND_KNEE, 1))

    def floors(self) -> Observations:
        """Give the least to which the limits may lower each sound count."""
        counted = self.counted()
        low = ((root(counted.low) - _MOST_CUT * counted.deviation).clip(0) / 2) ** 2
        deviation = np.where(self.is_sound, _FLOOR_DEVIATION, np.inf)
        return counted._replace(
            low=low, high=np.full(len(low), np.inf), deviation=deviation, knee=self.estimator.counted.knee
        )

    def limits(self) -> Observations:
        """Give the limits as observations."""
        turn, block = np.nonzero(np.isfinite(self.most) | (self.least > 0))
        in_slices = 1.0 * (block[:, None] == self.block)
        limits = of_limits(self.turns, turn, in_slices, self.least[turn, block], self.most[turn, block])
        return limits._replace(knee=limits.knee * self.firmness[turn, block])

    def after(self, driven: Driven, weights: Floats) -> "Feedback":
        """Learn from what was `driven` of the routes with these `weights`."""
        counts = self.counts
        readings = [self._read(run, counts) for run in driven.runs]
        on_paper, believed, really = (
            driven.passing(counts, [self.own(run, each) for run, each in zip(driven.runs, trips, strict=True)])
            for trips in zip(*(reading.versions for reading in readings), strict=True)
        )
        is_met = np.abs(really - counts.count) < 2 * np.sqrt(counts.count)

        vehicles, needless_s, missing_s, stuck = np.sum([reading.by_cell for reading in readings], axis=0)
        is_known = vehicles >= _FEWEST_VEHICLES
        needless_s, missing_s = is_known * needless_s, is_known * missing_s
        blamed_s = self.foes.T @ (needless_s.clip(0) / (self.foes @ vehicles).clip(_FEWEST_VEHICLES))
        excess_s = needless_s / vehicles.clip(1) + _BLAME * blamed_s
        demand = self.turns.T @ (weights @ np.eye(self.most.shape[1])[self.block])
        wanted = demand * (1 - _LARGEST_CUT * excess_s / (np.abs(excess_s) + _HALF_CUT_S))
        # A limit is held loosely, so each round moves it on from where it was, but never far from the demand.
        most = (np.minimum(self.most, demand) + wanted - demand).clip(_FARTHEST * demand)
        least = (np.maximum(self.least, demand) + wanted - demand).clip(0, demand * _HIGHEST_FLOOR)
        is_missing = (missing_s > _TOLERATED_S * vehicles) & (excess_s < 0)
        stuck += _BLAME * (self.foes.T @ stuck)
        firmness = np.where(is_missing, 1, self.firmness * (1 + _FIRMING * stuck / (stuck + 2))).clip(1, _FIRMEST)
        held = self.held + _DAMPING * (on_paper - believed - self.held)
        hours = sum(run.flows.vehicle_hours for run in driven.runs)
        return replace(
            self,
            most=np.select([is_missing, (excess_s > 0) | (demand > self.most - 1)], [np.inf, most], self.most),
            least=np.select([is_missing, excess_s > 0], [least, 0], self.least),
            firmness=firmness,
            held=held,
            is_settled=bool(np.mean((held - self.held) ** 2 > counts.count / 2 + 1) < _UNSETTLED),
            might_be_held=np.where(is_met, on_paper - really, held),
            wrong_share=float(
                (needless_s.clip(0).sum() + _MISSING_WEIGHT * missing_s.clip(0).sum()) / 3600 / max(hours, 1e-9)
            ),
        )

    def _read(self, run: Run, counts: Counts) -> "_Reading":
        """Compare a `run` with the model's times and the speeds of some `counts`."""
        flows = run.flows
        trips = flows.trips
        free_s = trips.network.free_flow_s[trips.edges]
        spent_s = trips.exit_s - trips.enter_s
        usual_s = self.times.expected(trips.paths, trips.period)
        row, driven_s, passes = times_at(counts, run)
        is_seen = row >= 0
        row = row[is_seen]
        seen_s = observed_s(counts)
        expected_s = usual_s.astype(float)
        expected_s[is_seen] = seen_s[row]
        # Where long queues were observed on some roads, others probably have them too.
        beyond_s = seen_s[row] - usual_s[is_seen]
        tolerated_s = max(_TOLERATED_UNSEEN_S, np.quantile(beyond_s, _LONG_QUEUES) if len(beyond_s) else 0)
        believed_s = (np.minimum(spent_s, usual_s + tolerated_s) if self.times.is_plain else usual_s).astype(float)
        believed_s[is_seen] = (flows.delay_s[is_seen] + free_s[is_seen]) * (seen_s * passes / driven_s.clip(1e-9))[row]
        versions = [
            replace(trips, exit_s=row_cumsums(each, trips.offsets).astype(np.float32)) for each in (usual_s, believed_s)
        ]

        # Only the roads of queues are charged, and those are few.
        is_observed = is_seen | (not self.times.is_plain)
        at, queue, head = _queues(np.maximum(spent_s, is_observed * expected_s) - free_s, free_s, trips.offsets)
        spent_s, expected_s = spent_s[at], expected_s[at]
        is_stuck = (flows.delay_s[at] > _STUCK_S) & (expected_s < _STUCK_S / 2)
        excess_s = (spent_s - expected_s) * flows.is_reached[at] + _STUCK_WEIGHT * spent_s * is_stuck
        # The times of a fleet's model are those of a sample, so they are half way to a guess.
        doubt = np.where(is_seen[at], 0, np.where(is_observed[at], 0.5, 1))
        doubt_s = (tolerated_s - _TOLERATED_S) * np.bincount(queue, doubt * spent_s)
        doubt_s = doubt_s / np.bincount(queue, spent_s).clip(1e-9)
        of_queues = [
            np.bincount(queue, excess_s) - doubt_s,
            -np.bincount(queue, excess_s * (1 - doubt)),
            np.bincount(queue, is_stuck),
        ]

        cell = self._cells(run)
        size = self.most.size + 1
        vehicles = np.bincount(cell, minlength=size)
        needless_s, missing_s, stuck = (np.bincount(cell[head], each, size) for each in of_queues)
        by_cell = np.array([vehicles, needless_s - _TOLERATED_S * vehicles, missing_s, stuck])[:, :-1]
        return _Reading([*versions, trips], by_cell.reshape(4, *self.most.shape))

    def _cells(self, run: Run) -> Ints:
        """Give the cell by which each trip of a `run` leaves each road, or one beyond the last if there is none."""
        trips = run.flows.trips
        slot = clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS // (1000 * SLOT_S)
        block = self.block[self.estimator.slices.mix.argmax(axis=1)[slot + run.window.is_off * SLOTS]]
        turn = np.roll(self.estimator.pool.network.graph.arcs_along(*trips.paths), -1)
        cell = np.repeat(block, trips.sizes)
        cell += turn.astype(np.int64) * self.most.shape[1]
        cell[(turn < 0) | ~run.flows.is_reached] = self.most.size
        return np.asarray(cell)


class _Reading(NamedTuple):
    versions: list[Trips]  # with the model's times, with those that we believe, and as they were driven
    by_cell: Floats  # the vehicles; and of the queues that it heads, the needless and missing seconds and the stuck


def _queues(delay_s: Floats, free_s: Floats, offsets: Ints) -> tuple[Ints, Ints, Ints]:
    """Find the queues in trips with these `offsets`, by each road's `delay_s` beyond its `free_s`.

    A queue is a run of slow roads, on one of which the vehicle waited.

    Returns:
        The places of their roads among those of all trips, and the queue of each. Then the place of each queue's head,
        which is the last road on which the vehicle waited.
    """
    slow = np.flatnonzero((delay_s > _SLOW_S) | (delay_s > 2 * free_s))
    goes_on = (np.diff(slow, prepend=-2) == 1) & has_next(offsets)[slow - 1]
    run = np.cumsum(~goes_on) - 1
    head = np.full(np.sum(~goes_on), -1)
    waits = delay_s[slow] > _WAITING_S
    np.maximum.at(head, run[waits], slow[waits])
    is_queue = head >= 0
    is_in_one = is_queue[run]
    return slow[is_in_one], (np.cumsum(is_queue) - 1)[run[is_in_one]], head[is_queue]


def _foes(network: RoadNetwork) -> csr_array:
    """Tell to which turns of a `network` each turn may have to give way."""
    layout = Layout.of(network)
    links = layout.links
    turn = network.graph.arcs_between(layout.lanes["road"][links["lane"]], links["to_road"])
    link, foe = layout.conflicts()
    pairs = np.unique([turn[link], turn[foe]], axis=1)
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    return csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(network.graph.head),) * 2)

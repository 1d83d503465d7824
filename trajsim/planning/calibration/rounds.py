"""Fit, load, and fit again: first on the queue model, and then in SUMO itself. The best round is kept."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, stage
from trajsim.models.contract import Model
from trajsim.models.travel_times import TravelTimes
from trajsim.planning.calibration.criteria import misses
from trajsim.planning.calibration.driving import Bench, Driven, Window
from trajsim.planning.calibration.estimator import Belief
from trajsim.planning.calibration.feedback import Feedback
from trajsim.planning.calibration.solver import Solution, root

_QUEUE_ROUNDS = 20
_QUEUE_TRIPS = 1_300_000  # in all its rounds
_SUMO_ROUNDS = 7
_SUMO_S = 90.0  # in all its rounds, by the estimate
_STEPS = 30
_GOOD_ENOUGH = 0.07
_MANY_TELEPORTS = 0.002  # of the vehicles
_ENOUGH_SPEEDS = 0.75  # of the counted roads; chance decides those of the rest

AsModel = Callable[[Floats, TravelTimes], Model]  # from the trips on each route


class Round(NamedTuple):
    """One fit, what was driven of it, and what that taught."""

    solution: Solution
    driven: Driven
    feedback: Feedback
    fault: float

    @property
    def is_gridlocked(self) -> bool:
        """Whether the traffic of any run came to a halt."""
        return any(run.flows.figures["verdict"] == "gridlocked" for run in self.driven.runs)


class Rounds:
    """Refits until the traffic meets the counts and flows.

    Args:
        belief: That of all counts.
        bench: It drives the trips.
        windows: The spans of time that it drives.
        as_model: It makes the model.
        seed: Of the first draw.
    """

    def __init__(self, belief: Belief, bench: Bench, windows: list[Window], as_model: AsModel, seed: int) -> None:
        self.belief = belief
        self.bench = bench
        self.windows = windows
        self.as_model = as_model
        self.seed = seed

    def best(self, solution: Solution, feedback: Feedback) -> Round:
        """Give the best round of the last engine that ran, from a `solution` on paper and its empty `feedback`."""
        bench = self.bench
        loader = bench.loader
        trips = sum(each.trips for each in self.windows)
        is_beyond = loader.needs_sumo(np.inf) and bool(loader.surroundings.beyond_the_queue_model)
        most = 1 if is_beyond else min(_QUEUE_TRIPS / trips, _QUEUE_ROUNDS)  # one tells how long SUMO will take
        proposed = self._best_of(most, "through the queue model", bench.in_queues, solution, feedback)
        assert proposed
        if not is_beyond:
            solution, feedback = proposed.solution, proposed.feedback
            if times := proposed.driven.times_that_the_map_lacks(feedback.times):
                feedback = replace(feedback, times=times)
                proposed = proposed._replace(feedback=feedback)
                loader.surroundings.observed_speeds = self.as_model(solution.weights, times)
        if loader.options.simulate is False:
            return proposed
        most = min(_SUMO_S / bench.seconds_in_sumo(proposed.driven), _SUMO_ROUNDS)
        most = 1 if proposed.is_gridlocked and not is_beyond else most
        return self._best_of(most, "in SUMO", bench.in_sumo, solution, feedback) or proposed

    def _best_of(
        self,
        most: float,
        where: str,
        drive: Callable[[Model, list[Window], int], Driven | None],
        solution: Solution,
        feedback: Feedback,
    ) -> Round | None:
        """From a `solution` and a `feedback`, `drive` one round or more, up to the `most`. `where` says how."""
        rounds: list[Round] = []  # from the best one on
        first = None
        most = max(int(most), 1)
        patience = max(most // 3, 2)  # rounds without a better one
        with stage(f"Driving the counted hours {where}", most) as advance:
            for number in range(most):
                if rounds:
                    corrections = feedback.counted(), [feedback.limits(), feedback.floors()]
                    solution = feedback.estimator.fit(self.belief, _STEPS, solution.values, *corrections)
                driven = drive(self.as_model(solution.weights, feedback.times), self.windows, self.seed + 2 * number)
                if driven is None:
                    break
                feedback = feedback.after(driven, solution.weights)
                rounds.append(Round(solution, driven, feedback, _fault(driven, feedback)))
                first = first or rounds[0]
                advance(1)
                rounds = rounds[int(np.argmin([each.fault for each in rounds])) :]
                if (rounds[0].fault < _GOOD_ENOUGH and feedback.is_settled) or len(rounds) > patience:
                    break
        # If no round ends a gridlock, the map is at fault, and the limits would only bend the demand.
        return rounds[0] if rounds and not rounds[0].is_gridlocked else first


def _fault(driven: Driven, feedback: Feedback) -> float:
    """Sum up what is wrong with what was `driven`: counts, speeds, teleports, and the queues that `feedback` found."""
    counts = feedback.counts
    rows = driven.share_driven(counts) == 1
    missed = 0.0
    if rows.any():
        vehicles = driven.passing(counts, [feedback.own(run, run.flows.driven()) for run in driven.runs])[rows]
        hourly, (sums,) = counts[rows].by_hour(vehicles)
        missed = np.mean(np.minimum(misses(hourly, sums / hourly.hours), 1.5) ** 2) / 2
        missed += np.mean(((root(vehicles) - root(counts.count[rows])) / 10).clip(-1, 1) ** 2)
    teleports = sum(run.flows.figures["teleports"] for run in driven.runs) / sum(len(run.drawn) for run in driven.runs)
    speeds = driven.speeds_within_a_fifth()
    too_few_speeds = 0 if speeds is None else max(_ENOUGH_SPEEDS - speeds, 0)
    return float(missed + feedback.wrong_share + np.log1p(teleports / _MANY_TELEPORTS) / 5 + too_few_speeds / 3)

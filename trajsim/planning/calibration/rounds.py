"""Fit, load, and fit again: first on the queue model, and then in SUMO itself. The best round is kept."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, log, stage
from trajsim.models.contract import Model
from trajsim.planning.calibration.driving import Bench, Driven, Window
from trajsim.planning.calibration.estimator import Belief
from trajsim.planning.calibration.feedback import Feedback
from trajsim.planning.calibration.solver import Solution
from trajsim.planning.calibration.criteria import misses

_QUEUE_ROUNDS = 10
_QUEUE_TRIPS = 500_000  # in all its rounds
_SUMO_ROUNDS = 7
_SUMO_S = 130.0  # in all its rounds, by the estimate
_STEPS = 40
_GOOD_ENOUGH = 0.05
_PATIENCE = 3  # rounds without a better one
_FULL_TELEPORTS = 0.01  # of the vehicles; so many are as bad as missing every count


class Round(NamedTuple):
    fault: float
    solution: Solution
    driven: Driven
    next_feedback: Feedback
    number: int


def best_round(
    belief: Belief, solution: Solution, feedback: Feedback, bench: Bench, as_model: Callable[[Floats], Model], seed: int
) -> Round | None:
    """Refit until the traffic meets the counts and flows.

    Args:
        belief: That of all counts.
        solution: The fit on paper.
        feedback: No corrections, as yet.
        bench: It drives the trips.
        as_model: It makes a model of the trips on each route.
        seed: Of the first draw.

    Returns:
        The best round of the last engine that ran, or None if the counted hours have no trips.
    """
    windows = bench.windows(as_model(solution.weights))
    if not windows:
        return None
    estimator = feedback.estimator

    def rounds(
        name: str, drive: Callable[[Model, list[Window], int], Driven | None], most: Callable[[Driven], float], first: Round | None
    ) -> Round | None:
        best = None
        fit, corrections = (first.solution, first.next_feedback) if first else (solution, feedback)
        for number in range(1, max(_QUEUE_ROUNDS, _SUMO_ROUNDS) + 1):
            with stage(f"Driving the counted hours {name}, round {number}"):
                driven = drive(as_model(fit.weights), windows, seed + 2 * number)
                if driven is None:
                    break
                corrections = corrections.after(driven, fit.weights)
                own = Round(_fault(driven, corrections, fit), fit, driven, corrections, number)
                print("DBG", name, number, round(own.fault,3), "inv", round(corrections.invented_share,3), "sp", driven.speeds_within_a_fifth(), "tele", [r.flows.figures["teleports"] for r in driven.runs], "h", [round(r.flows.vehicle_hours) for r in driven.runs], "n", len(driven.runs[0].drawn), "lim", np.isfinite(corrections.most).sum(), file=__import__("sys").stderr)
                best = own if best is None or own.fault < best.fault else best
                if number + 1 > most(best.driven) or own.fault < _GOOD_ENOUGH or number - best.number >= _PATIENCE:
                    break
                fit = estimator.fit(belief, _STEPS, fit.values, corrections.counted(), [corrections.limits()])
        return best

    def queue_rounds(driven: Driven) -> float:
        if bench.loader.surroundings.beyond_the_queue_model:  # it then only tells how long SUMO will take
            return 1
        return min(_QUEUE_TRIPS / sum(len(run.drawn) for run in driven.runs), _QUEUE_ROUNDS)

    proposed = rounds("through the queue model", bench.in_queues, queue_rounds, None)
    assert proposed
    if bench.loader.options.simulate is False:
        bench.loader.needs_sumo(np.inf)  # it refuses a scenario that the queue model can't run
        return proposed
    affordable = min(_SUMO_S / bench.seconds_in_sumo(proposed.driven), _SUMO_ROUNDS)
    start = None if bench.loader.surroundings.beyond_the_queue_model else proposed
    return rounds("in SUMO", bench.in_sumo, lambda _: affordable, start) or proposed


def _fault(driven: Driven, feedback: Feedback, solution: Solution) -> float:
    """Sum up what is wrong with what was `driven` of a `solution`: counts, speeds, teleports and invented queues."""
    counts = feedback.estimator.counts
    vclass = feedback.estimator.pool.network.vclass
    ours = [run.flows.driven() for run in driven.runs]
    if any(len(set(run.drawn.vclasses)) > 1 for run in driven.runs):
        ours = [trips[trips.vclasses == vclass] for trips in ours]
    rows = driven.share_driven(counts) == 1
    missed = 0.0
    if rows.any():
        vehicles = driven.passing(counts, ours)[rows]
        hourly, (sums,) = counts[rows].by_hour(vehicles)
        missed = np.mean(np.minimum(misses(hourly, sums / hourly.hours), 1.5) ** 2) / 2
        missed += np.mean((2 * (np.sqrt(vehicles) - np.sqrt(counts.count[rows])) / 10).clip(-1, 1) ** 2)
    teleports = sum(run.flows.figures["teleports"] for run in driven.runs) / sum(len(run.drawn) for run in driven.runs)
    speeds = driven.speeds_within_a_fifth()
    return float(missed + feedback.invented_share + np.sqrt(teleports / _FULL_TELEPORTS) / 3 + (0 if speeds is None else 1 - speeds) / 4)

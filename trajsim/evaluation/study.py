"""`evaluate`: a model or its trips against real trips, beside the floor and the baselines."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trajsim._support import TrajsimError, stage
from trajsim.data import Trips
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.floors import city_floor, route_floor
from trajsim.evaluation.metrics import Scores, city_scores, route_scores, same_od
from trajsim.evaluation.options import EvaluateOptions
from trajsim.evaluation.tables import Evaluation, Table
from trajsim.models.contract import Model
from trajsim.models.options import DrawOptions

_FEWEST_TRIPS = 10


def evaluate(
    source: Model | Trips,
    real: Trips,
    options: EvaluateOptions | None = None,
    *,
    train: Trips | None = None,
    second: Trips | None = None,
    **keywords: Any,
) -> Evaluation[Trips]:
    """Score a model, or finished trips, against real trips.

    Args:
        source: A model draws free trips, and if it can, two sets like the real ones. Finished trips are compared
            route by route if they have the real ids, origins and destinations.
        real: Trips that the source has not learned from.
        options: What a model draws, and which studies are run.
        train: The trips that it did learn from. They give a truer floor, and teach the Markov baseline and the
            real-trained predictor.
        second: For finished trips with the real OD pairs, another such draw. It gives the energy score.
        **keywords: The same options, one by one: `utility`, and those of `Model.stream`. By default a model draws as
            many trips as the real ones.

    Returns:
        The scores, beside those of the floor and the baselines.
    """
    options = EvaluateOptions.of(options, **keywords)
    drawing = DrawOptions.among(vars(options))
    if len(real) < _FEWEST_TRIPS:
        raise TrajsimError(f"{len(real)} real trips are too few to score against; give at least {_FEWEST_TRIPS}.")
    network = source.network
    for what, trips in (("real", real), ("training", train), ("second", second)):
        if trips is not None:
            network.require_same(trips.network.fingerprint, f"The {what} data")
    real = _on_network_of(source, real, "the real trips")
    train = None if train is None else _on_network_of(source, train, "the training trips")
    with stage("Drawing trips to score"):
        free, like, second_draw = _draws(source, real, second, drawing)
    generated = like if free is None else free
    if not generated:
        raise TrajsimError("There are no generated trips to score; generate some first.")
    evaluation = Evaluation(real, generated)
    with stage("Scoring them beside the baselines"):
        scorer = _Scorer(real, train, Baselines(network), np.random.default_rng(options.seed), evaluation.notes)
        if free is not None:
            evaluation.tables["free"] = scorer.free(free)
        if like is not None:
            evaluation.tables["same_ends"] = scorer.same_ends(like, second_draw)
    if options.utility and free is not None:
        evaluation.tables["utility"] = _utility(source, free, scorer, drawing)
    return evaluation


def _on_network_of(source: Model | Trips, trips: Trips, name: str) -> Trips:
    """Return the same trips in the source's time zone and vehicle class. Messages call them `name`."""
    return replace(trips, network=source.network).checked(name)


def _draws(
    source: Model | Trips, real: Trips, second: Trips | None, drawing: DrawOptions
) -> tuple[Trips | None, Trips | None, Trips | None]:
    """Return free trips, trips with the real OD pairs, and a second draw of those. Each is None if there is none."""
    if isinstance(source, Model):
        if drawing.like is not None or second is not None:
            raise TrajsimError(
                "`like` and `second` have no effect on a model, which draws such trips itself; drop them."
            )
        free = source.generate(len(real) if drawing.n is None else None, drawing)
        if "like" not in source.draw_options:
            return free, None, None
        routing = DrawOptions(like=real, decode=drawing.decode, scheduler=drawing.scheduler)
        like = source.generate(None, routing, seed=drawing.seed)
        return free, like, source.generate(None, routing, seed=drawing.seed ^ 1)
    drawing.refuse_unused(["seed"], "finished trips")
    aligned = _aligned(source, real)
    second_draw = None if second is None else _aligned(second, real)
    if second is not None and (aligned is None or second_draw is None):
        raise TrajsimError("`second` needs both draws to be made with `like`, of the real trips; make them so.")
    return (source, None, None) if aligned is None else (None, aligned, second_draw)


def _aligned(generated: Trips, real: Trips) -> Trips | None:
    """Put `generated` in the order of `real`. Return None unless they hold the same ids with the same OD pairs."""
    import pyarrow.compute as pc

    rows = pc.index_in(real.trip_id, generated.trip_id)
    if rows.null_count or len(generated) != len(real):
        return None
    generated = generated[rows.to_numpy()]
    return generated if same_od(real, generated).all() else None


@dataclass
class _Scorer:
    """Builds the tables that set generated trips beside the floor and the baselines, and collects their notes."""

    real: Trips
    train: Trips | None
    baselines: Baselines
    rng: np.random.Generator
    notes: list[str]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def floor(self, size: int) -> Scores:
        scores, note = city_floor(self.real, self.train, size, self.rng)
        self.note(note)
        return scores

    def markov(self, like: Trips) -> Trips:
        """Route trips by the Markov baseline.

        Without training trips, each half of the rows is walked by a chain learned from the other half of the real ones.
        """
        seed = int(self.rng.integers(2**63))
        if self.train is not None:
            return self.baselines.markov(like, self.train, seed)
        halves = [self.baselines.markov(like[half::2], self.real[1 - half :: 2], seed + half) for half in (0, 1)]
        return Trips.concat(halves)[np.argsort(np.argsort(np.arange(len(like)) % 2, kind="stable"))]

    def baseline_trips(self, like: Trips) -> dict[str, Trips]:
        self.note("The baselines keep each trip's first road and departure, and drive at free-flow speed.")
        baselines = self.baselines
        return {"shortest": baselines.shortest(like), "fastest": baselines.fastest(like), "markov": self.markov(like)}

    def free(self, generated: Trips) -> Table:
        baselines = {name: city_scores(self.real, trips) for name, trips in self.baseline_trips(generated).items()}
        return {"generated": city_scores(self.real, generated), "floor": self.floor(len(generated)), **baselines}

    def same_ends(self, generated: Trips, second_draw: Trips | None) -> Table:
        real = self.real
        baseline_trips = self.baseline_trips(real)
        floor, note = route_floor(real, self.train, self.rng)
        self.note(note)
        table = {"generated": route_scores(real, generated, second_draw) | city_scores(real, generated)}
        table["floor"] = floor | self.floor(len(generated))
        for name, trips in baseline_trips.items():
            second = self.markov(real) if name == "markov" else trips
            table[name] = route_scores(real, trips, second) | city_scores(real, trips)
        return table


def _utility(source: Model | Trips, free: Trips, scorer: _Scorer, drawing: DrawOptions) -> Table:
    """Run the utility study. Without training trips, half of the real ones stand in for them."""
    from trajsim.evaluation.utility import MOST_TRIPS, utility_study

    train = scorer.train
    test = scorer.real
    if train is None:
        rows = scorer.rng.permutation(len(test))
        train = test[rows[::2]]
        test = test[rows[1::2]]
    if isinstance(source, Model):
        free = source.generate(min(len(train), MOST_TRIPS), drawing, scale=1)
    scorer.note(
        f"Each predictor learns from {min(len(train), len(free), MOST_TRIPS):,} trips (mixed: half of each), and "
        f"is tested on {len(test):,} other real trips, wherever a road has more than one successor."
    )
    return utility_study(train, free, test, drawing.seed)

"""`evaluate`: a model or its trips against real trips, beside the floor and the baselines."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from trajsim._support import TrajsimError, refuse_unused, stage
from trajsim.data import Trips
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.flattery import note_training_data
from trajsim.evaluation.floors import city_floor, route_floor
from trajsim.evaluation.metrics import Scores, city_scores, route_scores, same_od
from trajsim.evaluation.options import EvaluateOptions
from trajsim.evaluation.tables import Evaluation, Table
from trajsim.evaluation.totals import totals_table
from trajsim.models.contract import Model
from trajsim.models.options import DrawOptions

# Free trips, trips with the real OD pairs, and a second draw of those. Each is None if there is none.
_Draws = tuple[Trips | None, Trips | None, Trips | None]
FEWEST_TRIPS = 10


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
    if len(real) < FEWEST_TRIPS:
        raise TrajsimError(f"{len(real)} real trips are too few to score against; give at least {FEWEST_TRIPS}.")
    network = source.network
    for what, trips in (("real", real), ("training", train), ("second", second)):
        if trips is not None:
            network.require_same(trips.network.fingerprint, f"The {what} data")
    real = _on_network_of(source, real, "the real trips")
    train = None if train is None else _on_network_of(source, train, "the training trips")
    if isinstance(source, Trips):
        model = None
        free, like, second_draw = _finished(source, real, second, drawing)
    else:
        model = source
        with stage("Drawing trips to score"):
            free, like, second_draw = _draws(model, real, second, drawing)
    generated = like if free is None else free
    if not generated:
        raise TrajsimError("There are no generated trips to score; generate some first.")
    evaluation = Evaluation(real, generated)
    note_training_data(evaluation, train, is_learned=bool(model and model.has_learned_from(real)))
    with stage("Scoring them beside the baselines"):
        evaluation.tables["totals"] = totals_table(source, generated, real, drawing)
        evaluation.notes.append("A day's totals are comparable only if the real trips are all those of their days.")
        scorer = _Scorer(real, train, np.random.default_rng(options.seed), evaluation.notes)
        if free is not None:
            evaluation.tables["free"] = scorer.free(free)
        if like is not None:
            evaluation.tables["same_ends"] = scorer.same_ends(like, second_draw)
    if options.utility is not False and free is not None:
        evaluation.tables["utility"] = _utility(model, free, scorer, drawing)
    return evaluation


def _on_network_of(source: Model | Trips, trips: Trips, name: str) -> Trips:
    """Return the same trips in the source's time zone and vehicle class. Messages call them `name`."""
    return replace(trips, network=source.network).checked(name)


def _draws(model: Model, real: Trips, second: Trips | None, drawing: DrawOptions) -> _Draws:
    given = {name: each for name, each in (("like", drawing.like), ("second", second)) if each is not None}
    refuse_unused(given, (), "a model, which draws such trips itself")
    drawing.refuse_unused(set(drawing.names()) - {"tours"}, "the scores of single trips")
    free = model.generate(len(real) if drawing.n is None else None, drawing)
    if "like" not in model.draw_options:
        return free, None, None
    routing = DrawOptions(like=real, decode=drawing.decode, scheduler=drawing.scheduler)
    return free, model.generate(None, routing, seed=drawing.seed), model.generate(None, routing, seed=drawing.seed ^ 1)


def _finished(source: Trips, real: Trips, second: Trips | None, drawing: DrawOptions) -> _Draws:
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
    rng: np.random.Generator
    notes: list[str]
    baselines: dict[str, Baselines] = field(default_factory=dict)  # by vehicle class

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def floor(self, size: int) -> Scores:
        scores, note = city_floor(self.real, self.train, size, self.rng)
        self.note(note)
        return scores

    def by_class(self, like: Trips, route: Callable[[Baselines, Trips], Trips]) -> Trips:
        """Reroute trips by a baseline, each vehicle class on its own roads."""
        rows = []
        routed = []
        for some, trips in like.by_class():
            vclass = trips.network.vclass
            if vclass not in self.baselines:
                self.baselines[vclass] = Baselines(trips.network)
            rows.append(some)
            routed.append(route(self.baselines[vclass], trips))
        whole = Trips.concat(routed)[np.argsort(np.concatenate(rows))]
        extras = {name: column for name, column in like.extras.items() if name in ("mode", "vclass")}
        return replace(whole, network=like.network, extras=extras)

    def markov(self, like: Trips) -> Trips:
        """Route trips by the Markov baseline.

        Without training trips, each half of the rows is walked by a chain learned from the other half of the real ones.
        """
        seed = int(self.rng.integers(2**63))
        if self.train is not None:
            return self.by_class(like, partial(Baselines.markov, learned_from=self.train, seed=seed))
        halves = [
            self.by_class(
                like[half::2], partial(Baselines.markov, learned_from=self.real[1 - half :: 2], seed=seed + half)
            )
            for half in range(min(2, len(like)))
        ]
        return Trips.concat(halves)[np.argsort(np.argsort(np.arange(len(like)) % 2, kind="stable"))]

    def baseline_trips(self, like: Trips) -> dict[str, Trips]:
        self.note("The baselines keep each trip's first road and departure, and drive at free-flow speed.")
        shortest, fastest = (self.by_class(like, route) for route in (Baselines.shortest, Baselines.fastest))
        return {"shortest": shortest, "fastest": fastest, "markov": self.markov(like)}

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


def _utility(model: Model | None, free: Trips, scorer: _Scorer, drawing: DrawOptions) -> Table:
    """Run the utility study. Without training trips, half of the real ones stand in for them."""
    from trajsim.evaluation.utility import MOST_TRIPS, utility_study

    train = scorer.train
    test = scorer.real
    if train is None:
        rows = scorer.rng.permutation(len(test))
        train = test[rows[::2]]
        test = test[rows[1::2]]
    if model:
        free = model.generate(min(len(train), MOST_TRIPS), drawing, scale=1)
    # The predictor knows the turns of one class.
    train, free, test = (each[each.vclasses == scorer.real.network.vclass] or each for each in (train, free, test))
    scorer.note(
        f"Each predictor learns from {min(len(train), len(free), MOST_TRIPS):,} trips (mixed: half of each), and "
        f"is tested on {len(test):,} other real trips, wherever a road has more than one successor."
    )
    return utility_study(train, free, test, drawing.seed)

"""`evaluate_days`: every metric of the CSGAN paper, beside the floor and two baselines."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError, jsd, stage
from trajsim.data import Days
from trajsim.evaluation.day_baselines import MarkovChain, staying
from trajsim.evaluation.flattery import note_training_data
from trajsim.evaluation.metrics import Scores
from trajsim.evaluation.tables import Evaluation, Table
from trajsim.models.blur.days import blurred_days
from trajsim.models.blur.people import likely_people
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.model import CSGAN
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.options import DrawOptions
from trajsim.models.totals import SKETCH, is_sketch_of
from trajsim.models.weights import unprefixed

_FEWEST_DAYS = 10
_MOST_PREDICTED = 1000
CUTOFFS = range(1, 9)


def evaluate_days(
    source: CSGAN | Days, real: Days, options: DrawOptions | None = None, *, train: Days | None = None, **keywords: Any
) -> Evaluation[Days]:
    """Score a model of days, or finished days, against real days.

    Args:
        source: The model, or the days.
        real: Days that the source has not learned from.
        options: What a model draws.
        train: The days that it did learn from. They give the floor and teach the baselines. Without them, half of
            the real days do that, and the other half are scored against.
        **keywords: The same options, one by one; see `CSGAN.generate_days`. By default a model draws as many days as
            the baselines learn from.

    Returns:
        The scores, beside those of the floor and the baselines.
    """
    options = DrawOptions.of(options, **keywords)
    seed = options.seed
    rng = np.random.default_rng(seed)
    notes = []
    source.frame.require_same(real.frame, (real if train is None else train).frame)
    options.refuse_unused(
        set(options.names()) - {"date"}, "the scores of days, as weekdays are not conditions from weekends"
    )
    is_learned = not isinstance(source, Days) and is_sketch_of(source.parts.arrays.get(SKETCH), real)
    given = train
    if train is None:
        rows = rng.permutation(len(real))
        real, train = real[rows[::2]], real[rows[1::2]]
        notes.append("Without training days, half of the real days give the floor and teach the baselines.")
    if min(len(real), len(train)) < _FEWEST_DAYS:
        raise TrajsimError(f"There are too few real days to score against; give at least {2 * _FEWEST_DAYS}.")
    with stage("Scoring days beside the baselines"):
        if isinstance(source, Days):
            options.refuse_unused(["seed"], "finished days")
            model, generated = None, source
        else:
            model = source
            generated = source.generate_days(len(train) if options.n is None else None, options)
        if not len(generated):
            raise TrajsimError("There are no generated days to score; generate some first.")
        modalities = model.parts.modalities if model else Modalities.fit(train, "M", None, seed)
        chain = MarkovChain(_as_the_model_saw(train, model, seed))
        floor = train[rng.permutation(len(train))[: len(generated)]]
        candidates = {
            "generated": generated,
            "floor": floor,
            "markov": chain.generate(len(generated), rng),
            "stay": staying(train, len(generated), rng),
        }
        tables = {"days": {name: all_scores(real, days, train, modalities) for name, days in candidates.items()}}
        tables["days"]["floor"]["copies"] = copies(real, train)
        label = {name: modalities.assign(days) for name, days in {"real": real, **candidates}.items()}
        for each in np.unique(label["real"]):
            members = {name: days[label[name] == each] for name, days in candidates.items()}
            real_days = real[label["real"] == each]
            tables[f"modality_{each}"] = {name: day_scores(real_days, days) for name, days in members.items() if days}
        tables["next_location"] = _next_location(model, chain, real[rng.permutation(len(real))[:_MOST_PREDICTED]])
    notes.append(f"The floor scores {len(floor):,} other real days; its copies are those among the held-out days.")
    notes.append("The table of a modality lacks any baseline that has no day of it.")
    evaluation = Evaluation(real, generated, tables, notes)
    note_training_data(evaluation, given, is_learned=is_learned)
    return evaluation


def _as_the_model_saw(train: Days, model: CSGAN | None, seed: int) -> Days:
    """Blur the training days if the `model` blurred its own, so that the Markov chain knows no more than it does."""
    if model is None or not model.summary["data"].get("people_blurred"):
        return train
    return blurred_days(train, likely_people(train), model.network if model.has_network else None, seed)


def _next_location(model: CSGAN | None, chain: MarkovChain, real: Days) -> Table:
    """Score how well the model, if there is one, and the baselines predict each next cell of the real days."""
    moved = (real.step_m > 0).ravel()
    table = {}
    if model:
        table["generated"] = accuracies(*model_ranks(model, real), moved)
    table["markov"] = accuracies(*chain.ranks(real), moved)
    table["stay"] = accuracies(np.where(moved, np.inf, 1), np.full(len(moved), np.inf), moved)
    return table


def all_scores(real: Days, generated: Days, train: Days, modalities: Modalities) -> Scores:
    """Compute the statistics of place, distance, transition and modality, and the share of copied days.

    Args:
        real: The days to score against.
        generated: The days to score.
        train: The training days, of which a generated day may be a copy.
        modalities: The clusters of the training days.

    Returns:
        The scores by name.
    """
    from scipy.optimize import linear_sum_assignment

    k = len(modalities)
    real_clusters, generated_clusters = (
        replace(modalities, centres=modalities.centres_of(modalities.features(days), k, 0))
        for days in (real, generated)
    )
    distances = modalities.distances(real_clusters.centres, generated_clusters.centres)
    paired, partner = linear_sum_assignment(distances)

    def sizes(clusters: Modalities, days: Days) -> Ints:
        return np.bincount(clusters.assign(days), minlength=k)

    partner_sizes = np.zeros(k)  # a real cluster has no partner if the generated days form fewer than k
    partner_sizes[paired] = sizes(generated_clusters, generated)[partner]
    return day_scores(real, generated) | {
        "P(c0)": jsd(sizes(modalities, real), sizes(modalities, generated)),
        "P(c1)": jsd(sizes(real_clusters, real), partner_sizes + 1e-12),
        "centroids": float(distances[paired, partner].sum()),
        "copies": copies(generated, train),
    }


def copies(days: Days, train: Days) -> float:
    """Return the share of `days` that equal some day of `train`, slot for slot."""
    seen = {row.tobytes() for row in train.cells}
    return float(np.mean([row.tobytes() in seen for row in days.cells]))


def accuracies(rank: Floats, rank_among_others: Floats, moved: Bools) -> Scores:
    """Score predictions of the next cell.

    Args:
        rank: For each step, the true cell's rank among all cells.
        rank_among_others: Its rank among the cells other than the current one.
        moved: Whether the step leaves its cell.

    Returns:
        The top-k accuracies over all steps, and over moves alone.
    """
    on_moves = rank_among_others[moved] if moved.any() else np.full(1, np.inf)
    return {f"accuracy@{k}": float(np.mean(rank <= k)) for k in CUTOFFS} | {
        f"moves@{k}": float(np.mean(on_moves <= k)) for k in (1, 8)
    }


def model_ranks(model: CSGAN, real: Days) -> tuple[Floats, Floats]:
    """Rank the next cells of the `real` days by the generator of `model`, as `MarkovChain.ranks` does.

    A day's modality is inferred from the day so far.
    """
    import torch

    from trajsim.models.csgan.networks import Generator
    from trajsim.models.torch_tools import seeded, set_weights

    parts = model.parts
    places = parts.places
    modality_count = len(parts.sampler.modality)
    with seeded(0, torch.device("cpu")):
        generator = Generator(
            places, real.frame.slots, modality_count, np.zeros_like(places.cells), plain=parts.sampler.plain
        )
    generator.eval()
    set_weights(generator, unprefixed("generator", parts.arrays))
    days = places.index_of(real.cells)
    ranks = []
    for batch in torch.split(torch.from_numpy(days), max(1, 4_000_000 // (days.shape[1] * len(places.cells)))):
        # (modalities, days, steps, cells), mixed below by each modality's posterior given the steps so far
        chance = torch.stack(
            [generator.next_place(batch, torch.full((len(batch),), each)) for each in range(modality_count)]
        )
        evidence = chance.gather(3, batch[None, :, 1:, None].expand(modality_count, -1, -1, -1)).clamp(min=1e-12).log()
        prior = torch.from_numpy(parts.arrays["share"][:modality_count]).float().log()[:, None, None, None]
        mixed = ((prior + evidence.cumsum(2) - evidence).softmax(0) * chance).sum(0)
        ahead = mixed >= mixed.gather(2, batch[:, 1:, None])
        ranks.append(torch.stack([ahead.sum(2), ahead.scatter(2, batch[:, :-1, None], False).sum(2)]).numpy())
    # A move to a cell that the model has never seen can't be predicted.
    unknown = (places.cells[days] != real.cells)[:, 1:] & (real.step_m > 0)
    rank = np.where(unknown, np.inf, np.concatenate(ranks, axis=1))
    return rank[0].ravel(), rank[1].ravel()

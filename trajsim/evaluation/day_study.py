"""`evaluate_days`: every metric of the CSGAN paper, beside the floor and two baselines."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Bools, Floats, TrajsimError, jsd, stage
from trajsim.data import Days
from trajsim.evaluation.day_baselines import MarkovChain, staying
from trajsim.evaluation.metrics import Scores
from trajsim.evaluation.tables import Evaluation
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.model import CSGAN
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.options import DrawOptions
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
    frame = source.frame
    if any(days is not None and days.frame != frame for days in (real, train)):
        raise TrajsimError("The days have different cells, slots or time zones; make them with the same settings.")
    if train is None:
        rows = rng.permutation(len(real))
        real, train = real[rows[::2]], real[rows[1::2]]
        notes.append("Without training days, half of the real days give the floor and teach the baselines.")
    if min(len(real), len(train)) < _FEWEST_DAYS:
        raise TrajsimError(f"There are too few real days to score against; give at least {2 * _FEWEST_DAYS}.")
    with stage("Scoring days beside the baselines"):
        if isinstance(source, Days):
            options.refuse_unused(["seed"], "finished days")
            made = source
        else:
            made = source.generate_days(len(train) if options.n is None else None, options)
        if not len(made):
            raise TrajsimError("There are no generated days to score; generate some first.")
        modalities = Modalities.fit(train, "M", None, seed) if isinstance(source, Days) else source.parts.modalities
        chain = MarkovChain(train)
        floor = train[rng.permutation(len(train))[: len(made)]]
        rivals = {
            "generated": made,
            "floor": floor,
            "markov": chain.generate(len(made), rng),
            "stay": staying(train, len(made), rng),
        }
        tables = {"days": {name: all_scores(real, days, train, modalities) for name, days in rivals.items()}}
        tables["days"]["floor"]["copies"] = copies(real, train)
        label = {name: modalities.assign(days) for name, days in {"real": real, **rivals}.items()}
        for each in np.unique(label["real"]):
            present = {name: days[label[name] == each] for name, days in rivals.items() if (label[name] == each).any()}
            tables[f"modality_{each}"] = {
                name: day_scores(real[label["real"] == each], days) for name, days in present.items()
            }
        some = real[rng.permutation(len(real))[:_MOST_PREDICTED]]
        moved = (some.step_m > 0).ravel()
        never = np.full(some.step_m.size, np.inf)
        ranks = {"markov": chain.ranks(some), "stay": (np.where(moved, np.inf, 1), never)}
        if isinstance(source, CSGAN):
            ranks = {"generated": model_ranks(source, some), **ranks}
        tables["next_location"] = {name: accuracies(*both, moved) for name, both in ranks.items()}
    notes.append(f"The floor scores {len(floor):,} other real days; its copies are those among the held-out days.")
    return Evaluation(real, made, tables, notes)


def all_scores(real: Days, made: Days, train: Days, modalities: Modalities) -> Scores:
    """The statistics of place, distance, transition and modality, and the share of days that copy a training day."""
    from scipy.optimize import linear_sum_assignment

    k = len(modalities)
    wanted, own = (
        replace(modalities, centres=modalities.centres_of(modalities.features(days), k, 0)) for days in (real, made)
    )
    apart = modalities.distances(wanted.centres, own.centres)
    first, second = linear_sum_assignment(apart)
    shares = [np.bincount(modalities.assign(days), minlength=k) for days in (real, made)]
    real_shares = np.bincount(wanted.assign(real), minlength=k)
    own_shares = np.zeros(k)
    own_shares[first] = np.bincount(own.assign(made), minlength=k)[second]
    return day_scores(real, made) | {
        "P(c0)": jsd(*shares),
        "P(c1)": jsd(real_shares, own_shares + 1e-12),
        "centroids": float(apart[first, second].sum()),
        "copies": copies(made, train),
    }


def copies(days: Days, train: Days) -> float:
    """The share of days that are some training day, slot for slot."""
    seen = {row.tobytes() for row in train.cells}
    return float(np.mean([row.tobytes() in seen for row in days.cells]))


def accuracies(rank: Floats, rank_among_others: Floats, moved: Bools) -> Scores:
    on_moves = rank_among_others[moved] if moved.any() else np.full(1, np.inf)
    return {f"accuracy@{k}": float(np.mean(rank <= k)) for k in CUTOFFS} | {
        f"moves@{k}": float(np.mean(on_moves <= k)) for k in (1, 8)
    }


def model_ranks(model: CSGAN, real: Days) -> tuple[Floats, Floats]:
    """Like `MarkovChain.ranks`, for the generator. It infers a day's modality from the day so far."""
    import torch

    from trajsim.models.csgan.networks import Generator
    from trajsim.models.torch_tools import seeded, set_weights

    parts = model.parts
    places = model.parts.places
    told = len(model.parts.sampler.modality)
    with seeded(0, torch.device("cpu")):
        generator = Generator(
            places, real.frame.slots, told, np.zeros_like(places.cells), plain=parts.sampler.plain
        ).eval()
    set_weights(generator, unprefixed("generator", parts.arrays))
    days = places.index_of(real.cells)
    ranks = []
    for some in torch.split(torch.from_numpy(days), max(1, 4_000_000 // (days.shape[1] * len(places.cells)))):
        chance = torch.stack([generator.next_place(some, torch.full((len(some),), each)) for each in range(told)])
        evidence = chance.gather(3, some[None, :, 1:, None].expand(told, -1, -1, -1)).clamp(min=1e-12).log()
        prior = torch.from_numpy(parts.arrays["share"][:told]).float().log()[:, None, None, None]
        mixed = ((prior + evidence.cumsum(2) - evidence).softmax(0) * chance).sum(0)
        ahead = mixed >= mixed.gather(2, some[:, 1:, None])
        ranks.append(torch.stack([ahead.sum(2), ahead.scatter(2, some[:, :-1, None], False).sum(2)]).numpy())
    # A move to a cell that the model has never seen can't be predicted.
    unknown = (places.cells[days] != real.cells)[:, 1:] & (real.step_m > 0)
    rank = np.where(unknown, np.inf, np.concatenate(ranks, axis=1))
    return rank[0].ravel(), rank[1].ravel()

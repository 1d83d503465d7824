"""`evaluate_days`: every metric of the CSGAN paper, beside the floor and two baselines."""

from dataclasses import replace
from typing import Any

import numpy as np

from trajsim.arrays import Bools, Floats
from trajsim.days import Days
from trajsim.divergence import jsd
from trajsim.errors import TrajsimError
from trajsim.evaluation.day_baselines import MarkovChain, staying
from trajsim.evaluation.metrics import Scores
from trajsim.evaluation.tables import Evaluation
from trajsim.models.contract import checked_seed
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.model import CSGAN
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.weights import unprefixed
from trajsim.progress import stage

_FEWEST_DAYS = 10
_MOST_PREDICTED = 1000
CUTOFFS = range(1, 9)


def evaluate_days(
    source: CSGAN | Days, real: Days, *, train: Days | None = None, seed: int = 0, **drawing: Any
) -> Evaluation[Days]:
    """Score a model, or days, against `real` days that it has not learned from.

    `train`, the days it did learn from, give the floor and teach the baselines. Without them, half of the real days
    do that, and the other half are scored against. A model draws as many days as those have.
    """
    rng, notes = np.random.default_rng(checked_seed(seed)), []
    frame = source.frame if isinstance(source, Days) else source.parts.frame
    if any(days is not None and days.frame != frame for days in (real, train)):
        raise TrajsimError("The days have different cells, slots or time zones; make them with the same settings.")
    if train is None:
        rows = rng.permutation(len(real))
        real, train = real[rows[::2]], real[rows[1::2]]
        notes.append("Without --train, half of the real days give the floor and teach the baselines.")
    if min(len(real), len(train)) < _FEWEST_DAYS:
        raise TrajsimError(f"There are too few real days to score against; give at least {2 * _FEWEST_DAYS}.")
    if isinstance(source, Days) and (drawing or not len(source)):
        raise TrajsimError("Finished days take no options for drawing, and there must be some; check the command.")
    with stage("Scoring days beside the baselines"):
        made = (
            source if isinstance(source, Days) else source.generate_days(**{"n": len(train), "seed": seed, **drawing})
        )
        modalities = Modalities.fit(train, "M", None, seed) if isinstance(source, Days) else source.parts.modalities
        chain, floor = MarkovChain(train), train[rng.permutation(len(train))[: len(made)]]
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
        moved, never = (some.step_m > 0).ravel(), np.full(some.step_m.size, np.inf)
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
    real_shares, own_shares = np.bincount(wanted.assign(real), minlength=k), np.zeros(k)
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

    parts, places, told = model.parts, model.parts.places, len(model.parts.sampler.modality)
    with seeded(0, torch.device("cpu")):
        generator = Generator(
            places, real.frame.slots, told, np.zeros_like(places.cells), plain=parts.sampler.plain
        ).eval()
    set_weights(generator, unprefixed("generator", parts.arrays))
    days, ranks = places.index_of(real.cells), []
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

"""CSGAN against its baselines on the days of held-out people, as the mean over five folds.

Each fold holds out people with a fifth of the days. Every method draws as many days as were trained on, several times.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from harness import print_table

import trajsim
from trajsim.evaluation.day_study import accuracies, all_scores, model_ranks
from trajsim.matching.options import RealDaysOptions
from trajsim.matching.real_data import all_real_days
from trajsim.models.blur.people import likely_people

FOLDS = 5
DRAWS = 3


def seqgan_of(days: trajsim.Days, seed: int) -> trajsim.CSGAN:
    return trajsim.CSGAN(k=1, output="plain", conditional=False).fit(days, seed=seed, **fitting)


def clusterwise_seqgan(days: trajsim.Days, label: np.ndarray, seed: int) -> trajsim.Days:
    """The paper's baseline of one SeqGAN for each modality. One with too few days to train on is left out."""
    sizes = np.bincount(label) * (np.bincount(label) >= 10)
    parts = [
        seqgan_of(days[label == each], seed).generate_days(round(len(days) * sizes[each] / sizes.sum()), seed=seed)
        for each in np.flatnonzero(sizes)
    ]
    cells = np.concatenate([part.cells for part in parts])
    return replace(parts[0][np.zeros(len(cells), int)], cells=cells, modes=None)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="GPS, such as a GeoLife or cab folder, or a days file")
parser.add_argument("--seed", type=int, default=1, help="it deals the people into folds")
parser.add_argument("--every-gap", action="store_true", help="fill all gaps, and keep days of three cells or more")
parser.add_argument("--keep-habits", action="store_true", help="blur nothing, for any method")
parser.add_argument("--seqgan", action="store_true", help="add the paper's two SeqGAN baselines")
parser.add_argument("--device", default="auto")
options = parser.parse_args()
fitting = {"device": options.device, "keep_habits": options.keep_habits}
slotting = RealDaysOptions(most_guessed=1, fewest_cells=3) if options.every_gap else RealDaysOptions()
(days,) = all_real_days([options.data], slotting)
person = likely_people(days)
order = np.random.default_rng(options.seed).permutation(person.max() + 1)
sizes = np.bincount(person)[order]
fold = ((np.cumsum(sizes) - sizes / 2) * FOLDS // len(days))[np.argsort(order)][person]
runs = defaultdict(list)
for number in range(FOLDS):
    held, train = days[fold == number], days[fold != number]
    started = time.perf_counter()
    model = trajsim.CSGAN().fit(train, seed=number, **fitting)
    print(f"{len(train):,} days trained in {time.perf_counter() - started:.0f} s", flush=True)
    for seed in range(DRAWS):
        tables = trajsim.evaluate_days(model, held, train=train, seed=seed).tables
        for name, scores in tables["days"].items():
            runs["CSGAN" if name == "generated" else name].append(scores | tables["next_location"].get(name, {}))
    if options.seqgan:
        modalities = model.parts.modalities
        seqgan = seqgan_of(train, number)
        scores = all_scores(held, seqgan.generate_days(len(train), seed=number), train, modalities)
        runs["SeqGAN"].append(scores | accuracies(*model_ranks(seqgan, held), (held.step_m > 0).ravel()))
        made = clusterwise_seqgan(train, modalities.assign(train), number)
        runs["cluster-wise SeqGAN"].append(all_scores(held, made, train, modalities))
means = {name: {key: float(np.mean([run[key] for run in some])) for key in some[0]} for name, some in runs.items()}
print_table(means, [*tables["days"]["generated"], "accuracy@1", "moves@8"])

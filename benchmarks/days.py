"""CSGAN against its baselines on held-out days, as the mean over seeds.

Each seed holds out a random fifth of the days. Every method draws as many days as were trained on.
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


def seqgan_of(days: trajsim.Days, seed: int) -> trajsim.CSGAN:
    return trajsim.CSGAN(k=1, output="plain", conditional=False).fit(days, seed=seed, device=options.device)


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
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--every-gap", action="store_true", help="fill all gaps, and keep days of three cells or more")
parser.add_argument("--quick", action="store_true", help="leave out the two SeqGAN baselines")
parser.add_argument("--device", default="auto")
options = parser.parse_args()
slotting = RealDaysOptions(most_guessed=1, fewest_cells=3) if options.every_gap else RealDaysOptions()
(days,) = all_real_days([options.data], slotting)
runs = defaultdict(list)
for seed in options.seeds:
    rows = np.random.default_rng(seed).permutation(len(days))
    held = days[rows[: len(days) // 5]]
    train = days[rows[len(days) // 5 :]]
    started = time.perf_counter()
    model = trajsim.CSGAN().fit(train, seed=seed, device=options.device)
    trained = time.perf_counter()
    if seed == 0:
        model.generate_days(100_000)
        drawing = time.perf_counter() - trained
        print(f"{len(train):,} days trained in {trained - started:.0f} s; 100,000 drawn in {drawing:.0f} s")
    tables = trajsim.evaluate_days(model, held, train=train, seed=seed).tables
    modalities = model.parts.modalities
    for column, scores in tables["days"].items():
        runs["CSGAN" if column == "generated" else column].append(scores | tables["next_location"].get(column, {}))
    if not options.quick:
        seqgan = seqgan_of(train, seed)
        scores = all_scores(held, seqgan.generate_days(len(train), seed=seed), train, modalities)
        runs["SeqGAN"].append(scores | accuracies(*model_ranks(seqgan, held), (held.step_m > 0).ravel()))
        made = clusterwise_seqgan(train, modalities.assign(train), seed)
        runs["cluster-wise SeqGAN"].append(all_scores(held, made, train, modalities))
    means = {name: {key: float(np.mean([run[key] for run in some])) for key in some[0]} for name, some in runs.items()}
    print(f"\nAfter seed {seed}:")
    print_table(means, [*tables["days"]["generated"], "accuracy@1", "accuracy@8", "moves@8"])

"""Train one generator from start to end: costs, likelihood, then the adversarial phase."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from trajsim._support import Bools, Ints, stage
from trajsim.models.costs import learn_costs
from trajsim.models.optimiser import sparse_rows
from trajsim.models.torch_tools import seeded, weights_of
from trajsim.models.ts_trajgen.adversarial import AdversarialTrainer
from trajsim.models.ts_trajgen.balancing import balanced
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.generator import Generator
from trajsim.models.ts_trajgen.pretraining import PHASES, TrainingTask, pretrain
from trajsim.models.weights import Arrays

_MOST_VALIDATION = 5000
_MOST_VALIDATION_ROADS = 250_000  # passed; fewer long trips tell as much as many short ones
_FOLDS = 3
_MOST_CROSS_FITTED = 1_000_000  # roads passed; costs that were learned from fewer flatter their own trips
_FEWEST_TO_SPLIT = 20  # with fewer trips none can be spared, and the training trips validate themselves


def split(sizes: Ints, config: TSTrajGenConfig, seed: int) -> tuple[Ints, Ints]:
    """Give the rows to train on and those held out for validation, of trips with these `sizes` in roads."""
    count = len(sizes)
    rows = np.random.default_rng(seed).permutation(count)
    if count < _FEWEST_TO_SPLIT:
        return rows, rows
    held = int(max(min(config.validation_share * count, _MOST_VALIDATION, _MOST_VALIDATION_ROADS / sizes.mean()), 2))
    return rows[held:], rows[:held]


def train_generator(task: TrainingTask) -> tuple[Arrays, dict[str, Any]]:
    """Train the generator of one level. Give its weights with the learned `cost`, and how its training went.

    The learning of costs starts from those of the `task`.
    """
    name = task.name
    config = task.config
    paths = task.training.paths
    folds = _FOLDS if task.groups and paths.rows >= _FEWEST_TO_SPLIT and len(paths.nodes) < _MOST_CROSS_FITTED else 0
    with stage(f"Learning the costs of {name}", config.cost_rounds * (1 + folds)) as advance:

        def learned() -> Arrays:
            rng = np.random.default_rng(task.seed)
            rows = np.arange(paths.rows)
            some = {"cost": task.everything.paths if folds else paths} | {
                f"fold{fold}": paths.take(rows[rows % folds != fold]) for fold in range(folds)
            }
            hierarchy = task.level.hierarchy
            return {
                key: learn_costs(hierarchy, task.cost, each, config.cost_rounds, rng, advance, task.groups)
                for key, each in some.items()
            }

        costs = task.journal.once(f"{name}.cost", learned)
        task = replace(task, cost=costs["cost"], fold_costs=tuple(costs[f"fold{fold}"] for fold in range(folds)))
    with seeded(task.seed, task.device):
        generator = Generator(task.level, task.cost, config).to(task.device)
        if task.groups and not task.groups.is_shared.all():
            _freeze_rare_rows(generator, task.level.graph.head, task.groups.is_shared)
        trainer = AdversarialTrainer(generator, task)
    with stage(f"Pre-training on {name}", sum(map(task.updates, PHASES))) as advance:
        report: dict[str, Any] = {"validation_loss": pretrain(generator, task, advance)}
    with stage(f"Adversarial training on {name}", config.adversarial_rounds) as advance:
        report |= trainer.run(advance)
    weights = balanced(weights_of(generator), task) if folds else weights_of(generator)
    return {**weights, "cost": task.cost}, report


def _freeze_rare_rows(generator: Generator, head: Ints, is_shared: Bools) -> None:
    """Keep at zero the vectors of the turns and roads that too few people take."""
    for name, table in generator.named_parameters():
        if name.endswith("_table"):
            rows = is_shared if name.endswith("arc_table") else np.bincount(head, is_shared, len(table)) > 0
            table.register_hook(partial(_only_rows, torch.from_numpy(rows[:, None]).to(table)))  # type: ignore[no-untyped-call]


def _only_rows(is_kept: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """Give a sparse `gradient` that is zero but in the rows where `is_kept` is 1."""
    rows, values = sparse_rows(gradient)
    return torch.sparse_coo_tensor(rows[None], values * is_kept[rows], gradient.shape, check_invariants=False)

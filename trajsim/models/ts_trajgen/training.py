"""Train one generator from start to end: costs, likelihood, then the adversarial phase."""

from typing import Any

import numpy as np
import torch

from trajsim._support import Floats, Ints, stage
from trajsim.models.costs import learn_costs
from trajsim.models.journal import Journal
from trajsim.models.torch_tools import seeded, weights_of
from trajsim.models.ts_trajgen.adversarial import AdversarialTrainer
from trajsim.models.ts_trajgen.batches import Examples
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.generator import Generator
from trajsim.models.ts_trajgen.level import Level
from trajsim.models.ts_trajgen.policy import fold
from trajsim.models.ts_trajgen.pretraining import TrainingTask, pretrain
from trajsim.models.ts_trajgen.rewards import Yaw
from trajsim.models.weights import Arrays

_MOST_VALIDATION = 5000
_FEWEST_TO_SPLIT = 20  # with fewer trips none can be spared, and the training trips validate themselves


def split(count: int, config: TSTrajGenConfig, seed: int) -> tuple[Ints, Ints]:
    """The rows to train on and to validate on."""
    rows = np.random.default_rng(seed).permutation(count)
    if count < _FEWEST_TO_SPLIT:
        return rows, rows
    held = int(np.clip(config.validation_share * count, 2, _MOST_VALIDATION))
    return rows[held:], rows[:held]


def train_generator(
    name: str,
    level: Level,
    examples: tuple[Examples, Examples],
    zone: Ints,
    length: Floats,
    config: TSTrajGenConfig,
    seed: int,
    device: torch.device,
    journal: Journal,
) -> tuple[Arrays, dict[str, Any]]:
    """The weights and learned costs of the generator for one level, and how its training went.

    `examples` are for training and for validation. `zone` and `length` are per node.
    """
    training, validation = examples
    with stage(f"Learning the costs of {name}", config.cost_rounds) as advance:
        arguments = level.hierarchy, level.base_cost, training.paths, config.cost_rounds
        rng = np.random.default_rng(seed)
        cost = journal.once(f"{name}.cost", lambda: {"cost": learn_costs(*arguments, rng, advance)})["cost"]
    context = RoutingContext(level.hierarchy.customise(cost), level.end_xy)
    task = TrainingTask(name, context, training, validation, config, seed, device, journal)

    def decoder_for(weights: Arrays) -> Decoder:
        return Decoder(fold(weights, level, cost, attention=config.attention), context)

    with seeded(seed, device):
        generator = Generator(level, cost, config).to(device)
        trainer = AdversarialTrainer(generator, task, decoder_for, Yaw(training.paths, zone, level.centre_xy), length)
    updates = task.updates("g") + task.updates("h") + task.updates("both")
    with stage(f"Pre-training on {name}", updates) as advance:
        report: dict[str, Any] = {"validation_loss": pretrain(generator, task, advance)}
    with stage(f"Adversarial training on {name}", config.adversarial_rounds) as advance:
        report |= trainer.run(advance)
    return {**weights_of(generator), "cost": cost}, report

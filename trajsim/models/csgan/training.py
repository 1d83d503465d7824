"""The paper's Algorithm 1: pre-train both networks, then train them against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from trajsim._support import Floats, Ints, stage
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.networks import Discriminator, Generator, sampler_arrays
from trajsim.models.csgan.places import Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.torch_tools import descend, optimiser_for, seeded, set_weights, weights_of
from trajsim.models.weights import Arrays

_BATCH = 64
_RATE = 0.01
_MEMORY_EPOCHS = 8.0  # weight decay makes a place's vector forget over this many epochs
_PATIENCE = 2
_HALVINGS = 3
_UPDATES_PER_EPOCH = (10, 150)
_FIRST_DISCRIMINATOR_UPDATES = 80
_DISCRIMINATOR_UPDATES = 10
_GENERATOR_UPDATES = 4
_CALIBRATION_ROUNDS = 16
_CALIBRATION_DAYS = 4000
_CALIBRATION_PRIOR = np.array([[2.0], [10.0]])  # arrivals and stays; a place with fewer changes little
_ADVERSARIAL_RATE = 3e-4
_ROLLOUT_DAYS = 32
_ROLLOUT_POINTS = 7


@dataclass(frozen=True)
class TrainingDays:
    """Days as (days, slots) of places, with their modalities."""

    places: Places
    days: Ints
    modality: Ints
    training: Ints  # rows
    validation: Ints
    score: Callable[[Ints], float]  # of drawn days against the validation days; lower is better


class Trainer:
    def __init__(self, data: TrainingDays, config: CSGANConfig, seed: int, device: torch.device) -> None:
        self.data = data
        self.config = config
        self.seed = seed
        self.device = device
        self.rng = np.random.default_rng(seed)
        self.classes = int(data.modality.max()) + 1
        self.told = data.modality * config.conditional

    def run(self) -> tuple[Arrays, Arrays, dict[str, Any]]:
        """The generator's weights, those that its sampler needs, and how training went."""
        data = self.data
        config = self.config
        training = data.days[data.training]
        arrivals = training[np.diff(training, axis=1, prepend=-1) != 0]
        visits = np.bincount(arrivals, minlength=len(data.places.cells))
        with seeded(self.seed, self.device):
            sizes = data.days.shape[1], int(self.told.max()) + 1
            self.generator = Generator(data.places, *sizes, visits, plain=config.output == "plain").to(self.device)
            self.discriminator = Discriminator(data.places, self.classes).to(self.device)
            with stage("Pre-training the generator", config.epochs) as advance:
                losses = self.pretrain(advance)
                if config.output == "moves":
                    self.calibrate()
            with stage("Adversarial training", config.adversarial_rounds) as advance:
                scores = self.train_adversarially(advance)
        report = {
            "epochs": len(losses),
            "validation_loss": round(min(losses), 3),
            "score_by_round": np.round(scores, 4).tolist(),
            "round_kept": int(np.argmin(scores)),
        }
        return weights_of(self.generator), self.arrays(), report

    def tensor(self, array: Ints) -> Tensor:
        return torch.from_numpy(array.astype(np.int64)).to(self.device)

    def log_likelihood(self, rows: Ints) -> Tensor:
        likelihood: Tensor = self.generator(self.tensor(self.data.days[rows]), self.tensor(self.told[rows]))
        return likelihood

    def pretrain(self, advance: Callable[[float], None]) -> list[float]:
        """By likelihood. When the validation days stop improving, go back to the best weights and halve the rate."""
        data = self.data
        generator = self.generator
        updates = int(np.clip(len(data.training) // _BATCH, *_UPDATES_PER_EPOCH))
        optimiser = optimiser_for(generator, _RATE, 1 / (_RATE * _MEMORY_EPOCHS * updates))
        losses = list[float]()
        best = weights_of(generator)
        stale = 0
        halvings = 0
        while len(losses) < self.config.epochs and halvings <= _HALVINGS:
            generator.train()
            for rows in np.resize(self.rng.permutation(data.training), (updates, min(_BATCH, len(data.training)))):
                descend(optimiser, -self.log_likelihood(rows).mean())
            generator.eval()
            with torch.no_grad():
                groups = np.array_split(data.validation, len(data.validation) // _BATCH + 1)
                losses.append(-sum(float(self.log_likelihood(rows).sum()) for rows in groups) / len(data.validation))
            best, stale = (weights_of(generator), 0) if losses[-1] == min(losses) else (best, stale + 1)
            if stale == _PATIENCE:
                set_weights(generator, best)
                stale = 0
                halvings = halvings + 1
                for group in optimiser.param_groups:
                    group["lr"] /= 2
            advance(1)
        set_weights(generator, best)
        return losses

    @torch.no_grad()
    def calibrate(self) -> None:
        """Bring how often days reach each place, and how long they stay there, to what the training days show.

        Likelihood judges one step from a real past. Over a whole drawn day, its small errors add up.
        """
        places = len(self.data.places.cells)
        rows = self.data.training

        def counts(days: Ints) -> Floats:
            """Arrivals and stays per place, for as many days as are trained on."""
            moved = np.diff(days, axis=1) != 0
            later = days[:, 1:]
            return np.stack([np.bincount(later[each], minlength=places) for each in (moved, ~moved)]) * (
                len(rows) / len(days)
            )

        real = counts(self.data.days[rows]) + _CALIBRATION_PRIOR
        for done in range(_CALIBRATION_ROUNDS):
            made = counts(self.draw(self.sampler(), _CALIBRATION_DAYS, self.rng)[0]) + _CALIBRATION_PRIOR
            lack = np.log(real / made) * 0.7 * (1 - done / _CALIBRATION_ROUNDS)
            for weights, change in ((self.generator.popularity, lack[0]), (self.generator.linger, lack[1])):
                weights.add_(torch.from_numpy(change).to(weights))

    def arrays(self) -> Arrays:
        return {name: value.detach().cpu().numpy().copy() for name, value in sampler_arrays(self.generator).items()}

    def sampler(self) -> Sampler:
        sizes = self.data.days.shape[1], int(self.told.max()) + 1
        return Sampler.of(self.arrays(), self.data.places.xy, *sizes, plain=self.generator.plain)

    def draw(self, sampler: Sampler, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """New days, and the rows of the real days whose first place and modality they have."""
        rows = rng.choice(self.data.training, count)
        keys = rng.integers(2**63, size=count)
        return sampler.complete(self.data.days[rows], np.ones_like(rows), self.told[rows], keys), rows

    def train_adversarially(self, advance: Callable[[float], None]) -> list[float]:
        """The generator ends with the weights that scored best on the validation days, perhaps those it began with."""

        def score(sampler: Sampler) -> float:
            return self.data.score(self.draw(sampler, 2000, np.random.default_rng(self.seed))[0])

        sampler = self.sampler()
        best = weights_of(self.generator)
        scores = [score(sampler)]
        for_generator = optimiser_for(self.generator, _ADVERSARIAL_RATE, 0.0)
        for_discriminator = optimiser_for(self.discriminator, _RATE / 2, 1.0)
        for round_ in range(self.config.adversarial_rounds):
            self.discriminator.train()
            for _ in range(_DISCRIMINATOR_UPDATES if round_ else _FIRST_DISCRIMINATOR_UPDATES):
                descend(for_discriminator, self.discriminator_loss(sampler))
            self.discriminator.eval()
            for _ in range(_GENERATOR_UPDATES):
                descend(for_generator, self.generator_loss(sampler))
                sampler = self.sampler()
            scores.append(score(sampler))
            best = weights_of(self.generator) if scores[-1] < min(scores[:-1]) else best
            advance(1)
        set_weights(self.generator, best)
        return scores

    def discriminator_loss(self, sampler: Sampler) -> Tensor:
        """Eq. 8: real days belong to their modality, and generated days to the class after the last."""
        made, rows = self.draw(sampler, _BATCH // 2, self.rng)
        days = np.concatenate([self.data.days[rows], made])
        classes = np.concatenate([self.data.modality[rows], np.full(len(rows), self.classes)])
        return F.cross_entropy(self.discriminator(self.tensor(days)), self.tensor(classes))

    def generator_loss(self, sampler: Sampler) -> Tensor:
        """The policy gradient, held near the real days by their likelihood.

        Rollouts value each day at a few points. The slots between two points share the change in value as their
        advantage, so the value before them is their baseline.
        """
        made, rows = self.draw(sampler, _ROLLOUT_DAYS, self.rng)
        slots = made.shape[1]
        rollouts = self.config.rollouts
        points = np.unique(np.linspace(1, slots, _ROLLOUT_POINTS + 1).astype(int))
        day, given, _ = (
            each.ravel() for each in np.meshgrid(np.arange(len(made)), points, np.arange(rollouts), indexing="ij")
        )
        told = self.told[rows]
        finished = sampler.complete(made[day], given, told[day], self.rng.integers(2**63, size=len(day)))
        reward = self.discriminator.reward(
            self.tensor(finished), self.tensor(told[day]) if self.config.conditional else None
        )
        gain = reward.view(len(made), len(points), rollouts).mean(2).diff(dim=1)
        advantage = (gain / (gain.std() + 1e-6)).repeat_interleave(self.tensor(np.diff(points)), dim=1)
        self.generator.gru.train()  # cuDNN differentiates a GRU only in this mode; the dropout stays off
        policy: Tensor = (advantage * self.generator(self.tensor(made), self.tensor(told))).mean()
        return -policy - self.log_likelihood(rows).mean()

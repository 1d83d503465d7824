"""The paper's Algorithm 1: pre-train both networks, then train them against each other."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from trajsim._support import Floats, Ints, stage
from trajsim.data import Days
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.networks import Discriminator, Generator, sampler_arrays
from trajsim.models.csgan.places import Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.optimiser import Optimiser
from trajsim.models.torch_tools import seeded, set_weights, weights_of
from trajsim.models.weights import Arrays, prefixed

_VALIDATION_SHARE = 0.1
_MOST_VALIDATION = 1000
_BATCH = 64
_RATE = 0.01
_DECAY_EPOCHS = 8.0  # weight decay makes a place's vector forget over this many epochs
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


class Trainer:
    """One run of training on the `real` days, each of some `modality`.

    Some days are held out, and decide when to stop and which weights to keep.
    """

    def __init__(self, real: Days, modality: Ints, config: CSGANConfig, seed: int, device: torch.device) -> None:
        self.real = real
        self.modality = modality
        self.config = config
        self.seed = seed
        self.device = device
        self.rng = np.random.default_rng(seed)
        self.places = Places(real.frame.grid, np.unique(real.cells))
        self.days = self.places.index_of(real.cells)  # (days, slots) of places
        self.classes = int(modality.max()) + 1
        self.condition = modality * config.conditional  # the generator's input; all 0 unless it is conditional
        self.conditions = int(self.condition.max()) + 1
        rows = np.random.default_rng(seed).permutation(len(real))
        held_out = int(np.clip(_VALIDATION_SHARE * len(real), 1, _MOST_VALIDATION))
        self.validation, self.training = np.split(rows, [held_out])

    def run(self) -> tuple[Arrays, dict[str, Any]]:
        """Train both networks. Give the generator's weights, under `generator/` and `sampler/`, and how it went."""
        config = self.config
        training = self.days[self.training]
        arrivals = training[np.diff(training, axis=1, prepend=-1) != 0]
        visits = np.bincount(arrivals, minlength=len(self.places.cells))
        plain = config.output == "plain"
        with seeded(self.seed, self.device):
            self.generator = Generator(self.places, self.real.frame.slots, self.conditions, visits, plain=plain).to(
                self.device
            )
            self.discriminator = Discriminator(self.places, self.classes).to(self.device)
            with stage("Pre-training the generator", config.epochs) as advance:
                # Few days are soon known by their places, and training would stop before it has learned their hours.
                early = [] if plain else self.pretrain(advance, config.epochs // 3, kinds_only=True)
                losses = self.pretrain(advance, config.epochs - len(early))
                if not plain:
                    self.calibrate()
            with stage("Adversarial training", config.adversarial_rounds) as advance:
                scores = self.train_adversarially(advance)
        report = {
            "seed": self.seed,
            "device": self.device.type,
            "epochs": len(early) + len(losses),
            "validation_loss": round(min(losses), 3),
            "score_by_round": np.round(scores, 4).tolist(),
            "round_kept": int(np.argmin(scores)),
        }
        return prefixed(generator=weights_of(self.generator), sampler=sampler_arrays(self.generator)), report

    def tensor(self, array: Ints) -> Tensor:
        return torch.from_numpy(array).to(self.device, torch.int64)

    def log_likelihood(self, rows: Ints, *, kinds_only: bool = False) -> Tensor:
        """Give the log probability, (rows, slots - 1), of each step of the real days in `rows`, or of its kind."""
        days, condition = self.tensor(self.days[rows]), self.tensor(self.condition[rows])
        likelihood: Tensor = self.generator(days, condition, kinds_only=kinds_only)
        return likelihood

    def pretrain(self, advance: Callable[[float], None], epochs: float, *, kinds_only: bool = False) -> list[float]:
        """Train the generator by likelihood for up to so many `epochs`, and give each one's validation loss.

        When the validation days stop improving, go back to the best weights and halve the rate.
        With `kinds_only`, it learns when days make which kind of move, and stops at the first such setback.
        """
        log_likelihood = partial(self.log_likelihood, kinds_only=kinds_only)
        generator = self.generator
        updates = int(np.clip(len(self.training) // _BATCH, *_UPDATES_PER_EPOCH))
        optimiser = Optimiser(generator, _RATE, 1 / (_RATE * _DECAY_EPOCHS * updates))
        losses = list[float]()
        best = weights_of(generator)
        stale = 0  # epochs since the best
        halvings = 0
        while len(losses) < epochs and halvings <= (0 if kinds_only else _HALVINGS):
            generator.train()
            for rows in np.resize(self.rng.permutation(self.training), (updates, min(_BATCH, len(self.training)))):
                optimiser.descend(-log_likelihood(rows).mean())
            generator.eval()
            with torch.no_grad():
                groups = np.array_split(self.validation, len(self.validation) // _BATCH + 1)
                losses.append(-sum(float(log_likelihood(rows).sum()) for rows in groups) / len(self.validation))
            stale += 1
            if losses[-1] == min(losses):
                best = weights_of(generator)
                stale = 0
            if stale == _PATIENCE:
                set_weights(generator, best)
                stale = 0
                halvings += 1
                optimiser.rate /= 2
            advance(1)
        set_weights(generator, best)
        return losses

    @torch.no_grad()
    def calibrate(self) -> None:
        """Bring how often days reach each place, and how long they stay there, to what the training days show.

        Likelihood judges one step from a real past. Over a whole drawn day, its small errors add up.
        """
        places = len(self.places.cells)
        rows = self.training

        def counts(days: Ints) -> Floats:
            """Arrivals and stays per place, for as many days as are trained on."""
            moved = np.diff(days, axis=1) != 0
            later = days[:, 1:]
            tallies = np.stack([np.bincount(later[each], minlength=places) for each in (moved, ~moved)])
            return tallies * (len(rows) / len(days))

        real = counts(self.days[rows]) + _CALIBRATION_PRIOR
        for done in range(_CALIBRATION_ROUNDS):
            generated = counts(self.draw(self.sampler(), _CALIBRATION_DAYS, self.rng)[0]) + _CALIBRATION_PRIOR
            steps = np.log(real / generated) * 0.7 * (1 - done / _CALIBRATION_ROUNDS)
            for_arrivals, for_stays = torch.from_numpy(steps).to(self.generator.linger)
            self.generator.popularity.add_(for_arrivals)
            self.generator.linger.add_(for_stays)

    def sampler(self) -> Sampler:
        """Give the compiled twin of the generator as it is now."""
        arrays = sampler_arrays(self.generator)
        return Sampler.of(arrays, self.places.xy, self.real.frame.slots, self.conditions, plain=self.generator.plain)

    def draw(self, sampler: Sampler, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Give `count` new days, and the rows of the real days whose first place and modality they have."""
        rows = rng.choice(self.training, count)
        keys = rng.integers(2**63, size=count)
        return sampler.complete(self.days[rows], np.ones_like(rows), self.condition[rows], keys), rows

    def train_adversarially(self, advance: Callable[[float], None]) -> list[float]:
        """Train the networks against each other, and give the score before the first round and after each.

        The generator ends with the weights that scored best on the validation days, perhaps those it began with.
        """

        def score(sampler: Sampler) -> float:
            """Compare drawn days with the validation days; lower is better."""
            drawn, _ = self.draw(sampler, 2000, np.random.default_rng(self.seed))
            generated = replace(self.real, cells=self.places.cells[drawn])
            return sum(day_scores(self.real[self.validation], generated).values())

        sampler = self.sampler()
        best = weights_of(self.generator)
        scores = [score(sampler)]
        for_generator = Optimiser(self.generator, _ADVERSARIAL_RATE, 0.0)
        for_discriminator = Optimiser(self.discriminator, _RATE / 2, 1.0)
        for round_ in range(self.config.adversarial_rounds):
            self.discriminator.train()
            for _ in range(_DISCRIMINATOR_UPDATES if round_ else _FIRST_DISCRIMINATOR_UPDATES):
                for_discriminator.descend(self.discriminator_loss(sampler))
            self.discriminator.eval()
            for _ in range(_GENERATOR_UPDATES):
                for_generator.descend(self.generator_loss(sampler))
                sampler = self.sampler()
            scores.append(score(sampler))
            if scores[-1] < min(scores[:-1]):
                best = weights_of(self.generator)
            advance(1)
        set_weights(self.generator, best)
        return scores

    def discriminator_loss(self, sampler: Sampler) -> Tensor:
        """Eq. 8: real days belong to their modality, and generated days to the class after the last."""
        generated, rows = self.draw(sampler, _BATCH // 2, self.rng)
        days = np.concatenate([self.days[rows], generated])
        classes = np.concatenate([self.modality[rows], np.full(len(rows), self.classes)])
        return F.cross_entropy(self.discriminator(self.tensor(days)), self.tensor(classes))

    def generator_loss(self, sampler: Sampler) -> Tensor:
        """The policy gradient, held near the real days by their likelihood.

        Rollouts value each day at a few points. The slots between two points share the change in value as their
        advantage, so the value before them is their baseline.
        """
        generated, rows = self.draw(sampler, _ROLLOUT_DAYS, self.rng)
        slots = generated.shape[1]
        rollouts = self.config.rollouts
        points = np.unique(np.linspace(1, slots, _ROLLOUT_POINTS + 1).astype(int))
        day, given, _ = np.reshape(
            np.meshgrid(np.arange(len(generated)), points, np.arange(rollouts), indexing="ij"), (3, -1)
        )
        condition = self.condition[rows]
        finished = sampler.complete(generated[day], given, condition[day], self.rng.integers(2**63, size=len(day)))
        wanted = self.tensor(condition[day]) if self.config.conditional else None
        reward = self.discriminator.reward(self.tensor(finished), wanted)
        gain = reward.view(len(generated), len(points), rollouts).mean(2).diff(dim=1)
        advantage = (gain / (gain.std() + 1e-6)).repeat_interleave(self.tensor(np.diff(points)), dim=1)
        self.generator.gru.train()  # cuDNN differentiates a GRU only in this mode; the dropout stays off
        policy: Tensor = (advantage * self.generator(self.tensor(generated), self.tensor(condition))).mean()
        return -policy - self.log_likelihood(rows).mean()

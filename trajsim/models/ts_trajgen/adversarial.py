"""Adversarial training: REINFORCE on the sequential and mobility-yaw rewards (eq. 12 to 20)."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import torch

from trajsim._support import Floats, Ints, ranges, row_of
from trajsim.models.optimiser import Optimiser
from trajsim.models.torch_tools import set_weights, weights_of
from trajsim.models.ts_trajgen.batches import Examples, padded
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.generator import Generator
from trajsim.models.ts_trajgen.pretraining import TrainingTask
from trajsim.models.ts_trajgen.rewards import Discriminator, Yaw
from trajsim.models.weights import prefixed, unprefixed
from trajsim.routing import Paths, energy_score

_DISCRIMINATOR_STREAM = 10
_LIKELIHOOD_STREAM = 11
_ROUND_STREAM = 12
_DISCRIMINATOR_RATE = 0.01
_FIRST_DISCRIMINATOR_UPDATES = 30
_DISCRIMINATOR_UPDATES = 8
_GENERATOR_RATE = 0.02  # as a share of the rate of pre-training
_GENERATOR_UPDATES = 4
_ROLLOUT_NODES = 150_000  # for each update; it bounds a round's time in a city of any size
_PATIENCE = 2  # rounds without a worthwhile gain end the phase
_WORTHWHILE = 0.001  # of energy
_MOST_TRIPS = 64
_LIKELIHOOD_WEIGHT = 1.0


class AdversarialTrainer:
    """It trains `generator` on `task` against a new discriminator, in rounds."""

    def __init__(self, generator: Generator, task: TrainingTask) -> None:
        self.generator = generator
        self.task = task
        self.yaw = Yaw(task.training.paths, task.zone, task.level.centre_xy)
        self.discriminator = Discriminator(task.level.graph.nodes, task.config.width).to(task.device)
        self.optimisers = {
            "generator_optimiser": Optimiser(generator, _GENERATOR_RATE * task.config.learning_rate, 0.0),
            "discriminator_optimiser": Optimiser(self.discriminator, _DISCRIMINATOR_RATE, 0.1),
        }

    def run(self, advance: Callable[[float], None]) -> dict[str, Any]:
        """Train in place, and tell `advance` of each round. Give each round's energy score, and which was kept.

        The generator ends with the weights that scored best on the validation trips.
        """
        task = self.task
        entry = f"{task.name}.adversarial"
        if saved := task.journal.read(entry):
            set_weights(self.generator, unprefixed("generator", saved))
            set_weights(self.discriminator, unprefixed("discriminator", saved))
            for name, optimiser in self.optimisers.items():
                optimiser.resume(unprefixed(name, saved))
            scores = saved["scores"].tolist()
            best = unprefixed("best", saved)
        else:
            best = weights_of(self.generator)
            scores = []
        decoder = task.decoder(weights_of(self.generator))
        scores = scores or [self.validation_energy(decoder)]
        advance(len(scores) - 1)
        for round_ in range(len(scores) - 1, task.config.adversarial_rounds):
            if round_ >= _PATIENCE and min(scores[-_PATIENCE:]) > min(scores[:-_PATIENCE]) - _WORTHWHILE:
                break
            self.train_round(round_, decoder)
            del decoder  # a large city's would add to the peak of memory
            now = weights_of(self.generator)
            decoder = task.decoder(now)
            scores.append(self.validation_energy(decoder))
            if scores[-1] < min(scores[:-1]):
                best = now
            states = {name: optimiser.state() for name, optimiser in self.optimisers.items()}
            state = prefixed(generator=now, discriminator=weights_of(self.discriminator), best=best, **states)
            task.journal.write(entry, {"scores": np.array(scores), **state})
            del state, now
            advance(1)
        set_weights(self.generator, best)
        return {"energy_by_round": np.round(scores, 4).tolist(), "round_kept": int(np.argmin(scores))}

    def validation_energy(self, decoder: Decoder) -> float:
        """Give the energy score of the routes of `decoder` against the validation trips.

        Every round is scored with the same random numbers, so that differences are the weights' doing.
        """
        rng = self.task.rng()
        validation = self.task.validation
        first, second = (_draw_like(decoder, validation, rng).paths for _ in range(2))
        return energy_score(validation.paths, first, second, self.task.length)

    def train_round(self, round_: int, decoder: Decoder) -> None:
        """Update the discriminator and then the generator, for the round numbered `round_`.

        `decoder`, the generator as the last round left it, draws the routes and rollouts.
        """
        task = self.task
        rng = task.rng(_ROUND_STREAM, round_)
        seen = _FIRST_DISCRIMINATOR_UPDATES + _DISCRIMINATOR_UPDATES * round_
        first = seen - _DISCRIMINATOR_UPDATES if round_ else 0
        for rows in islice(task.training_rows(_DISCRIMINATOR_STREAM), first, seen):
            real = task.training.take(rows)
            loss = self.discriminator.loss(real, _draw_like(decoder, real, rng))
            self.optimisers["discriminator_optimiser"].descend(loss)

        first = _GENERATOR_UPDATES * round_
        for real_rows in islice(task.training_rows(_LIKELIHOOD_STREAM), first, first + _GENERATOR_UPDATES):
            rows = rng.integers(task.training.paths.rows, size=_MOST_TRIPS)
            work = np.cumsum(task.training.paths.sizes[rows] ** 2) * task.config.rollouts
            rows = rows[: max(1, np.searchsorted(work, _ROLLOUT_NODES))]
            generated = _draw_like(decoder, task.training.take(rows), rng)
            batch = task.batch(generated)
            real_batch = task.training_batch(real_rows)
            if not (len(batch.taken) and len(real_batch.taken)):
                continue
            chosen_at = np.searchsorted(padded(generated.paths)[1], batch.step[batch.taken].cpu().numpy())
            advantage = torch.from_numpy(self.advantages(decoder, generated, rows, chosen_at, rng)).to(task.device)
            # Eq. 20, held near the real trips by their likelihood.
            loss = -(advantage * self.generator(batch)).mean() - _LIKELIHOOD_WEIGHT * self.generator(real_batch).mean()
            self.optimisers["generator_optimiser"].descend(loss)

    def advantages(
        self, decoder: Decoder, generated: Examples, rows: Ints, chosen_at: Ints, rng: np.random.Generator
    ) -> Floats:
        """Estimate how much each choice raised the rewards that rollouts expect.

        Args:
            decoder: It draws the rollouts.
            generated: The drawn routes.
            rows: For each of them, the training trip whose origin and destination it has.
            chosen_at: For each choice, the flat position in the routes of the node at which it was made.
            rng: The source of random numbers.

        Returns:
            Each choice's advantage. The value before the choice is its baseline.
        """
        paths = generated.paths
        rollouts = self.task.config.rollouts
        trip = row_of(paths.offsets)[chosen_at]
        # Values are needed at each origin, and after each choice. Between choices they can't change.
        owner = np.concatenate([np.arange(paths.rows), trip])
        size = np.concatenate([np.ones(paths.rows, np.int64), chosen_at + 2 - paths.offsets[trip]])
        owner = np.repeat(owner, rollouts)
        size = np.repeat(size, rollouts)
        places, offsets = ranges(paths.offsets[owner], size)
        prefixes = Paths(paths.nodes[places], offsets)
        period = generated.period[owner]
        keys = rng.integers(2**63, size=len(owner))
        finished = decoder.complete(prefixes, paths.destinations[owner], period, keys)
        stuck = np.flatnonzero(finished.sizes == 0)
        finished = finished.with_rows(stuck, paths.take(owner[stuck]))

        realism = self.discriminator.probability(Examples(finished, period))
        yaw = self.yaw.distance(finished, self.yaw.references(rows).take(owner)) / paths.sizes[owner]
        after = paths.rows + np.arange(len(trip))
        before = np.where(np.diff(trip, prepend=-1) != 0, trip, after - 1)
        reward = np.zeros(len(trip))
        for value in (realism, -yaw):  # eq. 14, 15 and 17; a fall in yaw distance is what earns
            mean = value.reshape(-1, rollouts).mean(axis=1)
            gain = mean[after] - mean[before]
            reward += gain / (gain.std() + 1e-6)
        return (reward / 2).astype(np.float32)


def _draw_like(decoder: Decoder, real: Examples, rng: np.random.Generator) -> Examples:
    """Draw a route with the origin, destination and period of each of `real`."""
    keys = rng.integers(2**63, size=real.paths.rows)
    return Examples(decoder.sample(real.paths.origins, real.paths.destinations, real.period, keys), real.period)

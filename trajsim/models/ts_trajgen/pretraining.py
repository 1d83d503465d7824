"""Pre-training by likelihood: g alone, h alone, then both."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, islice

import numpy as np
import torch

from trajsim._support import Floats, Ints
from trajsim._support.compiled import thread_count
from trajsim.models.costs import TurnGroups
from trajsim.models.journal import Journal
from trajsim.models.optimiser import Optimiser
from trajsim.models.torch_tools import set_weights, weights_of
from trajsim.models.ts_trajgen.batches import Batch, Examples, batch_of, buckets
from trajsim.models.ts_trajgen.choices import RoutingContext
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.generator import Generator, Part
from trajsim.models.ts_trajgen.level import Level
from trajsim.models.ts_trajgen.policy import pack_policy
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.routing import Paths

PHASES: tuple[Part, ...] = ("g", "h", "both")
_BATCH_NODES = (500, 6000)  # within these, a hundredth of the data
_UPDATES_PER_EPOCH = (100, 600)  # an epoch is made no shorter or longer than this
_ALONE = {"g": 0.03, "h": 0.12}  # updates, as a share of those made together
_CHECKS = 6
_PATIENCE = 3
_DECAY_EPOCHS = 4.0  # weight decay makes a road's vector forget over this many epochs


@dataclass(frozen=True)
class TrainingTask:
    """What one generator learns from."""

    name: str  # of the level: roads or regions
    level: Level
    cost: Floats  # per arc
    zone: Ints  # per node
    length: Floats  # per node
    training: Examples
    validation: Examples
    config: TSTrajGenConfig
    seed: int
    device: torch.device
    journal: Journal
    groups: TurnGroups | None = None  # of the arcs; without them, each may get weights of its own
    fold_costs: tuple[Floats, ...] = ()  # each was learned without the training rows that leave its number over

    @cached_property
    def context(self) -> RoutingContext:
        return self.level.context(self.cost)

    @cached_property
    def fold_contexts(self) -> list[RoutingContext]:
        return [self.level.context(cost) for cost in self.fold_costs] or [self.context]

    @property
    def everything(self) -> Examples:
        """The training trips, and then the validation trips."""
        both = self.training, self.validation
        return Examples(Paths.concat([each.paths for each in both]), np.concatenate([each.period for each in both]))

    def decoder(self, weights: Arrays) -> Decoder:
        """Make the compiled decoder of a generator that has these `weights`."""
        return Decoder(pack_policy(weights, self.level, self.cost, attention=self.config.attention), self.context)

    @property
    def batch_nodes(self) -> int:
        return int(np.clip(len(self.training.paths.nodes) // 100, *_BATCH_NODES))

    @property
    def batches_per_epoch(self) -> float:
        return max(len(self.training.paths.nodes) / self.batch_nodes, 1)

    def updates(self, part: Part) -> int:
        """Give the number of updates in the phase that trains `part`."""
        together = self.config.epochs * np.clip(self.batches_per_epoch, *_UPDATES_PER_EPOCH)
        return int(np.ceil(together * _ALONE.get(part, 1)))

    def rng(self, *key: int) -> np.random.Generator:
        """Give the stream of random numbers that the seed, the task's name and `key` fix."""
        return np.random.default_rng([self.seed, *self.name.encode(), *key])

    def training_rows(self, stream: int) -> Iterator[Ints]:
        """Yield batches of rows without end. `stream` and the seed fix them, so a resumed run sees the same."""
        sizes = self.training.paths.sizes
        folds = len(self.fold_costs) or 1
        for epoch in count():
            rng = self.rng(stream, epoch)
            groups = [
                fold + folds * rows
                for fold in range(folds)
                for rows in buckets(sizes[fold::folds], self.batch_nodes, rng)
            ]
            yield from (groups[index] for index in rng.permutation(len(groups)))

    def training_batch(self, rows: Ints) -> Batch:
        """Turn the training trips at some `rows` of one fold into tensors, under costs that have not seen them."""
        return batch_of(self.fold_contexts[rows[0] % len(self.fold_contexts)], self.training.take(rows), self.device)

    def batch(self, examples: Examples) -> Batch:
        """Turn `examples` into tensors on the task's device."""
        return batch_of(self.context, examples, self.device)


def pretrain(generator: Generator, task: TrainingTask, advance: Callable[[float], None]) -> dict[str, float]:
    """Train a `generator` in place by likelihood, and give each phase's validation loss in nats per trip.

    `advance` is told the number of updates as they are made.
    """
    groups = buckets(task.validation.paths.sizes, _BATCH_NODES[1], task.rng())
    validation = [batch_of(task.fold_contexts[0], task.validation.take(rows), task.device) for rows in groups]
    losses: dict[str, float] = {}
    _ = task.fold_contexts  # before two threads want them
    with ThreadPoolExecutor(2) as threads:  # each takes half of a batch
        pool = threads if task.device.type == "cpu" and thread_count() > 1 else None
        for stream, part in enumerate(PHASES):
            losses[part] = _train(generator, task, part, stream, validation, pool, advance)
            generator.h.store_representations()
    return losses


def _train(
    generator: Generator,
    task: TrainingTask,
    part: Part,
    stream: int,
    validation: list[Batch],
    pool: Executor | None,
    advance: Callable[[float], None],
) -> float:
    """Run one phase. Keep the weights that did best on the validation trips, and stop when no new ones do."""
    rate = task.config.learning_rate
    updates = task.updates(part)
    entry = f"{task.name}.{part}"
    optimiser = Optimiser(generator, rate, 1 / (rate * _DECAY_EPOCHS * max(task.batches_per_epoch, 10)))
    trips_per_batch = task.training.paths.rows / task.batches_per_epoch
    stops = np.unique(np.linspace(0, updates, 1 + (_CHECKS if part == "both" else 1)).astype(int))

    @torch.no_grad()
    def likelihood(batch: Batch) -> float:
        return float(generator(batch, part).sum())

    def validation_loss() -> float:
        return -sum((pool.map if pool else map)(likelihood, validation)) / task.validation.paths.rows

    def loss(rows: Ints) -> torch.Tensor | None:
        batch = task.training_batch(rows)
        return -generator(batch, part).sum() / trips_per_batch if len(batch.taken) else None

    if saved := task.journal.read(entry):
        set_weights(generator, unprefixed("now", saved))
        optimiser.resume(unprefixed("optimiser", saved))
        losses = saved["losses"].tolist()
        best = unprefixed("best", saved)
    else:
        losses = [validation_loss()]
        best = weights_of(generator)
    done = int(stops[len(losses) - 1])
    advance(done)
    batches = islice(task.training_rows(stream), done, None)
    while done < updates and len(losses) - 1 - np.nanargmin(losses) < _PATIENCE:
        for update in range(done, stops[len(losses)]):
            optimiser.rate = rate * min(1, 2 * (1 - update / updates))
            rows = next(batches)
            optimiser.descend_together([partial(loss, half) for half in (rows[::2], rows[1::2]) if len(half)], pool)
            advance(1)
        done = int(stops[len(losses)])
        now = weights_of(generator)
        losses.append(validation_loss())
        if np.nanargmin(losses) == len(losses) - 1:
            best = now
        state = prefixed(now=now, best=best, optimiser=optimiser.state())
        task.journal.write(entry, {"losses": np.array(losses), **state})
    advance(updates - done)
    set_weights(generator, best)
    return round(float(np.nanmin(losses)), 4)

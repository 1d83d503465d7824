"""Paths as tensors for training."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trajsim._support import Ints, offsets_of, row_of
from trajsim.models.ts_trajgen.choices import RoutingContext, choices_along
from trajsim.routing import Paths

_MOST_PADDING = 4


class Examples(NamedTuple):
    """Loop-free paths, and the period (hour and day type) in which each began."""

    paths: Paths
    period: Ints

    def take(self, rows: Ints) -> "Examples":
        """Give the examples in `rows`."""
        return Examples(self.paths.take(rows), self.period[rows])


class Batch(NamedTuple):
    """B paths of up to T nodes, with C choices among O options in all."""

    nodes: Tensor  # (B, T), padded
    period: Tensor  # (B,)
    destination: Tensor  # (B,)
    row: Tensor  # (O,) the option's path
    step: Tensor  # (O,) its place in the flattened (B, T)
    arc: Tensor  # (O,)
    features: Tensor  # (O, len(Feature))
    choice: Tensor  # (O,) its choice
    taken: Tensor  # (C,) the option that was taken


def padded(paths: Paths) -> tuple[Ints, Ints]:
    """Give `paths` as the rows of one matrix, and each node's place in that matrix when it is flattened."""
    row = row_of(paths.offsets).astype(np.int64)
    longest = paths.sizes.max()
    place = row * longest + np.arange(len(row)) - paths.offsets[row]
    nodes = np.zeros((paths.rows, longest), np.int64)
    nodes.flat[place] = paths.nodes
    return nodes, place


def batch_of(context: RoutingContext, examples: Examples, device: torch.device) -> Batch:
    """Turn `examples`, and the options at each choice along them, into tensors on a `device`."""
    paths = examples.paths
    choices = choices_along(context, paths)
    nodes, place = padded(paths)
    step = place[choices.at]
    arrays = {
        "nodes": nodes,
        "period": examples.period.astype(np.int64),
        "destination": paths.destinations.astype(np.int64),
        "row": step // nodes.shape[1],
        "step": step,
        "arc": choices.arc,
        "features": choices.features,
        "choice": choices.choice,
        "taken": choices.taken,
    }
    return Batch(**{name: torch.from_numpy(array).to(device) for name, array in arrays.items()})


def buckets(sizes: Ints, nodes_each: int, rng: np.random.Generator) -> list[Ints]:
    """Group the rows of paths with similar `sizes`, so that little of a batch is padding.

    A group holds about `nodes_each` nodes. The groups are in random order.
    """
    order = np.argsort(sizes * rng.uniform(0.85, 1.15, len(sizes)))
    bucket = offsets_of(sizes[order])[:-1] // nodes_each
    groups = []
    for group in np.split(order, np.flatnonzero(np.diff(bucket)) + 1):
        wasteful = len(group) * sizes[group].max() > _MOST_PADDING * nodes_each
        groups += np.array_split(group, min(len(group), 2 * _MOST_PADDING)) if wasteful else [group]
    return [groups[index] for index in rng.permutation(len(groups))]

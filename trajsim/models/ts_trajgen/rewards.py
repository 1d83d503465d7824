"""The two judges of a generated route: a discriminator, and the yaw distance from real routes."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import Floats, Ints, ranges, row_of
from trajsim.models.ts_trajgen.batches import Examples, buckets, padded
from trajsim.models.ts_trajgen.generator import PathEncoder
from trajsim.routing import Paths, warp_distances

_REFERENCES = 4
_NODES_AT_ONCE = 50_000


class Discriminator(nn.Module):
    """The sequential discriminator D_s: embeddings, an LSTM, and a linear layer on its mean output."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.encoder = PathEncoder(nodes, width)
        self.verdict = nn.Linear(width, 1)

    def forward(self, examples: Examples) -> Tensor:
        """The logit that each path is real."""
        arrays = padded(examples.paths)[0], examples.period.astype(np.int64), examples.paths.sizes
        nodes, period, sizes = (torch.from_numpy(array).to(self.verdict.weight.device) for array in arrays)
        scores = self.verdict(self.encoder(nodes, period))[:, :, 0]  # (B, T)
        inside = torch.arange(nodes.shape[1], device=nodes.device) < sizes[:, None]
        logits: Tensor = (scores * inside).sum(1) / sizes
        return logits

    def loss(self, real: Examples, made: Examples) -> Tensor:
        """Eq. 12, from the discriminator's side."""
        return F.softplus(-self(real)).mean() + F.softplus(self(made)).mean()

    @torch.no_grad()
    def belief(self, examples: Examples) -> Floats:
        """The probability that each path is real: the sequential reward of a finished path (eq. 15)."""
        belief = np.empty(examples.paths.rows)
        for rows in buckets(examples.paths.sizes, _NODES_AT_ONCE, np.random.default_rng(0)):
            belief[rows] = self(examples.take(rows)).sigmoid().cpu().numpy()
        return belief


class Yaw:
    """Eq. 16: a route's least DTW distance from the real routes with the same ends."""

    def __init__(self, real: Paths, zone: Ints, xy: Floats) -> None:
        self.real = real
        self.xy = xy
        origins = real.origins.astype(np.int64)
        destinations = real.destinations
        self._keys = (origins * len(zone) + destinations, zone[origins] * np.int64(len(zone)) + zone[destinations])
        self._orders = [np.argsort(keys, kind="stable") for keys in self._keys]

    def references(self, rows: Ints) -> Paths:
        """For the ends of each real trip in `rows`, a few real trips to compare with, as lists of rows.

        They are the trip and others with the same ends, or with the same zones where there are no others.
        """
        spans = []
        for keys, order in zip(self._keys, self._orders, strict=True):
            first, last = (np.searchsorted(keys, keys[rows], side, sorter=order) for side in ("left", "right"))
            spans.append((first, np.minimum(last - first, _REFERENCES)))
        alone = spans[0][1] < 2
        first = np.where(alone, spans[1][0] + self.real.rows, spans[0][0])
        places, offsets = ranges(first, np.where(alone, spans[1][1], spans[0][1]))
        others = np.concatenate(self._orders)[places]
        return Paths(np.insert(others, offsets[:-1], rows), offsets + np.arange(len(offsets)))

    def distance(self, made: Paths, references: Paths) -> Floats:
        """The yaw distance of each path in `made` from its own list of references."""
        warps = warp_distances(made, row_of(references.offsets), self.real, references.nodes, self.xy)
        return np.minimum.reduceat(warps, references.offsets[:-1])

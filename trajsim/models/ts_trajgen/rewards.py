"""The two sources of a generated route's reward: a discriminator, and the yaw distance from real routes."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import Floats, Ints, in_parallel, ranges, row_of
from trajsim.models.ts_trajgen.batches import Examples, buckets, padded
from trajsim.models.ts_trajgen.generator import PathEncoder
from trajsim.routing import Paths, dtw_distances

_REFERENCES = 4
_NODES_AT_ONCE = 20_000


class Discriminator(nn.Module):
    """The sequential discriminator D_s: embeddings, an LSTM, and a linear layer on its mean output."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.encoder = PathEncoder(nodes, width)
        self.verdict = nn.Linear(width, 1)

    def forward(self, examples: Examples) -> Tensor:
        """Give the logit, (B,), that each of `examples` is real."""
        device = self.verdict.weight.device
        nodes = torch.from_numpy(padded(examples.paths)[0]).to(device)  # (B, T)
        period = torch.from_numpy(examples.period).to(device, torch.int64)  # (B,)
        sizes = torch.from_numpy(examples.paths.sizes).to(device)  # (B,)
        scores = self.verdict(self.encoder(nodes, period))[:, :, 0]  # (B, T)
        inside = torch.arange(nodes.shape[1], device=device) < sizes[:, None]
        logits: Tensor = (scores * inside).sum(1) / sizes
        return logits

    def loss(self, real: Examples, generated: Examples) -> Tensor:
        """Give the discriminator's loss in telling `real` paths from `generated` ones (eq. 12)."""
        return F.softplus(-self(real)).mean() + F.softplus(self(generated)).mean()

    def probability(self, examples: Examples) -> Floats:
        """Give the probability that each of `examples` is real: a finished path's sequential reward (eq. 15)."""
        probability = np.empty(examples.paths.rows)
        groups = buckets(examples.paths.sizes, _NODES_AT_ONCE, np.random.default_rng(0))

        @torch.no_grad()
        def work(start: int, stop: int) -> None:
            for rows in groups[start:stop]:
                probability[rows] = self(examples.take(rows)).sigmoid().cpu().numpy()

        in_parallel(work, len(groups), least=1)
        return probability


class Yaw:
    """Eq. 16: a route's least DTW distance from the `real` routes with the same origin and destination.

    `zone` and `xy` hold each node's zone and position.
    """

    def __init__(self, real: Paths, zone: Ints, xy: Floats) -> None:
        self.real = real
        self.xy = xy
        nodes = np.int64(len(zone))
        node_pair = real.origins * nodes + real.destinations
        zone_pair = zone[real.origins] * nodes + zone[real.destinations]
        # Each trip has two keys: first come those of the pairs of nodes, and then the larger ones of the zones.
        self._keys = np.concatenate([node_pair, nodes**2 + zone_pair])
        self._order = np.argsort(self._keys, kind="stable")

    def references(self, rows: Ints) -> Paths:
        """Give a few real trips to compare with, as a list of rows, for each real trip in `rows`.

        They are the trip and others with its origin and destination, or with its zones where there are no others.
        """
        alone = self._equal_keys(rows)[1] < 2
        first, count = self._equal_keys(rows + alone * self.real.rows)
        places, offsets = ranges(first, np.minimum(count, _REFERENCES))
        others = self._order[places] % self.real.rows
        return Paths(np.insert(others, offsets[:-1], rows), offsets + np.arange(len(offsets)))

    def _equal_keys(self, entries: Ints) -> tuple[Ints, Ints]:
        """Give where the keys that equal those of `entries` begin in `_order`, and how many they are."""
        first, last = (
            np.searchsorted(self._keys, self._keys[entries], side, self._order) for side in ("left", "right")
        )
        return first, last - first

    def distance(self, generated: Paths, references: Paths) -> Floats:
        """Give the yaw distance of each of the paths `generated` from its own list of `references`."""
        warps = dtw_distances(generated, row_of(references.offsets), self.real, references.nodes, self.xy)
        return np.minimum.reduceat(warps, references.offsets[:-1])

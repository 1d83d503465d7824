"""The paper's utility study: does a next-road predictor learn as well from synthetic trips as from real?"""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import has_next, row_of, stage, take_rows, worker_pool
from trajsim.data import Trips
from trajsim.evaluation.metrics import Scores
from trajsim.models.optimiser import Optimiser
from trajsim.models.torch_tools import seeded, segment_log_softmax, training
from trajsim.models.ts_trajgen.batches import buckets, padded
from trajsim.network import Graph
from trajsim.routing import Paths

MOST_TRIPS = 50_000  # that a predictor learns from
_ROADS_AT_ONCE = 50_000  # when it is scored
CUTOFFS = (1, 2, 3, 5)
_WIDTH = 32
_UPDATES = 300
_EPOCHS = 2


class NextRoad(nn.Module):
    """An LSTM over the roads so far that ranks the legal successors. It is not told the destination."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.inputs = nn.Parameter(0.1 * torch.randn(graph.nodes, _WIDTH))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)
        self.outputs = nn.Parameter(torch.zeros(graph.nodes, _WIDTH))
        self.turns = nn.Parameter(torch.zeros(len(graph.head)))

    def forward(self, paths: Paths) -> tuple[Tensor, Tensor, Tensor]:
        """Score the successors at each road of `paths` that has several.

        Returns:
            Each option's log probability, the number of the choice that it belongs to, and the options that were taken.
        """
        graph = self.graph
        nodes, place = padded(paths)
        at = np.flatnonzero(has_next(paths.offsets) & (np.diff(graph.first)[paths.nodes] > 1))
        arcs, offsets = take_rows(graph.first, paths.nodes[at])
        choice = row_of(offsets).astype(np.int64)
        taken = np.flatnonzero(graph.head[arcs] == paths.nodes[at[choice] + 1])
        states = self.lstm(F.embedding(torch.from_numpy(nodes), self.inputs))[0].flatten(0, 1)
        state = F.embedding(torch.from_numpy(place[at[choice]]), states)
        logits = (state * F.embedding(torch.from_numpy(graph.head[arcs]), self.outputs)).sum(1)
        logits = logits + self.turns.index_select(0, torch.from_numpy(arcs))
        choices = torch.from_numpy(choice)
        return segment_log_softmax(logits, choices, len(at)), choices, torch.from_numpy(taken)


def utility_study(real: Trips, synthetic: Trips, test: Trips, seed: int) -> dict[str, Scores]:
    """Train next-road predictors on equally many `synthetic`, mixed and `real` trips.

    Give each one's Recall@k and NDCG@k on the `test` trips, which are other real ones.
    """
    rng = np.random.default_rng(seed)
    count = min(len(real), len(synthetic), MOST_TRIPS)
    real_paths = real.paths.take(rng.permutation(len(real))[:count])
    synthetic_paths = synthetic.paths.take(rng.permutation(len(synthetic))[:count])
    half = np.arange(count // 2)
    mixed_paths = synthetic_paths.with_rows(half, real_paths.take(half))
    sets = {"synthetic": synthetic_paths, "mixed": mixed_paths, "real": real_paths}
    with seeded(seed, torch.device("cpu")):
        untrained = NextRoad(real.network.graph)

    def scored(paths: Paths) -> Scores:
        return _score(_trained(deepcopy(untrained), paths, seed), test.paths)

    scores = {}
    with stage("Training next-road predictors", len(sets)) as advance, training(), worker_pool(lambda: scored) as run:
        for name, own in run(sets.items()):
            scores[name] = own
            advance(1)
    return scores


def _trained(predictor: NextRoad, paths: Paths, seed: int) -> NextRoad:
    rng = np.random.default_rng(seed)
    nodes_each = max(_EPOCHS * len(paths.nodes) // _UPDATES, 100)
    batches = [rows for _ in range(_EPOCHS) for rows in buckets(paths.sizes, nodes_each, rng)]
    optimiser = Optimiser(predictor, 0, 0)
    for done, rows in enumerate(batches):
        optimiser.rate = 0.02 * min(1, 2 * (1 - done / len(batches)))
        log_probability, _, taken = predictor(paths.take(rows))
        if len(taken):
            optimiser.descend(-log_probability[taken].mean())
    return predictor


@torch.no_grad()
def _score(predictor: NextRoad, paths: Paths) -> Scores:
    """Compute recall and NDCG on `paths`. Ties count against the predictor."""
    ranks = []
    for rows in buckets(paths.sizes, _ROADS_AT_ONCE, np.random.default_rng(0)):
        log_probability, choice, taken = (tensor.numpy() for tensor in predictor(paths.take(rows)))
        ranks.append(np.bincount(choice, log_probability >= log_probability[taken][choice], len(taken)))
    rank = np.concatenate(ranks) if sum(map(len, ranks)) else np.ones(1)
    recall = {f"recall@{k}": float(np.mean(rank <= k)) for k in CUTOFFS}
    return recall | {f"ndcg@{k}": float(np.mean((rank <= k) / np.log2(1 + rank))) for k in CUTOFFS}

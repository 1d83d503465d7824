"""The paper's utility study: does a next-road predictor learn as well from synthetic trips as from real?"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import has_next, row_of, stage, take_rows
from trajsim.data import Trips
from trajsim.evaluation.metrics import Scores
from trajsim.models.torch_tools import descend, seeded, segment_log_softmax
from trajsim.models.ts_trajgen.batches import buckets, padded
from trajsim.network import Graph
from trajsim.routing import Paths

MOST_TRIPS = 50_000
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
        """At each road with several successors: every option's log probability, its choice, and those taken."""
        graph = self.graph
        (nodes, place) = padded(paths)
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
    """Recall@k and NDCG@k on `test` of predictors trained on equally many synthetic, mixed and real trips."""
    rng = np.random.default_rng(seed)
    count = min(len(real), len(synthetic), MOST_TRIPS)
    true, made = (trips.paths.take(rng.permutation(len(trips))[:count]) for trips in (real, synthetic))
    half = np.arange(count // 2)
    sets = {"synthetic": made, "mixed": made.with_rows(half, true.take(half)), "real": true}
    scores = {}
    with stage("Training next-road predictors", len(sets)) as advance:
        for name, paths in sets.items():
            scores[name] = _score(_trained(real.network.graph, paths, seed), test.paths)
            advance(1)
    return scores


def _trained(graph: Graph, paths: Paths, seed: int) -> NextRoad:
    with seeded(seed, torch.device("cpu")):
        predictor = NextRoad(graph)
    rng = np.random.default_rng(seed)
    nodes_each = max(_EPOCHS * len(paths.nodes) // _UPDATES, 100)
    batches = [rows for _ in range(_EPOCHS) for rows in buckets(paths.sizes, nodes_each, rng)]
    optimiser = torch.optim.Adam(predictor.parameters(), fused=True)
    for done, rows in enumerate(batches):
        optimiser.param_groups[0]["lr"] = 0.02 * min(1, 2 * (1 - done / len(batches)))
        log_odds, _, taken = predictor(paths.take(rows))
        if len(taken):
            descend(optimiser, -log_odds[taken].mean())
    return predictor


@torch.no_grad()
def _score(predictor: NextRoad, paths: Paths) -> Scores:
    """Ties count against the predictor."""
    ranks = []
    for rows in buckets(paths.sizes, 50_000, np.random.default_rng(0)):
        log_odds, choice, taken = (tensor.numpy() for tensor in predictor(paths.take(rows)))
        ranks.append(np.bincount(choice, log_odds >= log_odds[taken][choice], len(taken)))
    rank = np.concatenate(ranks) if sum(map(len, ranks)) else np.ones(1)
    recall = {f"recall@{k}": float(np.mean(rank <= k)) for k in CUTOFFS}
    return recall | {f"ndcg@{k}": float(np.mean((rank <= k) / np.log2(1 + rank))) for k in CUTOFFS}

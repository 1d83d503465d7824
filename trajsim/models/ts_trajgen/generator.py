"""The generator, in torch, for training. `policy.py` is the same function, compiled, for generation.

Equation numbers are the paper's. Shapes: B paths of T nodes, O options, N nodes, W the width.
"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import PERIODS, Floats, Ints, row_of, take_rows
from trajsim.models.torch_tools import segment_log_softmax
from trajsim.models.ts_trajgen.batches import Batch
from trajsim.models.ts_trajgen.choices import COST_TO_GO_FEATURES, Feature
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.level import Level
from trajsim.models.ts_trajgen.policy import GAT_WIDTH, TIME_WIDTH, arc_inputs
from trajsim.network import Graph

Part = Literal["g", "h", "both"]
_HEADS = 2


def _table(rows: int, width: int) -> nn.Parameter:
    """One vector per road or turn. It starts at zero, so that what no trip touched stays neutral."""
    return nn.Parameter(torch.zeros(rows, width))


def _rows(table: Tensor, rows: Tensor) -> Tensor:
    """Look up some `rows` of a `table`. The gradient is sparse, as a batch meets few of a large city's roads."""
    return F.embedding(rows, table, sparse=True)


class PathEncoder(nn.Module):
    """Road and time-slot embeddings (eq. 5) through an LSTM. The discriminator has one too."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.node_table = _table(nodes, width - TIME_WIDTH)
        self.period = nn.Parameter(0.1 * torch.randn(PERIODS, TIME_WIDTH))
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, nodes: Tensor, period: Tensor) -> Tensor:
        """Give the LSTM's output at each of `nodes`, (B, T), for paths that began in `period`, (B,)."""
        time = F.embedding(period, self.period)[:, None].expand(-1, nodes.shape[1], -1)
        states: Tensor = self.lstm(torch.cat([_rows(self.node_table, nodes), time], 2))[0]
        return states  # (B, T, W)


class Observed(nn.Module):
    """g: how well each option continues the path so far (eq. 5 to 8)."""

    def __init__(self, graph: Graph, config: TSTrajGenConfig) -> None:
        super().__init__()
        self.attention = config.attention
        self.encoder = PathEncoder(graph.nodes, config.width)
        self.output_table = _table(graph.nodes, config.width)
        self.arc_table = _table(len(graph.head), 1)

    def forward(self, batch: Batch, next_node: Tensor) -> tuple[Tensor, Tensor]:
        """Give the logits, (O,), of the options of `batch`, which enter `next_node`; and the states, (B * T, W)."""
        states = self.encoder(batch.nodes, batch.period)[:, None]  # (B, 1, T, W)
        if self.attention:  # eq. 6
            states = states + F.scaled_dot_product_attention(states, states, states, is_causal=True)
        states = states.flatten(0, 2)  # (B * T, W)
        logits = (states.index_select(0, batch.step) * _rows(self.output_table, next_node)).sum(1)  # eq. 7
        return logits + _rows(self.arc_table, batch.arc)[:, 0], states


class GraphAttention(nn.Module):
    """One GAT layer (eq. 9): each node attends to itself and to the nodes that follow it."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, GAT_WIDTH)
        self.message = nn.Linear(inputs, GAT_WIDTH, bias=False)
        self.score = nn.Linear(inputs, 2 * _HEADS)

    def forward(self, values: Tensor, own: Tensor, target: Tensor, source: Tensor) -> Tensor:
        """Link `k` brings `values[source[k]]` to output `target[k]`, whose own input is `values[own]`."""
        as_target, as_source = self.score(values).chunk(2, dim=1)
        scores = F.leaky_relu(as_target.index_select(0, own[target]) + as_source.index_select(0, source), 0.2)
        weights = segment_log_softmax(scores, target, len(own)).exp()  # (links, heads)
        messages = self.message(values).index_select(0, source).unflatten(1, (_HEADS, -1)) * weights[:, :, None]
        return F.elu(self.own(values.index_select(0, own)).index_add(0, target, messages.flatten(1)))


class RoadEncoder(nn.Module):
    """Each road's representation, from its attributes and those of the roads ahead of it."""

    attributes: Tensor

    def __init__(self, level: Level, layers: int) -> None:
        super().__init__()
        self.graph = level.graph
        self.register_buffer("attributes", torch.from_numpy(level.node_attributes()), persistent=False)
        self.inputs = nn.Linear(self.attributes.shape[1], GAT_WIDTH)
        self.layers = nn.ModuleList(GraphAttention(GAT_WIDTH) for _ in range(layers))

    def forward(self, nodes: Ints) -> Tensor:
        """Give the representations of `nodes`.

        Only their neighbourhood is computed, so a step costs the same in any size of city.
        """
        device = self.attributes.device
        blocks = []  # the `own`, `target` and `source` of each layer, from the last layer back
        for _ in self.layers:
            arcs, offsets = take_rows(self.graph.first, nodes)
            own = np.arange(len(nodes))
            nodes, source = np.unique(np.concatenate([nodes, self.graph.head[arcs]]), return_inverse=True)
            links = source[own], np.concatenate([own, row_of(offsets)]), source
            blocks.append([torch.from_numpy(link).to(device) for link in links])
        values = F.elu(self.inputs(self.attributes[torch.from_numpy(nodes).to(device)]))
        for layer, block in zip(self.layers, reversed(blocks), strict=True):
            values = layer(values, *block)
        return values  # (len(nodes), GAT_WIDTH)


class Expected(nn.Module):
    """h: how well each option leads to the destination (eq. 9 to 11), with its regret as an input."""

    arc_attributes: Tensor  # (arcs, attributes)
    representation: Tensor  # (N, GAT_WIDTH), the road encoder's output
    seen: Tensor  # (len(Feature),): 0 for a feature that an ablation hides, and otherwise 1

    def __init__(self, level: Level, cost: Floats, config: TSTrajGenConfig) -> None:
        super().__init__()
        width = config.width
        nodes = level.graph.nodes
        attributes = torch.from_numpy(arc_inputs(level, cost))
        seen = torch.ones(len(Feature))
        seen[COST_TO_GO_FEATURES] = float(config.cost_to_go)
        self.register_buffer("seen", seen)
        self.register_buffer("arc_attributes", attributes, persistent=False)
        self.register_buffer("representation", torch.zeros(nodes, GAT_WIDTH))
        self.roads = RoadEncoder(level, 2 if config.gat else 0)
        self.from_features = nn.Linear(len(Feature), width)
        self.from_option = nn.Linear(attributes.shape[1] + GAT_WIDTH, width, bias=False)
        self.from_destination = nn.Linear(GAT_WIDTH, width, bias=False)
        self.from_period = nn.Parameter(torch.zeros(PERIODS, width))
        self.from_state = nn.Parameter(torch.zeros(width, width))
        self.output = nn.Parameter(0.05 * torch.randn(width))
        self.output_table = _table(nodes, width)
        self.regret_weight = nn.Parameter(torch.tensor(-4.0))

    @torch.no_grad()
    def store_representations(self) -> None:
        """Store every road's representation. Only h's own pre-training changes the GAT."""
        self.representation.copy_(self.roads(np.arange(len(self.representation))))

    def forward(self, batch: Batch, next_node: Tensor, states: Tensor | None) -> Tensor:
        """Give the logits, (O,), of the options of `batch`, which enter `next_node`.

        `states` are g's, (B * T, W). Without them h is trained alone, and only then does the GAT run.
        """
        wanted = torch.cat([next_node, batch.destination])
        if states is None:
            nodes, which = np.unique(wanted.cpu().numpy(), return_inverse=True)
            roads = self.roads(nodes).index_select(0, torch.from_numpy(which).to(next_node.device))
        else:
            roads = self.representation.index_select(0, wanted)
        option, destination = roads.split([len(next_node), len(batch.destination)])  # (O, GAT_WIDTH), (B, GAT_WIDTH)
        features = batch.features * self.seen
        trip = self.from_destination(destination) + F.embedding(batch.period, self.from_period)  # (B, W)
        hidden = self.from_features(features) + trip.index_select(0, batch.row)  # (O, W)
        hidden = hidden + self.from_option(torch.cat([self.arc_attributes.index_select(0, batch.arc), option], 1))
        if states is not None:
            hidden = hidden + (states @ self.from_state).index_select(0, batch.step)
        output = self.output + _rows(self.output_table, next_node)
        score: Tensor = (hidden.relu() * output).sum(1) + self.regret_weight * features[:, Feature.REGRET]  # eq. 10
        return score


class Generator(nn.Module):
    """f = g + h (eq. 3), added as logits and normalised over the legal options alone."""

    head: Tensor

    def __init__(self, level: Level, cost: Floats, config: TSTrajGenConfig) -> None:
        super().__init__()
        self.register_buffer("head", torch.from_numpy(level.graph.head).long(), persistent=False)
        self.g = Observed(level.graph, config)
        self.h = Expected(level, cost, config)

    def forward(self, batch: Batch, part: Part = "both") -> Tensor:
        """Give the log probability, (C,), of the option taken at each choice of `batch`, by `part` of f."""
        next_node = self.head[batch.arc]  # (O,)
        if part == "h":
            logits = self.h(batch, next_node, None)
        else:
            logits, states = self.g(batch, next_node)
            if part == "both":
                logits = logits + self.h(batch, next_node, states)
        return segment_log_softmax(logits, batch.choice, len(batch.taken))[batch.taken]

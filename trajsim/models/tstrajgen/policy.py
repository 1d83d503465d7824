"""The generator's step, compiled. It needs no torch, and gives the same numbers on any number of threads.

`generator.py` defines the function and says what each weight is; a test holds the two together.
"""

from typing import NamedTuple

import numpy as np

from trajsim.arrays import Array, Floats, Ints
from trajsim.clock import PERIODS
from trajsim.compiled import hot
from trajsim.models.layers import add_product, aligned, sigmoid, tanh
from trajsim.models.tstrajgen.choices import FEATURES, REGRET, Terrain, describe_option, widest
from trajsim.models.tstrajgen.level import Level
from trajsim.network.routing import Search

TIME_WIDTH = 8
GAT_WIDTH = 16
_ONE = np.float32(1)


class Policy(NamedTuple):
    """The weights, with everything folded in that does not depend on the trip. W is the width."""

    node_input: Floats  # (nodes, W - TIME_WIDTH)
    gates: Floats  # (2W - TIME_WIDTH, 4W): from the node's input, then from the last state
    period_gates: Floats  # (PERIODS, 4W)
    node_output: Floats  # (nodes, 2W): against g's state, then against h's hidden layer
    arc_bias: Floats
    arc_hidden: Floats  # (arcs, W)
    destination_hidden: Floats  # (nodes, W)
    period_hidden: Floats  # (PERIODS, W)
    from_state: Floats  # (W, W)
    from_features: Floats  # (FEATURES, W)
    regret_weight: float
    attention: bool


class Memory(NamedTuple):
    """One thread's working memory. A label is one node of a partial path, with the LSTM's state there."""

    node: Ints  # per label
    parent: Ints  # per label; -1 at the origin
    regret: Floats  # per label, summed from the origin
    state: Floats  # (labels, 2W): the LSTM's output, then its cell
    visited: Ints  # per node, the mark of the last path that passed it
    mark: Ints  # one counter
    arcs: Ints  # per option
    regrets: Floats
    log_odds: Floats
    features: Floats
    gates: Floats  # (4W,)
    work: Floats  # (3, W)

    @classmethod
    def for_(cls, policy: Policy, terrain: Terrain) -> "Memory":
        nodes, width, options = len(policy.node_input), len(policy.from_state), widest(terrain)
        node, parent, visited = np.zeros((3, nodes), np.int64)
        regret, state = np.empty(nodes, np.float32), np.empty((nodes, 2 * width), np.float32)
        rest = (aligned(np.zeros(size)) for size in (options, options, FEATURES, 4 * width, (3, width)))
        return cls(node, parent, regret, state, visited, np.zeros(1, np.int64), np.empty(options, np.int64), *rest)


def arc_inputs(level: Level, cost: Floats) -> Floats:
    """What h knows of each arc: its attributes, and how much dearer drivers find it than it looks."""
    return np.column_stack([level.arc_attributes, np.log(cost / level.base_cost)]).astype(np.float32)


def fold(weights: dict[str, Array], level: Level, cost: Floats, *, attention: bool) -> Policy:
    """Arrange a generator's weights for the compiled step."""
    lstm = {name: weights[f"g.encoder.lstm.{name}_l0"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
    roads, seen = weights["h.representation"], weights["h.seen"]

    def times(inputs: Floats, matrix: Floats) -> Floats:
        product: Floats = np.einsum("ni,oi->no", inputs, matrix)  # unlike BLAS, alike on any number of threads
        return product

    arrays = (
        weights["g.encoder.node_table"],
        np.vstack([lstm["weight_ih"][:, :-TIME_WIDTH].T, lstm["weight_hh"].T]),
        times(weights["g.encoder.period"], lstm["weight_ih"][:, -TIME_WIDTH:]) + lstm["bias_ih"] + lstm["bias_hh"],
        np.hstack([weights["g.output_table"], weights["h.output_table"] + weights["h.output"]]),
        weights["g.arc_table"][:, 0],
        times(np.hstack([arc_inputs(level, cost), roads[level.graph.head]]), weights["h.from_option.weight"]),
        times(roads, weights["h.from_destination.weight"]),
        weights["h.from_period"] + weights["h.from_features.bias"],
        weights["h.from_state"],
        (weights["h.from_features.weight"] * seen).T,
    )
    nodes, arcs, width = level.graph.nodes, len(level.graph.head), len(weights["h.from_state"])
    rows = (nodes, 2 * width - TIME_WIDTH, PERIODS, nodes, arcs, arcs, nodes, PERIODS, width, FEATURES)
    columns = (width - TIME_WIDTH, 4 * width, 4 * width, 2 * width, 1, *[width] * 5)
    for array, row_count, column_count in zip(arrays, rows, columns, strict=True):
        if len(array) != row_count or array.size != row_count * column_count or not np.isfinite(array).all():
            raise ValueError("the weights do not fit the network")
    folded = map(aligned, arrays)
    return Policy._make([*folded, float(weights["h.regret_weight"].item() * seen[REGRET]), attention])


@hot
def enter(policy: Policy, memory: Memory, label: int, parent: int, node: int, regret: float, period: int) -> None:
    """Make `label` the path `parent` followed by `node`, and take the LSTM's step."""
    width, gates, state = len(policy.from_state), memory.gates, memory.state[label]
    memory.node[label], memory.parent[label] = node, parent
    memory.regret[label] = regret + (memory.regret[parent] if parent >= 0 else 0)
    for at in range(len(gates)):
        gates[at] = policy.period_gates[period, at]
    add_product(gates, policy.node_input[node], policy.gates)
    if parent >= 0:
        add_product(gates, memory.state[parent, :width], policy.gates[width - TIME_WIDTH :])
    output, cell, before = state[:width], state[width:], memory.state[max(parent, 0), width:]
    admit, keep, news, show = gates[:width], gates[width:], gates[2 * width :], gates[3 * width :]
    for at in range(width):
        cell[at] = before[at] if parent >= 0 else 0
    for at in range(width):
        cell[at] = sigmoid(keep[at]) * cell[at] + sigmoid(admit[at]) * tanh(news[at])
    for at in range(width):
        output[at] = sigmoid(show[at]) * tanh(cell[at])


@hot
def _attend(policy: Policy, memory: Memory, label: int, result: Floats) -> None:
    """The LSTM's output at `label`, plus its attention over the outputs along the path."""
    width, own, earlier, total = len(result), memory.state[label], label, np.float32(0)
    scale = np.float32(1 / np.sqrt(width))
    result[:] = 0
    while policy.attention and earlier >= 0:
        other, likeness = memory.state[earlier], np.float32(0)
        for at in range(width):
            likeness += own[at] * other[at]
        weight = np.exp(likeness * scale)  # outputs lie within ±1, so this can't overflow
        for at in range(width):
            result[at] += weight * other[at]
        total += weight
        earlier = memory.parent[earlier]
    share = _ONE / total if policy.attention else _ONE
    for at in range(width):
        result[at] = own[at] + share * result[at]


@hot
def weigh_options(
    policy: Policy,
    terrain: Terrain,
    search: Search,
    memory: Memory,
    label: int,
    count: int,
    destination: int,
    period: int,
) -> None:
    """Write the log probability of each of the `count` options in `memory.arcs` to `memory.log_odds`."""
    log_odds = memory.log_odds
    if count < 2:
        log_odds[:count] = 0
        return
    state, shared, hidden = memory.work[0], memory.work[1], memory.work[2]
    width, node, so_far, top = len(state), memory.node[label], np.float64(memory.regret[label]), -np.inf
    _attend(policy, memory, label, state)
    for at in range(width):
        shared[at] = policy.destination_hidden[destination, at] + policy.period_hidden[period, at]
    add_product(shared, state, policy.from_state)
    for option in range(count):
        arc = memory.arcs[option]
        describe_option(terrain, search, node, arc, destination, memory.regrets[option], so_far, memory.features)
        for at in range(width):
            hidden[at] = shared[at] + policy.arc_hidden[arc, at]
        add_product(hidden, memory.features, policy.from_features)
        outputs, logit = policy.node_output[terrain.priced.graph.head[arc]], policy.arc_bias[arc]
        for_hidden = outputs[width:]
        for at in range(width):
            logit += state[at] * outputs[at] + (hidden[at] if hidden[at] > 0 else np.float32(0)) * for_hidden[at]
        log_odds[option] = logit + policy.regret_weight * memory.features[REGRET]
        top = max(top, log_odds[option])
    total = 0.0
    for option in range(count):
        total += np.exp(log_odds[option] - top)
    normaliser = top + np.log(total)
    for option in range(count):
        log_odds[option] -= normaliser

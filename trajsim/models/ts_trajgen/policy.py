"""The generator's step, compiled. It needs no torch, and gives the same numbers on any number of threads.

`generator.py` defines the function and says what each weight is; a test holds the two together.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import PERIODS, Array, Floats, Ints, inline_kernel
from trajsim.models.layers import add_product, aligned, sigmoid, tanh
from trajsim.models.ts_trajgen.choices import FEATURES, REGRET, RoutingContext, describe_option, widest
from trajsim.models.ts_trajgen.level import Level
from trajsim.routing import Search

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
    def for_(cls, policy: Policy, context: RoutingContext) -> "Memory":
        nodes = len(policy.node_input)
        width = len(policy.from_state)
        options = widest(context)
        node, parent, visited = np.zeros((3, nodes), np.int64)
        regret = np.empty(nodes, np.float32)
        state = np.empty((nodes, 2 * width), np.float32)
        rest = (aligned(np.zeros(size)) for size in (options, options, FEATURES, 4 * width, (3, width)))
        return cls(node, parent, regret, state, visited, np.zeros(1, np.int64), np.empty(options, np.int64), *rest)


def arc_inputs(level: Level, cost: Floats) -> Floats:
    """What h knows of each arc: its attributes, and how much dearer drivers find it than it looks."""
    return np.column_stack([level.arc_attributes, np.log(cost / level.base_cost)]).astype(np.float32)


def fold(weights: dict[str, Array], level: Level, cost: Floats, *, attention: bool) -> Policy:
    """Arrange a generator's weights for the compiled step."""
    lstm = {name: weights[f"g.encoder.lstm.{name}_l0"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
    roads = weights["h.representation"]
    seen = weights["h.seen"]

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
    nodes = level.graph.nodes
    arcs = len(level.graph.head)
    width = len(weights["h.from_state"])
    rows = (nodes, 2 * width - TIME_WIDTH, PERIODS, nodes, arcs, arcs, nodes, PERIODS, width, FEATURES)
    columns = (width - TIME_WIDTH, 4 * width, 4 * width, 2 * width, 1, *[width] * 5)
    for array, row_count, column_count in zip(arrays, rows, columns, strict=True):
        if len(array) != row_count or array.size != row_count * column_count or not np.isfinite(array).all():
            raise ValueError("the weights do not fit the network")
    folded = map(aligned, arrays)
    return Policy._make([*folded, float(weights["h.regret_weight"].item() * seen[REGRET]), attention])


@inline_kernel
def enter(policy: Policy, memory: Memory, label: int, parent: int, node: int, regret: float, period: int) -> None:
    """Make `label` the path `parent` followed by `node`, and take the LSTM's step."""
    width = len(policy.from_state)
    gates = memory.gates
    state = memory.state[label]
    memory.node[label] = node
    memory.parent[label] = parent
    memory.regret[label] = regret + (memory.regret[parent] if parent >= 0 else 0)
    for at in range(len(gates)):
        gates[at] = policy.period_gates[period, at]
    add_product(gates, policy.node_input[node], policy.gates)
    if parent >= 0:
        add_product(gates, memory.state[parent, :width], policy.gates[width - TIME_WIDTH :])
    output = state[:width]
    cell = state[width:]
    before = memory.state[max(parent, 0), width:]
    input_gate = gates[:width]
    keep = gates[width:]
    candidate = gates[2 * width :]
    show = gates[3 * width :]
    for at in range(width):
        cell[at] = before[at] if parent >= 0 else 0
    for at in range(width):
        cell[at] = sigmoid(keep[at]) * cell[at] + sigmoid(input_gate[at]) * tanh(candidate[at])
    for at in range(width):
        output[at] = sigmoid(show[at]) * tanh(cell[at])


@inline_kernel
def _attend(policy: Policy, memory: Memory, label: int, result: Floats) -> None:
    """The LSTM's output at `label`, plus its attention over the outputs along the path."""
    width = len(result)
    own = memory.state[label]
    earlier = label
    total = np.float32(0)
    scale = np.float32(1 / np.sqrt(width))
    result[:] = 0
    while policy.attention and earlier >= 0:
        other = memory.state[earlier]
        likeness = np.float32(0)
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


@inline_kernel
def weigh_options(
    policy: Policy,
    context: RoutingContext,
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
    state = memory.work[0]
    shared = memory.work[1]
    hidden = memory.work[2]
    width = len(state)
    node = memory.node[label]
    so_far = np.float64(memory.regret[label])
    top = -np.inf
    _attend(policy, memory, label, state)
    for at in range(width):
        shared[at] = policy.destination_hidden[destination, at] + policy.period_hidden[period, at]
    add_product(shared, state, policy.from_state)
    for option in range(count):
        arc = memory.arcs[option]
        describe_option(context, search, node, arc, destination, memory.regrets[option], so_far, memory.features)
        for at in range(width):
            hidden[at] = shared[at] + policy.arc_hidden[arc, at]
        add_product(hidden, memory.features, policy.from_features)
        outputs = policy.node_output[context.cch.graph.head[arc]]
        logit = policy.arc_bias[arc]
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

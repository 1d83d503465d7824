"""The generator's step, compiled. It needs no torch, and gives the same numbers on any number of threads.

`generator.py` defines the function and says what each weight is; a test holds the two together.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import PERIODS, Floats, Ints, inline_kernel
from trajsim.models.layers import add_product, aligned, exp, sigmoid, tanh
from trajsim.models.ts_trajgen.choices import Feature, RoutingContext, describe_option, max_out_degree
from trajsim.models.ts_trajgen.level import Level
from trajsim.models.weights import Arrays
from trajsim.routing import Search

TIME_WIDTH = 8
GAT_WIDTH = 16
_ONE = np.float32(1)


class Policy(NamedTuple):
    """The generator's weights, with all that does not depend on the trip computed in advance. W is the width."""

    node_input: Floats  # (nodes, W - TIME_WIDTH)
    gates: Floats  # (2W - TIME_WIDTH, 4W): from the node's input, then from the last state
    period_gates: Floats  # (PERIODS, 4W)
    node_output: Floats  # (nodes, 2W): against g's state, then against h's hidden layer
    arc_bias: Floats  # (arcs,)
    arc_hidden: Floats  # (arcs, W)
    destination_hidden: Floats  # (nodes, W)
    period_hidden: Floats  # (PERIODS, W)
    from_state: Floats  # (W, W)
    from_features: Floats  # (len(Feature), W)
    regret_weight: float
    attention: bool


class Workspace(NamedTuple):
    """One thread's scratch arrays. A label is one node of a partial path, with the LSTM's state there."""

    search: Search  # for the costs to the destination
    node: Ints  # per label
    parent: Ints  # per label; -1 at the origin
    regret: Floats  # per label, summed from the origin
    state: Floats  # (labels, 2W): the LSTM's output, then its cell
    weights: Floats  # per label of one path, for `_attend`
    visited: Ints  # per node, the mark of the last path that passed it
    mark: Ints  # one counter
    arcs: Ints  # per option
    regrets: Floats  # per option
    log_probs: Floats  # per option
    features: Floats  # (len(Feature),) of one option
    gates: Floats  # (4W,): the LSTM's input, forget, candidate and output gates, before their activations
    vectors: Floats  # (3, W), for `score_options`

    @classmethod
    def for_(cls, policy: Policy, context: RoutingContext) -> "Workspace":
        """Allocate what one thread needs to run `policy` in `context`."""
        nodes = len(policy.node_input)
        width = len(policy.from_state)
        options = max_out_degree(context)
        return cls(
            search=Search.on(context.cch),
            node=np.zeros(nodes, np.int64),
            parent=np.zeros(nodes, np.int64),
            regret=np.empty(nodes, np.float32),
            state=np.empty((nodes, 2 * width), np.float32),
            weights=np.empty(nodes, np.float32),
            visited=np.zeros(nodes, np.int64),
            mark=np.zeros(1, np.int64),
            arcs=np.empty(options, np.int64),
            regrets=aligned(np.zeros(options)),
            log_probs=aligned(np.zeros(options)),
            features=aligned(np.zeros(len(Feature))),
            gates=aligned(np.zeros(4 * width)),
            vectors=aligned(np.zeros((3, width))),
        )


def arc_inputs(level: Level, cost: Floats) -> Floats:
    """Give what h knows of each arc of `level`: its attributes, and how far its `cost` exceeds free flow."""
    return np.column_stack([level.arc_attributes, np.log(cost / level.base_cost)]).astype(np.float32)


def pack_policy(weights: Arrays, level: Level, cost: Floats, *, attention: bool) -> Policy:
    """Arrange for the compiled step the `weights` of a `Generator` on a `level` whose arcs have this learned `cost`.

    Weights that do not fit the level raise a `ValueError`.
    """
    nodes = level.graph.nodes
    arcs = len(level.graph.head)
    width = len(weights["h.from_state"])
    roads = weights["h.representation"]  # (nodes, GAT_WIDTH)
    feature_mask = weights["h.seen"]

    from_input = weights["g.encoder.lstm.weight_ih_l0"]  # (4W, W): from the node's input, then from the period's
    gates = np.vstack([from_input[:, :-TIME_WIDTH].T, weights["g.encoder.lstm.weight_hh_l0"].T])
    period_gates = _linear(weights["g.encoder.period"], from_input[:, -TIME_WIDTH:])
    period_gates = period_gates + weights["g.encoder.lstm.bias_ih_l0"] + weights["g.encoder.lstm.bias_hh_l0"]
    arc_hidden = _linear(np.hstack([arc_inputs(level, cost), roads[level.graph.head]]), weights["h.from_option.weight"])
    arc_hidden = _checked(arc_hidden, arcs, width)
    node_output = np.hstack([weights["g.output_table"], weights["h.output_table"] + weights["h.output"]])
    return Policy(
        node_input=_checked(weights["g.encoder.node_table"], nodes, width - TIME_WIDTH),
        gates=_checked(gates, 2 * width - TIME_WIDTH, 4 * width),
        period_gates=_checked(period_gates, PERIODS, 4 * width),
        node_output=_checked(node_output, nodes, 2 * width),
        arc_bias=_checked(weights["g.arc_table"][:, 0], arcs),
        arc_hidden=arc_hidden,
        destination_hidden=_checked(_linear(roads, weights["h.from_destination.weight"]), nodes, width),
        period_hidden=_checked(weights["h.from_period"] + weights["h.from_features.bias"], PERIODS, width),
        from_state=_checked(weights["h.from_state"], width, width),
        from_features=_checked((weights["h.from_features.weight"] * feature_mask).T, len(Feature), width),
        regret_weight=float(weights["h.regret_weight"].item() * feature_mask[Feature.REGRET]),
        attention=attention,
    )


def _linear(inputs: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.einsum("ni,oi->no", inputs, matrix))  # unlike BLAS, alike on any number of threads


def _checked(array: Floats, *shape: int) -> Floats:
    """Give an aligned copy of `array`, which must be finite and have `shape`, as kernels check no bounds."""
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError("the weights do not fit the network")
    return aligned(array)


@inline_kernel
def extend_path(
    policy: Policy, work: Workspace, label: int, parent: int, node: int, regret: float, period: int
) -> None:
    """Add `node` to a partial path as the new `label`, and take the LSTM's step.

    It follows the label `parent`, which is -1 at the origin, by a turn with this `regret`.
    """
    width = len(policy.from_state)
    gates = work.gates
    state = work.state[label]
    work.node[label] = node
    work.parent[label] = parent
    work.regret[label] = regret + (work.regret[parent] if parent >= 0 else 0)
    for at in range(len(gates)):
        gates[at] = policy.period_gates[period, at]
    add_product(gates, policy.node_input[node], policy.gates)
    if parent >= 0:
        add_product(gates, work.state[parent, :width], policy.gates[width - TIME_WIDTH :])

    output = state[:width]
    cell = state[width:]
    previous_cell = work.state[max(parent, 0), width:]
    input_gate = gates[:width]
    forget_gate = gates[width:]
    candidate = gates[2 * width :]
    output_gate = gates[3 * width :]
    for at in range(width):
        cell[at] = previous_cell[at] if parent >= 0 else 0
    for at in range(width):
        cell[at] = sigmoid(forget_gate[at]) * cell[at] + sigmoid(input_gate[at]) * tanh(candidate[at])
    for at in range(width):
        output[at] = sigmoid(output_gate[at]) * tanh(cell[at])


@inline_kernel
def _attend(policy: Policy, work: Workspace, label: int, result: Floats) -> None:
    """Write the LSTM's output at `label`, plus its attention over the outputs along the path, to `result`."""
    width = len(result)
    query = work.state[label, :width]
    weights = work.weights
    for at in range(width):
        result[at] = 0
    count = 0
    earlier = label
    while policy.attention and earlier >= 0:
        other = work.state[earlier]
        similarity = np.float32(0)
        for at in range(width):
            similarity += query[at] * other[at]
        weights[count] = similarity
        count += 1
        earlier = work.parent[earlier]
    scale = np.float32(1 / np.sqrt(width))
    total = np.float32(0)
    for step in range(count):
        weights[step] = exp(weights[step] * scale)  # outputs lie within ±1, so this can't overflow
        total += weights[step]
    earlier = label
    for step in range(count):
        other = work.state[earlier]
        weight = weights[step]
        for at in range(width):
            result[at] += weight * other[at]
        earlier = work.parent[earlier]
    share = _ONE / total if count else _ONE
    for at in range(width):
        result[at] = query[at] + share * result[at]


@inline_kernel
def score_options(
    policy: Policy, context: RoutingContext, work: Workspace, label: int, count: int, destination: int, period: int
) -> None:
    """Write the log probability of each of the `count` options in `work.arcs` to `work.log_probs`.

    They leave the end of the path so far, which is `label`. The search of `work` must be set to `destination`.
    """
    log_probs = work.log_probs
    if count < 2:
        log_probs[:count] = 0
        return
    state = work.vectors[0]  # g's
    shared = work.vectors[1]  # the part of h's hidden layer that is the same for every option
    hidden = work.vectors[2]
    width = len(state)
    node = work.node[label]
    regret_so_far = np.float64(work.regret[label])
    top = -np.inf
    _attend(policy, work, label, state)
    for at in range(width):
        shared[at] = policy.destination_hidden[destination, at] + policy.period_hidden[period, at]
    add_product(shared, state, policy.from_state)
    for option in range(count):
        arc = work.arcs[option]
        regret = work.regrets[option]
        describe_option(context, work.search, node, arc, destination, regret, regret_so_far, work.features)
        for at in range(width):
            hidden[at] = shared[at] + policy.arc_hidden[arc, at]
        add_product(hidden, work.features, policy.from_features)
        outputs = policy.node_output[context.cch.graph.head[arc]]
        logit = policy.arc_bias[arc]
        h_output = outputs[width:]
        for at in range(width):
            logit += state[at] * outputs[at] + (hidden[at] if hidden[at] > 0 else np.float32(0)) * h_output[at]
        log_probs[option] = logit + policy.regret_weight * work.features[Feature.REGRET]
        top = max(top, log_probs[option])

    # The log-softmax of the logits.
    total = 0.0
    for option in range(count):
        total += np.exp(log_probs[option] - top)
    normaliser = top + np.log(total)
    for option in range(count):
        log_probs[option] -= normaliser

"""The generator's step, compiled. It needs no torch, and gives the same numbers on any number of threads.

`generator.py` defines the function and says what each weight is; a test holds the two together.
"""

from typing import NamedTuple

import numpy as np

from trajsim._support import PERIODS, Floats, Ints, inline_kernel
from trajsim._support.vectors import LANES, filled, lane_sum, load, padded, prefetch, store, unset
from trajsim.models.layers import exp, product, sigmoid, tanh
from trajsim.models.ts_trajgen.choices import Feature, RoutingContext, describe_option, max_out_degree
from trajsim.models.ts_trajgen.level import Level
from trajsim.models.weights import Arrays
from trajsim.routing import Search

TIME_WIDTH = 8
GAT_WIDTH = 16
_FEATURES = len(Feature)
_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(4)  # the LSTM's gates


class Policy(NamedTuple):
    """The generator's weights, with all that does not depend on the trip computed in advance.

    W is the width, padded with zeros to whole vectors.
    """

    node_gates: Floats  # (nodes, 4, W)
    period_gates: Floats  # (PERIODS, 4, W)
    state_gates: Floats  # (W, 4, W)
    node_output: Floats  # (nodes, 2, W): against g's state, then against h's hidden layer
    arc_bias: Floats  # (arcs,)
    arc_hidden: Floats  # (arcs, W)
    destination_hidden: Floats  # (nodes, W)
    period_hidden: Floats  # (PERIODS, W)
    from_state: Floats  # (W, W)
    from_features: Floats  # (len(Feature), W)
    regret_weight: float
    attention: bool
    attention_scale: float
    vectors: tuple[int, ...]  # one item for each vector of W. Numba compiles for a tuple's length, and so for W.


class Workspace(NamedTuple):
    """One thread's scratch arrays. A label is one node of a partial path, with the LSTM's state there."""

    search: Search  # for the costs to the destination
    node: Ints  # per label
    parent: Ints  # per label; -1 at the origin
    regret: Floats  # per label, summed from the origin
    state: Floats  # (labels + 1, 2, W): the LSTM's output and its cell; the last row is all 0, for before an origin
    path: Ints  # the labels of one path, for `_attend`
    weights: Floats  # per label of that
    visited: Ints  # per node, the mark of the last path that passed it
    mark: Ints  # one counter
    arcs: Ints  # per option
    regrets: Floats  # per option
    chances: Floats  # per option
    features: Floats  # (len(Feature),) of one option
    vectors: Floats  # (2, W), for `score_options`

    @classmethod
    def for_(cls, policy: Policy, context: RoutingContext) -> "Workspace":
        """Allocate what one thread needs to run `policy` in `context`."""
        nodes = len(policy.node_gates)
        width = policy.from_state.shape[1]
        options = max_out_degree(context)
        state = unset((nodes + 1, 2, width))
        state[-1] = 0
        return cls(
            search=Search.on(context.cch),
            node=np.zeros(nodes, np.int64),
            parent=np.zeros(nodes, np.int64),
            regret=np.empty(nodes, np.float32),
            state=state,
            path=np.empty(nodes + 1, np.int64),
            weights=np.zeros(nodes + LANES, np.float32),
            visited=np.zeros(nodes, np.int64),
            mark=np.zeros(1, np.int64),
            arcs=np.empty(options, np.int64),
            regrets=np.zeros(options, np.float32),
            chances=np.zeros(options),
            features=np.zeros(len(Feature), np.float32),
            vectors=padded(np.zeros((2, width))),
        )


def arc_inputs(level: Level, cost: Floats) -> Floats:
    """Give what h knows of each arc of `level`: its attributes, and how far its `cost` exceeds free flow."""
    return np.column_stack([level.arc_attributes, np.log(cost / level.base_cost)]).astype(np.float32)


def pack_policy(weights: Arrays, level: Level, cost: Floats, *, attention: bool) -> Policy:
    """Arrange for the compiled step the `weights` of a `Generator` on a `level` whose arcs have this learned `cost`.

    Weights that do not fit the level raise a `ValueError`.
    """
    if not all(np.isfinite(each).all() for each in weights.values()):
        raise ValueError("the weights are not all finite")
    nodes = level.graph.nodes
    arcs = len(level.graph.head)
    width = len(weights["h.from_state"])
    spare = -width % LANES
    roads = weights["h.representation"]  # (nodes, GAT_WIDTH)
    feature_mask = weights["h.seen"]

    def by_gate(name: str) -> Floats:
        return weights[f"g.encoder.lstm.{name}_l0"].T.reshape(-1, 4, width)

    def with_spare_rows(matrix: Floats) -> Floats:
        return np.concatenate([matrix, np.zeros((spare, *matrix.shape[1:]))])

    from_node, from_period = np.split(by_gate("weight_ih"), [-TIME_WIDTH])
    period_gates = _product(weights["g.encoder.period"], PERIODS, from_period, 4, width)
    period_gates += _checked(by_gate("bias_ih") + by_gate("bias_hh"), 1, 4, width)
    options = np.hstack([arc_inputs(level, cost), roads[level.graph.head]])
    node_output = np.stack([weights["g.output_table"], weights["h.output_table"] + weights["h.output"]], axis=1)
    return Policy(
        node_gates=_product(weights["g.encoder.node_table"], nodes, from_node, 4, width),
        period_gates=period_gates,
        state_gates=_checked(with_spare_rows(by_gate("weight_hh")), width + spare, 4, width),
        node_output=_checked(node_output, nodes, 2, width),
        arc_bias=_checked(weights["g.arc_table"][:, 0], arcs),
        arc_hidden=_product(options, arcs, weights["h.from_option.weight"].T, width),
        destination_hidden=_product(roads, nodes, weights["h.from_destination.weight"].T, width),
        period_hidden=_checked(weights["h.from_period"] + weights["h.from_features.bias"], PERIODS, width),
        from_state=_checked(with_spare_rows(weights["h.from_state"]), width + spare, width),
        from_features=_checked((weights["h.from_features.weight"] * feature_mask).T, _FEATURES, width),
        regret_weight=float(weights["h.regret_weight"].item() * feature_mask[Feature.REGRET]),
        attention=attention,
        attention_scale=width**-0.5,
        vectors=(0,) * ((width + spare) // LANES),
    )


def _product(inputs: Floats, rows: int, matrix: Floats, *shape: int) -> Floats:
    """Multiply so many `rows` of `inputs` by a `matrix` whose rows have some `shape`, and pad the result.

    Unlike BLAS, it is alike on any number of threads.
    """
    matrix = _checked(matrix, inputs.shape[1], *shape)
    result = unset((rows, *matrix.shape[1:]))
    inputs = np.ascontiguousarray(inputs, np.float32).reshape(rows, len(matrix))
    _multiply(inputs, matrix.reshape(len(matrix), -1), result.reshape(rows, -1))
    return result


@inline_kernel
def _multiply(inputs: Floats, matrix: Floats, result: Floats) -> None:
    for row in range(len(inputs)):
        for at in range(0, matrix.shape[1], LANES):
            store(result, (row, at), product(inputs[row], matrix, len(matrix), at))


def _checked(array: Floats, *shape: int) -> Floats:
    """Give a padded copy of `array`, which must have `shape`, as kernels check no bounds."""
    if array.shape != shape:
        raise ValueError("the weights do not fit the network")
    return padded(array)


@inline_kernel
def fetch_ahead(policy: Policy, context: RoutingContext, node: int) -> None:
    """Begin to fetch the weights of a `node` and its options. A city's are too many for the processor's caches."""
    graph = context.cch.graph
    for at in range(0, LANES * len(policy.vectors), LANES):
        for gate in range(4):
            prefetch(policy.node_gates, (node, gate, at))
        for arc in range(graph.first[node], graph.first[node + 1]):
            prefetch(policy.arc_hidden, (arc, at))
            prefetch(policy.node_output, (graph.head[arc], 0, at))
            prefetch(policy.node_output, (graph.head[arc], 1, at))


@inline_kernel
def extend_path(
    policy: Policy, work: Workspace, label: int, parent: int, node: int, regret: float, period: int
) -> None:
    """Add `node` to a partial path as the new `label`, and take the LSTM's step.

    It follows the label `parent`, which is -1 at the origin, by a turn with this `regret`.
    """
    work.node[label] = node
    work.parent[label] = parent
    work.regret[label] = regret + (work.regret[parent] if parent >= 0 else 0)
    previous = work.state[parent]
    weights = policy.state_gates
    by_node = policy.node_gates[node]
    by_period = policy.period_gates[period]
    width = LANES * len(policy.vectors)
    for at in range(0, width, LANES):
        input_gate = forget_gate = candidate = output_gate = filled(0)
        for row in range(width):
            input_gate += previous[0, row] * load(weights, (row, _INPUT, at))
            forget_gate += previous[0, row] * load(weights, (row, _FORGET, at))
            candidate += previous[0, row] * load(weights, (row, _CANDIDATE, at))
            output_gate += previous[0, row] * load(weights, (row, _OUTPUT, at))
        input_gate += load(by_node, (_INPUT, at)) + load(by_period, (_INPUT, at))
        forget_gate += load(by_node, (_FORGET, at)) + load(by_period, (_FORGET, at))
        candidate += load(by_node, (_CANDIDATE, at)) + load(by_period, (_CANDIDATE, at))
        output_gate += load(by_node, (_OUTPUT, at)) + load(by_period, (_OUTPUT, at))
        cell = sigmoid(forget_gate) * load(previous, (1, at)) + sigmoid(input_gate) * tanh(candidate)
        store(work.state, (label, 0, at), sigmoid(output_gate) * tanh(cell))
        store(work.state, (label, 1, at), cell)


@inline_kernel
def _attend(policy: Policy, work: Workspace, label: int, result: Floats) -> None:
    """Write the LSTM's output at `label`, plus its attention over the outputs along the path, to `result`."""
    width = LANES * len(policy.vectors)
    state = work.state
    weights = work.weights
    path = work.path
    count = 0
    earlier = label
    while policy.attention and earlier >= 0:
        similarity = filled(0)
        for at in range(0, width, LANES):
            similarity += load(state, (label, 0, at)) * load(state, (earlier, 0, at))
        weights[count] = lane_sum(similarity)
        path[count] = earlier
        count += 1
        earlier = work.parent[earlier]
    store(weights, (count,), filled(0))
    for step in range(0, count, LANES):  # outputs lie within ±1, so this can't overflow
        store(weights, (step,), exp(load(weights, (step,)) * policy.attention_scale))
    store(weights, (count,), filled(0))
    path[count] = label
    total = filled(1e-30)
    for step in range(0, count, LANES):
        total += load(weights, (step,))
    share = 1 / lane_sum(total)
    for at in range(0, width, LANES):
        even = odd = filled(0)  # two sums, so that one addition need not wait for the last
        for step in range(0, count, 2):
            even += weights[step] * load(state, (path[step], 0, at))
            odd += weights[step + 1] * load(state, (path[step + 1], 0, at))
        store(result, (at,), load(state, (label, 0, at)) + share * (even + odd))


@inline_kernel
def score_options(
    policy: Policy, context: RoutingContext, work: Workspace, label: int, count: int, destination: int, period: int
) -> None:
    """Write the probability of each of the `count` options in `work.arcs` to `work.chances`.

    They leave the end of the path so far, which is `label`. The search of `work` must be set to `destination`.
    """
    chances = work.chances
    if count < 2:
        chances[0] = 1
        return
    width = LANES * len(policy.vectors)
    state = work.vectors[0]  # g's
    shared = work.vectors[1]  # the part of h's hidden layer that is the same for every option
    node = work.node[label]
    regret_so_far = np.float64(work.regret[label])
    top = -np.inf
    _attend(policy, work, label, state)
    for at in range(0, width, LANES):
        of_the_trip = load(policy.destination_hidden, (destination, at)) + load(policy.period_hidden, (period, at))
        store(shared, (at,), of_the_trip + product(state, policy.from_state, width, at))
    for option in range(count):
        arc = work.arcs[option]
        outputs = policy.node_output[context.cch.graph.head[arc]]
        regret = work.regrets[option]
        describe_option(context, work.search, node, arc, destination, regret, regret_so_far, work.features)
        terms = filled(0)
        for at in range(0, width, LANES):
            hidden = load(shared, (at,)) + load(policy.arc_hidden, (arc, at))
            hidden += product(work.features, policy.from_features, _FEATURES, at)
            terms += load(state, (at,)) * load(outputs, (0, at)) + max(hidden, 0) * load(outputs, (1, at))
        chances[option] = (
            lane_sum(terms) + policy.arc_bias[arc] + policy.regret_weight * work.features[Feature.REGRET.value]
        )
        top = max(top, chances[option])

    # The softmax of the logits.
    total = 0.0
    for option in range(count):
        chances[option] = np.exp(chances[option] - top)
        total += chances[option]
    for option in range(count):
        chances[option] /= total

"""The generator, compiled: it draws whole days without torch, each from its own key."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, in_parallel, inline_kernel, keyed_uniform
from trajsim._support.vectors import LANES, load, padded, store
from trajsim.models.csgan.places import (
    ACTIONS,
    BACK,
    EMBEDDING,
    FIRST_RING,
    HEAD_WIDTH,
    HIDDEN,
    HOME,
    MOST_VISITS,
    QUERY_WIDTH,
    REACHES,
    RING_BOUNDS,
    RINGS,
    STAY,
    TO_EARLIER,
    TO_HOME,
    TO_NEAREST,
    Head,
)
from trajsim.models.layers import product, sigmoid, tanh

_DRAWS_PER_SLOT = 2 * ACTIONS  # one for the kind of move and one for the place, at each attempt
_GATES = 3 * HIDDEN
_Direction = tuple[np.float32, np.float32]  # east and north


class Sampler(NamedTuple):
    """The generator's weights, ready for drawing. `networks.Generator` says what each is, and `of` its shape."""

    xy: Floats  # (2, places)
    embedding: Floats  # this and the next four are each multiplied out to the GRU's reset, update and candidate gates
    slot: Floats  # with the gates' bias
    modality: Floats
    action: Floats
    visits: Floats  # the embedding of the number of distinct places so far
    from_state: Floats
    state_bias: Floats
    heads: Floats  # (HEAD_WIDTH, HIDDEN)
    head_bias: Floats
    targets: Floats
    linger: Floats
    reach: Floats
    popularity: Floats
    plain: bool

    @classmethod
    def of(cls, arrays: dict[str, Floats], xy: Floats, slots: int, modalities: int, *, plain: bool) -> "Sampler":
        """Check the `arrays` that `networks.sampler_arrays` gave for a generator, as kernels check no bounds.

        `xy` holds the places' positions, as (places, 2). Weights that do not fit raise a `ValueError`.
        """
        places = len(xy)
        shapes = {
            "embedding": (places, EMBEDDING),
            "slot": (slots, EMBEDDING),
            "modality": (modalities, EMBEDDING),
            "action": (ACTIONS, EMBEDDING),
            "visits": (MOST_VISITS + 1, EMBEDDING),
            "from_input": (EMBEDDING, _GATES),
            "from_state": (HIDDEN, _GATES),
            "input_bias": (_GATES,),
            "state_bias": (_GATES,),
            "heads": (HIDDEN, HEAD_WIDTH),
            "head_bias": (HEAD_WIDTH,),
            "targets": (places, HIDDEN if plain else QUERY_WIDTH),
            "linger": (places,),
            "reach": (len(REACHES), RINGS),
            "popularity": (places,),
        }
        weights = {name: np.ascontiguousarray(arrays[name], np.float32) for name in shapes}
        if not all(array.shape == shapes[name] and np.isfinite(array).all() for name, array in weights.items()):
            raise ValueError("the weights do not fit the places")
        from_input = weights.pop("from_input")
        weights |= {name: weights[name] @ from_input for name in ("embedding", "slot", "modality", "action", "visits")}
        weights["slot"] += weights.pop("input_bias")
        weights |= {"xy": xy.T, "heads": weights["heads"].T}
        if plain:  # the paper's generator is told of no moves and no visits
            weights |= {name: np.zeros_like(weights[name]) for name in ("action", "visits")}
        weights["from_state"] = padded(weights["from_state"])
        return cls(plain=plain, **{name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()})

    def complete(self, days: Ints, given: Ints, modality: Ints, keys: Ints) -> Ints:
        """Draw the rest of days that have begun.

        Args:
            days: Places, as (days, slots).
            given: How many of each day's first slots are kept.
            modality: The modality on which each day is conditioned.
            keys: A number for each day, which alone decides its random draws.

        Returns:
            A copy of `days`, with the other slots drawn anew.
        """
        days = days.astype(np.int64)
        given, modality, keys = np.array([given, modality, keys], np.int64)
        most_options = max(len(self.popularity), days.shape[1], ACTIONS)

        def draw(start: int, stop: int) -> None:
            rows = slice(start, stop)
            _draw_days(self, _Workspace.for_(most_options), days[rows], given[rows], modality[rows], keys[rows])

        in_parallel(draw, len(days))
        return days


class _Workspace(NamedTuple):
    """One thread's scratch arrays."""

    input_gates: Floats  # the input's share of the GRU's gates
    state_gates: Floats  # the state's share
    state: Floats
    head: Floats  # the generator's output; see `Head`
    scores: Floats  # per option
    squared: Floats  # per place, the squared distance from here
    options: Ints  # per option, its place
    visited: Ints  # per place, the last row that was there

    @classmethod
    def for_(cls, most_options: int) -> "_Workspace":
        return cls(
            input_gates=padded(np.zeros(_GATES)),
            state_gates=padded(np.zeros(_GATES)),
            state=np.empty(HIDDEN, np.float32),
            head=np.empty(HEAD_WIDTH, np.float32),
            scores=np.empty(most_options, np.float32),
            squared=np.empty(most_options, np.float32),
            options=np.full(most_options, -1),
            visited=np.full(most_options, -1),
        )


@inline_kernel
def _draw_days(sampler: Sampler, work: _Workspace, days: Ints, given: Ints, modality: Ints, keys: Ints) -> None:
    """Run the GRU along each day, and draw each place after the given ones. `count` is of distinct places."""
    for row in range(len(days)):
        day = days[row]
        count = as_int64(0)
        work.state[:] = 0
        for slot in range(len(day) - 1):
            action = _action(sampler, work, day, slot, row)
            count += work.visited[day[slot]] != row
            work.visited[day[slot]] = row
            _gru_step(sampler, work, day[slot], slot, modality[row], action, count)
            if slot + 1 >= given[row]:
                day[slot + 1] = _next_place(sampler, work, day, slot, row, count, keys[row])


@inline_kernel
def _action(sampler: Sampler, work: _Workspace, day: Ints, slot: int, row: int) -> int:
    """Give the kind of move that led to `slot`."""
    if slot == 0 or day[slot] == day[slot - 1]:
        return STAY
    if work.visited[day[slot]] == row:
        return HOME if day[slot] == day[0] else BACK
    return FIRST_RING + _ring(_squared_distance(sampler.xy, day[slot], day[slot - 1]))


@inline_kernel
def _ring(squared: np.float32) -> int:
    """Give the ring of a `squared` distance."""
    ring = 0
    for bound in RING_BOUNDS:
        ring += squared > bound
    return ring


@inline_kernel
def _squared_distance(xy: Floats, a: int, b: int) -> np.float32:
    east = xy[0, a] - xy[0, b]
    north = xy[1, a] - xy[1, b]
    return np.float32(east * east + north * north)


@inline_kernel
def _heading(xy: Floats, day: Ints, slot: int) -> _Direction:
    """Give the direction of the step that led to `slot`, or zeros after a stay."""
    here = day[slot]
    before = day[max(slot - 1, 0)]
    length = np.sqrt(max(_squared_distance(xy, here, before), np.float32(1)))
    return (xy[0, here] - xy[0, before]) / length, (xy[1, here] - xy[1, before]) / length


@inline_kernel
def _ahead(xy: Floats, here: int, place: int, heading: _Direction) -> np.float32:
    """Give how far a `place` lies from `here` in the direction of a `heading`."""
    return np.float32((xy[0, place] - xy[0, here]) * heading[0] + (xy[1, place] - xy[1, here]) * heading[1])


@inline_kernel
def _gru_step(
    sampler: Sampler, work: _Workspace, place: int, slot: int, modality: int, action: int, count: int
) -> None:
    """Take one step of the GRU, whose input is the sum of the slot's embeddings."""
    gates = work.input_gates
    state_gates = work.state_gates
    state = work.state
    count = min(count, MOST_VISITS)
    for at in range(0, _GATES, LANES):
        inputs = load(sampler.embedding, (place, at)) + load(sampler.slot, (slot, at))
        inputs += load(sampler.modality, (modality, at))
        store(gates, (at,), inputs + (load(sampler.action, (action, at)) + load(sampler.visits, (count, at))))
        store(state_gates, (at,), load(sampler.state_bias, (at,)) + product(state, sampler.from_state, HIDDEN, at))
    for at in range(0, HIDDEN, LANES):
        reset_gate = sigmoid(load(gates, (at,)) + load(state_gates, (at,)))
        update_gate = sigmoid(load(gates, (HIDDEN + at,)) + load(state_gates, (HIDDEN + at,)))
        candidate = tanh(load(gates, (2 * HIDDEN + at,)) + reset_gate * load(state_gates, (2 * HIDDEN + at,)))
        store(state, (at,), candidate + update_gate * (load(state, (at,)) - candidate))


@inline_kernel
def _pick(scores: Floats, count: int, quantile: float) -> int:
    """Draw one of the first `count` options by the softmax of their `scores`, which are overwritten."""
    top = scores[0]
    total = 0.0
    for option in range(count):
        top = scores[option] if scores[option] > top else top
    for option in range(count):
        scores[option] = np.exp(scores[option] - top)
        total += scores[option]
    option = 0
    remainder = quantile * total - scores[0]
    while remainder >= 0 and option < count - 1:
        option += 1
        remainder -= scores[option]
    return option


@inline_kernel
def _place_logit(sampler: Sampler, query: Floats, place: int) -> np.float32:
    """Give the popularity of `place`, plus the product of its vector with `query`."""
    total = sampler.popularity[place]
    target = sampler.targets[place]
    for at in range(len(target)):
        total += query[at] * target[at]
    return np.float32(total)


@inline_kernel
def _fill_head(sampler: Sampler, work: _Workspace, start: int, stop: int) -> None:
    """Work out the generator's output from the column `start` to before `stop`."""
    for column in range(start, stop):
        total = sampler.head_bias[column]
        for at in range(HIDDEN):
            total += sampler.heads[column, at] * work.state[at]
        work.head[column] = total


@inline_kernel
def _next_place(sampler: Sampler, work: _Workspace, day: Ints, slot: int, row: int, count: int, key: int) -> int:
    """Draw the place that follows `slot`: first a kind of move, and then a place of that kind."""
    head = work.head
    scores = work.scores
    draw = slot * _DRAWS_PER_SLOT
    if sampler.plain:
        for place in range(len(sampler.popularity)):
            scores[place] = _place_logit(sampler, work.state, place)
        return _pick(scores, len(sampler.popularity), keyed_uniform(key, draw))
    _fill_head(sampler, work, 0, ACTIONS)
    head[STAY] += sampler.linger[day[slot]]
    head[HOME] += sampler.reach[TO_HOME, _ring(_squared_distance(sampler.xy, day[slot], day[0]))]
    head[BACK] += sampler.reach[TO_NEAREST, _ring(_nearest_earlier(sampler.xy, day, slot))]
    away = day[slot] != day[0]
    if not away:
        head[HOME] = -np.inf
    if count <= 1 + away:  # it has been nowhere but at home and here
        head[BACK] = -np.inf
    for attempt in range(ACTIONS):  # a ring that holds no new place is struck out, and the draw repeated
        for action in range(ACTIONS):
            scores[action] = head[action]
        action = _pick(scores, as_int64(ACTIONS), keyed_uniform(key, draw + 2 * attempt))
        if action <= HOME:
            return as_int64(day[slot if action == STAY else 0])
        _fill_head(sampler, work, ACTIONS, HEAD_WIDTH)
        if action == BACK:
            found = _list_earlier(sampler, work, day, slot)
        else:
            found = _list_new(sampler, work, day, slot, row, action - FIRST_RING)
        if found:
            return as_int64(work.options[_pick(scores, found, keyed_uniform(key, draw + 2 * attempt + 1))])
        head[action] = -np.inf
    return as_int64(day[slot])


@inline_kernel
def _nearest_earlier(xy: Floats, day: Ints, slot: int) -> np.float32:
    """Give the squared distance to the nearest place of an earlier slot that was neither here nor at home."""
    least = np.float32(np.inf)
    for earlier in range(1, slot):
        if day[earlier] != day[slot] and day[earlier] != day[0]:
            least = min(least, _squared_distance(xy, day[earlier], day[slot]))
    return least


@inline_kernel
def _list_earlier(sampler: Sampler, work: _Workspace, day: Ints, slot: int) -> int:
    """Write an option for each earlier slot that was neither here nor at home, and give their number."""
    head = work.head
    heading = _heading(sampler.xy, day, slot)
    found = 0
    for earlier in range(1, slot):
        if day[earlier] != day[slot] and day[earlier] != day[0]:
            squared = _squared_distance(sampler.xy, day[earlier], day[slot])
            score = head[Head.BACK_DISTANCE.value] * np.log1p(squared) + sampler.reach[TO_EARLIER, _ring(squared)]
            arrival = day[earlier] != day[earlier - 1]
            score += head[Head.BACK_AGE.value] * np.log(slot - earlier) + head[Head.BACK_ARRIVAL.value] * arrival
            cosine = _ahead(sampler.xy, day[slot], day[earlier], heading) / np.sqrt(squared)
            score += head[Head.BACK_HEADING.value] * cosine
            work.options[found] = day[earlier]
            work.scores[found] = score
            found += 1
    return found


@inline_kernel
def _list_new(sampler: Sampler, work: _Workspace, day: Ints, slot: int, row: int, ring: int) -> int:
    """Write an option for each place in `ring` that the day has not visited, and give their number."""
    squared = work.squared
    found = 0
    inner = RING_BOUNDS[ring - 1] if ring else np.float32(0)
    outer = RING_BOUNDS[ring] if ring < len(RING_BOUNDS) else np.float32(np.inf)
    east = sampler.xy[0]
    north = sampler.xy[1]
    here_east = east[day[slot]]
    here_north = north[day[slot]]
    for place in range(len(east)):
        squared[place] = (east[place] - here_east) ** 2 + (north[place] - here_north) ** 2
    query = work.head[Head.QUERY.value :]
    one = np.float32(1)
    heading = _heading(sampler.xy, day, slot)
    for place in range(len(east)):
        if inner < squared[place] <= outer and work.visited[place] != row:
            nearness = work.head[Head.NEW_DISTANCE.value] * np.log(one + squared[place])
            nearness += work.head[Head.NEW_HOME_DISTANCE.value] * np.log(
                one + _squared_distance(sampler.xy, place, day[0])
            )
            ahead = work.head[Head.NEW_HEADING.value] * _ahead(sampler.xy, day[slot], place, heading)
            work.options[found] = place
            work.scores[found] = nearness + ahead / np.sqrt(squared[place]) + _place_logit(sampler, query, place)
            found += 1
    return found

"""The generator, compiled: it draws whole days without torch, each from its own key."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, as_int64, in_parallel, inline_kernel, keyed_uniform
from trajsim.models.csgan.places import (
    ACTIONS,
    AIM,
    BACK,
    EMBEDDING,
    FIRST_RING,
    HIDDEN,
    HOME,
    LEANINGS,
    MOST_VISITS,
    RING_BOUNDS,
    STAY,
)
from trajsim.models.layers import add_product, sigmoid, tanh

DRAWS_PER_SLOT = 2 * ACTIONS


class Sampler(NamedTuple):
    """`networks.Generator` says what each weight is."""

    xy: Floats  # (2, places)
    embedding: Floats
    slot: Floats
    modality: Floats
    action: Floats
    visits: Floats
    from_input: Floats
    from_state: Floats
    input_bias: Floats
    state_bias: Floats
    heads: Floats
    head_bias: Floats
    targets: Floats
    linger: Floats
    popularity: Floats
    plain: bool

    @classmethod
    def of(cls, arrays: dict[str, Floats], xy: Floats, slots: int, modalities: int, *, plain: bool) -> "Sampler":
        places = len(xy)
        outputs = ACTIONS + LEANINGS + AIM
        shapes = [(rows, EMBEDDING) for rows in (places, slots, modalities, ACTIONS, MOST_VISITS + 1)]
        shapes += [(EMBEDDING, 3 * HIDDEN), (HIDDEN, 3 * HIDDEN)]
        others = [
            (3 * HIDDEN,),
            (3 * HIDDEN,),
            (HIDDEN, outputs),
            (outputs,),
            (places, HIDDEN if plain else AIM),
            (places,),
            (places,),
        ]
        weights = [np.ascontiguousarray(arrays[name], np.float32) for name in cls._fields[1:-1]]
        if [each.shape for each in weights] != [*shapes, *others] or not all(np.isfinite(w).all() for w in weights):
            raise ValueError("the weights do not fit the places")
        return cls._make([np.ascontiguousarray(xy.T), *weights, plain])

    def days_from(self, first: Ints, slots: int, modality: Ints, keys: Ints) -> Ints:
        """(days, slots) of places, from each day's first."""
        return self.complete(np.repeat(first[:, None], slots, axis=1), np.ones_like(first), modality, keys)

    def complete(self, days: Ints, given: Ints, modality: Ints, keys: Ints) -> Ints:
        """`days`, (days, slots) of places, with all but each one's first `given` slots drawn anew."""
        days = days.astype(np.int64)
        (given, modality, keys) = (each.astype(np.int64) for each in (given, modality, keys))
        room = max(len(self.popularity), days.shape[1], ACTIONS)

        def work(start: int, stop: int) -> None:
            sizes = (EMBEDDING, 3 * HIDDEN, 3 * HIDDEN, HIDDEN, len(self.head_bias), room, room)
            work = _Work._make([*(np.empty(size, np.float32) for size in sizes), *np.full((2, room), -1)])
            _draw_days(self, work, days[start:stop], given[start:stop], modality[start:stop], keys[start:stop])

        in_parallel(work, len(days))
        return days


class _Work(NamedTuple):
    inputs: Floats
    input_gates: Floats
    state_gates: Floats
    state: Floats
    head: Floats
    scores: Floats  # per option
    squared: Floats  # per place, the squared distance from here
    options: Ints
    visited: Ints  # per place, the last row that was there


@inline_kernel
def _draw_days(sampler: Sampler, work: _Work, days: Ints, given: Ints, modality: Ints, keys: Ints) -> None:
    for row in range(len(days)):
        day = days[row]
        count = as_int64(0)
        work.state[:] = 0
        for slot in range(len(day) - 1):
            action = _action(sampler, work, day, slot, row)
            count += work.visited[day[slot]] != row
            work.visited[day[slot]] = row
            _advance(sampler, work, day[slot], slot, modality[row], action, count)
            if slot + 1 >= given[row]:
                day[slot + 1] = _next_place(sampler, work, day, slot, row, count, keys[row])


@inline_kernel
def _action(sampler: Sampler, work: _Work, day: Ints, slot: int, row: int) -> int:
    """The kind of move that led to `slot`."""
    if slot == 0 or day[slot] == day[slot - 1]:
        return STAY
    if work.visited[day[slot]] == row:
        return HOME if day[slot] == day[0] else BACK
    ring = 0
    squared = _squared(sampler.xy, day[slot], day[slot - 1])
    while ring < len(RING_BOUNDS) and squared > RING_BOUNDS[ring]:
        ring += 1
    return FIRST_RING + ring


@inline_kernel
def _squared(xy: Floats, a: int, b: int) -> np.float32:
    east = xy[0, a] - xy[0, b]
    north = xy[1, a] - xy[1, b]
    return np.float32(east * east + north * north)


@inline_kernel
def _advance(sampler: Sampler, work: _Work, place: int, slot: int, modality: int, action: int, count: int) -> None:
    """One step of the GRU."""
    inputs = work.inputs
    new = work.input_gates
    old = work.state_gates
    state = work.state
    count = min(count, MOST_VISITS)
    for at in range(EMBEDDING):
        inputs[at] = sampler.embedding[place, at] + sampler.slot[slot, at] + sampler.modality[modality, at]
    for at in range(0 if sampler.plain else EMBEDDING):
        inputs[at] += sampler.action[action, at] + sampler.visits[count, at]
    for at in range(3 * HIDDEN):
        new[at] = sampler.input_bias[at]
        old[at] = sampler.state_bias[at]
    add_product(new, inputs, sampler.from_input)
    add_product(old, state, sampler.from_state)
    for at in range(2 * HIDDEN):
        new[at] = sigmoid(new[at] + old[at])
    for at in range(HIDDEN):
        candidate = tanh(new[2 * HIDDEN + at] + new[at] * old[2 * HIDDEN + at])
        state[at] = candidate + new[HIDDEN + at] * (state[at] - candidate)


@inline_kernel
def _pick(scores: Floats, count: int, chance: float) -> int:
    """One of the first `count` options, by the softmax of their scores, which are overwritten."""
    top = scores[0]
    total = 0.0
    for option in range(count):
        top = scores[option] if scores[option] > top else top
    for option in range(count):
        scores[option] = np.exp(scores[option] - top)
        total += scores[option]
    option = 0
    left = chance * total - scores[0]
    while left >= 0 and option < count - 1:
        option += 1
        left -= scores[option]
    return option


@inline_kernel
def _attraction(sampler: Sampler, aim: Floats, place: int) -> np.float32:
    total = sampler.popularity[place]
    target = sampler.targets[place]
    for at in range(len(target)):
        total += aim[at] * target[at]
    return np.float32(total)


@inline_kernel
def _next_place(sampler: Sampler, work: _Work, day: Ints, slot: int, row: int, count: int, key: int) -> int:
    head = work.head
    scores = work.scores
    draw = slot * DRAWS_PER_SLOT
    if sampler.plain:
        for place in range(len(sampler.popularity)):
            scores[place] = _attraction(sampler, work.state, place)
        return _pick(scores, len(sampler.popularity), keyed_uniform(key, draw))
    for at in range(len(head)):
        head[at] = sampler.head_bias[at]
    add_product(head, work.state, sampler.heads)
    head[STAY] += sampler.linger[day[slot]]
    away = day[slot] != day[0]
    head[HOME], head[BACK] = head[HOME] if away else -np.inf, head[BACK] if count > 1 + away else -np.inf
    for attempt in range(ACTIONS):  # a ring that holds no new place is struck out, and the draw repeated
        for action in range(ACTIONS):
            scores[action] = head[action]
        action = _pick(scores, as_int64(ACTIONS), keyed_uniform(key, draw + 2 * attempt))
        if action <= HOME:
            return as_int64(day[slot if action == STAY else 0])
        found = (
            _list_earlier(sampler, work, day, slot)
            if action == BACK
            else _list_new(sampler, work, day, slot, row, action)
        )
        if found:
            return as_int64(work.options[_pick(scores, found, keyed_uniform(key, draw + 2 * attempt + 1))])
        head[action] = -np.inf
    return as_int64(day[slot])


@inline_kernel
def _list_earlier(sampler: Sampler, work: _Work, day: Ints, slot: int) -> int:
    leaning = work.head[ACTIONS:]
    found = 0
    for earlier in range(1, slot):
        if day[earlier] != day[slot] and day[earlier] != day[0]:
            score = leaning[0] * np.log1p(_squared(sampler.xy, day[earlier], day[slot]))
            score += leaning[1] * np.log(slot - earlier) + leaning[2] * (day[earlier] != day[earlier - 1])
            work.options[found] = day[earlier]
            work.scores[found] = score
            found += 1
    return found


@inline_kernel
def _list_new(sampler: Sampler, work: _Work, day: Ints, slot: int, row: int, action: int) -> int:
    ring = action - FIRST_RING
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
    leaning = work.head[ACTIONS + 3 :]
    aim = work.head[ACTIONS + LEANINGS :]
    one = np.float32(1)
    for place in range(len(east)):
        if inner < squared[place] <= outer and work.visited[place] != row:
            nearness = leaning[0] * np.log(one + squared[place])
            nearness += leaning[1] * np.log(one + _squared(sampler.xy, place, day[0]))
            work.options[found] = place
            work.scores[found] = nearness + _attraction(sampler, aim, place)
            found += 1
    return found

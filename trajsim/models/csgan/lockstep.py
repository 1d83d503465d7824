"""Sampling for a GPU: all the days of a batch take each slot together, in torch.

It draws as `sampling.py` does and with the same random numbers, so it gives the same days, but for the rare draw that
rounding tips over. Shapes: B days, P places.
"""

import threading

import numpy as np
import torch
from torch import Tensor

from trajsim.arrays import Ints
from trajsim.models.csgan.places import (
    ACTIONS,
    BACK,
    FIRST_RING,
    HIDDEN,
    HOME,
    LEANINGS,
    MOST_VISITS,
    RING_BOUNDS,
    STAY,
)
from trajsim.models.csgan.sampling import DRAWS_PER_SLOT, Sampler
from trajsim.models.torch_tools import keyed_uniforms, pick, rows_at_once

_BYTES_PER_DAY_AND_PLACE = 64
_BYTES_PER_DAY = 20_000


class Lockstep:
    """A sampler on a torch device."""

    def __init__(self, sampler: Sampler, device: torch.device) -> None:
        self.device, self.plain, self._lock = device, sampler.plain, threading.Lock()
        self.weights = {name: torch.tensor(getattr(sampler, name), device=device) for name in Sampler._fields[:-1]}
        self.rings = torch.tensor(RING_BOUNDS, device=device)

    def days_from(self, first: Ints, slots: int, modality: Ints, keys: Ints) -> Ints:
        """(days, slots) of places, from each day's first."""
        parts = [np.empty((0, slots), np.int64)]
        with self._lock, torch.inference_mode():
            places = len(self.weights["popularity"])
            size = rows_at_once(self.device, _BYTES_PER_DAY + _BYTES_PER_DAY_AND_PLACE * places)
            for start in range(0, len(keys), size):
                columns = np.stack([each[start : start + size].astype(np.int64) for each in (first, modality, keys)])
                parts.append(self._draw(slots, *torch.tensor(columns, device=self.device)).cpu().numpy())
        return np.concatenate(parts)

    def _draw(self, slots: int, first: Tensor, modality: Tensor, keys: Tensor) -> Tensor:
        weights, rows = self.weights, torch.arange(len(keys), device=self.device)
        day, action, count = first[:, None], torch.full_like(first, STAY), torch.zeros_like(first)
        state = torch.zeros(len(keys), HIDDEN, device=self.device)
        visited = torch.zeros(len(keys), len(weights["popularity"]), dtype=torch.bool, device=self.device)
        for slot in range(slots - 1):
            here = day[:, slot]
            count, visited[rows, here] = count + ~visited[rows, here], True
            inputs = weights["embedding"][here] + weights["slot"][slot] + weights["modality"][modality]
            if not self.plain:
                inputs = inputs + weights["action"][action] + weights["visits"][count.clamp(max=MOST_VISITS)]
            new = inputs @ weights["from_input"] + weights["input_bias"]
            old = state @ weights["from_state"] + weights["state_bias"]
            reset, keep = (new + old)[:, : 2 * HIDDEN].sigmoid().chunk(2, dim=1)
            candidate = (new[:, 2 * HIDDEN :] + reset * old[:, 2 * HIDDEN :]).tanh()
            state = candidate + keep * (state - candidate)
            if self.plain:
                after = pick(self._attraction(state), keyed_uniforms(keys, slot * DRAWS_PER_SLOT))
            else:
                after, action = self._move(day, state, visited, count, keys)
            day = torch.cat([day, after[:, None]], dim=1)
        return day

    def _attraction(self, aim: Tensor) -> Tensor:
        return self.weights["popularity"] + aim @ self.weights["targets"].T

    def _squared(self, these: Tensor, those: Tensor | None = None) -> Tensor:
        """From each of B places, the squared distance to its row of `those`, or to every place."""
        xy = self.weights["xy"]
        return (xy[:, these, None] - (xy[:, None] if those is None else xy[:, those])).square().sum(dim=0)

    def _move(self, day: Tensor, state: Tensor, visited: Tensor, count: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The next place, and the kind of move that leads there."""
        here, home, draw = day[:, -1], day[:, 0], (day.shape[1] - 1) * DRAWS_PER_SLOT
        head = state @ self.weights["heads"] + self.weights["head_bias"]
        head[:, STAY] += self.weights["linger"][here]
        head[:, HOME].masked_fill_(here == home, -torch.inf)
        head[:, BACK].masked_fill_(count <= 1 + (here != home), -torch.inf)
        after, action, waiting = here.clone(), torch.full_like(here, STAY), torch.arange(len(here), device=self.device)
        for attempt in range(ACTIONS):  # a ring that holds no new place is struck out, and the draw repeated
            kind = pick(head[waiting, :ACTIONS], keyed_uniforms(keys[waiting], draw + 2 * attempt))
            action[waiting], after[waiting] = kind, torch.where(kind == HOME, home[waiting], here[waiting])
            back, new = waiting[kind == BACK], waiting[kind >= FIRST_RING]
            chance = keyed_uniforms(keys, draw + 2 * attempt + 1)
            after[back] = day[back, pick(self._earlier(day[back], head[back, ACTIONS:]), chance[back])]
            scores = self._new(day[new], head[new, ACTIONS:], visited[new], action[new] - FIRST_RING)
            found = scores.isfinite().any(dim=1)
            after[new[found]], waiting = pick(scores, chance[new])[found], new[~found]
            if not len(waiting):
                break
            head[waiting, action[waiting]] = -torch.inf
        return after, action

    def _earlier(self, day: Tensor, leaning: Tensor) -> Tensor:
        """(B, slots so far): the score of going back to each slot's place."""
        ago = torch.arange(day.shape[1] - 1, -1, -1, device=self.device)
        scores = leaning[:, :1] * self._squared(day[:, -1], day).log1p() + leaning[:, 1:2] * ago.log()
        scores = scores + leaning[:, 2:3] * (day != day.roll(1, dims=1))
        return scores.masked_fill((day == day[:, -1:]) | (day == day[:, :1]), -torch.inf)

    def _new(self, day: Tensor, leaning: Tensor, visited: Tensor, ring: Tensor) -> Tensor:
        """(B, P): the score of each place in the ring that the day has not yet visited."""
        squared = self._squared(day[:, -1])
        scores = leaning[:, 3:4] * squared.log1p() + leaning[:, 4:5] * self._squared(day[:, 0]).log1p()
        outside = torch.bucketize(squared, self.rings) != ring[:, None]
        return (scores + self._attraction(leaning[:, LEANINGS:])).masked_fill(visited | outside, -torch.inf)

"""Sampling for a GPU: all the trips of a batch take each step together, in torch.

It is the walk of `decoding.py` with the same random numbers, so it gives the same routes, but for the rare draw that
rounding tips over. Shapes: B trips still under way, K options at most, T steps so far, W the width.
"""

import threading
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trajsim.arrays import Array, Ints
from trajsim.models.torch_tools import keyed_uniforms, pick, rows_at_once
from trajsim.models.tstrajgen.choices import MOST_REGRET_S, REGRET, REGRET_UNIT_S
from trajsim.models.tstrajgen.decoding import ATTEMPTS, Router
from trajsim.models.tstrajgen.policy import Policy
from trajsim.network.hierarchy import Climb
from trajsim.network.paths import Paths
from trajsim.ragged import offsets_of, row_of

_BYTES_PER_TRIP_AND_NODE = 8  # its cost to go, its mark, and room to work
_BYTES_PER_TRIP = 200_000  # its states so far


class _Walkers(NamedTuple):
    """One row for each trip still under way."""

    row: Tensor  # in the batch
    node: Tensor
    destination: Tensor
    period: Tensor
    key: Tensor
    regret: Tensor  # summed from the origin
    cell: Tensor  # (B, W)
    outputs: Tensor  # (B, T + 1, W): zeros, then the LSTM's output at each step


class Lockstep:
    """A router on a torch device. Its `sample` stands in for the router's own."""

    def __init__(self, router: Router, device: torch.device) -> None:
        self.router, self.device, self._lock = router, device, threading.Lock()
        priced, graph = router.terrain.priced, router.terrain.priced.graph
        self.weights = {name: self._tensor(getattr(router.policy, name)) for name in Policy._fields[:-2]}
        self.rank, self.head, self.cost = map(self._tensor, (priced.rank, graph.head, priced.cost))
        self.xy = self._tensor(router.terrain.end_xy)
        arcs = graph.first[:-1, None] + np.arange(np.diff(graph.first).max())
        self.is_arc = self._tensor(arcs < graph.first[1:, None])  # (nodes, K)
        self.arcs = self._tensor(np.minimum(arcs, len(graph.head) - 1))
        depth = np.zeros(graph.nodes, np.int64)
        for node in np.flatnonzero(priced.parent >= 0)[::-1]:
            depth[node] = depth[priced.parent[node]] + 1
        self.up, self.down = (self._by_depth(climb, depth) for climb in (priced.up, priced.down))

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array.astype(np.int64) if array.dtype.kind in "iu" else array, device=self.device)

    def _by_depth(self, climb: Climb, depth: Ints) -> list[list[Tensor]]:
        """The shortcuts' lower ends, higher ends and costs, in groups by the depth of the lower end."""
        lower = row_of(climb.first.astype(np.int64))
        order = np.argsort(depth[lower], kind="stable")
        sizes = np.unique(depth[lower], return_counts=True)[1].tolist()
        columns = (torch.split(self._tensor(each[order, None]), sizes) for each in (lower, climb.higher, climb.cost))
        return [list(group) for group in zip(*columns, strict=True)]

    def sample(self, origins: Ints, destinations: Ints, period: Ints, key: Ints) -> Paths:
        """The few walks that wall themselves in are left to the router, which tries them again."""
        columns, parts = (origins, destinations, period, key), [Paths.empty(0)]
        with self._lock, torch.inference_mode():
            size = rows_at_once(self.device, _BYTES_PER_TRIP + _BYTES_PER_TRIP_AND_NODE * len(self.rank))
            for start in range(0, len(key), size):
                parts.append(self._walk(*(self._tensor(column[start : start + size]) for column in columns)))
        stuck = np.flatnonzero((paths := Paths.concat(parts)).sizes == 0)
        return paths.with_rows(stuck, self.router.sample(*(column[stuck] for column in columns)))

    def _costs_to_go(self, destination: Tensor) -> Tensor:
        """(ranks, trips), by one sweep up the hierarchy and one down. Nodes of one depth share no shortcut."""
        table = torch.full((len(self.rank), len(destination)), torch.inf, device=self.device)
        table[self.rank[destination], torch.arange(len(destination), device=self.device)] = 0
        for lower, higher, cost in reversed(self.down):
            table.scatter_reduce_(0, higher.expand(-1, len(destination)), table[lower[:, 0]] + cost, "amin")
        for lower, higher, cost in self.up:
            table.scatter_reduce_(0, lower.expand(-1, len(destination)), table[higher[:, 0]] + cost, "amin")
        return table

    def _walk(self, origin: Tensor, destination: Tensor, period: Tensor, key: Tensor) -> Paths:
        to_go, trips, width = self._costs_to_go(destination), len(key), len(self.weights["from_state"])
        visited, arrived = torch.zeros_like(to_go, dtype=torch.bool), origin == destination
        zeros, rows = to_go.new_zeros(trips, width), torch.arange(trips, device=self.device)
        now = _Walkers(rows, origin, destination, period, key, zeros[:, 0], zeros, zeros[:, None])
        going, steps = ~arrived, [torch.stack([rows, origin])]
        while len(kept := going.nonzero()[:, 0]):
            now = self._entered(_Walkers._make(column[kept] for column in now) if len(kept) < len(going) else now)
            visited[self.rank[now.node], now.row] = True
            arcs = self.arcs[now.node]  # (B, K)
            after = self.rank[self.head[arcs]], now.row[:, None]
            total = self.cost[arcs] + to_go[after]
            allowed = self.is_arc[now.node] & ~visited[after] & total.isfinite()
            regret = torch.where(allowed, total - to_go[self.rank[now.node], now.row][:, None], 0).clamp(min=0)
            logits = self._logits(now, arcs, self._features(now, arcs, regret, to_go[after]))
            chance = keyed_uniforms(now.key, (len(steps) - 1) * ATTEMPTS)
            option = pick(logits.masked_fill(~allowed, -torch.inf), chance)[:, None]
            node, moved = self.head[arcs.gather(1, option)[:, 0]], allowed.any(dim=1)
            now = now._replace(node=node, regret=now.regret + regret.gather(1, option)[:, 0])
            arrived[now.row], going = moved & (node == now.destination), moved & (node != now.destination)
            steps.append(torch.stack([now.row, node]))
        row, node = torch.cat(steps, dim=1)
        row, node = row[arrived[row]], node[arrived[row]]
        sizes = torch.bincount(row, minlength=trips).cpu().numpy()
        return Paths(node[row.argsort(stable=True)].int().cpu().numpy(), offsets_of(sizes))

    def _entered(self, now: _Walkers) -> _Walkers:
        """The LSTM's step, as in `policy.enter`."""
        inputs = torch.cat([self.weights["node_input"][now.node], now.outputs[:, -1]], dim=1)
        gates = self.weights["period_gates"][now.period] + inputs @ self.weights["gates"]
        admit, keep, news, show = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * now.cell + admit.sigmoid() * news.tanh()
        return now._replace(cell=cell, outputs=torch.cat([now.outputs, (show.sigmoid() * cell.tanh())[:, None]], dim=1))

    def _features(self, now: _Walkers, arcs: Tensor, regret: Tensor, to_go: Tensor) -> Tensor:
        """(B, K, FEATURES), as in `choices.describe_option`."""
        here = self.xy[now.node][:, None]
        ahead, step = (self.xy[now.destination][:, None] - here).float(), (self.xy[self.head[arcs]] - here).float()
        left = (ahead - step).norm(dim=2)
        (east, north), (step_east, step_north) = (
            (way / (way.norm(dim=2, keepdim=True) + 1)).unbind(2) for way in (ahead, step)
        )
        regret, so_far = regret.clamp(max=MOST_REGRET_S), now.regret[:, None]
        features = (
            regret / REGRET_UNIT_S,
            regret / (regret + 3),
            regret / (regret + 20),
            regret / (regret + to_go / 10 + 3),
            2 * to_go / (to_go + 200) - 1,
            2 * left / (left + 2000) - 1,
            200 / (left + 200),
            east * step_east + north * step_north,
            north * step_east - east * step_north,
            east,
            north,
            so_far / (so_far + 30),
        )
        return torch.stack([each.expand_as(regret) for each in features], dim=2)

    def _logits(self, now: _Walkers, arcs: Tensor, features: Tensor) -> Tensor:
        """(B, K), as in `policy.weigh_options`."""
        weights, state, earlier = self.weights, now.outputs[:, -1], now.outputs[:, 1:]
        if self.router.policy.attention:
            likeness = (earlier @ state[:, :, None]) / state.shape[1] ** 0.5  # (B, T, 1)
            state = state + (likeness.softmax(dim=1).mT @ earlier)[:, 0]
        shared = weights["destination_hidden"][now.destination] + weights["period_hidden"][now.period]
        hidden = (shared + state @ weights["from_state"])[:, None] + weights["arc_hidden"][arcs]
        hidden = (hidden + features @ weights["from_features"]).relu()  # (B, K, W)
        for_state, for_hidden = weights["node_output"][self.head[arcs]].chunk(2, dim=2)
        fit = (state[:, None] * for_state + hidden * for_hidden).sum(dim=2)
        return fit + weights["arc_bias"][arcs] + self.router.policy.regret_weight * features[:, :, REGRET]

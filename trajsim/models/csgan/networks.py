"""The generator and discriminator, in torch, for training. `sampling.py` is the generator, compiled.

Shapes: B days of T slots, Q places, M moves.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trajsim._support import Ints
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
    Places,
)
from trajsim.models.layers import position_code
from trajsim.models.torch_tools import as_arrays
from trajsim.models.weights import Arrays

_DROPOUT = 0.2
_MASKED = -1e4
_WAVES = 12
_REACH_GAIN = 4.0  # a ring out of reach needs a large weight, which few updates would not arrive at


class PlaceEmbedding(nn.Module):
    """e(·): a learned vector for each place, on top of one that varies smoothly over the map."""

    code: Tensor

    def __init__(self, places: Places, width: int) -> None:
        super().__init__()
        self.register_buffer("code", torch.from_numpy(position_code(places.xy)).float(), persistent=False)
        self.place_table = nn.Parameter(torch.zeros(len(places.cells), width))
        self.smooth = nn.Linear(self.code.shape[1], width)

    def forward(self) -> Tensor:
        """Give every place's vector, as (Q, width)."""
        vectors: Tensor = self.place_table + self.smooth(self.code)
        return vectors


class Generator(nn.Module):
    """Eq. 3 to 5: a GRU over the day so far, and z(·), which chooses the next slot's place.

    z(·) first chooses a kind of move: to stay, to go home, to go back to an earlier place, or to go to a new place
    in one of some rings of distance. It then chooses the place among those that fit.
    A return is weighed by its ring too, so a day seldom gets home from farther than real days do within a slot.

    Args:
        places: The places that it can choose.
        slots: The slots of a day.
        modalities: How many modalities it is conditioned on; 1 if it is not conditional.
        visits: The real arrivals at each place, from which its popularity starts.
        plain: Whether z(·) is the paper's softmax over all places instead.
    """

    xy: Tensor
    rings: Tensor

    def __init__(self, places: Places, slots: int, modalities: int, visits: Ints, *, plain: bool) -> None:
        super().__init__()
        self.places = places
        self.plain = plain
        self.register_buffer("xy", torch.from_numpy(places.xy), persistent=False)
        self.register_buffer("rings", torch.from_numpy(RING_BOUNDS), persistent=False)
        self.embedding = PlaceEmbedding(places, EMBEDDING)
        sizes = {"slot": slots, "modality": modalities, "action": ACTIONS, "count": MOST_VISITS + 1}
        self.context = nn.ParameterDict({name: torch.zeros(size, EMBEDDING) for name, size in sizes.items()})
        # The slots begin as waves over the day. From zeros, the hours would be the last thing that is learned.
        angle = torch.linspace(0, torch.pi, slots)[:, None] * torch.arange(1, _WAVES + 1)
        self.context["slot"].data[:, :_WAVES] = angle.cos()
        self.gru = nn.GRU(EMBEDDING, HIDDEN, batch_first=True)
        self.heads = nn.Linear(HIDDEN, HEAD_WIDTH)
        self.targets = PlaceEmbedding(places, HIDDEN if plain else QUERY_WIDTH)
        self.linger = nn.Parameter(torch.zeros(len(places.cells)))  # added to the logit of staying there
        self.reach = nn.Parameter(torch.zeros(len(REACHES), RINGS))  # added to the logit of a return
        self.popularity = nn.Parameter(torch.from_numpy(np.log(visits + 0.3)).float())

    def _states(self, days: Tensor, modality: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The GRU's state after each slot but the last, (B, T - 1, HIDDEN); and each slot's action and count."""
        action, count = (torch.from_numpy(each).to(days.device) for each in self.places.actions(days.cpu().numpy()))
        context = self.context
        inputs = F.dropout(F.embedding(days, self.embedding()), _DROPOUT, self.training)
        inputs = inputs + context["slot"] + F.embedding(modality, context["modality"])[:, None]
        if not self.plain:
            inputs = inputs + F.embedding(action, context["action"])
            inputs = inputs + F.embedding(count.clamp(max=MOST_VISITS), context["count"])
        return F.dropout(self.gru(inputs[:, :-1])[0], _DROPOUT, self.training), action, count

    def forward(self, days: Tensor, modality: Tensor, *, kinds_only: bool = False) -> Tensor:
        """Give the log probability, (B, T - 1), of each place of `days` after the first, given `modality`, (B,).

        With `kinds_only`, it is that of the kind of move, wherever it leads.
        """
        states, action, count = self._states(days, modality)
        if self.plain:
            return self._plain(states).gather(2, days[:, 1:, None])[:, :, 0]
        heads = self.heads(states)  # (B, T - 1, HEAD_WIDTH)
        action = action[:, 1:]
        total = self._actions(heads, days, count).gather(2, action[:, :, None])[:, :, 0]
        if kinds_only:
            return total
        # Staying and going home fix the place. The other kinds add the log probability of theirs.
        row, slot = torch.nonzero(action == BACK, as_tuple=True)
        fits = days[row] == days[row, slot + 1, None]
        back = self._earlier(heads, days, row, slot).masked_fill(~fits, _MASKED).logsumexp(1)
        total = total.index_put((row, slot), back, accumulate=True)
        row, slot = torch.nonzero(action >= FIRST_RING, as_tuple=True)
        # Only the places in a move's ring compete, and those are few of all the places.
        fits = self._rings(days, row, slot) == (action[row, slot, None] - FIRST_RING).to(torch.int8)
        move, place = torch.nonzero(fits, as_tuple=True)
        scores = self._new(heads, days, row, slot, move, place)
        zeros = scores.new_zeros(len(row))
        scores = scores - zeros.scatter_reduce(0, move, scores.detach(), "amax", include_self=False)[move]
        chosen = zeros.index_add(0, move, scores * (place == days[row, slot + 1][move]))
        return total.index_put((row, slot), chosen - zeros.index_add(0, move, scores.exp()).log(), accumulate=True)

    @torch.no_grad()
    def next_place(self, days: Tensor, modality: Tensor) -> Tensor:
        """Give the probability, (B, T - 1, Q), of every place after each slot of `days`, given `modality`, (B,)."""
        states, _, count = self._states(days, modality)
        if self.plain:
            return self._plain(states).exp()
        heads = self.heads(states)
        kind = self._actions(heads, days, count).exp().flatten(0, 1)
        row, slot = torch.nonzero(torch.ones_like(days[:, 1:]), as_tuple=True)
        ring = self._rings(days, row, slot).long()
        move, place = (torch.arange(size, device=days.device) for size in ring.shape)
        scores = self._new(heads, days, row, slot, move[:, None], place).masked_fill(ring < 0, _MASKED)
        weight = (scores - scores.amax(1, keepdim=True)).clamp(min=-60).exp() * (ring >= 0)
        ring = ring.clamp(min=0)
        in_ring = weight.new_zeros(len(row), RINGS).scatter_add(1, ring, weight)
        probability = weight * (kind[:, FIRST_RING:] / in_ring.clamp(min=1e-30)).gather(1, ring)
        probability.scatter_add_(1, days[row], kind[:, BACK, None] * self._earlier(heads, days, row, slot).exp())
        probability.scatter_add_(1, torch.stack([days[row, slot], days[row, 0]], 1), kind[:, [STAY, HOME]])
        return probability.view(len(days), -1, len(self.xy))

    def _plain(self, states: Tensor) -> Tensor:
        """(B, T - 1, Q): the log probability of each place, by one softmax."""
        return F.linear(states, self.targets(), self.popularity).log_softmax(2)

    def _actions(self, heads: Tensor, days: Tensor, count: Tensor) -> Tensor:
        """(B, T - 1, ACTIONS): the log probability of each kind of move."""
        away = days[:, :-1] != days[:, :1]
        impossible = torch.zeros_like(heads[:, :, :ACTIONS], dtype=torch.bool)
        impossible[:, :, HOME] = ~away
        impossible[:, :, BACK] = count[:, :-1] <= 1 + away
        linger = F.pad(self.linger[days[:, :-1], None], (STAY, ACTIONS - STAY - 1))
        ring = torch.from_numpy(self.places.rings_of_returns(days[:, :-1].cpu().numpy())).to(days.device)
        reach = F.pad(_REACH_GAIN * self.reach[[TO_HOME, TO_NEAREST], ring], (HOME, ACTIONS - BACK - 1))
        return (heads[:, :, :ACTIONS] + linger + reach).masked_fill(impossible, _MASKED).log_softmax(2)

    def _earlier(self, heads: Tensor, days: Tensor, row: Tensor, slot: Tensor) -> Tensor:
        """(M, T): the log probability of going back to the place of each earlier slot."""
        day = days[row]
        here = days[row, slot, None]
        ago = slot[:, None] - torch.arange(days.shape[1], device=days.device)
        offset = self.xy[day] - self.xy[here]
        squared = offset.square().sum(2)
        cosine = (offset * self._heading(days, row, slot)[:, None]).sum(2) * squared.clamp(min=1).rsqrt()
        # (M, T, 4), in the order of their coefficients in `Head`
        features = torch.stack([squared.log1p(), ago.clamp(min=1).log(), (day != day.roll(1, 1)).float(), cosine], 2)
        scores = (features * heads[row, slot, None, Head.BACK_DISTANCE : Head.BACK_HEADING + 1]).sum(2)
        scores = scores + _REACH_GAIN * self.reach[TO_EARLIER, torch.bucketize(squared, self.rings)]
        return scores.masked_fill((ago <= 0) | (day == here) | (day == day[:, :1]), _MASKED).log_softmax(1)

    def _heading(self, days: Tensor, row: Tensor, slot: Tensor) -> Tensor:
        """(M, 2): the direction of the step before each move, or zeros after a stay."""
        return F.normalize(self.xy[days[row, slot]] - self.xy[days[row, (slot - 1).clamp(min=0)]])

    def _rings(self, days: Tensor, row: Tensor, slot: Tensor) -> Tensor:
        """(M, Q): the ring of each place around the start of each move, or -1 if the day has been there."""
        starts, which = torch.unique(days[row, slot], return_inverse=True)
        squared = torch.add(*((axis - axis[starts, None]).square() for axis in self.xy.T))
        past = torch.arange(days.shape[1], device=days.device) <= slot[:, None]
        visited = torch.where(past, days[row], days[row, :1])
        return torch.bucketize(squared, self.rings).to(torch.int8)[which].scatter_(1, visited, -1)

    def _new(self, heads: Tensor, days: Tensor, row: Tensor, slot: Tensor, move: Tensor, place: Tensor) -> Tensor:
        """Give the score of each `place` as the new one of its `move`, which is one of M. The two are broadcast."""
        head = heads[row, slot]  # (M, HEAD_WIDTH)
        here = self.xy[days[row, slot]]
        heading = self._heading(days, row, slot)

        def offsets_from(start: Tensor) -> list[Tensor]:
            """Give how far each place lies east and north of the `start`, (M, 2), of its move."""
            return [self.xy[:, axis][place] - start[:, axis][move] for axis in (0, 1)]

        east, north = offsets_from(here)
        from_here = east.square() + north.square()
        from_home = torch.add(*map(torch.square, offsets_from(self.xy[days[row, 0]])))
        ahead = heading[:, 0][move] * east + heading[:, 1][move] * north
        scores = F.linear(head[:, Head.QUERY :], self.targets(), self.popularity)[move, place]
        scores = scores + head[:, Head.NEW_DISTANCE][move] * from_here.log1p()
        scores = scores + head[:, Head.NEW_HOME_DISTANCE][move] * from_home.log1p()
        return scores + head[:, Head.NEW_HEADING][move] * ahead * from_here.clamp(min=1).rsqrt()


class Discriminator(nn.Module):
    """Eq. 6: a bidirectional GRU and dense layers, into the k modalities and one more class for generated days."""

    def __init__(self, places: Places, modalities: int) -> None:
        super().__init__()
        self.places = places
        self.embedding = PlaceEmbedding(places, EMBEDDING)
        self.action = nn.Embedding(ACTIONS, EMBEDDING)  # so that it need not learn the map to see distances
        self.gru = nn.GRU(EMBEDDING, HIDDEN, batch_first=True, bidirectional=True)
        self.classes = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(2 * HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, modalities + 1)
        )

    def forward(self, days: Tensor) -> Tensor:
        """Give the logits, (B, k + 1), of the classes of `days`."""
        action = torch.from_numpy(self.places.actions(days.cpu().numpy())[0]).to(days.device)
        logits: Tensor = self.classes(self.gru(F.embedding(days, self.embedding()) + self.action(action))[0].mean(1))
        return logits

    @torch.no_grad()
    def reward(self, days: Tensor, modality: Tensor | None) -> Tensor:
        """Give the reward, (B,), of each of `days`.

        It is the probability of the day's own `modality`; or, if that is None, of any real class (eq. 7).
        """
        probability = torch.cat([self(some).softmax(1) for some in torch.split(days, 1024)])
        return 1 - probability[:, -1] if modality is None else probability.gather(1, modality[:, None])[:, 0]


@torch.no_grad()
def sampler_arrays(generator: Generator) -> Arrays:
    """Copy the weights of `generator` that `sampling.Sampler` needs, under the sampler's names."""
    gru = generator.gru
    context = generator.context
    weights = {
        "embedding": generator.embedding(),
        **{name: context[name] for name in ("slot", "modality", "action")},
        "visits": context["count"],
        "from_input": gru.weight_ih_l0.T,
        "from_state": gru.weight_hh_l0.T,
        "input_bias": gru.bias_ih_l0,
        "state_bias": gru.bias_hh_l0,
        "heads": generator.heads.weight.T,
        "head_bias": generator.heads.bias,
        "targets": generator.targets(),
        "linger": generator.linger,
        "reach": _REACH_GAIN * generator.reach,
        "popularity": generator.popularity,
    }
    return as_arrays(weights)

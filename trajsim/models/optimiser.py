"""Gradient descent by AdamW, for networks with a table of weights for each road or place."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import reduce

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from trajsim._support.compiled import thread_limit
from trajsim.models.weights import Arrays

_SETTINGS = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-6, "amsgrad": False, "maximize": False, "fused": True}


class Optimiser:
    """Trains a `module` at some learning `rate`. The weight `decay` acts on the tables, whose names end in `_table`.

    It calls torch's AdamW as a function, since torch's classes first import its compiler, which takes over a second.
    """

    def __init__(self, module: nn.Module, rate: float, decay: float) -> None:
        self.rate = rate
        self._decay = decay
        self._parameters = dict(module.named_parameters())
        self._state = {
            name: (torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(()))  # two moments, and the steps
            for name, each in self._parameters.items()
        }
        self._dense: dict[str, Tensor] = {}  # for each sparse gradient, zeros in which to add up its rows

    def descend(self, loss: Tensor) -> None:
        """Take one step down the gradient of a `loss`."""
        self.descend_together([lambda: loss], None)

    def descend_together(self, losses: Sequence[Callable[[], Tensor | None]], pool: Executor | None) -> None:
        """Take one step down the sum of some `losses`. A `pool` works them out side by side, and shares the step."""
        parameters = list(self._parameters.values())
        each = pool.map if pool else map

        def gradients(loss: Callable[[], Tensor | None]) -> Sequence[Tensor | None]:
            with thread_limit(1):
                value = loss()
            return [] if value is None else torch.autograd.grad(value, parameters, allow_unused=True)

        parts: dict[str, list[Tensor]] = {}
        for of_a_loss in each(gradients, losses):
            for name, gradient in zip(self._parameters, of_a_loss, strict=False):
                if gradient is not None:
                    parts.setdefault(name, []).append(gradient)
        tables = [{name: own} for name, own in parts.items() if name.endswith("_table")]
        others = {name: own for name, own in parts.items() if not name.endswith("_table")}
        list(each(self._step, [*tables, others], [*(self._decay for _ in tables), 0.0]))

    @torch.no_grad()
    def _step(self, parts: dict[str, list[Tensor]], decay: float) -> None:
        """Move some parameters by the sum of the `parts` of their gradients, with this weight `decay`."""
        if not parts:
            return
        gradients = [self._sum(name, own) for name, own in parts.items()]
        means, squares, steps = map(list, zip(*(self._state[name] for name in parts), strict=True))
        parameters: list[Tensor] = [self._parameters[name] for name in parts]
        adamw(parameters, gradients, means, squares, [], steps, lr=self.rate, weight_decay=decay, **_SETTINGS)  # type: ignore[arg-type]
        for gradient, own in zip(gradients, parts.values(), strict=True):
            for part in own:
                if part.is_sparse:  # only the rows that were used need clearing
                    gradient.index_fill_(0, sparse_rows(part)[0], 0)

    def _sum(self, name: str, parts: list[Tensor]) -> Tensor:
        if not parts[0].is_sparse:
            return reduce(torch.add, parts).contiguous()
        if name not in self._dense:
            self._dense[name] = torch.zeros_like(self._parameters[name])
        for part in parts:
            self._dense[name].index_add_(0, *sparse_rows(part))
        return self._dense[name]

    def state(self) -> Arrays:
        """Give what it has gathered so far, as arrays that a journal can hold."""
        return {
            f"{name}.{number}": each.cpu().numpy()
            for name, own in self._state.items()
            for number, each in enumerate(own)
        }

    def resume(self, state: Arrays) -> None:
        """Go on from where it gave this `state`."""
        for name, own in self._state.items():
            for number, each in enumerate(own):
                each.copy_(torch.tensor(state[f"{name}.{number}"]).reshape(each.shape))


def sparse_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Give the rows of a sparse `gradient`, and their values. A row may come more than once, as sorting is slow."""
    return gradient._indices()[0], gradient._values()

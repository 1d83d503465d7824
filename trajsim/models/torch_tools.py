"""What all work in torch shares."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from trajsim._support import Array, TrajsimError


def choose_device(name: str) -> torch.device:
    """The device called `name`, where `auto` is a CUDA GPU if there is one and otherwise the CPU."""
    has_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise TrajsimError("PyTorch finds no CUDA GPU here; use `device='cpu'`, or install its CUDA build.")
    return torch.device("cuda" if has_gpu else "cpu")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Within this block torch's random numbers follow `seed`; the caller's stay as they were."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


def optimiser_for(module: torch.nn.Module, rate: float, decay: float) -> torch.optim.AdamW:
    """AdamW, with decay on the per-road tables alone."""
    tables = [value for name, value in module.named_parameters() if name.endswith("_table")]
    shared = [value for name, value in module.named_parameters() if not name.endswith("_table")]
    groups = [{"params": tables, "weight_decay": decay}, {"params": shared, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, lr=rate, eps=1e-6, fused=True)


def optimiser_state(optimiser: torch.optim.Optimizer) -> dict[str, Array]:
    states = optimiser.state_dict()["state"].items()
    return {f"{index}.{key}": value.cpu().numpy() for index, state in states for key, value in state.items()}


def set_optimiser_state(optimiser: torch.optim.Optimizer, arrays: dict[str, Array]) -> None:
    state: dict[int, dict[str, torch.Tensor]] = {}
    for name, value in arrays.items():
        index, key = name.split(".")
        state.setdefault(int(index), {})[key] = torch.tensor(value)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    optimiser.step()


def weights_of(module: nn.Module) -> dict[str, Array]:
    """A copy of a module's weights as NumPy arrays."""
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def set_weights(module: nn.Module, weights: dict[str, Array]) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def segment_log_softmax(scores: Tensor, segment: Tensor, segments: int) -> Tensor:
    """A log-softmax over the rows of `scores` that share a segment."""
    shape = (segments, *scores.shape[1:])
    index = segment.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    top = scores.new_zeros(shape).scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
    shifted = scores - top.index_select(0, segment)
    return shifted - scores.new_zeros(shape).index_add(0, segment, shifted.exp()).log().index_select(0, segment)

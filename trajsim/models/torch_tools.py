"""What all work in torch shares."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from trajsim.arrays import Array
from trajsim.models.devices import chosen_device

_CPU_BYTES = 1 << 28


def choose_device(name: str) -> torch.device:
    return torch.device(chosen_device(name))


def rows_at_once(device: torch.device, bytes_each: int) -> int:
    """How many rows of a batch fit in half of a GPU's free memory, torch's own reserve included."""
    if device.type != "cuda":
        return max(1, _CPU_BYTES // bytes_each)
    reserve = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return max(1, (torch.cuda.mem_get_info()[0] + reserve) // (2 * bytes_each))


def keyed_uniforms(key: Tensor, draw: int) -> Tensor:
    """`compiled.keyed_uniform` for each key. Torch has only signed 64-bit arithmetic, which wraps round alike."""

    def signed(value: int) -> int:
        return (value + 2**63) % 2**64 - 2**63

    def shifted(bits: Tensor, places: int) -> Tensor:
        return (bits >> places) & ((1 << 64 - places) - 1)

    bits = key + signed((draw + 1) * 0x9E3779B97F4A7C15)
    bits = (bits ^ shifted(bits, 30)) * signed(0xBF58476D1CE4E5B9)
    bits = (bits ^ shifted(bits, 27)) * signed(0x94D049BB133111EB)
    return shifted(bits ^ shifted(bits, 31), 11).double() / 2.0**53


def pick(scores: Tensor, chance: Tensor) -> Tensor:
    """For each row, the column at which the softmax of its scores adds up past `chance`; any if it has no score."""
    running = scores.softmax(dim=1).double().cumsum(dim=1)
    return (running <= chance[:, None] * running[:, -1:]).sum(dim=1).clamp(max=scores.shape[1] - 1)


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

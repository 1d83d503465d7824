"""What all work in torch shares."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import reduce

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from trajsim._support import TrajsimError, log
from trajsim._support.compiled import thread_limit
from trajsim.models.weights import Arrays


def choose_device(name: str) -> torch.device:
    """Give the device called `name`, where `auto` is a CUDA GPU if one works and otherwise the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise TrajsimError("PyTorch finds no CUDA GPU here; use `device='cpu'`, or install its CUDA build.")
    try:
        _try_out(torch.device("cuda"))
    except (AssertionError, RuntimeError) as error:
        fault = f"The GPU does not work with this PyTorch ({str(error).strip().partition(chr(10))[0]})"
        if name == "cuda":
            raise TrajsimError(f"{fault}; use `device='cpu'`, or install a build that suits it.") from None
        log.warning("%s, so the CPU trains.", fault)
        return torch.device("cpu")
    log.info("Training on the GPU. There the same seed gives a slightly different model each time.")
    return torch.device("cuda")


def _try_out(device: torch.device) -> None:
    """Take one step of training on a `device`. A GPU may be listed, and yet be too old, full or without its driver."""
    with seeded(0, device):
        layer = nn.LSTM(4, 4).to(device)
        descend(optimiser_for(layer, 0.1, 0), layer(torch.ones(2, 1, 4, device=device))[0].sum())
        if not all(bool(each.isfinite().all()) for each in layer.parameters()):
            raise RuntimeError("it gives wrong numbers")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Within this block torch's random numbers on `device` follow `seed`; the caller's stay as they were."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def training() -> Iterator[None]:
    """Within this block torch keeps to the calling thread, and a GPU that runs out of memory gives a message.

    Torch's own threads gain nothing on networks this small, and they spin while other programs want the cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise TrajsimError("The GPU has too little free memory; close other programs, or use `device='cpu'`.") from None
    finally:
        torch.set_num_threads(threads)


def optimiser_for(module: nn.Module, rate: float, decay: float) -> AdamW:
    """Make an AdamW optimiser for a `module`, with this learning `rate`.

    The weight `decay` acts only on the per-road and per-place tables, whose names end in `_table`.
    """
    tables = [value for name, value in module.named_parameters() if name.endswith("_table")]
    shared = [value for name, value in module.named_parameters() if not name.endswith("_table")]
    groups = [{"params": tables, "weight_decay": decay}, {"params": shared, "weight_decay": 0.0}]
    return AdamW(groups, lr=rate, eps=1e-6, fused=True)


def optimiser_state(optimiser: Optimizer) -> Arrays:
    """Give the state of `optimiser` as arrays that a journal can hold."""
    states = optimiser.state_dict()["state"].items()
    return {f"{index}.{key}": value.cpu().numpy() for index, state in states for key, value in state.items()}


def set_optimiser_state(optimiser: Optimizer, arrays: Arrays) -> None:
    """Put `optimiser` back in the state for which `optimiser_state` gave these `arrays`."""
    state: dict[int, dict[str, Tensor]] = {}
    for name, value in arrays.items():
        index, key = name.split(".")
        state.setdefault(int(index), {})[key] = torch.tensor(value)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def descend(optimiser: Optimizer, loss: Tensor) -> None:
    """Take one step of `optimiser` down the gradient of `loss`."""
    descend_together(optimiser, [lambda: loss], None)


def descend_together(
    optimiser: Optimizer, losses: Sequence[Callable[[], Tensor | None]], pool: Executor | None
) -> None:
    """Take one step of `optimiser` down the sum of some `losses`, which a `pool` works out side by side."""
    parameters = [each for group in optimiser.param_groups for each in group["params"]]

    def gradients(loss: Callable[[], Tensor | None]) -> Sequence[Tensor | None]:
        with thread_limit(1):
            value = loss()
        return [None] * len(parameters) if value is None else torch.autograd.grad(value, parameters, allow_unused=True)

    # The optimiser needs dense gradients. That of a table is kept from step to step, and only its used rows are
    # cleared.
    used_rows = []
    for parameter, *parts in zip(parameters, *(pool.map if pool else map)(gradients, losses), strict=True):
        found = [each for each in parts if each is not None]
        if found and found[0].is_sparse:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for rows, values in map(sparse_rows, found):
                parameter.grad.index_add_(0, rows, values)
                used_rows.append((parameter.grad, rows))
        else:
            parameter.grad = reduce(torch.add, found).contiguous() if found else None
    optimiser.step()
    for gradient, rows in used_rows:
        gradient.index_fill_(0, rows, 0)


def sparse_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Give the rows of a sparse `gradient`, and their values. A row may come more than once, as sorting is slow."""
    return gradient._indices()[0], gradient._values()


def as_arrays(tensors: dict[str, Tensor]) -> Arrays:
    """Copy `tensors` into NumPy arrays."""
    return {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}


def weights_of(module: nn.Module) -> Arrays:
    """Copy the weights of `module` into NumPy arrays."""
    return as_arrays(module.state_dict())


def set_weights(module: nn.Module, weights: Arrays) -> None:
    """Give `module` the `weights` that `weights_of` copied."""
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def segment_log_softmax(scores: Tensor, segment: Tensor, segments: int) -> Tensor:
    """Take a log-softmax over the rows of `scores` that share a `segment`, of which there are `segments`."""
    shape = (segments, *scores.shape[1:])
    index = segment.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    top = scores.new_zeros(shape).scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
    shifted = scores - top.index_select(0, segment)
    return shifted - scores.new_zeros(shape).index_add(0, segment, shifted.exp()).log().index_select(0, segment)
